"""Finds the columns of an analysed catalogue that a plot's arguments name."""

from typing import Any

from countlimits._core.containers import get_shared_index
from countlimits.catalogue import Catalogue
from countlimits.plots.labels import format_axis_label
from countlimits.plots.x_axis import Coordinates, to_coordinates

__all__ = ["format_quantity_label", "resolve_coordinates", "select_quantity"]


def select_quantity(result: Catalogue, name: str | None) -> Any:
    """Return the catalogue's quantity of that name, by default its last."""
    quantities = {quantity.name: quantity for quantity in result.quantities}
    if not name:
        return result.quantities[-1]
    if name.lower() not in quantities:
        raise ValueError(
            f"This catalogue has no {name!r} to plot. Choose from {', '.join(quantities)}."
        )
    return quantities[name.lower()]


def format_quantity_label(title: str, unit: str) -> str:
    """Return the label of the y axis, on which the unit "count" is redundant."""
    return format_axis_label(title, "" if unit == "count" else unit)


def resolve_coordinates(result: Catalogue, name: str, argument: Any) -> Coordinates:
    """Return the column that `argument` names, or else its own values, one for each row."""
    if isinstance(argument, str):
        column = to_coordinates(result[argument])
        return Coordinates(column.values, column.unit or result.unit(argument), argument)
    get_shared_index({name: argument}, result.source.index)
    return to_coordinates(argument)
