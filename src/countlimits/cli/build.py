"""Write tables as Parquet, CSV, LaTeX and HTML, with an index.html and a handbook.tex.

With no TABLE, it writes every bundled table. It replaces only files that an earlier build wrote and
that have not been edited since. If any other file is in the way, nothing is written.
"""

import argparse

from countlimits._io.atomic_write import expand_user

__all__ = ["EXAMPLES", "add_arguments", "run"]

EXAMPLES = """
countlimits build
countlimits build -o reference
countlimits build limits.toml thresholds.toml A.5 -o appendix
countlimits build limits.toml --bundled
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument(
        "tables",
        nargs="*",
        metavar="TABLE",
        help="a TOML spec, a bundled table's name, or a sweep's Parquet file or directory",
    )
    parser.add_argument("--bundled", action="store_true", help="add every bundled table")
    parser.add_argument(
        "-o",
        "--output",
        type=expand_user,
        default="tables",
        metavar="DIR",
        help="default: %(default)s",
    )


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from countlimits.tables import Table, load, names
    from countlimits.tables.building import build_tables
    from countlimits.tables.spec import load_bundled_spec

    tables = [load(source) for source in args.tables]
    if args.bundled or not tables:
        listed = {table.name for table in tables if table.path is None}
        tables += [Table(load_bundled_spec(name)) for name in names() if name not in listed]
    build_tables(tables, args.output)
    count = "1 table" if len(tables) == 1 else f"{len(tables)} tables"
    print(f"Wrote {count}. Open {args.output / 'index.html'} to browse them.")
