"""An analysis as an Arrow table, at full precision."""

import json
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from countlimits._io import arrow
from countlimits.catalogue.compute import Analysis
from countlimits.catalogue.format.columns import ColumnNames, ResultColumn, select_columns
from countlimits.catalogue.format.descriptions import describe_result, get_contents, make_notes
from countlimits.catalogue.read import infer_column_type, make_names_unique, with_field_metadata

__all__ = ["build_table", "build_verbatim_table", "get_column", "get_field"]


def get_field(analysis: Analysis, column: int | ResultColumn) -> pa.Field:
    """Return a column's name, unit and description. An input's type is the one that was read."""
    if isinstance(column, int):
        return analysis.source.table.field(column)
    data_type = pa.bool_() if column.name == "detected" else pa.float64()
    return with_field_metadata(
        pa.field(analysis.options.prefix + column.name, data_type),
        column.quantity.unit if column.quantity else "",
        describe_result(analysis, column),
    )


def get_column(analysis: Analysis, column: int | ResultColumn) -> pa.ChunkedArray:
    """Return a column, with nulls for missing results, and text as numbers where that is safe."""
    if isinstance(column, int):
        return infer_column_type(analysis.source, column, measured=column in analysis.used_columns)
    values = analysis.results[column.name]
    cells = values == 1 if column.name == "detected" else values
    return pa.chunked_array([arrow.to_arrow_array(cells, np.isnan(values))])


def build_table(analysis: Analysis, names: ColumnNames = None) -> pa.Table:
    """Return the columns with types and unique names, and with the notes and keywords."""
    columns = select_columns(analysis, names)
    arrays = [get_column(analysis, column) for column in columns]
    fields = [get_field(analysis, column) for column in columns]
    unique_names = make_names_unique([field.name for field in fields])
    fields = [
        field.with_name(name).with_type(array.type)
        for field, name, array in zip(fields, unique_names, arrays, strict=True)
    ]
    metadata = {"notes": "\n".join(make_notes(analysis, get_contents(analysis, columns)))}
    if analysis.source.keywords:
        metadata["meta"] = json.dumps(analysis.source.keywords)
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, metadata))


def build_verbatim_table(analysis: Analysis, columns: Sequence[int | ResultColumn]) -> pa.Table:
    """Return the columns, with the input's names and cells as they were typed."""
    table, prefix = analysis.source.table, analysis.options.prefix
    return pa.Table.from_arrays(
        [table.column(c) if isinstance(c, int) else get_column(analysis, c) for c in columns],
        [table.field(c).name if isinstance(c, int) else prefix + c.name for c in columns],
    )
