"""Typeset tables, against the writers that people use today."""

import io
from collections.abc import Iterator

from astropy.table import Table as AstropyTable

from benchmarks.harness import Comparison
from countlimits import tables


def generate_comparisons() -> Iterator[Comparison]:
    table = tables.generate(n_obs=range(500), background=range(10), level=0.9)
    frame = table.to_pandas()

    def pivot_frame():
        return frame.pivot(index="n_obs", columns="background", values=["lower", "upper"])

    def write_latex_with_astropy():
        flat = pivot_frame().set_axis([f"c{index}" for index in range(20)], axis=1)
        formats = dict.fromkeys(flat.columns, ".2f")
        AstropyTable.from_pandas(flat).write(io.StringIO(), format="ascii.latex", formats=formats)

    size = 2 * len(table)
    yield Comparison(
        "LaTeX, per cell", table.to_latex, "astropy ascii.latex", write_latex_with_astropy, 2, size
    )
    yield Comparison(
        "HTML, per cell",
        table.to_html,
        "pandas to_html",
        lambda: pivot_frame().to_html(float_format="{:.2f}".format),
        2,
        size,
    )
