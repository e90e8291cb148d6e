"""The parts of `countlimits.poisson` that are written with NumPy."""
