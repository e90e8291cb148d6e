"""Evaluation of a spec's value columns, on blocks of its grid or at arbitrary points.

`rows` converts blocks to Arrow. It is imported separately, since pyarrow is slow to import.
"""

from countlimits.tables.compute.blocks import (
    Block,
    count_cells,
    get_block_shape,
    iterate_blocks,
    iterate_parts,
)
from countlimits.tables.compute.evaluation import (
    ColumnArrays,
    allocate_columns,
    evaluate_block,
    evaluate_points,
)

__all__ = [
    "Block",
    "ColumnArrays",
    "allocate_columns",
    "count_cells",
    "evaluate_block",
    "evaluate_points",
    "get_block_shape",
    "iterate_blocks",
    "iterate_parts",
]
