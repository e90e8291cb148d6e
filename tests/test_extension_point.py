"""A family that is only the three files in tests/extension is reachable through every interface."""

import json
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openapi_spec_validator import validate

import countlimits
from countlimits import cli, registry, tables
from countlimits._core.binding import OPERATIONS
from countlimits._kernels import core
from countlimits.registry import Argument, Constraint, Family, Function, domains
from countlimits.server import create_app
from tests.contracts import check_family
from tests.server.conftest import serve_app

EXTENSION_DIRECTORY = Path(__file__).parent / "extension"

# The net count is 97, its standard deviation √144 and the scale 100 / (50 × 0.25 × 4) = 2.
ARGUMENTS = {"gross": 120, "blank": 23, "live_time": 50, "real_time": 100}
ARGUMENTS |= {"efficiency": 0.25, "mass": 4}
LOWER, UPPER = 2 * (97 - 2 * 12), 2 * (97 + 2 * 12)  # at 2σ
COMMAND_ARGUMENTS = "120 23 50 100 --efficiency 0.25 --mass 4 --sigma 2"
CONSTRAINT_MESSAGE = "live_time must be at most real_time"

SPEC = """
[axes]
gross = "119:121"
live_time = [50, 200]
sigma = [1, 2]

[values.upper]
function = "assay.upper_limit"
blank = 23
real_time = 100
efficiency = 0.25
mass = 4
"""


@pytest.fixture(scope="module")
def family():
    """Register the family as if its files were in the package, and remove it afterwards."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(countlimits, "__path__", [*countlimits.__path__, str(EXTENSION_DIRECTORY)])
        registry_path = [*registry.__path__, str(EXTENSION_DIRECTORY / "registry")]
        patch.setattr(registry, "__path__", registry_path)
        family = import_module("countlimits.registry.assay").FAMILY
        registry.register_family(family)
        yield family
    del registry.FAMILIES[family.name]
    for function in family.functions:
        del registry.FUNCTIONS[function.name]
    for key in [key for key in OPERATIONS if key[0].startswith("assay.")]:
        del OPERATIONS[key]
    for package, name in ((countlimits, "assay"), (countlimits, "_assay"), (registry, "assay")):
        sys.modules.pop(f"{package.__name__}.{name}", None)
        vars(package).pop(name, None)


@pytest.fixture(scope="module")
def spec_path(family, tmp_path_factory):
    path = tmp_path_factory.mktemp("extension") / "activities.toml"
    path.write_text(SPEC)
    return path


@pytest.fixture(scope="module")
def client(spec_path):
    with serve_app(create_app([tables.load(spec_path)])) as client:
        yield client


@pytest.fixture
def run(family, capsys):
    def run(line, status=0):
        assert cli.main(shlex.split(line)) == status
        output = "".join(capsys.readouterr())
        return json.loads(output) if "--json" in line else output

    return run


def test_registry_file_is_discovered_on_import():
    script = f"""
import importlib.util, sys, countlimits
countlimits.__path__.append({str(EXTENSION_DIRECTORY)!r})
spec = importlib.util.find_spec("countlimits.registry")
spec.submodule_search_locations.append({str(EXTENSION_DIRECTORY / "registry")!r})
countlimits.registry = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(countlimits.registry)
from countlimits.cli import main
main()
"""
    command = [sys.executable, "-c", script, "activity", *COMMAND_ARGUMENTS.split(), "--json"]
    assert json.loads(subprocess.check_output(command))["upper"] == UPPER


@pytest.mark.usefixtures("family")
def test_python_functions_broadcast_and_validate():
    assay = countlimits.assay
    assert "assay" in dir(countlimits)
    assert assay.interval(**ARGUMENTS, sigma=2) == (LOWER, UPPER)
    gross = pd.Series([120, None], index=["a", "b"])
    upper = assay.upper_limit(**ARGUMENTS | {"gross": gross}, sigma=2)
    pd.testing.assert_series_equal(upper, pd.Series([UPPER, np.nan], index=["a", "b"]))
    with pytest.raises(ValueError, match=rf"{CONSTRAINT_MESSAGE}, but live_time\[1\] is 101"):
        assay.interval(**ARGUMENTS | {"live_time": [50, 101]})


def test_contracts_hold(family):
    check_family(family)


def test_sweep_in_python_and_on_the_command_line(run, tmp_path):
    axes = ARGUMENTS | {"gross": [119, 120], "sigma": 2}
    tables.sweep(tmp_path / "python.parquet", function="assay.interval", **axes)
    options = " ".join(f"--{name.replace('_', '-')} {x}" for name, x in ARGUMENTS.items())
    output = shlex.quote(str(tmp_path / "command.parquet"))
    run(f"sweep --function assay.interval --gross 119 {options} --sigma 2 -o {output}")
    for name in ("python", "command"):
        rows = pd.read_parquet(tmp_path / f"{name}.parquet")
        assert rows[["gross", "lower", "upper"]].to_numpy().tolist()[1] == [120, LOWER, UPPER]


def test_spec_is_computed_printed_and_looked_up(run, spec_path):
    table = tables.load(spec_path)
    assert table.lookup(gross=120, live_time=50, sigma=2, strict=True).upper == UPPER
    assert table.lookup(gross=120, live_time=25, sigma=2).upper == 2 * UPPER  # off the grid
    assert np.isnan(table.values["upper"][:, 1]).all()
    with pytest.raises(ValueError, match=CONSTRAINT_MESSAGE):
        table.lookup(gross=120, live_time=200, sigma=2)
    assert "normal-approximation" in table.to_latex()
    keys = "--gross 120 --live-time 50 --sigma 2"
    assert run(f"lookup {shlex.quote(str(spec_path))} {keys} --json")["upper"] == UPPER


def test_declared_command(run):
    assert "limits on a sample's activity" in run("--help")
    assert "counts from the blank" in run("activity --help")
    fields = run(f"activity {COMMAND_ARGUMENTS} --json")
    conditions = {"method": "normal", "sigma": 2, "sides": 2}
    assert fields == {"lower": LOWER, "upper": UPPER, **conditions, **ARGUMENTS}
    report = run(f"activity {COMMAND_ARGUMENTS} --limits")
    assert report.startswith("Limits on the activity, for gross = 120")
    assert f"upper limit  {UPPER}" in report
    assert run("activity 120 23 50 50 --variance known --json")["upper"] == 97 + 11
    assert not {"mass", "variance"} & run("activity 120 23 50 50 --json").keys()
    assert CONSTRAINT_MESSAGE in run("activity 120 23 101 100", status=2)


def test_each_function_is_a_command(run):
    assert "assay.lower_limit" in run("functions")
    assert run(f"assay.lower_limit {COMMAND_ARGUMENTS} --json")["lower"] == LOWER


def test_http_routes(client):
    assert (
        client.get("/assay/upper_limit", params=ARGUMENTS | {"sigma": 2}).json()["upper"] == UPPER
    )
    body = ARGUMENTS | {"gross": [120, None], "sigma": 2}
    assert client.post("/assay/interval", json=body).json()["lower"] == [LOWER, None]
    response = client.post("/assay/interval", json=body | {"live_time": 101})
    assert response.status_code == 400
    assert CONSTRAINT_MESSAGE in response.json()["error"]
    lookup = "/tables/activities/lookup?gross=120&live_time=50&sigma=2"
    assert client.get(lookup).json()["upper"] == UPPER
    assert client.get("/tables/activities.html").status_code == 200


@pytest.mark.parametrize("path", ["/assay/interval", "/tables/activities/lookup"])
def test_http_cost_limit_follows_the_declared_cost(client, path):
    parameters = ARGUMENTS if path.startswith("/assay") else {"live_time": 50}
    for gross, status in ((1e6, 200), (1e12, 413)):
        response = client.post(path, json=parameters | {"gross": [gross] * 20, "sigma": 2})
        assert response.status_code == status
    assert "could take 20 s" in response.json()["error"]


def test_openapi_describes_the_arguments(client):
    document = client.get("/openapi.json").json()
    validate(document | {"paths": {"/assay/interval": document["paths"]["/assay/interval"]}})
    parameters = document["paths"]["/assay/interval"]["get"]["parameters"]
    required = {parameter["name"]: parameter["required"] for parameter in parameters}
    assert [required[name] for name in (*ARGUMENTS, "variance")] == [True] * 4 + [False] * 3


def test_calculator(client):
    assert 'href="?function=assay.upper_limit"' in client.get("/").text
    form = {"function": "assay.upper_limit", "confidence": "2sigma", "efficiency": 0.25, "mass": 4}
    page = client.get("/", params=form).text
    for text in (f">{LOWER}.00<", f">{UPPER}.00<", rf"A \le {UPPER}.00", "<msqrt>"):
        assert text in page
    response = client.get("/", params=form | {"live_time": 101})
    assert response.status_code == 400
    assert CONSTRAINT_MESSAGE in response.text


def declare_arguments(count):
    return tuple(Argument(f"x_{index}", domains.REAL, "a number") for index in range(count))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"arguments": declare_arguments(core.MAX_ARGUMENT_COUNT + 1)}, "arguments, but the max"),
        ({"outputs": tuple("abcdefghij"[: core.MAX_OUTPUT_COUNT + 1])}, "outputs, but the max"),
        ({"implementation": None}, "no kernel is named invalid.function"),
        ({"constraints": (Constraint(("y",), np.isinf, "finite"),)}, "names no argument: y"),
    ],
)
def test_invalid_declaration_raises_at_registration(fields, message):
    valid = Function("invalid.function", "", declare_arguments(1), ("y",), implementation=np.abs)
    with pytest.raises(ValueError, match=message):
        registry.register_family(Family("invalid", "", (valid._replace(**fields),)))
    assert "invalid" not in registry.FAMILIES
    assert valid.name not in registry.FUNCTIONS
