import json
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from countlimits import cli, onoff, poisson, registry, tables
from countlimits.cli import report
from countlimits.registry.reductions import REDUCTIONS

SPEC = '[axes]\nn_obs = "0:3"\nlevel = 0.9\n[values]\nupper = "poisson.upper_limit"\n'


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line beside limits.toml, and returns its output."""
    monkeypatch.chdir(tmp_path)
    Path("limits.toml").write_text(SPEC)

    def run(line, status=0):
        assert cli.main(shlex.split(line)) == status
        out, err = capsys.readouterr()
        assert not (out if status else err)
        return json.loads(out, parse_constant=pytest.fail) if "--json" in line else out + err

    return run


FAMILY_COMMANDS = [command for family in registry.FAMILIES.values() for command in family.commands]


def run_examples(run, name, examples):
    help_text = run(f"{name} --help")
    assert examples
    for line in examples:
        assert line in help_text
        run(line.removeprefix("countlimits "))


@pytest.mark.parametrize("command", FAMILY_COMMANDS, ids=lambda command: command.name)
def test_family_command_examples_run(run, command):
    assert command.name not in cli.MODULE_COMMANDS
    run_examples(run, command.name, command.examples)


@pytest.mark.parametrize("name", ["functions", "lookup", "table", "sweep"])
def test_module_command_examples_run(run, name):
    run_examples(run, name, import_module(f"countlimits.cli.{name}").EXAMPLES.strip().splitlines())


@pytest.mark.parametrize(
    "function", registry.FUNCTIONS.values(), ids=lambda function: function.name
)
def test_every_function_is_a_command(run, function):
    keywords, words = {}, [function.name]
    for argument in function.arguments:
        keywords[argument.name] = value = argument.example or argument.default or 1
        if argument.default is not None or argument.keyword_only:
            words.append("--" + argument.name.replace("_", "-"))
        words.append(str(value))
    if function.sides:
        keywords["alpha"] = 0.05
        words.append("--alpha 5%")
    assert function.summary in run(f"{function.name} --help")
    assert function.summary in run(" ".join(words))
    fields = run(" ".join([*words, "--json"]))
    expected = np.atleast_1d(function.resolve()(**keywords)).tolist()
    assert [fields[name] for name in function.outputs] == expected


def test_function_command_takes_options_and_methods(run):
    assert run("significance.sigma 5% --sides 2 --json")["sigma"] == pytest.approx(1.959964)
    assert run("poisson.at_most 0 3 --log --json")["at_most"] == pytest.approx(-3)
    fields = run("onoff.significance 5 0 --ratio 0.2 --method li-ma --json")
    assert fields["significance"] == pytest.approx((10 * np.log(6)) ** 0.5)


def test_binomial_and_ratio_match_scipy(run):
    fields = run("binomial 47 50 --level 95% --json")
    expected = stats.binomtest(47, 50).proportion_ci(0.95)
    assert (fields["fraction"], fields["lower"], fields["upper"]) == pytest.approx(
        (0.94, *expected)
    )
    assert run("binomial 0 10 --limits --level 90% --json")["upper"] == pytest.approx(1 - 0.1**0.1)
    fields = run("ratio 31 40 --exposure-1 12000 --exposure-2 30000 --level 95% --json")
    ends = [2.5 * p / (1 - p) for p in stats.binomtest(31, 71).proportion_ci(0.95)]
    assert [fields["ratio"], fields["lower"], fields["upper"]] == pytest.approx([1.9375, *ends])
    assert fields["ratio_p_value"] == pytest.approx(2 * stats.binom.sf(30, 71, 12 / 42))


def test_exposure_gives_a_rate(run):
    fields = run("limit 0 --level 90% --exposure 2000 --json")
    assert (fields["upper"], fields["exposure"]) == (pytest.approx(np.log(10) / 2000), 2000)
    text = run("interval 0 --level 80% --exposure 2000")  # ln 10 / 2000 = 0.00115129255
    assert "per unit exposure" in text
    assert "0.001151293\n" in text


def test_bare_command_lists_the_commands(run):
    assert all(name in run("") for name in cli.list_commands())
    assert all(name in run("functions") for name in registry.FUNCTIONS)


def test_limit_matches_textbook_problem_5_8(run):
    result = run("limit 8 --background 9.8 --level 99% --json")
    assert result == {
        **{"lower": 0, "upper": pytest.approx(9.33916, abs=1e-5), "method": "cls"},
        **{"level": 0.99, "sides": 1, "n_obs": 8, "background": 9.8},
    }
    text = run("limit 8 -b 9.8 --alpha 0.01 --method Classical")
    assert all(part in text for part in ("7.60265", "classical", "99% one-sided"))


def test_printed_limits_round_outward(run):
    text = run("limit 1 --level 0.9")  # 0.10536052 and 3.88972017
    assert "0.1053605\n" in text
    assert "3.889721\n" in text


def test_empty_interval_is_explained(run):
    assert "is empty" in run("limit 0 -b 9 --level 0.9 --method classical")
    assert "is empty" in run("lookup classical --n-obs 0 --background 9 --level 0.9")


def test_two_sided_results_are_labelled(run):
    result = run("interval 9 --json")
    assert (result["lower"], result["upper"]) == poisson.interval(9, sigma=1)
    assert (result["sigma"], result["sides"]) == (1, 2)
    text = run("limit 40 -b 40 --level 90% --method feldman-cousins")
    assert "11.53" in text
    assert "90% two-sided" in text


def test_onoff_reports_limits_on_request(run):
    result = run("onoff 300 100 --ratio 1 --json")
    assert result["significance"] == pytest.approx(10.173947, abs=1e-6)
    assert "upper" not in result
    result = run("onoff 5 0 --ratio 0.2 --method li-ma --method profile --level 0.9 --json")
    assert result["significance"] == pytest.approx(4.23292, abs=1e-5)
    assert result["upper"] == onoff.upper_limit(5, 0, 0.2, level=0.9, method="profile")
    assert (result["significance_method"], result["method"]) == ("li-ma", "profile")


def test_json_encodes_non_finite_values(run):
    assert run("onoff 0 10 --ratio 1 --json")["significance"] == "-Infinity"
    assert run("limit nan --sigma 1 --json")["upper"] is None


def test_onoff_reports_extreme_values(run):
    assert "-∞σ" in run("onoff 0 10 --ratio 1")
    assert run("onoff 7 100 --ratio .07 --json")["net"] == 0
    text = run("onoff 1e6 10 --ratio 0.1")
    assert "below 1e-300" in text
    assert "--level" in text


def test_command_line_and_server_encode_json_alike(capsys):
    from countlimits.server.formats import JSON

    fields = {"a": float("inf"), "b": float("-inf"), "c": float("nan"), "d": None, "e": 0.1}
    report.print_json(fields)
    expected = {"a": "Infinity", "b": "-Infinity", "c": None, "d": None, "e": 0.1}
    assert json.loads(capsys.readouterr().out) == json.loads(JSON.encode(fields, {})) == expected


def test_percentage_may_have_an_exponent(run):
    assert run("limit 0 --alpha 1e-3% --json")["alpha"] == 1e-5


def test_lookup_reports_sidedness_of_a_significance(run):
    assert "one-sided" in run("lookup trials --sigma 5 --trials 10")


def test_tilde_expands_only_for_an_existing_user(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    run("sweep --n-obs 0 -b 1 --sigma 1 -o ~draft.parquet")
    run("table ~draft.parquet -o ~/home.csv")
    assert pd.read_csv("home.csv").background.tolist() == [1]


def test_lookup_takes_axes_as_options(run):
    assert run("lookup A.5 --n-obs 0 --sigma 1 --json")["upper"] == pytest.approx(1.866025)
    assert run("lookup --json a.3 --z -1e0")["probability"] == pytest.approx(0.15865525)
    text = run("lookup limits.toml --n_obs 0")
    assert all(part in text for part in ("2.302586", "cls", "90% one-sided"))
    assert "99% one-sided" in run("lookup limits.toml --n-obs 0 --alpha 1%")
    pd.DataFrame({"x": [1, 2], "y": [0.5, 0.25]}).to_parquet("theirs.parquet")
    assert run("lookup theirs.parquet --x 2 --json") == {"y": 0.25, "method": None, "x": 2}


def test_sweep_writes_axes_and_both_limits(run):
    run("sweep --n-obs 0:2 --level 90% --level 0.95 -o grid.csv")
    frame = pd.read_csv("grid.csv")
    assert list(frame) == ["n_obs", "background", "level", "lower", "upper"]
    assert frame.upper[:2].tolist() == pytest.approx([2.302585, 2.995732])
    printed = run("sweep --function gaussian.below --z -1:0 --format csv")
    assert printed.splitlines()[::2] == ["z,below", "0.0,0.5"]


def test_table_writes_each_format_and_replaces_a_file(run):
    Path("out.tex").write_text("earlier")
    run("table 5.4 -o out.tex --style aastex --standalone")
    expected = tables.load("5.4").to_latex(style="aastex", standalone=True)
    assert Path("out.tex").read_text(encoding="utf-8") == expected
    assert [line.split()[0] for line in run("table --list").splitlines()] == tables.names()


def test_build_writes_every_table_in_every_format(run):
    run("build -o deep/site")
    expected = {f"{n}.{end}" for n in tables.names() for end in ("parquet", "csv", "tex", "html")}
    assert {path.name for path in Path("deep/site").iterdir()} >= {*expected, "index.html"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("limits 8", "invalid choice"),
        ("limit 8", "--level --alpha --sigma"),
        ("limit 8 --level 90", "--level 0.95, or --alpha 0.05"),
        ("limit 8 --level lots", "not a number"),
        ("limit 5.5 --sigma 1", "whole counts"),
        ("limit -1 --sigma 1", "n_obs is -1"),
        ("interval 8 --sigma 1 --level 0.9", "not allowed"),
        ("onoff 5 5 --ratio 0", "ratio"),
        ("onoff 5 5", "--ratio"),
        ("rates.hardness_ratio 15 20 --n-off-hard 5 --ratio 0.1", "n_off_soft"),
        ("limit 8 --sigma 1 --exposure 0", "--exposure must be positive"),
        ("limit 8 --sigma 1 --background 10%", "not a percentage"),
        ("poisson.upperlimit 8", "Did you mean poisson.upper_limit?"),
        ("poisson.detection_limit 3", "--level --alpha --sigma"),
        ("table 5.4 --decimals 2 --decimals upper=3", "not both"),
        ("onoff 5 5 --ratio 1 --method profile", "level"),
        ("lookup A.55 --n-obs 1", "no table or file 'A.55'"),
        ("lookup A.5 --n-obs 1", "Give sigma"),
        ("lookup A.4 --z -1", "z must be 0 or more, but z is -1"),
        ("lookup A.5 --n-obs 1 --sigma 1 --background 2", "--background"),
        ("lookup A.5 --n-obs 101 --sigma 1 --strict", "no row with n_obs=101"),
        ("table", "--list"),
        ("table absent.toml", "absent.toml: No such file"),
        ("table A.5 -o out.docx", "Can't tell the format"),
        ("table A.5 -o absent/out.csv", "absent: No such"),
        ("table A.5 -o out.csv --style aa", "style applies to printed tables"),
        ("table limits.toml -o limits.toml --format csv", "is the input"),
        ("sweep --n-obs 0:5:2 --sigma 1 -o out", "does not land"),
        ("sweep --n-obs 0:5 --sigma 1 --method best -o out", "no method 'best'"),
        ("sweep limits.toml --sigma 1 -o out", "either the spec"),
        ("sweep --n-obs 0:1e9 --sigma 1 -o out.tex", "Parquet"),
        ("sweep limits.toml -o out --scheduler typo://127.0.0.1", "scheme 'typo'"),
        ("sweep limits.toml -o limits.toml --format csv", "is the input"),
        ("sweep limits.toml -o ''", "empty"),
        ("table A.5 -o ~nobody-at-all/out.csv", "No such"),
        ("limit 8 -b -inf --sigma 1", "background is -inf"),
        ("limit 8 --level x%", "not a number"),
        ("build 5.1 -o limits.toml", "limits.toml"),
    ],
)
def test_invalid_input_gives_a_short_message_and_no_file(run, line, message):
    text = run(line, status=2)
    assert message in text
    assert len(text.splitlines()) <= 2
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"limits.toml": SPEC}


@pytest.mark.parametrize(
    ("line", "unneeded"),
    [
        ("--help", "numpy"),
        ("limit 8 -b 9.8 --level 99%", "numpy scipy pyarrow jinja2 inspect"),
        ("onoff 140 100 --ratio 0.83 --level 95%", "numpy"),
        ("lookup A.5 --n-obs 0 --sigma 1", "scipy pyarrow jinja2"),
        ("sweep --n-obs 0:9 --sigma 1 -o grid.parquet", "scipy pandas jinja2"),
        ("sweep --n-obs 0:9 --sigma 1 -o grid.csv", "scipy pandas jinja2"),
    ],
)
def test_command_imports_only_what_it_needs(tmp_path, line, unneeded):
    script = "import sys; from countlimits.cli import main; assert not main(); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, *line.split()], cwd=tmp_path)
    assert not set(unneeded.split()) & set(output.decode().splitlines()[-1].split())


def test_closed_pipe_is_not_an_error():
    line = "-m countlimits sweep --n-obs 0:1e6 --sigma 1 --format csv"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *line.split()], **pipes) as process:
        assert process.stdout.readline() == b"n_obs,background,sigma,lower,upper\n"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not Path("/dev/stdout").exists(), reason="needs /dev/stdout")
def test_output_may_be_dev_stdout(tmp_path):
    line = "-m countlimits sweep --function gaussian.below --z 0 --format csv -o /dev/stdout"
    command, log = [sys.executable, *line.split()], tmp_path / "log"
    assert subprocess.check_output(command) == b"z,below\n0.0,0.5\n"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        subprocess.run(command, stdout=stream, check=True)
    assert log.read_text() == "earlier\nz,below\n0.0,0.5\n"


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduction_examples_run(run, name):
    assert name in run("functions")
    run_examples(run, name, [f"countlimits {name} {REDUCTIONS[name].example}"])


def test_reductions_take_lists(run):
    line = "combined.upper_limit 51,48 50,52 12,11 --background-error 3,7 --level 95%"
    assert "upper limit  1.045143" in run(line)
    fields = run(f"{line} --efficiency-error 0,10% --json")
    assert fields["upper"][0] == pytest.approx(1.045142, abs=1e-6)
    assert fields["upper"][1] > fields["upper"][0]
    line = "rates.standardised_interval 0,2,7 1000,800,300 5,3,2 --level 95% --method dobson"
    fields = run(f"{line} --json")
    assert [fields["lower"], fields["upper"]] == pytest.approx([0.00241777, 0.01038029], abs=1e-8)
    assert "'x' is not a number" in run("combined.interval 1,x 1 1", 2)


def test_probability_near_one_is_not_rounded_to_one(run):
    output = run("binomial 999999999 1000000000 --level 95%")
    assert "fraction    0.999999999\n" in output
    # The Poisson limits on one failure are 0.0253 and 5.572.
    assert "lower end   0.99999999442\n" in output
    assert "upper end   0.9999999999747\n" in output
    assert "0.999999999013" in run("lookup A.3 --z 6")


def test_non_finite_results_are_readable(run):
    assert "fraction    undefined" in run("binomial 0 0")
    assert "upper end          ∞" in run("ratio 3 0")


def test_table_list_has_no_markup(run):
    assert "Poisson parameters S and" in run("table --list")
