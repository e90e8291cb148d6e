"""Compile LaTeX with pdflatex, and read back what it printed."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

_CLASS_FILES = {"aastex": "aastex631.cls", "mnras": "mnras.cls", "revtex": "revtex4-2.cls"}
_MIN_MARGIN_POINTS = 25


class CompiledDocument(NamedTuple):
    pages: list[str]
    log: str

    @property
    def text(self) -> str:
        return "\n".join(self.pages)


def _run_command(directory: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace", timeout=300
    )


def run_pdflatex(
    directory: Path, document: str, style: str = "booktabs", halt_on_error: bool = True
) -> subprocess.CompletedProcess[str]:
    """Write `document` to paper.tex, and run pdflatex on it once."""
    if not all(map(shutil.which, ("pdflatex", "kpsewhich", "pdftotext"))):
        pytest.skip("Typesetting needs pdflatex (TeX Live) and pdftotext (Poppler).")
    required_files = ("booktabs.sty", "caption.sty", _CLASS_FILES.get(style, "article.cls"))
    if _run_command(directory, "kpsewhich", *required_files).returncode:
        pytest.skip(f"This TeX installation lacks one of {', '.join(required_files)}.")
    (directory / "paper.tex").write_text(document, encoding="utf-8")
    options = ["-halt-on-error"] if halt_on_error else []
    return _run_command(directory, "pdflatex", "-interaction=nonstopmode", *options, "paper.tex")


def extract_pages(path: Path) -> list[str]:
    """Return the text of each page of a PDF, and fail if any of it is near the paper's edge."""
    # AASTeX lets a table run off the paper without a warning.
    boxes = _run_command(path.parent, "pdftotext", "-bbox", path.name, "-").stdout
    width = float(re.findall(r'<page width="([\d.]+)"', boxes)[0])
    edges = [float(edge) for edge in re.findall(r'x(?:Min|Max)="(-?[\d.]+)"', boxes)]
    assert _MIN_MARGIN_POINTS < min(edges) < max(edges) < width - _MIN_MARGIN_POINTS
    return _run_command(path.parent, "pdftotext", "-layout", path.name, "-").stdout.split("\f")[:-1]


def typeset(
    directory: Path, document: str, style: str = "booktabs", runs: int = 1
) -> CompiledDocument:
    """Compile a document, and fail on an error or on anything that does not fit its page."""
    for _ in range(runs):
        process = run_pdflatex(directory, document, style)
        assert process.returncode == 0, process.stdout[-1500:]
    log = (directory / "paper.log").read_text(encoding="utf-8", errors="replace")
    problems = r"Overfull.*|Float too large.*|Missing character.*|.*multiply defined.*"
    assert re.findall(problems, log) == []
    return CompiledDocument(extract_pages(directory / "paper.pdf"), log)


def make_document(
    body: str,
    options: str = "",
    packages: str = "booktabs,longtable",
    document_class: str = "article",
) -> str:
    """Return a plain document, such as an author would put a table into."""
    return (
        f"\\documentclass[{options}]{{{document_class}}}\\usepackage{{{packages}}}\n"
        f"\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )
