"""Plots of data, with error bars on detections and arrows down from upper limits."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from countlimits._core.confidence import Confidence
from countlimits._core.plotting import ensure_axes
from countlimits.catalogue import Catalogue, analyse
from countlimits.catalogue.read import find_matching_columns
from countlimits.plots.columns import format_quantity_label, resolve_coordinates, select_quantity
from countlimits.plots.labels import MATHTEXT_PROPERTIES, set_labels
from countlimits.plots.validation import validate_row_count
from countlimits.plots.x_axis import Coordinates, create_x_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["catalogue", "counts", "efficiency"]

_MAX_ROWS_FOR_BEST_LEGEND = 10_000  # The search for the best location tests every point.
_LEGEND_HEADROOM = 0.25  # The fraction of the data's range that is added above it.

# A bar at the limit with an arrow below it. As a marker, it has the same size on any scale.
_ARROW_VERTICES = ((-0.3, 0), (0.3, 0), (0, 0), (0, -1), (-0.22, -0.65), (0, -1), (0.22, -0.65))

_NUMBER_WITH_UNIT = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*([A-Za-z]*)\s*")


def counts(
    n_obs: ArrayLike,
    background: ArrayLike = 0,
    *,
    x: ArrayLike | None = None,
    bin_width: str | ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    detect: str | float | Confidence = "3sigma",
    errors: str | float | Confidence = "1sigma",
    limit: str | float | Confidence | None = None,
    method: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot net counts with Poisson error bars, and upper limits where there is no detection.

    Parameters
    ----------
    n_obs : array_like
        The counts in each bin or source, background included. Missing values are skipped.
    background : float or array_like, default 0
        The expected background counts.
    x : array_like, optional
        Numbers, dates or names. The default is 1, 2, 3 and so on.
    bin_width : float, str or array_like, optional
        The full width of each bin, which is drawn as a horizontal bar centred on `x`. A number is
        in the unit of `x`. Dates need a duration: a text such as "6h", a timedelta, or an astropy
        Quantity or TimeDelta. It does not scale the counts; `exposure` does that.
    exposure : float or array_like, optional
        Divides the counts, to plot rates. They have a unit if it is an astropy Quantity.
    detect, errors, limit : str or float, optional
        The confidence of a detection (3σ), the error bars (1σ) and the upper limits (3σ), as for
        `catalogue.analyse`. With no background every bin has an error bar, unless `limit` is given.
    method : str, optional
        The method of the error bars and limits, as for `poisson.interval`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid, or the arrays differ in length or in their pandas index.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = counts([22, 9, 0], 1.2, x=[1, 3, 7], bin_width=[1, 3, 5], ax=Figure().subplots())
    >>> ax.get_ylabel()
    'Net counts'
    """
    arguments = {"n_obs": n_obs, "background": background, "exposure": exposure}
    result = _analyse_arrays(arguments, detect=detect, errors=errors, limit=limit, method=method)
    return catalogue(result, x=x, bin_width=bin_width, ax=ax)


def efficiency(
    successes: ArrayLike,
    trials: ArrayLike,
    *,
    x: ArrayLike | None = None,
    bin_width: str | ArrayLike | None = None,
    errors: str | float | Confidence = "1sigma",
    method: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the fraction of successes in each bin, with binomial error bars.

    Parameters
    ----------
    successes : array_like
        The events that pass in each bin. Missing values are skipped.
    trials : int or array_like
        All the events in each bin. A bin with none is skipped.
    x : array_like, optional
        Numbers, dates or names. The default is 1, 2, 3 and so on.
    bin_width : float, str or array_like, optional
        The full width of each bin, as for `counts`.
    errors : str or float, default "1sigma"
        The two-sided confidence of the error bars.
    method : str, optional
        A method of `binomial.interval`. The default is "clopper-pearson".
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid, or the arrays differ in length or in their pandas index.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> efficiency([0, 31, 47], [80, 60, 50], x=[10, 20, 30], ax=Figure().subplots()).get_ylabel()
    'Efficiency'
    """
    arguments = {"successes": successes, "trials": trials}
    result = _analyse_arrays(arguments, errors=errors, method=method)
    return set_labels(catalogue(result, x=x, bin_width=bin_width, ax=ax), y_label="Efficiency")


def _analyse_arrays(arguments: dict[str, Any], **options: Any) -> Catalogue:
    """Analyse a table that has a column for each array. The first argument is the counts."""
    (count_name, count_values), *other_arguments = arguments.items()
    if np.ndim(count_values) > 1:
        shape = np.shape(count_values)
        raise ValueError(f"{count_name} must be one-dimensional, but its shape is {shape}.")
    columns = {count_name: count_values if np.ndim(count_values) else [count_values]}
    for name, value in other_arguments:
        options[name] = value
        if np.ndim(value):
            columns[name], options[name] = value, name
    return analyse(columns, count_name, **options)


def catalogue(
    result: Catalogue,
    x: str | ArrayLike | None = None,
    y: str | None = None,
    *,
    bin_width: str | ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot an analysed catalogue, with the error bar or upper limit that its table shows.

    Parameters
    ----------
    result : Catalogue
        The result of `catalogue.analyse`.
    x : str or array_like, optional
        A column's name, or a value for each row. The default is the row number.
    y : {"net", "corrected", "rate", "flux", "ratio", "fraction"}, optional
        The quantity to plot. The default is the last of these that the catalogue has.
    bin_width : float, str or array_like, optional
        The full width of each bin, as for `counts`, or the name of a column or header keyword.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If a column does not exist, or the catalogue has more than 1,000,000 rows.
    """
    validate_row_count(len(result))
    quantity = select_quantity(result, y)
    value, lower, upper, limit = (result[result.prefix + name] for name in quantity.columns)
    x_axis = create_x_axis(None if x is None else resolve_coordinates(result, "x", x), len(result))
    bin_edges = None
    if bin_width is not None:
        bin_edges = x_axis.compute_bin_edges(_resolve_bin_width(result, bin_width))
    has_error_bar = result.shows_interval & ~np.isnan(value)
    has_arrow = ~result.shows_interval & (limit >= 0)
    is_empty = ~result.shows_interval & (limit < 0)

    ax = ensure_axes(ax)
    from matplotlib.path import Path

    positions = x_axis.positions
    (points,) = ax.plot(positions[has_error_bar], value[has_error_bar], "o", markersize=3.5)
    colour = points.get_color()
    if has_error_bar.any():
        detection = result.describe("detect")
        heading = f"Detected at {detection}\n" if detection else ""
        separator = "\n" if quantity.name == "fraction" else " "  # to fit beside a rising curve
        points.set_label(f"{heading}Error bar,{separator}{result.describe('errors')}")
    # A bar is drawn between its ends, since a Bayesian interval need not contain the net counts.
    line_style: dict[str, Any] = {"colors": colour, "linewidth": 1}
    ax.vlines(positions[has_error_bar], lower[has_error_bar], upper[has_error_bar], **line_style)
    marker_style: dict[str, Any] = {"linestyle": "none", "color": colour, "fillstyle": "none"}
    if has_arrow.any():
        ax.plot(
            positions[has_arrow],
            limit[has_arrow],
            marker=Path(_ARROW_VERTICES),
            markersize=20,
            label=f"Upper limit, {result.describe('limit')}",
            **marker_style,
        )
    if is_empty.any():
        label = f"Empty interval, {result.describe('limit')}"
        ax.plot(
            positions[is_empty], np.zeros(is_empty.sum()), marker="x", label=label, **marker_style
        )
    if bin_edges is not None:
        is_drawn = has_error_bar | has_arrow | is_empty
        heights = np.where(has_error_bar, value, np.maximum(limit, 0))
        left, right = bin_edges
        ax.hlines(heights[is_drawn], left[is_drawn], right[is_drawn], **line_style)

    x_axis.apply_to(ax)
    ax.set_ylabel(format_quantity_label(quantity.title, quantity.unit), **MATHTEXT_PROPERTIES)
    if quantity.name != "fraction":  # Its axis should not extend far above 1.
        _add_headroom(ax)
    if ax.get_legend_handles_labels()[0]:
        location: Any = "best" if len(result) <= _MAX_ROWS_FOR_BEST_LEGEND else "upper right"
        ax.legend(loc=location, fontsize="small", borderpad=1)
    return ax


def _resolve_bin_width(result: Catalogue, bin_width: Any) -> Coordinates:
    """Read a text as a column, or else as a header keyword or a number with an optional unit."""
    if isinstance(bin_width, str) and not find_matching_columns(bin_width, result.columns):
        if (keyword := result.source.get_keyword(bin_width)) is not None:
            value, unit = keyword
            return Coordinates(np.asarray(value), unit)
        if match := _NUMBER_WITH_UNIT.fullmatch(bin_width):
            return Coordinates(np.asarray(float(match[1])), match[2])
    return resolve_coordinates(result, "bin_width", bin_width)


def _add_headroom(ax: Axes) -> None:
    if np.isfinite(y_range := ax.dataLim.intervaly).all():
        ax.update_datalim([(0, y_range[1] + _LEGEND_HEADROOM * np.ptp(y_range))], updatex=False)
    ax.margins(y=0.1)
