"""Look up one cell of a table. After the table, give each of its axes as an option.

Any of --level, --alpha and --sigma selects on a confidence axis. Nothing is interpolated: off the
grid, the value is computed by the table's own method.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from countlimits._core.bounds import EMPTY_INTERVAL_NOTE
from countlimits._core.confidence import Confidence
from countlimits.cli import options, report

if TYPE_CHECKING:
    from countlimits.tables import Table
    from countlimits.tables.spec import ComputedColumn

__all__ = ["EXAMPLES", "add_arguments", "run"]

EXAMPLES = """
countlimits lookup A.5 --n-obs 0 --sigma 1
countlimits lookup A.2 --z 1.96
countlimits lookup feldman-cousins --n-obs 3 --background 2.5 --level 90% --strict --json
countlimits lookup kbn --help
"""

_CSV_OPTIONS = {
    "delimiter": "the character between a CSV file's cells (default: detect it)",
    "decimal": "a CSV file's decimal mark, if its numbers are ambiguous",
    "encoding": "a CSV file's encoding (default: UTF-8)",
}
_KEY_PREFIX = "key:"  # keeps the table's columns apart from the command's own options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    options.add_table_argument(parser)
    parser.add_argument("keys", nargs=argparse.REMAINDER, help="--AXIS VALUE, for each axis")
    _add_switches(parser)
    _add_csv_options(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    from countlimits import tables

    # These may follow the table, but are needed before its columns are known.
    csv_parser = options.CommandParser(
        prog="countlimits lookup", add_help=False, allow_abbrev=False
    )
    _add_csv_options(csv_parser)
    args.keys = csv_parser.parse_known_args(args.keys, args)[1]
    with options.rewrite_keywords_as_flags(_CSV_OPTIONS):
        table = tables.load(args.table, **{name: getattr(args, name) for name in _CSV_OPTIONS})
    keys = _parse_keys(table, args)
    row = table.lookup(strict=args.strict, **keys)._asdict()
    columns = {
        column.name: column.select_method(keys["method"]) if column.axis_methods else column
        for column in (table.spec.computed_columns if table.has_spec else ())
    }
    if args.json:
        fields: dict[str, Any] = table.spec.summary if table.has_spec else {"method": None}
        if table.has_spec and table.spec.method_choices:
            sides = {column.sides for column in columns.values()} - {0}
            fields["sides"] = sides.pop() if len(sides) == 1 else None
        report.print_json(row | {k: v for k, v in (fields | keys).items() if k not in row})
        return
    texts = {name: _format_value(value, columns.get(name)) for name, value in row.items()}
    notes = {name: _describe_column(column, keys) for name, column in columns.items()}
    width = max(map(len, texts.values()))
    lines = [(name, f"{texts[name]:{width}}  {notes.get(name, '')}".rstrip()) for name in row]
    if any(c.method and c.method.may_be_empty and row[name] < 0 for name, c in columns.items()):
        lines.append(("note", EMPTY_INTERVAL_NOTE))
    report.print_report(f"Table {table.name}, at {report.format_arguments(keys)}", lines)


def _add_switches(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--strict", action="store_true", help="refuse a key that is off the grid")
    options.add_json_option(parser)


def _add_csv_options(parser: argparse.ArgumentParser) -> None:
    for name, description in _CSV_OPTIONS.items():
        parser.add_argument(options.format_flag(name), metavar="TEXT", help=description)


def _parse_keys(table: Table, args: argparse.Namespace) -> dict[str, Any]:
    """Parse the options that follow the table, now that its columns are known."""
    from countlimits.tables.lookup import simplify_column_names

    spec = table.spec if table.has_spec else None
    names = list(spec.axes) if spec else simplify_column_names(table.columns)
    columns = dict(zip(names, spec.axes if spec else table.columns, strict=True))
    if spec.confidence_axis if spec else options.CONFIDENCE_HELP.keys() & names:
        names += [kind for kind in options.CONFIDENCE_HELP if kind not in names]
    parser = options.CommandParser(
        prog=f"countlimits lookup {args.table}".replace("%", "%%"), conflict_handler="resolve"
    )
    destinations = {}
    for name in names:
        column = columns.get(name, name)
        spellings = (flag for x in (name, column) for flag in (options.format_flag(x), f"--{x}"))
        is_text = column in table.text_columns
        destinations[column] = parser.add_argument(
            *dict.fromkeys(spellings),
            type=str if is_text else _select_number_parser(table, column),
            dest=_KEY_PREFIX + column,
            metavar="TEXT" if is_text else "X",
        ).dest
    _add_switches(parser)
    parsed = vars(parser.parse_args(args.keys, args))
    keys = {name: parsed[dest] for name, dest in destinations.items() if parsed[dest] is not None}
    # An axis with one point may be omitted, but is still reported.
    for name, axis in spec.axes.items() if spec else ():
        is_replaced = name == table.spec.confidence_axis and keys.keys() & options.CONFIDENCE_HELP
        if axis.size == 1 and not is_replaced:
            keys.setdefault(
                name, axis.categories[0] if axis.categories else axis.get_values().item()
            )
    return keys


def _select_number_parser(table: Table, axis: str) -> Callable[[str], float]:
    """Accept a percentage unless the axis is an argument that is not a probability."""
    is_absolute = any(
        source == axis and column.function.get_domains()[argument].high > 1
        for column in (table.spec.computed_columns if table.has_spec else ())
        for argument, source in column.arguments.items()
    )
    return options.parse_float if is_absolute else options.parse_number


def _format_value(value: Any, column: ComputedColumn | None) -> str:
    if isinstance(value, float):
        return report.format_number(value, column.output if column else "")
    return "" if value is None else str(value)


def _describe_column(column: ComputedColumn, keys: Mapping[str, Any]) -> str:
    """Return a column's method, confidence and sidedness."""
    phrases = [report.format_method(column.method)] if column.method else []
    if kind := column.confidence_kind:
        value = column.arguments[kind]
        if isinstance(value, str):
            kind = next(name for name in (kind, *options.CONFIDENCE_HELP) if name in keys)
            value = keys[kind]
        phrases.append(Confidence(kind, value).describe(column.sides))
    elif "sides" in column.options:
        phrases.append("one-sided" if column.options["sides"] == 1 else "two-sided")
    return ", ".join(phrases)
