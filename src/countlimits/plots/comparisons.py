"""Plots that compare methods: limits against counts, confidence belts, and coverage."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from math import ceil, floor, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from countlimits import poisson
from countlimits._core.confidence import Confidence
from countlimits._core.plotting import ensure_axes
from countlimits._core.samples import Array
from countlimits.plots.labels import capitalise_first, describe_background
from countlimits.plots.validation import validate_confidence, validate_number, validate_points
from countlimits.registry import FUNCTIONS, Method, domains

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["belt", "coverage", "limits"]

_DEFAULT_POINT_COUNT = 400
_MAX_MARKED_POINTS = 40
_MAX_COVERAGE_COUNTS = 10_000
_MARKERS = "osD^v<>PX"
_LINE_STYLES = ("-", "--", "-.", ":")

# A default axis spans this many standard deviations of the background, and reaches at least 10.
_DEFAULT_RANGE_SIGMAS = 4
_MIN_DEFAULT_RANGE = 10

_DISCONTINUITY_OFFSET = 1e-9  # The fraction of the axis between a discontinuity and its neighbours.
_SEARCH_MARGIN_SIGMAS = 2  # Allows for the skewness of the Poisson distribution.


def limits(
    n_obs: ArrayLike | None = None,
    background: float = 0,
    *,
    level: float | str | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    method: str | Sequence[str] = ("cls", "classical", "profile", "feldman-cousins"),
    ax: Axes | None = None,
) -> Axes:
    """Plot the upper limit against the observed counts, with a line for each method.

    Parameters
    ----------
    n_obs : array_like, optional
        The counts. By default they run from a deficit to a clear excess.
    background : float, default 0
        The expected background counts.
    level, alpha, sigma : float
        The confidence, as for `poisson.upper_limit`. Give exactly one.
    method : str or sequence of str, optional
        Methods of `poisson.upper_limit`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid, or `n_obs` has more than 100,000 points.
    """
    confidence = validate_confidence(level, alpha, sigma)
    background = validate_number("background", background, domains.MEAN)
    counts, methods = _resolve_counts(n_obs, background), _resolve_methods(method)
    curves = [
        poisson.upper_limit(counts, background, **_get_keywords(entry, confidence))
        for entry in methods
    ]
    ax = ensure_axes(ax)
    for entry, upper, marker, style in zip(methods, curves, cycle(_MARKERS), cycle(_LINE_STYLES)):
        sides = FUNCTIONS["poisson.upper_limit"].get_sides(entry.name)
        ax.plot(
            counts,
            upper,
            marker=marker if len(counts) <= _MAX_MARKED_POINTS else "",
            markersize=4,
            linestyle=style,
            label=f"{capitalise_first(entry.title)}, {confidence.describe(sides)}",
        )
    bottom = 0.0
    if any(np.any(upper < 0) for upper in curves):
        bottom = ax.get_ylim()[0]
        ax.axhspan(bottom, 0, color="0.5", alpha=0.15, linewidth=0, label="Empty interval")
    ax.set_ylim(bottom=bottom)
    title = f"Upper limits {describe_background(background)}"
    _label_count_plot(ax, "Upper limit on the source mean", title)
    return ax


def belt(
    n_obs: ArrayLike | None = None,
    background: float = 0,
    *,
    level: float | str | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    method: str | Sequence[str] = "cls",
    ax: Axes | None = None,
) -> Axes:
    """Plot a confidence belt, which shows the interval for the source mean above each count.

    Parameters
    ----------
    n_obs : array_like, optional
        The counts. By default they run from a deficit to a clear excess.
    background : float, default 0
        The expected background counts.
    level, alpha, sigma : float, optional
        The confidence, as for `poisson.interval`. The default is 1σ.
    method : str or sequence of str, default "cls"
        Methods of `poisson.interval`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid, or `n_obs` has more than 100,000 points.
    """
    confidence = validate_confidence(level, alpha, sigma, default_sigma=1.0)
    background = validate_number("background", background, domains.MEAN)
    counts, methods = _resolve_counts(n_obs, background), _resolve_methods(method)
    intervals = [
        poisson.interval(counts, background, **_get_keywords(entry, confidence))
        for entry in methods
    ]
    edges = np.concatenate([[counts[0] - 0.5], (counts[:-1] + counts[1:]) / 2, [counts[-1] + 0.5]])
    x = np.repeat(edges, 2)[1:-1]
    ax = ensure_axes(ax)
    for entry, (lower, upper), style in zip(methods, intervals, cycle(_LINE_STYLES)):
        # An empty interval leaves a gap in the belt.
        low, high = (np.repeat(np.where(upper < 0, np.nan, end), 2) for end in (lower, upper))
        (line,) = ax.plot(x, high, linestyle=style, label=capitalise_first(entry.title))
        ax.plot(x, low, linestyle=style, color=line.get_color())
        ax.fill_between(x, low, high, color=line.get_color(), alpha=0.25 / len(methods), lw=0)
    ax.set_xlim(edges[0], edges[-1])
    ax.set_ylim(bottom=0)
    title = f"{confidence.describe(2)} belt {describe_background(background)}"
    _label_count_plot(ax, "Source mean", title)
    return ax


def coverage(
    signal: ArrayLike | None = None,
    background: float = 0,
    *,
    level: float | str | None = None,
    alpha: float | None = None,
    sigma: float | None = None,
    method: str | Sequence[str] = ("cls", "feldman-cousins"),
    ax: Axes | None = None,
) -> Axes:
    """Plot the exact coverage of each method's interval against the true source mean.

    Coverage is discontinuous wherever the true mean crosses an interval's end. Both sides of each
    discontinuity are drawn, so no local minimum falls between points.

    Parameters
    ----------
    signal : array_like, optional
        True means. The plot spans their range, so ``(0, 20)`` is enough.
    background : float, default 0
        The expected background counts.
    level, alpha, sigma : float, optional
        The confidence, as for `poisson.interval`. The default is 1σ.
    method : str or sequence of str, optional
        Methods of `poisson.interval`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid, or the coverage depends on more than 10,000 counts.
    """
    confidence = validate_confidence(level, alpha, sigma, default_sigma=1.0)
    background = validate_number("background", background, domains.MEAN)
    if signal is None:
        signal = (0, max(_MIN_DEFAULT_RANGE, _DEFAULT_RANGE_SIGMAS * sqrt(background)))
    points = validate_points("signal", signal)
    low, high = (validate_number("signal", end, domains.MEAN) for end in points[[0, -1]])
    if low == high:
        raise ValueError("signal must span a range of true means, such as 0 to 20.")
    curves = []
    for entry in _resolve_methods(method):
        extra_means = _bracket_discontinuities(low, high, background, confidence, entry)
        means = np.union1d(np.linspace(low, high, _DEFAULT_POINT_COUNT), extra_means)
        values = poisson.coverage(means, background, **_get_keywords(entry, confidence))
        curves.append((entry, means, values))
    ax = ensure_axes(ax)
    for entry, means, values in curves:
        ax.plot(means, values, linewidth=1.2, label=capitalise_first(entry.title))
    ax.axhline(
        float(confidence.convert_to("level", 2)),
        color="0.3",
        linestyle="--",
        linewidth=1,
        label=f"Nominal, {confidence.describe(2)}",
    )
    ax.set(xlim=(low, high), xlabel="True source mean", ylabel="Coverage")
    ax.set_title(f"Coverage {describe_background(background)}")
    ax.legend(loc="best", fontsize="small")
    return ax


def _bracket_discontinuities(
    low: float, high: float, background: float, confidence: Confidence, method: Method
) -> Array:
    """Return true means just below and above each interval end between `low` and `high`."""
    sigma = float(confidence.convert_to("sigma", 2)) + _SEARCH_MARGIN_SIGMAS
    margin = sigma * (sqrt(high + background) + sigma)
    first, last = max(0, floor(low + background - margin)), ceil(high + background + margin)
    if last - first > _MAX_COVERAGE_COUNTS:
        raise ValueError(
            f"The coverage depends on {last - first:,} counts here, but a plot takes at most "
            f"{_MAX_COVERAGE_COUNTS:,}. Use a smaller background or range of signal."
        )
    counts = np.arange(first, last + 1)
    ends = np.concatenate(poisson.interval(counts, background, **_get_keywords(method, confidence)))
    ends = ends[ends > 0]
    offset = _DISCONTINUITY_OFFSET * (high - low)
    means = np.concatenate([ends - offset, ends + offset])
    return np.asarray(means[(means >= low) & (means <= high)])


def _get_keywords(method: Method, confidence: Confidence) -> dict[str, Any]:
    return {"method": method.name, **confidence.keywords}


def _resolve_methods(method: str | Sequence[str]) -> list[Method]:
    names = [method] if isinstance(method, str) else list(dict.fromkeys(method))
    if not names:
        raise ValueError("method must name at least one method.")
    return [FUNCTIONS["poisson.interval"].get_method(name) for name in names]


def _resolve_counts(n_obs: ArrayLike | None, background: float) -> Array:
    if n_obs is not None:
        return validate_points("n_obs", n_obs)
    half_range = _DEFAULT_RANGE_SIGMAS * sqrt(background)
    first = max(0, floor(background - half_range))
    last = min(max(_MIN_DEFAULT_RANGE, ceil(background + half_range)), domains.MAX_COUNT)
    return np.unique(np.linspace(first, last, _DEFAULT_POINT_COUNT).round())


def _label_count_plot(ax: Axes, y_label: str, title: str) -> None:
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Observed counts", ylabel=y_label, title=title)
    ax.legend(loc="upper left", fontsize="small")
