"""The NumPy function of the example family: normal limits on the activity of a sample."""

import numpy as np


def compute_limits(gross, blank, live_time, real_time, efficiency, mass, *, variance, tail):
    """Return the lower and upper limits on the net counts, corrected and per unit mass."""
    blank_weight = {"paired": 1, "known": 0}[variance]
    half_width = tail.z * np.sqrt(gross + blank_weight * blank + 1)
    scale = real_time / (live_time * efficiency * mass)
    return tuple(scale * np.maximum(gross - blank + sign * half_width, 0) for sign in (-1, 1))
