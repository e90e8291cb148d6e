"""Formulas as MathML and as plain text.

latex2mathml parses the TeX. It accepts input that TeX rejects, and passes unknown commands through,
so a formula is checked first against the commands that only typeset mathematics.
"""

import html
import re
from functools import cache, lru_cache
from xml.etree.ElementTree import Element

from countlimits.rendering.markup import (
    Math,
    RawLatex,
    Text,
    TextPiece,
    replace_control_characters,
    split_text,
)

__all__ = ["COMBINING_ACCENTS", "MAX_FORMULA_LENGTH", "parse_formula", "to_plain_text"]

MAX_FORMULA_LENGTH = 1000

COMBINING_ACCENTS = {
    **{"¯": "\u0305", "―": "\u0305", "^": "\u0302", "~": "\u0303"},
    **{"˙": "\u0307", "¨": "\u0308", "→": "\u20d7"},
}
"""The combining character for each accent of a MathML ``mover``."""

_STRUCTURE_COMMANDS = (
    "frac sqrt left right text textrm mbox operatorname mathrm mathit mathbf mathsf mathtt mathcal "
    "mathbb boldsymbol rm it bf bar overline hat widehat tilde widetilde dot ddot vec quad qquad "
    "binom big Big bigl bigr Bigl Bigr Pr det not"
)
_ESCAPED_CHARACTERS = ",;:! %{}|#&_$"
_COMMAND = re.compile(r"\\([A-Za-z]+|.|$)", re.DOTALL)
_SPECIAL_CHARACTER = re.compile(r"[%&#$]|\^\^")
_UNBRACED_SCRIPT = re.compile(r"[_^]\s*(-?[0-9][0-9.]*[0-9]|-[0-9])")
_RELATIONS = frozenset("=<>≤≥≠≈≃∼~≡∝→≪≫≲≳∈∣")
_SCRIPT_CHARACTERS = "0123456789+−"
_SMALL_SCRIPTS = {
    "^": str.maketrans(_SCRIPT_CHARACTERS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"),
    "_": str.maketrans(_SCRIPT_CHARACTERS, "₀₁₂₃₄₅₆₇₈₉₊₋"),
}
_SCRIPT_MARKS = {
    **dict.fromkeys(("msub", "munder"), "_"),
    **dict.fromkeys(("msup", "mover"), "^"),
    **dict.fromkeys(("msubsup", "munderover"), "_^"),
}


@lru_cache(maxsize=1024)
def parse_formula(tex: str, display: bool = False) -> Element:
    """Parse a formula.

    Parameters
    ----------
    tex : str
        TeX for math mode.
    display : bool, default False
        Whether the formula has a line of its own.

    Returns
    -------
    xml.etree.ElementTree.Element
        A MathML ``math`` element. It is cached, so it must not be modified.

    Raises
    ------
    ValueError
        If the formula is malformed, or has a command that does more than typeset mathematics.
    """
    from latex2mathml.converter import convert_to_element

    try:
        _validate_tex(tex)
        root = convert_to_element(tex, display="block" if display else "inline")
        _normalize_element(root)
    except Exception as error:  # The library's errors have no common base class.
        reason = str(error) if isinstance(error, ValueError) else "it is incomplete or malformed"
        raise ValueError(f"Can't set the formula '{tex[:80]}': {reason}.") from None
    root.attrib.clear()
    return root


def to_plain_text(text: Text) -> str:
    r"""Convert a text to one line of Unicode.

    Parameters
    ----------
    text : Text
        The text.

    Returns
    -------
    str
        The text, in which a formula keeps its meaning.

    Examples
    --------
    >>> to_plain_text(("where ", Math(r"\frac{a+b}{2} \le \sigma^2")))
    'where (a+b)/2 ≤ σ²'
    """
    return replace_control_characters("".join(map(_format_piece, split_text(text))))


def _format_piece(piece: TextPiece) -> str:
    if isinstance(piece, RawLatex):
        return _format_raw_latex(piece.source)
    return _format_formula(piece.tex) if isinstance(piece, Math) else piece


@lru_cache(maxsize=1024)
def _format_formula(tex: str) -> str:
    return " ".join(_format_element(parse_formula(tex)).split())


def _format_raw_latex(source: str) -> str:
    from pylatexenc.latex2text import LatexNodes2Text

    # The library would print "<cit.>" or "<ref>", which loses the key.
    source = re.sub(r"\\(?:cite[a-z]*|(?:eq)?ref)\*?(?:\[[^]]*\])*\{([^}]*)\}", r"[\1]", source)
    try:
        return str(LatexNodes2Text().latex_to_text(source))
    except Exception:  # It fails on some valid commands, such as \href.
        return source


@cache
def _get_allowed_commands() -> frozenset[str]:
    from latex2mathml import commands, symbols_parser

    names = (*symbols_parser.SYMBOLS, *commands.FUNCTIONS, *commands.LIMIT)
    known = [name[1:] for name in names if name.startswith("\\") and name[1:].isalpha()]
    return frozenset([*known, *_STRUCTURE_COMMANDS.split(), *_ESCAPED_CHARACTERS])


def _validate_tex(tex: str) -> None:
    if len(tex) > MAX_FORMULA_LENGTH:
        raise ValueError(f"it is longer than {MAX_FORMULA_LENGTH} characters")
    commands = _COMMAND.findall(tex)
    for name in commands:
        if name not in _get_allowed_commands():
            raise ValueError(
                f"\\{name} is not in the TeX that tables can use. "
                "For a command of your own, use raw_latex"
            )
    if commands.count("left") != commands.count("right"):
        raise ValueError(r"\left and \right must be paired")
    characters = _COMMAND.sub("x", tex)
    if special := _SPECIAL_CHARACTER.search(characters):
        raise ValueError(f"{special[0]} needs a backslash before it")
    if script := _UNBRACED_SCRIPT.search(characters):
        # TeX would take the first character alone, which is seldom what is meant.
        raise ValueError(f"{script[1]} needs braces around it")
    depth = 0
    for character in characters:
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth < 0:
            break
    if depth:
        raise ValueError("its braces are not balanced")


def _normalize_element(element: Element) -> None:
    """Decode the library's character references, and give browsers TeX's spacing."""
    expected_count = {"mfrac": 2, "msqrt": 1, "mover": 2}.get(element.tag, 0)
    if len(element) < expected_count:
        raise ValueError("a command has too few arguments")
    previous = None
    for child in list(element):
        _normalize_element(child)
        is_upright = child.tag == "mi" and child.get("mathvariant") == "normal"
        if is_upright and previous is not None and element.tag == "mrow":
            previous.text = f"{previous.text}{child.text}"
            element.remove(child)
        else:
            previous = child if is_upright else None
    text = element.text = html.unescape(element.text or "")
    if element.tag == "mi" and text in (",", ";"):
        element.tag = "mo"
    elif element.tag == "mi" and len(text) > 1 and not element.attrib:  # a function, such as ln
        element.tag = "mo"
        element.attrib.update(lspace="0.17em", rspace="0.17em")
    elif element.tag == "mi" and len(text) == 1 and "Α" <= text <= "Ω":
        element.set("mathvariant", "normal")
    elif element.tag == "mo" and text == "/":
        element.attrib.update(lspace="0", rspace="0")


def _format_element(element: Element) -> str:
    parts = [*map(_format_element, element)]
    text = element.text or ""
    match element.tag:
        case "mo" if text in _RELATIONS or (len(text) > 1 and text.isalpha()):
            return f" {text} "
        case "mo" if text in (",", ";"):
            return f"{text} "
        case "mspace":
            return "" if element.get("width", "").startswith(("-", "negative")) else " "
        case "mfrac" if element.get("linethickness") == "0":
            return f"{parts[0]} choose {parts[1]}"
        case "mfrac":
            return "/".join(map(_parenthesize, parts))
        case "msqrt":
            return f"√{_parenthesize(''.join(parts))}"
        case "mroot":
            return f"{_parenthesize(parts[0])}^(1/{_parenthesize(parts[1])})"
        case "mover" if parts[1].strip() in COMBINING_ACCENTS:
            return _parenthesize(parts[0]) + COMBINING_ACCENTS[parts[1].strip()]
        case tag if tag in _SCRIPT_MARKS:
            scripts = map(_format_script, _SCRIPT_MARKS[tag], parts[1:], strict=True)
            separator = " " if element[0].tag == "mo" and element[0].text != ")" else ""
            return parts[0].rstrip() + "".join(scripts) + separator
    return text + "".join(parts)


def _format_script(mark: str, script: str) -> str:
    script = script.strip()
    if set(script) <= set(_SCRIPT_CHARACTERS):
        return script.translate(_SMALL_SCRIPTS[mark])
    return script if set(script) <= set("′″") else mark + _parenthesize(script)


def _parenthesize(text: str) -> str:
    text = text.strip()
    return text if len(text) == 1 or text.isalpha() or text.isdigit() else f"({text})"
