"""CSV output: a header line, then rows at full precision."""

import re
from collections.abc import Collection, Iterable
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from countlimits._io import arrow
from countlimits._kernels.lines import join_fields, mark_formula_candidates

__all__ = ["encode_rows", "unescape_formulas", "write_csv"]

# A spreadsheet runs text that starts like this, unless it is a signed number, an angle or a dash.
_FORMULA_START = r"(\s*[=@+-]|[\t\r])"
_FORMULA_PATTERN = f"^{_FORMULA_START}"
_SAFE_PATTERN = r"""^([+-][0-9.][0-9.,: dhms°'"′″]*([eE][+-]?[0-9]+)?[%σ]?|[+-]|-+)$"""

_MIN_CYCLE_LENGTH = 256  # The last fields of a cycle take a slower path, so a short one is tiled.
_MAX_NUMBER_SIZE = 32  # The longest double has 24 characters.
_NUMBERS_PER_CALL = 4096  # A longer result of orjson gets new pages from malloc, at every call.


class NumberFields(NamedTuple):
    """Numbers or booleans as JSON has them, separated by commas. The fields are cycled."""

    text: memoryview
    field_count: int
    repeat_count: int = 1
    """The number of consecutive rows that each field fills."""
    values: NDArray[np.float64] | None = None
    """Each row's number, if any is not finite."""
    is_null: NDArray[np.uint8] | None = None


class StringFields(NamedTuple):
    """The buffers of an Arrow string array."""

    text: memoryview
    offsets: NDArray[np.int64]
    is_null: NDArray[np.uint8] | None
    is_quoted: bool


def encode_rows(key_columns: Collection[str], rows: pa.Table) -> pa.Buffer:
    """Return the lines for `rows`. A key column that is periodic is formatted only once."""
    if not len(rows):
        return pa.allocate_buffer(0)
    columns = [
        _encode_column(column, name in key_columns)
        for name, column in zip(rows.column_names, rows.columns, strict=True)
    ]
    return join_fields(columns, len(rows), pa.allocate_buffer)


def write_csv(stream: BinaryIO, names: Iterable[str], encoded: Iterable[pa.Buffer]) -> None:
    """Write the header line, and then results of `encode_rows`."""
    stream.write(f"{','.join(map(_encode_column_name, names))}\n".encode())
    stream.writelines(encoded)


def unescape_formulas(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Remove the apostrophe that `encode_rows` puts before a formula."""
    return pc.replace_substring_regex(cells, f"^'{_FORMULA_START}", r"\1", max_replacements=1)


def _encode_column_name(name: str) -> str:
    if re.match(_FORMULA_PATTERN, name) and not re.fullmatch(_SAFE_PATTERN, name):
        name = f"'{name}"
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def _encode_column(column: pa.ChunkedArray, is_key: bool) -> NumberFields | StringFields:
    column = arrow.decode_dictionary(column)
    if column.type == pa.float64():
        return _encode_numbers(arrow.to_float_array(column), _get_null_mask(column), is_key)
    if column.type == pa.bool_():
        return _encode_numbers(arrow.to_float_array(column) == 1, _get_null_mask(column), False)
    if column.type == pa.int64() and not column.null_count:
        return _encode_numbers(np.from_dlpack(arrow.combine_chunks(column)), None, is_key)
    cells = arrow.combine_chunks(column.cast(pa.large_string()))
    if pa.types.is_primitive(column.type) or arrow.is_numeric_type(column.type):
        return _get_string_fields(cells, is_quoted=False)
    cells = _escape_formulas(cells)
    text, offsets, *_ = _get_string_fields(cells)
    if b'"' in text[offsets[0] : offsets[-1]].tobytes():
        cells = pc.replace_substring(cells, '"', '""')
    return _get_string_fields(cells)


def _encode_numbers(
    values: NDArray[Any], is_null: NDArray[np.uint8] | None, is_key: bool
) -> NumberFields:
    if is_key:
        points, repeat_count = _find_period(values)
        if repeat_count < _MIN_CYCLE_LENGTH:
            points = np.tile(points, -(-_MIN_CYCLE_LENGTH // len(points)))
    else:
        points, repeat_count = values, 1
    special_values = None if np.isfinite(points).all() else values
    return NumberFields(_format_numbers(points), len(points), repeat_count, special_values, is_null)


def _format_numbers(values: NDArray[Any]) -> memoryview:
    """Return the shortest texts that round-trip, separated by commas.

    orjson is three times as fast as Arrow. It also keeps the point in 0.0, without which a reader
    that infers types from the first rows takes a column of lower limits for integers.
    """
    text, size = memoryview(pa.allocate_buffer(_MAX_NUMBER_SIZE * len(values))).cast("B"), 0
    for start in range(0, len(values), _NUMBERS_PER_CALL):
        part = np.ascontiguousarray(values[start : start + _NUMBERS_PER_CALL])
        fields = memoryview(orjson.dumps(part, option=orjson.OPT_SERIALIZE_NUMPY))[1:]
        text[size : size + len(fields)] = fields
        size += len(fields)
        text[size - 1] = ord(",")  # replaces the closing bracket
    return text[: size - 1]


def _escape_formulas(cells: pa.LargeStringArray) -> pa.LargeStringArray:
    fields = _get_string_fields(cells)
    # A regular expression costs more than all the rest, so it sees only the candidates.
    is_candidate = np.empty(len(cells), np.uint8)
    mark_formula_candidates(fields.text, fields.offsets, is_candidate)
    if not is_candidate.any():
        return cells
    mask = arrow.to_arrow_array(is_candidate.view(bool))
    candidates = cells.filter(mask)
    is_unsafe = pc.and_not(
        pc.match_substring_regex(candidates, _FORMULA_PATTERN),
        pc.match_substring_regex(candidates, _SAFE_PATTERN),
    )
    if not pc.any(is_unsafe).as_py():
        return cells
    escaped = pc.if_else(is_unsafe, pc.binary_replace_slice(candidates, 0, 0, "'"), candidates)
    return pc.replace_with_mask(cells, mask, escaped)


def _get_string_fields(cells: pa.LargeStringArray, is_quoted: bool = True) -> StringFields:
    _, offsets, text = cells.buffers()
    return StringFields(
        memoryview(text or b"").cast("B"),
        np.frombuffer(offsets, np.int64, len(cells) + 1, 8 * cells.offset),
        _get_null_mask(pa.chunked_array([cells])),
        is_quoted,
    )


def _get_null_mask(column: pa.ChunkedArray) -> NDArray[np.uint8] | None:
    if not column.null_count:
        return None
    return np.from_dlpack(arrow.combine_chunks(column.is_null().cast(pa.uint8())))


def _find_period(values: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """Return the points that an axis cycles through, and the consecutive rows that each fills."""
    bits = values.view(np.int64)
    repeat_count = int((bits != bits[0]).argmax()) or len(bits)
    run_values = bits[::repeat_count]
    is_restart = np.append(run_values[1:] == run_values[0], True)
    points = run_values[: is_restart.argmax() + 1]
    cycle = np.repeat(points, repeat_count)[: len(bits)]
    period = len(cycle)
    if np.array_equal(bits[:period], cycle) and np.array_equal(bits[period:], bits[:-period]):
        return points.view(values.dtype), repeat_count
    return values, 1
