"""Tell a second line of the header, such as a row of units, from the first row of data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from countlimits._io.text.alignment import Span, split_by_position
from countlimits._io.text.cells import has_number, is_missing, is_number
from countlimits._io.text.records import Record, is_rule

__all__ = ["Subheader"]

_LABEL = r"-+|units?|text|str(ing)?|char|id|name"
_TEXT_COLUMN_UNIT = re.compile(
    rf"{_LABEL}|[(\[].*[)\]]|[hd]ms|[hdms]+(:[hdms.]+)+|[ymd]+([-/.][ymd]+)+", re.IGNORECASE
)
_NUMERIC_COLUMN_UNIT = re.compile(r"(?![<>≤≥])(?=.*([^\W\d_]|[%°′″#])).*|-")
_NO_UNIT = re.compile(rf"{_LABEL}|#|n|no\.?|numbers?|\d\d?", re.IGNORECASE)


class Subheader(NamedTuple):
    """The header and the first rows, against which a line below the header is compared."""

    names: Sequence[str]
    required_indices: Sequence[int | None]
    rows: Sequence[Record]
    column_spans: list[Span]

    def parse_units(
        self, record: Record, next_record: Record | None, file_name: str
    ) -> list[str] | None:
        """Return the unit of each column, or None if `record` is a row of data."""
        cells, width = record.cells, len(self.names)
        if len(cells) < width and (aligned := split_by_position(record.text, self.column_spans)):
            cells = aligned.cells
        if len(cells) < width or any(cells[width:]):
            return None
        # A name that is merged downwards is repeated.
        cells = [
            "" if is_missing(cell) or (cell == name and not is_number(name)) else cell
            for cell, name in zip(cells, self.names, strict=False)
        ]
        rows = [row.cells for row in self.rows if row is not record and len(row.cells) >= width]
        columns = [[row[index] for row in rows] for index in range(width)]
        required = [index for index in self.required_indices if index is not None]
        labels = [
            cell
            for cell, column in zip(cells, columns, strict=True)
            if not (has_number(column) or all(map(is_missing, column)))
        ]
        for index in required if labels[:1] == [""] else ():
            if self.names[index + 1 : index + 2] == [""] and cells[index] and cells[index + 1]:
                raise ValueError(
                    f"In {file_name}, {self.names[index]!r} heads several columns, which line "
                    f"{record.line_number} names. Give each column one name, on one line."
                )
        is_above_rule = rows and required and next_record and is_rule(next_record)
        is_numbering = [cell.strip("()") for cell in cells] == list(map(str, range(1, width + 1)))
        has_name = any(labels[:1]) and not _TEXT_COLUMN_UNIT.fullmatch(labels[0])
        if not (
            (is_above_rule and not has_number(cells[index] for index in required))
            or (is_numbering and labels and width > 2)  # as in statistical yearbooks
            or (not has_name and _are_units(cells, columns))
        ):
            return None
        units = (re.sub(r"^[(\[]([^()\[\]]*)[)\]]$", r"\1", cell) for cell in cells)
        return ["" if _NO_UNIT.fullmatch(unit) else unit for unit in units]


def _are_units(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Return whether some cell is a unit of its column, and none is a value."""
    has_unit = False
    for cell, column in zip(cells, columns, strict=True):
        if not cell or (cell == "1" and not cells[0]):  # 1 is the unit of a pure number.
            continue
        is_numeric = has_number(column)
        if is_number(cell) or (is_numeric and not _NUMERIC_COLUMN_UNIT.fullmatch(cell)):
            return False
        has_unit = has_unit or is_numeric or bool(_TEXT_COLUMN_UNIT.fullmatch(cell))
    return has_unit
