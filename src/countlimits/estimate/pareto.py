"""The maximum-likelihood fit of a Pareto distribution whose loc and scale are both free.

The likelihood increases with loc until the support starts at the smallest value, so every profile
has loc = min(x) − scale. With y = x − min(x) and S = Σ ln(1 + y / scale), that leaves

    ln L = N ln(b / scale) − (b + 1) S,

which is largest at b = N / S. So each step is a root in one dimension, where a general optimiser
has to follow a curved ridge along a discontinuity.
"""

from collections.abc import Callable
from math import exp, inf, log

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from countlimits.estimate.family import FitProblem, Parameters
from countlimits.likelihood import ConvergenceError

__all__ = ["solve_pareto"]

# The range of ln(scale / median of y) that is searched. Above it the distribution is exponential to
# within rounding. Far below it, ln L diverges because one value has y = 0.
_LOG_SCALE_GRID = np.arange(-60, 16, 0.5)
_FIRST_LOG_STEP = 0.01
_MAX_LOG_STEP = 12.0
_ONE_SIGMA_LOG_LIKELIHOOD_DROP = 0.5


class _ParetoLikelihood:
    """ln L as a function of ln(scale) and b. If b is None, it takes its best value."""

    def __init__(self, problem: FitProblem) -> None:
        self._y = problem.x - problem.x.min()
        # The median is the scale's order of magnitude even if the mean is dominated by one value.
        self._log_scales = _LOG_SCALE_GRID + log(np.median(self._y[self._y > 0]))

    def _compute_log_sum(self, log_scale: float) -> float:
        return float(np.log1p(self._y / exp(log_scale)).sum())

    def compute_best_shape(self, log_scale: float) -> float:
        return len(self._y) / self._compute_log_sum(log_scale)

    def evaluate(self, log_scale: float, b: float | None) -> float:
        b = b or self.compute_best_shape(log_scale)
        return len(self._y) * (log(b) - log_scale) - (b + 1) * self._compute_log_sum(log_scale)

    def _compute_score(self, log_scale: float, b: float | None) -> float:
        b = b or self.compute_best_shape(log_scale)
        return (b + 1) * float(np.mean(self._y / (exp(log_scale) + self._y))) - 1

    def find_best_log_scale(self, b: float | None) -> float | None:
        """Return the highest local maximum in ln(scale), or None if there is none."""
        # For a given b the score decreases monotonically, so the ends of the range bracket it.
        grid = self._log_scales[[0, -1]] + [0, log(1 + b)] if b else self._log_scales
        scores = np.array([self._compute_score(log_scale, b) for log_scale in grid])
        maxima = [
            float(brentq(self._compute_score, grid[index], grid[index + 1], args=(b,)))
            for index in np.flatnonzero((scores[:-1] > 0) & (scores[1:] <= 0))
        ]
        return max(maxima, key=lambda log_scale: self.evaluate(log_scale, b), default=None)

    def profile_shape(self, log_b: float) -> float:
        log_scale = self.find_best_log_scale(exp(log_b))
        return inf if log_scale is None else self.evaluate(log_scale, exp(log_b))


def solve_pareto(problem: FitProblem) -> Parameters | None:
    """Return the fit, or None unless the problem is a Pareto with free loc and scale."""
    if not problem.has_family(stats.pareto) or problem.fixed.keys() & {"loc", "scale"}:
        return None
    fixed_b = problem.fixed.get("b")
    if fixed_b is not None and fixed_b <= 0:
        raise ValueError(f"b must be positive for pareto, but it is {fixed_b:g}.")
    likelihood = _ParetoLikelihood(problem)
    log_scale = likelihood.find_best_log_scale(fixed_b)
    if log_scale is None:
        raise ConvergenceError(
            "The likelihood of pareto has no maximum while loc and scale are both free, as when "
            "the tail of x is no heavier than an exponential. Fix one of them, as with loc=0."
        )
    scale = exp(log_scale)
    scale_error = _compute_error(lambda value: likelihood.evaluate(value, fixed_b), log_scale)
    values = {"loc": problem.x.min() - scale, "scale": scale}
    errors = {"loc": scale_error, "scale": scale_error}
    if fixed_b is None:
        values["b"] = likelihood.compute_best_shape(log_scale)
        errors["b"] = _compute_error(likelihood.profile_shape, log(values["b"]))
    return problem.make_result(values, errors)


def _compute_error(profile: Callable[[float], float], log_best: float) -> float:
    """Return the longer arm of the 1σ interval, given ln L against a parameter's logarithm."""
    threshold = profile(log_best) - _ONE_SIGMA_LOG_LIKELIHOOD_DROP

    def find_end(direction: int) -> float:
        inner, step = log_best, _FIRST_LOG_STEP
        while step < _MAX_LOG_STEP:
            outer = log_best + direction * step
            if profile(outer) < threshold:
                return exp(brentq(lambda value: profile(value) - threshold, inner, outer))
            inner, step = outer, 2 * step
        return exp(direction * inf)

    return max(find_end(1) - exp(log_best), exp(log_best) - find_end(-1))
