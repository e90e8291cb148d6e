"""Maximum-likelihood estimates for any of SciPy's families of distributions."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from countlimits._core.samples import Array
from countlimits.estimate.count_families import solve_degenerate_sample, solve_from_mean
from countlimits.estimate.family import FitProblem, Parameters, ParameterValues
from countlimits.estimate.initial_guesses import generate_initial_guesses
from countlimits.estimate.pareto import solve_pareto
from countlimits.estimate.support import SupportCoordinates
from countlimits.likelihood import ConvergenceError, Unbinned

__all__ = ["maximum_likelihood"]

type _Intensity = Callable[[ParameterValues], Array]

_SCORE_STEP = 1e-6  # Relative to each parameter.
_MAX_WHITENED_RELATIVE_ERROR = 0.5  # A larger error may reach the boundary at 0.
_MAX_LOG_DENSITY_RATIO = 700  # exp() overflows at 709.8.

# Rounding noise in the log density is measured over these relative changes of a shape parameter,
# which are too small to change its third differences otherwise.
_NOISE_TEST_FACTORS = 1 - 1e-12 * np.arange(1, 13)[:, None]
_NOISE_TEST_SAMPLE_SIZE = 1000
_THIRD_DIFFERENCE_VARIANCE = 20  # 1 + 9 + 9 + 1 times that of the noise.
_MAX_LOG_DENSITY_NOISE = 1e-8  # More than this corrupts the curvature, and so the errors.


def maximum_likelihood(x: ArrayLike, distribution: Any, **fixed: float) -> Parameters:
    """Estimate a distribution's parameters by maximum likelihood.

    Parameters
    ----------
    x : array_like
        Independent measurements. Masked values are skipped.
    distribution : scipy.stats.rv_continuous, scipy.stats.rv_discrete or str
        A SciPy family, such as `scipy.stats.gamma`, or its name.
    **fixed : float
        The known parameters, by SciPy's names. As in SciPy, `loc` and `scale` are estimated unless
        they are given here, but `loc` is 0 for a discrete family.

    Returns
    -------
    Parameters
        The estimates, their standard errors, and the fitted distribution.

    Raises
    ------
    ValueError
        If `x` has a NaN, too few values, or values outside the family's support.
    countlimits.likelihood.ConvergenceError
        If the likelihood has no maximum, or none is found.

    Notes
    -----
    The estimates maximise ln L = Σ ln f(x; θ). The errors come from the curvature of ln L. If the
    maximum is on a boundary, each is the longer arm of the 1σ profile-likelihood interval.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, section 5.2.

    Examples
    --------
    >>> estimate = maximum_likelihood([2, 5, 3, 6], "poisson")
    >>> round(estimate.value, 6), round(estimate.error, 3)
    (4.0, 1.0)
    """
    with np.errstate(all="ignore"):  # A search tries values at which the density overflows.
        problem = FitProblem(x, distribution, fixed)
        if problem.is_discrete:
            closed_form = solve_degenerate_sample(problem) or solve_from_mean(problem)
            return closed_form or _maximize_numerically(problem)
        result = _solve_uniform(problem) or solve_pareto(problem) or _maximize_numerically(problem)
        return _round_to_cover_sample(problem, result)


def _solve_uniform(problem: FitProblem) -> Parameters | None:
    """Return the closed form for a uniform distribution of unknown width, or else None."""
    loc = problem.fixed.get("loc", problem.x.min())
    if not problem.has_family(stats.uniform) or "scale" in problem.fixed or loc > problem.x.min():
        return None
    scale = problem.x.max() - loc
    error = scale * np.expm1(0.5 / len(problem.x))  # Where ln L = -N ln(scale) has fallen by 1/2.
    return problem.make_result({"loc": loc, "scale": scale}, {"loc": error, "scale": error})


def _maximize_numerically(problem: FitProblem) -> Parameters:
    family = problem.family
    # Counts repeat, and some probability mass functions are slow, so each is evaluated once.
    points, point_indices, multiplicities = problem.x, slice(None), np.ones(len(problem.x))
    if problem.is_discrete:
        points, point_indices, multiplicities = np.unique(
            problem.x, return_inverse=True, return_counts=True
        )

    guesses = generate_initial_guesses(problem) + _fit_with_scipy(problem)
    log_likelihoods = np.array(
        [multiplicities @ _compute_log_density(problem, points, guess) for guess in guesses]
    )
    if not (is_finite := np.isfinite(log_likelihoods)).any():
        raise ValueError(
            f"Some values of x are impossible for {family.name} with {problem.original_fixed}."
        )
    start = guesses[np.where(is_finite, log_likelihoods, -np.inf).argmax()]
    initial_log_density = _compute_log_density(problem, points, start)

    def compute_log_ratio(values: ParameterValues) -> Array:
        return _compute_log_density(problem, points, values) - initial_log_density

    def compute_intensity(values: ParameterValues) -> Array:
        # Each density is relative to its initial value, so that an outlier's does not underflow.
        return np.exp(compute_log_ratio(values))[point_indices]

    solution = _fit_whitened(problem, compute_intensity, start) if problem.is_discrete else None
    values, errors = solution or _fit_within_support(problem, compute_intensity, start)
    if np.abs(compute_log_ratio(values)).max() > _MAX_LOG_DENSITY_RATIO:
        raise ConvergenceError(
            f"The likelihood of {family.name} overflowed before its maximum. Try moments."
        )
    _raise_if_density_is_noisy(problem, values)
    _raise_if_likelihood_is_unbounded(problem, values)
    return problem.make_result(values, errors)


def _create_model(problem: FitProblem, intensity: _Intensity) -> Unbinned:
    """Return an extended likelihood with a constant total, which is the ordinary likelihood."""
    return Unbinned(problem.x, lambda _, **values: intensity(values), lambda **_: 1.0)


def _fit_within_support(
    problem: FitProblem, intensity: _Intensity, start: dict[str, float]
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the values and errors from a fit whose bounds keep the sample in the support."""
    coordinates = SupportCoordinates(problem, start)
    model = _create_model(problem, lambda values: intensity(coordinates.to_parameters(values)))
    fit = model.fit(coordinates.start, problem.fixed, coordinates.bounds)
    errors = fit.errors
    if coordinates.sides:
        on_bound = {name: fit.values[name] for name in fit.at_bound}
        interior_fit = model.fit(fit.values, problem.fixed | on_bound, coordinates.bounds)
        errors = errors | coordinates.propagate_errors(interior_fit, errors)
    return coordinates.to_parameters(fit.values), errors


def _fit_whitened(
    problem: FitProblem, intensity: _Intensity, start: dict[str, float]
) -> tuple[dict[str, float], dict[str, float]] | None:
    """Return the values and errors from a fit in uncorrelated coordinates, if `start` allows one.

    The parameters of large counts are almost degenerate, which would make the optimiser search a
    wide range. This needs a start within 1σ of a well-constrained maximum, or it gives None.
    """
    names = problem.free_names
    origin = np.array([start[name] for name in names])

    def to_values(vector: Array) -> dict[str, float]:
        return start | dict(zip(names, vector.tolist(), strict=True))

    # The scores are derivatives of each value's log density by the parameters' logarithms.
    scores = np.array(
        [
            np.log(intensity(to_values(origin + step)) / intensity(to_values(origin - step)))
            for step in np.diag(_SCORE_STEP * origin)
        ]
    ) / (2 * _SCORE_STEP)
    if len(names) < 2 or not np.isfinite(scores).all():
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(scores @ scores.T)
    if not eigenvalues.min() > _MAX_WHITENED_RELATIVE_ERROR**-2:
        return None
    basis = eigenvectors / np.sqrt(eigenvalues)
    if np.linalg.norm(scores.sum(axis=1) @ basis) > 1:
        return None

    def unwhiten(coordinates: ParameterValues) -> Array:
        vector: Array = origin * (1 + basis @ [coordinates[name] for name in names])
        return vector

    model = _create_model(problem, lambda coordinates: intensity(to_values(unwhiten(coordinates))))
    fit = model.fit(dict.fromkeys(names, 0.0))
    best = unwhiten(fit.values)
    errors = np.abs(origin) * np.sqrt((basis @ fit.covariance @ basis.T).diagonal())
    if not np.isfinite(errors).all():
        return None
    return to_values(best), dict(zip(names, errors.tolist(), strict=True))


def _compute_log_density(problem: FitProblem, x: Array, values: Any) -> Array:
    function = problem.family.logpmf if problem.is_discrete else problem.family.logpdf
    log_density: Array = function(x, **values)
    return log_density


def _fit_with_scipy(problem: FitProblem) -> list[dict[str, float]]:
    """Return SciPy's fit as a guess. It is exact for some families, and unconverged for others."""
    if not problem.is_discrete:
        keywords = {f"f{name}": value for name, value in problem.fixed.items()}
        with warnings.catch_warnings(action="ignore"), suppress(stats.FitError, ValueError):
            values = problem.family.fit(problem.x, **keywords)
            return [dict(zip([*problem.shape_names, "loc", "scale"], values, strict=True))]
    return []


def _raise_if_density_is_noisy(problem: FitProblem, values: dict[str, float]) -> None:
    """Reject rounding noise that looks like a sharp peak, as for a gamma of shape 1e8."""
    for name in problem.shape_names:
        if name in problem.fixed:
            continue
        perturbed = values | {name: values[name] * _NOISE_TEST_FACTORS}
        log_density = _compute_log_density(problem, problem.x[:_NOISE_TEST_SAMPLE_SIZE], perturbed)
        variance = np.median(np.diff(log_density, 3, axis=0).var(axis=0))
        if variance / _THIRD_DIFFERENCE_VARIANCE > _MAX_LOG_DENSITY_NOISE**2:
            raise ConvergenceError(
                f"SciPy's {problem.family.name} is too imprecise at {name} = {values[name]:.3g} to "
                "locate the maximum. Try moments, or a simpler family."
            )


def _raise_if_likelihood_is_unbounded(problem: FitProblem, values: ParameterValues) -> None:
    family, shapes = problem.family, problem.get_shapes(values)
    if "loc" in problem.fixed:
        return
    if np.isposinf(family.logpdf(family.support(**shapes), **shapes)).any():
        raise ConvergenceError(
            f"The density of {family.name} is infinite at an end of its support for {shapes}, "
            "so the likelihood has no maximum while loc is free. Fix it, as with loc=0."
        )


def _round_to_cover_sample(problem: FitProblem, result: Parameters) -> Parameters:
    """Adjust the last digits of loc and scale if rounding left a value outside the support."""
    extremes = np.array([problem.sample.min(), problem.sample.max()])
    names = [name for name in result.values if name not in problem.shape_names]
    ulp = np.spacing(result.values.get("scale", problem.unit))
    for step in ulp * 2.0 ** np.arange(np.finfo(float).nmant + 2):
        for offsets in product((0, -step, step, 2 * step), repeat=len(names)):
            values = result.values | {
                name: float(result.values[name] + offset)
                for name, offset in zip(names, offsets, strict=True)
            }
            keywords = problem.original_fixed | values
            if np.isfinite(problem.family.logpdf(extremes, **keywords)).all():
                return Parameters(values, result.errors, problem.family(**keywords))
    raise ConvergenceError(f"Some values of x are impossible at the best fit, {result.values}.")
