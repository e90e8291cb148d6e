"""The unified interval of Feldman & Cousins 1998, from its definition.

At the total mean λ = s + b, a count m has the rank ln R = m ln λ - λ - g(m), where
g(m) = m ln max(m, b) - max(m, b). The count n is accepted while the counts that do not outrank it
hold more than alpha. As g is convex, those that do outrank it are a run next to n, which gains
one count each time that λ passes a tie. The mass of a fixed run has a single peak in λ, so between
two ties n is accepted somewhere only if it is accepted at one of them.

test_oracle.py checks all of this against a scan that ranks and sums every count.
"""

from .distributions import poisson_at_least_tails, poisson_at_most_tails
from .numerics import ZERO, find_first_integer, find_root, log_ratio, mp, mpf
from .profile import xlogy

# Acceptance need not end at the first run that is rejected, so this many more are examined.
_LOOKAHEAD_RUN_COUNT = 4


def _find_tie_mean(n, m, b):
    """The total mean at which n and m have the same rank."""
    if m < 0 or max(n, m) <= b:
        return b
    if m == n:
        return mpf(n)
    g_m, g_n = (xlogy(k, max(k, b)) - max(k, b) for k in (m, n))
    return mp.exp((g_m - g_n) / (m - n))


def _compute_acceptance_margin(n, last, mean, alpha):
    """Positive if n is accepted when the counts from its neighbour to `last` outrank it."""
    below, above = (n, last + 1) if last >= n else (last - 1, n)
    return log_ratio(
        poisson_at_most_tails(below, mean).below + poisson_at_least_tails(above, mean).below, alpha
    )


def _find_outermost_accepted(n, b, confidence, side, initial):
    """The outermost accepted source mean on one side, and the far end of its run."""
    alpha = confidence.two_sided.above
    min_length = max(int(b) - n, 0) if side > 0 else 0

    def find_tie_means(length):
        return _find_tie_mean(n, n + side * length, b), _find_tie_mean(
            n, n + side * (length + 1), b
        )

    def is_rejected(length):
        last = n + side * length
        return last < 0 or all(
            _compute_acceptance_margin(n, last, mean, alpha) <= 0 for mean in find_tie_means(length)
        )

    def is_past_initial(length):
        return n + side * length <= 0 or side * (find_tie_means(length)[1] - b - initial) >= 0

    length = find_first_integer(
        is_rejected, find_first_integer(is_past_initial, min_length, min_length), min_length
    )
    while accepted_lengths := [
        k for k in range(length + 1, length + _LOOKAHEAD_RUN_COUNT) if not is_rejected(k)
    ]:
        length = find_first_integer(is_rejected, accepted_lengths[-1], accepted_lengths[-1])
    if length == min_length:  # only s = 0 accepts n, where all counts up to b share the top rank
        return ZERO, n + side * min_length
    last = n + side * (length - 1)
    inner, outer = find_tie_means(length - 1)
    if _compute_acceptance_margin(n, last, outer, alpha) > 0:
        return outer - b, last
    mean = find_root(
        lambda x: -side * _compute_acceptance_margin(n, last, x, alpha),
        b + initial,
        *sorted((inner, outer)),
    )
    return mean - b, last


def lower_limit(n, b, confidence, initial=None):
    if n <= b:
        return ZERO
    initial = max(n - b - confidence.sigma * mp.sqrt(n), 0) if initial is None else initial
    return _find_outermost_accepted(int(n), b, confidence, -1, initial)[0]


def upper_limit(n, b, confidence, initial=None):
    """The supremum of the raw upper end over all backgrounds from b up.

    The raw end falls as the background grows, but for a jump each time that a longer run becomes
    accepted at its outer tie. So the supremum is the raw end at b or the maximum of one such jump.
    """
    n, alpha = int(n), confidence.two_sided.above
    initial = max(n - b, 0) + confidence.sigma * mp.sqrt(n + 1) if initial is None else initial
    maximum, last = _find_outermost_accepted(n, b, confidence, 1, initial)
    stop = last + _LOOKAHEAD_RUN_COUNT
    while last <= stop:
        jump_maximum = _find_jump_maximum(n, last, b, alpha, maximum)
        if jump_maximum > maximum:
            maximum, stop = jump_maximum, last + _LOOKAHEAD_RUN_COUNT
        last += 1
    return maximum


def _find_jump_maximum(n, last, b, alpha, current_maximum):
    """The source mean at which a larger background first accepts this run, or 0 if lower."""

    def compute_signal(background):
        return _find_tie_mean(n, last + 1, background) - background

    def compute_margin(background):
        return _compute_acceptance_margin(n, last, _find_tie_mean(n, last + 1, background), alpha)

    if compute_signal(b) <= current_maximum:
        return ZERO
    max_background = (
        find_root(lambda x: current_maximum - compute_signal(x), b + 1, b, last + 1)
        if current_maximum
        else mpf(last + 1)
    )
    if compute_margin(max_background) <= 0 or compute_margin(b) > 0:
        return ZERO
    return compute_signal(find_root(compute_margin, max_background, b, max_background))
