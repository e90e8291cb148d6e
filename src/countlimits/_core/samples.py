"""Validation, masks and results for data sets that are reduced or fitted as a whole."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from countlimits._core import confidence
from countlimits._core.containers import get_shared_index, is_masked, to_ndarray
from countlimits._core.validation import raise_if_invalid, validate_arrays
from countlimits.registry.domains import CONFIDENCE_DOMAINS, Domain

__all__ = [
    "Array",
    "Axis",
    "Mask",
    "get_tail_probability",
    "to_float_array",
    "validate_complete_samples",
    "validate_frozen_distribution",
    "validate_samples",
    "validate_scalar",
    "wrap_result",
]

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Axis = int | tuple[int, ...] | None


def to_float_array(name: str, values: Any, domain: Domain) -> Array:
    """Convert `values` to a float64 array, with NaN for missing values."""
    return to_ndarray(name, domain, values).astype(np.float64, copy=False)


def validate_samples(**arguments: tuple[Any, Domain]) -> tuple[list[Array], Mask]:
    """Validate each (values, domain) pair. Return the broadcast arrays and their joint mask."""
    if len(arguments) > 1:
        get_shared_index({name: values for name, (values, _) in arguments.items()})
    arrays = [to_float_array(name, *argument) for name, argument in arguments.items()]
    shape = validate_arrays(list(arguments), [domain for _, domain in arguments.values()], arrays)
    mask = np.zeros(shape, bool)
    for values, _ in arguments.values():
        if (argument_mask := _get_mask(values)) is not np.ma.nomask:
            mask |= argument_mask
    arrays = [array if array.shape == shape else np.broadcast_to(array, shape) for array in arrays]
    return arrays, mask


def _get_mask(values: Any) -> Any:
    """Return the mask of an array, or of a list that contains masked arrays."""
    if isinstance(values, list | tuple) and any(
        issubclass(item_type, np.ma.MaskedArray) for item_type in set(map(type, values))
    ):
        return [np.ma.getmaskarray(item) for item in values]
    return np.ma.getmask(values) if is_masked(values) else np.ma.nomask


def validate_scalar(name: str, value: Any, domain: Domain) -> float:
    """Return `value` as a float, or raise unless it is one number in `domain`."""
    (array,), _ = validate_samples(**{name: (value, domain)})
    if array.ndim or np.isnan(array):
        raise ValueError(f"{name} must be one number, but it is {value!r}.")
    return float(array)


def validate_complete_samples(**arguments: tuple[Any, Domain]) -> tuple[list[Array], Mask]:
    """Call `validate_samples`, and also reject an unmasked NaN, which would invalidate a fit."""
    arrays, mask = validate_samples(**arguments)
    for (name, (_, domain)), array in zip(arguments.items(), arrays, strict=True):
        if np.count_nonzero(missing := np.isnan(array)):
            hint = "To leave missing values out, mask them with numpy.ma.masked_invalid."
            raise_if_invalid(
                name, array, missing & ~mask, domain._replace(integer=False, hint=hint)
            )
    return arrays, mask


def validate_frozen_distribution(name: str, distribution: Any) -> None:
    """Reject a SciPy family without parameters, such as `scipy.stats.norm` or `stats.Normal`.

    The methods of `scipy.stats.norm` would otherwise silently use loc=0 and scale=1.
    """
    if not callable(distribution) or not hasattr(distribution, "support"):
        return
    # These two are defined by their data, and so have no parameters to set.
    if any(cls.__name__ in ("rv_sample", "rv_histogram") for cls in type(distribution).__mro__):
        return
    raise ValueError(
        f"{name} is a family of distributions. Set the distribution's parameters, as in "
        "scipy.stats.norm(5, 2) or scipy.stats.gamma(2, scale=3)."
    )


def get_tail_probability(
    sides: int, level: Any = None, alpha: Any = None, sigma: Any = None
) -> Any:
    """Return the probability beyond a limit (1 side), or beyond each end of an interval (2)."""
    kind, value = confidence.Confidence.from_keywords(
        level, alpha, sigma, 1.0 if sides == 2 else None
    )
    (valid,), _ = validate_samples(**{kind: (value, CONFIDENCE_DOMAINS[kind])})
    return confidence.Confidence(kind, wrap_result(valid)).convert_to("alpha", sides) / sides


def wrap_result(values: Any, empty: Any = False) -> Any:
    """Return a float for a scalar and otherwise an array, masked where `empty` is true."""
    if np.ndim(values) == 0:
        return np.ma.masked if empty else float(values)
    return (
        np.ma.array(values, mask=np.broadcast_to(empty, values.shape)) if np.any(empty) else values
    )
