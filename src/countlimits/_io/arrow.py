"""Conversions between NumPy and Arrow, through their buffers.

pyarrow's own converters import pandas if it is installed, which would double a command's run time.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

__all__ = [
    "combine_chunks",
    "decode_dictionary",
    "is_numeric_type",
    "is_text_type",
    "to_arrow_array",
    "to_float_array",
    "to_numpy",
]

_MAX_EXACT_INTEGER = 2**53


def combine_chunks(column: pa.ChunkedArray) -> pa.Array:
    """Return the column as one array, without a copy if it has a single chunk."""
    if not column.num_chunks:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def decode_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the column's values, without dictionary encoding."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def to_float_array(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """Convert numbers or booleans to float64, with NaN for null."""
    if pa.types.is_decimal(column.type):  # A direct cast is not correctly rounded.
        column = column.cast(pa.string())
    if column.type != pa.float64():
        column = column.cast(pa.float64(), safe=False)
    array = combine_chunks(column)
    if not len(array):
        return np.empty(0)
    values = np.frombuffer(array.buffers()[1], np.float64, len(array), 8 * array.offset)
    if array.null_count:
        return np.where(to_float_array(pa.chunked_array([array.is_null()])), np.nan, values)
    return values


def to_arrow_array(values: NDArray[Any], missing: NDArray[np.bool_] | None = None) -> pa.Array:
    """Convert numbers, booleans or `str` objects to a flat array, with nulls where `missing`."""
    values, validity = values.ravel(), None
    if missing is not None and missing.any():
        validity = pa.py_buffer(np.packbits(~missing, bitorder="little"))
    buffers: list[Any]
    if values.dtype == object:
        encoded = [text.encode() for text in values]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        data_type, buffers = pa.string(), [offsets, b"".join(encoded)]
    elif values.dtype == bool:
        data_type, buffers = pa.bool_(), [np.packbits(values, bitorder="little")]
    else:
        data_type, buffers = pa.from_numpy_dtype(values.dtype), [values]
    return pa.Array.from_buffers(data_type, len(values), [validity, *map(pa.py_buffer, buffers)])


def to_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """Convert numbers as `to_float_array` does, and other types and huge integers to objects."""
    column = decode_dictionary(column)
    if is_numeric_type(column.type):
        values = to_float_array(column)
        if not (pa.types.is_integer(column.type) and (np.abs(values) >= _MAX_EXACT_INTEGER).any()):
            return values
    return np.fromiter(column.to_pylist(), object, len(column))


def is_numeric_type(data_type: pa.DataType) -> bool:
    """Return whether the type is an integer, floating-point or decimal type."""
    predicates = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
    return any(predicate(data_type) for predicate in predicates)


def is_text_type(data_type: pa.DataType) -> bool:
    """Return whether the type is a string type, or a dictionary of strings."""
    if pa.types.is_dictionary(data_type):
        data_type = data_type.value_type
    return data_type in (pa.string(), pa.large_string(), pa.string_view())
