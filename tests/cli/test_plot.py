"""`countlimits plot`."""

import shlex
import sys
from pathlib import Path

import pytest

from countlimits.cli import main

EXAMPLE = shlex.quote(str(Path(__file__).parents[2] / "examples" / "xray.csv"))
AREAS = EXAMPLE.replace("xray.csv", "areas.csv")


@pytest.fixture
def run_plot(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda options: (main(["plot", *shlex.split(options)]), capsys.readouterr().err)


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ("limits --level 90% --n-obs 0:30 --method CLs,kbn", "Nousek, 90% two-sided"),
        ("belt --background 3 --sigma 2 --title Mine", "Mine"),
        ("coverage --signal 0:7.5 --alpha 0.1 --log-x", "Nominal, 90% two-sided"),
        ("posterior 0 --level 90% --upper-limit", "upper limit: 2.31"),
        (f"counts {EXAMPLE} --n-obs counts --background bkg --x z --log-y", "Net counts"),
        (f"counts {EXAMPLE} --n-obs counts --background bkg --x z --bin-width 0.1", "Net counts"),
        (f"limit-band {EXAMPLE} --n-obs counts --background bkg --limit 95%", "95% one-sided"),
        (f"efficiency {EXAMPLE} --successes counts --trials 100000 --x z --errors 90%", "Pearson"),
        (f"funnel {AREAS} --n-obs cases --expected-counts expected --names area", "South"),
        (f"funnel {AREAS} --n-obs cases --trials person_years --control-limits 2sigma", "2σ"),
        ("belt --title 'From $5 to $6'", "From $5 to $6"),
    ],
)
def test_each_plot_is_drawn(run_plot, options, expected_text):
    assert run_plot(f"{options} -o out.svg") == (0, "")
    assert expected_text in Path("out.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("suffix", ["pdf", "svg", "png"])
def test_output_is_reproducible(run_plot, suffix):
    assert run_plot(f"belt -o a.{suffix}") == run_plot(f"belt -o b.{suffix}") == (0, "")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("limits -o a.png", "--level"),
        ("belt -o a.doc", "Can't tell the format"),
        ("belt -o a.pgf", "Can't tell the format"),
        ("belt --n-obs 0:1e11 -o a.png", "100,000 points"),
        ("belt --size 6 -o a.png", "as in 6x4"),
        ("belt --dpi 99999 -o a.png", "pixels"),
        (r"belt --title '\(\nosuch\)' -o a.png", "is not valid"),
        (f"limit-band {EXAMPLE} --limit 95% -o a.png", "--limit needs --n-obs"),
        (f"limit-band {EXAMPLE} -o a.png", "no column 'expected_limit_minus2'"),
        ("posterior 2.5 -o a.png", "whole counts"),
        (f"counts {EXAMPLE} --n-obs counts --background 0 --x zz -o a.png", "no column 'zz'"),
    ],
)
def test_invalid_option_exits_with_2_and_writes_nothing(run_plot, options, message):
    status, error = run_plot(options)
    assert (status, list(Path().iterdir())) == (2, [])
    assert message in error


def test_missing_extra_is_named(run_plot, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, error = run_plot("belt -o a.png")
    assert status == 2
    assert "countlimits[plot]" in error


@pytest.mark.parametrize("cell", ["M31", "2020-01-01"])
def test_log_axis_rejects_names_and_dates(tmp_path, capsys, cell):
    (tmp_path / "in.csv").write_text(f"t,n\n{cell},5\n")
    options = ["--n-obs=n", "--background=0", "--x=t", "--log-x", f"--output={tmp_path}/a.png"]
    assert main(["plot", "counts", str(tmp_path / "in.csv"), *options]) == 2
    assert "needs numbers" in capsys.readouterr().err


def test_limit_band_plots_output_of_catalogue_command(run_plot, capsys):
    Path("scan.csv").write_text("mass,n,b\n100,12,9.5\n200,3,4.1\n")
    assert (
        main(shlex.split("catalogue scan.csv --n-obs n --background b --limit-bands -o a.csv")) == 0
    )
    capsys.readouterr()
    assert run_plot("limit-band a.csv --x mass --expected-only -o out.svg") == (0, "")
    svg = Path("out.svg").read_text(encoding="utf-8")
    assert "Expected ± 2σ" in svg
    assert "Observed" not in svg
