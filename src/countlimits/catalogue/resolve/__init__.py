"""The second stage of the pipeline: resolve each option to validated numbers with a unit."""

from countlimits.catalogue.resolve.grouping import sum_groups
from countlimits.catalogue.resolve.inputs import list_required_columns, resolve_inputs
from countlimits.catalogue.resolve.model import Input, Resolved
from countlimits.catalogue.resolve.units import (
    SECONDS_PER_UNIT,
    get_conversion_factor,
    is_known_unit,
    normalize_time_unit,
)
from countlimits.catalogue.resolve.validation import POSITIVE, validate_inputs

__all__ = [
    "POSITIVE",
    "SECONDS_PER_UNIT",
    "Input",
    "Resolved",
    "get_conversion_factor",
    "is_known_unit",
    "list_required_columns",
    "normalize_time_unit",
    "resolve_inputs",
    "sum_groups",
    "validate_inputs",
]
