r"""A table as a LaTeX package that defines ``\countlimit{TABLE}{COLUMN}{KEY,...}``."""

import re
from collections import Counter
from decimal import Decimal
from typing import NamedTuple

from countlimits.rendering.columns import RoundedCell, RoundedColumn, round_panels
from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.model import Sheet, get_table_name
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.rounding import RoundedNumber
from countlimits.rendering.templating import render_template
from countlimits.rendering.writers.latex_escape import escape_latex

__all__ = ["MAX_MACRO_CELLS", "render_macros"]

MAX_MACRO_CELLS = 200_000
"""The number of cells that fit in pdfTeX's default memory, beside a paper."""

_TEX_DIGITS = 16  # the precision of LaTeX's floating-point numbers
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")


class Key(NamedTuple):
    """One value of a key column."""

    text: str
    number: str
    r"""Its value as ``\fp_to_scientific:n`` writes it, or "" if only `text` selects it."""


def render_macros(sheet: Sheet, options: RenderOptions) -> str:
    """Render a table as a package. Its stubs are the keys, and its label gives its name."""
    if (cell_count := sheet.row_count * len(sheet.columns)) > MAX_MACRO_CELLS:
        raise ValueError(
            f"A .sty file holds at most {MAX_MACRO_CELLS:,} cells, but this table has "
            f"{cell_count:,}. Write the rows that the text refers to."
        )
    panels = round_panels(sheet)
    stubs = panels[0].columns[: sheet.stub_count]
    columns = [column for panel in panels for column in panel.columns[sheet.stub_count :]]
    key_columns, key_indices = zip(*map(_index_keys, stubs), strict=True)
    row_keys = [",".join(map(str, indices)) for indices in zip(*key_indices, strict=True)]
    cells = [[_format_cell(cell, column.power) for cell in column.cells] for column in columns]
    values = ["".join(row) for row in zip(*cells, strict=True)] or [""] * sheet.row_count
    row_counts = Counter(row_keys)
    return render_template(
        "macros.sty.j2",
        name=get_table_name(sheet.label),
        key_names=[*map(_get_column_name, stubs)],
        column_names=[*map(_get_column_name, columns)],
        key_columns=key_columns,
        rows={key: row for key, row in zip(row_keys, values, strict=True) if row_counts[key] == 1},
        repeated_keys=[key for key, count in row_counts.items() if count > 1],
    )


def _get_column_name(column: RoundedColumn) -> str:
    return _escape_key(column.source.name or to_plain_text(column.source.header))


def _escape_key(text: str) -> str:
    """Make a key safe to read. The package drops backslashes, here and in an author's key."""
    return re.sub(r"[{}%#^~]", r"\\\g<0>", " ".join(text.replace("\\", "").split()))


def _index_keys(column: RoundedColumn) -> tuple[list[Key], list[int]]:
    """Return a column's distinct keys, and the position of each row's key, counted from 1."""
    texts = [_format_key(cell, column.power) for cell in column.cells]
    positions = {text: index for index, text in enumerate(dict.fromkeys(texts), start=1)}
    numbers = [*map(_to_scientific, positions)]
    counts = Counter(numbers)
    keys = [
        Key(text, number if counts[number] == 1 else "")
        for text, number in zip(positions, numbers, strict=True)
    ]
    return keys, [positions[text] for text in texts]


def _format_key(cell: RoundedCell, power: int) -> str:
    if isinstance(cell, RoundedNumber):
        exponent = cell.exponent + power
        return f"{cell.digits}e{exponent}" if exponent else cell.digits.replace("∞", "inf")
    return _escape_key(to_plain_text(cell or ""))


def _to_scientific(text: str) -> str:
    # A long identifier must match digit for digit, and not after rounding.
    if not _NUMBER.fullmatch(text) or len(Decimal(text).as_tuple().digits) >= _TEX_DIGITS:
        return ""
    value = Decimal(text)
    if not value:
        return f"{0:.{_TEX_DIGITS - 1}f}e0"
    return f"{value:.{_TEX_DIGITS - 1}e}".replace("e+", "e")


def _format_cell(cell: RoundedCell, power: int) -> str:
    """Return a TeX group. The power of ten that a table has in its header is part of the number."""
    if isinstance(cell, RoundedNumber):
        return f"{{{cell._replace(exponent=cell.exponent + power).tex}}}"
    if not cell:
        return "{}"
    if isinstance(cell, str) and cell.isascii() and cell.replace(".", "", 1).isdigit():
        return f"{{{cell}}}"
    return rf"{{\mbox{{{escape_latex(cell)}}}}}"
