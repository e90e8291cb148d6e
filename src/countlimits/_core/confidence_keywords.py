"""Reads the keywords `level`, `alpha` and `sigma`, and percentages."""

from typing import Any

from countlimits.registry.domains import CONFIDENCE_DOMAINS

__all__ = ["parse_fraction", "select_confidence"]


def parse_fraction(text: str) -> float:
    """Read a number or a percentage, giving the double that is nearest to its decimal value.

    Examples
    --------
    >>> parse_fraction("99.73%"), parse_fraction("1e-5 %"), parse_fraction("0.9")
    (0.9973, 1e-07, 0.9)
    """
    number = text.strip().lower()
    try:
        if not number.endswith("%"):
            return float(number)
        # Moving the decimal point in the text is exact, as dividing by 100 would not be.
        digits, marker, exponent = number[:-1].strip().partition("e")
        return float(f"{digits}e{(int(exponent) if marker else 0) - 2}")
    except ValueError:
        raise ValueError(f"{text!r} is not a number or a percentage.") from None


def select_confidence(
    level: Any, alpha: Any, sigma: Any, default_sigma: float | None = None
) -> tuple[str, Any]:
    """Return the name and value of the one keyword that is not None, reading "90%" as 0.9."""
    pairs = zip(CONFIDENCE_DOMAINS, (level, alpha, sigma), strict=True)
    supplied = {kind: value for kind, value in pairs if value is not None}
    if len(supplied) > 1:
        raise ValueError(
            f"Give exactly one of level, alpha and sigma, not {' and '.join(supplied)}."
        )
    if not supplied and default_sigma is None:
        raise ValueError(
            "Give a confidence: exactly one of level, alpha and sigma, such as level=0.95."
        )
    kind, value = next(iter(supplied.items()), ("sigma", default_sigma))
    if isinstance(value, str) and kind != "sigma" and value.rstrip().endswith("%"):
        return kind, parse_fraction(value)
    return kind, value
