"""The family `binomial`: the probability behind x successes in n trials.

Each method is defined by its one-sided p-value, or by its lower limit. The upper limit is one minus
the lower limit of the failures. Limits are handled as odds, which keep their digits at both ends.
"""

import math
from functools import lru_cache

import numpy as np

from . import bounds
from .distributions import Tails, beta_tails
from .numerics import HALF, ONE, ZERO, find_first_integer, find_root, log_ratio, mp, mpf
from .profile import xlogy
from .sampling import Variant

BELT_METHODS = ("blaker", "feldman-cousins")

_OUTER_SWAP_COUNT = 3  # rank swaps beyond a belt's end at which rejection is verified
_TIE_WIDTH = 1e-15  # A p-value that equals α at a swap is accepted.
_CENTRE_TOLERANCE = 2e-15  # Agresti–Coull's lower end is a difference, which can cancel to 0


def _compute_beta_tails(a, b, odds):
    """Return the beta distribution's tails, evaluated on the side that keeps the digits."""
    if b == 0:
        return Tails(ZERO, ONE)
    if odds > 1:
        return beta_tails(b, a, 1 / (1 + odds)).swap()
    return beta_tails(a, b, odds / (1 + odds))


def compute_at_least_tails(x, n, odds):
    """Return P(X >= x) and its complement."""
    return _compute_beta_tails(x, n - x + 1, odds) if x > 0 else Tails(ONE, ZERO)


def compute_one_sided_tails(x, n, odds, method):
    """Return the p-value whose root is the lower limit, and its complement."""
    if method == "clopper-pearson":
        return compute_at_least_tails(x, n, odds)
    if method == "mid-p":
        tails = compute_at_least_tails(x, n, odds), compute_at_least_tails(x + 1, n, odds)
        return Tails(*((first + second) / 2 for first, second in zip(*tails, strict=True)))
    prior = {"jeffreys": HALF, "bayes": ONE}[method]
    return _compute_beta_tails(x + prior, n - x + prior, odds)


def compute_normal_lower_odds(x, n, z, method):
    """Return the odds at the lower limit of `wilson` or `agresti-coull`."""
    with mp.extradps(500):  # z can be 1e-200, and then 1 - p is of order z²
        centre = (x + z**2 / 2) / (n + z**2)
        if method == "wilson":
            p = centre - z * mp.sqrt(x * (n - x) / n + z**2 / 4) / (n + z**2)
        else:
            p = max(centre - z * mp.sqrt(centre * (1 - centre) / (n + z**2)), ZERO)
        return p / (1 - p) if p < 1 else mp.inf


class Belt:
    """The two-sided p-value of x, at probabilities below x / n.

    It sums the counts that do not outrank x: those from x up, and those up to some k. Each k joins
    at the odds of its rank swap with x. Between swaps the p-value is one minus the mass of a range
    of counts, so it has no interior maximum.
    """

    def __init__(self, x, n, method):
        self.x, self.n, self.method = x, n, method
        self.find_swap = lru_cache(self._find_swap)

    def _compute_best_log_likelihood(self, k):
        return xlogy(k, k / self.n) + xlogy(self.n - k, 1 - k / self.n)

    def _find_swap(self, k):
        if k < 0:
            return ZERO
        difference = self._compute_best_log_likelihood(self.x)
        difference -= self._compute_best_log_likelihood(mpf(k))
        odds = mp.exp(difference / (self.x - k))  # where the likelihood ratios are equal
        if self.method == "feldman-cousins":
            return odds
        return find_root(lambda r: log_ratio(*self._compute_tails(k, r)), odds)

    def _compute_tails(self, k, odds):
        """Return P(X >= x) and P(X <= k)."""
        at_least = compute_at_least_tails(self.x, self.n, odds)
        return at_least.below, compute_at_least_tails(k + 1, self.n, odds).above

    def _compute_p_value_at_swap(self, k):
        if k >= self.x - 1:
            return ONE
        return sum(self._compute_tails(k, self.find_swap(k))) if k >= 0 else ZERO

    def _estimate_count(self, odds):
        """Return the count that is as far below the mean as x is above it."""
        return min(2 * self.n * odds / (1 + odds) - self.x, self.x - 1)

    def find_lower_odds(self, alpha, initial):
        """Return the least odds whose p-value exceeds `alpha`."""
        k = find_first_integer(
            lambda k: (
                k >= self.x - 1 or self._compute_p_value_at_swap(k) > alpha * (1 - _TIE_WIDTH)
            ),
            self._estimate_count(initial) if initial else self.x - 1,
        )
        for outer in range(max(k - 1 - _OUTER_SWAP_COUNT, 0), k - 1):
            if self._compute_p_value_at_swap(outer) > alpha:
                raise ArithmeticError(f"The belt accepts x at the outer swap {outer}.")
        swap = self.find_swap(k)

        def compute_residual(odds):
            return log_ratio(sum(self._compute_tails(k - 1, odds)), alpha)

        if compute_residual(swap) <= 0:
            return swap
        return find_root(compute_residual, initial or swap / 2, self.find_swap(k - 1), swap)

    def compute_hull_p_value(self, odds):
        """Return the largest p-value at or below these odds."""
        k = find_first_integer(
            lambda k: k >= self.x or self.find_swap(k) > odds, self._estimate_count(odds)
        )
        if k >= self.x:
            return ONE
        return max(sum(self._compute_tails(k - 1, odds)), self._compute_p_value_at_swap(k - 1))


def find_lower_odds(x, n, confidence, method, initial=None):
    """Return the odds at the lower limit. `initial` estimates them."""
    if x == 0:
        return ZERO
    if method in ("wilson", "agresti-coull"):
        return compute_normal_lower_odds(x, n, confidence.sigma, method)
    if method in BELT_METHODS:
        return Belt(x, n, method).find_lower_odds(confidence.two_sided.above, initial)
    target = confidence.one_sided.swap()
    if method == "mid-p" and x == n:  # half of p^n, which is at most 1/2
        log_p = mp.log1p(-confidence.two_sided.below) if target.below > 0.1 else None
        exponent = -(mp.log(2 * target.below) if log_p is None else log_p) / n
        return 1 / mp.expm1(exponent) if exponent else mp.inf
    return find_root(
        lambda odds: compute_one_sided_tails(x, n, odds, method).compute_residual(target),
        initial or x / (n - x + 1),
    )


def _estimate_odds(first, second):
    return first / second if first > 0 and second > 0 else None


def lower_limit(successes, trials, confidence, method, initial=None):
    start = initial and _estimate_odds(initial, 1 - initial)
    odds = find_lower_odds(successes, trials, confidence, method, start)
    return 1 / (1 + 1 / odds) if odds else ZERO


def upper_limit(successes, trials, confidence, method, initial=None):
    start = initial and _estimate_odds(1 - initial, initial)
    return 1 / (1 + find_lower_odds(trials - successes, trials, confidence, method, start))


def _is_excluded(x, n, odds, confidence, method):
    """Return whether the lower limit is above these odds."""
    if x == 0 or mp.isinf(odds):
        return False
    if method in ("wilson", "agresti-coull"):
        return compute_normal_lower_odds(x, n, confidence.sigma, method) > odds
    if odds == 0:
        return True
    if method in BELT_METHODS:
        p_value = Belt(x, n, method).compute_hull_p_value(odds)
        return p_value < confidence.two_sided.above
    tails = compute_one_sided_tails(x, n, odds, method)
    return tails.compute_residual(confidence.one_sided.swap()) < 0


def coverage(probability, trials, confidence, method, tie_offset=0):
    """Both ends increase with x, so the counts whose interval contains p are consecutive.

    `tie_offset` widens every interval at each end, by that fraction of p.
    """

    def count_covering(p, q):
        """Return the number of counts, from 0 up, whose lower limit is at most p = 1 - q."""
        odds = max(p, ZERO) / q if q > 0 else mp.inf
        return find_first_integer(
            lambda x: x > trials or _is_excluded(mpf(x), trials, odds, confidence, method),
            min(trials * p + confidence.sigma * mp.sqrt(abs(trials * p * q)), trials),
        )

    high, low = probability * (1 + mpf(tie_offset)), probability * (1 - mpf(tie_offset))
    stop, start = count_covering(high, 1 - high), trials + 1 - count_covering(1 - low, low)
    if probability in (0, 1):
        return ONE
    if stop <= start:
        return ZERO
    odds = probability / (1 - probability)
    first, last = (compute_at_least_tails(mpf(x), trials, odds).swap() for x in (start, stop))
    return last.subtract(first)


def list_variants(function, method):
    weight = 2 if method in BELT_METHODS else 8
    return [Variant(weight=weight / 2 if function.name == "binomial.coverage" else weight)]


def draw_successes_and_trials(sampler, maximum, sigma):
    """Return x and n, often with few successes, few failures or the most trials."""
    first, second = sampler.draw_count(maximum, sigma), sampler.draw_count(maximum, sigma)
    trials = min(first + second, maximum)
    uniform = math.floor(sampler.random() * (trials + 1))
    return sampler.draw_one_of(first, first, trials - first, uniform), trials


def draw_arguments(sampler, context):
    maximum = context.domains["trials"].high
    successes, trials = draw_successes_and_trials(sampler, maximum, context.sigma)
    if context.short_name != "coverage":
        return {"successes": successes, "trials": trials}
    fraction = (successes + sampler.random()) / (trials + 1)
    probability = sampler.draw_one_of(fraction, sampler.draw_closed_probability)
    return {"probability": probability, "trials": trials}


def compute_cancellation_factor(exact, centre, method):
    """Return the factor on the relative bound, which is above 1 where an end nears its clip."""
    if method != "agresti-coull":
        return 1
    ratio = centre / (np.asarray(exact, float) + _CENTRE_TOLERANCE * centre + 1e-300)
    factor = 1 + ratio * _CENTRE_TOLERANCE / bounds.RELATIVE_TOLERANCE
    return factor if np.ndim(factor) else float(factor)


def compute_bound(output, exact, keywords):
    if output == "coverage":
        return bounds.RELATIVE_TOLERANCE
    fraction = keywords["successes"] / np.maximum(keywords["trials"], 1)
    factor = compute_cancellation_factor(exact, fraction, keywords.get("method"))
    return bounds.compute_relative_bound(exact) * factor


def compute_tie_width(output, keywords):
    """Coverage compares each limit with the probability."""
    return bounds.RELATIVE_TOLERANCE if output == "coverage" else 0
