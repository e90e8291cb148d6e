"""Recognition and conversion of units. Times and percentages need no astropy."""

import re
import unicodedata
from contextlib import suppress
from typing import Any

from countlimits._core.optional_dependencies import import_optional
from countlimits.catalogue.read import get_bracketed_suffix
from countlimits.rendering import parse_astropy_unit

__all__ = [
    "FRACTIONS_PER_UNIT",
    "SECONDS_PER_UNIT",
    "find_non_count_unit",
    "get_conversion_factor",
    "get_unit_from_name",
    "is_known_unit",
    "normalize_time_unit",
]

_TIME_UNITS = {
    "ms": (1e-3, "msecs?|(?i:milliseconds?)"),
    "s": (1.0, "(?i:s|secs?|seconds?)"),
    "ks": (1e3, "(?i:ks|ksecs?|kiloseconds?)"),
    "Ms": (1e6, "Msecs?|(?i:megaseconds?)"),
    "min": (60.0, "(?i:mins?|minutes?)"),
    "h": (3600.0, "(?i:h|hrs?|hours?)"),
    "d": (86400.0, "(?i:d|days?)"),
    "wk": (7 * 86400.0, "(?i:wks?|weeks?)"),
    "yr": (365.25 * 86400.0, "(?i:yrs?|years?)"),
}
"""For each symbol, its length in seconds and a pattern for its other spellings."""

SECONDS_PER_UNIT = {symbol: seconds for symbol, (seconds, _) in _TIME_UNITS.items()}
FRACTIONS_PER_UNIT = {"": 1.0, "1": 1.0, "%": 0.01, "percent": 0.01}

_TIME = "|".join(spellings for _, spellings in _TIME_UNITS.values())
_COUNTS = r"(cn?ts?|counts?|ph|photons?|events?)"
_DENOMINATOR = rf"({_TIME}|y|[ck]?m|sr|deg|arc(sec|min)|pix(el)?s?|[kmgt]?ev)"
_NOT_COUNTS = rf"""(?ix)
    \b{_COUNTS}\s*(/|per\b|\s\S+-\d)  # counts per anything
    | (/|\bper\b)[\s(\d.]*{_DENOMINATOR}\d?\b  # anything per time, area or energy
    | (?<![a-z-]){_DENOMINATOR}[*^({{]*-\d(?![\d.]*\s*[kmgt]?ev)  # the same, as a negative power
    | \b(cp[sm]|[mk]?(hz|bq)|rate)\b  # a rate by name
    | \b(10(\^|\*\*)|1e[+-]?\d)  # a power of ten
"""
_ENERGY_BAND = r"(?i)[\d.]+\s*(-+|–|to)\s*[\d.]+\s*[kmgt]?ev"
_BAND_LETTERS = ("H", "S")  # hard and soft, not hours and seconds


def normalize_time_unit(unit: str) -> str:
    """Return the standard symbol for a unit of time, and any other unit unchanged."""
    for symbol, (_, spellings) in _TIME_UNITS.items():
        if re.fullmatch(spellings, unit):
            return symbol
    return unit


def get_unit_from_name(name: str, *, time_only: bool = False) -> str:
    """Return the text in the brackets that end a column's name, unless it is an energy band."""
    text = get_bracketed_suffix(name)
    if time_only and (normalize_time_unit(text) not in SECONDS_PER_UNIT or text in _BAND_LETTERS):
        return ""
    return "" if re.fullmatch(_ENERGY_BAND, text) else text


def find_non_count_unit(unit: str, name: str) -> str:
    """Return the unit that shows that a column does not hold counts, or "" if there is none.

    Brackets in a name often hold a band or an instrument, so they count only if they hold a rate,
    a density or a power of ten.
    """
    if unit:
        return "" if unit == "1" or re.fullmatch(_COUNTS, unit, re.IGNORECASE) else unit
    for text in re.findall(r"[(\[](.*)[)\]]", name, re.DOTALL):
        with_carets = re.sub("[⁻⁰¹²³⁴-⁹]+", r"^\g<0>", text)
        if re.search(_NOT_COUNTS, unicodedata.normalize("NFKC", with_carets).replace("−", "-")):
            return str(text)
    return ""


def get_conversion_factor(
    unit: str, target: str, *, multiplier: str = "", divisor: str = ""
) -> float | None:
    """Return `unit` × `multiplier` / `divisor` in units of `target`, or None if that is undefined.

    Examples
    --------
    >>> [get_conversion_factor(*pair) for pair in (("ksec", "s"), ("%", ""), ("ks", ""))]
    [1000.0, 0.01, None]
    """
    unit, target = normalize_time_unit(unit), normalize_time_unit(target)
    if not (multiplier or divisor):
        if unit == target:
            return 1.0
        for factors in (SECONDS_PER_UNIT, FRACTIONS_PER_UNIT):
            if unit in factors and target in factors:
                return factors[unit] / factors[target]
        if {unit, target} <= {*SECONDS_PER_UNIT, *FRACTIONS_PER_UNIT}:
            return None
    with suppress(ValueError, TypeError):
        product = _parse_linear(unit) * _parse_linear(multiplier) / _parse_linear(divisor)
        return float(product.to(_parse_linear(target)))
    return None


def is_known_unit(unit: str) -> bool:
    """Return whether the unit can be converted to any other."""
    return unit in SECONDS_PER_UNIT or get_conversion_factor(unit, unit, multiplier="1") is not None


def _parse_linear(unit: str) -> Any:
    parsed = parse_astropy_unit(unit)
    if not isinstance(parsed, import_optional("astropy.units", "astropy").UnitBase):
        raise TypeError(f"{unit} is logarithmic, so no factor converts it.")
    return parsed
