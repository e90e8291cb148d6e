"""The distribution and the likelihood penalty of a positive value with an error.

Methods that take `t` work on float arrays of t = ln(x / value). The others use mpmath.
"""

import math
from functools import lru_cache
from itertools import count

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy import special

from . import panels
from .distributions import (
    Tails,
    beta_tails,
    gamma_pdf,
    normal_tails,
    poisson_at_least_tails,
)
from .numerics import ONE, ZERO, integrate_panel, mp, mpf
from .profile import xlogy

MAX_COUNT_FOR_DIRECT_SUM = 40
_MIN_COMPLEMENT = 1e-6  # a smaller tail is integrated, and not taken as 1 minus the other


@lru_cache(16)
def create_error_model(name, value, error):
    if error == 0:
        return Constant(value, error)
    return {"gamma": Gamma, "lognormal": LogNormal, "gaussian": TruncatedNormal}[name](value, error)


def log_poisson_kernel(n, mean):
    """Return ln(P(n; mean) / P(n; n)) for a float array of means, without cancellation."""
    if n == 0:
        return -mean
    log_ratio = np.where(
        mean > n / 2, np.log1p(np.maximum(mean - n, -n / 2) / n), np.log(mean / n + 1e-300)
    )
    return n * log_ratio - (mean - n)


class ErrorModel:
    def __init__(self, value, error):
        self.value, self.error = mpf(value), mpf(error)
        self.relative_error = float(self.error / self.value) if value else math.inf

    def list_count_pmf(self, scale, n):
        """Return P(K = 0) to P(K = n), for a Poisson count K with the mean `scale` × x."""
        raise NotImplementedError

    def compute_at_least_tails(self, n):
        """Return P(K >= n) and its complement, for a Poisson count K with the mean x."""
        if n == 0:
            return Tails(ONE, ZERO)
        if n <= MAX_COUNT_FOR_DIRECT_SUM:
            tails = Tails.from_below(mp.fsum(self.list_count_pmf(ONE, int(n) - 1))).swap()
            if tails.below > _MIN_COMPLEMENT or self.value == 0:  # t is undefined for 0
                return tails
        if n > self.value:
            return Tails.from_below(self._integrate_tail(n, is_upper=True))
        return Tails.from_below(self._integrate_tail(n, is_upper=False)).swap()

    def _integrate_tail(self, n, is_upper):
        """P(K >= n) is P(G <= x), where G has the gamma distribution of shape n.

        The panels are located in double precision, and integrated in mpmath.
        """
        value, center = float(self.value), math.log(n / self.value)

        def compute_log_integrand(index, t):
            return log_poisson_kernel(float(n), value * np.exp(t)) + self.log_tail(t, is_upper)

        def compute_integrand(t):
            x = self.value * mp.exp(t)
            return x * gamma_pdf(n, x) * self.compute_tails(x)[is_upper]

        step = min(10 * self.relative_error, 1)
        edges = [min(center, 0) - 50, center, -step, 0, step, max(center, 0) + 6]
        _, starts, stops, _ = panels.find_panels(compute_log_integrand, edges, log_cutoff=40)
        return mp.fsum(
            integrate_panel(compute_integrand, mpf(start), mpf(stop) - start, 20)
            for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)
        )

    def find_log_range(self, log_cutoff):
        """Return a range of t outside which the density is below exp(-log_cutoff) of that at 0."""
        steps = self.relative_error * 1.2 ** np.arange(250)
        with np.errstate(over="ignore"):
            return [
                side * steps[np.argmax(self.log_density(side * steps) < -log_cutoff)]
                for side in (-1, 1)
            ]


class Constant(ErrorModel):
    def list_count_pmf(self, scale, n):
        mean = scale * self.value
        pmf = [mp.exp(-mean)]
        for k in range(1, n + 1):
            pmf.append(pmf[-1] * mean / k)
        return pmf

    def compute_at_least_tails(self, n):
        return poisson_at_least_tails(n, self.value)

    def divide_by_x(self):
        return self

    def compute_penalty(self, x):
        return ZERO

    def find_stationary_point(self, multiplier):
        return self.value


class Gamma(ErrorModel):
    def __init__(self, value, error):
        super().__init__(value, error)
        self.shape, self.scale = (self.value / self.error) ** 2, self.error**2 / self.value

    def list_count_pmf(self, scale, n):
        odds = scale * self.scale
        pmf, probability = [mp.exp(-self.shape * mp.log1p(odds))], odds / (1 + odds)
        for k in range(n):
            pmf.append(pmf[-1] * probability * (self.shape + k) / (k + 1))
        return pmf

    def compute_at_least_tails(self, n):
        return beta_tails(n, self.shape, self.scale / (1 + self.scale))

    def divide_by_x(self):
        """Return the distribution whose density is proportional to this one's divided by x."""
        return Gamma((self.shape - 1) * self.scale, mp.sqrt(self.shape - 1) * self.scale)

    def log_density(self, t):
        """Return the logarithm of the density of t, relative to that at 0."""
        small = np.clip(t, -0.1, 0.1)
        series = small**2 * np.polyval(1 / special.factorial(np.arange(12, 1, -1)), small)
        return -float(self.shape) * np.where(t == small, series, np.expm1(t) - t)

    def compute_penalty(self, x):
        """Return the term that the profile likelihood adds to -2 ln L."""
        mean = x / self.scale
        return 2 * (mean - self.shape + xlogy(self.shape, self.shape / mean))

    def find_stationary_point(self, multiplier):
        """Return the x that minimises penalty / 2 + multiplier × x."""
        denominator = 1 + multiplier * self.scale
        return self.value / denominator if denominator > 0 else mp.inf


class LogNormal(ErrorModel):
    def __init__(self, value, error):
        super().__init__(value, error)
        self.log_kappa = mp.log1p(self.error / self.value)

    def list_count_pmf(self, scale, n):
        """The trapezoid rule in θ, which converges geometrically for this integrand."""
        median, width = scale * self.value, self.log_kappa
        if median == 0:
            return [ONE] + [ZERO] * n
        # The integrand for the count k has its peak at θ = width × (k - mean).
        peak_means = [
            mp.lambertw(median * width**2 * mp.exp(k * width**2)).real / width**2 for k in (0, n)
        ]
        first_peak, last_peak = -width * peak_means[0], width * (n - peak_means[1])
        step = 0.45 / mp.sqrt(1 + width**2 * (max(peak_means[1], n) + 10))
        pmf = [ZERO] * (n + 1)
        for direction, indices in ((-1, count(0)), (1, count(1))):
            for index in indices:
                theta = first_peak + direction * index * step
                mean = median * mp.exp(width * theta)
                first_term = term = mp.exp(-theta * theta / 2 - mean)
                pmf[0] += term
                for k in range(1, n + 1):
                    term *= mean
                    pmf[k] += term
                if direction < 0 and first_term < 1e-26 * pmf[0]:
                    break
                if theta > last_peak and term < 1e-26 * pmf[n]:
                    break
        norm = step / mp.sqrt(2 * mp.pi)
        return [total * norm / mp.factorial(k) for k, total in enumerate(pmf)]

    def compute_tails(self, x):
        return normal_tails(mp.log(x / self.value) / self.log_kappa)

    def log_tail(self, t, is_upper):
        return special.log_ndtr((-t if is_upper else t) / float(self.log_kappa))

    def divide_by_x(self):
        factor = mp.exp(-(self.log_kappa**2))
        return LogNormal(self.value * factor, self.error * factor)

    def log_density(self, t):
        return -((t / float(self.log_kappa)) ** 2) / 2

    def compute_penalty(self, x):
        return (mp.log(x / self.value) / self.log_kappa) ** 2

    def find_stationary_point(self, multiplier):
        """Return the local minimum with x <= e × value, or that bound if there is none."""
        argument = multiplier * self.log_kappa**2 * self.value
        return self.value * mp.exp(-mp.lambertw(argument).real if argument > -1 / mp.e else ONE)

    def compute_multiplier(self, x):
        """Return the multiplier for which x is a stationary point."""
        return -mp.log(x / self.value) / (self.log_kappa**2 * x)


class TruncatedNormal(ErrorModel):
    def list_count_pmf(self, scale, n):
        """The factor exp(-mean) shifts the normal distribution, whose partial moments recur."""
        if scale == 0:
            return [ONE] + [ZERO] * n
        # For a negative shifted mean the recurrence cancels, by z² or less in each step.
        z_magnitude = max(mp.mag(scale * self.error), 0) + 1
        with mp.extraprec(2 * (n + 2) * z_magnitude):
            mean, std = scale * self.value, scale * self.error
            shifted_mean = mean - std**2
            z = shifted_mean / std
            moments = [mp.ncdf(z), shifted_mean * mp.ncdf(z) + std * mp.npdf(z)]
            for k in range(1, n):
                moments.append(shifted_mean * moments[k] + k * std**2 * moments[k - 1])
            factor = mp.exp(std**2 / 2 - mean) / mp.ncdf(mean / std)
            return [factor * moments[k] / mp.factorial(k) for k in range(n + 1)]

    def compute_tails(self, x):
        at_zero = normal_tails(-self.value / self.error)
        at_x = normal_tails((x - self.value) / self.error)
        return Tails(at_x.subtract(at_zero) / at_zero.above, at_x.above / at_zero.above)

    def log_tail(self, t, is_upper):
        """Return the logarithm of a tail, up to a constant."""
        z, z_at_zero = np.expm1(t) / self.relative_error, -1 / self.relative_error
        if is_upper:
            return special.log_ndtr(-z)
        difference = np.minimum(special.log_ndtr(z_at_zero) - special.log_ndtr(z), -1e-300)
        wide = special.log_ndtr(z) + np.log(-np.expm1(difference))
        width = np.exp(t) / self.relative_error
        nodes, weights = leggauss(8)
        exponents = -((z_at_zero + width[..., None] * (nodes + 1) / 2) ** 2) / 2
        narrow = special.logsumexp(exponents, -1, weights) + np.log(width / math.sqrt(8 * math.pi))
        return np.where(width * (width - z_at_zero) < 1, narrow, wide)

    def log_density(self, t):
        return t - (np.expm1(t) / self.relative_error) ** 2 / 2

    def compute_penalty(self, x):
        return ((x - self.value) / self.error) ** 2

    def find_stationary_point(self, multiplier):
        return max(self.value - multiplier * self.error**2, ZERO)
