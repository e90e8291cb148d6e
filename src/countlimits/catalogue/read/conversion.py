"""Convert columns of any NumPy, Python or Arrow type to the types that later stages handle."""

import re
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from countlimits._io.source import with_field_metadata

__all__ = ["convert_columns", "convert_numpy_column", "simplify_types"]

_ARROW_TIME_DTYPES = re.compile(r"(datetime|timedelta)64\[[mun]?s\]|datetime64\[D\]")
"""The times that Arrow has a type for. The others become text, as complex numbers do."""


def convert_columns(columns: Sequence[tuple[object, Any]], encoding: str | None) -> pa.Table:
    """Return a table of (name, cells) pairs. `encoding` decodes cells that are bytes."""
    for name, cells in columns:
        if isinstance(cells, str) or not isinstance(cells, Sized) or getattr(cells, "ndim", 1) == 0:
            raise ValueError(f"Column {name!r} must have a cell for each row, but it is {cells!r}.")
    lengths = {str(name): len(cells) for name, cells in columns}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"The columns must be equally long, but their lengths are {lengths}.")
    arrays, fields = [], []
    for name, cells in columns:
        if isinstance(getattr(cells, "dtype", None), np.dtype):
            array = convert_numpy_column(cells, name, encoding)
        else:
            array = _convert_objects(cells)
        unit = getattr(cells, "unit", None) if isinstance(cells, np.ndarray) else None
        arrays.append(array)
        fields.append(with_field_metadata(pa.field(str(name), array.type), str(unit or "")))
    return simplify_types(pa.Table.from_arrays(arrays, schema=pa.schema(fields)))


def convert_numpy_column(values: Any, name: object, encoding: str | None) -> pa.Array:
    """Convert an array of any byte order, masked or not. Each further axis is a level of lists."""
    data, mask = np.asarray(np.ma.getdata(values)), np.ma.getmaskarray(values)
    if data.ndim > 1:
        if not all(data.shape[1:]):  # FITS allows a repeat count of 0.
            return pa.nulls(len(data))
        array = convert_numpy_column(np.ma.array(data, mask=mask).ravel(), name, encoding)
        for size in reversed(data.shape[1:]):
            array = pa.FixedSizeListArray.from_arrays(array, size)
        return array
    if data.dtype.kind == "S":
        try:
            data = np.strings.decode(data, encoding or "utf-8")
        except UnicodeDecodeError as error:
            raise ValueError(
                f"Column {name!r} is not {encoding or 'UTF-8'} text: it has the cell "
                f"{error.object!r}. Name its encoding, such as encoding='latin-1'."
            ) from None
    if data.dtype.kind == "U":
        data = np.strings.rstrip(data)  # FITS pads its strings.
    if data.dtype.kind == "O":
        cells = np.where(mask, None, data)  # type: ignore[call-overload]
        if isinstance(next((cell for cell in cells if cell is not None), None), np.ndarray):
            # Arrow converts neither big-endian nor masked arrays.
            cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in cells]
        return _convert_objects(cells)
    if data.dtype.kind in "fmM":
        mask = mask | np.isnan(data)  # This finds NaT too.
    if data.dtype.kind in "cmM" and not _ARROW_TIME_DTYPES.fullmatch(data.dtype.name):
        data = data.astype(str)
    return pa.array(data.astype(data.dtype.newbyteorder("="), copy=False), mask=mask)


def simplify_types(table: pa.Table) -> pa.Table:
    """Return the table without dictionaries, views, or the extension types of pandas."""
    for index, field in enumerate(table.schema):
        column = table.column(index)
        value_type = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if getattr(value_type, "extension_name", "").startswith("pandas."):
            column = _format_pandas_extension(column)
        else:
            column = column.cast(_remove_views(field.type)).cast(_remove_views(value_type))
        table = table.set_column(index, field.with_type(column.type), column)
    return table.replace_schema_metadata()


def _convert_objects(cells: Any) -> pa.Array:
    """Convert Python objects, to text if they are not all of one type."""
    try:
        return pa.array(cells, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return _format_objects(cells)


def _format_objects(cells: Any) -> pa.Array:
    return pa.array([None if _is_missing(cell) else str(cell) for cell in cells], pa.string())


def _is_missing(cell: object) -> bool:
    return cell is None or cell is np.ma.masked or str(cell) in ("nan", "<NA>", "NaT")


def _format_pandas_extension(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return periods or intervals as pandas prints them. Arrow holds the month 2020-01 as 600."""
    chunks = []
    for chunk in column.chunks:
        is_dictionary = pa.types.is_dictionary(chunk.type)
        values = chunk.dictionary if is_dictionary else chunk
        texts = _format_objects(values.type.to_pandas_dtype().__from_arrow__(values))
        chunks.append(texts.take(chunk.indices) if is_dictionary else texts)
    return pa.chunked_array(chunks, pa.string())


def _remove_views(data_type: pa.DataType) -> pa.DataType:
    """Return the type without views at any depth. Polars uses them, and much of Arrow cannot."""

    def convert_field(field: pa.Field) -> pa.Field:
        return field.with_type(_remove_views(field.type))

    if pa.types.is_dictionary(data_type):
        return pa.dictionary(data_type.index_type, _remove_views(data_type.value_type))
    if pa.types.is_struct(data_type):
        return pa.struct(map(convert_field, data_type))
    if pa.types.is_large_list(data_type):
        return pa.large_list(convert_field(data_type.value_field))
    if pa.types.is_list(data_type) or pa.types.is_fixed_size_list(data_type):
        return pa.list_(convert_field(data_type.value_field), getattr(data_type, "list_size", -1))
    if pa.types.is_string_view(data_type):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(data_type) else data_type
