"""Fitted parameters as a table of text."""

from collections.abc import Iterable

from countlimits.rendering import format_value_and_error

__all__ = ["format_parameter_table"]


def format_parameter_table(title: str, rows: Iterable[tuple[str, float, float, str]]) -> str:
    """Return aligned lines of name, value, error and note, with two digits of each error."""
    cells = [("parameter", "value", "error", "")]
    cells += [(name, *format_value_and_error(*numbers), note) for name, *numbers, note in rows]
    widths = [max(len(row[column]) for row in cells) for column in range(3)]
    lines = (
        f"{name:<{widths[0]}}  {value:>{widths[1]}}  {error:>{widths[2]}}  {note}".rstrip()
        for name, value, error, note in cells
    )
    return "\n".join([title, *lines])
