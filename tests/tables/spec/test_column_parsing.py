import pytest

from countlimits import poisson, rates, tables
from countlimits.tables import Spec, Table

AXES = {"n_obs": 3, "background": 1.2, "level": 0.9}


def parse_spec(values, axes=(), **settings):
    return Spec.from_mapping({"axes": AXES | dict(axes), "values": values, **settings})


def test_axis_feeds_the_optional_argument_of_its_name():
    values = {
        "upper": "poisson.upper_limit",
        "ideal": {"function": "poisson.upper_limit", "background_error": 0},
        "z": {"function": "poisson.significance", "background_error": "background_error"},
    }
    spec = parse_spec(values, {"background_error": 0.4})
    assert Spec.from_mapping(spec.to_mapping()) == spec
    assert Table(spec).lookup() == (
        poisson.upper_limit(**AXES, background_error=0.4),
        poisson.upper_limit(**AXES),
        poisson.significance(3, 1.2, background_error=0.4),
    )


def test_defaults_of_optional_keywords_are_not_stored():
    column = {"function": "poisson.upper_limit", "efficiency": 1, "error_model": "gamma"}
    stored = parse_spec({"upper": column}).to_mapping()["values"]["upper"]
    assert stored.keys() == {"function", "output", "method", *AXES}


@pytest.mark.parametrize(
    ("method", "has_limit", "expected"),
    [("profile", True, "exact"), ("cls", False, "exact"), ("profile", False, "profile")],
)
def test_shared_method_applies_to_limits_before_tests(method, has_limit, expected):
    axes, values = {"n_obs": 3, "background": 1}, {"z": "poisson.significance"}
    if has_limit:
        values["upper"] = {"function": "poisson.upper_limit", "level": 0.9}
    spec = Spec.from_mapping({"method": method, "axes": axes, "values": values})
    assert spec.values["z"].method.name == expected


@pytest.mark.parametrize(
    ("axes", "settings", "message"),
    [
        ({"method": ["cls", "best"]}, {}, "no method 'best'"),
        ({"method": "cls, CLS"}, {}, "method has cls twice"),
        ({"method": ["cls"]}, {"method": "kbn"}, "both as a setting and as an axis"),
        ({}, {"method": ["cls", "kbn"]}, r"move method into the section \[axes\]"),
        ({"method": ["cls", "feldman-cousins"], "n_obs": 1e9}, {}, "for feldman-cousins"),
        ({"method": ["cls", "kbn"], "level": "2sigma"}, {}, "all one-sided or all two-sided"),
        ({"background_error": "10%"}, {}, "absolute value, not as a percentage"),
    ],
)
def test_invalid_axis_raises(axes, settings, message):
    with pytest.raises(ValueError, match=message):
        parse_spec({"upper": "poisson.upper_limit"}, axes, **settings)


def test_unused_method_axis_raises():
    with pytest.raises(ValueError, match="No column uses the axis method"):
        parse_spec(
            {"upper": {"function": "poisson.upper_limit", "method": "kbn"}}, {"method": "cls"}
        )


def test_method_without_support_for_errors_raises():
    with pytest.raises(ValueError, match="background_error"):
        tables.generate(**AXES, background_error=[0, 0.4], method="kbn")


def test_product_column_is_passed_only_explicitly():
    values = {
        "total": {"sum": ["n_obs", "background"]},
        "background_error": {"product": ["background", "relative"]},
        "upper": "poisson.upper_limit",
    }
    with pytest.raises(ValueError, match='Write background_error = "background_error"'):
        parse_spec(values, {"relative": 0.25})
    values["upper"] = {"function": "poisson.upper_limit", "background_error": "background_error"}
    expected = 4.2, 0.3, poisson.upper_limit(**AXES, background_error=0.3)
    assert Table(parse_spec(values, {"relative": 0.25})).lookup() == pytest.approx(expected)


def test_explicit_default_is_passed_with_the_other_optional_arguments():
    background = {"n_off_hard": 0, "n_off_soft": 4, "ratio": 0.1}
    values = {"x": {"function": "rates.hardness_ratio", **background}}
    spec = Spec.from_mapping({"axes": {"n_hard": 3, "n_soft": 5}, "values": values})
    assert Spec.from_mapping(spec.to_mapping()) == spec
    assert Table(spec).lookup().x == rates.hardness_ratio(3, 5, **background)
