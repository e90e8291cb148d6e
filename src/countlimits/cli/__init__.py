"""The `countlimits` command.

There are two kinds of command. `calculation` generates one from each `Command` and each function of
the registry. The others are the entries of `MODULE_COMMANDS`, each with a module of its name in
this package, which is imported only when it is chosen. Such a module has:

- a docstring, which is the description in `--help`;
- `EXAMPLES`, the command lines that end the `--help`, one on each line;
- `add_arguments(parser)`, which takes the shared options from `options`;
- `run(args)`, which imports whatever is slow to load and does the work.

`run` reports invalid input by raising one of `USER_ERRORS`.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from countlimits import __version__, registry
from countlimits._core.choices import validate_choice
from countlimits._core.optional_dependencies import MissingExtraError
from countlimits.cli.options import CONFIDENCE_HELP, CommandParser, rewrite_keywords_as_flags
from countlimits.registry.reductions import REDUCTIONS

__all__ = ["MODULE_COMMANDS", "USER_ERRORS", "list_commands", "main"]

MODULE_COMMANDS = {
    "functions": "list the functions, each of which is a command too",
    "table": "print or write a bundled table, or your own",
    "lookup": "look up one cell of a table",
    "sweep": "compute a grid of any size",
    "build": "write every bundled table in every format",
    "catalogue": "add significances, error bars and limits to a catalogue",
    "map": "write upper-limit and significance images from FITS images",
    "plot": "draw a plot",
    "serve": "answer over HTTP, with a calculator as the front page",
}
"""The summary of each command that has a module of its own."""

USER_ERRORS = (ValueError, KeyError, OSError, MissingExtraError)
"""The exceptions that are printed as a message, without a traceback."""

_GC_THRESHOLD = 100_000  # allocations between collections
_EXIT_USER_ERROR = 2  # the status of argparse's own errors
_EXIT_INTERRUPTED = 130  # 128 + SIGINT, as a shell reports it


def _get_family_commands() -> dict[str, registry.Command]:
    return {
        command.name: command
        for family in registry.FAMILIES.values()
        for command in family.commands
    }


def list_commands() -> dict[str, str]:
    """List the commands that `countlimits --help` shows.

    Returns
    -------
    dict
        The summary of each command, keyed by its name.
    """
    summaries = {name: command.summary for name, command in _get_family_commands().items()}
    return summaries | MODULE_COMMANDS


def _configure_command(parser: argparse.ArgumentParser, name: str) -> None:
    """Give a command's parser its description, its arguments and the function `run`."""
    if name in MODULE_COMMANDS:
        command = import_module(f"{__name__}.{name}")
        description, examples = command.__doc__, command.EXAMPLES.strip().splitlines()
        add_arguments, run = command.add_arguments, command.run
    else:
        from countlimits.cli.calculation import Calculation, declare_function_command

        declaration = _get_family_commands().get(name) or declare_function_command(name)
        calculation = Calculation(declaration)
        description, examples = declaration.description, declaration.examples
        add_arguments, run = calculation.add_arguments, calculation.run
    parser.description = description
    if examples:
        parser.epilog = "\n  ".join(["examples:", *examples])
    add_arguments(parser)
    parser.set_defaults(run=run)


def _build_parser(command_name: str) -> argparse.ArgumentParser:
    """Build the parser of that command alone or, if there is none, one that lists the commands."""
    parser = CommandParser(
        prog="countlimits",
        description="Confidence limits, significances and tables for counting experiments.",
        epilog="Each command has examples: countlimits COMMAND --help",
    )
    parser.add_argument("--version", action="version", version=f"countlimits {__version__}")
    subparsers = parser.add_subparsers(
        prog=parser.prog, dest="command", metavar="COMMAND", required=True
    )
    summaries = list_commands()
    function_names = [*registry.FUNCTIONS, *REDUCTIONS]
    module_prefix = command_name.partition(".")[0] + "."
    module_functions = [name for name in function_names if name.startswith(module_prefix)]
    if module_functions and command_name not in summaries:
        validate_choice("function", command_name, module_functions)
    if command_name in summaries or command_name in function_names:
        _configure_command(subparsers.add_parser(command_name), command_name)
    else:
        for name, summary in summaries.items():
            subparsers.add_parser(name, help=summary.replace("%", "%%"))
    return parser


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error.args[0] if isinstance(error, KeyError) else error)


def _run_command(argv: Sequence[str]) -> int:
    try:
        args = _build_parser(argv[0]).parse_args(argv)
        with rewrite_keywords_as_flags(CONFIDENCE_HELP.keys() & vars(args)):
            args.run(args)
        sys.stdout.flush()
    except SystemExit as system_exit:
        return int(system_exit.code or 0)
    except BrokenPipeError:
        # The reader, such as head, closed the pipe. Keep Python's final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except USER_ERRORS as error:
        print(f"countlimits {argv[0]}: {_format_error(error)}", file=sys.stderr)
        return _EXIT_USER_ERROR
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Parameters
    ----------
    argv : sequence of str, optional
        The command's name and its arguments. By default they are the process's own.

    Returns
    -------
    int
        The exit status: 0 for success, 2 for invalid input, or 130 after Ctrl-C.
    """
    if argv is not None:
        return _run_command(argv or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The output has σ and ≤, whatever the locale.
    # No command does linear algebra, and starting its threads is a fifth of NumPy's import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports create many objects and little garbage. Collecting during them, and again at exit,
    # is up to a tenth of a command's time.
    gc.set_threshold(_GC_THRESHOLD)
    status = _run_command(sys.argv[1:] or ["--help"])
    gc.freeze()
    if status == _EXIT_INTERRUPTED:
        os._exit(status)  # A normal exit would wait for the threads to finish their blocks.
    return status
