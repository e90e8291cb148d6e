"""Conversions between p-values, σ and test statistics, and trials factors.

All of them work with logarithms, so they keep their digits where a p-value would underflow.
"""

from typing import Any, Literal, Unpack, overload

from countlimits._core.dispatch import call_function
from countlimits._core.types import ArrayInput, ConfidenceKeywords, FloatArray, Scalar, Values

__all__ = [
    "delta_ts",
    "from_ts",
    "p_value",
    "p_value_from_ts",
    "post_trials",
    "pre_trials",
    "sigma",
]

type Sides = Literal[1, 2]
type TrialsMethod = Literal["sidak", "bonferroni"]


@overload
def p_value(sigma: Scalar, sides: Sides = 1) -> float: ...
@overload
def p_value(sigma: ArrayInput, sides: Sides = 1) -> FloatArray: ...
@overload
def p_value(sigma: object, sides: Sides = 1) -> Any: ...
def p_value(sigma: Values, sides: Sides = 1) -> Values:
    r"""Convert a significance to a p-value.

    Parameters
    ----------
    sigma : float or array_like
        The significance, in standard deviations.
    sides : {1, 2}, default: 1
        Whether the significance is one-sided or two-sided. That of `from_ts` is two-sided.

    Returns
    -------
    float or ndarray
        The normal probability above `sigma`, or with ``sides=2`` outside ±`sigma`.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`\Phi(-S)`, or :math:`2 \Phi(-|S|)` [1]_. For a test statistic, use
    `p_value_from_ts`.

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 7.2.

    Examples
    --------
    >>> round(p_value(3, sides=2), 7)
    0.0026998
    """
    return call_function("significance.p_value", (sigma,), options=(sides,))


@overload
def sigma(p: Scalar, sides: Sides = 1) -> float: ...
@overload
def sigma(p: ArrayInput, sides: Sides = 1) -> FloatArray: ...
@overload
def sigma(p: object, sides: Sides = 1) -> Any: ...
def sigma(p: Values, sides: Sides = 1) -> Values:
    r"""Convert a p-value to a significance.

    Parameters
    ----------
    p : float or array_like
        The p-value.
    sides : {1, 2}, default: 1
        Whether the significance is one-sided or two-sided. That of `from_ts` is two-sided.

    Returns
    -------
    float or ndarray
        The significance, in standard deviations.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is :math:`\Phi^{-1}(1 - p / \mathrm{sides})`, the inverse of `p_value` [1]_.

    References
    ----------
    .. [1] *NIST Digital Library of Mathematical Functions*, section 7.2.

    Examples
    --------
    >>> round(sigma(2.87e-7), 2)
    5.0
    """
    return call_function("significance.sigma", (p,), options=(sides,))


@overload
def from_ts(ts: Scalar, dof: Scalar = 1) -> float: ...
@overload
def from_ts(ts: ArrayInput, dof: ArrayInput = 1) -> FloatArray: ...
@overload
def from_ts(ts: object, dof: object = 1) -> Any: ...
def from_ts(ts: Values, dof: Values = 1) -> Values:
    r"""Convert a test statistic to a two-sided significance.

    Parameters
    ----------
    ts : float or array_like
        The test statistic, 2 Δln L.
    dof : float or array_like, default: 1
        The degrees of freedom: the number of extra free parameters.

    Returns
    -------
    float or ndarray
        The two-sided significance, in standard deviations.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the significance of `p_value_from_ts` [1]_ with ``sides=2``. At one degree of freedom it
    is :math:`\sqrt{\mathrm{TS}}`.

    References
    ----------
    .. [1] S. S. Wilks, Ann. Math. Stat. 9, 60 (1938).

    Examples
    --------
    >>> round(from_ts(2000), 2), round(from_ts(25, dof=2), 3)
    (44.72, 4.626)
    """
    return call_function("significance.from_ts", (ts, dof))


@overload
def p_value_from_ts(ts: Scalar, dof: Scalar = 1) -> float: ...
@overload
def p_value_from_ts(ts: ArrayInput, dof: ArrayInput = 1) -> FloatArray: ...
@overload
def p_value_from_ts(ts: object, dof: object = 1) -> Any: ...
def p_value_from_ts(ts: Values, dof: Values = 1) -> Values:
    r"""Convert a test statistic to a p-value.

    Parameters
    ----------
    ts : float or array_like
        The test statistic, 2 Δln L.
    dof : float or array_like, default: 1
        The degrees of freedom: the number of extra free parameters.

    Returns
    -------
    float or ndarray
        The probability of a larger statistic under the null hypothesis.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    By Wilks' theorem [1]_ it is the upper tail of :math:`\chi^2_\nu`, which is :math:`Q(\nu / 2,
    \mathrm{TS} / 2)`. If the null hypothesis has its one parameter on a bound, as for a signal that
    can't be negative, the p-value is half of this.

    References
    ----------
    .. [1] S. S. Wilks, Ann. Math. Stat. 9, 60 (1938).

    Examples
    --------
    >>> round(p_value_from_ts(9), 7)
    0.0026998
    """
    return call_function("significance.p_value_from_ts", (ts, dof))


@overload
def delta_ts(dof: Scalar, **keywords: Unpack[ConfidenceKeywords[Scalar]]) -> float: ...
@overload
def delta_ts(dof: ArrayInput, **keywords: Unpack[ConfidenceKeywords[ArrayInput]]) -> FloatArray: ...
@overload
def delta_ts(dof: object, **keywords: Unpack[ConfidenceKeywords[object]]) -> Any: ...
def delta_ts(
    dof: Values, *, level: Values = None, alpha: Values = None, sigma: Values = None
) -> Values:
    r"""Compute the ΔTS that bounds a confidence region.

    Parameters
    ----------
    dof : float or array_like
        The number of parameters of the region.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations.

    Returns
    -------
    float or ndarray
        The increase in −2 ln L on the region's boundary.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the quantile of :math:`\chi^2_\nu` at :math:`1 - \alpha` [1]_.

    References
    ----------
    .. [1] S. S. Wilks, Ann. Math. Stat. 9, 60 (1938).

    Examples
    --------
    >>> round(delta_ts(2, sigma=2), 3)
    6.18
    """
    return call_function("significance.delta_ts", (dof,), None, level, alpha, sigma)


@overload
def post_trials(
    sigma: Scalar, trials: Scalar, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> float: ...
@overload
def post_trials(
    sigma: ArrayInput, trials: ArrayInput, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> FloatArray: ...
@overload
def post_trials(
    sigma: object, trials: object, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> Any: ...
def post_trials(
    sigma: Values, trials: Values, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> Values:
    """Compute the significance that remains after a number of trials.

    Parameters
    ----------
    sigma : float or array_like
        The significance of the best trial.
    trials : float or array_like
        The number of trials, which need not be an integer.
    sides : {1, 2}, default: 1
        Whether the significance is one-sided or two-sided. That of `from_ts` is two-sided.
    method : {"sidak", "bonferroni"}, default: "sidak"
        "sidak" is exact for independent trials. "bonferroni" is a bound that holds for any.

    Returns
    -------
    float or ndarray
        The global significance, in standard deviations.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    The global p-value of N trials is :math:`1 - (1 - p)^N` [1]_, or for "bonferroni" :math:`N p`
    capped at 1 [2]_. Within 1e-4 of that cap, the one-sided result has only the digits of :math:`1
    - N p`.

    References
    ----------
    .. [1] Z. Šidák, J. Am. Stat. Assoc. 62, 626 (1967).
    .. [2] O. J. Dunn, J. Am. Stat. Assoc. 56, 52 (1961).

    Examples
    --------
    >>> round(post_trials(5, 400), 6)
    3.684327
    """
    return call_function("significance.post_trials", (sigma, trials), method, options=(sides,))


@overload
def pre_trials(
    sigma: Scalar, trials: Scalar, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> float: ...
@overload
def pre_trials(
    sigma: ArrayInput, trials: ArrayInput, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> FloatArray: ...
@overload
def pre_trials(
    sigma: object, trials: object, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> Any: ...
def pre_trials(
    sigma: Values, trials: Values, sides: Sides = 1, method: TrialsMethod = "sidak"
) -> Values:
    """Compute the significance that one trial needs to reach a global significance.

    Parameters
    ----------
    sigma : float or array_like
        The global significance.
    trials : float or array_like
        The number of trials, which need not be an integer.
    sides : {1, 2}, default: 1
        Whether the significance is one-sided or two-sided. That of `from_ts` is two-sided.
    method : {"sidak", "bonferroni"}, default: "sidak"
        "sidak" is exact for independent trials. "bonferroni" is a bound that holds for any.

    Returns
    -------
    float or ndarray
        The local significance, in standard deviations.

    Raises
    ------
    ValueError
        If an argument is outside its range. The message gives its name, index and value.

    Notes
    -----
    It is the inverse of `post_trials`: the local p-value is :math:`1 - (1 - p)^{1 / N}` [1]_, or
    for "bonferroni" :math:`p / N` [2]_.

    References
    ----------
    .. [1] Z. Šidák, J. Am. Stat. Assoc. 62, 626 (1967).
    .. [2] O. J. Dunn, J. Am. Stat. Assoc. 56, 52 (1961).

    Examples
    --------
    >>> round(pre_trials(5, 1e6), 3)
    7.207
    """
    return call_function("significance.pre_trials", (sigma, trials), method, options=(sides,))
