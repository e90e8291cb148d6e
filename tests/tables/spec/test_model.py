import copy
import pickle
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from countlimits import poisson, registry, tables
from countlimits.tables import Spec, Table

FULL_SPEC = {
    "title": "All the kinds of column",
    "method": "classical",
    "axes": {"n_obs": "1:3", "level": ["90%", "7sigma"]},
    "values": {
        "label": {"axis": "level"},
        "exact": "poisson.upper_limit",
        "approximate": {"function": "poisson.upper_limit", "method": "gehrels"},
        "error": {"relative_error": ["approximate", "exact"]},
        "tail": {"function": "poisson.at_most", "n": "n_obs", "mean": "exact", "log": True},
    },
    "layout": {"decimals": 3},
}


def update_section(section, **entries):
    return {**FULL_SPEC, section: {**FULL_SPEC[section], **entries}}


def test_each_column_type_matches_its_definition():
    values = Table(Spec.from_mapping(FULL_SPEC)).values
    assert values["label"].tolist() == [["90%", "7σ"]] * 3
    assert values["exact"][0, 0] == pytest.approx(3.88972, abs=1e-5)
    assert values["exact"][:, 1].tolist() == poisson.upper_limit([1, 2, 3], sigma=7).tolist()
    np.testing.assert_allclose(
        values["error"], values["approximate"] / values["exact"] - 1, atol=1e-15
    )
    np.testing.assert_allclose(np.exp(values["tail"]), [[0.1, 1.279812543885835e-12]] * 3, 1e-10)


def test_sigma_point_converts_with_the_columns_sidedness():
    def compute_level(function):
        column = {"function": function, "mean": 0, "std": 1}
        fields = {"axes": {"level": "2sigma"}, "values": {"upper": column}}
        return Table(Spec.from_mapping(fields)).axes["level"][0]

    assert compute_level("gaussian.upper_limit") == pytest.approx(NormalDist().cdf(2), rel=1e-15)
    assert compute_level("gaussian.interval") == pytest.approx(
        2 * NormalDist().cdf(2) - 1, rel=1e-15
    )


@pytest.mark.parametrize("name", tables.names())
def test_spec_round_trips_through_mapping_and_pickle(name):
    spec = tables.load(name).spec
    assert Spec.from_mapping(spec.to_mapping()) == spec == pickle.loads(pickle.dumps(spec))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({**FULL_SPEC, "titel": ""}, "Did you mean title"),
        ({**FULL_SPEC, "title": 5}, "must be text"),
        ({**FULL_SPEC, "axes": {}}, r"needs a section \[axes\]"),
        ({**FULL_SPEC, "method": "best"}, "no method 'best'"),
        (update_section("axes", bkg=[1, 2]), "No column uses the axis bkg"),
        (update_section("axes", n_obs="0:3:0.5"), "whole counts"),
        (update_section("axes", n_obs="-1:3"), "n_obs is -1"),
        (update_section("axes", n_obs=[1, "0:2"]), "has 1 twice"),
        (update_section("axes", background=[0.3, 0.1 + 0.2]), "has 0.3 twice"),
        (update_section("axes", level=[90]), "level=0.95"),
        (update_section("axes", sigma=[1]), "exactly one of"),
        (update_section("axes", n_obs="0:1e7", background="0:1e7"), "at most 1e12 rows"),
        (update_section("values", x="os.system"), "no function 'os.system'"),
        (update_section("values", x="poisson.interval"), "no output 'x'"),
        (update_section("values", x="poisson.p_value"), "needs background"),
        (
            update_section("values", x={"function": "gaussian.below", "z": "x"}),
            "earlier column 'x'",
        ),
        (update_section("values", x={"function": "gaussian.below", "z": [1, 2]}), "one number"),
        (update_section("values", x={"function": "gaussian.below", "zz": 1}), "no argument 'zz'"),
        (update_section("values", x={"ratio": ["label", "exact"]}), "earlier column 'label'"),
        (update_section("values", x={"axis": "level", "text": ["one"]}), "2 strings"),
        (update_section("values", upper="poisson.interval"), "all one-sided or all two-sided"),
        (update_section("values", n_obs="poisson.upper_limit"), "both an axis and a value"),
        (update_section("values", **{"a b": "poisson.upper_limit"}), "can't name a column"),
    ],
)
def test_invalid_spec_raises_before_computing(fields, message):
    with pytest.raises(ValueError, match=message):
        Spec.from_mapping(fields)


TOML = '[axes]\nz = "0:2"\n[values]\np = "gaussian.below"\n'


def test_toml_with_bom_and_crlf_is_accepted(tmp_path):
    path = tmp_path / "mine.TOML"
    path.write_bytes(TOML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert tables.load(path).spec == Spec.from_toml(TOML, "mine")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (TOML.encode("utf-16"), "not UTF-8"),
        (TOML.replace('"0:2"', "0:2").encode(), "line 2"),
        (b"x = " + b"[" * 10_000, "nested too deeply"),
        (b"#" * 3_000_000, "at most 2,000,000 bytes"),
        (f"{TOML}[layout]\nday = 2020-01-01".encode(), "only text, numbers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_error_names_the_invalid_file(tmp_path, contents, message):
    path = tmp_path / "mine.toml"
    path.write_bytes(contents)
    with pytest.raises(ValueError, match=rf"mine\.toml.*{message}"):
        tables.load(path)


SETTINGS = ["function", "method", "output", "axis", "text", "ratio", "log", "sides"]
NAMES = ["n_obs", "background", "level", "sigma", "alpha", "z", "exact", "label", "upper", "kbn"]
POINTS = ["0:2", "90%", "2sigma", "0sigma", "40sigma", "1e400"]
WORDS = st.sampled_from([*registry.FUNCTIONS, *SETTINGS, *NAMES, *POINTS])
JSON_VALUES = st.recursive(
    WORDS | st.integers() | st.floats() | st.booleans() | st.none() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, max_examples=600, database=None)
@given(st.data())
def test_mutated_spec_computes_or_raises_value_error(data):
    fields = section = copy.deepcopy(FULL_SPEC)
    key = data.draw(st.sampled_from(["axes", "values", "values", "method", "layout"]))
    while isinstance(section.get(key), dict) and data.draw(st.integers(0, 5)):
        section = section[key]
        key = data.draw(st.sampled_from(list(section)) | WORDS)
    section[key] = data.draw(JSON_VALUES)
    try:
        spec = Spec.from_mapping(fields)
        table = Table(spec).to_arrow()
    except ValueError:
        return
    assert table.shape == (spec.row_count, len(spec.axes) + len(spec.values))
    assert Spec.from_mapping(spec.to_mapping()).values == spec.values
