"""Reading, converting and describing confidences."""

import mpmath as mp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countlimits._core.confidence import Confidence
from countlimits.registry.domains import CONFIDENCE_DOMAINS


@pytest.mark.parametrize(
    ("text", "kind", "value"),
    [
        ("3sigma", "sigma", 3),
        (" 2.5 Sigma ", "sigma", 2.5),
        ("5σ", "sigma", 5),
        ("90%", "level", 0.9),
        ("68.27 %", "level", 0.6827),
        ("9.973e1%", "level", 0.9973),
        ("0.95", "level", 0.95),
    ],
)
def test_parse_is_exact_in_decimal(text, kind, value):
    assert Confidence.parse(text) == (kind, value)


@pytest.mark.parametrize("text", ["", "3", "90", "5%", "100%", "nan", "inf%", "-1sigma", "1e", "σ"])
def test_parse_error_has_examples(text):
    with pytest.raises(ValueError, match="3sigma, 90%"):
        Confidence.parse(text)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.text() | st.from_regex(r"[-+0-9._eE ]{0,8}(%|sigma|σ)?", fullmatch=True))
def test_parse_returns_valid_confidence_or_raises(text):
    try:
        kind, value = Confidence.parse(text)
    except ValueError as error:
        assert "confidence" in str(error)  # noqa: PT017
    else:
        assert CONFIDENCE_DOMAINS[kind].low <= value <= CONFIDENCE_DOMAINS[kind].high


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("sigma", [0.7, 2, 5])
def test_conversions_follow_the_normal_distribution(sides, sigma):
    alpha = float(sides * mp.ncdf(-sigma))
    assert Confidence("sigma", sigma).convert_to("alpha", sides) == pytest.approx(alpha, rel=1e-14)
    assert Confidence("sigma", sigma).convert_to("level", sides) == pytest.approx(
        1 - alpha, rel=1e-14
    )
    assert Confidence("alpha", alpha).convert_to("sigma", sides) == pytest.approx(sigma, rel=1e-14)


@pytest.mark.parametrize(
    ("confidence", "sides", "expected"),
    [
        (("level", 0.9973), 2, "99.73% two-sided"),
        (("level", 1 - 1e-16), 1, "α = 1e-16 one-sided"),
        (("alpha", 0.05), 1, "95% one-sided"),
        (("alpha", 1e-20), 1, "α = 1e-20 one-sided"),
        (("sigma", 3), 1, "3σ (99.87%) one-sided"),
        (("sigma", 5), 2, "5σ (α = 5.73e-07) two-sided"),
    ],
)
def test_description_never_rounds_to_100_percent(confidence, sides, expected):
    assert Confidence(*confidence).describe(sides) == expected
