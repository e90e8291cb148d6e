"""The declaration of a table: its axes, its value columns and its text."""

from countlimits.tables.spec.axes import (
    CONFIDENCE_KINDS,
    KEY_TOLERANCE,
    METHOD_AXIS,
    Axis,
    FloatArray,
    get_key_domain,
)
from countlimits.tables.spec.bundled import load_bundled_spec, names
from countlimits.tables.spec.columns import (
    OPERATIONS,
    ComputedColumn,
    DerivedColumn,
    LabelColumn,
    ValueColumn,
)
from countlimits.tables.spec.keywords import build_spec, select_functions
from countlimits.tables.spec.model import TEXT_FIELDS, Spec, parse_stored_spec

__all__ = [
    "CONFIDENCE_KINDS",
    "KEY_TOLERANCE",
    "METHOD_AXIS",
    "OPERATIONS",
    "TEXT_FIELDS",
    "Axis",
    "ComputedColumn",
    "DerivedColumn",
    "FloatArray",
    "LabelColumn",
    "Spec",
    "ValueColumn",
    "build_spec",
    "get_key_domain",
    "load_bundled_spec",
    "names",
    "parse_stored_spec",
    "select_functions",
]
