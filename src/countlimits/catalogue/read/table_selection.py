"""Choose among the tables of a file that has several."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from countlimits._io.column_names import find_matching_columns

__all__ = ["TableEntry", "count_matches", "select_table"]


class TableEntry(NamedTuple):
    """One table of a FITS file, a VOTable or a workbook."""

    number: int
    name: str
    column_names: Sequence[str]


def count_matches(required_columns: Sequence[str], column_names: Sequence[str]) -> int:
    """Return how many of `required_columns` are among `column_names`."""
    return sum(bool(find_matching_columns(name, column_names)) for name in required_columns)


def select_table(
    path: Path,
    entries: Sequence[TableEntry],
    required_columns: Sequence[str],
    option_name: str,
    choice: int | str | None,
) -> int:
    """Return the number of the table that `choice` names, or else of the one with the columns.

    `option_name` is the option that gives `choice`, for the error when no single table qualifies.
    """
    if not entries:
        raise ValueError(f"{path} holds no table.")
    if choice is None:
        scores = [count_matches(required_columns, entry.column_names) for entry in entries]
        selected = [
            entry for entry, score in zip(entries, scores, strict=True) if score == max(scores)
        ]
        if not any(scores):  # The caller will list this table's columns.
            selected = [max(entries, key=lambda entry: len(entry.column_names))]
    else:
        key = str(choice).casefold()
        selected = [entry for entry in entries if entry.name.casefold() == key]
        selected = selected or [entry for entry in entries if str(entry.number) == key]
    if len(selected) != 1:
        choices = ", ".join(f"{entry.number} {entry.name}".strip() for entry in selected or entries)
        raise ValueError(
            f"Choose a table of {path} with {option_name}=NUMBER or its name: {choices}."
        )
    return selected[0].number
