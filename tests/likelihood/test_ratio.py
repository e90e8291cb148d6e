import numpy as np
import pytest
from scipy import stats

from countlimits import onoff
from countlimits.likelihood import Binned, OnOff, Unbinned, ratio_test
from countlimits.likelihood.models import have_same_data
from tests.likelihood import peaks
from tests.likelihood.peaks import MIN_P_VALUE, POSITIVE, START, X, predict_peak

LINEAR = {"amp": 1, "bkg": 5}
SEARCH = {"amp": POSITIVE, "pos": (-5, 5)}


def fit_pair(model, bounds=None):
    return model.fit(LINEAR, {"amp": 0}), model.fit(LINEAR, bounds=bounds)


def fit_search_pair(counts):
    model, start = Binned(counts, predict_peak), LINEAR | {"pos": 0, "width": 0.3}
    return model.fit(start, {"amp": 0, "pos": 0, "width": 0.3}), model.fit(
        start, {"width": 0.3}, SEARCH
    )


@pytest.mark.parametrize(
    ("n_on", "n_off", "ratio"),
    [(140, 100, 0.83), (5, 0, 0.2), (0, 100, 0.2), (3, 40, 0.2), (1e9 + 1e5, 1e10, 0.1)],
)
def test_two_bins_give_li_and_ma(n_on, n_off, ratio):
    expected = abs(onoff.significance(n_on, n_off, ratio, method="li-ma"))
    bins = Binned([n_on, n_off], lambda signal, b: [signal + ratio * b, b])
    for model, start in ((bins, {"signal": 1, "b": 1}), (OnOff(n_on, n_off, ratio), {"signal": 1})):
        test = ratio_test(model.fit(start, {"signal": 0}), model.fit(start))
        assert (test.sigma, test.dof) == (pytest.approx(expected, rel=1e-8), 1)


def test_null_on_bound_halves_p_value_with_same_sigma():
    free, bounded = (
        ratio_test(*fit_pair(peaks.make_binned(3), b)) for b in (None, {"amp": POSITIVE})
    )
    assert free.p_value == pytest.approx(stats.chi2.sf(free.ts, 1))
    assert bounded.p_value == pytest.approx(free.p_value / 2)
    assert bounded.sigma == pytest.approx(np.sqrt(free.ts))


def test_deficit_has_no_significance():
    test = ratio_test(*fit_pair(peaks.make_binned(-3), {"amp": POSITIVE}))
    assert (test.ts, test.sigma, test.p_value) == pytest.approx((0, 0, 0.5), abs=1e-6)


def test_huge_excess_has_a_finite_significance():
    test = ratio_test(*fit_pair(peaks.make_binned(1e5)))
    assert (test.sigma, test.p_value) == (pytest.approx(np.sqrt(test.ts)), 0)


def test_ts_under_the_null_follows_chi_squared():
    tests = [ratio_test(*fit_pair(peaks.make_binned(0, 30, seed))) for seed in range(1600)]
    assert stats.kstest([test.ts for test in tests], stats.chi2(1).cdf).pvalue > MIN_P_VALUE


def test_ts_under_a_null_on_a_bound_is_zero_half_the_time():
    ts = ratio_test(
        *fit_pair(peaks.make_binned(0, 30), {"amp": POSITIVE}), toys=5000, seed=1
    ).toy_ts
    assert stats.binomtest(int((ts < 1e-9).sum()), len(ts)).pvalue > MIN_P_VALUE
    assert stats.kstest(ts[ts > 1e-9], stats.chi2(1).cdf).pvalue > MIN_P_VALUE


@pytest.mark.parametrize("bounds", [None, {"amp": POSITIVE}])
def test_toys_confirm_the_p_value_for_two_parameters(bounds):
    model = Binned(
        predict_peak(2, 30) + 0.3 * X, lambda amp, bkg, slope: predict_peak(amp, bkg) + slope * X
    )
    start = LINEAR | {"slope": 0}
    pair = model.fit(start, {"amp": 0, "slope": 0}), model.fit(start, bounds=bounds)
    wilks, toys = ratio_test(*pair), ratio_test(*pair, toys=5000, seed=0)
    assert wilks.dof == 2
    assert (
        stats.binomtest(int((toys.toy_ts > wilks.ts).sum()), 5000, wilks.p_value).pvalue
        > MIN_P_VALUE
    )


def test_toys_give_the_exact_p_value_at_low_counts():
    model = Binned(3, lambda s: s + 0.8)
    pair = model.fit(fixed={"s": 0}), model.fit({"s": 1}, bounds={"s": POSITIVE})
    test = ratio_test(*pair, toys=12_000, seed=3)
    assert test.p_value == pytest.approx(stats.poisson.sf(2, 0.8), abs=0.008)
    assert test.sigma == pytest.approx(stats.norm.isf(test.p_value))
    assert (ratio_test(*pair, toys=50, seed=3).toy_ts == test.toy_ts[:50]).all()


def test_toys_never_give_a_p_value_of_zero():
    test = ratio_test(*fit_pair(peaks.make_binned()), toys=19, seed=0)
    assert test.p_value == 0.05
    assert "upper bound" in str(test)


def test_unbinned_toys_need_a_simulator():
    def pair(model):
        start = {"source": 1, "background": 1}
        return model.fit(start, {"source": 0}), model.fit(start)

    model = peaks.make_unbinned(0, 300)
    ts = ratio_test(*pair(model), toys=800, seed=4).toy_ts
    assert stats.kstest(ts, stats.chi2(1).cdf).pvalue > MIN_P_VALUE
    with pytest.raises(ValueError, match="simulate"):
        ratio_test(
            *pair(Unbinned(model.events, peaks.compute_intensity, peaks.compute_total)), toys=5
        )


def test_free_position_needs_trials_or_toys():
    pair = fit_search_pair(predict_peak(10, 30, 0, 0.3))
    with pytest.raises(ValueError, match="pos can have no effect"):
        ratio_test(*pair)
    test = ratio_test(*pair, trials=20)
    assert test.dof == 1
    assert test.p_value == pytest.approx(1 - stats.norm.cdf(np.sqrt(test.ts)) ** 20)
    assert test.sigma == pytest.approx(stats.norm.isf(test.p_value))


def test_toys_search_every_position():
    pair = fit_search_pair(predict_peak(10, 30, 0, 0.3))
    ts = ratio_test(*pair, toys=12, seed=5).toy_ts
    rng, bkg = np.random.default_rng(5), pair[0].values["bkg"]
    for toy in ts:
        model = Binned(rng.poisson(predict_peak(0, bkg)), predict_peak)
        best = max(
            model.fit(LINEAR, {"pos": pos, "width": 0.3}, {"amp": POSITIVE}).log_likelihood
            for pos in np.linspace(-5, 5, 101)
        )
        assert toy == pytest.approx(2 * (best - fit_pair(model)[0].log_likelihood), abs=0.1)
        assert toy > 2 * (best - fit_pair(model)[0].log_likelihood) - 1e-5


def test_toys_need_the_range_that_was_searched():
    model = peaks.make_binned()
    with pytest.raises(ValueError, match="pos and width must have finite bounds"):
        ratio_test(model.fit({"bkg": 1}, {"amp": 0}), model.fit(START), toys=10)


@pytest.mark.parametrize("name", ["bkg", "level"])
def test_null_may_be_separate_function(name):
    model = peaks.make_binned(3)
    null = Binned(peaks.draw_counts(3), lambda **p: p[name]).fit({name: 1})
    same_null, fit = fit_pair(model, {"amp": POSITIVE})
    assert ratio_test(null, fit).p_value == pytest.approx(ratio_test(same_null, fit).p_value)
    with pytest.raises(ValueError, match="pos can have no effect"):
        ratio_test(null, model.fit(LINEAR | {"pos": 0}))


def test_position_that_the_null_fixes_may_be_anywhere():
    model = peaks.make_binned()
    null = model.fit(LINEAR, {"amp": 0, "pos": 100})
    fit = model.fit(LINEAR | {"pos": 0}, bounds=SEARCH)
    assert ratio_test(null, fit, trials=1).sigma == pytest.approx(
        np.sqrt(2 * (fit.log_likelihood - null.log_likelihood))
    )


def test_fits_that_cannot_be_compared_are_rejected():
    null, fit = fit_pair(peaks.make_binned())
    with pytest.raises(ValueError, match="different data"):
        ratio_test(null, peaks.make_binned(seed=2).fit(LINEAR))
    first, last = (Binned(np.ma.array([4, 4, 4], mask=np.arange(3) == k), abs) for k in (0, 2))
    assert have_same_data(first, first)
    assert not have_same_data(first, last)
    with pytest.raises(ValueError, match="null comes first"):
        ratio_test(fit, null)
    with pytest.raises(ValueError, match="TS is -"):
        ratio_test(
            fit.model.fit(LINEAR, {"amp": 20}), fit.model.fit(LINEAR, bounds={"amp": (0, 2)})
        )
    with pytest.raises(ValueError, match="not nested"):
        ratio_test(Binned(peaks.draw_counts(), lambda a: a * (20 + X)).fit({"a": 1}), fit)
    with pytest.raises(ValueError, match="trials must be"):
        ratio_test(null, fit, trials=0)
    with pytest.raises(ValueError, match="trials must be one number"):
        ratio_test(null, fit, trials=[1, 2])
    with pytest.raises(TypeError, match="two fits"):
        ratio_test(null.model, fit)
    with pytest.raises(ValueError, match="toys must be"):
        ratio_test(null, fit, toys=0)


@pytest.mark.parametrize("model", [OnOff(5, 100, 0.2), Binned(5, lambda signal: signal + 20)])
@pytest.mark.parametrize(("bounds", "sides"), [(None, "two"), ({"signal": POSITIVE}, "one")])
def test_printed_test_states_sides_and_deficit(model, bounds, sides):
    test = ratio_test(model.fit(fixed={"signal": 0}), model.fit({"signal": 1}, bounds=bounds))
    assert test.is_deficit
    assert f"σ {sides}-sided" in str(test)
    assert str(test).endswith("the best fit is a deficit")


def test_excess_is_not_reported_as_deficit():
    assert "deficit" not in str(ratio_test(*fit_pair(peaks.make_binned())))
