"""The numeric cells of a printed table. Each holds an unrounded value and says how to round it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = [
    "DASH",
    "OUTWARD_DIRECTIONS",
    "Direction",
    "ErrorFormat",
    "Limit",
    "Measurement",
    "Number",
    "Numbers",
]

type Direction = Literal["nearest", "up", "down"]
type ErrorFormat = Literal["offsets", "interval"]

DASH = "—"
"""The cell for a result that does not exist, such as an empty interval. Explain it in a note."""

OUTWARD_DIRECTIONS: dict[str, Direction] = {"lower": "down", "upper": "up"}
"""The direction in which each end of an interval rounds, so that the interval never shrinks."""


class Number(NamedTuple):
    """A number, aligned on its decimal point.

    With neither `decimals` nor `digits`, it prints as the shortest decimal that reads back as the
    same value.

    Parameters
    ----------
    value : float
        NaN is missing, and −∞ prints as a dash.
    decimals : int, optional
        The number of decimal places.
    digits : int, optional
        The number of significant digits.
    direction : {"nearest", "up", "down"}, default "nearest"
        The direction of rounding.
    """

    value: float
    decimals: int | None = None
    digits: int | None = None
    direction: Direction = "nearest"


class Numbers(Sequence[Number]):
    """A column of `Number` cells that are rounded alike. It prints faster than a list of them.

    Parameters
    ----------
    values : array_like
        The unrounded values.
    decimals, digits : int, optional
        As for `Number`.
    direction : {"nearest", "up", "down"}, default "nearest"
        As for `Number`.
    """

    def __init__(
        self,
        values: Sequence[float] | NDArray[Any],
        decimals: int | None = None,
        digits: int | None = None,
        direction: Direction = "nearest",
    ) -> None:
        self.values = values
        self.decimals = decimals
        self.digits = digits
        self.direction: Direction = direction

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        cell_type = Numbers if isinstance(index, slice) else Number
        return cell_type(self.values[index], self.decimals, self.digits, self.direction)


class Measurement(NamedTuple):
    """A value with an error bar, printed as 12.3 +4.1 −3.4, as 12 ± 4, or as 200 (118–317).

    Parameters
    ----------
    value : float
        The estimate.
    lower, upper : float
        The ends of the error bar.
    decimals : int, optional
        The number of decimal places. By default the size of the errors decides.
    """

    value: float
    lower: float
    upper: float
    decimals: int | None = None


class Limit(NamedTuple):
    """A limit, printed as <5.6 or >1.2 and rounded outward.

    Parameters
    ----------
    value : float
        The limit.
    side : {"upper", "lower"}, default "upper"
        Which limit it is.
    digits : int, default 2
        The number of significant digits.
    decimals : int, optional
        The number of decimal places, in place of `digits`.
    """

    value: float
    side: Literal["upper", "lower"] = "upper"
    digits: int = 2
    decimals: int | None = None
