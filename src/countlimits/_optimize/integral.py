"""Upper limits from the integral of the profile likelihood."""

from math import inf, isfinite, log

import numpy as np
from scipy import optimize
from scipy.interpolate import CubicSpline

from countlimits._core.samples import Array
from countlimits._optimize.profile import Profile

__all__ = ["compute_integral_limits"]

# The range ends where the likelihood ratio is exp(−ΔTS / 2) times the tail probability. The second
# ΔTS applies if the profile levels off before the first, as when a peak can leave the data.
_TAIL_DELTA_TS = (36, 12)
# The spline's relative error in the tail, before its last refinement, which gains a factor of
# about 16. A linear model's profile is smooth, and takes microseconds at each value.
_LINEAR_TOLERANCE = 1e-5
_NONLINEAR_TOLERANCE = 1e-2
_FIT_TOLERANCE = 1e-4
_INITIAL_NODE_COUNT = 7
_MAX_REFINEMENTS = 40
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(32)


def compute_integral_limits(profile: Profile, tails: list[float]) -> list[float]:
    """Return the values above which these fractions of the profile likelihood's integral lie.

    They are infinite if the integral diverges. ΔTS is nearly a parabola, so a cubic spline of it
    needs far fewer fits than a quadrature of the likelihood itself.
    """
    lower = _find_range_end(profile, 1, -1)
    upper = _find_range_end(profile, min(tails), 1)
    if not isfinite(upper - lower):
        return [inf] * len(tails)
    if lower == upper:
        return [upper] * len(tails)
    spline = _interpolate_profile(profile, lower, upper, min(tails))
    nodes = spline.x
    areas = _integrate_likelihood(spline, nodes[:-1], nodes[1:])
    areas_above = np.append(np.cumsum(areas[::-1])[::-1], 0)

    def compute_excess(position: float, area: float) -> float:
        node = min(int(np.searchsorted(nodes, position, "right")), len(areas))
        partial_area = _integrate_likelihood(spline, np.array([position]), nodes[node : node + 1])
        return float(areas_above[node] + partial_area[0] - area)

    return [
        lower
        + (upper - lower)
        * optimize.brentq(compute_excess, 0, 1, (tail * areas_above[0],), xtol=1e-14)
        for tail in tails
    ]


def _find_range_end(profile: Profile, tail: float, sign: int) -> float:
    for delta_ts in _TAIL_DELTA_TS:
        if isfinite(end := profile.find_end(delta_ts - 2 * log(tail), sign)):
            break
    return end


def _integrate_likelihood(spline: CubicSpline, starts: Array, ends: Array) -> Array:
    half_widths = (ends - starts) / 2
    delta_ts = spline(starts[:, None] + half_widths[:, None] * (_GAUSS_NODES + 1))
    areas: Array = np.exp(-np.maximum(delta_ts, 0) / 2) @ _GAUSS_WEIGHTS * half_widths
    return areas


def _interpolate_profile(profile: Profile, lower: float, upper: float, tail: float) -> CubicSpline:
    """Return a spline of ΔTS against the fraction of the way from `lower` to `upper`."""
    tolerance = _NONLINEAR_TOLERANCE if profile.objective.shapes else _LINEAR_TOLERANCE
    max_delta_ts = 2 * (_TAIL_DELTA_TS[0] - 2 * log(tail))  # An end may be just infeasible.

    def compute_delta_ts(positions: Array) -> Array:
        points = profile.scan(
            np.minimum(lower + (upper - lower) * positions, upper), _FIT_TOLERANCE
        )
        return np.minimum([profile.get_delta_ts(point) for point in points], max_delta_ts)

    nodes = np.linspace(0, 1, _INITIAL_NODE_COUNT)
    delta_ts = compute_delta_ts(nodes)
    spline, pending = CubicSpline(nodes, delta_ts), np.arange(len(nodes) - 1)
    for _ in range(_MAX_REFINEMENTS):
        midpoints = (nodes[pending] + nodes[pending + 1]) / 2
        actual = compute_delta_ts(midpoints)
        # The error in an interval's area, at the largest likelihood that was found in it.
        lowest = np.minimum(np.minimum(delta_ts[pending], delta_ts[pending + 1]), actual)
        errors = np.abs(actual - spline(midpoints)) / 2 * np.exp(-lowest / 2)
        errors *= np.diff(nodes)[pending]
        nodes = np.insert(nodes, pending + 1, midpoints)
        delta_ts = np.insert(delta_ts, pending + 1, actual)
        spline = CubicSpline(nodes, delta_ts)
        areas = _integrate_likelihood(spline, nodes[:-1], nodes[1:])
        areas_above = np.cumsum(areas[::-1])[::-1]
        halves = pending + np.arange(len(pending))
        scales = np.maximum(areas_above[halves], tail * areas_above[0])
        halves = halves[errors > tolerance * scales]
        if not len(halves):
            return spline
        pending = np.sort(np.concatenate([halves, halves + 1]))
    name = profile.objective.names[profile.index]
    raise profile.objective.make_error(
        f"The integral over {name} did not converge for the fit", profile.origin
    )
