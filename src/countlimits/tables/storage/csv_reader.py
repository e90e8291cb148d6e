"""Read a table's rows from delimited text."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from countlimits._core.confidence import parse_fraction
from countlimits._io import arrow, csv, text
from countlimits.tables.spec import CONFIDENCE_KINDS, Spec

__all__ = ["CsvReader"]

_NUMBER_PATTERN = r"^[+-]?[0-9.,]*[0-9][0-9.,]*([eE][+-]?[0-9]+)?$|^(?i:nan|[+-]?inf)$"
_MIN_NUMERIC_FRACTION = 0.75  # Above this, the other cells are mistakes and not labels.


class CsvReader:
    """A CSV file, which has no spec and is read at once as one row group."""

    def __init__(self, path: Path, options: Mapping[str, str]) -> None:
        rows = text.read_numeric_csv(path, **options)
        names = rows.column_names
        if duplicates := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"{path} has two columns named {duplicates[0]!r}. Rename one.")
        for name, column in zip(names, rows.columns, strict=True):
            _check_not_mostly_numeric(path, name, column)
        self._rows = pa.table(
            list(map(_convert_text_column, names, rows.columns, strict=True)), names
        )
        self.spec: Spec | None = None
        self.metadata: Mapping[bytes, bytes] = {}
        self.schema = self._rows.schema
        self.group_sizes = [len(rows)]

    def read_row_group(self, index: int) -> pa.Table:
        """Return all the rows."""
        return self._rows

    def get_bounds(self, name: str) -> NDArray[Any]:
        """Return infinite bounds for the one row group."""
        return np.array([[-np.inf, np.inf]])


def _check_not_mostly_numeric(path: Path, name: str, column: pa.ChunkedArray) -> None:
    """Raise if a few cells, such as "#DIV/0!", would turn a column of numbers into text."""
    if not arrow.is_text_type(column.type):
        return
    is_filled = arrow.to_float_array(pc.binary_length(column)) > 0
    is_number = arrow.to_float_array(pc.match_substring_regex(column, _NUMBER_PATTERN)) == 1
    invalid_rows = np.flatnonzero(is_filled & ~is_number)
    if invalid_rows.size and is_number.sum() >= _MIN_NUMERIC_FRACTION * is_filled.sum():
        row = int(invalid_rows[0])
        raise ValueError(
            f"In {path}, row {row + 1} of column {name!r} is {column[row].as_py()!r}, but its "
            "other cells are numbers. Correct it, or leave it empty if the value is missing."
        )


def _convert_text_column(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Parse a confidence that is written in percent, and unescape other text."""
    if not arrow.is_text_type(column.type):
        return column
    if any(kind in name.lower() for kind in CONFIDENCE_KINDS):
        encoded = arrow.combine_chunks(column).dictionary_encode()
        with suppress(ValueError):
            values = [parse_fraction(cell or "nan") for cell in encoded.dictionary.to_pylist()]
            return pa.chunked_array([arrow.to_arrow_array(np.array(values)).take(encoded.indices)])
    return csv.unescape_formulas(column)
