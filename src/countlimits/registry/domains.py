"""The values that each kind of argument may take, and the error for invalid ones."""

from math import inf
from typing import Any, NamedTuple

MAX_COUNT = 1e12


class Domain(NamedTuple):
    """A closed range. NaN belongs to every domain, and stands for a missing value."""

    low: float
    high: float
    requirement: str
    """Completes the sentence "NAME must be ..."."""
    integer: bool = False
    hint: str = ""
    """Advice for a fractional value if `integer` is set, and otherwise for one out of range."""
    accepts_count_unit: bool = False
    """Whether an astropy Quantity in counts is accepted."""

    def with_maximum(self, high: float, reason: str) -> Domain:
        """Return the same domain with a smaller maximum, which messages follow with `reason`."""
        old, new = _format_power_of_ten(self.high), _format_power_of_ten(high)
        requirement = self.requirement.replace(old, f"{new} {reason}")
        return self._replace(high=high, requirement=requirement)

    def excludes(self, values: Any) -> Any:
        """Return whether a number, or each element of a float array, is outside the domain."""
        outside = (values < self.low) | (values > self.high)
        if not self.integer:
            return outside
        if isinstance(values, float | int):
            return outside or values % 1 > 0
        import numpy as np

        return outside | (np.floor(values) < values)

    def get_hint(self, value: float) -> str:
        """Return the advice that applies to an invalid value."""
        return "" if self.integer and not self.low <= value <= self.high else self.hint

    def make_error(self, name: str, value: float, index: str = "", count: str = "") -> ValueError:
        """Return the error for an invalid `value`, with the texts that give its index and count."""
        text = repr(value).removesuffix(".0")
        message = f"{name} must be {self.requirement}, but {name}{index} is {text}{count}."
        return ValueError(f"{message} {self.get_hint(value)}".rstrip())


def _format_power_of_ten(value: float) -> str:
    return f"{value:.0e}".replace("e+0", "e").replace("e+", "e")


_FLOAT_MAX = 1.7976931348623157e308
_FLOAT_MIN = 5e-324
_BELOW_ONE = 1 - 2**-53

COUNT = Domain(
    0,
    MAX_COUNT,
    "whole counts from 0 to 1e12",
    integer=True,
    hint="Pass total counts, and the background separately.",
    accepts_count_unit=True,
)
MEAN = Domain(0, 10 * MAX_COUNT, "from 0 to 1e13", accepts_count_unit=True)
RATIO = Domain(
    1e-12,
    1e12,
    "from 1e-12 to 1e12",
    hint="It is the on exposure over the off exposure, Li & Ma's alpha.",
)
REAL = Domain(-inf, inf, "a number")
NON_NEGATIVE = Domain(0, inf, "0 or more")
MEASUREMENT = Domain(-_FLOAT_MAX, _FLOAT_MAX, "finite", accepts_count_unit=True)
POSITIVE_MEASUREMENT = Domain(
    _FLOAT_MIN, _FLOAT_MAX, "positive and finite", accepts_count_unit=True
)
WEIGHT_SUM = Domain(0, _FLOAT_MAX, "finite and 0 or more", accepts_count_unit=True)
PROBABILITY = Domain(0, 1, "from 0 to 1")
OPEN_PROBABILITY = Domain(1e-300, _BELOW_ONE, "at least 1e-300 and below 1")
DEGREES_OF_FREEDOM = Domain(1, 1e9, "from 1 to 1e9")
TRIALS_FACTOR = Domain(1, _FLOAT_MAX, "finite and at least 1")

LEVEL = Domain(
    0.5,
    _BELOW_ONE,
    "at least 0.5 and below 1",
    hint="For 95% confidence pass level=0.95, or alpha=0.05.",
)
ALPHA = Domain(
    1e-300,
    0.5,
    "from 1e-300 to 0.5",
    hint="alpha is 1 - level: for 95% confidence pass alpha=0.05, or level=0.95.",
)
SIGMA = Domain(0, 37, "from 0 to 37", hint="For a percentage pass a level, such as level=0.9.")
SIGMA_FROM_HALF = Domain(
    0.6744897501960817,
    37,
    "from 0.6745 (50%) to 37 for feldman-cousins",
    hint="Below 50% the construction can give an empty interval.",
)

CONFIDENCE_DOMAINS = {"level": LEVEL, "alpha": ALPHA, "sigma": SIGMA}
