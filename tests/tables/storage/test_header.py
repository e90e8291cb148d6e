"""Version 0.1.0 wrote the format-1 files. They must never be regenerated."""

import pickle
from pathlib import Path

import numpy as np

from countlimits import onoff, poisson, registry, tables
from countlimits.registry import Argument, domains

DIRECTORY = Path(__file__).parent

SHADOWING_SPEC = """
method = "profile"
[axes]
n_obs = "0:2"
background = [1.5]
efficiency = [0.5, 0.8]
level = 0.9
[values]
background_error = { ratio = ["background", "efficiency"] }
upper = "poisson.upper_limit"
corrected = { ratio = ["upper", "efficiency"] }
significance = "poisson.significance"
"""


def test_stored_onoff_table_keeps_the_bayes_method(tmp_path):
    path = DIRECTORY / "format-1-onoff.parquet"
    assert registry.FUNCTIONS["onoff.lower_limit"].get_method().name == "cls"
    expected = onoff.lower_limit([0, 7], 50, 0.1, level=0.9, method="bayes")
    assert expected[0] > 0
    for table in (tables.load(path), tables.load(tables.sweep(tmp_path / "new.parquet", path))):
        assert table.spec.summary["method"] == "bayes"
        np.testing.assert_allclose(table.lookup(n_on=[0, 7], n_off=50).lower, expected, 1e-12)


def test_new_arguments_and_methods_do_not_change_a_spec_of_version_0_1():
    stored = tables.load(DIRECTORY / "format-1-shadowed.parquet")
    declared = tables.Table(tables.Spec.from_toml(SHADOWING_SPEC))
    for table in (declared, tables.Table(stored.spec), pickle.loads(pickle.dumps(declared))):
        for name, expected in stored.values.items():
            np.testing.assert_allclose(table.values[name], expected, 2e-12, err_msg=name)
    upper = poisson.upper_limit(9, 1.5, level=0.9, method="profile")
    assert stored.lookup(n_obs=9, efficiency=0.5).corrected == 2 * upper


def test_stored_spec_does_not_bind_a_future_positional_argument(tmp_path, monkeypatch):
    values = {"scale": {"ratio": ["z", "z"]}, "below": "gaussian.below"}
    spec = tables.Spec.from_mapping({"axes": {"z": [1]}, "values": values})
    path = tables.sweep(tmp_path / "table.parquet", spec)
    function = registry.FUNCTIONS["gaussian.below"]
    arguments = (*function.arguments, Argument("scale", domains.REAL, "a factor", 2.0))
    monkeypatch.setitem(registry.FUNCTIONS, function.name, function._replace(arguments=arguments))
    tables.storage.header.parse_header.cache_clear()
    try:
        assert tables.load(path).spec.values["below"].arguments == {"z": "z", "scale": 2.0}
    finally:
        tables.storage.header.parse_header.cache_clear()
