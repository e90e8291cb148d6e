"""The method of moments for any of SciPy's families of distributions."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import combinations, islice, pairwise
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad
from scipy.optimize import least_squares
from scipy.special import ndtr

from countlimits._core.samples import Array
from countlimits.estimate.count_families import solve_degenerate_sample, solve_from_mean
from countlimits.estimate.family import FitProblem, Parameters, ParameterValues
from countlimits.estimate.initial_guesses import generate_initial_guesses
from countlimits.likelihood import ConvergenceError

__all__ = ["moments"]

type MomentFunction = Callable[[Any], Any]

_ROUNDING_HINT = (
    " If the values are far from 0 relative to their spread, the functions may have lost the "
    "spread to rounding: subtract a constant from the values first."
)

_MAX_SKIPPED_ORDERS = 2  # A symmetric family with a known loc skips orders 1 and 3.
_MAX_CLOSED_FORM_ORDER = 4  # SciPy's stats() goes up to the kurtosis.
_MAX_TESTED_GUESSES = 8
_MAX_SOLVER_STARTS = 4

# The first step gives the Jacobian. Errors that differ at the others are due to rounding.
_JACOBIAN_STEPS = (1e-4, 6e-5, 1.3e-4)
_ERROR_RTOL = 0.01
_MIN_SENSITIVITY = 1e-9  # A smaller derivative or relative singular value is rounding noise.

# A solution must be this close to the root, relative to its standard error or else absolutely.
_SOLUTION_RTOL = 1e-4
_SOLUTION_ATOL = 1e-9

# Relative to each function's magnitude. The expectations are integrated to 1e-10 of that.
_MAX_SPREAD_WITH_OFFSET = 1e-4
_MIN_RESOLVED_SPREAD = 1e-11

_QUADRATURE_SCORES = np.linspace(-5, 5, 2001)
_TAIL_PROBABILITY = 0.05
_MAX_CACHED_DENSITIES, _MAX_CACHED_NODES = 16, 10_000
_SUM_CHUNK_SIZE_RANGE = (32, 10**5)
_MAX_SUM_TERMS = 10**7


def moments(
    x: ArrayLike,
    distribution: Any,
    functions: Sequence[MomentFunction] | MomentFunction | None = None,
    **fixed: float,
) -> Parameters:
    """Estimate a distribution's parameters by the method of moments.

    Parameters
    ----------
    x : array_like
        Independent measurements. Masked values are skipped.
    distribution : scipy.stats.rv_continuous, scipy.stats.rv_discrete or str
        A SciPy family, such as `scipy.stats.gamma`, or its name.
    functions : callable or sequence of callable, optional
        One function of x for each free parameter. By default they are the lowest powers of x that
        determine the parameters: for a symmetric family of known `loc`, that skips the odd ones.
    **fixed : float
        The known parameters, as for `maximum_likelihood`.

    Returns
    -------
    Parameters
        The estimates, their standard errors, and the fitted distribution.

    Raises
    ------
    ValueError
        If `x` has a NaN or too few values, or the moments are infinite or don't determine the
        parameters.
    countlimits.likelihood.ConvergenceError
        If no member of the family is found to have the sample's moments.

    Notes
    -----
    The estimates solve E[a(X); θ] = Σ a(x) / N for each function a. The errors propagate the
    functions' covariance under the fitted distribution. If that distribution is a single point, as
    for a Poisson sample of zeros, the error is that of `maximum_likelihood`.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, section 5.3 and eq. 5.11.

    Examples
    --------
    >>> round(moments([0.1, 0.3, 0.5, 0.7, 0.9], "uniform", loc=0).value, 12)
    1.0
    """
    # A search tries parameters at which moments overflow, or their integrals diverge.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        problem = FitProblem(x, distribution, fixed)
        count = len(problem.free_names)
        if functions is None:
            if result := solve_degenerate_sample(problem) or solve_from_mean(problem):
                return result
            all_orders = combinations(range(1, count + _MAX_SKIPPED_ORDERS + 1), count)
            return _solve(problem, (_make_power_equations(problem, k) for k in all_orders), "")
        functions = [functions] if callable(functions) else functions
        if len(functions) != count:
            raise ValueError(
                f"There must be one function for each of {', '.join(problem.free_names)}, but "
                f"there are {len(functions)}. Fix a parameter with a keyword, such as loc=0."
            )
        return solve_degenerate_sample(problem) or _solve(
            problem, [_make_function_equations(problem, functions)], _ROUNDING_HINT
        )


class _MomentEquations(NamedTuple):
    """The equations E[a(X)] = mean of a(x), for a vector function a of standardised values."""

    evaluate: Callable[[Array], ArrayLike]
    """Gives one row for each function."""
    sample_values: Array
    """Those rows for the sample."""
    compute_expectations: Callable[[ParameterValues], ArrayLike]
    compute_covariance: Callable[[ParameterValues], Array] | None = None
    """The functions' covariance matrix, if it has a closed form."""


def _solve(problem: FitProblem, candidates: Iterable[_MomentEquations], hint: str) -> Parameters:
    """Solve the first of the `candidates` that determines the parameters."""
    guesses = generate_initial_guesses(problem)
    for equations in candidates:
        has_started = False
        for solver in islice(_create_solvers(problem, equations, guesses), _MAX_SOLVER_STARTS):
            has_started = True
            if result := solver.solve():
                return result
        if has_started:
            raise ConvergenceError(
                f"No {problem.family.name} distribution was found with the sample's moments. "
                f"Fix a parameter, or try maximum_likelihood.{hint}"
            )
    raise ValueError(
        f"These moments of {problem.family.name} are infinite or don't determine "
        f"{', '.join(problem.free_names)}. Pass other functions.{hint}"
    )


def _compute_expectation(
    problem: FitProblem, function: MomentFunction, values: ParameterValues
) -> float:
    shapes = tuple(problem.get_shapes(values).values())
    loc, scale = values["loc"], values.get("scale", 1)
    if np.isnan(problem.family.support(*shapes)).any():
        return np.nan
    if problem.is_discrete:
        # A sum ends at its first negligible chunk, so a chunk must span any zeros of the function.
        chunk_size = int(np.clip(2 * np.ptp(problem.x), *_SUM_CHUNK_SIZE_RANGE))
        options = {"maxcount": _MAX_SUM_TERMS, "chunksize": chunk_size, "tolerance": 1e-16}
        return float(problem.family.expect(lambda k: function(loc + k), shapes, **options))
    # Integrating the standard form keeps the quadrature on the peak, for any loc and scale.
    density, edges = _get_standard_density(problem.family, shapes)
    return sum(
        quad(lambda z: function(loc + scale * z) * density(z), *ends, epsabs=0, epsrel=1e-10)[0]
        for ends in pairwise(edges)
    )


@lru_cache(maxsize=_MAX_CACHED_DENSITIES)
def _get_standard_density(
    family: Any, shapes: tuple[float, ...]
) -> tuple[Callable[[float], float], list[float]]:
    """Return the density at loc 0 and scale 1, and the edges of its two tails and its centre.

    SciPy's `expect` spends most of its time on the density, whose nodes are the same for every
    function, loc and scale. So the density is cached.
    """
    lower, upper = family.support(*shapes)
    density = lru_cache(_MAX_CACHED_NODES)(lambda z: float(family.pdf(z, *shapes)))
    return density, [lower, *family.ppf([_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY], *shapes), upper]


def _make_function_equations(
    problem: FitProblem, functions: Sequence[MomentFunction]
) -> _MomentEquations:
    sample_values = np.array([np.vectorize(a, "d")(problem.sample) for a in functions])
    if not np.isfinite(sample_values).all():
        raise ValueError("Each of functions must be finite at every value of x.")
    # SciPy's sums stop at an absolute tolerance, so each function is scaled to be of order 1.
    magnitudes = np.abs(sample_values).max(axis=1)
    magnitudes[magnitudes == 0] = 1
    _raise_if_spread_is_lost(problem, sample_values / magnitudes[:, None])

    def standardize_function(function: MomentFunction, magnitude: float) -> MomentFunction:
        return np.vectorize(lambda x: function(problem.origin + problem.unit * x) / magnitude, "d")

    standardized = list(map(standardize_function, functions, magnitudes, strict=True))
    return _MomentEquations(
        lambda x: [function(x) for function in standardized],
        sample_values / magnitudes[:, None],
        lambda values: [_compute_expectation(problem, a, values) for a in standardized],
    )


def _raise_if_spread_is_lost(problem: FitProblem, scaled_values: Array) -> None:
    """Reject functions that are collinear because of an offset, before minutes of quadrature."""
    spreads = scaled_values.std(axis=1)
    has_offset = spreads.min() > 0 and spreads.max() < _MAX_SPREAD_WITH_OFFSET
    if not has_offset or len(np.unique(problem.sample)) <= len(spreads):
        return
    deviations = scaled_values - scaled_values.mean(axis=1, keepdims=True)
    if np.linalg.svdvals(deviations).min() < _MIN_RESOLVED_SPREAD * np.sqrt(len(problem.sample)):
        raise ConvergenceError(
            f"The functions don't determine {', '.join(problem.free_names)} at the precision of "
            f"their expectations.{_ROUNDING_HINT}"
        )


def _make_power_equations(problem: FitProblem, orders: tuple[int, ...]) -> _MomentEquations:
    # Consecutive orders from 1 give the same solution about any centre, and the mean is the most
    # precise one.
    centre: float = problem.x.mean()
    if orders[-1] > len(orders):
        centre = problem.fixed.get("loc", centre)

    def compute_power(order: int, x: Any) -> Any:
        return (x - centre) ** order

    def compute_moments(required_orders: Iterable[int], values: ParameterValues) -> Array:
        mean, variance, skew, kurtosis = problem.family.stats(**values, moments="mvsk")
        central = [1, 0, variance, skew * variance**1.5, (kurtosis + 3) * variance**2]
        return np.array(
            [
                sum(comb(k, i) * central[i] * (mean - centre) ** (k - i) for i in range(k + 1))
                if k <= _MAX_CLOSED_FORM_ORDER
                else _compute_expectation(problem, partial(compute_power, k), values)
                for k in required_orders
            ]
        )

    def compute_expectations(values: ParameterValues) -> Array:
        if orders != (1, 2):
            return compute_moments(orders, values)
        # The term (mean - centre)**2 changes neither the root nor the Jacobian there, but it
        # dominates the finite differences of a narrow distribution.
        mean, variance = problem.family.stats(**values, moments="mv")
        return np.array([mean - centre, variance])

    def compute_covariance(values: ParameterValues) -> Array:
        by_order = compute_moments(range(_MAX_CLOSED_FORM_ORDER + 1), values)
        means = by_order[list(orders)]
        covariance: Array = by_order[np.add.outer(orders, orders)] - np.outer(means, means)
        return covariance

    return _MomentEquations(
        lambda x: [compute_power(order, x) for order in orders],
        np.array([compute_power(order, problem.x) for order in orders]),
        compute_expectations,
        compute_covariance if 2 * orders[-1] <= _MAX_CLOSED_FORM_ORDER else None,
    )


class _MomentSolver:
    """Solves the equations from one guess, in coordinates z that are 0 there and of order 1."""

    def __init__(
        self,
        problem: FitProblem,
        equations: _MomentEquations,
        sample_means: Array,
        residual_scales: Array,
        guess: ParameterValues,
    ) -> None:
        self._problem, self._equations, self._guess = problem, equations, dict(guess)
        self._sample_means, self._residual_scales = sample_means, residual_scales
        names = problem.free_names
        self._start = np.array([guess[name] for name in names])
        # A parameter that can't change sign has a logarithmic coordinate.
        negated_guesses = [{**guess, name: -guess[name]} for name in names]
        self._is_logarithmic = np.array(
            [np.isnan(problem.family.support(**values)).any() for values in negated_guesses]
        )
        self._units = np.array([guess["scale"] if name == "loc" else 1 for name in names])
        self.initial_z = np.zeros(len(names))

    def _to_values(self, z: Array) -> dict[str, float]:
        free_values = np.where(
            self._is_logarithmic, self._start * np.exp(z), self._start + self._units * z
        )
        return self._guess | dict(zip(self._problem.free_names, free_values, strict=True))

    def compute_residuals(self, z: Array) -> Array:
        expectations = self._equations.compute_expectations(self._to_values(z))
        return (np.asarray(expectations, np.float64) - self._sample_means) / self._residual_scales

    def _compute_jacobian(self, z: Array, step: float = _JACOBIAN_STEPS[0]) -> Array:
        differences = [
            self.compute_residuals(z + offset) - self.compute_residuals(z - offset)
            for offset in step * np.eye(len(z))
        ]
        return np.array(differences).T / (2 * step)

    def is_identifiable(self, z: Array) -> bool:
        """Return whether the Jacobian has full rank at `z`."""
        jacobian = self._compute_jacobian(z)
        row_norms = np.abs(jacobian).max(axis=1, keepdims=True)
        if not (np.isfinite(row_norms).all() and row_norms.min() > _MIN_SENSITIVITY):
            return False
        return bool(np.linalg.cond(jacobian / row_norms) < 1 / _MIN_SENSITIVITY)

    def solve(self) -> Parameters | None:
        """Return the solution, or None if this start does not lead to a reliable one."""
        try:
            z = least_squares(
                self.compute_residuals,
                self.initial_z,
                self._compute_jacobian,
                xtol=1e-14,
                gtol=None,
            ).x
            if not self.is_identifiable(z):
                return None
            inverses = np.linalg.inv([self._compute_jacobian(z, h) for h in _JACOBIAN_STEPS])
        except ValueError:  # The Jacobian is not finite at the boundary of the valid parameters.
            return None
        values, names = self._to_values(z), self._problem.free_names
        errors, *other_errors = self._propagate_errors(values, inverses)
        if not np.allclose(other_errors, errors, rtol=_ERROR_RTOL, atol=0, equal_nan=True):
            return None
        distances = np.abs(inverses[0] @ self.compute_residuals(z))
        if not (distances <= np.fmax(_SOLUTION_RTOL * errors, _SOLUTION_ATOL)).all():
            return None
        errors *= np.where(self._is_logarithmic, [abs(values[name]) for name in names], self._units)
        return self._problem.make_result(values, dict(zip(names, errors, strict=True)))

    def _propagate_errors(self, values: ParameterValues, inverse_jacobians: Array) -> Array:
        """Return one row of standard errors of z for each inverse Jacobian."""
        gradients = inverse_jacobians / self._residual_scales
        variances: Any = np.nan
        if self._equations.compute_covariance is not None:
            covariance = self._equations.compute_covariance(values)
            variances = ((gradients @ covariance) * gradients).sum(axis=-1)
        if not np.all((variances > 0) & (variances < np.inf)):
            # This quadrature over quantiles is slow for a family whose ppf sums its pmf.
            quantiles = self._problem.family.ppf(ndtr(_QUADRATURE_SCORES), **values)
            function_values = np.asarray(self._equations.evaluate(quantiles), float)
            deviations = gradients @ (function_values - self._sample_means[:, None])
            weights = np.exp(-(_QUADRATURE_SCORES**2) / 2)
            variances = np.average(deviations**2, axis=-1, weights=weights)
        errors: Array = np.sqrt(variances / len(self._problem.x))
        return errors


def _create_solvers(
    problem: FitProblem, equations: _MomentEquations, guesses: Iterable[ParameterValues]
) -> Iterator[_MomentSolver]:
    """Yield a solver for each usable guess, starting with the smallest residuals."""
    sample_values = equations.sample_values
    means = sample_values.mean(axis=1)
    scales = np.where(np.ptp(sample_values, axis=1) > 0, sample_values.std(axis=1), 1)
    solvers = [_MomentSolver(problem, equations, means, scales, guess) for guess in guesses]
    norms = np.array([np.abs(s.compute_residuals(s.initial_z)).sum() for s in solvers])
    for index in norms.argsort()[:_MAX_TESTED_GUESSES]:
        solver = solvers[index]
        if np.isfinite(norms[index]) and solver.is_identifiable(solver.initial_z):
            yield solver
