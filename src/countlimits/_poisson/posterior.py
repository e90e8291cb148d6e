"""The posterior distribution of a source mean, for the built-in priors and for a user's own."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from math import exp, inf, isnan, log
from typing import Any, Protocol

import numpy as np

from countlimits import registry
from countlimits._core import containers, validation
from countlimits._core.containers import Array
from countlimits._core.dispatch import call_function
from countlimits._core.samples import validate_frozen_distribution
from countlimits._core.types import Values
from countlimits._poisson import quadrature

__all__ = ["Posterior", "create_posterior"]

# Each built-in prior is proportional to this power of s + b.
_PRIOR_EXPONENTS = {"flat": 0.0, "jeffreys": -0.5}

# The initial panel edges are the profile-likelihood interval's ends at these significances, up to
# where the likelihood underflows, and a logarithmic grid at these fractions of the largest end.
_EDGE_SIGMAS = np.append(np.arange(0, 6, 1 / 32), np.arange(6, 37.1, 1 / 4))
_EDGE_FRACTIONS = np.geomspace(1e-12, 1, 12 * 16 + 1)

_MIN_NORMALISATION = 1e-294  # Below this, the panels' integrals lose digits to underflow.
_MIN_QUANTILE = 1e-300  # Replaces 0 in a search over log(s).


class Posterior(Protocol):
    """A distribution over the source mean s ≥ 0, as `poisson.posterior` returns it."""

    @property
    def mean(self) -> Values:
        """The expectation of s (Bonamente eq. 5.27)."""

    @property
    def mode(self) -> Values:
        """The most probable s."""

    def pdf(self, s: Values) -> Values:
        """Evaluate the probability density.

        Parameters
        ----------
        s : float or array_like
            The source mean.

        Returns
        -------
        float or array
            The density at `s`, which is 0 for a negative `s`.
        """

    def cdf(self, s: Values) -> Values:
        """Evaluate the cumulative distribution function.

        Parameters
        ----------
        s : float or array_like
            The source mean.

        Returns
        -------
        float or array
            The probability that the source mean is below `s`.
        """

    def quantile(self, probability: Values) -> Values:
        """Evaluate the inverse of `cdf`.

        Parameters
        ----------
        probability : float or array_like
            From 0 to 1.

        Returns
        -------
        float or array
            The value that the source mean is below with that probability.
        """


def _apply_like_kernel(name: str, function: Callable[..., Array], *values: Values) -> Values:
    """Apply a NumPy function, validating `values` as the last arguments of the kernel `name`."""
    arguments = registry.INTERNAL_FUNCTIONS[name].arguments[-len(values) :]
    names = [argument.name for argument in arguments]
    domains = [argument.domain for argument in arguments]

    def compute(*arrays: Array) -> tuple[Array]:
        validation.validate_arrays(names, domains, arrays)
        return (np.asarray(function(*(array.astype(np.float64) for array in arrays))),)

    return containers.apply_elementwise(compute, names, domains, 1, *values)


class GammaPosterior:
    """The exact `Posterior` for the flat or Jeffreys prior. Its arguments broadcast."""

    def __init__(self, n_obs: Values, background: Values, prior: str) -> None:
        if str(prior) not in _PRIOR_EXPONENTS:
            raise ValueError(
                "prior must be 'flat', 'jeffreys', a function or a continuous SciPy distribution, "
                f"not {prior!r}."
            )
        self._arguments, self._prior = deepcopy((n_obs, background)), prior
        exponent = _PRIOR_EXPONENTS[prior]
        self.mode = _apply_like_kernel(
            "posterior.mean", lambda n, b: np.maximum(n + exponent - b, 0), *self._arguments
        )

    def __repr__(self) -> str:
        n_obs, background = self._arguments
        return f"posterior({n_obs!r}, {background!r}, prior={self._prior!r})"

    def _call_kernel(self, name: str, *values: Values) -> Values:
        arguments = (*self._arguments, *values)
        return call_function(f"posterior.{name}", arguments, options=(self._prior,))

    @cached_property
    def mean(self) -> Values:
        return self._call_kernel("mean")

    def pdf(self, s: Values) -> Values:
        return self._call_kernel("pdf", s)

    def cdf(self, s: Values) -> Values:
        return self._call_kernel("cdf", s)

    def quantile(self, probability: Values) -> Values:
        return self._call_kernel("quantile", probability)


class NumericalPosterior:
    """The `Posterior` for any prior density, by adaptive quadrature.

    The initial panels are narrow relative to the likelihood's width and to s itself, and include
    the `breakpoints`. A feature of the prior that is narrower than a hundredth of both, and lies
    between breakpoints, can be missed.
    """

    def __init__(
        self, n_obs: float, background: float, prior: quadrature.Density, breakpoints: Array
    ) -> None:
        self._likelihood, self._prior = GammaPosterior(n_obs, background, "flat").pdf, prior
        lower_ends, upper_ends = call_function(
            "poisson.interval", (n_obs, background), "profile", sigma=_EDGE_SIGMAS
        )
        log_grid = _EDGE_FRACTIONS * upper_ends[-1]
        first_edge, last_edge = log_grid[[0, -1]]
        edges = np.unique(np.concatenate([lower_ends, upper_ends, log_grid, breakpoints]))
        edges = edges[(edges >= first_edge) & (edges <= last_edge)]
        self._panels = quadrature.refine_panels(self._evaluate_density, edges)
        self._edges = np.concatenate([[0], self._panels.nodes[:, 0], edges[-1:]])
        masses = np.append(self._integrate(0, first_edge), self._panels.integrate())
        self._mass_below = np.append(0, masses.cumsum())
        self._mass_above = np.append(masses[::-1].cumsum()[::-1], 0)
        self._normalisation = float(self._mass_below[-1])

        boundary_mass = masses[self._edges[1:] > upper_ends[-2]].sum()
        if lower_ends[-1] > first_edge:
            boundary_mass += masses[self._edges[1:] <= lower_ends[-1]].sum()
        if (
            not self._normalisation > _MIN_NORMALISATION
            or boundary_mass > quadrature.RTOL * self._normalisation
        ):
            raise ValueError(
                f"The prior has no weight within 37σ of n_obs = {n_obs:g} over background "
                f"{background:g}, or moves the posterior beyond that range."
            )

    def _evaluate_density(self, s: Array) -> Array:
        """Return the prior times the likelihood, which is not normalised."""
        prior = np.asarray(self._prior(s))
        if (invalid := ~((prior >= 0) & (prior < inf))).any():
            raise ValueError(
                f"The prior must be finite and 0 or more, but at s = {s[invalid][0]} it is "
                f"{prior[invalid][0]}."
            )
        density: Array = prior * self._likelihood(s)
        return density

    def _integrate(self, low: float, high: float) -> float:
        if low == 0:
            return quadrature.integrate_from_zero(self._evaluate_density, high)
        panels = quadrature.refine_panels(self._evaluate_density, np.array([low, high]))
        return float(panels.integrate().sum())

    @cached_property
    def mean(self) -> float:
        moment = quadrature.integrate_from_zero(
            lambda s: s * self._evaluate_density(s), self._edges[1]
        )
        moment += float(self._panels.integrate(self._panels.nodes).sum())
        return moment / self._normalisation

    @cached_property
    def mode(self) -> float:
        from scipy.optimize import minimize_scalar

        nodes, densities = (values[:, :-1].ravel() for values in self._panels)
        if (index := int(densities.argmax())) == 0:
            return 0.0
        low, width = nodes[index - 1], nodes[index + 1] - nodes[index - 1]
        result = minimize_scalar(
            lambda fraction: -float(self._evaluate_density(np.array(low + fraction * width))),
            bounds=(0, 1),
            method="bounded",
            options={"xatol": 1e-10},
        )
        return float(low + result.x * width if -result.fun > densities[index] else nodes[index])

    def _scalar_pdf(self, s: float) -> float:
        if not 0 <= s < inf:
            return 0.0
        return float(self._evaluate_density(np.array(s))) / self._normalisation

    def _scalar_cdf(self, s: float) -> float:
        if not 0 < s < self._edges[-1]:
            return float(s > 0)
        index = int(np.searchsorted(self._edges, s, side="right")) - 1
        mass = float(self._mass_below[index] + self._integrate(self._edges[index], s))
        return min(mass / self._normalisation, 1.0)

    def _scalar_quantile(self, probability: float) -> float:
        from scipy.optimize import brentq

        if probability in (0, 1):
            return inf if probability else 0.0
        # Masses are accumulated from the nearer end, so that a far tail keeps its precision.
        if probability < 0.5:
            masses, target = self._mass_below, self._normalisation * probability
        else:
            masses, target = -self._mass_above, self._normalisation * (probability - 1)
        index = max(int(np.searchsorted(masses, target)), 1)
        low, high = self._edges[index - 1 : index + 1].tolist()
        remaining_mass = float(target - masses[index - 1])

        def compute_residual(log_ratio: float) -> float:
            return self._integrate(low, max(high * exp(log_ratio), low)) - remaining_mass

        min_log_ratio = log(max(low, _MIN_QUANTILE)) - log(high)
        if compute_residual(min_log_ratio) >= 0:
            return float(low)
        if compute_residual(0) <= 0:
            return float(high)
        return float(high * exp(brentq(compute_residual, min_log_ratio, 0, xtol=1e-15)))

    def pdf(self, s: Values) -> Values:
        return _apply_scalar_function("posterior.pdf", self._scalar_pdf, s)

    def cdf(self, s: Values) -> Values:
        return _apply_scalar_function("posterior.cdf", self._scalar_cdf, s)

    def quantile(self, probability: Values) -> Values:
        return _apply_scalar_function("posterior.quantile", self._scalar_quantile, probability)


def _apply_scalar_function(name: str, function: Callable[[float], float], values: Values) -> Values:
    def propagate_nan(value: float) -> float:
        return value if isnan(value) else function(value)

    return _apply_like_kernel(name, np.vectorize(propagate_nan, otypes=[float]), values)


def _vectorize_prior(function: Callable[[float], float]) -> quadrature.Density:
    """Return a function of arrays that calls `function` with one Python float at a time."""
    return lambda s: np.reshape([float(function(value)) for value in s.ravel().tolist()], s.shape)


def _compute_breakpoints(distribution: Any) -> Array:
    """Return quantiles of a SciPy distribution, which resolve it however narrow it is."""
    from scipy.special import ndtr

    inverse_cdf = distribution.ppf if hasattr(distribution, "ppf") else distribution.icdf
    if np.ndim(median := distribution.median()) or np.isnan(median):
        raise ValueError("prior must be one distribution, with valid scalar parameters.")
    return np.append(inverse_cdf(ndtr(np.arange(-6.0, 7.0))), distribution.support())


def create_posterior(n_obs: Values, background: Values, prior: Any) -> Posterior:
    """Return the result of `poisson.posterior`."""
    validate_frozen_distribution("prior", prior)
    is_distribution = hasattr(prior, "pdf") and hasattr(prior, "support")
    if not (is_distribution or callable(prior)):
        return GammaPosterior(n_obs, background, prior)
    flat_posterior = GammaPosterior(n_obs, background, "flat")
    if np.ndim(flat_posterior.mode):
        raise ValueError("A function or distribution as prior takes one n_obs and one background.")
    if not flat_posterior.mode >= 0:
        return flat_posterior  # An argument is missing, and so is every result.
    n_obs, background = float(np.asarray(n_obs)), float(np.asarray(background))
    if is_distribution:
        return NumericalPosterior(n_obs, background, prior.pdf, _compute_breakpoints(prior))
    return NumericalPosterior(n_obs, background, _vectorize_prior(prior), np.empty(0))
