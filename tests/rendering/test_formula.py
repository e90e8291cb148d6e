from xml.etree import ElementTree

import pytest

from countlimits import registry
from countlimits.rendering import (
    Math,
    RawLatex,
    escape_latex,
    extract_first_sentence,
    parse_markup,
    render_html_text,
    to_ascii,
    to_plain_text,
)


@pytest.mark.parametrize(
    ("tex", "expected"),
    [
        (r"n_\mathrm{obs}", "n_obs"),
        ("10^{-15}", "10⁻¹⁵"),
        (r"\frac{a+b}{2}", "(a+b)/2"),
        (r"\sqrt{2\pi}", "√(2π)"),
        (r"x<\alpha", "x < α"),
        (r"\sum^N_n x", "∑_n^N x"),
        (r"\left(x\right)^3", "(x)³"),
        (r"2 \Delta \ln L \ne S^2", "2Δ ln L ≠ S²"),
        (r"\bar{P}(N \le n; s)", "P\u0305(N ≤ n; s)"),
        (r"F_{\rm X} \lesssim 5\%", "F_X ≲ 5%"),
        (r"e^{-t^2/2}", "e^(−t²/2)"),
    ],
)
def test_plain_text_is_unambiguous(tex, expected):
    assert to_plain_text(Math(tex)) == expected


def test_mathml_is_well_formed_and_escaped():
    root = ElementTree.fromstring(render_html_text(Math(r"n_\mathrm{obs} < \text{<b>x</b>}")))
    assert [element.text for element in root.iter() if element.text] == [
        "n",
        "obs",
        "<",
        "<b>x</b>",
    ]
    assert root.find(".//msub") is not None


@pytest.mark.parametrize(
    "tex",
    [
        *(r"\input{x}", r"\text{\input{x}}", r"\def\x{y}", r"\href{a}{b}", "x^^41", "x\\"),
        *("{x", "x}", "}x{", "x^", "x^2^3", "x^10", "10^-3", r"\left(x", r"\frac{1}"),
        *("5%", "a&b", "$", "#"),
    ],
)
def test_invalid_formula_raises(tex):
    for convert in (to_plain_text, escape_latex, render_html_text):
        with pytest.raises(ValueError, match="Can't set the formula"):
            convert(Math(tex))


def test_registry_formulas_are_valid():
    for function in registry.FUNCTIONS.values():
        symbols = [function.symbol, *(argument.symbol for argument in function.arguments)]
        texts = [parse_markup(method.definition) for method in function.methods.values()]
        for text in (*map(Math, filter(None, symbols)), *texts):
            assert "\\" not in to_plain_text(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (parse_markup(r"\(2 \Delta \ln L = S^2\)"), "2{Delta} ln L = S^2"),
        ("α = 10⁻¹⁵, λ₁", "{alpha} = 10^-15, {lambda}_1"),
        ("Šidák, Kraft–Burrows", "Sidak, Kraft-Burrows"),
        ("1½ µm ≤ 3σ", "1 1/2 {mu}m <= 3{sigma}"),
        (Math(r"\bar{P}, S\sqrt{n+1}"), "P-bar, S sqrt(n+1)"),
    ],
)
def test_ascii_keeps_the_meaning(text, expected):
    assert to_ascii(text) == expected


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Limits. They are one-sided.", "Limits"),
        (
            "Sources of Smith et al. (2020), J. Doe and Fig. A1. More.",
            "Sources of Smith et al. (2020), J. Doe and Fig. A1",
        ),
        (parse_markup(r"Limits on \(s\). Each is \(x\)."), "Limits on s"),
        (RawLatex(r"Limits \emph{here. There} too. More"), "Limits here. There too"),
    ],
)
def test_first_sentence(caption, expected):
    assert to_plain_text(extract_first_sentence(caption)) == expected


def test_raw_latex_is_unchanged_in_latex_and_text_elsewhere():
    text = RawLatex(r"See \citep{zech89} on \emph{limits} of 5\%")
    assert escape_latex(text) == text.source
    assert to_plain_text(text) == render_html_text(text) == "See [zech89] on limits of 5%"
