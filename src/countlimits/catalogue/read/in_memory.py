"""Read pandas, Polars, Arrow and astropy tables, NumPy records and mappings of columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from countlimits._core.containers import get_shared_index
from countlimits._io.source import Source
from countlimits.catalogue.read.astropy_formats import convert_astropy_table
from countlimits.catalogue.read.conversion import convert_columns, simplify_types

__all__ = ["make_reader"]

_LAZY_BATCH_ROWS = 1 << 16


def make_reader(data: Any, encoding: str | None) -> Callable[[], Iterable[Source]]:
    """Return a function that gives the batches of a table. It runs a lazy query each time."""
    if hasattr(type(data), "collect_batches"):
        return lambda: _collect_lazy_frame(data)
    source = _convert_table(data, encoding)
    return lambda: [source]


def _collect_lazy_frame(frame: Any) -> Iterator[Source]:
    is_empty = True
    for batch in frame.collect_batches(chunk_size=_LAZY_BATCH_ROWS):
        is_empty = False
        yield Source(_read_arrow_stream(batch), progress=0.0)
    if is_empty:
        yield Source(_read_arrow_stream(frame.clear().collect()))


def _convert_table(data: Any, encoding: str | None) -> Source:
    if hasattr(data, "colnames"):
        return convert_astropy_table(data, encoding)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return _convert_indexed_columns(data, data.index, encoding)
    if isinstance(data, Mapping):
        return _convert_indexed_columns(data, get_shared_index(data), encoding)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Source(convert_columns([(name, data[name]) for name in data.dtype.names], encoding))
    if isinstance(data, pa.Table):
        return Source(simplify_types(data))
    if hasattr(data, "__arrow_c_stream__"):
        return Source(_read_arrow_stream(data))
    raise TypeError(
        "A catalogue is a path, a pandas, Polars, Arrow or astropy table, or a dict of columns, "
        f"but this is a {type(data).__name__}."
    )


def _read_arrow_stream(data: Any) -> pa.Table:
    return simplify_types(pa.RecordBatchReader.from_stream(data).read_all())


def _convert_indexed_columns(columns: Any, index: Any, encoding: str | None) -> Source:
    """Convert columns, after each level of their index that is more than the row number."""
    levels = []
    for position, name in enumerate([] if index is None else index.names):
        level = index.get_level_values(position)
        if name is None:
            if level.dtype.kind == "i" and np.array_equal(level, np.arange(len(level))):
                continue
            name = "index" if index.nlevels == 1 and "index" not in columns else f"level_{position}"
        if name not in columns:
            levels.append((name, level))
    table = convert_columns([*levels, *columns.items()], encoding)
    return Source(table, index=index, index_column_count=len(levels))
