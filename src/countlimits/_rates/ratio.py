"""Ratios of two Poisson rates. Given their total, the first count is binomial."""

from typing import Any

import numpy as np

from countlimits._core.dispatch import call_function
from countlimits._core.numpy_operation import Tail
from countlimits._core.types import FloatArray
from countlimits.registry.domains import ALPHA, SIGMA

__all__ = ["compute_ratio_interval", "compute_ratio_p_value"]

# What each method adds to (successes, failures) for the beta distribution whose lower tail is its
# one-sided p-value. With two entries, the tails are averaged.
_SHAPE_SHIFTS = {
    "clopper-pearson": [(0.0, 1.0)],
    "mid-p": [(0.0, 1.0), (1.0, 0.0)],
    "jeffreys": [(0.5, 0.5)],
    "bayes": [(1.0, 1.0)],
}
_BISECTION_STEP_COUNT = 60  # narrows 37σ to rounding error


def compute_ratio_interval(
    n_1: FloatArray,
    n_2: FloatArray,
    exposure_1: FloatArray,
    exposure_2: FloatArray,
    method: str,
    tail: Tail,
) -> tuple[FloatArray, FloatArray]:
    """Return the ends. 1 − p is the other count's end, which keeps its digits near p = 1."""
    alpha = 2 * tail.alpha
    confidence = {"alpha": alpha} if np.all(alpha <= ALPHA.high) else {"sigma": tail.z}
    lower_1, upper_1 = _compute_shares(n_1, n_2, method, **confidence)
    lower_2, upper_2 = _compute_shares(n_2, n_1, method, **confidence)
    scale = exposure_2 / exposure_1
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        return lower_1 / upper_2 * scale, upper_1 / lower_2 * scale


def compute_ratio_p_value(
    n_1: FloatArray, n_2: FloatArray, exposure_1: FloatArray, exposure_2: FloatArray, method: str
) -> FloatArray:
    """Return the α at which an end of the method's interval is 1."""
    odds = exposure_1 / exposure_2
    if method in _SHAPE_SHIFTS:
        tails = _compute_tail(n_1, n_2, odds, method), _compute_tail(n_2, n_1, 1 / odds, method)
        return np.asarray(np.minimum(2 * np.minimum(*tails), 1), np.float64)
    if method == "wilson":
        variance = np.maximum(n_1 + n_2, 1) * odds
        sigma = np.abs(n_1 - n_2 * odds) / np.sqrt(variance)
    else:
        sigma = _invert_interval(n_1, n_2, odds, method)
    p_value: FloatArray = call_function("significance.p_value", (sigma,), options=(2,))
    return p_value


def _compute_shares(count: FloatArray, other: FloatArray, method: str, **confidence: Any) -> Any:
    return call_function("binomial.interval", (count, count + other), method, **confidence)


def _compute_tail(count: FloatArray, other: FloatArray, odds: FloatArray, method: str) -> Any:
    """Return the one-sided p-value for an excess of `count`. With no counts, there is no excess."""
    tails = []
    for count_shift, other_shift in _SHAPE_SHIFTS[method]:
        a, b = np.maximum(count + count_shift, 0.5), other + other_shift
        tail = call_function("binomial.beta_tail", (a, np.maximum(b, 0.5), odds))
        tails.append(np.where(b == 0, 0, tail))
    return np.where(count == 0, 1, np.mean(tails, axis=0))


def _invert_interval(n_1: FloatArray, n_2: FloatArray, odds: FloatArray, method: str) -> Any:
    """Return the least σ whose interval contains the odds, or ∞ if that is beyond every σ."""
    swap = n_1 < n_2 * odds  # so that only the lower end can exclude the odds
    count, other = np.where(swap, n_2, n_1), np.where(swap, n_1, n_2)
    odds = np.where(swap, 1 / odds, odds)
    low, high = np.zeros(count.shape), np.full(count.shape, float(SIGMA.high))
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (low + high) / 2
        lower, _ = _compute_shares(count, other, method, sigma=middle)
        _, other_upper = _compute_shares(other, count, method, sigma=middle)
        is_excluded = lower > odds * other_upper
        low, high = np.where(is_excluded, middle, low), np.where(is_excluded, high, middle)
    return np.where(is_excluded & (high == SIGMA.high), np.inf, low)
