"""The specs of the tables that come with the package."""

from functools import cache
from importlib import resources

from countlimits.tables.spec.model import Spec

__all__ = ["load_bundled_spec", "names"]

_SPEC_PACKAGE = "countlimits.specs"


def names() -> list[str]:
    """List the bundled tables.

    Returns
    -------
    list of str
        The names that `load` accepts, in sorted order.

    Examples
    --------
    >>> "A.5" in names()
    True
    """
    file_names = (file.name for file in resources.files(_SPEC_PACKAGE).iterdir())
    return sorted(name.removesuffix(".toml") for name in file_names if name.endswith(".toml"))


@cache
def load_bundled_spec(name: str) -> Spec:
    """Return the spec of one of `names()`, whatever the working directory holds."""
    file = resources.files(_SPEC_PACKAGE) / f"{name}.toml"
    return Spec.from_toml(file.read_text(encoding="utf-8"), name)
