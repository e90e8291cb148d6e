"""A table as it was read, whole or in batches, with the origin of each row."""

import dataclasses
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._io import arrow
from countlimits._io.column_names import find_matching_columns, normalize_name
from countlimits._io.read_options import ReadOptions

__all__ = [
    "BatchedInput",
    "Source",
    "concatenate_batches",
    "get_field_metadata",
    "with_field_metadata",
]

_MAX_DISPLAYED_VALUE_LENGTH = 60


@dataclass(frozen=True)
class Source:
    """The columns of an input, or of one batch of its rows.

    A column's unit and description are in the metadata of its field.
    """

    table: pa.Table
    path: Path | None = None
    delimiter: str | None = None
    """The delimiter of a text file, or a tab for a workbook. Every column then holds strings."""
    line_numbers: NDArray[np.int64] | None = None
    """The line of the file on which each row starts."""
    numeric_columns: frozenset[int] = frozenset()
    """The indices of the columns that have been parsed as numbers."""
    ambiguous_decimal_columns: frozenset[int] = frozenset()
    """The text columns whose points could be thousands separators, if this batch shows that."""
    index: Any = None
    """The index of a pandas input."""
    index_column_count: int = 0
    """How many of the first columns are copies of that index's levels."""
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The keywords of the table's own header, as plain Python values."""
    inherited_keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The keywords of the enclosing file, such as those of a FITS primary header."""
    keyword_units: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """The units of those keywords that state one."""
    notes: tuple[str, ...] = ()
    """Sentences about the rows that were left out."""
    options: ReadOptions = dataclasses.field(default_factory=ReadOptions)
    first_row: int = 0
    """The number of rows in earlier batches."""
    progress: float = 1.0
    """The fraction of the input that has been read by the end of this batch."""
    parent: BatchedInput | None = None
    """The input of which this is one batch, or None if this is the whole input."""

    @property
    def display_name(self) -> str:
        """The name of the input in messages."""
        return str(self.path or "the table")

    def find_column(self, name: str) -> int:
        """Return the index of the one column that matches `name`, or raise a ValueError."""
        column_names = self.table.column_names
        indices = find_matching_columns(name, column_names)
        if len(indices) == 1:
            return indices[0]
        if indices:
            matches = " and ".join(f"{column_names[i]!r} (column {i + 1})" for i in indices)
            raise ValueError(
                f"{name!r} matches more than one column of {self.display_name}: {matches}. "
                "Give the name exactly, or rename one of them."
            )
        names_by_key = {normalize_name(other): other for other in column_names}
        similar_keys = get_close_matches(normalize_name(name), names_by_key, n=1)
        suggestion = f" Did you mean {names_by_key[similar_keys[0]]!r}?" if similar_keys else ""
        raise ValueError(
            f"There is no column {name!r} in {self.display_name}.{suggestion} "
            f"Its columns are {', '.join(map(repr, column_names))}."
        )

    def get_keyword(self, name: str) -> tuple[Any, str] | None:
        """Return the value and unit of a keyword, named in any letter case, if there is one."""
        for keywords in (self.keywords, self.inherited_keywords):
            for key in sorted(keywords, key=lambda key: key != name):
                if key.casefold() == name.casefold():
                    return keywords[key], self.keyword_units.get(key, "")
        return None

    def make_cell_error(
        self, column: int, rows: Sequence[int] | NDArray[Any], reason: str
    ) -> ValueError:
        """Return the error for these cells of a column. `reason` follows the first one's value."""
        row = int(rows[0])
        location = f"row {self.first_row + row + 1}"
        if self.line_numbers is not None:
            location += f" (line {self.line_numbers[row]})"
        value = repr(self.table.column(column)[row].as_py())
        if len(value) > _MAX_DISPLAYED_VALUE_LENGTH:
            value = value[: _MAX_DISPLAYED_VALUE_LENGTH - 3] + "..."
        if len(rows) > 1:
            count = f"{len(rows):,}" if self.parent is None else f"at least {len(rows):,}"
            reason += f" The column has {count} such cells."
        name = self.table.field(column).name
        return ValueError(f"In {self.display_name}, {location}, column {name!r}: {value} {reason}")

    def filter_rows(self, mask: NDArray[np.bool_]) -> Source:
        """Return the rows where `mask` is true."""
        if mask.all():
            return self
        line_numbers = None if self.line_numbers is None else self.line_numbers[mask]
        table = self.table.filter(arrow.to_arrow_array(mask))
        return replace(self, table=table, line_numbers=line_numbers)

    def summarize_input[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return ``function(batches, *arguments)`` for all batches of this source's input.

        Whatever depends on every row, such as the decimal mark, is computed this way, so that a
        batch is treated exactly as it would be within the whole table. `batches` can be iterated
        repeatedly. The result is computed once for all the batches of an input.
        """
        if self.parent is None:
            return function([self], *arguments)
        return self.parent.summarize(function, *arguments)


class BatchedInput:
    """An input that is read again, batch by batch, each time that it is iterated."""

    def __init__(self, read_batches: Callable[[], Iterable[Source]]) -> None:
        self._read_batches = read_batches
        self._summaries: dict[Hashable, object] = {}
        self._lock = threading.RLock()

    def __iter__(self) -> Iterator[Source]:
        """Yield the batches. A batch that is the whole input has no `parent`."""
        batches = iter(self._read_batches())
        batch, parent, first_row = next(batches), None, 0
        for next_batch in batches:
            parent = self
            yield replace(batch, parent=parent, first_row=first_row)
            first_row += batch.table.num_rows
            batch = next_batch
        yield replace(batch, parent=parent, first_row=first_row, progress=1.0)

    def summarize[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return the cached result of ``function(self, *arguments)``. This is thread-safe."""
        key = (function, *arguments)
        with self._lock:
            if key not in self._summaries:
                self._summaries[key] = function(self, *arguments)
            return cast("T", self._summaries[key])


def concatenate_batches(batches: Iterable[Source]) -> Source:
    """Return one or more batches as a whole input, without copying their columns."""
    first, *others = batches = list(batches)
    if not others:
        return first
    line_numbers = [batch.line_numbers for batch in batches if batch.line_numbers is not None]
    return replace(
        first,
        table=pa.concat_tables([batch.table for batch in batches]),
        line_numbers=np.concatenate(line_numbers) if line_numbers else None,
        progress=1.0,
        parent=None,
    )


def with_field_metadata(field: pa.Field, unit: str = "", description: str = "") -> pa.Field:
    """Return the field with a unit and a description attached."""
    metadata = {key: text for key, text in (("unit", unit), ("description", description)) if text}
    return field.with_metadata(metadata) if metadata else field


def get_field_metadata(field: pa.Field, key: str) -> str:
    """Return a field's "unit" or "description", or "" if it has none."""
    text: bytes = (field.metadata or {}).get(key.encode(), b"")
    return text.decode()
