import json
import shlex
import shutil
from urllib.parse import unquote

import pytest

from countlimits import cli, poisson, tables
from countlimits.tables.site import write_site
from countlimits.tables.spec import Spec

PHONE = {"width": 360, "height": 640}


def make_table(name, **texts):
    fields = {"axes": {"z": [1, 2]}, "values": {"p": "gaussian.below"}, "name": name, **texts}
    return tables.Table(Spec.from_mapping(fields))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    assert not cli.main(["build", "-o", str(directory)])
    return directory


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="This needs Playwright.")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Testing the site needs Chromium on the PATH.")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, site):
    """Open a page from disk. Afterwards, no script has failed and nothing else was fetched."""
    contexts, errors = [], []

    def visit(name, directory=site, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda r: r.is_navigation_request() or errors.append(r.url))
        page.goto((directory / f"{name}.html").as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert errors == []


def is_on_top(cell):
    return cell.evaluate(
        """cell => {
            const box = cell.getBoundingClientRect();
            const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
            return cell.contains(document.elementFromPoint(x, y));
        }"""
    )


def test_every_page_is_linked_and_fits_a_phone(visit, site):
    page = visit("index", viewport=PHONE)
    links = page.locator("main a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
    assert sorted(links) == sorted(f"{name}.html" for name in tables.names())
    for link in links:
        page.goto((site / link).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], link
        assert page.locator("math[display=block]").first.bounding_box()["height"] > 10
        assert "Source:" in page.inner_text("main")
        targets = page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
        assert [(site / unquote(target)).is_file() for target in targets] == [True] * 4
        page.fill("#find", page.get_attribute("#find", "placeholder"))
        assert is_on_top(page.locator(".match").first), link


@pytest.mark.parametrize(
    ("name", "query", "cells"),
    [
        ("A.2", "1.96", ["0.95000"]),
        ("A.3", "0.975", ["0.97500"]),
        ("A.5", "0 1", ["1.87", "1.84"]),
        ("A.5", "S = 3, n = 0", ["5.60", "6.61"]),
        ("5.1", "2 sigma", ["2.0000", "95.45"]),
        ("feldman-cousins", "90% b=3 n=0", ["0.00", "1.08"]),
        ("classical", "0 20 alpha=0.1", ["0.00", "—"]),
        ("A.5", "0.5 1", []),
        ("A.5", "-1 1", []),
        ("A.5", "colour=1", []),
        ("feldman-cousins", "alpha=0.1 b=3 n=0", ["0.00", "1.08"]),
    ],
)
def test_search_highlights_cells(visit, name, query, cells):
    page = visit(name)
    page.get_by_role("searchbox", name="Find a cell").fill(query)
    assert page.locator(".match").all_inner_texts() == cells
    assert (cells[-1] if cells else "No such cell") in page.get_by_role("status").inner_text()
    page.fill("#find", "")
    assert page.locator(".match").count() == 0


def test_headers_stay_in_view(visit):
    page = visit("A.2", viewport=PHONE)
    page.fill("#find", "4.98")
    assert is_on_top(page.get_by_role("columnheader", name="0.08"))
    assert is_on_top(page.get_by_role("rowheader", name="4.9"))


def test_copy_latex(visit, site):
    page = visit("5.4", permissions=["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy LaTeX").click()
    page.get_by_text("Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == (site / "5.4.tex").read_text("utf-8")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_contrast_meets_wcag(visit, scheme):
    page = visit("A.5", color_scheme=scheme)
    page.fill("#find", "0 1")

    def get_luminance(selector, style):
        colour = page.locator(selector).first.evaluate(f"e => getComputedStyle(e).{style}")
        channels = [int(part) / 255 for part in colour[4:-1].split(",")]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05

    assert (get_luminance("body", "backgroundColor") < 0.2) == (scheme == "dark")
    for text, background in [
        ("h1", "body"),
        (".note", "body"),
        ("a", "body"),
        (".match", ".match"),
    ]:
        darker, lighter = sorted(
            [get_luminance(text, "color"), get_luminance(background, "backgroundColor")]
        )
        assert lighter / darker > 4.5


def test_tables_are_accessible_without_scripts(visit):
    page = visit("kbn", java_script_enabled=False)
    table = page.get_by_role("table", name="95% confidence")
    assert table.get_by_role("rowheader").count() == 11
    assert table.get_by_role("columnheader").count() == 1 + 3 * 22
    assert page.get_by_role("heading", level=1).count() == 1
    assert page.get_by_role("searchbox").count() == 0


def test_user_text_is_escaped(visit, tmp_path):
    text = "</textarea></script><b>x</b> & y"
    write_site([make_table("my table", title=text, caption=text, source=text)], tmp_path)
    page = visit("index", tmp_path)
    page.get_by_role("link").click()
    assert page.inner_text("h1") == text
    assert page.locator("b").count() == 0


@pytest.mark.parametrize("names", [[""], ["../up"], ["index"], ["a", "A"]])
def test_invalid_page_name_raises(tmp_path, names):
    with pytest.raises(ValueError, match="can't name a page"):
        write_site(map(make_table, names), tmp_path)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "query", "neighbours", "options"),
    [
        ("A.2", "1.965", ["0.95000", "0.95116"], "--z 1.965"),
        ("A.5", "0 1.5", ["1.87", "3.48", "1.84", "3.78"], "--n-obs 0 --sigma 1.5"),
        ("A.5", "0 90%", ["1.87", "3.48", "1.84", "3.78"], "--n-obs 0 --level 90%"),
        ("A.5", "S=1 n=500", ["111.04", "111.03"], "--n-obs 500 --sigma 1"),
    ],
)
def test_off_grid_query_shows_neighbours_and_command(visit, name, query, neighbours, options):
    page = visit(name, viewport=PHONE)
    page.fill("#find", query)
    assert sorted(page.locator(".neighbour").all_inner_texts()) == sorted(neighbours)
    assert all(text in page.inner_text("#neighbours") for text in neighbours)
    assert page.inner_text("#command") == f"countlimits lookup {name} {options}"
    assert is_on_top(page.locator(".neighbour").first)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.fill("#find", "")
    assert page.locator("#off-grid").is_hidden()


def test_off_grid_command_runs_on_the_download(visit, tmp_path, monkeypatch, capsys):
    table = tables.generate(n_obs=[0, 2], background=[0, 1], level=[0.9, 0.95], name="my table")
    write_site([table], tmp_path)
    table.write(tmp_path / "my table.parquet")
    page = visit("my table", tmp_path)
    page.fill("#find", "1 0.5")
    assert page.locator("#neighbours li").count() == 4
    monkeypatch.chdir(tmp_path)
    assert cli.main([*shlex.split(page.inner_text("#command"))[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["upper"] == poisson.upper_limit(1, 0.5, level=0.9)


def test_search_on_a_method_axis(visit, tmp_path):
    methods = ["cls", "feldman-cousins"]
    table = tables.generate(n_obs=[0, 2], level=0.9, method=methods, name="methods")
    write_site([table], tmp_path)
    page = visit("methods", tmp_path)
    for query in ("0 Feldman-Cousins", "method=feldman-cousins n=0 alpha=0.1"):
        page.fill("#find", query)
        assert page.locator(".match").last.inner_text().startswith("2.4")
    page.fill("#find", "feldman-cousins 1")
    assert page.locator("#neighbours li").count() == 2
    words = shlex.split(page.inner_text("#command"))
    options = dict(zip(words[3::2], words[4::2], strict=True))
    assert options.items() >= {"--n-obs": "1", "--method": "feldman-cousins"}.items()
