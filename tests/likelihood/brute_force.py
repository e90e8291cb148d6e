"""A Gaussian line over a flat background, fitted by an exhaustive scan that shares no code."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import gammaln, xlogy

POINTS_PER_WIDTH = 5
WIDTH_RATIO = 1.2
WINDOW_WIDTHS = 6.5  # The line is below 1e-9 of its peak beyond this.
# At a fixed amplitude, the background is fitted for this many of each width's best positions.
REFINED_POSITION_COUNT = 50


def make_line_model(bin_count):
    x = np.arange(float(bin_count))

    def predict(amp, bkg, pos, width):
        # The floor keeps exp out of its slow underflow path.
        return bkg + amp * np.exp(np.maximum(-0.5 * ((x - pos) / width) ** 2, -300))

    return predict


def find_root(compute_slope, upper):
    """Return where each decreasing function crosses 0 within (0, upper), by safeguarded Newton."""
    lower, x = np.zeros_like(upper), upper / 16
    for _ in range(14):
        slope, curvature = compute_slope(x)
        lower, upper = np.where(slope > 0, x, lower), np.where(slope > 0, upper, x)
        proposal = x + slope / np.maximum(curvature, 1e-300)
        fallback = np.where(lower > 0, (lower + upper) / 2, upper / 16)
        x = np.where((lower <= proposal) & (proposal <= upper) & (proposal > 0), proposal, fallback)
    return x


class LineScan:
    """Every position on the data, at every width from `min_width` to `max_width`."""

    def __init__(self, counts, min_width, max_width):
        self.bin_count, self.total = len(counts), float(counts.sum())
        self.log_factorials = gammaln(counts + 1).sum()
        width_count = 1 + int(np.ceil(np.log(max_width / min_width) / np.log(WIDTH_RATIO)))
        self.windows = []
        for width in np.geomspace(min_width, max_width, width_count):
            last = self.bin_count - 1
            positions = np.linspace(0, last, int(POINTS_PER_WIDTH * last / width) + 2)
            size = min(int(2 * WINDOW_WIDTHS * width) + 2, self.bin_count)
            starts = np.clip(positions.astype(int) - size // 2 + 1, 0, self.bin_count - size)
            bins = starts[:, None] + np.arange(size)
            shapes = np.exp(-0.5 * ((bins - positions[:, None]) / width) ** 2)
            self.windows.append((counts[bins].astype(float), shapes))

    def compute_log_likelihoods(self, counts, shapes, amp, bkg):
        signal = np.reshape(amp, (-1, 1)) * shapes
        inside = xlogy(counts, np.reshape(bkg, (-1, 1)) + signal).sum(axis=1)
        outside = xlogy(self.total - counts.sum(axis=1), bkg)
        return inside + outside - signal.sum(axis=1) - self.bin_count * bkg - self.log_factorials

    def maximize(self):
        """Return the highest ln L with a non-negative amplitude."""
        return max(self.maximize_window(*window) for window in self.windows)

    def maximize_window(self, counts, shapes):
        # At a maximum the expected total is the observed one, so only the line's fraction is free.
        excess = shapes / shapes.sum(axis=1, keepdims=True) * self.bin_count - 1
        outside = self.total - counts.sum(axis=1)
        # The likelihood is concave in the fraction, so any other point has its maximum at 0.
        is_excess = (counts * excess).sum(axis=1) >= outside
        is_excess[0] = True
        counts, shapes, excess, outside = (a[is_excess] for a in (counts, shapes, excess, outside))

        def compute_slope(fraction):
            rates, rest = excess / (1 + fraction[:, None] * excess), 1 / (1 - fraction)
            slope = np.vecdot(counts, rates) - outside * rest
            return slope, np.vecdot(counts, rates**2) + outside * rest**2

        fraction = find_root(compute_slope, np.full(len(counts), 1 - 1e-9))
        amp = fraction * self.total / shapes.sum(axis=1)
        bkg = (1 - fraction) * self.total / self.bin_count
        return self.compute_log_likelihoods(counts, shapes, amp, bkg).max()

    def profile(self, amp):
        """Return the highest ln L at this amplitude."""
        return max(self.profile_window(amp, *window) for window in self.windows)

    def profile_window(self, amp, counts, shapes):
        mean = max(self.total, 1) / self.bin_count
        if len(counts) > REFINED_POSITION_COUNT:
            scores = np.vecdot(counts, np.log1p(amp / mean * shapes)) - amp * shapes.sum(axis=1)
            best = np.argpartition(-scores, REFINED_POSITION_COUNT)[:REFINED_POSITION_COUNT]
            counts, shapes = counts[best], shapes[best]
        outside = self.total - counts.sum(axis=1)

        def compute_slope(bkg):
            rates = 1 / (bkg[:, None] + amp * shapes)
            slope = np.vecdot(counts, rates) + outside / bkg - self.bin_count
            return slope, np.vecdot(counts, rates**2) + outside / bkg**2

        bkg = find_root(compute_slope, np.full(len(counts), 8 * mean))
        return self.compute_log_likelihoods(counts, shapes, amp, bkg).max()

    def compute_integral_limit(self, level, max_amp, node_count=21):
        """Return the quantile of the profile likelihood's integral from 0 to `max_amp`."""
        nodes = max_amp * np.linspace(0, 1, node_count) ** 1.5
        amps = np.linspace(0, max_amp, 20_001)
        logs = CubicSpline(nodes, [self.profile(amp) for amp in nodes])(amps)
        likelihoods = np.exp(logs - logs.max())
        integral = np.cumsum(likelihoods) - (likelihoods + likelihoods[0]) / 2
        return np.interp(level * integral[-1], integral, amps)
