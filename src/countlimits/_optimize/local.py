"""Local minimisation by SciPy's SLSQP and Nelder–Mead, or by Minuit's MIGRAD.

Those minimisers stop by rules that depend on the parameters' units, and don't know that the mean of
an empty bin must stay non-negative. So this module gives them uncorrelated unit-variance
coordinates and the constraints, and restarts them until the Gauss–Newton estimate of the distance
to the minimum is below the tolerance.
"""

from math import inf
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy import optimize

from countlimits._core.optional_dependencies import import_optional
from countlimits._core.samples import Array
from countlimits._kernels import core
from countlimits._optimize.derivatives import Linearization
from countlimits._optimize.feasibility import make_feasible
from countlimits._optimize.linear import fit_normalizations
from countlimits._optimize.objective import ConvergenceError, Objective, Point

__all__ = ["Minimum", "minimize_locally", "run_migrad"]

_MAX_RESTARTS = 100
_MAX_SIMPLEX_RUNS = 6
# A gain in ln L that may be left when rounding in the model stops the minimiser: 0.002σ.
_NEGLIGIBLE_GAIN = 2e-6
_NEGLIGIBLE_SLOPE = 3e-4  # Per standard deviation, which at unit curvature gains 5e-8.
_MAX_COST_NOISE = 1e-3  # More would blur the maximum by 0.05σ.
# Within this gain, which is 1σ, the estimate's own step is tried before a minimiser is started.
_MAX_CORRECTION_GAIN = 0.5
# Past this many standard deviations the normalisations are fitted first, or else a shape parameter
# would move to compensate for them.
_MAX_NORMALIZATION_PULL = 5
# The minimisers backtrack from a large cost, but fail on an infinite one.
_MAX_SCALED_COST = 1e6
# Only the constraints nearest to violation are passed on, since there may be a million bins.
_MAX_MEAN_CONSTRAINTS = 64
# A point this many standard deviations from a constraint is on it.
_ACTIVE_DISTANCE = 1e-6


class Minimum(NamedTuple):
    """A local minimum of the cost."""

    point: Point
    is_stationary: bool = True
    """False where an empty bin's mean is 0, and at a kink of the model."""
    local: Linearization | None = None
    """The derivatives within the tolerance of `point`, if they were computed."""


class _ScaledProblem:
    """The cost as a function of z, at the start plus `axes` @ z. It records the best point."""

    def __init__(self, local: Linearization, axes: Array, distance: float) -> None:
        self.local, self.objective, self.best = local, local.objective, local.point
        self.axes, self.cost_unit = axes * max(distance, 1), max(distance, 1) ** 2
        self.start = np.zeros(axes.shape[1])
        self._last = self.start.tobytes(), local.point
        self._last_jacobian = self.start.tobytes(), local.jacobian

    def evaluate(self, z: Array) -> Point:
        if self._last[0] != (key := z.tobytes()):
            x = self.objective.add_step(self.local.point.x, self.axes @ z)
            self._last = key, self.objective.evaluate(x)
            if self._last[1].cost < self.best.cost:
                self.best = self._last[1]
        return self._last[1]

    def compute_cost(self, z: Array) -> float:
        return self._scale_cost(self.evaluate(z).cost)

    def compute_extended_cost(self, z: Array) -> float:
        _, means, cost = self.evaluate(z)
        if cost == inf:
            cost = self.objective.terms.compute_extended_cost(means)
        return self._scale_cost(cost)

    def _scale_cost(self, cost: float) -> float:
        scaled = (cost - self.local.point.cost) / self.cost_unit
        return scaled if scaled < _MAX_SCALED_COST else _MAX_SCALED_COST

    def compute_jacobian(self, z: Array) -> Array:
        """Return forward differences of the means, with the steps that were tuned at the start."""
        if self._last_jacobian[0] != (key := z.tobytes()):
            objective, (x, means, _) = self.objective, self.evaluate(z)
            jacobian = np.zeros_like(self.local.jacobian)
            for row in np.flatnonzero(self.local.linear_ranges).tolist():
                index, moved = objective.free[row], x.copy()
                step = objective.steps[index]
                moved[index] += step if x[index] + step <= objective.upper[index] else -step
                jacobian[row] = (objective.compute_means(moved) - means) / (moved - x)[index]
            jacobian[~np.isfinite(jacobian)] = 0
            self._last_jacobian = key, jacobian
        return self._last_jacobian[1]

    def compute_gradient(self, z: Array) -> Array:
        terms, means = self.objective.terms, self.evaluate(z).means
        weights = np.empty((3, len(means)))
        core.fill_term_weights(terms.counts, terms.exposures, means, weights)
        gradient: Array = self.compute_jacobian(z) @ weights[1] @ self.axes / self.cost_unit
        return gradient


def minimize_locally(objective: Objective, point: Point, tolerance: float = 1e-9) -> Minimum:
    """Return the minimum below `point`, to within `tolerance` in ln L.

    Its cost is infinite if the data are impossible at and near `point`.
    """
    point = make_feasible(objective, point)
    if not objective.free or point.cost == inf:
        return Minimum(point)
    if not objective.shapes:
        point, has_converged, is_constrained = fit_normalizations(objective, point)
        if has_converged:
            return Minimum(point, not is_constrained)
    is_normalization = np.array([index in objective.normalizations for index in objective.free])
    trust_radius, previous_gain, simplex_run_count = 2.0, inf, 0
    for _ in range(_MAX_RESTARTS):
        local = Linearization(objective, point)
        is_active = local.linear_ranges > 0
        blocking_bounds = np.where(local.gradient > 0, *objective.get_step_bounds(point.x))
        is_moving = np.logical_and(is_active, blocking_bounds)
        if not np.count_nonzero(is_moving):
            return Minimum(point, True, local)
        axes = local.compute_principal_axes(is_moving)
        pulls = local.gradient @ axes
        gain, corrected = float(pulls @ pulls) / 2, point
        if gain <= _MAX_CORRECTION_GAIN + local.noise:
            step = -(axes @ pulls)
            step /= max(np.fmax.reduce(np.abs(step) / local.linear_ranges), 1)
            corrected = objective.evaluate(objective.add_step(point.x, step))
            # The gradient is more precise than the cost, so a gain below the noise is not checked.
            if gain <= tolerance + local.noise:
                is_better = corrected.cost <= point.cost + 2 * local.noise
                return Minimum(corrected if is_better else point, True, local)
            if point.cost - corrected.cost > gain / 2 and gain < previous_gain / 8:
                point, previous_gain = corrected, gain
                continue
        elif np.any(
            np.abs(local.gradient * local.scales)[is_normalization & is_moving]
            > _MAX_NORMALIZATION_PULL
        ):
            fitted = fit_normalizations(objective, point).point
            if fitted.cost < point.cost - 1:
                point = fitted
                continue
        if np.count_nonzero(is_moving != is_active):
            axes = local.compute_principal_axes(is_active)
        problem = _ScaledProblem(local, axes, (2 * gain) ** 0.5)
        is_constrained = _run_slsqp(problem, trust_radius, tolerance)
        is_at_radius = (
            np.abs(problem.best.x - point.x)[objective.free_array]
            > 0.9 * trust_radius * local.linear_ranges
        )
        trust_radius = 2 * trust_radius if np.count_nonzero(is_at_radius) else 2.0
        if objective.cost_noise is None and point.cost - problem.best.cost < min(gain / 10, 1):
            noise = local.measure_noise()
            if noise > _MAX_COST_NOISE + 10 * local.noise:
                raise ConvergenceError(
                    f"The model is too noisy to fit: ln L scatters by {noise:.2g} near "
                    f"{objective.to_values(point.x)}. Compute it with more precision."
                )
            objective.cost_noise = noise
            local.noise += noise
        min_progress = min(0.01 * gain, 10 * tolerance + 1e-8) + local.noise
        if point.cost - problem.best.cost <= min_progress:
            # With a few counts the Gauss–Newton matrix can be singular, and overstate the gain.
            max_slope = np.abs(local.gradient * local.get_safe_steps())[is_moving].max()
            if gain < _NEGLIGIBLE_GAIN + 10 * local.noise or max_slope < _NEGLIGIBLE_SLOPE:
                return Minimum(min(corrected, problem.best, key=attrgetter("cost")), True, local)
            if is_constrained:
                return Minimum(problem.best, False, local)
            if (simplex_run_count := simplex_run_count + 1) > _MAX_SIMPLEX_RUNS:
                break
            problem = _make_axis_aligned_problem(objective, problem.best)
            has_converged = _run_nelder_mead(problem)
            if has_converged and point.cost - problem.best.cost <= 1e-7 + local.noise:
                return Minimum(problem.best, False, local)
        point, previous_gain = problem.best, inf
    raise objective.make_error("The fit did not converge: ln L was still rising", point)


def _run_slsqp(problem: _ScaledProblem, trust_radius: float, tolerance: float) -> bool:
    """Minimise within the trust region. Return whether it converged with an empty bin's mean at 0.

    The region spans `trust_radius` linear ranges. Without it, SLSQP's first line search can move a
    peak off the data, where no gradient leads back.
    """
    local, objective, axes = problem.local, problem.objective, problem.axes
    lower, upper = objective.get_step_bounds(local.point.x)
    radii = trust_radius * local.linear_ranges
    limits = np.concatenate([np.minimum(-lower, radii), np.minimum(upper, radii)])
    normals = np.vstack([axes, -axes])
    lengths = np.tile(np.linalg.norm(axes, axis=1), 2)
    is_near = limits < 1e6 * lengths
    normals, limits = normals[is_near] / lengths[is_near, None], (limits / lengths)[is_near]

    empty = np.flatnonzero((objective.terms.counts == 0) & (objective.terms.pools is None))
    mean_units = np.linalg.norm(axes.T @ local.jacobian[:, empty], axis=0)
    distances = local.point.means[empty] / mean_units
    nearest = np.argsort(distances)[: min(_MAX_MEAN_CONSTRAINTS, np.count_nonzero(distances < 4))]
    empty, mean_units = empty[nearest], mean_units[nearest]

    def compute_constraints(z: Array) -> Array:
        means = problem.evaluate(z).means[empty] / mean_units
        return np.concatenate([limits + normals @ z, np.where(np.isfinite(means), means, -1)])

    def compute_constraint_jacobian(z: Array) -> Array:
        return np.vstack([normals, (problem.compute_jacobian(z)[:, empty] / mean_units).T @ axes])

    result = optimize.minimize(
        problem.compute_extended_cost,
        problem.start,
        method="SLSQP",
        jac=problem.compute_gradient,
        constraints={
            "type": "ineq",
            "fun": compute_constraints,
            "jac": compute_constraint_jacobian,
        },
        options={"ftol": max((tolerance + local.noise) / problem.cost_unit, 1e-11), "maxiter": 30},
    )
    if not np.isfinite(result.x).all():
        return False
    # SLSQP satisfies constraints only to within rounding.
    final = make_feasible(objective, problem.evaluate(result.x))
    best = problem.best = min(final, problem.best, key=attrgetter("cost"))
    x = best.x.copy()
    for row, index in enumerate(objective.free):
        for bound in (objective.lower[index], objective.upper[index]):
            if abs(x[index] - bound) < _ACTIVE_DISTANCE * np.abs(axes[row]).max():
                x[index] = bound
    if np.count_nonzero(x != best.x):
        snapped = objective.evaluate(x)
        if snapped.cost <= best.cost + tolerance + local.noise:
            problem.best = snapped
    return bool(result.success and np.any(best.means[empty] < _ACTIVE_DISTANCE * mean_units))


def _make_axis_aligned_problem(objective: Objective, point: Point) -> _ScaledProblem:
    local = Linearization(objective, point)
    distance = max(float(np.linalg.norm(local.gradient * local.scales)), 1)
    return _ScaledProblem(local, np.diag(local.get_safe_steps(distance) / distance), distance)


def _run_nelder_mead(problem: _ScaledProblem) -> bool:
    """Minimise without derivatives, as a kink or an edge of the model requires."""
    lower, upper = problem.objective.get_step_bounds(problem.local.point.x)
    size = len(problem.start)
    result = optimize.minimize(
        problem.compute_cost,
        problem.start,
        method="Nelder-Mead",
        options={
            "initial_simplex": np.vstack(
                [problem.start, np.diag(np.where(upper > -lower, 0.1, -0.1))]
            ),
            "xatol": 1e-8,
            "fatol": (1e-8 + problem.local.noise) / problem.cost_unit,
            "maxfev": min(500 * size, 5000),
            "adaptive": size > 2,
        },
    )
    return bool(result.success)


def run_migrad(objective: Objective, point: Point) -> Point:
    """Return the best point that Minuit's MIGRAD reaches from `point`."""
    iminuit = import_optional("iminuit", "minuit")
    if objective.normalizations:
        point = fit_normalizations(objective, point).point
    problem = _make_axis_aligned_problem(objective, point)
    minuit = iminuit.Minuit(problem.compute_cost, problem.start)
    minuit.errordef = 0.5 / problem.cost_unit
    minuit.errors = 0.1
    minuit.limits = (np.array(objective.get_step_bounds(point.x)) / problem.axes.diagonal()).T
    minuit.migrad()
    return problem.best
