"""What `level`, `alpha` and `sigma` mean, exactly, for the double that was passed."""

from functools import lru_cache
from typing import Any, NamedTuple

from .distributions import Tails, folded_normal_tails, normal_quantile, normal_tails
from .numerics import mpf


class Confidence(NamedTuple):
    sigma: Any
    one_sided: Tails
    """The masses below and above `sigma`."""
    two_sided: Tails
    """The masses within and beyond ±`sigma`."""


@lru_cache(256)
def convert_confidence(sides, level=None, alpha=None, sigma=None):
    """The confidence given by one keyword, for a limit (1 side) or an interval (2 sides)."""
    if sigma is not None:
        return Confidence(mpf(sigma), normal_tails(mpf(sigma)), folded_normal_tails(mpf(sigma)))
    tail = (1 - mpf(level) if alpha is None else mpf(alpha)) / sides
    one_sided = Tails(1 - tail, tail)
    return Confidence(normal_quantile(one_sided), one_sided, Tails(1 - 2 * tail, 2 * tail))
