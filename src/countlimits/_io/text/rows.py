"""Tell the rows of a table from the comments among them and the notes below them."""

import re
from collections.abc import Iterable, Iterator

from countlimits._io.text.alignment import compile_gap_pattern, split_by_position
from countlimits._io.text.cells import has_number, is_missing
from countlimits._io.text.header import Layout, locate_columns
from countlimits._io.text.records import WHITESPACE, Record, is_rule

__all__ = ["Row", "RowParser"]

type Row = tuple[int, list[str]]
"""A line number, and a cell for each column."""

_MAX_NOTE_RECORDS = 10_000
"""More records without numbers than this are rows, not notes."""

_NOTE = re.compile(
    r"""^(?i:sources?|(foot)?notes?)$  # a heading
    | ^[*†‡©]  # a footnote mark
    | ^\(\d+\ rows?\)$  # the footer of a database query
    | ^[^\W\d][^:]*:(\s|$)  # a label, as in "Source: a registry"
    | ^(\S+\s+){3,}\S+\.$ | ^(\S+\s+){7}  # a sentence
    """,
    re.VERBOSE,
)
_PHRASE = re.compile(r"[^\W\d]{3} [a-z]{2}")
"""Two words, the second in lower case, which a name such as "New York" does not have."""


class RowParser:
    """Converts the records below a header to rows.

    A record that looks like a note is held back, with those that follow it. They are notes if the
    file ends first, and rows if a row of numbers follows.
    """

    def __init__(self, layout: Layout, file_name: str) -> None:
        self._layout = layout
        self._file_name = file_name
        self._width = len(layout.names)
        self._min_width = max((i for i, name in enumerate(layout.names, 1) if name), default=1)
        first_is_data = 0 in layout.required_indices or not layout.required_columns
        self._first_numeric_index = 0 if first_is_data else 1
        self._gap_pattern = compile_gap_pattern(layout.column_spans)
        self._held_records: list[Record] = []
        self._previous_row: Record | None = None
        self._next_line_number = layout.first_body_line_number
        """The line that follows the last record. A record that starts later follows a gap."""

    def parse(self, records: Iterable[Record]) -> Iterator[Row]:
        """Yield the rows among `records`, which continue those of earlier calls."""
        for record in records:
            follows_gap = record.line_number > self._next_line_number
            self._next_line_number = record.line_number + record.line_count
            if record.is_comment and self._is_comment(record):
                continue
            if not (self.is_data(record) or self._has_missing_markers(record)) and (
                self._held_records or self._starts_notes(record, follows_gap)
            ):
                self._held_records.append(record)
                if len(self._held_records) > _MAX_NOTE_RECORDS:
                    yield from self.release_held_records()
                continue
            if self._held_records:
                yield from self.release_held_records()
            self._previous_row = record
            yield self._to_row(record)

    def resume_after(self, row: Record) -> None:
        """Set the state that follows `row`, the last row that another parser has read."""
        self._previous_row = row
        self._next_line_number = row.line_number + row.line_count

    def release_held_records(self) -> list[Row]:
        """Return as rows the records that were held back, since data follows them."""
        records, self._held_records = self._held_records, []
        return [
            self._to_row(record)
            for record in records
            if self._fits(record.cells) or not is_rule(record)
        ]

    def is_data(self, record: Record) -> bool:
        """Return whether a record has a number, other than as its label or within a sentence."""
        if not has_number(record.cells[self._first_numeric_index :]):
            return False
        if len(record.cells) == self._width:
            return True
        return self._fits(record.cells) or not _NOTE.search(self._get_leading_text(record))

    def _has_missing_markers(self, record: Record) -> bool:
        """Return whether the required cells are all missing, with a marker such as NA in one."""
        if not self._fits(record.cells) or is_rule(record):
            return False
        indices = self._layout.required_indices
        cells = [cell for index, cell in enumerate(record.cells) if index in indices]
        return any(cells) and all(map(is_missing, cells))

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self._min_width and not any(cells[self._width :])

    def _get_leading_text(self, record: Record) -> str:
        if self._layout.delimiter == WHITESPACE:
            return " ".join(record.cells)
        return next(filter(None, record.cells))

    def _starts_notes(self, record: Record, follows_gap: bool) -> bool:
        text, fits = self._get_leading_text(record), self._fits(record.cells)
        if is_rule(record) and not (
            fits and all(cell and is_missing(cell) for cell in record.cells)
        ):
            return True
        if self._layout.delimiter == WHITESPACE and fits:
            return record.cells[0].endswith(":")
        if _NOTE.search(text):
            # Names such as "C50: Breast" match too, so the previous row's name is compared.
            previous = self._previous_row
            has_similar_name = previous and _NOTE.search(self._get_leading_text(previous))
            return follows_gap or not (fits and has_similar_name)
        # A name alone could be a source without values, or a row that was cut off.
        if not fits:
            return follows_gap
        return follows_gap and sum(map(bool, record.cells)) == 1 and bool(_PHRASE.search(text))

    def _is_comment(self, record: Record) -> bool:
        """Return whether a line that starts with the comment character is a comment."""
        layout = self._layout
        second_character = record.text.lstrip(' "')[1:2]
        is_row = self._fits(record.cells) and self.is_data(record)
        if second_character.isdigit() or (is_row and second_character.isalpha()):
            if layout.has_prefixed_identifiers or not is_row:
                return False
            raise self._make_comment_error(record, "Put a space after its first character")
        names, indices = locate_columns(
            record, layout.required_columns, layout.delimiter, self._width
        )
        if len(names) == self._width and None not in indices and indices != layout.required_indices:
            raise ValueError(
                f"In {self._file_name}, line {record.line_number} starts a table whose columns "
                f"differ from those on line {layout.header_line_number}. Split the file there."
            )
        return True

    def _make_comment_error(self, record: Record, comment_remedy: str) -> ValueError:
        return ValueError(
            f"In {self._file_name}, line {record.line_number} could be a row or a comment: "
            f"{record.text[:80]!r}. {comment_remedy} to make it a comment, or put its first cell "
            "in double quotes to make it a row."
        )

    def _to_row(self, record: Record) -> Row:
        if record.has_ambiguous_prefix:
            raise self._make_comment_error(record, "Start it with '# '")
        if record.quote_error:
            raise ValueError(
                f"In {self._file_name}, the row that starts on line {record.line_number} cannot "
                f'be read ({record.quote_error}). A cell that opens with " must end with one, '
                'and any " within it must be doubled.'
            )
        cells = self._align(record) if self._layout.column_spans else record.cells
        if len(cells) == self._width:
            return record.line_number, cells
        if not self._fits(cells):
            delimiter = self._layout.delimiter
            raise ValueError(
                f"In {self._file_name}, line {record.line_number} has {len(cells)} cell(s), but "
                f"the header on line {self._layout.header_line_number} has {self._width}: "
                f"{record.text.strip()[:80]!r}. "
                + (
                    "Fill in the missing cells or, if this is a note, start it with #."
                    if len(cells) < self._width
                    else f"A cell that contains the delimiter {delimiter!r} needs double quotes, "
                    "and each column needs a name."
                )
                + " If another table starts here, split the file."
            )
        return record.line_number, (cells + [""] * self._width)[: self._width]

    def _align(self, record: Record) -> list[str]:
        """Return the cells of a whitespace-separated row, by position if their count misleads."""
        text, fits = record.text.expandtabs(), len(record.cells) == self._width
        if fits and not self._gap_pattern.match(text):
            return record.cells
        row = split_by_position(text, self._layout.column_spans)
        if row and row.is_exact and (self._layout.is_aligned or not fits):
            return row.cells
        if row and fits:
            raise ValueError(
                f"In {self._file_name}, line {record.line_number} seems to have a space within "
                f"one cell and no value in another: {text.strip()[:80]!r}. Put double quotes "
                "around a cell that contains a space, and NaN in an empty one."
            )
        return record.cells
