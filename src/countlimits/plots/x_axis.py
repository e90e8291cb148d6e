"""The x axis of a plot of table rows: numbers, dates or names, and the widths of bins."""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from datetime import date, timedelta
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._core.validation import raise_if_invalid
from countlimits._io import arrow
from countlimits.catalogue.read import replace_missing_with_null
from countlimits.plots.labels import MATHTEXT_PROPERTIES, format_axis_label, to_mathtext
from countlimits.registry import domains

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["Coordinates", "XAxis", "create_x_axis", "to_coordinates"]

_MAX_TICK_LABELS = 60
_MAX_HORIZONTAL_LABEL_LENGTH = 45  # characters in all, which fit across half a page

_SECONDS_BY_UNIT = {
    "us": 1e-6,
    "ms": 1e-3,
    "s": 1.0,
    "ks": 1e3,
    "min": 60.0,
    "h": 3600.0,
    "d": 86400.0,
    "day": 86400.0,
    "yr": 365.25 * 86400.0,
}
# The other numeric formats of an astropy Time are in seconds.
_UNITS_BY_TIME_FORMAT = dict.fromkeys(("jd", "mjd", "plot_date"), "d") | dict.fromkeys(
    ("byear", "jyear", "decimalyear"), "yr"
)


class Coordinates(NamedTuple):
    """A plain array, with the unit and the name that its column or container had."""

    values: NDArray[Any]
    unit: str = ""
    name: str = ""
    is_unit_implied: bool = False
    """Whether the name, such as "MJD", makes the unit redundant in a label."""


class XAxis(NamedTuple):
    """The position of each row, and how the axis is labelled."""

    positions: NDArray[Any]
    """Numbers or datetime64 values."""
    label: str
    unit: str = ""
    tick_labels: list[str] | None = None
    """The name of each row, if the positions are only row numbers."""
    is_row_number: bool = False

    @property
    def has_dates(self) -> bool:
        """Whether the positions are dates."""
        return self.positions.dtype.kind == "M"

    def apply_to(self, ax: Axes) -> None:
        """Set the label and the ticks."""
        ax.set_xlabel(self.label, **MATHTEXT_PROPERTIES)
        if self.tick_labels is not None:
            step = max(ceil(len(self.tick_labels) / _MAX_TICK_LABELS), 1)
            labels = [to_mathtext(label) for label in self.tick_labels[::step]]
            total_length = len(labels) * (1 + max(map(len, self.tick_labels), default=0))
            rotation = 0 if total_length <= _MAX_HORIZONTAL_LABEL_LENGTH else 90
            ax.set_xticks(
                self.positions[::step],
                labels,
                rotation=rotation,
                fontsize="small",
                **MATHTEXT_PROPERTIES,
            )
        elif self.is_row_number:
            ax.locator_params(axis="x", integer=True)
        elif self.has_dates:
            from matplotlib.dates import ConciseDateFormatter

            # Full dates overlap each other at the default figure size.
            locator = ax.xaxis.get_major_locator()
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]

    def compute_bin_edges(self, bin_width: Coordinates) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the left and right edges of bins that are centred on the positions."""
        if self.tick_labels is not None:
            raise ValueError("bin_width needs numbers or dates along x, but x has names.")
        if bin_width.values.shape not in ((), self.positions.shape):
            raise ValueError(
                f"bin_width must be one value or {len(self.positions)}, but its shape is "
                f"{bin_width.values.shape}."
            )
        try:
            widths = np.ma.filled(bin_width.values.astype(np.float64), np.nan)
        except ValueError:
            raise ValueError("bin_width must be numbers or durations, but it has text.") from None
        raise_if_invalid("bin_width", widths, (widths < 0) | np.isinf(widths), domains.WEIGHT_SUM)
        half_widths: NDArray[Any]
        if not self.has_dates:
            half_widths = widths / 2 * _get_unit_ratio(bin_width.unit or self.unit, self.unit)
        elif bin_width.unit:
            microseconds = widths / 2 * _get_unit_ratio(bin_width.unit, "us")
            half_widths = np.round(microseconds) * np.timedelta64(1, "us")
        else:
            raise ValueError("x has dates, so bin_width needs a unit of time, as in '6h' or '1d'.")
        return self.positions - half_widths, self.positions + half_widths


def _get_unit_ratio(width_unit: str, x_unit: str) -> float:
    if width_unit == x_unit:
        return 1.0
    if {width_unit, x_unit} <= _SECONDS_BY_UNIT.keys():
        return _SECONDS_BY_UNIT[width_unit] / _SECONDS_BY_UNIT[x_unit]
    raise ValueError(
        f"bin_width is in {width_unit}, but x {f'is in {x_unit}' if x_unit else 'has no unit'}. "
        f"Give both the same unit, or units among {', '.join(_SECONDS_BY_UNIT)}."
    )


def to_coordinates(values: Any) -> Coordinates:
    """Convert an array, a duration, or an astropy Quantity, Time or TimeDelta."""
    if hasattr(values, "jd1"):
        if "mjd" not in values.FORMATS:  # A TimeDelta.
            return Coordinates(np.asanyarray(values.to_value("day")), "d")
        if np.asarray(values.value).dtype.kind != "f":
            return Coordinates(values.datetime64)
        unit = _UNITS_BY_TIME_FORMAT.get(values.format, "s")
        return Coordinates(values.value, unit, values.format.upper(), is_unit_implied=True)
    if isinstance(values, np.ndarray) and getattr(values, "unit", None) is not None:
        quantity: Any = values
        return Coordinates(np.asanyarray(quantity.value), str(quantity.unit))
    array = np.asanyarray(values)
    if array.dtype.kind == "m" or _has_only(array, timedelta):
        return Coordinates(np.asarray(array.astype("m8[us]") / np.timedelta64(1, "s")), "s")
    return Coordinates(array)


def _has_only(array: NDArray[Any], item_type: type) -> bool:
    return array.dtype.kind == "O" and all(isinstance(item, item_type) for item in array.flat)


def create_x_axis(x: Coordinates | None, row_count: int) -> XAxis:
    """Put numbers and dates on a scale, and names in the order of the rows."""
    row_numbers = np.arange(1, row_count + 1)
    if x is None:
        return XAxis(row_numbers, "Row", is_row_number=True)
    values, label = x.values, format_axis_label(x.name, "" if x.is_unit_implied else x.unit)
    if values.shape != row_numbers.shape:
        raise ValueError(f"x must have {row_count} values, but its shape is {values.shape}.")
    if values.dtype.kind == "M":
        return XAxis(values, label)
    if values.dtype.kind not in "OSUT":
        return XAxis(np.ma.filled(values.astype(np.float64), np.nan), label, x.unit)
    texts: list[str] = ["" if item is None else _to_text(item) for item in values.tolist()]
    if (positions := _parse_numbers_or_dates(texts)) is not None:
        return XAxis(positions, label, x.unit)
    return XAxis(row_numbers, label, tick_labels=texts)


def _to_text(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return item.isoformat() if isinstance(item, date) else str(item)


def _parse_numbers_or_dates(texts: list[str]) -> NDArray[Any] | None:
    """Return the values if the texts that are not missing are all numbers or all ISO dates."""
    cells = replace_missing_with_null(
        pa.chunked_array([[text.strip() for text in texts]], pa.string())
    )
    with suppress(pa.ArrowInvalid):
        return arrow.to_float_array(cells.cast(pa.float64()))
    if all(re.match(r"\d{4}-\d\d|NaT$", text) for text in cells.drop_null().to_pylist()):
        # NumPy warns that it converts a time zone to UTC.
        with suppress(ValueError), warnings.catch_warnings(action="ignore"):
            return np.array(cells.to_pylist(), "datetime64[us]")
    return None
