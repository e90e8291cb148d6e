"""A table's value columns as cells: their rounding, and their blank and empty entries."""

from collections.abc import Mapping, Sequence
from math import floor, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from countlimits.rendering import OUTWARD_DIRECTIONS, Cell, Direction, Number, Numbers
from countlimits.tables.layout.settings import Layout
from countlimits.tables.spec import ComputedColumn, Spec

__all__ = ["NEGATIVE_INFINITY_NOTE", "ValueCells", "build_result_cells"]

NEGATIVE_INFINITY_NOTE = "A dash stands for −∞."

_DEFAULT_DECIMALS, _DEFAULT_DIGITS = 2, 4
_MAX_DEFAULT_DECIMALS = 10
_MAX_DIGITS = 17
_MAX_POSITIONAL_VALUE = 1e7  # A larger result of unknown precision gets a power of ten.
_MIN_DIGITS = 2  # of a small value, of a standard deviation, and of 1 − p for p near 1
_MAX_COMPLEMENT_DECIMALS = 15


class _Column(NamedTuple):
    values: NDArray[Any]
    """Flattened, with −∞ for a dash."""
    decimals: int | None
    digits: int | None
    direction: Direction
    cell_decimals: NDArray[Any]
    """The decimals of each cell that needs more than its column has, and 0 for the others."""


class ValueCells:
    """The printed value columns of one table. Cells are addressed by flat index into its grid."""

    def __init__(self, spec: Spec, layout: Layout, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._spec = spec
        self._layout = layout
        self._arrays = arrays
        self._end_names = [c.name for c in spec.computed_columns if c.output in OUTWARD_DIRECTIONS]
        self._columns = {name: self._build_column(name) for name in layout.values}

    def build_cells(self, name: str, indices: NDArray[Any]) -> Sequence[Cell]:
        """Build the cells of one value column at `indices`."""
        column = self._columns[name]
        numbers = Numbers(column.values[indices], column.decimals, column.digits, column.direction)
        cell_decimals, is_blank = column.cell_decimals[indices], self.find_blanks(name, indices)
        if not (cell_decimals.any() or is_blank.any()):
            return numbers
        cells = _apply_cell_decimals(numbers, cell_decimals, is_positional=bool(self._layout.tail))
        for row in np.flatnonzero(is_blank).tolist():
            cells[row] = ""
        return cells

    def find_blanks(self, name: str, indices: NDArray[Any]) -> NDArray[np.bool_]:
        """Find the cells that a constraint excludes, such as more successes than trials."""
        if not self._spec.has_invalid_cells:
            return np.zeros(indices.shape, bool)
        is_blank: NDArray[np.bool_] = np.isnan(self._columns[name].values[indices])
        return is_blank

    def list_notes(self) -> list[str]:
        """List the notes that explain the dashes."""
        notes = []
        if any(self._find_empty_intervals(name).any() for name in self._columns):
            notes.append("A dash marks an empty interval: the upper limit there is below zero.")
        if any(np.isneginf(self._arrays[name]).any() for name in self._columns):
            notes.append(NEGATIVE_INFINITY_NOTE)
        return notes

    def _build_column(self, name: str) -> _Column:
        column, layout = self._spec.values[name], self._layout
        end = column.output if isinstance(column, ComputedColumn) else ""
        values = np.where(self._find_empty_intervals(name), -np.inf, self._get_scaled(name))
        decimals, digits = layout.decimals.get(name), layout.digits.get(name)
        cell_decimals = np.zeros(len(values), np.int16)
        if decimals is None and digits is None:
            decimals, digits = self._select_precision(name)
            cell_decimals = _select_cell_decimals(values, decimals, is_lower=end == "lower")
        if layout.tail and layout.split:
            in_tail = self._spec.axes[layout.split].get_values() >= layout.tail.start
            cell_decimals[self._broadcast_axis(layout.split, in_tail)] = layout.tail.decimals
        direction = OUTWARD_DIRECTIONS.get(end, "nearest") if layout.outward else "nearest"
        return _Column(values, decimals, digits, direction, cell_decimals)

    def _get_scaled(self, name: str) -> NDArray[Any]:
        values = np.ravel(self._arrays[name])
        return 100 * values if name in self._layout.percent else values

    def _broadcast_axis(self, axis_name: str, values: NDArray[Any]) -> NDArray[Any]:
        """Return the flattened grid of an array that has an element for each point of an axis."""
        shape = [-1 if name == axis_name else 1 for name in self._spec.axes]
        return np.broadcast_to(values.reshape(shape), self._spec.shape).ravel()

    def _select_precision(self, name: str) -> tuple[int | None, int | None]:
        """Select decimals, or digits if no value exceeds 1. Lower and upper limits share theirs."""
        is_end = name in self._end_names
        names = self._end_names if is_end else [name]
        sizes = np.abs(np.concatenate([*map(self._get_scaled, names)]))
        sizes = sizes[np.isfinite(sizes)]
        largest = sizes.max(initial=0)
        if largest > 1 and not is_end and (sizes == np.floor(sizes)).all():
            return 0, None
        decimals, digits = _DEFAULT_DECIMALS, _DEFAULT_DIGITS
        if is_end and largest and (std := self._find_min_std()):
            std_decimals = _MIN_DIGITS - 1 - floor(log10(std))
            decimals = max(decimals, std_decimals)
            digits = min(max(digits, floor(log10(largest)) + 1 + std_decimals), _MAX_DIGITS)
        if largest > 1 and decimals <= _MAX_DEFAULT_DECIMALS:
            return decimals, None
        return None, digits

    def _find_min_std(self) -> float | None:
        """Find the smallest positive standard deviation that a Gaussian column is given."""
        minima = []
        for column in self._spec.computed_columns:
            source = column.arguments.get("std", 0)
            if not isinstance(source, str):
                minima.append(source)
            elif source in self._spec.axes:
                minima.append(self._spec.axes[source].get_values().min())
            else:
                minima.append(self._arrays[source].min())
        return min((float(std) for std in minima if std > 0), default=None)

    def _find_empty_intervals(self, name: str) -> NDArray[np.bool_]:
        column = self._spec.values[name]
        methods = column.methods if isinstance(column, ComputedColumn) else ()
        may_be_empty = np.array([method.may_be_empty for method in methods] or [False])
        if len(may_be_empty) > 1:
            axis_name = next(name for name, axis in self._spec.axes.items() if axis.categories)
            may_be_empty = self._broadcast_axis(axis_name, may_be_empty)
        is_empty: NDArray[np.bool_] = (np.ravel(self._arrays[name]) < 0) & may_be_empty
        return is_empty


def build_result_cells(values: NDArray[Any]) -> Sequence[Cell]:
    """Build the cells of results whose function is unknown, so that none prints as 0 or 1."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    if not 1 < largest < _MAX_POSITIONAL_VALUE:
        numbers = Numbers(values, digits=_DEFAULT_DIGITS)
    else:
        numbers = Numbers(values, _DEFAULT_DECIMALS)
    cell_decimals = _select_cell_decimals(values, numbers.decimals, is_lower=False)
    return _apply_cell_decimals(numbers, cell_decimals) if cell_decimals.any() else numbers


def _apply_cell_decimals(
    numbers: Numbers, cell_decimals: NDArray[Any], is_positional: bool = False
) -> list[Cell]:
    """Give each cell its non-zero `cell_decimals`, or a power of ten if it is tiny."""
    cells: list[Cell] = [*numbers]
    for row in np.flatnonzero(cell_decimals).tolist():
        value, decimals = numbers.values[row], int(cell_decimals[row])
        if abs(value) < 10.0**-_MAX_DEFAULT_DECIMALS and not is_positional:
            cells[row] = Number(value, None, _MIN_DIGITS, numbers.direction)
        else:
            cells[row] = Number(value, decimals, None, numbers.direction)
    return cells


def _select_cell_decimals(
    values: NDArray[Any], decimals: int | None, is_lower: bool
) -> NDArray[np.int16]:
    """Give more decimals to a value that would misleadingly print as 0, or as 1.

    A lower limit of 0.00 is true, if weak, and so is 0.00 in a column that has both signs.
    """
    is_signed = (values[np.isfinite(values)] < 0).any()
    if decimals is None:
        distances, threshold = 1 - values, 10.0 ** (1 - _DEFAULT_DIGITS)
        max_decimals = _MAX_COMPLEMENT_DECIMALS if np.nanmax(values, initial=0) <= 1 else 0
    else:
        distances, threshold = values, 10.0 ** (_MIN_DIGITS - 1 - decimals)
        max_decimals = 0 if is_lower or is_signed else np.iinfo(np.int16).max
    is_close = (distances > 0) & (distances < threshold)
    needed = _MIN_DIGITS - 1 - np.floor(np.log10(np.where(is_close, distances, 1)))
    return np.asarray(np.where(is_close, np.minimum(needed, max_decimals), 0), np.int16)
