"""Find the column, header keyword or number that each numeric option names."""

import re
from collections.abc import Mapping
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np

from countlimits._core.confidence import parse_fraction
from countlimits.catalogue.options import Options
from countlimits.catalogue.procedure import Procedure
from countlimits.catalogue.read import (
    Source,
    find_matching_columns,
    get_field_metadata,
    parse_numbers,
    with_field_metadata,
)
from countlimits.catalogue.resolve import units
from countlimits.catalogue.resolve.model import Input, Resolved
from countlimits.catalogue.resolve.validation import POSITIVE, validate_domain, validate_inputs

__all__ = ["list_required_columns", "resolve_inputs"]

_AREAS = ("source_area", "background_area")
_IN_COUNTS = ("n_obs", "background", "n_off", "background_error", "expected_counts", "trials")
_DIMENSIONLESS = (
    *("ratio", "psf_fraction", "off_psf_fraction", "correction"),
    *("efficiency", "efficiency_error"),
)
_MISSING_IF_ZERO = (
    *("ratio", *_AREAS, "exposure", "psf_fraction", "correction", "flux_factor"),
    *("efficiency", "expected_counts"),
)
"""The factors for which catalogues put 0 in a row that was not observed."""

_PERCENT_UNITS = ("%", "percent")


def list_required_columns(options: Options) -> list[str]:
    """Return the names in the options that can only be columns or header keywords."""
    names = [
        value
        for option, value in options.numeric_inputs.items()
        if isinstance(value, str) and (option == "n_obs" or _parse_number(value) is None)
    ]
    return [*names, *options.group_columns]


def resolve_inputs(source: Source, options: Options, procedure: Procedure) -> Resolved:
    """Return the validated values of every numeric option, for a batch of rows."""
    source = _set_units(source, options.units or {})
    inputs = {
        option: _find_input(source, option, value)
        for option, value in options.numeric_inputs.items()
    }
    indices = dict.fromkeys(item.column_index for item in inputs.values())
    columns, source = parse_numbers(source, [index for index in indices if index is not None])

    notes = list(source.notes)
    for option, item in inputs.items():
        if item.column_index is None:
            continue
        values = columns[item.column_index]
        if option in _MISSING_IF_ZERO and (is_zero := values == 0).any():
            values = np.where(is_zero, np.nan, values)
            notes.append(f"A 0 in {item.name} is taken as missing.")
        inputs[option] = item._replace(values=values)

    _check_efficiency_error_is_unambiguous(inputs, options)
    if "background_error" in inputs and _is_percentage("background_error", inputs, options):
        notes.append(f"The background error ({options.background_error}) is a relative one.")
    inputs = {option: _convert_unit(option, inputs, options) for option in inputs}
    if "source_area" in inputs:
        inputs["ratio"], area_notes = _divide_areas(source, inputs)
        notes += area_notes
    resolved = Resolved(source, inputs, tuple(dict.fromkeys(notes)))
    validate_inputs(resolved, procedure)
    return resolved


def _set_units(source: Source, units_by_name: Mapping[str, str]) -> Source:
    table = source.table
    for name, unit in units_by_name.items():
        index = source.find_column(name)
        field = table.field(index)
        description = get_field_metadata(field, "description")
        field = with_field_metadata(field.remove_metadata(), unit, description)
        table = table.set_column(index, field, table.column(index))
    return replace(source, table=table)


def _find_input(source: Source, option: str, value: Any) -> Input:
    """Try a column, a number and a header keyword, in that order. A column has no values yet."""
    if not isinstance(value, str):
        return _make_constant(option, value)
    if option != "n_obs" and not find_matching_columns(value, source.table.column_names):
        if _parse_number(value) is not None:
            return _make_constant(option, value)
        if re.fullmatch(r"[\d.]+,[\d.,]+", value):
            raise ValueError(f"{option}={value!r} needs a decimal point, and no commas.")
        if keyword := source.get_keyword(value):
            if (number := _parse_number(keyword[0])) is None:
                raise ValueError(
                    f"{option} must be a number, but the keyword {value} of "
                    f"{source.display_name} is {keyword[0]!r}."
                )
            return Input(np.array(number), name=value, unit=keyword[1], constant=number)
    index = source.find_column(value)
    field = source.table.field(index)
    unit = get_field_metadata(field, "unit")
    if option not in _IN_COUNTS:
        # An exposure's unit is printed without being converted, so it must certainly be one.
        unit = unit or units.get_unit_from_name(field.name, time_only=option == "exposure")
        unit = "" if unit == "1" else unit
    elif not unit and units.get_unit_from_name(field.name) in _PERCENT_UNITS:
        unit = "%"
    return Input(np.empty(0), index, field.name, unit)


def _parse_number(value: Any) -> float | None:
    try:
        number = parse_fraction(value) if isinstance(value, str) else float(value)
    except TypeError, ValueError:
        return None
    return None if isnan(number) or isinstance(value, bool) else number


def _make_constant(option: str, value: Any) -> Input:
    unit = getattr(value, "unit", None)
    number = None if np.ndim(value) else _parse_number(value if unit is None else value.value)
    if option == "n_obs" or number is None:
        expected = "the name of a column" + ("" if option == "n_obs" else " or one number")
        actual = "an array" if np.ndim(value) else repr(value)
        raise ValueError(f"{option} must be {expected}, but it is {actual}.")
    return Input(np.array(number), unit=str(unit or ""), constant=number)


def _is_percentage(option: str, inputs: Mapping[str, Input], options: Options) -> bool:
    item = inputs[option]
    is_text_with_sign = not item.name and str(getattr(options, option)).rstrip().endswith("%")
    return is_text_with_sign or item.unit in _PERCENT_UNITS


def _check_efficiency_error_is_unambiguous(inputs: Mapping[str, Input], options: Options) -> None:
    """85% ± 5% is absolute, but 0.85 ± 5% could be relative."""
    if (
        {"efficiency", "efficiency_error"} <= inputs.keys()
        and _is_percentage("efficiency_error", inputs, options)
        and not _is_percentage("efficiency", inputs, options)
        and inputs["efficiency"].constant != 1
    ):
        raise ValueError(
            f"efficiency_error={options.efficiency_error!r} is a percentage and "
            f"efficiency={options.efficiency!r} is not, so the error could be absolute or "
            "relative. Give the absolute error, in the same form as the efficiency."
        )


def _convert_unit(option: str, inputs: Mapping[str, Input], options: Options) -> Input:
    """Return the input as a pure number or in counts, if the option must be one of those."""
    item = inputs[option]
    if option == "background_error" and _is_percentage(option, inputs, options):
        return item.scale(units.FRACTIONS_PER_UNIT[item.unit] * inputs["background"].values)
    if option in _IN_COUNTS and (unit := units.find_non_count_unit(item.unit, item.name)):
        advice = "Limits follow from a number of events. If it holds one, set its unit to count."
        raise item._replace(unit=unit).make_unit_error(option, "be in counts", advice)
    if option in _DIMENSIONLESS and item.unit:
        if (factor := units.get_conversion_factor(item.unit, "")) is None:
            raise item.make_unit_error(option, "be a pure number")
        return item.scale(factor)
    return item


def _divide_areas(source: Source, inputs: Mapping[str, Input]) -> tuple[Input, list[str]]:
    """Return the on/off ratio, and a note if the areas' units had to be assumed equal."""
    for option in _AREAS:
        validate_domain(source, option, inputs[option], POSITIVE)
    on, off = areas = [inputs[option] for option in _AREAS]
    factor: float | None = None
    # A bare number is in the other area's unit, but a column without a unit could be in any.
    if any(not (area.unit or area.name) for area in areas):
        factor = 1.0
    elif bool(on.unit) == bool(off.unit):
        factor = units.get_conversion_factor(on.unit, off.unit)
    if factor is None:
        raise ValueError(
            "source_area and background_area need units of one kind, but have "
            f"{on.unit or 'none'} and {off.unit or 'none'}. Set the unit of each."
        )
    notes = []
    if (on.name or off.name) and not (on.unit and off.unit):
        on_text, off_text = (area.name or f"{area.constant:.12g}" for area in areas)
        notes.append(
            f"The on/off ratio is {on_text} over {off_text}, taken to be in the same unit."
        )
    values = np.asarray(factor * on.values / off.values)
    column_index = off.column_index if on.column_index is None else on.column_index
    constant = None if values.ndim else float(values)
    return Input(values, column_index, constant=constant, is_derived=True), notes
