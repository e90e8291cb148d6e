"""Print single results, as a readable report or as JSON."""

from collections.abc import Mapping, Sequence
from math import floor, isnan, log10
from typing import Any, NamedTuple

from countlimits import rendering
from countlimits._core.bounds import EMPTY_INTERVAL_NOTE
from countlimits._core.confidence import Confidence
from countlimits._io.json import to_json_value
from countlimits.registry import Function, Method

__all__ = [
    "EMPTY_INTERVAL_LINE",
    "Result",
    "format_arguments",
    "format_method",
    "format_number",
    "print_json",
    "print_report",
]

EMPTY_INTERVAL_LINE = ("note", EMPTY_INTERVAL_NOTE)
"""The line of a report for a negative upper limit."""

_MIN_NEAR_ONE = 0.9999  # From here to 1, seven digits would show under three of 1 − x.
_COMPLEMENT_DIGITS = 3


class Result(NamedTuple):
    """The outputs of one function, and the method and confidence that gave them."""

    function: Function
    values: Mapping[str, Any]
    """A number for each output, or a list if a reduction was given several settings."""
    method: Method | None
    confidence: Confidence | None

    @property
    def sides(self) -> int:
        """The number of sides on which the confidence was read."""
        return self.function.get_sides(self.method.name if self.method else None)

    @property
    def conditions(self) -> dict[str, Any]:
        """The JSON fields for the method and the confidence."""
        fields: dict[str, Any] = {"method": self.method.name} if self.method else {}
        if self.confidence:
            fields |= {**self.confidence.keywords, "sides": self.sides}
        return fields

    @property
    def is_empty_interval(self) -> bool:
        """Whether a negative upper limit marks an empty interval."""
        return bool(self.method and self.method.may_be_empty) and self.values.get("upper", 0) < 0

    def divide(self, divisor: float) -> Result:
        """Return the result with each value divided by `divisor`."""
        if divisor == 1:
            return self
        return self._replace(values={name: x / divisor for name, x in self.values.items()})

    def format_values(self) -> list[tuple[str, str]]:
        """Return a label and a text for each value."""
        lines = []
        for name, value in self.values.items():
            label = name.replace("_", " ")
            text = ", ".join(format_number(number, name) for number in _to_list(value))
            if name in rendering.OUTWARD_DIRECTIONS:
                label += " end" if self.sides == 2 else " limit"
            elif len(self.values) == 1:
                label = self.function.label or label
                text += self.function.unit
            if name.endswith("p_value") and value == 0:  # underflow
                text = "below 1e-300"
            lines.append((label, text))
        return lines


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _to_json_values(value: Any) -> Any:
    return list(map(to_json_value, value)) if isinstance(value, list) else to_json_value(value)


def print_json(fields: Mapping[str, Any]) -> None:
    """Print strict JSON, in which NaN is null and the infinities are strings."""
    import json

    print(json.dumps({name: _to_json_values(value) for name, value in fields.items()}, default=str))


def print_report(heading: str, lines: Sequence[tuple[str, str]]) -> None:
    """Print a heading, and below it labels and texts in two columns."""
    width = max(len(label) for label, _ in lines)
    print(heading, *(f"  {label:{width}}  {text}" for label, text in lines), sep="\n")


def format_number(value: float, output: str = "") -> str:
    """Round a result for a report: outward, if `output` is "lower" or "upper".

    A probability close to 1 keeps three digits of its distance from 1.
    """
    if isnan(value):
        return "undefined"
    digits = None
    if _MIN_NEAR_ONE < value < 1:
        digits = _COMPLEMENT_DIGITS - 1 - floor(log10(1 - value))
    direction = rendering.OUTWARD_DIRECTIONS.get(output, "nearest")
    return rendering.format_number(value, direction, digits).replace("inf", "∞")


def format_arguments(arguments: Mapping[str, Any]) -> str:
    """Format numbers and choices as "n_obs = 8, background = 9.8"."""
    return ", ".join(
        f"{name} = {','.join(str(item).removesuffix('.0') for item in _to_list(value))}"
        for name, value in arguments.items()
    )


def format_method(method: Method) -> str:
    """Give the method's name to type, and its title to quote."""
    return method.name if method.name == method.title else f"{method.name} ({method.title})"
