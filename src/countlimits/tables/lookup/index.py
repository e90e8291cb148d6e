"""An in-memory index from keys to rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from countlimits._core.confidence import Confidence
from countlimits._kernels.lookup import AxisIndex, ScalarLookup, gather_rows
from countlimits.tables.spec import KEY_TOLERANCE, FloatArray

__all__ = ["AMBIGUOUS", "IndexArray", "Key", "KeyArrays", "RowIndex", "get_match_intervals"]

type IndexArray = NDArray[np.int64]
type KeyArrays = Mapping[Key, NDArray[Any]]
type Intervals = tuple[FloatArray, FloatArray]

ABSENT = -1
AMBIGUOUS = -2

_MIN_ALPHA_FOR_LEVEL = 1e-13  # Below this, adjacent doubles are measurably different levels.
_ALPHA_TOLERANCE = 1e-9  # relative to 1 − level
_MAX_CELLS_PER_ROW = 8  # A sparser grid is renumbered, to bound the size of its row map.


class Key(NamedTuple):
    """A keyword of a lookup, and the column that it selects on."""

    keyword: str
    axis: str
    conversion: tuple[str, str, int] | None = None
    """If they are different kinds of confidence: the axis's kind, the keyword's, and the sides."""


def get_match_intervals(axis: str, points: NDArray[Any]) -> Intervals:
    """Return the least and the greatest key that match each point."""
    if points.dtype != np.float64:
        # A float32 0.1 matches both its exact value and the decimal that it represents.
        both = np.array([points, points.astype(str).astype(np.float64)], np.float64)
        lows = get_match_intervals(axis, both.min(axis=0))[0]
        return lows, get_match_intervals(axis, both.max(axis=0))[1]
    tolerance = KEY_TOLERANCE * np.abs(np.nan_to_num(points))
    if axis == "level":
        alpha = np.abs(1 - points)
        spacing = np.where(alpha > _MIN_ALPHA_FOR_LEVEL, 2.0**-53, 0)
        tolerance = np.minimum(tolerance, np.maximum(_ALPHA_TOLERANCE * alpha, spacing))
    with np.errstate(over="ignore"):
        return points - tolerance, points + tolerance


@dataclass
class RowIndex:
    """Value columns, and the map from keys to their rows."""

    values: Mapping[str, NDArray[Any]]
    intervals: dict[str, Intervals] = field(default_factory=dict)
    """For each axis, the keys that match each of its points."""
    occupied_cells: dict[str, IndexArray] = field(default_factory=dict)
    """For a sparse table, the cell numbers in use after an axis, which are then renumbered."""
    row_map: IndexArray | None = None
    """The row of each cell, unless they are in order. The last entry is for cell -1."""
    _axis_indexes: dict[Key, AxisIndex] = field(default_factory=dict)

    @classmethod
    def from_grid(
        cls, axes: Mapping[str, FloatArray], values: Mapping[str, NDArray[Any]]
    ) -> RowIndex:
        """Index a full grid whose rows are in order."""
        return cls(values, {name: get_match_intervals(name, x) for name, x in axes.items()})

    @classmethod
    def from_rows(
        cls, keys: Mapping[str, FloatArray], values: Mapping[str, NDArray[Any]]
    ) -> RowIndex:
        """Index rows in any order, which may omit or repeat cells."""
        index = cls(values)
        row_count = len(next(iter(keys.values())))
        cells, cell_count = np.zeros(row_count, np.int64), 1
        for name, column in keys.items():
            index.intervals[name] = _merge_distinct_keys(name, column)
            axis_index = index._get_axis_index(Key(name, name))
            axis_index.append_axis(column.astype(np.float64, copy=False), cells)
            cell_count *= axis_index.size
            if cell_count > _MAX_CELLS_PER_ROW * row_count:
                index.occupied_cells[name] = occupied = np.unique(cells[cells >= 0])
                cells, cell_count = _renumber_cells(occupied, cells), len(occupied)
        rows = np.arange(row_count, dtype=np.int64)
        if cell_count != row_count or not np.array_equal(cells, rows):
            index.row_map = row_map = np.full(cell_count + 1, ABSENT, np.int64)
            row_map[cells] = rows
            row_map[cells[row_map[cells] != rows]] = AMBIGUOUS
            row_map[-1] = ABSENT
        return index

    @property
    def is_full_grid(self) -> bool:
        """Whether every cell has exactly one row, in order."""
        return self.row_map is None and not self.occupied_cells

    def find_rows(self, keys: KeyArrays) -> IndexArray:
        """Return the row for each element of the keys, or `ABSENT` or `AMBIGUOUS`."""
        cells = np.zeros(len(next(iter(keys.values()))), np.int64)
        for key, column in keys.items():
            self._get_axis_index(key).append_axis(column, cells)
            if key.axis in self.occupied_cells:
                cells = _renumber_cells(self.occupied_cells[key.axis], cells)
        return cells if self.row_map is None else self.row_map.take(cells)

    def gather_values(self, keys: KeyArrays) -> dict[str, NDArray[Any]] | None:
        """Return the value columns at the keys, or None unless every key has exactly one row."""
        size = len(next(iter(keys.values())))
        columns = list(self.values.values())
        if not size or self.occupied_cells or any(x.dtype != np.float64 for x in columns):
            rows = self.find_rows(keys)
            if (rows < 0).any():
                return None
            return {name: column[rows] for name, column in self.values.items()}
        axes = list(map(self._get_axis_index, keys))
        outputs = [np.empty(size) for _ in columns]
        if gather_rows(axes, list(keys.values()), self.row_map, columns, outputs):
            return dict(zip(self.values, outputs, strict=True))
        return None

    def compile_scalar_lookup(
        self, keys: list[Key], row_type: type
    ) -> Callable[[dict[str, Any]], Any] | None:
        """Return a compiled lookup for plain numbers, or None if the table is sparse."""
        if self.occupied_cells:
            return None
        axes = tuple((key.keyword, self._get_axis_index(key)) for key in keys)
        getters = tuple(column.item for column in self.values.values())
        return ScalarLookup(axes, self.row_map, getters, row_type).find_row

    def _get_axis_index(self, key: Key) -> AxisIndex:
        if key not in self._axis_indexes:
            lows, highs = self.intervals[key.axis]
            if key.conversion:
                lows, highs = _convert_intervals(lows, highs, *key.conversion)
            order = np.argsort(lows, kind="stable").astype(np.int64)
            order = order[~np.isnan(lows[order])]
            # A key that is within the tolerance of two points matches neither.
            overlaps = np.flatnonzero(highs[order[:-1]] >= lows[order[1:]])
            order = np.delete(order, np.union1d(overlaps, overlaps + 1))
            self._axis_indexes[key] = AxisIndex(lows[order], highs[order], order, len(lows))
        return self._axis_indexes[key]


def _merge_distinct_keys(axis: str, column: FloatArray) -> Intervals:
    """Return the interval of each distinct key, where 0.3 and 0.1 + 0.2 are the same key."""
    points = np.unique(column)
    lows, highs = get_match_intervals(axis, points[~np.isnan(points)])
    is_first, is_last = np.ones((2, len(lows)), bool)
    is_first[1:] = is_last[:-1] = lows[1:] > highs[:-1]
    return lows[is_first], highs[is_last]


def _renumber_cells(occupied: IndexArray, cells: IndexArray) -> IndexArray:
    indices = np.searchsorted(occupied, cells)
    is_occupied = np.append(occupied, AMBIGUOUS)[indices] == cells  # The sentinel is no cell.
    return np.where(is_occupied, indices, ABSENT).astype(np.int64)


def _convert_intervals(
    lows: FloatArray, highs: FloatArray, source_kind: str, target_kind: str, sides: int
) -> Intervals:
    """Convert intervals to another kind of confidence, with NaN for those that have none."""
    is_valid = (lows >= 0) & (highs < (np.inf if source_kind == "sigma" else 1))
    confidences = (Confidence(source_kind, np.where(is_valid, x, np.nan)) for x in (lows, highs))
    ends = [np.asarray(confidence.convert_to(target_kind, sides)) for confidence in confidences]
    lows, highs = np.minimum(*ends), np.maximum(*ends)
    if target_kind == "level":
        lows[highs > 1 - _MIN_ALPHA_FOR_LEVEL] = np.nan
    return get_match_intervals(target_kind, lows)[0], get_match_intervals(target_kind, highs)[1]
