"""Match column names in any letter case, with any word separator and without their units."""

import re
import unicodedata
from collections.abc import Callable, Sequence

__all__ = ["find_matching_columns", "get_bracketed_suffix", "make_names_unique", "normalize_name"]

_BRACKETED_SUFFIX = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$")
_WORD_SEPARATORS = re.compile(r"[\s_]+")


def normalize_name(name: str) -> str:
    """Return the name in lower case, without spaces, underscores or a leading "#".

    Examples
    --------
    >>> normalize_name(" Net  Counts")
    'netcounts'
    """
    return _WORD_SEPARATORS.sub("", unicodedata.normalize("NFKC", name).lstrip("#").casefold())


def get_bracketed_suffix(name: str) -> str:
    """Return the text in the brackets that end a name, such as "ks" for "Exposure (ks)"."""
    match = _BRACKETED_SUFFIX.search(name)
    return match[1].strip() if match else ""


def find_matching_columns(name: str, column_names: Sequence[str]) -> list[int]:
    """Return the indices of the best matches: exact, else normalized, else without brackets."""
    key = normalize_name(name)
    predicates: tuple[Callable[[str], bool], ...] = (
        lambda other: other == name,
        lambda other: normalize_name(other) == key,
        lambda other: normalize_name(_BRACKETED_SUFFIX.sub("", other)) == key,
    )
    for is_match in predicates:
        if indices := [i for i, other in enumerate(column_names) if other and is_match(other)]:
            return indices
    return []


def make_names_unique(names: Sequence[str]) -> list[str]:
    """Return the names with blanks filled and duplicates numbered.

    Examples
    --------
    >>> make_names_unique(["", "err", "err"])
    ['column_1', 'err', 'err_2']
    """
    unique_names: dict[str, None] = {}
    for number, name in enumerate(names, 1):
        stem = candidate = name or f"column_{number}"
        suffix = 1
        while candidate in unique_names or (candidate != name and candidate in names):
            suffix += 1
            candidate = f"{stem}_{suffix}"
        unique_names[candidate] = None
    return list(unique_names)
