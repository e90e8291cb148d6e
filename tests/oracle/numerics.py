"""Arithmetic for the oracle: a 60-digit context, verified roots, quadrature and sums."""

from functools import cache
from itertools import islice, pairwise

import mpmath
from numpy.polynomial.legendre import leggauss

# A private context, so that no other test changes its precision. An mpf does not underflow,
# so a probability such as exp(-1e12) needs no logarithm.
mp = mpmath.MPContext()
mp.dps = 60
mpf = mp.mpf
ZERO, HALF, ONE = mpf(0), mpf(0.5), mpf(1)

_LOG_BRACKET_WIDTH = mpf("1e-14")  # interpolation in such a bracket gives about 22 digits
_MIN_LOG_ROOT = -2000  # far below the smallest double, which is exp(-745)
_MAX_ROOT_STEPS = 500
_MAX_FRACTION_BLOCKS = 5000  # of 6 terms each
_MIN_SCALE_FOR_QUADRATURE = 20  # Gregory's corrections then converge to 15 digits or more
_MIN_TERMS_FOR_QUADRATURE = 60  # fewer terms cost less than the integral


def log_ratio(value, target):
    """ln(value / target), or -inf where a truncated or cancelled value is not positive."""
    return mp.log(value / target) if value > 0 else mp.ninf


def find_root(increasing_function, start, low=0, high=mp.inf):
    """Return the x in (low, high) at which the function changes sign from - to +, for low >= 0.

    `start` only saves time. The result always lies between two points that have opposite signs
    and are 1e-14 apart, relative, and interpolating between them gives about 22 digits.
    """
    left, right = mp.log(low), mp.log(high)
    u = mp.log(start) if low < start < high else _select_interior_point(left, right)
    left_value = right_value = previous = None
    max_step, steps = HALF, [mp.inf, mp.inf]
    for _ in range(_MAX_ROOT_STEPS):
        value = increasing_function(mp.exp(u))
        if value == 0:
            return mp.exp(u)
        if value < 0:
            left, left_value, direction = u, value, 1
        else:
            right, right_value, direction = u, value, -1
        if right < _MIN_LOG_ROOT:
            return ZERO
        if right - left <= _LOG_BRACKET_WIDTH:
            # A sign change this close to a limit that the caller gave needs the value there.
            left_value = increasing_function(mp.exp(left)) if left_value is None else left_value
            right_value = increasing_function(mp.exp(right)) if right_value is None else right_value
            if not left_value <= 0 <= right_value:
                raise ArithmeticError(f"No root between {low} and {high}.")
            return mp.exp(left + (right - left) * left_value / (left_value - right_value))

        step = ZERO if previous is None else mp.inf
        if previous and mp.isfinite(value - previous[1]) and value != previous[1]:
            secant = direction * value * (previous[0] - u) / (value - previous[1])
            step = secant if secant > 0 else mp.inf
        step += _LOG_BRACKET_WIDTH / 3  # just past the estimate, so that the bracket closes
        if mp.isinf(right - left):
            if step > max_step:
                step, max_step = max_step, 2 * max_step
        elif step >= right - left or step > max(steps[-2] / 2, _LOG_BRACKET_WIDTH):
            step = (right - left) / 2
        steps.append(step if previous else mp.inf)
        previous = u, value
        u += direction * step
    raise ArithmeticError("The oracle's root did not converge.")


def _select_interior_point(left, right):
    if mp.isinf(left):
        return min(ZERO, right - 1)
    return left + 1 if mp.isinf(right) else (left + right) / 2


def find_first_integer(predicate, start, low=0):
    """Return the smallest integer from `low` up at which a monotonic `predicate` is true."""
    predicate = cache(predicate)
    below = above = max(int(start), low)
    step = 1
    while not predicate(above):
        below, above, step = above, above + step, 2 * step
    while below >= low and predicate(below):
        below, above, step = max(below - step, low - 1), below, 2 * step
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if predicate(middle) else (middle, above)
    return above


def evaluate_continued_fraction(terms):
    """a1 / (b1 + a2 / (b2 + ...)) for an iterator of (a, b), to 30 digits, by Wallis's rule."""
    numerator, previous_numerator, denominator, previous_denominator, value = (
        ZERO,
        ONE,
        ONE,
        ZERO,
        ZERO,
    )
    for _ in range(_MAX_FRACTION_BLOCKS):
        for a, b in islice(terms, 6):
            numerator, previous_numerator = b * numerator + a * previous_numerator, numerator
            denominator, previous_denominator = (
                b * denominator + a * previous_denominator,
                denominator,
            )
        value, previous_value = numerator / denominator, value
        if abs(value - previous_value) <= 1e-31 * abs(value):
            return value
    raise ArithmeticError("The oracle's continued fraction did not converge.")


@cache
def _compute_gauss_legendre_rule(order):
    rule = []
    for x in map(mpf, leggauss(order)[0].tolist()):
        for _ in range(4):
            value, previous_value = x, ONE
            for k in range(2, order + 1):
                value, previous_value = (
                    ((2 * k - 1) * x * value - (k - 1) * previous_value) / k,
                    value,
                )
            derivative = order * (x * value - previous_value) / (x * x - 1)
            x -= value / derivative
        rule.append(((1 + x) / 2, 1 / ((1 - x * x) * derivative**2)))
    return rule


def integrate_panel(f, start, width, order=28):
    """One Gauss-Legendre panel. Order 28 gives 25 digits over five σ of a Gaussian."""
    return width * mp.fdot(
        (weight, f(start + width * x)) for x, weight in _compute_gauss_legendre_rule(order)
    )


@cache
def _gregory_coefficient(k):
    """The magnitude of the coefficient of x^k in x / ln(1 + x)."""
    return ONE / (k + 1) - mp.fsum(_gregory_coefficient(j) / (k + 1 - j) for j in range(1, k))


def sum_smooth_terms(f, low, high, scale):
    """f(low) + ... + f(high), for an f that is analytic and changes over `scale` or more.

    A long sum is an integral with Gregory's end corrections.
    """
    if scale < _MIN_SCALE_FOR_QUADRATURE or high - low < _MIN_TERMS_FOR_QUADRATURE:
        return mp.fsum(f(mpf(n)) for n in range(low, high + 1))
    panel_count = int((high - low) / (5 * scale)) + 1
    width = mpf(high - low) / panel_count
    total = mp.fsum(integrate_panel(f, low + i * width, width, 20) for i in range(panel_count))
    for end, direction in ((low, 1), (high, -1)):
        differences = [f(mpf(end))]
        if abs(differences[0]) > 1e-20 * abs(total):
            differences += [f(mpf(end + direction * i)) for i in range(1, 14)]
        for k in range(1, len(differences) + 1):
            total += _gregory_coefficient(k) * differences[0]
            differences = [outer - inner for outer, inner in pairwise(differences)]
    return total
