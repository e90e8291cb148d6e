"""Units as people type them: typeset with raised powers, or parsed by astropy."""

import re
import warnings
from typing import Any

from countlimits._core.optional_dependencies import import_optional
from countlimits.rendering.markup import Math, Text, join_text

__all__ = ["parse_astropy_unit", "typeset_unit"]

_LEADING_FACTOR = re.compile(r"(?:1(?:\.0*)?[eE]|10(?:\^|\*\*)[{(]?)([+-]?\d{1,3})[})]?(?:[ *]+|$)")
_UNIT_WITH_POWER = re.compile(
    r"(?<![\w.])([^\W\d_]+)(?:(?:\^|\*\*)?(?:\{([+-]?\d)\}|([+-]?\d))|(?:\^|\*\*)\(([+-]?\d)\))"
    r"(?![\w.])"
)


def typeset_unit(unit: Text, power: int = 0) -> Text:
    """Typeset a unit, multiplied by a power of ten.

    Parameters
    ----------
    unit : Text
        In a string, "cm-2", "cm^-2" and "cm2" are powers, and a leading "1e-14" joins `power`.
    power : int, default 0
        The exponent of the factor.

    Returns
    -------
    Text
        The unit, with a formula for each power.

    Examples
    --------
    >>> from countlimits.rendering import to_plain_text
    >>> to_plain_text(typeset_unit("1e-14 erg cm-2 s^-1", power=-3))
    '10⁻¹⁷ erg cm⁻² s⁻¹'
    """
    if isinstance(unit, str):
        if factor := _LEADING_FACTOR.match(unit):
            unit, power = unit[factor.end() :], power + int(factor[1])
        unit = _raise_powers(unit)
    return join_text(" ", [Math(f"10^{{{power}}}") if power else "", unit])


def parse_astropy_unit(text: str) -> Any:
    """Parse a unit with astropy.

    Parameters
    ----------
    text : str
        The unit. "counts" is read as "ct".

    Returns
    -------
    astropy.units.Unit
        An `UnrecognizedUnit` that keeps `text`, if astropy does not know it.
    """
    units = import_optional("astropy.units", "astropy")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It reads "erg/cm2/s", but warns of the two slashes.
        return units.Unit(re.sub(r"\bcounts\b", "ct", text), parse_strict="silent")


def _raise_powers(unit: str) -> Text:
    pieces: list[Text] = []
    end = 0
    for match in _UNIT_WITH_POWER.finditer(unit):
        pieces += [unit[end : match.end(1)], Math(f"^{{{match[2] or match[3] or match[4]}}}")]
        end = match.end()
    return join_text("", [*pieces, unit[end:]])
