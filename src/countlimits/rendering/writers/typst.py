"""Tables as Typst. This module arranges the table, and ``table.typ.j2`` holds the markup."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import Element

from countlimits.rendering.columns import Padding, RoundedCell
from countlimits.rendering.formula import COMBINING_ACCENTS, parse_formula, to_plain_text
from countlimits.rendering.markup import Math, Text, TextPiece, split_text, typeset_minus_signs
from countlimits.rendering.model import Sheet, sanitize_label
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.pagination import NATURAL_GAP, READABLE_GAP, Part, plan_pages
from countlimits.rendering.rounding import RoundedNumber
from countlimits.rendering.styles import STYLES
from countlimits.rendering.templating import render_template
from countlimits.rendering.widths import MeasuredColumn

__all__ = ["render_typst"]

_MISSING_MARK = "…"
_SPACER_WIDTH = 0.3
_ATTACHMENTS = {
    **dict.fromkeys(("msub", "munder"), "b"),
    **dict.fromkeys(("msup", "mover"), "t"),
    **dict.fromkeys(("msubsup", "munderover"), "bt"),
}


class TypstGroup(NamedTuple):
    """A header over `width` columns."""

    text: str
    width: int


class TypstRow(NamedTuple):
    """A row of the body."""

    cells: tuple[str, ...]
    section: str
    """A heading that goes above the row, or ""."""
    gap: bool
    """Whether extra space goes above the row."""


class TypstPart(NamedTuple):
    """A template's view of a `Part`. Every text in it is Typst markup, and lengths are in ems."""

    heading: str
    aligns: list[str]
    groups: list[list[TypstGroup]]
    headers: list[str]
    units: list[str]
    """Empty if no column has a unit."""
    rows: list[TypstRow]
    widths: list[float]
    readable_width: float
    """The width below which the part gets a smaller font."""
    natural_width: float


def render_typst(sheet: Sheet, options: RenderOptions) -> str:
    """Render a table as a figure to ``#include``, or as a document."""
    # Typst's default page is as wide as that of a standalone LaTeX document.
    plan = plan_pages(sheet, STYLES["booktabs"], standalone=True)
    format_column = cache(_format_column)
    parts = [_build_part(part, part.arrange_rows(format_column)) for part in plan.parts]
    return render_template(
        "table.typ.j2",
        options.template,
        caption=_escape_typst(sheet.caption),
        label=sanitize_label(sheet.label).replace("+", "-").rstrip(".:"),
        notes=[*map(_escape_typst, sheet.notes)],
        number=_escape_typst(sheet.number),
        parts=parts,
        long=plan.is_long,
        standalone=options.standalone,
    )


def _build_part(part: Part, rows: Iterable[tuple[str, ...]]) -> TypstPart:
    slots = part.slots
    sections = {index: _escape_typst(heading) for index, heading in part.sections.items()}
    gap_rows = (part.gap_rows | sections.keys()) - {0}
    units = [_escape_typst(column.rounded.unit) if column else "" for column in slots]
    return TypstPart(
        heading=_escape_typst(part.heading),
        aligns=[*map(_select_alignment, slots)],
        groups=[
            [TypstGroup(_escape_typst(text), width) for text, _, width in row]
            for row in part.build_group_rows()
        ],
        headers=[_escape_typst(column.rounded.source.header) if column else "" for column in slots],
        units=units if any(units) else [],
        rows=[
            TypstRow(row, sections.get(index, ""), index in gap_rows)
            for index, row in enumerate(rows)
        ],
        widths=[round(c.width + READABLE_GAP if c else _SPACER_WIDTH, 2) for c in slots],
        readable_width=round(part.estimate_width(READABLE_GAP), 1),
        natural_width=round(part.estimate_width(NATURAL_GAP), 1),
    )


def _select_alignment(column: MeasuredColumn | None) -> str:
    return "left" if column and column.rounded.alignment == "left" else "center"


def _format_column(column: MeasuredColumn) -> Sequence[str]:
    return column.rounded.format_cells(_format_cell, _format_padding)


def _format_padding(padding: Padding) -> tuple[str, str]:
    left, right = (f"#hide({_quote_string(p.replace('-', '−'))});" if p else "" for p in padding)
    return left, right


def _format_cell(cell: RoundedCell) -> str:
    if not isinstance(cell, RoundedNumber):
        return _MISSING_MARK if cell is None else _escape_typst(cell)
    text = cell.relation + cell.digits
    if cell.ends:
        text += f" ({cell.range_separator.join(cell.ends)})"
    elif len(cell.errors) == 1:
        text += f" ± {cell.errors[0]}"
        text = f"({text})" if cell.exponent else text
    markup = f"#{_quote_string(text.replace('-', '−'))}"
    if len(cell.errors) == 2:
        above, below = (_quote_string(error.replace("-", "−")) for error in cell.errors)
        markup += f'$attach("", t: #{above}, b: #{below})$'
    if cell.exponent:
        markup += f'#" × 10"#super[{str(cell.exponent).replace("-", "−")}]'
    return markup


def _escape_typst(text: Text) -> str:
    """Return markup in which plain text is a string literal, so that none of it is syntax."""
    return "".join(_escape_piece(piece) for piece in split_text(text) if piece)


def _escape_piece(piece: TextPiece) -> str:
    if isinstance(piece, Math):
        return f"${_format_element(parse_formula(piece.tex))}$"
    return f"#{_quote_string(typeset_minus_signs(to_plain_text(piece)))}"


def _quote_string(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def _format_element(element: Element) -> str:
    """Convert a MathML element to Typst's math mode."""
    parts = [*map(_format_element, element)]
    text = element.text or ""
    match element.tag:
        case "mspace":
            return "" if element.get("width", "").startswith(("-", "negative")) else "thin"
        case "mfrac" if element.get("linethickness") == "0":
            return f"vec(delim: #none, {parts[0]}, {parts[1]})"
        case "mfrac":
            return f"frac({parts[0]}, {parts[1]})"
        case "msqrt":
            return f"sqrt({' '.join(parts)})"
        case "mroot":
            return f"root({parts[1]}, {parts[0]})"
        case "mover" if element[1].text in COMBINING_ACCENTS:
            return f"accent({parts[0]}, #{_quote_string(COMBINING_ACCENTS[element[1].text])})"
        case tag if tag in _ATTACHMENTS:
            scripts = zip(_ATTACHMENTS[tag], parts[1:], strict=True)
            return f"attach({parts[0]}, {', '.join(f'{side}: {part}' for side, part in scripts)})"
        case "mrow" if parts and element[0].get("fence") == "true":
            return f"lr({' '.join(parts)})"
        case "mn" if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
            return text
        case "mo" if len(text) > 1:
            return f"op({_quote_string(text)})"
        case "mi" | "mo" if len(text) == 1:
            is_syntax = text.isascii() and not text.isalnum()
            symbol = f"\\u{{{ord(text):x}}}" if is_syntax else text
            return f"upright({symbol})" if element.get("mathvariant") == "normal" else symbol
    return " ".join(parts) or _quote_string(text)
