"""Match the keywords of a lookup to a table's columns, and convert text keys to numbers."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from countlimits.tables.lookup.index import Key
from countlimits.tables.lookup.row_type import simplify_column_names
from countlimits.tables.spec import CONFIDENCE_KINDS, Spec

__all__ = ["CategoryEncoder", "match_axes", "match_columns"]

_COMPLEMENTS = {"level": "alpha", "alpha": "level"}
_DUPLICATE_CONFIDENCE = "Give only one of level, alpha and sigma."


def match_axes(spec: Spec, keywords: Sequence[str]) -> list[Key]:
    """Return a key for every axis, in order. An axis with one point needs no keyword."""
    keys = {}
    for keyword in keywords:
        is_converted = keyword in CONFIDENCE_KINDS and keyword not in spec.axes
        axis = spec.confidence_axis if is_converted else keyword
        if axis is None or axis not in spec.axes:
            raise ValueError(f"The table has no axis {keyword}. It has {', '.join(spec.axes)}.")
        if axis in keys:
            raise ValueError(_DUPLICATE_CONFIDENCE)
        # Level and alpha convert into each other in the same way for either sidedness.
        sides = spec.sides if "sigma" in (keyword, axis) else 1
        keys[axis] = Key(keyword, axis, (axis, keyword, sides) if is_converted else None)
    for name, points in spec.axes.items():
        if name not in keys and points.size > 1:
            others = " or ".join(kind for kind in CONFIDENCE_KINDS if kind != name)
            request = f"{name} (or {others})" if name == spec.confidence_axis else name
            raise ValueError(f"Give {request}. The table's axes are {', '.join(spec.axes)}.")
    return [keys.get(name, Key(name, name)) for name in spec.axes]


def match_columns(columns: Sequence[str], keywords: Sequence[str]) -> list[Key]:
    """Return the keys for a table without a spec: the columns that the keywords name."""
    keys: dict[str, Key] = {}
    for keyword in keywords:
        column, conversion = _find_column(keyword, columns), None
        if column is None and keyword in _COMPLEMENTS:
            column = _find_column(_COMPLEMENTS[keyword], columns)
            conversion = _COMPLEMENTS[keyword], keyword, 1
        if column is None:
            message = f"The file has no column {keyword}, only {', '.join(columns)}."
            if keyword in CONFIDENCE_KINDS and set(CONFIDENCE_KINDS) & set(columns):
                message += (
                    " It doesn't say how many sides its confidence has, so that can't be converted."
                )
            raise ValueError(message)
        if column in keys:
            other = keys[column].keyword
            raise ValueError(f"Give only one of {other} and {keyword}: both select on {column}.")
        keys[column] = Key(keyword, column, conversion)
    if not 0 < len(keys) < len(columns):
        raise ValueError(f"Give some but not all of the columns as keys: {', '.join(columns)}.")
    return [keys[name] for name in columns if name in keys]


def _find_column(keyword: str, columns: Sequence[str]) -> str | None:
    """Return the column with that exact name, or else with that simplified name."""
    if keyword in columns:
        return keyword
    return dict(zip(simplify_column_names(columns), columns, strict=True)).get(keyword)


class CategoryEncoder:
    """Converts a text key to its index among `categories`.

    Letter case is ignored unless it distinguishes two categories. An unknown text raises
    `error_type`.
    """

    def __init__(self, name: str, categories: Sequence[str], error_type: type[Exception]) -> None:
        self.categories = categories
        self._name = name
        self._error_type = error_type
        self._codes = {text: float(code) for code, text in enumerate(categories)}
        self._folded_codes: dict[str, list[float]] = {}
        for text, code in self._codes.items():
            self._folded_codes.setdefault(text.casefold(), []).append(code)

    def encode_scalar(self, key: object) -> float:
        """Return the code of one text, or NaN for a missing value."""
        if not isinstance(key, str):
            with suppress(TypeError):  # pandas.NA has no truth value.
                if key is not None and key == key:
                    raise ValueError(
                        f"{self._name} must be text{self._list_choices()}, not {key!r}."
                    )
            return np.nan
        if key in self._codes:
            return self._codes[key]
        if len(codes := self._folded_codes.get(key.casefold(), [])) == 1:
            return codes[0]
        raise self._error_type(f"The table has no {self._name} {str(key)!r}{self._list_choices()}.")

    def encode(self, keys: Any) -> Any:
        """Return the codes of a text or an array of texts, keeping pandas and xarray labels."""
        if isinstance(keys, str):
            return self.encode_scalar(keys)
        texts = np.ma.asarray(keys, object).filled(np.nan)
        codes = np.fromiter(map(self.encode_scalar, texts.flat), float).reshape(texts.shape)
        if hasattr(keys, "iloc"):
            return type(keys)(codes, *keys.axes)
        return keys.copy(data=codes) if hasattr(keys, "dims") else codes

    def _list_choices(self, max_count: int = 12) -> str:
        ellipsis = ", ..." if len(self.categories) > max_count else ""
        return f" (one of {', '.join(self.categories[:max_count])}{ellipsis})"
