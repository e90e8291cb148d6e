"""`countlimits catalogue`."""

import csv
import io
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from countlimits.catalogue import analyse
from countlimits.cli import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "xray.csv"
KNOWN = "--n-obs counts --background bkg"


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_catalogue(options, source=EXAMPLE):
        return main(["catalogue", str(source), *shlex.split(options)]), *capsys.readouterr()

    return run_catalogue


def test_default_output_is_text_table(run_command):
    assert run_command(KNOWN) == (0, analyse(EXAMPLE, "counts", "bkg").to_text(), "")


def test_flags_match_python_keywords(run_command):
    status, _, summary = run_command(
        "--n-on counts --n-off off_counts --source-area src_area --background-area off_area "
        "--detect 99% --errors 90% --limit 2sigma --detect-method Li-Ma --limit-method profile "
        "--exposure exposure --exposure-unit s "
        "--psf-fraction 0.9 --flux-factor 1e-11 --flux-unit W --unit dec=deg "
        "--columns 'id, dec,z,flux' --header id=Source --caption Cap --label tab:x --note Mine. "
        "--decimals z=1 --style mnras --standalone -o out.tex"
    )
    expected = analyse(
        EXAMPLE,
        "counts",
        n_off="off_counts",
        source_area="src_area",
        background_area="off_area",
        detect="99%",
        errors="90%",
        limit="2sigma",
        detect_method="li-ma",
        limit_method="profile",
        exposure="exposure",
        exposure_unit="s",
        psf_fraction=0.9,
        flux_factor=1e-11,
        flux_unit="W",
        units={"dec": "deg"},
    ).to_latex(
        columns=["id", "dec", "z", "flux"],
        decimals={"z": 1},
        headers={"id": "Source"},
        caption="Cap",
        label="tab:x",
        notes=["Mine."],
        style="mnras",
        standalone=True,
    )
    assert (status, Path("out.tex").read_text(encoding="utf-8")) == (0, expected)
    assert summary.startswith("24 rows: ")


def test_csv_keeps_every_input_cell_as_typed(run_command):
    _, output, _ = run_command(f"{KNOWN} --format csv")
    rows, input_rows = (
        list(csv.reader(io.StringIO(text))) for text in (output, EXAMPLE.read_text())
    )
    assert [row[:-6] for row in rows] == input_rows
    assert rows[0][-6:] == ["net", "significance", "detected", "lower", "upper", "upper_limit"]
    assert rows[17][-6:] == [""] * 6


def test_style_or_template_selects_latex(run_command):
    assert r"\begin{deluxetable" in run_command(f"{KNOWN} --style aastex")[1]
    Path("mine.j2").write_text("my own")
    assert run_command(f"{KNOWN} --template mine.j2")[1].strip() == "my own"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("n;b\n1;1,234\n", "--background b", "--decimal '.' for the first"),
        ("n,net\n1,2\n", "--background 0", "--prefix 'new_'"),
        ("n,b\n1,2\n", "", "--n-off COLUMN with --ratio COLUMN"),
        ("n,b\n1,2\n-1,2\n", "--background b", "row 2 (line 3), column 'n': '-1'"),
        ("n,b\n1,2\n", "--background b --limit 3", "--limit '3'"),
        ("n,b\n1,2\n", "--background b -o ./in.csv", "never overwritten"),
        ("n,b\n1,2\n", "--background b --header b", "then ="),
    ],
)
def test_user_error_exits_with_2_and_writes_nothing(run_command, content, options, message):
    Path("in.csv").write_text(content)
    status, output, error = run_command(f"--n-obs n -o out.csv {options}", "in.csv")
    assert (status, output) == (2, "")
    assert message in error
    assert [path.read_text() for path in Path().iterdir()] == [content]


@pytest.mark.parametrize("content", [None, "id,counts,bkg\na,3,1\nb,5,1\nc,9,1\n"])
@pytest.mark.parametrize("output", ["out.csv", "out.tex"])
def test_csv_input_imports_no_optional_dependency(tmp_path, output, content):
    source = tmp_path / "in.csv"
    source.write_bytes(content.encode() if content else EXAMPLE.read_bytes())
    command = ["catalogue", str(source), *KNOWN.split(), "-o", str(tmp_path / output)]
    script = (
        f"import sys, countlimits.cli; assert countlimits.cli.main({command}) == 0; "
        "print(*{'pandas', 'astropy', 'matplotlib', 'scipy'} & set(sys.modules))"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert process.stdout.strip() == b""


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--n-obs 5 --background 0", "no column '5'"),
        ("--n-obs 03:31:19.57 --background 0", "no column '03:31:19.57'"),
        (f"{KNOWN} --level 90%", "--limit 90%"),
        (f"{KNOWN} -o x.doc", ".fits, .fit"),
        (f"{KNOWN} --exposure exposure --flux-factor 1 --flux-unit W", "--exposure-unit 's'"),
    ],
)
def test_error_message_names_flag(run_command, options, advice):
    status, _, error = run_command(options)
    assert status == 2
    assert advice in error


def test_file_name_may_start_with_tilde(run_command):
    Path("~draft.csv").write_text("region,2020,pyears\nA,31,12000\n")
    options = "--n-obs 2020 --background 0 --exposure pyears --per 1.2e5 -o ~out.csv"
    assert run_command(options, "~draft.csv")[0] == 0
    assert float(next(csv.DictReader(io.StringIO(Path("~out.csv").read_text())))["rate"]) == 310


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("--trials 500 --method wilson", {"trials": 500, "method": "wilson"}),
        ("--expected-counts bkg", {"expected_counts": "bkg"}),
        (
            "--background bkg --background-error 20% --efficiency 0.8 --efficiency-error 0.1 "
            "--error-model LogNormal --limit-bands",
            {
                **{"background": "bkg", "background_error": "20%", "limit_bands": True},
                **{"efficiency": 0.8, "efficiency_error": 0.1, "error_model": "lognormal"},
            },
        ),
        (
            "--n-off off_counts --ratio 0.1 --off-psf-fraction 0.05 --correction 1.2 "
            "--group-by 'id, z' --input-format csv",
            {
                **{"n_off": "off_counts", "ratio": 0.1, "off_psf_fraction": 0.05},
                **{"correction": 1.2, "group_by": ["id", "z"]},
            },
        ),
    ],
)
def test_model_flags_match_python_keywords(run_command, flags, keywords):
    expected = io.BytesIO()
    analyse(EXAMPLE, "counts", **keywords).write(expected, format="csv")
    assert run_command(f"--n-obs counts {flags} --format csv")[:2] == (
        0,
        expected.getvalue().decode(),
    )


def test_output_is_never_the_template(run_command):
    Path("own.tex").write_text("template")
    status, _, error = run_command(f"{KNOWN} --template own.tex -o own.tex")
    assert (status, Path("own.tex").read_text()) == (2, "template")
    assert "is the template" in error
