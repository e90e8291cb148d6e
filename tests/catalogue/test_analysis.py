"""`analyse`: its options and their validation."""

import inspect

import numpy as np
import pytest
from astropy import units

from countlimits.catalogue import analyse

DATA = {"n": [25, 8, 0], "b": [2.5, 9.8, 1.0], "off": [10, 50, 4], "t": [1e4, 2e4, 5e3]}


def test_method_is_case_insensitive():
    assert analyse(DATA, "n", "b", method="CLs").notes == analyse(DATA, "n", "b").notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_obs": "b"}, r"row 1, column 'b': 2\.5 .*whole counts.*2 such cells"),
        ({"n_obs": "x"}, "no column 'x'.*'n', 'b', 'off', 't'"),
        ({"n_obs": 5}, "n_obs must be the name of a column"),
        ({"background": None}, "Give the background in one way"),
        ({"n_off": "off", "ratio": 1}, "Give the background in one way"),
        ({"background": None, "n_off": "off"}, "Give the background in one way"),
        ({"background": "1,5"}, "needs a decimal point"),
        ({"background": -1}, "background must be from 0"),
        ({"background": float("nan")}, "a column or one number"),
        ({"background": [1, 2, 3]}, "it is an array"),
        ({"background": 2e7, "method": "feldman-cousins"}, "1e7 for feldman-cousins"),
        ({"background": None, "n_off": "off", "ratio": 0}, "ratio must be"),
        ({"background": None, "n_off": 1, "source_area": 1, "background_area": 0}, "positive"),
        (
            {"background": None, "n_off": 1, "ratio": 1, "method": "mid-p"},
            "measured background.*from cls, ",
        ),
        ({"detect_method": "li-ma"}, "With a known background"),
        ({"exposure": 0}, "positive"),
        ({"exposure": 1, "per": 0}, "per must be positive"),
        ({"per": 10}, "no effect without exposure"),
        ({"psf_fraction": 1 * units.s}, "pure number, but it is in s"),
        ({"psf_fraction": -1 * units.dex}, "pure number"),
        ({"flux_factor": 1 * units.kg, "flux_unit": "W"}, "flux in W, but it is in kg"),
        ({"flux_factor": 1 * units.dex(units.W), "flux_unit": "W"}, "flux in W"),
        ({"exposure": 1, "exposure_unit": "nights", "flux_factor": 1, "flux_unit": "W"}, "known"),
        ({"psf_fraction": 90}, "For 90% give 0.9"),
        ({"flux_factor": 2}, "needs its unit"),
        ({"flux_unit": "W"}, "no effect without flux_factor"),
        ({"exposure": 2 * units.ks, "exposure_unit": "s"}, "the exposure is in ks"),
        ({"units": {"b": "ct/s"}}, "must be in counts"),
        ({"limit": "3"}, "limit='3'"),
        ({"detect": "5%"}, "detect='5%'"),
        ({"errors": 90}, "errors='90'"),
    ],
)
def test_invalid_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        analyse(DATA, **{"n_obs": "n", "background": "b", **options})


@pytest.mark.parametrize("name", ["net", "Upper Limit", "RATE"])
def test_result_name_conflict_needs_prefix(name):
    data = {"n": [9], name: ["mine"]}
    with pytest.raises(ValueError, match=f"same name as '{name}'.*prefix"):
        analyse(data, "n", 1, exposure=1)
    result = analyse(data, "n", 1, exposure=1, prefix="new_")
    assert (result[name][0], result["new_net"][0]) == ("mine", 8)
    assert "mine" in result.to_text()


@pytest.mark.parametrize("cells", [1.5, "12", np.array(1.5)])
def test_scalar_column_raises(cells):
    with pytest.raises(ValueError, match="'b' must have a cell for each row"):
        analyse({"n": [1, 2], "b": cells}, "n", "b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"off_psf_fraction": 0.1}, "no effect without n_off"),
        ({"expected_counts": "t", "psf_fraction": 0.9}, "psf_fraction=0.9 can't be combined"),
        ({"expected_counts": "t", "limit_bands": True}, "limit_bands can't be combined"),
        ({"expected_counts": 0}, "expected_counts must be positive"),
        ({"correction": -1}, "correction must be positive"),
        ({"efficiency": 0}, "efficiency must be"),
    ],
)
def test_inapplicable_option_raises(options, message):
    with pytest.raises(ValueError, match=message):
        analyse(DATA, "n", "b", **options)


def test_signature_lists_options_and_rejects_unknown_keyword():
    parameters = inspect.signature(analyse).parameters
    assert list(parameters)[:4] == ["data", "n_obs", "background", "n_off"]
    assert parameters["detect"].default == "3sigma"
    assert analyse(data=DATA, n_obs="n", background=0)["net"].tolist() == DATA["n"]
    with pytest.raises(TypeError, match="exposur"):
        analyse(DATA, "n", "b", exposur="t")
