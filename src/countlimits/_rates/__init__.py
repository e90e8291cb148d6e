"""The parts of `countlimits.rates` that are written with NumPy."""
