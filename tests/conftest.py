"""With COUNTLIMITS_NO_SKIPS set, as it is in CI, a skipped test fails the run."""

import os

import pytest

pytest.register_assert_rewrite("tests.contracts")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("COUNTLIMITS_NO_SKIPS") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
