"""The points along one axis of a table: numbers, exact decimal ranges, or method names."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import islice
from math import lcm
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from countlimits import registry
from countlimits._core import containers
from countlimits._core.confidence import Confidence
from countlimits.registry import domains
from countlimits.rendering import format_shortest, round_for_display

__all__ = [
    "CONFIDENCE_KINDS",
    "KEY_TOLERANCE",
    "MAX_LISTED_POINTS",
    "METHOD_AXIS",
    "Axis",
    "FloatArray",
    "get_key_domain",
]

type FloatArray = NDArray[np.float64]

CONFIDENCE_KINDS = tuple(domains.CONFIDENCE_DOMAINS)

METHOD_AXIS = "method"
"""The name of the only axis whose points may be text."""

KEY_TOLERANCE = 4 * 2.0**-52
"""Keys whose relative difference is at most this are equal."""

MAX_LISTED_POINTS = 1_000_000
"""The maximum size of an axis, unless it is a single range with `Range.fits_float64`."""

_NUMBER_PATTERN = re.compile(
    r"([-+]?(?:\d{1,40}(?:\.\d{0,40})?|\.\d{1,40})(?:e[-+]?\d{1,3})?)\s*(%|sigma|σ)?",
    re.IGNORECASE | re.ASCII,
)
_SYNTAX_HINT = (
    "Write a number, a range START:STOP or START:STOP:STEP, or several with commas between."
)


class Range(NamedTuple):
    """Evenly spaced points, each the double nearest to its decimal value."""

    start: Fraction
    step: Fraction
    size: int
    text: str

    @property
    def fits_float64(self) -> bool:
        """Whether each point is a quotient of exact doubles, and so is correctly rounded."""
        start, step, denominator = self.scale_to_integers()
        return max(abs(start) + abs(step) * self.size, denominator) <= 2**53

    def get_values(self, start_index: int, stop_index: int) -> FloatArray:
        """Return the points with indices in ``range(start_index, stop_index)``."""
        start, step, denominator = self.scale_to_integers()
        if self.fits_float64:
            indices = np.arange(start_index, stop_index, dtype=np.float64)
            return (start + step * indices) / denominator
        return np.array([(start + step * i) / denominator for i in range(start_index, stop_index)])

    def scale_to_integers(self) -> tuple[int, int, int]:
        """Return the numerators of `start` and `step`, and their common denominator."""
        denominator = lcm(self.start.denominator, self.step.denominator)
        return int(self.start * denominator), int(self.step * denominator), denominator


class SigmaPoint(NamedTuple):
    """A point of a `level` or `alpha` axis that was given in standard deviations."""

    value: float


type Entry = float | Range | SigmaPoint


@dataclass(frozen=True)
class Axis:
    """A named sequence of distinct points, in the order given. A range is never held in memory.

    Examples
    --------
    >>> Axis.parse("background", "0:0.3:0.1, 5").get_values()
    array([0. , 0.1, 0.2, 0.3, 5. ])
    >>> Axis.parse("method", "cls, KBN").categories
    ('cls', 'kbn')
    """

    name: str
    entries: tuple[Entry, ...]
    integer: bool = False
    """Whether the points are counts, which are stored as int64."""
    sides: int = 0
    """The sidedness with which a `SigmaPoint` converts to a level or an alpha."""
    categories: tuple[str, ...] = ()
    """The points of a text axis, whose numeric values are their indices. Otherwise empty."""
    has_percentages: bool = field(default=False, compare=False)
    """Whether any point was written with a percent sign."""

    @classmethod
    def parse(cls, name: str, points: object) -> Axis:
        """Parse a number, a text such as "0:10:0.5, 20", a `range`, or a sequence of those."""
        items = list(islice(_flatten_points(name, points), MAX_LISTED_POINTS + 1))
        if not items:
            raise ValueError(f"{name} has no points. {_SYNTAX_HINT}")
        if name == METHOD_AXIS and all(map(_is_name, items)):
            categories = tuple(str(item).strip().lower() for item in items)
            return cls(name, tuple(map(float, range(len(items)))), categories=categories)
        if len(items) <= MAX_LISTED_POINTS:
            entries = tuple(_parse_entry(name, item) for item in items)
            has_percentages = any(isinstance(item, str) and "%" in item for item in items)
            axis = cls(name, entries, has_percentages=has_percentages)
            if axis.size <= MAX_LISTED_POINTS or (axis.range and axis.range.fits_float64):
                return axis
        raise ValueError(
            f"{name} has over {MAX_LISTED_POINTS:,} points. "
            "An axis that long must be one range, of numbers with at most 15 digits."
        )

    @cached_property
    def size(self) -> int:
        """The number of points."""
        return sum(entry.size if isinstance(entry, Range) else 1 for entry in self.entries)

    @property
    def range(self) -> Range | None:
        """The range, if the axis is a single one."""
        first = self.entries[0]
        return first if len(self.entries) == 1 and isinstance(first, Range) else None

    @cached_property
    def sigma_points(self) -> dict[int, float]:
        """The points that were given in standard deviations, by index."""
        points, index = {}, 0
        for entry in self.entries:
            if isinstance(entry, SigmaPoint):
                points[index] = entry.value
            index += entry.size if isinstance(entry, Range) else 1
        return points

    def get_values(self, indices: slice = slice(None)) -> FloatArray:
        """Return the numeric values of the points in a contiguous slice."""
        if self.range:
            return self.range.get_values(*indices.indices(self.size)[:2])
        return self._listed_values[indices]

    def get_points(self) -> NDArray[Any]:
        """Return the points in their stored type: int64, float64 or `str` objects."""
        if self.categories:
            return np.array(self.categories, object)
        return self.get_values().astype(np.int64 if self.integer else np.float64)

    def sample_values(self, max_count: int) -> FloatArray:
        """Return up to `max_count` values, evenly spread from the minimum to the maximum."""
        if self.size <= max_count:
            return self.get_values()
        indices = np.linspace(0, self.size - 1, max_count).round().astype(np.int64)
        if self.range and self.range.fits_float64:
            start, step, denominator = self.range.scale_to_integers()
            return (start + step * indices.astype(np.float64)) / denominator
        return np.sort(self.get_values())[indices]

    def get_boundary_values(self) -> FloatArray:
        """Return values that are in a domain only if all the points are."""
        if self.range and self.size > 3:  # The first two decide whether all are integers.
            return np.concatenate([self.get_values(slice(2)), self.get_values(slice(-1, None))])
        return self.get_values()

    def validate_distinct(self) -> None:
        """Raise if a lookup could not distinguish two of the points."""
        for index, category in enumerate(self.categories):
            if category in self.categories[:index]:
                raise ValueError(f"{self.name} has {category} twice.")
        slices = (slice(2), slice(-2, None)) if self.range else (slice(None),)
        for points in (np.sort(self.get_values(indices)) for indices in slices):
            too_close = points[1:] / 2 - points[:-1] / 2 <= 2 * KEY_TOLERANCE * np.abs(points[1:])
            if too_close.any():
                point = format_shortest(points[too_close.argmax()])
                raise ValueError(f"{self.name} has {point} twice, or two points too close to it.")

    def format_labels(self, indices: slice = slice(None)) -> tuple[str, ...]:
        """Return each point as text, with confidences as "90%" and "2σ"."""
        if self.categories:
            return self.categories[indices]
        values = round_for_display(self.get_values(indices).tolist())
        return tuple(map(self._format_label, range(self.size)[indices], values, strict=True))

    def to_list(self) -> list[float | str]:
        """Return the list that `parse` turns back into this axis."""
        return list(self.categories or map(_serialize_entry, self.entries))

    def _format_label(self, index: int, value: float) -> str:
        if index in self.sigma_points:
            return f"{format_shortest(self.sigma_points[index])}σ"
        if self.name == "level":
            return f"{Decimal(repr(value)).scaleb(2):f}%"
        return format_shortest(value)

    @cached_property
    def _listed_values(self) -> FloatArray:
        points: list[float] = []
        for entry in self.entries:
            if isinstance(entry, Range):
                points += entry.get_values(0, entry.size).tolist()
            elif isinstance(entry, SigmaPoint):
                confidence = Confidence("sigma", entry.value)
                points.append(float(confidence.convert_to(self.name, self.sides)))
            else:
                points.append(entry)
        values = np.array(points)
        values.flags.writeable = False
        return values


def get_key_domain(name: str) -> domains.Domain:
    """Return a domain of all numbers, which accepts counts as a unit if argument `name` does."""
    accepts_count_unit = any(
        argument.name == name and argument.domain.accepts_count_unit
        for function in registry.FUNCTIONS.values()
        for argument in function.arguments
    )
    return domains.REAL._replace(accepts_count_unit=accepts_count_unit)


def _serialize_entry(entry: Entry) -> float | str:
    if isinstance(entry, SigmaPoint):
        return f"{format_shortest(entry.value)}sigma"
    return entry.text if isinstance(entry, Range) else entry


def _is_name(point: object) -> bool:
    return isinstance(point, str) and point.strip()[:1].isalpha()


def _flatten_points(name: str, points: Any) -> Iterator[object]:
    if getattr(points, "unit", None) is not None:
        points = containers.to_ndarray(name, get_key_domain(name), points)
    if hasattr(points, "__array__"):
        if np.ndim(points) > 1:
            shape = np.shape(points)
            raise ValueError(f"{name} must be one-dimensional, but its shape is {shape}.")
        points = np.ma.atleast_1d(np.asanyarray(points)).ravel()[: MAX_LISTED_POINTS + 1].tolist()
    if isinstance(points, range) and points:
        bounds = f"{points[0]}:{points[-1]}"
        points = bounds if points.step == 1 else f"{bounds}:{points.step}"
    is_scalar = isinstance(points, str | bytes | dict) or not isinstance(points, Iterable)
    for point in [points] if is_scalar else points:
        if isinstance(point, str):
            yield from point.split(",")
        else:
            yield point


def _parse_entry(name: str, point: object) -> Entry:
    if isinstance(point, (float, int, Real, Decimal)) and not isinstance(point, bool):
        return _to_finite_float(name, point)
    fields = str(point).split(":")
    matches = [match for field in fields if (match := _NUMBER_PATTERN.fullmatch(field.strip()))]
    if not isinstance(point, str) or len(matches) < len(fields) or len(fields) > 3:
        raise ValueError(f"{name} can't be {point!r}. {_SYNTAX_HINT}")
    numbers = [Fraction(match[1]) / (100 if match[2] == "%" else 1) for match in matches]
    values = [_to_finite_float(name, number) for number in numbers]
    units = {match[2] for match in matches if match[2]}
    if units - {"%"} and name != "sigma":
        if name not in CONFIDENCE_KINDS or len(numbers) > 1:
            raise ValueError(
                f"{name} can't be {point!r}: only a single confidence can be in sigma."
            )
        return SigmaPoint(values[0])
    if "%" in units and name == "sigma":
        raise ValueError(f"sigma can't be {point!r}. For a percentage use a level axis.")
    return values[0] if len(numbers) == 1 else _make_range(name, "".join(point.split()), *numbers)


def _to_finite_float(name: str, number: Any) -> float:
    if number != number or abs(number) > sys.float_info.max:
        raise ValueError(f"{name} must hold finite numbers, with none missing.")
    return float(number) + 0.0  # Adding 0 turns -0 into 0.


def _make_range(
    name: str, text: str, start: Fraction, stop: Fraction, step: Fraction = Fraction(1)
) -> Range:
    if step == 0 or (stop - start) / step < 0:
        raise ValueError(
            f"{name} = {text} has a step that is 0 or has the wrong sign. "
            "A range is START:STOP:STEP."
        )
    step_count, remainder = divmod(stop - start, step)
    if remainder:
        raise ValueError(
            f"{name} = {text} does not land on its stop: the last point would be "
            f"{format_shortest(float(stop - remainder))}. "
            "A range is START:STOP:STEP, and includes both ends."
        )
    return Range(start, step, step_count + 1, text)
