"""The search for the global minimum, which fits, profiles and toys all use.

Every local minimum of the grid that could be the lowest is refined by local minimisation.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from math import inf, isfinite
from typing import Literal, Self

import numpy as np

from countlimits._core.choices import validate_choice
from countlimits._core.samples import Array
from countlimits._optimize.derivatives import Linearization, compute_covariance
from countlimits._optimize.feasibility import make_feasible
from countlimits._optimize.grid import Grid, Ranges
from countlimits._optimize.linear import compute_design, select_normalizations
from countlimits._optimize.local import Minimum, minimize_locally, run_migrad
from countlimits._optimize.objective import ConvergenceError, MinimizationError, Objective, Point

__all__ = ["COST_TOLERANCE", "Engine", "Search", "find_feasible_start", "find_global_minimum"]

type Engine = Literal["scipy", "minuit", "grid", "analytic"]

COST_TOLERANCE = 1e-4
"""Minima whose costs differ by less are equally good."""

_ENGINES = ("scipy", "minuit", "grid", "analytic")
# The grid is rebuilt around a better minimum, if that changes its design, up to this many times.
_MAX_PASSES = 4
# Noise makes no feature above this significance, which for a peak is about
# _SIGNIFICANCE_PER_RANGE times its position's linear range over its error.
_MAX_NOISE_SIGMA = 6
_SIGNIFICANCE_PER_RANGE = 2.4
# Fewer counts than this, in more bins, say little about a shape whatever its formal error.
_MIN_COUNTS_FOR_ERRORS = 30
# A shape whose error is this many linear ranges is degenerate with the normalisations.
_MIN_DEGENERATE_ERROR = 100
# An unbounded shape's effect must vanish, to this precision, within 2**_MAX_DOUBLINGS steps.
_VANISHED_EFFECT = 1e-6
_MAX_DOUBLINGS = 24


class Search:
    """The search of an objective's shape parameters across `ranges`, which may be empty."""

    def __init__(self, objective: Objective, reference: Point, ranges: Ranges) -> None:
        self.objective, self.ranges = objective, ranges
        self.grid = Grid(objective, reference, ranges) if ranges else None

    def replace_objective(self, objective: Objective, reference: Point) -> Self:
        """Return the same search for other data, or with more parameters fixed.

        The grid is reused unless the model's templates differ.
        """
        if objective.design_cache is self.objective.design_cache and (
            objective.shapes == self.objective.shapes
        ):
            other = copy(self)
            other.objective = objective
            return other
        ranges = {index: self.ranges[index] for index in objective.free if index in self.ranges}
        return type(self)(objective, reference, ranges)

    def improve(self, best: Minimum, tolerance: float = 1e-9) -> Minimum:
        """Return the lowest of `best` and the minima that the grid leads to."""
        if self.grid is None:
            return best
        candidates = self.grid.find_candidates(self.objective, best.point.x, 0)
        for candidate in candidates:
            # The grid's costs are approximate, so its own lowest cost also sets the threshold.
            threshold = max(best.point.cost, candidates[0].cost) - COST_TOLERANCE
            if candidate is candidates[0] or candidate.min_cost < threshold:
                minimum = self._refine(candidate.x, best.point.cost, tolerance)
                if minimum.point.cost < best.point.cost - COST_TOLERANCE / 100:
                    best = minimum
        return best

    def generate_minima_beyond(
        self, best: Point, max_gap: float, index: int, value: float, sign: int
    ) -> Iterator[Point]:
        """Yield minima within `max_gap` of `best` and past `value`, the most distant first."""
        if self.grid is None:
            return
        candidates = self.grid.find_candidates(self.objective, best.x, max_gap)
        for candidate in sorted(candidates, key=lambda candidate: -sign * candidate.x[index]):
            if sign * (candidate.x[index] - value) > 0:
                point = self._refine(candidate.x, best.cost + max_gap, 1e-7).point
                if point.cost < best.cost + max_gap and sign * (point.x[index] - value) > 0:
                    yield point

    def _refine(self, x: Array, max_cost: float, tolerance: float) -> Minimum:
        """Minimise from `x`. A failure matters only if it has reached a cost below `max_cost`."""
        try:
            return minimize_locally(self.objective, self.objective.evaluate(x), tolerance)
        except MinimizationError as error:
            if error.point.cost < max_cost:
                raise
            return Minimum(error.point, False)


def find_global_minimum(objective: Objective, engine: Engine) -> tuple[Minimum, Search]:
    """Return the lowest minimum, and the search that found it. This sets the normalisations."""
    validate_choice("engine", engine, _ENGINES)
    start = find_feasible_start(objective)
    objective.normalizations = select_normalizations(objective, start.x)
    if engine == "analytic":
        start = _solve_analytically(objective, start)
    elif engine == "minuit" and objective.free:
        start = run_migrad(objective, start)
    if not objective.shapes:
        minimum = minimize_locally(objective, start)
        return minimum, Search(objective, minimum.point, {})

    failure = None
    try:
        first = minimize_locally(objective, start)
    except MinimizationError as error:
        first, failure = Minimum(start, False), error
    ranges = _select_ranges(objective, first, engine == "grid")
    search, best = Search(objective, first.point, ranges), first
    for _ in range(_MAX_PASSES if ranges else 0):
        previous, best = best, search.improve(best)
        if previous.point.cost - best.point.cost < 1:
            break
        if len(ranges) < len(objective.shapes):
            # An amplitude is not seen to be linear while its peak is off the data.
            objective.normalizations = select_normalizations(objective, best.point.x)
            objective.design_cache.clear()
            ranges = {index: ranges[index] for index in objective.shapes if index in ranges}
            search = Search(objective, best.point, ranges)
        elif objective.terms.pools is None:
            break
    if failure is not None and best is first:
        raise failure
    if ranges and (escaped := _find_escaped_shapes(objective, best)):
        if not objective.normalizations and failure is None:
            return first, Search(objective, first.point, {})
        raise ConvergenceError(
            f"The likelihood has no maximum at a finite {objective.join_names(escaped)}: it is "
            f"highest towards {objective.to_values(best.point.x)}. Give finite lower and upper "
            f"bounds for {objective.join_names(escaped)}."
        )
    return best, search


def find_feasible_start(objective: Objective) -> Point:
    """Return the start or, if the data are impossible there, a point near it."""
    start = objective.evaluate(objective.start)
    point = make_feasible(objective, start)
    if not isfinite(point.cost):
        means, counts = start.means, objective.terms.counts
        is_invalid = ~np.isfinite(means) | (means < 0) | ((means == 0) & (counts > 0))
        raise ValueError(
            f"The data are impossible at {objective.to_values(start.x)}: {is_invalid.sum()} of the "
            "model's values are negative, not finite, or 0 where there are counts (the first is "
            f"{means[is_invalid.argmax()]}). Choose other values, or give the model a background."
        )
    return point


def _solve_analytically(objective: Objective, start: Point) -> Point:
    """Return the point at which the expected total equals the observed one."""
    base, *templates = compute_design(objective, start.x)
    has_base = np.abs(base).max() > 1e-6 * start.means.max() or objective.terms.pools is not None
    if len(objective.free) != 1 or objective.shapes or has_base:
        raise ValueError(
            'engine="analytic" needs one free parameter, to which every expected count is '
            'proportional. Use engine="scipy" for other models.'
        )
    x = start.x.copy()
    x[objective.free] = objective.total_count / (templates[0] @ objective.terms.exposures)
    return objective.evaluate(objective.clip(x))


def _select_ranges(objective: Objective, minimum: Minimum, is_exhaustive: bool) -> Ranges:
    """Return the range to search for each shape parameter that has one.

    That is its bounds. Without them, a shape that the local fit leaves in doubt is searched for as
    far as it has an effect. If `is_exhaustive`, every shape is, or else around its value.
    """
    ranges = {
        index: (objective.lower.item(index), objective.upper.item(index))
        for index in objective.shapes
        if objective.is_bounded(index)
    }
    # Without a normalisation the model is a density, whose parameters are too correlated for the
    # extent of one to be found with the others fixed.
    is_density = not objective.normalizations and len(objective.shapes) > 1
    if len(ranges) == len(objective.shapes) or (is_density and not is_exhaustive):
        return ranges
    local = minimum.local or Linearization(objective, minimum.point)
    x = minimum.point.x
    for index in objective.shapes if is_exhaustive else _find_weakly_constrained(local):
        if index in ranges:
            continue
        value = x.item(index)
        step = local.linear_ranges.item(objective.free.index(index)) or objective.steps[index]
        if extent := _find_extent(objective, x, index, step):
            ranges[index] = extent
        elif is_exhaustive:
            radius = 2 * max(abs(value), step)
            lower, upper = objective.lower.item(index), objective.upper.item(index)
            ranges[index] = max(value - radius, lower), min(value + radius, upper)
    return ranges


def _find_weakly_constrained(local: Linearization) -> list[int]:
    """Return the shapes whose local minimum could be a feature of the noise, or the wrong one."""
    objective, term_count = local.objective, len(local.point.means)
    # The deviance of a correct model is about the number of bins.
    is_poor_fit = objective.terms.is_binned and local.point.cost > term_count + (
        _MAX_NOISE_SIGMA**2 / 2
    )
    if is_poor_fit or objective.total_count < min(term_count, _MIN_COUNTS_FOR_ERRORS):
        return objective.shapes
    significances = _SIGNIFICANCE_PER_RANGE * local.linear_ranges / local.estimate_errors()
    return [
        index
        for index in objective.shapes
        if not significances[objective.free.index(index)] >= _MAX_NOISE_SIGMA
    ]


def _find_extent(
    objective: Objective, x: Array, index: int, step: float
) -> tuple[float, float] | None:
    """Return the range outside which a parameter has no effect, if it is finite."""

    def compute_design_at(value: float) -> Array:
        moved = x.copy()
        moved[index] = value
        return compute_design(objective, moved)

    value, design = x.item(index), compute_design_at(x[index])
    if objective.lower[index] == -inf and (magnitude := abs(value) + step) < objective.upper[index]:
        with suppress(ValueError):  # The model may reject a negative width.
            if np.array_equal(compute_design_at(magnitude), compute_design_at(-magnitude)):
                return None  # This is a width, whose range would include the singularity at 0.
    ends = []
    for sign, bound in ((-1, objective.lower.item(index)), (1, objective.upper.item(index))):
        end, previous, scales = value, design, np.abs(design).max(axis=1, keepdims=True)
        has_changed, quiet_count = False, 0
        for doubling in range(_MAX_DOUBLINGS if np.isinf(bound) else 0):
            current = compute_design_at(far := value + sign * step * 2**doubling)
            if not np.isfinite(current).all():
                return None
            if (np.abs(current - previous) > _VANISHED_EFFECT * scales).any():
                end, has_changed, quiet_count = far, True, 0
            elif has_changed and (quiet_count := quiet_count + 1) == 2:
                break
            previous, scales = current, np.maximum(scales, np.abs(current).max(1, keepdims=True))
        else:
            if np.isinf(bound) and has_changed:
                return None
        ends.append(bound if isfinite(bound) else end)
    return (ends[0], ends[1]) if ends[0] < ends[1] else None


def _find_escaped_shapes(objective: Objective, minimum: Minimum) -> list[int]:
    """Return the unbounded shapes that have gone to a degenerate limit, as off the data's edge."""
    unbounded = [index for index in objective.shapes if not objective.is_bounded(index)]
    if not unbounded:
        return []
    x = minimum.point.x
    moving = objective.fix_parameters(*(i for i in objective.free if objective.is_at_bound(x, i)))
    if not moving.free:
        return []
    local = Linearization(moving, minimum.point)
    if compute_covariance(local, minimum.point) is not None:
        return []
    is_degenerate = (local.linear_ranges > 0) & (
        local.estimate_errors() > _MIN_DEGENERATE_ERROR * local.linear_ranges
    )
    return [
        index for row, index in enumerate(moving.free) if index in unbounded and is_degenerate[row]
    ]
