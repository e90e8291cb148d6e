"""The likelihood ratio for one count, with the background and the efficiency profiled.

At a minimum of -2 ln L over both, each minimises its penalty / 2 + λ × its share of the mean, where
λ = 1 - n / mean. That leaves one equation in the mean. Only the lognormal penalty is not convex.
"""

from itertools import pairwise

from . import profile
from .error_models import LogNormal, TruncatedNormal
from .numerics import ONE, ZERO, find_root, mp

_SCAN_POINT_COUNT = 24


def compute_profile_deviance(n, background, efficiency, s):
    """Return the minimum of -2 ln L at the source mean s, relative to a perfect fit."""

    def compute_deviance(b, e):
        mean = e * s + b
        if mp.isinf(mean) or (mean == 0 and n > 0):
            return mp.inf
        poisson_term = 2 * (mean - n + (n * mp.log(n / mean) if n else ZERO))
        return poisson_term + background.compute_penalty(b) + efficiency.compute_penalty(e)

    def find_point(multiplier):
        return (
            background.find_stationary_point(multiplier),
            efficiency.find_stationary_point(multiplier * s),
        )

    def compute_residual(mean):
        b, e = find_point(1 - n / mean)
        return mean - (e * s + b)

    nominal_mean = efficiency.value * s + background.value
    if n == 0:
        return compute_deviance(*find_point(ONE))
    if nominal_mean == 0 and not background.error:
        return mp.inf
    if not (background.error or efficiency.error):
        return compute_deviance(background.value, efficiency.value)
    deviance = compute_deviance(*find_point(1 - n / find_root(compute_residual, n)))
    if nominal_mean < n:
        for is_background, model in ((True, background), (False, efficiency)):
            # The penalty is concave above e × value, where it is at least 1 / ln² κ.
            if isinstance(model, LogNormal) and deviance > model.log_kappa**-2:
                other = efficiency if is_background else background
                factors = (ONE, s) if is_background else (s, ONE)
                for x, y in _find_concave_stationary_points(n, model, other, *factors):
                    deviance = min(deviance, compute_deviance(*(x, y) if is_background else (y, x)))
    return deviance


def _find_concave_stationary_points(n, model, other, factor, other_factor):
    """Yield the minima at which `model` is in its concave range, and so `other` is not."""
    if factor == 0 or (max_log := mp.log(n / (factor * model.value))) <= 1:
        return

    def find_point(log_x):
        x = model.value * mp.exp(log_x)
        multiplier = model.compute_multiplier(x) / factor
        return multiplier, x, other.find_stationary_point(multiplier * other_factor)

    def compute_gradient(log_x):
        multiplier, x, y = find_point(log_x)
        return 1 - n / (factor * x + other_factor * y) - multiplier

    grid = mp.linspace(1, max_log, _SCAN_POINT_COUNT)
    for (left, at_left), (right, at_right) in pairwise((x, compute_gradient(x)) for x in grid):
        if at_left < 0 <= at_right:
            yield find_point(find_root(compute_gradient, (left + right) / 2, left, right))[1:]


def find_limit(n, background, efficiency, confidence, side, initial):
    """Solve 2 Δln L = S² above (side = 1) or below (side = -1) the best fit."""
    is_unbounded = isinstance(efficiency, TruncatedNormal) and (
        confidence.sigma >= efficiency.value / efficiency.error
    )
    if side > 0 and is_unbounded:  # an efficiency of 0 fits any s
        return mp.inf
    best_fit = max(n - background.value, ZERO) / efficiency.value
    if side < 0 and best_fit == 0:
        return ZERO
    return profile.find_limit(
        lambda s: -compute_profile_deviance(n, background, efficiency, s) / 2,
        best_fit,
        confidence.sigma,
        side,
        initial,
    )
