"""Pools of neighbouring on/off bins that share one background."""

import numpy as np

from countlimits._core.samples import Array, Mask
from countlimits._optimize.objective import Indices, Terms

__all__ = ["assign_pools", "compute_log_background_volume", "get_default_min_off_counts"]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
# A background's likelihood is integrated from this many widths below its maximum, to this many
# above, where it has an exponential tail.
_WIDTHS_BELOW, _WIDTHS_ABOVE = 8, 20


def get_default_min_off_counts(bin_count: int) -> float:
    """Return the off counts for each background that keep a source's bias below about 0.1σ.

    With a mean of k ≥ 5 off counts, the expected score of one bin is at most 0.22 / k² of its
    standard deviation, at any ratio and signal. Over N bins, that adds up to 0.22 √N / k².
    """
    return max(5.0, 1.5 * float(bin_count**0.25))


def assign_pools(n_off: Array, mask: Mask, min_off_counts: float) -> Indices:
    """Return a non-decreasing pool label for each bin that is not masked.

    The array is halved, one axis after another, wherever it has off counts enough for two pools.
    Only that total decides. Pools that grew until they reached a count would end just after upward
    fluctuations, which biases their backgrounds.
    """
    if n_off.min() >= min_off_counts:
        return np.arange(len(n_off))
    labels = np.zeros(len(n_off), np.intp)
    for coordinates, length in zip(np.nonzero(~mask), mask.shape, strict=True):
        for level in range(1, (length - 1).bit_length() + 1):
            is_divisible = np.bincount(labels, n_off) >= 2 * min_off_counts
            is_boundary = np.diff((coordinates << level) // length).astype(bool)
            is_boundary &= is_divisible[labels[1:]]
            labels[1:] = np.cumsum(is_boundary | np.diff(labels).astype(bool))
    return labels


def compute_log_background_volume(terms: Terms, means: Array) -> float:
    """Return ln ∫ L / L_max over the pools' backgrounds, given the `means` at their maximum."""
    assert terms.ratios is not None
    assert terms.pools is not None
    starts = np.flatnonzero(np.diff(terms.pools, prepend=-1))
    rates = np.divide(terms.ratios, means, out=np.zeros_like(means), where=terms.counts > 0)
    total_ratios = np.add.reduceat(terms.ratios, starts)
    # The slope is not 0 where an empty bin's mean of 0 limits the background.
    slopes = total_ratios - np.add.reduceat(terms.counts * rates, starts)
    widths = (np.add.reduceat(terms.counts * rates**2, starts) + slopes**2) ** -0.5
    below = np.minimum(_WIDTHS_BELOW * widths, np.minimum.reduceat(means / terms.ratios, starts))
    half_ranges = (below + _WIDTHS_ABOVE * widths) / 2
    shifts = half_ranges[:, None] * (_NODES + 1) - below[:, None]
    logs = terms.counts[:, None] * np.log1p(rates[:, None] * shifts[terms.pools])
    likelihoods = np.exp(np.add.reduceat(logs, starts) - total_ratios[:, None] * shifts)
    return float(np.log(half_ranges * (likelihoods @ _WEIGHTS)).sum())
