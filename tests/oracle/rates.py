"""The family `rates`: the ratio of two rates, and the hardness ratio."""

import numpy as np

from . import binomial, bounds
from .distributions import folded_normal_tails
from .numerics import HALF, ONE, ZERO, find_root, log_ratio, mp, mpf
from .sampling import Variant

_MAX_HARDNESS_SIGMA = 7.1  # α = 1e-12
_MAX_COUNT_WITH_BACKGROUND = 80  # The oracle sums a term for each pair of counts.
_HARDNESS_ABSOLUTE_TOLERANCE = 1e-11  # for a hardness ratio near 0
_MIN_INVERTED_P_VALUE = 1.2e-299  # 37σ, below which a p-value that inverts an interval is 0
_EXPOSURE_TOLERANCE = 1e-14  # A p-value is that of an exposure within this relative distance.


def ratio_interval(n_1, n_2, exposure_1, exposure_2, confidence, method, initial):
    scale, total = exposure_2 / exposure_1, n_1 + n_2
    lower, upper = initial
    odds = binomial.find_lower_odds(n_1, total, confidence, method, lower and lower / scale)
    inverse = binomial.find_lower_odds(n_2, total, confidence, method, upper and scale / upper)
    return odds * scale, scale / inverse if inverse else mp.inf


def _compute_excess_p_value(x, n, odds, method):
    """Return the two-sided α at which the lower limit has these odds, or 1 if there is none."""
    if x == 0:
        return ONE
    if method not in ("wilson", "agresti-coull", *binomial.BELT_METHODS):
        return min(2 * binomial.compute_one_sided_tails(x, n, odds, method).below, ONE)
    if x <= (n - x) * odds:
        return ONE
    if method in binomial.BELT_METHODS:
        return binomial.Belt(x, n, method).compute_hull_p_value(odds)
    z = (x - (n - x) * odds) / mp.sqrt(n * odds)  # the score statistic
    if method == "agresti-coull":
        if binomial.compute_normal_lower_odds(x, n, mpf(40), method) > odds:
            return ZERO

        def compute_residual(z):
            lower = binomial.compute_normal_lower_odds(x, n, z, method)
            return (odds - lower) / (odds + lower)

        z = find_root(compute_residual, min(z, 20), high=40)
    return folded_normal_tails(z).above


def ratio_p_value(n_1, n_2, exposure_1, exposure_2, method, tie_offset=0):
    """`tie_offset` is a relative change in the first exposure."""
    odds, total = exposure_1 * (1 + mpf(tie_offset)) / exposure_2, n_1 + n_2
    return min(
        _compute_excess_p_value(n_1, total, odds, method),
        _compute_excess_p_value(n_2, total, 1 / odds, method),
    )


def _compute_source_weights(n_on, n_off, ratio):
    """Return the posterior probability of each number of source counts, as a dict.

    Given j source counts, the source's mean is gamma distributed with the shape j + 1.
    """
    if ratio == 0:
        return {int(n_on): ONE}
    weights, weight = {}, ONE
    for k in range(int(n_on) + 1):  # the negative binomial number of background counts
        weights[int(n_on) - k] = weight
        weight *= ratio / (1 + ratio) * (n_off + k + 1) / (k + 1)
    total = mp.fsum(weights.values())
    return {j: weight / total for j, weight in weights.items()}


def _compute_ratio_cdf(first, second, odds):
    """Return P(first / second <= odds), a weighted sum of beta tails. DLMF 8.17.20 links them."""
    x, top, total = odds / (1 + odds), max(first), ZERO
    for k, second_weight in second.items():
        tail = binomial.compute_at_least_tails(mpf(top + 1), mpf(top + k + 1), odds).below
        term = x**top * (1 + odds) ** -(k + 1) * mp.binomial(top + k, k)
        for j in range(top, min(first) - 1, -1):
            total += second_weight * first[j] * tail
            tail += term
            term *= j and j / (x * (j + k))
    return total


def _find_hardness_quantile(first, second, alpha, initial):
    start = (1 + initial) / (1 - initial) if initial is not None and abs(initial) < 1 else ONE
    odds = find_root(lambda r: log_ratio(_compute_ratio_cdf(first, second, r), alpha), start)
    return (odds - 1) / (odds + 1)


def hardness_interval(n_hard, n_soft, n_off_hard, n_off_soft, ratio, confidence, initial):
    hard = _compute_source_weights(n_hard, n_off_hard, ratio)
    soft = _compute_source_weights(n_soft, n_off_soft, ratio)
    alpha, (lower, upper) = confidence.one_sided.above, initial
    return (
        _find_hardness_quantile(hard, soft, alpha, lower),
        -_find_hardness_quantile(soft, hard, alpha, upper and -upper),
    )


def hardness_ratio(n_hard, n_soft, n_off_hard, n_off_soft, ratio, initial=None):
    hard = _compute_source_weights(n_hard, n_off_hard, ratio)
    soft = _compute_source_weights(n_soft, n_off_soft, ratio)
    return _find_hardness_quantile(hard, soft, HALF, initial)


def list_variants(function, method):
    if method is None:
        limits = {"max_sigma": _MAX_HARDNESS_SIGMA}
        return [Variant("no background", 4, **limits), Variant("with background", 3, **limits)]
    return [Variant(weight=2 if method in binomial.BELT_METHODS else 4)]


def is_monotonic(function, method):
    """Return whether the ends increase with the first count. A belt's can fall as trials grow."""
    return method not in binomial.BELT_METHODS


def _draw_hardness_arguments(sampler, context):
    if context.variant.name == "no background":
        maximum = context.domains["n_hard"].high
        return {name: sampler.draw_count(maximum) for name in ("n_hard", "n_soft")}
    ratio = sampler.draw_one_of(
        0.2,
        lambda: sampler.draw_log_uniform(0.01, 2),
        lambda: sampler.draw_log_uniform(1e-12, 1e12),
    )
    arguments = {"ratio": ratio}
    for band in ("hard", "soft"):
        count = min(sampler.draw_count(1e3), sampler.randrange(_MAX_COUNT_WITH_BACKGROUND))
        n_off = sampler.draw_one_of(sampler.draw_mean(count) / ratio, sampler.randrange(30))
        arguments |= {f"n_{band}": float(count), f"n_off_{band}": min(n_off, 1e12)}
    return arguments


def draw_arguments(sampler, context):
    if context.method is None:
        return _draw_hardness_arguments(sampler, context)
    maximum = 1e6 if context.method in binomial.BELT_METHODS else 1e12
    n_1, total = binomial.draw_successes_and_trials(sampler, maximum, context.sigma)
    n_2 = total - n_1
    exposure_2 = sampler.draw_one_of(1, lambda: sampler.draw_log_uniform(1e-30, 1e30))
    log_std = (1 / (n_1 + 1) + 1 / (n_2 + 1)) ** 0.5
    near_null = (n_1 + 1) / (n_2 + 1) * np.exp(log_std * sampler.gauss(0, 3))
    odds = sampler.draw_one_of(1, near_null, near_null, sampler.draw_log_uniform(1e-19, 1e19))
    exposure_1 = min(max(odds * exposure_2, 1e-50), 1e50)
    return {"n_1": n_1, "n_2": n_2, "exposure_1": exposure_1, "exposure_2": exposure_2}


def compute_bound(output, exact, keywords):
    if "n_hard" in keywords:
        return bounds.NUISANCE_RELATIVE_TOLERANCE * abs(exact) + _HARDNESS_ABSOLUTE_TOLERANCE
    method = keywords.get("method")
    if output == "ratio_p_value":
        inverts_interval = method in ("agresti-coull", *binomial.BELT_METHODS)
        return bounds.compute_relative_bound(exact) + (inverts_interval and _MIN_INVERTED_P_VALUE)
    with np.errstate(all="ignore"):
        odds = np.asarray(exact, float) * keywords.get("exposure_1", 1)
        odds = odds / keywords.get("exposure_2", 1)
        name, share = ("n_1", 1 / (1 + 1 / odds)) if output == "lower" else ("n_2", 1 / (1 + odds))
        fraction = keywords[name] / np.maximum(keywords["n_1"] + keywords["n_2"], 1)
        factor = binomial.compute_cancellation_factor(share, fraction, method)
        return bounds.compute_relative_bound(exact) * factor


def compute_tie_width(output, keywords):
    """With many counts, a p-value is sensitive to the rounding of the exposures' ratio."""
    return _EXPOSURE_TOLERANCE if output == "ratio_p_value" else 0
