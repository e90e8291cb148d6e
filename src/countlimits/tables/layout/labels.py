"""The printed names of a table's axes, of their points and of its value columns."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from math import erfc, inf, sqrt
from typing import NamedTuple

from countlimits.registry import Argument
from countlimits.rendering import (
    Cell,
    Math,
    Number,
    Numbers,
    Text,
    format_shortest,
    format_tex,
    join_text,
    round_for_display,
    split_text,
)
from countlimits.tables.layout.settings import Layout
from countlimits.tables.spec import ComputedColumn, LabelColumn, Spec

__all__ = ["Labels", "PointLabel", "build_point_cells", "capitalize_text", "format_name"]

_CONFIDENCE_HEADERS: dict[str, Text] = {
    "level": "Confidence level",
    "alpha": Math(r"\alpha"),
    "sigma": Math("S"),
}
_MAX_SHARED_DECIMALS = 4
_MAX_SHARED_DECIMALS_RANGE = 10_000  # the ratio of an axis's largest point to its smallest
_MIN_SCIENTIFIC_POINT, _MAX_SCIENTIFIC_DIGITS = 1e7, 4
_MAX_SIGMA_WITH_PERCENTAGE = 7  # Beyond it, a level has more nines than a reader can count.


class PointLabel(NamedTuple):
    """One point of an axis, in a header or a heading."""

    bare: Text
    """Below a header that names the axis."""
    named: Text
    """On its own, as in "b = 0.5"."""
    annotation: str = ""
    """The text in parentheses below `bare`."""


class Labels:
    """The labels of one table. Symbols and titles come from the registry."""

    def __init__(self, spec: Spec, layout: Layout) -> None:
        self._spec = spec
        self._layout = layout
        self._arguments: dict[str, Argument] = {}
        for column in spec.computed_columns:
            for argument in column.function.arguments:
                source = column.arguments.get(argument.name)
                self._arguments.setdefault(argument.name, argument)
                if isinstance(source, str) and source in spec.axes:
                    self._arguments.setdefault(source, argument)

    def get_header(self, name: str) -> Text:
        """Return the short name of an axis, a value column or a fixed argument."""
        if name in self._layout.headers:
            return self._layout.headers[name]
        column, argument = self._spec.values.get(name), self._arguments.get(name)
        if isinstance(column, ComputedColumn) and name == column.output and column.function.symbol:
            return Math(column.function.symbol)
        if argument and argument.name == name and (argument.symbol or argument.title):
            return Math(argument.symbol) if argument.symbol else argument.title
        return _CONFIDENCE_HEADERS.get(name) or (
            Math(name) if len(name) == 1 else format_name(name)
        )

    def get_spanning_header(self, axis_name: str) -> Text:
        """Return the name of an axis, for the header above all its points."""
        header, argument = self.get_header(axis_name), self._arguments.get(axis_name)
        if axis_name in self._layout.headers:
            return header
        if self._is_sigma(axis_name):
            return "Confidence"
        if not (argument and argument.symbol and argument.name == axis_name):
            return header
        is_word = len(axis_name.partition("_")[0]) > 2  # unlike n_on, which its symbol spells
        return join_text(
            " ", [argument.title or (format_name(axis_name) if is_word else ""), header]
        )

    def get_description(self, name: str) -> str:
        """Return the words for an axis, in a machine-readable table."""
        argument = self._arguments.get(name)
        if argument:
            return argument.description[:1].upper() + argument.description[1:]
        descriptions = {
            "level": "Confidence level",
            "alpha": "One minus the confidence level",
            "sigma": "Confidence, in Gaussian standard deviations",
        }
        return descriptions.get(name) or format_name(name)

    def build_stub_cells(
        self, axis_name: str, values: list[float], indices: list[int]
    ) -> Sequence[Cell]:
        """Build the cells down the side, for these `indices` into an axis's printed `values`."""
        values = round_for_display(values)
        texts: Sequence[Text]
        if self._spec.axes[axis_name].categories or self._is_level(axis_name):
            texts = [label.bare for label in self.build_point_labels(axis_name, values)]
        elif self._is_sigma(axis_name):
            texts = [f"{format_shortest(x)}σ{self._format_level_suffix(x)}" for x in values]
        else:
            return build_point_cells(axis_name, values, indices)
        return [texts[index] for index in indices]

    def build_point_labels(self, axis_name: str, values: list[float]) -> list[PointLabel]:
        """Build the label of each of an axis's printed `values`."""
        axis = self._spec.axes[axis_name]
        if axis.categories:
            titles = {method.name: method.title for method in self._spec.methods}
            names = [capitalize_text(titles[name]) for name in axis.categories]
            return [PointLabel(name, name) for name in names]
        if self._is_level(axis_name):
            return [PointLabel(text, f"{text} confidence") for text in axis.format_labels()]
        values = round_for_display(values)
        if self._is_sigma(axis_name):
            return [*map(self._build_sigma_label, values)]
        numbers = build_point_cells(axis_name, values, range(len(values)))
        return [self._build_point_label(axis_name, number) for number in numbers]

    def build_number_label(self, name: str, value: float) -> PointLabel:
        """Build the label of a fixed argument."""
        (number,) = build_point_cells(name, round_for_display([value]), [0])
        return self._build_point_label(name, number)

    def _build_point_label(self, name: str, number: Number) -> PointLabel:
        tex, header = format_tex(number), self.get_header(name)
        bare = tex if tex.replace(".", "").isdigit() else Math(tex)
        if isinstance(header, Math):
            return PointLabel(bare, Math(f"{header.tex} = {tex}"))
        return PointLabel(bare, join_text(" = ", [header, bare]))

    def list_label_columns(self, axis_name: str) -> list[LabelColumn]:
        """List the printed text columns that label an axis."""
        return [
            column
            for name, column in self._spec.values.items()
            if isinstance(column, LabelColumn)
            and column.axis == axis_name
            and name not in self._layout.hide
        ]

    def get_label_texts(self, column: LabelColumn) -> Sequence[str]:
        """Return a text column's entry for each point of its axis."""
        return column.text or self._spec.axes[column.axis].format_labels()

    def _is_level(self, axis_name: str) -> bool:
        return axis_name == "level" or bool(self._spec.axes[axis_name].sigma_points)

    def _is_sigma(self, axis_name: str) -> bool:
        return axis_name == "sigma" == self._spec.confidence_axis and self._spec.sides > 0

    def _build_sigma_label(self, sigma: float) -> PointLabel:
        symbol = Math(f"S = {format_shortest(sigma)}")
        named = join_text("", [symbol, self._format_level_suffix(sigma)])
        return PointLabel(symbol, named, _format_level(sigma, self._spec.sides))

    def _format_level_suffix(self, sigma: float) -> str:
        level = _format_level(sigma, self._spec.sides)
        return level and f" ({level})"


def format_name(name: str) -> str:
    """Return an identifier as capitalized words."""
    return "p-value" if name == "p_value" else name[0].upper() + name[1:].replace("_", " ")


def capitalize_text(text: Text) -> Text:
    """Capitalize a text's first letter, unless it starts with a formula."""
    first, *others = split_text(text)
    if not isinstance(first, str):
        return text
    first = first[:1].upper() + first[1:]
    return (first, *others) if others else first


def build_point_cells(
    axis_name: str, values: list[float], indices: Iterable[int]
) -> Sequence[Number]:
    """Build cells for these `indices` into an axis. Large points that are all round get powers."""
    points = [values[index] for index in indices]
    digit_counts = {
        value: len(Decimal(format_shortest(value)).normalize().as_tuple().digits)
        for value in values
        if abs(value) >= _MIN_SCIENTIFIC_POINT
    }
    if digit_counts and max(digit_counts.values()) <= _MAX_SCIENTIFIC_DIGITS:
        return [Number(value, digits=digit_counts.get(value)) for value in points]
    return Numbers(points, _select_shared_decimals(axis_name, values))


def _select_shared_decimals(axis_name: str, values: list[float]) -> int | None:
    """Return the decimals that print all of an axis's points exactly, unless that takes many."""
    fractions = (Decimal(format_shortest(value)) for value in values if value % 1 > 0)
    decimals = max((-int(fraction.as_tuple().exponent) for fraction in fractions), default=0)
    if axis_name == "alpha" or not 0 < decimals <= _MAX_SHARED_DECIMALS:
        return None
    sizes = [abs(value) for value in values if 0 < abs(value) < inf]
    return decimals if max(sizes) <= _MAX_SHARED_DECIMALS_RANGE * min(sizes) else None


def _format_level(sigma: float, sides: int) -> str:
    """Return the confidence level, to the first digit that distinguishes it from 100%."""
    if sigma > _MAX_SIGMA_WITH_PERCENTAGE:
        return ""
    percent_outside = 50 * sides * erfc(sigma / sqrt(2))
    return f"{100 - percent_outside:.{max(1, -Decimal(percent_outside).adjusted())}f}%"
