import json
import shlex

import pytest

from countlimits import cli


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line in an empty directory, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, status=0):
        actual_status = cli.main(shlex.split(line))
        output = "".join(capsys.readouterr())
        assert actual_status == status, output
        return json.loads(output) if "--json" in line else output

    return run_command
