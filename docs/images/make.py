"""Regenerate the images in this directory: ``python docs/images/make.py``.

It needs the plot extra, pdflatex with the AASTeX class, and poppler's pdftoppm.
"""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from countlimits import catalogue, plots

OUTPUT_DIRECTORY = Path(__file__).parent
EXAMPLE = OUTPUT_DIRECTORY.parents[1] / "examples" / "xray.csv"
OPTIONS = {
    "n_obs": "counts",
    "background": "bkg",
    "exposure": "exposure",
    "exposure_unit": "s",
    "psf_fraction": 0.9,
    "flux_factor": 1.2e-11,
    "flux_unit": "erg cm-2 s-1",
}


def save_image(image: Image.Image, name: str, colour_count: int) -> None:
    """Save with a palette, which makes the file a third of the size."""
    quantized = image.convert("RGB").quantize(colour_count, Image.Quantize.MAXCOVERAGE, dither=0)
    quantized.save(OUTPUT_DIRECTORY / name, optimize=True)


def save_figure(figure: Figure, name: str) -> None:
    """Save at a resolution that stays sharp in a README."""
    with TemporaryDirectory() as directory:
        figure.savefig(Path(directory, name), dpi=130)
        with Image.open(Path(directory, name)) as image:
            save_image(image, name, 256)


def draw_table() -> None:
    """Typeset the first rows of the example with AASTeX."""
    result = catalogue.analyse(pd.read_csv(EXAMPLE, dtype=str, nrows=10), **OPTIONS)
    headers = {
        "id": "Source",
        "ra": "R.A.",
        "dec": "Decl.",
        "counts": "Counts",
        "bkg": "Background",
    }
    with TemporaryDirectory() as directory:
        result.write(
            Path(directory, "table.tex"),
            style="aastex",
            standalone=True,
            caption="X-ray counts and fluxes",
            columns=[*headers, "significance", "net", "flux"],
            headers=headers,
        )
        latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "table.tex"]
        for command in (latex, latex, ["pdftoppm", "-r", "170", "-png", "table.pdf", "page"]):
            subprocess.run(command, cwd=directory, check=True, capture_output=True)
        with Image.open(max(Path(directory).glob("page*.png"))) as page:
            top = page.crop((0, 0, page.width, page.height // 2))  # The page's number is below.
            content = top.crop(ImageOps.invert(top.convert("L")).getbbox())
            save_image(ImageOps.expand(content, 24, "white"), "table.png", 16)


def draw_fluxes() -> None:
    """Plot the example's detections and upper limits."""
    figure = Figure((6.5, 4), layout="constrained")
    ax = plots.catalogue(catalogue.analyse(EXAMPLE, **OPTIONS), x="z", ax=figure.subplots())
    ax.set(yscale="log", xlabel="Redshift")
    save_figure(figure, "fluxes.png")


def draw_methods() -> None:
    """Draw the four plots that need no data."""
    figure = Figure((10, 7), layout="constrained")
    axes = figure.subplots(2, 2).flat
    methods = ["feldman-cousins", "classical"]
    plots.limits(background=3, level=0.9, ax=axes[0])
    plots.belt(range(16), background=3, level=0.9, method=methods, ax=axes[1])
    plots.coverage(background=3, level=0.9, method=["feldman-cousins", "profile"], ax=axes[2])
    plots.posterior(8, background=3, level=0.9, method="kbn", ax=axes[3])
    save_figure(figure, "methods.png")


def draw_limit_band() -> None:
    """Plot a simulated mass scan with an excess at 500 GeV."""
    masses = np.arange(200, 1001, 50)
    background = 120 * np.exp(-masses / 230)
    counts = np.random.default_rng(3).poisson(background + 9 * (masses == 500))
    scan = {"mass": masses, "n": counts, "b": background}
    result = catalogue.analyse(scan, "n", "b", limit="95%", limit_bands=True)
    figure = Figure((6.5, 4), layout="constrained")
    ax = plots.limit_band(result, "mass", ax=figure.subplots())
    plots.set_labels(ax, x_label=r"\(m_X\) (GeV)")
    save_figure(figure, "limit-band.png")


def draw_proportions() -> None:
    """Plot a simulated trigger efficiency, and the incidence ratios of simulated districts."""
    rng = np.random.default_rng(2)
    figure = Figure((10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    momenta = np.arange(12.5, 60, 5)
    trials = rng.poisson(400 * np.exp(-momenta / 16))
    passed = rng.binomial(trials, 0.97 / (1 + np.exp((27 - momenta) / 3.5)))
    plots.efficiency(passed, trials, x=momenta, bin_width=5, ax=left)
    plots.set_labels(left, x_label=r"\(p_T\) (GeV)")
    expected = rng.uniform(2, 13, 60) ** 2
    cases = rng.poisson(expected * np.r_[1.7, 0.5, np.ones(58)])
    plots.funnel(cases, expected, names=[f"District {i + 1}" for i in range(60)], ax=right)
    save_figure(figure, "proportions.png")


if __name__ == "__main__":
    draw_table()
    draw_fluxes()
    draw_methods()
    draw_limit_band()
    draw_proportions()
