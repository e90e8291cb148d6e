"""The axes that every plot draws on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from countlimits._core.optional_dependencies import import_optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["ensure_axes"]


def ensure_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure if it is None."""
    if ax is None:
        _, ax = import_optional("matplotlib.pyplot", "plot").subplots(layout="constrained")
    return ax
