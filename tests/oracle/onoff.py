"""The family `onoff`: a count whose background is measured in an off region."""

import math
from functools import lru_cache

from . import bounds, profile
from .distributions import (
    Tails,
    beta_pdf,
    beta_tails,
    normal_quantile,
    normal_tails,
    poisson_at_least_tails,
    poisson_pmf,
)
from .numerics import ZERO, find_first_integer, find_root, log_ratio, mp, mpf
from .profile import xlogy
from .sampling import Variant

_RELATIVE_TRUNCATION = mpf("1e-24")  # of the probability that a root finder solves for
_TIE_TOLERANCE = mpf("1e-24")  # at ratio = 1 a tail can be exactly 0.5, up to rounding
_TINY = mpf("1e-1000")  # replaces a density whose every term was truncated

# The oracle sums about 25 √s terms for each evaluation, and `kbn` takes hundreds of those.
_MAX_COUNT_FOR_KBN = 1e4
_MAX_PLANNED_BACKGROUND = 1e6  # so that the threshold, at 37σ, is within the domain of n_on


def _profile_log_likelihood(n_on, n_off, ratio, s):
    """Return ln L maximised over the background, up to a constant."""
    # The on region's background x solves n_on / (s + x) + n_off / x = c.
    c = 1 + 1 / ratio
    linear = n_on + n_off - c * s
    radical = mp.sqrt(linear**2 + 4 * c * n_off * s)
    x = (linear + radical) / (2 * c) if linear >= 0 else 2 * n_off * s / (radical - linear)
    return xlogy(n_on, s + x) + xlogy(n_off, x) - s - c * x


def _find_profile_limit(n_on, n_off, ratio, confidence, side):
    best_fit = max(mp.fsub(n_on, ratio * n_off, exact=True), ZERO)
    return profile.find_limit(
        lambda s: _profile_log_likelihood(n_on, n_off, ratio, s), best_fit, confidence.sigma, side
    )


def _li_ma_significance(n_on, n_off, ratio):
    """Li & Ma 1983, eq. 17, with the sign of the excess."""
    if n_on + n_off == 0:
        return ZERO
    with mp.extradps(40):
        off_mean = (n_on + n_off) / (1 + ratio)
        half_ts = xlogy(n_on, n_on / (ratio * off_mean)) + xlogy(n_off, n_off / off_mean)
        return mp.sign(n_on - ratio * n_off) * mp.sqrt(2 * abs(half_ts))


def compute_exact_test_tails(n_on, n_off, ratio):
    """Return the binomial p-value and its complement. It is also P̄(N >= n_on; 0)."""
    return beta_tails(n_on, n_off + 1, ratio / (1 + ratio))


def p_value(n_on, n_off, ratio, method):
    if method == "li-ma":
        return normal_tails(_li_ma_significance(n_on, n_off, ratio)).above
    return compute_exact_test_tails(n_on, n_off, ratio).below


def significance(n_on, n_off, ratio, method):
    if method == "li-ma":
        return _li_ma_significance(n_on, n_off, ratio)
    return normal_quantile(compute_exact_test_tails(n_on, n_off, ratio).swap())


class _Posterior:
    """The source mean's posterior, with flat priors on it and on the background.

    Integrating out the background leaves a negative binomial number K of background counts in the
    on region. With I ~ Poisson(s), the mass above s is P(I + K <= n) / P(K <= n). Both tails are
    sums over I of positive terms, truncated where they are negligible against `target`.
    """

    def __init__(self, n_on, n_off, ratio, target):
        self.n, self.n_off, self.t = int(n_on), n_off, ratio / (1 + ratio)
        self.min_probability = target * _RELATIVE_TRUNCATION

    def _background_tails(self, k):
        """P(K <= k) and its complement."""
        return beta_tails(k + 1, self.n_off + 1, self.t).swap()

    def _background_pmf(self, k):
        return beta_pdf(k + 1, self.n_off + 1, self.t) * (1 - self.t) / (k + self.n_off + 1)

    def _find_source_range(self, s):
        low = find_first_integer(
            lambda i: i >= int(s) or poisson_pmf(i, s) > self.min_probability, s
        )
        high = find_first_integer(lambda i: poisson_pmf(i, s) < self.min_probability, s, int(s) + 1)
        return low, min(high, self.n)

    def pdf(self, s):
        """P(I + K = n) / P(K <= n)."""
        low, high = self._find_source_range(s) if s else (0, 0)
        total, term = ZERO, poisson_pmf(high, s) * self._background_pmf(self.n - high)
        for i in range(high, low - 1, -1):
            total += term
            k = self.n - i + 1
            term *= i and i / s * self.t * (self.n_off + k) / k
        return total / self._background_tails(self.n).below

    def sf(self, s):
        low, high = self._find_source_range(s)
        total, source_pmf = ZERO, poisson_pmf(high, s)
        background_cdf = self._background_tails(self.n - high).below
        background_pmf = self._background_pmf(self.n - high)
        for i in range(high, low - 1, -1):
            total += source_pmf * background_cdf
            k = self.n - i + 1
            source_pmf *= i / s
            background_pmf *= self.t * (self.n_off + k) / k
            background_cdf += background_pmf
        return total / self._background_tails(self.n).below

    def cdf(self, s):
        low, high = self._find_source_range(s)
        total, norm = ZERO, self._background_tails(self.n)
        if low <= high:
            source_pmf, background_pmf = poisson_pmf(low, s), self._background_pmf(self.n - low)
            excess_mass = norm.subtract(self._background_tails(self.n - low))  # P(n - I < K <= n)
            for i in range(low, high + 1):
                total += source_pmf * excess_mass
                excess_mass += background_pmf
                if k := self.n - i:
                    source_pmf *= s / (i + 1)
                    background_pmf *= k / (self.t * (self.n_off + k))
        return total / norm.below + poisson_at_least_tails(self.n + 1, s).below


def _find_posterior_quantile(n_on, n_off, ratio, target, initial):
    posterior = _Posterior(n_on, n_off, ratio, min(target))
    start = initial or max(n_on - ratio * n_off, 1)
    if target.below < target.above:
        return find_root(lambda s: log_ratio(posterior.cdf(s), target.below), start)
    return find_root(lambda s: -log_ratio(posterior.sf(s), target.above), start)


def _find_mean_for_tail(n_on, n_off, ratio, target, initial):
    """Solve P̄(N >= n_on; s) = `target.below`, or return 0 if s = 0 reaches that.

    P̄(N < n; s) is P̄(N < n; 0) times the mass above s of the posterior for n - 1 counts.
    """
    at_zero = compute_exact_test_tails(n_on, n_off, ratio)
    if (remaining := target.subtract(at_zero)) <= 0:
        return ZERO
    quantile = Tails(remaining / at_zero.above, target.above / at_zero.above)
    return _find_posterior_quantile(n_on - 1, n_off, ratio, quantile, initial)


@lru_cache(1)
def _find_shortest_interval(n_on, n_off, ratio, confidence):
    """The posterior is log-concave, so the ends have equal densities unless the lower is 0."""
    target = confidence.two_sided
    posterior = _Posterior(n_on, n_off, ratio, min(target))
    estimates = [_find_profile_limit(n_on, n_off, ratio, confidence, side) for side in (-1, 1)]
    one_sided_limit = _find_posterior_quantile(n_on, n_off, ratio, target, estimates[1])
    if posterior.pdf(ZERO) >= posterior.pdf(one_sided_limit):
        return ZERO, one_sided_limit
    lower = estimates[0]

    def compute_residual(width):
        nonlocal lower
        if posterior.pdf(ZERO) >= posterior.pdf(width):
            lower = ZERO
        else:
            lower = find_root(
                lambda s: log_ratio(posterior.pdf(s), posterior.pdf(s + width) or _TINY),
                lower or width / 10,
            )
        return -log_ratio(
            (lower and posterior.cdf(lower)) + posterior.sf(lower + width), target.above
        )

    width = find_root(compute_residual, estimates[1] - estimates[0])
    compute_residual(width)
    return lower, lower + width


def lower_limit(n_on, n_off, ratio, confidence, method, initial=None):
    if method == "kbn":
        return _find_shortest_interval(n_on, n_off, ratio, confidence)[0]
    if method == "profile":
        return _find_profile_limit(n_on, n_off, ratio, confidence, -1)
    solve = {"cls": _find_mean_for_tail, "bayes": _find_posterior_quantile}[method]
    return solve(n_on, n_off, ratio, confidence.one_sided.swap(), initial)


def upper_limit(n_on, n_off, ratio, confidence, method, initial=None):
    if method == "kbn":
        return _find_shortest_interval(n_on, n_off, ratio, confidence)[1]
    if method == "profile":
        return _find_profile_limit(n_on, n_off, ratio, confidence, 1)
    return _find_posterior_quantile(n_on, n_off, ratio, confidence.one_sided, initial)


def detection_threshold(n_off, ratio, confidence, method, tie_offset=0):
    """`tie_offset` is a relative change in the largest p-value that is a detection."""
    alpha = confidence.one_sided.above * (1 + _TIE_TOLERANCE + tie_offset)
    start = ratio * n_off + confidence.sigma * mp.sqrt(ratio * (1 + ratio) * (n_off + 1))
    return mpf(find_first_integer(lambda n: p_value(mpf(n), n_off, ratio, method) <= alpha, start))


def detection_limit(n_off, ratio, power, confidence, method="exact", initial=None):
    threshold = detection_threshold(n_off, ratio, confidence, method)
    return _find_mean_for_tail(threshold, n_off, ratio, Tails.from_below(power), initial)


def required_excess(n_off, ratio, confidence, initial=None):
    if confidence.sigma == 0:
        return ZERO

    def compute_residual(excess):
        n_on = mp.fadd(ratio * n_off, excess, exact=True)
        return log_ratio(_li_ma_significance(n_on, n_off, ratio), confidence.sigma)

    with mp.extraprec(max(0, -2 * mp.mag(confidence.sigma))):
        return find_root(compute_residual, initial or confidence.sigma)


def expected_upper_limit(n_off, ratio, quantile, confidence, method, initial=None):
    target = Tails.from_below(quantile)

    def reaches_quantile(n):
        return (
            compute_exact_test_tails(n + 1, n_off, ratio).swap().compute_residual(target)
            >= -_TIE_TOLERANCE
        )

    n_on = find_first_integer(reaches_quantile, ratio * n_off)
    return upper_limit(mpf(n_on), n_off, ratio, confidence, method, initial)


def list_variants(function, method):
    if method == "kbn":
        return [Variant(weight=3 if "n_on" in function.get_domains() else 1)]
    is_slow = function.name in ("onoff.detection_limit", "onoff.expected_upper_limit")
    return [Variant(weight=4 if is_slow else 20)]


def _draw_off_measurement(sampler, max_background):
    ratio = sampler.draw_one_of(
        lambda: sampler.choice((1, 0.2, 1e-12)),
        lambda: sampler.draw_log_uniform(0.01, 2),
        lambda: sampler.draw_log_uniform(1e-12, 100),
    )
    background = sampler.draw_mean(sampler.draw_count(max_background), maximum=max_background)
    n_off = min(sampler.draw_one_of(background / ratio, sampler.randrange(30)), 1e12)
    return {"n_off": sampler.draw_one_of(n_off, round(n_off)), "ratio": ratio}


def draw_arguments(sampler, context):
    sigma, domains = context.sigma, context.domains
    if "n_on" not in domains:
        max_background = 300 if context.method == "kbn" else _MAX_PLANNED_BACKGROUND
        probabilities = {
            k: sampler.draw_probability() for k in ("power", "quantile") if k in domains
        }
        return _draw_off_measurement(sampler, max_background) | probabilities
    max_count = _MAX_COUNT_FOR_KBN if context.method == "kbn" else domains["n_on"].high
    n_on = sampler.draw_count(max_count, sigma)
    ratio = sampler.draw_one_of(
        lambda: sampler.choice((1, 0.2, 1e-12, 1e12)),
        lambda: sampler.draw_log_uniform(0.01, 2),
        lambda: sampler.draw_log_uniform(1e-3, 1e3),
        lambda: sampler.draw_log_uniform(1e-12, 1e12),
    )
    scaled_mean = sampler.draw_mean(n_on, sigma) / ratio
    null_draw = abs(n_on + sampler.gauss(0, 3) * math.sqrt(n_on * (1 + ratio))) / ratio
    n_off = min(sampler.draw_one_of(scaled_mean, scaled_mean, null_draw, sampler.draw_count), 1e12)
    return {"n_on": n_on, "n_off": sampler.draw_one_of(n_off, round(n_off)), "ratio": ratio}


def compute_bound(output, exact, keywords):
    if output == "detection_threshold":
        return bounds.COUNT_BOUND
    if output == "significance":
        return bounds.compute_significance_bound(exact)
    if output == "p_value":
        return bounds.compute_relative_bound(exact)
    background = keywords["ratio"] * keywords["n_off"]
    return bounds.compute_count_limit_bound(
        output, exact, keywords.get("n_on"), background, keywords.get("method")
    )


def compute_tie_width(output, keywords):
    return bounds.RELATIVE_TOLERANCE if output == "detection_threshold" else 0
