"""Quantiles, central intervals and limits of a distribution or a sample."""

from math import ceil
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from countlimits._core.samples import (
    Axis,
    get_tail_probability,
    validate_frozen_distribution,
    validate_samples,
    wrap_result,
)
from countlimits._core.types import Interval
from countlimits.estimate.averages import raise_if_result
from countlimits.estimate.family import Parameters
from countlimits.estimate.tail_quantiles import compute_distribution_quantile, is_distribution
from countlimits.registry import domains

__all__ = ["interval", "lower_limit", "quantile", "upper_limit"]

_SAMPLE_SIZE_RTOL = 1e-9  # 1 - 0.9 is slightly below 0.1, but needs 10 values and not 11.


def quantile(source: Any, probability: ArrayLike, *, axis: Axis = None) -> Any:
    """Compute the quantiles of a distribution or a sample.

    Parameters
    ----------
    source : distribution or array_like
        A SciPy distribution with its parameters set, such as ``scipy.stats.expon(scale=2)`` or
        ``scipy.stats.Normal(mu=1, sigma=2)``, or a sample, whose masked values are skipped.
    probability : float or array_like
        From 0 to 1. With a sample, its dimensions come first in the result.
    axis : int or tuple of int, optional
        The axes along which a sample lies. The default is all of them.

    Returns
    -------
    float or ndarray
        The value that `source` is at or below with that probability.

    Raises
    ------
    ValueError
        If `source` is a scalar or a family without parameters, or the quantile is not available.

    Notes
    -----
    For a distribution function F, the quantile is the smallest x with F(x) ≥ `probability`. For a
    sample it interpolates linearly between the sorted values, as `numpy.quantile` does.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, eq. 5.14.

    Examples
    --------
    >>> quantile([1, 2, 3, 4, 5], 0.25)
    2.0
    """
    (probabilities,), _ = validate_samples(probability=(probability, domains.PROBABILITY))
    return _compute_quantile(source, probabilities, axis, upper=False, check_size=False)


def interval(
    source: Any,
    *,
    level: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    axis: Axis = None,
) -> Interval[Any]:
    """Compute the central interval of a distribution or a sample.

    Parameters
    ----------
    source : distribution or array_like
        A SciPy distribution with its parameters set, or a sample, as for `quantile`.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence. The default is 1σ.
    axis : int or tuple of int, optional
        The axes along which a sample lies. The default is all of them.

    Returns
    -------
    Interval
        The quantiles with α / 2 below and α / 2 above.

    Raises
    ------
    ValueError
        If a sample has fewer than 2 / α values, and as for `quantile`.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, section 5.4.

    Examples
    --------
    >>> from scipy import stats
    >>> [round(end, 2) for end in interval(stats.norm(0.42, 0.07), level=0.9)]
    [0.3, 0.54]
    """
    tail = get_tail_probability(2, level, alpha, sigma)
    return Interval(
        _compute_quantile(source, tail, axis, upper=False),
        _compute_quantile(source, tail, axis, upper=True),
    )


def upper_limit(
    source: Any,
    *,
    level: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    axis: Axis = None,
) -> Any:
    """Compute the value that a distribution or a sample exceeds with probability α.

    Parameters
    ----------
    source : distribution or array_like
        A SciPy distribution with its parameters set, or a sample, as for `quantile`.
    level, alpha, sigma : float or array_like
        The one-sided confidence. Give exactly one.
    axis : int or tuple of int, optional
        The axes along which a sample lies. The default is all of them.

    Returns
    -------
    float or ndarray
        The quantile with α above it.

    Raises
    ------
    ValueError
        If a sample has fewer than 1 / α values, and as for `quantile`.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, eq. 5.16.

    Examples
    --------
    >>> from scipy import stats
    >>> round(upper_limit(stats.norm(0.42, 0.07), level=0.9), 2)
    0.51
    """
    return _compute_quantile(source, get_tail_probability(1, level, alpha, sigma), axis, upper=True)


def lower_limit(
    source: Any,
    *,
    level: ArrayLike | None = None,
    alpha: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    axis: Axis = None,
) -> Any:
    """Compute the value that a distribution or a sample is below with probability α.

    Parameters
    ----------
    source : distribution or array_like
        A SciPy distribution with its parameters set, or a sample, as for `quantile`.
    level, alpha, sigma : float or array_like
        The one-sided confidence. Give exactly one.
    axis : int or tuple of int, optional
        The axes along which a sample lies. The default is all of them.

    Returns
    -------
    float or ndarray
        The quantile with α below it.

    Raises
    ------
    ValueError
        If a sample has fewer than 1 / α values, and as for `quantile`.

    References
    ----------
    M. Bonamente, *Statistics and Analysis of Scientific Data*, eq. 5.16.

    Examples
    --------
    >>> from scipy import stats
    >>> round(lower_limit(stats.norm(0.42, 0.07), level=0.9), 2)
    0.33
    """
    tail = get_tail_probability(1, level, alpha, sigma)
    return _compute_quantile(source, tail, axis, upper=False)


def _compute_quantile(
    source: Any, probability: Any, axis: Axis, *, upper: bool, check_size: bool = True
) -> Any:
    """Return the value with `probability` below it or, if `upper`, above it."""
    raise_if_result("source", source)
    if isinstance(source, Parameters):
        raise ValueError("source must be a distribution or a sample: pass the fit's .distribution.")
    validate_frozen_distribution("source", source)
    if not is_distribution(source):
        return _compute_sample_quantile(source, probability, axis, upper, check_size)
    values = compute_distribution_quantile(source, probability, upper)
    if np.any(np.isnan(values) & ~np.isnan(probability)):
        raise ValueError(
            "SciPy gives NaN for this quantile of source: check its parameters, or lower the "
            "confidence."
        )
    if np.any(probability == 0) and hasattr(source, "support"):
        # For a discrete distribution, SciPy gives one less than the smallest value.
        values = np.maximum(values, source.support()[0])
    return wrap_result(values)


def _compute_sample_quantile(
    source: Any, probability: Any, axis: Axis, upper: bool, check_size: bool
) -> Any:
    (data,), mask = validate_samples(source=(source, domains.MEASUREMENT))
    if data.ndim == 0:
        raise ValueError(
            f"source must be a sample or a distribution, but it is the scalar {float(data):g}. For "
            "a limit from an observed count, use countlimits.poisson, as in "
            "poisson.upper_limit(3, level=0.9). For a value with an error, use "
            "countlimits.gaussian."
        )
    if data.size == 0:
        raise ValueError("A quantile needs at least one value, but source is empty.")
    sizes = np.asarray(np.count_nonzero(~mask, axis=axis))
    if check_size and sizes.any():
        _validate_sample_size(int(sizes[sizes > 0].min()), probability)
    levels = np.nan_to_num(np.ravel(1 - probability if upper else probability))
    if mask.any():
        # nanquantile skips the masked values, but a NaN that is not masked must propagate.
        skipped = mask | np.isnan(data)
        fill_value = np.where(skipped.all(axis, keepdims=True), 0, np.nan)
        values = np.nanquantile(np.where(skipped, fill_value, data), levels, axis)
        values = np.where((np.isnan(data) & ~mask).any(axis), np.nan, values)
    else:
        values = np.quantile(data, levels, axis)
    values[np.isnan(np.ravel(probability))] = np.nan
    return wrap_result(values.reshape(np.shape(probability) + sizes.shape), sizes == 0)


def _validate_sample_size(size: int, tail_probability: Any) -> None:
    """Raise unless at least one value of the sample is expected beyond the limit."""
    tail = float(np.fmin.reduce(tail_probability, axis=None, initial=1.0))
    required_size = ceil((1 - _SAMPLE_SIZE_RTOL) / tail)
    if size < required_size:
        raise ValueError(
            f"A tail probability of {tail:.3g} needs at least {required_size:.10g} values, but "
            f"source has {size}. Lower the confidence, or pass a distribution fitted by "
            "maximum_likelihood."
        )
