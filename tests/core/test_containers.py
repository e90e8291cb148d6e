"""Container behaviour that is independent of the function. tests/contracts has the rest."""

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from astropy.nddata import CCDData

from countlimits import poisson


def test_mixing_xarray_and_pandas_raises():
    with pytest.raises(ValueError, match="to_xarray"):
        poisson.upper_limit(xr.DataArray([1, 2]), pd.Series([1, 2]), level=0.9)


def test_list_as_method_or_option_raises():
    with pytest.raises(ValueError, match="method must be one choice"):
        poisson.upper_limit(3, level=0.9, method=["cls"])
    with pytest.raises(ValueError, match="log must be one choice"):
        poisson.at_most(3, 1, log=[True])
    with pytest.raises(ValueError, match="prior must be"):
        poisson.posterior(3, prior=[1, 2])


@pytest.mark.parametrize("container", [np.array, lambda values: da.from_array(values, chunks=1)])
@pytest.mark.parametrize("axis", [1, -1])
def test_axis_refers_to_broadcast_result(container, axis):
    sums = container([2.0, 0, 18]), [4, 0, 162]
    upper = np.asarray(poisson.weighted_interval(*sums, sigma=[[1], [2]], axis=axis).upper)
    assert upper[:, 1] == pytest.approx(9 * poisson.interval(0, sigma=[1, 2]).upper)


def test_labelled_arguments_are_aligned_by_label():
    expected = poisson.upper_limit([3, 8], [0.5, 9.8], level=0.9)
    n_obs, background = pd.Series({"a": 3, "b": 8}), pd.Series({"b": 9.8, "a": 0.5})
    assert list(poisson.upper_limit(n_obs, background, level=0.9)[["a", "b"]]) == list(expected)
    crossed = poisson.upper_limit(
        xr.DataArray([3, 8], dims="x"), xr.DataArray([0.5, 9.8], dims="y"), level=0.9
    )
    assert list(np.diag(crossed)) == list(expected)


def test_invalid_dask_value_raises_on_compute():
    lazy = poisson.upper_limit(da.from_array([1, 2.5], chunks=1), level=0.9)
    with pytest.raises(ValueError, match="n_obs"):
        lazy.compute()


def test_dask_array_of_unknown_length():
    counts = da.from_array(np.array([1, 2, 3]), chunks=2)
    limits = poisson.upper_limit(counts[counts > 1], level=0.9)
    assert list(limits.compute()) == list(poisson.upper_limit([2, 3], level=0.9))


def test_list_of_arrays_preserves_masks_and_units():
    row = np.ma.array([3, 0], mask=[False, True])
    limits = np.ma.filled(poisson.upper_limit([row, row], level=0.9), np.nan)
    assert np.isnan(limits).tolist() == [[False, True], [False, True]]
    with pytest.raises(ValueError, match="n_obs"):
        poisson.upper_limit([[1, 2] * u.m], level=0.9)


def test_ccd_data_mask_is_preserved():
    image = CCDData([[0.0, 200]], unit="ct", mask=[[False, True]])
    limits = poisson.upper_limit(image, alpha=np.exp(-2))
    assert limits.tolist() == [[pytest.approx(2, rel=1e-12), None]]
