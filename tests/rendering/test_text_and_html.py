import shutil
from html.parser import HTMLParser

import pytest
from playwright.sync_api import sync_playwright

from countlimits.rendering import MAX_CELLS, Column, Number, Sheet, render
from tests.rendering.sheets import SPECIAL_CHARACTERS, make_catalogue, make_sheet_of_text


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_terminal_text_is_aligned_under_its_groups():
    columns = [
        Column("Name", ["a", "中文"]),
        Column("x", [Number(1.25), Number(-10.5)], groups=("A wide group",)),
        Column("y", [None, Number(3)], unit="s-1", groups=("A wide group",)),
    ]
    assert render(Sheet(columns), "text").splitlines() == [
        "───────────────────",
        "      A wide group",
        "      ─────────────",
        "Name       x      y",
        "              (s⁻¹)",
        "───────────────────",
        "a       1.25      …",
        "中文  -10.5       3",
        "───────────────────",
    ]


@pytest.mark.parametrize(
    ("unit", "power", "expected"),
    [
        ("1e-14 erg/cm2/s", 0, "(10⁻¹⁴ erg/cm²/s)"),
        ("10^-14 erg", -3, "(10⁻¹⁷ erg)"),
        ("10**3 s", -3, "(s)"),
        ("keV^(-1)", 0, "(keV⁻¹)"),
        ("1 eV", 0, "(1 eV)"),
    ],
)
def test_unit_has_raised_powers_and_one_power_of_ten(unit, power, expected):
    assert expected in render(Sheet([Column("x", [Number(1)], unit, power)]), "text")


def test_markdown_has_values_and_limits():
    lines = render(make_catalogue(2), "markdown").splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:6]]
    assert cells[0] == ["Source", "n_obs", "Flux (10⁻¹⁵ erg cm⁻² s⁻¹)"]
    assert cells[2:] == [["SRC000", "0", "$12.3^{+4.1}_{-3.4}$"], ["SRC001", "7", "<5.6"]]


def test_text_is_escaped_in_markdown():
    text = render(make_sheet_of_text("# a|b *c* <i> _d_\n$e$"), "markdown")
    escaped = r"# a\|b \*c\* \<i\> \_d\_ \$e\$"
    assert text.startswith("\\" + escaped + "\n")
    assert text.count(escaped) == 6


@pytest.mark.parametrize("standalone", [False, True])
def test_text_is_escaped_in_html(standalone):
    text = f'"><script>alert(1)</script> &amp; {SPECIAL_CHARACTERS}'
    page = ParsedPage(render(make_sheet_of_text(text), "html", standalone=standalone))
    assert "script" not in page.tags
    assert page.texts.count(text) == 6 + standalone
    assert ("html" in page.tags) == standalone


def test_html_has_errors_limits_and_mathml():
    html = render(make_catalogue(3), "html")
    for expected in ("<sup>+4.1</sup><sub>−3.4</sub>", "&lt;5.6", "<msub>", '"missing"'):
        assert expected in html


def test_user_html_template_escapes_once(tmp_path):
    (tmp_path / "own.j2").write_text("{{ caption }}|{{ label }}")
    assert (
        render(make_sheet_of_text("a<b"), "html", template=tmp_path / "own.j2") == "a&lt;b|a&lt;b"
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: render(make_catalogue(1), "pdf"), "Choose from latex"),
        (lambda: render(make_catalogue(1), "latex", style="apj"), "Choose from booktabs"),
        (
            lambda: render(make_catalogue(1), "text", template="own.j2"),
            "applies to LaTeX, Typst and HTML",
        ),
        (lambda: render(make_catalogue(1), "text", captoin="x"), "Did you mean caption"),
        (lambda: render(make_catalogue(1), "text", decimals=-1), "decimals must be from 0 to 20"),
        (lambda: Sheet([Column("a", ["x"]), Column("b", [])]), "equally long"),
        (lambda: Sheet([Column("a", [""] * (MAX_CELLS + 1))]), "Parquet or CSV"),
    ],
)
def test_invalid_call_raises(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_standalone_page_fits_a_phone_and_its_table_scrolls():
    sheet = make_catalogue(4, *[Column("Band", ["-27:52:51.5"] * 4)] * 8, caption="word " * 50)
    get_mask = "getComputedStyle(document.querySelector('.scroller')).maskImage"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 640})
        page.set_content(render(sheet, "html", standalone=True))
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.wait_for_function(f"{get_mask}.includes('gradient')")
        page.set_viewport_size({"width": 1800, "height": 640})
        page.wait_for_function(f"{get_mask} == 'none'")
        browser.close()
