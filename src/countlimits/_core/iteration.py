"""Presents arrays of any layout to the kernels as contiguous, native float64 or int64 blocks."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from countlimits._core.containers import Array

__all__ = ["create_block_iterator", "iterate_contiguous"]

_BLOCK_SIZE = 65536  # a copy of this many doubles stays in the L2 cache


def iterate_contiguous(array: Array) -> Iterable[Array]:
    """Return the array's elements in contiguous blocks, in any order."""
    if array.size <= _BLOCK_SIZE:
        return [np.require(array, _get_kernel_dtype(array), ["C", "A"])]
    iterator: Any = create_block_iterator([array], [], _BLOCK_SIZE)
    iterator.reset()
    blocks: Iterable[Array] = iterator
    return blocks


def create_block_iterator(
    inputs: Sequence[Array], outputs: Sequence[Array], block_size: int
) -> Any:
    """Return a ranged `numpy.nditer` over the broadcast arrays, which copies only if it must."""
    modes = ["readonly"] * len(inputs) + ["writeonly"] * len(outputs)
    settings: dict[str, Any] = {
        "flags": ["external_loop", "buffered", "ranged", "delay_bufalloc"],
        "op_flags": [[mode, "contig", "aligned", "nbo"] for mode in modes],
        "op_dtypes": [_get_kernel_dtype(array) for array in (*inputs, *outputs)],
    }
    return np.nditer([*inputs, *outputs], **settings, casting="same_kind", buffersize=block_size)


def _get_kernel_dtype(array: Array) -> type[Any]:
    return np.int64 if array.dtype == np.int64 else np.float64
