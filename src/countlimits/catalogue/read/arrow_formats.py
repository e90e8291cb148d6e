"""Read Parquet and Arrow IPC in batches, and verify the checksums of Parquet pages."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from countlimits._core.optional_dependencies import import_optional
from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source, get_field_metadata
from countlimits.catalogue.read.conversion import simplify_types

__all__ = ["read_ipc", "read_parquet", "read_parquet_directory"]

_MAX_BATCH_CELLS = 1 << 20
_READ_BUFFER_SIZE = 1 << 18
"""Each column is read through a buffer of this size, and not a whole row group at a time."""


def read_parquet(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> Iterator[Source]:
    """Yield the batches of a Parquet file."""
    import pyarrow.parquet as pq

    with file.open_for_arrow() as stream, _report_errors(file.path, "Parquet"):
        parquet_file = pq.ParquetFile(
            stream, page_checksum_verification=True, pre_buffer=False, buffer_size=_READ_BUFFER_SIZE
        )
        schema = parquet_file.schema_arrow
        batches = parquet_file.iter_batches(1 + _MAX_BATCH_CELLS // max(len(schema), 1))
        yield from _to_sources(batches, schema, parquet_file.metadata.num_rows, file.path)


def read_parquet_directory(path: Path) -> Iterator[Source]:
    """Yield the row groups of a directory of Parquet files, with any partition keys."""
    import pyarrow.dataset as ds

    file_format = ds.ParquetFileFormat(
        default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
    )
    with _report_errors(path, "Parquet"):
        dataset = ds.dataset(path, format=file_format, partitioning="hive")
        if not dataset.files:
            raise ValueError(f"{path} is a directory without Parquet files.")
        fragments = list(dataset.get_fragments())
        # By default, the columns that the first file lacks would be dropped.
        schemas = [dataset.schema, *(fragment.physical_schema for fragment in fragments)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        groups = (group for fragment in fragments for group in fragment.split_by_row_group())
        tables = (group.to_table(schema=schema) for group in groups)
        yield from _to_sources(tables, schema, dataset.count_rows(), path)


def read_ipc(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> Iterator[Source]:
    """Yield the batches of an Arrow IPC file (Feather) or stream."""
    is_stream = file.read_bytes(6) != b"ARROW1"
    with file.open_for_arrow() as stream, _report_errors(file.path, "Arrow IPC"):
        if is_stream:
            batches = reader = pa.ipc.open_stream(stream)
        else:
            reader = pa.ipc.open_file(stream)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        yield from _to_sources(batches, reader.schema, None, file.path)


@contextmanager
def _report_errors(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} cannot be read as {format_name}: {error}") from None


def _to_sources(
    batches: Iterable[pa.RecordBatch | pa.Table],
    schema: pa.Schema,
    row_count: int | None,
    path: Path,
) -> Iterator[Source]:
    """Yield at least one source. Progress stays at 0 if `row_count` is unknown."""
    rows_read = 0
    for batch in batches:
        rows_read += batch.num_rows
        if batch.num_rows:
            table = batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
            progress = rows_read / row_count if row_count else 0.0
            yield Source(simplify_types(_restore_pandas_types(table)), path, progress=progress)
    if not rows_read:
        yield Source(simplify_types(_restore_pandas_types(schema.empty_table())), path)


def _restore_pandas_types(table: pa.Table) -> pa.Table:
    """Return the table with its periods and intervals, which only pandas can interpret."""
    extension_names = (get_field_metadata(field, "ARROW:extension:name") for field in table.schema)
    if not any(name.startswith("pandas.") for name in extension_names):
        return table
    pa.array(import_optional("pandas", "pandas").PeriodIndex([], freq="D"))  # Registers the types.
    return table.cast(pa.ipc.read_schema(table.schema.serialize()))
