"""Text as LaTeX that prints it as typed, with no package and in any font encoding.

pylatexenc gives each character's command. Many of its commands need a package or the T1 encoding,
so it is used as it is only for the characters that the LaTeX kernel supports.
"""

import re
from functools import cache
from unicodedata import decomposition, normalize

from countlimits.rendering.formula import parse_formula
from countlimits.rendering.markup import (
    Math,
    RawLatex,
    Text,
    TextPiece,
    replace_control_characters,
    split_text,
    typeset_minus_signs,
)

__all__ = ["escape_latex"]

# pylatexenc lacks these, or its command prints another glyph in the default encoding.
_OVERRIDES = {
    **{character: f"\\{character}" for character in "_%&#${}"},  # common enough to save an import
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    **{"|": "$|$", "′": "$'$", "″": "$''$", "☉": r"$\odot$", "\u202f": r"\,"},
    **{"°": r"$^\circ$", "µ": r"$\mu$", "×": r"$\times$", "·": r"$\cdot$"},
    **{"→": r"$\to$", "←": r"$\gets$", "–": "{--}", "—": "{---}"},
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\ufeff", ""),
}
_KERNEL_CHARACTERS = re.compile(
    "[ -~\u00a0-ÿıŁłŒœΑ-Ωα-ωϑϕϖϱϵ\u2009‐‘’“”†‡•…‰€™ℓℏ↔↑↓∂∆∇∈∏∑−∓∘√∝∞∣∥∫∼≃≈≠≡≤≥≪≫⊕⊙⊥⋅⋆⋯⟨⟩]"
)
_T1_CHARACTERS = "«»ÐÞðþĄąĐđĘęĮįŊŋŲų„‚‹›"
_LATEXSYM_CHARACTERS = "⊏⊐℧□◊⊲⊳⊴⊵"  # The kernel defines their commands to raise an error.
_ACCENT_COMMANDS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307", "`'^~=u.", strict=True))
_ACCENT_COMMANDS |= dict(zip("\u0308\u030a\u030b\u030c\u0323\u0326\u0327", '"rHvdcc', strict=True))
_MATH_COMMAND = re.compile(r"\\ensuremath\{(.*)\}")
_UNSAFE_TEXT = re.compile(
    r"(?P<superscript>[⁰¹²³⁴-⁹⁺⁻]+)|(?P<subscript>[₀-₉₊₋]+)|(?P<ligature>[-',])(?=(?P=ligature))"
    r"|[^A-Za-z0-9 .:;!?()+=/@*\[\]',-]"
)


def escape_latex(text: Text) -> str:
    r"""Convert a text to LaTeX.

    Parameters
    ----------
    text : Text
        The text. Its strings are escaped, and its formulas are checked.

    Returns
    -------
    str
        LaTeX for text mode.

    Raises
    ------
    ValueError
        If a formula is invalid.

    Examples
    --------
    >>> print(escape_latex(("5% of α_1 ", Math(r"\leq x^2"))))
    5\% of $\alpha$\_1 $\leq x^2$
    """
    tex = "".join(map(_escape_piece, split_text(text)))
    # After a row's \\ these would be read as its options.
    return f"{{}}{tex}" if tex.lstrip().startswith(("[", "*")) else tex


def _escape_piece(piece: TextPiece) -> str:
    if isinstance(piece, RawLatex):
        return piece.source
    if isinstance(piece, Math):
        parse_formula(piece.tex)
        # \text belongs to amsmath, and \textrm to every document.
        tex = replace_control_characters(piece.tex).replace(r"\text{", r"\textrm{")
        return "$" + (re.sub(r"[^ -~]", _escape_in_math_mode, tex) or " ") + "$"
    line = typeset_minus_signs(replace_control_characters(piece))
    return _UNSAFE_TEXT.sub(_escape_match, normalize("NFC", line))


def _escape_in_math_mode(match: re.Match[str]) -> str:
    tex = _escape_piece(match[0])
    return rf"{{\ensuremath{{{tex[1:-1]}}}}}" if tex.startswith("$") else rf"\textrm{{{tex}}}"


def _escape_match(match: re.Match[str]) -> str:
    if match.lastgroup == "ligature":
        return match[0] + "{}"
    if match.lastgroup:
        mark = "^" if match.lastgroup == "superscript" else "_"
        return f"${mark}{{{normalize('NFKC', match[0]).replace('−', '-')}}}$"
    return _escape_character(match[0])


@cache
def _escape_character(character: str) -> str:
    if character in _OVERRIDES:
        return _OVERRIDES[character]
    if character in _T1_CHARACTERS:
        return rf"{{\fontencoding{{T1}}\selectfont {character}}}"
    decomposed = normalize("NFD", character)
    base, accent = normalize("NFC", decomposed[:-1]), decomposed[-1]
    if accent in _ACCENT_COMMANDS and _KERNEL_CHARACTERS.match(base):
        is_dotless = base == "i" and _ACCENT_COMMANDS[accent] not in "dc"
        return rf"\{_ACCENT_COMMANDS[accent]}{{{r'\i' if is_dotless else _escape_piece(base)}}}"

    from pylatexenc.latexencode import get_builtin_uni2latex_dict

    command: str = get_builtin_uni2latex_dict().get(ord(character), "")
    math = _MATH_COMMAND.fullmatch(command)
    if command and _KERNEL_CHARACTERS.match(character):
        if math:
            return f"${math[1]}$"
        return command + "{}" if re.fullmatch(r"\\[A-Za-z]+", command) else command
    if decomposition(character).startswith("<") and normalize("NFKC", character).isascii():
        return _escape_piece(normalize("NFKC", character))
    # The rest print as a code point, unless a package or a Unicode engine has the glyph.
    code_point = f"[U+{ord(character):04X}]"
    if math and re.fullmatch(r"\\[A-Za-z]+", math[1]) and character not in _LATEXSYM_CHARACTERS:
        return rf"{{\ifdefined{math[1]}${math[1]}$\else{code_point}\fi}}"
    if not character.isprintable():
        return f"{{{code_point}}}"
    return rf"{{\ifdefined\Umathcode {character}\else{code_point}\fi}}"
