"""Read a table's rows from a Parquet file, a directory of them, or a CSV file."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from countlimits._io import arrow
from countlimits.tables.spec import Spec
from countlimits.tables.storage.dataset import (
    check_parts_complete,
    is_parquet_file,
    list_parquet_files,
)
from countlimits.tables.storage.header import HEADER_KEY, parse_header
from countlimits.tables.storage.parts import PART_KEY

__all__ = ["Reader", "open_reader"]

_PANDAS_UNNAMED_INDEX = "__index_level_0__"
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


class Reader(Protocol):
    """Stored rows, in row groups that can be read independently."""

    spec: Spec | None
    metadata: Mapping[bytes, bytes]
    schema: pa.Schema
    group_sizes: list[int]

    def read_row_group(self, index: int) -> pa.Table:
        """Read the columns of `schema` from one row group."""

    def get_bounds(self, name: str) -> NDArray[Any]:
        """Return a column's (minimum, maximum) in each row group, infinite where unknown."""


def open_reader(path: Path, csv_options: Mapping[str, str]) -> Reader:
    """Open a Parquet file or directory, or else delimited text."""
    if path.is_dir() or is_parquet_file(path):
        return ParquetReader(path)
    from countlimits.tables.storage.csv_reader import CsvReader

    return CsvReader(path, csv_options)


class _ParquetFile(NamedTuple):
    path: Path
    footer: pq.FileMetaData
    metadata: Mapping[bytes, bytes]
    size_and_mtime: tuple[int, int]
    partition: dict[str, str]
    """The columns in its directories' names, such as ``sigma=2``."""


class ParquetReader:
    """Parquet from any writer. Only the footers are read in advance."""

    def __init__(self, path: Path) -> None:
        paths = list_parquet_files(path) if path.is_dir() else [path]
        files = [_open_file(file_path, path) for file_path in paths]
        with _translate_errors(path):
            header = files[0].metadata.get(HEADER_KEY)
            self.spec: Spec | None = parse_header(header)[0] if header else None
            schema = files[0].footer.schema.to_arrow_schema().remove_metadata()
            for file in files[1:]:
                if not _is_same_table(file, files[0]):
                    names = [str(paths[files.index(x)].relative_to(path)) for x in (file, files[0])]
                    raise ValueError(f"{' and '.join(names)} are different tables.")
            # A program that partitions a dataset copies one part's tag into every file.
            if path.is_dir() and not files[0].partition:
                check_parts_complete([file.metadata.get(PART_KEY) for file in files])
            self._partitions = {
                name: _parse_partition_values([file.partition[name] for file in files])
                for name in files[0].partition
            }
            fields = [
                *(pa.field(name, values.type) for name, values in self._partitions.items()),
                *(pa.field(name, pa.int64()) for name in _get_range_index(files[0])),
                *(field for field in schema if field.name != _PANDAS_UNNAMED_INDEX),
            ]
            fields_by_name = {field.name: field for field in fields}
            if len(fields_by_name) < len(fields):
                raise ValueError("Two of its columns have the same name.")
        if self.spec and fields_by_name.keys() == {*self.spec.axes, *self.spec.values}:
            fields = [fields_by_name[name] for name in (*self.spec.axes, *self.spec.values)]
        else:  # Another program has changed the columns, so the header no longer describes them.
            self.spec = None
        self.schema = pa.schema(fields)
        self.metadata: Mapping[bytes, bytes] = {HEADER_KEY: header} if self.spec and header else {}
        self._files = files
        self._groups = [
            (file_index, group_index)
            for file_index, file in enumerate(files)
            for group_index in range(file.footer.num_row_groups)
        ]
        self.group_sizes = [files[i].footer.row_group(j).num_rows for i, j in self._groups]

    def read_row_group(self, index: int) -> pa.Table:
        """Read the columns of `schema` from one row group, and verify its checksums."""
        file_index, group_index = self._groups[index]
        file = self._files[file_index]
        with _translate_errors(file.path):
            if _get_size_and_mtime(file.path) != file.size_and_mtime:
                raise ValueError("It has changed since it was loaded. Load it again.")
            # No checksum covers the footer, and Arrow would decode the pages as the type it names.
            group = file.footer.row_group(group_index)
            for column_index, column in enumerate(file.footer.schema):
                if column.physical_type != group.column(column_index).physical_type:
                    raise ValueError(f"It is damaged: it gives {column.path} two different types.")
            with pq.ParquetFile(
                file.path, metadata=file.footer, page_checksum_verification=True
            ) as reader:
                rows = reader.read_row_group(group_index, use_threads=False)
            for name, labels in _get_range_index(file).items():
                start = sum(self.group_sizes[index - group_index : index])
                points = labels.start + labels.step * np.arange(start, start + len(rows))
                rows = rows.append_column(name, arrow.to_arrow_array(points))
            for name, values in self._partitions.items():
                rows = rows.append_column(name, pa.repeat(values[file_index], len(rows)))
            return rows.select(self.schema.names).replace_schema_metadata()

    def get_bounds(self, name: str) -> NDArray[Any]:
        """Return a column's (minimum, maximum) in each row group, infinite where unknown."""
        bounds = np.tile([-np.inf, np.inf], (len(self._groups), 1))
        data_type = self.schema.field(name).type
        if not arrow.is_numeric_type(data_type) or data_type == pa.float16():
            return bounds
        leaf_names = [leaf.path for leaf in self._files[0].footer.schema]
        for index, (file_index, group_index) in enumerate(self._groups):
            if name in self._partitions:
                bounds[index] = self._partitions[name][file_index].as_py()
            elif name in leaf_names:
                group = self._files[file_index].footer.row_group(group_index)
                statistics = group.column(leaf_names.index(name)).statistics
                if statistics is not None and statistics.has_min_max:
                    bounds[index] = statistics.min, statistics.max
        bounds[np.isnan(bounds).any(axis=1)] = -np.inf, np.inf
        return bounds.astype(np.float32) if data_type == pa.float32() else bounds


def _open_file(path: Path, root: Path) -> _ParquetFile:
    size_and_mtime = _get_size_and_mtime(path)
    with _translate_errors(path):
        footer = pq.read_metadata(path)
        pairs = (name.partition("=") for name in path.relative_to(root).parts[:-1])
        partition = {unquote(key): unquote(value) for key, separator, value in pairs if separator}
        for name in footer.schema.names:
            partition.pop(name, None)
        return _ParquetFile(
            path.resolve(), footer, footer.metadata or {}, size_and_mtime, partition
        )


def _is_same_table(file: _ParquetFile, other: _ParquetFile) -> bool:
    header, other_header = file.metadata.get(HEADER_KEY), other.metadata.get(HEADER_KEY)
    # The headers name different versions if a sweep was resumed after an upgrade.
    if header != other_header and not (
        header
        and other_header
        and parse_header(header)[0].has_same_rows(parse_header(other_header)[0])
    ):
        return False
    return (
        file.footer.schema.to_arrow_schema().equals(other.footer.schema.to_arrow_schema())
        and file.partition.keys() == other.partition.keys()
        and _get_range_index(file).keys() == _get_range_index(other).keys()
    )


def _parse_partition_values(texts: Sequence[str]) -> pa.Array:
    """Convert one partition column to integers or floats, if all its values are such."""
    missing = np.array([text == _HIVE_NULL for text in texts])
    values = arrow.to_arrow_array(np.array(texts, object), missing)
    for data_type in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            return values.cast(data_type)
    return values


def _get_range_index(file: _ParquetFile) -> dict[str, range]:
    """Return a named pandas RangeIndex, which pandas stores only in the metadata."""
    match json.loads(file.metadata.get(b"pandas", b"{}")):
        case {
            "index_columns": [
                {"name": str(name), "start": int(start), "stop": int(stop), "step": int(step)}
            ]
        } if name not in file.footer.schema.names:
            labels = range(start, stop, step)
            # Arrow keeps the metadata when it filters rows, and pandas then ignores it too.
            return {name: labels} if len(labels) == file.footer.num_rows else {}
    return {}


def _get_size_and_mtime(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    """Convert an error about a file's contents to a ValueError that names the file."""
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ValueError(
            f"{path} is not a Parquet file, or is damaged or truncated. {error}"
        ) from None
    except ValueError as error:
        raise ValueError(f"Can't use {path}. {error}") from None
