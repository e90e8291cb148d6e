"""Write images of the upper limit and the significance in an aperture around every pixel.

The inputs are FITS images on one grid, compressed or not. FILE[N] or FILE[NAME] selects an HDU.
The output has the images UPPER_LIMIT, SIGNIFICANCE and, with --exposure, RATE_LIMIT, each with the
WCS of COUNTS. A pixel is unexposed, and NaN, where an input is NaN or the exposure is 0.
"""

import argparse

from countlimits.cli import options
from countlimits.registry import FUNCTIONS

EXAMPLES = """
countlimits map counts.fits --background bkg.fits --radius 4 --level 99.87% -o limits.fits
countlimits map counts.fits.gz --background 0.02 --exposure expmap.fits --sigma 3 -o limits.fits
countlimits map 'field.fits[COUNTS]' --background 'field.fits[BKG]' --level 90% -o limits.fits
"""


def _parse_number_or_path(text: str) -> float | str:
    if not text:  # probably an unset shell variable
        raise argparse.ArgumentTypeError("the path is empty")
    try:
        return float(text)
    except ValueError:
        return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the images, the aperture, the confidence and the output."""
    add = parser.add_argument
    add("counts", metavar="COUNTS", help="an image of whole counts, background included")
    add(
        "-b",
        "--background",
        type=_parse_number_or_path,
        required=True,
        metavar="FILE",
        help="expected background counts in each pixel: an image, or one number",
    )
    add(
        "--exposure",
        type=_parse_number_or_path,
        metavar="FILE",
        help="an exposure map, or one number; it adds the limit on the rate",
    )
    add(
        "--radius",
        type=options.parse_float,
        default=0.0,
        metavar="PIXELS",
        help="of the aperture (default: 0, a single pixel)",
    )
    add(
        "--psf-fraction",
        type=options.parse_number,
        default=1.0,
        metavar="X",
        help="fraction of a source's counts in the aperture; it divides the limits (default: 1)",
    )
    options.add_confidence_options(parser, required=True)
    methods = FUNCTIONS["poisson.upper_limit"].methods
    add(
        "--method",
        type=str.lower,
        choices=methods,
        metavar="NAME",
        help="the default first: %(choices)s",
    )
    add("-o", "--output", required=True, metavar="FILE", help="ending in .fits or .fits.gz")
    add("--sums", action="store_true", help="add the apertures' counts, background and exposure")
    add("--float32", action="store_true", help="write single precision, at half the size")


def run(args: argparse.Namespace) -> None:
    """Compute the maps, and write them."""
    from countlimits import maps

    names = ("exposure", "radius", "psf_fraction", "method", "sums", "float32")
    keywords = {name: getattr(args, name) for name in (*names, *options.CONFIDENCE_HELP)}
    image_names = maps.write_limits(args.output, args.counts, args.background, **keywords)
    print(f"Wrote {', '.join(image_names)} to {args.output}.")
