"""Every example in the docstrings, the README and the docs runs, and prints what it shows."""

import doctest
import pkgutil
import re
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path

import pytest

import countlimits
from countlimits import cli

PROJECT_ROOT = Path(__file__).parents[1]
PAGES = [
    PROJECT_ROOT / "README.md",
    PROJECT_ROOT / "CONTRIBUTING.md",
    *sorted((PROJECT_ROOT / "docs").rglob("*.md")),
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(countlimits.__path__, "countlimits.")
    if not re.search(r"__main__|_kernels\.", module.name)
]
DOCTEST_FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
CODE_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CONSOLE_COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    shutil.copytree(PROJECT_ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def run_doctest(text, namespace, page):
    test = doctest.DocTestParser().get_doctest(text, namespace, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=DOCTEST_FLAGS).run(test, clear_globs=False).failed
    namespace.update(test.globs)


def run_commands(text, capsys):
    for line, expected in CONSOLE_COMMAND.findall(text.replace("\\\n", "")):
        program, *arguments = shlex.split(line, comments=True)
        if program == "countlimits":
            capsys.readouterr()
            status = cli.main(arguments)
            output = "".join(capsys.readouterr())
            assert status == 0 or (status == 2 and expected), output
            assert not expected.strip() or doctest.OutputChecker().check_output(
                expected, output, DOCTEST_FLAGS
            ), f"$ {line}\n{output}"


@pytest.mark.usefixtures("workspace")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_examples_run(page, capsys):
    namespace = {"__name__": "__main__"}
    for language, text in CODE_BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "pycon":
            run_doctest(text, namespace, page)
        elif language == "python":
            exec(compile(text, str(page), "exec"), namespace)
        elif language == "console":
            run_commands(text, capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page_links_resolve(page):
    prose = CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.usefixtures("workspace")
def test_docstring_examples_run():
    results = [doctest.testmod(import_module(name), optionflags=DOCTEST_FLAGS) for name in MODULES]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
