"""A table without a spec, such as a CSV file: it prints with the file's own rows and columns."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from countlimits._core.choices import validate_choice
from countlimits._io import arrow
from countlimits.rendering import (
    Cell,
    Column,
    ColumnInfo,
    Dataset,
    Number,
    Numbers,
    RenderOptions,
    Sheet,
    is_computed,
    round_for_display,
)
from countlimits.tables.layout.labels import build_point_cells
from countlimits.tables.layout.long_form import DATA_DIGITS
from countlimits.tables.layout.values import NEGATIVE_INFINITY_NOTE, build_result_cells

__all__ = ["FlatTable"]


class FlatTable:
    """The rows of a file. Its keys are the fewest leading columns that identify a row."""

    def __init__(self, name: str, data: pa.Table) -> None:
        self._name, self._data = name, data
        self._numbers = {
            field.name: arrow.to_float_array(data[field.name])
            for field in data.schema
            if arrow.is_numeric_type(field.type) and not pa.types.is_integer(field.type)
        }
        self._computed_names = {
            name for name, values in self._numbers.items() if any(map(is_computed, values.tolist()))
        }
        self._keys, self._constant_keys = self._find_keys()

    def _find_keys(self) -> tuple[list[str], list[str]]:
        """Return the names of the keys, and of those among them that have one value."""
        row_count, names = len(self._data), self._data.column_names
        keys: list[str] = []
        constant_keys: list[str] = []
        row_keys: list[tuple[str, ...]] = [()] * row_count
        for name in names[:-1]:
            cells = [*map(repr, self._data[name].to_pylist())]
            distinct_count = len(set(cells))
            if keys and name in self._computed_names and 2 * distinct_count > row_count:
                break  # An axis with that many digits would repeat its points.
            if distinct_count == 1 < row_count:
                constant_keys.append(name)
            elif keys and len(set(row_keys)) == row_count:
                break
            keys.append(name)
            row_keys = [(*key, cell) for key, cell in zip(row_keys, cells, strict=True)]
        is_unique = len(set(row_keys)) == row_count
        if is_unique and len(keys) > len(constant_keys):
            return keys, constant_keys
        return names[:1], []

    def build_sheet(self, options: RenderOptions, has_constant_keys: bool = True) -> Sheet:
        """Build the printed table, with the author's headers and decimals."""
        names = self._data.column_names
        headers = {
            validate_choice("column", name, names): header
            for name, header in options.parse_headers().items()
        }
        decimals = options.decimals or {}
        if isinstance(options.decimals, int):
            decimals = dict.fromkeys(self._numbers.keys() - self._keys, options.decimals)
        assert not isinstance(decimals, int)
        numeric = [field.name for field in self._data.schema if arrow.is_numeric_type(field.type)]
        for name in decimals:
            validate_choice("numeric column", name, numeric)
        omitted = [] if has_constant_keys else self._constant_keys
        columns = [
            Column(
                headers.get(name, name),
                self._build_cells(name, decimals.get(name)),
                name=name,
            )
            for name in names
            if name not in omitted
        ]
        has_dash = any(np.isneginf(values).any() for values in self._numbers.values())
        return Sheet(
            columns,
            caption=self._name,
            label=f"tab:{self._name}",
            notes=[NEGATIVE_INFINITY_NOTE] if has_dash else [],
            stub_count=len(self._keys) - len(omitted),
        )

    def _build_cells(self, name: str, decimals: int | None) -> Sequence[Cell]:
        column = self._data[name]
        if name not in self._numbers:
            values = column.to_pylist()
            if pa.types.is_integer(column.type):
                return [None if value is None else Number(value, decimals) for value in values]
            return [None if value is None else str(value) for value in values]
        numbers = self._numbers[name]
        if decimals is not None:
            return Numbers(numbers, decimals)
        if name in self._computed_names and name not in self._keys:
            return build_result_cells(numbers)
        points, indices = np.unique(numbers, return_inverse=True)
        return build_point_cells(name, round_for_display(points.tolist()), indices.tolist())

    def build_dataset(self) -> Dataset:
        """Describe the rows for the machine-readable formats."""
        results = self._computed_names.difference(self._keys)
        return Dataset(
            self._data,
            dict.fromkeys(results, ColumnInfo(digits=DATA_DIGITS)),
            caption=self._name,
            label=f"tab:{self._name}",
            key_count=len(self._keys),
        )
