"""Both bounds of a result, as the command line and the server report them."""

from collections.abc import Mapping
from typing import Any

from countlimits._core.confidence import Confidence
from countlimits.registry import FUNCTIONS, Function, Method

__all__ = ["EMPTY_INTERVAL_NOTE", "compute_bounds"]

EMPTY_INTERVAL_NOTE = "A negative upper limit means that the interval is empty."
"""The note for a negative result of a method that has `may_be_empty` set."""


def compute_bounds(
    function: Function, arguments: Mapping[str, Any], confidence: Confidence, method: Method | None
) -> tuple[float, float]:
    """Return the ends of an interval function or, for an `upper_limit`, both of its limits.

    `arguments` holds the function's options too.
    """
    keywords = {**arguments, **confidence.keywords}
    if method:
        keywords["method"] = method.name
    if len(function.outputs) == 2:
        lower, upper = function.resolve()(**keywords)
        return lower, upper
    lower_limit = FUNCTIONS[function.name.removesuffix("upper_limit") + "lower_limit"]
    return lower_limit.resolve()(**keywords), function.resolve()(**keywords)
