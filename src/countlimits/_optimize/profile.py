"""The profile likelihood: one parameter is fixed, and the others are fitted again."""

from math import copysign, inf, isfinite, log, nan, sqrt

from scipy import optimize

from countlimits._core.samples import Array
from countlimits._optimize.local import Minimum, minimize_locally
from countlimits._optimize.objective import Point
from countlimits._optimize.search import COST_TOLERANCE, Search

__all__ = ["Profile"]

_TOLERANCE = 1e-7
_MAX_BRANCHES = 100
_MAX_PARABOLA_STEPS = 4
# A parabola's prediction is accepted once it moves the end by less than this fraction. Its own
# error is about the square of that.
_PARABOLA_TOLERANCE = 1e-4
_BRACKET_FACTOR = 4
# In errors of the parameter: where a level profile counts as never rising, and where any does.
_MIN_PLATEAU_DISTANCE = 1e6
_MAX_DISTANCE = 1e40
_MAX_BRACKET_STEPS = log(_MAX_DISTANCE, _BRACKET_FACTOR)
_MAX_PLATEAU_CHANGE = 2e-7  # in ΔTS
# A smaller step from the best fit, relative to the first guess, means that ΔTS jumps there.
_MIN_RELATIVE_DISTANCE = 1e-30


class Profile:
    """The lowest cost at each value of the parameter `index`, followed outwards from `origin`.

    `tangent` is the expected change in every parameter when this one rises by its error, and ΔTS
    is measured from `min_cost`. Any lower cost raises `MinimizationError`.
    """

    def __init__(
        self, search: Search, index: int, origin: Point, tangent: Array, min_cost: float
    ) -> None:
        self.index, self.origin, self.error = index, origin, tangent.item(index)
        self.objective = search.objective.fix_parameters(index)
        self._search, self._tangent, self._min_cost = search, tangent, min_cost

    def get_delta_ts(self, point: Point) -> float:
        """Return twice the fall in ln L from the best fit."""
        return max(2 * (point.cost - self._min_cost), 0.0)

    def _validate(self, point: Point) -> None:
        gain = self._min_cost - point.cost
        if gain > COST_TOLERANCE + 1e-14 * abs(self._min_cost):
            raise self._search.objective.make_error(
                f"The fit is only a local maximum: ln L is {gain:.3g} higher", point
            )

    def _minimize_near(
        self, value: float, near: Point, tolerance: float, previous: Point | None = None
    ) -> Minimum:
        """Return the minimum at `value`, on the branch that runs from `previous` through `near`."""
        objective, index = self.objective, self.index
        x = near.x.copy()
        x[index] = value
        start = nearest = objective.evaluate(objective.clip(x))
        if objective.shapes or (objective.free and start.cost == inf):
            secant = near.x - (previous or self.origin).x
            direction = secant if secant[index] else self._tangent
            x = near.x + direction * ((value - near.x[index]) / direction[index])
            x[index] = value
            start = min(nearest, objective.evaluate(objective.clip(x)), key=lambda p: p.cost)
        minimum = minimize_locally(objective, start, tolerance)
        # An extrapolation that overshoots can move a peak off the data.
        if start is not nearest and minimum.local and minimum.local.inactive:
            other = minimize_locally(objective, nearest, tolerance)
            minimum = min(minimum, other, key=lambda minimum: minimum.point.cost)
        self._validate(minimum.point)
        return minimum

    def minimize_at(self, value: float, near: Point, tolerance: float = _TOLERANCE) -> Point:
        """Return the global minimum at `value`, given a nearby point of the profile."""
        minimum = self._minimize_near(value, near, tolerance)
        if self._search.ranges:
            reference = (
                minimum.point if minimum.point.cost < inf else near._replace(x=minimum.point.x)
            )
            minimum = self._search.replace_objective(self.objective, reference).improve(
                minimum, tolerance
            )
            self._validate(minimum.point)
        return minimum.point

    def scan(self, values: Array, tolerance: float = _TOLERANCE) -> list[Point]:
        """Return the profile at each value. Each side is followed outwards from the origin."""
        centre, points = self.origin.x[self.index], {}
        for side in (values < centre, values >= centre):
            near = self.origin
            for value in sorted(set(values[side].tolist()), key=lambda value: abs(value - centre)):
                points[value] = self.minimize_at(value, near, tolerance)
                if isfinite(points[value].cost):
                    near = points[value]
        return [points[value] for value in values.tolist()]

    def find_end(self, delta_ts: float, sign: int) -> float:
        """Return the highest (`sign` 1) or lowest (−1) value at which ΔTS is within `delta_ts`.

        That is the bound, or infinity, if ΔTS stays below it. Where one branch of the profile
        passes `delta_ts`, the search may find another that is below it, there or further out.
        """
        origin, index = self.origin, self.index
        bound = (self.objective.upper if sign > 0 else self.objective.lower).item(index)
        for _ in range(_MAX_BRANCHES):
            end, near, is_smooth = self._find_crossing(origin, delta_ts, bound)
            if end == bound or not delta_ts or (is_smooth and not self._search.ranges):
                return end
            # Just past the end, in case the profile jumps there.
            beyond = end + sign * (1e-7 * abs(end - origin.x[index]) + 1e-15 * abs(end))
            origin = self.minimize_at(min(beyond, bound) if sign > 0 else max(beyond, bound), near)
            if self.get_delta_ts(origin) < delta_ts - 10 * COST_TOLERANCE:
                continue
            max_gap = (delta_ts - self.get_delta_ts(self.origin)) / 2
            minima = self._search.generate_minima_beyond(self.origin, max_gap, index, end, sign)
            if (island := next(minima, None)) is None:
                return end
            self._validate(origin := island)
        name = self.objective.names[index]
        raise self._search.objective.make_error(f"The profile of {name} did not converge", origin)

    def _find_crossing(
        self, origin: Point, delta_ts: float, bound: float
    ) -> tuple[float, Point, bool]:
        """Return where the branch through `origin` passes `delta_ts`, on the way to `bound`.

        Also return a nearby point of the branch, and whether the branch was nearly a parabola. It
        usually is, and then two fits suffice. Otherwise the end is bracketed for Brent's method.
        """
        centre, rise = origin.x.item(self.index), delta_ts - self.get_delta_ts(origin)
        if rise <= 0 or centre == bound:
            return centre, origin, True
        max_distance = abs(bound - centre)

        def get_value(distance: float) -> float:
            return (
                bound if distance >= max_distance else centre + copysign(distance, bound - centre)
            )

        near, distance = origin, min(sqrt(rise) * self.error, max_distance)
        first_distance = distance
        for _ in range(_MAX_PARABOLA_STEPS):
            minimum = self._minimize_near(get_value(distance), near, 1e-5 * min(rise, 1))
            near, height = minimum.point, 2 * (minimum.point.cost - origin.cost)
            if not (minimum.is_stationary and 0 < height < inf):
                break
            factor = _solve_parabola(height, self._compute_slope(origin, near), rise)
            if max(abs(factor - 1), abs(height / rise - 1) / 2) < _PARABOLA_TOLERANCE:
                return get_value(distance * factor), near, True
            if not 1 / _BRACKET_FACTOR < factor < _BRACKET_FACTOR or distance == max_distance:
                break
            distance = min(distance * factor, max_distance)

        inside = {0.0: origin}
        residuals = {0.0: -sqrt(rise)}

        def compute_residual(distance: float) -> float:
            if distance not in residuals:
                *earlier, near = (inside[known] for known in sorted(inside) if known <= distance)
                previous = earlier[-1] if earlier else None
                point = self._minimize_near(get_value(distance), near, 1e-9, previous).point
                height = min(max(2 * (point.cost - origin.cost), 0), 1e4 * rise)
                is_root = abs(height - rise) < 1e-9 * rise + (self.objective.cost_noise or 0)
                residuals[distance] = 0 if is_root else sqrt(height) - sqrt(rise)
                if residuals[distance] < 0:
                    inside[distance] = point
            return residuals[distance]

        low = high = first_distance
        while compute_residual(low) >= 0:
            low, high = low / _BRACKET_FACTOR, low
            if low < _MIN_RELATIVE_DISTANCE * first_distance or get_value(low) == centre:
                return centre, origin, True
        while compute_residual(high) < 0:
            is_far = high > max(_MIN_PLATEAU_DISTANCE * self.error, 10 * abs(centre))
            is_level = is_far and low < high and self._is_level(inside[low], inside[high], delta_ts)
            if high >= max_distance or is_level or high > _MAX_DISTANCE * self.error:
                return bound, inside[high], True
            low, high = high, min(high * _BRACKET_FACTOR, max_distance)
        resolution = 4e-16 * abs(centre) + 1e-300
        distance = optimize.brentq(
            compute_residual, low, high, xtol=resolution, rtol=1e-14, maxiter=200
        )
        return get_value(distance), inside[max(inside)], False

    def _is_level(self, previous: Point, last: Point, delta_ts: float) -> bool:
        """Return whether two distant points of the bracketing show that ΔTS stays in `delta_ts`."""
        change = 2 * (last.cost - previous.cost)
        if all(map(self.objective.is_bounded, self.objective.shapes)):
            return abs(change) < _MAX_PLATEAU_CHANGE
        # A feature that leaves the data approaches its plateau only as a logarithm does.
        return self.get_delta_ts(last) + _MAX_BRACKET_STEPS * change < delta_ts

    def _compute_slope(self, origin: Point, point: Point) -> float:
        """Return the slope of ΔTS at `point`, times its distance from `origin`.

        The cost is stationary in the fitted parameters, so the slope is that of any path that
        leaves those on a bound where they are.
        """
        objective, step = self.objective, 1e-4
        direction = origin.x - point.x
        for index in objective.free:
            if objective.is_at_bound(point.x, index):
                direction[index] = 0
        return 2 * (point.cost - objective.compute_cost(point.x + step * direction)) / step


def _solve_parabola(height: float, slope: float, target: float) -> float:
    """Return where a parabola through 0, with this height and slope at 1, reaches `target`."""
    linear, quadratic = 2 * height - slope, slope - height
    discriminant = linear * linear + 4 * quadratic * target
    denominator = linear + sqrt(discriminant) if slope > 0 and discriminant > 0 else nan
    return 2 * target / denominator if denominator > 0 else nan
