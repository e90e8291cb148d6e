"""The named tuple that a lookup returns."""

import re
from collections import Counter, namedtuple
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

__all__ = ["make_row_type", "simplify_column_names"]

_UNIT_PATTERN = re.compile(r"[(\[].*[)\]]\s*$")


@lru_cache(256)
def make_row_type(names: tuple[str, ...]) -> Any:
    """Return a picklable named tuple with a field for each column.

    A column such as "Upper limit (counts)" is also the attribute `upper_limit`.
    """
    base: Any = namedtuple("Row", map(_to_identifier, names), rename=True)  # type: ignore[misc]
    namespace: dict[str, Any] = {
        alias: property(itemgetter(index))
        for index, alias in enumerate(simplify_column_names(names))
        if alias not in base._fields
    }
    namespace |= {"__slots__": (), "__reduce__": lambda row: (_make_row, (names, tuple(row)))}
    return type("Row", (base,), namespace)


def simplify_column_names(names: Sequence[str]) -> list[str]:
    """Return each name in snake case and without a unit, unless that is ambiguous."""
    simplified = [_to_identifier(_UNIT_PATTERN.sub("", name)).lower() for name in names]
    counts = Counter(simplified)
    return [
        new if new and counts[new] == 1 else old for old, new in zip(names, simplified, strict=True)
    ]


def _to_identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def _make_row(names: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return make_row_type(names)._make(values)
