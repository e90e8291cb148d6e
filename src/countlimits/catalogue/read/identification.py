"""Identify the format of a file from its first bytes.

astropy's registry identifies its text formats by suffix alone, and takes longer to import than a
short CSV file takes to analyse. So the signatures are listed here.
"""

import re
from fnmatch import fnmatch
from pathlib import Path

from countlimits._io.formats import FORMATS
from countlimits._io.input_file import InputFile

__all__ = ["find_cds_readme", "identify_format"]

_HEAD_SIZE = 1 << 18
"""Enough for the header of an IPAC or a machine-readable table with a thousand columns."""

_SIGNATURES = {
    "fits": rb"SIMPLE  =",
    "parquet": rb"PAR1[^\s -~]",
    "arrow": rb"ARROW1\0|\xff\xff\xff\xff",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "votable": rb"\s*(?=<)(?s:.*?)<(\w+:)?VOTABLE\b",
    "ecsv": rb"# %ECSV",
    "mrt": rb"(?s:.*?)(?i:^Byte-by-byte Description of file).*\n-{6}",
    "ipac": rb"(\\.*\n| *\n)*+\|.*\| *\n((\|[ -]*(?i:[cdfilr][a-z]*)[ -]*)+\| *\n(\|.*\n){0,2})?+"
    rb"[^|\n]*$",
    "sextractor": rb"# +1 +\w.*\n(# +\d+ +\w.*\n)*+ *[-+.\d][^\s,;]* +[-+.\d]",
    "daophot": rb"#K +\w+ +=",
    "rdb": rb"(#.*\n)*+.*\t.*\n\d*[NS](\t\d*[NS])+$",
    "hepdata": rb"#: (table_doi|name):",
    "qdp": rb"(?i:\s*read [st]err)|\s*(!.*\n\s*)++[-+.\deE]+[ \t][^,;\n]*$",
    "json": rb'\s*(\[\s*([{\[]|\]\s*\Z)|\{\s*")',
}

_UNSUPPORTED_SIGNATURES = {
    "an HDF5 file": rb"\x89HDF",
    "a ROOT file": rb"root\0",
    "an SQLite database": rb"SQLite format 3",
    "an R data file": rb"RD[XA]\d\n|X\n\0\0\0",
    "a Stata file": rb"<stata_dta>",
    "a NumPy array": rb"\x93NUMPY",
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a tar archive": rb"(?s:.{257})ustar",
    "a 7z, RAR or .Z archive": rb"7z\xbc\xaf|Rar!\x1a|\x1f\x9d",
    "a web page": rb"(?i)\s*<(!doctype html|html)",
    "XML, but not a VOTable": rb"\s*<\?xml",
    "HEPData's YAML": rb"(#.*\n|---\n)*(in)?dependent_variables:",
    "a Git LFS pointer to the data": rb"version https://git-lfs",
}

_BINARY_CONTENT = rb"(?s:.{0,512}?)[\x01-\x08]"
"""Control characters that a table of text does not have."""

_CDS_FILE_NAMES = re.compile(r"^Byte-by-byte Description of file: *(.+)", re.I | re.M)


def identify_format(file: InputFile, encoding: str | None) -> str:
    """Return the name of a file's format, or raise a ValueError if it is not a supported one."""
    head = file.read_bytes(_HEAD_SIZE).removeprefix(b"\xef\xbb\xbf")
    head = head.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for name, signature in _SIGNATURES.items():
        if re.match(signature, head, re.MULTILINE):
            return name
    for description, signature in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head):
            raise ValueError(
                f"{file.path} is {description}. Save its table as CSV, Parquet or FITS."
            )
    suffixes = [suffix.lower() for suffix in file.path.suffixes]
    if encoding is None and re.match(_BINARY_CONTENT, head):
        for name in ("parquet", "fits"):
            if set(suffixes) & set(FORMATS[name].suffixes):
                return name  # Its reader reports the damage.
        raise ValueError(
            f"{file.path} is neither UTF-8 text nor in any binary format that can be read. "
            "For Excel's Unicode Text, give encoding='utf-16'."
        )
    if ".qdp" in suffixes:
        return "qdp"
    if {".json", ".jsonl"}.intersection(suffixes):
        return "json"  # Its reader reports the syntax error.
    # A ReadMe can describe "table*", which must not capture a CSV copy of that table.
    if {".csv", ".tsv"}.isdisjoint(suffixes) and find_cds_readme(file.path):
        return "cds"
    return "csv"


def find_cds_readme(path: Path) -> tuple[Path, str] | None:
    """Return the ReadMe beside a file that describes it, and the file's name in that ReadMe."""
    for readme in (path.with_name("ReadMe"), path.with_name("ReadMe.txt")):
        if readme.is_file():
            patterns = " ".join(_CDS_FILE_NAMES.findall(readme.read_text("latin-1")))
            for name in (path.name, path.stem):  # The stem is the name without ".gz".
                if any(fnmatch(name, pattern) for pattern in patterns.replace(",", " ").split()):
                    return readme, name
    return None
