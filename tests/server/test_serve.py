import re
import signal
import subprocess
import sys

import httpx
import pytest

from countlimits import cli, tables
from countlimits.cli.serve import open_listener


def test_command_serves_on_loopback_until_interrupted(tmp_path):
    tables.sweep(tmp_path / "bayes.parquet", n_obs=[0, 1], level=0.9, method="jeffreys")
    command = [sys.executable, "-m", "countlimits", "serve", "--port", "0", "bayes.parquet"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*command, "--allow-host", "proxy.invalid", "--cors-origin", "*"], cwd=tmp_path, **pipes
    ) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
                assert client.get("/tables/bayes/lookup?n_obs=1").json()["method"] == "jeffreys"
                assert client.get("/", headers={"Host": "proxy.invalid"}).status_code == 200
                response = client.get("/tables", headers={"Origin": "https://example.invalid"})
                assert response.headers["access-control-allow-origin"] == "*"
                assert client.get("/", headers={"Host": "other.invalid"}).status_code == 400
            process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
            assert process.communicate(timeout=30)[1] == ""
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--port", "70000"], "--port must be"),
        (["--port", "0", "--host", ""], "--host is empty"),
        (["--port", "0", "absent.parquet"], "absent.parquet"),
    ],
)
def test_invalid_option_is_reported_before_serving(capsys, arguments, message):
    assert cli.main(["serve", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_port_in_use_is_reported(capsys):
    with open_listener("127.0.0.1", 0) as listener:
        port = str(listener.getsockname()[1])
        assert cli.main(["serve", "--port", port]) == 2
    assert f"--port {port}" in capsys.readouterr().err


def test_missing_extra_is_named(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert cli.main(["serve", "--port", "0"]) == 2
    assert "countlimits[server]" in capsys.readouterr().err
