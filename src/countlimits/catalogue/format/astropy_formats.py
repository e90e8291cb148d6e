"""Convert a catalogue to an astropy table, and write it as a FITS file or a VOTable."""

import io
import json
import textwrap
import warnings
from collections.abc import Mapping
from math import isfinite
from typing import Any

import numpy as np
import pyarrow as pa

from countlimits._core.optional_dependencies import import_optional
from countlimits.catalogue.read import get_field_metadata
from countlimits.rendering import append_comments, parse_astropy_unit, to_ascii, to_astropy_cells

__all__ = ["encode_astropy_table", "to_astropy_table"]

_COMMENTARY_KEYWORDS = ("COMMENTS", "COMMENT", "HISTORY")
_COMMENT_WIDTH = 72


def to_astropy_table(data: pa.Table, keywords: Mapping[str, Any]) -> Any:
    """Convert a result of `build_table`. Its notes become comments, and its nulls a mask."""
    module = import_optional("astropy.table", "astropy")
    notes = data.schema.metadata[b"notes"].decode().splitlines()
    table = module.Table(meta=append_comments(keywords, notes))
    for field, column in zip(data.schema, data.columns, strict=True):
        values = to_astropy_cells(column.combine_chunks())
        unit = get_field_metadata(field, "unit")
        column_class = module.MaskedColumn if np.ma.is_masked(values) else module.Column
        table[field.name] = column_class(
            values,
            unit=parse_astropy_unit(unit) if unit else None,
            description=get_field_metadata(field, "description") or None,
        )
    return table


def encode_astropy_table(table: Any, format: str) -> memoryview:
    """Return the bytes of a FITS file or a VOTable. `table` is modified."""
    for name in table.colnames:
        column = table[name]
        if column.dtype == object:  # an array of its own length in each cell
            for row, cell in enumerate(column):
                column[row] = cell.astype(_get_storable_type(cell), copy=False)
        table[name] = column.astype(_get_storable_type(column), copy=False)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # Both formats have short lists of units and of the characters in a name.
        warnings.simplefilter("ignore")
        if format == "fits":
            _prepare_for_fits(table)
            table.write(buffer, format=format)
        else:
            _build_votable(table).to_xml(buffer)
    return buffer.getbuffer()


def _get_storable_type(column: Any) -> Any:
    """Return a type that both formats have. astropy would write int8 to FITS as true and false."""
    if column.dtype.kind == "u":
        return str if np.ma.filled(column, 0).max(initial=0) >= 2**63 else np.int64
    return np.promote_types(column.dtype, np.int16) if column.dtype.kind in "if" else column.dtype


def _build_votable(table: Any) -> Any:
    """The comments become the description, and each other keyword an INFO element."""
    from astropy.io import votable

    keywords = dict(table.meta)
    table.meta = {"description": " ".join(keywords.pop("comments", ()))}
    document = votable.from_table(table)
    for index, (name, value) in enumerate(keywords.items()):
        text = "" if value is None else str(value)
        document.resources[0].infos.append(votable.tree.Info(f"keyword-{index}", name, text))
    return document


def _prepare_for_fits(table: Any) -> None:
    """FITS is ASCII, and marks a missing integer or boolean by a value that no other cell has."""
    table.meta = {to_ascii(name): _to_fits_value(name, value) for name, value in table.meta.items()}
    for name in table.colnames:
        column = table[name]
        column.description = column.description and to_ascii(column.description)
        column.unit = None if column.unit is None else _to_fits_unit(column.unit)
        cells = column.data.ravel().tolist() if column.dtype.kind == "U" else []
        for text in (name, str(column.unit), *cells):
            if text and not text.isascii():
                raise ValueError(
                    f"FITS holds only ASCII, but column {name!r} has {text!r}. Use ECSV or Parquet."
                )
        if column.dtype.kind in "bi" and np.ma.is_masked(column):
            table[name] = column.astype(np.int64)
            unused = np.setdiff1d(-1 - np.arange(column.size), table[name].data.compressed())
            table[name].fill_value = unused[-1]


def _to_fits_value(name: str, value: Any) -> Any:
    """Return a value that a header card can hold. astropy would drop any other."""
    if isinstance(value, list) and name.upper() in _COMMENTARY_KEYWORDS:
        # astropy would split a long line in the middle of a word.
        texts = (to_ascii(str(text)) for text in value)
        return [line for text in texts for line in _wrap_comment(text)]
    if isinstance(value, list | dict) or (isinstance(value, float) and not isfinite(value)):
        value = json.dumps(value, ensure_ascii=False)
    return to_ascii(value) if isinstance(value, str) else value


def _wrap_comment(text: str) -> list[str]:
    if len(text) <= _COMMENT_WIDTH:
        return [text]
    return textwrap.wrap(text, _COMMENT_WIDTH, break_on_hyphens=False)


def _to_fits_unit(unit: Any) -> Any:
    """A unit that the standard lacks, such as mag(AB), keeps its text. astropy would drop it."""
    from astropy.units import UnrecognizedUnit

    try:
        return UnrecognizedUnit(unit.to_string("fits"))
    except ValueError:
        return UnrecognizedUnit(str(unit))
