import astropy.units as u
import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from countlimits.likelihood import Binned, OnOff, Unbinned
from tests.likelihood import peaks


def compute_log_likelihood(counts, means):
    return Binned(counts, lambda: np.asarray(means, float)).log_likelihood()


@mpmath.workdps(50)
def compute_exact(counts, means):
    pairs = zip(map(mpmath.mpf, counts), map(mpmath.mpf, means), strict=True)
    return float(
        sum((n * mpmath.log(m) if n else 0) - m - mpmath.loggamma(n + 1) for n, m in pairs)
    )


@pytest.mark.parametrize("mean", [1e-3, 0.7, 12, 1e3, 1e7, 9e11])
@pytest.mark.parametrize("bins", [1, 7, 64, 257, 700])
def test_binned_sum_is_precise_at_any_count(mean, bins):
    rng = np.random.default_rng(bins)
    means = mean * rng.uniform(0.5, 1.1, bins)
    counts = rng.poisson(means).astype(float)
    assert compute_log_likelihood(counts, means) == pytest.approx(
        compute_exact(counts, means), rel=1e-13
    )


@pytest.mark.parametrize("mean", [5e-324, 1e-310, 1e-200, 1e-5, 2.5, 1e12, 1e300, 1.7e308])
@pytest.mark.parametrize("count", [0, 1e-310, 1e-20, 0.3, 1, 7.5, 1e12])
def test_fractional_counts_and_extreme_means(count, mean):
    expected = compute_exact([count], [mean])
    assert compute_log_likelihood([count], [mean]) == pytest.approx(expected, rel=1e-13, abs=1e-15)


@pytest.mark.parametrize("count", [1e-3, 1, 3, 1000.5, 1e12])
def test_bin_is_precise_at_any_ratio_of_mean_to_count(count):
    for mean in count * np.geomspace(0.1, 10, 200):
        assert compute_log_likelihood([count], [mean]) == pytest.approx(
            compute_exact([count], [mean]), rel=1e-13
        )


def test_empty_bin_may_have_zero_mean():
    assert compute_log_likelihood([0, 2], [0, 1.5]) == pytest.approx(stats.poisson.logpmf(2, 1.5))


@pytest.mark.parametrize("index", [0, 100, 299])
@pytest.mark.parametrize(
    ("count", "mean"),
    [(1, 0), (1, -1), (0, -1e-300), (0, np.nan), (3, np.nan), (0, np.inf), (3, np.inf)],
)
def test_impossible_mean_gives_minus_infinity(count, mean, index):
    counts, means = np.ones(300), np.ones(300)
    counts[index], means[index] = count, mean
    assert compute_log_likelihood(counts, means) == -np.inf


def test_masked_bins_of_an_image_are_left_out():
    counts = np.ma.masked_invalid([[3, np.nan], [0, 8]])
    model = Binned(counts, lambda: np.array([[2.0, -1], [1, 7]]))
    assert model.log_likelihood() == pytest.approx(compute_exact([3, 0, 8], [2, 1, 7]))


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pd.Series,
        lambda a: np.array(a, ">i2"),
        lambda a: np.array(a, np.float32),
        lambda a: np.repeat(np.array(a, float), 2)[::2],
        lambda a: a * u.ct,
    ],
)
def test_counts_and_means_accept_any_array_type(convert):
    model = Binned(convert([3, 0, 255]), lambda: convert([2, 1, 250]))
    assert model.log_likelihood() == pytest.approx(compute_exact([3, 0, 255], [2, 1, 250]))


def test_model_copies_its_counts():
    counts = np.array([3.0, 4.0])
    model = Binned(counts, lambda rate: rate)
    counts[:] = 0
    assert model.fit({"rate": 1}).values["rate"] == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([1, -2, -3], r"counts\[1\] is -2 \(2 of 3 values\)"),
        ([1, np.nan], "masked_invalid"),
        ([1, np.inf], r"counts\[1\] is inf"),
        ([], "at least one bin"),
        (["a"], r"counts must be .*numbers"),
        ([1, 2] * u.s, "its unit is s"),
    ],
)
def test_bad_counts_are_rejected(counts, message):
    with pytest.raises(ValueError, match=message):
        Binned(counts, lambda: 1.0)


def test_means_of_the_wrong_shape_are_rejected():
    with pytest.raises(ValueError, match=r"expected has shape \(2,\), but the data need \(3,\)"):
        compute_log_likelihood([1, 2, 3], [1, 2])


@pytest.mark.parametrize("size", [0, 1, 17, 1000])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_unbinned_sum_is_the_extended_likelihood(size, unit):
    events = np.random.default_rng(2).uniform(0.1, 3, size)
    model = Unbinned(events, lambda x, a: a * x * unit, lambda a: 4.5 * a)
    expected = np.log(2 * events * unit).sum() - 9
    assert model.log_likelihood(a=2) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(("density", "total"), [(0, 1), (-1, 1), (np.inf, 1), (1, -1), (1, np.nan)])
def test_impossible_intensity_gives_minus_infinity(density, total):
    assert Unbinned([1, 2], lambda x: [1, density], lambda: total).log_likelihood() == -np.inf


def test_events_may_have_several_coordinates_and_a_mask():
    events = np.ma.masked_invalid([[1, 2], [3, np.nan], [5, 6]])
    model = Unbinned(events, lambda xy: xy.sum(axis=1), lambda: 1)
    assert model.log_likelihood() == pytest.approx(np.log(3 * 11) - 1)


def test_fine_bins_give_the_unbinned_fit():
    model, edges = peaks.make_unbinned(), np.linspace(-10, 10, 20_001)
    centres = (edges[1:] + edges[:-1]) / 2
    fine = Binned(
        np.histogram(model.events, edges)[0],
        lambda **p: peaks.compute_intensity(centres, **p) / 1e3,
    )
    start = {"source": 1, "background": 1, "pos": 0.5}
    fit, reference = model.fit(start), fine.fit(start)
    assert fit.values == pytest.approx(reference.values, abs=0.01)
    assert fit.errors == pytest.approx(reference.errors, rel=1e-3)


@pytest.mark.parametrize(("n_on", "n_off"), [(12, 30), (0, 30), (12, 0), (0, 0)])
@pytest.mark.parametrize("signal", [-9, -0.5, 0, 3, 40])
def test_onoff_profiles_the_background(n_on, n_off, signal):
    def cost(b):
        return -stats.poisson.logpmf([n_on, n_off], [signal + 0.25 * b, b]).sum()

    bounds = max(0, -4 * signal), 200
    best = optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": 1e-10})
    model = OnOff(n_on, n_off, 0.25)
    assert model.log_likelihood(signal=signal) == pytest.approx(-best.fun, abs=1e-5)
    assert model.background(signal=signal) == pytest.approx(best.x / 4, abs=1e-4)


def test_onoff_spectrum_equals_a_fit_with_every_background_free():
    shape, on, off = np.array([1.0, 3, 2]), [30, 51, 28], [100, 80, 60]

    def expected(amp, b0, b1, b2):
        return np.concatenate([amp * shape + 0.2 * np.array([b0, b1, b2]), [b0, b1, b2]])

    full = Binned(on + off, expected).fit({"amp": 1, "b0": 1, "b1": 1, "b2": 1})
    fit = OnOff(on, off, 0.2, lambda amp: amp * shape).fit({"amp": 1})
    assert fit.log_likelihood == pytest.approx(full.log_likelihood, abs=1e-9)
    assert fit.errors["amp"] == pytest.approx(full.errors["amp"], rel=1e-4)
    assert fit.interval("amp") == pytest.approx(full.interval("amp"), rel=1e-6)


COUNTS, MEANS = [3, 0, 5, 1], np.array([2.0, 1.0, 4.0, 3.0])


@pytest.mark.parametrize(
    "means",
    [MEANS, np.repeat(MEANS, 2)[::2], *(MEANS.astype(kind) for kind in (">f8", "f4", "i8"))],
    ids=["plain", "strided", "big-endian", "single", "whole"],
)
@pytest.mark.parametrize("mask", [[0, 0, 0, 0], [0, 0, 1, 0]])
def test_every_layout_gives_the_same_likelihood(means, mask):
    model = Binned(np.ma.array(COUNTS, mask=mask), lambda: means)
    expected = np.ma.array(stats.poisson.logpmf(COUNTS, MEANS), mask=mask).sum()
    assert model.log_likelihood() == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(
    ("counts", "means"),
    [
        (COUNTS, MEANS[:3]),
        (COUNTS, MEANS.reshape(2, 2)),
        (np.reshape(COUNTS, (2, 2)), MEANS),
        (np.ma.array(COUNTS, mask=[0, 0, 1, 0]), MEANS[:3]),
    ],
)
def test_another_shape_is_rejected(counts, means):
    with pytest.raises(ValueError, match="but the data need"):
        Binned(counts, lambda: means).log_likelihood()
