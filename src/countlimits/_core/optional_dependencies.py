"""Import an optional dependency, or say how to install it."""

from importlib import import_module
from typing import Any


class MissingExtraError(ImportError):
    """A feature needs a package that is not installed."""


def import_optional(module: str, extra: str) -> Any:
    """Import a module that the pip extra of that name provides.

    Examples
    --------
    >>> import_optional("no_such_module", "plot")
    Traceback (most recent call last):
    countlimits...MissingExtraError: This needs no_such_module: pip install "countlimits[plot]"
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f'This needs {error.name or module}: pip install "countlimits[{extra}]"'
        raise MissingExtraError(message, name=error.name) from error
