"""Checks of the arguments that a plot takes as single numbers, or as points along an axis."""

from math import isnan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from countlimits._core.confidence import Confidence
from countlimits._core.samples import Array
from countlimits.registry.domains import Domain

__all__ = [
    "MAX_POINTS",
    "validate_confidence",
    "validate_number",
    "validate_point_count",
    "validate_points",
    "validate_row_count",
]

MAX_POINTS = 100_000
_MAX_ROWS = 1_000_000


def validate_number(name: str, value: Any, domain: Domain) -> float:
    """Return `value` as a float, or raise unless it is one number in `domain`."""
    if np.ndim(value) or isnan(number := float(value)):
        raise ValueError(
            f"A plot takes one number for {name}. For more, draw again on the same ax."
        )
    if domain.excludes(number):
        raise domain.make_error(name, number)
    return number


def validate_confidence(
    level: float | str | None,
    alpha: float | None,
    sigma: float | None,
    default_sigma: float | None = None,
) -> Confidence:
    """Return the confidence, or raise unless it is one number."""
    confidence = Confidence.from_keywords(level, alpha, sigma, default_sigma)
    if np.ndim(confidence.value) or isnan(confidence.value):
        raise ValueError(f"A plot takes one number for {confidence.kind}.")
    return confidence


def validate_point_count(name: str, count: int) -> None:
    """Raise if an axis has too many points to draw. Call it before allocating them."""
    if not 1 <= count <= MAX_POINTS:
        raise ValueError(f"{name} must have 1 to {MAX_POINTS:,} points, but it has {count:,}.")


def validate_points(name: str, values: ArrayLike) -> Array:
    """Return the distinct `values` in increasing order."""
    validate_point_count(name, len(values) if isinstance(values, range) else np.size(values))
    points = np.unique(np.asarray(values, float))
    if np.isnan(points).any():
        raise ValueError(f"{name} has a missing value.")
    return points


def validate_row_count(count: int) -> None:
    """Raise if a table has too many rows to draw."""
    if count > _MAX_ROWS:
        raise ValueError(f"A plot holds at most {_MAX_ROWS:,} rows, but this has {count:,}.")
