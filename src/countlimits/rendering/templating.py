"""Jinja2 templates: the built-in ones, and a user's own."""

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from countlimits._io.atomic_write import PathLike, expand_user

__all__ = ["render_template"]


def render_template(name: str, user_template: PathLike | None = None, /, **context: Any) -> str:
    """Render a template.

    Parameters
    ----------
    name : str
        The name of a built-in template. If it has ".html" in it, variables are escaped.
    user_template : path, optional
        A file to render in its place.
    **context
        The template's variables.

    Returns
    -------
    str
        The rendered text.

    Raises
    ------
    ValueError
        If `user_template` is not UTF-8, has a syntax error or uses an undefined variable.
    """
    environment = _get_environment(autoescape=".html" in name)
    if user_template is None:
        return environment.get_template(name).render(context)
    try:
        source = expand_user(user_template).read_text(encoding="utf-8-sig")
        return environment.from_string(source).render(context)
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(f"{user_template}, line {error.lineno}: {error.message}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{user_template} is not in UTF-8. Save it in that encoding.") from None
    except (jinja2.TemplateError, TypeError) as error:
        variables = ", ".join(context)
        raise ValueError(f"{user_template}: {error}. A template can use {variables}.") from None


def _read_builtin_template(name: str) -> str:
    file = files("countlimits.templates").joinpath(name)
    if not file.is_file():
        raise jinja2.TemplateNotFound(name, f"there is no built-in template {name}")
    return file.read_text(encoding="utf-8")


@cache
def _get_environment(autoescape: bool) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_read_builtin_template),
        autoescape=autoescape,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["braced"] = lambda value: f"{{{value}}}"
    return environment
