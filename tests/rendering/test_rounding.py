from decimal import ROUND_HALF_UP, Decimal
from math import inf, nan

import numpy as np
import pytest

from countlimits.rendering import (
    DASH,
    Limit,
    Measurement,
    Number,
    Numbers,
    format_number,
    format_value_and_error,
    round_for_display,
)
from countlimits.rendering.rounding import (
    RoundedNumber,
    round_cell,
    round_column,
    select_common_power,
)


def draw_magnitudes(seed, size=2000):
    return (10 ** np.random.default_rng(seed).uniform(-30, 30, size)).tolist()


def to_decimal(digits, rounded):
    return Decimal(digits).scaleb(rounded.exponent)


@pytest.mark.parametrize(
    ("error", "printed"),
    [
        (0.3541, "0.35"),
        (3544, "3500"),
        (9496, "9000"),
        (9996, "10000"),
        (0.355, "0.4"),
        (0.0951, "0.10"),
        (0.1, "0.10"),
    ],
)
def test_errors_follow_the_pdg_rule(error, printed):
    assert round_cell(Measurement(0, -error, error)).errors == (printed,)


@pytest.mark.parametrize(
    ("cell", "tex"),
    [
        (Measurement(12.34, 8.91, 16.48), "12.3^{+4.1}_{-3.4}"),
        (Measurement(0.827, 0.708, 0.946), r"0.83\pm0.12"),
        (Measurement(0.827, 0.460, 1.194), r"0.8\pm0.4"),
        (Measurement(0.0, 0.0, 1.841), "0.0^{+1.8}_{-0.0}"),
        (Measurement(5.0, 3.0, 5.0), "5.0^{+0.0}_{-2.0}"),
        (Measurement(-2.0, 0.0, 1.5), "-2.0^{+3.5}_{+2.0}"),
        (Measurement(1e-9, 0.0, 3.0), "0.000^{+3.000}_{-0.000}"),
        (Measurement(4.0, 3.0, inf), r"4.0^{+\infty}_{-1.0}"),
        (Measurement(1.23e-15, 0.89e-15, 1.64e-15), r"1.23^{+0.41}_{-0.34}\times10^{-15}"),
        (Measurement(1000, 968.4, 1032.4), r"1000\pm32"),
        (Measurement(9.8, 9.4, 10.2, decimals=2), r"9.80\pm0.40"),
        (Limit(5.511, decimals=2), "<5.52"),
        (Limit(5.51), "<5.6"),
        (Limit(5.6), "<5.6"),
        (Limit(9.91), "<10"),
        (Limit(1201), "<1300"),
        (Limit(1.29, "lower"), ">1.2"),
        (Limit(-1.29), "<-1.2"),
        (Limit(5.51e-15), r"<5.6\times10^{-15}"),
        (Number(-0.001, decimals=2), "0.00"),
        (Number(2.675, decimals=2), "2.68"),
        (Number(2.301, decimals=2, direction="up"), "2.31"),
        (Number(0.00012345, digits=3), "0.000123"),
        (Number(1e300, decimals=2), r"1\times10^{300}"),
        (Number(1e12), "1000000000000"),
        (Number(2**63 + 1), "9223372036854775809"),
        (Number(np.float32(0.1)), "0.1"),
        (Number(inf), r"\infty"),
    ],
)
def test_cell_as_tex(cell, tex):
    assert round_cell(cell).tex == tex


def test_missing_is_never_a_number():
    for cell in (Number(nan), Limit(nan), Measurement(nan, 0, 1), Measurement(1, nan, 2)):
        assert round_cell(cell) is None
    assert round_cell(Number(-inf, 1)) == DASH


@pytest.mark.parametrize("power", [0, -15, 7])
def test_limit_rounds_outward_by_less_than_its_last_digit(power):
    for value in draw_magnitudes(1):
        exact = Decimal(repr(value)).scaleb(-power)
        upper, lower = round_cell(Limit(value), power), round_cell(Limit(value, "lower"), power)
        assert exact <= to_decimal(upper.digits, upper) < exact * Decimal("1.1")
        assert exact >= to_decimal(lower.digits, lower) > exact * Decimal("0.9")


def test_measurement_keeps_its_value_and_errors_to_within_pdg_precision():
    generator = np.random.default_rng(2)
    for value in draw_magnitudes(3):
        below, above = (value * generator.uniform(0.05, 0.9, 2)).tolist()
        rounded = round_cell(Measurement(value, value - below, value + above))
        printed = [
            float(to_decimal(digits, rounded)) for digits in (rounded.digits, *rounded.errors)
        ]
        if len(rounded.errors) == 1:
            printed.append(-printed[1])
        assert printed == pytest.approx([value, above, -below], rel=0, abs=0.15 * min(below, above))
        assert len({len(text.partition(".")[2]) for text in (rounded.digits, *rounded.errors)}) == 1


def test_common_power_is_the_median_exponent():
    assert select_common_power([2e-15, 7e-15, 3e-12, 0, nan, inf]) == -15
    assert select_common_power([0.5, 30, 4000]) == 0
    assert select_common_power([]) == 0


@pytest.mark.parametrize("direction", ["nearest", "up", "down"])
@pytest.mark.parametrize("decimals", [None, 0, 2, 3, 7, 17])
def test_column_rounds_as_its_cells_do(decimals, direction):
    ties = (np.random.default_rng(7).integers(-(10**6), 10**6, 2000) * 10 + 5) / 1000
    numbers = Numbers(
        [*ties.tolist(), *draw_magnitudes(8), 0.5, 2.5, 3.0, -0.0, 1e12, nan, inf, -1e-9],
        decimals,
        None,
        direction,
    )
    rounded = [
        RoundedNumber(cell) if isinstance(cell, str) else cell for cell in round_column(numbers)
    ]
    assert rounded == [round_cell(number) for number in numbers]


def test_fixed_decimals_round_the_shortest_decimal_half_up():
    generator = np.random.default_rng(5)
    ties = (generator.integers(-(10**6), 10**6, 2000) * 10 + 5) / 1000
    for value in [*ties.tolist(), *generator.normal(0, 1e4, 2000).tolist(), -0.0]:
        expected = Decimal(repr(value)).quantize(Decimal("0.01"), ROUND_HALF_UP)
        assert round_cell(Number(value, 2)).digits == str(expected + 0)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (Measurement(200, 118.53, 316.09), ("200", "118", "317")),
        (Measurement(1.234, 0.857, 1.722), ("1.23", "0.85", "1.73")),
        (Measurement(0, 0, 3.689), ("0.0", "0.0", "3.7")),
        (Measurement(12345.6, 11000.5, 19000.5), ("12346", "11000", "19001")),
        (Measurement(2.5, 0.5, inf), ("2.50", "0.50", "∞")),
    ],
)
def test_interval_form_rounds_its_ends_outward(cell, expected):
    rounded = round_cell(cell, error_format="interval")
    assert (rounded.digits, *rounded.ends) == expected


def test_report_number_rounds_in_the_given_direction():
    for value in draw_magnitudes(9, 300):
        lower, nearest, upper = (float(format_number(value, d)) for d in ("down", "nearest", "up"))
        assert lower <= value <= upper <= lower * (1 + 1.1e-6)
        assert nearest in (lower, upper)
    assert format_number(2.0000000000000004, "up") == "2"


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (12.3456, 0.789, ("12.35", "0.79")),
        (-0.0004, 0.25, ("0.00", "0.25")),
        (123456.7, 2345, ("123457", "2345")),
        (1.234e9, 5.6e6, ("1.2340e9", "0.0056e9")),
        (1.5, 0, ("1.5", "")),
        (1.5, nan, ("1.5", "nan")),
    ],
)
def test_value_and_error_share_their_last_digit(value, error, expected):
    assert format_value_and_error(value, error) == expected


def test_axis_points_stay_distinct():
    assert round_for_display([float(np.float32(0.1)), 1 / 3]) == [0.1, 0.333333]
    assert len(set(round_for_display([1 / 3, 1 / 3 + 1e-9]))) == 2
