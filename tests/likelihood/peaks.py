"""A Gaussian peak over a flat background, binned and make_unbinned, for the tests to share."""

import numpy as np

from countlimits.likelihood import Binned, Unbinned

X = np.linspace(-5, 5, 50)
START = {"amp": 10.0, "bkg": 5.0, "pos": 0.3, "width": 1.3}
POSITIVE = (0, None)
# A correct result fails a simulation for one seed in 10,000.
MIN_P_VALUE = 1e-4


def predict_peak(amp, bkg, pos=0.0, width=1.0):
    return bkg + amp * np.exp(-0.5 * ((X - pos) / width) ** 2)


def draw_counts(amp=20.0, bkg=10.0, seed=1):
    return np.random.default_rng(seed).poisson(predict_peak(amp, bkg))


def make_binned(amp=20.0, bkg=10.0, seed=1):
    return Binned(draw_counts(amp, bkg, seed), predict_peak)


def compute_intensity(x, source, background, pos=0.0):
    return source * np.exp(-0.5 * (x - pos) ** 2) / np.sqrt(2 * np.pi) + background / 20


def compute_total(source, background, pos=0.0):
    return source + background


def draw_events(rng, source, background, pos=0.0):
    signal = rng.normal(pos, 1, rng.poisson(source))
    return np.concatenate([signal, rng.uniform(-10, 10, rng.poisson(background))])


def make_unbinned(source=100.0, background=400.0, seed=1):
    return Unbinned(
        draw_events(np.random.default_rng(seed), source, background),
        compute_intensity,
        compute_total,
        draw_events,
    )
