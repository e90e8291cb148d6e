"""Plots of limits, belts, coverage, posteriors and data. They need the `plot` extra.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. Its title or legend
states the method, the confidence and its sidedness. No function changes matplotlib's settings.

Examples
--------
>>> from matplotlib.figure import Figure
>>> from countlimits import plots
>>> ax = plots.limits(background=3, level=0.9, ax=Figure().subplots())
>>> ax.get_title()
'Upper limits over a background of 3'
"""

from countlimits.plots.bands import limit_band
from countlimits.plots.comparisons import belt, coverage, limits
from countlimits.plots.funnels import funnel
from countlimits.plots.labels import set_labels
from countlimits.plots.measurements import catalogue, counts, efficiency
from countlimits.plots.posterior_density import posterior

__all__ = [
    "belt",
    "catalogue",
    "counts",
    "coverage",
    "efficiency",
    "funnel",
    "limit_band",
    "limits",
    "posterior",
    "set_labels",
]
