"""Normalisations: the parameters in which a model is linear, and their exact fit.

At fixed shape parameters the prediction is a base plus a template for each normalisation. Those
rows are the design matrix, and the cost is convex in their coefficients.
"""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

import numpy as np

from countlimits._core.samples import Array
from countlimits._kernels import normalizations
from countlimits._optimize.derivatives import Linearization
from countlimits._optimize.feasibility import make_feasible
from countlimits._optimize.objective import Objective, Point, Terms

__all__ = [
    "compute_design",
    "compute_difference_quotient",
    "find_linear_parameters",
    "fit_normalizations",
    "select_normalizations",
]

# The relative deviation from linearity that is put down to rounding, even in single precision.
_LINEARITY_TOLERANCE = 1e-5
# A fit of the design matrix is final only if it reproduces the model this closely.
_MAX_DESIGN_ERROR = 1e-10
_TOLERANCE = 1e-10
_MAX_PROJECTION_LOSS = 1e-9
# A parameter is linear without further tests if its linear range changes a mean by this factor.
_MIN_LINEAR_CHANGE = 1e4
# The successive weights of the logarithmic barrier. Each leaves a gain of at most the weight
# per empty term, and of about the weight unless many kinks meet at the maximum.
_BARRIER_WEIGHTS = tuple(10.0**-exponent for exponent in range(11))
# Rounding may stall the last stages, so convergence at this weight or below is sufficient.
_MAX_FINAL_BARRIER_WEIGHT = 2e-8
# The cost over the weight is self-concordant, so each stage's tolerance is relative to its weight.
_BARRIER_TOLERANCE = 1e-2


class LinearFit(NamedTuple):
    """The result of `fit_normalizations`."""

    point: Point
    """The minimum or, without convergence, a point that is no worse than the start."""
    has_converged: bool
    is_constrained: bool
    """Whether an empty bin's mean is held at 0. With pools, whether that makes a kink."""


class _Solution(NamedTuple):
    """The coefficients that minimise the cost of a design matrix."""

    coefficients: Array
    has_converged: bool
    is_at_kink: bool = False


def find_linear_parameters(objective: Objective, x: Array) -> dict[int, float]:
    """Return the parameters in which the prediction is linear, with a step that doubles a mean."""
    if objective.terms.pools is not None:
        terms = objective.terms
        zeros = np.zeros_like(terms.counts)
        objective = objective.replace_data(terms._replace(counts=zeros, ratios=None, pools=None))
    local = Linearization(objective, objective.evaluate(x))
    steps = {}
    for index, rate, linear_range in zip(
        objective.free, local.rates.tolist(), local.linear_ranges.tolist(), strict=True
    ):
        if linear_range == 0:
            continue
        if not linear_range * rate > _MIN_LINEAR_CHANGE:
            step = min(1 / rate, 10 * linear_range)
            whole, part = (
                compute_difference_quotient(objective, x, index, size, local.point.means)
                for size in (
                    step,
                    0.37 * min(step, objective.upper[index] - objective.lower[index]),
                )
            )
            if not _is_close(whole, part, _LINEARITY_TOLERANCE):
                continue
        steps[index] = 1 / rate
    return steps


def select_normalizations(objective: Objective, x: Array) -> dict[int, float]:
    """Return the linear parameters, less any that multiplies an earlier one, as in a · (1 + b)."""
    candidates = find_linear_parameters(objective, x)
    if _is_jointly_linear(objective, x, candidates):
        return candidates
    selected: dict[int, float] = {}
    for index, step in candidates.items():
        if _is_jointly_linear(objective, x, selected | {index: step}):
            selected[index] = step
    return selected


def _is_jointly_linear(objective: Objective, x: Array, steps: dict[int, float]) -> bool:
    if not steps:
        return True
    objective = objective.fix_parameters()
    objective.normalizations = steps
    indices, probe = list(steps), x.copy()
    probe[indices] += 0.61 * np.array(list(steps.values()))
    probe = objective.clip(probe)
    design = compute_design(objective, x)
    expected = design[0] + probe[indices] @ design[1:]
    return _is_close(objective.predict(probe), expected, _LINEARITY_TOLERANCE)


def _is_close(actual: Array, expected: Array, tolerance: float) -> bool:
    return bool(np.abs(actual - expected).max() <= tolerance * np.abs(expected).max() < inf)


def compute_difference_quotient(
    objective: Objective, x: Array, index: int, step: float, prediction: Array
) -> Array:
    """Return the change from `prediction` per unit of a parameter, by a step within the bounds."""
    value, moved = x.item(index), x.copy()
    above, below = objective.upper.item(index) - value, value - objective.lower.item(index)
    if above >= min(step, below):
        moved[index] = min(value + step, objective.upper[index])
    else:
        moved[index] = max(value - step, objective.lower[index])
    quotient: Array = (objective.predict(moved) - prediction) / (moved[index] - value)
    return quotient


def compute_design(
    objective: Objective, x: Array, known: Array | None = None, rows: Iterable[int] = ()
) -> Array:
    """Return the base and the templates, with the shape parameters as in `x`.

    If the design is `known` at other shapes, only the `rows` that depend on them are evaluated.
    """
    indices, origin = list(objective.normalizations), x.copy()
    origin[indices] = 0
    origin = objective.clip(origin)
    is_shifted = bool(np.count_nonzero(origin[indices]))
    if known is None or is_shifted:
        design = np.empty((len(indices) + 1, len(objective.terms.counts)))
        rows = range(len(design))
    else:
        design = known[: len(indices) + 1].copy()
    for row in rows:
        if row == 0:
            design[0] = objective.predict(origin)
        elif row < len(design):
            index = indices[row - 1]
            step = objective.normalizations[index]
            design[row] = compute_difference_quotient(objective, origin, index, step, design[0])
    if is_shifted:
        design[0] -= origin[indices] @ design[1:]
    return design


def fit_normalizations(objective: Objective, point: Point) -> LinearFit:
    """Fit the free normalisations, with the shape parameters fixed as in `point`."""
    indices, terms, x = list(objective.normalizations), objective.terms, point.x.copy()
    x[indices] = 0
    if (design := objective.design_cache.get(key := x.tobytes())) is None:
        objective.design_cache.clear()
        design = objective.design_cache[key] = compute_design(objective, x)
    bounds = np.tile(point.x[indices], (2, 1))
    for column, index in enumerate(indices):
        if index in objective.free:
            bounds[:, column] = objective.lower[index], objective.upper[index]
    solution = _run_newton(terms, design, bounds, point.x[indices], _TOLERANCE)
    if solution is None:
        return LinearFit(point, False, False)
    if not solution.has_converged and terms.pools is not None:
        solution = _run_barrier_method(terms, design, bounds, solution.coefficients)
    x[indices] = coefficients = solution.coefficients
    x = objective.clip(x)
    prediction = objective.predict(x).copy()
    means = terms.compute_means(prediction)
    fitted = Point(x, means, terms.compute_cost(means))
    is_exact = _is_close(prediction, design[0] + coefficients @ design[1:], _MAX_DESIGN_ERROR)
    has_converged, is_constrained = is_exact and solution.has_converged, fitted.cost == inf
    if is_constrained:
        # The kernel only penalises negative means. Projection onto the constraints reaches their
        # minimum if it raises the cost by no more than twice the penalty.
        penalty = normalizations.NEGATIVE_MEAN_PENALTY / 2 * (np.minimum(means, 0) ** 2).sum()
        min_cost = terms.compute_extended_cost(means) + 2 * penalty
        fitted = make_feasible(objective.fix_parameters(*objective.shapes), fitted)
        has_converged &= bool(fitted.cost < min_cost + _MAX_PROJECTION_LOSS < inf)
    is_better = has_converged or fitted.cost < point.cost
    is_constrained |= solution.is_at_kink
    return LinearFit(fitted if is_better else point, has_converged, is_constrained)


def _run_newton(
    terms: Terms, design: Array, bounds: Array, start: Array, tolerance: float
) -> _Solution | None:
    """Minimise within the two rows of `bounds`. Return None if `start` is infeasible."""
    coefficients, costs, stall_count = normalizations.fit_normalizations(
        np.array([0, len(terms.counts)], np.intp),
        design,
        terms.counts,
        terms.exposures,
        terms.ratios,
        terms.pools,
        None,
        np.concatenate([bounds, start[None]]),
        tolerance,
        stop_at_kink=terms.pools is not None and not terms.counts.all(),
    )
    return _Solution(coefficients[0], not stall_count) if costs[0] < inf else None


def _run_barrier_method(terms: Terms, design: Array, bounds: Array, start: Array) -> _Solution:
    """Minimise an on/off cost, whose kinks stall Newton's method, by an interior-point method.

    A pool's background is limited by the empty term whose mean reaches 0 first, and the profiled
    cost has a kink wherever that term changes. A count of μ in each empty term adds the barrier
    −μ ln mean, which makes the cost smooth and keeps it convex. Its minimum tends to the true one
    as μ decreases (Boyd & Vandenberghe 2004, chapter 11). SciPy's constrained minimisers would need
    a variable for each pool and a constraint for each empty term.
    """
    coefficients, has_converged = start, False
    for weight in _BARRIER_WEIGHTS:
        smoothed = terms._replace(counts=np.maximum(terms.counts, weight))
        stage = _run_newton(smoothed, design, bounds, coefficients, _BARRIER_TOLERANCE * weight)
        if stage is None:
            break
        coefficients = stage.coefficients
        has_converged |= stage.has_converged and weight <= _MAX_FINAL_BARRIER_WEIGHT
    # Without the barrier, Newton's method converges from here unless the minimum is at a kink.
    final = _run_newton(terms, design, bounds, coefficients, _TOLERANCE)
    if final is not None and final.has_converged:
        return final
    return _Solution(coefficients, has_converged, is_at_kink=True)
