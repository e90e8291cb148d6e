"""The result of a fit, and the intervals, scans and contours that follow from it."""

from collections.abc import Iterable
from functools import cached_property
from math import inf, isnan, nan, sqrt
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from countlimits import gaussian, significance
from countlimits._core.choices import validate_choice
from countlimits._core.confidence import Confidence
from countlimits._core.samples import Array, get_tail_probability, validate_scalar, wrap_result
from countlimits._core.types import Interval
from countlimits._optimize.derivatives import Linearization, compute_covariance
from countlimits._optimize.linear import find_linear_parameters
from countlimits._optimize.local import Minimum, minimize_locally
from countlimits._optimize.objective import (
    MinimizationError,
    Objective,
    Point,
    suppress_float_warnings,
)
from countlimits._optimize.profile import Profile
from countlimits._optimize.search import COST_TOLERANCE, Engine, Search, find_global_minimum
from countlimits.likelihood import plots
from countlimits.likelihood.report import format_parameter_table
from countlimits.registry.domains import CONFIDENCE_DOMAINS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any

__all__ = ["Fit", "Scan", "maximize_likelihood"]

type _Scalar = float | str | None
type _LimitMethod = Literal["integral", "wilks"] | None

_DEFAULT_SCAN_DELTA_TS, _DEFAULT_SCAN_POINTS = 9, 61
_MIN_CONTOUR_POINTS = 8
_MAX_SADDLE_ESCAPES = 10
_MIN_TOTAL = 1e-3  # With events, only a negative intensity brings the fitted total this near 0.


class Scan(NamedTuple):
    """A profile likelihood at chosen values of one parameter.

    Attributes
    ----------
    values : ndarray
        The parameter's values.
    delta_ts : ndarray
        Twice the fall in ln L from the best fit, with the other parameters fitted again.
    """

    values: Array
    delta_ts: Array


class Fit[M]:
    """The maximum of a likelihood, as `Model.fit` returns it.

    Only a converged fit becomes one.

    Attributes
    ----------
    model : Model
        The model that was fitted.
    values : dict of str to float
        Every parameter's value, the fixed ones included.
    free : tuple of str
        The parameters that were fitted, in the order of `covariance`.
    at_bound : tuple of str
        The free parameters whose best value is on a bound.
    log_likelihood : float
        The maximum of ln L, with the ln n! terms of binned data.
    notes : tuple of str
        What the model did to the data, such as pooling backgrounds. They are printed with the fit.
    """

    model: M
    engine: Engine
    log_likelihood: float
    notes: tuple[str, ...]

    def _set_minimum(self, minimum: Minimum, search: Search) -> None:
        self._minimum, self.point = minimum, minimum.point
        self.search, self.objective = search, search.objective
        objective, x = self.objective, self.point.x
        self.values = objective.to_values(x)
        self.free = tuple(objective.names[index] for index in objective.free)
        self.at_bound = tuple(
            objective.names[index] for index in objective.free if objective.is_at_bound(x, index)
        )

    @cached_property
    @suppress_float_warnings
    def _local(self) -> Linearization:
        return self._minimum.local or Linearization(self.objective, self.point)

    @cached_property
    @suppress_float_warnings
    def _inverse_hessian(self) -> Array | None:
        if self.at_bound or not (self._minimum.is_stationary or self.objective.shapes):
            return None
        return compute_covariance(self._local, self.point)

    @cached_property
    @suppress_float_warnings
    def _profile_errors(self) -> list[float]:
        errors = []
        for index in self.objective.free:
            profile, best = self._make_profile(index), self.point.x.item(index)
            lower, upper = profile.find_end(1, -1), profile.find_end(1, 1)
            spans_bounds = (lower, upper) == (
                self.objective.lower[index],
                self.objective.upper[index],
            )
            errors.append(inf if spans_bounds else max(best - lower, upper - best))
        return errors

    @cached_property
    def errors(self) -> dict[str, float]:
        """Each parameter's standard error, from the curvature of ln L at its maximum.

        On a bound, at a kink or along a degenerate direction, each error is instead the longer
        side of the 1σ profile interval. It is infinite for a parameter that the data don't
        determine, and 0 for a fixed one.
        """
        if self._inverse_hessian is None:
            errors = self._profile_errors
        else:
            errors = np.sqrt(self._inverse_hessian.diagonal()).tolist()
        return dict.fromkeys(self.values, 0.0) | dict(zip(self.free, errors, strict=True))

    @property
    def covariance(self) -> Array:
        """The covariance of the `free` parameters.

        It is NaN off the diagonal if the errors come from the profile.
        """
        if self._inverse_hessian is not None:
            return self._inverse_hessian.copy()
        covariance = np.full((len(self.free), len(self.free)), nan)
        np.fill_diagonal(covariance, [self.errors[name] ** 2 for name in self.free])
        return covariance

    @overload
    def interval(
        self, name: str, *, level: _Scalar = None, alpha: _Scalar = None, sigma: float | None = None
    ) -> Interval[float]: ...
    @overload
    def interval(
        self, name: str, *, level: Any = None, alpha: Any = None, sigma: Any = None
    ) -> Interval[Array]: ...
    def interval(
        self, name: str, *, level: Any = None, alpha: Any = None, sigma: Any = None
    ) -> Interval:
        """Compute the profile-likelihood interval of a parameter.

        Parameters
        ----------
        name : str
            A free parameter.
        level, alpha, sigma : float or array_like, optional
            The two-sided confidence, as one of these. The default is `sigma=1`.

        Returns
        -------
        Interval
            The lowest and highest values at which ΔTS ≤ S², for a confidence of S sigma. An end
            that ΔTS never reaches is the parameter's bound, or infinite.
        """
        scores = gaussian.interval(0, 1, level=level, alpha=alpha, sigma=sigma)
        return Interval(*self._find_ends(name, scores))

    @overload
    def upper_limit(
        self,
        name: str,
        *,
        level: _Scalar = None,
        alpha: _Scalar = None,
        sigma: float | None = None,
        method: _LimitMethod = None,
    ) -> float: ...
    @overload
    def upper_limit(
        self,
        name: str,
        *,
        level: Any = None,
        alpha: Any = None,
        sigma: Any = None,
        method: _LimitMethod = None,
    ) -> Array: ...
    @suppress_float_warnings
    def upper_limit(
        self,
        name: str,
        *,
        level: Any = None,
        alpha: Any = None,
        sigma: Any = None,
        method: _LimitMethod = None,
    ) -> Any:
        """Compute the upper limit on a parameter.

        Parameters
        ----------
        name : str
            A free parameter.
        level, alpha, sigma : float or array_like
            The one-sided confidence, as exactly one of these.
        method : {"integral", "wilks"}, optional
            The default is "integral" for a normalisation, which is a parameter in which the model
            is linear, and "wilks" for any other.

        Returns
        -------
        float or ndarray
            The limit. It is the upper bound, or infinite, if the data don't limit the parameter.

        Raises
        ------
        ValueError
            If the integral diverges only because a shape parameter has no bounds.

        Notes
        -----
        "integral" is the value below which a fraction `level` of ∫ exp(−ΔTS / 2) lies, starting
        from the lower bound. It equals `poisson.upper_limit` in one bin. "wilks" is where
        ΔTS = S², which is 2.71 at 95%. The two agree with many counts and far from the bound, but
        "wilks" is too low at a few counts.

        Examples
        --------
        >>> from countlimits.likelihood import Binned
        >>> fit = Binned([0], lambda s: s + 3).fit({"s": 1}, bounds={"s": (0, None)})
        >>> round(fit.upper_limit("s", level=0.9), 4)
        2.3026
        >>> round(fit.upper_limit("s", level=0.9, method="wilks"), 4)
        0.8212
        """
        index = self._get_free_index(name)
        score = gaussian.upper_limit(0, 1, level=level, alpha=alpha, sigma=sigma)
        if method is None:
            method = "integral" if self._is_linear(index) else "wilks"
        if validate_choice("method", method, ("integral", "wilks")) == "wilks":
            return self._find_ends(name, [score])[0]
        from countlimits._optimize.integral import compute_integral_limits

        limits = np.array(get_tail_probability(1, level, alpha, sigma), float)
        if (is_known := ~np.isnan(limits)).any():
            tails = limits[is_known].tolist()
            limits[is_known] = compute_integral_limits(self._make_profile(index), tails)
        objective = self.objective
        unbounded = [shape for shape in objective.shapes if not objective.is_bounded(shape)]
        diverges = bool(unbounded) and np.isinf(limits).any()
        if diverges and np.isfinite(self._find_ends(name, [score])[0]).any():
            raise ValueError(
                f"The integral over {name} diverges, because the model can fit the data at any "
                f"{name}. Give finite lower and upper bounds for {objective.join_names(unbounded)}"
                ', or use method="wilks".'
            )
        return wrap_result(limits)

    @overload
    def lower_limit(
        self, name: str, *, level: _Scalar = None, alpha: _Scalar = None, sigma: float | None = None
    ) -> float: ...
    @overload
    def lower_limit(
        self, name: str, *, level: Any = None, alpha: Any = None, sigma: Any = None
    ) -> Array: ...
    def lower_limit(
        self, name: str, *, level: Any = None, alpha: Any = None, sigma: Any = None
    ) -> Any:
        """Compute the profile-likelihood lower limit on a parameter.

        Parameters
        ----------
        name : str
            A free parameter.
        level, alpha, sigma : float or array_like
            The one-sided confidence, as exactly one of these.

        Returns
        -------
        float or ndarray
            The lowest value at which ΔTS ≤ S², which is 2.71 at 95%.
        """
        score = gaussian.lower_limit(0, 1, level=level, alpha=alpha, sigma=sigma)
        return self._find_ends(name, [score])[0]

    @suppress_float_warnings
    def scan(self, name: str, values: ArrayLike | None = None) -> Scan:
        """Compute the profile likelihood of one parameter.

        Parameters
        ----------
        name : str
            A free parameter.
        values : array_like, optional
            Its values, within its bounds. The default is 61 across its 3σ interval.

        Returns
        -------
        Scan
            The values, and ΔTS at each.
        """
        index = self._get_free_index(name)
        if values is None:
            values = np.linspace(
                *self._find_finite_range(index, _DEFAULT_SCAN_DELTA_TS), _DEFAULT_SCAN_POINTS
            )
        grid = np.array(values, float)
        lower, upper = self.objective.lower[index], self.objective.upper[index]
        if not (np.isfinite(grid) & (lower <= grid) & (grid <= upper)).all():
            raise ValueError(f"A scan of {name} needs finite values from {lower} to {upper}.")
        profile = self._make_profile(index)
        delta_ts = [profile.get_delta_ts(point) for point in profile.scan(grid.ravel())]
        return Scan(grid, np.reshape(delta_ts, grid.shape))

    @suppress_float_warnings
    def contour(
        self,
        x: str,
        y: str,
        *,
        level: _Scalar = None,
        alpha: _Scalar = None,
        sigma: float | None = None,
        points: int = 80,
    ) -> Array:
        """Compute the joint confidence region of two parameters, with the others profiled.

        Parameters
        ----------
        x, y : str
            Two free parameters.
        level, alpha, sigma : float, optional
            The confidence, as one of these. The default is `sigma=1`, where ΔTS = 2.30.
        points : int, default 80
            The approximate number of vertices.

        Returns
        -------
        ndarray
            A closed polygon, with a row of (x, y) for each vertex. It follows a bound wherever the
            region meets one.
        """
        kind, value = Confidence.from_keywords(level, alpha, sigma, default_sigma=1.0)
        confidence: dict[str, Any] = {kind: validate_scalar(kind, value, CONFIDENCE_DOMAINS[kind])}
        delta_ts = float(significance.delta_ts(2, **confidence))
        x_index, y_index = self._get_free_index(x), self._get_free_index(y)
        if x_index == y_index or points < _MIN_CONTOUR_POINTS:
            raise ValueError(
                "A contour needs two different parameters, and at least "
                f"{_MIN_CONTOUR_POINTS} points."
            )
        # Slices at fixed x follow a curved region, where rays from the centre would cross it.
        left, right = self._find_finite_range(x_index, delta_ts)
        fractions = (1 - np.cos(np.linspace(0, np.pi, points // 2 + 1))) / 2
        x_values = np.clip(left + (right - left) * fractions, left, right)
        x_profile, lower_ends, upper_ends = self._make_profile(x_index), [], []
        for point in x_profile.scan(x_values):
            search = self.search.replace_objective(x_profile.objective, point)
            profile = self._make_profile(y_index, (search, point))
            lower_ends.append(profile.find_end(delta_ts, -1))
            upper_ends.append(profile.find_end(delta_ts, 1))
        self._validate_finite_ends(y_index, lower_ends + upper_ends)
        return np.column_stack(
            [[*x_values, *x_values[::-1], left], lower_ends + upper_ends[::-1] + lower_ends[:1]]
        )

    def plot_profile(
        self, name: str, values: ArrayLike | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """Draw ΔTS against one parameter, with its 1σ interval shaded.

        This needs the plot extra.

        Parameters
        ----------
        name : str
            A free parameter.
        values : array_like, optional
            As for `scan`.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. The default is those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        return plots.draw_profile(name, *self.scan(name, values), self.interval(name), ax)

    def plot_contour(
        self,
        x: str,
        y: str,
        *,
        level: ArrayLike | None = None,
        alpha: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the joint confidence regions of two parameters.

        This needs the plot extra.

        Parameters
        ----------
        x, y : str
            Two free parameters.
        level, alpha, sigma : float or array_like, optional
            The confidences, as one of these. The default is `sigma=(1, 2)`.
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. The default is those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        if level is None and alpha is None and sigma is None:
            sigma = (1, 2)
        kind, values = Confidence.from_keywords(level, alpha, sigma)
        confidences = [Confidence(kind, value) for value in np.ravel(values).tolist()]
        confidences.sort(key=lambda confidence: confidence.convert_to("sigma", 2))
        polygons = {
            confidence: self.contour(x, y, **confidence.keywords) for confidence in confidences
        }
        return plots.draw_contours({x: self.values[x], y: self.values[y]}, polygons, ax)

    def _get_free_index(self, name: str) -> int:
        index = self.objective.get_index(name)
        if index not in self.objective.free:
            raise ValueError(f"{name} is fixed in this fit, so it has no profile.")
        return index

    def _is_linear(self, index: int) -> bool:
        objective = self.objective
        return index in objective.normalizations or index in find_linear_parameters(
            objective, self.point.x
        )

    def _make_profile(self, index: int, origin: tuple[Search, Point] | None = None) -> Profile:
        """Return a parameter's profile, through the best fit or else in a slice at `origin`."""
        free, tangent = self.objective.free, np.zeros_like(self.point.x)
        row = free.index(index)
        if origin is None and (covariance := self._inverse_hessian) is not None:
            tangent[free] = covariance[row] / sqrt(covariance[row, row])
        else:
            tangent[index] = self._local.get_safe_steps()[row]
        search, point = origin or (self.search, self.point)
        return Profile(search, index, point, tangent, self.point.cost)

    @suppress_float_warnings
    def _find_ends(self, name: str, scores: Iterable[Any]) -> list[Any]:
        """Return where the signed root of ΔTS equals each standard score, or array of them."""
        profile = self._make_profile(self._get_free_index(name))

        def find_end(score: float) -> float:
            return nan if isnan(score) else profile.find_end(score**2, 1 if score > 0 else -1)

        return [
            find_end(score) if isinstance(score, float) else np.vectorize(find_end, "d")(score)
            for score in scores
        ]

    def _find_finite_range(self, index: int, delta_ts: float) -> tuple[float, float]:
        profile = self._make_profile(index)
        lower, upper = profile.find_end(delta_ts, -1), profile.find_end(delta_ts, 1)
        self._validate_finite_ends(index, [lower, upper])
        return lower, upper

    def _validate_finite_ends(self, index: int, ends: list[float]) -> None:
        if not np.isfinite(ends).all():
            raise ValueError(
                f"The data don't limit {self.objective.names[index]} at this confidence. "
                "Give it bounds, or ask for a smaller range."
            )

    def _get_note(self, name: str) -> str:
        if name not in self.free:
            return "fixed"
        if self.errors[name] == inf:
            return "not determined"
        if name in self.at_bound:
            return "on a bound"
        return "error from the profile" if self._inverse_hessian is None else ""

    def __repr__(self) -> str:
        title = (
            f"{type(self.model).__name__} fit by {self.engine}: ln L = {self.log_likelihood:z.3f}"
        )
        rows = [
            (name, value, self.errors[name], self._get_note(name))
            for name, value in self.values.items()
        ]
        return "\n".join([format_parameter_table(title, rows), *self.notes])


@suppress_float_warnings
def maximize_likelihood[M](
    model: M, objective: Objective, engine: Engine, offset: float, notes: tuple[str, ...]
) -> Fit[M]:
    """Return the fit of `objective`, whose ln L is `offset` less the cost."""
    minimum, search = find_global_minimum(objective, engine)
    has_events = not objective.terms.is_binned and objective.total_count > 0
    if has_events and not minimum.is_stationary and minimum.point.means[-1] < _MIN_TOTAL:
        raise objective.make_error(
            "The likelihood has no maximum: the intensity is negative between the events",
            minimum.point,
        )
    for _ in range(_MAX_SADDLE_ESCAPES):
        fit: Fit[M] = Fit()
        fit.model, fit.engine, fit.notes = model, engine, notes
        fit.log_likelihood = offset - minimum.point.cost
        fit._set_minimum(minimum, search)
        if all(map(objective.is_bounded, objective.shapes)) or fit._inverse_hessian is not None:
            return fit
        # A saddle or a plateau is stationary too. The profiles lead to any lower point near it.
        _validate_resolved(fit._local, minimum.point)
        try:
            _ = fit._profile_errors
        except MinimizationError as error:
            if not error.point.cost < minimum.point.cost - COST_TOLERANCE:
                raise
            minimum = search.improve(minimize_locally(objective, error.point))
        else:
            return fit
    raise objective.make_error("The fit did not converge: ln L was still rising", minimum.point)


def _validate_resolved(local: Linearization, point: Point) -> None:
    """Reject a maximum that only rounding has made, on the way to one that doesn't exist."""
    objective = local.objective
    for step, unit in zip(local.get_safe_steps(), np.eye(len(objective.free)), strict=True):
        last_digits = 1e-15 * point.x[objective.free] * unit
        change = min(
            abs(objective.compute_cost(objective.add_step(point.x, shift)) - point.cost)
            for shift in (last_digits, -last_digits)
        )
        if not step > 0 or 1e-3 + local.noise < change < inf or np.abs(last_digits).max() > 1e200:
            raise objective.make_error(
                "The likelihood has no maximum: it depends on the parameters' last digits", point
            )
