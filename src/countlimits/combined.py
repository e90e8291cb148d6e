"""Limits on one signal strength, from several independent channels or exposures.

The count in bin i is Poisson with mean μ ε signal_i + b_i. Each background b_i may have its own
error, and the efficiency ε = 1 may have one. Correlated backgrounds and shapes are not modelled.

A masked bin is left out. NaN gives NaN in the results that depend on it. The labels of
pandas and xarray arguments must agree, and the result keeps those of the other axes. Dask arrays
give a lazy result.
"""

from functools import partial
from typing import Literal

from countlimits._combined.expected import compute_quantiles
from countlimits._combined.model import evaluate_model, solve_model
from countlimits._core.choices import validate_choice
from countlimits._core.confidence import Confidence
from countlimits._core.types import Interval, Values
from countlimits.registry.combined import COMBINED_METHODS

__all__ = ["Interval", "expected_upper_limit", "interval", "upper_limit"]

type LimitMethod = Literal["bayes", "asymptotic-cls"]


def upper_limit(
    n_obs: Values,
    background: Values,
    signal: Values,
    *,
    background_error: Values = 0,
    efficiency_error: Values = 0,
    axis: int = -1,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "bayes",
) -> Values:
    r"""Compute the upper limit on the signal strength.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts in each bin: integers up to 1e7.
    background : float or array_like
        The expected background counts in each bin.
    signal : float or array_like
        The expected signal counts in each bin, for a signal strength of 1.
    background_error : float or array_like, default: 0
        The absolute error of each bin's background. The errors are independent gamma distributions.
    efficiency_error : float or array_like, default: 0
        The relative error of the signal, which is common to all bins and below 1.
    axis : int, default: -1
        The axis along which the bins lie, as does any one-dimensional argument. The other axes
        broadcast, as do `efficiency_error` and the confidence.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"bayes", "asymptotic-cls"}, default: "bayes"
        "asymptotic-cls" agrees with pyhf. It is too low at a few counts.

    Returns
    -------
    float or ndarray
        The limit on μ, with `axis` removed.

    Raises
    ------
    ValueError
        If an argument is outside its range, or no bin has any signal.

    Notes
    -----
    The default is a quantile of the posterior for a flat prior on :math:`\mu \ge 0`, with the
    backgrounds and the efficiency integrated out [1]_:

    .. math:: p(\mu) \propto \left\langle \prod_i P(n_i; \mu \varepsilon s_i + b_i) \right\rangle.

    "asymptotic-cls" uses the statistic :math:`\tilde{q}_\mu` of [2]_, with Asimov data from the fit
    at :math:`\mu = 0`.

    References
    ----------
    .. [1] J. Heinrich et al., CDF note 7117 (2004).
    .. [2] G. Cowan, K. Cranmer, E. Gross and O. Vitells, Eur. Phys. J. C 71, 1554 (2011).

    Examples
    --------
    >>> bins = {"background": [50, 52], "signal": [12, 11], "background_error": [3, 7]}
    >>> round(upper_limit([51, 48], **bins, level=0.95), 6)
    1.045142
    >>> round(upper_limit([51, 48], **bins, level=0.95, method="asymptotic-cls"), 4)
    1.0116
    """
    task = validate_choice("method", str(method).lower(), COMBINED_METHODS)
    confidence = Confidence.from_keywords(level, alpha, sigma)
    (upper,) = evaluate_model(
        partial(solve_model, task),
        n_obs,
        background,
        signal,
        background_error,
        efficiency_error,
        axis,
        confidence,
        sides=1,
    )
    return upper


def interval(
    n_obs: Values,
    background: Values,
    signal: Values,
    *,
    background_error: Values = 0,
    efficiency_error: Values = 0,
    axis: int = -1,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
) -> Interval:
    """Compute the shortest credible interval for the signal strength.

    Parameters
    ----------
    n_obs : float or array_like
        The observed counts in each bin: integers up to 1e7.
    background : float or array_like
        The expected background counts in each bin.
    signal : float or array_like
        The expected signal counts in each bin, for a signal strength of 1.
    background_error : float or array_like, default: 0
        The absolute error of each bin's background. The errors are independent gamma distributions.
    efficiency_error : float or array_like, default: 0
        The relative error of the signal, which is common to all bins and below 1.
    axis : int, default: -1
        The axis along which the bins lie, as does any one-dimensional argument. The other axes
        broadcast, as do `efficiency_error` and the confidence.
    level, alpha, sigma : float or array_like, optional
        The two-sided confidence, as at most one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations. The default is ``sigma=1``, or 68.3%. It must be at
        least 50%.

    Returns
    -------
    Interval
        The named tuple (lower, upper), with `axis` removed.

    Raises
    ------
    ValueError
        If an argument is outside its range, or no bin has any signal.

    Notes
    -----
    The interval holds the level's share of the posterior of `upper_limit`. Its ends have equal
    density, or it starts at 0 [1]_.

    References
    ----------
    .. [1] R. P. Kraft, D. N. Burrows and J. A. Nousek, ApJ 374, 344 (1991).

    Examples
    --------
    >>> bins = {"background": [50, 52], "signal": [12, 11], "background_error": [3, 7]}
    >>> [round(end, 2) for end in interval([75, 70], **bins, level=0.9)]
    [1.0, 2.96]
    """
    confidence = Confidence.from_keywords(level, alpha, sigma, default_sigma=1.0)
    ends = evaluate_model(
        partial(solve_model, "interval"),
        n_obs,
        background,
        signal,
        background_error,
        efficiency_error,
        axis,
        confidence,
        sides=2,
    )
    return Interval(*ends)


def expected_upper_limit(
    background: Values,
    signal: Values,
    *,
    background_error: Values = 0,
    efficiency_error: Values = 0,
    axis: int = -1,
    level: Values = None,
    alpha: Values = None,
    sigma: Values = None,
    method: LimitMethod = "bayes",
    quantile: Values = 0.5,
    n_obs: Values = None,
    seed: int = 0,
) -> Values:
    r"""Compute the median upper limit when there is no signal, or another quantile.

    Parameters
    ----------
    background : float or array_like
        The expected background counts in each bin.
    signal : float or array_like
        The expected signal counts in each bin, for a signal strength of 1.
    background_error : float or array_like, default: 0
        The absolute error of each bin's background. The errors are independent gamma distributions.
    efficiency_error : float or array_like, default: 0
        The relative error of the signal, which is common to all bins and below 1.
    axis : int, default: -1
        The axis along which the bins lie, as does any one-dimensional argument. The other axes
        broadcast, as do `efficiency_error` and the confidence.
    level, alpha, sigma : float or array_like, optional
        The one-sided confidence, as exactly one of a level (0.95 or "95%"), its complement (0.05),
        and a number of standard deviations (2 is 97.7%).
    method : {"bayes", "asymptotic-cls"}, default: "bayes"
        "asymptotic-cls" agrees with pyhf. It is too low at a few counts.
    quantile : float or array_like, default: 0.5
        The quantile, from 0.001 to 0.999. 0.16 and 0.84 give the ±1σ band. It broadcasts with the
        result.
    n_obs : float or array_like, default: None
        The observed counts. With them the backgrounds are first fitted at μ = 0, as in pyhf.
    seed : int, default: 0
        The seed of the toys for "bayes".

    Returns
    -------
    float or ndarray
        The limit on μ, with `axis` removed.

    Raises
    ------
    ValueError
        If an argument is outside its range, or no bin has any signal.

    Notes
    -----
    For "asymptotic-cls", the limit at the quantile :math:`\Phi(N)` solves [1]_

    .. math:: \sqrt{q_{\mu, A}} = \Phi^{-1}(1 - \alpha \Phi(N)) + N.

    For "bayes" it comes from 40,000 toys, each with its own backgrounds, and is accurate to about
    1% within ±2σ. The toys take up to 10,000 bins. Ask for all the quantiles in one call, so that
    they share the toys.

    References
    ----------
    .. [1] G. Cowan, K. Cranmer, E. Gross and O. Vitells, Eur. Phys. J. C 71, 1554 (2011).

    Examples
    --------
    >>> bins = {"background": [50, 52], "signal": [12, 11], "background_error": [3, 7]}
    >>> bands = {"quantile": [0.158655, 0.5, 0.841345], "level": 0.95, "method": "asymptotic-cls"}
    >>> expected_upper_limit(**bins, **bands, n_obs=[51, 48]).round(3)
    array([0.757, 1.062, 1.501])
    """
    task = validate_choice("method", str(method).lower(), COMBINED_METHODS)
    confidence = Confidence.from_keywords(level, alpha, sigma)
    (upper,) = evaluate_model(
        partial(compute_quantiles, task, n_obs is not None, seed),
        0 if n_obs is None else n_obs,
        background,
        signal,
        background_error,
        efficiency_error,
        axis,
        confidence,
        sides=1,
        quantile=quantile,
    )
    return upper
