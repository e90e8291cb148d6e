"""The gradient and curvature of the cost, from finite differences of the means.

The means are smooth where the cost is not, at a mean of 0, and their differences keep their
precision at any number of counts. Each step is sized by its effect on the means, so the units of a
parameter never matter. SciPy's and Minuit's differences of the cost have neither property.
"""

from itertools import combinations, compress
from math import inf, sqrt

import numpy as np
from scipy.linalg.lapack import dpotrf, dsyev, dtrtri

from countlimits._core.samples import Array, Mask
from countlimits._kernels import core
from countlimits._optimize.objective import Objective, Point

__all__ = ["Linearization", "compute_covariance"]

# A step should change some mean by this fraction, unless the second difference then exceeds
# _MAX_NONLINEARITY of the first. Below _MIN_CHANGE, rounding dominates.
_TARGET_CHANGE = 1e-4
_MAX_NONLINEARITY = 1e-3
_MIN_CHANGE = 1e-9
_MAX_STEP_ADJUSTMENTS = 16
# The step for second derivatives: in standard deviations, and as a fraction of the linear range.
_HESSIAN_STEP = 0.05
# Eigenvalues of the information matrix with a unit diagonal: ill-conditioned, and rounding noise.
_SMALL_EIGENVALUE = 1e-4
_ZERO_EIGENVALUE = 1e-13
_NOISE_STEP = 1e-4  # In standard deviations: the smooth part's third difference is below 1e-12.
# The covariance is tested this many standard deviations away, where the cost must rise as it
# predicts to within _MAX_RISE_ERROR of the rise.
_PROBE_DISTANCE = 0.1
_MAX_RISE_ERROR = 0.2


class Linearization:
    """The cost around a point, to first order in the means. Vectors span the free parameters."""

    def __init__(self, objective: Objective, point: Point) -> None:
        self.objective, self.point = objective, point
        terms, size, term_count = objective.terms, len(objective.free), len(point.means)
        weights = np.empty((3, term_count))
        core.fill_term_weights(terms.counts, terms.exposures, point.means, weights)
        self._inverse_units, self._residuals = weights[0], weights[1]
        self.noise = 2e-15 * (sqrt(objective.total_count * term_count) + abs(point.cost))
        """The rounding error of the cost."""
        self.noise += objective.cost_noise or 0
        self.jacobian = np.empty((size, term_count))
        self.rates = np.empty(size)
        """The largest relative derivative of any mean."""
        self.linear_ranges = np.empty(size)
        """The distance over which the means are roughly linear, or 0 if they don't change."""
        for row, index in enumerate(objective.free):
            self.rates[row], self.linear_ranges[row] = self._differentiate(
                index, self.jacobian[row]
            )
        self.gradient: Array = self.jacobian @ self._residuals
        self._weighted_jacobian = self.jacobian * weights[2]
        self.information: Array = self._weighted_jacobian @ self._weighted_jacobian.T
        """The Hessian without the second derivatives of the means (Gauss–Newton)."""
        self.scales: Array = 1 / np.maximum(self.rates, np.sqrt(self.information.diagonal()))
        """Each parameter's natural unit: near a minimum, its error with the others fixed."""

    @property
    def inactive(self) -> list[int]:
        """The indices of the parameters that have no effect here."""
        return list(compress(self.objective.free, (self.linear_ranges == 0).tolist()))

    def get_safe_steps(self, scale_count: float = 1) -> Array:
        """Return that many natural units of each parameter, limited to its linear range."""
        limits = np.where(self.linear_ranges > 0, self.linear_ranges, inf)
        return np.minimum(scale_count * self.scales, limits)

    def estimate_errors(self) -> Array:
        """Return each parameter's Gauss–Newton error with the others free."""
        values, vectors, _ = dsyev(self.information * np.outer(self.scales, self.scales))
        errors: Array = self.scales * np.sqrt(
            vectors**2 @ (1 / np.maximum(values, _ZERO_EIGENVALUE))
        )
        return errors

    def measure_noise(self) -> float:
        """Return the peak-to-peak scatter of the cost, from third differences over tiny steps."""
        objective, x = self.objective, self.point.x
        lower, upper = objective.get_step_bounds(x)
        step = _NOISE_STEP * np.where(upper > -lower, 1, -1) * self.get_safe_steps()
        costs = [objective.compute_cost(objective.add_step(x, k * step)) for k in range(16)]
        # The median is 3 standard deviations of the scatter, and ignores a kink.
        noise = 2 * float(np.median(np.abs(np.diff(costs, 3))))
        return noise if noise < inf else 0.0

    def compute_principal_axes(self, selected: Mask) -> Array:
        """Return uncorrelated steps of one standard deviation in some parameters, as columns."""
        basis = np.diag(self.scales).compress(selected, axis=1)
        eigenvalues, vectors, _ = dsyev(basis.T @ self.information @ basis)
        axes: Array = basis @ vectors
        if not eigenvalues[0] > _SMALL_EIGENVALUE:
            eigenvalues, slopes = np.abs(eigenvalues), np.abs(self.gradient @ axes)
            # A degenerate direction gets a short step. One with a slope but no curvature, as in
            # empty bins, gets a step that is long enough to reach a bound or a mean of 0.
            is_degenerate = (eigenvalues < _ZERO_EIGENVALUE) & (slopes < 1e-6 * (1 + slopes.max()))
            eigenvalues[is_degenerate] = _SMALL_EIGENVALUE
            max_step = 1e3 * sqrt(1 + self.objective.total_count)
            eigenvalues = np.maximum(eigenvalues, slopes / max_step)
        axes /= np.sqrt(eigenvalues)
        return axes

    def _differentiate(self, index: int, derivative: Array) -> tuple[float, float]:
        """Fill in the means' derivative. Return the parameter's rate and linear range."""
        objective, value = self.objective, self.point.x.item(index)
        lower, upper = objective.lower.item(index), objective.upper.item(index)
        min_step = 4e-16 * abs(value)
        step, too_small, too_large = objective.steps[index], 0.0, inf
        for _ in range(_MAX_STEP_ADJUSTMENTS):
            max_step = (upper - lower) / 4
            step = (value + min(max(step, min_step), max_step)) - value
            # Central differences, or else two steps away from the bound.
            near = step if value + 2 * step <= upper or value - 2 * step < lower else -step
            is_central = lower <= value - near <= upper
            derivative[:] = self._compute_means_at(index, value + near)
            far = self._compute_means_at(index, value - near if is_central else value + 2 * near)
            first, second = core.compute_differences(
                self.point.means, self._inverse_units, derivative, far, near, is_central
            )
            if first == inf and is_central and (side := self._find_finite_side(index, step)):
                # The model's domain ends here, although no bound says so.
                lower, upper = (value, upper) if side > 0 else (lower, value)
                continue
            factor = _compute_step_factor(first, second)
            is_limited = step >= 0.99 * max_step if factor > 1 else step <= 2 * min_step
            too_small, too_large = (step, too_large) if factor > 1 else (too_small, step)
            if 0.1 <= factor <= 10 or is_limited or too_large < 4 * too_small:
                break
            step *= factor
            if not too_small < step < too_large:
                step = (too_small * too_large) ** 0.5
        # An effect that stays at the level of rounding counts as none, unless it is linear.
        is_noise = max(first, second) < _MIN_CHANGE / 10 and not first > 10 * second + 1e-100
        if is_noise or first == inf:
            derivative[:] = 0
            return _TARGET_CHANGE / objective.steps[index], 0.0
        objective.steps[index] = step = abs(near)
        return max(first, second) / step, step * max(first / second if second else inf, 100)

    def _compute_means_at(self, index: int, value: float) -> Array:
        x = self.point.x.copy()
        x[index] = value
        return self.objective.compute_means(x)

    def _find_finite_side(self, index: int, step: float) -> int:
        """Return 1 or −1 if the means are finite on that side alone, or else 0."""
        value = self.point.x[index]
        return sum(
            side
            for side in (1, -1)
            if np.isfinite(self._compute_means_at(index, value + side * step)).all()
        )

    def compute_hessian(self, axes: Array) -> tuple[Array, Array]:
        """Return steps along the columns of `axes`, and the Hessian in units of those steps.

        With axes of about one uncorrelated standard deviation each, every element keeps its
        precision, however strongly the parameters are correlated.
        """
        objective, free = self.objective, self.objective.free_array
        lower, upper, x = objective.lower[free], objective.upper[free], self.point.x[free]
        max_steps = np.minimum(self.linear_ranges, upper - lower)[:, None]
        steps = axes * (_HESSIAN_STEP / np.maximum(np.fmax.reduce(np.abs(axes) / max_steps), 1))
        weighted = steps.T @ self._weighted_jacobian
        if not objective.shapes and objective.terms.pools is None:
            return steps, weighted @ weighted.T
        # Next to a bound, the differences are centred slightly inside it.
        margin = 2 * np.abs(steps).max(axis=1)
        shift = np.minimum(np.maximum(x, lower + margin), upper - margin) - x
        centre = objective.add_step(self.point.x, shift)
        means = objective.evaluate(centre).means if np.count_nonzero(shift) else self.point.means
        offsets = np.zeros((steps.shape[1], len(centre)))
        offsets[:, free] = steps.T

        def compute_second_difference(offset: Array) -> float:
            total = objective.compute_means(centre + offset) - means
            total += objective.compute_means(centre - offset) - means
            return float(total @ self._residuals)

        second = np.diag([compute_second_difference(offset) for offset in offsets])
        for j, k in combinations(range(len(offsets)), 2):
            mixed = compute_second_difference(offsets[j] + offsets[k]) - second[j, j] - second[k, k]
            second[j, k] = second[k, j] = mixed / 2
        return steps, weighted @ weighted.T + second


def _compute_step_factor(first: float, second: float) -> float:
    """Return the factor for a step that gave these relative first and second differences."""
    if first == inf:
        return 1e-3
    if (change := max(first, second)) == 0:
        return 1e4
    linear_factor = _MAX_NONLINEARITY * first / second if second else inf
    factor = min(_TARGET_CHANGE / change, max(linear_factor, _MIN_CHANGE / change))
    return min(max(factor, 1e-6), 1e6)


def compute_covariance(local: Linearization, point: Point) -> Array | None:
    """Return the inverse Hessian at a minimum, or None if the cost is not quadratic around it."""
    objective = local.objective
    if local.inactive or not objective.free:
        return None
    if len(objective.free) == 1 and not objective.shapes and local.rates**2 <= local.information:
        # No mean changes by more than itself within the error, so the curvature is nearly constant.
        return 1 / local.information
    steps, hessian = local.compute_hessian(local.compute_principal_axes(local.linear_ranges > 0))
    factor, has_failed = dpotrf(hessian)
    root = steps @ dtrtri(factor)[0]
    covariance: Array = root @ root.T
    if has_failed or not np.isfinite(covariance).all():
        return None
    # Move each parameter with the others profiled, and then with them fixed. The cost does not
    # rise as predicted along a degenerate direction, or towards a minimum at infinity.
    moves = covariance / np.sqrt(covariance.diagonal())[:, None]
    if len(moves) > 1:
        moves = np.vstack([moves, np.diag(1 / np.linalg.norm(np.linalg.inv(root), axis=0))])
    probes = np.zeros((len(moves), 2, len(point.x)))
    probes[..., objective.free_array] = moves[:, None] * [[_PROBE_DISTANCE], [-_PROBE_DISTANCE]]
    probes += point.x
    expected_rise = _PROBE_DISTANCE**2 / 2
    tolerance = _MAX_RISE_ERROR * expected_rise + local.noise
    for pair, is_inside in zip(probes, (probes == objective.clip(probes)).all(axis=2), strict=True):
        costs = [cost for x in pair[is_inside] if (cost := objective.compute_cost(x)) < inf]
        if not (costs and abs(sum(costs) / len(costs) - point.cost - expected_rise) < tolerance):
            return None
    return covariance
