"""Estimates of how wide a table will be in print.

Widths are in ems of Computer Modern, rounded up. The journals' Times is narrower.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from math import fsum
from unicodedata import combining

from countlimits.rendering.columns import RoundedCell, RoundedColumn, build_group_rows
from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.markup import Math, Text, TextPiece, split_text, typeset_minus_signs
from countlimits.rendering.rounding import RoundedNumber

__all__ = [
    "MAX_TEXT_WIDTH",
    "MIN_GAP",
    "MeasuredColumn",
    "estimate_cell_width",
    "estimate_text_width",
    "insert_spacers",
    "measure_columns",
    "sum_widths",
]

MAX_TEXT_WIDTH = 18.0
"""The width past which the text of a cell or a header wraps."""

MIN_GAP = 0.42
"""The least space between two columns of numbers. A word space is 0.33."""

_CHARACTER_WIDTHS = {
    character: width
    for characters, width in (
        ("il.,:;!'|", 0.28),
        ("fj -", 0.34),
        ("rst()[]I⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉", 0.395),
        ("cez", 0.445),
        ("0123456789ago/*_${}\\~^–", 0.50),
        ("bdhknpquvxyJS", 0.556),
        ("Lαβγδεζηθλμνρστ", 0.63),
        ("wBCEFPRTZ", 0.73),
        ("AHNUVXY⁻⁺", 0.75),
        ("DGKOQ+=<>&−±×≤≥", 0.79),
        ("m%#", 0.84),
        ("MW—…∞", 1.03),
    )
    for character in characters
}
_DEFAULT_CHARACTER_WIDTH = 0.85
_CODE_POINT_WIDTH = 4.7  # "[U+4E2D]", which stands for a character that pdfLaTeX lacks
_HAS_GLYPH = re.compile("[\0-\u03ff\u1e00-\u1eff\u2000-\u22ff]")
_SCRIPT_SCALE = 0.82
_MISSING_MARK_WIDTH = 1.9
_RELATION_WIDTH = 1.1
_PLUS_MINUS_WIDTH = 1.25
_PARENTHESES_WIDTH = 0.8
_TIMES_TEN_WIDTH = 2.3


@dataclass(eq=False)
class MeasuredColumn:
    """A column with its widths."""

    rounded: RoundedColumn
    cell_width: float
    """The width of the widest cell."""
    widest_row: int
    width: float
    """The width of the whole column, headers included."""

    @property
    def groups(self) -> tuple[Text, ...]:
        """The headers above the column's own."""
        return self.rounded.source.groups

    @property
    def wraps(self) -> bool:
        """Whether some cell is too wide for one line."""
        return self.cell_width >= MAX_TEXT_WIDTH


@lru_cache(maxsize=1024)
def estimate_text_width(text: Text) -> float:
    """Estimate the width of a text on one line."""
    return fsum(map(_estimate_piece_width, split_text(text)))


def estimate_cell_width(cell: RoundedCell) -> float:
    """Estimate the width of a cell on one line."""
    if not isinstance(cell, RoundedNumber):
        return _MISSING_MARK_WIDTH if cell is None else estimate_text_width(cell)
    width = estimate_text_width(cell.digits)
    if cell.relation:
        width += _RELATION_WIDTH
    if cell.ends:
        width += estimate_text_width(f" ({cell.range_separator.join(cell.ends)})")
    elif len(cell.errors) == 1:
        width += _PLUS_MINUS_WIDTH + estimate_text_width(cell.errors[0])
        width += _PARENTHESES_WIDTH if cell.exponent else 0
    elif cell.errors:
        # TeX leaves a thin space after a script.
        width += _SCRIPT_SCALE * max(estimate_text_width(error) for error in cell.errors) + 0.1
    if cell.exponent:
        width += _TIMES_TEN_WIDTH + _SCRIPT_SCALE * estimate_text_width(str(cell.exponent))
    return width


def measure_columns(columns: Sequence[RoundedColumn]) -> list[MeasuredColumn]:
    """Measure a panel's columns. Those under a wide group header share the excess width."""
    measured = [*map(_measure_column, columns)]
    for row in reversed(build_group_rows([column.groups for column in measured])):
        for text, start, count in row:
            members = measured[start : start + count]
            header_width = min(estimate_text_width(text), MAX_TEXT_WIDTH)
            excess = header_width + MIN_GAP - sum_widths(members, MIN_GAP)
            for column in members:
                column.width += max(excess, 0) / count
    return measured


def insert_spacers(columns: Sequence[MeasuredColumn]) -> list[MeasuredColumn | None]:
    """Return the columns, with None for an empty column between two groups."""
    slots: list[MeasuredColumn | None] = [*columns[:1]]
    for left, right in pairwise(columns):
        if left.groups and right.groups and left.groups != right.groups:
            slots.append(None)
        slots.append(right)
    return slots


def sum_widths(columns: Sequence[MeasuredColumn], gap: float) -> float:
    """Return the width of the columns side by side, with `gap` for each column and spacer."""
    return fsum(column.width for column in columns) + gap * len(insert_spacers(columns))


def _estimate_piece_width(piece: TextPiece) -> float:
    text = typeset_minus_signs(to_plain_text(piece))
    if isinstance(piece, Math):
        text = re.sub("[_^]", "", text)
    return fsum(_CHARACTER_WIDTHS.get(c) or _estimate_unlisted_width(c) for c in text)


def _estimate_unlisted_width(character: str) -> float:
    if not _HAS_GLYPH.match(character):
        return _CODE_POINT_WIDTH
    return 0 if combining(character) else _DEFAULT_CHARACTER_WIDTH


def _measure_column(column: RoundedColumn) -> MeasuredColumn:
    widths = {
        pattern: min(estimate_cell_width(pattern), MAX_TEXT_WIDTH)
        + estimate_text_width(padding.right)
        for pattern, padding in column.paddings.items()
    }
    cell_width = max(widths.values(), default=0)
    widest_row = column.patterns.index(max(widths, key=widths.__getitem__)) if widths else 0
    header_width = max(map(estimate_text_width, (column.source.header, column.unit)))
    width = max(cell_width, min(header_width, MAX_TEXT_WIDTH))
    return MeasuredColumn(column, cell_width, widest_row, width)
