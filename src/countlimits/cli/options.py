"""Options that several commands share."""

import argparse
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from countlimits._core.confidence import Confidence, parse_fraction

__all__ = [
    "CONFIDENCE_HELP",
    "CommandParser",
    "add_confidence_options",
    "add_json_option",
    "add_output_options",
    "add_table_argument",
    "format_flag",
    "get_confidence",
    "get_output_format",
    "get_render_options",
    "parse_assignment",
    "parse_float",
    "parse_number",
    "rewrite_keywords_as_flags",
]

CONFIDENCE_HELP = {
    "level": "confidence level, such as 0.9 or 90%%",
    "alpha": "1 - level, such as 0.1 or 1e-7",
    "sigma": "confidence in Gaussian standard deviations",
}
"""The help text of each confidence option."""


class CommandParser(argparse.ArgumentParser):
    """A parser with short errors, which reads negative numbers as values."""

    def __init__(self, **settings: Any) -> None:
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(formatter_class=formatter, suggest_on_error=True, **settings)
        # Otherwise -1e-3 and -3:3:0.1 are parsed as options.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)", re.IGNORECASE)

    def add_argument(self, *names: str, **settings: Any) -> argparse.Action:
        """Add an argument through its default group, which creates no help formatter.

        The formatter's imports take a sixth of a scalar command's time in Python 3.14.
        """
        group = self._optionals if names[0].startswith("-") else self._positionals
        return group.add_argument(*names, **settings)

    def error(self, message: str) -> NoReturn:
        """Exit with the message and a pointer to --help, in place of the whole usage."""
        self.exit(2, f"{self.prog}: {message}\nSee '{self.prog} --help'.\n")


def format_flag(name: str) -> str:
    """Return the option for an argument or a column: `--n-obs` for `n_obs`."""
    return "--" + name.replace("_", "-")


@contextmanager
def rewrite_keywords_as_flags(keywords: Iterable[str]) -> Iterator[None]:
    """Rewrite these keywords in a ValueError's message: level=0.95 becomes --level 0.95."""
    try:
        yield
    except ValueError as error:
        message = str(error)
        for name in keywords:
            message = re.sub(rf"(?<![\w'/]){name}=", f"{format_flag(name)} ", message)
        raise ValueError(message) from None


def parse_float(text: str) -> float:
    """Parse a number, but not a percentage, as an argparse `type`."""
    try:
        return float(text)
    except ValueError:
        advice = " Give an absolute value, not a percentage." if text.endswith("%") else ""
        raise argparse.ArgumentTypeError(f"{text!r} is not a number.{advice}") from None


def parse_number(text: str) -> float:
    """Parse a number or a percentage, as an argparse `type`."""
    try:
        return parse_fraction(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_confidence_options(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    """Add `--level`, `--alpha` and `--sigma`, of which at most one may be given."""
    group = parser.add_mutually_exclusive_group(required=required)
    for kind, description in CONFIDENCE_HELP.items():
        parse = parse_float if kind == "sigma" else parse_number
        group.add_argument(format_flag(kind), type=parse, help=description)


def get_confidence(args: argparse.Namespace, default_sigma: float | None = None) -> Confidence:
    """Return the confidence that the options of `add_confidence_options` gave."""
    return Confidence.from_keywords(args.level, args.alpha, args.sigma, default_sigma)


def add_json_option(parser: argparse.ArgumentParser) -> None:
    """Add `--json`."""
    parser.add_argument("--json", action="store_true", help="print JSON, at full precision")


def add_table_argument(parser: argparse.ArgumentParser, **settings: Any) -> None:
    """Add the positional argument that `tables.load` takes."""
    description = "a bundled table's name, a TOML spec, a Parquet file or directory, or a CSV file"
    parser.add_argument("table", metavar="TABLE", help=description, **settings)


def add_output_options(parser: argparse.ArgumentParser, other_outputs: str = "") -> None:
    """Add the options for a table's path, format and appearance.

    `other_outputs` continues the list of suffixes in the help of `--output`.
    """
    from countlimits._io.formats import FORMATS, list_suffixes
    from countlimits.rendering import ERROR_FORMATS, STYLES

    format_names = [name for name, format in FORMATS.items() if format.kind != "astronomical"]
    suffixes = ", ".join(list_suffixes(format_names))
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        type=_parse_output_path,
        metavar="PATH",
        help=f"a file ending in {suffixes}{other_outputs} (default: print it)",
    )
    add(
        "--format",
        type=str.lower,
        metavar="NAME",
        help=f"overrides the suffix: {', '.join(format_names)}",
    )
    add("--style", type=str.lower, choices=STYLES, metavar="NAME", help="for LaTeX: %(choices)s")
    add(
        "--error-format",
        type=str.lower,
        choices=ERROR_FORMATS,
        help="how error bars are printed; interval gives 200 (118–317)",
    )
    add("--standalone", action="store_true", help="a complete document, not a fragment")
    add("--template", metavar="FILE", help="your own Jinja2 template")

    add = parser.add_argument_group(
        r"text of the table, in which \(...\) is mathematics"
    ).add_argument
    add("--caption", metavar="TEXT", help="replaces the generated caption")
    add("--label", metavar="TEXT", help=r"the name for \ref")
    add("--note", dest="notes", action="append", metavar="TEXT", help="a note; repeatable")
    add(
        "--header",
        dest="headers",
        type=parse_assignment,
        action="append",
        metavar="COLUMN=TEXT",
        help="a column's header; repeatable",
    )
    add(
        "--decimals",
        type=_parse_decimals,
        action="append",
        metavar="[COLUMN=]N",
        help="decimal places of all values, or of one column; repeatable",
    )
    add("--raw-latex", action="store_true", help=r"pass this text to LaTeX as it is, for \citep")


def _parse_output_path(path: str) -> str | None:
    if not path:  # probably an unset shell variable
        raise argparse.ArgumentTypeError("the path is empty")
    return None if path == "-" else path


def parse_assignment(text: str) -> tuple[str, str]:
    """Split "COLUMN=TEXT" at its first equals sign."""
    name, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} must be a column's name, then =, then the text")
    return name, value


def _parse_decimals(text: str) -> tuple[str, int]:
    column, _, digits = text.rpartition("=")
    if not digits.isdecimal():
        raise argparse.ArgumentTypeError(f"{digits!r} is not a number of decimal places")
    return column, int(digits)


def get_render_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords for a table's `write`, from the `add_output_options` that were given.

    `notes` is a list and `headers` a dict. `decimals` is an int, or a dict keyed by column.
    """
    names = (
        "style",
        "standalone",
        "template",
        "caption",
        "label",
        "notes",
        "raw_latex",
        "error_format",
    )
    keywords = {name: value for name in names if (value := getattr(args, name))}
    if args.headers:
        keywords["headers"] = dict(args.headers)
    if decimals := dict(args.decimals or ()):
        if "" in decimals and len(decimals) > 1:
            raise ValueError("Give --decimals either as N or as COLUMN=N, not both.")
        keywords["decimals"] = decimals.get("", decimals)
    return keywords


def get_output_format(args: argparse.Namespace) -> str | None:
    """Return the format that the options select, or None if the suffix of `--output` decides."""
    format: str | None = args.format
    if format or args.output:
        return format
    return "latex" if args.style or args.standalone or args.template or args.raw_latex else "text"
