"""Limits from probabilities that are averaged over the background and the efficiency.

All follow from the ratio P̄(N <= n; s) / P̄(N <= n; 0), which falls from 1 to 0 like the survival
function of s. Up to a moderate n it is a finite sum in mpmath. Above that it is a double integral,
which is too slow in mpmath and is done in double precision. test_averaged.py compares the two.
"""

import math
from functools import lru_cache
from itertools import accumulate

import numpy as np
from numpy.polynomial import chebyshev, legendre

from . import panels
from .distributions import Tails, gamma_quantile
from .error_models import (
    MAX_COUNT_FOR_DIRECT_SUM,
    Constant,
    Gamma,
    log_poisson_kernel,
)
from .numerics import ONE, ZERO, find_root, log_ratio, mp, mpf

_MAX_COUNT_FOR_GAMMA_SUM = 2000  # each term then costs a few multiplications
_LOG_CUTOFF = 80  # exp(-80) is negligible against alpha = 1e-12, to 20 digits


class SummedRatio:
    """The count is the sum of two independent counts, from the source and the background."""

    def __init__(self, n, background, efficiency):
        self.n, self.efficiency = int(n), efficiency
        self.background_cdf = list(accumulate(background.list_count_pmf(ONE, self.n)))

    def sf(self, s):
        source_pmf = self.efficiency.list_count_pmf(s, self.n)
        return mp.fdot(source_pmf, reversed(self.background_cdf)) / self.background_cdf[-1]

    def cdf(self, s):
        return 1 - self.sf(s)


class IntegratedRatio:
    """The ratio is P(D > ε s | D > 0), where D = G - b, and G is gamma of shape n + 1.

    The logarithm of the density of D is stored as a polynomial on each panel.
    """

    def __init__(self, n, background, efficiency):
        self.n, self.background, self.efficiency = float(n), background, efficiency
        edges = [0, max(self.n - float(background.value), 0), self.n + 15 * self.n**0.5 + 120]
        found = panels.find_panels(self._compute_log_density, edges, _LOG_CUTOFF)
        found = found.select(np.argsort(found.left))
        found = found._replace(log_values=found.log_values - found.log_values.max())
        self.left, self.right = found.left, found.right
        self.coefficients = found.log_values @ panels.TO_COEFFICIENTS
        masses = np.exp(found.compute_log_integrals())
        self.total = masses.sum()
        self.mass_below = np.r_[0, np.cumsum(masses)[:-1]]
        self.mass_above = np.r_[np.cumsum(masses[::-1])[-2::-1], 0]

    def _compute_log_density(self, _, points):
        value, d = float(self.background.value), points.ravel()
        if isinstance(self.background, Constant):
            return log_poisson_kernel(self.n, points + value)

        def compute_log_integrand(index, t):
            mean = d[index] + value * np.exp(t)
            return self.background.log_density(t) + log_poisson_kernel(self.n, mean)

        # After a deficit, the integrand has its peak far below the nominal background.
        deficit = -log_poisson_kernel(self.n, np.float64(max(value, self.n)))
        low = self.background.find_log_range(_LOG_CUTOFF + deficit)[0]
        low = max(low, -max(math.log(value), 0) - _LOG_CUTOFF)
        high = self.background.find_log_range(_LOG_CUTOFF + 20)[1]
        poisson_peak = np.log(np.maximum(self.n - d, 1) / value).clip(low, high)
        edges = np.stack(np.broadcast_arrays(low, 0, high, poisson_peak), axis=1)
        return panels.compute_log_integrals(compute_log_integrand, edges).reshape(points.shape)

    def _compute_tail(self, x, is_upper):
        """Return P(D > x | D > 0) or its complement, for an array."""
        index = np.maximum(np.searchsorted(self.left, x, side="right") - 1, 0)
        left, right = self.left[index], self.right[index]
        x = np.clip(x, left, right)
        start, stop = (x, right) if is_upper else (left, x)
        nodes, weights = legendre.leggauss(20)
        offsets = (start - left)[..., None] + (stop - start)[..., None] * (nodes + 1) / 2
        coefficients = np.moveaxis(self.coefficients[index], -1, 0)[..., None]
        scaled = 2 * offsets / (right - left)[..., None] - 1
        density = np.exp(chebyshev.chebval(scaled, coefficients, tensor=False))
        other_panels = (self.mass_above if is_upper else self.mass_below)[index]
        return (other_panels + (stop - start) / 2 * (density @ weights)) / self.total

    def _average_tail(self, s, is_upper):
        mean = np.float64(s * self.efficiency.value)
        if isinstance(self.efficiency, Constant):
            return mpf(float(self._compute_tail(np.array([mean]), is_upper)[0]))

        def compute_log_integrand(index, t):
            tail = self._compute_tail(mean * np.exp(t), is_upper)
            return self.efficiency.log_density(t) + np.log(tail + 1e-40)

        edges = [0, *self.efficiency.find_log_range(_LOG_CUTOFF)]
        (log_norm,) = panels.compute_log_integrals(
            lambda index, t: self.efficiency.log_density(t), edges
        )
        (log_integral,) = panels.compute_log_integrals(compute_log_integrand, edges)
        return mp.exp(log_integral - log_norm)

    def sf(self, s):
        return self._average_tail(s, is_upper=True)

    def cdf(self, s):
        return self._average_tail(s, is_upper=False)


@lru_cache(4)
def create_ratio(n, background, efficiency):
    is_closed_form = all(isinstance(x, Gamma | Constant) for x in (background, efficiency))
    max_count = _MAX_COUNT_FOR_GAMMA_SUM if is_closed_form else MAX_COUNT_FOR_DIRECT_SUM
    return (SummedRatio if n <= max_count else IntegratedRatio)(n, background, efficiency)


def find_quantile(n, background, efficiency, target, initial):
    """Return the s at which the ratio equals `target.above`."""
    ratio = create_ratio(n, background, efficiency)
    start = initial if initial and initial > 0 else max(n - background.value, 1) / efficiency.value
    if target.below < target.above:
        return find_root(lambda s: log_ratio(ratio.cdf(s), target.below), start)
    return find_root(lambda s: -log_ratio(ratio.sf(s), target.above), start)


def find_mean_for_tail(n, background, efficiency, target, initial):
    """Solve P̄(N >= n; s) = `target.below`, or return 0 if s = 0 reaches that."""
    at_zero = background.compute_at_least_tails(n)
    if (remaining := target.subtract(at_zero)) <= 0:
        return ZERO
    quantile = Tails(remaining / at_zero.above, target.above / at_zero.above)
    return find_quantile(n - 1, background, efficiency, quantile, initial)


def lower_limit(n, background, efficiency, confidence, method, initial):
    target = confidence.one_sided.swap()
    if method == "bayes":
        return find_quantile(n, background, efficiency.divide_by_x(), target, initial)
    return find_mean_for_tail(n, background, efficiency, target, initial)


def upper_limit(n, background, efficiency, confidence, method, initial):
    target = confidence.one_sided
    if method == "bayes":
        return find_quantile(n, background, efficiency.divide_by_x(), target, initial)
    if method == "cls":
        return find_quantile(n, background, efficiency, target, initial)
    limit = find_mean_for_tail(n + 1, background, efficiency, target, initial)
    if limit > 0:
        return limit
    # An empty interval has the negative limit of a known background with the same P(N <= n; 0).
    equivalent_background = gamma_quantile(n + 1, background.compute_at_least_tails(n + 1))
    return (gamma_quantile(n + 1, target) - equivalent_background) / efficiency.value
