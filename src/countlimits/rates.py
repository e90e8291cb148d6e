"""Ratios of two rates, directly standardised rates, and hardness ratios.

Every argument broadcasts. NaN gives NaN in the results that depend on it.
"""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack, overload

from countlimits._core.confidence import Confidence
from countlimits._core.dispatch import call_function
from countlimits._core.types import (
    ArrayInput,
    ConfidenceKeywords,
    FloatArray,
    Interval,
    Scalar,
    Values,
)
from countlimits.binomial import LimitMethod as RatioMethod

__all__ = [
    "Interval",
    "StandardisedRate",
    "hardness_interval",
    "hardness_ratio",
    "ratio_interval",
    "ratio_p_value",
    "standardised_interval",
]

type StandardisedMethod = Literal["fay-feuer", "tiwari", "dobson"]

if TYPE_CHECKING:

    class _RatioKeywords[T](ConfidenceKeywords[T], total=False):
        exposure_1: T
        exposure_2: T
        method: RatioMethod

    class _HardnessKeywords[T](ConfidenceKeywords[T], total=False):
        n_off_hard: T | None
        n_off_soft: T | None
        ratio: T | None


class StandardisedRate(NamedTuple):
    """A directly standardised rate, in counts per unit of exposure.

    Attributes
    ----------
    value : float or ndarray
        The weighted mean of the strata's rates.
    lower, upper : float or ndarray
        The ends of its confidence interval.
    """

    value: Any
    lower: Any
    upper: Any


@overload
def ratio_interval(
    n_1: Scalar, n_2: Scalar, **keywords: Unpack[_RatioKeywords[Scalar]]
) -> Interval[float]: ...
@overload
def ratio_interval(
    n_1: ArrayInput, n_2: ArrayInput, **keywords: Unpack[_RatioKeywords[ArrayInput]]
) -> Interval[FloatArray]: ...
@overload
def ratio_interval(
    n_1: object, n_2: object, **keywords: Unpack[_RatioKeywords[object]]
) -> Interval[Any]: ...
def ratio_interval(
    n_1: Values,
    n_2: Values,
    *,
    exposure_1: Values = 1,
    exposure_2: Values = 1,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: RatioMethod = "clopper-pearson",
) -> Interval[Any]:
    r"""Compute a two-sided confidence interval for the first rate over the second.

    Parameters
    ----------
    n_1 : float or array_like
        The counts of the first rate.
    n_2 : float or array_like
        The counts of the second rate. The two add up to at most 1e12, or 1e6 for "blaker" and
        "feldman-cousins".
    exposure_1 : float or array_like, default: 1
        The time, person-years or other exposure in which `n_1` was counted.
    exposure_2 : float or array_like, default: 1
        That of `n_2`, in the same unit.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : str, default: "clopper-pearson"
        A method of `countlimits.binomial.interval`.

    Returns
    -------
    Interval
        The named tuple (lower, upper). The upper end is infinite when `n_2` is 0.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    Given their sum, :math:`n_1` is binomial. Each end p of its interval becomes [1]_

    .. math:: R = \frac{p}{1 - p} \frac{t_2}{t_1},

    where :math:`t_1` and :math:`t_2` are the exposures.

    References
    ----------
    .. [1] M. P. Fay, R Journal 2(1), 53 (2010).

    Examples
    --------
    >>> ends = ratio_interval(2, 10, exposure_1=17877, exposure_2=20000, level=0.95)
    >>> [round(end, 5) for end in ends]
    [0.02384, 1.04995]
    """
    values = (n_1, n_2, exposure_1, exposure_2)
    return Interval(*call_function("rates.ratio_interval", values, method, level, alpha, sigma))


@overload
def ratio_p_value(
    n_1: Scalar,
    n_2: Scalar,
    *,
    exposure_1: Scalar = 1,
    exposure_2: Scalar = 1,
    method: RatioMethod = "clopper-pearson",
) -> float: ...
@overload
def ratio_p_value(
    n_1: ArrayInput,
    n_2: ArrayInput,
    *,
    exposure_1: ArrayInput = 1,
    exposure_2: ArrayInput = 1,
    method: RatioMethod = "clopper-pearson",
) -> FloatArray: ...
@overload
def ratio_p_value(
    n_1: object,
    n_2: object,
    *,
    exposure_1: object = 1,
    exposure_2: object = 1,
    method: RatioMethod = "clopper-pearson",
) -> Any: ...
def ratio_p_value(
    n_1: Values,
    n_2: Values,
    *,
    exposure_1: Values = 1,
    exposure_2: Values = 1,
    method: RatioMethod = "clopper-pearson",
) -> Values:
    r"""Compute the two-sided p-value for equal rates.

    Parameters
    ----------
    n_1 : float or array_like
        The counts of the first rate.
    n_2 : float or array_like
        The counts of the second rate. The two add up to at most 1e12, or 1e6 for "blaker" and
        "feldman-cousins".
    exposure_1 : float or array_like, default: 1
        The time, person-years or other exposure in which `n_1` was counted.
    exposure_2 : float or array_like, default: 1
        That of `n_2`, in the same unit.
    method : str, default: "clopper-pearson"
        A method of `countlimits.binomial.interval`.

    Returns
    -------
    float or ndarray
        The p-value.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the :math:`\alpha` at which an end of `ratio_interval` is 1, so the two always agree [1]_.
    For the default method it is twice the smaller binomial tail, capped at 1.

    References
    ----------
    .. [1] M. P. Fay, R Journal 2(1), 53 (2010).

    Examples
    --------
    >>> round(ratio_p_value(2, 10, exposure_1=17877, exposure_2=20000), 5)
    0.06056
    """
    values = (n_1, n_2, exposure_1, exposure_2)
    return call_function("rates.ratio_p_value", values, method)


def standardised_interval(
    counts: Values,
    exposures: Values,
    weights: Values,
    *,
    axis: int = -1,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: StandardisedMethod = "fay-feuer",
) -> StandardisedRate:
    r"""Compute a directly standardised rate and its confidence interval.

    Parameters
    ----------
    counts : float or array_like
        The events in each stratum, such as an age group.
    exposures : float or array_like
        Each stratum's exposure, such as its person-years.
    weights : float or array_like
        Each stratum's size in the standard population. They are normalised. A stratum whose weight
        is 0, or that is masked, is left out.
    axis : int, default: -1
        The axis along which the strata lie, as does any one-dimensional argument.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.
    method : {"fay-feuer", "tiwari", "dobson"}, default: "fay-feuer"
        The gamma interval [1]_, its less conservative form [2]_, or the scaled Poisson interval
        [3]_. With no counts, "dobson" is not defined and gives the first.

    Returns
    -------
    StandardisedRate
        The named tuple (value, lower, upper), with `axis` removed. Each keeps the labels that a
        pandas or xarray argument has on the other axes.

    Raises
    ------
    ValueError
        If an argument is outside its range, a stratum has a weight but no exposure, or all the
        weights are 0.

    Notes
    -----
    With :math:`w_i` the normalised weight over the exposure, the rate is :math:`y = \sum w_i n_i`,
    and its variance is :math:`v = \sum w_i^2 n_i`. The default ends are quantiles of gamma
    distributions: the lower with the mean y and the variance v, and the upper with :math:`y + \max
    w_i` and :math:`v + \max w_i^2`.

    References
    ----------
    .. [1] M. P. Fay and E. J. Feuer, Stat. Med. 16, 791 (1997).
    .. [2] R. C. Tiwari, L. X. Clegg and Z. Zou, Stat. Methods Med. Res. 15, 547 (2006).
    .. [3] A. J. Dobson et al., Stat. Med. 10, 457 (1991).

    Examples
    --------
    >>> rate = standardised_interval([0, 2, 7], [1000, 800, 300], [0.5, 0.3, 0.2], level=0.95)
    >>> [round(1e5 * number) for number in rate]
    [542, 243, 1048]
    """
    from countlimits._rates.standardised import compute_standardised_interval

    confidence = Confidence.from_keywords(level, alpha, sigma, default_sigma=1.0)
    results = compute_standardised_interval(counts, exposures, weights, axis, confidence, method)
    return StandardisedRate(*results)


@overload
def hardness_interval(
    n_hard: Scalar, n_soft: Scalar, **keywords: Unpack[_HardnessKeywords[Scalar]]
) -> Interval[float]: ...
@overload
def hardness_interval(
    n_hard: ArrayInput, n_soft: ArrayInput, **keywords: Unpack[_HardnessKeywords[ArrayInput]]
) -> Interval[FloatArray]: ...
@overload
def hardness_interval(
    n_hard: object, n_soft: object, **keywords: Unpack[_HardnessKeywords[object]]
) -> Interval[Any]: ...
def hardness_interval(
    n_hard: Values,
    n_soft: Values,
    *,
    n_off_hard: Values = None,
    n_off_soft: Values = None,
    ratio: Values = None,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
) -> Interval[Any]:
    """Compute the equal-tailed credible interval of a hardness ratio.

    Parameters
    ----------
    n_hard : float or array_like
        The counts in the hard band, background included: integers up to 1e5.
    n_soft : float or array_like
        The counts in the soft band.
    n_off_hard : float or array_like, default: None
        The hard counts in the off region. Give both off counts and `ratio`, or none of them.
    n_off_soft : float or array_like, default: None
        The soft counts in the off region.
    ratio : float or array_like, default: None
        The on exposure over the off exposure.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%.

    Returns
    -------
    Interval
        The named tuple (lower, upper), between −1 and 1.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The hardness ratio is :math:`(H - S) / (H + S)`, where H and S are the source's mean counts in
    the two bands. Each has the flat-prior posterior of `countlimits.onoff` [1]_, so the interval is
    valid with few or no counts.

    References
    ----------
    .. [1] T. Park et al., ApJ 652, 610 (2006).

    Examples
    --------
    >>> ends = hardness_interval(15, 20, n_off_hard=50, n_off_soft=50, ratio=0.2, level=0.68)
    >>> [round(end, 5) for end in ends]
    [-0.64035, 0.09728]
    """
    values = (n_hard, n_soft, *_get_background(n_off_hard, n_off_soft, ratio))
    return Interval(*call_function("rates.hardness_interval", values, None, level, alpha, sigma))


@overload
def hardness_ratio(
    n_hard: Scalar,
    n_soft: Scalar,
    *,
    n_off_hard: Scalar | None = None,
    n_off_soft: Scalar | None = None,
    ratio: Scalar | None = None,
) -> float: ...
@overload
def hardness_ratio(
    n_hard: ArrayInput,
    n_soft: ArrayInput,
    *,
    n_off_hard: ArrayInput | None = None,
    n_off_soft: ArrayInput | None = None,
    ratio: ArrayInput | None = None,
) -> FloatArray: ...
@overload
def hardness_ratio(
    n_hard: object,
    n_soft: object,
    *,
    n_off_hard: object = None,
    n_off_soft: object = None,
    ratio: object = None,
) -> Any: ...
def hardness_ratio(
    n_hard: Values,
    n_soft: Values,
    *,
    n_off_hard: Values = None,
    n_off_soft: Values = None,
    ratio: Values = None,
) -> Values:
    """Compute the posterior median of a hardness ratio.

    Parameters
    ----------
    n_hard : float or array_like
        The counts in the hard band, background included: integers up to 1e5.
    n_soft : float or array_like
        The counts in the soft band.
    n_off_hard : float or array_like, default: None
        The hard counts in the off region. Give both off counts and `ratio`, or none of them.
    n_off_soft : float or array_like, default: None
        The soft counts in the off region.
    ratio : float or array_like, default: None
        The on exposure over the off exposure.

    Returns
    -------
    float or ndarray
        The median, between −1 and 1.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the median of :math:`(H - S) / (H + S)` under the posterior of `hardness_interval` [1]_.

    References
    ----------
    .. [1] T. Park et al., ApJ 652, 610 (2006).

    Examples
    --------
    >>> round(hardness_ratio(15, 20, n_off_hard=50, n_off_soft=50, ratio=0.2), 5)
    -0.28016
    """
    values = (n_hard, n_soft, *_get_background(n_off_hard, n_off_soft, ratio))
    return call_function("rates.hardness_ratio", values)


def _get_background(n_off_hard: Values, n_off_soft: Values, ratio: Values) -> tuple[Values, ...]:
    arguments = {"n_off_hard": n_off_hard, "n_off_soft": n_off_soft, "ratio": ratio}
    missing = [name for name, value in arguments.items() if value is None]
    if 0 < len(missing) < len(arguments):
        raise ValueError(
            f"A background needs n_off_hard, n_off_soft and ratio, but {missing[0]} is missing."
        )
    return () if missing else tuple(arguments.values())
