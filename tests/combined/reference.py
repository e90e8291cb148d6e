"""Combined limits from their definitions, by other algorithms than those of the kernels."""

import numpy as np
from scipy import optimize, special, stats

from tests.oracle.distributions import Tails, beta_pdf, beta_tails, gamma_pdf, gamma_tails
from tests.oracle.numerics import ONE, ZERO, find_root, log_ratio, mp, mpf


def _compute_background_masses(n, b, error):
    """Return the probabilities of 0 to n background counts, up to a common factor."""
    scale = error**2 / b if error else ZERO
    masses = [ONE]
    for k in range(n):
        masses.append(masses[-1] * (b + scale * k) / ((1 + scale) * (k + 1)))
    return masses


class Posterior:
    """The exact posterior of μ: a mixture over the total number k of signal counts.

    Given k, the signal is gamma distributed. Dividing it by a gamma efficiency gives a beta prime.
    """

    def __init__(self, n_obs, background, signal, background_error, efficiency_error):
        self.total_signal = mp.fsum(signal)
        self.shape = 1 / mpf(efficiency_error) ** 2 if efficiency_error else None
        coefficients = [ONE]
        for n, b, s, error in zip(n_obs, background, signal, background_error, strict=True):
            masses = _compute_background_masses(int(n), mpf(b), mpf(error))[::-1]
            share = s / self.total_signal
            factor = [mass * share**k / mp.factorial(k) for k, mass in enumerate(masses)]
            coefficients = np.convolve(np.array(coefficients, object), np.array(factor, object))
        weights = [value * mp.factorial(k) for k, value in enumerate(coefficients)]
        total = mp.fsum(weights)
        self.weights = {k: w / total for k, w in enumerate(weights) if w > 1e-30 * total}

    def compute_tails(self, strength):
        s = strength * self.total_signal
        if s == 0:
            return Tails(ZERO, ONE)
        tails = [
            beta_tails(k + 1, self.shape - 1, s / (s + self.shape))
            if self.shape
            else gamma_tails(k + 1, s)
            for k in self.weights
        ]
        return Tails(*(mp.fdot(self.weights.values(), side) for side in zip(*tails, strict=True)))

    def compute_density(self, strength):
        """Return the density, up to a constant factor."""
        s = max(strength * self.total_signal, mpf(1e-100))
        densities = [
            beta_pdf(k + 1, self.shape - 1, s / (s + self.shape)) / (s + self.shape) ** 2
            if self.shape
            else gamma_pdf(k + 1, s)
            for k in self.weights
        ]
        return mp.fdot(self.weights.values(), densities)

    def find_upper_limit(self, alpha, initial):
        return find_root(lambda mu: -log_ratio(self.compute_tails(mu).above, alpha), mpf(initial))


def compute_asymptotic_cls(strength, n_obs, background, signal, background_error, efficiency_error):
    """Return CLs, by minimising over every nuisance parameter at once (Cowan et al. 2011)."""
    auxiliary = np.r_[(background / background_error) ** 2, efficiency_error**-2]

    def compute_means(mu, factors):
        return np.r_[mu * factors[-1] * signal + factors[:-1] * background, factors * auxiliary]

    def fit(data, low, high):
        def compute_cost(point):
            return 2 * special.kl_div(data, compute_means(point[0], np.exp(point[1:]))).sum()

        start, bounds = np.r_[high, 0 * auxiliary], [(low, high), *[(-5, 5)] * auxiliary.size]
        return optimize.minimize(compute_cost, start, method="SLSQP", bounds=bounds, tol=1e-13)

    data = np.r_[n_obs, auxiliary]
    asimov = compute_means(0, np.exp(fit(data, 0, 0).x[1:]))
    q = fit(data, strength, strength).fun - fit(data, 0, strength).fun
    q_asimov = fit(asimov, strength, strength).fun
    z = np.sqrt(q) if q <= q_asimov else (q + q_asimov) / (2 * np.sqrt(q_asimov))
    return stats.norm.sf(z) / stats.norm.sf(z - np.sqrt(q_asimov))
