"""The coverage of combined upper limits: ``python -m tests.combined.simulation [TRIAL_COUNT]``."""

import sys

import numpy as np

from countlimits import combined

LEVEL = 0.95

# The number of bins, and the mean background in each.
_SCENARIOS = ((1, 0.1), (1, 10), (10, 0.1), (10, 10), (100, 0.1), (100, 10), (1000, 0.1))


def simulate_coverage(bin_count, mean_background, significance, trial_count, **keywords):
    """Return the fraction of trials whose limit is at or above the true signal strength.

    The background falls by a factor of 7 across the bins, and the signal is a peak. `significance`
    is the true signal in units of its approximate error. With `relative_error`, each trial draws
    its true backgrounds from their gamma distributions.
    """
    rng = np.random.default_rng(bin_count)
    position = (np.arange(bin_count) + 0.5) / bin_count
    background, signal = np.exp(-2 * position), np.exp(-0.5 * ((position - 0.5) / 0.15) ** 2)
    background *= mean_background / background.mean()
    error = keywords.pop("relative_error", 0) * background
    true_background = np.broadcast_to(background, (trial_count, bin_count))
    if error.any():
        true_background = rng.gamma((true_background / error) ** 2, error**2 / background)
    std = max(np.sum(signal**2 / (background + error**2)) ** -0.5, 1 / signal.sum())
    counts = rng.poisson(true_background + significance * std * signal)
    limits = combined.upper_limit(
        counts, background, signal, background_error=error, level=LEVEL, **keywords
    )
    return np.mean(limits >= significance * std)


def main():
    trial_count = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| bins | background in a bin | `bayes` | `asymptotic-cls` |\n|--:|--:|--:|--:|")
    for bin_count, background in _SCENARIOS:
        cells = [f"{bin_count:,}", f"{background:g}"]
        for method in ("bayes", "asymptotic-cls"):
            coverages = [
                simulate_coverage(bin_count, background, significance, trial_count, method=method)
                for significance in (2.5, 3.2, 6)
            ]
            cells.append(f"{min(coverages):.1%}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
