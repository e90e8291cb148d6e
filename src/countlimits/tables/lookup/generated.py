"""A table's rows, computed from its spec and held in memory."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from countlimits._core import executor
from countlimits.tables import compute
from countlimits.tables.lookup.index import RowIndex
from countlimits.tables.lookup.source import check_fits_memory
from countlimits.tables.spec import LabelColumn, Spec

__all__ = ["GeneratedSource"]


class GeneratedSource:
    """The full grid of a spec, which is computed on first use."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.columns = [*spec.axes, *spec.values]
        self.text_columns = [
            *(name for name, axis in spec.axes.items() if axis.categories),
            *(name for name, column in spec.values.items() if isinstance(column, LabelColumn)),
        ]
        self.row_count = spec.row_count

    def __reduce__(self) -> tuple[Any, ...]:
        return GeneratedSource, (self.spec,)

    @cached_property
    def values(self) -> compute.ColumnArrays:
        """Each value column, with a dimension for each axis."""
        check_fits_memory(self.row_count, len(self.columns))
        columns = compute.allocate_columns(self.spec, self.spec.shape)

        def fill_block(block: compute.Block) -> None:
            compute.evaluate_block(self.spec, block, {k: v[block] for k, v in columns.items()})

        list(executor.map_ordered(fill_block, compute.iterate_blocks(self.spec)))
        for column in columns.values():
            column.flags.writeable = False
        return columns

    @property
    def metadata(self) -> dict[bytes, bytes]:
        """The metadata of its Parquet file."""
        from countlimits.tables.storage import build_metadata

        return build_metadata(self.spec)

    def map_row_groups[Result](self, transform: Callable[[Any], Result]) -> Iterator[Result]:
        """Transform each block's Arrow table, in parallel. Rows computed now are not cached."""
        from countlimits.tables.compute.rows import build_rows

        cached = vars(self).get("values")

        def transform_block(block: compute.Block) -> Result:
            values = {name: column[block] for name, column in cached.items()} if cached else None
            return transform(build_rows(self.spec, block, values))

        return executor.map_ordered(transform_block, compute.iterate_blocks(self.spec))

    def get_categories(self, name: str) -> tuple[str, ...]:
        """Return the methods that the axis accepts, or () for a numeric axis."""
        return self.spec.method_choices if self.spec.axes[name].categories else ()

    def get_index(self, axes: tuple[str, ...]) -> RowIndex:
        """Return the index of all the rows."""
        return self._index

    def validate_against_spec(self) -> None:
        """Do nothing, since the rows came from the spec."""

    @cached_property
    def _index(self) -> RowIndex:
        values = {name: column.ravel() for name, column in self.values.items()}
        axes = {name: axis.get_values() for name, axis in self.spec.axes.items()}
        return RowIndex.from_grid(axes, values)
