"""Tables as HTML, with formulas as MathML. A page needs no script, font or network."""

from functools import lru_cache
from typing import NamedTuple
from xml.etree.ElementTree import tostring

from markupsafe import Markup, escape

from countlimits.rendering.columns import (
    Padding,
    Panel,
    RoundedCell,
    RoundedColumn,
    build_group_rows,
    round_panels,
)
from countlimits.rendering.formula import parse_formula, to_plain_text
from countlimits.rendering.markup import (
    DisplayMath,
    Math,
    Text,
    TextPiece,
    extract_first_sentence,
    split_text,
)
from countlimits.rendering.model import Sheet
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.rounding import RoundedNumber
from countlimits.rendering.templating import render_template

__all__ = ["HtmlPanel", "build_html_panels", "render_html", "render_html_text"]

_MISSING_MARK = '<span role="img" aria-label="missing">…</span>'


class HtmlHeader(NamedTuple):
    """A header over `width` columns."""

    text: Markup
    width: int = 1
    unit: Markup = Markup()
    classes: str = ""


class HtmlRow(NamedTuple):
    """A row of the body."""

    cells: Markup
    """Its ``th`` and ``td`` elements."""
    section: Markup
    gap: bool


class HtmlPanel(NamedTuple):
    """A template's view of one panel of a table."""

    heading: Markup
    name: str
    """The heading, or else the first sentence of the caption, as plain text."""
    groups: list[list[HtmlHeader]]
    headers: list[HtmlHeader]
    rows: list[HtmlRow]


def render_html(sheet: Sheet, options: RenderOptions) -> str:
    """Render a table as a fragment that carries its own style, or as a page."""
    fragment = render_template(
        "table.html.j2",
        options.template,
        caption=render_html_text(sheet.caption),
        label=sheet.label,
        notes=[*map(render_html_text, sheet.notes)],
        parts=build_html_panels(sheet),
        standalone=options.standalone,
    )
    if not options.standalone or (options.template and "<html" in fragment.lower()):
        return fragment
    title = to_plain_text(extract_first_sentence(sheet.caption)) or "Table"
    return render_template("document.html.j2", title=title, table=Markup(fragment))


def render_html_text(text: Text, *, display: bool = False) -> Markup:
    """Convert a text to HTML.

    Parameters
    ----------
    text : Text
        The text.
    display : bool, default False
        Whether each `DisplayMath` gets a line of its own.

    Returns
    -------
    markupsafe.Markup
        The escaped text, with MathML for its formulas.
    """
    return Markup().join(_render_piece(piece, display) for piece in split_text(text))


def build_html_panels(sheet: Sheet) -> list[HtmlPanel]:
    """Round and escape a table for an HTML template.

    Parameters
    ----------
    sheet : Sheet
        The table.

    Returns
    -------
    list of HtmlPanel
        One argument for each call of the macro `grid` in ``grid.html.j2``.
    """
    return [_build_panel(sheet, panel) for panel in round_panels(sheet)]


def _render_piece(piece: TextPiece, display: bool) -> str:
    if isinstance(piece, Math):
        return _render_formula(piece.tex, display and isinstance(piece, DisplayMath))
    return to_plain_text(piece)


@lru_cache(maxsize=1024)
def _render_formula(tex: str, display: bool) -> Markup:
    root = parse_formula(tex, display)
    mathml = Markup("".join(tostring(e, "unicode", short_empty_elements=False) for e in root))
    if not display:
        return Markup("<math>{}</math>").format(mathml)
    alternative = to_plain_text(Math(tex))
    return Markup('<math display="block" alttext="{}">{}</math>').format(alternative, mathml)


def _build_panel(sheet: Sheet, panel: Panel) -> HtmlPanel:
    groups = [column.source.groups for column in panel.columns]
    classes = []
    for index, column in enumerate(panel.columns):
        names: list[str] = [] if column.alignment == "point" else [column.alignment]
        if any(len(padding.right) > 1 for padding in column.paddings.values()):
            names.append("padded")  # Its cells do not end below a header that is flush right.
        if index == 0 and sheet.stub_count:
            names.append("stub")
        if index > 0 and groups[index] != groups[index - 1]:
            names.append("first")
        classes.append(" ".join(names))
    body = [
        _format_cells(
            column, classes[index].replace("padded", "").strip(), is_stub=index < sheet.stub_count
        )
        for index, column in enumerate(panel.columns)
    ]
    sections = {index: render_html_text(heading) for index, heading in sheet.sections.items()}
    no_section = Markup()
    return HtmlPanel(
        render_html_text(panel.heading),
        to_plain_text(panel.heading or extract_first_sentence(sheet.caption)),
        [
            [
                HtmlHeader(render_html_text(text), count, classes=classes[start])
                for text, start, count in row
            ]
            for row in build_group_rows(groups)
        ],
        [
            HtmlHeader(render_html_text(c.source.header), 1, render_html_text(c.unit), class_names)
            for c, class_names in zip(panel.columns, classes, strict=True)
        ],
        [
            HtmlRow(Markup("".join(cells)), sections.get(i, no_section), i in sheet.gap_rows)
            for i, cells in enumerate(zip(*body, strict=True))
        ],
    )


def _format_cells(column: RoundedColumn, classes: str, is_stub: bool) -> list[str]:
    """Return each cell's element. A template's loop over cells is several times slower."""
    start_tag, end_tag = ('<th scope="row"', "</th>") if is_stub else ("<td", "</td>")
    if classes:
        start_tag += f' class="{classes}"'

    def format_padding(padding: Padding) -> tuple[str, str]:
        if not padding.right:
            return ">", end_tag
        digit_widths = len(padding.right) - 0.5 * padding.right.count(".")
        return f' style="--padding:{digit_widths:g}">', end_tag

    cells = column.format_cells(_format_cell, format_padding)
    if column.source.cell_ids is None:
        return [start_tag + cell for cell in cells]
    return [
        start_tag + ("" if cell_id is None else f' data-key="{cell_id:d}"') + cell
        for cell_id, cell in zip(column.source.cell_ids, cells, strict=True)
    ]


def _format_cell(cell: RoundedCell) -> str:
    if not isinstance(cell, RoundedNumber):
        return _MISSING_MARK if cell is None else str(render_html_text(cell))
    html = cell.digits
    if cell.ends:
        html += f" ({cell.range_separator.join(cell.ends)})"
    elif len(cell.errors) == 2:
        html += f"<span class=errors><sup>{cell.errors[0]}</sup><sub>{cell.errors[1]}</sub></span>"
    elif cell.errors:
        html += f" ± {cell.errors[0]}"
        html = f"({html})" if cell.exponent else html
    if cell.exponent:
        html += f" × 10<sup>{cell.exponent}</sup>"
    return f"{cell.relation and escape(cell.relation)}{html.replace('-', '−')}"
