"""Non-finite numbers in strict JSON."""

from math import inf, isfinite
from typing import Any

__all__ = ["JSON_INFINITIES", "to_json_value"]

JSON_INFINITIES = {inf: "Infinity", -inf: "-Infinity"}
"""The strings that stand for the infinities. NaN is null."""


def to_json_value(value: Any) -> Any:
    """Return the value, or its substitute if it is a float that JSON can't represent."""
    return JSON_INFINITIES.get(value) if isinstance(value, float) and not isfinite(value) else value
