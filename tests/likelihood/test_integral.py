import numpy as np
import pytest
from scipy import integrate, optimize, stats

from countlimits import poisson
from countlimits.likelihood import Binned, OnOff
from tests.likelihood import peaks
from tests.likelihood.peaks import POSITIVE, START, predict_peak


@pytest.mark.parametrize("n_obs", [0, 1, 2, 8, 1000, 10**12])
@pytest.mark.parametrize("background", [0, 3.5, 900])
@pytest.mark.parametrize("confidence", [{"level": 0.9}, {"sigma": 5}])
def test_one_bin_matches_poisson_upper_limit(n_obs, background, confidence):
    fit = Binned(n_obs, lambda s: s + background).fit({"s": 1}, bounds={"s": POSITIVE})
    expected = poisson.upper_limit(n_obs, background, **confidence)
    assert fit.upper_limit("s", **confidence) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("backgrounds", [[0, 0, 0], [3, 0.1, 40]])
def test_empty_bins_give_three_signal_events(backgrounds):
    model = Binned([0, 0, 0], lambda s: s * np.array([0.2, 0.5, 0.3]) + backgrounds)
    fit = model.fit({"s": 1}, bounds={"s": POSITIVE})
    limits = fit.upper_limit("s", level=[0.9, np.nan, 0.95])
    assert limits == pytest.approx([2.302585, np.nan, 2.995732], nan_ok=True)
    assert fit.upper_limit("s", level="95%") == pytest.approx(2.995732)


def test_profiled_background_matches_quadrature():
    model = OnOff(4, 11, 0.5)
    limit = model.fit({"signal": 1}, bounds={"signal": POSITIVE}).upper_limit("signal", level=0.95)

    def compute_likelihood(signal):
        def compute_cost(b):
            return -stats.poisson.logpmf([4, 11], [signal + 0.5 * b, b]).sum()

        return np.exp(-optimize.minimize_scalar(compute_cost, bounds=(1, 30)).fun)

    below, above = (
        integrate.quad(compute_likelihood, *ends)[0] for ends in ((0, limit), (limit, 50))
    )
    assert below / (below + above) == pytest.approx(0.95, abs=1e-6)


@pytest.mark.parametrize("bounds", [None, {"amp": POSITIVE}])
def test_methods_agree_far_from_bound(bounds):
    fit = peaks.make_binned(2e4, 1e5).fit(START, bounds=bounds)
    expected = fit.upper_limit("amp", level=0.95, method="wilks")
    assert fit.upper_limit("amp", level=0.95) == pytest.approx(
        expected, abs=0.01 * fit.errors["amp"]
    )


def test_integral_spans_finite_bounds():
    fit = Binned([0], lambda s: s + 3).fit({"s": 2}, bounds={"s": (1, 3)})
    expected = 1 - np.log(1 - 0.9 * (1 - np.exp(-2)))
    assert fit.upper_limit("s", level=0.9) == pytest.approx(expected)


def test_default_method_is_wilks_for_shapes_only():
    fit = peaks.make_binned().fit(START)
    for name, method in (("width", "wilks"), ("bkg", "integral")):
        assert fit.upper_limit(name, sigma=2) == fit.upper_limit(name, sigma=2, method=method)
    with pytest.raises(ValueError, match="Choose from integral, wilks"):
        fit.upper_limit("amp", sigma=2, method="bayes")


def test_product_of_normalizations_uses_integral():
    model = Binned([0, 400], lambda efficiency, s: [efficiency * s, 400 * efficiency])
    fit = model.fit({"efficiency": 1, "s": 1}, bounds={"s": POSITIVE})
    # The profile is (1 + s / 400)^−400.
    assert fit.upper_limit("s", level=0.95) == pytest.approx(400 * (20 ** (1 / 399) - 1), rel=1e-4)


def test_divergent_integral_names_missing_bounds():
    fit = Binned(predict_peak(3, 5), predict_peak).fit({"amp": 1, "bkg": 1, "pos": 0})
    assert fit.upper_limit("amp", level=0.95, method="wilks") < 6
    with pytest.raises(ValueError, match="bounds for pos"):
        fit.upper_limit("amp", level=0.95)
