"""The steps that every printed format shares: rounding a column, and arranging its headers."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, NamedTuple, cast

from countlimits.rendering.cells import DASH, Limit, Measurement, Number, Numbers
from countlimits.rendering.markup import Text, join_text
from countlimits.rendering.model import Column, Sheet
from countlimits.rendering.rounding import (
    RoundedNumber,
    round_cell,
    round_column,
    select_common_power,
)
from countlimits.rendering.units import typeset_unit

__all__ = [
    "Alignment",
    "Padding",
    "Panel",
    "RoundedCell",
    "RoundedColumn",
    "Span",
    "build_group_rows",
    "round_panels",
]

_NUMERIC_CELL_TYPES = (Number, Measurement, Limit)
# Sexagesimal coordinates are aligned on the point too.
_NUMERIC_TEXT = re.compile(r"[+−-]?[0-9][0-9:]{0,19}(\.[0-9]{0,20})?")
_DIGITS_ONLY_PATTERN = re.compile(r"(0+([.:]0+)*)?")
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)

type RoundedCell = RoundedNumber | Text | None
type Alignment = Literal["left", "point", "center"]


class Padding(NamedTuple):
    """The characters that a number lacks at each side, compared with its column's longest."""

    left: str = ""
    right: str = ""


@dataclass(frozen=True)
class RoundedColumn:
    """A column whose numbers have become digits."""

    source: Column
    cells: Sequence[RoundedCell]
    power: int
    """The power of ten that has moved from the cells into `unit`."""
    unit: Text
    """The power of ten and the unit, in parentheses."""
    alignment: Alignment
    patterns: Sequence[RoundedCell]
    """The cells with 0 for each digit. Few are distinct, so work is done once for each."""
    paddings: dict[RoundedCell, Padding]
    """The padding that aligns each pattern on the decimal point."""

    def format_cells(
        self,
        format_cell: Callable[[RoundedCell], str],
        format_padding: Callable[[Padding], tuple[str, str]],
    ) -> Sequence[str]:
        """Format each cell, between the prefix and suffix that `format_padding` returns."""
        affixes = {
            pattern: (*format_padding(padding), _is_digits_only(pattern))
            for pattern, padding in self.paddings.items()
        }
        if set(affixes.values()) == {("", "", True)}:
            return cast("Sequence[str]", self.cells)
        cells = zip(self.cells, map(affixes.__getitem__, self.patterns), strict=True)
        return [
            f"{prefix}{cell if is_digits else format_cell(cell)}{suffix}"
            for cell, (prefix, suffix, is_digits) in cells
        ]


class Panel(NamedTuple):
    """Columns that are set together, the stubs first."""

    heading: Text
    columns: list[RoundedColumn]


class Span(NamedTuple):
    """A header over `width` columns from `start`. Its text is empty over those with no group."""

    text: Text
    start: int
    width: int


def round_panels(sheet: Sheet, rows: slice | None = None) -> list[Panel]:
    """Round the cells of all rows or of `rows`, and give each panel a copy of the stubs."""
    columns = [_round_cells(column, rows) for column in sheet.columns]
    stubs, others = columns[: sheet.stub_count], columns[sheet.stub_count :]
    groups = groupby(others, lambda column: column.source.panel)
    return [Panel(heading, [*stubs, *group]) for heading, group in groups] or [Panel("", stubs)]


def build_group_rows(groups: Sequence[tuple[Text, ...]]) -> list[list[Span]]:
    """Build the rows of headers above the columns' own, from each column's groups."""
    depth = max(map(len, groups))
    paths = [("",) * (depth - len(path)) + path for path in groups]
    rows = []
    for level in range(depth):
        row, start = [], 0
        for path, members in groupby(path[: level + 1] for path in paths):
            row.append(Span(path[-1], start, len(list(members))))
            start += row[-1].width
        rows.append(row)
    return rows


def _round_cells(column: Column, rows: slice | None) -> RoundedColumn:
    power = column.power
    if power is None:
        numbers = (cell for cell in column.cells if isinstance(cell, _NUMERIC_CELL_TYPES))
        power = select_common_power(number.value for number in numbers)
    unrounded = column.cells if rows is None else column.cells[rows]
    cells: Sequence[RoundedCell]
    if isinstance(unrounded, Numbers) and not power:
        cells = round_column(unrounded)
    else:
        cells = [
            round_cell(cell, power, column.error_format)
            if isinstance(cell, _NUMERIC_CELL_TYPES)
            else cell
            for cell in unrounded
        ]
    patterns = _to_patterns(cells)
    distinct_patterns = dict.fromkeys(patterns)
    alignment = _select_alignment(distinct_patterns)
    if unit := typeset_unit(column.unit, power):
        unit = join_text("", ["(", unit, ")"])
    paddings = dict.fromkeys(distinct_patterns, Padding())
    if alignment == "point":
        paddings |= _compute_paddings(distinct_patterns)
    return RoundedColumn(column, cells, power, unit, alignment, patterns, paddings)


def _compute_paddings(patterns: Collection[RoundedCell]) -> dict[RoundedCell, Padding]:
    halves = {pattern: split for pattern in patterns if (split := _split_at_point(pattern))}
    longest_integer = max((integer for integer, _ in halves.values()), key=len, default="")
    longest_fraction = max((fraction for _, fraction in halves.values()), key=len, default="")
    return {
        pattern: Padding(
            longest_integer[: len(longest_integer) - len(integer)],
            longest_fraction[len(fraction) :],
        )
        for pattern, (integer, fraction) in halves.items()
    }


def _to_patterns(cells: Sequence[Any]) -> Sequence[RoundedCell]:
    # One long string is translated much faster than many short ones, if every cell is a string.
    with suppress(TypeError):
        lines = "\n".join(cells).translate(_DIGITS_TO_ZERO).split("\n")
        if len(lines) == len(cells):
            return lines
    return [*map(_to_pattern, cells)]


def _to_pattern(cell: RoundedCell) -> RoundedCell:
    if isinstance(cell, RoundedNumber):
        return RoundedNumber(cell.digits.translate(_DIGITS_TO_ZERO), *cell[1:])
    return cell.translate(_DIGITS_TO_ZERO) if isinstance(cell, str) else cell


def _is_digits_only(pattern: RoundedCell) -> bool:
    return isinstance(pattern, str) and bool(_DIGITS_ONLY_PATTERN.fullmatch(pattern))


def _select_alignment(patterns: Collection[RoundedCell]) -> Alignment:
    if numbers := [cell for cell in patterns if isinstance(cell, RoundedNumber)]:
        if any(cell.errors or cell.ends for cell in numbers):
            return "center"
        return "left" if _has_aligned_mantissas(patterns) else "point"
    texts = [cell for cell in patterns if cell and cell != DASH]
    return "point" if all(map(_split_at_point, texts)) else "left"


def _has_aligned_mantissas(patterns: Collection[RoundedCell]) -> bool:
    """Return whether some cells have a power of ten, and flush left aligns every point."""
    numbers = [cell for cell in patterns if isinstance(cell, RoundedNumber)]
    if not any(cell.exponent for cell in numbers):
        return False
    texts = [cell.relation + cell.digits for cell in numbers]
    texts += [cell for cell in patterns if isinstance(cell, str) and cell not in ("", DASH)]
    return len({text.partition(".")[0] for text in texts}) == 1


def _split_at_point(cell: RoundedCell) -> tuple[str, str] | None:
    """Return the integer part and the fraction of a number, with 0 for each digit."""
    if isinstance(cell, RoundedNumber) and not cell.exponent:
        digits = cell.digits
    elif isinstance(cell, str) and _NUMERIC_TEXT.fullmatch(cell):
        digits = cell
    else:
        return None
    integer, point, fraction = digits.partition(".")
    unsigned = integer.lstrip("+−-")
    sign = "" if unsigned == integer else "-"
    return sign + "0" * len(unsigned), point + "0" * len(fraction)
