"""Limits for one count over a known background.

Each is a function of (n, b, confidence, initial), where `initial` is a starting value or None.
"""

from . import feldman_cousins, profile
from .distributions import (
    Tails,
    estimate_gamma_quantile,
    gamma_mass,
    gamma_pdf,
    gamma_quantile,
    gamma_tails,
    poisson_at_least_tails,
    poisson_at_most_tails,
    poisson_pmf,
)
from .numerics import (
    HALF,
    ONE,
    ZERO,
    find_root,
    log_ratio,
    mp,
    mpf,
)


class Posterior:
    """The source mean's posterior: a gamma distribution in s + b, truncated at s = 0."""

    def __init__(self, n_obs, background=0, prior="flat"):
        self.shape = mpf(n_obs) + {"flat": ONE, "jeffreys": HALF}[prior]
        self.b = mpf(background)
        self.norm = gamma_tails(self.shape, self.b).above

    @property
    def mean(self):
        boundary_term = self.b * self.pdf(0) if self.b else ZERO
        return self.shape - self.b + boundary_term

    @property
    def mode(self):
        return max(self.shape - 1 - self.b, ZERO)

    def pdf(self, s):
        return gamma_pdf(self.shape, self.b + s) / self.norm if s >= 0 else ZERO

    def cdf(self, s):
        return gamma_mass(self.shape, self.b, mpf(s)) / self.norm if s > 0 else ZERO

    def sf(self, s):
        return gamma_tails(self.shape, self.b + s).above / self.norm

    def quantile(self, q, initial=None):
        return self.find_quantile(Tails.from_below(mpf(q)), initial)

    def find_quantile(self, target, initial=None):
        """Return the s at which the posterior has the tails `target`."""
        if min(target) == 0:
            return mp.inf if target.below else ZERO
        start = initial or max(estimate_gamma_quantile(self.shape, target) - self.b, 1)
        if target.below < target.above:
            return find_root(lambda s: log_ratio(self.cdf(s), target.below), start)
        return find_root(lambda s: -log_ratio(self.sf(s), target.above), start)


def _add_background(initial, b):
    return None if initial is None else initial + b


def _classical_lower(n, b, confidence, initial):
    target = confidence.one_sided.swap()
    if poisson_at_least_tails(n, b).below >= target.below:
        return ZERO
    return gamma_quantile(n, target, _add_background(initial, b)) - b


def _classical_upper(n, b, confidence, initial):
    return gamma_quantile(n + 1, confidence.one_sided, _add_background(initial, b)) - b


def _cls_upper(n, b, confidence, initial):
    target = confidence.one_sided.above * poisson_at_most_tails(n, b).below
    start = initial or max(estimate_gamma_quantile(n + 1, confidence.one_sided) - b, 1)
    return find_root(lambda s: -log_ratio(poisson_at_most_tails(n, s + b).below, target), start)


def _gehrels_lower(n, b, confidence, initial):
    if n == 0:
        return ZERO
    return max(n * (1 - 1 / (9 * n) - confidence.sigma / (3 * mp.sqrt(n))) ** 3 - b, ZERO)


def _gehrels_upper(n, b, confidence, initial):
    return n + (confidence.sigma**2 + 3) / 4 + confidence.sigma * mp.sqrt(n + 0.75) - b


def _make_credible_limits(prior):
    return (
        lambda n, b, c, initial: Posterior(n, b, prior).find_quantile(c.one_sided.swap(), initial),
        lambda n, b, c, initial: Posterior(n, b, prior).find_quantile(c.one_sided, initial),
    )


def _mid_p_lower(n, b, confidence, initial):
    def compute_residual(mean):
        tail = poisson_at_least_tails(n + 1, mean).below + poisson_pmf(n, mean) / 2
        return log_ratio(tail, confidence.one_sided.above)

    if n == 0 or compute_residual(b) >= 0:
        return ZERO
    return find_root(compute_residual, _add_background(initial, b) or n) - b


def _mid_p_upper(n, b, confidence, initial):
    if n == 0:  # exp(-mean) / 2 = alpha
        return -confidence.two_sided.swap().log_below() - b

    def compute_residual(mean):
        tail = poisson_at_most_tails(n - 1, mean).below + poisson_pmf(n, mean) / 2
        return -log_ratio(tail, confidence.one_sided.above)

    return (
        find_root(
            compute_residual,
            _add_background(initial, b) or estimate_gamma_quantile(n, confidence.one_sided),
        )
        - b
    )


def _make_profile_limit(side):
    def find_limit(n, b, confidence, initial):
        best_fit = max(mp.fsub(n, b, exact=True), ZERO)
        return profile.find_limit(
            lambda s: profile.xlogy(n, s + b) - s, best_fit, confidence.sigma, side
        )

    return find_limit


def _kbn_interval(n, b, confidence, initial):
    """The shortest interval has equal densities at its ends, unless it starts at s = 0."""
    posterior, target = Posterior(n, b), confidence.two_sided
    if target.below == 0:
        return posterior.mode, posterior.mode
    one_sided_limit = posterior.find_quantile(target, initial)
    if n <= b or (
        b and n * mp.log1p(one_sided_limit / b) <= one_sided_limit
    ):  # the density there is at most that at 0
        return ZERO, one_sided_limit

    def find_start(width):
        """The x for which x^n exp(-x) is the same at x + width, clipped to x >= b."""
        return max(width / mp.expm1(width / n), b)

    def compute_residual(width):
        x = find_start(width)
        if target.below < target.above:
            return log_ratio(gamma_mass(n + 1, x, width) / posterior.norm, target.below)
        return -log_ratio(posterior.cdf(x - b) + posterior.sf(x - b + width), target.above)

    width = find_root(compute_residual, 2 * confidence.sigma * mp.sqrt(n))
    return find_start(width) - b, find_start(width) - b + width


LIMITS = {
    "cls": (_classical_lower, _cls_upper),
    "classical": (_classical_lower, _classical_upper),
    "gehrels": (_gehrels_lower, _gehrels_upper),
    "bayes": _make_credible_limits("flat"),
    "jeffreys": _make_credible_limits("jeffreys"),
    "mid-p": (_mid_p_lower, _mid_p_upper),
    "profile": (_make_profile_limit(-1), _make_profile_limit(1)),
    "kbn": (
        lambda n, b, c, initial: _kbn_interval(n, b, c, None)[0],
        lambda n, b, c, initial: _kbn_interval(n, b, c, initial)[1],
    ),
    "feldman-cousins": (feldman_cousins.lower_limit, feldman_cousins.upper_limit),
}
