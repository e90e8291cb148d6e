"""The check of a name against a list of choices."""

from collections.abc import Collection

__all__ = ["validate_choice"]

_MAX_COMPARED_LENGTH = 100  # difflib takes quadratic time


def validate_choice(description: str, name: object, choices: Collection[str]) -> str:
    """Return `name` if it is one of `choices`. Otherwise the error suggests the nearest."""
    if isinstance(name, str) and name in choices:
        return name
    from difflib import get_close_matches

    matches = get_close_matches(str(name)[:_MAX_COMPARED_LENGTH], list(choices), n=1)
    advice = f"Did you mean {matches[0]}? " if matches else ""
    raise ValueError(
        f"There is no {description} {name!r}. {advice}Choose from {', '.join(choices)}."
    )
