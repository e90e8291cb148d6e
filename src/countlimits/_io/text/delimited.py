"""Read CSV and its relatives in batches. Every cell stays text.

Arrow parses each block whose lines are all plain rows. The other blocks are read record by record,
which gives the same rows, and can name the line of an error.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import batched, chain, islice, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from countlimits import threads
from countlimits._io import arrow
from countlimits._io.column_names import normalize_name
from countlimits._io.input_file import InputFile, copy_to_arrow_buffer
from countlimits._io.source import Source, concatenate_batches, with_field_metadata
from countlimits._io.text.alignment import compile_gap_pattern
from countlimits._io.text.cells import get_lengths
from countlimits._io.text.header import MAX_HEADER_RECORDS, Layout, find_layout
from countlimits._io.text.records import (
    AMBIGUOUS_COMMENT_PREFIXES,
    WHITESPACE,
    Record,
    RecordReader,
    normalize_quotes,
)
from countlimits._io.text.rows import Row, RowParser

__all__ = ["detect_delimiter", "drop_empty_columns", "read_delimited", "read_records"]

_DELIMITERS = ",;\t| "
_DELIMITER_SAMPLE_LINES = 30
_DELIMITER_SAMPLE_WIDTH = 2000
_USUAL_HEAD_LENGTH = 1 << 16
_MAX_CELLS_PER_RECORD_BATCH = 1 << 17
"""This bounds the Python strings that are held while reading record by record."""

_COMMENT_LINE = re.compile(r'^([ \t]*"?#.*\n)', re.MULTILINE)
_AMBIGUOUS_LINE = re.compile(rf"\n[ \t]*({'|'.join(map(re.escape, AMBIGUOUS_COMMENT_PREFIXES))})")
_MAX_ISOLATED_COMMENTS = 64
"""A block with more comments is read record by record, since each call to Arrow has a cost."""

type RecordFilter = Callable[[Iterable[Record]], Iterator[Record]]


def read_delimited(
    file: InputFile,
    required_columns: Sequence[str],
    delimiter: str | None,
    encoding: str | None,
    *,
    comment: str = "#",
    filter_records: RecordFilter | None = None,
) -> Iterator[Source]:
    """Yield the rows of a text file in one or more batches.

    `comment` and `filter_records` describe a dialect: the character that starts a comment, and a
    function that drops or rewrites records.
    """
    progress = 0.0

    def iter_blocks() -> Iterator[str]:
        nonlocal progress
        for block, progress in file.iter_text_blocks(encoding):  # noqa: B007
            yield block

    blocks = iter_blocks()
    head = next(blocks, "")
    delimiter = delimiter or detect_delimiter(head, required_columns, comment)
    select = filter_records or iter
    # The header is usually found before the rest of the block is split into lines.
    split = head.rfind("\n", 0, _USUAL_HEAD_LENGTH) + 1
    head_parts = iter((head[:split], head[split:]))
    head_reader = RecordReader(head_parts, delimiter, comment)
    records = select(chain.from_iterable(map(head_reader.iter_records, head_parts)))
    name = str(file.path)
    layout = find_layout(records, required_columns, delimiter, name)
    if required_columns and all(index is None for index in layout.required_indices):
        # The caller can only report the columns, and an error in a row would hide that report.
        yield _make_batch([], layout, file.path)
        return

    body = head.split("\n", layout.first_body_line_number - 1)[-1]
    blocks = _isolate_comments(chain([body], blocks))
    reader = RecordReader(blocks, delimiter, comment)
    reader.line_number = layout.first_body_line_number
    parser = RowParser(layout, name)
    batch_size = 1 + _MAX_CELLS_PER_RECORD_BATCH // len(layout.names)
    is_empty = True
    for block in blocks:
        batches: Iterable[Source]
        if not filter_records and (table := _parse_with_arrow(block, layout)) is not None:
            batches = _split_off_notes(table, reader.line_number, parser, layout, file.path)
            reader.line_number += table.num_rows
        else:
            rows = parser.parse(select(reader.iter_records(block)))
            parts = batched(rows, batch_size, strict=False)
            batches = (_make_batch(part, layout, file.path) for part in parts)
        for batch in batches:
            is_empty = False
            yield replace(batch, progress=progress)
    if is_empty:
        yield _make_batch([], layout, file.path)


def read_records(records: Iterable[Record], layout: Layout, path: Path) -> Source:
    """Return the table that `records` hold below the header of `layout`."""
    body = (record for record in records if record.line_number >= layout.first_body_line_number)
    return _make_batch(list(RowParser(layout, str(path)).parse(body)), layout, path)


def drop_empty_columns(source: Source) -> Source:
    """Return a table of text without the columns that have neither a name nor any value."""
    if all(source.table.column_names):
        return source
    return replace(source, table=source.table.select(source.summarize_input(_find_used_columns)))


def _find_used_columns(batches: Iterable[Source]) -> list[int]:
    used: set[int] = set()
    for batch in batches:
        for index, name in enumerate(batch.table.column_names):
            if name or get_lengths(batch.table.column(index)).any():
                used.add(index)
        if len(used) == batch.table.num_columns:
            break
    return sorted(used)


def detect_delimiter(head: str, required_columns: Sequence[str], comment: str = "#") -> str:
    """Return the delimiter of a table from the start of its text."""
    all_lines = head.split("\n", MAX_HEADER_RECORDS)[:-1]
    lines = [line[:_DELIMITER_SAMPLE_WIDTH].strip(" ") for line in all_lines]
    comment_pattern = re.compile(rf"{comment}(?!\d)")
    lines = [line for line in lines if line.strip() and not comment_pattern.match(line)]
    # A title or notes can outweigh a few rows. So the sample starts where the columns are first
    # named, ends at a rule that notes follow, and has only those lines that can hold a number.
    keys = [normalize_name(name) for name in required_columns]
    named = (i for i, line in enumerate(lines) if all(key in normalize_name(line) for key in keys))
    start = next(named, 0)
    body = takewhile(lambda line: line != '"---"', lines[start + 1 :])
    rows = list(islice(filter(re.compile(r"\d").search, body), _DELIMITER_SAMPLE_LINES))
    sample = lines[start : start + 1] + rows
    candidates = [mark for mark in _DELIMITERS if any(mark in line for line in rows or sample)]
    # A character that the header and every row have rules out the others, and spaces.
    common = [mark for mark in candidates if mark != " " and all(mark in line for line in sample)]
    if len(common) == 1 or candidates in ([], [","]):
        return (common or ",")[0]
    from clevercsv import Detector  # Importing it takes longer than reading a short file.

    text = "\n".join(sample).replace("\0", "")
    dialect = Detector().detect(text, delimiters=common or candidates)
    return str(dialect.delimiter if dialect and dialect.delimiter else ",")


def _isolate_comments(blocks: Iterable[str]) -> Iterator[str]:
    """Yield each comment as a block of its own, so that Arrow can parse the rows between them."""
    for block in blocks:
        parts = _COMMENT_LINE.split(block, _MAX_ISOLATED_COMMENTS) if "#" in block else [block]
        yield from filter(None, parts)


def _parse_with_arrow(block: str, layout: Layout) -> pa.Table | None:
    """Return a block's cells, or None unless each line is blank or one row of the full width."""
    if "#" in block and _COMMENT_LINE.search(block):
        return None
    has_prefix_character = any(prefix[0] in block for prefix in AMBIGUOUS_COMMENT_PREFIXES)
    if has_prefix_character and _AMBIGUOUS_LINE.search("\n" + block):
        return None
    has_quotes = '"' in block
    if layout.delimiter == WHITESPACE:
        if has_quotes or compile_gap_pattern(layout.column_spans).search(block.expandtabs()):
            return None
        block = _collapse_whitespace(block)
    data = copy_to_arrow_buffer(block.encode())
    if has_quotes and not _has_standard_quotes(data, layout.delimiter):
        data = copy_to_arrow_buffer(normalize_quotes(block, layout.delimiter).encode())
        if not _has_standard_quotes(data, layout.delimiter):
            return None
    keys = [str(index) for index in range(len(layout.names))]
    try:
        table = pyarrow.csv.read_csv(
            data,
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=threads.count() > 1),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if has_quotes and table.num_rows != block.count("\n"):
        return None  # A line break within a cell would shift the later line numbers.
    columns = table.columns
    if not block.isascii():
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    elif any(space in block for space in " \t" if space != layout.delimiter or has_quotes):
        columns = [pc.ascii_trim_whitespace(column) for column in columns]
    return pa.Table.from_arrays(columns, schema=_make_schema(layout))


def _collapse_whitespace(block: str) -> str:
    """Return lines with one space between cells. This is several times faster than `re.sub`."""
    block = block.replace("\t", " ")
    while "  " in block:
        block = block.replace("    ", " ").replace("  ", " ")
    return block.replace("\n ", "\n").replace(" \n", "\n").removeprefix(" ")


def _has_standard_quotes(data: pa.Buffer, delimiter: str) -> bool:
    """Return whether each cell that opens with a quote is one quoted string, as in RFC 4180."""
    ends = rf"\x{ord(delimiter):02x}\n"
    cell = rf'("([^"]|"")*"| *([^ "{ends}][^{ends}]*)?)'
    offsets = pa.py_buffer(np.array([0, data.size], np.int64))
    text = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
    return bool(pc.match_substring_regex(text, f"^({cell}[{ends}])*$")[0].as_py())


def _split_off_notes(
    table: pa.Table, line_number: int, parser: RowParser, layout: Layout, path: Path
) -> list[Source]:
    """Return Arrow's rows as a batch, with `parser` deciding on those that can be notes."""
    is_filled = np.zeros(table.num_rows, bool)
    for column in table.columns:
        is_filled |= get_lengths(column) > 0
        if is_filled.all():
            break
    line_numbers = np.arange(table.num_rows) + line_number
    tail: list[Record] = []
    batches = []
    for row in np.flatnonzero(is_filled)[::-1]:
        cells = [column[row].as_py() for column in table.columns]
        record = Record(int(line_numbers[row]), cells, layout.delimiter.join(cells))
        if parser.is_data(record):
            batch = Source(table, path, layout.delimiter, line_numbers).filter_rows(is_filled)
            batches = [_make_batch(parser.release_held_records(), layout, path), batch]
            parser.resume_after(record)
            break
        tail.append(record)
        is_filled[row] = False
    batches.append(_make_batch(list(parser.parse(reversed(tail))), layout, path))
    batches = [batch for batch in batches if batch.table.num_rows]
    return [concatenate_batches(batches)] if batches else []


def _make_schema(layout: Layout) -> pa.Schema:
    return pa.schema(
        with_field_metadata(pa.field(name, pa.string()), unit)
        for name, unit in zip(layout.names, layout.units, strict=True)
    )


def _make_batch(rows: Sequence[Row], layout: Layout, path: Path) -> Source:
    cells = np.fromiter(chain.from_iterable(row_cells for _, row_cells in rows), object)
    columns = [arrow.to_arrow_array(column) for column in cells.reshape(-1, len(layout.names)).T]
    line_numbers = np.array([line_number for line_number, _ in rows], np.int64)
    table = pa.Table.from_arrays(columns, schema=_make_schema(layout))
    return Source(table, path, layout.delimiter, line_numbers)
