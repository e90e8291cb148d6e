"""List the functions. Each is a command and a path of the server."""

import argparse

from countlimits import registry
from countlimits.cli import report
from countlimits.registry.reductions import REDUCTIONS

EXAMPLES = """
countlimits functions
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing: this command has no options."""


def run(args: argparse.Namespace) -> None:
    """Print each family's functions with their summaries."""
    for family in registry.FAMILIES.values():
        if family.functions:
            lines = [(function.name, function.summary) for function in family.functions]
            report.print_report(family.title, lines)
            print()
    lines = [(name, reduction.function.summary) for name, reduction in REDUCTIONS.items()]
    report.print_report("Several bins or strata, given as lists such as 51,48", lines)
    print()
    print("For a function's arguments: countlimits FUNCTION --help")
