"""Significances, limits and sensitivities when the background is measured too.

`n_on` is Poisson with mean s + b, and `n_off` with mean b / `ratio`, so the background is
estimated as `ratio` × `n_off`. In the formulas, P averages over the flat-prior posterior of b,
which makes the background's counts in the on region negative binomial.

Every argument broadcasts, and NaN or a masked value gives the same in that element alone.
"""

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
    "detection_limit",
    "detection_threshold",
    "expected_upper_limit",
    "interval",
    "lower_limit",
    "p_value",
    "required_excess",
    "significance",
    "upper_limit",
]

type LimitMethod = Literal["cls", "bayes", "profile", "kbn"]
type TestMethod = Literal["exact", "li-ma"]

if TYPE_CHECKING:

    class _LimitKeywords[T](ConfidenceKeywords[T], total=False):
        method: LimitMethod

    class _ExpectedLimitKeywords[T](_LimitKeywords[T], total=False):
        quantile: T

    class _ThresholdKeywords[T](ConfidenceKeywords[T], total=False):
        method: TestMethod

    class _DetectionLimitKeywords[T](ConfidenceKeywords[T], total=False):
        power: T


@overload
def significance(
    n_on: Scalar, n_off: Scalar, ratio: Scalar, method: TestMethod = "exact"
) -> float: ...
@overload
def significance(
    n_on: ArrayInput, n_off: ArrayInput, ratio: ArrayInput, method: TestMethod = "exact"
) -> FloatArray: ...
@overload
def significance(
    n_on: object, n_off: object, ratio: object, method: TestMethod = "exact"
) -> Any: ...
def significance(
    n_on: Values, n_off: Values, ratio: Values, method: TestMethod = "exact"
) -> Values:
    r"""Compute the one-sided significance of the excess, in standard deviations.

    Parameters
    ----------
    n_on : float or array_like
        The counts in the on region, source and background: integers up to 1e7, or 1e12 for
        "profile" and the tests.
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    method : {"exact", "li-ma"}, default: "exact"
        The binomial test, or Li and Ma's likelihood ratio.

    Returns
    -------
    float or ndarray
        The significance, which is negative for a deficit. "exact" is −∞ with no on counts.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`\Phi^{-1}(1 - p)` for the p of `p_value` [1]_, computed in logarithms so that it
    never underflows. "li-ma" is eq. 17 of [2]_, with the sign of the excess.

    References
    ----------
    .. [1] D. E. Alexandreas et al., Nucl. Instrum. Meth. A 328, 570 (1993).
    .. [2] T.-P. Li and Y.-Q. Ma, ApJ 272, 317 (1983).

    Examples
    --------
    >>> round(significance(300, 100, 1), 6)
    10.173947
    >>> round(significance(5, 0, 0.2, method="li-ma"), 5)
    4.23292
    """
    return call_function("onoff.significance", (n_on, n_off, ratio), method)


@overload
def p_value(n_on: Scalar, n_off: Scalar, ratio: Scalar, method: TestMethod = "exact") -> float: ...
@overload
def p_value(
    n_on: ArrayInput, n_off: ArrayInput, ratio: ArrayInput, method: TestMethod = "exact"
) -> FloatArray: ...
@overload
def p_value(n_on: object, n_off: object, ratio: object, method: TestMethod = "exact") -> Any: ...
def p_value(n_on: Values, n_off: Values, ratio: Values, method: TestMethod = "exact") -> Values:
    r"""Compute the probability of such an excess when there is no source.

    Parameters
    ----------
    n_on : float or array_like
        The counts in the on region, source and background: integers up to 1e7, or 1e12 for
        "profile" and the tests.
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    method : {"exact", "li-ma"}, default: "exact"
        The binomial test, or Li and Ma's likelihood ratio.

    Returns
    -------
    float or ndarray
        The one-sided p-value.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    For the ratio r, "exact" is the regularised incomplete beta function [1]_

    .. math:: p = I_{r / (1 + r)}(n_\mathrm{on}, n_\mathrm{off} + 1),

    which is the probability that so many of all the counts fall in the on region.

    References
    ----------
    .. [1] D. E. Alexandreas et al., Nucl. Instrum. Meth. A 328, 570 (1993).

    Examples
    --------
    >>> round(p_value(3, 0, 1), 9)
    0.125
    """
    return call_function("onoff.p_value", (n_on, n_off, ratio), method)


@overload
def upper_limit(
    n_on: Scalar, n_off: Scalar, ratio: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def upper_limit(
    n_on: ArrayInput,
    n_off: ArrayInput,
    ratio: ArrayInput,
    **keywords: Unpack[_LimitKeywords[ArrayInput]],
) -> FloatArray: ...
@overload
def upper_limit(
    n_on: object, n_off: object, ratio: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def upper_limit(
    n_on: Values,
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
) -> Values:
    r"""Compute the upper limit on the source mean in the on region.

    Parameters
    ----------
    n_on : float or array_like
        The counts in the on region, source and background: integers up to 1e7, or 1e12 for
        "profile" and the tests.
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"cls", "bayes", "profile", "kbn"}, default: "cls"
        "bayes" has flat priors on the source and the background, and "cls" shares its upper limit.
        "profile" is the profile likelihood, with the best fit held to s ≥ 0. "kbn" is the shortest
        interval of the "bayes" posterior, so it reads the confidence as two-sided.

    Returns
    -------
    float or ndarray
        The limit, which is always positive.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The default method [1]_ solves

    .. math:: P(N \le n_\mathrm{on}; s) / P(N \le n_\mathrm{on}; 0) = \alpha,

    which is also the Bayesian limit [2]_. "profile" is that of [3]_.

    References
    ----------
    .. [1] G. Zech, Nucl. Instrum. Meth. A 277, 608 (1989).
    .. [2] T. J. Loredo, in *Statistical Challenges in Modern Astronomy*, 275 (1992).
    .. [3] W. A. Rolke, A. M. López and J. Conrad, Nucl. Instrum. Meth. A 551, 493 (2005).

    Examples
    --------
    >>> round(upper_limit(14, 2, 0.127, level=0.99), 4)
    25.0756
    """
    return call_function("onoff.upper_limit", (n_on, n_off, ratio), method, level, alpha, sigma)


@overload
def lower_limit(
    n_on: Scalar, n_off: Scalar, ratio: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def lower_limit(
    n_on: ArrayInput,
    n_off: ArrayInput,
    ratio: ArrayInput,
    **keywords: Unpack[_LimitKeywords[ArrayInput]],
) -> FloatArray: ...
@overload
def lower_limit(
    n_on: object, n_off: object, ratio: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def lower_limit(
    n_on: Values,
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
) -> Values:
    r"""Compute the lower limit on the source mean in the on region.

    Parameters
    ----------
    n_on : float or array_like
        The counts in the on region, source and background: integers up to 1e7, or 1e12 for
        "profile" and the tests.
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"cls", "bayes", "profile", "kbn"}, default: "cls"
        "bayes" has flat priors on the source and the background, and "cls" shares its upper limit.
        "profile" is the profile likelihood, with the best fit held to s ≥ 0. "kbn" is the shortest
        interval of the "bayes" posterior, so it reads the confidence as two-sided.

    Returns
    -------
    float or ndarray
        The limit, which is never below 0.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The default method solves :math:`P(N \ge n_\mathrm{on}; s) = \alpha`, or gives 0. So it is
    positive exactly when the "exact" `significance` [1]_ exceeds the confidence. The "bayes" limit
    is positive for any data, and is no evidence of a source.

    References
    ----------
    .. [1] D. E. Alexandreas et al., Nucl. Instrum. Meth. A 328, 570 (1993).

    Examples
    --------
    >>> lower_limit(3, 40, 0.1, level=0.95)
    0.0
    >>> round(lower_limit(20, 80, 0.1, level=0.95), 6)
    4.979492
    """
    return call_function("onoff.lower_limit", (n_on, n_off, ratio), method, level, alpha, sigma)


@overload
def interval(
    n_on: Scalar, n_off: Scalar, ratio: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> Interval[float]: ...
@overload
def interval(
    n_on: ArrayInput,
    n_off: ArrayInput,
    ratio: ArrayInput,
    **keywords: Unpack[_LimitKeywords[ArrayInput]],
) -> Interval[FloatArray]: ...
@overload
def interval(
    n_on: object, n_off: object, ratio: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Interval[Any]: ...
def interval(
    n_on: Values,
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
) -> Interval[Any]:
    r"""Compute a two-sided confidence interval for the source mean in the on region.

    Parameters
    ----------
    n_on : float or array_like
        The counts in the on region, source and background: integers up to 1e7, or 1e12 for
        "profile" and the tests.
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : {"cls", "bayes", "profile", "kbn"}, default: "cls"
        "bayes" has flat priors on the source and the background, and "cls" shares its upper limit.
        "profile" is the profile likelihood, with the best fit held to s ≥ 0. "kbn" is the shortest
        interval of the "bayes" posterior, so it reads the confidence as two-sided.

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
    Each end is the one-sided limit at :math:`\alpha / 2`, except for "kbn", whose ends have equal
    posterior density or start at 0 [1]_.

    References
    ----------
    .. [1] R. P. Kraft, D. N. Burrows and J. A. Nousek, ApJ 374, 344 (1991).

    Examples
    --------
    >>> [round(end, 2) for end in interval(0, 50, 0.1)]
    [0.0, 1.84]
    >>> [round(end, 3) for end in interval(12, 30, 0.1, level=0.9, method="kbn")]
    [3.964, 15.67]
    """
    return Interval(
        *call_function("onoff.interval", (n_on, n_off, ratio), method, level, alpha, sigma)
    )


@overload
def detection_threshold(
    n_off: Scalar, ratio: Scalar, **keywords: Unpack[_ThresholdKeywords[Scalar]]
) -> float: ...
@overload
def detection_threshold(
    n_off: ArrayInput, ratio: ArrayInput, **keywords: Unpack[_ThresholdKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def detection_threshold(
    n_off: object, ratio: object, **keywords: Unpack[_ThresholdKeywords[object]]
) -> Any: ...
def detection_threshold(
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: TestMethod = "exact",
) -> Values:
    r"""Compute the least on count that is a detection.

    Parameters
    ----------
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"exact", "li-ma"}, default: "exact"
        The binomial test, or Li and Ma's likelihood ratio.

    Returns
    -------
    float or ndarray
        The count, as a float.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the least :math:`n_\mathrm{on}` whose `p_value` is at most :math:`\alpha` [1]_.

    References
    ----------
    .. [1] V. L. Kashyap et al., ApJ 719, 900 (2010).

    Examples
    --------
    >>> detection_threshold(5, 1 / 4.065, alpha=0.1)
    4.0
    """
    return call_function("onoff.detection_threshold", (n_off, ratio), method, level, alpha, sigma)


@overload
def detection_limit(
    n_off: Scalar, ratio: Scalar, **keywords: Unpack[_DetectionLimitKeywords[Scalar]]
) -> float: ...
@overload
def detection_limit(
    n_off: ArrayInput, ratio: ArrayInput, **keywords: Unpack[_DetectionLimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def detection_limit(
    n_off: object, ratio: object, **keywords: Unpack[_DetectionLimitKeywords[object]]
) -> Any: ...
def detection_limit(
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    power: Values = 0.5,
) -> Values:
    r"""Compute the least source mean that is detected with a given probability.

    Parameters
    ----------
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    power : float or array_like, default: 0.5
        The probability of reaching `detection_threshold`.

    Returns
    -------
    float or ndarray
        The source mean, in counts in the on region.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    For the "exact" threshold :math:`n^*`, it solves :math:`P(N \ge n^*; s) = \mathrm{power}` [1]_.
    The ratio goes to 1e4, and the background to 1e7 counts.

    References
    ----------
    .. [1] V. L. Kashyap et al., ApJ 719, 900 (2010).

    Examples
    --------
    >>> round(detection_limit(5, 1 / 4.065, alpha=0.1), 6)
    2.231556
    """
    return call_function("onoff.detection_limit", (n_off, ratio, power), None, level, alpha, sigma)


@overload
def required_excess(
    n_off: Scalar, ratio: Scalar, **keywords: Unpack[ConfidenceKeywords[Scalar]]
) -> float: ...
@overload
def required_excess(
    n_off: ArrayInput, ratio: ArrayInput, **keywords: Unpack[ConfidenceKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def required_excess(
    n_off: object, ratio: object, **keywords: Unpack[ConfidenceKeywords[object]]
) -> Any: ...
def required_excess(
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
) -> Values:
    r"""Compute the excess at which Li and Ma's significance reaches a confidence.

    Parameters
    ----------
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).

    Returns
    -------
    float or ndarray
        The excess over `ratio` × `n_off`, which need not be an integer.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the x at which eq. 17 of [1]_ equals S, for :math:`n_\mathrm{on} = r \, n_\mathrm{off} +
    x`. Gamma-ray sensitivities are quoted this way.

    References
    ----------
    .. [1] T.-P. Li and Y.-Q. Ma, ApJ 272, 317 (1983).

    Examples
    --------
    >>> round(required_excess(10, 0.1, sigma=5), 5)
    9.82966
    """
    return call_function("onoff.required_excess", (n_off, ratio), None, level, alpha, sigma)


@overload
def expected_upper_limit(
    n_off: Scalar, ratio: Scalar, **keywords: Unpack[_ExpectedLimitKeywords[Scalar]]
) -> float: ...
@overload
def expected_upper_limit(
    n_off: ArrayInput, ratio: ArrayInput, **keywords: Unpack[_ExpectedLimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def expected_upper_limit(
    n_off: object, ratio: object, **keywords: Unpack[_ExpectedLimitKeywords[object]]
) -> Any: ...
def expected_upper_limit(
    n_off: Values,
    ratio: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
    quantile: Values = 0.5,
) -> Values:
    r"""Compute the median upper limit when there is no source, or another quantile.

    Parameters
    ----------
    n_off : float or array_like
        The counts in the off region, which holds background alone. They may be fractional.
    ratio : float or array_like
        The on exposure over the off exposure, which Li and Ma call α.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"cls", "bayes", "profile", "kbn"}, default: "cls"
        "bayes" has flat priors on the source and the background, and "cls" shares its upper limit.
        "profile" is the profile likelihood, with the best fit held to s ≥ 0. "kbn" is the shortest
        interval of the "bayes" posterior, so it reads the confidence as two-sided.
    quantile : float or array_like, default: 0.5
        The quantile. 0.16 and 0.84 give the ±1σ band.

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
    It is `upper_limit` at the least count n with :math:`P(N \le n; 0) \ge \mathrm{quantile}` [1]_.
    The ratio goes to 1e4, and the background to 1e7 counts.

    References
    ----------
    .. [1] A. L. Read, J. Phys. G 28, 2693 (2002).

    Examples
    --------
    >>> expected_upper_limit(30, 0.1, level=0.95) == upper_limit(3, 30, 0.1, level=0.95)
    True
    """
    return call_function(
        "onoff.expected_upper_limit", (n_off, ratio, quantile), method, level, alpha, sigma
    )
