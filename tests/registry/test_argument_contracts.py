"""Runs the checks of tests/contracts/arguments.py on every function of the registry."""

import pytest

from countlimits.registry import FUNCTIONS
from tests.contracts.arguments import list_checks

CHECKS = [
    pytest.param(check, subject, id=f"{subject}-{check.__name__.removeprefix('check_')}")
    for check, subject in list_checks(FUNCTIONS.values())
]


@pytest.mark.parametrize(("check", "subject"), CHECKS)
def test_contract(check, subject):
    check(subject)
