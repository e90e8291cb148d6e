"""Write an analysis to a file or a stream, in any output format."""

import base64
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa

from countlimits import rendering
from countlimits._core import executor
from countlimits._io import atomic_write, formats
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.catalogue.compute import Analysis
from countlimits.catalogue.format.astropy_formats import encode_astropy_table, to_astropy_table
from countlimits.catalogue.format.columns import ColumnNames, select_columns
from countlimits.catalogue.format.conversion import to_text_column
from countlimits.catalogue.format.data import build_table, build_verbatim_table
from countlimits.catalogue.format.dataset import build_dataset, match_dataset_names
from countlimits.catalogue.format.printed import build_sheet

__all__ = [
    "STREAMED_FORMATS",
    "Destination",
    "encode_batch",
    "infer_output_format",
    "write_analysis",
    "write_batches",
]

type Destination = atomic_write.PathLike | BinaryIO

STREAMED_FORMATS = formats.get_format_names("data")
"""The formats that can be written a batch at a time."""

_CSV_BLOCK_ROWS = 1 << 16
_PARQUET_GROUP_ROWS = 1 << 18


def infer_output_format(
    destination: Destination, format: str | None, render_options: Mapping[str, Any]
) -> str:
    """Return `format`, or else the suffix's, after checking that it takes `render_options`."""
    path = destination if isinstance(destination, str | os.PathLike) else "a stream"
    format = formats.infer_format(path, format, list(formats.FORMATS))
    if render_options and format not in rendering.OUTPUT_FORMATS:
        name = next(iter(render_options))
        raise ValueError(f"{name} applies to printed tables, not to {format}.")
    return format


def write_analysis(
    analysis: Analysis,
    destination: Destination,
    format: str | None,
    names: ColumnNames,
    render_options: Mapping[str, Any],
) -> None:
    """Write all rows. A file appears whole or not at all, and never replaces the input."""
    format = infer_output_format(destination, format, render_options)
    if isinstance(destination, str | os.PathLike):
        check_output_is_not_input(destination, input=analysis.source.path)
    if format in rendering.OUTPUT_FORMATS:
        _write_rendered(analysis, destination, format, names, render_options)
        return
    with _open_destination(destination) as stream:
        if format in STREAMED_FORMATS:
            table = _build_rows(analysis, format, names)
            step = _CSV_BLOCK_ROWS if format == "csv" else _PARQUET_GROUP_ROWS
            blocks = (table.slice(start, step) for start in range(0, len(table) or 1, step))
            encoded = executor.map_ordered(partial(_encode_rows, format), blocks)
            _write_rows(stream, format, encoded, table.column_names, _get_metadata(table.schema))
        else:
            table = to_astropy_table(build_table(analysis, names), analysis.source.keywords)
            stream.write(encode_astropy_table(table, format))


def _write_rendered(
    analysis: Analysis,
    destination: Destination,
    format: str,
    names: ColumnNames,
    render_options: Mapping[str, Any],
) -> None:
    options = rendering.RenderOptions.from_keywords(render_options)
    if formats.FORMATS[format].kind != "printed":
        options = match_dataset_names(analysis, names, options)
    rendering.write_output(
        destination,
        format,
        options,
        build_sheet=partial(build_sheet, analysis, names, options),
        build_dataset=partial(build_dataset, analysis, names),
    )


def encode_batch(analysis: Analysis, format: str, names: ColumnNames) -> pa.Buffer:
    """Encode the rows of one batch, for `write_batches`."""
    return _encode_rows(format, _build_rows(analysis, format, names))


def write_batches(
    batches: Iterator[tuple[Analysis, pa.Buffer]],
    destination: Destination,
    format: str,
    names: ColumnNames,
) -> Analysis:
    """Write encoded batches as one file. Return the last one's analysis, with the total tally."""
    total, first_rows = next(batches)
    column_names = _build_rows(total.head(0), "csv", names).column_names
    metadata: dict[bytes, bytes] = {}

    def iterate_encoded_rows() -> Iterator[pa.Buffer]:
        nonlocal total
        for analysis, encoded in batches:
            total = replace(analysis, tally=total.tally.merge(analysis.tally))
            yield encoded
        if format == "parquet":  # Its footer has the notes, which depend on every row.
            metadata.update(_get_metadata(build_table(total, names).schema))

    with _open_destination(destination) as stream:
        encoded_rows = chain([first_rows], iterate_encoded_rows())
        _write_rows(stream, format, encoded_rows, column_names, metadata)
    return total


@contextmanager
def _open_destination(destination: Destination) -> Iterator[BinaryIO]:
    """Yield a stream whose contents reach `destination` only if the block succeeds."""
    if not isinstance(destination, str | os.PathLike):
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, destination)
    elif atomic_write.is_device(atomic_write.expand_user(destination)):
        with atomic_write.open_atomic(destination) as device, _open_destination(device) as stream:
            yield stream
    else:
        with atomic_write.open_atomic(destination) as stream:
            yield stream


def _build_rows(analysis: Analysis, format: str, names: ColumnNames) -> pa.Table:
    if format == "csv":
        return build_verbatim_table(analysis, select_columns(analysis, names))
    return build_table(analysis, names)


def _encode_rows(format: str, rows: pa.Table) -> pa.Buffer:
    if format == "parquet":
        from countlimits._io import parquet

        return parquet.encode_row_group((), rows)
    from countlimits._io import csv

    columns = [c if _has_csv_encoding(c.type) else to_text_column(c) for c in rows.columns]
    return csv.encode_rows((), pa.Table.from_arrays(columns, rows.column_names))


def _has_csv_encoding(data_type: pa.DataType) -> bool:
    if pa.types.is_string(data_type):
        return True
    return bool(pa.types.is_primitive(data_type) and not pa.types.is_duration(data_type))


def _write_rows(
    stream: BinaryIO,
    format: str,
    encoded_rows: Iterable[pa.Buffer],
    column_names: Iterable[str],
    metadata: Mapping[bytes, bytes],
) -> None:
    if format == "parquet":
        from countlimits._io import parquet

        parquet.join_row_groups(stream, encoded_rows, metadata)
    else:
        from countlimits._io import csv

        csv.write_csv(stream, column_names, encoded_rows)


def _get_metadata(schema: pa.Schema) -> dict[bytes, bytes]:
    """Arrow's readers take units, time zones and list sizes from the key ARROW:schema."""
    return {b"ARROW:schema": base64.b64encode(schema.serialize()), **(schema.metadata or {})}
