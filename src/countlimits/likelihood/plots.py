"""Plots of a fit's profile and contours."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from countlimits._core.confidence import Confidence
from countlimits._core.plotting import ensure_axes
from countlimits._core.samples import Array
from countlimits._core.types import Interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["draw_contours", "draw_profile"]

_MAX_MARKED_SIGMA = 5


def draw_profile(
    name: str, values: Array, delta_ts: Array, interval: Interval, ax: Axes | None
) -> Axes:
    """Draw ΔTS against one parameter, with a line at each whole number of σ."""
    ax = ensure_axes(ax)
    (line,) = ax.plot(values, delta_ts, label="profile likelihood")
    span = np.clip(interval, values.min(), values.max())
    ax.axvspan(*span, color=line.get_color(), alpha=0.15, linewidth=0, label="1σ interval")
    max_sigma = int(np.sqrt(delta_ts[np.isfinite(delta_ts)].max(initial=0)) + 1e-3)
    for sigma in range(1, min(max_sigma, _MAX_MARKED_SIGMA) + 1):
        ax.axhline(sigma**2, color="0.6", linestyle=":", linewidth=1)
        ax.text(1.01, sigma**2, f"{sigma}σ", transform=ax.get_yaxis_transform(), va="center")
    ax.set(xlabel=name, ylabel="ΔTS", ylim=(0, None))
    ax.legend(loc="upper center")
    return ax


def draw_contours(
    best_values: dict[str, float], polygons: dict[Confidence, Array], ax: Axes | None
) -> Axes:
    """Draw the best fit of two parameters, and their joint region at each confidence."""
    ax = ensure_axes(ax)
    (marker,) = ax.plot(*best_values.values(), "+", markersize=10, label="best fit")
    color = marker.get_color()
    for (confidence, polygon), style in zip(polygons.items(), cycle(("-", "--", ":", "-."))):
        ax.fill(*polygon.T, color=color, alpha=0.12, linewidth=0)
        label = confidence.describe(2).removesuffix(" two-sided")
        ax.plot(*polygon.T, color=color, linestyle=style, label=label)
    x_name, y_name = best_values
    ax.set(xlabel=x_name, ylabel=y_name)
    ax.legend()
    return ax
