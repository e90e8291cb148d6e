"""Decides when a large call is interpolated, and caches the polynomials.

The decision depends on the arguments alone, so a result never depends on threads or earlier calls.
Each thread has its own tables. So there is no lock, and none to be left held by a fork.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from countlimits._core.binding import BoundFunction
from countlimits._core.containers import Array
from countlimits._kernels import core

__all__ = ["get_interpolation_table", "select_interpolation"]

_MAX_TABLES_PER_THREAD = 4  # each takes 5.5 MB if it is full, and typically a tenth of that
_GOLDEN_RATIO = (5**0.5 - 1) / 2  # spreads a sample evenly, with no period that a grid could share


class TableSettings(NamedTuple):
    """The function's `Interpolation`, and whether a segment that fails verification is split."""

    offset: float
    magnitude: float
    splits_segments: bool


class _TableCache(threading.local):
    def __init__(self) -> None:
        self.tables: OrderedDict[Hashable, core.InterpolationTable] = OrderedDict()


_cache = _TableCache()


def select_interpolation(
    bound: BoundFunction, arrays: Sequence[Array], shape: tuple[int, ...]
) -> TableSettings | None:
    """Return the settings of the function's tables, if building them costs less than it saves."""
    function, size = bound.function, prod(shape)
    interpolation = function.get_interpolation(bound.method)
    argument_count = len(arrays) - bool(function.sides)
    if (
        interpolation is None
        or size < core.MIN_INTERPOLATED_SIZE
        or argument_count > function.first_optional_index
        or arrays[1].size == 1
        or any(array.size > 1 or np.isnan(array) for array in arrays[2:])
    ):
        return None
    fractions = np.arange(core.INTERPOLATION_SAMPLE_SIZE) * _GOLDEN_RATIO % 1
    indices = np.unravel_index((fractions * size).astype(np.intp), shape)
    counts, values = (np.broadcast_to(array, shape)[indices].astype(float) for array in arrays[:2])
    cost, fraction = core.estimate_interpolation_cost(interpolation.offset, counts, values)
    saving = fraction * size
    if cost >= saving:
        return None
    return TableSettings(*interpolation, core.SEGMENT_SPLIT_COUNT * cost < saving)


def get_interpolation_table(
    bound: BoundFunction, settings: TableSettings, constants: tuple[Any, ...]
) -> core.InterpolationTable:
    """Return this thread's table for the function at those values of its other arguments."""
    tables, key = _cache.tables, (bound, settings, constants)
    if key not in tables:
        tables[key] = core.InterpolationTable(*settings, len(bound.function.outputs))
        if len(tables) > _MAX_TABLES_PER_THREAD:
            tables.popitem(last=False)
    tables.move_to_end(key)
    return tables[key]
