"""The entry points that write a table in any printed or machine-readable format."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from os import PathLike
from typing import Any, BinaryIO, Unpack
from zlib import crc32

from countlimits._core.choices import validate_choice
from countlimits._io import atomic_write
from countlimits._io.formats import FORMATS, get_format_names, infer_format
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.rendering.model import Dataset, Sheet, sanitize_label
from countlimits.rendering.options import RenderKeywords, RenderOptions

__all__ = ["OUTPUT_FORMATS", "apply_options", "render", "write_output"]

OUTPUT_FORMATS = get_format_names("printed", "machine-readable")
"""The names of the formats that `write_output` writes."""

# Each takes a Sheet or a Dataset, and the options or else its directory. They are imported on use.
_RENDERERS = {
    "latex": "latex:render_latex",
    "sty": "macros:render_macros",
    "typst": "typst:render_typst",
    "html": "html:render_html",
    "markdown": "text:render_markdown",
    "text": "text:render_text",
    "mrt": "mrt:render_mrt",
    "ecsv": "ecsv:render_ecsv",
    "excel": "excel:render_excel",
    "hepdata": "hepdata:write_hepdata",
}
_TEMPLATE_FORMATS = ("latex", "typst", "html")
_UNSUPPORTED_OPTIONS = {"mrt": ("headers",), "ecsv": ("headers", "decimals")}


def render(sheet: Sheet, format: str, **options: Unpack[RenderKeywords]) -> str:
    """Render a printed table as text.

    Parameters
    ----------
    sheet : Sheet
        The table.
    format : {"latex", "sty", "typst", "html", "markdown", "text"}
        "text" is aligned for a terminal.
    **options
        The fields of `RenderOptions`. The code that builds `sheet` applies `headers` and
        `decimals`.

    Returns
    -------
    str
        The same sheet always gives the same text.

    Raises
    ------
    ValueError
        If `format` is unknown, or an option is invalid or does not apply to it.
    """
    validate_choice("printed format", format, get_format_names("printed"))
    render_options = RenderOptions.from_keywords(options)
    _validate_options(render_options, format)
    text: str = _import_renderer(format)(apply_options(sheet, render_options), render_options)
    return text


def write_output(
    destination: atomic_write.PathLike | BinaryIO,
    format: str | None,
    options: RenderOptions,
    *,
    build_sheet: Callable[[], Sheet],
    build_dataset: Callable[[], Dataset],
) -> None:
    """Write a table in one of `OUTPUT_FORMATS`. A file appears whole or not at all.

    The caption, label, notes and error format of `options` are applied here. Its headers and
    decimals are applied here to a dataset, and by `build_sheet` to a sheet.

    Parameters
    ----------
    destination : path or binary stream
        A directory for a format such as HEPData, and otherwise a file. Its stem gives the label of
        a table that has none.
    format : str or None
        The format's name. None infers it from the suffix.
    options : RenderOptions
        The author's options.
    build_sheet : callable
        Returns the `Sheet`. It is called only for a printed format.
    build_dataset : callable
        Returns the `Dataset`. It is called only for a machine-readable format.

    Raises
    ------
    ValueError
        If the format is unknown, an option does not apply to it, or `destination` is the template.
    """
    path = None
    if isinstance(destination, str | PathLike):
        path = atomic_write.expand_user(destination)
        check_output_is_not_input(path, template=options.template)
    format = infer_format(path or "a stream", format, OUTPUT_FORMATS)
    _validate_options(options, format)
    is_directory = FORMATS[format].is_directory
    if is_directory and path is None:
        raise ValueError(f"The format {format} is a directory, so it needs an output path.")

    default_name = ""
    if path is not None and (is_directory or not atomic_write.is_device(path)):
        default_name = path.absolute().name if is_directory else path.stem
    table: Sheet | Dataset
    if FORMATS[format].kind == "printed":
        table = apply_options(build_sheet(), options, default_name)
    else:
        table = apply_options(build_dataset(), options, default_name)
    if is_directory:
        _import_renderer(format)(table, path)
        return
    content = _import_renderer(format)(table, options)
    encoded = content.encode() if isinstance(content, str) else content
    if isinstance(destination, str | PathLike):
        with atomic_write.open_atomic(destination) as stream:
            stream.write(encoded)
    else:
        destination.write(encoded)


def apply_options[T: (Sheet, Dataset)](table: T, options: RenderOptions, name: str = "") -> T:
    """Apply the author's options to a table, and give it a label if it has none.

    Parameters
    ----------
    table : Sheet or Dataset
        The table.
    options : RenderOptions
        The options. `headers` and `decimals` apply only to a dataset.
    name : str, optional
        The default label, after "tab:". Without it, a digest of the table's text is used.

    Returns
    -------
    Sheet or Dataset
        A copy of `table`.
    """
    caption = table.caption if options.caption is None else options.parse_text(options.caption)
    notes = [*options.parse_notes(), *table.notes]
    label = options.label or table.label
    if isinstance(table, Dataset):
        table = _apply_column_options(table, options)
    elif options.error_format:
        columns = [replace(column, error_format=options.error_format) for column in table.columns]
        table = replace(table, columns=columns)
    if not label:
        label = f"tab:{sanitize_label(name).strip('-') or _digest_text(table)}"
    return replace(table, caption=caption, label=label, notes=notes)


def _digest_text(table: Sheet | Dataset) -> str:
    """Return a name that differs between the tables of a paper, as far as their text does."""
    if isinstance(table, Dataset):
        headers: object = table.data.column_names
    else:
        shape = [(column.header, column.groups, column.panel) for column in table.columns]
        headers = (shape, table.row_count)
    return f"limits-{crc32(ascii((table.caption, list(table.notes), headers)).encode()):08x}"


def _apply_column_options(dataset: Dataset, options: RenderOptions) -> Dataset:
    infos = {name: dataset.get_info(name) for name in dataset.data.column_names}
    decimals = options.decimals
    if isinstance(decimals, int):
        decimals = {name: decimals for name, info in infos.items() if info.digits is not None}
    for name, count in (decimals or {}).items():
        infos[name] = replace(infos[validate_choice("column", name, infos)], decimals=count)
    for name, header in options.parse_headers().items():
        infos[name] = replace(infos[validate_choice("column", name, infos)], header=header)
    return replace(dataset, columns=infos)


def _import_renderer(format: str) -> Any:
    module_name, _, function_name = _RENDERERS[format].partition(":")
    return getattr(import_module(f"{__package__}.writers.{module_name}"), function_name)


def _validate_options(options: RenderOptions, format: str) -> None:
    if options.template is not None and format not in _TEMPLATE_FORMATS:
        raise ValueError(f"A template applies to LaTeX, Typst and HTML, not to {format}.")
    for name in _UNSUPPORTED_OPTIONS.get(format, ()):
        if getattr(options, name) not in (None, {}):
            raise ValueError(f"{name} applies to printed tables, not to {format}.")
