"""Parse the numeric columns of a table. A number that can be read in two ways is refused."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from countlimits._io import arrow
from countlimits._io.source import BatchedInput, Source
from countlimits._io.text.cells import (
    MISSING_PATTERN,
    SAMPLE_SIZE,
    all_match,
    contains_any_byte,
    contains_substring,
    is_text_column,
    match_cells,
    replace_missing_with_null,
    try_cast,
)
from countlimits._io.vectors import select_vector_element

__all__ = ["parse_numbers"]

type Values = dict[int, NDArray[np.float64]]

_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_DIGIT_GROUP_SPACES = " '’\u00a0\u2009\u202f"
_NUMBER_WITH_COMMA = rf"^[+-]?[\d.{_DIGIT_GROUP_SPACES}]*,\d"


class _Notation(NamedTuple):
    """How a whole input writes its numbers."""

    column_marks: dict[int, str | None]
    """The decimal mark of each numeric column, or None if nothing proves one."""
    decimal_comma_columns: frozenset[int]
    """The other columns that hold only numbers with decimal commas."""
    ambiguous_columns: frozenset[int]
    """The other columns whose points could be thousands separators."""


@dataclass
class _Evidence:
    """What the cells of one column show about its decimal mark."""

    proof_rows: dict[str, int] = field(default_factory=dict)
    """For each mark, the first row that has it where no thousands separator could be."""
    has_points: bool = False
    fits_commas: bool = True
    """Whether every cell is missing or can be read with a decimal comma."""


def parse_numbers(source: Source, column_indices: Collection[int]) -> tuple[Values, Source]:
    """Parse the columns that must hold numbers.

    Parameters
    ----------
    source : Source
        A table, or a batch of one. The decimal mark is inferred from the whole table, unless
        ``source.options.decimal`` gives it.
    column_indices : collection of int
        The columns to parse.

    Returns
    -------
    values : dict
        A float64 array for each index, with NaN for missing cells.
    source : Source
        The table with decimal points in its numbers, and with each parsed vector column replaced
        by its element ``source.options.vector_index``.

    Raises
    ------
    ValueError
        If a cell is not a number, or is ambiguous, as "1,234" can be.
    """
    indices = tuple(column_indices)
    values, parsed = _parse_batch(source, indices)
    if source.parent is not None:
        parsed = replace(parsed, parent=source.summarize_input(_make_parsed_input, indices))
    return values, parsed


def _make_parsed_input(batches: Iterable[Source], indices: tuple[int, ...]) -> BatchedInput:
    return BatchedInput(lambda: (_parse_batch(batch, indices)[1] for batch in batches))


def _parse_batch(source: Source, indices: tuple[int, ...]) -> tuple[Values, Source]:
    source = replace(source, numeric_columns=frozenset(indices))
    for index in indices:
        source = select_vector_element(source, index)
    table = source.table
    text_indices = tuple(index for index in indices if is_text_column(table.column(index)))
    values = {i: _convert_typed_column(source, i) for i in indices if i not in text_indices}
    if not (text_indices or source.delimiter):
        return values, source

    # Plain numbers have one reading whatever the other batches hold, so those need not be read.
    # If they make a number here ambiguous, the batch that has them raises the error.
    others = tuple(i for i in range(table.num_columns) if source.delimiter and i not in indices)
    if (plain_values := _parse_plain_columns(source, text_indices, others)) is not None:
        return values | plain_values, source

    notation = source.summarize_input(_infer_notation, text_indices, others)
    for index, mark in notation.column_marks.items():
        cells = _validate_column(source, index, mark)
        separators = _OTHER_MARK[mark or "."] + _DIGIT_GROUP_SPACES
        if contains_any_byte(cells, separators.encode()):
            cells = pc.replace_substring_regex(cells, f"[{separators}]", "")
        cells = pc.replace_substring(cells, ",", ".")
        values[index] = arrow.to_float_array(pc.cast(cells, pa.float64()))
        table = table.set_column(index, table.field(index), pc.coalesce(cells, table.column(index)))
    for index in notation.decimal_comma_columns:
        cells = pc.replace_substring(table.column(index), ",", ".")
        table = table.set_column(index, table.field(index), cells)
    return values, replace(
        source, table=table, ambiguous_decimal_columns=notation.ambiguous_columns
    )


def _convert_typed_column(source: Source, index: int) -> NDArray[np.float64]:
    name, data_type = source.table.field(index).name, source.table.field(index).type
    if not (arrow.is_numeric_type(data_type) or pa.types.is_null(data_type)):
        raise ValueError(
            f"Column {name!r} of {source.display_name} must hold one number a row, but its "
            f"type is {data_type}."
        )
    return arrow.to_float_array(source.table.column(index))


def _parse_plain_columns(
    source: Source, indices: tuple[int, ...], others: tuple[int, ...]
) -> Values | None:
    """Return the values if nothing suggests decimal commas, and each is missing or plain."""
    if source.delimiter == ";" or source.options.decimal == ",":
        return None
    for cells in map(source.table.column, others):
        if contains_any_byte(cells, b",") and match_cells(cells, _NUMBER_WITH_COMMA).any():
            return None
    values = {}
    for index in indices:
        numbers = try_cast(source.table.column(index), pa.float64())
        if numbers is None:
            numbers = try_cast(_get_clean_cells(source, index), pa.float64())
        if numbers is None:
            return None
        values[index] = arrow.to_float_array(numbers)
    return values


def _infer_notation(
    batches: Iterable[Source], indices: tuple[int, ...], others: tuple[int, ...]
) -> _Notation:
    """Return the notation of a whole input.

    A numeric column has the mark that it proves first. If it proves none, it has the file's mark,
    provided that the file has exactly one.
    """
    first = next(iter(batches))
    decimal, delimiter = first.options.decimal, first.delimiter
    evidence = _collect_evidence(batches, indices, others)
    marks = {decimal} if decimal else {mark for i in indices for mark in evidence[i].proof_rows}
    if not marks:
        # A column such as "1,2" can be a list. So it is proof only along with semicolons, and it
        # is no cause for doubt in a comma-separated file that has decimal points.
        has_commas = any(evidence[i].fits_commas and "," in evidence[i].proof_rows for i in others)
        has_points = any("." in column.proof_rows for column in evidence.values())
        if delimiter == ";":
            marks = {","} if has_commas else set()
        elif not has_commas or (delimiter == "," and has_points):
            marks = {"."}
    file_mark = next(iter(marks)) if len(marks) == 1 else None
    column_marks = {
        i: decimal or min(rows := evidence[i].proof_rows, key=rows.__getitem__, default=file_mark)
        for i in indices
    }
    if first.parent is not None and delimiter != ";" and "." not in (decimal, file_mark):
        for batch in batches:  # Those with plain numbers are not validated when they are parsed.
            for index, mark in column_marks.items():
                _validate_column(batch, index, mark)
    with_points = {i for i in others if evidence[i].has_points}
    with_commas = {i for i in others if evidence[i].fits_commas and file_mark == ","}
    proven = {
        i for i in others if file_mark == "." or (not decimal and "." in evidence[i].proof_rows)
    }
    return _Notation(
        column_marks, frozenset(with_commas - with_points), frozenset(with_points - proven)
    )


def _collect_evidence(
    batches: Iterable[Source], indices: tuple[int, ...], others: tuple[int, ...]
) -> dict[int, _Evidence]:
    evidence = {index: _Evidence(fits_commas=index in others) for index in (*indices, *others)}
    comma_pattern = f"{_make_grouped_pattern(',')}|{MISSING_PATTERN}"
    for batch in batches:
        for index, column in evidence.items():
            cells = batch.table.column(index)
            if batch.delimiter is None:  # The cells of a text file are trimmed already.
                cells = pc.utf8_trim_whitespace(cells)
            column.fits_commas = column.fits_commas and all_match(cells, comma_pattern)
            column.has_points = column.has_points or bool(contains_substring(cells, ".").any())
            for mark in _MARK_NAMES.keys() - column.proof_rows.keys():
                if (row := _find_proof(cells, mark)) is not None:
                    column.proof_rows[mark] = batch.first_row + row
    return evidence


def _find_proof(cells: pa.ChunkedArray, mark: str) -> int | None:
    """Return the first row that has `mark` where no thousands separator could be."""
    for part in (cells[:SAMPLE_SIZE], cells) if contains_any_byte(cells, mark.encode()) else ():
        is_proof = contains_substring(part, mark) & match_cells(part, _make_grouped_pattern(mark))
        is_proof &= ~match_cells(part, _make_ambiguous_pattern(mark))
        if is_proof.any():
            return int(is_proof.argmax())
    return None


def _get_clean_cells(source: Source, index: int) -> pa.ChunkedArray:
    return replace_missing_with_null(pc.utf8_trim_whitespace(source.table.column(index)))


def _validate_column(source: Source, index: int, mark: str | None) -> pa.ChunkedArray:
    """Return a column with nulls for missing cells, or raise the error for its first bad cell."""
    cells, decimal = _get_clean_cells(source, index), source.options.decimal
    pattern = _make_grouped_pattern(decimal) if decimal else _make_number_pattern(mark or ".")
    is_invalid = arrow.to_float_array(pc.match_substring_regex(cells, pattern)) == 0
    if mark is None:
        is_invalid |= contains_substring(cells, ".")
    if len(rows := np.flatnonzero(is_invalid)):
        raise source.make_cell_error(index, rows, _explain_cell(cells[rows[0]].as_py(), decimal))
    return cells


def _explain_cell(cell: str, decimal: str | None) -> str:
    """Return why a cell was refused, and the remedy."""
    if not decimal and re.match(_make_ambiguous_pattern(".,"), cell, re.ASCII):
        mark = cell[-4]
        return (
            f"could be {cell.replace(mark, '')} or {cell.replace(mark, '.')}. "
            f"Give decimal='{_OTHER_MARK[mark]}' for the first, or decimal='{mark}' for the second."
        )
    for mark, name in _MARK_NAMES.items():
        if re.match(_make_number_pattern(mark, _OTHER_MARK[mark]), cell, re.ASCII):
            if decimal:
                return f"has a decimal {name}, but decimal='{decimal}' was given."
            if _OTHER_MARK[mark] in cell:
                return f"has thousands separators. Give decimal='{mark}' to accept them."
            return f"has a decimal {name}, unlike other cells. Use one mark throughout."
    return "is not a number. Leave a cell empty if its value is missing."


def _make_number_pattern(mark: str, group_separators: str = _DIGIT_GROUP_SPACES) -> str:
    whole_part = rf"(\d+|[1-9]\d{{0,2}}([{group_separators}]\d{{3}})+)"
    return rf"^[+-]?(({whole_part}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?|(?i:inf|infinity))$"


def _make_grouped_pattern(mark: str) -> str:
    """Return the pattern of a number in which the other mark may separate thousands."""
    return _make_number_pattern(mark, _OTHER_MARK[mark] + _DIGIT_GROUP_SPACES)


def _make_ambiguous_pattern(marks: str) -> str:
    """Return the pattern of a number such as 1,234, whose mark can be read in both ways."""
    return rf"^[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}$"
