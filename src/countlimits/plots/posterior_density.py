"""The posterior of a source mean, with its interval or upper limit shaded."""

from __future__ import annotations

from math import floor, log10
from typing import TYPE_CHECKING, Literal

import numpy as np

from countlimits import poisson
from countlimits._core.plotting import ensure_axes
from countlimits.plots.labels import describe_background
from countlimits.plots.validation import validate_confidence, validate_number
from countlimits.registry import FUNCTIONS, domains
from countlimits.rendering import Number, format_tex

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["posterior"]

_PRIORS_BY_METHOD = {"bayes": "flat", "jeffreys": "jeffreys", "kbn": "flat"}
_POINT_COUNT = 500
_MAX_HIDDEN_TAIL = 5e-4  # The probability that may lie beyond each side of the plot.
_X_MARGIN = 0.05
_SNAP_TO_ZERO = 0.25  # The axis starts at 0 if that adds less than this fraction of its range.
_Y_RANGE_FACTOR = 1.3  # Leaves room for the legend above the peak.


def posterior(
    n_obs: float,
    background: float = 0,
    *,
    level: float | str | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    method: Literal["bayes", "jeffreys", "kbn"] = "bayes",
    upper_limit: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Plot the posterior density of the source mean, and shade its interval.

    Parameters
    ----------
    n_obs : int
        The observed counts, background included.
    background : float, default 0
        The expected background counts.
    level, alpha, sigma : float, optional
        The confidence. An interval defaults to 1σ, and an upper limit has no default.
    method : {"bayes", "jeffreys", "kbn"}, default "bayes"
        Equal tails with a flat or the Jeffreys prior, or the shortest interval with a flat prior.
    upper_limit : bool, default False
        Whether to shade from 0 to the upper limit instead. "kbn" always shades its interval.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid or not a single number, or the method is not Bayesian.
    """
    if method not in _PRIORS_BY_METHOD:
        raise ValueError(
            f"{method!r} has no posterior. Choose from {', '.join(_PRIORS_BY_METHOD)}."
        )
    confidence = validate_confidence(level, alpha, sigma, None if upper_limit else 1.0)
    n_obs = validate_number("n_obs", n_obs, domains.COUNT)
    background = validate_number("background", background, domains.MEAN)
    sides = FUNCTIONS["poisson.upper_limit"].get_sides(method) if upper_limit else 2
    if sides == 1:
        lower = 0.0
        upper = poisson.upper_limit(n_obs, background, method=method, **confidence.keywords)
    else:
        lower, upper = poisson.interval(n_obs, background, method=method, **confidence.keywords)

    distribution = poisson.posterior(n_obs, background, prior=_PRIORS_BY_METHOD[method])
    start = float(distribution.quantile(_MAX_HIDDEN_TAIL))
    if sides == 2:
        start = min(start, lower)
    stop = max(float(distribution.quantile(1 - _MAX_HIDDEN_TAIL)), upper)
    width = stop - start
    start = 0.0 if start < _SNAP_TO_ZERO * width else start - _X_MARGIN * width
    stop += _X_MARGIN * width
    means = np.unique([*np.linspace(start, stop, _POINT_COUNT), max(lower, start), upper])
    densities = np.asarray(distribution.pdf(means))

    decimals = max(0, 2 - floor(log10(stop - start) - 0.5))  # About 1/1000 of the axis.
    lower_text = format_tex(Number(lower, decimals, direction="down"))
    upper_text = format_tex(Number(upper, decimals, direction="up"))
    shape = "shortest" if method == "kbn" else "equal tails"
    description = f"interval, {shape}: {lower_text} to {upper_text}"
    if sides == 1:
        description = f"upper limit: {upper_text}"

    ax = ensure_axes(ax)
    prior = "Jeffreys prior" if method == "jeffreys" else "flat prior"
    (line,) = ax.plot(means, densities, label=f"Posterior, {prior}")
    ax.fill_between(
        means,
        densities,
        where=((means >= lower) & (means <= upper)).tolist(),
        color=line.get_color(),
        alpha=0.25,
        linewidth=0,
        label=f"{confidence.describe(sides)} {description}",
    )
    ax.set(xlim=(start, stop), xlabel="Source mean", ylabel="Probability density")
    ax.set_ylim(0, _Y_RANGE_FACTOR * max(densities[np.isfinite(densities)].max(), ax.dataLim.ymax))
    noun = "count" if n_obs == 1 else "counts"
    ax.set_title(f"{n_obs:.0f} {noun} {describe_background(background)}")
    ax.legend(loc="upper right", fontsize="small")
    return ax
