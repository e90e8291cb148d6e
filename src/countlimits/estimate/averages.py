"""Means, variances and rates, along any axes of an array."""

from math import inf, sqrt
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from countlimits import poisson
from countlimits._core.samples import (
    Array,
    Axis,
    Mask,
    to_float_array,
    validate_samples,
    wrap_result,
)
from countlimits._core.types import Interval
from countlimits._core.validation import raise_if_invalid
from countlimits._kernels import core
from countlimits.registry import domains

__all__ = [
    "Estimate",
    "Rate",
    "mean",
    "poisson_rate",
    "raise_if_result",
    "variance",
    "weighted_mean",
]

_EXPOSURE_DOMAIN = domains.WEIGHT_SUM._replace(accepts_count_unit=False)
_MIN_SUM_OF_SQUARES = 1e-280  # A smaller sum may have lost digits to underflow.
_MAX_SAFE_EXPONENT = 400  # Values from 2**-400 to 2**400 can be squared and summed.

# With no counts ln L = -mean, which falls by 1/2, as it does at one standard error, at this mean.
_ZERO_COUNT_ERROR = 0.5


class Estimate[T = Any](NamedTuple):
    """An estimate and its standard error.

    Attributes
    ----------
    value, error : float or ndarray
        They are arrays if `axis` leaves some dimensions.
    """

    value: T
    error: T


class Rate(NamedTuple):
    """A rate, its standard error, and its exact confidence interval.

    Attributes
    ----------
    value, error : float or ndarray
        The rate and its standard error. They are arrays if `axis` leaves some dimensions.
    lower, upper : float or ndarray
        The ends of the interval, which also have the dimensions of the confidence.
    """

    value: Any
    error: Any
    lower: Any
    upper: Any


def raise_if_result(name: str, values: Any) -> None:
    """Reject a result tuple, or a list of them, whose fields would be read as measurements."""
    first_item = values[0] if isinstance(values, list | tuple) and values else None
    for candidate in (values, first_item):
        if isinstance(candidate, Estimate | Rate | Interval):
            raise ValueError(
                f"{name} must be measurements, not the fields of {type(candidate).__name__}"
                f"({', '.join(candidate._fields)}). For limits on an Estimate, pass its value and "
                "error to countlimits.gaussian. A Rate has its own .lower and .upper, at the "
                "confidence given to poisson_rate. For a sample of results, take one field from "
                "each."
            )


class _MaskedReducer:
    """Reductions along `axis` that skip masked values, and keep the reduced dimensions."""

    def __init__(self, mask: Mask, axis: Axis) -> None:
        if mask.size == 0:
            raise ValueError("An estimate needs at least one value, but there are none.")
        self._axis, self._mask = axis, mask if mask.any() else None
        # Without a mask, any() gives the same zeros faster than sum().
        reduce_mask = mask.any if self._mask is None else mask.sum
        masked_count = reduce_mask(axis, keepdims=True)
        self.count = mask.size // masked_count.size - masked_count.astype(int)

    def _fill_masked(self, values: Array) -> Array:
        return values if self._mask is None else np.where(self._mask, 0, values)

    def sum(self, values: Array) -> Array:
        total: Array = self._fill_masked(values).sum(self._axis, keepdims=True)
        return total

    def find_scale_exponent(self, x: Array) -> Any:
        """Return the binary exponent of the largest value, or 0 if that can be squared safely."""
        exponent = np.frexp(np.abs(self._fill_masked(x)).max(self._axis, keepdims=True))[1]
        return np.where(np.abs(exponent) > _MAX_SAFE_EXPONENT, exponent, 0)

    def compute_mean_and_squares(self, x: Array) -> tuple[Array, Array]:
        """Return the mean and the sum of squared deviations (corrected two-pass algorithm)."""
        initial_mean = self.sum(x) / self.count
        deviations = x - initial_mean
        correction = self.sum(deviations)
        deviations *= deviations
        squares = self.sum(deviations) - correction * correction / self.count
        return initial_mean + correction / self.count, np.maximum(squares, 0)

    def make_estimate(self, value: Array, error: Array) -> Estimate[Any]:
        """Drop the reduced dimensions, and mask the results that have no values."""
        is_empty = np.squeeze(self.count == 0, self._axis)
        return Estimate(*(wrap_result(np.squeeze(a, self._axis), is_empty) for a in (value, error)))


@overload
def mean(x: ArrayLike, *, axis: None = None) -> Estimate[float]: ...
@overload
def mean(x: ArrayLike, *, axis: int | tuple[int, ...]) -> Estimate[Array]: ...
def mean(x: ArrayLike, *, axis: Axis = None) -> Estimate[Any]:
    """Compute the sample mean and its standard error.

    Parameters
    ----------
    x : array_like
        The measurements. Masked values are skipped, and a NaN makes its result NaN.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.

    Returns
    -------
    Estimate
        The mean and its error, which is NaN for a single value.

    Raises
    ------
    ValueError
        If `x` is empty or has an infinite value.

    Notes
    -----
    The mean is x̄ = Σx / N, and its error is s / √N, where s² = Σ(x − x̄)² / (N − 1).

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, eq. 5.2.

    Examples
    --------
    >>> mean([1e9 - 1, 1e9 + 1])
    Estimate(value=1000000000.0, error=1.0)
    """
    raise_if_result("x", x)
    if axis is None and (flat := to_float_array("x", x, domains.MEASUREMENT).ravel("K")).size > 1:
        flat_mean, flat_squares = core.mean_and_squares(flat)
        if _MIN_SUM_OF_SQUARES < flat_squares < inf:  # Then no value is masked, NaN or infinite.
            return Estimate(flat_mean, sqrt(flat_squares / (flat.size - 1) / flat.size))
    (data,), mask = validate_samples(x=(x, domains.MEASUREMENT))
    reducer = _MaskedReducer(mask, axis)
    with np.errstate(all="ignore"):
        value, squares = reducer.compute_mean_and_squares(data)
        in_range = ((squares > _MIN_SUM_OF_SQUARES) & (squares < inf)).all()
        exponent = 0 if in_range else reducer.find_scale_exponent(data)
        if np.any(exponent):
            # The error can be in range when its square is not. Scaling by a power of 2 is exact.
            value, squares = reducer.compute_mean_and_squares(np.ldexp(data, -exponent))
        error = np.sqrt(squares / (reducer.count - 1) / reducer.count)
        return reducer.make_estimate(np.ldexp(value, exponent), np.ldexp(error, exponent))


@overload
def variance(
    x: ArrayLike, mean: ArrayLike | None = None, unbiased: bool = True, *, axis: None = None
) -> Estimate[float]: ...
@overload
def variance(
    x: ArrayLike,
    mean: ArrayLike | None = None,
    unbiased: bool = True,
    *,
    axis: int | tuple[int, ...],
) -> Estimate[Array]: ...
def variance(
    x: ArrayLike, mean: ArrayLike | None = None, unbiased: bool = True, *, axis: Axis = None
) -> Estimate[Any]:
    """Compute the sample variance, and its standard error for Gaussian data.

    Parameters
    ----------
    x : array_like
        The measurements. Masked values are skipped, and a NaN makes its result NaN.
    mean : float or array_like, optional
        The true mean, if it is known. An array has one value for each result, or else broadcasts
        against `x`.
    unbiased : bool, default True
        With an unknown mean, whether to divide the sum of squares by N − 1 instead of N.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.

    Returns
    -------
    Estimate
        The variance and its error.

    Raises
    ------
    ValueError
        If `x` is empty or has an infinite value.

    Notes
    -----
    The variance is Σ(x − x̄)² / (N − 1), or Σ(x − μ)² / N for a known mean μ. Its error is the
    variance times √(2 / ν), where ν is N − 1, or N for a known mean.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, eqs. 5.3, 5.4 and 5.6.

    Examples
    --------
    >>> variance([1, 2, 3]).value, variance([1, 2, 3], mean=0).value
    (1.0, 4.666666666666667)
    """
    raise_if_result("x", x)
    if isinstance(mean, Estimate):
        raise ValueError("mean must be the true mean, not an Estimate. Omit it if it is unknown.")
    if mean is None:
        (data,), mask = validate_samples(x=(x, domains.MEASUREMENT))
    else:
        if axis is not None and 0 < np.ndim(mean) == np.ndim(x) - np.size(axis):
            mean = np.expand_dims(mean, axis)
        (data, true_mean), mask = validate_samples(
            x=(x, domains.MEASUREMENT), mean=(mean, domains.MEASUREMENT)
        )
    reducer = _MaskedReducer(mask, axis)
    with np.errstate(all="ignore"):
        if mean is None:
            _, squares = reducer.compute_mean_and_squares(data)
            degrees_of_freedom = reducer.count - 1
        else:
            squares = reducer.sum((data - true_mean) ** 2)
            degrees_of_freedom = reducer.count
        value = squares / (degrees_of_freedom if unbiased else reducer.count)
        return reducer.make_estimate(value, value * np.sqrt(2 / degrees_of_freedom))


@overload
def weighted_mean(
    values: ArrayLike, errors: ArrayLike, *, axis: None = None
) -> Estimate[float]: ...
@overload
def weighted_mean(
    values: ArrayLike, errors: ArrayLike, *, axis: int | tuple[int, ...]
) -> Estimate[Array]: ...
def weighted_mean(values: ArrayLike, errors: ArrayLike, *, axis: Axis = None) -> Estimate[Any]:
    """Compute the inverse-variance weighted mean and its standard error.

    Parameters
    ----------
    values : array_like
        The measurements. Masked values are skipped, and a NaN makes its result NaN.
    errors : array_like
        Their positive standard errors, which broadcast against `values`.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.

    Returns
    -------
    Estimate
        The weighted mean and its error.

    Raises
    ------
    ValueError
        If there are no values, a value is infinite, or an error is not positive.

    Notes
    -----
    With weights w = 1 / error², the mean is Σwx / Σw and its error is 1 / √Σw.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, eqs. 5.8 and 5.9.

    Examples
    --------
    >>> value, error = weighted_mean([10, 9, 11], [1, 180**0.5 / 20, 33**0.5 / 3])
    >>> round(value, 4), round(error, 4)
    (9.4422, 0.5349)
    """
    raise_if_result("values", values)
    (data, data_errors), mask = validate_samples(
        values=(values, domains.MEASUREMENT), errors=(errors, domains.POSITIVE_MEASUREMENT)
    )
    reducer = _MaskedReducer(mask, axis)
    with np.errstate(all="ignore"):
        # Weights relative to that of the smallest error can't overflow.
        min_error = data_errors.min(axis, keepdims=True, where=~mask, initial=np.inf)
        weights = (min_error / data_errors) ** 2
        total_weight = reducer.sum(weights)
        initial_mean = reducer.sum(weights * data) / total_weight
        value = initial_mean + reducer.sum(weights * (data - initial_mean)) / total_weight
        return reducer.make_estimate(value, min_error / np.sqrt(total_weight))


def poisson_rate(
    counts: ArrayLike,
    exposures: ArrayLike = 1,
    *,
    axis: Axis = None,
    level: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
) -> Rate:
    """Compute the maximum-likelihood rate of a Poisson process, with its exact interval.

    Parameters
    ----------
    counts : array_like
        The counts of each run. Masked values are skipped, and a NaN makes its result NaN.
    exposures : array_like, default 1
        The exposure of each run, which broadcasts against `counts`.
    axis : int or tuple of int, optional
        The axes to reduce. The default is all of them.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence of the interval, by default 1σ. An array broadcasts against the
        rates, in `lower` and `upper` only.

    Returns
    -------
    Rate
        The rate, its standard error, and the interval, which is the one to quote for few counts.

    Raises
    ------
    ValueError
        If a count is not an integer from 0 to 1e12, or a run has counts but no exposure.

    Notes
    -----
    For n counts in a total exposure T, the rate is n / T and its error is √n / T. For n = 0 the
    error is 0.5 / T, where ln L has fallen by 1/2, as in `maximum_likelihood`. The interval is
    Garwood's, which is `poisson.interval` with ``method="classical"``, divided by T.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, section 5.2.

    Examples
    --------
    >>> [round(field, 4) for field in poisson_rate([100, 180, 33], [10, 20, 3])]
    [9.4848, 0.5361, 8.949, 10.0518]
    """
    (run_counts, run_exposures), mask = validate_samples(
        counts=(counts, domains.COUNT), exposures=(exposures, _EXPOSURE_DOMAIN)
    )
    raise_if_invalid(
        "exposures",
        run_exposures,
        (run_exposures == 0) & (run_counts > 0) & ~mask,
        _EXPOSURE_DOMAIN._replace(requirement="positive wherever there are counts"),
    )
    reducer = _MaskedReducer(mask, axis)
    total_count = np.squeeze(reducer.sum(run_counts), axis)
    total_exposure = np.squeeze(reducer.sum(run_exposures), axis)
    is_empty = np.squeeze(reducer.count == 0, axis)
    ends = poisson.interval(total_count, level=level, alpha=alpha, sigma=sigma, method="classical")
    count_error = np.where(total_count == 0, _ZERO_COUNT_ERROR, np.sqrt(total_count))
    with np.errstate(all="ignore"):
        fields = (total_count, count_error, *ends)
        return Rate(*(wrap_result(field / total_exposure, is_empty) for field in fields))
