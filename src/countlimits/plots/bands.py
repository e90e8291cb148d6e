"""The observed and expected upper limits of a search, with their 1σ and 2σ bands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from countlimits._core.containers import get_shared_index
from countlimits._core.plotting import ensure_axes
from countlimits._core.samples import Array, to_float_array
from countlimits.catalogue import Catalogue
from countlimits.catalogue.format import to_numpy_array
from countlimits.catalogue.read import (
    Source,
    find_matching_columns,
    get_field_metadata,
    parse_numbers,
    read_source,
)
from countlimits.plots.columns import format_quantity_label, resolve_coordinates, select_quantity
from countlimits.plots.labels import MATHTEXT_PROPERTIES, to_mathtext
from countlimits.plots.validation import validate_row_count
from countlimits.plots.x_axis import Coordinates, XAxis, create_x_axis, to_coordinates
from countlimits.registry import domains

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["get_band_column_names", "limit_band"]

_BAND_SUFFIXES = ("_minus2", "_minus1", "", "_plus1", "_plus2")
_ONE_SIGMA_COLOUR, _TWO_SIGMA_COLOUR = "#00cc00", "#ffcc00"
_MAX_MARKED_POINTS = 40
_BOX_HALF_WIDTH = 0.4  # For rows that are not points on a curve.
_ORDER_RTOL = 1e-9  # Equal limits may differ by rounding.


class _Limits(NamedTuple):
    """What a band plot shows, from any source."""

    x: Coordinates | None
    expected: Array
    """One row for each of −2σ, −1σ, the median, +1σ and +2σ."""
    observed: Array | None
    y_label: str = "Upper limit"
    description: str = ""
    """The confidence and the method, if they are known."""


def limit_band(
    data: Any = None,
    x: str | ArrayLike | None = None,
    y: str | None = None,
    *,
    expected: ArrayLike | None = None,
    observed: ArrayLike | Literal[False] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the observed and expected upper limits, with green 1σ and yellow 2σ bands.

    Give either `data` or `expected`.

    Parameters
    ----------
    data : Catalogue, table or path, optional
        The result of ``catalogue.analyse(..., limit_bands=True)``, or any table or file that
        `analyse` can read with the columns ``expected_limit``, the same with the suffixes
        ``_minus2``, ``_minus1``, ``_plus1`` and ``_plus2``, and optionally ``upper_limit``.
    x : str or array_like, optional
        A column's name, such as "mass", or a value for each row. Numbers and dates give curves,
        and names give one box for each row. The default is the row number.
    y : str, optional
        For a `Catalogue`, the quantity to plot, by default its last. For another table, the start
        of the columns' names: "flux" selects ``flux_expected_limit`` and so on.
    expected : array_like of shape (5, n), optional
        The expected limits at −2σ, −1σ, the median, +1σ and +2σ.
    observed : array_like of shape (n,) or False, optional
        The observed limits that go with `expected`. False omits those of `data`, for a blind
        analysis.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If a column is missing, the expected limits are out of order, or a value of `x` repeats.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from countlimits import catalogue
    >>> scan = {"mass": [100, 200, 300], "n": [12, 3, 1], "b": [9.5, 4.1, 1.2]}
    >>> result = catalogue.analyse(scan, "n", "b", limit="95%", limit_bands=True)
    >>> ax = limit_band(result, "mass", ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Observed', 'Expected', 'Expected ± 1σ', 'Expected ± 2σ']
    """
    if (data is None) == (expected is None):
        raise ValueError(
            "Give either data, a catalogue or table of limits, or the arrays x=, expected= and "
            "observed=."
        )
    if data is None:
        limits = _read_arrays(x, expected, None if observed is False else observed)
    elif observed is not None and observed is not False:
        raise ValueError("observed goes with expected. With data, it is the column upper_limit.")
    elif isinstance(data, Catalogue):
        limits = _read_catalogue(data, x, y)
    else:
        limits = _read_table(data, x, y)
    if observed is False:
        limits = limits._replace(observed=None)
    row_count = limits.expected.shape[1]
    validate_row_count(row_count)
    _validate_band_order(limits.expected)
    x_axis = create_x_axis(limits.x, row_count)
    rows = _sort_rows(x_axis.positions)
    ax = ensure_axes(ax)
    _draw_limits(ax, limits, x_axis, rows)
    return ax


def get_band_column_names(quantity_name: str | None) -> list[str]:
    """Return the names of a table's five expected limits, and then of its observed limit."""
    prefix = "" if quantity_name in (None, "", "net") else f"{quantity_name}_".replace("__", "_")
    return [f"{prefix}expected_limit{suffix}" for suffix in _BAND_SUFFIXES] + [
        f"{prefix}upper_limit"
    ]


def _read_arrays(x: Any, expected: Any, observed: Any) -> _Limits:
    if isinstance(x, str):
        raise ValueError(f"x is the column name {x!r}, but there is no data to take it from.")
    bands = to_float_array("expected", expected, domains.REAL)
    if bands.ndim != 2 or len(bands) != len(_BAND_SUFFIXES):
        raise ValueError(
            "expected must have 5 rows, for -2σ, -1σ, the median, +1σ and +2σ, and a column for "
            f"each x, but its shape is {bands.shape}."
        )
    get_shared_index({"x": x, "observed": observed})
    if observed is not None:
        observed = to_float_array("observed", observed, domains.REAL)
        if observed.shape != bands.shape[1:]:
            raise ValueError(
                f"observed must have {bands.shape[1]} values, but its shape is {observed.shape}."
            )
    return _Limits(None if x is None else to_coordinates(x), bands, observed)


def _read_catalogue(result: Catalogue, x: Any, y: str | None) -> _Limits:
    quantity = select_quantity(result, y)
    names = [result.prefix + name for name in quantity.band_columns]
    if not set(names) <= set(result.columns):
        raise ValueError("This catalogue has no expected limits. Analyse it with limit_bands=True.")
    return _Limits(
        None if x is None else resolve_coordinates(result, "x", x),
        np.array([result[name] for name in names]),
        result[result.prefix + quantity.get_column("upper_limit")],
        format_quantity_label(f"Upper limit on the {quantity.title.lower()}", quantity.unit),
        result.describe("limit"),
    )


def _read_table(data: Any, x: Any, y: str | None) -> _Limits:
    *band_names, observed_name = get_band_column_names(y)
    source = data if isinstance(data, Source) else read_source(data, band_names)
    band_indices = [source.find_column(name) for name in band_names]
    has_observed = bool(find_matching_columns(observed_name, source.table.column_names))
    observed_indices = [source.find_column(observed_name)] if has_observed else []
    columns, source = parse_numbers(source, band_indices + observed_indices)

    def get_unit(index: int) -> str:
        return get_field_metadata(source.table.field(index), "unit")

    units = {get_unit(index) for index in columns} - {""}
    if len(units) > 1:
        raise ValueError(f"The limits must have one unit, but have {' and '.join(sorted(units))}.")
    coordinates = None
    if isinstance(x, str):
        index = source.find_column(x)
        coordinates = Coordinates(to_numpy_array(source.table.column(index)), get_unit(index), x)
    elif x is not None:
        get_shared_index({"x": x}, source.index)
        coordinates = to_coordinates(x)
    return _Limits(
        coordinates,
        np.array([columns[index] for index in band_indices]),
        columns[observed_indices[0]] if has_observed else None,
        format_quantity_label("Upper limit", next(iter(units), "")),
    )


def _validate_band_order(expected: Array) -> None:
    lower, upper = expected[:-1], expected[1:]
    is_decreasing = (upper < lower) & ~np.isclose(upper, lower, rtol=_ORDER_RTOL, atol=0)
    if (rows := np.flatnonzero(is_decreasing.any(axis=0))).size:
        values = ", ".join(f"{value:g}" for value in expected[:, rows[0]])
        raise ValueError(
            "The expected limits must not decrease from -2σ to +2σ, but at point "
            f"{rows[0] + 1} they are {values}. They are limits, not offsets from the median."
        )


def _sort_rows(positions: NDArray[Any]) -> NDArray[np.intp]:
    """Return the indices of the rows that have a position, in increasing order of it."""
    rows: NDArray[np.intp] = np.argsort(positions)
    rows = rows[np.isfinite(positions[rows])]
    if rows.size == 0:
        raise ValueError("There are no rows with a value of x to plot.")
    sorted_positions = positions[rows]
    if (repeats := np.flatnonzero(sorted_positions[1:] == sorted_positions[:-1])).size:
        raise ValueError(
            f"A band needs one row for each x, but {sorted_positions[repeats[0]]} occurs more than "
            "once. Select the rows of one scan."
        )
    return np.asarray(rows, np.intp)


def _draw_limits(ax: Axes, limits: _Limits, x_axis: XAxis, rows: NDArray[np.intp]) -> None:
    positions = x_axis.positions[rows]
    # A negative limit is an empty interval, which excludes every signal.
    band_positions, expected = positions, np.maximum(limits.expected[:, rows], 0)
    is_curve = x_axis.tick_labels is None and len(rows) > 1
    if not is_curve and not x_axis.has_dates:
        # The NaN separates each row's box from the next.
        band_positions = np.add.outer(
            positions, [-_BOX_HALF_WIDTH, _BOX_HALF_WIDTH, np.nan]
        ).ravel()
        expected = np.repeat(expected, 3, axis=1)
    minus2, minus1, median, plus1, plus2 = expected
    outer_band = ax.fill_between(
        band_positions, minus2, plus2, color=_TWO_SIGMA_COLOUR, linewidth=0, label="Expected ± 2σ"
    )
    inner_band = ax.fill_between(
        band_positions, minus1, plus1, color=_ONE_SIGMA_COLOUR, linewidth=0, label="Expected ± 1σ"
    )
    (median_line,) = ax.plot(band_positions, median, "k--", linewidth=1.2, label="Expected")
    observed_lines = []
    if limits.observed is not None:
        observed = limits.observed[rows]
        is_empty = observed < 0
        observed_lines = ax.plot(
            positions,
            np.where(is_empty, np.nan, observed),
            color="black",
            linestyle="-" if is_curve else "none",
            marker="o" if len(rows) <= _MAX_MARKED_POINTS or not is_curve else "",
            markersize=3.5,
            label="Observed",
        )
        if is_empty.any():
            zeros = np.zeros(is_empty.sum())
            observed_lines += ax.plot(positions[is_empty], zeros, "kx", label="Empty interval")
    if is_curve:
        ax.margins(x=0)
    x_axis.apply_to(ax)
    ax.set_ylabel(limits.y_label, **MATHTEXT_PROPERTIES)
    # Lines that the caller has already drawn, such as a predicted cross section, stay listed.
    handles = [*observed_lines, median_line, inner_band, outer_band]
    handles += [handle for handle in ax.get_legend_handles_labels()[0] if handle not in handles]
    ax.legend(
        handles=handles,
        title=to_mathtext(limits.description) or None,
        fontsize="small",
        title_fontsize="small",
        loc="best",
    )
