"""The third stage of the pipeline: compute every result for a batch of rows."""

from countlimits.catalogue.compute.analysis import (
    Analysis,
    Tally,
    compute_results,
    estimate_result_count,
)
from countlimits.catalogue.compute.quantities import BAND_ROLES, BASIC_ROLES, Quantity, Role

__all__ = [
    "BAND_ROLES",
    "BASIC_ROLES",
    "Analysis",
    "Quantity",
    "Role",
    "Tally",
    "compute_results",
    "estimate_result_count",
]
