"""Both tails of the normal, gamma, Poisson and beta distributions, each to about 25 digits.

Far tails are continued fractions. These converge slowly near the mean of a narrow distribution, so
there the density is integrated inward from 5 standard deviations. The kernels use neither method.
"""

from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from .numerics import (
    HALF,
    ONE,
    ZERO,
    evaluate_continued_fraction,
    find_root,
    integrate_panel,
    log_ratio,
    mp,
    mpf,
)

_MIN_SHAPE_FOR_QUADRATURE = 100  # below it, the continued fraction is fast at the mean too


class Tails(NamedTuple):
    """A probability and its complement, neither of which has lost digits to the other."""

    below: Any
    above: Any

    @classmethod
    def from_below(cls, below):
        return cls(below, 1 - below)

    def swap(self):
        return Tails(self.above, self.below)

    def log_below(self):
        return mp.log(self.below) if self.below < HALF else mp.log1p(-self.above)

    def subtract(self, other):
        """The mass between two points, from the smaller tails."""
        return self.below - other.below if other.below < HALF else other.above - self.above

    def compute_residual(self, target):
        """A number that has the sign of `below - target.below`, and is near linear in the tails."""
        if target.below < target.above:
            return log_ratio(self.below, target.below)
        return -log_ratio(self.above, target.above)


def normal_tails(z):
    """The standard normal distribution's tails at z."""
    x = abs(z)
    if x > 1e15:  # mpmath's erfc overflows further out, and Mills' ratio is 1 / x to 30 digits
        smaller_tail = mp.npdf(x) / x if mp.isfinite(x) else ZERO
    else:
        smaller_tail = mp.erfc(x / mp.sqrt(2)) / 2
    return Tails(smaller_tail, 1 - smaller_tail) if z < 0 else Tails(1 - smaller_tail, smaller_tail)


def folded_normal_tails(z):
    """The mass within and beyond ±z."""
    beyond = 2 * normal_tails(abs(z)).above
    return Tails(mp.erf(abs(z) / mp.sqrt(2)) if beyond > HALF else 1 - beyond, beyond)


def normal_quantile(tails):
    """The z that has these tails."""
    smaller_tail = min(tails)
    if smaller_tail == HALF:
        return ZERO
    z = mp.sqrt(-2 * mp.log(2 * smaller_tail))
    if z < 1e14:  # further out, that is already right to 26 digits
        z = find_root(lambda x: -log_ratio(normal_tails(x).above, smaller_tail), z)
    return z if tails.above < tails.below else -z


def folded_normal_quantile(tails):
    """The z that has these masses within and beyond ±z."""
    if tails.below < 1e-15:
        return tails.below * mp.sqrt(mp.pi / 2)
    return normal_quantile(Tails.from_below(tails.above / 2).swap())


@lru_cache(256)
def _log_gamma(a):
    return mp.loggamma(a)


def gamma_pdf(a, x):
    if x == 0:
        return ZERO if a > 1 else ONE if a == 1 else mp.inf
    return mp.exp((a - 1) * mp.log(x) - x - _log_gamma(a))


@lru_cache(256)
def gamma_tails(a, x):
    """The regularised incomplete gamma functions P(a, x) and Q(a, x)."""
    a, x = mpf(a), mpf(x)
    if a == 0 or mp.isinf(x):
        return Tails(ONE, ZERO)
    if x == 0:
        return Tails(ZERO, ONE)
    half_width = 5 * mp.sqrt(a)
    if a > _MIN_SHAPE_FOR_QUADRATURE and abs(x - a) < 0.99 * half_width:
        anchor = a - half_width if x < a else a + half_width
        return _shift_mass(
            gamma_tails(a, anchor), integrate_panel(lambda t: gamma_pdf(a, t), anchor, x - anchor)
        )
    prefactor, gap = x * gamma_pdf(a, x), x - a
    if gap < 1:  # Cuyt et al. 2008, Handbook of Continued Fractions, section 12.6
        terms = ((k * x if k else prefactor, k - gap) for k in count())
        return Tails.from_below(evaluate_continued_fraction(terms))
    terms = ((k * (a - k) if k else prefactor, gap + (2 * k + 1)) for k in count())  # Legendre's
    return Tails.from_below(evaluate_continued_fraction(terms)).swap()


def _shift_mass(tails, mass):
    return Tails(tails.below + mass, tails.above - mass)


def gamma_mass(a, start, width):
    """The gamma distribution's mass from `start` to `start + width`, without cancellation."""
    start_tails = gamma_tails(a, start)
    mass = gamma_tails(a, start + width).subtract(start_tails)
    if mass < 1e-3 * min(start_tails):
        return integrate_panel(lambda t: gamma_pdf(a, t), start, width, 6)
    return mass


def gamma_quantile(a, target, initial=None):
    """The x at which the gamma distribution has the tails `target`."""
    if a == 0 or target.below == 0:
        return ZERO
    if target.above == 0:
        return mp.inf
    start = initial if initial and initial > 0 else estimate_gamma_quantile(a, target)
    return find_root(lambda x: gamma_tails(a, x).compute_residual(target), start)


def estimate_gamma_quantile(a, target):
    """Return a starting value for the root finder."""
    z = mp.sqrt(-2 * mp.log(2 * min(*target, HALF)))
    return a + z * mp.sqrt(a) if target.above < target.below else a * mp.exp(-z / mp.sqrt(a))


def poisson_pmf(n, mean):
    return gamma_pdf(n + 1, mean)


def poisson_at_most_tails(n, mean):
    """P(N <= n) and its complement."""
    return gamma_tails(n + 1, mean).swap()


def poisson_at_least_tails(n, mean):
    """P(N >= n) and its complement."""
    return gamma_tails(n, mean)


def beta_pdf(a, b, t):
    log_norm = _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    return mp.exp(log_norm + (a - 1) * mp.log(t) + (b - 1) * mp.log(1 - t))


@lru_cache(256)
def beta_tails(a, b, t):
    """The regularised incomplete beta function I_t(a, b) and its complement, for 0 < t < 1."""
    a, b = mpf(a), mpf(b)
    if a == 0:
        return Tails(ONE, ZERO)
    mean = a / (a + b)
    half_width = 5 * mp.sqrt(mean * (1 - mean) / (a + b))
    if min(a, b) > _MIN_SHAPE_FOR_QUADRATURE and abs(t - mean) < 0.99 * half_width:
        anchor = mean - half_width if t < mean else mean + half_width
        gap = integrate_panel(lambda x: beta_pdf(a, b, x), anchor, t - anchor)
        return _shift_mass(beta_tails(a, b, anchor), gap)
    if t < (a + 1) / (a + b + 2):
        return Tails.from_below(evaluate_continued_fraction(_generate_beta_terms(a, b, t)))
    return Tails.from_below(evaluate_continued_fraction(_generate_beta_terms(b, a, 1 - t))).swap()


def _generate_beta_terms(a, b, t):
    """DLMF 8.17.22 and 8.17.23."""
    yield t * (1 - t) * beta_pdf(a, b, t) / a, ONE
    for m in count():
        yield -(a + m) * (a + b + m) * t / ((a + 2 * m) * (a + 2 * m + 1)), ONE
        yield (m + 1) * (b - m - 1) * t / ((a + 2 * m + 1) * (a + 2 * m + 2)), ONE
