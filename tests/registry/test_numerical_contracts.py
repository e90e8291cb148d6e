"""Runs the checks of tests/contracts/numerical.py on every function of the registry."""

import pytest

from countlimits.registry import FUNCTIONS
from tests.contracts.numerical import list_checks

CHECKS = [
    pytest.param(check, subject, id=f"{subject}-{check.__name__.removeprefix('check_')}")
    for check, subject in list_checks(FUNCTIONS.values())
]


@pytest.mark.parametrize(("check", "subject"), CHECKS)
def test_contract(check, subject):
    check(subject)
