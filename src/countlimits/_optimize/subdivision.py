"""Adaptive sampling of one shape parameter, at the resolution at which the templates change.

A template traces a curve as the parameter varies. An interval is bisected until that curve is
nearly straight across it, which depends on neither the parameter's unit nor the template's
amplitude. For a Gaussian line, that gives a point every 0.3 to 0.6 standard deviations.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from math import cos, inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from countlimits._core.samples import Array

__all__ = ["Sample", "Subdivision", "get_probe_values"]

# The curve may turn by this angle, in radians, between the two halves of an interval.
_MAX_TURN = 0.75
# The halves' lengths may differ by this factor, unless both are a negligible part of the curve.
_MAX_LENGTH_RATIO = 3
_NEGLIGIBLE_LENGTH = 0.05
# A smaller relative change in a template may be rounding in single precision.
_MIN_RELATIVE_CHANGE = 1e-5
# The bisection of a discontinuity stops at this fraction of the range, or of the value.
_MIN_RELATIVE_WIDTH = 1e-6
# Where the parameter has no effect, as in a gap in the data, the spacing may be this fraction of
# the range, but also no more than _MAX_FLAT_GROWTH of the distance from the last effect.
_MAX_FLAT_WIDTH = 1 / 64
_MAX_FLAT_GROWTH = 0.05
# Incommensurate fractions of the range, so that a periodic model can't look constant.
_PROBE_FRACTIONS = (0.0, 0.2763932, 0.5857864, 0.8284271, 1.0)


class Sample(NamedTuple):
    """The weighted templates, as rows, at one value of the parameter."""

    value: float
    templates: Array


class _Bisection(NamedTuple):
    is_resolved: bool
    is_flat: bool
    """Whether every template is constant across at least one half."""
    has_changed: tuple[bool, bool]
    """Whether some template changes across each half."""


def get_probe_values(lower: float, upper: float) -> list[float]:
    """Return five irregularly spaced values from `lower` to `upper`."""
    return [min(lower + (upper - lower) * fraction, upper) for fraction in _PROBE_FRACTIONS]


class Subdivision:
    """Samples between sorted probes. Only the first `row_count` templates set the resolution."""

    def __init__(
        self, compute_templates: Callable[[float], Array], probes: list[Sample], row_count: int
    ) -> None:
        self._compute_templates, self._probes = compute_templates, probes
        self._row_count, self._range = row_count, probes[-1].value - probes[0].value
        chords = np.diff([probe.templates[:row_count] for probe in probes], axis=0)
        squares = np.vecdot(chords, chords)
        self._curve_squares = np.where(squares < inf, squares, 0).max(axis=0).tolist()
        self._max_flat_width = _MAX_FLAT_WIDTH * self._range
        self._last_active_value = probes[0].value

    def _sample_midpoint(self, first: Sample, last: Sample) -> Sample:
        value = (first.value + last.value) / 2
        return Sample(value, self._compute_templates(value))

    def _test_interval(self, first: Sample, middle: Sample, last: Sample) -> _Bisection:
        is_resolved, is_flat, has_first_changed, has_second_changed = True, True, False, False
        for row in range(self._row_count):
            centre = middle.templates[row]
            before, after = centre - first.templates[row], last.templates[row] - centre
            first_square, second_square = float(before.dot(before)), float(after.dot(after))
            if not isfinite(first_square + second_square):
                # The model is undefined somewhere here, which is searched like a gap in the data.
                return _Bisection(True, True, (True, True))
            noise = _MIN_RELATIVE_CHANGE**2 * float(centre.dot(centre))
            has_first_changed |= first_square > noise
            has_second_changed |= second_square > noise
            shorter, longer = sorted((first_square, second_square))
            self._curve_squares[row] = curve_square = max(self._curve_squares[row], longer)
            if shorter > noise:
                is_flat = False
                if before.dot(after) < cos(_MAX_TURN) * sqrt(shorter) * sqrt(longer):
                    is_resolved = False
            if longer > max(
                _MAX_LENGTH_RATIO**2 * shorter, _NEGLIGIBLE_LENGTH**2 * curve_square, noise
            ):
                is_resolved = False
        return _Bisection(is_resolved, is_flat, (has_first_changed, has_second_changed))

    def estimate_sample_count(self) -> float:
        """Return the range over the median spacing that the interior probes need."""
        counts = []
        for first, last in pairwise(self._probes[1:]):
            while last.value - first.value > _MIN_RELATIVE_WIDTH * self._range:
                middle = self._sample_midpoint(first, last)
                bisection = self._test_interval(first, middle, last)
                if bisection.is_resolved:
                    break
                last = middle
            is_smooth = last.value > first.value and not bisection.is_flat
            counts.append(2 * self._range / (last.value - first.value) if is_smooth else 1.0)
        return float(np.median(counts))

    def generate_samples(self, origin: float) -> Iterator[Sample]:
        """Yield distinct samples, going outwards from the probe at `origin` in each direction."""
        position = [probe.value for probe in self._probes].index(origin)
        yield self._probes[position]
        for probes in (self._probes[position:], self._probes[position::-1]):
            self._last_active_value = origin
            for first, last in pairwise(probes):
                yield from self._subdivide(first, last)

    def _subdivide(self, first: Sample, end: Sample) -> Iterator[Sample]:
        stack = [end]
        while stack:
            last = stack[-1]
            middle, width = self._sample_midpoint(first, last), abs(last.value - first.value)
            is_resolved, is_flat, has_changed = self._test_interval(first, middle, last)
            if is_flat:
                distance = abs(first.value - self._last_active_value)
                is_resolved &= width <= max(self._max_flat_width, _MAX_FLAT_GROWTH * distance)
            scale = min(self._range, max(abs(middle.value), _MIN_RELATIVE_WIDTH * self._range))
            is_divisible = width > _MIN_RELATIVE_WIDTH * scale + 1e-15 * abs(middle.value)
            if is_divisible and not is_resolved:
                stack.append(middle)
                continue
            if is_resolved and not is_flat:
                self._max_flat_width = min(self._max_flat_width, 4 * width)
                self._last_active_value = last.value
            if has_changed[0]:
                yield middle
            if has_changed[1]:
                yield last
            first = stack.pop()
