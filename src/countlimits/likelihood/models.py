"""Poisson likelihoods of binned counts, of events, and of on and off counts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from countlimits._core.samples import (
    Array,
    Mask,
    to_float_array,
    validate_complete_samples,
    validate_scalar,
)
from countlimits._kernels import core
from countlimits._optimize.objective import Bounds, Objective, Terms, Values
from countlimits._optimize.search import Engine
from countlimits.likelihood.fit import Fit, maximize_likelihood
from countlimits.likelihood.pooling import assign_pools, get_default_min_off_counts
from countlimits.likelihood.sampling import Chain, Prior, run_chain
from countlimits.registry import domains

__all__ = ["Binned", "Model", "OnOff", "Unbinned", "draw_toy_objectives", "have_same_data"]


class Model(ABC):
    """The base class of `Binned`, `Unbinned` and `OnOff`.

    A model's parameters are numbers, and are passed by name.
    """

    _terms: Terms
    _layout: _Layout
    _notes: tuple[str, ...] = ()

    @abstractmethod
    def _predict(self, values: Values) -> Array:
        """Return the model's value for each of the terms."""

    @cached_property
    def _saturated_log_likelihood(self) -> float:
        """The constant by which ln L differs from minus the cost."""
        terms = self._terms
        return core.compute_saturated_log_likelihood(terms.counts) if terms.is_binned else 0.0

    def log_likelihood(self, /, **values: float) -> float:
        """Evaluate ln L.

        Parameters
        ----------
        **values : float
            The value of each parameter.

        Returns
        -------
        float
            The log-likelihood, with the ln n! terms of binned data. It is −∞ if a mean is
            negative, not finite, or 0 where there are counts.
        """
        means = self._terms.compute_means(self._predict(values))
        return self._saturated_log_likelihood - self._terms.compute_cost(means)

    def fit(
        self,
        start: Values | None = None,
        fixed: Values | None = None,
        bounds: Bounds | None = None,
        engine: Engine = "scipy",
    ) -> Fit[Self]:
        """Maximise the likelihood.

        Shape parameters with two finite bounds are searched jointly across them, with the
        normalisations fitted at each point.

        Parameters
        ----------
        start : dict of str to float, optional
            A first guess for each free parameter, in any units.
        fixed : dict of str to float, optional
            The values of the fixed parameters. A name that is also in `start` is fixed.
        bounds : dict of str to (float or None, float or None), optional
            The lower and upper bounds of any parameter, with None for an open side.
        engine : {"scipy", "minuit", "grid", "analytic"}, default "scipy"
            "scipy" minimises with SLSQP, and "minuit" runs MIGRAD first. "grid" also searches
            every unbounded shape parameter. "analytic" solves for a single parameter that
            multiplies the model.

        Returns
        -------
        Fit
            The maximum.

        Raises
        ------
        ValueError
            If the data are impossible at the start, or the search would exceed its cost limit.
            The message then names the bounds to narrow.
        ConvergenceError
            If the likelihood has no maximum, or none is reached.
        """
        objective = Objective(self._terms, self._predict, start, fixed, bounds)
        return maximize_likelihood(
            self, objective, engine, self._saturated_log_likelihood, self._notes
        )

    def sample(
        self,
        start: Values,
        fixed: Values | None = None,
        bounds: Bounds | None = None,
        *,
        priors: Mapping[str, Prior] | None = None,
        seed: int | None = None,
        effective_size: int = 2000,
        max_steps: int = 20_000,
    ) -> Chain:
        """Draw from the posterior by Markov-chain Monte Carlo.

        This needs the emcee extra.

        Parameters
        ----------
        start, fixed, bounds : dict
            As for `fit`.
        priors : dict of str to distribution or callable, optional
            For any parameter, a frozen SciPy distribution, or a function that returns the
            logarithm of its prior density. The other priors are flat within the bounds.
        seed : int, optional
            The same seed gives the same chain.
        effective_size : int, default 2000
            The chain runs until it has converged and has this effective sample size.
        max_steps : int, default 20000
            The maximum number of steps of each walker.

        Returns
        -------
        Chain
            The draws after the burn-in.

        Raises
        ------
        ConvergenceError
            If the chain has not converged after `max_steps`.
        """
        objective = Objective(self._terms, self._predict, start, fixed, bounds)
        return run_chain(objective, priors or {}, seed, effective_size, max_steps)


class _Layout:
    """Converts a model's array to the flat float64 vector of the entries that are not masked."""

    def __init__(self, name: str, mask: Mask) -> None:
        self._name, self._shape = name, mask.shape
        self._size = mask.size - np.count_nonzero(mask)
        self._is_kept = ~mask if self._size < mask.size else None

    def has_same_mask(self, other: _Layout) -> bool:
        """Return whether the same entries are masked, or one layout has no mask."""
        if self._is_kept is None or other._is_kept is None:
            return True
        return np.array_equal(self._is_kept.ravel(), other._is_kept.ravel())

    def flatten(self, values: Any) -> Array:
        if self._is_kept is None and (flat := core.as_flat_vector(values, self._shape)) is not None:
            return flat
        if isinstance(values, float):
            return np.full(self._size, values)
        array = to_float_array(self._name, values, domains.MEAN)
        try:
            array = np.broadcast_to(array, self._shape)
        except ValueError:
            raise ValueError(
                f"{self._name} has shape {array.shape}, but the data need {self._shape}."
            ) from None
        return array.flatten() if self._is_kept is None else array[self._is_kept]


class Binned(Model):
    """The likelihood of counts in bins.

    Parameters
    ----------
    counts : array_like
        The counts n, in an array of any shape. They may be fractional, as in an Asimov data set.
        Masked bins are left out.
    expected : callable
        `expected(**parameters)` returns the mean counts m in every bin.

    Notes
    -----
    ln L = Σ (n ln m − m − ln n!).

    Examples
    --------
    >>> model = Binned([3, 0, 5], lambda rate: rate * np.array([1.0, 1.0, 2.0]))
    >>> round(model.log_likelihood(rate=2), 4)
    -5.5683
    >>> model.fit({"rate": 1}, engine="analytic").values
    {'rate': 2.0}
    """

    def __init__(self, counts: ArrayLike, expected: Callable[..., ArrayLike]) -> None:
        (observed,), mask = _validate_bins(counts=(counts, domains.MEAN))
        self.expected = _validate_callable("expected", expected)
        self._layout = _Layout("expected", mask)
        self._terms = Terms(observed, np.ones(len(observed)), True)

    def _predict(self, values: Values) -> Array:
        return self._layout.flatten(self.expected(**values))


class OnOff(Model):
    """The likelihood of counts in an on region, over a background measured in an off region.

    Parameters
    ----------
    n_on, n_off : array_like
        The counts in each region. They broadcast with `ratio`, and bins that are masked in any of
        the three are left out.
    ratio : array_like
        The on exposure over the off exposure.
    signal : callable, optional
        `signal(**parameters)` returns the mean source counts s in every bin. By default there is
        one parameter, "signal", which is s itself.
    min_off_counts : float, optional
        Neighbouring bins share a background unless they have twice this many off counts between
        them. The default is 1.5 N^¼ for N bins, and at least 5. With 0, every bin has its own.

    Attributes
    ----------
    pools : ndarray of int
        A label for each bin that is not masked. Bins with the same label share a background.

    Notes
    -----
    In each bin, n_on has the mean s + ratio · b, and n_off has the mean b. `fit` profiles each
    pool's b, so it has only the source's parameters. `sample` integrates over b with a flat prior.

    A free b in every bin biases the source when the off counts are few, and the bias grows with
    the number of bins. The default pools keep it below about a tenth of the statistical error.

    Examples
    --------
    >>> fit = OnOff(140, 100, 0.83).fit({"signal": 1})
    >>> round(fit.values["signal"], 3), round(fit.errors["signal"], 3)
    (57.0, 14.453)
    >>> OnOff([9, 8, 2, 0], [30, 25, 1, 0], 0.2).pools.tolist()
    [0, 1, 2, 2]
    """

    def __init__(
        self,
        n_on: ArrayLike,
        n_off: ArrayLike,
        ratio: ArrayLike,
        signal: Callable[..., ArrayLike] | None = None,
        *,
        min_off_counts: float | None = None,
    ) -> None:
        (on, off, self._ratio), mask = _validate_bins(
            n_on=(n_on, domains.MEAN), n_off=(n_off, domains.MEAN), ratio=(ratio, domains.RATIO)
        )
        self.signal = _get_signal if signal is None else _validate_callable("signal", signal)
        self._layout, bin_count = _Layout("signal", mask), len(on)
        if min_off_counts is None:
            min_off_counts = get_default_min_off_counts(bin_count)
        min_off_counts = validate_scalar("min_off_counts", min_off_counts, domains.NON_NEGATIVE)
        self.pools = assign_pools(off, np.atleast_1d(mask), min_off_counts)
        # The terms alternate between the regions, so that those of a pool are consecutive.
        self._terms = Terms(
            np.column_stack([on, off]).ravel(),
            np.ones(2 * bin_count),
            True,
            np.column_stack([self._ratio, np.ones(bin_count)]).ravel(),
            np.repeat(self.pools, 2),
        )
        sizes = np.bincount(self.pools)
        if len(shared := sizes[sizes > 1]):
            self._notes = (
                f"Off counts are sparse: {shared.sum():,} of {bin_count:,} bins are pooled into "
                f"{len(shared):,} shared background{'s' if len(shared) > 1 else ''} of up to "
                f"{shared.max():,} bins.",
            )

    def _predict(self, values: Values) -> Array:
        prediction = np.zeros(len(self._terms.counts))
        prediction[::2] = self._layout.flatten(self.signal(**values))
        return prediction

    def background(self, /, **values: float) -> Array:
        """Compute the fitted background in the on region.

        Parameters
        ----------
        **values : float
            The value of each of the source's parameters, as in `fit.values`.

        Returns
        -------
        ndarray
            The product ratio · b, for each bin that is not masked.
        """
        return self._ratio * self._terms.compute_means(self._predict(values))[1::2]


class Unbinned(Model):
    """The extended likelihood of events from a Poisson process.

    Parameters
    ----------
    events : array_like
        One event in each row. Masked events are left out.
    intensity : callable
        `intensity(events, **parameters)` returns the expected events per unit of the observables.
    total : callable
        `total(**parameters)` returns the intensity's integral over the whole observation.
    simulate : callable, optional
        `simulate(rng, **parameters)` draws a new set of events, their number included, from a
        NumPy generator. Only the toys of `ratio_test` need it.

    Notes
    -----
    ln L = Σ ln intensity(event) − total.

    Examples
    --------
    >>> times = [0.4, 1.1, 2.9, 3.3]
    >>> model = Unbinned(times, lambda t, rate: rate, lambda rate: rate * 5)
    >>> round(model.fit({"rate": 1}).values["rate"], 6)
    0.8
    """

    def __init__(
        self,
        events: ArrayLike,
        intensity: Callable[..., ArrayLike],
        total: Callable[..., float],
        simulate: Callable[..., ArrayLike] | None = None,
    ) -> None:
        (rows,), mask = validate_complete_samples(events=(events, domains.MEASUREMENT))
        if rows.ndim == 0:
            raise ValueError("events must be an array with one event in each row.")
        self.events = rows[~mask.any(axis=tuple(range(1, rows.ndim)))]
        self.intensity = _validate_callable("intensity", intensity)
        self.total, self.simulate = _validate_callable("total", total), simulate
        counts = np.append(np.ones(len(self.events)), 0.0)
        self._terms = Terms(counts, 1 - counts, False)
        self._layout = _Layout("intensity", np.zeros(len(self.events), bool))

    def _predict(self, values: Values) -> Array:
        prediction = np.empty_like(self._terms.counts)
        prediction[:-1] = self._layout.flatten(self.intensity(self.events, **values))
        prediction[-1] = self.total(**values)
        return prediction


def have_same_data(first: Model, second: Model) -> bool:
    """Return whether two models describe the same observations."""
    if isinstance(first, Unbinned) and isinstance(second, Unbinned):
        return np.array_equal(first.events, second.events)
    pairs: Iterable[tuple[Any, Any]] = zip(first._terms, second._terms, strict=True)
    has_same_terms = all(np.array_equal(left, right) for left, right in pairs)
    return has_same_terms and first._layout.has_same_mask(second._layout)


def draw_toy_objectives(
    fits: list[Fit[Model]], x: Array, rng: np.random.Generator
) -> list[Objective]:
    """Draw one data set from the last fit's model at `x`. Return each fit's objective on it."""
    model, objective = fits[-1].model, fits[-1].objective
    if not isinstance(model, Unbinned):
        counts = rng.poisson(objective.compute_means(x)).astype(np.float64)
        return [fit.objective.replace_data(model._terms._replace(counts=counts)) for fit in fits]
    if model.simulate is None:
        raise ValueError(
            "Toys of an Unbinned model need its simulate argument: "
            "a function simulate(rng, **parameters) that draws events."
        )
    events = model.simulate(rng, **objective.to_values(x))
    objectives = []
    for fit in fits:
        assert isinstance(fit.model, Unbinned)
        toy = Unbinned(events, fit.model.intensity, fit.model.total)
        objectives.append(fit.objective.replace_data(toy._terms, toy._predict))
    return objectives


def _validate_bins(**arguments: tuple[ArrayLike, domains.Domain]) -> tuple[list[Array], Mask]:
    """Return each argument's values in the bins that are not masked, and the mask."""
    arrays, mask = validate_complete_samples(**arguments)
    if np.count_nonzero(mask) == mask.size:
        raise ValueError(f"{next(iter(arguments))} must have at least one bin that is not masked.")
    return [array[~mask] for array in arrays], mask


def _validate_callable[T](name: str, function: Callable[..., T]) -> Callable[..., T]:
    if not callable(function):
        kind = type(function).__name__
        raise TypeError(f"{name} must be a function of the parameters, but its type is {kind}.")
    return function


def _get_signal(signal: float) -> float:
    return signal
