"""Adaptive quadrature of positive functions, given as logarithms, in double precision.

It is vectorised over a batch of integrands. Each keeps about 12 significant digits, however small
its integral is.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

_DEGREE = 32
NODES = chebyshev.chebpts2(_DEGREE + 1)
"""The Clenshaw-Curtis nodes on [-1, 1]. They include the ends, so no step at an edge is missed."""
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, _DEGREE)).T
_WEIGHTS = TO_COEFFICIENTS @ [0 if k % 2 else 2 / (1 - k * k) for k in range(_DEGREE + 1)]

_MAX_LOG_RANGE = 12  # so that the integral over any part of a panel keeps its digits too
_MAX_BISECTIONS = 70
_MAX_PANELS_PER_INTEGRAND = 2000


class Panels(NamedTuple):
    """The subintervals that contribute to the integrals, one in each row."""

    integrand_index: np.ndarray
    left: np.ndarray
    right: np.ndarray
    log_values: np.ndarray
    """The logarithm of the integrand at the nodes."""

    def compute_log_integrals(self):
        maximum = self.log_values.max(axis=1)
        sums = np.exp(self.log_values - maximum[:, None]) @ _WEIGHTS
        return maximum + np.log(sums * (self.right - self.left) / 2)

    def select(self, mask):
        return Panels(*(field[mask] for field in self))


def find_panels(log_integrand, edges, log_cutoff=36):
    """Bisect until each panel is resolved, or is smaller than exp(-log_cutoff) of the largest.

    `log_integrand(index, x)` takes a column of integrand indices and an array of points. Each row
    of `edges` has the ends of one integral, and points near each peak and step of its integrand.
    """
    edges = np.sort(np.atleast_2d(edges), axis=1)
    index = np.repeat(np.arange(len(edges)), edges.shape[1] - 1)
    left, right = edges[:, :-1].ravel(), edges[:, 1:].ravel()
    log_largest, accepted = np.full(len(edges), -np.inf), []
    for _ in range(_MAX_BISECTIONS):
        index, left, right = (array[left < right] for array in (index, left, right))
        if not index.size:
            return Panels(*map(np.concatenate, zip(*accepted, strict=True)))
        if index.size > _MAX_PANELS_PER_INTEGRAND * len(edges):
            break
        points = left[:, None] + (right - left)[:, None] * (NODES + 1) / 2
        panels = Panels(index, left, right, log_integrand(index[:, None], points))
        np.maximum.at(log_largest, index, panels.compute_log_integrals())
        log_bound = _estimate_log_maximum(panels.log_values) + np.log(right - left)
        panels = panels.select(log_bound > log_largest[index] - log_cutoff)
        resolved = _is_resolved(panels.log_values)
        accepted.append(panels.select(resolved))
        index, left, right, _ = panels.select(~resolved)
        middle = (left + right) / 2
        index, left, right = np.tile(index, 2), np.r_[left, middle], np.r_[middle, right]
    raise ArithmeticError("The oracle's quadrature did not converge.")


def _estimate_log_maximum(log_values):
    """Return an upper estimate: a peak between nodes exceeds them by less than their difference."""
    padded = np.pad(log_values, ((0, 0), (1, 1)), mode="reflect")
    before, after = padded[:, :-2], padded[:, 2:]
    is_peak = (log_values >= before) & (log_values >= after)
    return np.where(is_peak, 2 * log_values - np.minimum(before, after), -np.inf).max(axis=1)


def _is_resolved(log_values):
    maximum = log_values.max(axis=1)
    shifted = log_values - maximum[:, None]
    last_coefficients = np.stack([shifted, np.exp(shifted)]) @ TO_COEFFICIENTS[:, -6:]
    tolerance = 1e-10 + 1e-14 * abs(maximum)  # the second term is the rounding of the logarithm
    is_smooth = abs(last_coefficients).max(axis=(0, 2)) <= tolerance
    return is_smooth & (np.ptp(log_values, axis=1) <= _MAX_LOG_RANGE)


def compute_log_integrals(log_integrand, edges):
    """Return the logarithm of each integral. The arguments are those of `find_panels`."""
    panels = find_panels(log_integrand, edges)
    totals = np.full(len(np.atleast_2d(edges)), -np.inf)
    np.logaddexp.at(totals, panels.integrand_index, panels.compute_log_integrals())
    return totals
