"""Starting points for fitting any of SciPy's families to a sample."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import brentq

from countlimits.estimate.family import FitProblem

__all__ = ["generate_initial_guesses"]

# These cover probabilities, small and large positive shapes, and negative ones.
_TRIAL_SHAPES = (0.01, 0.3, 0.7, 1.5, 5.5, 30.5, -0.3)
_MAX_FULL_GRID_DIMENSIONS = 2  # With more free shapes, every second trial value is used.
_INTEGER_TEST_STEP = 1e-6  # An integer parameter is invalid this far from a valid value.
_RANGE_MARGIN = 0.1  # Standard deviations by which a guess's range exceeds the sample's.

# Brackets a root at any magnitude, and close to 1 for a probability.
_SMALL_POWERS = 10.0 ** np.arange(-15, 0)
_BRACKET_GRID = np.sort(np.concatenate([_SMALL_POWERS, 1 - _SMALL_POWERS, [1], 1 / _SMALL_POWERS]))


def generate_initial_guesses(problem: FitProblem) -> list[dict[str, float]]:
    """Return valid parameters for a grid of shapes, each adjusted to resemble the sample."""
    if guess := _match_mean_and_variance(problem):
        return [guess]
    family = problem.family
    free_shapes = [name for name in problem.shape_names if name in problem.free_names]
    trial_values = [*_TRIAL_SHAPES, problem.x.mean()]
    if problem.is_discrete:
        trial_values.append(1 / (1 + problem.x.std()))
    if len(free_shapes) > _MAX_FULL_GRID_DIMENSIONS:
        trial_values = trial_values[::2]
    guesses: list[dict[str, float]] = []
    for values in product(trial_values, repeat=len(free_shapes)):
        guess = problem.fixed | dict(zip(free_shapes, values, strict=True))
        shapes = problem.get_shapes(guess)
        perturbed = shapes | {name: shapes[name] + _INTEGER_TEST_STEP for name in free_shapes}
        if np.isnan([family.support(**shapes), family.support(**perturbed)]).any():
            continue
        if problem.is_discrete:
            guesses += [guess, *_match_mean(problem, guess)]
        else:
            guesses += _match_quantiles(problem, shapes)
    if not guesses:
        raise ValueError(
            f"{family.name} has no valid parameters with {problem.original_fixed}. Check those, "
            "and fix any parameter that must be an integer, such as n for binom."
        )
    return guesses


def _match_mean_and_variance(problem: FitProblem) -> dict[str, float] | None:
    """Return the moment estimates of a two-parameter count family, if they are valid.

    For large counts these likelihoods are narrow ridges, which are slow to follow from a distance.
    """
    mean, variance = problem.x.mean(), problem.x.var()
    match problem.family.name, problem.free_names:
        case "skellam", ["mu1", "mu2"]:
            values = {"mu1": (variance + mean) / 2, "mu2": (variance - mean) / 2}
        case "betabinom", ["a", "b"]:
            n = problem.fixed["n"]
            overdispersion = variance / (mean * (1 - mean / n))
            total = (n - overdispersion) / (overdispersion - 1)
            values = {"a": total * mean / n, "b": total * (1 - mean / n)}
        case _:
            return None
    if not all(0 < value < np.inf for value in values.values()):
        return None
    guess = problem.fixed | values
    extremes = [problem.x.min(), problem.x.max()]
    return guess if np.isfinite(problem.family.logpmf(extremes, **guess)).all() else None


def _match_mean(problem: FitProblem, guess: dict[str, float]) -> Iterator[dict[str, float]]:
    """Yield the guess with each free parameter in turn changed to match the sample mean."""
    sample_mean = problem.x.mean()

    def compute_residual(value: Any, name: str) -> Any:
        return problem.family.mean(**guess | {name: value}) - sample_mean

    for name in problem.free_names:
        residuals = compute_residual(_BRACKET_GRID, name)
        changes_sign = np.isfinite(np.diff(residuals)) & (residuals[:-1] * residuals[1:] <= 0)
        if (indices := np.flatnonzero(changes_sign)).size:
            # At the ends of the grid, rounding in SciPy's mean can make spurious roots.
            index = indices[np.abs(np.log(_BRACKET_GRID[indices])).argmin()]
            low, high = _BRACKET_GRID[index : index + 2]
            root = brentq(compute_residual, low, high, args=(name,), xtol=1e-300, disp=False)
            yield guess | {name: root}


def _match_quantiles(problem: FitProblem, shapes: dict[str, float]) -> Iterator[dict[str, float]]:
    """Yield the loc and scale that match the sample's quartiles, and then its whole range."""
    x = problem.x
    for tail, margin in ((0.25, 0), (0.25 / len(x), _RANGE_MARGIN * x.std())):
        low, high = problem.family.ppf([tail, 1 - tail], **shapes)
        sample_low, sample_high = np.quantile(x, [tail, 1 - tail]) + np.array([-margin, margin])
        loc = problem.fixed.get("loc")
        if loc is None:
            scale = (sample_high - sample_low) / (high - low)
        else:
            scale = max(abs(sample_low - loc), abs(sample_high - loc)) / max(abs(low), abs(high))
        scale = problem.fixed.get("scale", scale)
        if loc is None:
            loc = (sample_low + sample_high - scale * (low + high)) / 2
        if 0 < scale < np.inf:
            yield shapes | {"loc": float(loc), "scale": float(scale)}
