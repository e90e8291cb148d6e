"""Take one element from each cell of a vector column, such as one energy band."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from countlimits._io import arrow
from countlimits._io.source import Source

__all__ = ["select_vector_element"]


def select_vector_element(source: Source, index: int) -> Source:
    """Return `source` with column `index` reduced to one element a row, if it holds vectors.

    The element is ``source.options.vector_index``. It counts through a cell of several dimensions
    in storage order. A cell of one element needs no index.
    """
    column, field = source.table.column(index), source.table.field(index)
    cell_type, cell_size = column.type, 1
    while pa.types.is_fixed_size_list(cell_type):
        cell_type, cell_size = cell_type.value_type, cell_size * cell_type.list_size
    has_variable_length = pa.types.is_list(cell_type) or pa.types.is_large_list(cell_type)
    if cell_type == column.type and not has_variable_length:
        return source

    element = source.options.vector_index
    if cell_size == 1 and not has_variable_length:
        element = 0
    subject = f"Column {field.name!r} of {source.display_name} has "
    subject += "a vector in each row" if has_variable_length else f"{cell_size} values in each row"
    if element is None:
        raise ValueError(f"{subject}. Choose one with vector_index=NUMBER, which counts from 0.")
    if has_variable_length:
        rows = np.flatnonzero(arrow.to_float_array(pc.list_value_length(column)) <= element)
        if len(rows):
            raise source.make_cell_error(index, rows, f"is too short for vector_index={element}.")
        column = pc.list_element(column, element)
    elif element >= cell_size:
        raise ValueError(f"{subject}, so vector_index={element} is past the last, {cell_size - 1}.")
    else:
        while pa.types.is_fixed_size_list(column.type):
            cell_size //= column.type.list_size
            outer_index, element = divmod(element, cell_size)
            column = pc.list_element(column, outer_index)
    return replace(
        source, table=source.table.set_column(index, field.with_type(column.type), column)
    )
