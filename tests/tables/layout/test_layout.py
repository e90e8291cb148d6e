import re
from itertools import product

import numpy as np
import pytest
from astropy.io import ascii

from countlimits import poisson, tables
from countlimits.rendering import DASH, round_cell, to_plain_text
from countlimits.tables.layout import build_sheet
from countlimits.tables.spec import Spec
from tests.typesetting import make_document, typeset

AXES = {"n_obs": [0, 1, 9], "background": [0, 0.5], "alpha": [0.1, 0.05]}
LIMITS = {"lower": "poisson.lower_limit", "upper": "poisson.upper_limit"}


def make_table(axes=AXES, values=LIMITS, method=None, **layout):
    fields = {"axes": axes, "values": values, "layout": layout}
    if method:
        fields["method"] = method
    return tables.Table(Spec.from_mapping(fields))


def render_words(table, **options):
    return " ".join(table.render("text", **options).split())


def iterate_labelled_cells(sheet):
    """Each cell with all that a reader sees around it."""
    section = ""
    for row in range(sheet.row_count):
        section = to_plain_text(sheet.sections.get(row, section))
        stubs = [
            f"{to_plain_text(c.header)} = {c.cells[row].value}"
            for c in sheet.columns[: sheet.stub_count]
        ]
        for column in sheet.columns[sheet.stub_count :]:
            *groups, header = map(to_plain_text, (*column.groups, column.header))
            if header[0].isdigit():
                header = f"{groups.pop().split()[-1]} = {header}"
            yield (
                " ".join([section, *stubs, to_plain_text(column.panel), *groups, header]),
                column.cells[row],
            )


@pytest.mark.parametrize("values_in", ["columns", "panels", "sections"])
def test_each_cell_has_its_own_labels_in_every_layout(values_in):
    for positions in product(["rows", "columns", "panels", "sections"], repeat=2):
        layout = {"rows": ["n_obs"], values_in: ["values"]}
        for axis, position in zip(["background", "alpha"], positions, strict=True):
            layout.setdefault(position, []).append(axis)
        cells = list(iterate_labelled_cells(build_sheet(make_table(**layout))))
        assert len({labels for labels, _ in cells}) == len(cells) == 24
        for labels, cell in cells:
            n, b, alpha = (
                float(re.search(rf"{s} = ([\d.]+)", labels)[1]) for s in ("n_obs", "b", "α")
            )
            function = poisson.upper_limit if "Upper" in labels else poisson.lower_limit
            assert cell.value == function(n, b, alpha=alpha)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (3, 1, 1), (1, 40, 2), (30, 30, 3), (2, 3, 30)])
def test_default_layout_prints_every_value_once(sizes):
    axes = {
        "n_obs": list(range(sizes[0])),
        "background": list(range(sizes[1])),
        "sigma": [1 + k / 8 for k in range(sizes[2])],
    }
    table = make_table(axes)
    sheet = build_sheet(table)
    printed = [cell.value for column in sheet.columns[sheet.stub_count :] for cell in column.cells]
    assert sorted(printed) == sorted(np.ravel(list(table.values.values())))


def test_text_states_method_confidence_and_sidedness():
    text = tables.generate(n_obs=[0, 1], background=2.5, level=0.9, method="bayes").render("text")
    for words in ("Lower Upper", "Bayesian method", "one-sided", "90%", "b = 2.5"):
        assert words in " ".join(text.split())
    assert "two-sided" in tables.generate(n_obs=[0], level=0.9, method="kbn").render("text")


def test_empty_interval_is_a_dash_with_a_note():
    sheet = build_sheet(
        make_table({"n_obs": [0, 9], "background": [5], "alpha": [0.1]}, method="classical")
    )
    assert round_cell(sheet.columns[-1].cells[0]) == DASH
    assert sheet.columns[-1].cells[1].value > 0
    assert "empty interval" in sheet.notes[0]


def test_significance_of_no_counts_is_a_dash():
    text = make_table({"n_obs": [0, 9], "background": [1]}, {"z": "poisson.significance"}).render(
        "text"
    )
    assert re.search(rf"0 +{DASH}", text)
    assert "A dash stands for" in text


def test_small_values_are_not_printed_as_zero():
    table = make_table({"n_obs": [1, 20], "background": [1]}, {"p_value": "poisson.p_value"})
    assert "1.588e-19" in table.render("text")


def test_limits_round_to_nearest_unless_asked_to_round_outward():
    axes = {"n_obs": [1], "level": [0.9]}  # 0.10536 and 3.88972
    assert re.search(r"0\.105 +3\.890", make_table(axes, decimals=3).render("text"))
    assert re.search(r"0\.1053 +3\.8898", make_table(axes, decimals=4, outward=True).render("text"))


def test_spec_text_is_escaped_outside_formulas():
    fields = {"title": r"$5 \(a_b\)", "layout": {"definition": r"Costs $5 if \(x^2\)."}}
    tex = tables.Table(Spec.from_mapping({"axes": AXES, "values": LIMITS, **fields})).to_latex()
    assert r"\caption[{\$5 $a_b$}]" in tex
    assert r"Costs \$5 if $x^2$." in tex


@pytest.mark.parametrize("format", ["mrt", "ecsv"])
def test_machine_readable_tables_have_a_row_for_each_cell(format):
    table = tables.load("5.1")
    read = ascii.read(table.render(format), format=format, guess=False)
    assert read.colnames == table.columns
    expected = [float(f"{z:.7g}") if format == "mrt" else z for z in table.values["z"]]
    assert read["z"].tolist() == expected


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ({"row": "n_obs"}, "Did you mean rows"),
        ({"rows": "nobs"}, "Did you mean n_obs"),
        ({"rows": "n_obs", "panels": "n_obs"}, "placed twice"),
        ({"rows": "values"}, "sections"),
        ({"decimals": 2.5}, "an integer"),
        ({"decimals": {"uper": 2}}, "Did you mean upper"),
        ({"decimals": 2, "digits": 3}, "both decimals and digits"),
        ({"split": "background"}, "must be a range"),
        ({"tail": {"from": 3, "decimals": 9}}, "needs an axis that is split"),
        ({"headers": "x"}, "must be a section"),
        ({"notes": [3]}, "must be text"),
        ({"definition": r"\(\def\x\)"}, r"\\def is not in the TeX"),
    ],
)
def test_invalid_layout_raises(layout, message):
    with pytest.raises(ValueError, match=rf"\[layout\]: .*{message}"):
        make_table(**layout).to_latex()


def test_oversized_table_raises_before_it_is_computed():
    with pytest.raises(ValueError, match="at most 2,000,000 cells"):
        make_table({"n_obs": "0:99999", "background": "0:99999", "sigma": [1]}).to_html()


@pytest.mark.parametrize("method", ["classical", "cls", "bayes"])
def test_definition_of_an_interval_has_half_of_alpha(method):
    for interval in (False, True):
        table = tables.generate(n_obs=[0], level=0.9, interval=interval, method=method)
        caption = to_plain_text(build_sheet(table).caption)
        assert set(re.findall("(?<== )α(?:/2)?|(?<=leaves )α(?:/2)?", caption)) == {
            "α/2" if interval else "α"
        }
    mixed = make_table(
        values={"lower": "poisson.interval", "upper": "poisson.upper_limit"}, method=method
    )
    assert "α/2 takes the place of α" in to_plain_text(build_sheet(mixed).caption)


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [([1e-3, 5], 1e-4, {"0.00084", "5.00016"}), (0.5, 1e-6, {"0.4999984", "0.5000016"})],
)
def test_default_rounding_shows_the_standard_deviation(mean, std, expected):
    assert expected <= set(tables.generate(mean=mean, std=std, level=0.95).render("text").split())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_noise_in_an_axis_is_not_printed(dtype):
    axes = {"background": np.arange(0, 1, 0.1, dtype), "level": np.arange(0.9, 0.945, 0.01, dtype)}
    assert not re.search(r"\d{7}", tables.generate(n_obs=[0, 1], **axes).render("text"))


@pytest.mark.parametrize(
    ("axes", "expected"),
    [
        ({"ratio": 1 / 3}, "0.333333"),
        ({"ratio": [1 / 3, 1000 / 7]}, "142.857143"),
        ({"ratio": 0.123456789}, "0.123456789"),
        ({"ratio": [1 / 3, 1 / 3 + 1e-9]}, "0.3333333333333333"),
        ({"level": [0.9, 1 - 1 / 300]}, "99.666667%"),
        ({"level": [0.9, 1 - 1e-8 / 3]}, "99.999999666667%"),
    ],
)
def test_point_with_recurring_decimals_is_shortened_but_stays_distinct(axes, expected):
    table = tables.generate(**{"n_on": [0, 1], "n_off": 2, "ratio": 1, "level": 0.9, **axes})
    assert re.search(rf"{re.escape(expected)}(?!\d)", table.render("text"))


def test_fixed_argument_with_recurring_decimals_is_shortened():
    upper = {"function": "poisson.upper_limit", "background": 1 / 3, "level": 2 / 3}
    spec = tables.Spec.from_mapping({"axes": {"n_obs": [0, 1]}, "values": {"upper": upper}})
    assert re.search(r"at 66\.6667% confidence.* b = 0\.333333\.", render_words(tables.Table(spec)))


@pytest.mark.parametrize("method", ["cls", "classical"])
@pytest.mark.parametrize(("present", "absent"), [("upper", "lower"), ("lower", "upper")])
def test_caption_describes_only_the_printed_columns(method, present, absent):
    table = make_table(method=method)
    layout = {"values": present}
    fields = table.spec.to_mapping() | {"layout": layout}
    caption = to_plain_text(build_sheet(tables.Table(Spec.from_mapping(fields))).caption).lower()
    assert (
        f"{present} limits on the source mean. each limit is one-sided, by the {method}" in caption
    )
    assert absent not in caption


def test_authors_text_replaces_the_caption_and_the_method_moves_to_the_notes():
    tex = make_table().to_latex(
        caption=r"50% of \(\mu\). Details.",
        label="tab:mine",
        notes=["a_b"],
        headers={"upper": r"\(s_\mathrm{up}\)", "background": "Bkg"},
        decimals={"upper": 4},
    )
    assert r"\caption[{50\% of $\mu$}]{50\% of $\mu$. Details.}\label{tab:mine}" in tex
    assert re.search(r"a\\_b\nEach limit is one-sided, by the CLs method", tex)
    for expected in (r"$s_\mathrm{up}$", "Bkg = 0.5", "0.00 & ", "2.3026"):
        assert expected in tex


def test_header_of_a_lone_value_column_is_printed():
    table = make_table(values={"upper": "poisson.upper_limit"})
    assert "Signal events" in render_words(table, headers={"upper": "Signal events"})


@pytest.mark.parametrize("option", [{"headers": {"uper": "x"}}, {"decimals": {"uper": 1}}])
def test_option_for_an_unknown_column_raises(option):
    with pytest.raises(ValueError, match="Did you mean upper"):
        make_table().to_latex(**option)


def test_raw_latex_from_a_data_file_is_escaped_unless_requested(tmp_path):
    table = make_table(caption=r"See \citep{zech} \input{x}", raw_latex=True)
    assert r"\citep{zech}" in table.to_latex()
    table.write(tmp_path / "limits.parquet")
    stored = tables.load(tmp_path / "limits.parquet")
    assert not re.search(r"\\citep|\\input", stored.to_latex())
    assert r"\citep{zech}" in stored.to_latex(raw_latex=True)


def test_every_table_has_its_own_label(tmp_path):
    labels = {
        re.search(r"\\label\{(.+?)\}", tables.generate(n_obs=[0, 1], level=level).to_latex())[1]
        for level in (0.9, 0.95)
    }
    assert len(labels) == 2
    make_table().write(tmp_path / "my limits.tex")
    assert r"\label{tab:my-limits}" in (tmp_path / "my limits.tex").read_text()


def test_output_is_never_the_template(tmp_path):
    path = tmp_path / "own.tex"
    path.write_text("{{ caption }}")
    with pytest.raises(ValueError, match="is the template"):
        make_table().write(path, template=path)
    assert path.read_text() == "{{ caption }}"


def test_methods_are_side_by_side_with_their_own_sidedness_and_dashes():
    methods = ["cls", "classical", "feldman-cousins"]
    table = tables.generate(method=methods, n_obs=[0, 9], background=5, level=0.9)
    sheet = build_sheet(table)
    groups = [to_plain_text(column.groups[0]) for column in sheet.columns[1::2]]
    assert groups == ["CLs", "Classical", "Feldman–Cousins"]
    assert [round_cell(c.cells[0]) == DASH for c in sheet.columns[2::2]] == [False, True, False]
    assert re.search(
        "one-sided.*by the CLs and classical methods; .*two-sided.*by the Feldman–Cousins method",
        to_plain_text(sheet.caption),
    )


def test_triangular_table_has_blank_cells_and_no_blank_rows():
    axes = {"successes": [0, 1, 2, 9], "trials": [1, 2], "level": [0.9]}
    text = make_table(axes, {"upper": "binomial.upper_limit"}).render("text")
    rows = [line.split() for line in text.splitlines() if re.match(r" *\d +[01]\.", line)]
    assert rows == [["0", "0.9000", "0.6838"], ["1", "1.000", "0.9487"], ["2", "1.000"]]
    assert "…" not in text


def test_error_model_is_stated_only_with_errors():
    with_errors = tables.generate(n_obs=[0, 1], background=1, background_error=0.3, level=0.9)
    assert "gamma error model" in render_words(with_errors).lower()
    assert "error" not in render_words(
        make_table(values={"z": "poisson.significance"}, axes={"n_obs": [1], "background": [1]})
    )


def test_default_rounding_prints_no_upper_limit_as_zero():
    table = tables.generate(n_obs=[0, 1], efficiency=[1, 1e4], level=0.9)
    assert {"2.30", "0.00023"} <= set(render_words(table).split())


def test_default_rounding_prints_no_probability_below_one_as_one():
    table = make_table({"z": [1, 5]}, {"probability": "gaussian.below"})
    assert {"0.8413", "0.99999971"} <= set(render_words(table).split())


@pytest.mark.parametrize(("document_class", "size"), [("article", "10pt"), ("book", "11pt")])
def test_swept_table_takes_at_most_three_pages(tmp_path, document_class, size):
    backgrounds = [0, 0.5, 1, 2, 5, 10]
    table = tables.generate(n_obs=range(21), background=backgrounds, level=[0.9, 0.95, 0.99])
    document = make_document(table.to_latex(), size, document_class=document_class)
    pages = typeset(tmp_path, document).pages
    assert len(pages) <= 3
    assert "Source:" in pages[-1]
    assert "99% confidence" in pages[-1]


def test_macros_agree_with_the_printed_tables(tmp_path):
    for name in ("A.5", "A.2", "5.1"):
        tables.load(name).write(tmp_path / f"{name}.sty")
    sweep = tables.generate(n_obs=[0, 3], method=["cls", "bayes"], background=0.5, level=0.9)
    sweep.write(tmp_path / "limits.sty", decimals=1)
    keys = ["n_obs", "method"] if next(iter(sweep.axes)) == "n_obs" else ["method", "n_obs"]
    sweep_key = ",".join({"n_obs": "0", "method": "bayes"}[key] for key in keys)
    calls = ["A.5}{upper}{0,1", "A.2}{probability}{1.960", "A.2}{probability}{5", "5.1}{z}{2sigma"]
    calls += [r"5.1}{z}{90\%", "limits}{upper}{" + sweep_key]
    body = " ".join(rf"\countlimit{{{call}}}" for call in calls)
    text = typeset(tmp_path, make_document(body, packages="A.5,A.2,5.1,limits")).text
    assert text.split()[:6] == ["1.87", "0.95000", "0.999999427", "2.0000", "1.6449", "2.3"]


def test_large_round_points_have_a_power_of_ten():
    table = tables.generate(n_obs=[1, 10**9], efficiency=[2e13, 5.25e14], level=0.9)
    tex = table.to_latex()
    for expected in (r"2\times10^{13}", r"5.25\times10^{14}", r"$1\times10^{9}$ &"):
        assert expected in tex
    consecutive = tables.generate(n_obs=[10**9, 10**9 + 1], level=0.9)
    assert "1000000000 &" in consecutive.to_latex()


def test_column_with_powers_of_ten_is_aligned_on_its_points():
    table = tables.generate(function="poisson.p_value", n_obs=[1, 10, 30], background=1)
    rows = table.render("text").splitlines()
    assert len({row.index(".") for row in rows if re.match(r" *\d+ +\d", row)}) == 1


def test_typst_group_spans_the_spacers_inside_it():
    table = tables.generate(n_obs=[0, 1], background=[1, 3], level=0.9, method=["cls", "bayes"])
    groups = re.findall(r"colspan: (\d), align: center, stroke", table.render("typst"))
    assert groups == ["5", "5", "2", "2", "2", "2"]
