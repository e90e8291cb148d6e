"""Error bars for the bins of a weighted histogram."""

from typing import Any

import numpy as np

from countlimits._core import containers, validation
from countlimits._core.confidence import Confidence
from countlimits._core.containers import Array
from countlimits._core.dispatch import call_function
from countlimits.registry import domains

__all__ = ["compute_weighted_interval"]

# A bin with one event has sqrt(sum_w2) == sum_w, apart from rounding. This relative tolerance
# covers sums that were stored as float32 or printed with six digits.
_SINGLE_EVENT_RTOL = 1e-5


def compute_weighted_interval(
    sum_w: Any, sum_w2: Any, level: Any, alpha: Any, sigma: Any, empty_scale: Any, axis: int
) -> Any:
    """Return both ends of `poisson.weighted_interval`, in the container of the arguments."""
    kind, confidence = Confidence.from_keywords(level, alpha, sigma, default_sigma=1)
    names = ["sum_w", "sum_w2", kind]
    argument_domains = [domains.MEASUREMENT, domains.WEIGHT_SUM, domains.CONFIDENCE_DOMAINS[kind]]
    values = [sum_w, sum_w2, confidence]
    if empty_scale is not None:
        names.append("empty_scale")
        argument_domains.append(domains.POSITIVE_MEASUREMENT)
        values.append(empty_scale)

    def compute(*arrays: Array) -> tuple[Array, ...]:
        validation.validate_arrays(names, argument_domains, arrays)
        return _compute_ends(kind, axis, *arrays)

    whole_axis = axis if empty_scale is None else None
    return containers.apply_elementwise(
        compute, names, argument_domains, 2, *values, whole_axis=whole_axis
    )


def _compute_ends(
    kind: str,
    axis: int,
    sum_w: Array,
    sum_w2: Array,
    confidence: Array,
    empty_scale: Array | None = None,
) -> tuple[Array, Array]:
    """Return the scaled Poisson interval, or the Gaussian one if a weight must be negative."""
    sum_w, sum_w2 = (array.astype(np.float64) for array in np.broadcast_arrays(sum_w, sum_w2))
    if (invalid := (np.abs(sum_w) > 0) & (sum_w2 == 0)).any():
        index, count = validation.describe_invalid_elements(invalid)
        raise ValueError(
            f"sum_w2 must be positive wherever sum_w is not 0, but sum_w{index} is "
            f"{sum_w[invalid][0]:g} and sum_w2{index} is 0{count}."
        )
    standard_error = np.sqrt(sum_w2)
    has_negative_weight = standard_error * (1 - _SINGLE_EVENT_RTOL) > sum_w
    is_empty = (sum_w == 0) & (sum_w2 == 0)
    scale = sum_w2 / np.where(is_empty | has_negative_weight, np.nan, sum_w)
    effective_count = np.where(is_empty, 0, sum_w / scale)
    if empty_scale is not None:
        scale = np.where(is_empty, empty_scale, scale)
    elif is_empty.any():
        if axis >= 0:
            axis -= max(scale.ndim, confidence.ndim)
        scale = _fill_empty_scales(scale, is_empty, axis)

    keywords: dict[str, Any] = {kind: confidence}
    lower, upper = call_function("poisson.effective_interval", (effective_count, 0), **keywords)
    lower, upper = lower * scale, upper * scale
    if has_negative_weight.any():
        z = Confidence(kind, confidence.astype(np.float64)).convert_to("sigma", sides=2)
        lower = np.where(has_negative_weight, sum_w - z * standard_error, lower)
        upper = np.where(has_negative_weight, sum_w + z * standard_error, upper)
    return np.asarray(lower), np.asarray(upper)


def _fill_empty_scales(scale: Array, is_empty: Array, axis: int) -> Array:
    """Give each empty bin the nearest scale along `axis`, which counts from the end."""
    if -scale.ndim <= axis < 0:
        scale = np.where(is_empty, _find_nearest_scale(scale, axis), scale)
    if (invalid := is_empty & np.isnan(scale)).any():
        index, count = validation.describe_invalid_elements(invalid)
        raise ValueError(
            f"sum_w{index} is an empty bin with no bin of positive weights along its axis{count}. "
            "Pass empty_scale, the weight that an event there would have had."
        )
    return scale


def _find_nearest_scale(scale: Array, axis: int) -> Array:
    """Return each bin's nearest scale that is not NaN, and the larger one on a tie."""
    scale = np.moveaxis(scale, axis, -1)
    left, left_distance = _forward_fill(scale)
    right, right_distance = (array[..., ::-1] for array in _forward_fill(scale[..., ::-1]))
    nearest = np.select(
        [left_distance < right_distance, right_distance < left_distance],
        [left, right],
        np.fmax(left, right),
    )
    return np.moveaxis(nearest, -1, axis)


def _forward_fill(scale: Array) -> tuple[Array, Array]:
    """Return the last scale at or before each bin that is not NaN, and its distance in bins."""
    indices = np.arange(scale.shape[-1])
    source_indices = np.maximum.accumulate(np.where(np.isnan(scale), 0, indices), axis=-1)
    filled = np.take_along_axis(scale, source_indices, axis=-1)
    return filled, np.where(np.isnan(filled), np.inf, indices - source_indices)
