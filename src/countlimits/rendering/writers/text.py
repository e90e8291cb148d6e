"""Tables as aligned text for a terminal, and as Markdown."""

import re
import textwrap
from unicodedata import combining, east_asian_width

from countlimits.rendering.columns import (
    Alignment,
    Panel,
    RoundedCell,
    RoundedColumn,
    build_group_rows,
    round_panels,
)
from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.markup import Text, join_text
from countlimits.rendering.model import Sheet
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.rounding import RoundedNumber

__all__ = ["render_markdown", "render_text"]

_MISSING_MARK = "…"
_COLUMN_SEPARATOR = "  "
_PARAGRAPH_WIDTH = 88
# An underscore inside a word is never emphasis.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|$~&]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_RULE_ENDS = {"left": (":", "-"), "center": (":", ":"), "point": ("-", ":")}


def render_text(sheet: Sheet, options: RenderOptions) -> str:
    """Render a table in columns of fixed-width text."""
    blocks = [
        _wrap_paragraph(sheet.caption),
        *("\n".join(_build_text_lines(sheet, panel)) for panel in round_panels(sheet)),
        "\n".join(map(_wrap_paragraph, sheet.notes)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_markdown(sheet: Sheet, options: RenderOptions) -> str:
    """Render a table in GitHub's Markdown. That has one header row, so groups join the headers."""
    blocks = [_format_markdown_paragraph(sheet.caption)]
    for panel in round_panels(sheet):
        if panel.heading:
            blocks.append(f"**{_escape_markdown(panel.heading)}**")
        blocks.append("\n".join(_build_markdown_lines(sheet, panel)))
    blocks += map(_format_markdown_paragraph, sheet.notes)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _get_display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text if not combining(c))


def _justify_text(text: str, width: int, alignment: Alignment) -> str:
    padding = width - _get_display_width(text)
    left = {"left": 0, "center": padding // 2, "point": padding}[alignment]
    return " " * left + text + " " * (padding - left)


def _wrap_paragraph(text: Text) -> str:
    return textwrap.fill(
        to_plain_text(text), _PARAGRAPH_WIDTH, break_on_hyphens=False, break_long_words=False
    )


def _format_cell(cell: RoundedCell) -> str:
    if not isinstance(cell, RoundedNumber):
        return _MISSING_MARK if cell is None else to_plain_text(cell)
    text = cell.relation + cell.digits
    suffix = f"e{cell.exponent}" if cell.exponent else ""
    if cell.ends:
        separator = " to " if suffix else cell.range_separator
        ends = (end if "∞" in end else end + suffix for end in cell.ends)
        return f"{text}{suffix} ({separator.join(ends)})"
    if not cell.errors:
        return text + suffix
    text += (" ± " if len(cell.errors) == 1 else " ") + " ".join(cell.errors)
    return f"({text}){suffix}" if suffix else text


def _format_text_column(column: RoundedColumn) -> list[str]:
    cells = column.format_cells(_format_cell, lambda padding: ("", " " * len(padding.right)))
    return [to_plain_text(column.source.header), to_plain_text(column.unit), *cells]


def _build_text_lines(sheet: Sheet, panel: Panel) -> list[str]:
    columns = [*map(_format_text_column, panel.columns)]
    widths = [max(map(_get_display_width, column)) for column in columns]
    group_rows = build_group_rows([column.source.groups for column in panel.columns])

    def get_span_width(start: int, count: int) -> int:
        return sum(widths[start : start + count]) + len(_COLUMN_SEPARATOR) * (count - 1)

    for text, start, count in (span for row in reversed(group_rows) for span in row):
        for index in range(_get_display_width(to_plain_text(text)) - get_span_width(start, count)):
            widths[start + index % count] += 1

    alignments = [column.alignment for column in panel.columns]
    header, units, *body = (
        _COLUMN_SEPARATOR.join(map(_justify_text, row, widths, alignments, strict=True))
        for row in zip(*columns, strict=True)
    )
    rule = "─" * get_span_width(0, len(widths))
    lines = [to_plain_text(panel.heading), rule] if panel.heading else [rule]
    for row in group_rows:
        spans = [(to_plain_text(text), get_span_width(start, count)) for text, start, count in row]
        lines.append(_COLUMN_SEPARATOR.join(_justify_text(*span, "center") for span in spans))
        lines.append(_COLUMN_SEPARATOR.join(("─" if text else " ") * n for text, n in spans))
    lines += [header, units, rule] if units.strip() else [header, rule]
    for index, line in enumerate(body):
        if index and (index in sheet.gap_rows or index in sheet.sections):
            lines.append("")
        if index in sheet.sections:
            lines.append(to_plain_text(sheet.sections[index]))
        lines.append(line)
    return [line.rstrip() for line in (*lines, rule)]


def _escape_markdown(text: Text) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", to_plain_text(text).strip())


def _format_markdown_paragraph(text: Text) -> str:
    """Escape a paragraph, including a first character that would start a heading or a list."""
    return re.sub(r"^(\d+(?=[.)])|(?=[#+=-]))", r"\1\\", _escape_markdown(text))


def _format_markdown_cell(cell: RoundedCell) -> str:
    if isinstance(cell, RoundedNumber):
        return f"${cell.tex}$" if len(cell.errors) == 2 else _format_cell(cell)
    return _MISSING_MARK if cell is None else _escape_markdown(cell)


def _format_markdown_column(column: RoundedColumn) -> list[str]:
    name = join_text(": ", [*column.source.groups, column.source.header])
    cells = [_escape_markdown(join_text(" ", [name, column.unit]))]
    cells += map(_format_markdown_cell, column.cells)
    width = max(3, *map(_get_display_width, cells))
    header, *body = (_justify_text(cell, width, column.alignment) for cell in cells)
    left, right = _MARKDOWN_RULE_ENDS[column.alignment]
    return [header, left + "-" * (width - 2) + right, *body]


def _build_markdown_lines(sheet: Sheet, panel: Panel) -> list[str]:
    rows = zip(*map(_format_markdown_column, panel.columns), strict=True)
    lines = []
    for index, row in enumerate(rows, start=-2):  # The header and its rule precede row 0.
        if index in sheet.sections:
            lines.append(f"| *{_escape_markdown(sheet.sections[index])}* |" + " |" * (len(row) - 1))
        lines.append(f"| {' | '.join(row)} |")
    return lines
