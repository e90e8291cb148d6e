"""The three ways to give a confidence: `level`, `alpha` and `sigma`."""

from typing import Any, NamedTuple

from countlimits._core.confidence_keywords import parse_fraction, select_confidence
from countlimits._core.dispatch import call_function
from countlimits.registry.domains import CONFIDENCE_DOMAINS

__all__ = ["Confidence", "parse_fraction"]

_CONFIDENCE_EXAMPLES = "Write 3sigma, 90% or 0.9."

# Below these values of alpha, a description gives alpha, since the percentage would be unreadable.
_MIN_ALPHA_FOR_PERCENTAGE = {"level": 1e-15, "alpha": 1e-4, "sigma": 5e-4}


class Confidence(NamedTuple):
    """One confidence keyword and its value, which may be an array.

    Examples
    --------
    >>> Confidence.parse("2sigma").describe(sides=2)
    '2σ (95.45%) two-sided'
    >>> Confidence.parse("99.73%")
    Confidence(kind='level', value=0.9973)
    """

    kind: str
    value: Any

    @classmethod
    def from_keywords(
        cls,
        level: Any = None,
        alpha: Any = None,
        sigma: Any = None,
        default_sigma: float | None = None,
    ) -> Confidence:
        """Return the one keyword that is not None."""
        return cls(*select_confidence(level, alpha, sigma, default_sigma))

    @classmethod
    def parse(cls, text: str) -> Confidence:
        """Read "3sigma", "3σ", "90%" or "0.9"."""
        number = text.strip().lower()
        kind = "sigma" if number.endswith(("sigma", "σ")) else "level"
        try:
            if kind == "sigma":
                value = float(number.removesuffix("σ").removesuffix("sigma"))
            else:
                value = parse_fraction(number)
        except ValueError:
            raise ValueError(f"{text!r} is not a confidence. {_CONFIDENCE_EXAMPLES}") from None
        domain = CONFIDENCE_DOMAINS[kind]
        if not domain.low <= value <= domain.high:
            raise ValueError(
                f"{text!r} is not a usable confidence: {kind} must be {domain.requirement}. "
                f"{_CONFIDENCE_EXAMPLES}"
            )
        return cls(kind, value)

    @property
    def keywords(self) -> dict[str, Any]:
        """The keyword argument that passes this confidence on."""
        return {self.kind: self.value}

    def convert_to(self, kind: str, sides: int) -> Any:
        """Return the same confidence as another kind, for a limit (1 side) or an interval (2)."""
        if kind == self.kind:
            return self.value
        if "sigma" not in (kind, self.kind):
            return 1 - self.value
        if kind == "sigma":
            alpha = self.convert_to("alpha", sides)
            return call_function("significance.sigma", (alpha,), options=(sides,))
        if kind == "alpha":
            return call_function("significance.p_value", (self.value,), options=(sides,))
        return call_function("gaussian.below" if sides == 1 else "gaussian.within", (self.value,))

    def describe(self, sides: int) -> str:
        """Return the words for a single confidence, such as "99% one-sided"."""
        alpha = self.convert_to("alpha", sides)
        level = self.value if self.kind == "level" else 1 - alpha
        alpha_digits, level_digits = {"level": (1, 15), "alpha": (15, 15), "sigma": (3, 4)}[
            self.kind
        ]
        text = f"{100 * level:.{level_digits}g}%"
        if alpha < _MIN_ALPHA_FOR_PERCENTAGE[self.kind]:
            text = f"α = {alpha:.{alpha_digits}g}"
        if self.kind == "sigma":
            text = f"{self.value:.15g}σ ({text})"
        return f"{text} {'one-sided' if sides == 1 else 'two-sided'}"
