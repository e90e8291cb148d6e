"""Analyse a catalogue of any size from file to file, in bounded memory."""

import os
import sys
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from countlimits._core import executor
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.catalogue.compute import Analysis
from countlimits.catalogue.format import (
    STREAMED_FORMATS,
    ColumnNames,
    Destination,
    encode_batch,
    infer_output_format,
    make_notes,
    make_summary,
    write_analysis,
    write_batches,
)
from countlimits.catalogue.options import Options, Value
from countlimits.catalogue.pipeline import Pipeline
from countlimits.catalogue.read import Source

__all__ = ["Report", "analyse_to_file"]

_PROGRESS_FORMAT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


class Report(NamedTuple):
    """What `analyse_to_file` wrote.

    Attributes
    ----------
    summary : str
        The numbers of rows, of detections and of missing results.
    notes : tuple of str
        Sentences that state every confidence, method and conversion.
    """

    summary: str
    notes: tuple[str, ...]


def analyse_to_file(
    data: Any,
    output: Destination,
    n_obs: str,
    background: Value | None = None,
    *,
    format: str | None = None,
    columns: ColumnNames = None,
    progress: bool | None = None,
    **options: Any,
) -> Report:
    """Analyse a catalogue a batch of rows at a time, and write it as CSV or Parquet.

    The result is that of ``analyse(...).write(output)``. For CSV, Parquet and Arrow files and
    Polars lazy frames, the memory that it needs does not depend on the number of rows.

    Parameters
    ----------
    data : path or table
        The catalogue, as for `analyse`.
    output : path or binary stream
        It receives the whole table or, after any error, nothing.
    n_obs : str
        The column of counts, background included.
    background : str or float, optional
        A known background, in counts.
    format : {"csv", "parquet"}, optional
        The format, whatever the suffix of `output`.
    columns : sequence of str, optional
        The columns to write, in order. If none is a result, all results follow.
    progress : bool, optional
        Whether to show a progress bar on standard error. By default it is shown on a terminal, for
        an input of more than one batch.
    **options
        The other keywords of `analyse`.

    Returns
    -------
    Report
        The summary and the notes.

    Raises
    ------
    ValueError
        If an option or a cell is invalid, or `output` is the input or has another format.

    Examples
    --------
    >>> import io
    >>> analyse_to_file({"n": [25, 3]}, io.BytesIO(), "n", 2.5, format="csv").summary
    '2 rows: 1 detected, 1 not detected'
    """
    pipeline = Pipeline(Options(n_obs, background, **options))
    format = infer_output_format(output, format, {})
    if format not in STREAMED_FORMATS:
        raise ValueError(
            f"Only {' and '.join(STREAMED_FORMATS)} can be written in batches. For {format}, use "
            "analyse(...).write(...)."
        )
    if isinstance(data, str | os.PathLike) and isinstance(output, str | os.PathLike):
        check_output_is_not_input(output, input=data)

    def process_batch(source: Source) -> tuple[Analysis, pa.Buffer]:
        analysis = pipeline.analyse_batch(source)
        return analysis, encode_batch(analysis, format, columns)

    with closing(_track_progress(pipeline.read_batches(data), progress)) as sources:
        if pipeline.options.group_columns:
            analysis = pipeline.analyse_groups(sources)
            write_analysis(analysis, output, format, columns, {})
        else:
            with closing(executor.map_ordered(process_batch, sources)) as batches:
                analysis = write_batches(batches, output, format, columns)
    return Report(make_summary(analysis), make_notes(analysis))


def _track_progress(sources: Iterable[Source], progress: bool | None) -> Generator[Source]:
    """Yield the batches, and show the fraction of the input that they cover."""
    sources = iter(sources)
    first = next(sources)
    if progress is None:
        progress = first.progress < 1 and sys.stderr is not None and sys.stderr.isatty()
    sources = chain([first], sources)
    if not progress:
        yield from sources
        return
    from tqdm import tqdm

    with tqdm(total=1, bar_format=_PROGRESS_FORMAT) as bar:
        for source in sources:
            yield source
            bar.set_description_str(f"{source.first_row + len(source.table):,} rows", refresh=False)
            bar.update(source.progress - bar.n)
