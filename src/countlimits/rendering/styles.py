"""Each journal's page, and its mark for a missing value. Its markup is in NAME.tex.j2."""

from collections.abc import Mapping
from typing import NamedTuple

__all__ = ["STYLES", "FontSize", "Style"]


class FontSize(NamedTuple):
    """A font size, and the space that a table has in it.

    A fragment can't know the document that it will be in, so these are the smallest measures
    among the class's usual options.
    """

    command: str
    column_width: float
    """In ems, on a page of two columns."""
    page_width: float
    """In ems."""
    line_count: float
    """The rows that fit on a page."""


class Style(NamedTuple):
    """One journal's conventions."""

    name: str
    sizes: tuple[FontSize, ...]
    """From the largest. The last is used only to keep a table from being split."""
    missing_mark: str
    standalone_sizes: tuple[FontSize, ...] = ()
    """The sizes on the page of a standalone document, if that is larger."""
    error_row_height: float = 1.35
    """The height of a row that has errors above and below its values, in lines."""
    long_table_fits_column: bool = False
    """Whether a long and narrow table stays within one column of a two-column page."""
    folds_text: bool = True
    """Whether a long and narrow table is folded by default even if it is not all numbers."""


_SMALL, _FOOTNOTE, _SCRIPT = r"\small", r"\footnotesize", r"\scriptsize"

STYLES: Mapping[str, Style] = {
    style.name: style
    for style in (
        Style(
            "booktabs",
            (
                FontSize(_SMALL, 21, 35.5, 39.5),
                FontSize(_FOOTNOTE, 23, 38.8, 45),
                FontSize(_SCRIPT, 25, 42.3, 56),
            ),
            r"$\cdots$",
            standalone_sizes=(
                FontSize(_SMALL, 50, 50, 62),
                FontSize(_FOOTNOTE, 56, 56, 72),
                FontSize(_SCRIPT, 64, 64, 85),
            ),
        ),
        Style(
            "aastex",
            (
                FontSize(_SMALL, 24, 46, 39),
                FontSize(_FOOTNOTE, 27, 51, 42),
                FontSize(_SCRIPT, 30, 59, 45),
                FontSize(_SCRIPT, 30, 59, 45),
            ),
            r"\nodata",
            error_row_height=1.05,
            long_table_fits_column=True,
            folds_text=False,  # The journals convert the rows of a catalogue into data.
        ),
        Style("mnras", (FontSize(_SMALL, 28, 59, 60), FontSize(_SCRIPT, 32, 68, 70)), "--"),
        Style("aa", (FontSize(_SMALL, 26.5, 55, 58), FontSize(_SCRIPT, 31, 65, 70)), r"\ldots"),
        Style(
            "revtex",
            (
                FontSize(_SMALL, 26, 42.5, 40),
                FontSize(_FOOTNOTE, 28, 46.5, 44),
                FontSize(_SCRIPT, 30, 55, 50),
            ),
            r"$\cdots$",
        ),
    )
}
"""The LaTeX styles, keyed by name."""
