"""Limits on a probability, such as an efficiency, from a number of successes in a number of trials.

Every method gives a lower end of 0 with no successes, and an upper end of 1 with no failures.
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

__all__ = ["Interval", "coverage", "interval", "lower_limit", "upper_limit"]

type LimitMethod = Literal[
    "clopper-pearson",
    "mid-p",
    "wilson",
    "agresti-coull",
    "jeffreys",
    "bayes",
    "blaker",
    "feldman-cousins",
]

if TYPE_CHECKING:

    class _LimitKeywords[T](ConfidenceKeywords[T], total=False):
        method: LimitMethod


@overload
def upper_limit(
    successes: Scalar, trials: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def upper_limit(
    successes: ArrayInput, trials: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def upper_limit(
    successes: object, trials: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def upper_limit(
    successes: Values,
    trials: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "clopper-pearson",
) -> Values:
    r"""Compute the upper limit on the probability of success.

    Parameters
    ----------
    successes : float or array_like
        The number of successes: an integer from 0 to `trials`.
    trials : float or array_like
        The number of trials: an integer up to 1e12, or 1e6 for "blaker" and "feldman-cousins".
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : str, default: "clopper-pearson"
        One of "clopper-pearson", "mid-p", "wilson", "agresti-coull", "jeffreys", "bayes", "blaker"
        and "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.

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
    For x successes in n trials, the default method [1]_ solves :math:`P(X \le x; p) = \alpha`,
    which makes p a quantile of the beta distribution with the shapes x + 1 and n − x.

    References
    ----------
    .. [1] C. J. Clopper and E. S. Pearson, Biometrika 26, 404 (1934).

    Examples
    --------
    >>> round(upper_limit(0, 300, level=0.95), 6)
    0.009936
    """
    return call_function("binomial.upper_limit", (successes, trials), method, level, alpha, sigma)


@overload
def lower_limit(
    successes: Scalar, trials: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def lower_limit(
    successes: ArrayInput, trials: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def lower_limit(
    successes: object, trials: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def lower_limit(
    successes: Values,
    trials: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "clopper-pearson",
) -> Values:
    r"""Compute the lower limit on the probability of success.

    Parameters
    ----------
    successes : float or array_like
        The number of successes: an integer from 0 to `trials`.
    trials : float or array_like
        The number of trials: an integer up to 1e12, or 1e6 for "blaker" and "feldman-cousins".
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : str, default: "clopper-pearson"
        One of "clopper-pearson", "mid-p", "wilson", "agresti-coull", "jeffreys", "bayes", "blaker"
        and "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.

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
    For x successes in n trials, the default method [1]_ solves :math:`P(X \ge x; p) = \alpha`,
    which makes p a quantile of the beta distribution with the shapes x and n − x + 1.

    References
    ----------
    .. [1] C. J. Clopper and E. S. Pearson, Biometrika 26, 404 (1934).

    Examples
    --------
    >>> round(lower_limit(59, 59, level=0.95), 4)
    0.9505
    """
    return call_function("binomial.lower_limit", (successes, trials), method, level, alpha, sigma)


@overload
def interval(
    successes: Scalar, trials: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> Interval[float]: ...
@overload
def interval(
    successes: ArrayInput, trials: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> Interval[FloatArray]: ...
@overload
def interval(
    successes: object, trials: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Interval[Any]: ...
def interval(
    successes: Values,
    trials: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "clopper-pearson",
) -> Interval[Any]:
    r"""Compute a two-sided confidence interval for the probability of success.

    Parameters
    ----------
    successes : float or array_like
        The number of successes: an integer from 0 to `trials`.
    trials : float or array_like
        The number of trials: an integer up to 1e12, or 1e6 for "blaker" and "feldman-cousins".
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : str, default: "clopper-pearson"
        One of "clopper-pearson", "mid-p", "wilson", "agresti-coull", "jeffreys", "bayes", "blaker"
        and "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.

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
    Each end is the one-sided limit at :math:`\alpha / 2` [1]_, except for "blaker" [2]_ and
    "feldman-cousins" [3]_, which give the smallest interval that contains every accepted
    probability. These two and "clopper-pearson" never cover less than the level.

    References
    ----------
    .. [1] L. D. Brown, T. T. Cai and A. DasGupta, Stat. Sci. 16, 101 (2001).
    .. [2] H. Blaker, Can. J. Stat. 28, 783 (2000).
    .. [3] G. J. Feldman and R. D. Cousins, Phys. Rev. D 57, 3873 (1998).

    Examples
    --------
    >>> [round(end, 4) for end in interval(81, 263, level=0.95)]
    [0.2527, 0.3676]
    >>> [round(end, 4) for end in interval(81, 263, level=0.95, method="wilson")]
    [0.2553, 0.3662]
    """
    return Interval(
        *call_function("binomial.interval", (successes, trials), method, level, alpha, sigma)
    )


@overload
def coverage(
    probability: Scalar, trials: Scalar, **keywords: Unpack[_LimitKeywords[Scalar]]
) -> float: ...
@overload
def coverage(
    probability: ArrayInput, trials: ArrayInput, **keywords: Unpack[_LimitKeywords[ArrayInput]]
) -> FloatArray: ...
@overload
def coverage(
    probability: object, trials: object, **keywords: Unpack[_LimitKeywords[object]]
) -> Any: ...
def coverage(
    probability: Values,
    trials: Values,
    *,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "clopper-pearson",
) -> Values:
    """Compute the exact probability that `interval` contains the true probability.

    Parameters
    ----------
    probability : float or array_like
        The true probability of success.
    trials : float or array_like
        The number of trials: an integer up to 1e12, or 1e6 for "blaker" and "feldman-cousins".
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : str, default: "clopper-pearson"
        One of "clopper-pearson", "mid-p", "wilson", "agresti-coull", "jeffreys", "bayes", "blaker"
        and "feldman-cousins". The last two build intervals only, so they read the confidence as
        two-sided.

    Returns
    -------
    float or ndarray
        The coverage.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the sum of :math:`P(X = x; p)` over the successes x whose interval contains p, ends
    included [1]_.

    References
    ----------
    .. [1] L. D. Brown, T. T. Cai and A. DasGupta, Stat. Sci. 16, 101 (2001).

    Examples
    --------
    >>> round(coverage(0.5, 10, level=0.95), 4)
    0.9785
    """
    return call_function("binomial.coverage", (probability, trials), method, level, alpha, sigma)
