"""Answer a lookup from the table's rows, and compute the cells that it lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from countlimits._core import containers, validation
from countlimits._core.confidence import parse_fraction
from countlimits.rendering import format_shortest
from countlimits.tables.compute import ColumnArrays, evaluate_points
from countlimits.tables.lookup.index import AMBIGUOUS, IndexArray, KeyArrays, RowIndex
from countlimits.tables.lookup.keys import CategoryEncoder, match_axes, match_columns
from countlimits.tables.lookup.row_type import make_row_type
from countlimits.tables.lookup.source import PartitionedSource, Source
from countlimits.tables.spec import get_key_domain

__all__ = ["Query"]

_MAX_SCALAR_KEY = 1e18  # A larger Python integer may overflow int64.


class Query:
    """Lookups with one set of keywords, which are validated once.

    A cell that a constraint excludes raises the function's error, unless `allow_invalid`.
    """

    def __init__(
        self, source: Source, keywords: Sequence[str], allow_invalid: bool = False
    ) -> None:
        self._arguments = source, keywords, allow_invalid
        self._source = source
        spec = source.spec
        self._keys = match_axes(spec, keywords) if spec else match_columns(source.columns, keywords)
        self._keywords = [key.keyword for key in self._keys]
        self._domains = list(map(get_key_domain, self._keywords))
        self._defaults = {
            key.axis: spec.axes[key.axis].get_points().item()
            for key in self._keys
            if spec and key.keyword not in keywords
        }
        self._encoders = {
            key.keyword: CategoryEncoder(key.axis, categories, ValueError if spec else KeyError)
            for key in self._keys
            if (categories := source.get_categories(key.axis))
        }
        axes = tuple(key.axis for key in self._keys)
        self._value_names = tuple(name for name in source.columns if name not in axes)
        self._has_text_values = any(name in source.text_columns for name in self._value_names)
        self._row_type = make_row_type(self._value_names)
        self._constrained_columns = (
            [self._value_names.index(column.name) for column in spec.computed_columns]
            if spec and spec.has_invalid_cells and not allow_invalid
            else []
        )
        # With mixed sidedness, one sigma is two levels, so no single row has the answer.
        is_searchable = all(not key.conversion or key.conversion[-1] for key in self._keys)
        self._index = source.get_index(axes) if is_searchable else None
        is_partitioned = is_searchable and not self._index
        self._partitions = cast(PartitionedSource, source) if is_partitioned else None
        self._find_row = self._compile_scalar_lookup(self._index)
        self.try_fast_path = self._compile_fast_path()
        """Returns the row for scalar keys that are in the table, and otherwise None."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Query, self._arguments

    def look_up(self, keys: Mapping[str, Any], strict: bool) -> Any:
        """Return the row for any keys, with fields in the keys' type of container."""
        keys = {**keys, **self._defaults}
        values = [self._to_numeric(name, keys[name]) for name in self._keywords]
        if all(
            isinstance(x, float | int | np.integer) and -_MAX_SCALAR_KEY < x < _MAX_SCALAR_KEY
            for x in values
        ):
            row = self._look_up_scalars(dict(zip(self._keywords, values, strict=True)), strict)
            if row is not None and not self._is_invalid(row):
                return row
        if self._has_text_values:
            values = list(map(_to_object_compatible, values))
        look_up_arrays = partial(self._look_up_arrays, strict)
        if all(map(self._is_scalar, values)):  # item() preserves texts and large integers.
            arrays = map(containers.to_ndarray, self._keywords, self._domains, values, strict=True)
            return self._row_type._make(column.item() for column in look_up_arrays(*arrays))
        output_count = len(self._value_names)
        results = containers.apply_elementwise(
            look_up_arrays, self._keywords, self._domains, output_count, *values
        )
        return self._row_type._make(results if output_count > 1 else [results])

    def _compile_scalar_lookup(self, index: RowIndex | None) -> Callable[..., Any] | None:
        return index.compile_scalar_lookup(self._keys, self._row_type) if index else None

    def _compile_fast_path(self) -> Callable[[dict[str, Any]], Any]:
        find_row = self._find_row
        if not find_row:
            return lambda keys: None
        defaults = self._defaults
        if not self._encoders and not self._constrained_columns:
            return (lambda keys: find_row(keys | defaults)) if defaults else find_row

        def find_valid_row(keys: dict[str, Any]) -> Any:
            keys = keys | defaults
            for name, encoder in self._encoders.items():
                if not isinstance(keys[name], str):
                    return None
                keys[name] = encoder.encode_scalar(keys[name])
            row = find_row(keys)
            return None if row is None or self._is_invalid(row) else row

        return find_valid_row

    def _to_numeric(self, keyword: str, key: Any) -> Any:
        if keyword in self._encoders:
            return self._encoders[keyword].encode(key)
        if isinstance(key, str) and key.endswith("%") and keyword in ("level", "alpha"):
            return parse_fraction(key)
        return key

    def _is_scalar(self, key: Any) -> bool:
        if self._has_text_values:
            return np.ndim(key) == 0
        return np.isscalar(key) or (type(key) is np.ndarray and not key.ndim)

    def _is_invalid(self, row: Any) -> bool:
        columns = self._constrained_columns
        return bool(columns) and all(row[index] != row[index] for index in columns)

    def _look_up_scalars(self, keys: dict[str, Any], strict: bool) -> Any:
        """Return the row, or None if that needs the general search."""
        find_row, spec = self._find_row, self._source.spec
        if self._partitions:
            point = {key: keys[key.keyword] for key in self._keys}
            find_row = self._compile_scalar_lookup(self._partitions.find_row_group(point))
        row = find_row(keys) if find_row else None
        if row or strict or not (spec and self._index and self._index.is_full_grid):
            return row
        self._source.validate_against_spec()
        values = evaluate_points(spec, keys)
        return self._row_type._make(
            float(values[name]) if name in values else None for name in self._value_names
        )

    def _look_up_arrays(self, strict: bool, *arrays: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        arrays = tuple(
            np.require(x, np.int64 if x.dtype == np.int64 else np.float64, "A") for x in arrays
        )
        shape = validation.get_broadcast_shape(self._keywords, arrays)
        flat_arrays = (np.broadcast_to(array, shape).reshape(-1) for array in arrays)
        keys = dict(zip(self._keys, flat_arrays, strict=True))
        columns = self._index.gather_values(keys) if self._index else None
        if columns is None:
            columns, is_found = self._search_rows(keys)
            absent = np.flatnonzero(~(is_found | _find_missing(keys)))
            if absent.size:
                for name, values in self._compute_absent(keys, absent, arrays, strict).items():
                    columns[name][absent] = values
        results = tuple(columns[name] for name in self._value_names)
        if self._constrained_columns:
            is_empty = (np.isnan(results[index]) for index in self._constrained_columns)
            if reduce(np.logical_and, is_empty, ~_find_missing(keys)).any():
                self._raise_function_error(arrays, skip_invalid=False)
        return tuple(result.reshape(shape) for result in results)

    def _search_rows(self, keys: KeyArrays) -> tuple[ColumnArrays, NDArray[np.bool_]]:
        """Return the value columns, and the mask of the keys for which a row was found."""
        size = len(keys[self._keys[0]])
        columns = {
            name: np.full(size, None if name in self._source.text_columns else np.nan)
            for name in self._value_names
        }
        is_found = np.zeros(size, bool)
        for index, key_indices, rows in self._iterate_matches(keys):
            is_repeated = (rows == AMBIGUOUS) | ((rows >= 0) & is_found[key_indices])
            if is_repeated.any():
                raise ValueError(
                    f"Several rows have {self._describe_key(keys, key_indices[is_repeated][0])}. "
                    f"Give more of the columns as keys: {', '.join(self._source.columns)}."
                )
            key_indices, rows = key_indices[rows >= 0], rows[rows >= 0]
            is_found[key_indices] = True
            for name, values in index.values.items():
                if values.dtype != np.float64:
                    columns[name] = columns[name].astype(object, copy=False)
                columns[name][key_indices] = values[rows]
        return columns, is_found

    def _iterate_matches(
        self, keys: KeyArrays
    ) -> Iterator[tuple[RowIndex, IndexArray, IndexArray]]:
        """Yield each index to search, the indices of the keys that it may hold, and their rows."""
        if self._index:
            rows = self._index.find_rows(keys)
            yield self._index, np.arange(len(rows)), rows
        elif self._partitions:
            for index, indices in self._partitions.iterate_row_groups(keys):
                yield index, indices, index.find_rows({key: keys[key][indices] for key in keys})

    def _compute_absent(
        self, keys: KeyArrays, absent: IndexArray, arrays: Sequence[NDArray[Any]], strict: bool
    ) -> dict[str, Any]:
        spec = self._source.spec
        if strict or spec is None:
            count = f" ({len(absent):,} keys are not in it)" if len(absent) > 1 else ""
            reason = "" if strict else " The file names no method to compute it with."
            key_text = self._describe_key(keys, absent[0])
            raise KeyError(f"The table has no row with {key_text}{count}.{reason}")
        self._source.validate_against_spec()
        points = {
            key.keyword: keys[key][absent] if array.ndim else array.item()
            for key, array in zip(self._keys, arrays, strict=True)
        }
        try:
            return evaluate_points(spec, points)
        except ValueError:
            self._raise_function_error(arrays, skip_invalid=not self._constrained_columns)
            raise

    def _raise_function_error(self, arrays: Sequence[NDArray[Any]], skip_invalid: bool) -> None:
        """Evaluate the arrays as they were passed, so that the error has their indices."""
        assert self._source.spec
        points = dict(zip(self._keywords, arrays, strict=True))
        evaluate_points(self._source.spec, points, skip_invalid=skip_invalid)

    def _describe_key(self, keys: KeyArrays, index: int) -> str:
        def format_value(keyword: str, value: float) -> str:
            encoder = self._encoders.get(keyword)
            return encoder.categories[int(value)] if encoder else format_shortest(value)

        return ", ".join(
            f"{k.keyword}={format_value(k.keyword, x[index])}" for k, x in keys.items()
        )


def _find_missing(keys: KeyArrays) -> Any:
    return reduce(np.logical_or, map(np.isnan, keys.values()))


def _to_object_compatible(key: Any) -> Any:
    """Results take the keys' container, and Dask's and nullable pandas ones hold only floats."""
    if hasattr(key, "iloc"):
        return key.fillna(np.nan).astype(float)
    return key.compute() if hasattr(key, "compute") else key
