import warnings
from math import inf, nan

import numpy as np
import pytest
import yaml

from countlimits import catalogue, tables
from countlimits.rendering import ColumnInfo
from tests.rendering.sheets import write_dataset


def validate_submission(directory):
    # The validator uses a deprecated class of jsonschema, and leaves its files open.
    with warnings.catch_warnings(action="ignore"):
        from hepdata_validator.full_submission_validator import FullSubmissionValidator

        validator = FullSubmissionValidator()
        is_valid = validator.validate(directory=str(directory))
    assert is_valid, [m.message for messages in validator.get_messages().values() for m in messages]
    return list(yaml.safe_load_all((directory / "submission.yaml").read_text("utf-8")))


def read_variables(path):
    document = yaml.safe_load(path.read_text("utf-8"))
    variables = [*document["independent_variables"], *document["dependent_variables"]]
    return {variable["header"]["name"]: variable["values"] for variable in variables}


def test_values_errors_and_missing_cells(tmp_path):
    data = {
        "region": ["100-200", "no", None],
        "net": [12.3456, 1.5e-9, nan],
        "lower": [8.9123, 1e-9, nan],
        "upper": [16.4876, 2e-9, nan],
        "z": [inf, 1.23456, -inf],
    }
    infos = dict.fromkeys(("lower", "upper", "z"), ColumnInfo(digits=4))
    infos["net"] = ColumnInfo("ct", "Net counts", 4, interval=("lower", "upper"))
    write_dataset(data, "hepdata", infos, tmp_path / "search", options={"caption": r"At \(x^2\)"})
    (entry,) = validate_submission(tmp_path / "search")
    assert (entry["name"], entry["description"]) == ("search", "At $x^2$.")
    variables = read_variables(tmp_path / "search" / entry["data_file"])
    assert list(variables) == ["region", "net", "z"]
    assert [cell["value"] for cell in variables["region"]] == ["100–200", "no", "-"]
    assert [cell["value"] for cell in variables["net"]] == [12.35, 1.5e-9, "-"]
    assert variables["net"][0]["errors"][0]["asymerror"] == {"minus": -3.438, "plus": 4.14}
    assert [cell["value"] for cell in variables["z"]] == ["inf", 1.235, "-inf"]


def test_ends_are_columns_if_one_is_infinite(tmp_path):
    data = {"id": [1, 2], "x": [1.0, 2.0], "lower": [0.5, 1.0], "upper": [2.0, inf]}
    write_dataset(data, "hepdata", {"x": ColumnInfo(interval=("lower", "upper"))}, tmp_path)
    (entry,) = validate_submission(tmp_path)
    assert list(read_variables(tmp_path / entry["data_file"])) == list(data)


def test_tables_and_catalogues_share_one_submission(tmp_path):
    result = catalogue.analyse({"id": ["a", "b"], "n": [0, 30]}, n_obs="n", background=1.5)
    for _ in range(2):
        tables.load("5.4").write(tmp_path, format="hepdata")
        result.write(tmp_path, format="hepdata", label="sources")
    entries = validate_submission(tmp_path)
    assert [entry["name"] for entry in entries] == ["5.4", "sources"]
    variables = read_variables(tmp_path / entries[0]["data_file"])
    assert variables["upper"][0] == {"value": 1.866025}  # 1 + √3/2


@pytest.mark.parametrize("name", ["submission.yaml", "data_limits.yaml"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_users_files_and_edits_are_never_replaced(tmp_path, name, is_edited):
    if is_edited:
        write_dataset({"x": [1], "y": [2]}, "hepdata", destination=tmp_path, label="limits")
    with (tmp_path / name).open("a") as file:
        file.write("comment: my own text\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=f"{name} was edited, or was not written by countlimits"):
        write_dataset({"x": [3], "y": [4]}, "hepdata", destination=tmp_path, label="limits")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_stream_or_oversized_table_raises(tmp_path):
    with pytest.raises(ValueError, match="needs an output path"):
        write_dataset({"x": [1]}, "hepdata")
    with pytest.raises(ValueError, match="at most 10,485,760 bytes"):
        write_dataset({"x": np.zeros(1_100_000)}, "hepdata", destination=tmp_path / "large")
    assert not (tmp_path / "large").exists()
