"""Limits, significances and sensitivities for one count over a background.

The count `n_obs` is Poisson with mean ε s + b, where b is `background`, ε is `efficiency`, and the
signal s ≥ 0 is what the limits bound. Both b and ε may have an error.

Every argument broadcasts, and NaN or a masked value gives the same in that element alone.
"""

from __future__ import annotations

from collections.abc import Callable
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
    "Interval",
    "at_least",
    "at_most",
    "coverage",
    "detection_limit",
    "detection_threshold",
    "expected_significance",
    "expected_upper_limit",
    "interval",
    "lower_limit",
    "mean_upper_limit",
    "p_value",
    "posterior",
    "significance",
    "upper_limit",
    "weighted_interval",
]

type LimitMethod = Literal[
    "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn", "feldman-cousins"
]
type TestMethod = Literal["exact", "hybrid", "profile"]
type ErrorModel = Literal["gamma", "lognormal", "gaussian"]

if TYPE_CHECKING:
    from countlimits._poisson.posterior import Posterior

    class _CoverageKeywords[T](ConfidenceKeywords[T], total=False):
        method: LimitMethod

    class _LimitKeywords[T](_CoverageKeywords[T], total=False):
        background_error: T
        efficiency: T
        efficiency_error: T
        error_model: ErrorModel

    class _ExpectedLimitKeywords[T](_LimitKeywords[T], total=False):
        quantile: T

    class _ThresholdKeywords[T](ConfidenceKeywords[T], total=False):
        background_error: T

    class _DetectionLimitKeywords[T](_ThresholdKeywords[T], total=False):
        power: T


@overload
def upper_limit(
    n_obs: Scalar, background: Scalar = 0, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def upper_limit(
    n_obs: ArrayInput, background: ArrayInput = 0, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def upper_limit(
    n_obs: object, background: object = 0, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def upper_limit(
    n_obs: Values,
    background: Values = 0,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
    background_error: Values = 0,
    efficiency: Values = 1,
    efficiency_error: Values = 0,
    error_model: ErrorModel = "gamma",
) -> Values:
    r"""Compute the upper limit on the signal.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts, background included: integers from 0 to 1e12.
    background : float or array_like, default: 0
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : str, default: "cls"
        One of "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn" and
        "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    efficiency : float or array_like, default: 1
        The expected counts for a unit of signal, such as acceptance times luminosity.
    efficiency_error : float or array_like, default: 0
        The absolute error of `efficiency`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.

    Returns
    -------
    float or ndarray
        The limit. After a deficit, "classical", "gehrels" and "mid-p" can be negative, which marks
        an empty interval. With errors, it is infinite if it is never reached or if ε s exceeds
        1e100, or for "feldman-cousins" if its belt passes 1e12 counts.

    Raises
    ------
    ValueError
        If an argument is outside its range, or the method can't take the errors. The message gives
        its name, index and value.

    Notes
    -----
    The default method, CLs [1]_ [2]_, solves

    .. math:: P(N \le n; s) / P(N \le n; 0) = \alpha,

    which always has a positive root. "classical" [3]_ [4]_ leaves out the denominator.

    Errors are taken by "cls", "classical", "bayes", "profile" and "feldman-cousins". "profile"
    maximises the likelihood over the background and the efficiency, and the others average each
    probability over them. Counts then go to 1e7, or 1e3 for "feldman-cousins".

    References
    ----------
    .. [1] G. Zech, Nucl. Instrum. Meth. A 277, 608 (1989).
    .. [2] A. L. Read, J. Phys. G 28, 2693 (2002).
    .. [3] F. Garwood, Biometrika 28, 437 (1936).
    .. [4] R. D. Cousins and V. L. Highland, Nucl. Instrum. Meth. A 320, 331 (1992).

    Examples
    --------
    >>> round(upper_limit(8, background=9.8, level=0.99), 6)
    9.33916
    >>> upper_limit([0, 1, 2], level="90%").round(2)
    array([2.3 , 3.89, 5.32])
    >>> errors = {"background_error": 0.4, "efficiency": 0.85, "efficiency_error": 0.05}
    >>> round(upper_limit(3, 1.2, level=0.9, **errors), 6)
    6.617179
    """
    values = (n_obs, background, background_error, efficiency, efficiency_error)
    return call_function("poisson.upper_limit", values, method, level, alpha, sigma, (error_model,))


@overload
def lower_limit(
    n_obs: Scalar, background: Scalar = 0, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def lower_limit(
    n_obs: ArrayInput, background: ArrayInput = 0, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def lower_limit(
    n_obs: object, background: object = 0, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def lower_limit(
    n_obs: Values,
    background: Values = 0,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
    background_error: Values = 0,
    efficiency: Values = 1,
    efficiency_error: Values = 0,
    error_model: ErrorModel = "gamma",
) -> Values:
    r"""Compute the lower limit on the signal.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts, background included: integers from 0 to 1e12.
    background : float or array_like, default: 0
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : str, default: "cls"
        One of "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn" and
        "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    efficiency : float or array_like, default: 1
        The expected counts for a unit of signal, such as acceptance times luminosity.
    efficiency_error : float or array_like, default: 0
        The absolute error of `efficiency`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.

    Returns
    -------
    float or ndarray
        The limit, which is never below 0.

    Raises
    ------
    ValueError
        If an argument is outside its range, or the method can't take the errors. The message gives
        its name, index and value.

    Notes
    -----
    The default method solves [1]_

    .. math:: P(N \ge n; s) = \alpha,

    or gives 0 if the background alone has at least that probability.

    Errors are taken by "cls", "classical", "bayes", "profile" and "feldman-cousins". "profile"
    maximises the likelihood over the background and the efficiency, and the others average each
    probability over them. Counts then go to 1e7, or 1e3 for "feldman-cousins".

    References
    ----------
    .. [1] F. Garwood, Biometrika 28, 437 (1936).

    Examples
    --------
    >>> round(lower_limit(10, level=0.95), 3)
    5.425
    """
    values = (n_obs, background, background_error, efficiency, efficiency_error)
    return call_function("poisson.lower_limit", values, method, level, alpha, sigma, (error_model,))


@overload
def interval(
    n_obs: Scalar, background: Scalar = 0, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> Interval[float]: ...
@overload
def interval(
    n_obs: ArrayInput, background: ArrayInput = 0, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> Interval[FloatArray]: ...
@overload
def interval(
    n_obs: object, background: object = 0, **keywords: Unpack[_LimitKeywords[object]]
) -> Interval[Any]: ...
def interval(
    n_obs: Values,
    background: Values = 0,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
    background_error: Values = 0,
    efficiency: Values = 1,
    efficiency_error: Values = 0,
    error_model: ErrorModel = "gamma",
) -> Interval[Any]:
    r"""Compute a two-sided confidence interval for the signal.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts, background included: integers from 0 to 1e12.
    background : float or array_like, default: 0
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : str, default: "cls"
        One of "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn" and
        "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    efficiency : float or array_like, default: 1
        The expected counts for a unit of signal, such as acceptance times luminosity.
    efficiency_error : float or array_like, default: 0
        The absolute error of `efficiency`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.

    Returns
    -------
    Interval
        The named tuple (lower, upper).

    Raises
    ------
    ValueError
        If an argument is outside its range, or the method can't take the errors. The message gives
        its name, index and value.

    Notes
    -----
    Each end is the one-sided limit at :math:`\alpha / 2`, except for the shortest Bayesian
    interval, "kbn" [1]_, and the likelihood-ratio ordering of "feldman-cousins" [2]_.

    Errors are taken by "cls", "classical", "bayes", "profile" and "feldman-cousins". "profile"
    maximises the likelihood over the background and the efficiency, and the others average each
    probability over them. Counts then go to 1e7, or 1e3 for "feldman-cousins".

    References
    ----------
    .. [1] R. P. Kraft, D. N. Burrows and J. A. Nousek, ApJ 374, 344 (1991).
    .. [2] G. J. Feldman and R. D. Cousins, Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    >>> lower, upper = interval(9)
    >>> round(lower, 3), round(upper, 3)
    (6.057, 13.11)
    >>> round(interval(4, 3, level=0.9, method="feldman-cousins").upper, 2)
    5.6
    """
    values = (n_obs, background, background_error, efficiency, efficiency_error)
    return Interval(
        *call_function("poisson.interval", values, method, level, alpha, sigma, (error_model,))
    )


@overload
def at_most(n: Scalar, mean: Scalar, log: bool = False) -> float: ...
@overload
def at_most(n: ArrayInput, mean: ArrayInput, log: bool = False) -> FloatArray: ...
@overload
def at_most(n: object, mean: object, log: bool = False) -> Any: ...
def at_most(n: Values, mean: Values, log: bool = False) -> Values:
    r"""Compute the Poisson probability of `n` or fewer counts.

    Parameters
    ----------
    n : float or array_like
        The count: an integer from 0 to 1e12.
    mean : float or array_like
        The Poisson mean.
    log : bool, default: False
        Return the natural logarithm, which never underflows.

    Returns
    -------
    float or ndarray
        The probability, or its logarithm.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The sum is a regularised upper incomplete gamma function [1]_:

    .. math:: P(N \le n) = \sum_{k=0}^n \frac{\mu^k e^{-\mu}}{k!} = Q(n + 1, \mu).

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 8.4.

    Examples
    --------
    >>> round(at_most(5, 1000, log=True), 6)
    -970.243708
    """
    return call_function("poisson.at_most", (n, mean), options=(log,))


@overload
def at_least(n: Scalar, mean: Scalar, log: bool = False) -> float: ...
@overload
def at_least(n: ArrayInput, mean: ArrayInput, log: bool = False) -> FloatArray: ...
@overload
def at_least(n: object, mean: object, log: bool = False) -> Any: ...
def at_least(n: Values, mean: Values, log: bool = False) -> Values:
    r"""Compute the Poisson probability of `n` or more counts.

    Parameters
    ----------
    n : float or array_like
        The count: an integer from 0 to 1e12.
    mean : float or array_like
        The Poisson mean.
    log : bool, default: False
        Return the natural logarithm, which never underflows.

    Returns
    -------
    float or ndarray
        The probability, or its logarithm.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The sum is a regularised lower incomplete gamma function [1]_:

    .. math:: P(N \ge n) = \sum_{k=n}^\infty \frac{\mu^k e^{-\mu}}{k!} = P(n, \mu).

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 8.4.

    Examples
    --------
    >>> round(at_least(1, 2.0), 6)
    0.864665
    """
    return call_function("poisson.at_least", (n, mean), options=(log,))


@overload
def p_value(
    n_obs: Scalar,
    background: Scalar,
    *,
    background_error: Scalar = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> float: ...
@overload
def p_value(
    n_obs: ArrayInput,
    background: ArrayInput,
    *,
    background_error: ArrayInput = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> FloatArray: ...
@overload
def p_value(
    n_obs: object,
    background: object,
    *,
    background_error: object = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> Any: ...
def p_value(
    n_obs: Values,
    background: Values,
    *,
    background_error: Values = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> Values:
    r"""Compute the probability that the background alone gives `n_obs` or more counts.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts, background included: integers from 0 to 1e12.
    background : float or array_like
        The expected background counts.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.
    method : {"exact", "hybrid", "profile"}, default: "exact"
        With a background error e, "exact" is the on/off test for (b / e)² off counts, whatever the
        error model. "hybrid" averages the Poisson tail over the background. "profile" is the signed
        root of the likelihood-ratio statistic. With no error, the first two are the Poisson tail.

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
    For a known background it is :math:`P(N \ge n; b)`. The methods for a background with an error
    are compared in [1]_.

    References
    ----------
    .. [1] R. D. Cousins, J. T. Linnemann and J. Tucker, Nucl. Instrum. Meth. A 595, 480 (2008).

    Examples
    --------
    >>> round(p_value(19, 9.8), 5)
    0.00588
    """
    return call_function(
        "poisson.p_value", (n_obs, background, background_error), method, options=(error_model,)
    )


@overload
def significance(
    n_obs: Scalar,
    background: Scalar,
    *,
    background_error: Scalar = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> float: ...
@overload
def significance(
    n_obs: ArrayInput,
    background: ArrayInput,
    *,
    background_error: ArrayInput = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> FloatArray: ...
@overload
def significance(
    n_obs: object,
    background: object,
    *,
    background_error: object = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> Any: ...
def significance(
    n_obs: Values,
    background: Values,
    *,
    background_error: Values = 0,
    error_model: ErrorModel = "gamma",
    method: TestMethod = "exact",
) -> Values:
    r"""Compute the one-sided significance of an excess, in standard deviations.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts, background included: integers from 0 to 1e12.
    background : float or array_like
        The expected background counts.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.
    method : {"exact", "hybrid", "profile"}, default: "exact"
        With a background error e, "exact" is the on/off test for (b / e)² off counts, whatever the
        error model. "hybrid" averages the Poisson tail over the background. "profile" is the signed
        root of the likelihood-ratio statistic. With no error, the first two are the Poisson tail.

    Returns
    -------
    float or ndarray
        The significance, which is negative for a deficit. It is +∞ for counts with no background,
        and except for "profile" −∞ with no counts.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`Z = \Phi^{-1}(1 - p)` for the p of `p_value`, computed in logarithms so that it
    never underflows. With a background error, "exact" is the :math:`Z_\mathrm{Bi}` of [1]_, and
    "hybrid" with Gaussian errors is its :math:`Z_\mathrm{N}`.

    References
    ----------
    .. [1] R. D. Cousins, J. T. Linnemann and J. Tucker, Nucl. Instrum. Meth. A 595, 480 (2008).

    Examples
    --------
    >>> round(significance(3, 0.5), 4)
    2.1866
    >>> round(significance(150, 100, background_error=10), 5)
    3.10804
    """
    return call_function(
        "poisson.significance",
        (n_obs, background, background_error),
        method,
        options=(error_model,),
    )


@overload
def expected_significance(
    signal: Scalar,
    background: Scalar,
    *,
    background_error: Scalar = 0,
    error_model: ErrorModel = "gamma",
) -> float: ...
@overload
def expected_significance(
    signal: ArrayInput,
    background: ArrayInput,
    *,
    background_error: ArrayInput = 0,
    error_model: ErrorModel = "gamma",
) -> FloatArray: ...
@overload
def expected_significance(
    signal: object,
    background: object,
    *,
    background_error: object = 0,
    error_model: ErrorModel = "gamma",
) -> Any: ...
def expected_significance(
    signal: Values,
    background: Values,
    *,
    background_error: Values = 0,
    error_model: ErrorModel = "gamma",
) -> Values:
    r"""Compute the median significance that a signal would have.

    Parameters
    ----------
    signal : float or array_like
        The expected signal counts.
    background : float or array_like
        The expected background counts.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.

    Returns
    -------
    float or ndarray
        The one-sided significance, in standard deviations.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the "profile" significance of the Asimov count :math:`n = s + b` [1]_. For a known
    background,

    .. math:: Z = \sqrt{2 \left( (s + b) \ln(1 + s / b) - s \right)}.

    References
    ----------
    .. [1] G. Cowan, K. Cranmer, E. Gross and O. Vitells, Eur. Phys. J. C 71, 1554 (2011).

    Examples
    --------
    >>> round(expected_significance(10, 20), 4)
    2.0804
    """
    return call_function(
        "poisson.expected_significance",
        (signal, background, background_error),
        options=(error_model,),
    )


def posterior(
    n_obs: Values, background: Values = 0, prior: str | Callable[[float], float] | Any = "flat"
) -> Posterior:
    r"""Return the posterior distribution of the source mean.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts, background included: integers from 0 to 1e12.
    background : float or array_like, default: 0
        The expected background counts.
    prior : {"flat", "jeffreys"}, callable or distribution, default: "flat"
        A function gives the prior density at s ≥ 0, up to a factor. A continuous SciPy distribution
        must have its parameters set. Either is integrated numerically, and takes one count and one
        background.

    Returns
    -------
    Posterior
        It has `mean`, `mode`, `pdf(s)`, `cdf(s)` and `quantile(probability)`.

    Raises
    ------
    ValueError
        If an argument is outside its range, or the prior can't be normalised.

    Notes
    -----
    For a prior :math:`\pi`, the density at :math:`s \ge 0` is (eq. 5.26 of [1]_)

    .. math:: p(s) \propto \pi(s) \, (s + b)^n e^{-(s + b)}.

    References
    ----------
    .. [1] M. Bonamente, *Statistics and Analysis of Scientific Data*, Springer, chapter 5.

    Examples
    --------
    >>> round(posterior(3).mean, 9), round(posterior(8, 9.8).quantile(0.99), 5)
    (4.0, 9.33916)
    """
    from countlimits._poisson.posterior import create_posterior

    return create_posterior(n_obs, background, prior)


@overload
def detection_threshold(
    background: Scalar, **keywords: Unpack[_ThresholdKeywords[Scalar]]
) -> float: ...
@overload
def detection_threshold(
    background: ArrayInput, **keywords: Unpack[_ThresholdKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def detection_threshold(
    background: object, **keywords: Unpack[_ThresholdKeywords[object]]
) -> Any: ...
def detection_threshold(
    background: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    background_error: Values = 0,
) -> Values:
    r"""Compute the least count that is a detection.

    Parameters
    ----------
    background : float or array_like
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    background_error : float or array_like, default: 0
        The absolute error of `background`.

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
    It is the least n with :math:`P(N \ge n; b) \le \alpha` [1]_. With a background error, the
    probability is the "exact" `p_value`.

    References
    ----------
    .. [1] V. L. Kashyap et al., ApJ 719, 900 (2010).

    Examples
    --------
    >>> detection_threshold(9.8, level=0.99)
    19.0
    """
    return call_function(
        "poisson.detection_threshold", (background, background_error), None, level, alpha, sigma
    )


@overload
def detection_limit(
    background: Scalar, **keywords: Unpack[_DetectionLimitKeywords[Scalar]]
) -> float: ...
@overload
def detection_limit(
    background: ArrayInput, **keywords: Unpack[_DetectionLimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def detection_limit(
    background: object, **keywords: Unpack[_DetectionLimitKeywords[object]]
) -> Any: ...
def detection_limit(
    background: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    power: Values = 0.5,
    background_error: Values = 0,
) -> Values:
    r"""Compute the least source mean that is detected with a given probability.

    Parameters
    ----------
    background : float or array_like
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    power : float or array_like, default: 0.5
        The probability of reaching `detection_threshold`.
    background_error : float or array_like, default: 0
        The absolute error of `background`.

    Returns
    -------
    float or ndarray
        The source mean, in counts.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    For the threshold :math:`n^*`, it solves :math:`P(N \ge n^*; s + b) = \mathrm{power}` [1]_. With
    a background error e, it is `countlimits.onoff.detection_limit` for (b / e)² off counts at the
    ratio e² / b.

    References
    ----------
    .. [1] V. L. Kashyap et al., ApJ 719, 900 (2010).

    Examples
    --------
    >>> round(detection_limit(9.8, level=0.99, power=0.9), 3)
    14.956
    """
    return call_function(
        "poisson.detection_limit", (background, power, background_error), None, level, alpha, sigma
    )


@overload
def expected_upper_limit(
    background: Scalar, **keywords: Unpack[_ExpectedLimitKeywords[Scalar]]
) -> float: ...
@overload
def expected_upper_limit(
    background: ArrayInput, **keywords: Unpack[_ExpectedLimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def expected_upper_limit(
    background: object, **keywords: Unpack[_ExpectedLimitKeywords[object]]
) -> Any: ...
def expected_upper_limit(
    background: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
    quantile: Values = 0.5,
    background_error: Values = 0,
    efficiency: Values = 1,
    efficiency_error: Values = 0,
    error_model: ErrorModel = "gamma",
) -> Values:
    r"""Compute the median upper limit when there is no signal, or another quantile.

    Parameters
    ----------
    background : float or array_like
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : str, default: "cls"
        One of "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn" and
        "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.
    quantile : float or array_like, default: 0.5
        The quantile. 0.16 and 0.84 give the ±1σ band.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    efficiency : float or array_like, default: 1
        The expected counts for a unit of signal, such as acceptance times luminosity.
    efficiency_error : float or array_like, default: 0
        The absolute error of `efficiency`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.

    Returns
    -------
    float or ndarray
        The limit.

    Raises
    ------
    ValueError
        If an argument is outside its range, or the method can't take the errors. The message gives
        its name, index and value.

    Notes
    -----
    It is `upper_limit` at the least count n with :math:`P(N \le n; 0) \ge \mathrm{quantile}`, where
    the probability is averaged over the background's error. These are the bands of a search plot
    [1]_.

    References
    ----------
    .. [1] A. L. Read, J. Phys. G 28, 2693 (2002).

    Examples
    --------
    >>> expected_upper_limit(3.0, level=0.95, quantile=[0.16, 0.5, 0.84]).round(2)
    array([3.64, 5.4 , 7.66])
    """
    values = (background, quantile, background_error, efficiency, efficiency_error)
    return call_function(
        "poisson.expected_upper_limit", values, method, level, alpha, sigma, (error_model,)
    )


@overload
def mean_upper_limit(background: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]) -> float: ...
@overload
def mean_upper_limit(
    background: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def mean_upper_limit(background: object, **keywords: Unpack[_LimitKeywords[object]]) -> Any: ...
def mean_upper_limit(
    background: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
    background_error: Values = 0,
    efficiency: Values = 1,
    efficiency_error: Values = 0,
    error_model: ErrorModel = "gamma",
) -> Values:
    r"""Compute the mean upper limit when there is no signal.

    Parameters
    ----------
    background : float or array_like
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : str, default: "cls"
        One of "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn" and
        "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.
    background_error : float or array_like, default: 0
        The absolute error of `background`.
    efficiency : float or array_like, default: 1
        The expected counts for a unit of signal, such as acceptance times luminosity.
    efficiency_error : float or array_like, default: 0
        The absolute error of `efficiency`.
    error_model : {"gamma", "lognormal", "gaussian"}, default: "gamma"
        The distribution of a quantity that has an error. A Gaussian is truncated at 0.

    Returns
    -------
    float or ndarray
        The mean, which Feldman and Cousins [1]_ call the sensitivity.

    Raises
    ------
    ValueError
        If an argument is outside its range, or the method can't take the errors. The message gives
        its name, index and value.

    Notes
    -----
    For the limit :math:`u(n)`, it is :math:`\sum_n P(N = n; 0) \, u(n)`. The sum has about 19 terms
    for each standard deviation of the count. Where they are smooth, it is extrapolated from a
    sample. Otherwise, as for ``feldman-cousins``, its cost grows with the background and its error.

    References
    ----------
    .. [1] G. J. Feldman and R. D. Cousins, Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    >>> round(mean_upper_limit(3.0, level=0.9, method="feldman-cousins"), 2)
    4.42
    """
    values = (background, background_error, efficiency, efficiency_error)
    return call_function(
        "poisson.mean_upper_limit", values, method, level, alpha, sigma, (error_model,)
    )


@overload
def coverage(
    signal: Scalar, background: Scalar = 0, **keywords: Unpack[_CoverageKeywords[Scalar]]
) -> float: ...
@overload
def coverage(
    signal: ArrayInput,
    background: ArrayInput = 0,
    **keywords: Unpack[_CoverageKeywords[ArrayInput]],
) -> FloatArray: ...
@overload
def coverage(
    signal: object, background: object = 0, **keywords: Unpack[_CoverageKeywords[object]]
) -> Any: ...
def coverage(
    signal: Values,
    background: Values = 0,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "cls",
) -> Values:
    """Compute the exact probability that `interval` contains the true source mean.

    Parameters
    ----------
    signal : float or array_like
        The true source mean.
    background : float or array_like, default: 0
        The expected background counts.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : str, default: "cls"
        One of "cls", "classical", "gehrels", "bayes", "jeffreys", "mid-p", "profile", "kbn" and
        "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.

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
    It is the sum of :math:`P(N = n; s + b)` over the counts n whose interval contains s, ends
    included [1]_.

    References
    ----------
    .. [1] G. J. Feldman and R. D. Cousins, Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    >>> round(coverage(2.5, level=0.9), 4)
    0.958
    """
    return call_function("poisson.coverage", (signal, background), method, level, alpha, sigma)


@overload
def weighted_interval(
    sum_w: Scalar,
    sum_w2: Scalar,
    *,
    level: Scalar | str | None = None,
    alpha: Scalar | str | None = None,
    sigma: Scalar | None = None,
    empty_scale: Scalar | None = None,
    axis: int = -1,
) -> Interval[float]: ...
@overload
def weighted_interval(
    sum_w: ArrayInput,
    sum_w2: ArrayInput,
    *,
    level: ArrayInput | str | None = None,
    alpha: ArrayInput | str | None = None,
    sigma: ArrayInput | None = None,
    empty_scale: ArrayInput | None = None,
    axis: int = -1,
) -> Interval[FloatArray]: ...
@overload
def weighted_interval(
    sum_w: object,
    sum_w2: object,
    *,
    level: object = None,
    alpha: object = None,
    sigma: object = None,
    empty_scale: object = None,
    axis: int = -1,
) -> Interval[Any]: ...
def weighted_interval(
    sum_w: Values,
    sum_w2: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    empty_scale: Values = None,
    axis: int = -1,
) -> Interval[Any]:
    r"""Compute error bars for the bins of a weighted histogram.

    Parameters
    ----------
    sum_w : float or array_like
        The sum of the weights in each bin.
    sum_w2 : float or array_like
        The sum of their squares.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    empty_scale : float or array_like, default: None
        The weight that an event in an empty bin would have had. By default it is the scale of the
        nearest bin of positive weights along `axis`, and the larger of two that are equally near.
    axis : int, default: -1
        The axis of the result along which the bins lie.

    Returns
    -------
    Interval
        The named tuple (lower, upper).

    Raises
    ------
    ValueError
        If an argument is outside its range, `sum_w2` is 0 but `sum_w` is not, or an empty bin has
        neither a neighbour of positive weights nor an `empty_scale`.

    Notes
    -----
    Each bin is taken as the Poisson count :math:`(\sum w)^2 / \sum w^2`, scaled by :math:`\sum w^2
    / \sum w` [1]_. With unit weights this is the classical interval.

    Positive weights give ``sum_w2 <= sum_w**2``. Where `sum_w2` exceeds that, or `sum_w` is
    negative, the bin has a negative weight. Its interval is then the Gaussian :math:`\sum w \pm z
    \sqrt{\sum w^2}`, whose ends may be negative.

    References
    ----------
    .. [1] G. Bohm and G. Zech, Nucl. Instrum. Meth. A 748, 1 (2014).

    Examples
    --------
    >>> weighted_interval([4, 0, 0, 9], [8, 0, 0, 9]).upper.round(2)
    array([ 9.28,  3.68,  1.84, 13.11])
    """
    from countlimits._poisson.weighted import compute_weighted_interval

    ends = compute_weighted_interval(sum_w, sum_w2, level, alpha, sigma, empty_scale, axis)
    return Interval(*ends)
