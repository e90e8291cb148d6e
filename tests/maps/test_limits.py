from math import fsum, log

import numpy as np
import pytest
from astropy import units
from scipy import stats

from countlimits import maps, poisson
from countlimits.maps import limits


def sum_by_brute_force(pixels, is_exposed, radius):
    rows, columns = np.indices(pixels.shape)
    sums = np.full(pixels.shape, np.nan)
    for row, column in np.argwhere(is_exposed):
        is_inside = (rows - row) ** 2 + (columns - column) ** 2 <= radius**2
        sums[row, column] = fsum(pixels[is_inside & is_exposed])
    return sums


def count_aperture_pixels(radius):
    offsets = range(-50, 51)
    return sum(x * x + y * y <= radius**2 for x in offsets for y in offsets)


@pytest.mark.parametrize("radius", [0, 0.5, 1, 1.5, 2.9, 5, 40])
@pytest.mark.parametrize("tile_height", [1, 4, 100])
def test_maps_match_brute_force(monkeypatch, radius, tile_height):
    rng = np.random.default_rng(5)
    shape = (19, 23)
    monkeypatch.setattr(limits, "TILE_PIXELS", tile_height * shape[1])
    monkeypatch.setattr("countlimits.maps.apertures._BLOCK_WIDTH", 10)
    background, exposure = rng.uniform(0, 2, shape), rng.uniform(500, 1000, shape)
    counts = rng.poisson(background + 0.2).astype(float)
    exposure[:, 9:11] = 0
    exposure[0, 0] = -1
    counts[3, 4] = background[17, 20] = exposure[8, 2] = np.nan
    is_exposed = (exposure > 0) & ~np.isnan(counts + background)

    result = maps.compute_limits(
        counts, background, exposure=exposure, radius=radius, level="99%", psf_fraction=0.8
    )

    n, b, t = (sum_by_brute_force(x, is_exposed, radius) for x in (counts, background, exposure))
    t /= count_aperture_pixels(radius)
    np.testing.assert_array_equal(result.counts, n)
    np.testing.assert_allclose(result.background, b, rtol=1e-14)
    np.testing.assert_allclose(result.exposure, t, rtol=1e-14)
    # The definitions of the CLs limit and of the significance.
    ratio = stats.poisson.cdf(n, 0.8 * result.upper_limit + b) / stats.poisson.cdf(n, b)
    np.testing.assert_allclose(ratio, np.where(is_exposed, 0.01, np.nan), rtol=1e-9)
    p_value = stats.poisson.sf(n - 1, b)
    np.testing.assert_allclose(stats.norm.sf(result.significance), p_value, rtol=1e-9)
    np.testing.assert_allclose(result.rate_limit, result.upper_limit / t, rtol=1e-14)


def test_bright_pixel_does_not_affect_distant_sums():
    background = np.full((9, 40), 1e-9)
    background[4, 2], background[:, 30:] = 1e12, 0
    result = maps.compute_limits(np.zeros((9, 40), np.uint8), background, radius=2, sigma=3)
    assert result.background[4, 15] == pytest.approx(13e-9, rel=1e-15)
    assert result.background[4, 35] == 0


def test_small_integer_counts_do_not_overflow():
    result = maps.compute_limits(np.full((9, 9), 255, np.uint8), 1, radius=3, sigma=1)
    assert result.counts[4, 4] == 29 * 255


def test_edge_aperture_has_a_higher_rate_limit():
    result = maps.compute_limits(np.zeros((5, 5)), 0, exposure=100, radius=1, level=0.9)
    assert result.rate_limit[2, 2] == pytest.approx(log(10) / 100)
    assert result.rate_limit[0, 0] == pytest.approx(log(10) / 100 * 5 / 3)


def test_masked_pixels_are_unexposed():
    counts = np.ma.masked_equal([[1, -99, 2]], -99)
    result = maps.compute_limits(counts, 0.5, radius=2, level=0.9, method="KBN")
    np.testing.assert_array_equal(result.counts, [[3, np.nan, 3]])
    assert result.upper_limit[0, 0] == poisson.upper_limit(3, 1, level=0.9, method="kbn")
    assert result.rate_limit is result.exposure is None


@pytest.mark.parametrize(
    "unit",
    [
        "count/s",
        "ct s-1",
        "counts s**-1",
        "cts/pix/sec",
        "ct / arcmin2",
        "count s^-1",
        "counts per second",
    ],
)
def test_density_units_raise(unit):
    with pytest.raises(ValueError, match="counts per pixel"):
        limits.check_count_unit("background", unit)


def test_count_units_are_accepted():
    for unit in ("", "count", "counts", "photons", "counts/pixel", "ct pix-1", "cts/sky pixel"):
        limits.check_count_unit("counts", unit)
    result = maps.compute_limits(
        [[2]] * units.count, 0 * units.count, exposure=5 * units.s, sigma=1
    )
    assert result.rate_limit[0, 0] == poisson.upper_limit(2, sigma=1) / 5


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"counts": [[1, 0.5]]}, r"counts\[0, 1\] is 0.5. The image must have raw counts"),
        ({"counts": [[1, -1]]}, r"counts\[0, 1\] is -1"),
        ({"counts": [1, 2]}, "two-dimensional"),
        ({"background": [[1, -1e-3]]}, r"background\[0, 1\] is -0.001"),
        ({"background": [[1], [1]]}, r"shape \(2, 1\), but counts has \(1, 2\)"),
        ({"background": [[1, 1]] * (units.count / units.s)}, "counts per pixel"),
        ({"background": np.nan}, "background is nan"),
        ({"exposure": 0}, "exposure must be positive"),
        ({"exposure": [[1, np.inf]]}, r"exposure\[0, 1\] is inf"),
        ({"radius": -1}, "radius must be"),
        ({"radius": 301}, "radius must be"),
        ({"psf_fraction": 90}, "psf_fraction must be"),
        ({"level": 90}, "level must be"),
        ({"level": [0.9, 0.95]}, "one number"),
        ({"level": None}, "Give a confidence"),
        ({"method": "best"}, "no method 'best'"),
    ],
)
def test_invalid_input_is_named(keywords, message):
    with pytest.raises(ValueError, match=message):
        maps.compute_limits(**{"counts": [[1, 2]], "background": 1, "level": 0.9} | keywords)
