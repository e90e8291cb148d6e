"""Estimates for discrete families on which maximum likelihood and moments agree."""

import numpy as np
from scipy.optimize import brentq

from countlimits.estimate.family import FitProblem, Parameters

__all__ = ["solve_degenerate_sample", "solve_from_mean"]

_ONE_SIGMA_LOG_LIKELIHOOD_DROP = 0.5
_MIN_LOG_DISTANCE = -700.0  # Close to the logarithm of the smallest normal float.


def solve_from_mean(problem: FitProblem) -> Parameters | None:
    """Return the closed form if the likelihood depends only on the sample mean, or else None.

    A numerical search would fail for large counts, where SciPy's logpmf loses its precision.
    """
    mean, n = problem.x.mean(), problem.fixed.get("n", 1)
    # unit_variance is the inverse of the Fisher information of one value.
    match problem.family.name, problem.free_names:
        case "poisson", ["mu"]:
            value, unit_variance = mean, mean
        case "bernoulli" | "binom", ["p"]:
            value, unit_variance = mean / n, mean * (n - mean) / n**3
        case "geom", ["p"]:
            value, unit_variance = 1 / mean, (mean - 1) / mean**3
        case "nbinom", ["p"]:
            value, unit_variance = n / (n + mean), n * mean / (n + mean) ** 3
        case "planck", ["lambda_"]:
            value, unit_variance = np.log1p(1 / mean), 1 / (mean * (mean + 1))
        case _:
            return None
    (name,) = problem.free_names
    low, high = problem.family.support(**problem.fixed, **{name: value})
    if not (0 < unit_variance < np.inf and low <= problem.x.min() and problem.x.max() <= high):
        return None
    return problem.make_result({name: value}, {name: np.sqrt(unit_variance / len(problem.x))})


def solve_degenerate_sample(problem: FitProblem) -> Parameters | None:
    """Return the parameter that gives the sample a probability of 1, or None if there is none.

    An example is a Poisson mean of 0. The distribution then has no variance to propagate, so the
    error is the length of the 1σ likelihood interval, as for any fit on a boundary.
    """
    if not problem.is_discrete or len(problem.free_names) > 1 or np.ptp(problem.x) > 0:
        return None
    (name,) = problem.free_names

    def compute_log_likelihood(value: float) -> float:
        log_probability = problem.family.logpmf(problem.x[0], **problem.fixed, **{name: value})
        return len(problem.x) * float(log_probability)

    def compute_residual(log_distance: float, boundary: float) -> float:
        value = abs(boundary - np.exp(log_distance))
        # At the opposite boundary the log-likelihood may be -inf or NaN.
        return float(np.fmax(compute_log_likelihood(value) + _ONE_SIGMA_LOG_LIKELIHOOD_DROP, -1))

    for boundary in (0.0, 1.0):
        if compute_log_likelihood(boundary) == 0:
            error = np.inf  # If the likelihood is constant, as for binom with n=0.
            if compute_residual(0, boundary) < 0:
                error = np.exp(brentq(compute_residual, _MIN_LOG_DISTANCE, 0, (boundary,)))
            return problem.make_result({name: boundary}, {name: error})
    return None
