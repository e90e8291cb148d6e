"""ECSV, astropy's text format for a table with its metadata. No value is rounded."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from countlimits._core.optional_dependencies import import_optional
from countlimits.rendering.arrays import to_astropy_cells
from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.model import Dataset
from countlimits.rendering.options import RenderOptions
from countlimits.rendering.units import parse_astropy_unit

__all__ = ["append_comments", "render_ecsv"]


def render_ecsv(dataset: Dataset, options: RenderOptions) -> str:
    """Render a dataset as ECSV, with its notes as comments."""
    astropy_table = import_optional("astropy.table", "astropy")
    columns = []
    for name, values in zip(dataset.data.column_names, dataset.data.columns, strict=True):
        info = dataset.get_info(name)
        column = astropy_table.MaskedColumn(
            to_astropy_cells(values.combine_chunks()),
            name=name,
            unit=parse_astropy_unit(info.unit) if info.unit else None,
            description=to_plain_text(info.description) or None,
        )
        columns.append(column if column.mask.any() else column.filled())
    meta = dict(dataset.meta)
    if dataset.caption:
        meta["title"] = to_plain_text(dataset.caption)
    meta = append_comments(meta, [*map(to_plain_text, dataset.notes)])
    stream = io.StringIO()
    astropy_table.Table(columns, meta=meta).write(stream, format="ascii.ecsv")
    return _quote_leading_hashes(stream.getvalue().replace("\r\n", "\n"))


def append_comments(meta: Mapping[str, Any], notes: Sequence[str]) -> dict[str, Any]:
    """Add notes to the comments in an astropy table's metadata.

    Parameters
    ----------
    meta : mapping
        The metadata.
    notes : sequence of str
        The lines that follow any comments that it has.

    Returns
    -------
    dict
        A copy of `meta`.
    """
    existing = meta.get("comments") or []
    comments = [*map(str, existing if isinstance(existing, list) else [existing]), *notes]
    return {**meta, "comments": comments} if comments else dict(meta)


def _quote_leading_hashes(text: str) -> str:
    """Quote a first cell such as #1. astropy does not, and its row then reads as a comment."""
    _, header, rows = re.split(r"\A((?:#.*\n)*)", text, maxsplit=1)
    if "\n#" in rows:
        rows = re.sub(
            r'(?m)"[^"]*"|^(#\S*)', lambda cell: f'"{cell[1]}"' if cell[1] else cell[0], rows
        )
    return header + rows
