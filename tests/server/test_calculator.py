import html
import re
import shutil

import pytest

from countlimits import registry, rendering
from countlimits.registry.poisson import POISSON_METHODS
from countlimits.server.calculator import Calculator

sync_api = pytest.importorskip("playwright.sync_api", reason="This needs Playwright.")
expect = sync_api.expect


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Testing the calculator needs Chromium on the PATH.")
    with sync_api.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, client):
    """Open the calculator. Afterwards, no script has failed and only the server was asked."""
    contexts, errors, url = [], [], str(client.base_url).rstrip("/")

    def visit(query="", **options):
        contexts.append(browser.new_context(**options))
        contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on(
            "request", lambda request: request.url.startswith(url) or errors.append(request.url)
        )
        page.goto(f"{url}/{query}")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not errors


def fill_form(page, n_obs, background, confidence):
    for name, text in {"n_obs": n_obs, "background": background, "confidence": confidence}.items():
        page.fill(f"[name={name}]", text)


def locate_bounds(page, method):
    return page.locator(f"[data-method={method}] .number")


def copy_to_clipboard(page, button):
    page.click(button)
    expect(page.locator("#status")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_typing_updates_every_method(visit):
    page = visit()
    fill_form(page, "8", "9.8", "99%")
    expect(locate_bounds(page, "cls")).to_have_text(["0", "9.34"])
    expect(locate_bounds(page, "classical")).to_have_text(["0", "7.61"])  # 7.602653
    methods = page.locator(".result").evaluate_all("rows => rows.map(row => row.dataset.method)")
    assert methods == [*POISSON_METHODS]
    expect(page.locator(".section")).to_have_text([re.compile("99% one-sided"), "99% two-sided"])
    page.reload()
    expect(locate_bounds(page, "cls")).to_have_text(["0", "9.34"])
    page.click("[data-method=cls] >> text=9.34")
    assert '"upper":9.3391' in page.content()


def test_interval_matches_feldman_cousins(visit):
    page = visit("?n_obs=10&background=3&confidence=90%25")
    page.check("[value=interval]")
    expect(page.locator(".section")).to_have_text(["90% two-sided"])
    expect(locate_bounds(page, "feldman-cousins")).to_have_text([re.compile(r"2\.6[23]"), "13.51"])
    latex = copy_to_clipboard(page, "[data-method=feldman-cousins] button")
    assert re.fullmatch(r"\$2\.6. \\le s \\le 13\.51\$ \(90\\% two-sided, Feldman.+\)", latex)


def test_copy_latex_for_row_and_table(visit):
    page = visit("?n_obs=0&background=&confidence=0.9")
    assert (
        copy_to_clipboard(page, "[data-method=cls] button") == r"$s \le 2.31$ (90\% one-sided, CLs)"
    )
    page.select_option("[name=style]", "aastex")
    expect(page.locator("#latex")).to_have_value(re.compile("deluxetable"))
    assert "2.31" in copy_to_clipboard(page, "#copy")


def test_denied_clipboard_selects_the_latex(visit):
    page = visit("?n_obs=0&background=0")
    page.evaluate("() => { navigator.clipboard.writeText = () => Promise.reject(); }")
    page.click("[data-method=cls] button")
    expect(page.locator("#status")).to_contain_text("refused")
    assert page.evaluate("getSelection().toString()") == r"$s \le 2.31$ (90\% one-sided, CLs)"


def test_invalid_input_replaces_results_and_is_escaped(visit):
    page = visit()
    page.fill("[name=n_obs]", '"><b>5')
    expect(page.locator("#error")).to_contain_text("""n_obs must be a number, but it is '"><b>5'""")
    expect(page.locator("table, b")).to_have_count(0)
    expect(page.locator("#copy")).to_be_hidden()
    page.fill("[name=n_obs]", "5")
    expect(page.locator("#error")).to_be_empty()
    expect(page.locator("[data-method=cls]")).to_be_visible()


def test_results_are_cleared_when_offline(visit):
    page = visit()
    page.context.set_offline(True)
    page.fill("[name=n_obs]", "5")
    expect(page.locator("#error")).to_have_text("The server did not answer.")
    expect(page.locator("table")).to_have_count(0)


def test_empty_interval_and_method_domain_are_explained(visit):
    page = visit("?n_obs=0&background=1e8")
    expect(locate_bounds(page, "classical")).to_have_text(["—", "—"])
    expect(page.locator(".note")).to_contain_text("empty interval")
    expect(page.locator("[data-method=feldman-cousins]")).to_contain_text("1e7 for feldman-cousins")
    expect(locate_bounds(page, "cls")).to_have_text(["0", "2.31"])


def test_page_fits_a_phone_without_scripts(visit):
    page = visit(viewport={"width": 340, "height": 640}, java_script_enabled=False)
    fill_form(page, "8", "9.8", "99%")
    page.click("#submit")
    expect(locate_bounds(page, "cls")).to_have_text(["0", "9.34"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


@pytest.mark.parametrize("style", rendering.STYLES)
def test_extreme_inputs_render(style):
    for n_obs in ("0", "1", "1e12"):
        for background in ("0", "1e-300", "1e13"):
            for confidence in ("0sigma", "50%", "37sigma"):
                form = {"n_obs": n_obs, "background": background, "confidence": confidence}
                kind = "interval" if n_obs == "1" else "limits"
                page, valid = Calculator(form | {"style": style, "kind": kind}).render_page()
                assert valid
                assert not re.search(r"\b(nan|inf|None)\b", page)


def test_navigation_reaches_another_family_and_function(visit):
    page = visit()
    page.get_by_role("link", name="onoff").click()
    expect(page.locator("#tests")).to_contain_text("3.964σ one-sided")
    page.get_by_role("combobox", name="Function").select_option("onoff.significance")
    expect(page.locator("[data-method=li-ma]")).to_be_visible()
    for name, text in {"n_on": "5", "n_off": "0", "ratio": "0.2"}.items():
        page.fill(f"[name={name}]", text)
    expect(locate_bounds(page, "li-ma")).to_have_text("4.232σ one-sided")  # √(10 ln 6)


def test_definitions_have_mathematics_and_default_is_marked(visit):
    page = visit()
    expect(page.locator(".default")).to_have_count(1)
    expect(page.locator("[data-method=cls] .default")).to_be_visible()
    expect(page.locator(".definition")).to_have_count(len(POISSON_METHODS))
    assert page.locator("[data-method=cls] .definition math").count() == 2
    assert "\\(" not in page.inner_text("#results")


def test_every_function_is_reachable_and_its_links_resolve(client):
    pending, visited, linked_paths = ["/"], set(), set()
    while pending:
        response = client.get(pending.pop())
        assert response.status_code == 200, response.url
        names = re.findall(r'(?:\?function=|<option value=")([\w.]+)', response.text)
        pending += [f"/?function={name}" for name in set(names) - visited]
        visited.update(names)
        if 'value="interval">' in response.text:
            pending.append(f"{response.url.copy_merge_params({'kind': 'interval'})}")
        for link in re.findall(r'class="number"><a href="([^"]+)', response.text)[:2]:
            assert client.get(f"/{html.unescape(link)}").status_code == 200
            linked_paths.add(link.partition("?")[0].replace("/", "."))
    assert linked_paths == set(registry.FUNCTIONS)


def test_narrow_interval_keeps_its_width():
    form = {
        "function": "gaussian.upper_limit",
        "mean": "0.5",
        "std": "1e-6",
        "confidence": "1sigma",
    }
    page, _ = Calculator(form).render_page()
    assert ">0.4999990<" in page
    assert ">0.5000010<" in page


def test_costly_method_is_not_computed(monkeypatch):
    monkeypatch.setattr("countlimits.server.calculator.MAX_ROW_SECONDS", 0.5)
    calculator = Calculator({"function": "poisson.mean_upper_limit", "background": "1e12"})
    page, is_valid = calculator.render_page()
    assert not is_valid
    assert "could take" in page
    assert calculator.estimate_cost() < 1


def test_optional_argument_at_its_default_is_passed_with_the_others(client):
    page = client.get("/?function=rates.hardness_ratio&n_off_hard=5&n_off_soft=0&ratio=0.1")
    assert page.status_code == 200
    assert "n_off_soft=0&amp;" in page.text
