from pathlib import Path

import pytest

from countlimits import tables

SPEC = '[axes]\nn_obs = "0:3"\nlevel = 0.9\n[values]\nupper = "poisson.upper_limit"\n'
GRID = {"n_obs": "0:2", "level": 0.9}
TEXT = {
    "caption": r"Limits on \(\mu\) & more.",
    "label": "tab:mine",
    "notes": ["My note."],
    "headers": {"upper": "Top"},
    "decimals": 4,
}
EXPECTED_LATEX = [r"$\mu$ \& more.", r"\label{tab:mine}", "My note.", "Top", "2.3026"]


def test_authors_text_is_kept_by_generate_sweep_and_write(tmp_path):
    tables.sweep(tmp_path / "a.tex", **GRID, **TEXT)
    latex = (tmp_path / "a.tex").read_text("utf-8")
    assert all(text in latex for text in EXPECTED_LATEX)
    assert tables.generate(**GRID, **TEXT).to_latex() == latex
    assert tables.generate(**GRID).to_latex(**TEXT) == latex
    for name in ("a.parquet", "a"):
        assert tables.load(tables.sweep(tmp_path / name, **GRID, **TEXT)).to_latex() == latex


@pytest.mark.parametrize(
    "command", ["table mine.toml", "sweep mine.toml", "sweep --n-obs 0 --level 0.9"]
)
def test_commands_take_the_authors_text(run_command, command):
    Path("mine.toml").write_text(SPEC)
    text = r"--caption 'Limits on \(\mu\) & more.' --label tab:mine --note 'My note.'"
    run_command(f"{command} {text} --header upper=Top --decimals 4 -o a.tex")
    assert all(text in Path("a.tex").read_text("utf-8") for text in EXPECTED_LATEX)


def test_raw_latex_from_a_data_file_needs_the_option_again(tmp_path):
    text = {"caption": r"From \citep{key}.", "raw_latex": True}
    assert r"\citep{key}" in tables.generate(**GRID, **text).to_latex()
    path = tables.sweep(tmp_path / "a.parquet", **GRID, **text)
    assert r"\citep{key}" in tables.load(path).to_latex(raw_latex=True)
    assert r"\citep" not in tables.load(path).to_latex()
    assert r"\citep" not in tables.sweep(tmp_path / "a.tex", path).read_text("utf-8")


def test_invalid_text_raises_before_computing(tmp_path):
    with pytest.raises(ValueError, match="uper"):
        tables.sweep(tmp_path / "a", **GRID, headers={"uper": "Top"})
    with pytest.raises(ValueError, match="style applies"):
        tables.sweep(tmp_path / "a", **GRID, style="aa")
    assert not list(tmp_path.iterdir())


def test_title_is_given_or_generated():
    assert tables.generate(**GRID).title == "Lower and upper limits on the source mean"
    table = tables.generate(**GRID, title="Mine", caption="Defined here.")
    assert (table.title, table.spec.caption) == ("Mine", "Defined here.")
    assert table.render("text").startswith("Mine. Defined here.")


@pytest.mark.parametrize("command", ["table mine.toml", "sweep mine.toml"])
@pytest.mark.parametrize(("output", "role"), [("mine.tex", "template"), ("mine.toml", "input")])
def test_output_is_never_the_template_or_the_spec(run_command, command, output, role):
    Path("mine.toml").write_text(SPEC)
    Path("mine.tex").write_text("template")
    Path("link").hardlink_to(output)
    for path in (output, "link"):
        line = f"{command} --template mine.tex --format latex -o {path}"
        assert f"is the {role}" in run_command(line, status=2)
    assert (Path("mine.toml").read_text(), Path("mine.tex").read_text()) == (SPEC, "template")


def test_python_api_protects_the_source(tmp_path):
    spec_path, csv_path = tmp_path / "mine.toml", tmp_path / "mine.csv"
    spec_path.write_text(SPEC)
    tables.sweep(csv_path, spec_path)
    with pytest.raises(ValueError, match="is the input"):
        tables.sweep(spec_path, spec_path, format="csv")
    for path in (spec_path, csv_path):
        with pytest.raises(ValueError, match="is the input"):
            tables.load(path).write(path, format="parquet")
    dataset = tables.sweep(tmp_path / "grid", spec_path)
    with pytest.raises(ValueError, match="inside the input"):
        tables.load(dataset).write(dataset / "all.parquet")


def test_sweep_directory_takes_precedence_over_a_bundled_name(run_command):
    Path("kbn").mkdir()
    assert tables.load("kbn").path is None
    tables.sweep("kbn", **GRID)
    assert len(tables.load("kbn")) == 3


def test_hepdata_output_is_a_directory(run_command):
    for _ in range(2):
        run_command("sweep --n-obs 0:2 --level 90% --format hepdata -o submission/")
    assert Path("submission/submission.yaml").exists()
    assert "holds Parquet" in run_command("sweep --n-obs 0 --sigma 1 --format csv -o a/", status=2)
