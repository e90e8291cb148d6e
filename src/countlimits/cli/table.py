"""Print a table, or write it in any format."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from countlimits._io.overwrite import check_output_is_not_input
from countlimits.cli import options

if TYPE_CHECKING:
    from countlimits.tables import Table

__all__ = ["EXAMPLES", "add_arguments", "run", "write_table"]

EXAMPLES = r"""
countlimits table --list
countlimits table 5.4
countlimits table A.5 -o a5.tex --style aastex --standalone
countlimits table A.5 -o a5.tex --caption 'Upper limits on \(\mu\).' --label tab:ul --decimals 3
countlimits table A.1 --format csv
countlimits table limits.toml -o limits.parquet
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_table_argument(parser, nargs="?")
    parser.add_argument("--list", action="store_true", help="list the bundled tables")
    options.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from countlimits import rendering, tables
    from countlimits.tables.spec import load_bundled_spec

    if args.list:
        names = tables.names()
        for name in names:
            title = rendering.parse_markup(load_bundled_spec(name).display_title)
            print(f"{name:{max(map(len, names))}}  {rendering.to_plain_text(title)}")
    elif args.table is None:
        raise ValueError("Name a table, or see which there are with --list.")
    else:
        table = tables.load(args.table)
        if args.output:
            check_output_is_not_input(args.output, input=table.path)
        write_table(table, args)


def write_table(table: Table, args: argparse.Namespace) -> None:
    """Write or print a table, as the options of `options.add_output_options` specify."""
    sys.stdout.flush()
    table.write(
        args.output or sys.stdout.buffer,
        format=options.get_output_format(args),
        **options.get_render_options(args),
    )
