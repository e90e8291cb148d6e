"""The `[layout]` section of a spec: validated, and with a position for every axis."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from countlimits._core.choices import validate_choice
from countlimits.rendering import (
    MAX_DECIMALS,
    RawLatex,
    RenderOptions,
    Text,
    parse_markup,
    to_plain_text,
)
from countlimits.tables.spec import Axis, LabelColumn, Spec

__all__ = ["VALUES", "Layout", "Tail", "parse_layout"]

VALUES = "values"
"""The name that stands for the value columns, which are positioned as if they were an axis."""

_POSITIONS = ("panels", "sections", "rows", "columns")
_MAX_POINTS_ACROSS = 24  # of one axis, as columns or as panels
_MAX_NESTED_COLUMNS = 8  # when several axes share the header
_MAX_DIGITS = 17


class Tail(NamedTuple):
    """The end of a split axis, where the values need more decimals."""

    start: float
    decimals: int


@dataclass(frozen=True)
class Layout:
    """The position of each axis, the rounding of the values, and the text around them.

    An axis of one point is in none of the four positions, unless the spec puts it there.
    """

    panels: tuple[str, ...]
    sections: tuple[str, ...]
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    values: tuple[str, ...]
    """The numeric columns that are printed, in order."""
    hide: tuple[str, ...]
    """Labels that are not printed, and axes whose label replaces them."""
    split: str | None
    """The axis whose last digit runs across, as in the classic Gaussian tables."""
    tail: Tail | None
    fold: int | None
    group: int
    decimals: Mapping[str, int]
    digits: Mapping[str, int]
    percent: tuple[str, ...]
    outward: bool
    headers: Mapping[str, Text]
    definition: Text
    notes: tuple[Text, ...]
    conditions: bool
    """Whether the text states each column's method, sidedness and fixed arguments."""
    caption: Text
    """The author's caption, which replaces the generated one."""
    label: str
    raw_latex: bool


def parse_layout(
    spec: Spec, options: RenderOptions | None = None, *, is_trusted: bool = True
) -> Layout:
    """Parse a spec's `[layout]`, and override it with the author's options.

    Parameters
    ----------
    spec : Spec
        The table's spec.
    options : RenderOptions, optional
        Its `caption`, `headers` and `decimals` take precedence.
    is_trusted : bool, default True
        Whether raw LaTeX in the spec may reach the output. Otherwise it becomes plain text.

    Returns
    -------
    Layout
        The settings.

    Raises
    ------
    ValueError
        If a setting is invalid, or an option names no column.
    """
    options = options or RenderOptions()
    numeric = [name for name, column in spec.values.items() if not isinstance(column, LabelColumn)]
    headers = {
        validate_choice("column", name, [*spec.axes, *spec.values]): header
        for name, header in options.parse_headers().items()
    }
    decimals = _parse_by_column("decimals", options.decimals, numeric, 0, MAX_DECIMALS)
    try:
        layout = _parse_settings(spec, numeric, headers, is_trusted or options.raw_latex)
    except ValueError as error:
        raise ValueError(f"[layout]: {error}") from None
    return replace(
        layout,
        caption=layout.caption if options.caption is None else options.parse_text(options.caption),
        decimals={**layout.decimals, **decimals},
        digits={name: count for name, count in layout.digits.items() if name not in decimals},
        tail=None if decimals else layout.tail,
    )


def _parse_settings(
    spec: Spec, numeric: list[str], own_headers: Mapping[str, Text], is_trusted: bool
) -> Layout:
    settings = spec.layout
    for key in settings:
        validate_choice("setting", key, [field.name for field in fields(Layout)])
    labels = {name: c.axis for name, c in spec.values.items() if isinstance(c, LabelColumn)}
    values = tuple(dict.fromkeys(_parse_names(settings, "values", numeric) or numeric))
    if not values:
        raise ValueError("There is no column of numbers to print.")
    decimals = _parse_by_column("decimals", settings.get("decimals"), numeric, 0, MAX_DECIMALS)
    digits = _parse_by_column("digits", settings.get("digits"), numeric, 1, _MAX_DIGITS)
    if conflicts := decimals.keys() & digits.keys():
        raise ValueError(f"{min(conflicts)} has both decimals and digits. Give it one of them.")
    split = validate_choice("axis", settings["split"], spec.axes) if "split" in settings else None
    if split:
        _validate_split_axis(spec.axes[split])
    raw_latex = _get_typed(settings, "raw_latex", False, "true or false")

    def parse_text(key: str, text: object, is_raw: bool = raw_latex) -> Text:
        if not isinstance(text, str):
            raise ValueError(f"{key} must be text in quotes, not {text!r}.")
        if is_raw and text:
            return RawLatex(text) if is_trusted else to_plain_text(RawLatex(text))
        parsed = parse_markup(text.strip(), display=True)
        to_plain_text(parsed)  # An invalid formula raises here, before the table is computed.
        return parsed

    headers = {
        validate_choice("column", name, [*spec.axes, *spec.values]): parse_text(name, header)
        for name, header in _get_typed(
            settings, "headers", {}, "a section, [layout.headers]"
        ).items()
    }
    headers |= own_headers
    fold = settings.get("fold")
    return Layout(
        **_assign_positions(spec, split, values, headers),
        values=values,
        hide=_parse_names(settings, "hide", [*labels, *labels.values()]),
        split=split,
        tail=_parse_tail(settings["tail"], split) if "tail" in settings else None,
        fold=None if fold is None else _validate_integer("fold", fold, 1, 10),
        group=_validate_integer("group", settings.get("group", 5), 0, 1000),
        decimals=decimals,
        digits=digits,
        percent=_parse_names(settings, "percent", numeric),
        outward=_get_typed(settings, "outward", False, "true or false"),
        headers=headers,
        definition=parse_text("definition", settings.get("definition", ""), is_raw=False),
        notes=tuple(parse_text("a note", note) for note in _get_list(settings, "notes")),
        conditions=_get_typed(settings, "conditions", True, "true or false"),
        caption=parse_text("caption", settings.get("caption", "")),
        label=_get_typed(settings, "label", "", "text in quotes"),
        raw_latex=raw_latex,
    )


def _assign_positions(
    spec: Spec, split: str | None, values: tuple[str, ...], headers: Collection[str]
) -> dict[str, Any]:
    """Return the axes in each position: those that the spec puts there, and then the others."""
    positions = {
        position: list(_parse_names(spec.layout, position, [*spec.axes, VALUES]))
        for position in _POSITIONS
    }
    assigned = [name for names in positions.values() for name in names]
    if repeated := [name for name in assigned if assigned.count(name) > 1]:
        raise ValueError(f"{repeated[0]} is placed twice.")
    if VALUES in positions["rows"]:
        raise ValueError(f'{VALUES} can\'t be among the rows. Use sections = "{VALUES}".')
    if split and split not in positions["rows"]:
        if split in assigned:
            raise ValueError(f"{split} is split, so it must be among the rows.")
        positions["rows"].append(split)
    sizes = {name: axis.size for name, axis in spec.axes.items() if name not in (*assigned, split)}
    free = [name for name, size in sizes.items() if size > 1]

    if not positions["rows"] and sizes:
        # The first axis goes down the side, unless another is too long to go anywhere else.
        longest = max(sizes, key=sizes.__getitem__)
        arguments = (n for n in free if n != spec.confidence_axis and not spec.axes[n].categories)
        is_too_long = sizes[longest] > _MAX_POINTS_ACROSS
        positions["rows"].append(longest if is_too_long else next(arguments, longest))

    def count_points(position: str) -> int:
        return prod(spec.axes[name].size for name in positions[position] if name != VALUES)

    # Methods are compared side by side, so they take the columns first. The longest axis is next.
    remaining = [name for name in free if name not in positions["rows"]]
    remaining.sort(key=lambda name: (bool(spec.axes[name].categories), sizes[name]), reverse=True)
    for name in remaining:
        column_count = sizes[name] * count_points("columns")
        is_alone = column_count == sizes[name] <= _MAX_POINTS_ACROSS
        if not split and (is_alone or column_count * len(values) <= _MAX_NESTED_COLUMNS):
            position = "columns"
        else:
            fits_panels = sizes[name] * count_points("panels") <= _MAX_POINTS_ACROSS
            position = "panels" if fits_panels else "rows"
        positions[position].insert(0, name)
    if VALUES not in assigned:
        names = positions["panels" if split else "columns"]
        # The header of a lone value column spans the axes.
        names.insert(0 if len(values) == 1 and values[0] in headers else len(names), VALUES)
    return {position: tuple(names) for position, names in positions.items()}


def _validate_split_axis(axis: Axis) -> None:
    points = axis.range
    is_decimal = points and points.step > 0 and np.log10(float(points.step)).is_integer()
    if not (points and is_decimal and points.start >= 0 and points.start % (10 * points.step) == 0):
        raise ValueError(f'To be split, {axis.name} must be a range such as "0:5.09:0.01".')
    if axis.size % 10:
        raise ValueError(f"To be split, {axis.name} must fill its rows of ten: end it on a 9.")


def _parse_tail(setting: object, split: str | None) -> Tail:
    if not split:
        raise ValueError("tail needs an axis that is split.")
    match setting:
        case {"from": int(start) | float(start), "decimals": decimals, **others} if not others:
            return Tail(start, _validate_integer("decimals", decimals, 0, MAX_DECIMALS))
    raise ValueError(f"tail must be like {{ from = 3, decimals = 9 }}, not {setting!r}.")


def _get_typed(settings: Mapping[str, Any], key: str, default: Any, requirement: str) -> Any:
    value = settings.get(key, default)
    if not isinstance(value, type(default)):
        raise ValueError(f"{key} must be {requirement}, not {value!r}.")
    return value


def _get_list(settings: Mapping[str, Any], key: str) -> list[Any]:
    value = settings.get(key, [])
    return list(value) if isinstance(value, list | tuple) else [value]


def _parse_names(
    settings: Mapping[str, Any], key: str, choices: Collection[str]
) -> tuple[str, ...]:
    description = f"choice for {key} called"
    return tuple(validate_choice(description, name, choices) for name in _get_list(settings, key))


def _validate_integer(key: str, value: object, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"{key} must be an integer from {low} to {high}, not {value!r}.")
    return value


def _parse_by_column(
    key: str, setting: object, names: Collection[str], low: int, high: int
) -> dict[str, int]:
    """Parse an integer for all the columns in `names`, or a mapping with one for any of them."""
    if setting is None:
        return {}
    by_name = setting if isinstance(setting, Mapping) else dict.fromkeys(names, setting)
    return {
        validate_choice("value column", name, names): _validate_integer(key, count, low, high)
        for name, count in by_name.items()
    }
