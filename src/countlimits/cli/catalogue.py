"""Give every row of a catalogue its net counts, significance, error bar and upper limit.

A printed table shows the error bar for a detection and the limit otherwise, and its note states
every confidence and method. VALUE is the name of a column or of a header keyword, or one number
for all rows.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, NoReturn

from countlimits._io.formats import FORMATS
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.catalogue import Catalogue, Report, analyse, analyse_to_file
from countlimits.catalogue.format import STREAMED_FORMATS, infer_output_format
from countlimits.catalogue.options import list_flags, split_names
from countlimits.cli import options

__all__ = ["EXAMPLES", "add_analysis_options", "add_arguments", "run", "run_analysis"]

EXAMPLES = """
countlimits catalogue in.csv --n-obs counts --background bkg
countlimits catalogue in.csv --n-obs counts --background bkg --limit 90% --style aastex -o out.tex
countlimits catalogue in.fits --n-obs on --n-off off --ratio 0.2 --detect 5sigma -o out.parquet
countlimits catalogue in.csv --n-obs counts --background 0.3 --exposure time --exposure-unit s \\
    --psf-fraction 0.9 --flux-factor 1.2e-11 --flux-unit "erg cm-2 s-1" -o out.tex
countlimits catalogue regions.csv --n-obs n --background b --background-error db --limit 95% \\
    --limit-bands
countlimits catalogue areas.csv --n-obs cases --expected-counts expected --errors 95%
"""


def _reject_single_confidence(text: str) -> NoReturn:
    raise argparse.ArgumentTypeError(
        "a catalogue has three confidences: --limit, --errors and --detect, as in --limit 90%"
    )


def add_analysis_options(parser: argparse.ArgumentParser, require_counts: bool = True) -> None:
    """Add the input file, and a flag for each keyword of `analyse`."""
    parser.add_argument(
        "input", type=Path, help="CSV, Parquet, FITS, Excel, VOTable or another table"
    )
    parser.add_argument(
        "--n-obs",
        "--n-on",
        required=require_counts,
        metavar="COLUMN",
        help="counts, background included",
    )
    flags = list_flags()
    titles = dict.fromkeys(flag.group for flag in flags.values())
    groups = {title: parser.add_argument_group(title) for title in titles}
    for name, flag in flags.items():
        settings: dict[str, Any] = {"action": "store_true", "default": None}
        if flag.metavar:
            settings = {"type": flag.parse, "metavar": flag.metavar}
        help_text = flag.help.replace("%", "%%")
        groups[flag.group].add_argument(options.format_flag(name), help=help_text, **settings)
    groups[flags["input_format"].group].add_argument(
        "--unit",
        type=options.parse_assignment,
        action="append",
        metavar="COLUMN=UNIT",
        help="the unit of a column; repeatable",
    )
    for name in options.CONFIDENCE_HELP:
        parser.add_argument(
            options.format_flag(name),
            dest="single_confidence",
            type=_reject_single_confidence,
            help=argparse.SUPPRESS,
        )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's options."""
    add_analysis_options(parser)
    parser.add_argument(
        "--columns",
        type=split_names,
        metavar="A,B,...",
        help="columns to keep; the results follow if none is named",
    )
    parser.add_argument(
        "--progress",
        action=argparse.BooleanOptionalAction,
        help="a progress bar for CSV and Parquet output (default: on a terminal)",
    )
    options.add_output_options(parser, ", .fits, .vot")


def _get_keywords(args: argparse.Namespace) -> dict[str, Any]:
    keywords = {name: value for name in list_flags() if (value := getattr(args, name)) is not None}
    return {"n_obs": args.n_obs, "units": dict(args.unit or ()), **keywords}


def run_analysis(args: argparse.Namespace) -> Catalogue:
    """Return the catalogue that the options of `add_analysis_options` describe."""
    if args.output:
        check_output_is_not_input(args.output, input=args.input)
    with options.rewrite_keywords_as_flags(list_flags()):
        result: Catalogue = analyse(args.input, **_get_keywords(args))
    return result


def run(args: argparse.Namespace) -> None:
    """Analyse the catalogue, and print or write it."""
    destination = args.output or sys.stdout.buffer
    render_options = options.get_render_options(args)
    format = infer_output_format(destination, options.get_output_format(args), render_options)
    with options.rewrite_keywords_as_flags(list_flags()):
        if format in STREAMED_FORMATS:
            report = analyse_to_file(
                args.input,
                destination,
                format=format,
                columns=args.columns,
                progress=args.progress,
                **_get_keywords(args),
            )
        else:
            result = run_analysis(args)
            result.write(destination, format=format, columns=args.columns, **render_options)
            report = Report(result.summary(), result.notes)
    if args.output or FORMATS[format].kind != "printed":
        print(f"{report.summary}.", *report.notes, sep="\n", file=sys.stderr)
