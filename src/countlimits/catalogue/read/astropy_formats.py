"""Read the text formats in astropy's registry, and convert astropy tables to Arrow."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from countlimits._core.optional_dependencies import import_optional
from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source, with_field_metadata
from countlimits.catalogue.read.conversion import convert_numpy_column
from countlimits.catalogue.read.identification import find_cds_readme

__all__ = [
    "ASCII_FORMATS",
    "convert_astropy_table",
    "convert_keywords",
    "read_ascii",
    "report_errors",
]

ASCII_FORMATS = ("ecsv", "mrt", "cds", "ipac", "sextractor", "daophot", "rdb")
"""The registry's names, without their prefix "ascii."."""

_COLUMN_KEYWORD = re.compile(
    r"""CHECKSUM | DATASUM
    | T(TYPE|FORM|UNIT|NULL|SCAL|ZERO|DISP|DIM|BCOL|[LD]M(IN|AX)|COMM|UCD|UTYP|DBIN|RPOS)\d+
    | T(C(TYP?|UNI?|RPX?|RVL?|DLT|DE|ROT|NAM?|RDE?|SYE?|ZPH?|PER|PR)|WCS)\d+[A-Z]?
    | T(PC?|CD?|P?V|P?S)\d+_\d+[A-Z]?
    | \d(CTYP?|CUNI?|CRPX?|CRVL?|CDLT|CDE|CROT|\dPC|\dCD)\d+[A-Z]?
    """,
    re.VERBOSE,
)
"""The FITS keywords that describe the input's bytes, or a column by its number."""

_HARMLESS_WARNINGS = {
    "AstropyDeprecationWarning",
    "DeprecationWarning",
    "InvalidEcsvDatatypeWarning",
    "ResourceWarning",
    "UnitParserWarning",
    "UnitsWarning",
    "VerifyWarning",
}
"""The warnings about metadata or about astropy itself, which change no cell."""

_HARMLESS_MESSAGE = re.compile(
    "reverting to String"  # An integer that is too long keeps its digits as text.
    "|contains NULL"  # The FITS reader masks these logical values.
    "|padding|non-ASCII characters|keyword is invalid|Unexpected bytes trailing END"
    "|may have been truncated"  # The FITS reader checks the length of the data.
    "|Invalid 'BLANK' keyword"
)


@contextmanager
def report_errors(path: Path, format_name: str) -> Iterator[None]:
    """Raise a ValueError for any failure of astropy, and any warning that may change a value."""
    import_optional("astropy.table", "astropy")
    prefix = f"{path} cannot be read as {format_name}"
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except Exception as error:  # Each of astropy's parsers fails in its own way.
            raise ValueError(f"{prefix}: {error}") from error
    for warning in caught:
        names = {category.__name__ for category in warning.category.__mro__}
        if not (names & _HARMLESS_WARNINGS or _HARMLESS_MESSAGE.search(str(warning.message))):
            raise ValueError(f"{prefix} without changing its values: {warning.message}")


def read_ascii(
    format_name: str, file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """Read a file in one of `ASCII_FORMATS`."""
    text = file.read_text(options.encoding)
    if format_name == "mrt" and file.path.name.startswith("ReadMe"):
        raise ValueError(f"{file.path} is a CDS ReadMe. Give one of the tables that it describes.")
    lines = text.split("\n")[:-1]
    readme = find_cds_readme(file.path) if format_name == "cds" else None
    with report_errors(file.path, format_name):
        from astropy.io import ascii

        keywords = {"readme": readme[0].read_text("latin-1")} if readme else {}
        reader = ascii.get_reader(
            ascii.core.FORMAT_CLASSES[format_name], fill_values=[("", "0")], **keywords
        )
        reader.data.table_name = readme and readme[1]
        is_cds = format_name in ("mrt", "cds")  # astropy reads a blank line as a row of nulls.
        table = reader.read([line for line in lines if line.strip() or not is_cds])
        if is_cds or format_name == "ipac":
            # A CDS table can have undescribed separators, such as "|" or ":".
            _check_alignment(reader, lines, r"\d" if is_cds else r"\S")
    source = convert_astropy_table(table, options.encoding, file.path)
    # IPAC and DAOPHOT keep each keyword as {"value": ..., "units": ...}.
    cards = source.keywords.get("keywords") if format_name in ("ipac", "daophot") else None
    values = {name: card["value"] for name, card in (cards or {}).items()}
    return [replace(source, inherited_keywords=values)]


def _check_alignment(reader: Any, lines: list[str], cell_character: str) -> None:
    """Refuse a cell that overflows its fixed-width column, which astropy truncates silently."""
    columns = reader.header.cols
    edges = {edge for column in columns for edge in (column.start - 1, column.end) if edge >= 0}
    edges -= {index for column in columns for index in range(column.start, column.end)}
    for line in reader.data.data_lines:
        if re.search(cell_character, "".join(line[edge : edge + 1] for edge in edges)):
            line_number = next(n for n, other in enumerate(lines, 1) if other.startswith(line))
            raise ValueError(
                f"line {line_number} has a cell that extends under a gap between the header's "
                "columns."
            )


def convert_astropy_table(table: Any, encoding: str | None, path: Path | None = None) -> Source:
    """Convert an astropy table, with its masks, units, descriptions and keywords."""
    from astropy.table import Table, represent_mixins_as_columns

    plain_table = Table(table, copy=False)
    for name, column in list(plain_table.columns.items()):
        if hasattr(column, "isot"):
            plain_table[name] = column.value  # A Time in its own format, not as two Julian dates.
    fields, arrays = [], []
    for name, column in represent_mixins_as_columns(plain_table).columns.items():
        arrays.append(convert_numpy_column(column.data, name, encoding))
        field = pa.field(name, arrays[-1].type)
        fields.append(with_field_metadata(field, str(column.unit or ""), column.description or ""))
    return Source(
        pa.Table.from_arrays(arrays, schema=pa.schema(fields)),
        path,
        keywords=convert_keywords(table.meta),
    )


def convert_keywords(keywords: Mapping[Any, Any]) -> dict[str, Any]:
    """Return keywords as JSON values, without those that would be wrong in an output file."""
    kept = {key: keywords[key] for key in keywords if not _COLUMN_KEYWORD.fullmatch(str(key))}
    return dict(json.loads(json.dumps(kept, skipkeys=True, default=_convert_keyword_value)))


def _convert_keyword_value(value: object) -> object:
    from astropy.io.fits import Undefined

    if isinstance(value, Undefined) or value is np.ma.masked:
        return None
    return value.item() if isinstance(value, np.generic) else str(value)
