"""Validate the docstring of every public function, class and method with numpydoc.

Usage: python .ci/check_docstrings.py [MODULE ...], such as `poisson tables`.
"""

import inspect
import sys
from functools import cached_property
from importlib import import_module

from numpydoc.validate import validate

import countlimits

OPTIONAL_SECTION_CODES = {
    "ES01",  # no extended summary
    "SA01",  # no See Also
    "EX01",  # no Examples
}
# Sphinx shows the type of a property or a NamedTuple's field with its class's Attributes.
PROPERTY_CODES = {"RT01"}


def list_public_objects(module_name):
    """Yield the dotted name of each function, class and method, and the codes that it may raise."""
    module = import_module(module_name)
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.isfunction(member):
            yield f"{module_name}.{name}", set()
        elif inspect.isclass(member):
            # A class may describe its constructor's arguments as Attributes.
            has_attributes = "Attributes\n" in (member.__doc__ or "")
            yield f"{module_name}.{name}", {"PR01"} if has_attributes else set()
            yield from list_public_methods(f"{module_name}.{name}", member)


def list_public_methods(class_name, cls):
    for base in cls.__mro__:
        if not base.__module__.startswith("countlimits"):
            continue
        for name, member in vars(base).items():
            if name.startswith("_"):
                continue
            if isinstance(member, property | cached_property):
                yield f"{class_name}.{name}", PROPERTY_CODES
            elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
                yield f"{class_name}.{name}", set()


def main(module_names):
    objects = {
        name: exempt_codes
        for module_name in module_names or sorted({*countlimits.__all__, "threads"})
        for name, exempt_codes in list_public_objects(f"countlimits.{module_name}")
    }
    errors = [
        f"{name}: {code} {message}"
        for name, exempt_codes in objects.items()
        for code, message in validate(name)["errors"]
        if code not in OPTIONAL_SECTION_CODES | exempt_codes
    ]
    print(*errors, f"{len(objects)} docstrings, {len(errors)} errors", sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
