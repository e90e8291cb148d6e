"""`rates` against published values, SciPy's distributions and numerical integration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from countlimits import rates
from countlimits.registry import FUNCTIONS

STANDARDISED_METHODS = ["fay-feuer", "tiwari", "dobson"]
STRATA = [0, 2, 7], [1000, 800, 300], [0.5, 0.3, 0.2]


def test_ratio_matches_exactci():
    exposures = {"exposure_1": 17877, "exposure_2": 20000}
    actual = rates.ratio_interval(2, 10, **exposures, level=0.95)
    assert actual == pytest.approx((0.02383738, 1.04995468), abs=5e-9)
    expected = 2 * stats.binom.cdf(2, 12, 17877 / 37877)
    assert_allclose(rates.ratio_p_value(2, 10, **exposures), expected, 1e-12)


@pytest.mark.parametrize("method", FUNCTIONS["rates.ratio_interval"].methods)
class TestRatio:
    def test_zero_count_gives_unbounded_end(self, method):
        assert rates.ratio_interval(0, 0, method=method) == (0, np.inf)
        assert rates.ratio_interval(0, 5, method=method).lower == 0
        assert rates.ratio_interval(5, 0, method=method).upper == np.inf
        assert rates.ratio_p_value(0, 0, exposure_1=3, method=method) == 1

    def test_p_value_agrees_with_interval(self, method):
        rng = np.random.default_rng(0)
        counts = rng.poisson(10 ** rng.uniform(-0.5, 2.5, 200), (2, 200))
        keywords = {"exposure_1": np.exp(rng.normal(0, 0.5, 200)), "method": method}
        p_values = rates.ratio_p_value(*counts, **keywords)
        near = np.clip(p_values, 1e-290, 0.49)
        for alpha in (0.5, 0.05, 1e-4, near * (1 - 1e-8), near * (1 + 1e-8)):
            lower, upper = rates.ratio_interval(*counts, **keywords, alpha=alpha)
            assert np.array_equal((lower > 1) | (upper < 1), p_values < alpha)


def compute_standardised_reference(counts, exposures, weights, alpha, method):
    w = np.divide(weights, np.sum(weights)) / exposures
    y, v, total = w @ counts, w**2 @ counts, np.sum(counts)
    if method == "dobson" and total:
        ends = stats.gamma.ppf(alpha / 2, total), stats.gamma.isf(alpha / 2, total + 1)
        offset = y - np.sqrt(v * total) if np.count_nonzero(counts) > 1 else 0  # without rounding
        return y, *(max(offset + np.sqrt(v / total) * end, 0) for end in ends)
    reduce = np.mean if method == "tiwari" else np.max
    upper_y, upper_v = y + reduce(w), v + reduce(w**2)
    lower = stats.gamma.ppf(alpha / 2, y**2 / v, scale=v / y) if total else 0
    return y, lower, stats.gamma.isf(alpha / 2, upper_y**2 / upper_v, scale=upper_v / upper_y)


@pytest.mark.parametrize("method", STANDARDISED_METHODS)
def test_standardised_rate_matches_scipy(method):
    rng = np.random.default_rng(0)
    for _ in range(60):
        exposures, weights = 10 ** rng.uniform(0, 4, (2, rng.choice([1, 2, 18])))
        counts = rng.poisson(exposures * 10 ** rng.uniform(-5, 1))
        alpha = rng.choice([0.5, 0.05, 1e-9])
        actual = rates.standardised_interval(counts, exposures, weights, alpha=alpha, method=method)
        expected = compute_standardised_reference(counts, exposures, weights, alpha, method)
        assert_allclose(actual, expected, 1e-11)


def test_dobson_matches_reference_value():
    _, *ends = rates.standardised_interval(*STRATA, level=0.95, method="dobson")
    assert ends == pytest.approx([0.00241777, 0.01038029], abs=5e-9)


@pytest.mark.parametrize("method", STANDARDISED_METHODS)
class TestStandardisedArrays:
    def test_axis_and_confidence_broadcast(self, method):
        counts, levels = np.array([[0, 2, 7], [0, 0, 0], [5, 1, 40]]), [0.9, 0.95, 0.99]
        exposures, weights = np.array(STRATA[1:])[..., None]
        actual = rates.standardised_interval(
            counts.T, exposures, weights, axis=0, level=levels, method=method
        )
        expected = [
            compute_standardised_reference(row, *STRATA[1:], 1 - level, method)
            for row, level in zip(counts, levels, strict=True)
        ]
        assert_allclose(np.transpose(actual), expected, 1e-12)

    @pytest.mark.parametrize("argument_index", range(3))
    def test_nan_affects_only_its_row(self, method, argument_index):
        arguments = np.repeat(np.array(STRATA)[:, None], 2, axis=1)
        arguments[argument_index, 0, 0] = np.nan
        actual = np.array(rates.standardised_interval(*arguments, method=method))
        assert np.isnan(actual[:, 0]).all()
        assert_allclose(actual[:, 1], rates.standardised_interval(*STRATA, method=method), 1e-14)

    def test_masked_and_unweighted_strata_are_omitted(self, method):
        expected = rates.standardised_interval(*STRATA, method=method)
        counts = np.ma.array([[0, 2, 7, 9, 4]] * 2, mask=[[0, 0, 0, 1, 0], [1] * 5])
        arguments = counts, [*STRATA[1], 1, 0], [*STRATA[2], 1, 0]
        actual = np.ma.array(rates.standardised_interval(*arguments, method=method))
        assert_allclose(actual[:, 0], expected, 1e-14)
        assert actual.mask[:, 1].all()


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (([1.5], 1, 1), {}, "counts must be whole"),
        (([1, 0], [1, 0], 1), {}, r"exposures\[1\] is 0"),
        (([1, 2], 1, [1, -1]), {}, r"weights\[1\] is -1"),
        (([1, 2], 1, 0), {}, "weights must not all be 0"),
        (([1, 2], [1, 2, 3], 1), {}, "don't broadcast"),
        (([], [], []), {}, "at least one stratum"),
        (([1e12, 1e12], 1, 1), {}, "counts must add up to at most 1e12"),
        (STRATA, {"axis": 1}, "axis 1 is out of bounds"),
        (STRATA, {"level": 95}, "level must be"),
        (STRATA, {"method": "wald"}, "fay-feuer"),
    ],
)
def test_invalid_strata_are_rejected(arguments, keywords, message):
    with pytest.raises(ValueError, match=message):
        rates.standardised_interval(*arguments, **keywords)


def test_hardness_matches_reference_value():
    background = {"n_off_hard": 50, "n_off_soft": 50, "ratio": 0.2}
    actual = rates.hardness_interval(15, 20, **background, level=0.68)
    assert actual == pytest.approx((-0.64035, 0.09728), abs=5e-6)
    assert rates.hardness_ratio(15, 20, **background) == pytest.approx(-0.28016, abs=5e-6)


@pytest.mark.parametrize(
    ("n_hard", "n_soft", "n_off"), [(3000, 900, 4000), (100_000, 60_000, 300), (700, 650, 3500)]
)
def test_hardness_with_many_counts_matches_integration(n_hard, n_soft, n_off):
    """The oracle's double sum is too slow for these counts."""
    ratio, alpha = 0.2, 0.01

    def compute_mixture(n_on):
        weights = stats.nbinom.pmf(np.arange(n_on + 1), n_off + 1, 1 / (1 + ratio))
        background_counts = np.flatnonzero(weights > 1e-17 * weights.max())
        return n_on + 1 - background_counts, weights[background_counts] / weights.sum()

    (hard_shapes, hard_weights), (soft_shapes, soft_weights) = map(
        compute_mixture, (n_hard, n_soft)
    )
    support = stats.gamma.ppf(1e-16, hard_shapes.min()), stats.gamma.isf(1e-16, hard_shapes.max())

    def compute_cdf(hardness):
        def compute_integrand(hard):
            soft = hard * (1 - hardness) / (1 + hardness)
            density = hard_weights @ stats.gamma.pdf(hard, hard_shapes[:, None])
            return density * (soft_weights @ special.gammaincc(soft_shapes[:, None], soft))

        return integrate.fixed_quad(compute_integrand, *support, n=250)[0]

    ends = rates.hardness_interval(
        n_hard, n_soft, n_off_hard=n_off, n_off_soft=n_off, ratio=ratio, alpha=2 * alpha
    )
    assert_allclose([compute_cdf(end) for end in ends], [alpha, 1 - alpha], 1e-8)


def test_incomplete_background_is_rejected():
    with pytest.raises(ValueError, match="ratio is missing"):
        rates.hardness_interval(15, 20, n_off_hard=50, n_off_soft=50)
