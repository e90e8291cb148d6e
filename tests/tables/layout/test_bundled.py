import json
import re
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from scipy import stats

from countlimits import cli, poisson, tables
from countlimits.rendering import STYLES
from tests.typesetting import make_document, typeset

COMMITTED_DIRECTORY = Path(__file__).parents[3] / "tables"
STALE_MESSAGE = "tables/ is out of date. Run: countlimits build -o tables"


@pytest.fixture(scope="module")
def build_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")
    assert not cli.main(["build", "-o", str(directory)])
    return directory


def split_text_rows(name):
    return [line.split() for line in tables.load(name).render("text").splitlines()]


def test_table_5_4_has_the_books_layout(tmp_path):
    text = typeset(tmp_path, tables.load("5.4").to_latex(standalone=True)).text
    _, upper, lower = (" ".join(part.split()) for part in re.split("(?:Upper|Lower) limit\n", text))
    assert upper.startswith("0 1.87 3.48 5.60 1 3.32 5.40 7.97 ")
    assert " 9 6.06 4.04 2.52 10 6.90 4.71 3.04 " in lower
    assert re.search(r"Table 5\.4.*\(84\.1%\) +\(97\.7%\) +\(99\.9%\)", text, re.DOTALL)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("5.1", "50% 0.6745 50.00"),
        ("5.1", "2σ 2.0000 95.45"),
        ("5.2", "95% 1.6449 95.00"),
        ("5.3", "1σ 1.0000 84.13"),
        ("A.1", "0.50 1.1774"),
        ("A.5", "0 1.87 3.48 5.60 1.84 3.78 6.61"),
        ("A.6", "1 0.17 0.01 0.00 0.17 0.02 0.00"),
        ("delta-ts", "2σ (95.4%) 4.000 6.180 8.025 9.716 11.314 12.849"),
        # Feldman & Cousins 1998, tables X and XII.
        ("feldman-cousins-gaussian", "0.0 0.00 1.00 0.00 1.64 0.00 1.96 0.00 2.58"),
        ("feldman-cousins-sensitivity", "0.0 1.29 2.44 3.09 4.74"),
    ],
)
def test_known_rows_are_printed(name, row):
    assert row.split() in split_text_rows(name)


@pytest.mark.parametrize(
    ("name", "at_1_96"), [("A.2", "0.95000"), ("A.3", "0.97500"), ("A.4", "0.47500")]
)
def test_gaussian_tables_have_tenths_down_and_hundredths_across(name, at_1_96):
    lines = {line[0]: line[1:] for line in split_text_rows(name) if len(line) == 11}
    assert lines["z"] == [f"0.0{digit}" for digit in range(10)]
    assert lines["1.9"][6] == at_1_96
    assert {f"{tenth / 10}" for tenth in range(51)} <= lines.keys()


def test_papers_grids_are_covered():
    backgrounds = [*np.arange(0, 4, 0.5), *range(4, 16)]
    levels = [0.6827, 0.9, 0.95, 0.99]
    grids = {
        "feldman-cousins": {"n_obs": range(21), "background": backgrounds, "level": levels},
        "feldman-cousins-gaussian": {"mean": np.arange(-30, 32) / 10, "level": levels},
        "feldman-cousins-sensitivity": {"background": backgrounds, "level": levels},
        "kbn": {"n_obs": range(11), "background": [0.1, *np.arange(21) / 2], "level": levels[1:]},
    }
    for name, axes in grids.items():
        for axis, points in axes.items():
            assert set(points) <= set(tables.load(name).axes[axis])


def check_notes_and_rows_share_each_page(pages):
    """Each table's last note is the source, and must follow rows of numbers on its page."""
    assert sum(page.count("Source:") for page in pages) == len(tables.names())
    for page in pages:
        if "Source:" in page:
            lines = page.partition("Source:")[0].splitlines()
            assert sum(bool(re.search(r"\d +[−\d.]+$", line)) for line in lines) >= 3


@pytest.mark.parametrize(
    ("document_class", "options", "max_page_count"),
    [("article", "10pt", 85), ("book", "11pt", 97), ("article", "12pt,twocolumn", 112)],
)
def test_fragments_follow_each_other_in_order(
    build_directory, tmp_path, document_class, options, max_page_count
):
    inputs = [
        rf"Text. \input{{{build_directory.as_posix()}/{name}.tex}}" for name in tables.names()
    ]
    document = make_document("\n".join(inputs), options, document_class=document_class)
    result = typeset(tmp_path, document)
    numbers = [int(number) for number in re.findall(r"Table (\d+):", result.text)]
    assert sorted(numbers) == list(range(1, len(inputs) + 1))
    assert "twocolumn" in options or numbers == sorted(numbers)
    check_notes_and_rows_share_each_page(result.pages)
    assert len(result.pages) <= max_page_count


@pytest.mark.parametrize("style", [style for style in STYLES if style != "booktabs"])
def test_every_table_compiles_in_each_journal_class(tmp_path, style):
    standalone = tables.load("delta-ts").to_latex(style=style, standalone=True)
    body = "\\clearpage\n".join(tables.load(name).to_latex(style=style) for name in tables.names())
    preamble = standalone.partition(r"\begin{document}")[0]
    document = f"{preamble}\\begin{{document}}\n{body}\\end{{document}}"
    check_notes_and_rows_share_each_page(typeset(tmp_path, document, style).pages)


def test_handbook_lists_every_table_on_its_page(build_directory, tmp_path):
    pages = typeset(tmp_path, (build_directory / "handbook.tex").read_text("utf-8"), runs=2).pages
    entries = re.findall(r"^ *([A\d.]+) +\S.* (\d+)$", pages[0], re.MULTILINE)
    assert len(entries) == len(tables.names())
    for number, page_number in entries:
        assert f"Table {number} " in pages[int(page_number) - 1]
    assert re.search("Definitions.*One-sided limit.*CLs", pages[1], re.DOTALL)
    check_notes_and_rows_share_each_page(pages)


def test_gaussian_tails_have_digits_past_the_nines():
    for name, limit in (("A.2", "1."), ("A.3", "1."), ("A.4", "0.5")):
        cells = [cell for row in split_text_rows(name) if len(row) == 11 for cell in row[1:]]
        assert not any(re.fullmatch(rf"{re.escape(limit)}0+", cell) for cell in cells)
    assert ["5.0", f"{stats.norm.cdf(5):.9f}"] in [row[:2] for row in split_text_rows("A.3")]


def test_mtbf_factors_are_chi_square_quantiles():
    table = tables.load("mtbf")
    failures, level = np.ix_(*table.axes.values())
    lower = 2 * failures / stats.chi2.ppf((1 + level) / 2, 2 * failures + 2)
    upper = 2 * failures / stats.chi2.ppf((1 - level) / 2, 2 * failures)
    np.testing.assert_allclose(
        [table.values["lower"], table.values["upper"]], [lower, upper], 1e-11
    )
    table = tables.load("mtbf-test-time")
    failures, level = np.ix_(*table.axes.values())
    expected = stats.chi2.ppf(level, 2 * failures + 2) / 2
    np.testing.assert_allclose(table.values["factor"], expected, 1e-11)


def test_binomial_and_rate_ratio_limits_are_beta_quantiles():
    table = tables.load("binomial")
    successes, failures, level = np.ix_(*table.axes.values())
    expected = stats.beta.ppf(level, successes + 1, failures)
    np.testing.assert_allclose(table.values["upper"], expected, 1e-11)
    table = tables.load("rate-ratio")
    n_1, n_2, level = np.ix_(*table.axes.values())
    expected = stats.betaprime.ppf((1 + level) / 2, n_1 + 1, n_2)
    np.testing.assert_allclose(table.values["upper"], expected, 1e-10)


def test_relative_errors_scale_the_background():
    keys = {"n_obs": 3, "background": 3, "efficiency_error": 0.1}
    row = tables.load("relative-errors").lookup(**keys, relative_background_error=0.3, strict=True)
    expected = poisson.upper_limit(**keys, background_error=0.9, level=0.95)
    assert row.upper == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("name", ["A.2", "A.5"])
def test_standalone_document_compiles(tmp_path, name):
    table = tables.load(name)
    assert "Source:" in typeset(tmp_path, table.to_latex(standalone=True)).text


def test_committed_files_are_those_that_a_build_writes(build_directory):
    committed = {path.name for path in COMMITTED_DIRECTORY.glob("*.*") if path.name[0] != "."}
    assert committed == {path.name for path in build_directory.glob("[!.]*")}, STALE_MESSAGE


def test_committed_pages_and_fragments_are_current(build_directory):
    for path in (*build_directory.glob("*.tex"), *build_directory.glob("*.html")):
        is_equal = path.read_text("utf-8") == (COMMITTED_DIRECTORY / path.name).read_text("utf-8")
        assert is_equal, f"{path.name}: {STALE_MESSAGE}"


@pytest.mark.parametrize("name", tables.names())
def test_no_printed_digit_depends_on_the_last_bits(name, monkeypatch):
    """This is what lets the test above compare text on any CPU."""
    table = tables.load(name)
    values, expected = table.values, table.render("text")
    # A Gaussian probability is right to a few ulp, and its tail is printed with nine decimals.
    noise = 1e-13 if "tail" in table.spec.layout else 1e-11
    for factor in (1 - noise, 1 + noise):
        perturbed = {key: v * factor if v.dtype == float else v for key, v in values.items()}
        monkeypatch.setattr(type(table), "values", perturbed)
        assert table.render("text") == expected


@pytest.mark.parametrize("name", tables.names())
def test_committed_data_are_current(build_directory, name):
    """Values are compared, since their last bits depend on the CPU and the bytes on pyarrow."""
    for suffix, read in (("parquet", pyarrow.parquet.read_table), ("csv", pyarrow.csv.read_csv)):
        rebuilt, committed = (
            read(directory / f"{name}.{suffix}")
            for directory in (build_directory, COMMITTED_DIRECTORY)
        )
        assert committed.column_names == rebuilt.column_names, STALE_MESSAGE
        for column in rebuilt.column_names:
            old, new = committed[column].to_numpy(), rebuilt[column].to_numpy()
            if new.dtype == object:
                assert old.tolist() == new.tolist(), STALE_MESSAGE
            else:
                np.testing.assert_allclose(old, new, rtol=2e-12, atol=5e-12, err_msg=STALE_MESSAGE)
    rebuilt, committed = (
        json.loads(
            pyarrow.parquet.read_schema(directory / f"{name}.parquet").metadata[b"countlimits"]
        )
        for directory in (build_directory, COMMITTED_DIRECTORY)
    )
    assert committed == rebuilt, STALE_MESSAGE
