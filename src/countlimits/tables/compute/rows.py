"""Blocks of a grid as Arrow tables."""

from math import prod
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._io import arrow
from countlimits.tables.compute.blocks import Block, get_block_shape
from countlimits.tables.compute.evaluation import ColumnArrays, allocate_columns, evaluate_block
from countlimits.tables.spec import Axis, Spec

__all__ = ["build_rows"]


def build_rows(spec: Spec, block: Block, values: ColumnArrays | None = None) -> pa.Table:
    """Return a row for each cell of a block: its axes, then `values`, by default computed now."""
    arrays = {
        name: _build_axis_column(axis, block, dimension)
        for dimension, (name, axis) in enumerate(spec.axes.items())
    }
    if values is None:
        values = allocate_columns(spec, get_block_shape(block), _allocate_pooled)
        evaluate_block(spec, block, values)
    arrays |= {name: arrow.to_arrow_array(column) for name, column in values.items()}
    schema = pa.schema(pa.field(name, array.type, nullable=False) for name, array in arrays.items())
    return pa.Table.from_arrays(list(arrays.values()), schema=schema)


def _build_axis_column(axis: Axis, block: Block, dimension: int) -> pa.Array:
    shape = get_block_shape(block)
    column = _allocate_pooled(shape, np.int64 if axis.integer or axis.categories else np.float64)
    cycles = column.reshape(-1, shape[dimension], prod(shape[dimension + 1 :]))
    cycles[0] = axis.get_values(block[dimension])[:, np.newaxis]
    # Doubling the filled prefix makes long copies, however short the axis is.
    filled_count = 1
    while filled_count < len(cycles):
        copy_count = min(filled_count, len(cycles) - filled_count)
        cycles[filled_count : filled_count + copy_count] = cycles[:copy_count]
        filled_count += copy_count
    array = arrow.to_arrow_array(column)
    return arrow.to_arrow_array(axis.get_points()).take(array) if axis.categories else array


def _allocate_pooled(shape: tuple[int, ...], dtype: Any = np.float64) -> NDArray[Any]:
    """Arrow's pool reuses memory between blocks, whereas malloc would incur new page faults."""
    return np.frombuffer(pa.allocate_buffer(8 * prod(shape)), dtype).reshape(shape)
