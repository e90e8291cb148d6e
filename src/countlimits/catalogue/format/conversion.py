"""Convert Arrow columns to NumPy arrays, to pandas and to text."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._core.optional_dependencies import import_optional
from countlimits.rendering import to_masked_array

__all__ = ["to_numpy_array", "to_pandas_frame", "to_text_column"]


def to_numpy_array(column: pa.ChunkedArray) -> NDArray[Any]:
    """Return a column with NaN for missing floats, NaT for missing times, and otherwise a mask."""
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return np.asarray(column.to_numpy())
    values: NDArray[Any] = to_masked_array(column.combine_chunks())
    return np.ma.filled(values, np.nan) if values.dtype.kind == "f" else values


def to_pandas_frame(table: pa.Table) -> Any:
    """Return a DataFrame in which integers and booleans with missing values have nullable types."""
    pandas = import_optional("pandas", "pandas")
    # By default such integers become floats, which lose the digits of a long identifier.
    frame = table.to_pandas(integer_object_nulls=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        data_type = column.type
        if column.null_count and (pa.types.is_boolean(data_type) or pa.types.is_integer(data_type)):
            nullable_type = pandas.array(np.empty(0, data_type.to_pandas_dtype())).dtype
            frame[name] = column.to_pandas(types_mapper={data_type: nullable_type}.get)
    return frame


def to_text_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return any column as strings, lists and records included."""
    if pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):  # Whole seconds need no decimals.
            column = column.cast(pa.timestamp("s", column.type.tz))
    # Arrow would give a duration as a count of ticks, without their unit, and a UUID as bytes.
    if not (pa.types.is_duration(column.type) or isinstance(column.type, pa.BaseExtensionType)):
        with suppress(pa.ArrowException):
            return column.cast(pa.large_string())
    texts = [None if cell is None else str(cell) for cell in column.to_pylist()]
    return pa.chunked_array([pa.array(texts, pa.large_string())])
