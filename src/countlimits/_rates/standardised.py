"""Directly standardised rates: weighted sums of Poisson counts."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from countlimits._core.choices import validate_choice
from countlimits._core.confidence import Confidence
from countlimits._core.dispatch import call_function
from countlimits._core.reduction import apply_reduction
from countlimits._core.samples import Array, get_tail_probability, validate_samples, wrap_result
from countlimits._core.validation import raise_if_invalid
from countlimits.registry import domains
from countlimits.registry.rates import STANDARDISED_METHODS
from countlimits.registry.reductions import STANDARDISED_DOMAINS

__all__ = ["compute_standardised_interval"]


def compute_standardised_interval(
    counts: Any, exposures: Any, weights: Any, axis: int, confidence: Confidence, method: str
) -> tuple[Any, ...]:
    """Return the rate and the ends of its interval. A masked stratum is left out."""
    method = validate_choice("method", str(method).lower(), STANDARDISED_METHODS)
    samples = {"counts": counts, "exposures": exposures, "weights": weights}
    return apply_reduction(partial(_reduce_strata, method), 3, samples, confidence.keywords, axis)


def _reduce_strata(
    method: str, samples: Mapping[str, Any], settings: Mapping[str, Any], axis: int
) -> tuple[Any, Any, Any]:
    confidence = Confidence.from_keywords(**settings)
    (counts, exposures, weights), mask = validate_samples(
        **{name: (values, STANDARDISED_DOMAINS[name]) for name, values in samples.items()}
    )
    is_used = np.atleast_1d(~mask & (weights != 0))
    requirement = "positive in each stratum that has a weight"
    invalid = (exposures == 0) & is_used.reshape(mask.shape)
    domain = STANDARDISED_DOMAINS["exposures"]._replace(requirement=requirement)
    raise_if_invalid("exposures", exposures, invalid, domain)
    if is_used.shape[np.lib.array_utils.normalize_axis_index(axis, is_used.ndim)] == 0:
        raise ValueError("counts must have at least one stratum along axis.")
    is_empty = np.atleast_1d(mask).all(axis)
    if not (is_used.any(axis) | is_empty).all():
        raise ValueError("weights must not all be 0.")

    counts, weights = np.where(is_used, counts, 0), np.where(is_used, weights, 0)
    total = counts.sum(axis)
    if np.any(total > domains.MAX_COUNT):
        raise ValueError("counts must add up to at most 1e12 along axis.")
    with np.errstate(invalid="ignore", divide="ignore"):
        # The rate that one count adds, in units of the largest, so that its square can't overflow.
        steps = np.where(is_used, weights / weights.sum(axis, keepdims=True) / exposures, 0)
        max_step = steps.max(axis, keepdims=True)
        steps = steps / max_step
        mean, variance = (counts * steps).sum(axis), (counts * steps**2).sum(axis)
        lower, _ = _compute_gamma_ends(mean, variance, confidence)
        added_mean = added_variance = np.ones_like(mean)
        if method == "tiwari":
            added_mean = steps.sum(axis) / is_used.sum(axis)
            added_variance = (steps**2).sum(axis) / is_used.sum(axis)
        _, upper = _compute_gamma_ends(mean + added_mean, variance + added_variance, confidence)
        if method == "dobson":
            ends = call_function("poisson.interval", (total,), "classical", **confidence.keywords)
            offset = mean - np.sqrt(variance * total)  # exactly 0 for equal steps
            lower, dobson = (offset + np.sqrt(variance / total) * end for end in ends)
            lower, upper = np.maximum(lower, 0), np.where(total == 0, upper, dobson)
    lower = np.where((mean == 0) & ~np.isnan(upper), 0, lower)
    value, lower, upper = (
        wrap_result(result * max_step.squeeze(axis), is_empty)
        for result in np.broadcast_arrays(mean, lower, upper)
    )
    return value, lower, upper


def _compute_gamma_ends(mean: Array, variance: Array, confidence: Confidence) -> tuple[Any, Any]:
    """Return the two quantiles of the gamma distribution with that mean and variance."""
    shape, scale = mean**2 / variance, variance / mean
    function = "poisson.effective_interval"
    lower, _ = call_function(function, (shape, 0), None, **confidence.keywords)
    _, upper = call_function(function, (np.maximum(shape - 1, 0), 0), None, **confidence.keywords)
    if np.any(shape < 1):  # Only Tiwari's upper end, with very few counts.
        from scipy.special import gammainccinv

        alpha = get_tail_probability(2, **confidence.keywords)
        upper = np.where(shape < 1, gammainccinv(shape, alpha), upper)
    return lower * scale, upper * scale
