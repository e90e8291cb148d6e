"""The implementation of `countlimits.combined`."""
