"""The calls to the statistical functions. Values are keyed by option name."""

from collections.abc import Mapping

import numpy as np

from countlimits import gaussian
from countlimits._core.types import FloatArray
from countlimits.catalogue.compute.quantities import BAND_ROLES, Role
from countlimits.catalogue.procedure import Procedure, Step

__all__ = ["compute_bounds", "compute_detection", "compute_probabilities"]

type _Values = Mapping[str, FloatArray]


def compute_bounds(
    values: _Values, procedure: Procedure, limit_bands: bool
) -> dict[Role, FloatArray]:
    """Return the estimate, its error bar and its limits, for the signal or the fraction."""
    estimate = _estimate_signal(values)
    lower, upper = procedure.errors.evaluate(values)
    bounds: dict[Role, FloatArray] = {
        "lower": lower,
        "upper": upper,
        "upper_limit": procedure.limit.evaluate(values),
    }
    if limit_bands:
        step = procedure.limit.with_function("expected_upper_limit")
        for role, sigma in BAND_ROLES.items():
            limits = step.evaluate({**values, "quantile": gaussian.below(sigma)})
            bounds[role] = np.broadcast_to(limits, estimate.shape).copy()
    takes_efficiency = "efficiency" in procedure.limit.function.get_domains()
    if "efficiency" in values and not takes_efficiency:
        bounds = {role: bound / values["efficiency"] for role, bound in bounds.items()}
    return {"value": estimate, **bounds}


def _estimate_signal(values: _Values) -> FloatArray:
    if "trials" in values:
        with np.errstate(invalid="ignore"):  # No trials give no estimate.
            return values["n_obs"] / values["trials"]
    background = values["n_off"] * values["ratio"] if "n_off" in values else values["background"]
    net = values["n_obs"] - background
    return net / values["efficiency"] if "efficiency" in values else net


def compute_detection(values: _Values, step: Step) -> dict[str, FloatArray]:
    """Return `significance`, and `detected` as 1, 0 or NaN."""
    if "expected_counts" in values:
        # P(N ≤ n) = 1 − P(N ≥ n + 1), so a deficit's significance is that of one more count.
        null = {**values, "background": values["background"] + values["expected_counts"]}
        excess = np.maximum(step.evaluate(null), 0)
        deficit = np.minimum(step.evaluate({**null, "n_obs": values["n_obs"] + 1}), 0)
        significance = excess + deficit
        statistic = abs(significance)
    else:
        statistic = significance = step.evaluate(values)
    threshold = step.confidence.convert_to("sigma", step.sides)
    detected = np.where(np.isnan(statistic), np.nan, statistic >= threshold)
    return {"significance": significance, "detected": detected}


def compute_probabilities(values: _Values, step: Step) -> dict[str, FloatArray]:
    """Return `clb`, which is P(N ≤ n) without a source, and the `p_value` of the detection step.

    CLb is averaged over the background's uncertainty, as the denominator of CLs is. It comes from
    the significance of n + 1 counts, which keeps its precision in a deep deficit.
    """
    method = "hybrid" if "background_error" in values else None
    significance = step._replace(method=method).evaluate({**values, "n_obs": values["n_obs"] + 1})
    return {
        "clb": gaussian.below(significance),
        "p_value": step.with_function("p_value").evaluate(values),
    }
