"""Read a VOTable, and refuse any cell that astropy could read only by changing it."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from countlimits._io.input_file import InputFile
from countlimits._io.read_options import ReadOptions
from countlimits._io.source import Source
from countlimits._io.text.cells import is_missing
from countlimits.catalogue.read.astropy_formats import (
    convert_astropy_table,
    convert_keywords,
    report_errors,
)
from countlimits.catalogue.read.table_selection import TableEntry, select_table

__all__ = ["read_votable"]

_LOSSY_WARNINGS = {
    "E02",  # A vector has the wrong number of elements.
    "E25",  # Data without fields is ignored.
    "W18",  # The number of rows differs from the declared one.
    "W30",  # An invalid float is treated as empty.
    "W36",  # An invalid null value is replaced by 0.
    "W37",  # Data in an unsupported serialization is ignored.
    "W46",  # A string is truncated.
    "W51",  # An integer is clipped.
}

_OLD_VERSION = re.compile(rb"""(<(?:\w+:)?VOTABLE\b[^>]*?\sversion=["']v?1\.)[012]""")
_STRING_TAG = re.compile(rb"""<(FIELD|PARAM)\s[^>]*?\bdatatype=["'](char|unicodeChar)["'][^>]*>""")
_ARRAY_SIZE = re.compile(rb"""\barraysize=["']([^"']*)["']""")
_CELL_ERROR = re.compile(r".*\b(?:[WE]\d\d|\w+Error): (.*) \(in row (\d+), col (.*)\)")


def read_votable(
    file: InputFile, required_columns: Sequence[str], options: ReadOptions
) -> list[Source]:
    """Read the table that `options.hdu` names, or else the one that has the columns."""
    content = _relax_declarations(file.read_bytes())
    with report_errors(file.path, "a VOTable"):
        document = _parse_document(content)
    elements = list(document.iter_tables())
    entries = [
        TableEntry(number, element.name or "", [field.name for field in element.fields])
        for number, element in enumerate(elements, 1)
    ]
    element = elements[select_table(file.path, entries, required_columns, "hdu", options.hdu) - 1]
    with report_errors(file.path, "a VOTable"):
        table = element.to_table(use_names_over_ids=True)
    resources = [resource for resource in document.resources if element in resource.iter_tables()]
    scopes = [document, *resources, element]
    parameters = [item for scope in scopes for item in (*scope.infos, *scope.params)]
    return [
        replace(
            convert_astropy_table(table, options.encoding, file.path),
            inherited_keywords=convert_keywords({item.name: item.value for item in parameters}),
            keyword_units={item.name: str(item.unit or "") for item in parameters},
        )
    ]


def _relax_declarations(content: bytes) -> bytes:
    """Return the document with declarations under which astropy keeps more cells intact."""
    # An empty integer cell is null from version 1.3. astropy reads it as 0 in earlier versions.
    content = _OLD_VERSION.sub(rb"\g<1>3", content, count=1)
    is_binary = b"<TABLEDATA" not in content or b"<BINARY" in content

    # Archives often leave out or understate the length of a string, which only BINARY needs.
    def remove_length_limit(tag: re.Match[bytes]) -> bytes:
        is_string_array = b"x" in b"".join(_ARRAY_SIZE.findall(tag[0]))
        if is_string_array or (is_binary and tag[1] == b"FIELD"):
            return tag[0]
        return _ARRAY_SIZE.sub(b" ", tag[0]).replace(tag[1], tag[1] + b' arraysize="*"', 1)

    return _STRING_TAG.sub(remove_length_limit, content)


def _parse_document(content: bytes, **parser_options: int) -> Any:
    """Return astropy's VOTableFile, or raise a ValueError that names the first invalid cell."""
    from astropy.io import votable
    from astropy.io.votable.exceptions import conf

    with warnings.catch_warnings(action="always"), conf.set_temp("max_warnings", 2**31):
        warnings.showwarning = _raise_if_lossy
        try:
            return votable.parse(io.BytesIO(content), verify="warn", **parser_options)
        except Exception as error:
            if not (cell := _CELL_ERROR.search(str(error))):
                raise ValueError(str(error).removeprefix("None:")) from error
    if not parser_options:  # astropy numbers the rows within a chunk, so use a single one.
        return _parse_document(content, chunk_size=len(content))
    reason = re.sub(r"\.\s+Treating as empty\.$", "", cell[1])
    raise ValueError(
        f"row {int(cell[2]) + 1}, column {cell[3]}: {reason}. Correct the cell or its FIELD."
    )


def _raise_if_lossy(message: Warning | str, *_: Any, **__: Any) -> None:
    code, text = type(message).__name__, str(message)
    if code == "W30" and ((cell := text.split("'")[-2].strip()) == "-" or is_missing(cell)):
        return  # IRSA writes a null as "-".
    if code in _LOSSY_WARNINGS:
        raise ValueError(text)
