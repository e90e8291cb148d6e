"""Read a FITS table, with its checksums verified and its null values masked.

References
----------
FITS Standard 4.0, sections 7.2 (ASCII tables) and 7.3 (binary tables).
"""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from countlimits._io.fits_integrity import find_damage
from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source
from countlimits.catalogue.read.astropy_formats import (
    convert_astropy_table,
    convert_keywords,
    report_errors,
)
from countlimits.catalogue.read.table_selection import TableEntry, select_table

__all__ = ["read_fits"]

_CARD_UNIT = re.compile(r"\[([a-zA-Z][^\]]*)\]")
_OGIP_TIME_KEYWORDS = ("EXPOSURE", "LIVETIME", "ONTIME")
"""The OGIP formats define these to be in seconds."""

_ASTROPY_UNSIGNED_NULLS = (999_999, 999_999 % 2**16)
"""astropy's default fill values, which it writes to TNULL without subtracting TZERO."""


def read_fits(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """Read the table that `options.hdu` names, or else the one that has the columns."""
    content = file.read_bytes()
    with report_errors(file.path, "FITS"):
        from astropy.io import fits

        hdus = fits.open(io.BytesIO(content), lazy_load_hdus=False)
        entries = [
            TableEntry(number, hdu.name, [str(name) for name in hdu.header["TTYPE*"].values()])
            for number, hdu in enumerate(hdus)
            if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        ]
    if not entries and any(hdu.size for hdu in hdus):
        raise ValueError(f"{file.path} is a FITS image, not a table. Use `countlimits map` for it.")
    hdu = hdus[select_table(file.path, entries, required_columns, "hdu", options.hdu)]
    with report_errors(file.path, "FITS"):
        if damage := find_damage(hdu, io.BytesIO(content)):
            raise ValueError(damage)
        table = _read_table(hdu)
        is_primary_damaged = find_damage(hdus[0], io.BytesIO(content))
        primary_cards = [] if is_primary_damaged else _get_cards(hdus[0].header)
        cards = [*primary_cards, *_get_cards(hdu.header)]
    units = {}
    is_ogip = str(hdu.header.get("HDUCLASS")).upper() == "OGIP"
    for keyword, _, comment in cards:
        default_unit = "s" if is_ogip and keyword in _OGIP_TIME_KEYWORDS else ""
        units[keyword] = match[1] if (match := _CARD_UNIT.match(comment)) else default_unit
    source = convert_astropy_table(table, options.encoding, file.path)
    inherited_keywords = convert_keywords({keyword: value for keyword, value, _ in primary_cards})
    return [replace(source, inherited_keywords=inherited_keywords, keyword_units=units)]


def _get_cards(header: Any) -> list[tuple[str, Any, str]]:
    """Return the keyword, value and comment of each card, after repairing malformed ones."""
    for card in header.cards:
        card.verify("silentfix+ignore")
    return [tuple(card) for card in header.cards]


def _read_table(hdu: Any) -> Any:
    """Return an HDU as an astropy table, with TNULL applied to the stored values."""
    from astropy.io import fits
    from astropy.table import MaskedColumn, Table

    header = hdu.header
    _get_cards(header)
    is_ascii = isinstance(hdu, fits.TableHDU)
    nulls, scalings = {}, {}
    for number in range(1, header["TFIELDS"] + 1):
        # astropy compares TNULL with scaled values, and scales unsigned integers as integers.
        nulls[number] = (
            header.get(f"TNULL{number}") if is_ascii else header.pop(f"TNULL{number}", None)
        )
        is_scaled = header.get(f"TSCAL{number}", 1) != 1
        if is_scaled and not (is_ascii or re.search("[PQ]", header[f"TFORM{number}"])):
            scalings[number] = header.pop(f"TSCAL{number}"), header.pop(f"TZERO{number}", 0)

    stored = hdu.data.view(np.ndarray)
    masks = {}
    for (number, null), column, field in zip(
        nulls.items(), hdu.columns, stored.dtype.names, strict=True
    ):
        values = hdu.data.field(number - 1)
        if is_ascii:
            # astropy reads a blank integer as 0, and fails on a TNULL once the cells are parsed.
            null_text = str(null or "").strip().encode()
            masks[number] = np.isin(np.strings.strip(stored[field]), [b"", null_text])
            column.null = None
        elif (mask := _find_nulls(stored[field], values, null)) is not None:
            masks[number] = mask

    table = Table.read(hdu, unit_parse_strict="silent")
    for number, column in enumerate(hdu.columns, 1):
        if column.name not in table.colnames or not isinstance(table[column.name], np.ndarray):
            continue  # It is part of an object such as a SkyCoord.
        values = table[column.name]
        if values.dtype == object and nulls[number] is not None:
            null = nulls[number] * (column.bscale or 1) + (column.bzero or 0)
            for row, cell in enumerate(values):
                values[row] = np.ma.masked_equal(cell, null)
        if number in scalings:
            scale, zero = scalings[number]
            values = values.astype(np.float64) * scale + zero
        if number in masks:
            values = MaskedColumn(values, mask=masks[number] | np.ma.getmaskarray(values))
        values.info.description = values.info.description or header.get(f"TCOMM{number}")
        table.replace_column(column.name, values, copy=False)
    return table


def _find_nulls(stored: NDArray[Any], values: NDArray[Any], null: Any) -> NDArray[np.bool_] | None:
    """Return the mask of a binary table's column, from its stored and its scaled values."""
    if values.dtype == object or (values.dtype == bool and stored.dtype != np.int8):
        return None  # Variable-length cells are masked one by one, and bits have no null.
    if values.dtype == bool:
        mask = stored == 0
    elif stored.dtype.kind in "iuf" and re.fullmatch(r"\s*[+-]?\d+(\.\d*)?\s*", str(null)):
        null = null if isinstance(null, int) else float(null)
        is_unsigned = values.dtype.kind == "u" and stored.dtype.kind == "i"
        if is_unsigned and (null in _ASTROPY_UNSIGNED_NULLS or null > np.iinfo(stored.dtype).max):
            return np.asarray((values == null) | (stored == null).reshape(values.shape))
        mask = stored == null
    else:
        return None
    # TDIM can describe fewer elements than are stored.
    cell_size = int(np.prod(values.shape[1:]))
    mask = mask.reshape(len(mask), int(np.prod(mask.shape[1:])))[:, :cell_size]
    return np.asarray(mask.reshape(values.shape))
