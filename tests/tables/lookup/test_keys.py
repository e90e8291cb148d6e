import numpy as np
import pandas as pd
import pytest
import xarray as xr

from countlimits import poisson, tables

METHODS = ["classical", "kbn", "bayes"]


def compute_upper(n_obs, method, **confidence):
    return poisson.upper_limit(n_obs, 2.5, method=method, **confidence or {"level": 0.9})


@pytest.fixture
def table(make_table):
    return make_table(n_obs="0:4", background=2.5, level=[0.9, 0.95], method=METHODS)


def test_method_axis_holds_each_methods_values(table):
    assert table.axes["method"].tolist() == METHODS
    assert table.to_pandas().method[:4].tolist() == [*METHODS, "classical"]
    expected = np.transpose([compute_upper(np.arange(5), method) for method in METHODS])
    np.testing.assert_allclose(table.values["upper"][:, 0, 0], expected, 1e-12)


@pytest.mark.parametrize("n_obs", [3, 30])
@pytest.mark.parametrize("method", ["kbn", "Bayes", "jeffreys"])
@pytest.mark.parametrize("confidence", [{"level": 0.9}, {"alpha": 0.05}, {"sigma": 2}])
def test_scalar_lookup_on_and_off_each_axis(table, n_obs, method, confidence):
    expected = pytest.approx(compute_upper(n_obs, method, **confidence), rel=1e-12)
    for _ in range(2):  # The second call takes the fast path.
        assert table.lookup(n_obs=n_obs, method=method, **confidence).upper == expected


def test_method_keys_broadcast_and_keep_their_container(table):
    methods, keys = ["bayes", "jeffreys", None], {"n_obs": 3, "level": 0.9}
    expected = [compute_upper(3, "bayes"), compute_upper(3, "jeffreys"), np.nan]
    np.testing.assert_allclose(table.lookup(method=methods, **keys).upper, expected, 1e-12)
    series = table.lookup(method=pd.Series(methods, list("abc"), "string"), **keys).upper
    np.testing.assert_allclose(series[list("abc")], expected, 1e-12)
    array = table.lookup(method=xr.DataArray(METHODS, dims="m"), **keys).upper
    assert array.dims == ("m",)


def test_invalid_method_key_raises(table):
    keys = {"n_obs": 3, "level": 0.9}
    with pytest.raises(ValueError, match="Give method"):
        table.lookup(**keys)
    with pytest.raises(ValueError, match="no method 'best'"):
        table.lookup(method="best", **keys)
    with pytest.raises(ValueError, match="method must be text"):
        table.lookup(method=1, **keys)
    with pytest.raises(KeyError, match="method=jeffreys"):
        table.lookup(method="jeffreys", strict=True, **keys)


def test_method_axis_with_one_point_may_be_omitted(make_table):
    table = make_table(n_obs=[3], background=2.5, level=0.9, method=["bayes"])
    assert table.lookup().upper == pytest.approx(compute_upper(3, "bayes"), rel=1e-12)


def test_commands_take_a_method_axis(run_command):
    run_command("sweep --n-obs 0:4 -b 2.5 --level 90% --method cls,kbn --method bayes -o grid")
    assert tables.load("grid").axes["method"].tolist() == ["cls", "kbn", "bayes"]
    result = run_command("lookup grid --n-obs 3 --method kbn --json")
    assert (result["method"], result["sides"]) == ("kbn", 2)
    assert result["upper"] == pytest.approx(compute_upper(3, "kbn"), rel=1e-12)
    assert "90% one-sided" in run_command("lookup grid --n-obs 3 --method bayes")
