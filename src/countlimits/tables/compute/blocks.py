"""Partition a grid into runs of consecutive rows.

The partition depends on the grid's shape alone. Resuming a sweep that an earlier version began
relies on `iterate_parts` never changing.
"""

from collections.abc import Iterator
from math import prod

from countlimits.tables.spec import Spec

__all__ = ["Block", "count_cells", "get_block_shape", "iterate_blocks", "iterate_parts"]

type Block = tuple[slice, ...]
"""A rectangular region of a grid, as a slice of each axis."""

# The minimum amortizes a task's overhead, and the maximum bounds its memory.
_PART_SIZE_RANGE = 2**16, 2**20
_BLOCK_SIZE_RANGE = 2**15, 2**17
_TARGET_TASK_COUNT = 16


def iterate_parts(spec: Spec) -> Iterator[Block]:
    """Yield the regions that each become one file of a dataset."""
    return _split_block(_get_full_block(spec), _choose_size(spec, *_PART_SIZE_RANGE))


def iterate_blocks(spec: Spec, part: Block | None = None) -> Iterator[Block]:
    """Yield the regions of the grid, or of `part`, that each become one row group."""
    return _split_block(part or _get_full_block(spec), _choose_size(spec, *_BLOCK_SIZE_RANGE))


def count_cells(block: Block) -> int:
    """Return the number of cells in a block."""
    return prod(get_block_shape(block))


def get_block_shape(block: Block) -> tuple[int, ...]:
    """Return the number of points along each axis of a block."""
    return tuple(indices.stop - indices.start for indices in block)


def _get_full_block(spec: Spec) -> Block:
    return tuple(slice(0, size) for size in spec.shape)


def _choose_size(spec: Spec, minimum: int, maximum: int) -> int:
    return min(max(spec.row_count // _TARGET_TASK_COUNT, minimum), maximum)


def _split_block(block: Block, max_cells: int) -> Iterator[Block]:
    """Yield blocks of similar size, with at most `max_cells` consecutive rows each."""
    outer, inner = block[0], block[1:]
    if count_cells(inner) > max_cells:
        for index in range(outer.start, outer.stop):
            yield from ((slice(index, index + 1), *rest) for rest in _split_block(inner, max_cells))
        return
    size = outer.stop - outer.start
    block_count = -(-size // (max_cells // count_cells(inner)))
    for index in range(block_count):
        start, stop = (outer.start + size * edge // block_count for edge in (index, index + 1))
        yield (slice(start, stop), *inner)
