"""Write a set of tables in every reference format, without replacing a user's files."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from countlimits._io.formats import FORMATS
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.tables.building.manifest import install_files
from countlimits.tables.layout import render_handbook
from countlimits.tables.site import render_site
from countlimits.tables.table import Table

__all__ = ["build_tables"]

_HANDBOOK_STEM = "handbook"
_TABLE_FORMATS = ("parquet", "csv", "latex")


def build_tables(tables: Sequence[Table], output_directory: Path) -> None:
    """Write each table's files, the site and the handbook. After an error, none is written."""
    for table in tables:
        if table.name.lower() == _HANDBOOK_STEM:
            raise ValueError(
                f"A table can't be named {table.name!r}. Set another name in its spec."
            )
    # This also checks that the names are distinct, and valid as file names.
    files = {name: page.encode() for name, page in render_site(tables).items()}
    for table in tables:
        for format in _TABLE_FORMATS:
            stream = BytesIO()
            table.write(stream, format=format)
            files[table.name + FORMATS[format].suffixes[0]] = stream.getvalue()
    files[f"{_HANDBOOK_STEM}.tex"] = render_handbook(tables).encode()
    for source in (table.path for table in tables if table.path):
        for name in files:
            check_output_is_not_input(output_directory / name, input=source)
    install_files(files, output_directory)
