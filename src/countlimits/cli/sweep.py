"""Compute a function at every combination of its arguments, and stream the rows to disk.

By default the columns are the lower and upper limits, each one-sided, of the family whose arguments
are given. POINTS is a number, a range START:STOP or START:STOP:STEP that includes both ends, or
several with commas between.

An output with no suffix is a directory of Parquet files. If that sweep is interrupted, the same
command finishes it.
"""

import argparse
from collections.abc import Iterable
from typing import Any

from countlimits import registry
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.cli import options
from countlimits.cli.table import write_table

__all__ = ["EXAMPLES", "add_arguments", "run"]

EXAMPLES = """
countlimits sweep --n-obs 0:199 --background 0:19.99:0.01 --sigma 1,2,3 -o grid.parquet
countlimits sweep --n-obs 0:20 --background 0,0.5 --level 90%,95% --method kbn -o kbn.tex
countlimits sweep --n-obs 0:10 --background 3 --level 90% --method cls,bayes,feldman-cousins
countlimits sweep --n-on 0:50 --n-off 0:100 --ratio 0.2 --function onoff.significance -o onoff.csv
countlimits sweep limits.toml -o grid/
"""

_KEYWORD_PREFIX = "keyword:"  # keeps the functions' keywords apart from the command's own options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments, with an option for every keyword in the registry."""
    parser.usage = "%(prog)s [SPEC] [--AXIS POINTS ...] [options] [-o PATH]"
    parser.allow_abbrev = False
    parser.add_argument("spec", nargs="?", metavar="SPEC", help="a TOML spec, in place of the axes")
    axes, columns = parser.add_argument_group("axes"), parser.add_argument_group("columns")
    functions = registry.FUNCTIONS.values()
    columns.add_argument(
        "--function",
        metavar="NAME",
        help=f"a family or a function: {', '.join([*registry.FAMILIES, *registry.FUNCTIONS])}",
    )
    methods = _join_distinct(name for function in functions for name in function.methods)
    columns.add_argument(
        "--method",
        action="append",
        metavar="NAMES",
        help=f"one of the function's methods, or several to compare them: {methods}",
    )
    columns.add_argument("--interval", action="store_true", help="the ends of a two-sided interval")
    options.add_output_options(parser, ", or a directory")
    parser.add_argument("--scheduler", metavar="ADDRESS", help="compute on this Dask cluster")
    _add_axis_options(axes)
    _add_function_options(columns)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from countlimits import tables
    from countlimits.tables.api import resolve_spec

    spec = None
    if args.spec:
        source = tables.load(args.spec)
        spec = source.spec
        if args.output:
            check_output_is_not_input(args.output, input=source.path)
    keywords = {
        name.removeprefix(_KEYWORD_PREFIX): value
        for name, value in vars(args).items()
        if name.startswith(_KEYWORD_PREFIX)
    }
    method = ",".join(args.method) if args.method else None
    spec, _ = resolve_spec(spec, keywords, args.function, method, args.interval)
    if args.output:
        render_options = options.get_render_options(args)
        tables.sweep(args.output, spec, format=args.format, client=args.scheduler, **render_options)
    elif args.scheduler:
        raise ValueError("--scheduler needs -o with a Parquet or CSV file, or a directory.")
    else:
        write_table(tables.Table(spec), args)


def _add_axis_options(group: Any) -> None:
    arguments: dict[str, list[registry.Argument]] = {}
    for function in registry.FUNCTIONS.values():
        for argument in function.arguments:
            arguments.setdefault(argument.name, []).append(argument)
    for name in {**arguments, **options.CONFIDENCE_HELP}:
        variants = arguments.get(name, [])
        descriptions = [argument.description.replace("%", "%%") for argument in variants]
        if name in options.CONFIDENCE_HELP:
            descriptions.insert(0, options.CONFIDENCE_HELP[name])
        short_flags = [argument.short_flag for argument in variants if argument.short_flag]
        group.add_argument(
            *short_flags[:1],
            options.format_flag(name),
            dest=_KEYWORD_PREFIX + name,
            action="append",
            metavar="POINTS",
            help=_join_distinct(descriptions, "; or "),
        )


def _add_function_options(group: Any) -> None:
    users: dict[str, list[registry.Function]] = {}
    for function in registry.FUNCTIONS.values():
        for name in function.options:
            users.setdefault(name, []).append(function)
    for name, functions in users.items():
        choices = list(dict.fromkeys(x for function in functions for x in function.options[name]))
        settings: dict[str, Any] = {"type": type(choices[0]), "choices": choices}
        if isinstance(choices[0], bool):
            settings = {"action": "store_const", "const": not choices[0]}
        group.add_argument(
            options.format_flag(name),
            dest=_KEYWORD_PREFIX + name,
            help=f"for {_join_distinct(function.name for function in functions)}",
            **settings,
        )


def _join_distinct(texts: Iterable[str], separator: str = ", ") -> str:
    return separator.join(dict.fromkeys(texts))
