import numpy as np
import pytest
from scipy import integrate, stats

from countlimits import onoff, poisson
from countlimits.likelihood import Binned, ConvergenceError, OnOff
from countlimits.likelihood.pooling import compute_log_background_volume
from tests.likelihood import peaks
from tests.likelihood.peaks import POSITIVE, predict_peak


@pytest.mark.parametrize("n_obs", [0, 8])
def test_flat_prior_gives_the_bayesian_limit(n_obs):
    model = Binned(n_obs, lambda s: s + 9.8)
    chain = model.sample({"s": 1}, bounds={"s": POSITIVE}, seed=1, effective_size=4000)
    expected = poisson.upper_limit(n_obs, 9.8, level=0.9, method="bayes")
    assert chain.upper_limit("s", level=0.9) == pytest.approx(expected, rel=0.05)
    assert chain.effective_size >= 4000


def test_measured_background_is_integrated_out():
    model = OnOff(3, 1, 2)
    chain = model.sample({"signal": 1}, bounds={"signal": POSITIVE}, seed=1, effective_size=10_000)
    expected = onoff.upper_limit(3, 1, 2, level=0.9, method="bayes")
    assert chain.upper_limit("signal", level=0.9) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("signal", [-2.0, 0.0, 0.3, 40.0])
@pytest.mark.parametrize(
    "bin_", [(0, 0, 1), (3, 0, 0.01), (0, 4, 5), (3, 1, 2), (9, 0, 1), (60, 1, 0.1), (90, 500, 0.1)]
)
def test_integral_over_a_background_is_that_of_quadrature(bin_, signal):
    n_on, n_off, ratio = bin_
    model, min_b = OnOff(*bin_), max(0, -signal / ratio)
    b = min_b + np.linspace(0, 30, 30_001) ** 2
    logs = stats.poisson.logpmf([[n_on], [n_off]], [np.maximum(signal + ratio * b, 0), b]).sum(0)
    means = model._terms.compute_means(np.array([signal, 0]))
    actual = model.log_likelihood(signal=signal) + compute_log_background_volume(
        model._terms, means
    )
    assert actual == pytest.approx(np.log(integrate.simpson(np.exp(logs), x=b)), abs=1e-5)


@pytest.mark.parametrize("prior", [stats.gamma(3, scale=2), lambda s: 2 * np.log(s) - s / 2])
def test_gamma_prior_gives_the_conjugate_posterior(prior):
    chain = Binned([4, 6], lambda s: s).sample({"s": 1}, priors={"s": prior}, seed=2)
    exact = stats.gamma(13, scale=1 / 2.5)
    assert chain.interval("s") == pytest.approx(exact.interval(0.6827), abs=0.15)
    assert chain.errors["s"] == pytest.approx(exact.std(), rel=0.05)


def test_prior_may_exclude_the_best_fit():
    chain = Binned(3, lambda s: s).sample({"s": 11}, priors={"s": stats.uniform(10, 5)}, seed=3)
    assert 10 <= chain.samples["s"].min() < chain.values["s"] < 11.5


def test_seeded_chain_matches_fit_at_high_counts():
    model = Binned(peaks.draw_counts(1e4, 1e6), lambda flux, bkg: predict_peak(flux * 1e16, bkg))
    start = {"flux": 1, "bkg": 1}
    fit, chain = model.fit(start), model.sample(start, seed=4)
    for name, error in fit.errors.items():
        assert chain.values[name] == pytest.approx(fit.values[name], abs=0.1 * error)
        assert chain.errors[name] == pytest.approx(error, rel=0.06, abs=0)
    assert (model.sample(start, seed=4).samples["flux"] == chain.samples["flux"]).all()
    assert chain.interval("flux", sigma=[1, 2]).upper[1] == chain.upper_limit("flux", sigma=2)
    with pytest.raises(ValueError, match="needs effective_size="):
        chain.upper_limit("flux", sigma=5)


@pytest.mark.parametrize("prior", [stats.norm, stats.Normal])
def test_unfrozen_prior_is_rejected(prior):
    with pytest.raises(ValueError, match="The prior of s is a family"):
        Binned(3, lambda s: s).sample({"s": 1}, priors={"s": prior})


def test_range_is_not_a_prior():
    with pytest.raises(TypeError, match="The prior of s must be"):
        Binned(3, lambda s: s).sample({"s": 1}, priors={"s": (0, 10)})


def test_short_chain_or_an_improper_posterior_raises():
    with pytest.raises(ConvergenceError, match="not converged"):
        Binned(5, lambda s: s).sample({"s": 1}, seed=5, max_steps=50)
    with pytest.raises(ConvergenceError, match="not converged"):
        Binned(5, lambda s, unused: s).sample({"s": 1, "unused": 1}, seed=5, max_steps=2000)
