"""Many tables as one LaTeX document, with a contents list and the definitions."""

from collections.abc import Iterable, Sequence
from itertools import count

from countlimits.rendering.markup import Text
from countlimits.rendering.model import Sheet
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.templating import render_template
from countlimits.rendering.writers.latex import render_fragment
from countlimits.rendering.writers.latex_escape import escape_latex

__all__ = ["render_handbook"]


def render_handbook(
    sheets: Iterable[Sheet], title: Text, definitions: Sequence[tuple[Text, Text]] = ()
) -> str:
    """Render tables as one LaTeX document, which needs no other file.

    Parameters
    ----------
    sheets : iterable of Sheet
        The tables. Those with no `number` are numbered from 1.
    title : Text
        The document's title.
    definitions : sequence of (Text, Text), optional
        Terms with their definitions, which follow the contents list.

    Returns
    -------
    str
        The document. Its contents list needs two runs of LaTeX.
    """
    numbers = count(1)
    options = RenderOptions(standalone=True)
    return render_template(
        "handbook.tex.j2",
        style=options.style,
        title=escape_latex(title),
        definitions=[(escape_latex(term), escape_latex(text)) for term, text in definitions],
        tables=[
            (escape_latex(sheet.number or str(next(numbers))), render_fragment(sheet, options))
            for sheet in sheets
        ],
    )
