"""Sums over a circular aperture around every pixel."""

from math import floor, isqrt

import numpy as np
from numpy.typing import NDArray

from countlimits._core import executor

__all__ = ["MAX_RADIUS", "Aperture"]

MAX_RADIUS = 300
"""The largest radius, in pixels. The memory for a tile grows in proportion to it."""

_BLOCK_WIDTH = 256  # keeps a block of a tile, and its partial sums, in the L2 cache


class Aperture:
    """The pixels whose centres are at most `radius` from the central pixel's."""

    def __init__(self, radius: float) -> None:
        if not 0 <= radius <= MAX_RADIUS:
            raise ValueError(f"radius must be from 0 to {MAX_RADIUS} pixels, but it is {radius:g}.")
        self.radius = float(radius)
        self.margin = floor(radius)
        """The number of pixels by which it extends from its centre."""
        squared_radius = floor(radius * radius)
        self._half_widths = [isqrt(squared_radius - dy * dy) for dy in range(self.margin + 1)]
        self.pixel_count = 2 * sum(2 * w + 1 for w in self._half_widths) - (2 * self.margin + 1)

    def compute_sums(self, padded: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the sum around each pixel that is at least `margin` from the array's edges."""
        padding = 2 * self.margin
        sums = np.empty((padded.shape[0] - padding, padded.shape[1] - padding))

        def sum_columns(start: int, stop: int) -> None:
            sums[:, start:stop] = self._sum_block(padded[:, start : stop + padding])

        executor.run_blocks(sum_columns, sums.shape[1], _BLOCK_WIDTH)
        return sums

    def _sum_block(self, padded: NDArray[np.float64]) -> NDArray[np.float64]:
        """Add the aperture's rows from the outermost inward, widening each row's sum as needed.

        Only non-negative terms are added. So counts are exact, an empty aperture is exactly 0, and
        a bright pixel can't affect distant sums, as it would with an FFT or cumulative sums.
        """
        margin = self.margin
        height, width = (length - 2 * margin for length in padded.shape)
        row_sums = padded[:, margin : margin + width].copy()
        sums = np.zeros((height, width))
        half_width = 0
        for dy in range(margin, -1, -1):
            rows = slice(margin - dy, margin + dy + height)
            while half_width < self._half_widths[dy]:
                half_width += 1
                for start in (margin - half_width, margin + half_width):
                    row_sums[rows] += padded[rows, start : start + width]
            sums += row_sums[margin - dy : margin - dy + height]
            if dy:
                sums += row_sums[margin + dy : margin + dy + height]
        return sums
