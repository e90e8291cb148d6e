"""A table with a row for each cell: for macros, and for the machine-readable formats."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from countlimits._core.bounds import EMPTY_INTERVAL_NOTE
from countlimits.rendering import (
    Cell,
    Column,
    ColumnInfo,
    Dataset,
    Number,
    Sheet,
    format_shortest,
    round_for_display,
)
from countlimits.tables.layout.captions import Captions
from countlimits.tables.layout.settings import Layout
from countlimits.tables.layout.values import ValueCells
from countlimits.tables.spec import Axis, LabelColumn, Spec

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["DATA_DIGITS", "build_dataset", "build_keyed_sheet"]

DATA_DIGITS = 7  # as in a command's report


def build_keyed_sheet(spec: Spec, layout: Layout, arrays: Mapping[str, NDArray[Any]]) -> Sheet:
    """Build a sheet whose stubs are the axes, with the rounding of the printed table.

    An axis of one point is no key, unless the table has no other.
    """
    indices = np.arange(spec.row_count)
    positions = dict(zip(spec.axes, np.unravel_index(indices, spec.shape), strict=True))
    key_axes = [axis for axis in spec.axes.values() if axis.size > 1] or list(spec.axes.values())
    stubs = []
    for axis in key_axes:
        keys = _list_keys(axis)
        stubs.append(Column(axis.name, [keys[index] for index in positions[axis.name].tolist()]))
    cells = ValueCells(spec, layout, arrays)
    columns = [Column(name, cells.build_cells(name, indices)) for name in layout.values]
    return Sheet([*stubs, *columns], stub_count=len(stubs))


def _list_keys(axis: Axis) -> Sequence[Cell]:
    if axis.categories:
        return axis.categories
    keys: list[Cell] = [*map(Number, round_for_display(axis.get_values().tolist()))]
    for index, sigma in axis.sigma_points.items():
        keys[index] = f"{format_shortest(sigma)}sigma"
    return keys


def build_dataset(spec: Spec, layout: Layout, data: pa.Table) -> Dataset:
    """Describe a table's rows for the machine-readable formats."""
    captions = Captions(spec, layout)
    columns = {}
    for name in (*spec.axes, *spec.values):
        is_result = name in spec.values and not isinstance(spec.values[name], LabelColumn)
        description = captions.describe_column(name)
        columns[name] = ColumnInfo(
            description=description, digits=DATA_DIGITS if is_result else None
        )
    notes = captions.build_notes(describe=True)
    if any(method.may_be_empty for method in spec.methods):
        notes.append(EMPTY_INTERVAL_NOTE)
    caption = layout.caption or captions.title
    return Dataset(data, columns, caption=caption, notes=notes, key_count=len(spec.axes))
