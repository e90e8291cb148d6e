"""Leave out rows of totals, in which ratios and exposures are summed along with the counts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import isclose
from typing import NamedTuple

import numpy as np

from countlimits._io.column_names import find_matching_columns
from countlimits._io.source import Source
from countlimits._io.text.cells import (
    contains_any_word,
    get_lengths,
    is_number,
    is_text_column,
    match_cells,
)
from countlimits._io.text.number_parsing import parse_numbers

__all__ = ["drop_total_rows"]

_EXACT_LABEL = r"(?i)^(grand |sub[ -]?)?(totals?|sum)(\d|\*+|:| ?[(\[](note )?\d+[)\]])?$"
"""The name of a total, with any footnote mark."""

_MEAN_LABEL = r"(?i)^(mean|average):?$"
_POSSIBLE_LABEL = (
    r"(?i)^((sub[ -]?)?tota(l[est]?|al)|sum(me)?|(ins)?gesamt|overall)\d?\b|^all( \w|:?$)"
    r"|^grand total|\btotals?:?$|^(mean|average):?$"
)
"""This also matches names such as "Total, all regions", which count only if the sum agrees."""

_LABEL_WORDS = (b"tota", b"sum", b"gesamt", b"all", b"mean", b"average")
"""Each match of `_POSSIBLE_LABEL` contains one of these, and they are faster to search for."""

_SUM_TOLERANCE = 0.02
"""Agencies round counts, and their totals include records of unknown age or area."""


class _Candidate(NamedTuple):
    """A row that is labelled like a total."""

    line_number: int | None
    column: int
    label: str
    is_first_text: bool
    """Whether the label is the first text in its row."""
    value: float
    preceding_sum: float
    """The sum of the counts of the ordinary rows above it."""
    row: int


def drop_total_rows(source: Source, required_columns: Sequence[str]) -> Source:
    """Return the table of a file, or a batch of it, without its rows of totals.

    Raises a ValueError for a row that could be either a total or a source.
    """
    names = source.table.column_names
    matches = find_matching_columns(required_columns[0], names) if required_columns else []
    if len(matches) != 1 or not _find_labels(source, matches[0]):
        return source
    totals = source.summarize_input(_find_totals, matches[0])
    rows = source.first_row + np.arange(source.table.num_rows)
    is_total = np.isin(rows, [total.row for total in totals])
    if not is_total.any():
        return source
    first = totals[0]
    location = f"on line {first.line_number}" if first.line_number else f"row {first.row + 1}"
    note = f"The input's row of totals, {location}, is left out."
    if len(totals) > 1:
        note = f"The input's {len(totals):,} rows of totals are left out."
    return replace(source.filter_rows(~is_total), notes=(*source.notes, note))


def _find_labels(source: Source, counts_index: int) -> dict[int, int]:
    """Return the rows that are labelled like totals, each with the column of its label."""
    table = source.table
    labels: dict[int, int] = {}
    text_indices = [
        index
        for index, cells in enumerate(table.columns)
        if index != counts_index and is_text_column(cells)
    ]
    for index in reversed(text_indices):
        if contains_any_word(table.column(index), _LABEL_WORDS):
            rows = np.flatnonzero(match_cells(table.column(index), _POSSIBLE_LABEL))
            labels |= dict.fromkeys(rows.tolist(), index)
    # A spreadsheet's sums are often in a last row that has no name.
    last_row = table.num_rows - 1
    if source.progress == 1 and last_row > 0 and 0 in text_indices:
        previous_name, name = table.column(0)[last_row - 1 :].to_pylist()
        if previous_name and not name:
            labels.setdefault(last_row, 0)
    return labels


def _find_totals(batches: Iterable[Source], counts_index: int) -> list[_Candidate]:
    """Return the rows of totals in a whole input, in order."""
    candidates: list[_Candidate] = []
    overall_sum = max_count = 0.0
    ordinary_row_count, has_missing_counts, has_names = 0, False, False
    for batch in batches:
        counts = parse_numbers(batch, [counts_index])[0][counts_index]
        labels = _find_labels(batch, counts_index)
        ordinary_counts = counts.copy()
        ordinary_counts[list(labels)] = 0
        sums = overall_sum + np.nancumsum(ordinary_counts)
        candidates += [
            _make_candidate(batch, row, labels[row], counts[row], sums[row])
            for row in sorted(labels)
        ]
        overall_sum = sums[-1] if len(sums) else overall_sum
        ordinary_row_count += len(counts) - len(labels)
        max_count = np.nanmax(ordinary_counts, initial=max_count)
        has_missing_counts |= bool(np.isnan(ordinary_counts).any())
        if is_text_column(names := batch.table.column(0)):
            has_names |= bool(np.delete(get_lengths(names) > 0, list(labels)).any())
    if not ordinary_row_count:
        return []  # The label is a constant, as in a table that was filtered to sex = Total.

    # A total covers the rows between itself and another total, or either end of the table.
    boundaries = {0.0, overall_sum, *(candidate.preceding_sum for candidate in candidates)}
    label_counts = Counter(candidate.label for candidate in candidates)

    def is_sum_of_rows(candidate: _Candidate) -> bool:
        count, position = candidate.value, candidate.preceding_sum
        return isclose(count, overall_sum, rel_tol=_SUM_TOLERANCE) or not boundaries.isdisjoint(
            (position - count, position + count)
        )

    # Without the word "total", a sum of one row is too likely to be a coincidence. One larger sum
    # confirms the label for all of its rows.
    confirmed_labels = {
        candidate.label
        for candidate in candidates
        if is_sum_of_rows(candidate)
        and candidate.value > (0 if "total" in candidate.label.lower() else max_count)
    }
    totals: list[_Candidate] = []
    for candidate in candidates:
        count, is_sum = candidate.value, is_sum_of_rows(candidate)
        # A category such as a band recurs, whereas the name of a row does not.
        label = candidate.label
        is_name = candidate.is_first_text or (label[:1].isupper() and label_counts[label] == 1)
        if re.match(_MEAN_LABEL, label):
            if totals and totals[-1].row == candidate.row - 1:
                totals.append(candidate)
        elif not re.match(_EXACT_LABEL, label):
            if is_sum and is_name and label in confirmed_labels:
                totals.append(candidate)
        elif not is_name:
            if is_sum and count > 0:
                raise _make_ambiguity_error(batches, candidate)
        # A total includes the counts that were suppressed, whose rows CDC WONDER hides. It has a
        # first column that is empty but for this label.
        elif is_sum or has_missing_counts or np.isnan(count) or not (candidate.column or has_names):
            totals.append(candidate)
        else:
            raise _make_ambiguity_error(batches, candidate)
    return totals


def _make_candidate(
    batch: Source, row: int, column: int, count: float, preceding_sum: float
) -> _Candidate:
    text_columns = filter(is_text_column, batch.table.columns[: column + 1])
    *earlier_cells, label = (cells[row].as_py() or "" for cells in text_columns)
    return _Candidate(
        line_number=None if batch.line_numbers is None else int(batch.line_numbers[row]),
        column=column,
        label=label,
        is_first_text=all(is_number(cell) for cell in earlier_cells if cell),
        value=count,
        preceding_sum=preceding_sum,
        row=batch.first_row + row,
    )


def _make_ambiguity_error(batches: Iterable[Source], candidate: _Candidate) -> ValueError:
    batch = next(batch for batch in batches if candidate.row < batch.first_row + len(batch.table))
    return batch.make_cell_error(
        candidate.column,
        [candidate.row - batch.first_row],
        "could start a row of totals. Delete the row or, to analyse it as a source, give it "
        "another name, such as 'Combined'.",
    )
