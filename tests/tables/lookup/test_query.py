import gc
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product
from statistics import NormalDist

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from scipy import stats

from countlimits import poisson, registry, tables
from countlimits.tables import Spec, Table
from countlimits.tables.lookup.index import RowIndex


@pytest.fixture
def table(make_table):
    return make_table(
        n_obs="0:20", background="0:1:0.1", alpha=[0.1, 1e-3, 1e-20], method="classical"
    )


def garwood_limit(n_obs, background, alpha):
    return stats.chi2.isf(alpha, 2 * np.asarray(n_obs) + 2) / 2 - background


def test_scalar_keys_return_a_named_tuple_of_floats(table):
    for n_obs in (3, 3.0, np.uint8(3), np.array(3)):
        row = table.lookup(n_obs=n_obs, background=0.5, alpha=0.1, strict=True)
        assert row._fields == ("lower", "upper")
        assert type(row.upper) is float
        assert row.upper == pytest.approx(garwood_limit(3, 0.5, 0.1), rel=1e-12)
    assert pickle.loads(pickle.dumps(row)) == row


def test_arrays_broadcast_on_and_off_the_grid(table):
    n_obs = np.array([[0], [20], [21], [255]], ">u2")
    background = np.array([0, 9, 0.25, 9, 1])[::2]
    upper = table.lookup(background=background, alpha=1e-3, n_obs=n_obs).upper
    np.testing.assert_allclose(upper, garwood_limit(n_obs, background, 1e-3), rtol=1e-12)
    assert table.lookup(n_obs=[], background=0, alpha=0.1).upper.shape == (0,)


def test_keys_match_only_within_rounding_error(table):
    result = table.lookup(n_obs=1, background=0.1 + 0.2, alpha=0.1, strict=True)
    assert result == table.lookup(n_obs=1, background=0.3, alpha=0.1)
    for background, alpha in [(0.3, 1e-17), (0.3 + 1e-14, 0.1), (1e-300, 0.1)]:
        keys = {"n_obs": 1, "background": background, "alpha": alpha}
        assert table.lookup(**keys).upper == pytest.approx(garwood_limit(**keys), rel=1e-12)
        with pytest.raises(KeyError, match="no row with n_obs=1, background="):
            table.lookup(**keys, strict=True)


@pytest.mark.parametrize("interval", [False, True])
def test_any_confidence_keyword_selects_on_any_confidence_axis(make_table, interval):
    alpha = np.array([0.1, 0.0027, 1e-7])
    sigma = [-NormalDist().inv_cdf(a / (1 + interval)) for a in alpha]
    equivalents = {"alpha": alpha, "level": [0.9, 0.9973, 0.9999999], "sigma": sigma}
    for axis, keyword in product(equivalents, repeat=2):
        table = make_table(n_obs=4, interval=interval, **{axis: equivalents[axis]})
        result = table.lookup(**{keyword: equivalents[keyword]}, strict=True)
        assert result.upper.tolist() == table.values["upper"].ravel().tolist()
        assert (
            table.lookup(**{keyword: equivalents[keyword][0]}, strict=True).upper == result.upper[0]
        )


def test_levels_near_one_are_distinguished(make_table):
    for table in (
        make_table(n_obs=0, level=1 - 2**-52),
        make_table(n_obs=0, alpha=[1.3e-16, 1e-20]),
    ):
        assert table.lookup(level=1 - 2**-53).upper == pytest.approx(53 * np.log(2), rel=1e-12)
        with pytest.raises(ValueError, match="level"):
            table.lookup(level=1)


def test_sigma_converts_per_column_with_mixed_sidedness(make_table):
    values = {"limit": "poisson.upper_limit", "upper": "poisson.interval"}
    level = NormalDist().cdf(2)
    spec = Spec.from_mapping({"axes": {"n_obs": "0:3", "level": level}, "values": values})
    row = make_table(Table(spec)).lookup(n_obs=2, sigma=2)
    assert row == pytest.approx([garwood_limit(2, 0, 1 - level)] * 2, rel=1e-12)


def test_measured_sigma_is_not_a_confidence(make_table):
    table = make_table(function="significance.post_trials", sigma=[5], trials=[400])
    assert table.lookup().post_trials == pytest.approx(3.684327, abs=1e-6)
    with pytest.raises(ValueError, match="no axis level"):
        table.lookup(level=0.9, trials=400)


def test_label_columns_are_returned(make_table):
    table = make_table(tables.load("5.1"))
    assert table.lookup(sigma=2)[:2] == ("2σ", pytest.approx(2, rel=1e-15))
    assert table.lookup(level=[0.9, 0.8]).label.tolist() == ["90%", None]


def test_label_lookup_accepts_any_container(make_table):
    table = make_table(tables.load("5.1"))
    for keys in (da.from_array(np.array([0.9]), 1), pd.Series([0.9, pd.NA], dtype=object)):
        assert table.lookup(level=keys).label[0] == "90%"
    assert table.lookup(level=xr.DataArray(0.9)).label == "90%"


def test_keys_accept_none_masks_and_datasets(table):
    keys = {"background": 0, "alpha": 0.1}
    assert table.lookup(n_obs=1, level=None, **keys) == table.lookup(n_obs=1, **keys)
    assert table.lookup(n_obs=np.ma.masked, **keys).upper is np.ma.masked
    result = table.lookup(n_obs=xr.Dataset({"a": ("t", [0, 30])}), **keys).upper
    np.testing.assert_allclose(result["a"], garwood_limit([0, 30], **keys))


def test_axis_accepts_only_the_count_unit():
    assert tables.generate(n_obs=[1, 2] * u.ct, sigma=1).axes["n_obs"].tolist() == [1, 2]
    for axes in ({"n_obs": [1] * u.s, "sigma": 1}, {"n_obs": 1, "sigma": [1] * u.ct}):
        with pytest.raises(ValueError, match="its unit is"):
            tables.generate(**axes)


def test_missing_keys_give_missing_values(table):
    keys = {"background": 0, "alpha": 0.1, "strict": True}
    assert np.isnan(table.lookup(n_obs=np.nan, **keys).upper)
    upper = table.lookup(n_obs=np.ma.masked_equal([0, -99], -99), **keys).upper
    assert upper.tolist() == [pytest.approx(np.log(10)), None]


def test_result_has_the_container_of_the_keys(table):
    keys = {"background": 0, "alpha": 0.1}
    expected = garwood_limit([0, 30], **keys)
    series = table.lookup(n_obs=pd.Series([0, 30, None], list("abc"), "Int16"), **keys).upper
    assert list(series.index) == list("abc")
    np.testing.assert_allclose(series.astype(float), [*expected, np.nan])
    labelled = table.lookup(n_obs=xr.DataArray([0, 30], {"t": [5, 6]}), **keys).upper
    assert labelled.sel(t=6) == pytest.approx(expected[1])
    lazy = table.lookup(n_obs=da.from_array(np.array([0, 30]), 1), **keys).upper
    np.testing.assert_allclose(lazy.compute(), expected)
    np.testing.assert_allclose(table.lookup(n_obs=[0, 30] * u.ct, **keys).upper, expected)
    with pytest.raises(ValueError, match="n_obs"):
        table.lookup(n_obs=[0, 1] * u.s, **keys)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"n_obs": 1, "alpha": 0.1}, "Give background"),
        ({"n": 1, "background": 0, "alpha": 0.1}, "no axis n. It has n_obs"),
        ({"n_obs": 1, "background": 0, "alpha": 0.1, "sigma": 1}, "only one of"),
        ({"n_obs": [1, 2, 5.5], "background": 0, "alpha": 0.1}, r"n_obs\[2\] is 5.5"),
        ({"n_obs": 1, "background": 0, "level": 90}, "level=0.95"),
        ({"n_obs": [1, 2, 3], "background": [0, 1], "alpha": 0.1}, r"n_obs \(3,\), background"),
        ({"n_obs": [[1, 2], [3]], "background": 0, "alpha": 0.1}, "n_obs must be"),
        ({"n_obs": "1", "background": 0, "alpha": 0.1}, "n_obs"),
    ],
)
def test_invalid_lookup_names_the_cause(table, keys, message):
    with pytest.raises((ValueError, TypeError), match=message):
        table.lookup(**keys)


def test_irregular_axes_match_the_rows(make_table):
    rng = np.random.default_rng(1)
    table = make_table(
        n_obs=rng.permutation(500)[:40], background=10 ** rng.uniform(-9, 9, 900), sigma=2
    )
    rows = table.to_pandas().sample(3000, random_state=2)
    result = table.lookup(n_obs=rows.n_obs.values, background=rows.background.values, strict=True)
    assert result.upper.tolist() == rows.upper.tolist()
    with ThreadPoolExecutor(4) as pool:
        scalar_results = pool.map(
            lambda n, b: table.lookup(n_obs=n, background=b, strict=True).upper,
            rows.n_obs[:200],
            rows.background[:200],
        )
    assert list(scalar_results) == rows.upper[:200].tolist()


def test_table_is_picklable(table):
    assert pickle.loads(pickle.dumps(table)).to_arrow().equals(table.to_arrow())


POINTS = {
    "ratio": 0.2,
    "power": 0.9,
    "quantile": 0.84,
    "fraction": 0.5,
    "p": 0.01,
    "probability": 0.3,
}


@pytest.mark.parametrize(
    ("function", "method"),
    [(f, method) for f in registry.FUNCTIONS.values() for method in f.methods or [None]],
    ids=lambda value: getattr(value, "name", value),
)
def test_every_function_can_be_swept_and_looked_up(tmp_path, function, method):
    point = {
        argument.name: POINTS.get(argument.name, 3)
        for argument in function.arguments
        if not function.is_implicit_default(argument.name, argument.default)
    }
    point |= {"level": 0.9} if function.sides else {}
    first = function.arguments[0].name
    options = {name: choices[-1] for name, choices in function.options.items()}
    options |= {"method": method} if method else {}
    axes = point | {first: [point[first], point[first] * 2]}
    table = tables.load(
        tables.sweep(tmp_path / "t.parquet", function=function.name, **axes, **options)
    )
    off_grid = point | {first: point[first] / 3}
    for keys, strict in ((point, True), (off_grid, False)):
        expected = np.atleast_1d(function.resolve()(**keys, **options))
        row = table.lookup(**keys, strict=strict)
        assert row._fields == function.outputs
        np.testing.assert_allclose(row, expected, rtol=1e-12)


def test_generate_defaults_to_two_one_sided_cls_limits():
    keys = {"n_obs": 8, "background": 2, "level": 0.99}
    limits = poisson.lower_limit(**keys, method="cls"), poisson.upper_limit(**keys, method="cls")
    assert tables.generate(**keys).lookup() == limits
    assert tables.generate(**keys, interval=True).lookup() == poisson.interval(**keys)
    assert tables.generate(n_obs=1, interval=True).axes["sigma"].tolist() == [1]
    assert tables.generate(ratio=1, n_off=2, n_on=3, sigma=1).columns[:3] == [
        "n_on",
        "n_off",
        "ratio",
    ]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"n_obs": 1}, "exactly one of"),
        ({"sigma": 1}, "Give n_obs"),
        ({"z": 1}, "Set function to one that has: .*gaussian.below"),
        ({"n_obs": 1, "backgrond": 1, "sigma": 1}, "Did you mean background"),
        ({"n_obs": range(10**9), "sigma": 1}, "too many to hold in memory"),
        ({"n_obs": "0:2e7", "sigma": 1, "method": "feldman-cousins"}, "for feldman-cousins"),
    ],
)
def test_generate_validates_before_computing(keywords, message):
    with pytest.raises(ValueError, match=message):
        tables.generate(**keywords)


def test_converted_confidence_feeds_dependent_columns(make_table):
    values = {
        "level": {"function": "gaussian.below", "z": "sigma"},
        "upper": {"function": "gaussian.upper_limit", "mean": 10, "std": 1},
        "mean": {"difference": ["upper", "sigma"]},
    }
    table = make_table(Table(Spec.from_mapping({"axes": {"sigma": [1, 2]}, "values": values})))
    expected = (0.9, 10 + NormalDist().inv_cdf(0.9), 10)
    assert table.lookup(level=0.9) == pytest.approx(expected, rel=1e-14)


def test_index_cache_is_bounded(tmp_path):
    def count_indexes():
        gc.collect()
        return sum(type(item) is RowIndex for item in gc.get_objects())

    pq.write_table(pa.table({name: [1.0, 2.0] for name in "abcdefghz"}), tmp_path / "t.parquet")
    table, before = tables.load(tmp_path / "t.parquet"), count_indexes()
    for names in combinations("abcdefgh", 4):
        assert table.lookup(**dict.fromkeys(names, 2)).z == 2
    assert count_indexes() - before <= 20


@pytest.mark.parametrize("size", [1, 127, 128, 129, 1000])
def test_array_lookup_matches_indexing_for_any_length_and_stride(table, size):
    rng = np.random.default_rng(size)
    indices = tuple(rng.integers(length, size=size) for length in table.spec.shape)
    keys = {
        name: points[index].repeat(2)[::2][::-1]
        for (name, points), index in zip(table.axes.items(), indices, strict=True)
    }
    for actual, expected in zip(table.lookup(**keys), table.values.values(), strict=True):
        np.testing.assert_array_equal(actual, expected[indices][::-1])
