"""Every output format, and the file suffixes that select it."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import PurePath
from typing import Literal, NamedTuple

__all__ = ["FORMATS", "Format", "get_format_names", "infer_format", "list_suffixes"]

type FormatKind = Literal["data", "printed", "machine-readable", "astronomical"]


class Format(NamedTuple):
    """A file format."""

    name: str
    kind: FormatKind
    suffixes: tuple[str, ...]
    """In lower case, the usual one first."""
    astropy_name: str | None = None
    """Its name in astropy's registry of readers and writers."""
    is_directory: bool = False
    """Whether it is a directory of files, which only its name selects."""
    is_text: bool = True
    """Whether it is one file of text."""


FORMATS = {
    format.name: format
    for format in (
        Format("parquet", "data", (".parquet", ".pq"), is_text=False),
        Format("csv", "data", (".csv",)),
        Format("latex", "printed", (".tex",)),
        Format("sty", "printed", (".sty",)),
        Format("typst", "printed", (".typ",)),
        Format("html", "printed", (".html", ".htm")),
        Format("markdown", "printed", (".md",)),
        Format("text", "printed", (".txt",)),
        Format("mrt", "machine-readable", (".mrt",), "ascii.mrt"),
        Format("ecsv", "machine-readable", (".ecsv",), "ascii.ecsv"),
        Format("excel", "machine-readable", (".xlsx",), is_text=False),
        Format("hepdata", "machine-readable", (), is_directory=True, is_text=False),
        Format("fits", "astronomical", (".fits", ".fit", ".fts"), "fits", is_text=False),
        Format("votable", "astronomical", (".vot", ".votable", ".xml"), "votable"),
    )
}


def get_format_names(*kinds: FormatKind) -> tuple[str, ...]:
    """Return the names of the formats of these kinds."""
    return tuple(name for name, format in FORMATS.items() if format.kind in kinds)


def list_suffixes(names: Collection[str]) -> list[str]:
    """Return the suffixes of the formats with these names."""
    return [suffix for name in names for suffix in FORMATS[name].suffixes]


def infer_format(path: str | PathLike[str], format: str | None, choices: Sequence[str]) -> str:
    """Return `format` if it is given, and otherwise the one of `choices` with the path's suffix."""
    if format is not None:
        if format not in choices:
            raise ValueError(f"There is no format {format!r}. Choose from {', '.join(choices)}.")
        return format
    suffix = PurePath(path).suffix.lower()
    for name in choices:
        if suffix in FORMATS[name].suffixes:
            return name
    suffixes = ", ".join(list_suffixes(choices))
    raise ValueError(f"Can't tell the format of {path}. End it in one of {suffixes}.")
