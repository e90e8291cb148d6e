"""The public module of the example family."""

from countlimits._core.dispatch import call_function
from countlimits._core.types import Interval


def _define_function(name):
    def function(
        gross,
        blank,
        live_time,
        real_time,
        *,
        efficiency=1.0,
        mass=1.0,
        level=None,
        alpha=None,
        sigma=None,
        method="normal",
        variance="paired",
    ):
        values = (gross, blank, live_time, real_time, efficiency, mass)
        result = call_function(f"assay.{name}", values, method, level, alpha, sigma, (variance,))
        return Interval(*result) if name == "interval" else result

    return function


upper_limit = _define_function("upper_limit")
lower_limit = _define_function("lower_limit")
interval = _define_function("interval")
