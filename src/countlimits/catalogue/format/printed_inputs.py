"""The input's columns in a printed table."""

from collections.abc import Collection, Sequence
from decimal import Decimal
from math import isnan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from countlimits._io import arrow
from countlimits.catalogue.compute import Analysis
from countlimits.catalogue.format.conversion import to_text_column
from countlimits.catalogue.read import convert_text_to_numbers, get_field_metadata
from countlimits.catalogue.resolve import Input
from countlimits.rendering import Cell, Column, Math, Measurement, Number, Numbers, Text

__all__ = ["find_error_columns", "format_input"]

_UNROUNDED = r"\.\d*[1-9]\d{11}"
"""A number with 12 decimals is the raw result of a computation, which nobody chose to print."""

_UNROUNDED_DIGITS = 4
_MAX_TYPED_ERROR_DIGITS = 3
_ERROR_OPTIONS = {"background": "background_error", "efficiency": "efficiency_error"}
_SEARCH_TABLE_HEADERS = {"n_obs": Math(r"N_\mathrm{obs}"), "background": Math(r"N_\mathrm{bkg}")}


def _get_errors(analysis: Analysis) -> dict[int, tuple[Input, Input]]:
    """Return the value and the error for each input column that has an error."""
    return {
        value.column_index: (value, analysis.inputs[error_option])
        for option, error_option in _ERROR_OPTIONS.items()
        if error_option in analysis.inputs
        and (value := analysis.inputs.get(option))
        and value.column_index is not None
        and not value.is_derived
    }


def find_error_columns(analysis: Analysis, columns: Collection[object]) -> set[int | None]:
    """Return the indices of the columns that hold the errors of any of `columns`."""
    errors = _get_errors(analysis).items()
    return {error.column_index for index, (_, error) in errors if index in columns}


def format_input(
    analysis: Analysis, index: int, decimals: int | None, columns: Collection[object]
) -> Column:
    """Return an input column as it was typed, with its error unless that is one of `columns`."""
    source = analysis.source
    field, column = source.table.field(index), source.table.column(index)
    cells: Sequence[Cell]
    pair = _get_errors(analysis).get(index)
    if pair and pair[1].column_index not in columns:
        values, errors = np.broadcast_arrays(*(item.values for item in pair))
        cells = [
            _format_with_error(value, error, decimals)
            for value, error in zip(values.tolist(), errors.tolist(), strict=True)
        ]
    elif decimals is None:
        cells = _format_as_typed(column, is_numeric=index in analysis.used_columns)
    elif index in source.ambiguous_decimal_columns:
        raise ValueError(
            f"Column {field.name!r} has points that may separate thousands, so it prints as typed. "
            "Give decimal='.' if they are decimal points."
        )
    else:
        try:
            cells = Numbers(_parse_floats(to_text_column(column)), decimals)
        except pa.ArrowInvalid:
            message = f"Column {field.name!r} does not hold numbers, so it has no decimals."
            raise ValueError(message) from None
    header = _get_header(analysis, index)
    return Column(header, cells, get_field_metadata(field, "unit"), name=field.name)


def _get_header(analysis: Analysis, index: int) -> Text:
    if analysis.options.group_columns and index == len(analysis.options.group_columns):
        return "Rows"
    if analysis.options.limit_bands:
        for option, header in _SEARCH_TABLE_HEADERS.items():
            if option in analysis.inputs and analysis.inputs[option].column_index == index:
                return header
    return str(analysis.source.table.field(index).name)


def _format_as_typed(column: pa.ChunkedArray, is_numeric: bool) -> Sequence[Cell]:
    """A column that is not known to be numeric may hold identifiers, so it is never rounded."""
    texts = to_text_column(column)
    if is_numeric and pc.any(pc.match_substring_regex(texts, _UNROUNDED)).as_py():
        return Numbers(_parse_floats(texts), digits=_UNROUNDED_DIGITS)
    if not pa.types.is_floating(column.type):
        return [text or None for text in texts.to_pylist()]
    numbers = Numbers(_parse_floats(texts))
    # A printed zero has no sign, but the degrees of a declination need theirs.
    if "-0" in (cells := texts.to_pylist()):
        return [text if text == "-0" else numbers[row] for row, text in enumerate(cells)]
    return numbers


def _parse_floats(texts: pa.ChunkedArray) -> list[float]:
    """By way of text, a float32's 0.1 does not become 0.10000000149."""
    numbers = convert_text_to_numbers(texts, measured=True)
    values: list[float] = arrow.to_float_array(numbers).tolist()
    return values


def _format_with_error(value: float, error: float, decimals: int | None) -> Cell:
    """Keep the decimals of a pair that is already rounded, and round any other by its error."""
    if isnan(value):
        return None
    if isnan(error) or not error:
        return Number(value, decimals)
    value_exponent = Decimal(f"{value:.12g}").normalize().as_tuple().exponent
    _, error_digits, error_exponent = Decimal(f"{error:.12g}").normalize().as_tuple()
    exponent = min(int(value_exponent), int(error_exponent), 0)
    digit_count = len(error_digits) + int(error_exponent) - exponent
    if decimals is None and digit_count <= _MAX_TYPED_ERROR_DIGITS:
        decimals = -exponent
    return Measurement(value, value - error, value + error, decimals=decimals)
