"""The arrangement of a table on pages: its font size, and where it is split or folded.

Widths are in ems, and heights in lines of the table's own font.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise, zip_longest
from math import ceil
from typing import NamedTuple

from countlimits.rendering.columns import Span, build_group_rows, round_panels
from countlimits.rendering.markup import Text
from countlimits.rendering.model import Sheet
from countlimits.rendering.styles import FontSize, Style
from countlimits.rendering.widths import (
    MAX_TEXT_WIDTH,
    MIN_GAP,
    MeasuredColumn,
    estimate_cell_width,
    estimate_text_width,
    insert_spacers,
    measure_columns,
    sum_widths,
)

__all__ = ["NATURAL_GAP", "READABLE_GAP", "PagePlan", "Part", "plan_pages"]

READABLE_GAP = 0.75
"""The space between columns below which a smaller font reads better."""

NATURAL_GAP = 1.4
"""The space between columns when the page does not limit it."""

_MIN_GAP_OF_LONG_CELLS = 0.6  # text, or the long numbers of a tail
_MAX_PARTS_IN_LARGEST_FONT = 2
_MAX_UNFOLDED_ROWS = 30
_DEFAULT_MAX_RUNS = 4
_MIN_ROWS_PER_RUN = 10
_HEADER_LINES = 3.5  # the headers, three rules and a "continued" line
_GROUP_LINES = 1.4  # a row of group headers or a heading, with its rule or space
_GAP_LINES = 0.4
_PROSE_SCALE = 1.25  # A caption has a larger font than its table, and a ragged last line.
_RAGGED_SCALE = 1.15  # Wrapped text does not fill its lines.


@dataclass(frozen=True)
class Part:
    """As much of a table as fits across a page."""

    heading: Text
    columns: list[MeasuredColumn]
    runs: list[range]
    """The ranges of the columns' cells that stand side by side. The first is the longest."""
    gap_rows: frozenset[int]
    """The rows of the part that have extra space above them."""
    sections: dict[int, Text]
    """The heading above any row of the part."""
    first_row: int
    """The sheet's row at which the part's block of rows starts."""

    @property
    def row_count(self) -> int:
        """The number of printed rows."""
        return len(self.runs[0])

    @property
    def slots(self) -> list[MeasuredColumn | None]:
        """The printed columns of all the runs. None is an empty column, for space."""
        return ([None, *insert_spacers(self.columns)] * len(self.runs))[1:]

    @property
    def header_height(self) -> float:
        """The height of everything but the rows."""
        group_count = max(len(column.groups) for column in self.columns)
        has_units = any(column.rounded.unit for column in self.columns)
        return _HEADER_LINES + has_units + _GROUP_LINES * (group_count + bool(self.heading))

    def arrange_rows(
        self, format_column: Callable[[MeasuredColumn], Sequence[str]]
    ) -> Iterator[tuple[str, ...]]:
        """Return the printed rows. `format_column` returns all of a column's cells."""
        columns = [
            format_column(column)[run.start : run.stop] if column else ()
            for run in self.runs
            for column in (None, *insert_spacers(self.columns))
        ]
        return zip_longest(*columns[1:], fillvalue="")

    def build_group_rows(self) -> list[list[Span]]:
        """Build the rows of group headers over the `slots`. A group spans the spacers inside it."""
        slots = self.slots
        positions = [position for position, column in enumerate(slots) if column]
        rows = []
        for spans in build_group_rows([column.groups for column in slots if column]):
            row: list[Span] = []
            for text, start, count in spans:
                first, last = positions[start], positions[start + count - 1]
                if row and row[-1].start + row[-1].width < first:
                    row.append(Span("", first - 1, 1))
                row.append(Span(text, first, last - first + 1))
            rows.append(row)
        return rows

    def estimate_width(self, gap: float) -> float:
        """Estimate the width, with `gap` between two columns."""
        return len(self.runs) * (sum_widths(self.columns, gap) + gap) - gap

    def estimate_height(self, row_height: float) -> float:
        """Estimate the height, if a row of one line has `row_height`."""
        wrapped = [column.rounded.cells for column in self.columns if column.wraps]
        extra_lines = sum(
            ceil(_RAGGED_SCALE * max(map(estimate_cell_width, row)) / MAX_TEXT_WIDTH) - 1
            for row in zip(*wrapped, strict=True)
        )
        spaces = _GAP_LINES * len(self.gap_rows) + _GROUP_LINES * len(self.sections)
        return row_height * (self.header_height + self.row_count) + extra_lines + spaces


class PagePlan(NamedTuple):
    """The arrangement of a whole table."""

    pages: list[list[Part]]
    """The parts, in groups that each fit on one page unless the table `is_long`."""
    sizes: Sequence[FontSize]
    """The font sizes to try, from the largest. The last fits the narrowest page."""
    is_wide: bool
    """Whether it needs both columns of a two-column page."""
    is_long: bool
    """Whether some part is taller than a page."""
    row_height: float
    min_gap: float
    caption_height: float
    notes_height: float

    @property
    def parts(self) -> list[Part]:
        """All the parts, in order."""
        return list(chain.from_iterable(self.pages))


def plan_pages(sheet: Sheet, style: Style, standalone: bool = False) -> PagePlan:
    """Arrange a table for the page of a style, or for that of its standalone document."""
    sizes = style.standalone_sizes if standalone and style.standalone_sizes else style.sizes
    panels = _measure_panels(sheet)
    columns = [column.rounded for panel in panels for column in panel.columns]
    is_numeric = all(column.alignment == "point" for column in columns)
    min_gap = MIN_GAP if is_numeric and not sheet.block_rows else _MIN_GAP_OF_LONG_CELLS
    has_errors = any(
        len(getattr(pattern, "errors", ())) == 2
        for column in columns
        for pattern in column.paddings
    )
    row_height = style.error_row_height if has_errors else 1

    max_runs = sheet.max_runs or 1
    may_fold = style.folds_text or is_numeric
    if sheet.max_runs is None and may_fold and sheet.row_count > _MAX_UNFOLDED_ROWS:
        max_runs = _DEFAULT_MAX_RUNS
    prose_height = sum(_estimate_prose_heights(sheet, sizes[0].page_width))
    by_width = sorted(panels, key=lambda panel: panel.estimate_width(0))
    widest_panels = {_get_headers(panel): panel for panel in by_width}
    parts: list[Part] = []
    for panel in panels:
        # Panels that have the same headers are split alike, as the widest of them needs.
        widest = widest_panels[_get_headers(panel)]
        if widest.estimate_width(min_gap) > sizes[-1].page_width:
            parts += _split_panel(panel, widest, sheet.stub_count, sizes[:-1], min_gap)
        else:
            line_count = (sizes[0].line_count - prose_height) / row_height
            parts += _fold_panel(panel, max_runs, sizes[0].page_width, line_count)

    width = max(part.estimate_width(READABLE_GAP) for part in parts)
    is_wide = width > sizes[0].column_width
    prose_width = sizes[0].page_width if is_wide else sizes[0].column_width
    caption_height, notes_height = _estimate_prose_heights(sheet, prose_width)

    def estimate_page_fractions(size: FontSize) -> list[float]:
        fractions = [part.estimate_height(row_height) / size.line_count for part in parts]
        fractions[0] += caption_height / sizes[0].line_count
        fractions[-1] += notes_height / sizes[0].line_count
        return fractions

    # A table that is slightly too tall for a page gets a smaller font, but not the smallest.
    fitting = [size for size in sizes[:-1] if max(estimate_page_fractions(size)) <= 1]
    first_index = sizes.index(fitting[0]) if fitting else 0
    if len(parts) > _MAX_PARTS_IN_LARGEST_FONT:  # More of them then share a page.
        first_index = max(first_index, min(1, len(sizes) - 2))
    last_index = next((i for i, size in enumerate(sizes) if width <= size.page_width), len(sizes))
    return PagePlan(
        _pack_pages(parts, estimate_page_fractions(sizes[first_index])),
        sizes[first_index : max(first_index, last_index) + 1],
        is_wide,
        not fitting,
        row_height,
        min_gap,
        caption_height,
        notes_height,
    )


def _estimate_prose_heights(sheet: Sheet, line_width: float) -> tuple[float, float]:
    """Estimate the heights of the caption and of the notes."""
    caption_lines = ceil(estimate_text_width(sheet.caption) * _PROSE_SCALE / line_width)
    note_lines = ceil(sum(map(estimate_text_width, sheet.notes)) / line_width)
    return caption_lines * _PROSE_SCALE, note_lines


def _measure_panels(sheet: Sheet) -> list[Part]:
    """Return an unsplit part for each panel of each block of rows."""
    blocks = []
    for start, stop in pairwise((0, *sheet.block_rows, sheet.row_count)):
        gap_rows = frozenset(row - start for row in sheet.gap_rows if start < row < stop)
        sections = {
            row - start: text for row, text in sheet.sections.items() if start <= row < stop
        }
        panels = round_panels(sheet, slice(start, stop) if sheet.block_rows else None)
        blocks.append(
            [
                Part(
                    heading,
                    measure_columns(columns),
                    [range(stop - start)],
                    gap_rows,
                    sections,
                    start,
                )
                for heading, columns in panels
            ]
        )
    return list(chain.from_iterable(zip(*blocks, strict=True)))


def _fold_panel(panel: Part, max_runs: int, page_width: float, line_count: float) -> list[Part]:
    """Cut a panel's rows into runs that stand side by side, in parts of `line_count` lines."""
    run_width = panel.estimate_width(READABLE_GAP) + 2 * NATURAL_GAP
    run_count = min(max_runs, int((page_width + 2 * NATURAL_GAP) / run_width))
    if run_count < 2 or panel.sections or any(column.wraps for column in panel.columns):
        return [panel]
    # The runs share their gaps, so each run must start at a gap.
    period = min(panel.gap_rows, default=1)
    has_gaps = 1 < period <= _MIN_ROWS_PER_RUN and not any(row % period for row in panel.gap_rows)
    if not has_gaps:
        period = 1
    period_height = period + (_GAP_LINES if has_gaps else 0)
    max_period_count = int((line_count - panel.header_height) / period_height)
    if min(max_period_count * period, panel.row_count) < _MIN_ROWS_PER_RUN:
        return [panel]
    part_length = run_count * max_period_count * period
    if part_length < panel.row_count and panel.row_count % part_length < _MIN_ROWS_PER_RUN:
        # The last part would be only a few rows, so the parts share the rows evenly.
        part_count = ceil(panel.row_count / part_length)
        part_length = run_count * period * ceil(panel.row_count / (part_count * run_count * period))
    parts = []
    for part_start in range(0, panel.row_count, part_length):
        rows = range(part_start, min(part_start + part_length, panel.row_count))
        run_length = period * ceil(len(rows) / (run_count * period))
        runs = [rows[start : start + run_length] for start in range(0, len(rows), run_length)]
        gap_rows = frozenset(range(period, len(runs[0]), period) if has_gaps else ())
        parts.append(replace(panel, runs=runs, gap_rows=gap_rows))
    return parts


def _get_headers(panel: Part) -> Hashable:
    return panel.first_row, *((c.groups, c.rounded.source.header) for c in panel.columns)


def _split_panel(
    panel: Part, widest: Part, stub_count: int, sizes: Sequence[FontSize], gap: float
) -> list[Part]:
    """Split a panel's columns into the fewest parts, in the largest font that achieves that."""
    columns = [
        replace(column, width=max(column.width, other.width))
        for column, other in zip(panel.columns, widest.columns, strict=True)
    ]
    splits = (_split_columns(columns, stub_count, size.page_width, gap) for size in sizes)
    return [replace(panel, columns=columns) for columns in min(splits, key=len)]


def _split_columns(
    columns: list[MeasuredColumn], stub_count: int, page_width: float, gap: float
) -> list[list[MeasuredColumn]]:
    """Return the fewest parts that fit the page, as even as possible. Each repeats the stubs."""
    stubs, others = columns[:stub_count], columns[stub_count:]
    blocks = list(_group_columns(others, 0, page_width - sum_widths(stubs, gap), gap))
    if not blocks:
        return [stubs]
    greedy = [stubs + blocks[0]]
    for block in blocks[1:]:
        if sum_widths(greedy[-1] + block, gap) > page_width:
            greedy.append(list(stubs))
        greedy[-1] += block
    edges = [ceil(index * len(blocks) / len(greedy)) for index in range(len(greedy) + 1)]
    even = [[*stubs, *chain(*blocks[start:stop])] for start, stop in pairwise(edges)]
    return min(even, greedy, key=lambda parts: max(sum_widths(part, gap) for part in parts))


def _group_columns(
    columns: list[MeasuredColumn], depth: int, max_width: float, gap: float
) -> Iterator[list[MeasuredColumn]]:
    """Yield the columns to keep together: the outermost groups that fit in `max_width`."""
    for group, members in groupby(columns, lambda column: column.groups[depth : depth + 1]):
        block = list(members)
        if not group:
            yield from ([column] for column in block)
        elif sum_widths(block, gap) <= max_width:
            yield block
        else:
            yield from _group_columns(block, depth + 1, max_width, gap)


def _pack_pages(parts: Sequence[Part], page_fractions: Sequence[float]) -> list[list[Part]]:
    pages: list[list[Part]] = []
    filled = 1.0
    for part, fraction in zip(parts, page_fractions, strict=True):
        if filled + fraction > 1:
            pages.append([])
            filled = 0
        pages[-1].append(part)
        filled += fraction
    return pages
