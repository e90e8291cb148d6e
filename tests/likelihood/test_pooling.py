import numpy as np
import pytest
from scipy import integrate, optimize, stats

from countlimits.likelihood import Binned, OnOff, ratio_test
from countlimits.likelihood.pooling import compute_log_background_volume
from tests.likelihood.peaks import POSITIVE


def test_sparse_spectrum_recovers_source():
    rng, shape = np.random.default_rng(0), np.full(1000, 1e-3)
    values = []
    for _ in range(100):
        model = OnOff(rng.poisson(0.4, 1000), rng.poisson(0.3, 1000), 1, lambda s: s * shape)
        fit = model.fit({"s": 1}, bounds={"s": POSITIVE})
        values.append(fit.values["s"])
    assert np.mean(values) == pytest.approx(100, abs=3 * np.sqrt(700 / 100))
    assert f"1,000 of 1,000 bins are pooled into {model.pools.max() + 1} shared" in repr(fit)


def test_well_filled_spectrum_is_not_pooled():
    rng, shape = np.random.default_rng(1), np.linspace(0, 1, 1000)
    data = rng.poisson(5 + shape), rng.poisson(25, 1000), 0.2, lambda s: s * shape
    fit, reference = OnOff(*data).fit({"s": 1}), OnOff(*data, min_off_counts=0).fit({"s": 1})
    assert (fit.values, fit.notes) == (reference.values, ())


def test_pools_follow_off_counts_and_skip_masked_bins():
    n_off = np.ma.masked_equal([[40, 9, -1, 30], [1, 0, 2, 0]], -1)
    assert OnOff(1, n_off, 1).pools.tolist() == [0, 1, 2, 3, 3, 3, 3]
    with pytest.raises(ValueError, match="min_off_counts"):
        OnOff(1, 1, 1, min_off_counts=-1)


@pytest.mark.parametrize("seed", range(5))
def test_pooled_fit_equals_explicit_shared_backgrounds(seed):
    rng = np.random.default_rng(seed)
    shape, ratio = rng.uniform(0, 1, 24), rng.uniform(0.3, 2, 24)
    n_on, n_off = rng.poisson(shape + ratio), rng.poisson(1, 24)
    model = OnOff(n_on, n_off, ratio, lambda amp: amp * shape)

    def predict(amp, **backgrounds):
        b = np.array(list(backgrounds.values()))[model.pools]
        return np.concatenate([amp * shape + ratio * b, b])

    start = dict.fromkeys(["amp", *(f"b{pool}" for pool in set(model.pools))], 1)
    fit, reference = model.fit({"amp": 1}), Binned(np.append(n_on, n_off), predict).fit(start)
    assert fit.log_likelihood == pytest.approx(reference.log_likelihood, abs=1e-8)
    assert fit.interval("amp") == pytest.approx(reference.interval("amp"), abs=1e-5)


@pytest.mark.parametrize("signal", [-1.0, 0.0, 2.0])
def test_pooled_background_integral_matches_quadrature(signal):
    n_on, n_off, shape = [3, 0, 1], [1, 0, 2], np.array([1, 0.5, 0.1])
    model = OnOff(n_on, n_off, 0.5, lambda s: s * shape)

    def compute_likelihood(b):
        return stats.poisson.pmf([n_on, n_off], [signal * shape + 0.5 * b, [b] * 3]).prod()

    means = model._terms.compute_means(model._predict({"s": signal}))
    actual = model.log_likelihood(s=signal) + compute_log_background_volume(model._terms, means)
    expected = integrate.quad(compute_likelihood, max(-2 * signal, 0), 30, epsabs=0)[0]
    assert actual == pytest.approx(np.log(expected), abs=1e-5)


@pytest.mark.parametrize("min_off_counts", [None, 0])
@pytest.mark.parametrize("seed", range(15))
def test_linear_fit_converges_on_sparse_data(seed, min_off_counts):
    rng = np.random.default_rng(seed)
    size, mean, ratio = rng.integers(3, 60), 10 ** rng.uniform(-2, 0.5), 10 ** rng.uniform(-1, 0.5)
    templates = rng.uniform(0, 1, (rng.integers(1, 4), size))
    model = OnOff(
        rng.poisson(mean * ratio, size),
        rng.poisson(mean, size),
        ratio,
        lambda **amps: np.array(list(amps.values())) @ templates,
        min_off_counts=min_off_counts,
    )
    fit = model.fit({f"a{index}": 1 for index in range(len(templates))})
    polished = optimize.minimize(
        lambda x: -model.log_likelihood(**dict(zip(fit.free, x, strict=True))),
        np.array(list(fit.values.values())) + 0.01,
        method="Nelder-Mead",
    )
    assert fit.log_likelihood > -polished.fun - 1e-5
    lower, upper = fit.interval("a0")
    assert lower < fit.values["a0"] < upper


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("seed", range(5))
def test_linear_fit_without_counts_matches_linear_program(seed, unit):
    # An empty bin with its own background adds max(s, -s / ratio) to -ln L, so every point at which
    # a signal s is 0 is a kink.
    rng, size, ratio = np.random.default_rng(seed), 30, 0.4
    base, templates = rng.normal(size=size), rng.uniform(0, 1, (size, 3))
    model = OnOff(
        np.zeros(size),
        np.zeros(size),
        ratio,
        lambda a, b, c: base + unit * templates @ [a, b, c],
        min_off_counts=0,
    )
    expected = optimize.linprog(
        np.r_[np.zeros(3), np.ones(size)],
        np.block([[templates, -np.eye(size)], [-templates / ratio, -np.eye(size)]]),
        np.r_[-base, base / ratio],
        bounds=(None, None),
    )
    fit = model.fit(dict.fromkeys("abc", 1 / unit))
    assert fit.log_likelihood == pytest.approx(-expected.fun, abs=1e-8)
    assert unit * np.array(list(fit.values.values())) == pytest.approx(expected.x[:3], abs=1e-6)


def test_line_search_in_onoff_spectrum_matches_fixed_position_fits():
    rng, x = np.random.default_rng(2), np.arange(200.0)

    def predict(amp, continuum, pos):
        return continuum + amp * np.exp(-0.5 * (x - pos) ** 2)

    model = OnOff(rng.poisson(predict(3, 1, 50) + 2), rng.poisson(2, 200), 1, predict)
    start, bounds = {"amp": 1, "continuum": 1, "pos": 100}, {"amp": POSITIVE, "pos": (0, 199)}
    fit = model.fit(start, bounds=bounds)
    scan = [model.fit(start, {"pos": pos}, bounds).log_likelihood for pos in np.arange(0, 199, 0.5)]
    assert max(scan) - 1e-6 < fit.log_likelihood < max(scan) + 0.5
    null = model.fit(start, {"amp": 0, "pos": 0})
    assert (ratio_test(null, fit, toys=5, seed=0).toy_ts > 1).all()
