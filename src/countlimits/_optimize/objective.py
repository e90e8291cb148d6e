"""A Poisson likelihood as a cost to minimise over a vector of bounded parameters."""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import wraps
from math import inf, isfinite
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from countlimits._core.samples import Array
from countlimits._kernels import core, normalizations

__all__ = [
    "Bounds",
    "ConvergenceError",
    "Indices",
    "MinimizationError",
    "Objective",
    "Point",
    "Terms",
    "Values",
    "suppress_float_warnings",
]

type Values = Mapping[str, float]
type Bounds = Mapping[str, tuple[float | None, float | None]]
type Indices = NDArray[np.intp]

_INITIAL_RELATIVE_STEP = 1e-4


def suppress_float_warnings[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that evaluates a model at values where it may overflow."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return wrapper


class ConvergenceError(RuntimeError):
    """A fit, a profile or a Markov chain did not converge."""


class MinimizationError(ConvergenceError):
    """A failure that records the best point that was reached."""

    point: Point


class Terms(NamedTuple):
    """The data of a likelihood. Each term adds exposure · mean − count · ln mean to −ln L.

    A bin has an exposure of 1. An unbinned event has a count of 1 and an exposure of 0, and the
    events' total is a last, empty bin. In on/off data, consecutive terms with the same label in
    `pools` share a background b, and a term's mean is the model's prediction plus ratio · b.
    """

    counts: Array
    exposures: Array
    is_binned: bool
    ratios: Array | None = None
    pools: Indices | None = None

    def compute_means(self, prediction: Array) -> Array:
        """Return the means, with any backgrounds at their maximum-likelihood values."""
        if self.ratios is None or self.pools is None:
            return prediction
        means = prediction.copy()
        normalizations.add_backgrounds(self.counts, self.ratios, self.pools, means)
        return means

    def compute_cost(self, means: Array) -> float:
        """Return −ln L up to a constant. It is infinite if the data are impossible."""
        if self.is_binned:
            return core.compute_binned_cost(self.counts, means)
        return core.compute_unbinned_cost(self.counts, means)

    def compute_extended_cost(self, means: Array) -> float:
        """Return the cost, continued linearly to negative means in empty bins."""
        negative = np.where(self.counts == 0, np.minimum(means, 0), 0)
        return self.compute_cost(means - negative) + float(negative.sum())


class Point(NamedTuple):
    """A vector of parameters, with the means and the cost there."""

    x: Array
    means: Array
    cost: float


class Objective:
    """The cost as a function of a parameter vector, whose elements at the indices `free` vary."""

    def __init__(
        self,
        terms: Terms,
        predict: Callable[[Values], Array],
        start: Values | None,
        fixed: Values | None,
        bounds: Bounds | None,
    ) -> None:
        fixed, bounds = _to_dict("fixed", fixed), _to_dict("bounds", bounds)
        values = _to_dict("start", start) | fixed
        self.names = tuple(values)
        for name in bounds:
            self.get_index(name)
        ranges = [_validate_parameter(name, values[name], bounds.get(name)) for name in values]
        self.start, self.lower, self.upper = np.array(ranges).reshape(-1, 3).T.copy()
        self._set_free(
            index
            for index, (_, lower, upper) in enumerate(ranges)
            if self.names[index] not in fixed and lower < upper
        )
        self.terms, self.total_count, self._predict = terms, float(terms.counts.sum()), predict
        self.steps = [_INITIAL_RELATIVE_STEP * (abs(value) or 1.0) for value, _, _ in ranges]
        """Each parameter's finite-difference step, which adapts as it is used."""
        self.normalizations: dict[int, float] = {}
        """The parameters in which the prediction is jointly linear, each with a large step."""
        self.cost_noise: float | None = None
        """The scatter that the model's own rounding gives the cost, once it has been measured."""
        self.design_cache: dict[bytes, Array] = {}

    def _set_free(self, indices: Iterable[int]) -> None:
        self.free = list(indices)
        self.free_array = np.array(self.free, np.intp)  # NumPy indexes faster with an array.

    @property
    def shapes(self) -> list[int]:
        """The indices of the free parameters that are not normalisations."""
        return [index for index in self.free if index not in self.normalizations]

    def get_index(self, name: str) -> int:
        """Return the index of a parameter."""
        if name not in self.names:
            known = ", ".join(self.names) or "none"
            raise ValueError(f"There is no parameter {name!r}. Those in start or fixed: {known}.")
        return self.names.index(name)

    def is_bounded(self, index: int) -> bool:
        """Return whether a parameter has two finite bounds."""
        return isfinite(self.upper[index] - self.lower[index])

    def is_at_bound(self, x: Array, index: int) -> bool:
        """Return whether `x[index]` equals one of its bounds."""
        return x[index] in (self.lower[index], self.upper[index])

    def join_names(self, indices: Iterable[int]) -> str:
        """Return the names of these parameters, for a message."""
        return " and ".join(self.names[index] for index in indices)

    def fix_parameters(self, *indices: int) -> Self:
        """Return a copy in which these parameters are not free."""
        other = copy(self)
        other._set_free(index for index in self.free if index not in indices)
        other.steps = self.steps.copy()
        return other

    def replace_data(self, terms: Terms, predict: Callable[[Values], Array] | None = None) -> Self:
        """Return a copy for other data, and for another prediction if one is given."""
        other = self.fix_parameters()
        other.terms, other.total_count = terms, float(terms.counts.sum())
        if predict is not None:
            other._predict, other.design_cache = predict, {}
        return other

    def predict(self, x: Array) -> Array:
        """Return the model's prediction, in an array that its next call may overwrite."""
        # NumPy scalars promote float32 templates to float64, and divide by 0 without raising.
        try:
            return self._predict(dict(zip(self.names, x.flat, strict=False)))
        except OverflowError:  # math.exp raises where numpy.exp returns infinity.
            return np.full_like(self.terms.counts, inf)

    def compute_means(self, x: Array) -> Array:
        """Return the terms' means, in an array that the model's next call may overwrite."""
        return self.terms.compute_means(self.predict(x))

    def compute_cost(self, x: Array) -> float:
        """Return −ln L, up to a constant."""
        return self.terms.compute_cost(self.compute_means(x))

    def evaluate(self, x: Array) -> Point:
        """Return `x` with its means and cost."""
        means = self.compute_means(x).copy()
        return Point(x, means, self.terms.compute_cost(means))

    def clip(self, x: Array) -> Array:
        """Return the nearest vector within the bounds."""
        clipped: Array = np.minimum(np.maximum(x, self.lower), self.upper)
        return clipped

    def get_step_bounds(self, x: Array) -> tuple[Array, Array]:
        """Return the lowest and highest steps from `x` in the free parameters."""
        return (self.lower - x)[self.free_array], (self.upper - x)[self.free_array]

    def add_step(self, x: Array, step: Array) -> Array:
        """Return `x` after a step in the free parameters, clipped to the bounds."""
        x = x.copy()
        x[self.free_array] += step
        return self.clip(x)

    def to_values(self, x: Array) -> dict[str, float]:
        """Return a vector as a dictionary by parameter name."""
        return dict(zip(self.names, x.tolist(), strict=True))

    def make_error(self, reason: str, point: Point) -> MinimizationError:
        """Return an error that gives the values at `point`, and the bounds that could fix it."""
        unbounded = [index for index in self.shapes or self.free if not self.is_bounded(index)]
        advice = "Start from there, or fix the parameters that the data don't determine."
        if unbounded:
            advice = f"Give finite lower and upper bounds for {self.join_names(unbounded)}."
        error = MinimizationError(f"{reason} at {self.to_values(point.x)}. {advice}")
        error.point = point
        return error


def _to_dict[T](argument: str, mapping: Mapping[str, T] | None) -> dict[str, T]:
    if mapping is None:
        return {}
    if not hasattr(mapping, "keys"):
        raise TypeError(
            f"{argument} must be a dictionary by parameter name, but it is {mapping!r}."
        )
    return dict(mapping)


def _validate_parameter(
    name: str, value: float, bounds: tuple[float | None, float | None] | None
) -> tuple[float, float, float]:
    try:
        lower, upper = (None, None) if bounds is None else bounds
        value = float(value)
        lower = -inf if lower is None else float(lower)
        upper = inf if upper is None else float(upper)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} needs one number as its value and (lower, upper) as its bounds, "
            f"but they are {value!r} and {bounds!r}."
        ) from error
    if not lower <= upper:
        raise ValueError(f"The bounds of {name} must be in order, but they are {bounds}.")
    if not isfinite(value):
        raise ValueError(
            f"{name} must be finite, but it is {value}. To reach infinity, fit its reciprocal."
        )
    if not lower <= value <= upper:
        raise ValueError(f"{name} must be from {lower} to {upper}, but it is {value}.")
    return value, lower, upper
