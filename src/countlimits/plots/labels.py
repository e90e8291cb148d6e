"""Titles and axis labels, and their conversion to matplotlib's notation."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from countlimits.rendering import (
    Math,
    Text,
    join_text,
    parse_markup,
    split_text,
    to_plain_text,
    typeset_unit,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "MATHTEXT_PROPERTIES",
    "capitalise_first",
    "describe_background",
    "format_axis_label",
    "set_labels",
    "to_mathtext",
]

MATHTEXT_PROPERTIES: dict[str, Any] = {"usetex": False, "parse_math": True}
"""Make matplotlib read the result of `to_mathtext` as intended, in any style."""


def set_labels(
    ax: Axes, *, title: str | None = None, x_label: str | None = None, y_label: str | None = None
) -> Axes:
    r"""Replace a plot's title and axis labels, with the same markup as a table's caption.

    Text between ``\(`` and ``\)`` is mathematics. Everything else, including ``$``, is literal.

    Parameters
    ----------
    ax : matplotlib.axes.Axes
        The plot.
    title, x_label, y_label : str, optional
        The new texts. One that is omitted is left unchanged.

    Returns
    -------
    matplotlib.axes.Axes
        The same axes.

    Raises
    ------
    ValueError
        If matplotlib can't typeset a formula.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> set_labels(Figure().subplots(), x_label=r"\(m_\chi\) (GeV)").get_xlabel()
    '$m_\\chi$ (GeV)'
    """
    for setter, label in (
        (ax.set_title, title),
        (ax.set_xlabel, x_label),
        (ax.set_ylabel, y_label),
    ):
        if label is not None:
            text = parse_markup(label)
            _validate_formulas(text)
            setter(to_mathtext(text), **MATHTEXT_PROPERTIES)
    return ax


def _validate_formulas(text: Text) -> None:
    """Raise now, since matplotlib would otherwise fail only when it draws the figure."""
    from matplotlib.mathtext import MathTextParser

    for piece in split_text(text):
        if isinstance(piece, Math):
            try:
                MathTextParser("path").parse(to_mathtext(piece))
            except ValueError as error:
                reason = str(error).strip().splitlines()[-1]
                raise ValueError(f"The formula \\({piece.tex}\\) is not valid: {reason}") from None


def to_mathtext(text: Text) -> str:
    """Convert to matplotlib's notation, in which only the `Math` pieces are formulas."""
    result = ""
    for piece in split_text(text):
        if not isinstance(piece, Math):
            result += (piece if isinstance(piece, str) else to_plain_text(piece)).replace(
                "$", r"\$"
            )
            continue
        if result.endswith("\\"):
            result += "\N{ZERO WIDTH SPACE}"  # The backslash would escape the delimiter.
        # matplotlib splits text into lines first, and knows \leq and \geq but not \le and \ge.
        tex = re.sub(r"\\[lg]e(?![A-Za-z])", r"\g<0>q", " ".join(piece.tex.splitlines()))
        result += f"${tex}$"
    return result


def format_axis_label(name: str, unit: str) -> str:
    """Return a literal name and its unit, with powers such as "cm-2" raised, for matplotlib."""
    bracketed_unit = join_text("", ["(", typeset_unit(unit), ")"]) if unit else ""
    return to_mathtext(join_text(" ", [name, bracketed_unit]))


def describe_background(background: float) -> str:
    """Return the phrase that ends a title."""
    return f"over a background of {background:.12g}" if background else "with no background"


def capitalise_first(text: str) -> str:
    """Convert the first letter to upper case, and leave the others unchanged."""
    return text[:1].upper() + text[1:]
