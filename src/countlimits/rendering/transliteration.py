"""Text as ASCII, for machine-readable tables and FITS headers."""

import re
import unicodedata

from countlimits.rendering.formula import to_plain_text
from countlimits.rendering.markup import Text

__all__ = ["to_ascii"]

_SYMBOLS = str.maketrans(
    {
        **{"≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "∼": "~", "±": "+/-", "×": "x", "→": "->"},
        **{"−": "-", "–": "-", "‐": "-", "—": "--", "·": "*", "⋅": "*", "⁄": "/", "∣": "|"},
        **{"‘": "'", "’": "'", "′": "'", "“": '"', "”": '"', "⟨": "<", "⟩": ">"},
        **{"√": "sqrt", "∑": "sum", "∏": "product", "∫": "integral", "∞": "{infinity}"},
        **{"°": "deg", "ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "ı": "i"},
        **{"\u0304": "", "\u0305": "-bar", "∝": "{propto}"},
    }
)
_SUPERSCRIPT_RUN = re.compile("[⁰¹²³⁴-⁹⁺⁻]+")
_SUBSCRIPT_RUN = re.compile("[₀-₉₊₋]+")
_VULGAR_FRACTION_AFTER_DIGIT = re.compile("(?<=[0-9])(?=[¼-¾⅐-⅞])")
_OPERATOR_AFTER_LETTER = re.compile(r"(?<=\w)(?=[√∑∏∫])")
_GREEK_NAME = re.compile(r"GREEK (SMALL|CAPITAL) LETTER (?:FINAL )?(\w+)")


def to_ascii(text: Text) -> str:
    """Transliterate a text to one line of printable ASCII.

    Powers become ``^2``, and accents are dropped. A Greek letter becomes its name in braces, as in
    the CDS standard for catalogues, and so does any other character.

    Parameters
    ----------
    text : Text
        The text. It may have formulas.

    Returns
    -------
    str
        The transliteration.

    Examples
    --------
    >>> to_ascii("2 Δ ln L = S², α ≤ 10⁻³ (Šidák)")
    '2 {Delta} ln L = S^2, {alpha} <= 10^-3 (Sidak)'
    """
    line = to_plain_text(text)
    if line.isascii():
        return line
    # NFKD alone would turn S² into S2, and 1½ into 11/2.
    line = _SUBSCRIPT_RUN.sub(r"_\g<0>", _SUPERSCRIPT_RUN.sub(r"^\g<0>", line))
    line = _OPERATOR_AFTER_LETTER.sub(" ", line)
    line = _VULGAR_FRACTION_AFTER_DIGIT.sub(" ", line)
    line = unicodedata.normalize("NFKD", line.translate(_SYMBOLS)).translate(_SYMBOLS)
    return re.sub(r"[^ -~]", lambda match: _spell_character(match[0]), line)


def _spell_character(character: str) -> str:
    if unicodedata.combining(character):
        return ""
    name = unicodedata.name(character, "?")
    if greek := _GREEK_NAME.fullmatch(name):
        letter = greek[2].lower().replace("lamda", "lambda")  # Unicode's spelling
        return f"{{{letter if greek[1] == 'SMALL' else letter.capitalize()}}}"
    return f"{{{name.lower()}}}"
