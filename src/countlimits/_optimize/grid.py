"""A joint grid over shape parameters, with the normalisations fitted at every point.

The grid is a set of lines along the parameter that needs the most points. A line stores the design
matrix at each of its points, so that other counts and other fixed normalisations, as in toys and
profiles, need no call to the model. It stores only the terms in which the templates differ from
their constant part. The other terms are merged into a few groups, which loses nothing where the
constant part is a single template.

Shape parameters that are not on the grid enter the design matrix through their derivatives.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from math import inf, prod
from typing import NamedTuple

import numpy as np

from countlimits._core.samples import Array, Mask
from countlimits._kernels import normalizations
from countlimits._optimize.derivatives import Linearization
from countlimits._optimize.linear import compute_design, compute_difference_quotient
from countlimits._optimize.objective import Indices, Objective, Point
from countlimits._optimize.subdivision import Sample, Subdivision, get_probe_values

__all__ = ["Candidate", "Grid", "Ranges"]

type Ranges = Mapping[int, tuple[float, float]]

MAX_POINTS = 1_000_000
MAX_MODEL_VALUES = 10_000_000_000
"""The limit on grid points × terms: one to two minutes for a Gaussian line."""
MAX_STORED_VALUES = 100_000_000
"""The limit on the stored design matrices: 800 MB."""

# Weighted differences from a template's constant part are dropped below this fraction of the
# largest, and below _ROUNDING of the constant part itself.
_MIN_STORED_FRACTION = 1e-4
_ROUNDING = 1e-6
_GROUP_BISECTIONS = 4
# On/off terms can't be merged. If the varying templates cover less than this fraction of the
# terms, they barely correlate with the constant ones, whose coefficients then stay fixed.
_MAX_NARROW_FRACTION = 0.1
_TOLERANCE = 1e-3


class Candidate(NamedTuple):
    """A local minimum of the grid."""

    x: Array
    cost: float
    min_cost: float
    """A conservative estimate of the lowest cost between it and its neighbours."""


class _Sampler:
    """Samples the weighted rows of the design matrix that vary along one parameter."""

    def __init__(self, grid: Grid, x: Array, index: int) -> None:
        self.x, self.index, self._grid = x, index, grid
        lower, upper = grid.ranges[index]
        self._origin = min(max(x.item(index), lower), upper)
        values = sorted({*get_probe_values(lower, upper), self._origin})
        designs = np.array([self._compute_design(value) for value in values])
        finite = designs[np.isfinite(designs).all(axis=(1, 2))]
        if not len(finite):
            finite = np.zeros_like(designs)
        self.constant: Array = np.sort(finite, axis=0)[len(finite) // 2]
        """The part of the design matrix on which most probes agree, and 0 elsewhere."""
        deviations = np.abs(finite - self.constant) * grid.weights
        magnitudes = np.abs(self.constant) * grid.weights
        is_varying = deviations.max(axis=(0, 2)) > 1e-9 * magnitudes.max(axis=1)
        exact_count = 1 + len(grid.objective.normalizations)
        if not is_varying[:exact_count].any():
            is_varying[:] = True  # Every probe may be off the data.
        self.rows = np.flatnonzero(is_varying)
        self._known = self.constant.copy()
        thresholds = _MIN_STORED_FRACTION * deviations.max(axis=(0, 2))[:, None]
        is_shared = 2 * (deviations <= thresholds).sum(axis=0) > len(finite)
        self.constant[is_varying[:, None] & ~(is_shared & (magnitudes > thresholds))] = 0
        self.is_narrow = (deviations > thresholds)[:, self.rows].mean(axis=2).max() < (
            _MAX_NARROW_FRACTION
        )
        probes = [
            Sample(value, design[self.rows] * grid.weights)
            for value, design in zip(values, designs, strict=True)
        ]
        self.subdivision = Subdivision(
            partial(self._compute_templates, self.rows.tolist()),
            probes,
            int(is_varying[:exact_count].sum()),
        )

    def _compute_design(
        self, value: float, known: Array | None = None, rows: list[int] | None = None
    ) -> Array:
        objective, x = self._grid.objective, self.x.copy()
        x[self.index] = value
        design = compute_design(objective, x, known, rows or ())
        if not self._grid.linearized:
            return design
        prediction = design[0] + x[list(objective.normalizations)] @ design[1:]
        derivatives = [
            compute_difference_quotient(objective, x, index, objective.steps[index], prediction)
            if rows is None or row in rows
            else self._known[row]
            for row, index in enumerate(self._grid.linearized, len(design))
        ]
        return np.vstack([design, np.nan_to_num(derivatives, posinf=0, neginf=0)])

    def _compute_templates(self, rows: list[int], value: float) -> Array:
        templates: Array = self._compute_design(value, self._known, rows).take(self.rows, axis=0)
        templates *= self._grid.weights
        return templates

    def generate_samples(self) -> Iterator[Sample]:
        return self.subdivision.generate_samples(self._origin)


class _Line:
    """The design matrices along one parameter, concatenated over its points."""

    def __init__(self, grid: Grid, sampler: _Sampler) -> None:
        terms, constant = grid.objective.terms, sampler.constant
        self.x, self.index, self._grid = sampler.x, sampler.index, grid
        self._constant, term_count = constant, len(terms.counts)
        self._is_fixed = constant[1:].any(axis=1) & (terms.pools is not None) & sampler.is_narrow
        self._is_nonnegative = (constant[1:] >= 0).all(axis=1)
        # Costs are computed relative to these means, which also weight the terms of a group.
        reference = constant[0] + grid.get_coefficients(self.x) @ constant[1:]
        fallback = np.abs(constant[0]) + grid.coefficient_steps @ np.abs(constant[1:])
        self._reference = np.where(reference > 0, reference, np.where(fallback > 0, fallback, 1))
        self._group_count = 0
        if terms.pools is None:
            directions = constant * np.append(1, grid.coefficient_steps)[:, None] / self._reference
            self._groups = _group_terms(directions, terms.is_binned)
            self._group_count = int(self._groups.max()) + 1

        points = sorted(self._compress_samples(sampler, fallback == 0), key=lambda point: point[0])
        self.values = np.array([value for value, _, _ in points])
        self._offsets = np.cumsum([0] + [len(indices) for _, indices, _ in points], dtype=np.intp)
        self._terms = np.concatenate([np.empty(0, np.intp)] + [indices for _, indices, _ in points])
        self._is_single = self._terms < term_count
        if self._group_count:
            positions = np.repeat(np.arange(len(points)), np.diff(self._offsets))[self._is_single]
            self._cells = positions * self._group_count + self._groups[self._terms[self._is_single]]
            self._group_rows = np.flatnonzero(~self._is_single)
        self._design = np.array([self._gather(row) for row in constant])
        if points:
            differences = np.hstack([difference for _, _, difference in points])
            self._design[np.ix_(sampler.rows, self._is_single)] += differences
        self._exposures = np.append(terms.exposures, [terms.exposures[0]] * self._group_count)[
            self._terms
        ]
        self._row_reference = self._gather(self._reference)

    def _compress_samples(
        self, sampler: _Sampler, has_no_background: Mask
    ) -> Iterator[tuple[float, Indices, Array]]:
        """Yield each value, its terms and then its groups, and the templates' varying parts."""
        grid, pools = self._grid, self._grid.objective.terms.pools
        weighted_constant = self._constant[sampler.rows] * grid.weights
        has_constant, term_count = weighted_constant.any(), len(grid.weights)
        noise = _ROUNDING * np.abs(weighted_constant)
        group_terms = term_count + np.arange(self._group_count)
        keeps_tails = pools is None and has_no_background.any()
        for value, templates in sampler.generate_samples():
            differences = templates - weighted_constant if has_constant else templates
            magnitudes = np.abs(differences)
            peaks = magnitudes.max(axis=1, keepdims=True)
            if not peaks.max() < inf:
                continue
            thresholds = _MIN_STORED_FRACTION * peaks
            is_stored = (magnitudes > (thresholds + noise if has_constant else thresholds)).any(0)
            if keeps_tails:
                is_stored |= has_no_background & magnitudes.any(axis=0)
            is_stored[-1] = True  # The total of unbinned data can't be merged with its events.
            if pools is not None:
                is_pool_stored = np.full(pools[-1] + 1, not sampler.is_narrow)
                is_pool_stored[pools[is_stored]] = True
                is_stored = is_pool_stored[pools]
            (stored,) = is_stored.nonzero()
            grid.count_point((len(stored) + self._group_count) * len(self._constant))
            yield (
                value,
                np.concatenate([stored, group_terms]),
                differences.take(stored, axis=1) / grid.weights[stored],
            )

    def _gather(self, values: Array) -> Array:
        """Return `values` for each stored term, and the sum of the others for each group."""
        if not self._group_count:
            return values[self._terms]
        totals = np.bincount(self._groups, values)
        gathered: Array = np.concatenate([values, totals])[self._terms]
        totals = gathered[self._group_rows]
        remainders = totals - np.bincount(self._cells, gathered[self._is_single], len(totals))
        gathered[self._group_rows] = np.where(abs(remainders) > 1e-12 * abs(totals), remainders, 0)
        return gathered

    def fit_points(self, objective: Objective, x: Array) -> tuple[Array, Array]:
        """Return the coefficients and the cost at each point, starting from those in `x`."""
        grid, terms = self._grid, objective.terms
        if not len(self.values):
            return np.empty((0, 0)), self.values
        start = grid.get_coefficients(x)
        is_fixed = self._is_fixed | np.array([i not in objective.free for i in grid.columns], bool)
        lower, upper = np.where(is_fixed, start, grid.coefficient_bounds)
        # Where the start makes a mean negative or 0, a larger background may not.
        increase = (np.abs(start) + grid.coefficient_steps) * self._is_nonnegative
        starts = np.clip(start + np.outer([0, 2, 1e3], increase), lower, upper)
        ratios, pools, reference, row_reference = None, None, self._reference, self._row_reference
        if terms.ratios is not None and terms.pools is not None:
            ratios, pools = terms.ratios[self._terms], terms.pools[self._terms]
            reference = terms.compute_means(self._constant[0] + start @ self._constant[1:])
            row_reference = reference[self._terms]
        coefficients, costs, _ = normalizations.fit_normalizations(
            self._offsets,
            self._design,
            self._gather(terms.counts),
            self._exposures,
            ratios,
            pools,
            row_reference,
            np.vstack([lower, upper, starts]),
            _TOLERANCE,
        )
        costs += terms.compute_cost(reference)
        return coefficients, np.where(np.isfinite(costs), costs, inf)


def _group_terms(directions: Array, is_binned: bool) -> Indices:
    """Return a label for each term, so that the columns of `directions` are similar in a group."""
    indices = np.arange(directions.shape[1])
    groups = [indices] if is_binned else [indices[:-1], indices[-1:]]
    for _ in range(_GROUP_BISECTIONS):
        parents, groups = [group for group in groups if len(group)], []
        for group in parents:
            columns = directions[:, group]
            row = columns[columns.std(axis=1).argmax()]
            is_above = row > row.mean()
            is_uniform = not np.ptp(row) > _ROUNDING * np.abs(row).max()
            groups += [group] if is_uniform else [group[is_above], group[~is_above]]
        if len(groups) == len(parents):
            break
    labels = np.empty_like(indices)
    for label, group in enumerate(groups):
        labels[group] = label
    return labels


class Grid:
    """A grid over `ranges`, whose other parameters and weights are those of `reference`.

    Raises ValueError if it would exceed `MAX_POINTS`, `MAX_MODEL_VALUES` or `MAX_STORED_VALUES`.
    """

    def __init__(self, objective: Objective, reference: Point, ranges: Ranges) -> None:
        self.objective, self.ranges, self._x = objective, ranges, reference.x
        self.linearized = [index for index in objective.shapes if index not in ranges]
        self.columns = [*objective.normalizations, *self.linearized]
        self.weights = _compute_weights(objective, reference.means)
        # A derivative's coefficient is the offset from the reference, within the linear range.
        self._origins, radii = np.zeros(len(self.columns)), np.full(len(self.columns), inf)
        if self.linearized:
            local = Linearization(objective.fix_parameters(*objective.normalizations), reference)
            rows = [local.objective.free.index(index) for index in self.linearized]
            self._origins[-len(rows) :] = reference.x[self.linearized]
            radii[-len(rows) :] = np.where(local.linear_ranges, local.linear_ranges / 2, inf)[rows]
        bounds = np.array([objective.lower, objective.upper])[:, self.columns] - self._origins
        self.coefficient_bounds = np.clip(bounds, -radii, radii)
        self.coefficient_steps = np.array(
            [objective.normalizations.get(index, objective.steps[index]) for index in self.columns]
        )

        self._point_count = self._stored_count = 0
        self._max_points = min(MAX_POINTS, MAX_MODEL_VALUES // len(self.weights))
        self._probe = reference.x.copy()
        for index, (lower, upper) in ranges.items():
            self._probe[index] = get_probe_values(lower, upper)[1]
        self._estimates = {
            index: _Sampler(self, self._probe, index).subdivision.estimate_sample_count()
            for index in ranges
        }
        if prod(self._estimates.values()) > self._max_points:
            raise self._make_cost_limit_error(f"{self._max_points:,} grid points")
        order = sorted(ranges, key=self._estimates.__getitem__)
        self._planes = list(self._build_planes(reference.x, order))

    def _build_planes(self, x: Array, order: list[int]) -> Iterator[list[_Line]]:
        """Yield lists of adjacent lines, along the last parameter of `order`."""
        index, *inner = order
        if not inner:
            yield [_Line(self, _Sampler(self, x, index))]
            return
        # This parameter may have no effect at the inner ones' reference values, so try others too.
        probe = x.copy()
        probe[inner] = self._probe[inner]
        values = max(
            (
                [sample.value for sample in _Sampler(self, point, index).generate_samples()]
                for point in (x, probe)
            ),
            key=len,
        )
        points = np.tile(x, (len(values), 1))
        points[:, index] = sorted(values)
        planes = (plane for point in points for plane in self._build_planes(point, inner))
        yield from planes if len(inner) > 1 else [[line for (line,) in planes]]

    def count_point(self, stored_count: int) -> None:
        """Add a point with that many stored values to the cost, and check the limits."""
        self._point_count += 1
        self._stored_count += stored_count
        if self._point_count > self._max_points:
            raise self._make_cost_limit_error(f"{self._max_points:,} grid points")
        if self._stored_count > MAX_STORED_VALUES:
            raise self._make_cost_limit_error(f"{MAX_STORED_VALUES:,} stored template values")

    def _make_cost_limit_error(self, limit: str) -> ValueError:
        names, estimates = self.objective.names, self._estimates
        counts = ", ".join(f"{count:,.0f} for {names[i]}" for i, count in estimates.items())
        index = max(estimates, key=estimates.__getitem__)
        return ValueError(
            f"The search needs more than {limit}, which is the limit for this model and data. The "
            f"numbers of points are about {counts}. Narrow the bounds of {names[index]} from "
            f"({self.objective.lower[index]:g}, {self.objective.upper[index]:g}), or fix a shape "
            "parameter."
        )

    def get_coefficients(self, x: Array) -> Array:
        """Return the design matrix's coefficients for the parameters `x`."""
        return x[self.columns] - self._origins

    def find_candidates(self, objective: Objective, x: Array, max_gap: float) -> list[Candidate]:
        """Return the local minima that may come within `max_gap` of the lowest, in order of cost.

        `objective` may have other counts than the grid's own, and may fix normalisations as in `x`.
        """
        fits = [[line.fit_points(objective, x) for line in plane] for plane in self._planes]
        max_cost = max_gap + min(costs.min(initial=inf) for fit in fits for _, costs in fit)
        candidates = []
        for plane, fit in zip(self._planes, fits, strict=True):
            for position, (line, (coefficients, costs)) in enumerate(zip(plane, fit, strict=True)):
                if not (costs < inf).any():
                    continue
                before, after = max(position - 1, 0), min(position + 1, len(plane) - 1)
                adjacent = [
                    (plane[other].values, fit[other][1])
                    for other in {before, after} - {position}
                    if len(plane[other].values)
                ]
                indices, gains = _find_local_minima(line.values, costs, adjacent)
                gains *= max(len(self.ranges) / 2, 1)
                is_near = costs[indices] - gains <= max_cost
                for index, gain in zip(indices[is_near], gains[is_near], strict=True):
                    point = line.x.copy()
                    point[line.index] = line.values[index]
                    point[self.columns] = coefficients[index] + self._origins
                    cost = costs.item(index)
                    candidates.append(Candidate(objective.clip(point), cost, cost - gain))
        return sorted(candidates, key=lambda candidate: candidate.cost)


def _compute_weights(objective: Objective, means: Array) -> Array:
    """Return the reciprocal of each term's standard deviation, limited where a mean is near 0."""
    if objective.terms.is_binned:
        return 1 / np.sqrt(np.maximum(means, 0.01 * min(float(means.mean()), 1) or 1))
    return np.append(1 / means[:-1], 1 / np.sqrt(max(objective.total_count, 1)))


def _find_local_minima(
    values: Array, costs: Array, adjacent: list[tuple[Array, Array]]
) -> tuple[Indices, Array]:
    """Return the indices of a line's local minima, and how much each could gain off the grid.

    `adjacent` has the values and costs of the neighbouring lines. Between grid points a parabola
    falls by at most 1/8 of its larger rise to a neighbour, and the gain allows twice that.
    """
    # Rounding makes a plateau, as where an amplitude is 0, one minimum instead of many.
    rounded = np.concatenate([[inf], np.round((costs - costs.min()) / _TOLERANCE), [inf]])
    indices = np.flatnonzero((rounded[1:-1] < rounded[:-2]) & (rounded[1:-1] <= rounded[2:]))
    minima = costs[indices]
    rises = np.maximum(costs.take(indices - 1, mode="clip"), costs.take(indices + 1, mode="clip"))
    rises -= minima
    depths = costs[costs < inf].max() - minima
    is_minimum = np.ones(len(indices), bool)
    if adjacent:
        across = np.array([np.interp(values[indices], *line) for line in adjacent]) - minima
        is_minimum = ~(across < -_TOLERANCE).any(axis=0)
        rises += np.fmax.reduce(across, initial=0)
    # A well-measured shape has huge rises, although the reference's line is at its minimum. No
    # feature on the line loses more than half of its depth to the grid's spacing.
    gains = np.minimum(rises / 4 + depths / 20, depths / 2 if len(costs) > 8 else inf)
    return indices[is_minimum], gains[is_minimum]
