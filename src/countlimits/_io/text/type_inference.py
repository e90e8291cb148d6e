"""Convert columns of text to numbers, unless that could alter an identifier."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from countlimits._io import arrow
from countlimits._io.source import Source
from countlimits._io.text.cells import (
    MISSING_PATTERN,
    all_match,
    contains_substring,
    get_lengths,
    is_text_column,
    match_cells,
    replace_missing_with_null,
    try_cast,
)

__all__ = ["convert_text_to_numbers", "infer_column_type"]

_CANONICAL_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+([eE][+-]?\d\d?)?|[eE][+-]\d\d?)?$"
"""A number as programs print it, which excludes identifiers such as 007, +12 and 1E10."""

_EXACT_DOUBLE_DIGITS = 15
_TOO_MANY_DIGITS = r"^-?\d{16}|[1-9](\.?\d){17}"


@dataclass
class _ColumnProfile:
    """What the cells of a column have in common, over all the batches that were added."""

    is_canonical: bool = True
    has_values: bool = False
    is_integer: bool = True
    has_negative_zero: bool = False
    has_too_many_digits: bool = False
    has_trailing_zero: bool = False
    decimal_counts: set[float] = field(default_factory=set)

    def add(self, cells: pa.ChunkedArray, *, measured: bool) -> None:
        """Update the profile. A `measured` column needs only `is_integer`."""
        if not (measured or self.is_canonical):
            return
        if not (measured or all_match(cells, _CANONICAL_NUMBER)):
            self.is_canonical = all_match(cells, f"{_CANONICAL_NUMBER}|{MISSING_PATTERN}")
            if not self.is_canonical:
                return
            cells = replace_missing_with_null(cells)
        if self.is_integer:
            self.is_integer = _cast(cells, pa.int64()) is not None
        if measured or cells.null_count == len(cells):
            return
        self.has_values = True
        if self.is_integer:
            self.has_negative_zero |= bool(contains_substring(cells, "-0").any())
        lengths = get_lengths(cells)
        if (lengths > _EXACT_DOUBLE_DIGITS).any():
            self.has_too_many_digits |= bool(match_cells(cells, _TOO_MANY_DIGITS).any())
        if not (self.is_integer or self.has_trailing_zero):
            ending_in_zero = cells.filter(pc.ends_with(cells, "0"))
            self.has_trailing_zero = bool(match_cells(ending_in_zero, r"\.\d+0$").any())
        if len(self.decimal_counts) < 2:
            counts = lengths - arrow.to_float_array(pc.find_substring(cells, "."))
            self.decimal_counts |= {np.nanmin(counts), np.nanmax(counts)}

    def get_type(self, *, measured: bool) -> pa.DataType | None:
        """Return the numeric type of the column, or None if it must stay text."""
        if not (measured or (self.is_canonical and self.has_values)):
            return None
        if self.is_integer:
            return pa.int64() if measured or not self.has_negative_zero else None
        # 1.10 beside 1.5 is a label, whereas 1.10 beside 1.55 is padded to two decimals.
        has_significant_zeros = self.has_trailing_zero and len(self.decimal_counts) > 1
        if measured or not (self.has_too_many_digits or has_significant_zeros):
            return pa.float64()
        return None


def convert_text_to_numbers(cells: pa.ChunkedArray, *, measured: bool) -> pa.ChunkedArray:
    """Return a column of text as integers or doubles, unless that could alter an identifier.

    A `measured` column is known to hold numbers. Any other stays text if it has a cell such as
    007, +12 or 1E10, or -0 among integers, or more digits than the type holds, or both 1.10 and
    1.5.
    """
    profile = _ColumnProfile()
    profile.add(cells, measured=measured)
    return _convert(cells, profile, measured=measured)


def infer_column_type(source: Source, index: int, *, measured: bool) -> pa.ChunkedArray:
    """Return a column of a parsed source, converted as by `convert_text_to_numbers`.

    Only `measured` columns and those of text files are converted. Every batch of an input gets the
    same type.
    """
    cells = source.table.column(index)
    if not (is_text_column(cells) and (measured or source.delimiter)):
        return cells
    if source.parent is None:
        if index in source.ambiguous_decimal_columns:
            return cells
        return convert_text_to_numbers(cells, measured=measured)
    profile = source.summarize_input(_profile_columns).get(index)
    return cells if profile is None else _convert(cells, profile, measured=measured)


def _profile_columns(batches: Iterable[Source]) -> dict[int, _ColumnProfile]:
    profiles: dict[int, _ColumnProfile] = {}
    for batch in batches:
        for index, cells in enumerate(batch.table.columns):
            measured = index in batch.numeric_columns
            if is_text_column(cells) and (measured or batch.delimiter):
                profile = profiles.setdefault(index, _ColumnProfile())
                profile.is_canonical &= index not in batch.ambiguous_decimal_columns
                profile.add(cells, measured=measured)
    return profiles


def _convert(cells: pa.ChunkedArray, profile: _ColumnProfile, *, measured: bool) -> pa.ChunkedArray:
    data_type = profile.get_type(measured=measured)
    numbers = None if data_type is None else _cast(cells, data_type)
    return cells if numbers is None else numbers


def _cast(cells: pa.ChunkedArray, data_type: pa.DataType) -> pa.ChunkedArray | None:
    """Return the cells as `data_type` with nulls where they are missing, if they are numbers."""
    numbers = try_cast(cells, data_type)
    if numbers is None or np.isnan(arrow.to_float_array(numbers)).sum() > numbers.null_count:
        return try_cast(replace_missing_with_null(pc.utf8_trim_whitespace(cells)), data_type)
    return numbers
