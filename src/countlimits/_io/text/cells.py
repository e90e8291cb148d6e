"""Predicates and conversions for cells of text, one at a time or by the column."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from countlimits._io import arrow

__all__ = [
    "MISSING_PATTERN",
    "NUMERIC_CELL_PATTERN",
    "SAMPLE_SIZE",
    "all_match",
    "contains_any_byte",
    "contains_any_word",
    "contains_substring",
    "get_lengths",
    "has_number",
    "is_missing",
    "is_number",
    "is_text_column",
    "match_cells",
    "replace_missing_with_null",
    "try_cast",
]

MISSING_PATTERN = (
    r"^(?i:|nan|na|#?n/a|null|none|---?|missing|suppressed|not applicable|not available"
    r"|\.{1,3}|…|:|\[[cxz]\])$"  # the symbols of Stata, the World Bank, Eurostat and the ONS
)
"""The spellings of a missing value. A single "-" is not one: statistical tables use it for 0."""

_NUMBER_PATTERN = "^[+-]?[.,]?[0-9][0-9.,'’ \u00a0\u2009\u202f]*([eE][+-]?[0-9]+)?$"
"""A number in any notation. This tells data from names; it does not validate a value."""

NUMERIC_CELL_PATTERN = f"{_NUMBER_PATTERN}|{MISSING_PATTERN}|^[+-]?(?i:inf|infinity)$"
"""Any cell that a numeric column can have."""

SAMPLE_SIZE = 100
"""This many cells are tested first, since most columns that fail a test do so at once."""

_CASE_BIT = 0x20
_MISSING = re.compile(MISSING_PATTERN)
_NUMBER = re.compile(_NUMBER_PATTERN)


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty or spells a missing value."""
    return _MISSING.match(cell) is not None


def is_number(cell: str) -> bool:
    """Return whether a cell looks like a number, with any decimal mark."""
    return _NUMBER.match(cell) is not None


def has_number(cells: Iterable[str]) -> bool:
    """Return whether any of the cells looks like a number."""
    return any(map(_NUMBER.match, cells))


def is_text_column(column: pa.ChunkedArray) -> bool:
    """Return whether the column holds strings."""
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def match_cells(cells: pa.ChunkedArray, pattern: str) -> NDArray[np.bool_]:
    """Return a mask of the cells that match a regular expression. Nulls do not match."""
    return np.asarray(arrow.to_float_array(pc.match_substring_regex(cells, pattern)) == 1)


def all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    """Return whether every cell that is not null matches a regular expression."""
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (cells[:SAMPLE_SIZE], cells)
    )


def contains_substring(cells: pa.ChunkedArray, substring: str) -> NDArray[np.bool_]:
    """Return a mask of the cells that contain `substring`."""
    return np.asarray(arrow.to_float_array(pc.match_substring(cells, substring)) == 1)


def contains_any_byte(cells: pa.ChunkedArray, characters: bytes) -> bool:
    """Return False only if no cell has any of `characters`. This is far faster than a match."""
    return any(character in data for data in _iter_bytes(cells) for character in characters)


def contains_any_word(cells: pa.ChunkedArray, words: Sequence[bytes]) -> bool:
    """Return False only if no cell has any of the lower-case ASCII `words`, in any letter case."""
    # A search for one byte is much faster than one for a word, and usually rules the word out.
    return any(
        all(byte in data or byte ^ _CASE_BIT in data for byte in word) and word in data.lower()
        for data in _iter_bytes(cells)
        for word in words
    )


def _iter_bytes(cells: pa.ChunkedArray) -> Iterator[bytes]:
    """Yield the text of each chunk. A slice shares its buffers with the rest of its array."""
    for chunk in filter(len, cells.chunks):
        _, offsets, data = chunk.buffers()
        dtype = np.int32 if chunk.type == pa.string() else np.int64
        offsets = np.frombuffer(offsets, dtype, chunk.offset + len(chunk) + 1)
        yield bytes(memoryview(data or b"")[offsets[chunk.offset] : offsets[-1]])


def get_lengths(cells: pa.ChunkedArray) -> NDArray[np.float64]:
    """Return the length of each cell in bytes, or NaN for a null."""
    return arrow.to_float_array(pc.binary_length(cells))


def replace_missing_with_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells, with nulls in place of those that are empty or spell a missing value."""
    return _set_null(cells, match_cells(cells, MISSING_PATTERN))


def try_cast(cells: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray | None:
    """Return the cells as `data_type`, or None unless each is empty or a plain number of it."""
    try:
        for part in (cells[:SAMPLE_SIZE], cells):
            values = pc.cast(_set_null(part, get_lengths(part) == 0), data_type)
    except pa.ArrowInvalid:
        return None
    return values


def _set_null(cells: pa.ChunkedArray, mask: NDArray[np.bool_]) -> pa.ChunkedArray:
    if not mask.any():
        return cells
    return pc.if_else(arrow.to_arrow_array(mask), pa.nulls(len(cells), cells.type), cells)
