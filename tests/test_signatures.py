"""Editors, decorators and mocks can read every function's signature."""

import inspect
import pkgutil
from importlib import import_module

import pytest

import countlimits

MODULES = [
    module.name
    for module in pkgutil.walk_packages(countlimits.__path__, "countlimits.")
    if "_kernels" not in module.name and "__main__" not in module.name
]


def iterate_functions(namespace, module):
    for member in list(vars(namespace).values()):
        if getattr(member, "__module__", None) == module:
            if inspect.isclass(member):
                yield from iterate_functions(member, module)
            elif inspect.isfunction(member):
                yield member


@pytest.mark.parametrize("name", MODULES)
def test_annotations_evaluate_at_run_time(name):
    # A module whose annotations use a TYPE_CHECKING import needs
    # `from __future__ import annotations`.
    for function in iterate_functions(import_module(name), name):
        assert isinstance(inspect.signature(function), inspect.Signature)
