"""Text with formulas in it.

A `str` is always plain text, and prints as typed in every format. Only `Math` and `RawLatex` are
ever read as markup.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

__all__ = [
    "DisplayMath",
    "Math",
    "RawLatex",
    "Text",
    "TextPiece",
    "add_period",
    "extract_first_sentence",
    "join_text",
    "parse_markup",
    "replace_control_characters",
    "split_text",
    "typeset_minus_signs",
    "typeset_powers_of_ten",
]


@dataclass(frozen=True)
class Math:
    r"""A formula, such as ``Math(r"n_\mathrm{obs}")``.

    Parameters
    ----------
    tex : str
        TeX for math mode, without delimiters.
    """

    tex: str


@dataclass(frozen=True)
class DisplayMath(Math):
    """A formula that has a line of its own on a web page, and is inline in a caption.

    Parameters
    ----------
    tex : str
        TeX for math mode, without delimiters.
    """


@dataclass(frozen=True)
class RawLatex:
    """An author's LaTeX, which is written unchanged. Other formats show its text.

    Parameters
    ----------
    source : str
        LaTeX for text mode.
    """

    source: str


type TextPiece = str | Math | RawLatex
type Text = TextPiece | tuple[TextPiece, ...]

_INLINE_FORMULA = re.compile(r"\\\((.+?)\\\)", re.DOTALL)
_DISPLAY_FORMULA = re.compile(r"\\\[(.+?)\\\]", re.DOTALL)
_SCIENTIFIC_NUMBER = re.compile(r"\b(\d[\d.]*e[+-]\d+)")
_MINUS_SIGN = re.compile(r"(^|[\s(\[=<>~]|\.[0-9]+[eE])-(?=\.?[0-9])")
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
# A period after a single letter or one of these words ends an abbreviation.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Za-z])(?<!\b(?:al|vs|cf|Eq|No|Dr|St))(?<!\b(?:Fig|Ref|Tab))\.(?: +(?=[A-Z])|\s*$)"
)


def parse_markup(text: str, *, display: bool = False) -> Text:
    r"""Parse a string in which ``\(...\)`` encloses mathematics.

    Parameters
    ----------
    text : str
        The string.
    display : bool, default False
        Whether ``\[...\]`` encloses mathematics too.

    Returns
    -------
    Text
        `text` itself if it has no formula, and otherwise a tuple of strings and `Math`.

    Examples
    --------
    >>> parse_markup(r"Limits on \(s\)")
    ('Limits on ', Math(tex='s'))
    """
    pieces: list[TextPiece] = []
    for block_index, block in enumerate(_DISPLAY_FORMULA.split(text) if display else [text]):
        if block_index % 2:
            pieces.append(DisplayMath(block))
        else:
            parts = enumerate(_INLINE_FORMULA.split(block))
            pieces += (Math(part) if index % 2 else part for index, part in parts if part)
    return text if all(isinstance(piece, str) for piece in pieces) else tuple(pieces)


def split_text(text: Text) -> tuple[TextPiece, ...]:
    """Split a text into its pieces.

    Parameters
    ----------
    text : Text
        One piece, or a tuple of them.

    Returns
    -------
    tuple of str, Math or RawLatex
        The pieces.
    """
    return text if isinstance(text, tuple) else (text,)


def join_text(separator: str, texts: Iterable[Text]) -> Text:
    """Join the texts that are not empty.

    Parameters
    ----------
    separator : str
        The string between two texts.
    texts : iterable of Text
        The texts.

    Returns
    -------
    Text
        A tuple of pieces, or "" if every text is empty.
    """
    pieces = [piece for text in texts if text for piece in (separator, *split_text(text))]
    return tuple(pieces[1:]) or ""


def add_period(text: Text) -> Text:
    """End a text with a period, unless it is empty or ends a sentence already.

    Parameters
    ----------
    text : Text
        A title or a sentence.

    Returns
    -------
    Text
        The sentence.
    """
    if not text:
        return ""
    last = split_text(text)[-1]
    ending = last.source if isinstance(last, RawLatex) else last
    has_period = isinstance(ending, str) and ending.endswith((".", "?", "!"))
    return text if has_period else join_text("", [text, "."])


def typeset_minus_signs(text: str) -> str:
    """Replace each hyphen that is the sign of a number, an angle or an exponent with a minus.

    Parameters
    ----------
    text : str
        The string.

    Returns
    -------
    str
        The string, with its other hyphens unchanged.

    Examples
    --------
    >>> typeset_minus_signs("-12:30:00 at 0.5-2 keV")
    '−12:30:00 at 0.5-2 keV'
    """
    return _MINUS_SIGN.sub(r"\1−", text) if "-" in text else text


def typeset_powers_of_ten(text: Text) -> Text:
    r"""Replace each number such as 1.2e-11 with a formula.

    Parameters
    ----------
    text : Text
        A generated sentence. Its formulas are unchanged.

    Returns
    -------
    Text
        The pieces.

    Examples
    --------
    >>> typeset_powers_of_ten("a factor of 1.2e-11")
    ('a factor of ', Math(tex='1.2\\times10^{-11}'))
    """
    pieces: list[TextPiece] = []
    for piece in split_text(text):
        if not isinstance(piece, str):
            pieces.append(piece)
            continue
        for index, part in enumerate(_SCIENTIFIC_NUMBER.split(piece)):
            if index % 2:
                mantissa, _, exponent = part.partition("e")
                pieces.append(Math(rf"{mantissa}\times10^{{{int(exponent)}}}"))
            elif part:
                pieces.append(part)
    return tuple(pieces)


def extract_first_sentence(text: Text) -> Text:
    """Return the first sentence of a text, without its period.

    Parameters
    ----------
    text : Text
        A caption.

    Returns
    -------
    Text
        The short form of the caption, for a list of tables or a page's title.
    """
    pieces = split_text(text)
    for index, piece in enumerate(pieces):
        if isinstance(piece, str) and (match := _SENTENCE_END.search(piece)):
            return (*pieces[:index], piece[: match.start()])
        if isinstance(piece, RawLatex):
            for match in _SENTENCE_END.finditer(piece.source):
                if _is_balanced(prefix := piece.source[: match.start()]):
                    return (*pieces[:index], RawLatex(prefix))
    return text


def _is_balanced(source: str) -> bool:
    """Return whether LaTeX source closes each group, optional argument and formula it opens."""
    pairs = (("{", "}"), ("[", "]"), (r"\(", r"\)"))
    is_closed = all(source.count(left) == source.count(right) for left, right in pairs)
    return is_closed and source.count("$") % 2 == 0 and not source.endswith("\\")


def replace_control_characters(text: str) -> str:
    """Replace each run of line breaks and other control characters with a space.

    Parameters
    ----------
    text : str
        The string.

    Returns
    -------
    str
        One line.
    """
    return text if text.isprintable() else _CONTROL_CHARACTERS.sub(" ", text)
