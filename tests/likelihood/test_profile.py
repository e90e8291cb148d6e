from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from iminuit import Minuit
from iminuit.cost import poisson_chi2
from matplotlib.figure import Figure
from matplotlib.path import Path
from scipy import stats

from countlimits import onoff, poisson
from countlimits.likelihood import Binned, ConvergenceError, OnOff
from tests.likelihood import peaks
from tests.likelihood.peaks import MIN_P_VALUE, POSITIVE, START, X, predict_peak


def get_wilks_method(fit, name):
    return partial(fit.upper_limit, method="wilks") if name == "upper_limit" else getattr(fit, name)


def compute_delta_ts(fit, bounds=None, **fixed):
    return 2 * (fit.log_likelihood - fit.model.fit(fit.values, fixed, bounds).log_likelihood)


@pytest.mark.parametrize("sigma", [1, 2])
@pytest.mark.parametrize(("amp", "bkg"), [(20, 10), (6, 1), (1e4, 1e5)])
def test_intervals_match_minos(amp, bkg, sigma):
    counts, truth = peaks.draw_counts(amp, bkg), {"amp": amp, "bkg": bkg, "pos": 0, "width": 1}
    minuit = Minuit(
        lambda *p: poisson_chi2(counts, predict_peak(*p)), *truth.values(), name=list(truth)
    )
    minuit.tol, minuit.strategy = 1e-4, 2
    minuit.migrad().minos(cl=sigma)
    fit = Binned(counts, predict_peak).fit(START)
    for name, error in minuit.merrors.items():
        ends = minuit.values[name] + error.lower, minuit.values[name] + error.upper
        assert fit.interval(name, sigma=sigma) == pytest.approx(ends, abs=1e-3 * np.ptp(ends))


@pytest.mark.parametrize("n_obs", [0, 1, 8, 1000, 10**12])
@pytest.mark.parametrize("background", [0, 3.5])
@pytest.mark.parametrize("confidence", [{"level": 0.9}, {"sigma": 5}])
def test_one_bin_gives_the_poisson_profile_limits(n_obs, background, confidence):
    fit = Binned(n_obs, lambda s: s + background).fit({"s": 1}, bounds={"s": POSITIVE})
    for name in ("interval", "upper_limit", "lower_limit"):
        expected = getattr(poisson, name)(n_obs, background, method="profile", **confidence)
        assert get_wilks_method(fit, name)("s", **confidence) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("n_on", [0, 3, 140, 10**6])
@pytest.mark.parametrize("n_off", [0, 5, 100])
@pytest.mark.parametrize("ratio", [0.05, 0.83])
def test_two_bins_give_the_onoff_profile_limits(n_on, n_off, ratio):
    bounds = {"signal": POSITIVE}
    bins = Binned([n_on, n_off], lambda signal, b: [signal + ratio * b, b])
    for fit in (
        bins.fit({"signal": 1, "b": 1}, bounds=bounds),
        OnOff(n_on, n_off, ratio).fit({"signal": 1}, bounds=bounds),
    ):
        for name in ("interval", "upper_limit"):
            expected = getattr(onoff, name)(n_on, n_off, ratio, level=0.95, method="profile")
            assert get_wilks_method(fit, name)("signal", level=0.95) == pytest.approx(
                expected, rel=1e-6
            )


def test_one_sigma_intervals_cover_68_percent():
    runs = 3500
    fits = (peaks.make_binned(5, 10, seed).fit({"amp": 1, "bkg": 1}) for seed in range(runs))
    covered = sum(lower < 5 < upper for lower, upper in (fit.interval("amp") for fit in fits))
    assert stats.binomtest(covered, runs, 0.6827).pvalue > MIN_P_VALUE


@pytest.mark.parametrize("seed", range(40))
def test_sparse_interval_ends_match_brute_force_in_any_unit(seed):
    rng = np.random.default_rng(seed)
    unit, counts = (
        10 ** rng.uniform(-15, 15),
        peaks.draw_counts(*10 ** rng.uniform(-1.5, 0.5, 2), seed),
    )
    model = Binned(counts, lambda amp, bkg: predict_peak(amp / unit, bkg))
    fit = model.fit({"amp": unit * 10 ** rng.uniform(-3, 3), "bkg": 1})
    shape = predict_peak(1, 0)
    for end in fit.interval("amp"):
        # A brute-force profile, from the least background that keeps every mean non-negative.
        source = end / unit * shape
        means = source - source.min() + np.geomspace(1e-9, 10, 20_000)[:, None]
        best = stats.poisson.logpmf(counts, means).sum(axis=1).max()
        assert 2 * (fit.log_likelihood - best) == pytest.approx(1, abs=1e-3)


def maximize_over_position(counts, amp):
    """ln L at the best point of a fine grid over the position and the background."""
    shapes = np.array([predict_peak(amp, 0, pos, 0.3) for pos in np.linspace(-5, 5, 401)])
    bkg, filled = np.append(1e-300, np.geomspace(1e-4, 0.5, 300)), counts > 0
    logs = stats.poisson.logpmf(counts[filled], shapes[:, None, filled] + bkg[:, None]).sum(axis=2)
    return (logs - shapes[:, ~filled].sum(axis=1)[:, None] - (~filled).sum() * bkg).max()


@pytest.mark.parametrize("positions", [(-5, 5), (None, None)])
def test_interval_accounts_for_other_peak_positions(positions):
    bounds, delta_ts = {"amp": POSITIVE, "bkg": POSITIVE, "pos": positions}, []
    for seed in range(50, 90):
        counts = np.random.default_rng(seed).poisson(predict_peak(0.3, 0.06, 0, 0.3))
        with suppress(ConvergenceError):
            fit = Binned(counts, predict_peak).fit(
                {"amp": 1, "bkg": 1, "pos": 0}, {"width": 0.3}, bounds
            )
            ends = [end for end in fit.interval("amp") if 0 < end < np.inf]
            delta_ts += [2 * (fit.log_likelihood - maximize_over_position(counts, e)) for e in ends]
    assert len(delta_ts) > 60
    assert min(delta_ts) > 0.999
    assert np.median(delta_ts) < 1.01


def test_scan_follows_highest_branch():
    counts = np.zeros_like(X)
    counts[[2, 25]] = 1
    bounds = {"amp": POSITIVE, "bkg": POSITIVE, "pos": (-5, 5)}
    fit = Binned(counts, predict_peak).fit({"amp": 1, "bkg": 1, "pos": 0}, {"width": 0.3}, bounds)
    expected = [2 * (fit.log_likelihood - maximize_over_position(counts, a)) for a in (0.5, 3)]
    assert fit.scan("amp", [0.5, 3]).delta_ts == pytest.approx(expected, abs=0.01)


def test_peak_that_can_leave_the_data_has_no_upper_limit():
    model, start = Binned(predict_peak(0.5, 5), predict_peak), {"amp": 1, "bkg": 1, "pos": 0}
    assert model.fit(start).upper_limit("amp", level=0.95) == np.inf
    assert model.fit(start, bounds={"pos": (-4, 4)}).upper_limit("amp", level=0.95) < 3


def test_end_that_is_never_reached_is_the_bound():
    fit = peaks.make_binned().fit({"amp": 20, "bkg": 10}, bounds={"amp": (19, 21)})
    assert fit.interval("amp", sigma=3) == (19, 21)


def test_several_confidences_at_once():
    fit = peaks.make_binned().fit(START)
    assert fit.interval("amp", sigma=[0, 2]).upper == pytest.approx(
        [fit.values["amp"], fit.upper_limit("amp", sigma=2, method="wilks")]
    )


def test_bad_requests_are_rejected():
    fit = peaks.make_binned().fit(START, {"pos": 0}, {"amp": POSITIVE})
    with pytest.raises(ValueError, match="pos is fixed"):
        fit.interval("pos")
    with pytest.raises(ValueError, match="no parameter 'flux'"):
        fit.interval("flux")
    with pytest.raises(ValueError, match="level"):
        fit.upper_limit("amp", level=0.05)
    with pytest.raises(ValueError, match="finite values from 0"):
        fit.scan("amp", [-1])
    with pytest.raises(ValueError, match="sigma must be one number"):
        fit.contour("amp", "bkg", sigma=[1, 2])
    with pytest.raises(ValueError, match="two different"):
        fit.contour("amp", "amp")


def test_scan_is_a_fit_at_each_value():
    fit = peaks.make_binned().fit(START)
    values = [25, 12, 20, 25]
    expected = [compute_delta_ts(fit, amp=value) for value in values]
    assert fit.scan("amp", values).delta_ts == pytest.approx(expected, abs=1e-6)
    assert fit.scan("amp").delta_ts[[0, -1]] == pytest.approx(9)


def test_scan_raises_on_higher_maximum():
    model = Binned(
        100 + 20 * np.cos(2 * X) + 40 * np.cos(5 * X),
        lambda amp, omega: 100 + amp * np.cos(omega * X),
    )
    fit = model.fit({"amp": 10, "omega": 2})
    with pytest.raises(ConvergenceError, match=r"only a local maximum.* bounds for omega"):
        fit.scan("omega", np.linspace(1, 6, 21))


@pytest.mark.parametrize("sigma", [1, 2])
def test_contour_is_at_two_parameter_delta_ts(sigma):
    fit = peaks.make_binned().fit(START)
    contour = fit.contour("amp", "width", sigma=sigma, points=12)
    delta_ts = [compute_delta_ts(fit, amp=amp, width=width) for amp, width in contour]
    assert delta_ts == pytest.approx([{1: 2.29575, 2: 6.18007}[sigma]] * len(contour), abs=1e-4)
    assert Path(contour).contains_point((fit.values["amp"], fit.values["width"]))
    assert (contour[0] == contour[-1]).all()


def test_contour_follows_curved_region():
    energy = np.geomspace(1e3, 1e4, 10)
    model = Binned(1e8 * energy**-2.0, lambda norm, index: norm * energy**-index)
    fit = model.fit({"norm": 1, "index": 1})
    contour = fit.contour("index", "norm", sigma=2)
    delta_ts = [compute_delta_ts(fit, index=index, norm=norm) for index, norm in contour]
    assert delta_ts == pytest.approx([6.18007] * len(contour), abs=1e-4)
    assert contour[:, 1].max() > 100 * contour[:, 1].min()


@pytest.mark.parametrize("order", [1, -1])
def test_contour_follows_a_bound(order):
    fit = peaks.make_binned(-1).fit({"amp": 1, "bkg": 1}, bounds={"amp": POSITIVE})
    amp, bkg = fit.contour(*("amp", "bkg")[::order]).T[::order]
    delta_ts = np.array(
        [compute_delta_ts(fit, amp=a, bkg=b) for a, b in zip(amp, bkg, strict=True)]
    )
    assert amp.min() == 0
    assert delta_ts[amp > 0] == pytest.approx(2.29575, abs=1e-4)
    assert delta_ts.max() < 2.2959


def test_plots_draw_the_scan_and_the_contours():
    fit = peaks.make_binned().fit({"amp": 1, "bkg": 1})
    left, right = Figure().subplots(1, 2)
    assert fit.plot_profile("amp", ax=left) is left
    assert left.lines[0].get_ydata() == pytest.approx(fit.scan("amp").delta_ts)
    assert fit.plot_contour("amp", "bkg", ax=right) is right
    assert right.lines[2].get_xydata() == pytest.approx(fit.contour("amp", "bkg", sigma=2))
    assert (right.get_xlabel(), right.get_ylabel()) == ("amp", "bkg")
