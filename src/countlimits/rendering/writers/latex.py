"""Tables as LaTeX. This module arranges the table, and the style's template holds the markup."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial
from math import ceil, floor
from typing import NamedTuple

from countlimits.rendering.columns import Padding, RoundedCell
from countlimits.rendering.markup import Text, extract_first_sentence, split_text
from countlimits.rendering.model import Sheet, sanitize_label
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.pagination import NATURAL_GAP, READABLE_GAP, PagePlan, Part, plan_pages
from countlimits.rendering.rounding import RoundedNumber
from countlimits.rendering.styles import STYLES, FontSize, Style
from countlimits.rendering.templating import render_template
from countlimits.rendering.widths import (
    MAX_TEXT_WIDTH,
    MIN_GAP,
    MeasuredColumn,
    estimate_text_width,
)
from countlimits.rendering.writers.latex_escape import escape_latex

__all__ = ["render_fragment", "render_latex"]

_MIN_ROWS_BEFORE_BREAK = 15
_MIN_ROWS_AFTER_BREAK = 3
_WIDTH_MARGIN = 1.03  # for the error of an estimated width
_MAX_NOTE_LINES = 25
_MAX_PENDING_FLOATS = 12  # LaTeX holds only so many floats that wait for a page.
_LONG_WORD_PREFIX = re.compile(r"\S{12}(?=[^\s-]\S{3})")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]*)?")


class LatexGroup(NamedTuple):
    """A header over the columns `first` to `last`, counted from 1."""

    text: str
    first: int
    last: int

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.last - self.first + 1


class LatexRow(NamedTuple):
    """A row of the body."""

    cells: tuple[str, ...]
    line: str
    """The cells with & between them."""
    section: str
    """A heading that goes above the row, or ""."""
    gap: bool
    """Whether extra space goes above the row."""
    keep: bool
    """Whether the row stays on the same page as the next."""


class LatexPart(NamedTuple):
    """A template's view of a `Part`. Every text in it is LaTeX, and every length is in ems."""

    heading: str
    aligns: str
    groups: list[list[LatexGroup]]
    headers: list[str]
    units: list[str]
    """Empty if no column has a unit."""
    rows: list[LatexRow]
    widest: list[str]
    """Each column's widest cell."""
    widths: list[float]
    size: str
    """The font size on the narrowest page."""
    padding: float
    """The space at each side of a column, in that size."""
    readable_width: float
    """The width below which the parts of its block of rows get a smaller font."""
    content_width: float
    """The width without any space between the columns."""
    natural_width: float
    """The width past which the part is not stretched."""
    min_lines: int
    """The lines that must be left on a page for a long part to start there."""
    end_lines: int
    """The lines of the last rows and the notes, if those are only as wide as the part."""
    starts_float: bool
    ends_float: bool
    flushes_floats: bool
    """Whether the floats so far are output after this part."""


def render_latex(sheet: Sheet, options: RenderOptions) -> str:
    r"""Render a table as a fragment for ``\input``, or as a document."""
    fragment = render_fragment(sheet, options)
    if not options.standalone or (options.template and r"\documentclass" in fragment):
        return fragment
    return render_template(
        "document.tex.j2", style=options.style, table=fragment, number=escape_latex(sheet.number)
    )


def render_fragment(sheet: Sheet, options: RenderOptions) -> str:
    """Render a table without a preamble. `options.standalone` selects the page that it fits."""
    style = STYLES[options.style]
    plan = plan_pages(sheet, style, options.standalone)
    parts = _build_parts(sheet, plan, style)
    available_width = _get_available_width(plan, style, plan.sizes[0])
    is_stretched = any(part.natural_width > available_width for part in parts)
    return render_template(
        f"{style.name}.tex.j2",
        options.template,
        caption=escape_latex(sheet.caption),
        short_caption=escape_latex(extract_first_sentence(sheet.caption)),
        label=sanitize_label(sheet.label),
        notes=[*map(escape_latex, sheet.notes)],
        parts=parts,
        size=plan.sizes[-1].command,
        sizes=[size.command for size in plan.sizes],
        width=max(part.readable_width for part in parts),
        padding=plan.min_gap / 2 if is_stretched else NATURAL_GAP / 2,
        max_padding=NATURAL_GAP / 2,
        wide=plan.is_wide,
        long=plan.is_long,
        stretch=is_stretched,
        row_height=plan.row_height,
        standalone=options.standalone,
    )


def _get_available_width(plan: PagePlan, style: Style, size: FontSize) -> float:
    spans_page = plan.is_wide or (plan.is_long and not style.long_table_fits_column)
    return size.page_width if spans_page else size.column_width


def _build_parts(sheet: Sheet, plan: PagePlan, style: Style) -> list[LatexPart]:
    widths = sorted((part.estimate_width(READABLE_GAP), part.first_row) for part in plan.parts)
    block_widths = {first_row: width for width, first_row in widths}  # The widest comes last.
    notes_width = sum(map(estimate_text_width, sheet.notes))
    format_column = cache(partial(_format_cells, style=style))
    parts: list[LatexPart] = []
    for page_number, page in enumerate(plan.pages, start=1):
        has_too_many_floats = page_number % _MAX_PENDING_FLOATS == 0 and page is not plan.pages[-1]
        for part in page:
            slots = part.slots
            units = [_wrap_text(column.rounded.unit) if column else "" for column in slots]
            readable_width = block_widths[part.first_row]
            size = next((s for s in plan.sizes if readable_width <= s.page_width), plan.sizes[-1])
            gap = (_get_available_width(plan, style, size) - part.estimate_width(0)) / len(slots)
            note_lines = min(ceil(notes_width / part.estimate_width(MIN_GAP)), _MAX_NOTE_LINES)
            parts.append(
                LatexPart(
                    heading=escape_latex(part.heading),
                    aligns="".join(_select_alignment(c) if c else "c" for c in slots),
                    groups=_build_groups(part),
                    headers=[_format_header(column) if column else "" for column in slots],
                    units=units if any(units) else [],
                    rows=_build_rows(part, part.arrange_rows(format_column)),
                    widest=[
                        format_column(column)[column.widest_row]
                        if column and part.row_count
                        else ""
                        for column in slots
                    ],
                    widths=[round(column.width, 1) if column else 0 for column in slots],
                    size=size.command,
                    padding=floor(100 * min(max(gap, plan.min_gap), NATURAL_GAP) / 2) / 100,
                    readable_width=round(readable_width, 1),
                    content_width=round(_WIDTH_MARGIN * part.estimate_width(0), 2),
                    natural_width=round(part.estimate_width(NATURAL_GAP), 1),
                    min_lines=_count_min_lines(part, plan, is_first=not parts),
                    end_lines=note_lines + 2 * _MIN_ROWS_AFTER_BREAK,
                    starts_float=part is page[0],
                    ends_float=part is page[-1],
                    flushes_floats=part is page[-1] and has_too_many_floats,
                )
            )
    return parts


def _count_min_lines(part: Part, plan: PagePlan, is_first: bool) -> int:
    """Count the lines of a part, and of its caption and notes, that precede its first break."""
    breaks = _find_page_breaks(part)
    row_count = min(breaks, default=part.row_count)
    row_lines = part.estimate_height(plan.row_height) / (part.header_height + part.row_count)
    lines = row_lines * (part.header_height + row_count) + 2  # longtable's own space above
    if is_first:
        lines += plan.caption_height
    return ceil(lines if breaks else lines + plan.notes_height)


def _find_page_breaks(part: Part) -> set[int]:
    """Return the rows above which a long part may break."""
    rows = range(_MIN_ROWS_BEFORE_BREAK, part.row_count - _MIN_ROWS_AFTER_BREAK + 1)
    preferred = sorted(part.gap_rows | part.sections.keys())
    is_dense = len(preferred) * _MIN_ROWS_BEFORE_BREAK >= part.row_count
    return {row for row in preferred if row in rows} if is_dense else set(rows)


def _build_rows(part: Part, rows: Iterable[tuple[str, ...]]) -> list[LatexRow]:
    sections = {index: escape_latex(heading) for index, heading in part.sections.items()}
    gap_rows = (part.gap_rows | sections.keys()) - {0}
    breaks = _find_page_breaks(part)
    return [
        LatexRow(row, " & ".join(row), sections.get(i, ""), i in gap_rows, i + 1 not in breaks)
        for i, row in enumerate(rows)
    ]


def _build_groups(part: Part) -> list[list[LatexGroup]]:
    return [
        [LatexGroup(_wrap_text(text), start + 1, start + width) for text, start, width in row]
        for row in part.build_group_rows()
    ]


def _select_alignment(column: MeasuredColumn) -> str:
    """Numbers are flush right, unless that would leave them to one side of their header."""
    if column.rounded.alignment == "point":
        return "c" if column.width > column.cell_width + 0.3 else "r"
    return column.rounded.alignment[0]


def _format_header(column: MeasuredColumn) -> str:
    header = column.rounded.source.header
    own_width = max(column.cell_width, *map(estimate_text_width, (header, column.rounded.unit)))
    if column.width > own_width + 0.1:
        # TeX would give all the excess width of a group header to its last column.
        return rf"\makebox[{column.width:.1f}em]{{{escape_latex(header)}}}"
    return _wrap_text(header)


def _format_cells(column: MeasuredColumn, style: Style) -> Sequence[str]:
    is_centered = _select_alignment(column) == "c"

    def format_cell(cell: RoundedCell) -> str:
        if isinstance(cell, RoundedNumber):
            tex = cell.tex
            return tex if tex.replace(".", "").isdigit() else f"${tex}$"
        if cell is None:
            return style.missing_mark
        if column.wraps:
            return _wrap_text(cell)
        is_negative = isinstance(cell, str) and _NEGATIVE_NUMBER.fullmatch(cell)
        return f"${cell}$" if is_negative else escape_latex(cell)

    def format_padding(padding: Padding) -> tuple[str, str]:
        return _make_phantom(padding.left if is_centered else ""), _make_phantom(padding.right)

    return column.rounded.format_cells(format_cell, format_padding)


def _make_phantom(digits: str) -> str:
    return digits and rf"\phantom{{{digits.replace('-', '$-$')}}}"


@lru_cache(maxsize=1024)  # The parts of a table repeat their headers.
def _wrap_text(text: Text) -> str:
    """Escape a text, in a paragraph box if it is too wide for one line."""
    if estimate_text_width(text) <= MAX_TEXT_WIDTH:
        return escape_latex(text)
    chunks: list[Text] = []
    for piece in split_text(text):
        if isinstance(piece, str):
            chunks += _LONG_WORD_PREFIX.sub("\\g<0>\0", piece).split("\0")
        else:
            chunks.append(piece)
    lines = r"\allowbreak{}".join(map(escape_latex, chunks))
    return rf"\parbox[t]{{{MAX_TEXT_WIDTH:g}em}}{{\raggedright\strut {lines}\strut}}"
