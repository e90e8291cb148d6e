"""The containers of the functions that reduce an axis, against one plain call for each row."""

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

from countlimits import combined, rates

ROWS = np.array([[12, 11], [6, 14]])  # square, so that a transposition changes no shape
VECTORS = np.array([51, 48]), np.array([50, 20])
FRAME = pd.DataFrame(ROWS, index=[200, 400], columns=["a", "b"])
ARRAY = xr.DataArray(FRAME, dims=["mass", "bin"])

FUNCTIONS = {
    "limit": lambda rows, x, y, **keywords: (combined.upper_limit(x, y, rows, **keywords),),
    "interval": lambda rows, x, y, **keywords: combined.interval(x, y, rows, **keywords),
    "expected": lambda rows, x, y, **keywords: (
        combined.expected_upper_limit(y, rows, n_obs=x, method="asymptotic-cls", **keywords),
    ),
    "standardised": rates.standardised_interval,
}
pytestmark = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


def assert_matches_rows(function, results, levels=(0.9, 0.9)):
    expected = [function(row, *VECTORS, level=x) for row, x in zip(ROWS, levels, strict=True)]
    np.testing.assert_allclose([np.asarray(x) for x in results], np.transpose(expected), 1e-12)


@pytest.mark.parametrize("axis", [0, 1])
def test_vectors_lie_along_axis(function, axis):
    rows = ROWS if axis else ROWS.T
    assert_matches_rows(function, function(rows, *map(list, VECTORS), level=0.9, axis=axis))


@pytest.mark.parametrize("axis", [0, -1])
def test_data_frame_gives_series(function, axis):
    frame, series = FRAME if axis else FRAME.T, [pd.Series(x, FRAME.columns) for x in VECTORS]
    results = function(frame, *series, level=pd.Series([0.9, 0.99], FRAME.index), axis=axis)
    assert all(result.index.equals(FRAME.index) for result in results)
    assert_matches_rows(function, results, (0.9, 0.99))
    with pytest.raises(ValueError, match=r"index of .* differs"):
        function(frame, series[0][::-1], series[1], level=0.9, axis=axis)
    with pytest.raises(ValueError, match="index of 'level' differs"):
        function(frame, *series, level=pd.Series([0.9, 0.99], [400, 200]), axis=axis)


@pytest.mark.parametrize("axis", [0, -1])
def test_data_array_broadcasts_with_settings_by_name(function, axis):
    vectors = [xr.DataArray(x, {"bin": ["a", "b"]}) for x in VECTORS]
    levels = xr.DataArray([0.9, 0.99], dims="confidence")
    results = function(ARRAY if axis else ARRAY.T, *vectors, level=levels, axis=axis)
    assert results[0].dims == ("confidence", "mass")
    assert results[0]["mass"].values.tolist() == [200, 400]
    assert_matches_rows(function, [result[1] for result in results], (0.99, 0.99))


@pytest.mark.parametrize("axis", [0, -1])
def test_dask_array_is_lazy(function, axis):
    rows = da.from_array(ROWS if axis else ROWS.T, chunks=1)
    results = function(rows, *VECTORS, level=[0.9, 0.99], axis=axis)
    assert all(isinstance(result, da.Array) for result in results)
    assert_matches_rows(function, results, (0.9, 0.99))
    assert float(function(da.from_array(ROWS[0]), *VECTORS, level=0.9)[-1]) == pytest.approx(
        function(ROWS[0], *VECTORS, level=0.9)[-1], rel=1e-12
    )


def test_polars_frame_gives_series(function):
    results = function(pl.DataFrame(ROWS, orient="row"), *map(pl.Series, VECTORS), level=0.9)
    assert all(isinstance(result, pl.Series) for result in results)
    assert_matches_rows(function, results)
