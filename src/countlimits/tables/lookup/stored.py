"""A table's rows on disk, of which a lookup reads only the row groups that it needs."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._core import executor
from countlimits._io import arrow
from countlimits.tables.compute import evaluate_points
from countlimits.tables.lookup.index import (
    IndexArray,
    Key,
    KeyArrays,
    RowIndex,
    get_match_intervals,
)
from countlimits.tables.lookup.source import MAX_IN_MEMORY_VALUES
from countlimits.tables.spec import FloatArray
from countlimits.tables.storage import open_reader

__all__ = ["MAX_IN_MEMORY_VALUES", "StoredSource"]

_MAX_INTEGER_KEY = 1e14  # Above this, consecutive integers are within the tolerance of a key.
_MAX_CACHED_AXIS_SETS = 4  # Each set of key columns needs its own index.

_SAMPLE_SIZE = 7
_SAMPLE_TOLERANCE = 1e-6  # the loosest accuracy bound of any function
_MAX_SAMPLED_LEVEL = 1 - 1e-7  # A level nearer to 1 may be a rounded sigma, with too few digits.


class StoredSource:
    """Rows from a file or a dataset, in any order and from any writer."""

    def __init__(self, path: Path, csv_options: Mapping[str, str]) -> None:
        self.path = path.absolute()
        self._csv_options = csv_options
        self._reader = reader = open_reader(path, csv_options)
        self.spec, self.metadata = reader.spec, reader.metadata
        self.columns: list[str] = reader.schema.names
        self.text_columns = [f.name for f in reader.schema if not arrow.is_numeric_type(f.type)]
        self.row_count = sum(reader.group_sizes)
        self._group_indices = range(len(reader.group_sizes))
        self._row_groups: list[pa.Table] | None = None
        if not self._group_indices:
            self._row_groups = [reader.schema.empty_table()]
        elif self.row_count * len(self.columns) <= MAX_IN_MEMORY_VALUES:
            self._row_groups = list(map(reader.read_row_group, self._group_indices))
        self._is_validated = False
        self._get_cached_index = lru_cache(self._choose_cache_size())(self._build_index)
        self._get_bounds = cache(self._read_bounds)
        self.get_categories = cache(self._read_categories)

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredSource, (self.path, self._csv_options)

    def map_row_groups[Result](self, transform: Callable[[pa.Table], Result]) -> Iterator[Result]:
        """Transform each row group, in parallel. A table with no rows has one empty group."""
        if self._row_groups:
            return executor.map_ordered(transform, self._row_groups)
        read_row_group = self._reader.read_row_group
        return executor.map_ordered(lambda i: transform(read_row_group(i)), self._group_indices)

    def get_index(self, axes: tuple[str, ...]) -> RowIndex | None:
        """Return an index of all the rows, if they are in memory."""
        return self._get_cached_index(None, axes) if self._row_groups else None

    def iterate_row_groups(self, keys: KeyArrays) -> Iterator[tuple[RowIndex, IndexArray]]:
        """Yield each row group whose bounds hold some of the keys, with the indices of those."""
        axes = tuple(key.axis for key in keys)
        comparable = {key.axis: column for key, column in keys.items() if not key.conversion}
        size, group_count = len(next(iter(keys.values()))), len(self._group_indices)
        order = np.arange(size)
        starts, stops = np.zeros(group_count, int), np.full(group_count, size)
        if comparable:
            # Sorting on one axis gives each group a short run of keys to test on the others.
            axis, column = next(iter(comparable.items()))
            order = np.argsort(column)
            lows, highs = self._get_bounds(axis)
            starts = np.searchsorted(column[order], lows, "left")
            stops = np.searchsorted(column[order], highs, "right")
        for group in np.flatnonzero(starts < stops).tolist():
            indices = order[starts[group] : stops[group]]
            for axis, column in comparable.items():
                lows, highs = self._get_bounds(axis)
                selected = column[indices]
                indices = indices[(lows[group] <= selected) & (selected <= highs[group])]
            if len(indices):
                yield self._get_cached_index(group, axes), indices

    def find_row_group(self, point: Mapping[Key, float]) -> RowIndex | None:
        """Return the row group whose bounds hold a point, if there is exactly one."""
        is_candidate = np.ones(len(self._group_indices), bool)
        for key, value in point.items():
            if not key.conversion:
                lows, highs = self._get_bounds(key.axis)
                is_candidate &= (lows <= value) & (value <= highs)
        groups, axes = is_candidate.nonzero()[0].tolist(), tuple(key.axis for key in point)
        return self._get_cached_index(groups[0], axes) if len(groups) == 1 else None

    def validate_against_spec(self) -> None:
        """Raise KeyError if a sample of the rows differs from what the header's spec computes.

        Arrow keeps a file's metadata when a program rescales or replaces its columns.
        """
        spec = self.spec
        if self._is_validated or not spec or not self.row_count:
            return
        rows = self._sample_rows()
        keys = {name: self._to_key_array(name, rows[name]).astype(float) for name in spec.axes}
        is_usable = keys.get("level", np.zeros(len(rows))) < _MAX_SAMPLED_LEVEL
        computed = evaluate_points(spec, {name: x[is_usable] for name, x in keys.items()})
        for name, expected in computed.items():
            if name in self.text_columns or not np.allclose(
                arrow.to_numpy(rows[name])[is_usable], expected, _SAMPLE_TOLERANCE, equal_nan=True
            ):
                raise KeyError(
                    f"{self.path} has no such row, and it can't be computed: the column {name} "
                    "has been changed since countlimits wrote it."
                )
        self._is_validated = True

    def _sample_rows(self) -> pa.Table:
        """Return evenly spaced rows: of a large table, from its first, middle and last groups."""
        groups = [index for index, size in enumerate(self._reader.group_sizes) if size]
        sampled = dict.fromkeys([groups[0], groups[len(groups) // 2], groups[-1]])
        rows = pa.concat_tables(self._row_groups or map(self._reader.read_row_group, sampled))
        indices = np.linspace(0, len(rows) - 1, _SAMPLE_SIZE).astype(int).tolist()
        return pa.concat_tables(rows.slice(index, 1) for index in indices)

    def _choose_cache_size(self) -> int:
        """Return the number of indexes that hold twice `MAX_IN_MEMORY_VALUES`."""
        if self._row_groups:
            return _MAX_CACHED_AXIS_SETS
        value_count = len(self.spec.values if self.spec else self.columns)
        capacity = 2 * MAX_IN_MEMORY_VALUES // (max(self._reader.group_sizes) * value_count)
        return max(min(capacity, _MAX_CACHED_AXIS_SETS * len(self._group_indices)), 1)

    def _build_index(self, group: int | None, axes: tuple[str, ...]) -> RowIndex:
        if group is None:
            rows = pa.concat_tables(self._row_groups)
        else:
            rows = self._reader.read_row_group(group)
        values = {name: arrow.to_numpy(rows[name]) for name in self.columns if name not in axes}
        if group is None and all(column.dtype == np.float64 for column in values.values()):
            # With a row's values adjacent, a lookup has one cache miss and not one for each column.
            values = dict(zip(values, np.column_stack(list(values.values())).T, strict=True))
        keys = {name: self._to_key_array(name, rows[name]) for name in axes}
        return RowIndex.from_rows(keys, values)

    def _read_bounds(self, axis: str) -> tuple[FloatArray, FloatArray]:
        minima, maxima = self._reader.get_bounds(axis).T
        return get_match_intervals(axis, minima)[0], get_match_intervals(axis, maxima)[1]

    def _read_categories(self, name: str) -> tuple[str, ...]:
        if self.spec:
            return self.spec.method_choices if self.spec.axes[name].categories else ()
        if not arrow.is_text_type(self._reader.schema.field(name).type):
            return ()
        uniques = self.map_row_groups(lambda rows: rows[name].unique().drop_null().to_pylist())
        return tuple(dict.fromkeys(text for texts in uniques for text in texts))

    def _to_key_array(self, name: str, column: pa.ChunkedArray) -> NDArray[Any]:
        if arrow.is_text_type(column.type) and (categories := self.get_categories(name)):
            import pyarrow.compute as pc

            value_set = arrow.to_arrow_array(np.array(categories, object))
            texts = arrow.decode_dictionary(column).cast(pa.string())
            return arrow.to_float_array(pc.index_in(texts, value_set))
        keys = arrow.to_numpy(column)
        if keys.dtype == object or (
            pa.types.is_integer(column.type) and (np.abs(keys) > _MAX_INTEGER_KEY).any()
        ):
            raise ValueError(
                f"{name} can't be a key: keys are text or numbers, and integers only up to 1e14."
            )
        is_float = pa.types.is_floating(column.type)
        return keys.astype(f"f{column.type.byte_width}", copy=False) if is_float else keys
