"""The forms of the documented error bounds. Each takes numbers, mpf values or arrays."""

import sys

RELATIVE_TOLERANCE = 1e-12
BACKGROUND_TOLERANCE = 1e-14
NUISANCE_RELATIVE_TOLERANCE = 1e-9
NUISANCE_BACKGROUND_TOLERANCE = 1e-11
NUISANCE_BELT_TOLERANCE = 1e-6
COUNT_BOUND = 0.5  # an integer result must be exact


def compute_relative_bound(exact):
    """Return the bound for a probability. Subnormal doubles have fewer digits."""
    return RELATIVE_TOLERANCE * (abs(exact) + sys.float_info.min)


def compute_significance_bound(exact):
    return RELATIVE_TOLERANCE * (abs(exact) + 1)


def compute_limit_bound(exact, background):
    return compute_relative_bound(exact) + BACKGROUND_TOLERANCE * abs(background)


def compute_count_limit_bound(output, exact, count, background, method):
    """Return the bound for a limit. After a deficit, some methods get no background term."""
    if output == "upper" and method in (None, "cls", "bayes", "jeffreys", "kbn", "profile"):
        background = background * (background < 2 * count)
    return compute_limit_bound(exact, background)


def compute_nuisance_limit_bound(exact, background, method):
    """Return the bound for a limit with a non-zero error. `background` is over the efficiency."""
    if method == "feldman-cousins":
        return NUISANCE_BELT_TOLERANCE * (abs(exact) + 1)
    relative_term = NUISANCE_RELATIVE_TOLERANCE * (abs(exact) + sys.float_info.min)
    return relative_term + NUISANCE_BACKGROUND_TOLERANCE * background
