"""A table arranged for print, as the `[layout]` section of its spec says."""

from __future__ import annotations

import io
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol, Unpack

from numpy.typing import NDArray

from countlimits import rendering
from countlimits._core.choices import validate_choice
from countlimits._io.formats import FORMATS, infer_format
from countlimits.registry import FAMILIES
from countlimits.rendering import Dataset, RenderKeywords, RenderOptions, Sheet, Text
from countlimits.tables.layout.captions import Captions
from countlimits.tables.layout.labels import Labels, capitalize_text
from countlimits.tables.layout.long_form import build_dataset, build_keyed_sheet
from countlimits.tables.layout.pivot import Pivot
from countlimits.tables.layout.settings import Layout, parse_layout
from countlimits.tables.spec import LabelColumn, Spec

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = [
    "PrintableTable",
    "build_sheet",
    "get_definition",
    "get_header",
    "get_title",
    "render",
    "render_handbook",
    "validate_layout",
    "write",
]

_HANDBOOK_TITLE = "Tables of confidence limits"
_HANDBOOK_TERMS = (
    (
        "Confidence",
        r"It is given as a level, as \(\alpha\), which is one minus the level, or as \(S\) "
        "Gaussian standard deviations.",
    ),
    (
        "One-sided limit",
        r"It leaves a probability \(\alpha = 1 - \Phi(S)\) beyond it, where \(\Phi\) is the "
        "standard normal distribution function. A lower and an upper limit each hold at the stated "
        "confidence, and are not the ends of an interval at that confidence.",
    ),
    (
        "Two-sided interval",
        r"It leaves a total probability \(\alpha = 2[1 - \Phi(S)]\) outside it. A method that "
        r"defines one-sided limits has \(\alpha/2\) at each end.",
    ),
)


class PrintableTable(Protocol):
    """The part of a `Table` that printing needs."""

    @property
    def name(self) -> str:
        """The table's name."""

    @property
    def has_spec(self) -> bool:
        """Whether the table records how it was computed."""

    @property
    def spec(self) -> Spec:
        """The table's declaration."""

    @property
    def values(self) -> Mapping[str, NDArray[Any]]:
        """Each value column, with a dimension for each axis."""

    @property
    def columns(self) -> list[str]:
        """The names of the axes and then of the values."""

    @property
    def is_stored(self) -> bool:
        """Whether the spec came from a data file, whose text must not reach LaTeX unescaped."""

    def to_arrow(self) -> pa.Table:
        """Return a row for each cell.

        Returns
        -------
        pyarrow.Table
            The axes, and then the value columns.
        """

    def __len__(self) -> int: ...


def validate_layout(spec: Spec) -> None:
    """Check the `[layout]` section of a spec.

    Parameters
    ----------
    spec : Spec
        The spec.

    Raises
    ------
    ValueError
        If a setting is invalid.
    """
    parse_layout(spec)


def get_title(spec: Spec) -> str:
    """Return a table's title.

    Parameters
    ----------
    spec : Spec
        The table's spec.

    Returns
    -------
    str
        The spec's title as plain text, or else what its printed columns compute.
    """
    return rendering.to_plain_text(Captions(spec, parse_layout(spec)).title)


def get_definition(spec: Spec) -> Text:
    """Return the text that follows the title in a table's caption.

    Parameters
    ----------
    spec : Spec
        The table's spec.

    Returns
    -------
    Text
        The method, the sidedness and the definition.
    """
    return Captions(spec, parse_layout(spec)).build_description()


def get_header(spec: Spec, name: str) -> Text:
    """Return the printed name of an axis or a value column.

    Parameters
    ----------
    spec : Spec
        The table's spec.
    name : str
        The name in the spec.

    Returns
    -------
    Text
        The layout's header, or else the registry's symbol or title.
    """
    return Labels(spec, parse_layout(spec)).get_header(name)


def build_sheet(table: PrintableTable, *, cell_ids: bool = False) -> Sheet:
    """Pivot a table for print.

    Parameters
    ----------
    table : Table
        A complete table that has a spec.
    cell_ids : bool, default False
        Whether each cell carries its flat index in an array whose dimensions are the value columns
        and then the axes.

    Returns
    -------
    Sheet
        The printed table.

    Raises
    ------
    ValueError
        If the layout is invalid, or the table has more than `rendering.MAX_CELLS` cells.
    """
    layout = parse_layout(table.spec, is_trusted=not table.is_stored)
    return _build_pivoted_sheet(table, layout, cell_ids)


def render(table: PrintableTable, format: str, **options: Unpack[RenderKeywords]) -> str:
    """Render a table as text.

    Parameters
    ----------
    table : Table
        A complete table, or one without a spec.
    format : {"latex", "sty", "typst", "html", "markdown", "text", "mrt", "ecsv"}
        The last two have a row for each cell.
    **options
        The fields of `rendering.RenderOptions`.

    Returns
    -------
    str
        The text that `write` would write.

    Raises
    ------
    ValueError
        If `format` is not a text format, or an option is invalid.
    """
    text_formats = [name for name in rendering.OUTPUT_FORMATS if FORMATS[name].is_text]
    stream = io.BytesIO()
    write(table, stream, validate_choice("text format", format, text_formats), **options)
    return stream.getvalue().decode()


def write(
    table: PrintableTable,
    destination: str | PathLike[str] | BinaryIO,
    format: str | None = None,
    **options: Unpack[RenderKeywords],
) -> None:
    """Write a table in a printed or machine-readable format.

    Parameters
    ----------
    table : Table
        A complete table, or one without a spec.
    destination : path or binary stream
        A file, or a directory for HEPData.
    format : str, optional
        One of `rendering.OUTPUT_FORMATS`. By default the suffix selects it.
    **options
        The fields of `rendering.RenderOptions`.

    Raises
    ------
    ValueError
        If the format, the layout or an option is invalid, or the table is too large.
    """
    path = destination if isinstance(destination, str | PathLike) else "a stream"
    format = infer_format(path, format, rendering.OUTPUT_FORMATS)
    render_options = RenderOptions.from_keywords(options)
    if not table.has_spec:
        _write_flat(table, destination, format, render_options)
        return
    layout = parse_layout(table.spec, render_options, is_trusted=not table.is_stored)
    build = _build_keyed_sheet if format == "sty" else _build_pivoted_sheet
    rendering.write_output(
        destination,
        format,
        render_options,
        build_sheet=lambda: build(table, layout),
        build_dataset=lambda: _build_dataset(table, layout),
    )


def render_handbook(tables: Iterable[PrintableTable], *, title: str = _HANDBOOK_TITLE) -> str:
    r"""Render tables as one LaTeX document, with a contents list and the methods' definitions.

    Parameters
    ----------
    tables : iterable of Table
        Complete tables that have specs.
    title : str, optional
        The document's title, in which ``\(...\)`` is mathematics.

    Returns
    -------
    str
        A document that needs no other file.
    """
    tables = list(tables)
    definitions = [(term, rendering.parse_markup(text)) for term, text in _HANDBOOK_TERMS]
    families_by_method: dict[tuple[str, str, str], dict[str, None]] = {}
    for column in (column for table in tables for column in table.spec.computed_columns):
        for method in column.methods:
            key = (method.title, method.definition, method.reference)
            families_by_method.setdefault(key, {})[column.function.family_name] = None
    for (method_title, definition, reference), families in families_by_method.items():
        subjects = "; ".join(FAMILIES[name].title for name in families)
        text = rendering.parse_markup(f"({subjects}.) {definition} See {reference}.")
        definitions.append((str(capitalize_text(method_title)), text))
    sheets = (rendering.apply_options(build_sheet(table), RenderOptions()) for table in tables)
    return rendering.render_handbook(sheets, rendering.parse_markup(title), definitions)


def _write_flat(
    table: PrintableTable,
    destination: str | PathLike[str] | BinaryIO,
    format: str,
    options: RenderOptions,
) -> None:
    from countlimits.tables.layout.flat import FlatTable  # It imports pyarrow.

    rendering.check_cell_count(len(table) * len(table.columns))
    flat = FlatTable(table.name, table.to_arrow())
    rendering.write_output(
        destination,
        format,
        options,
        build_sheet=lambda: flat.build_sheet(options, has_constant_keys=format != "sty"),
        build_dataset=flat.build_dataset,
    )


def _get_label(spec: Spec, layout: Layout) -> str:
    return layout.label or (f"tab:{spec.name}" if spec.name else "")


def _build_pivoted_sheet(table: PrintableTable, layout: Layout, cell_ids: bool = False) -> Sheet:
    spec = table.spec
    rendering.check_cell_count(spec.row_count * len(spec.values))
    sheet = Pivot(spec, layout, table.values).build_sheet(cell_ids)
    return replace(sheet, label=_get_label(spec, layout))


def _build_keyed_sheet(table: PrintableTable, layout: Layout) -> Sheet:
    spec = table.spec
    rendering.check_cell_count(spec.row_count * (len(spec.axes) + len(spec.values)))
    return replace(build_keyed_sheet(spec, layout, table.values), label=_get_label(spec, layout))


def _build_dataset(table: PrintableTable, layout: Layout) -> Dataset:
    spec = table.spec
    rendering.check_cell_count(spec.row_count * (len(spec.axes) + len(spec.values)))
    # These formats hold every value column, so the text describes them all.
    numeric = (name for name, column in spec.values.items() if not isinstance(column, LabelColumn))
    dataset = build_dataset(spec, replace(layout, values=tuple(numeric)), table.to_arrow())
    return replace(dataset, label=_get_label(spec, layout))
