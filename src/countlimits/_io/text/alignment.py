"""Assign the words of a space-aligned line to columns by their positions under the header."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

__all__ = [
    "AlignedRow",
    "Span",
    "compile_gap_pattern",
    "find_column_spans",
    "find_word_spans",
    "split_by_position",
]

type Span = tuple[int, int]


class AlignedRow(NamedTuple):
    """The cells of a line, by position."""

    cells: list[str]
    is_exact: bool
    """Whether every cell starts or ends exactly where its column does."""


def find_word_spans(line: str) -> list[Span]:
    """Return the start and end of each word."""
    return [match.span() for match in re.finditer(r"\S+", line.expandtabs())]


def find_column_spans(name_spans: list[Span], lines: Iterable[str]) -> list[Span]:
    """Return the spans of the names, widened to cover the cells of lines that are plainly split.

    Numbers are often right-aligned beyond the end of a left-aligned name.
    """
    spans = name_spans
    for line in lines:
        words = find_word_spans(line)
        if len(words) == len(spans) and all(a[1] + 1 < b[0] for a, b in pairwise(words)):
            spans = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(spans, words, strict=True)]
    return spans if all(a[1] < b[0] for a, b in pairwise(spans)) else name_spans


def compile_gap_pattern(column_spans: list[Span]) -> re.Pattern[str]:
    """Return a pattern for the start of a line that has only spaces in some column."""
    has_text = (rf"(?=.{{{start}}} {{0,{end - start - 1}}}\S)" for start, end in column_spans)
    return re.compile(f"^(?!{''.join(has_text)}).", re.MULTILINE)


def split_by_position(line: str, column_spans: list[Span]) -> AlignedRow | None:
    """Return the text in each column, or None if the line is not aligned with them.

    A cell can be empty, or hold words that single spaces separate, such as "NGC 253".
    """
    line = line.expandtabs()
    if '"' in line or "  " not in line or not column_spans:
        return None
    spans: dict[int, Span] = {}
    column, unassigned_start, previous_end = -1, None, 0
    for start, end in find_word_spans(line):
        overlaps = [
            i for i, (left, right) in enumerate(column_spans) if start < right and left < end
        ]
        continues_cell = start == previous_end + 1 and start > 1
        previous_end = end
        if len(overlaps) > 1 or (unassigned_start is not None and not continues_cell):
            return None
        if overlaps and overlaps[0] > column:
            column = overlaps[0]
            spans[column] = (start if unassigned_start is None else unassigned_start, end)
            unassigned_start = None
        elif continues_cell and unassigned_start is None:
            spans[column] = (spans[column][0], end)
        elif overlaps:
            return None
        elif unassigned_start is None:  # The first word of a right-aligned cell.
            unassigned_start = start
    if unassigned_start is not None:
        return None
    cells = [line[slice(*spans.get(i, (0, 0)))] for i in range(len(column_spans))]
    is_exact = all(
        start == column_spans[i][0] or end == column_spans[i][1]
        for i, (start, end) in spans.items()
    )
    return AlignedRow(cells, is_exact)
