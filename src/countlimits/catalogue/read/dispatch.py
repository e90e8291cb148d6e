"""Read any file or in-memory table, whole or in batches."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

from countlimits._core.choices import validate_choice
from countlimits._io.atomic_write import expand_user
from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import BatchedInput, Source, concatenate_batches
from countlimits._io.text.delimited import drop_empty_columns
from countlimits.catalogue.read import (
    arrow_formats,
    astropy_formats,
    fits,
    in_memory,
    text_formats,
    votable,
    workbook,
)
from countlimits.catalogue.read.identification import identify_format
from countlimits.catalogue.read.totals import drop_total_rows

__all__ = ["INPUT_FORMATS", "read_batches", "read_source"]

type Reader = Callable[[InputFile, Sequence[str], ReadOptions], Iterable[Source]]

_READERS: dict[str, Reader] = {
    "csv": text_formats.read_csv,
    "parquet": arrow_formats.read_parquet,
    "arrow": arrow_formats.read_ipc,
    "json": text_formats.read_json,
    "excel": workbook.read_workbook,
    "fits": fits.read_fits,
    "votable": votable.read_votable,
    "hepdata": text_formats.read_hepdata,
    "qdp": text_formats.read_qdp,
    **{name: partial(astropy_formats.read_ascii, name) for name in astropy_formats.ASCII_FORMATS},
}

INPUT_FORMATS = tuple(_READERS)
"""The values of `ReadOptions.input_format`."""

MAX_BATCH_ROWS = 1 << 16
_MIN_BATCH_ROWS = 1 << 10
_MAX_BATCH_CELLS = 600_000
"""The memory of a batch in the later stages is proportional to its cells, results included."""

MAX_CACHED_BYTES = 1 << 26
"""An input up to this size is kept in memory, so that a second pass need not parse it again."""


def read_source(
    data: Any, required_columns: Sequence[str], options: ReadOptions | None = None
) -> Source:
    """Read a whole file or in-memory table.

    Parameters
    ----------
    data : path-like or table
        A file in any of `INPUT_FORMATS`, a directory of Parquet files, a pandas, Polars, Arrow or
        astropy table, a NumPy record array, or a mapping of columns.
    required_columns : sequence of str
        The columns that will be analysed, the counts first. They select the header of a text file,
        and the table of a file that has several. Absent ones are not an error here.
    options : ReadOptions, optional
        How to read the file, where its content does not show it.

    Returns
    -------
    Source
        The table. The cells of text files and workbooks are strings, as typed.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or in a format that cannot be read.
    TypeError
        If `data` is neither a path nor a table.
    """
    source = concatenate_batches(_make_reader(data, required_columns, options or ReadOptions())())
    return _drop_non_data(source, required_columns)


def read_batches(
    data: Any,
    required_columns: Sequence[str],
    options: ReadOptions | None = None,
    *,
    result_column_count: int = 0,
) -> Iterator[Source]:
    """Read a file or in-memory table in batches of rows.

    Memory is bounded for delimited text, Parquet, Arrow IPC and Polars lazy frames. Those can be
    read more than once, since some decisions depend on every row.

    Parameters
    ----------
    data, required_columns, options
        As for `read_source`.
    result_column_count : int, default 0
        The number of columns that the caller will add. Wider batches have fewer rows.

    Returns
    -------
    iterator of Source
        One or more batches with the same columns. Together they equal the result of `read_source`.
    """
    read = _make_reader(data, required_columns, options or ReadOptions())
    raw_batches = BatchedInput(
        _cache_small_input(lambda: _limit_batch_size(read(), result_column_count))
    )
    return iter(
        BatchedInput(lambda: (_drop_non_data(batch, required_columns) for batch in raw_batches))
    )


def _make_reader(
    data: Any, required_columns: Sequence[str], options: ReadOptions
) -> Callable[[], Iterator[Source]]:
    """Return a function that reads `data` from its start."""
    read: Callable[[], Iterable[Source]]
    if not isinstance(data, str | os.PathLike):
        read = in_memory.make_reader(data, options.encoding)
    elif (path := expand_user(data)).is_dir():
        read = partial(arrow_formats.read_parquet_directory, path)
    else:
        file = InputFile(path)
        name = options.input_format or identify_format(file, options.encoding)
        reader = _READERS[validate_choice("input format", name.lower(), INPUT_FORMATS)]
        read = partial(reader, file, required_columns, options)
    return lambda: (replace(batch, options=options) for batch in read())


def _cache_small_input(read: Callable[[], Iterator[Source]]) -> Callable[[], Iterable[Source]]:
    """Return a function like `read`, which reads a small input only once."""
    batches, size = read(), 0
    first_batches: deque[Source] = deque()
    for batch in batches:
        first_batches.append(batch)
        size += batch.table.nbytes
        if size > MAX_CACHED_BYTES:
            break
    else:
        return lambda: first_batches

    def resume() -> Iterator[Source]:
        while first_batches:
            yield first_batches.popleft()
        yield from batches

    unfinished_passes = [resume()]
    return lambda: unfinished_passes.pop() if unfinished_passes else read()


def _limit_batch_size(batches: Iterable[Source], result_column_count: int) -> Iterator[Source]:
    progress = 0.0
    for batch in batches:
        row_count = batch.table.num_rows
        column_count = max(batch.table.num_columns + result_column_count, 1)
        max_rows = min(MAX_BATCH_ROWS, max(_MIN_BATCH_ROWS, _MAX_BATCH_CELLS // column_count))
        if batch.index is not None or row_count <= max_rows:
            yield batch
        else:
            slice_rows = ceil(row_count / ceil(row_count / max_rows))  # No slice is tiny.
            for start in range(0, row_count, slice_rows):
                end = min(start + slice_rows, row_count)
                line_numbers = None if batch.line_numbers is None else batch.line_numbers[start:end]
                yield replace(
                    batch,
                    table=batch.table[start:end],
                    line_numbers=line_numbers,
                    progress=progress + (batch.progress - progress) * end / row_count,
                )
        progress = batch.progress


def _drop_non_data(source: Source, required_columns: Sequence[str]) -> Source:
    """Drop the rows of totals and the empty columns that spreadsheets and exports add."""
    if source.path is None:
        return source  # The results of an in-memory table must align with its rows.
    source = drop_total_rows(source, required_columns)
    return source if source.delimiter is None else drop_empty_columns(source)
