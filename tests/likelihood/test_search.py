"""The global search, against exhaustive scans of the shape parameters."""

import numpy as np
import pytest

from countlimits import significance
from countlimits._optimize import grid
from countlimits.likelihood import Binned, ConvergenceError, Unbinned, ratio_test
from tests.likelihood.brute_force import LineScan, make_line_model
from tests.likelihood.peaks import POSITIVE
from tests.likelihood.simulation import fit_line

X = np.arange(30.0)
ENERGY = np.geomspace(1, 30, 20)
# Each shape has bounds, and a start that is also its true value.
SHAPES = {
    "decay": (lambda tau: np.exp(-X / 3 / tau) / 3, (0.1, 100), 2),
    "power law": (lambda index: ENERGY**-index / 3, (0.5, 4), 2),
    "cut-off": (lambda cut: np.exp(-ENERGY / cut), (0.2, 1000), 5),
    "width": (lambda width: np.exp(-0.5 * ((X - 14.5) / width) ** 2) / 4, (0.2, 100), 2),
    "frequency": (lambda omega: (1 + np.cos(omega * X)) / 20, (0.1, 3), 1),
}


def maximize_by_bisection(counts, means, slopes, max_coefficient):
    """Return ln L without factorials, at the best row of `means` plus a multiple of `slopes`."""
    lower, upper = np.zeros((len(means), 1)), np.full((len(means), 1), float(max_coefficient))
    for _ in range(45):
        middle = (lower + upper) / 2
        trial_means = means + middle * slopes
        is_rising = ((counts / trial_means - 1) * slopes).sum(axis=1, keepdims=True) > 0
        lower, upper = np.where(is_rising, middle, lower), np.where(is_rising, upper, middle)
    return (counts * np.log(trial_means) - trial_means).sum(axis=1).max()


@pytest.mark.parametrize(
    ("name", "source", "seed"),
    [(name, source, seed) for name in SHAPES for source in (0, 15) for seed in range(6)]
    + [("width", 15, 38), ("frequency", 0, 117), ("frequency", 15, 103)],
)
def test_fit_and_limit_match_exhaustive_shape_scan(name, source, seed):
    shape, bounds, start = SHAPES[name]
    rng = np.random.default_rng([seed, source])
    counts = rng.poisson(source * shape(start) + rng.choice([0.5, 3, 16]))
    model = Binned(counts, lambda s, theta, b: s * shape(theta) + b)
    fit = model.fit(
        {"s": 10, "theta": start, "b": 2}, bounds={"s": (0, None), "theta": bounds, "b": (0, None)}
    )
    means = model.expected(**fit.values)
    log_likelihood = (counts * np.log(means) - means).sum()

    thetas = np.append(np.geomspace(*bounds, 300), np.linspace(*bounds, 1000))
    shapes = np.array([shape(theta) for theta in thetas])
    # At a maximum the expected total is the observed one, so only the source's share is free.
    flat = np.full_like(shapes, counts.mean())
    pure = shapes / shapes.sum(axis=1, keepdims=True) * counts.sum()
    assert log_likelihood > maximize_by_bisection(counts, flat, pure - flat, 1) - 1e-3

    at_limit = maximize_by_bisection(
        counts, fit.upper_limit("s", level=0.95, method="wilks") * shapes, 1, counts.max()
    )
    assert 2 * (log_likelihood - at_limit) == pytest.approx(
        significance.delta_ts(1, level=0.9), abs=0.02
    )


def test_finds_strong_line_in_4096_bins():
    rng = np.random.default_rng(2)
    pos = rng.uniform(10, 4086)
    null, fit = fit_line(rng.poisson(make_line_model(4096)(100, 20, pos, 1)), (1, 1))
    assert 2 * (fit.log_likelihood - null.log_likelihood) == pytest.approx(570.6, abs=0.05)
    assert fit.values["pos"] == pytest.approx(1076.2, abs=0.05)


def test_toys_in_8192_bins_are_searched_as_finely_as_data():
    null, fit = fit_line(np.random.default_rng(0).poisson(20, 8192), (1, 1))
    toy_ts, rng = ratio_test(null, fit, toys=200, seed=1).toy_ts, np.random.default_rng(1)
    for ts in toy_ts[:10]:
        scan = LineScan(rng.poisson(null.values["bkg"], 8192), 1, 1)
        assert -1e-3 < ts - 2 * (scan.maximize() - scan.profile(0)) < 0.2
    # Rice's formula for the highest peak of a Gaussian process gives a median of 14.4.
    upcrossing_count = 8192 / (2 * np.pi * np.sqrt(2))
    assert np.median(toy_ts) == pytest.approx(2 * np.log(upcrossing_count / np.log(2)), abs=0.7)


def test_limit_covers_free_position_and_width():
    counts = np.random.default_rng(121).poisson(make_line_model(30)(5, 10, 15, 1.5))
    _, fit = fit_line(counts, (0.5, 6))
    limit = fit.upper_limit("amp", level=0.95, method="wilks")
    assert limit > 15.1
    delta_ts = 2 * (fit.log_likelihood - LineScan(counts, 0.5, 6).profile(limit))
    assert delta_ts == pytest.approx(2.7055, abs=0.05)


CHANNELS = np.arange(300.0)
GAPPED_CHANNELS = np.append(np.arange(150.0), np.arange(1000.0, 1150))
# Models of an amplitude, a background and a position, whose templates are hard to resolve.
POSITION_MODELS = {
    "lorentzian": lambda a, b, pos: b + a / (1 + (CHANNELS - pos) ** 2),
    "box": lambda a, b, pos: b + a * (abs(CHANNELS - pos) < 1.5),
    "edge": lambda a, b, pos: b + a / 10 * (1 + np.tanh(CHANNELS - pos)),
    "absorption": lambda a, b, pos: b * (1 - a / 100 * np.exp(-0.5 * (CHANNELS - pos) ** 2)),
    "fixed ratio": lambda a, b, pos: (
        b * (1 + 0.3 * np.exp(-0.5 * (CHANNELS - pos) ** 2)) + a * (CHANNELS < 9)
    ),
    "sloped": lambda a, b, pos: (
        b + 30 * np.exp(-CHANNELS / 40) + a * np.exp(-((CHANNELS - pos) ** 2))
    ),
    "gap": lambda a, b, pos: b + a * np.exp(-0.5 * (GAPPED_CHANNELS - 4 * pos) ** 2 / 16),
}


@pytest.mark.parametrize("name", POSITION_MODELS)
def test_any_template_is_resolved(name):
    predict = POSITION_MODELS[name]
    model = Binned(np.random.default_rng(5).poisson(predict(8, 20, 270.3)), predict)
    start, bounds = {"a": 1, "b": 10, "pos": 20}, {"a": (0, 90), "pos": (0, 287)}
    scan = [
        model.fit(start, {"pos": pos}, bounds).log_likelihood for pos in np.arange(0.1, 287, 0.6)
    ]
    assert model.fit(start, bounds=bounds).log_likelihood > max(scan) - 1e-4


@pytest.mark.parametrize("index_bounds", [(0, 4), (None, None)])
def test_finds_line_on_well_measured_power_law(index_bounds):
    energy = np.linspace(1, 10, 300)

    def predict(norm, index, amp, pos):
        return norm * energy**-index + amp * np.exp(-0.5 * ((energy - pos) / 0.04) ** 2)

    model = Binned(np.random.default_rng(0).poisson(predict(1e6, 1.7, 900, 8.3)), predict)
    bounds = {"index": index_bounds, "amp": POSITIVE, "pos": (1, 10)}
    fit = model.fit({"norm": 1, "index": 1, "amp": 1, "pos": 3}, bounds=bounds)
    assert fit.values["pos"] == pytest.approx(8.3, abs=0.03)


def test_finds_cluster_among_sparse_events():
    events = np.append(np.random.default_rng(0).uniform(0, 1000, 40), [700.1, 700.3, 699.8, 700.0])
    model = Unbinned(
        events,
        lambda x, s, b, pos: b / 1000 + s * np.exp(-0.5 * ((x - pos) / 0.2) ** 2) / 0.5013,
        lambda s, b, pos: s + b,
    )
    fit = model.fit({"s": 1, "b": 10, "pos": 100}, bounds={"s": POSITIVE, "pos": (1, 999)})
    assert fit.values["pos"] == pytest.approx(700.05, abs=0.01)


def test_finds_source_in_image():
    y, x = np.mgrid[:24, :24]

    def predict(amp, bkg, x0, y0):
        return bkg + amp * np.exp(-0.5 * ((x - x0) ** 2 + (y - y0) ** 2))

    model = Binned(np.random.default_rng(0).poisson(predict(15, 3, 19.4, 4.2)), predict)
    bounds = {"amp": POSITIVE, "x0": (0, 23), "y0": (0, 23)}
    fit = model.fit({"amp": 1, "bkg": 1, "x0": 5, "y0": 15}, bounds=bounds)
    assert (fit.values["x0"], fit.values["y0"]) == pytest.approx((19.4, 4.2), abs=0.5)


def test_position_interval_includes_separate_maximum():
    predict = make_line_model(60)
    _, fit = fit_line(predict(20, 10, 15, 1) + predict(19.8, 0, 45, 1), (1, 1))
    lower, upper = fit.interval("pos")
    assert 14 < lower < 15
    assert 45 < upper < 46


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("amp_bounds", [POSITIVE, (None, None)])
def test_unbounded_position_on_noise_fits_or_names_bound(seed, amp_bounds):
    counts = np.random.default_rng(seed).poisson(10, 30)
    model = Binned(counts, make_line_model(30))
    try:
        outcome = model.fit({"amp": 1, "bkg": 1, "pos": 15}, {"width": 1.5}, {"amp": amp_bounds})
    except ConvergenceError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "bounds for pos" in outcome
    else:
        assert outcome.log_likelihood > LineScan(counts, 1.5, 1.5).maximize() - 1e-4


def test_cost_limit_raises_before_building_grid():
    calls, predict = [], make_line_model(200_000)
    model = Binned(np.full(200_000, 5), lambda **values: calls.append(0) or predict(**values))
    with pytest.raises(ValueError, match=r"Narrow the bounds of pos from \(0, 199999\)"):
        model.fit({"amp": 1, "bkg": 5, "pos": 9}, {"width": 1}, {"pos": (0, 199_999)})
    assert len(calls) < 500


def test_storage_limit_raises(monkeypatch):
    monkeypatch.setattr(grid, "MAX_STORED_VALUES", 1000)
    with pytest.raises(ValueError, match=r"1,000 stored template values.* bounds of pos"):
        fit_line(np.full(100, 5), (0.5, 6))
