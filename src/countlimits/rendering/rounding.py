"""Rounding for display: from floats to the digits that are printed.

A float is read as its shortest decimal, so an upper limit of 5.6 stays 5.6 although the double
lies slightly above or below it. From there on the arithmetic is exact.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from math import floor, inf, isfinite, log10
from numbers import Integral
from typing import TYPE_CHECKING, NamedTuple

from countlimits.rendering.cells import (
    DASH,
    OUTWARD_DIRECTIONS,
    Direction,
    ErrorFormat,
    Limit,
    Measurement,
    Number,
    Numbers,
)

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

__all__ = [
    "RoundedNumber",
    "format_number",
    "format_shortest",
    "format_tex",
    "format_value_and_error",
    "is_computed",
    "round_cell",
    "round_column",
    "round_for_display",
    "select_common_power",
]

_EXACT = Context(prec=800)  # enough digits for the difference of any two doubles
_ROUNDING_MODES = {"nearest": ROUND_HALF_UP, "up": ROUND_CEILING, "down": ROUND_FLOOR}
_POSITIONAL_EXPONENTS = range(-4, 7)  # other magnitudes are printed with a power of ten
_UNSCALED_EXPONENTS = range(-2, 5)  # a column with such a median keeps its power of ten
_DOUBLE_DIGITS = 15  # the decimal digits that a double always preserves
_REPORT_DIGITS = 7
_TYPED_DIGITS = 13  # a number with more significant digits was computed, not typed
_MAX_EXACT_INTEGER = 2**53
_PDG_THRESHOLD = 355
_MAX_FAST_PATH_VALUE = 1e12  # in units of the last decimal place, where an ulp is below 1e-3
_TIE_MARGIN = 1e-3


class RoundedNumber(NamedTuple):
    """A rounded cell, in ASCII except for ∞.

    Parameters
    ----------
    digits : str
        The value.
    relation : str, optional
        "<" or ">" for a limit.
    errors : tuple of str, optional
        One symmetric error, or the signed offsets of the upper and lower ends.
    exponent : int, default 0
        The power of ten that multiplies the whole cell.
    ends : tuple of str, optional
        The lower and upper ends, in place of `errors`.
    """

    digits: str
    relation: str = ""
    errors: tuple[str, ...] = ()
    exponent: int = 0
    ends: tuple[str, ...] = ()

    @property
    def range_separator(self) -> str:
        """The text between the `ends`. A dash beside a minus sign would be misread."""
        return " to " if any(end.startswith("-") for end in self.ends) else "–"

    @property
    def tex(self) -> str:
        """The cell for TeX's math mode."""
        tex = self.digits
        if self.ends:
            separator = self.range_separator.replace("–", "--")
            tex += rf"\ ({self.ends[0]}\mbox{{{separator}}}{self.ends[1]})"
        elif len(self.errors) == 2:
            tex += f"^{{{self.errors[0]}}}_{{{self.errors[1]}}}"
        elif self.errors:
            tex += rf"\pm{self.errors[0]}"
            tex = f"({tex})" if self.exponent else tex
        if self.exponent:
            tex += rf"\times10^{{{self.exponent}}}"
        return self.relation + tex.replace("∞", r"\infty")


def round_cell(
    cell: Number | Measurement | Limit, power: int = 0, error_format: ErrorFormat = "offsets"
) -> RoundedNumber | str | None:
    """Round a cell.

    Parameters
    ----------
    cell : Number, Measurement or Limit
        The cell.
    power : int, default 0
        The result is in units of ``10**power``.
    error_format : {"offsets", "interval"}, default "offsets"
        The form of a `Measurement`.

    Returns
    -------
    RoundedNumber, str or None
        None for NaN, and `DASH` for −∞.

    Examples
    --------
    >>> round_cell(Measurement(12.34, 8.91, 16.48)).tex
    '12.3^{+4.1}_{-3.4}'
    >>> round_cell(Limit(5.51e-15), power=-15).tex
    '<5.6'
    """
    value = _to_decimal(cell.value, power)
    if value.is_nan():
        return None
    relation = ("<" if cell.side == "upper" else ">") if isinstance(cell, Limit) else ""
    if value.is_infinite():
        return DASH if value < 0 else RoundedNumber("∞", relation)
    if isinstance(cell, Measurement):
        lower, upper = _to_decimal(cell.lower, power), _to_decimal(cell.upper, power)
        if lower.is_nan() or upper.is_nan():
            return None
        round_errors = _round_interval if error_format == "interval" else _round_offsets
        return round_errors(value, lower, upper, cell.decimals)
    direction = OUTWARD_DIRECTIONS[cell.side] if isinstance(cell, Limit) else cell.direction
    if cell.decimals is not None and value.adjusted() <= _DOUBLE_DIGITS:
        return RoundedNumber(_format_fixed(_quantize(value, -cell.decimals, direction)), relation)
    if cell.digits is not None:
        value = _round_significant(value, cell.digits, direction)
        exponent = _select_exponent(value)
    else:
        value = value.normalize(_EXACT)
        is_positional = isinstance(cell.value, Integral) or 0 <= value.adjusted() <= _DOUBLE_DIGITS
        exponent = 0 if is_positional else _select_exponent(value)
    return RoundedNumber(_format_fixed(value, exponent), relation, exponent=exponent)


def round_column(numbers: Numbers) -> list[RoundedNumber | str | None]:
    """Round each cell as `round_cell` does, but faster.

    Parameters
    ----------
    numbers : Numbers
        The column.

    Returns
    -------
    list of RoundedNumber, str or None
        A cell that consists of digits alone may be a string.

    Examples
    --------
    >>> round_column(Numbers([2.3026, float("nan")], decimals=2))
    ['2.30', None]
    """
    import numpy as np

    if numbers.digits is not None:
        return [*map(round_cell, numbers)]
    values, decimals = np.asarray(numbers.values, float), numbers.decimals or 0
    in_range = abs(values) < _MAX_FAST_PATH_VALUE / 10.0**decimals
    scaled = np.where(in_range, values, np.nan) * 10.0**decimals
    fraction = scaled - np.floor(scaled)
    # Away from a tie, the double and its shortest decimal round alike.
    if numbers.decimals is None:
        is_fast, rounded = fraction == 0, scaled
    elif numbers.direction == "nearest":
        is_fast, rounded = abs(fraction - 0.5) > _TIE_MARGIN, np.rint(scaled)
    else:
        is_fast = abs(fraction - 0.5) < 0.5 - _TIE_MARGIN
        rounded = np.ceil(scaled) if numbers.direction == "up" else np.floor(scaled)
    rounded = np.where(is_fast, rounded, 0)
    texts = _format_scaled_integers(abs(rounded).astype(np.int64), decimals)
    cells: list[RoundedNumber | str | None] = [*texts]
    for index in np.flatnonzero(rounded < 0).tolist():
        cells[index] = RoundedNumber("-" + texts[index])
    for index in np.flatnonzero(~is_fast).tolist():
        cell = round_cell(numbers[index])
        if isinstance(cell, RoundedNumber) and cell.tex.replace(".", "").isdigit():
            cell = cell.digits
        cells[index] = cell
    return cells


def _format_scaled_integers(integers: NDArray[np.int64], decimals: int) -> list[str]:
    """Format non-negative `integers` / 10**`decimals`, several times faster than printf."""
    import numpy as np

    digit_count = max(len(str(integers.max(initial=0))), decimals + 1)
    # A row for each character: the digits, the point, and a space that separates the numbers.
    characters = np.full((digit_count + 2, len(integers)), ord(" "), np.uint8)
    point_row = digit_count - decimals
    if decimals:
        characters[point_row] = ord(".")
    for row in reversed([*range(point_row), *range(point_row + 1, digit_count + 1)]):
        quotients = integers // 10
        characters[row] = integers - 10 * quotients + ord("0")
        if row < point_row - 1:
            characters[row, integers == 0] = ord(" ")
        integers = quotients
    return characters.T.tobytes().decode().split()


def format_tex(cell: Number | Measurement | Limit) -> str:
    r"""Round a cell, and return it for TeX's math mode.

    Parameters
    ----------
    cell : Number, Measurement or Limit
        The cell.

    Returns
    -------
    str
        TeX without delimiters.

    Examples
    --------
    >>> print(format_tex(Number(2.5e-9, digits=3)))
    2.50\times10^{-9}
    """
    rounded = round_cell(cell)
    if isinstance(rounded, RoundedNumber):
        return rounded.tex
    return r"\cdots" if rounded is None else r"-\infty"


def format_number(value: float, direction: Direction = "nearest", digits: int | None = None) -> str:
    """Format a result for a report, without trailing zeros.

    Parameters
    ----------
    value : float
        The result.
    direction : {"nearest", "up", "down"}, default "nearest"
        The direction of rounding. `OUTWARD_DIRECTIONS` gives it for each end of an interval.
    digits : int, optional
        The number of significant digits. The default is 7, and more for a large count, whose error
        is only its square root.

    Returns
    -------
    str
        Text that `float` reads.

    Examples
    --------
    >>> format_number(2.302585092994), format_number(2.302585092994, "up")
    ('2.302585', '2.302586')
    >>> format_number(1000001281551.9)
    '1000001281552'
    """
    if not isfinite(value):
        return str(value)
    # An error in the last bit must not round 2 up to 2.000001.
    exact = Decimal(f"{value:.{_DOUBLE_DIGITS}g}")
    if digits is None:
        digits = _REPORT_DIGITS
        if 0 < exact.adjusted() < _DOUBLE_DIGITS:
            digits += exact.adjusted() // 2
    number = _round_significant(exact, digits, direction).normalize(_EXACT)
    is_positional = _POSITIONAL_EXPONENTS.start <= number.adjusted() < _DOUBLE_DIGITS
    return f"{number:f}" if is_positional else f"{number:e}"


def format_value_and_error(value: float, error: float) -> tuple[str, str]:
    """Format an error to two significant digits, and its value to the same decimal place.

    Parameters
    ----------
    value : float
        The estimate.
    error : float
        Its standard error.

    Returns
    -------
    tuple of str
        The value and the error. If `error` is 0 or not finite, the value has six digits. An error
        of 0 is "".

    Examples
    --------
    >>> format_value_and_error(12.3456, 0.789), format_value_and_error(1.2345e-11, 2.5e-13)
    (('12.35', '0.79'), ('1.235e-11', '0.025e-11'))
    """
    if not (0 < error < inf and isfinite(value)):
        return format_number(value, digits=6), format_number(error, digits=2) if error else ""
    exact_value, exact_error = _to_decimal(value), _to_decimal(error)
    last_exponent = exact_error.adjusted() - 1
    exponent = max(abs(exact_value), exact_error).adjusted()
    if exponent >= _POSITIONAL_EXPONENTS.start and last_exponent < -_POSITIONAL_EXPONENTS.start:
        exponent, last_exponent = 0, min(last_exponent, 0)
    suffix = f"e{exponent}" if exponent else ""
    value_text, error_text = (
        _format_fixed(_quantize(number, last_exponent), exponent) + suffix
        for number in (exact_value, exact_error)
    )
    return value_text, error_text


def format_shortest(value: float) -> str:
    """Return the shortest text that reads back as the same number.

    Parameters
    ----------
    value : float
        The number.

    Returns
    -------
    str
        Its `repr`, without a trailing ".0".
    """
    return repr(float(value)).removesuffix(".0")


def round_for_display(values: Sequence[float]) -> list[float]:
    """Remove floating-point noise and recurring decimals from the points of an axis.

    Parameters
    ----------
    values : sequence of float
        The points.

    Returns
    -------
    list of float
        The points, rounded only as far as they stay distinct.

    Examples
    --------
    >>> round_for_display([0.1 + 0.2, 0.10000000149011612, 1 / 3])
    [0.3, 0.1, 0.333333]
    """
    if not any(value % 1 for value in values):
        return list(values)
    denoised = [*map(_remove_noise, values)]
    for candidate in ([*map(_shorten_fraction, denoised)], denoised):
        if len(set(candidate)) == len(values):
            return candidate
    return list(values)


def select_common_power(values: Iterable[float]) -> int:
    """Select the power of ten that moves from a column's cells into its header.

    Parameters
    ----------
    values : iterable of float
        The column's values.

    Returns
    -------
    int
        The exponent of the median magnitude, or 0 if the values read well as they are.
    """
    decimals = map(_to_decimal, values)
    exponents = sorted(value.adjusted() for value in decimals if value.is_finite() and value)
    median = exponents[(len(exponents) - 1) // 2] if exponents else 0
    return 0 if median in _UNSCALED_EXPONENTS else median


def is_computed(value: float) -> bool:
    """Return whether a number has more significant digits than a person would type.

    Parameters
    ----------
    value : float
        The number.

    Returns
    -------
    bool
        True if it is finite, has more than 13 digits, and is not an exact integer.
    """
    if not isfinite(value) or (not value % 1 and abs(value) <= _MAX_EXACT_INTEGER):
        return False
    return float(f"{value:.{_TYPED_DIGITS}g}") != value


def _remove_noise(value: float) -> float:
    """Return the short decimal that is within a few ulp of `value`, as a single or a double."""
    # Near 1, every digit of a probability matters.
    if not (value % 1 and is_computed(value)) or 0.999999 < value < 1:
        return value
    is_single = struct.unpack("f", struct.pack("f", value))[0] == value
    digits, tolerance = (6, 3e-7) if is_single else (12, 1e-14)
    rounded = float(f"{value:.{digits}g}")
    return rounded if abs(rounded - value) <= tolerance * abs(value) else value


def _shorten_fraction(value: float) -> float:
    """Keep six digits of the distance from the nearest integer, which preserves 1 − level."""
    if not (value % 1 and is_computed(value)):
        return value
    return round(value, 5 - floor(log10(abs(value - round(value)))))


def _to_decimal(value: float, power: int = 0) -> Decimal:
    exact = Decimal(str(value))
    return exact.scaleb(-power, _EXACT) if power and exact else exact


def _quantize(value: Decimal, last_exponent: int, direction: Direction = "nearest") -> Decimal:
    if value.is_infinite():
        return value
    return value.quantize(Decimal((0, (1,), last_exponent)), _ROUNDING_MODES[direction], _EXACT)


def _round_significant(value: Decimal, digits: int, direction: Direction) -> Decimal:
    if not value:
        return Decimal(0)
    value = _quantize(value, value.adjusted() - digits + 1, direction)
    return _quantize(value, value.adjusted() - digits + 1)  # 9.99 became 10.0, a digit too many


def _format_fixed(value: Decimal, exponent: int = 0) -> str:
    if value.is_infinite():
        return "∞" if value > 0 else "-∞"
    # A negative number that rounds to zero loses its sign.
    return f"{(value or abs(value)).scaleb(-exponent, _EXACT):f}"


def _select_exponent(value: Decimal) -> int:
    return 0 if not value or value.adjusted() in _POSITIONAL_EXPONENTS else value.adjusted()


def _get_pdg_exponent(error: Decimal) -> int:
    """Return the exponent of the last digit that the Particle Data Group keeps in an error.

    Leading digits of 100 to 354 keep two digits, and 355 to 949 one. From 950 they round up to
    1000 and keep two, at the same exponent (Review of Particle Physics, Introduction, 5.3).
    """
    exponent = error.adjusted()
    return exponent - 1 if abs(error).scaleb(2 - exponent, _EXACT) < _PDG_THRESHOLD else exponent


def _round_offsets(
    value: Decimal, lower: Decimal, upper: Decimal, decimals: int | None
) -> RoundedNumber:
    above, below = _EXACT.subtract(upper, value), _EXACT.subtract(lower, value)
    if decimals is None:
        sizes = [abs(offset) for offset in (above, below) if offset.is_finite() and offset]
        exponents = [*map(_get_pdg_exponent, sizes)] or [value.adjusted() - 2]
        # The smaller error sets the precision, but adds at most two digits to the larger one.
        last_exponent = max(min(exponents), max(exponents) - 2)
        exponent = _select_exponent(_quantize(max([abs(value), *sizes]), last_exponent))
    else:
        last_exponent, exponent = -decimals, 0
    digits, above_digits, below_digits = (
        _format_fixed(_quantize(number, last_exponent), exponent)
        for number in (value, abs(above), abs(below))
    )
    errors: tuple[str, ...] = (
        ("-" if above < 0 else "+") + above_digits,
        ("+" if below > 0 else "-") + below_digits,
    )
    if above_digits == below_digits and below <= 0 <= above:
        errors = (above_digits,)
    return RoundedNumber(digits, errors=errors, exponent=exponent)


def _round_interval(
    value: Decimal, lower: Decimal, upper: Decimal, decimals: int | None
) -> RoundedNumber:
    """Round the ends outward, to one digit more of the width than an error would keep."""
    if decimals is None:
        finite = [number for number in (value, lower, upper) if number.is_finite()]
        width = _EXACT.subtract(max(finite), min(finite)) or abs(value) or Decimal(1)
        last_exponent = _get_pdg_exponent(width) - 1
        exponent = _select_exponent(_quantize(max(map(abs, finite)), last_exponent))
        if not exponent:
            last_exponent = min(last_exponent, 0)
    else:
        last_exponent, exponent = -decimals, 0
    ends = (_quantize(lower, last_exponent, "down"), _quantize(upper, last_exponent, "up"))
    return RoundedNumber(
        _format_fixed(_quantize(value, last_exponent), exponent),
        exponent=exponent,
        ends=tuple(_format_fixed(end, exponent) for end in ends),
    )
