"""Confidence limits, significances and tables for counting experiments."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"


def __dir__() -> list[str]:
    from pkgutil import iter_modules

    modules = (module.name for module in iter_modules(__path__))
    return [name for name in modules if not name.startswith("_") and name not in _NOT_LIBRARY]


# The applications, which `import *` must not load, and the packages that hold only data.
_NOT_LIBRARY = ("cli", "server", "specs", "templates")


def __getattr__(name: str) -> Any:
    # Submodules load on first use, so that a command imports only what it needs.
    if name == "__all__":
        return __dir__()
    if not name.startswith("_"):
        try:
            return import_module(f"{__name__}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{__name__}.{name}":
                raise
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
