"""Every family of elementwise functions, declared once.

Each module of this package that defines `FAMILY` is registered on import. Sweeps, specs, lookups,
commands, HTTP routes, the calculator and the contract tests all read these entries. Importing this
package does not load NumPy.
"""

import os
from importlib import import_module

from countlimits._kernels import core
from countlimits.registry.schema import (
    Argument,
    Command,
    Constraint,
    Family,
    Function,
    Method,
    PointEstimate,
    Route,
)

__all__ = [
    "FAMILIES",
    "FUNCTIONS",
    "INTERNAL_FUNCTIONS",
    "Argument",
    "Command",
    "Constraint",
    "Family",
    "Function",
    "Method",
    "PointEstimate",
    "Route",
    "find_kernel_names",
    "register_family",
]

FAMILIES: dict[str, Family] = {}
"""The registered families by name, in display order."""

FUNCTIONS: dict[str, Function] = {}
"""The public functions of all families, by names such as "poisson.upper_limit"."""

INTERNAL_FUNCTIONS: dict[str, Function] = {}
"""The functions that only their own public module calls."""


def register_family(family: Family) -> None:
    """Add a family to the registry.

    Parameters
    ----------
    family : Family
        Its declaration.

    Raises
    ------
    ValueError
        If its name is in use, or one of its functions can't be evaluated as declared. The registry
        is then unchanged.
    """
    if family.name in FAMILIES:
        raise ValueError(f"The family {family.name!r} is registered already.")
    for function in family.functions:
        if function.family_name != family.name:
            raise ValueError(f"The name {function.name!r} must start with '{family.name}.'.")
    functions = (*family.functions, *family.internal_functions)
    argument_names = {argument.name for function in functions for argument in function.arguments}
    for function in functions:
        _validate_constraints(function, argument_names)
        _validate_function(function)
    FAMILIES[family.name] = family
    FUNCTIONS.update((function.name, function) for function in family.functions)
    INTERNAL_FUNCTIONS.update((function.name, function) for function in family.internal_functions)


def find_kernel_names(function: Function, method: str | None) -> tuple[str, str | None]:
    """Return the names of the function's kernel, and of its method's kernel if that has one.

    Parameters
    ----------
    function : Function
        A function that has no NumPy implementation.
    method : str or None
        The name of one of its methods.

    Returns
    -------
    tuple of str
        The first is the first that exists of FUNCTION.METHOD, FUNCTION and FAMILY.METHOD.
    """
    method_kernel = f"{function.family_name}.{method}"
    candidates = [function.name]
    if method is not None:
        candidates = [f"{function.name}.{method}", function.name, method_kernel]
    for name in candidates:
        if name in core.KERNEL_ARITIES:
            return name, method_kernel if method_kernel in core.KERNEL_ARITIES else None
    raise ValueError(
        f"{function.name} has no implementation, and no kernel is named {' or '.join(candidates)}."
    )


def _validate_constraints(function: Function, argument_names: set[str]) -> None:
    for constraints in (function.constraints, *(m.constraints for m in function.methods.values())):
        for constraint in constraints:
            if unknown := set(constraint.arguments) - argument_names:
                raise ValueError(
                    f"A constraint of {function.name} names no argument: {min(unknown)}."
                )


def _validate_function(function: Function) -> None:
    maxima = {"arguments": core.MAX_ARGUMENT_COUNT, "outputs": core.MAX_OUTPUT_COUNT}
    argument_count, kernel_names = len(function.arguments), []
    methods: list[str | None] = [*function.methods]
    for method in methods or [None]:
        if not function.uses_numpy(method):
            kernel_name, _ = find_kernel_names(function, method)
            kernel_names.append(kernel_name)
            maxima["options"] = 1
    for field, maximum in maxima.items():
        if (count := len(getattr(function, field))) > maximum:
            raise ValueError(f"{function.name} has {count} {field}, but the maximum is {maximum}.")
    for name in kernel_names:
        if (arity := core.KERNEL_ARITIES[name]) != argument_count:
            raise ValueError(
                f"{function.name} has {argument_count} arguments, but the kernel {name} "
                f"takes {arity}."
            )


def _register_bundled_families() -> None:
    # pkgutil.iter_modules would import inspect, which takes longer than the whole package.
    module_names = {
        name.partition(".")[0]
        for directory in __path__
        for name in os.listdir(directory)  # noqa: PTH208
        if name.endswith((".py", ".pyc")) and not name.startswith(("_", "."))
    }
    modules = [import_module(f"{__name__}.{name}") for name in sorted(module_names)]
    families = [module.FAMILY for module in modules if hasattr(module, "FAMILY")]
    for family in sorted(families, key=lambda family: family.sort_key):
        register_family(family)


_register_bundled_families()
