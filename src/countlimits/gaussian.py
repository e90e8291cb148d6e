"""Limits for a Gaussian measurement, and the integrals of the standard normal distribution."""

from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from countlimits._core.dispatch import call_function
from countlimits._core.types import (
    ArrayInput,
    ConfidenceKeywords,
    FloatArray,
    Interval,
    Scalar,
    Values,
)

__all__ = [
    "below",
    "from_mean",
    "interval",
    "lower_limit",
    "upper_limit",
    "within",
    "z_at_fraction",
]

type LimitMethod = Literal["classical", "feldman-cousins"]

if TYPE_CHECKING:

    class _LimitKeywords[T](ConfidenceKeywords[T], total=False):
        method: LimitMethod


@overload
def upper_limit(mean: Scalar, std: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]) -> float: ...
@overload
def upper_limit(
    mean: ArrayInput, std: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def upper_limit(mean: object, std: object, **keywords: Unpack[_LimitKeywords[object]]) -> Any: ...
def upper_limit(
    mean: Values,
    std: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "classical",
) -> Values:
    r"""Compute the upper limit on the true mean.

    Parameters
    ----------
    mean : float or array_like
        The measured value.
    std : float or array_like
        Its standard deviation.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"classical", "feldman-cousins"}, default: "classical"
        "feldman-cousins" is for a mean that is known to be non-negative. It builds intervals only,
        so it reads the confidence as two-sided.

    Returns
    -------
    float or ndarray
        The limit.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The classical limit is :math:`x + S \sigma`, where :math:`S = \Phi^{-1}(1 - \alpha)` (eq. 5.16
    of [1]_).

    References
    ----------
    .. [1] M. Bonamente, *Statistics and Analysis of Scientific Data*, Springer, chapter 5.

    Examples
    --------
    >>> round(upper_limit(0.42, 0.07, level=0.9), 2)
    0.51
    """
    return call_function("gaussian.upper_limit", (mean, std), method, level, alpha, sigma)


@overload
def lower_limit(mean: Scalar, std: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]) -> float: ...
@overload
def lower_limit(
    mean: ArrayInput, std: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def lower_limit(mean: object, std: object, **keywords: Unpack[_LimitKeywords[object]]) -> Any: ...
def lower_limit(
    mean: Values,
    std: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "classical",
) -> Values:
    r"""Compute the lower limit on the true mean.

    Parameters
    ----------
    mean : float or array_like
        The measured value.
    std : float or array_like
        Its standard deviation.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"classical", "feldman-cousins"}, default: "classical"
        "feldman-cousins" is for a mean that is known to be non-negative. It builds intervals only,
        so it reads the confidence as two-sided.

    Returns
    -------
    float or ndarray
        The limit.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The classical limit is :math:`x - S \sigma`, where :math:`S = \Phi^{-1}(1 - \alpha)` [1]_.

    References
    ----------
    .. [1] M. Bonamente, *Statistics and Analysis of Scientific Data*, Springer, chapter 5.

    Examples
    --------
    >>> round(lower_limit(0.42, 0.07, level=0.9), 2)
    0.33
    """
    return call_function("gaussian.lower_limit", (mean, std), method, level, alpha, sigma)


@overload
def interval(
    mean: Scalar, std: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> Interval[float]: ...
@overload
def interval(
    mean: ArrayInput, std: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> Interval[FloatArray]: ...
@overload
def interval(
    mean: object, std: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Interval[Any]: ...
def interval(
    mean: Values,
    std: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "classical",
) -> Interval[Any]:
    r"""Compute a two-sided confidence interval for the true mean.

    Parameters
    ----------
    mean : float or array_like
        The measured value.
    std : float or array_like
        Its standard deviation.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : {"classical", "feldman-cousins"}, default: "classical"
        "feldman-cousins" is for a mean that is known to be non-negative. It builds intervals only,
        so it reads the confidence as two-sided.

    Returns
    -------
    Interval
        The named tuple (lower, upper).

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The classical interval is :math:`x \pm S \sigma`, where :math:`S = \Phi^{-1}(1 - \alpha / 2)`
    (eq. 5.15 of [1]_). "feldman-cousins" is that of section IV B of [2]_.

    References
    ----------
    .. [1] M. Bonamente, *Statistics and Analysis of Scientific Data*, Springer, chapter 5.
    .. [2] G. J. Feldman and R. D. Cousins, Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    >>> [round(end, 2) for end in interval(0.42, 0.07, level=0.9)]
    [0.3, 0.54]
    >>> [round(end, 2) for end in interval(-1.8, 1, level=0.9, method="feldman-cousins")]
    [0.0, 0.45]
    """
    return Interval(*call_function("gaussian.interval", (mean, std), method, level, alpha, sigma))


@overload
def z_at_fraction(fraction: Scalar) -> float: ...
@overload
def z_at_fraction(fraction: ArrayInput) -> FloatArray: ...
@overload
def z_at_fraction(fraction: object) -> Any: ...
def z_at_fraction(fraction: Values) -> Values:
    r"""Compute where the normal density has fallen to a fraction of its peak.

    Parameters
    ----------
    fraction : float or array_like
        The fraction, from 0 to 1.

    Returns
    -------
    float or ndarray
        The distance from the mean, in standard deviations.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`z = \sqrt{-2 \ln f}`, as in table A.1 of [1]_.

    References
    ----------
    .. [1] M. Bonamente, *Statistics and Analysis of Scientific Data*, Springer, chapter 5.

    Examples
    --------
    >>> round(z_at_fraction(0.5), 4)
    1.1774
    """
    return call_function("gaussian.z_at_fraction", (fraction,))


@overload
def within(z: Scalar) -> float: ...
@overload
def within(z: ArrayInput) -> FloatArray: ...
@overload
def within(z: object) -> Any: ...
def within(z: Values) -> Values:
    r"""Compute the normal probability between −z and z.

    Parameters
    ----------
    z : float or array_like
        The distance from the mean, in standard deviations: 0 or more.

    Returns
    -------
    float or ndarray
        The probability.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`\operatorname{erf}(z / \sqrt{2})` [1]_.

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 7.2.

    Examples
    --------
    >>> round(within(2), 7)
    0.9544997
    """
    return call_function("gaussian.within", (z,))


@overload
def below(z: Scalar) -> float: ...
@overload
def below(z: ArrayInput) -> FloatArray: ...
@overload
def below(z: object) -> Any: ...
def below(z: Values) -> Values:
    r"""Compute the normal probability below z.

    Parameters
    ----------
    z : float or array_like
        The distance from the mean, in standard deviations.

    Returns
    -------
    float or ndarray
        The probability.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`\Phi(z) = \operatorname{erfc}(-z / \sqrt{2}) / 2` [1]_.

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 7.2.

    Examples
    --------
    >>> round(below(1), 5)
    0.84134
    """
    return call_function("gaussian.below", (z,))


@overload
def from_mean(z: Scalar) -> float: ...
@overload
def from_mean(z: ArrayInput) -> FloatArray: ...
@overload
def from_mean(z: object) -> Any: ...
def from_mean(z: Values) -> Values:
    r"""Compute the normal probability between 0 and z.

    Parameters
    ----------
    z : float or array_like
        The distance from the mean, in standard deviations: 0 or more.

    Returns
    -------
    float or ndarray
        The probability.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`\operatorname{erf}(z / \sqrt{2}) / 2` [1]_.

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 7.2.

    Examples
    --------
    >>> round(from_mean(1), 5)
    0.34134
    """
    return call_function("gaussian.from_mean", (z,))
