"""Find the header among the first records of a table, and the layout of the rows below it."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from countlimits._io.column_names import find_matching_columns, normalize_name
from countlimits._io.text.alignment import (
    Span,
    find_column_spans,
    find_word_spans,
    split_by_position,
)
from countlimits._io.text.cells import has_number, is_missing, is_number
from countlimits._io.text.records import WHITESPACE, Record, is_rule
from countlimits._io.text.subheader import Subheader

__all__ = ["MAX_HEADER_RECORDS", "Layout", "find_layout", "locate_columns"]

MAX_HEADER_RECORDS = 2000
"""The header must be among this many lines that are not blank."""

_USUAL_HEADER_RECORDS = 30
"""The search first tries this many, since it takes longer than Arrow does for a whole block."""

_SAMPLE_ROW_COUNT = 10
"""A candidate header is compared with this many rows below it."""

_PROSE_WORDS = frozenset({"and", "are", "for", "is", "of", "the", "was", "were", "with"})
"""Words that show that a line is a description, when whitespace separates the cells."""

_PLAIN_WORD = re.compile(r"(?i)\b([a-z]{4,}|at|by|in|on|per|to|vs)\b")
_WHOLE_NUMBER = re.compile(r"[\d ,]+(\.0*)?|[\d.]+[eE]\+?\d+")


@dataclass(frozen=True)
class Layout:
    """The columns of a table of text, and where its rows start."""

    names: list[str]
    units: list[str]
    delimiter: str
    header_line_number: int
    first_body_line_number: int
    required_columns: Sequence[str]
    required_indices: tuple[int | None, ...]
    """The index of each of `required_columns`, or None if it is absent."""
    column_spans: list[Span]
    """The position of each column in a line, if the rows are padded with spaces to line up."""
    is_aligned: bool
    """Whether some row lines up with the header exactly."""
    has_prefixed_identifiers: bool
    """Whether every one of the first rows starts with the comment character, as in "#12"."""


class _Rank(NamedTuple):
    """How well a record would serve as the header. Earlier fields weigh more."""

    match_count: int
    fits_rows: bool
    is_uncommented: bool
    is_mostly_filled: bool


class _Candidate(NamedTuple):
    rank: _Rank
    position: int
    names: list[str]
    required_indices: tuple[int | None, ...]


def locate_columns(
    record: Record, required_columns: Sequence[str], delimiter: str, width: int
) -> tuple[list[str], tuple[int | None, ...]]:
    """Return a record's cells as the names of `width` columns, and the required ones' indices."""
    names = record.cells
    if record.is_comment:  # NumPy and TOPCAT write the header as a comment.
        first_name = names[0].lstrip("#! ")
        if first_name or len(names) <= width:
            names = [first_name or names[0], *names[1:]]
        else:
            names = names[1:]
    is_prose = delimiter == WHITESPACE and not _PROSE_WORDS.isdisjoint(names)
    line = "" if is_prose else normalize_name("".join(names))
    matches = (
        find_matching_columns(name, names) if normalize_name(name) in line else []
        for name in required_columns
    )
    return names, tuple(indices[0] if indices else None for indices in matches)


def find_layout(
    all_records: Iterator[Record], required_columns: Sequence[str], delimiter: str, file_name: str
) -> Layout:
    """Return the layout of a table from its first records.

    The header is the record that has the most of `required_columns`. Among equals, it is the one
    that is as wide as the rows below it, is not a comment, and has most of its cells filled.
    """
    records, candidate = _select_header(all_records, required_columns, delimiter, file_name)
    header, names = records[candidate.position], candidate.names
    following = records[candidate.position + 1 :]
    rows = [record for record in following if _is_row(record)][:_SAMPLE_ROW_COUNT]
    column_spans = []
    if delimiter == WHITESPACE:
        name_spans = find_word_spans(header.text)[-len(names) :]
        column_spans = find_column_spans(name_spans, (row.text for row in rows))
    aligned_rows = [split_by_position(row.text, column_spans) for row in rows]
    is_aligned = any(row and row.is_exact for row in aligned_rows)
    required_indices = candidate.required_indices
    if not (header.is_comment or is_aligned) and _has_row_names(rows, names, required_indices):
        names, column_spans = ["", *names], []
        required_indices = tuple(None if i is None else i + 1 for i in required_indices)

    subheader = Subheader(names, required_indices, rows, column_spans)
    last_header_record, units = header, None
    uncommented = [record for record in following if not record.is_comment]
    for record, next_record in zip_longest(uncommented, uncommented[1:]):
        if not is_rule(record):
            row_units = subheader.parse_units(record, next_record, file_name)
            if row_units is None:
                break
            units = units or row_units
        last_header_record = record
    return Layout(
        names=names,
        units=units or [""] * len(names),
        delimiter=delimiter,
        header_line_number=header.line_number,
        first_body_line_number=last_header_record.line_number + last_header_record.line_count,
        required_columns=required_columns,
        required_indices=required_indices,
        column_spans=column_spans if any(aligned_rows) else [],
        is_aligned=is_aligned,
        has_prefixed_identifiers=all(
            record.is_comment
            for record in chain(following, islice(all_records, MAX_HEADER_RECORDS))
            if _is_row(record)
        ),
    )


def _is_row(record: Record) -> bool:
    """Return whether a record has a number, and is not plainly a comment."""
    if record.is_comment and not record.text.lstrip()[1:2].isalnum():
        return False
    return has_number(record.cells)


def _select_header(
    all_records: Iterator[Record], required_columns: Sequence[str], delimiter: str, file_name: str
) -> tuple[list[Record], _Candidate]:
    """Return the records that were consumed and the header among them, unless it is ambiguous."""
    records = list(islice(all_records, 2 * _USUAL_HEADER_RECORDS))
    if not records:
        raise ValueError(f"{file_name} is empty.")
    candidate, alternative, search_end = _rank_headers(records, required_columns, delimiter)
    if search_end > _USUAL_HEADER_RECORDS:
        records += islice(all_records, MAX_HEADER_RECORDS - len(records))
        candidate, alternative, _ = _rank_headers(records, required_columns, delimiter)
    if alternative and candidate.rank.fits_rows:
        first, second = sorted(records[c.position].line_number for c in (candidate, alternative))
        raise ValueError(
            f"In {file_name}, lines {first} and {second} could both be the header, and they put "
            "the columns in different orders. Delete the one that is not."
        )
    header, names = records[candidate.position], candidate.names
    if not candidate.rank.match_count and any(
        find_matching_columns(name, names) for name in required_columns
    ):
        raise ValueError(
            f"In {file_name}, line {header.line_number} reads as a sentence, and no other line "
            "names the columns. Add a header, without words such as 'and' or 'of'."
        )
    return records, candidate


def _rank_headers(
    records: Sequence[Record], required_columns: Sequence[str], delimiter: str
) -> tuple[_Candidate, _Candidate | None, int]:
    """Return the best header, an equally good one that conflicts, and where the search ended."""
    row_positions = [position for position, record in enumerate(records) if _is_row(record)]
    best = alternative = None
    in_table = False
    for position, record in enumerate(records):
        if best and in_table and _is_row(record):
            if _is_confirmed_by_row(best, record):
                break
            continue  # This is data, even if one of its cells is a required name.
        start = bisect_right(row_positions, position)
        rows = [records[i] for i in row_positions[start : start + _SAMPLE_ROW_COUNT]]
        candidate = _rank_record(record, position, rows, required_columns, delimiter)
        rank = candidate.rank
        in_table |= rank.fits_rows and (rank.is_mostly_filled or rank.match_count > 0)
        if best is None or rank > best.rank:
            best, alternative = candidate, None
        elif rank == best.rank and (start == 0 or row_positions[start - 1] < best.position):
            is_conflict = candidate.required_indices != best.required_indices
            # A description usually precedes the header, so the nearer comment is preferred.
            if record.is_comment and (
                not is_conflict or _count_words(candidate.names) < _count_words(best.names)
            ):
                best = candidate
            elif is_conflict:
                alternative = candidate
    assert best is not None
    return best, alternative, position


def _count_words(names: Sequence[str]) -> int:
    """Return how many plain words the names have, as opposed to identifiers such as x or src_id."""
    return len(_PLAIN_WORD.findall(" ".join(names)))


def _rank_record(
    record: Record,
    position: int,
    rows: Sequence[Record],
    required_columns: Sequence[str],
    delimiter: str,
) -> _Candidate:
    widths = [len(row.cells) for row in rows] or [len(record.cells)]
    width = max(widths, key=widths.count)
    names, indices = locate_columns(record, required_columns, delimiter, width)
    fits_rows = (
        len(names) == width
        or (len(names) < width and not any(any(row.cells[len(names) :]) for row in rows))
        or (not record.is_comment and _has_row_names(rows, names, indices))
    )
    match_count = sum(index is not None for index in indices)
    if not match_count and all(is_number(name) for name in names if name):
        return _Candidate(_Rank(0, False, False, False), position, names, indices)
    is_mostly_filled = 2 * sum(map(bool, names)) > width
    is_uncommented = not record.is_comment and bool(match_count or not _is_row(record))
    rank = _Rank(match_count, fits_rows, is_uncommented, is_mostly_filled)
    return _Candidate(rank, position, names, indices)


def _is_confirmed_by_row(header: _Candidate, row: Record) -> bool:
    """Return whether `row` has a number under every required name, which ends the search."""
    if not (header.rank.fits_rows and (header.required_indices or header.rank.is_mostly_filled)):
        return False
    return all(
        index is not None and index < len(row.cells) and is_number(row.cells[index])
        for index in header.required_indices
    )


def _has_row_names(
    rows: Sequence[Record], names: Sequence[str], required_indices: Sequence[int | None]
) -> bool:
    """Return whether the rows start with a label that has no name, as R's write.table has it.

    The extra cell could also be the last one, so shifting the names needs evidence.
    """
    rows = [row for row in rows if len(row.cells) > 1]
    labels = [row.cells[0] for row in rows]
    if {len(row.cells) for row in rows} != {len(names) + 1} or len(set(labels)) < len(labels):
        return False
    if not any(row.cells[-1] for row in rows):
        return False  # The lines end in a delimiter.
    if all(row.text.startswith('"') for row in rows):
        return True
    counts = [
        row.cells[index] for row in rows for index in required_indices[:1] if index is not None
    ]
    if counts and not any(_WHOLE_NUMBER.fullmatch(cell) or is_missing(cell) for cell in counts):
        return True  # Without the shift, no row has counts.
    # Commas without points could be decimal commas, which add a cell as well.
    is_counter = any(labels == list(map(str, range(start, start + len(rows)))) for start in (0, 1))
    return (
        is_counter and len(rows) > 1 and any("." in row.text or "," not in row.text for row in rows)
    )
