"""Rounding of a dataset's columns, for the formats whose publishers reject unrounded digits."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits._io import arrow
from countlimits.rendering.cells import Direction
from countlimits.rendering.model import ColumnInfo, Dataset

__all__ = ["FormattedFloats", "format_float_column", "read_floats"]

_DOUBLE_DIGITS = 15  # the decimal digits that a double always preserves
_NOISY_INPUT_DIGITS = 12  # for an input with more than that, which is a computation's raw result
_ERROR_BAR_DIGITS = 3
_COMPLEMENT_DIGITS = 2  # of 1 − p, so that a probability below 1 never prints as 1
_MIN_POSITIONAL, _MAX_POSITIONAL = 1e-4, 1e15
_COUNT_UNITS = ("", "count", "counts", "ct")
_RELATIVE_NOISE = 1e-15  # An error in the last bits must not round 2 up to 2.001.


class FormattedFloats(NamedTuple):
    """A column of floats as text."""

    texts: NDArray[Any]
    """Each has a decimal point. A value that is missing or infinite is ""."""
    is_scientific: bool


def read_floats(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """Return a numeric column as doubles, with NaN for null. A single's 0.1 stays 0.1."""
    if pa.types.is_floating(column.type) and column.type != pa.float64():
        column = column.cast(pa.float32()).cast(pa.string()).cast(pa.float64())
    return arrow.to_float_array(column)


def format_float_column(dataset: Dataset, name: str) -> FormattedFloats:
    """Round a column as its `ColumnInfo` says, each value to its own number of decimals."""
    info = dataset.get_info(name)
    all_values = read_floats(dataset.data[name])
    is_finite = np.isfinite(all_values)
    values = all_values[is_finite]
    if info.decimals is not None:
        last_exponents = np.full(len(values), -info.decimals)
    elif info.digits is None:
        last_exponents = _select_input_exponents(values)
    else:
        last_exponents = _select_result_exponents(values, info)
        if (widths := _get_error_bar_widths(dataset, name)) is not None:
            widths = widths[is_finite]
            resolved = _get_exponents(widths) - _ERROR_BAR_DIGITS + 1
            has_width = np.isfinite(widths) & (widths > 0)
            last_exponents = np.where(
                has_width, np.minimum(last_exponents, resolved), last_exponents
            )
    if info.decimals is None:
        last_exponents = np.where(values == 0, -1, last_exponents)
    last_exponents = np.maximum(last_exponents, _get_exponents(values) - _DOUBLE_DIGITS + 1)
    if info.direction != "nearest":
        values = _round_directed(values, last_exponents, info.direction)

    sizes = np.abs(values[values != 0])
    is_scientific = bool(
        (sizes >= _MAX_POSITIONAL).any()
        or (info.decimals is None and (sizes < _MIN_POSITIONAL).any())
    )
    if is_scientific:
        decimals, template = np.maximum(_get_exponents(values) - last_exponents, 1), "%.*e "
    else:
        decimals, template = np.maximum(-last_exponents, 0), "%#.*f "
    arguments: list[Any] = [None] * (2 * len(values))
    arguments[::2], arguments[1::2] = decimals.tolist(), (values + 0.0).tolist()
    formatted = np.array((template * len(values) % tuple(arguments)).split(), str)
    texts = np.zeros(len(all_values), formatted.dtype)
    texts[is_finite] = formatted
    return FormattedFloats(texts, is_scientific)


def _get_exponents(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the exponent of each value's first digit, or 0 if it has none."""
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    return np.floor(np.log10(sizes)).astype(np.int64)


def _select_input_exponents(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """Return the exponent of the last digit that each value was typed with."""
    for digits in (_DOUBLE_DIGITS, _NOISY_INPUT_DIGITS):
        texts = (f"%.{digits - 1}e " * len(values) % tuple(np.abs(values).tolist())).split()
        if [*map(float, texts)] == np.abs(values).tolist():
            break
    mantissas = np.array(texts, f"U{digits + 1}")  # The width cuts off the exponent.
    decimals = np.strings.str_len(np.strings.rstrip(mantissas, "0")) - len("0.")
    exponents: NDArray[np.int64] = _get_exponents(values) - decimals
    if digits == _NOISY_INPUT_DIGITS:
        exponents = np.where(values > 0.999, _resolve_complement(values, exponents), exponents)
    return np.where(np.abs(values) < _MAX_POSITIONAL, np.minimum(exponents, -1), exponents)


def _select_result_exponents(values: NDArray[np.float64], info: ColumnInfo) -> NDArray[np.int64]:
    assert info.digits is not None
    exponents = _get_exponents(values) - info.digits + 1
    if info.unit in _COUNT_UNITS:  # The error of a large count is only its square root.
        exponents = np.where(np.abs(values) < _MAX_POSITIONAL, np.minimum(exponents, 0), exponents)
    return _resolve_complement(values, exponents)


def _resolve_complement(
    values: NDArray[np.float64], exponents: NDArray[np.int64]
) -> NDArray[np.int64]:
    """Lower the exponents as far as a value below 1 needs to show its distance from 1."""
    complement_exponents = _get_exponents(1 - values) - _COMPLEMENT_DIGITS + 1
    return np.where(values < 1, np.minimum(exponents, complement_exponents), exponents)


def _get_error_bar_widths(dataset: Dataset, name: str) -> NDArray[np.float64] | None:
    """Return the width of the error bar that a column is the value or an end of."""
    names = dataset.data.column_names
    for value_name, info in dataset.columns.items():
        ends = info.interval
        if ends and name in (value_name, *ends) and all(end in names for end in ends):
            lower, upper = (read_floats(dataset.data[end]) for end in ends)
            with np.errstate(invalid="ignore"):
                return upper - lower
    return None


def _round_directed(
    values: NDArray[np.float64], last_exponents: NDArray[np.int64], direction: Direction
) -> NDArray[np.float64]:
    sign = 1 if direction == "up" else -1
    # Two factors, since one would overflow for a subnormal value.
    first, second = 10.0 ** (last_exponents // 2), 10.0 ** (last_exponents - last_exponents // 2)
    scaled = sign * values / first / second
    rounded: NDArray[np.float64] = np.ceil(scaled - _RELATIVE_NOISE * np.abs(scaled))
    return sign * rounded * first * second
