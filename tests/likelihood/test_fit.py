import math
import pickle

import numpy as np
import pandas as pd
import pytest
from iminuit import Minuit
from iminuit.cost import poisson_chi2

from countlimits.likelihood import Binned, ConvergenceError, OnOff, Unbinned
from tests.likelihood import peaks
from tests.likelihood.peaks import POSITIVE, START, X, predict_peak

ENGINES = ["scipy", "minuit", "grid"]
BOUNDS = {"amp": (0, 100), "bkg": (0, 50), "pos": (-4, 4), "width": (0.3, 4)}


def compute_linear_covariance(counts, templates, amplitudes):
    weights = counts / (amplitudes @ templates) ** 2
    return np.linalg.inv((templates * weights) @ templates.T)


def assert_same_fit(fit, reference, tolerance=1e-4):
    for name in reference.free:
        error = reference.errors[name]
        assert fit.values[name] == pytest.approx(reference.values[name], abs=tolerance * error)
        assert fit.errors[name] == pytest.approx(error, rel=10 * tolerance)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("bounds", [BOUNDS, {"amp": POSITIVE, "width": POSITIVE}])
def test_engines_match_migrad_and_hesse(engine, bounds):
    counts = peaks.draw_counts()
    minuit = Minuit(
        lambda *p: poisson_chi2(counts, predict_peak(*p)), *START.values(), name=list(START)
    )
    minuit.tol, minuit.strategy = 1e-6, 2
    minuit.migrad().hesse()
    fit = Binned(counts, predict_peak).fit(START, bounds=bounds, engine=engine)
    errors = np.array(minuit.errors)
    assert list(fit.values.values()) / errors == pytest.approx(minuit.values / errors, abs=1e-3)
    scale = np.outer(errors, errors)
    assert fit.covariance / scale == pytest.approx(np.array(minuit.covariance) / scale, abs=2e-3)
    assert fit.log_likelihood == pytest.approx(fit.model.log_likelihood(**fit.values))


@pytest.mark.parametrize("engine", ENGINES)
def test_finds_higher_of_two_strong_peaks(engine):
    model = Binned(predict_peak(300, 10, 3, 0.4) + predict_peak(120, 0, -3, 0.4), predict_peak)
    arguments = START | {"pos": -3}, {"width": 0.4}, BOUNDS | {"amp": (0, 1000)}
    assert model.fit(*arguments, engine).values["pos"] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("bounds", [BOUNDS, None])
def test_finds_higher_of_two_weak_peaks(engine, bounds):
    model = Binned(predict_peak(12, 10, 3, 0.4) + predict_peak(8, 0, -3, 0.4), predict_peak)
    fit = model.fit(START | {"pos": -3}, {"width": 0.4}, bounds, engine)
    assert fit.values["pos"] == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_intervals_find_no_better_fit_in_sparse_data(seed):
    fit = peaks.make_binned(0.3, 0.1, seed).fit(START, bounds=BOUNDS)
    for name in fit.free:
        lower, upper = fit.interval(name)
        assert lower <= fit.values[name] <= upper


def test_analytic_engine_solves_single_normalization():
    counts, template = peaks.draw_counts(), predict_peak(2, 1)
    fit = Binned(counts, lambda a: a * template).fit({"a": 1e-9}, engine="analytic")
    assert fit.values["a"] == pytest.approx(counts.sum() / template.sum(), rel=1e-13)
    assert fit.errors["a"] == pytest.approx(np.sqrt(counts.sum()) / template.sum(), rel=1e-6)
    rate = Unbinned([1, 2, 3], lambda t, a: a, lambda a: 4 * a).fit({"a": 1}, engine="analytic")
    assert rate.values["a"] == pytest.approx(0.75, rel=1e-13)
    with pytest.raises(ValueError, match="proportional"):
        peaks.make_binned().fit({"amp": 1}, {"bkg": 10}, engine="analytic")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("start", [0, 1e-30, 1e-12, 1])
def test_parameter_scales_may_differ_by_many_orders(engine, start):
    counts, templates = (
        peaks.draw_counts(5e3, 1e6),
        np.array([predict_peak(5e15, 0), predict_peak(0, 1)]),
    )
    model = Binned(counts, lambda flux, bkg: np.array([flux, bkg]) @ templates)
    fit = model.fit({"flux": start, "bkg": 1}, bounds={"flux": POSITIVE}, engine=engine)
    best = np.array(list(fit.values.values()))
    covariance = compute_linear_covariance(counts, templates, best)
    slope = templates @ (counts / (best @ templates) - 1)
    assert slope @ covariance @ slope < 1e-10
    assert fit.covariance == pytest.approx(covariance, rel=1e-5, abs=0)


@pytest.mark.parametrize("engine", ["scipy", "minuit"])
@pytest.mark.parametrize(("amp", "bkg"), [(20, 10), (1e7, 9e11), (5e11, 1e3)])
@pytest.mark.parametrize("guess", [(1e-6, 1e-6), (0, 0), (-5, 1), (1, 1e15), (1e15, 1)])
def test_poor_starts_reach_the_same_fit(engine, amp, bkg, guess):
    model, bounds = peaks.make_binned(amp, bkg), {"width": POSITIVE}
    reference = model.fit({"amp": amp, "bkg": bkg, "pos": 0, "width": 1})
    start = START | {"amp": guess[0], "bkg": guess[1]}
    assert_same_fit(model.fit(start, bounds=bounds, engine=engine), reference)


def test_large_parameter_offset_preserves_errors():
    model = Binned(peaks.draw_counts(), lambda pos, **others: predict_peak(pos=pos - 1e9, **others))
    fit, reference = model.fit(START | {"pos": 1e9}), peaks.make_binned().fit(START)
    assert fit.values["pos"] - 1e9 == pytest.approx(reference.values["pos"], abs=1e-5)
    assert fit.errors == pytest.approx(reference.errors, rel=1e-3)


def test_near_collinearity_preserves_errors():
    counts = peaks.draw_counts(0, 100)
    fit = Binned(counts, lambda a, b: a + b * (58_000 + X)).fit({"a": 1, "b": 0})
    reference = Binned(counts, lambda a, b: a + b * X).fit({"a": 1, "b": 0})
    assert fit.values["b"] == pytest.approx(reference.values["b"], rel=1e-5)
    assert fit.errors["b"] == pytest.approx(reference.errors["b"], rel=1e-4)


def test_asimov_data_recover_true_values():
    truth = {"amp": 3.3, "bkg": 0.02, "pos": -0.4, "width": 0.9}
    assert Binned(predict_peak(**truth), predict_peak).fit(START).values == pytest.approx(
        truth, rel=1e-7
    )


def test_model_may_use_float32_or_reuse_its_buffer():
    buffer, reference = np.empty(len(X)), peaks.make_binned().fit(START)
    reused = Binned(peaks.draw_counts(), lambda **p: np.add(predict_peak(**p), 0, out=buffer))
    assert_same_fit(reused.fit(START), reference)
    single = Binned(peaks.draw_counts(), lambda **p: predict_peak(**p).astype(np.float32)).fit(
        START
    )
    assert single.interval("amp") == pytest.approx(reference.interval("amp"), rel=1e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_deficit_stops_exactly_on_bound(engine):
    def expected(amp, bkg):
        assert amp >= 0
        return predict_peak(amp, bkg)

    counts = peaks.draw_counts(-3)
    fit = Binned(counts, expected).fit(
        {"amp": 1, "bkg": 1}, bounds={"amp": POSITIVE}, engine=engine
    )
    assert fit.values == {"amp": 0, "bkg": pytest.approx(counts.mean())}
    assert fit.at_bound == ("amp",)
    assert fit.interval("amp") == (0, pytest.approx(fit.errors["amp"]))
    assert np.isnan(fit.covariance[0, 1])


@pytest.mark.parametrize("engine", ENGINES)
def test_empty_data_give_a_limit(engine):
    bounds = {"amp": POSITIVE, "bkg": POSITIVE}
    fit = Binned(0 * X, predict_peak).fit({"amp": 1, "bkg": 1}, bounds=bounds, engine=engine)
    assert (fit.values, fit.log_likelihood) == ({"amp": 0, "bkg": 0}, 0)
    total = predict_peak(1, 0).sum()
    assert fit.upper_limit("amp", sigma=2, method="wilks") == pytest.approx(2 / total)
    assert fit.upper_limit("amp", level=0.95) == pytest.approx(-math.log(0.05) / total)
    assert fit.errors["bkg"] == pytest.approx(0.5 / len(X))


def test_no_events_give_a_limit():
    bounds = {"source": POSITIVE, "background": POSITIVE}
    fit = peaks.make_unbinned(0, 0).fit({"source": 1, "background": 1}, bounds=bounds)
    assert fit.upper_limit("source", sigma=2, method="wilks") == pytest.approx(2)
    assert fit.upper_limit("source", level=0.95) == pytest.approx(-math.log(0.05))


@pytest.mark.parametrize("combine", [np.add, np.multiply, lambda a, b: a])
def test_degenerate_parameter_has_an_infinite_error(combine):
    model = Binned(peaks.draw_counts(), lambda amp, a, b: predict_peak(amp, combine(a, b)))
    fit, reference = (
        model.fit({"amp": 1, "a": 1, "b": 2}),
        peaks.make_binned().fit({"amp": 1, "bkg": 1}),
    )
    assert fit.errors["b"] == np.inf
    assert "not determined" in repr(fit)
    assert fit.interval("amp") == pytest.approx(reference.interval("amp"))


def test_maximum_at_infinity_has_an_infinite_error_and_one_limit():
    fit = Binned([0, 0], lambda log_rate: np.exp(log_rate)).fit({"log_rate": 1})
    assert fit.errors["log_rate"] == np.inf
    assert fit.interval("log_rate", sigma=2) == (-np.inf, pytest.approx(0, abs=1e-6))


def test_saddle_point_is_escaped():
    fit = Binned(peaks.draw_counts(), lambda root, bkg: predict_peak(root**2, bkg)).fit(
        {"root": 0, "bkg": 1}
    )
    reference = peaks.make_binned().fit({"amp": 1, "bkg": 1})
    assert fit.values["root"] ** 2 == pytest.approx(reference.values["amp"])


def test_search_recovers_from_start_on_deficit():
    model = Binned(predict_peak(8, 10, 3, 0.4) - predict_peak(8, 0, -3, 0.4), predict_peak)
    fit = model.fit(START | {"pos": -3}, {"width": 0.4}, BOUNDS)
    assert fit.values["pos"] == pytest.approx(3, abs=0.01)


def test_finds_maximum_at_kink():
    fit = Binned([4, 4], lambda a: 5 + abs(a - 1)).fit({"a": 3})
    assert fit.values["a"] == pytest.approx(1, abs=1e-6)
    assert fit.model.log_likelihood(a=1 + fit.errors["a"]) == pytest.approx(
        fit.log_likelihood - 0.5
    )


def test_likelihood_without_a_maximum_raises():
    spike = Unbinned([1.0], lambda x, pos, w: np.exp(-(((x - pos) / w) ** 2)) / w, lambda **_: 1)
    with pytest.raises(ConvergenceError):
        spike.fit({"pos": 0, "w": 1}, bounds={"w": POSITIVE})


def test_intensity_that_can_go_negative_between_events_raises():
    model = Unbinned([0.1, -0.2, 0.3], peaks.compute_intensity, peaks.compute_total)
    with pytest.raises(ConvergenceError):
        model.fit({"source": 1, "background": 1})


def test_model_overflow_is_tolerated():
    fit = Binned([0, 0], lambda log_rate: math.exp(log_rate)).fit({"log_rate": 5})
    assert fit.upper_limit("log_rate", sigma=2) == pytest.approx(0, abs=1e-6)


def test_many_nuisance_parameters():
    rng = np.random.default_rng(3)
    shape, n_off = rng.uniform(0, 1, 60), rng.poisson(3, 60)
    n_on, names = rng.poisson(0.6 + 3 * shape), [f"b{i}" for i in range(60)]

    def expected(amp, **backgrounds):
        b = np.array(list(backgrounds.values()))
        return np.concatenate([amp * shape + 0.2 * b, b])

    model = Binned(np.concatenate([n_on, n_off]), expected)
    fit = model.fit(dict.fromkeys(["amp", *names], 1), bounds=dict.fromkeys(names, POSITIVE))
    reference = OnOff(n_on, n_off, 0.2, lambda amp: amp * shape, min_off_counts=0).fit({"amp": 1})
    assert fit.at_bound
    assert fit.interval("amp") == pytest.approx(reference.interval("amp"))


def test_noisy_model_raises():
    rng = np.random.default_rng(0)
    noisy = Binned(peaks.draw_counts(), lambda **p: predict_peak(**p) * rng.normal(1, 0.01, len(X)))
    with pytest.raises(ConvergenceError):
        noisy.fit({"amp": 1, "bkg": 1})


def test_fixed_parameters_keep_their_values():
    model = peaks.make_binned()
    fit = model.fit(START, {"pos": 0.5}, {"width": (1.3, 1.3)})
    assert fit.free == ("amp", "bkg")
    assert (fit.values["pos"], fit.errors["pos"], fit.values["width"]) == (0.5, 0, 1.3)
    assert model.fit(fixed=START).log_likelihood == model.log_likelihood(**START)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bounds": {"ampp": POSITIVE}}, "no parameter 'ampp'"),
        ({"bounds": {"amp": (5, 1)}}, "in order"),
        ({"bounds": {"amp": (0, 1)}}, "amp must be from 0.0 to 1.0, but it is 10"),
        ({"bounds": {"amp": 0}}, r"\(lower, upper\)"),
        ({"fixed": {"amp": np.nan}}, "amp must be finite"),
        ({"fixed": {"amp": [1, 2]}}, "one number"),
        ({"fixed": {"amp": 0, "bkg": 0}}, "impossible"),
        ({"engine": "migrad"}, "Choose from scipy, minuit, grid, analytic"),
    ],
)
def test_bad_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        peaks.make_binned().fit(START, **arguments)


def test_wrong_argument_types_are_named():
    model = peaks.make_binned()
    assert model.fit(pd.Series(START)).values == model.fit(START).values
    with pytest.raises(TypeError, match="start must be a dictionary"):
        model.fit([10, 5])
    with pytest.raises(TypeError, match="bounds must be a dictionary"):
        model.fit(START, bounds=[POSITIVE] * 4)
    with pytest.raises(TypeError, match="expected must be a function"):
        Binned(peaks.draw_counts(), predict_peak(1, 1))
    with pytest.raises(TypeError, match="total must be a function"):
        Unbinned([1.0], peaks.compute_intensity, 1)
    with pytest.raises(ValueError, match=r"expected must be .*numbers"):
        Binned([1, 2], lambda: np.array([1j, 2])).fit()


def test_repr_and_pickle_round_trip():
    fit = Binned([400], lambda flux, area: flux * area * 4e3).fit({"flux": 1}, {"area": 2500})
    assert repr(fit).splitlines() == [
        "Binned fit by scipy: ln L = -3.915",
        "parameter    value    error",
        "flux       4.00e-5  0.20e-5",
        "area          2500           fixed",
    ]
    fit = peaks.make_binned().fit(START)
    assert pickle.loads(pickle.dumps(fit)).interval("amp") == pytest.approx(fit.interval("amp"))
