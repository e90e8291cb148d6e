from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countlimits.tables.spec import Axis

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ("0:3", [0, 1, 2, 3]),
        (" 0 : 0.3 : .1 , 7", [0, 0.1, 0.2, 0.3, 7]),
        ("0.06:0.02:-0.02", [0.06, 0.04, 0.02]),
        ("1e-30:3E-30:1e-30", [1e-30, 2e-30, 3e-30]),
        ("5:5", [5]),
        ("99.9%, 90%:92%:1%", [0.999, 0.9, 0.91, 0.92]),
        (range(2, 9, 3), [2, 5, 8]),
        (range(22, 0, -11), [22, 11]),
        (range(2), [0, 1]),
        (np.array([255, 3], np.uint8), [255, 3]),
        (pd.Series([1.5, 2.5]), [1.5, 2.5]),
        (np.float64(2), [2]),
        (iter([1, "2:3"]), [1, 2, 3]),
    ],
)
def test_parse_accepts_each_syntax(points, expected):
    assert Axis.parse("x", points).get_values().tolist() == expected


@pytest.mark.parametrize(
    ("points", "message"),
    [
        ("", "can't be ''"),
        ("1,,2", "can't be ''"),
        ("1:2:3:4", "can't be"),
        ("0..5", "can't be"),
        ("5:0", "step that is 0 or has the wrong sign"),
        ("0:5:0", "step that is 0 or has the wrong sign"),
        ("0:0.5:10", "START:STOP:STEP"),
        ("0:1:0.3", "last point would be 0.9"),
        ("1e999", "finite"),
        ("nan", "can't be"),
        ("2sigma", "only a single confidence"),
        ([], "no points"),
        (range(0), "no points"),
        ([True], "can't be True"),
        ([[1, 2]], "can't be"),
        ([1, float("nan")], "finite"),
        (np.ma.masked_equal([1, 2], 2), "can't be None"),
        (np.zeros((2, 2)), "one-dimensional"),
        ("0:1e300", "over 1,000,000 points"),
        ("0:1e9, -1", "over 1,000,000 points"),
        (np.arange(2e6), "over 1,000,000 points"),
    ],
)
def test_parse_error_names_the_cause(points, message):
    with pytest.raises(ValueError, match=message):
        Axis.parse("x", points)


def test_long_range_is_not_materialized():
    axis = Axis.parse("x", "0:9999999999.99:0.01")
    assert axis.size == 10**12
    assert axis.get_values(slice(-2, None)).tolist() == [9999999999.98, 9999999999.99]


@seeded
@given(
    start=st.integers(-(10**18), 10**18) | st.integers(-999, 999),
    step=st.integers(-(10**6), 10**6).filter(bool),
    size=st.integers(1, 40),
    power=st.integers(-30, 5),
)
def test_range_points_are_correctly_rounded(start, step, size, power):
    decimals = [Decimal(start + i * step).scaleb(power) for i in range(size)]
    axis = Axis.parse("x", f"{decimals[0]}:{decimals[-1]}:{Decimal(step).scaleb(power)}")
    assert axis.get_values().tolist() == [float(number) for number in decimals]
    assert Axis.parse("x", axis.to_list()) == axis


@seeded
@given(st.text("0123456789:::,..eE+-% σ_", max_size=14) | st.text(max_size=8))
def test_arbitrary_text_parses_or_raises_value_error(text):
    try:
        axis = Axis.parse("x", text)
    except ValueError as error:
        message = str(error)
    else:
        assert np.isfinite(axis.get_boundary_values()).all()
        return
    assert message.startswith("x ")
