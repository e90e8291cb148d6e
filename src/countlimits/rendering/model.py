"""A table, described without regard to its format: `Sheet` for print and `Dataset` for data."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from countlimits.rendering.cells import Direction, ErrorFormat, Limit, Measurement, Number
from countlimits.rendering.markup import Text, split_text

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = [
    "MAX_CELLS",
    "Cell",
    "Column",
    "ColumnInfo",
    "Dataset",
    "Direction",
    "Sheet",
    "check_cell_count",
    "get_table_name",
    "sanitize_label",
    "split_text",
]

MAX_CELLS = 2_000_000
"""The number of cells in the largest printed table."""

type Cell = Text | Number | Measurement | Limit | None
"""`None` is a missing value, which prints as the journal's mark for one. "" is a blank cell."""


@dataclass(frozen=True)
class Column:
    r"""A header and the cells below it.

    A column of text is set flush left, unless all of it reads as numbers. Then it is aligned on
    the decimal point, and still prints as typed.

    Parameters
    ----------
    header : Text
        The header.
    cells : sequence of Cell
        One cell for each row.
    unit : Text, optional
        Printed in parentheses below the header. In a `str`, "cm-2", "cm^-2" and "cm2" are powers.
    power : int or None, default 0
        The power of ten that moves from the cells into the header. None selects one.
    groups : tuple of Text, optional
        The headers above this one, outermost first. Adjacent columns share equal groups.
    panel : Text, optional
        Adjacent columns with the same panel are set as a table of their own, under that heading.
    name : str, optional
        The COLUMN of ``\countlimit``. The default is the header as plain text.
    error_format : {"offsets", "interval"}, default "offsets"
        Whether a `Measurement` prints as 200 +117 −82 or as 200 (118–317).
    cell_ids : sequence of int or None, optional
        A number for each cell, which HTML carries as ``data-key`` so that a script can find it.
    """

    header: Text
    cells: Sequence[Cell]
    unit: Text = ""
    power: int | None = 0
    groups: tuple[Text, ...] = ()
    panel: Text = ""
    name: str = ""
    error_format: ErrorFormat = "offsets"
    cell_ids: Sequence[int | None] | None = None


@dataclass(frozen=True)
class Sheet:
    r"""A printed table.

    Parameters
    ----------
    columns : sequence of Column
        At least one column, all of the same length.
    caption : Text, optional
        The caption. Its first sentence is the entry in a list of tables.
    label : str, optional
        The name for ``\ref``, such as "tab:sources".
    notes : sequence of Text, optional
        The sentences below the table.
    stub_count : int, default 1
        The number of leading columns that identify a row. They repeat in each part of a table that
        is split, and are the keys of ``\countlimit``.
    gap_rows : frozenset of int, optional
        The rows that have extra space above them.
    sections : mapping of int to Text, optional
        Headings that span the table, keyed by the row below each.
    block_rows : tuple of int, optional
        The rows at which a page starts a new part, with column widths of its own.
    number : str, optional
        The table's number in a standalone document, such as "A.5".
    max_runs : int, optional
        The maximum number of runs of rows side by side on a page. By default a long table is
        folded as far as its width allows.

    Raises
    ------
    ValueError
        If there are no columns, their lengths differ, or there are more than `MAX_CELLS` cells.

    Examples
    --------
    >>> sources = Column("Source", ["A_1", "007"])
    >>> net = Column("Net", [Measurement(12.3, 8.9, 16.4), Limit(5.51)], unit="counts")
    >>> Sheet([sources, net], caption="Two sources").row_count
    2
    """

    columns: Sequence[Column]
    caption: Text = ""
    label: str = ""
    notes: Sequence[Text] = ()
    stub_count: int = 1
    gap_rows: frozenset[int] = frozenset()
    sections: Mapping[int, Text] = field(default_factory=dict)
    block_rows: tuple[int, ...] = ()
    number: str = ""
    max_runs: int | None = None

    def __post_init__(self) -> None:
        if not self.columns:
            raise ValueError("A printed table needs at least one column.")
        lengths = {len(column.cells) for column in self.columns}
        if len(lengths) > 1:
            raise ValueError(f"The columns must be equally long, but have {sorted(lengths)} cells.")
        check_cell_count(self.row_count * len(self.columns))

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.columns[0].cells)


@dataclass(frozen=True)
class ColumnInfo:
    """The description of one column of a `Dataset`.

    Parameters
    ----------
    unit : str, optional
        A unit that astropy reads, such as "erg cm-2 s-1".
    description : Text, optional
        One line on what the column holds.
    digits : int, optional
        The significant digits of a computed result, in the formats that round (MRT and HEPData).
        None marks an input, which is written as it is.
    direction : {"nearest", "up", "down"}, default "nearest"
        The direction in which those formats round it.
    interval : tuple of str, optional
        The names of the two columns that hold the ends of this column's error bar. All three get
        enough digits to resolve the bar, and HEPData attaches it to the value as its errors.
    decimals : int, optional
        The number of decimal places, in place of `digits`.
    header : Text, optional
        The header in Excel and HEPData. The default is the column's name.
    """

    unit: str = ""
    description: Text = ""
    digits: int | None = None
    direction: Direction = "nearest"
    interval: tuple[str, str] | None = None
    decimals: int | None = None
    header: Text = ""


@dataclass(frozen=True)
class Dataset:
    """Unrounded data with its description, for the machine-readable formats.

    Parameters
    ----------
    data : pyarrow.Table
        The rows. Nulls and NaN are missing values.
    columns : mapping of str to ColumnInfo, optional
        The description of any column, keyed by its name.
    caption : Text, optional
        The title.
    label : str, optional
        As for `Sheet`. Without "tab:", it is the table's name in HEPData.
    notes : sequence of Text, optional
        Sentences that state the methods.
    key_count : int, default 1
        The number of leading columns that identify a row: HEPData's independent variables.
    meta : mapping, optional
        More keywords for an ECSV header.
    """

    data: pa.Table
    columns: Mapping[str, ColumnInfo] = field(default_factory=dict)
    caption: Text = ""
    label: str = ""
    notes: Sequence[Text] = ()
    key_count: int = 1
    meta: Mapping[str, Any] = field(default_factory=dict)

    def get_info(self, name: str) -> ColumnInfo:
        """Return the description of a column.

        Parameters
        ----------
        name : str
            The column's name.

        Returns
        -------
        ColumnInfo
            Its entry in `columns`, or the default one.
        """
        return self.columns.get(name, ColumnInfo())


def check_cell_count(cell_count: int) -> None:
    """Check the size of a printed table, before its cells are computed.

    Parameters
    ----------
    cell_count : int
        Its rows times its columns.

    Raises
    ------
    ValueError
        If `cell_count` exceeds `MAX_CELLS`.
    """
    if cell_count > MAX_CELLS:
        raise ValueError(
            f"A printed table holds at most {MAX_CELLS:,} cells, but this one has {cell_count:,}. "
            "Write it as Parquet or CSV, or print a part of it."
        )


def sanitize_label(label: str) -> str:
    """Replace the characters of a label that LaTeX or a file system would not accept.

    Parameters
    ----------
    label : str
        The label.

    Returns
    -------
    str
        The label, with a hyphen for each run of such characters.
    """
    return re.sub(r"[^A-Za-z0-9:._+-]+", "-", label)


def get_table_name(label: str) -> str:
    """Return the name by which macros and data files refer to a table.

    Parameters
    ----------
    label : str
        The table's label.

    Returns
    -------
    str
        The sanitized label, without a leading "tab:".
    """
    return sanitize_label(label).removeprefix("tab:") or "table"
