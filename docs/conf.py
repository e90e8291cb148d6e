"""Sphinx settings. Build with `sphinx-build docs build/manual`."""

from countlimits import __version__ as release  # noqa: F401

project = "countlimits"
author = copyright = "The countlimits developers"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.mathjax", "numpydoc"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
numpydoc_show_class_members = False  # autodoc lists them
default_role = "code"


def convert_module_headings(app, kind, name, module, options, lines):
    """Make a module's Examples heading a rubric. As sections, two of them would share one ID."""
    if kind == "module":
        lines[:] = (
            "\n".join(lines).replace("Examples\n--------", ".. rubric:: Examples\n").split("\n")
        )


def setup(app):
    app.connect("autodoc-process-docstring", convert_module_headings, priority=600)
