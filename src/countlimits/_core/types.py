"""The argument and result types of the public functions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = ["ArrayInput", "ConfidenceKeywords", "FloatArray", "Interval", "Scalar", "Values"]

if TYPE_CHECKING:
    type Scalar = float | np.integer[Any] | np.floating[Any]
    type FloatArray = NDArray[np.float64]
    type ArrayInput = Scalar | NDArray[Any] | Sequence[Any]
else:  # Annotations can be evaluated without importing NumPy.
    Scalar = float
    FloatArray = ArrayInput = Any

type Values = Any
"""A number, or an array in any container: NumPy, masked, pandas, Polars, xarray, Dask, astropy."""


class Interval[T = Any](NamedTuple):
    """The two ends of a confidence interval.

    Attributes
    ----------
    lower, upper : float or array
        The ends, in the container of the arguments.
    """

    lower: T
    upper: T


class ConfidenceKeywords[T](TypedDict, total=False):
    """The keywords that give a confidence. `level` may also be a text such as "90%"."""

    level: T | str | None
    alpha: T | str | None
    sigma: T | None
