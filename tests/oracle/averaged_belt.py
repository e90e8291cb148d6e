"""The Feldman-Cousins belt of probabilities averaged over the errors (Conrad et al. 2003).

This ranks and sums every count, in double precision, since the bound is 1e-6. ln P̄(m; s) is
tabulated on a uniform grid of u, where ε s = ln²(1 + exp(u)), and interpolated between its points.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import special

from .error_models import Constant, Gamma, LogNormal

_MIN_U, _STEP = -12.0, 0.1  # the first point is ε s = 4e-11
_STENCIL = np.arange(10)
_BARYCENTRIC_WEIGHTS = (-1.0) ** _STENCIL * special.comb(_STENCIL[-1], _STENCIL)
_MAX_COUNT = 5000
_BISECTION_COUNT = 40


def _compute_count_pmf(model, scale, counts, max_z):
    """Return the probabilities of a Poisson count with the mean `scale` × x, for x from `model`."""
    mean = scale * float(model.value)
    if isinstance(model, Gamma):
        shape, odds = float(model.shape), scale * float(model.scale)
        log_steps = np.log((shape + counts[:-1]) * odds / ((1 + odds) * counts[1:]))
        return np.exp(np.r_[0, np.cumsum(log_steps)] - shape * math.log1p(odds))
    means, weights = np.array([mean]), np.ones(1)
    if not isinstance(model, Constant):
        means, weights = _make_quadrature_rule(model, mean, counts[-1], max_z)
    log_pmf = special.xlogy(counts, means[:, None]) - means[:, None] - special.gammaln(counts + 1)
    return weights @ np.exp(log_pmf)


def _make_quadrature_rule(model, mean, max_count, max_z):
    """Return means and weights, on panels that resolve both the normal and the Poisson factor."""
    poisson_edges = np.arange(0.5, math.sqrt(max_count) + 8) ** 2 / mean
    if isinstance(model, LogNormal):
        min_z, width = -max_z, float(model.log_kappa)
        poisson_edges = np.log(poisson_edges) / width
    else:
        min_z, width = max(-max_z, -1 / model.relative_error), model.relative_error
        poisson_edges = (poisson_edges - 1) / width
    edges = np.unique(np.r_[np.arange(-max_z, max_z + 1.5, 1.5), poisson_edges].clip(min_z, max_z))
    nodes, weights = leggauss(8)
    z = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
    weights = (np.diff(edges)[:, None] * weights).ravel() * np.exp(-z * z / 2)
    factors = np.exp(width * z) if isinstance(model, LogNormal) else 1 + width * z
    return mean * factors, weights / weights.sum()


class _Belt:
    """The ranks of the counts up to `max_count`. A position is a fractional index in the grid."""

    def __init__(self, n, background, efficiency, max_count):
        self.n, self.efficiency = n, float(efficiency.value)
        self.counts = np.arange(max_count + 1)
        self.grid = np.arange(int((math.sqrt(1.5 * max_count) + 2 - _MIN_U) / _STEP), dtype=float)
        background_pmf = _compute_count_pmf(background, 1.0, self.counts, max_z=30)
        rows = [
            np.convolve(background_pmf, _compute_count_pmf(efficiency, s, self.counts, max_z=8))
            for s in self.convert_to_signal(self.grid)
        ]
        self.log_pmf = np.log(np.array(rows)[:, : max_count + 1] + 1e-300)
        self.best_position = self._find_best_positions()
        self.log_maximum = self.interpolate(self.best_position, self.counts)

    def convert_to_signal(self, position):
        return np.logaddexp(0, _MIN_U + _STEP * position) ** 2 / self.efficiency

    def interpolate(self, position, counts):
        """Return ln P̄ for positions and counts that broadcast together."""
        first = np.clip(position.astype(int) - 4, 0, self.grid.size - _STENCIL.size)
        offsets = (position - first)[..., None] - _STENCIL
        weights = _BARYCENTRIC_WEIGHTS / np.where(offsets == 0, 1e-100, offsets)
        weights /= weights.sum(axis=-1, keepdims=True)
        return sum(weights[..., k] * self.log_pmf[first + k, counts] for k in _STENCIL)

    def _find_best_positions(self):
        peak = self.log_pmf.argmax(axis=0)
        low, high = np.maximum(peak - 1.0, 0), np.minimum(peak + 1.0, self.grid[-1])
        for _ in range(_BISECTION_COUNT):  # ternary search
            left, right = (2 * low + high) / 3, (low + 2 * high) / 3
            is_rising = self.interpolate(left, self.counts) < self.interpolate(right, self.counts)
            low, high = np.where(is_rising, left, low), np.where(is_rising, high, right)
        return np.where(peak == 0, 0, low)

    def compute_rank_difference(self, position, counts):
        """Return ln R(m) - ln R(n), which is positive for a count m that outranks n."""
        own_rank = self.interpolate(position, self.n) - self.log_maximum[self.n]
        return self.interpolate(position, counts) - self.log_maximum[counts] - own_rank

    def compute_p_value(self, position):
        """Return the probability of the counts that do not outrank n."""
        outranks = self.compute_rank_difference(position[:, None], self.counts) > 0
        outranks[:, self.n] = False
        pmf = np.exp(self.interpolate(position[:, None], self.counts))
        return 1 - np.sum(pmf, axis=1, where=outranks)

    def find_ties(self, grid):
        """Return positions just below and above each one at which a count's rank equals n's."""
        outranks = self.compute_rank_difference(grid[:, None], self.counts) > 0
        index, counts = np.nonzero(outranks[1:] != outranks[:-1])
        low, high = grid[index], grid[index + 1]
        for _ in range(_BISECTION_COUNT):
            middle = (low + high) / 2
            is_low = (self.compute_rank_difference(middle, counts) > 0) == outranks[index, counts]
            low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
        return np.r_[low - 1e-8, high + 1e-8].clip(0)

    def find_hull(self, alpha):
        """Return the ends of the accepted source means, or None if more counts are needed."""
        is_truncated = self.compute_rank_difference(self.grid, self.counts[-1]) > 0
        best = self.best_position[self.n]
        is_truncated &= self.grid > best  # far below it, both probabilities can underflow
        grid = self.grid[: np.argmax(is_truncated)]
        if grid.size <= best + 1:
            return None
        if self.compute_p_value(grid[-1:])[0] > alpha / 1.5:
            return None
        positions = np.unique(np.r_[grid, self.find_ties(grid), best])
        # The count is accepted where it has the top rank, which may be at s = 0 alone.
        accepted = np.flatnonzero((self.compute_p_value(positions) > alpha) | (positions == best))
        inside = positions[accepted[[0, -1]]]
        outside = positions[[max(accepted[0] - 1, 0), accepted[-1] + 1]]
        for _ in range(_BISECTION_COUNT):
            middle = (inside + outside) / 2
            is_accepted = self.compute_p_value(middle) > alpha
            inside = np.where(is_accepted, middle, inside)
            outside = np.where(is_accepted, outside, middle)
        return np.where(inside == 0, 0, self.convert_to_signal(inside)).tolist()


@lru_cache(1)
def find_interval(n, background, efficiency, confidence):
    """Return the hull of the source means at which n is accepted."""
    center = max(int(n), float(background.value + confidence.sigma * background.error))
    max_count = int(center + 3 * confidence.sigma * (math.sqrt(center) + 2) + 10)
    while max_count <= _MAX_COUNT:
        belt = _Belt(int(n), background, efficiency, max_count)
        if hull := belt.find_hull(float(confidence.two_sided.above)):
            return hull
        max_count = int(1.6 * max_count)
    raise ArithmeticError(f"The oracle's belt needs more than {_MAX_COUNT} counts.")
