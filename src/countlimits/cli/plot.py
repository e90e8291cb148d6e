"""Draw a plot to a file. This needs matplotlib: pip install "countlimits[plot]"."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from countlimits import plots
from countlimits._core.optional_dependencies import import_optional
from countlimits._io.atomic_write import open_atomic
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.catalogue import Catalogue, analyse
from countlimits.catalogue.options import list_flags
from countlimits.catalogue.read import ReadOptions, read_source
from countlimits.cli import catalogue, options
from countlimits.plots.bands import get_band_column_names
from countlimits.plots.funnels import DEFAULT_CONTROL_LIMITS
from countlimits.plots.validation import validate_point_count
from countlimits.registry import FUNCTIONS

__all__ = ["EXAMPLES", "add_arguments", "run"]

EXAMPLES = r"""
countlimits plot limits --background 3 --level 90% -o limits.pdf
countlimits plot belt --background 3 --level 90% --method feldman-cousins,classical -o belt.pdf
countlimits plot coverage --signal 0:15 --sigma 1 --method cls,profile -o coverage.png
countlimits plot posterior 8 --background 3.5 --level 90% --method kbn -o posterior.svg
countlimits plot counts in.csv --n-obs counts --background bkg --x time --log-y -o counts.pdf
countlimits plot limit-band in.csv --n-obs counts --background bkg --limit 95% -o band.pdf
countlimits plot efficiency in.csv --n-obs passed --trials total --x pt -o efficiency.pdf
countlimits plot funnel in.csv --n-obs cases --expected-counts expected --names area -o funnel.pdf
"""

# Each comparison's summary, and the argument that gives its x axis.
_COMPARISONS = {
    "limits": ("upper limits against counts, by method", "n_obs"),
    "belt": ("the interval for each count", "n_obs"),
    "coverage": ("exact coverage against the true mean", "signal"),
}
_RANGE_HELP = {"n_obs": "counts, such as 0:20", "signal": "range of true means, such as 0:15"}
_X_HELP = "numbers, dates or names (default: the row)"
_BIN_WIDTH_HELP = (
    "full width of each bin, centred on --x: a column, a header keyword, a number, or a duration "
    "such as 6h"
)

# Without these, a file records when it was drawn, so the same plot never gives the same bytes.
_METADATA_BY_FORMAT = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
# Journals reject the Type 3 fonts that matplotlib embeds by default.
_RC_PARAMS = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.hashsalt": "countlimits"}
_MAX_PIXELS = 100_000_000
_MAX_INCHES = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add a subcommand for each plot."""
    subparsers = parser.add_subparsers(dest="kind", metavar="PLOT", required=True)

    def add_plot(name: str, summary: str, draw: Callable[..., None]) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=f"Plot {summary}.")
        subparser.set_defaults(draw=draw)
        return subparser

    for name, (summary, range_name) in _COMPARISONS.items():
        plot = add_plot(name, summary, _draw_comparison)
        flag = options.format_flag(range_name)
        plot.add_argument(flag, metavar="RANGE", help=_RANGE_HELP[range_name])
        plot.add_argument(
            "--method",
            type=lambda text: [method.strip() for method in text.lower().split(",")],
            action="extend",
            metavar="A,B,...",
            help=", ".join(FUNCTIONS["poisson.interval"].methods),
        )
        _add_model_options(plot, confidence_required=name == "limits")

    plot = add_plot("posterior", "the posterior, with its interval", _draw_posterior)
    plot.add_argument("n_obs", type=float, metavar="COUNT", help="counts, background included")
    plot.add_argument("--method", type=str.lower, help="bayes (the default), jeffreys or kbn")
    plot.add_argument("--upper-limit", action="store_true", help="shade up to the upper limit")
    _add_model_options(plot, confidence_required=False)

    plot = add_plot("counts", "a catalogue's error bars and upper-limit arrows", _draw_counts)
    catalogue.add_analysis_options(plot)
    _add_column_options(plot)
    plot.add_argument("--bin-width", metavar="VALUE", help=_BIN_WIDTH_HELP)

    plot = add_plot("efficiency", "fractions with binomial error bars", _draw_efficiency)
    _add_input_options(plot, "the events that pass")
    plot.add_argument("--trials", required=True, metavar="COLUMN", help="all the events")
    plot.add_argument("--x", metavar="COLUMN", help=_X_HELP)
    plot.add_argument("--bin-width", metavar="VALUE", help=_BIN_WIDTH_HELP)
    plot.add_argument(
        "--errors", default="1sigma", metavar="CONFIDENCE", help="two-sided (default: 1sigma)"
    )
    plot.add_argument("--method", help=", ".join(FUNCTIONS["binomial.interval"].methods))

    plot = add_plot("funnel", "ratios or proportions within control limits", _draw_funnel)
    _add_input_options(plot, "counts or successes")
    denominator = plot.add_mutually_exclusive_group(required=True)
    denominator.add_argument("--expected-counts", metavar="COLUMN", help="for ratios")
    denominator.add_argument("--trials", metavar="COLUMN", help="for proportions")
    plot.add_argument("--target", type=float, help="default: 1, or the pooled proportion")
    plot.add_argument("--names", metavar="COLUMN", help="labels the points outside the limits")
    plot.add_argument(
        "--control-limits",
        type=lambda text: text.split(","),
        default=DEFAULT_CONTROL_LIMITS,
        metavar="A,B,...",
        help=f"two-sided (default: {','.join(DEFAULT_CONTROL_LIMITS).replace('%', '%%')})",
    )

    plot = add_plot(
        "limit-band",
        "observed and expected limits with 1σ and 2σ bands, from counts or a table of limits",
        _draw_limit_band,
    )
    catalogue.add_analysis_options(plot, require_counts=False)
    _add_column_options(plot)
    plot.add_argument("--expected-only", action="store_true", help="omit the observed limit")

    for plot in subparsers.choices.values():
        _add_figure_options(plot)


def _add_model_options(parser: argparse.ArgumentParser, confidence_required: bool) -> None:
    parser.add_argument("--background", type=float, default=0.0, help="in counts (default: 0)")
    options.add_confidence_options(parser, required=confidence_required)


def _list_read_flags() -> dict[str, Any]:
    flags = list_flags()
    return {name: flag for name, flag in flags.items() if flag.group == flags["input_format"].group}


def _add_input_options(parser: argparse.ArgumentParser, count_help: str) -> None:
    """Add the input file and its counts, for a plot that takes no other options of an analysis."""
    parser.add_argument("input", type=Path, help="CSV, Parquet, FITS, Excel or another table")
    parser.add_argument("--n-obs", "--successes", required=True, metavar="COLUMN", help=count_help)
    group = parser.add_argument_group("reading")
    for name, flag in _list_read_flags().items():
        settings: dict[str, Any] = {"action": "store_true", "default": None}
        if flag.metavar:
            settings = {"type": flag.parse, "metavar": flag.metavar}
        group.add_argument(options.format_flag(name), help=flag.help.replace("%", "%%"), **settings)


def _add_column_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--x", metavar="COLUMN", help=_X_HELP)
    parser.add_argument("--y", metavar="NAME", help="a quantity, such as net, rate or flux")


def _add_figure_options(parser: argparse.ArgumentParser) -> None:
    add_option = parser.add_argument_group("figure").add_argument
    add_option(
        "-o", "--output", type=Path, required=True, metavar="FILE", help=".pdf, .png, .svg or .eps"
    )
    add_option(
        "--size", type=_parse_size, default=(6, 4), metavar="WxH", help="in inches (default: 6x4)"
    )
    add_option("--dpi", type=int, default=200, help="pixels per inch (default: 200)")
    for flag in ("--title", "--x-label", "--y-label"):
        add_option(flag, metavar="TEXT", help=r"replaces the default; \(...\) is mathematics")
    for axis in "xy":
        add_option(f"--log-{axis}", action="store_true", help=f"a logarithmic {axis} axis")


def _parse_size(text: str) -> tuple[float, ...]:
    size = tuple(map(options.parse_number, text.lower().split("x")))
    if len(size) != 2 or not all(1 <= side <= _MAX_INCHES for side in size):
        raise argparse.ArgumentTypeError(
            f"give a width and a height of 1 to {_MAX_INCHES} inches, as in 6x4"
        )
    return size


def _get_model_keywords(args: argparse.Namespace) -> dict[str, Any]:
    names = ("background", "method", *options.CONFIDENCE_HELP)
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def _draw_comparison(args: argparse.Namespace, ax: Any) -> None:
    _, range_name = _COMPARISONS[args.kind]
    text = getattr(args, range_name)
    points = None if text is None else _parse_range(range_name, text)
    getattr(plots, args.kind)(points, **_get_model_keywords(args), ax=ax)


def _parse_range(name: str, text: str) -> Any:
    from countlimits.tables.spec import Axis

    # Only the ends of the true means matter, so they need not be a whole number of steps apart.
    axis = Axis.parse(name, text.split(":")[:2] if name == "signal" else text)
    validate_point_count(name, axis.size)
    return axis.get_values()


def _draw_posterior(args: argparse.Namespace, ax: Any) -> None:
    plots.posterior(args.n_obs, upper_limit=args.upper_limit, **_get_model_keywords(args), ax=ax)


def _draw_counts(args: argparse.Namespace, ax: Any) -> None:
    result = catalogue.run_analysis(args)
    plots.catalogue(result, args.x, args.y, bin_width=args.bin_width, ax=ax)


def _analyse_input(args: argparse.Namespace, *option_names: str) -> Catalogue:
    check_output_is_not_input(args.output, input=args.input)
    names = (*option_names, *_list_read_flags())
    keywords = {name: value for name in names if (value := getattr(args, name)) is not None}
    with options.rewrite_keywords_as_flags(["n_obs", *names]):
        result: Catalogue = analyse(args.input, args.n_obs, **keywords)
    return result


def _draw_efficiency(args: argparse.Namespace, ax: Any) -> None:
    result = _analyse_input(args, "trials", "errors", "method")
    plots.catalogue(result, args.x, bin_width=args.bin_width, ax=ax).set_ylabel("Efficiency")


def _draw_funnel(args: argparse.Namespace, ax: Any) -> None:
    result = _analyse_input(args, "trials", "expected_counts")
    name = "trials" if args.trials else "expected_counts"
    keywords: dict[str, Any] = {name: result[getattr(args, name)]}
    if args.names:
        keywords["names"] = result[args.names]
    plots.funnel(
        result[args.n_obs],
        **keywords,
        target=args.target,
        control_limits=args.control_limits,
        ax=ax,
    )


def _draw_limit_band(args: argparse.Namespace, ax: Any) -> None:
    data: Any
    if args.n_obs is None:
        data = _read_limit_table(args)
    else:
        args.limit_bands = True
        data = catalogue.run_analysis(args)
    plots.limit_band(data, args.x, args.y, observed=False if args.expected_only else None, ax=ax)


def _read_limit_table(args: argparse.Namespace) -> Any:
    """Read an input that has its limits already, and so takes no options of an analysis."""
    check_output_is_not_input(args.output, input=args.input)
    read_options = {field.name: getattr(args, field.name, None) for field in fields(ReadOptions)}
    for name in (*list_flags(), "unit"):
        if name not in read_options and getattr(args, name) is not None:
            raise ValueError(
                f"{options.format_flag(name)} needs --n-obs. Without that, the input is a table "
                "of limits, which are plotted as they are."
            )
    with options.rewrite_keywords_as_flags(read_options):
        return read_source(args.input, get_band_column_names(args.y), ReadOptions(**read_options))


def _apply_log_scales(args: argparse.Namespace, ax: Any) -> None:
    from matplotlib.dates import DateLocator
    from matplotlib.ticker import FixedLocator

    if args.log_x and isinstance(ax.xaxis.get_major_locator(), FixedLocator | DateLocator):
        raise ValueError("--log-x needs numbers along x, but these are names or dates.")
    for axis in "xy":
        if getattr(args, f"log_{axis}"):
            ax.set(**{f"autoscale{axis}_on": True, f"{axis}scale": "log"})
            ax.autoscale_view()


def run(args: argparse.Namespace) -> None:
    """Draw the plot, and write it."""
    matplotlib = import_optional("matplotlib", "plot")
    from matplotlib.figure import Figure

    width, height = args.size
    if args.dpi <= 0 or width * height * args.dpi**2 > _MAX_PIXELS:
        raise ValueError(f"--dpi must be positive, and give at most {_MAX_PIXELS:,} pixels.")
    figure = Figure(args.size, layout="constrained")
    file_format = args.output.suffix.lower().removeprefix(".")
    # PGF is excluded, since matplotlib runs TeX to write it.
    if file_format not in figure.canvas.get_supported_filetypes().keys() - {"pgf"}:
        raise ValueError(f"Can't tell the format of {args.output}. End it in .pdf, .png or .svg.")
    ax = figure.subplots()
    args.draw(args, ax)
    plots.set_labels(ax, title=args.title, x_label=args.x_label, y_label=args.y_label)
    _apply_log_scales(args, ax)
    keywords: dict[str, Any] = {}
    if file_format in _METADATA_BY_FORMAT:
        keywords["metadata"] = _METADATA_BY_FORMAT[file_format]
    with matplotlib.rc_context(_RC_PARAMS), open_atomic(args.output) as stream:
        figure.savefig(stream, format=file_format, dpi=args.dpi, **keywords)
