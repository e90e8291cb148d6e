"""Split text into records of cells, and keep the line number of each."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

__all__ = [
    "AMBIGUOUS_COMMENT_PREFIXES",
    "WHITESPACE",
    "Record",
    "RecordReader",
    "is_rule",
    "normalize_quotes",
]

WHITESPACE = " "
"""The delimiter that stands for any run of spaces and tabs."""

AMBIGUOUS_COMMENT_PREFIXES = ("%", "//", "!")
"""These start a comment in some languages, but can also start a name, as in "% positive"."""

_RULE = re.compile(r"[\s|+:]*[-=_`─]{2}[-=_`─\s|+:]*")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")


class Record(NamedTuple):
    """One line that is not blank, or several if a quoted cell contains line breaks."""

    line_number: int
    cells: list[str]
    """The cells, without the spaces around them."""
    text: str
    """The first line, as it is in the file."""
    is_comment: bool = False
    """Whether the line starts with the comment character."""
    line_count: int = 1
    quote_error: str = ""
    """Why the quotes could not be parsed. `cells` then ignores them."""
    has_ambiguous_prefix: bool = False
    """Whether the line starts with one of `AMBIGUOUS_COMMENT_PREFIXES`, outside quotes."""


def is_rule(record: Record) -> bool:
    """Return whether a record is a horizontal line, such as a row of dashes."""
    return _RULE.fullmatch(" ".join(record.cells)) is not None


class RecordReader:
    """Reads blocks of whole lines, each either as records or, for a faster parser, as text."""

    def __init__(self, blocks: Iterator[str], delimiter: str, comment: str = "#") -> None:
        self.delimiter = delimiter
        self.comment = comment
        self.line_number = 1
        """The number of the next line."""
        self._blocks = blocks
        self._lines: deque[str] = deque()

    def iter_records(self, block: str) -> Iterator[Record]:
        """Yield the records of a block. One that its end cuts off continues into the next block."""
        self._lines = deque(block.split("\n")[:-1])
        while self._lines:
            record = self._read_record()
            self.line_number += record.line_count
            if record.text.lstrip().startswith(AMBIGUOUS_COMMENT_PREFIXES):
                yield record._replace(has_ambiguous_prefix=True)
            elif any(record.cells):
                yield record

    def _read_record(self) -> Record:
        line = self._lines.popleft()
        is_comment = line.lstrip().startswith(self.comment) and not _SPREADSHEET_ERROR.match(line)
        if '"' not in line:
            return Record(self.line_number, self._split(line), line, is_comment)
        continuation: list[str] = []
        reader = csv.reader(
            self._iter_record_lines(line, continuation, is_comment),
            delimiter=self.delimiter,
            skipinitialspace=True,
            strict=True,
        )
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            self._lines.extendleft(reversed(continuation))
            return Record(self.line_number, self._split(line), line, is_comment, 1, str(error))
        # A spreadsheet quotes a comment that contains the delimiter.
        is_comment |= cells[0].startswith(self.comment + " ") and not any(cells[1:])
        return Record(self.line_number, cells, line, is_comment, 1 + len(continuation))

    def _split(self, line: str) -> list[str]:
        if self.delimiter == WHITESPACE:
            return re.findall(r"[^ \t]+", line) if not line.isascii() else line.split()
        return list(map(str.strip, line.split(self.delimiter)))

    def _iter_record_lines(
        self, line: str, continuation: list[str], is_comment: bool
    ) -> Iterator[str]:
        """Yield `line`, then as many more as are requested, and add those to `continuation`."""
        while True:
            if self.delimiter == WHITESPACE:
                yield line.replace("\t", " ").strip() + "\n"
            else:
                yield (line if continuation else normalize_quotes(line, self.delimiter)) + "\n"
            if not (is_comment or self._lines):
                self._lines.extend(next(self._blocks, "").split("\n")[:-1])
            if is_comment or not self._lines:
                return
            line = self._lines.popleft()
            continuation.append(line)


def normalize_quotes(text: str, delimiter: str) -> str:
    """Return `text` without spaces around quoted cells, and with `"Big" one` as a quoted cell."""
    ends = rf"\x{ord(delimiter):02x}\n"
    quoted_cell = rf'("(?:[^"]++|"")*+") *(?![^{ends}])'
    partly_quoted_cell = rf'("(?:[^"\n]++|"")*+"[^{ends}]*)'

    def requote(match: re.Match[str]) -> str:
        return match[1] + (match[2] or '"' + match[3].replace('"', '""') + '"')

    return re.sub(f"([{ends}]) *+(?:{quoted_cell}|{partly_quoted_cell})", requote, "\n" + text)[1:]
