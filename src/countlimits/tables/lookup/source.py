"""The interface between a query and the place where a table's rows are held."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol

from countlimits.tables.lookup.index import IndexArray, Key, KeyArrays, RowIndex
from countlimits.tables.spec import Spec

__all__ = ["MAX_IN_MEMORY_VALUES", "PartitionedSource", "Source", "check_fits_memory"]

MAX_IN_MEMORY_VALUES = 2**24
"""A stored table with at most this many rows × columns is read at once."""

_MAX_MATERIALIZED_VALUES = 5 * 10**8  # 4 GB of float64


class Source(Protocol):
    """A table's rows."""

    @property
    def spec(self) -> Spec | None:
        """How they were computed, if that is known."""

    @property
    def columns(self) -> Sequence[str]:
        """The names of the axes and values."""

    @property
    def text_columns(self) -> Collection[str]:
        """The names of the columns that are not numeric."""

    def get_categories(self, name: str) -> tuple[str, ...]:
        """Return the values of a text key, whose indices serve as its numeric keys, or ()."""

    def get_index(self, axes: tuple[str, ...]) -> RowIndex | None:
        """Return an index of all the rows, if they are in memory."""

    def validate_against_spec(self) -> None:
        """Raise KeyError if the rows differ from those that the spec computes."""


class PartitionedSource(Source, Protocol):
    """A source that reads one row group at a time."""

    def iterate_row_groups(self, keys: KeyArrays) -> Iterator[tuple[RowIndex, IndexArray]]:
        """Yield each row group that may hold some of the keys, with the indices of those keys."""

    def find_row_group(self, point: Mapping[Key, float]) -> RowIndex | None:
        """Return the row group that may hold a point, if there is exactly one."""


def check_fits_memory(row_count: int, column_count: int) -> None:
    """Raise if a table of that shape is too large to hold in memory."""
    if row_count * column_count > _MAX_MATERIALIZED_VALUES:
        raise ValueError(
            f"{row_count:,} rows are too many to hold in memory: the limit with {column_count} "
            f"columns is {_MAX_MATERIALIZED_VALUES // column_count:,}. "
            "Sweep them to a Parquet file, and look up in that."
        )
