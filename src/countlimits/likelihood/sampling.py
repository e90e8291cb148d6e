"""The posterior by Markov-chain Monte Carlo, on emcee."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf, nan
from typing import Any, Unpack

import numpy as np

from countlimits._core.optional_dependencies import import_optional
from countlimits._core.samples import (
    Array,
    get_tail_probability,
    validate_frozen_distribution,
    wrap_result,
)
from countlimits._core.types import ConfidenceKeywords, Interval
from countlimits._optimize.derivatives import Linearization
from countlimits._optimize.objective import ConvergenceError, Objective, suppress_float_warnings
from countlimits._optimize.search import find_feasible_start, find_global_minimum
from countlimits.likelihood.pooling import compute_log_background_volume
from countlimits.likelihood.report import format_parameter_table

__all__ = ["Chain", "Prior", "run_chain"]

type Prior = Callable[[float], float] | Any
"""A function that returns the logarithm of a density, or a frozen SciPy distribution."""

# emcee's documentation trusts an autocorrelation time once the chain is 50 of them long.
_MIN_AUTOCORRELATION_TIMES = 50
_MAX_R_HAT = 1.05
_MIN_WALKERS = 32
_MIN_STEPS_PER_CHECK = 500
_MIN_DRAWS_IN_TAIL = 2
_MAX_DRAW = 1e100  # Walkers get this far only on an improper posterior.


class Chain:
    """Draws from a posterior, as `Model.sample` returns them.

    Only a converged chain becomes one.

    Parameters
    ----------
    samples : dict of str to ndarray
        The draws of each free parameter, after the burn-in.
    effective_size : float
        The smallest effective sample size of any parameter.
    r_hat : float
        The largest Gelman–Rubin statistic, which is 1 when all walkers and both halves agree.

    Attributes
    ----------
    values, errors : dict of str to float
        The medians and standard deviations of the draws.
    """

    def __init__(self, samples: dict[str, Array], effective_size: float, r_hat: float) -> None:
        self.samples, self.effective_size, self.r_hat = samples, effective_size, r_hat
        self.values = {name: float(np.median(draws)) for name, draws in samples.items()}
        self.errors = {name: float(np.std(draws, ddof=1)) for name, draws in samples.items()}

    def interval(self, name: str, **confidence: Unpack[ConfidenceKeywords[Any]]) -> Interval:
        """Compute the equal-tailed credible interval of a parameter.

        Parameters
        ----------
        name : str
            A sampled parameter.
        **confidence : float or array_like
            One of `level`, `alpha` and `sigma`, two-sided. The default is `sigma=1`.

        Returns
        -------
        Interval
            The two quantiles.
        """
        tail = get_tail_probability(2, **confidence)
        return Interval(self._compute_quantile(name, tail), self._compute_quantile(name, 1 - tail))

    def upper_limit(self, name: str, **confidence: Unpack[ConfidenceKeywords[Any]]) -> Any:
        """Compute the credible upper limit on a parameter.

        Parameters
        ----------
        name : str
            A sampled parameter.
        **confidence : float or array_like
            Exactly one of `level`, `alpha` and `sigma`, one-sided.

        Returns
        -------
        float or ndarray
            The quantile at `level`.
        """
        return self._compute_quantile(name, 1 - get_tail_probability(1, **confidence))

    def lower_limit(self, name: str, **confidence: Unpack[ConfidenceKeywords[Any]]) -> Any:
        """Compute the credible lower limit on a parameter.

        Parameters
        ----------
        name : str
            A sampled parameter.
        **confidence : float or array_like
            Exactly one of `level`, `alpha` and `sigma`, one-sided.

        Returns
        -------
        float or ndarray
            The quantile at `alpha`.
        """
        return self._compute_quantile(name, get_tail_probability(1, **confidence))

    def _compute_quantile(self, name: str, probability: Any) -> Any:
        if name not in self.samples:
            raise ValueError(f"{name!r} was not sampled. The chain has {', '.join(self.samples)}.")
        tail = np.minimum(probability, 1 - probability).min()
        if tail * self.effective_size < _MIN_DRAWS_IN_TAIL:
            raise ValueError(
                f"A tail of {tail:.3g} needs effective_size={_MIN_DRAWS_IN_TAIL / tail:.0f}, but "
                f"the chain has {self.effective_size:.0f}. Raise it, or lower the confidence."
            )
        return wrap_result(np.quantile(self.samples[name], probability))

    def __repr__(self) -> str:
        title = (
            f"Posterior medians: {self.effective_size:.0f} effective draws, R̂ = {self.r_hat:.3f}"
        )
        rows = ((name, value, self.errors[name], "") for name, value in self.values.items())
        return format_parameter_table(title, rows)


def _get_log_density(name: str, prior: Prior) -> Any:
    validate_frozen_distribution(f"The prior of {name}", prior)
    if not (hasattr(prior, "logpdf") or callable(prior)):
        raise TypeError(
            f"The prior of {name} must be a continuous SciPy distribution, or a function that "
            f"returns a log density, but it is {prior!r}."
        )
    return getattr(prior, "logpdf", None) or np.vectorize(prior, "d")


class _LogPosterior:
    """The logarithm of the posterior density, for each row of free parameters."""

    def __init__(self, objective: Objective, priors: Mapping[str, Prior]) -> None:
        self._objective = objective
        self._log_priors = {
            objective.get_index(name): _get_log_density(name, priors[name]) for name in priors
        }

    def _compute_marginal_cost(self, x: Array) -> float:
        terms, means = self._objective.terms, self._objective.compute_means(x)
        cost = terms.compute_cost(means)
        if terms.pools is not None and cost < inf:
            cost -= compute_log_background_volume(terms, means)
        return cost

    def __call__(self, rows: Array) -> Array:
        objective = self._objective
        x = np.tile(objective.start, (len(rows), 1))
        x[:, objective.free] = rows
        is_inside = (x == objective.clip(x)).all(axis=1)
        log_density: Array = np.where(is_inside, 0.0, -inf)
        for index, log_prior in self._log_priors.items():
            if index in objective.free:
                log_density[is_inside] += log_prior(x[is_inside, index])
        is_possible = log_density > -inf
        log_density[is_possible] -= [self._compute_marginal_cost(row) for row in x[is_possible]]
        log_density[~is_possible] = -inf
        return log_density


@suppress_float_warnings
def run_chain(
    objective: Objective,
    priors: Mapping[str, Prior],
    seed: int | None,
    min_effective_size: int,
    max_steps: int,
) -> Chain:
    """Extend the chain until it has converged and has `min_effective_size` effective draws."""
    emcee = import_optional("emcee", "emcee")
    if not objective.free or max_steps < 10:
        raise ValueError("Sampling needs a free parameter in start, and max_steps of at least 10.")
    log_posterior, rng = _LogPosterior(objective, priors), np.random.default_rng(seed)
    walkers = _initialize_walkers(objective, log_posterior, rng)
    # Differential evolution mixes several times faster than emcee's default stretch move.
    moves = [(emcee.moves.DEMove(), 0.8), (emcee.moves.StretchMove(), 0.2)]
    sampler = emcee.EnsembleSampler(*walkers.shape, log_posterior, moves=moves, vectorize=True)
    generator = np.random.MT19937(rng.integers(2**63))
    state = emcee.State(walkers, random_state=np.random.RandomState(generator).get_state())
    effective_size = r_hat = nan
    while (remaining := max_steps - sampler.iteration) > 0:
        step_count = min(max(sampler.iteration // 2, _MIN_STEPS_PER_CHECK), remaining)
        state = sampler.run_mcmc(state, step_count, skip_initial_state_check=True)
        draws = sampler.get_chain(discard=sampler.iteration // 3)
        if not (np.abs(draws) < _MAX_DRAW).all():
            break
        autocorrelation_time = emcee.autocorr.integrated_time(draws, tol=0).max()
        effective_size, r_hat = draws[..., 0].size / autocorrelation_time, _compute_r_hat(draws)
        if (
            len(draws) >= _MIN_AUTOCORRELATION_TIMES * autocorrelation_time
            and effective_size >= min_effective_size
            and r_hat < _MAX_R_HAT
        ):
            names = [objective.names[index] for index in objective.free]
            samples = {name: draws[..., column].ravel() for column, name in enumerate(names)}
            return Chain(samples, float(effective_size), r_hat)
    raise ConvergenceError(
        f"The chain has not converged after {sampler.iteration} steps: its effective size is "
        f"{effective_size:.0f}, with R̂ = {r_hat:.3g}. Raise max_steps, or give bounds or priors to "
        "the parameters that the data don't limit."
    )


def _initialize_walkers(
    objective: Objective, log_posterior: _LogPosterior, rng: np.random.Generator
) -> Array:
    """Return a cloud around the best fit or, if the priors favour it more, around the start."""
    centres = [find_feasible_start(objective)]
    with suppress(ConvergenceError):
        centres.append(find_global_minimum(objective, "scipy")[0].point)
    size = len(objective.free)
    walker_count, clouds = max(_MIN_WALKERS, 4 * size), []
    for centre in centres:
        radii = Linearization(objective, centre).get_safe_steps()
        radii = np.minimum(radii, (objective.upper - objective.lower)[objective.free])
        for scale in (0.1, 1e-3, 1e-6):
            offsets = scale * radii * rng.standard_normal((20 * walker_count, size))
            rows = centre.x[objective.free] + offsets
            log_density = log_posterior(rows)
            if len(kept := np.flatnonzero(log_density > -inf)[:walker_count]) == walker_count:
                clouds.append((np.median(log_density[kept]), rows[kept]))
                break
    if not clouds:
        raise ValueError("The priors are 0 around both the start and the best fit. Move the start.")
    walkers: Array = max(clouds, key=lambda cloud: cloud[0])[1]
    return walkers


def _compute_r_hat(draws: Array) -> float:
    """Return the split Gelman–Rubin statistic of the parameter for which it is largest."""
    half = len(draws) // 2
    chains = np.concatenate([draws[:half], draws[-half:]], axis=1)
    within_variance = chains.var(axis=0, ddof=1).mean(axis=0)
    return float(np.sqrt(1 + chains.mean(axis=0).var(axis=0, ddof=1) / within_variance).max())
