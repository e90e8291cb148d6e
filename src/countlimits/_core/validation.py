"""Checks of arguments against their domains, constraints and choices."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from countlimits._core.containers import Array
from countlimits._core.iteration import iterate_contiguous
from countlimits._kernels import core
from countlimits.registry import Constraint
from countlimits.registry.domains import Domain

__all__ = [
    "describe_invalid_elements",
    "get_broadcast_shape",
    "raise_if_invalid",
    "validate_arrays",
    "validate_constraints",
]


def validate_arrays(
    names: Sequence[str], domains: Sequence[Domain], arrays: Sequence[Array]
) -> tuple[int, ...]:
    """Check each array against its domain, and return the shape that they broadcast to."""
    for name, domain, array in zip(names, domains, arrays, strict=True):
        blocks = [float(array)] if array.ndim == 0 else iterate_contiguous(array)
        if not all(core.is_in_domain(domain, block) for block in blocks):
            values = array.astype(np.float64)
            raise_if_invalid(name, values, np.asarray(domain.excludes(values)), domain)
    return get_broadcast_shape(names, arrays)


def get_broadcast_shape(names: Sequence[str], arrays: Sequence[Array]) -> tuple[int, ...]:
    """Return the shape that the arrays broadcast to, or raise the error that names them."""
    try:
        return np.broadcast(*arrays).shape
    except ValueError:
        pairs = zip(names, arrays, strict=True)
        shapes = ", ".join(f"{name} {array.shape}" for name, array in pairs if array.ndim)
        raise ValueError(f"The shapes don't broadcast together: {shapes}.") from None


def validate_constraints(constraints: Iterable[Constraint], arrays: Mapping[str, Any]) -> None:
    """Raise for the first element of the broadcast arrays that violates a constraint."""
    for constraint in constraints:
        operands = [np.asarray(arrays[name], np.float64) for name in constraint.arguments]
        with np.errstate(all="ignore"):
            invalid = np.asarray(constraint.is_violated(*operands))
        if invalid.any():
            index, count = describe_invalid_elements(invalid)
            values = [np.broadcast_to(operand, invalid.shape)[invalid][0] for operand in operands]
            actual = " and ".join(
                f"{name}{index if operand.ndim else ''} is {repr(float(value)).removesuffix('.0')}"
                for name, operand, value in zip(constraint.arguments, operands, values, strict=True)
            )
            message = f"{constraint.arguments[0]} must be {constraint.requirement}, but {actual}"
            raise ValueError(f"{message}{count}. {constraint.hint}".rstrip())


def raise_if_invalid(name: str, array: Array, invalid: Array, domain: Domain) -> None:
    """Raise the domain's error for the first element that the mask `invalid` selects."""
    if invalid.any():
        raise domain.make_error(name, float(array[invalid][0]), *describe_invalid_elements(invalid))


def describe_invalid_elements(invalid: Array) -> tuple[str, str]:
    """Return the texts that give the first invalid element's index, and their count."""
    if invalid.ndim == 0:
        return "", ""
    index = ", ".join(map(str, np.unravel_index(invalid.argmax(), invalid.shape)))
    return f"[{index}]", f" ({invalid.sum()} of {invalid.size} values)"
