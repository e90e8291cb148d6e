"""Arrow columns as the NumPy arrays that astropy's tables hold."""

from typing import Any

import numpy as np
import pyarrow as pa

__all__ = ["to_astropy_cells", "to_masked_array"]


def to_masked_array(array: pa.Array) -> Any:
    """Convert an Arrow array to numbers, booleans or else text.

    Parameters
    ----------
    array : pyarrow.Array
        The column. Cells that are fixed-size lists keep their shape.

    Returns
    -------
    numpy.ndarray or numpy.ma.MaskedArray
        A masked array if any value is null or NaN.
    """
    data_type = array.type
    if pa.types.is_fixed_size_list(data_type):
        size = data_type.list_size
        elements = to_masked_array(array.values[array.offset * size :][: len(array) * size])
        cells = elements.reshape(len(array), size, *elements.shape[1:])
        if array.null_count:
            cells = np.ma.array(cells)
            cells[array.is_null().to_numpy(zero_copy_only=False)] = np.ma.masked
        return cells
    mask = array.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    numpy_types = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    if any(is_type(data_type) for is_type in numpy_types):
        filled = array.fill_null(pa.scalar(0).cast(data_type))
        values = filled.to_numpy(zero_copy_only=False).copy()
    else:
        values = np.array(["" if cell is None else str(cell) for cell in array.to_pylist()], str)
    return np.ma.array(values, mask=mask) if mask.any() else values


def to_astropy_cells(array: pa.Array) -> Any:
    """Convert an Arrow array as `to_masked_array` does, but keep lists of numbers as arrays.

    Parameters
    ----------
    array : pyarrow.Array
        The column.

    Returns
    -------
    numpy.ndarray or numpy.ma.MaskedArray
        For lists that vary in length, an array of objects with an array for each cell.
    """
    is_list = pa.types.is_list(array.type) or pa.types.is_large_list(array.type)
    if is_list and len(array):
        elements = to_masked_array(array.flatten())
        is_complete = elements.dtype.kind == "f" or not np.ma.is_masked(elements)
        if elements.ndim == 1 and elements.dtype.kind in "if" and is_complete:
            lengths = array.value_lengths().fill_null(0).to_numpy()
            elements = np.ma.filled(elements, np.nan) if np.ma.is_masked(elements) else elements
            return np.fromiter(np.split(elements, np.cumsum(lengths)[:-1]), object, len(array))
    return to_masked_array(array)
