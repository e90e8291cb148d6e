"""Read CSV, the dialects of QDP and HEPData, and JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from countlimits._io import arrow
from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source
from countlimits._io.text.cells import has_number
from countlimits._io.text.delimited import detect_delimiter, read_delimited
from countlimits._io.text.records import Record, RecordReader
from countlimits.catalogue.read.conversion import convert_columns

__all__ = ["read_csv", "read_hepdata", "read_json", "read_qdp"]

_QDP_COMMAND = re.compile(
    r"""[@$].* | read | skip | la(b(el)?)? | r(es(cale)?)? | log? | loc(ate)? | li(ne?)? | ls(tyle)?
    | lw(idth)? | ma(rk(er)?)? | co(l(or)?)? | cs(ize)? | fo(nt)? | t(ime)? | w(in(dow)?)? | v(iew)?
    | e(rr(or)?)? | g(rid|ap) | [xy](ax(is)?|pl(ot)?) | p(l(ot)?)? | scr | mo(del)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""The usual plot commands and their abbreviations. Any other line is a row, and is validated."""


def read_csv(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> Iterator[Source]:
    """Yield the batches of a delimited text file."""
    return read_delimited(file, required_columns, options.delimiter, options.encoding)


def read_qdp(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> Iterator[Source]:
    """Yield the batches of a QDP file whose column names are in a comment, as Swift's are."""
    delimiter = options.delimiter or " "
    return read_delimited(
        file, required_columns, delimiter, options.encoding, comment="!", filter_records=_filter_qdp
    )


def _filter_qdp(records: Iterable[Record]) -> Iterator[Record]:
    """Drop plot commands and the rows of NO between data sets. Any other NO is a missing value."""
    for record in records:
        if record.is_comment:
            yield record
        elif not _QDP_COMMAND.fullmatch(record.cells[0]):
            cells = ["" if cell.upper() == "NO" else cell for cell in record.cells]
            if any(cells):
                yield record._replace(cells=cells)


class _Block(NamedTuple):
    """One dependent variable of a HEPData table, after the independent variables."""

    qualifiers: list[str]
    header: Record
    rows: list[Record]

    def get_column(self, index: int) -> list[str]:
        """Return the name and then the cells of a column."""
        return [record.cells[index] for record in (self.header, *self.rows)]


def read_hepdata(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """Read HEPData's CSV, and join its blocks side by side on their independent variables."""
    blocks, delimiter = _split_blocks(file, options)
    first = blocks[0]
    shared_count = 0
    while all(
        shared_count < len(block.header.cells) - 1
        and block.get_column(shared_count) == first.get_column(shared_count)
        for block in blocks
    ):
        shared_count += 1
    if len({len(block.rows) for block in blocks}) > 1 or not (shared_count or len(blocks) == 1):
        lines = ", ".join(str(block.header.line_number) for block in blocks)
        raise ValueError(
            f"In {file.path}, the blocks on lines {lines} have different bins, so they are not "
            "one table. Split the file."
        )
    columns = [first.get_column(index) for index in range(shared_count)]
    variables = [block.header.cells[shared_count] for block in blocks]
    for number, (block, variable) in enumerate(zip(blocks, variables, strict=True), 1):
        if variables.count(variable) > 1:
            distinct_qualifiers = (
                qualifier
                for qualifier in block.qualifiers
                if not all(qualifier in other.qualifiers for other in blocks)
            )
            variable = f"{variable} ({', '.join(distinct_qualifiers) or number})"
        values, *errors = map(block.get_column, range(shared_count, len(block.header.cells)))
        prefix = f"{variable} " if len(blocks) > 1 else ""
        for name, *cells in [[variable, *values[1:]], *([prefix + e[0], *e[1:]] for e in errors)]:
            columns.append([name, *("" if cell == "-" else cell for cell in cells)])
    table = pa.Table.from_arrays(
        [arrow.to_arrow_array(np.array(column[1:], object)) for column in columns],
        [column[0] for column in columns],
    )
    line_numbers = np.array([row.line_number for row in first.rows], np.int64)
    return [Source(table, file.path, delimiter, line_numbers)]


def _split_blocks(file: InputFile, options: ReadOptions) -> tuple[list[_Block], str]:
    """Return the blocks of a file, and its delimiter."""
    text = file.read_text(options.encoding)
    # The description, which can run over several lines, ends where the data file is named.
    start = max(text.find("\n#: data_file:"), 0)
    reader = RecordReader(iter(()), options.delimiter or detect_delimiter(text[start:], ()))
    reader.line_number += text.count("\n", 0, start)
    blocks: list[_Block] = []
    qualifiers: list[str] = []
    next_row_line_number = 0
    for record in reader.iter_records(text[start:]):
        if record.cells[0].startswith("#"):
            if not re.match(r"#: (keyword .*?|\w+):", record.cells[0]):  # That is file metadata.
                qualifiers.append(",".join(filter(None, record.cells[1:])))
            continue
        cells, width = record.cells, len(blocks[-1].header.cells) if blocks else 0
        follows_gap = record.line_number != next_row_line_number
        if follows_gap and not (blocks and (has_number(cells[1:]) or "-" in cells)):
            while not cells[-1]:  # A spreadsheet pads every block to the widest one.
                cells.pop()
            blocks.append(_Block(qualifiers, record, []))
            qualifiers = []
        elif len(cells) >= width and not any(cells[width:]):
            blocks[-1].rows.append(record)
        else:
            header = blocks[-1].header
            raise ValueError(
                f"In {file.path}, line {record.line_number} has {len(record.cells)} cell(s), but "
                f"the header on line {header.line_number} has {len(header.cells)}."
            )
        next_row_line_number = record.line_number + record.line_count
    if not blocks:
        raise ValueError(f"{file.path} holds no table.")
    return blocks, reader.delimiter


def read_json(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """Read JSON records, JSON Lines, or an object of columns."""
    text = file.read_text(options.encoding)
    try:
        # JSON Lines becomes an array. No line of a single document ends a value before a brace.
        documents = json.loads("[" + re.sub(r"\}(?=[ \t]*\n\s*\{)", "},", text) + "]")
    except json.JSONDecodeError as error:
        raise ValueError(
            f"{file.path} cannot be read as JSON: {error.msg} on line {error.lineno}."
        ) from None
    columns = _find_json_columns(documents[0] if len(documents) == 1 else documents)
    if not columns:
        raise ValueError(f"{file.path} is JSON, but has no single list of records or of columns.")
    return [Source(convert_columns(columns, None), file.path)]


def _find_json_columns(document: Any) -> list[tuple[object, Any]]:
    """Return (name, cells) for each column of the table in a document, or [] if it has none."""
    if _is_list_of(dict, document):
        names = dict.fromkeys(name for record in document for name in record)
        return [(name, [record.get(name) for record in document]) for name in names]
    if _is_list_of(list, document) and _is_list_of(str, document[0]):  # A header, then rows.
        if len(set(map(len, document))) > 1:
            return []
        return [(name, cells) for name, *cells in zip(*document, strict=True)]
    if not isinstance(document, dict):
        return []
    if _is_list_of(str, document.get("columns")) and _is_list_of(list, document.get("data")):
        columns = _find_json_columns([document["columns"], *document["data"]])
        return columns and _add_row_labels(columns, document.get("index", []))
    values = list(document.values())
    if record_lists := [value for value in values if _is_list_of(dict, value)]:
        return _find_json_columns(record_lists[0]) if len(record_lists) == 1 else []
    if _is_list_of(list, values):
        return list(document.items())
    if _is_list_of(dict, values):  # pandas writes {column: {row label: value}} by default.
        labels = dict.fromkeys(label for cells in values for label in cells)
        columns = [(name, [cells.get(key) for key in labels]) for name, cells in document.items()]
        return _add_row_labels(columns, list(labels))
    return _find_json_columns([document])


def _add_row_labels(columns: list[Any], labels: list[Any]) -> list[tuple[object, Any]]:
    is_numbered = all(str(label) == str(row) for row, label in enumerate(labels))
    return columns if is_numbered else [("index", labels), *columns]


def _is_list_of(item_type: type, value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(i, item_type) for i in value)
