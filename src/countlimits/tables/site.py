"""The reference site: an index and a page for each table, none of which needs a network."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from countlimits import registry, rendering
from countlimits._core.confidence import Confidence
from countlimits._io import atomic_write
from countlimits._io.json import to_json_value
from countlimits.registry import domains
from countlimits.tables import layout
from countlimits.tables.spec import Spec, load_bundled_spec, names
from countlimits.tables.table import Table

__all__ = [
    "DOWNLOADS",
    "render_index",
    "render_page",
    "render_site",
    "validate_page_names",
    "write_site",
]

DOWNLOADS = {"csv": "CSV", "parquet": "Parquet", "tex": "LaTeX"}
"""The formats that each page links to, keyed by suffix."""

# Enough for the script's tolerance, and few enough that a page is the same on every processor.
_POINT_DIGITS = 13

_USER_CATEGORY = "Your tables"
_BOOK_CATEGORY = "Gaussian and Poisson tables"
_LIMIT_CATEGORY = "Limits and intervals"
_DETECTION_CATEGORY = "Detection and significance"


def write_site(tables: Iterable[Table], directory: atomic_write.PathLike) -> None:
    """Write index.html, and NAME.html for each table.

    A page links to NAME.csv, NAME.parquet and NAME.tex beside it, which `Table.write` writes.

    Parameters
    ----------
    tables : iterable of Table
        The tables, each with a name of its own.
    directory : str or path
        The output directory, which is created if necessary.

    Raises
    ------
    ValueError
        If a table's name can't be a file name, or is not unique. Nothing is then written.
    """
    pages = render_site(tables)
    output_directory = atomic_write.expand_user(directory)
    output_directory.mkdir(parents=True, exist_ok=True)
    for file_name, page in pages.items():
        atomic_write.write_text_atomic(output_directory / file_name, page)


def render_site(tables: Iterable[Table]) -> dict[str, str]:
    """Render the files that `write_site` writes.

    Parameters
    ----------
    tables : iterable of Table
        The tables, each with a name of its own.

    Returns
    -------
    dict
        The HTML of each page, keyed by its file name.
    """
    tables = list(tables)
    validate_page_names(tables)
    pages = {f"{table.name}.html": render_page(table) for table in tables}
    return pages | {"index.html": render_index(tables)}


def validate_page_names(tables: Sequence[Table]) -> None:
    """Check that each table's name can be the name of its page, on any file system.

    Parameters
    ----------
    tables : sequence of Table
        The tables of one site.

    Raises
    ------
    ValueError
        If a name has special characters, is "index", or differs from another only in case.
    """
    used_names = {"index"}
    for table in tables:
        if not re.fullmatch(r"\w[\w .+-]*", table.name) or table.name.lower() in used_names:
            raise ValueError(
                f"{table.name!r} can't name a page. Each table needs a name of its own, "
                "made of letters, digits, spaces and . + - _, and other than 'index'."
            )
        used_names.add(table.name.lower())


def render_index(tables: Sequence[Table]) -> str:
    """Render the list of tables.

    Parameters
    ----------
    tables : sequence of Table
        The tables to list.

    Returns
    -------
    str
        An HTML document.
    """
    categories: dict[str, list[dict[str, str]]] = {
        category: []
        for category in (_USER_CATEGORY, _BOOK_CATEGORY, _LIMIT_CATEGORY, _DETECTION_CATEGORY)
    }
    for table in tables:
        spec = table.spec
        caption = rendering.to_plain_text(rendering.parse_markup(spec.caption))
        entry = {"name": table.name, "title": layout.get_title(spec), "caption": caption}
        categories[_get_category(spec)].append(entry)
    return rendering.render_template("index.html.j2", categories=categories)


def render_page(table: Table) -> str:
    """Render one table's page, with its definition, search box and downloads.

    Parameters
    ----------
    table : Table
        A complete table that has a spec.

    Returns
    -------
    str
        An HTML document.
    """
    spec = table.spec
    sheet = layout.build_sheet(table, cell_ids=True)
    is_bundled = _is_bundled(spec)
    # The command names the download beside the page, and never a path on the author's machine.
    source = table.name if is_bundled else f"{table.name}.parquet"
    return rendering.render_template(
        "page.html.j2",
        name=table.name,
        title=layout.get_title(spec),
        definition=rendering.render_html_text(layout.get_definition(spec), display=True),
        panels=rendering.build_html_panels(sheet),
        notes=[rendering.render_html_text(note) for note in sheet.notes],
        downloads=DOWNLOADS,
        latex=layout.render(table, "latex"),
        example=_format_example_query(table),
        is_bundled=is_bundled,
        grid={
            "axes": [_describe_axis(spec, name) for name in spec.axes],
            "values": [rendering.to_plain_text(layout.get_header(spec, n)) for n in spec.values],
            "command": f"countlimits lookup {shlex.quote(source)}",
        },
    )


def _is_bundled(spec: Spec) -> bool:
    return spec.name in names() and spec == load_bundled_spec(spec.name)


def _get_category(spec: Spec) -> str:
    if not _is_bundled(spec):
        return _USER_CATEGORY
    if re.fullmatch(r"\w\.\d+", spec.name):  # a table number, such as A.5
        return _BOOK_CATEGORY
    limit_methods = [
        method
        for function in registry.FUNCTIONS.values()
        if "upper" in function.outputs
        for method in function.methods.values()
    ]
    has_limits = any(method in limit_methods for method in spec.methods)
    return _LIMIT_CATEGORY if has_limits else _DETECTION_CATEGORY


def _format_example_query(table: Table) -> str:
    """Return the keys of a cell a third of the way along each axis, or else of the first value."""
    axes = table.spec.axes
    indices = tuple(axis.size // 3 for axis in axes.values())
    for column in table.spec.computed_columns[:1]:
        is_present = ~np.isnan(table.values[column.name])
        if not is_present[indices]:  # The cell violates a constraint.
            indices = tuple(map(int, np.unravel_index(is_present.argmax(), is_present.shape)))
    pairs = zip(axes.items(), indices, strict=True)
    return " ".join(f"{name}={axis.format_labels()[index]}" for (name, axis), index in pairs)


def _describe_axis(spec: Spec, name: str) -> dict[str, Any]:
    """Return what the page's script needs to find a point of the axis, or its neighbours."""
    axis = spec.axes[name]
    symbol = rendering.to_plain_text(layout.get_header(spec, name))
    aliases = [name, symbol, symbol.replace("_", "")]
    points = {name: axis.get_values()}
    ranges = {name: _get_axis_range(spec, name)}
    is_confidence = name == spec.confidence_axis
    for kind, domain in domains.CONFIDENCE_DOMAINS.items() if is_confidence else ():
        # Converting to or from sigma needs one sidedness for all columns.
        if spec.sides or (kind == "sigma") == (name == "sigma"):
            aliases.append(kind)
            points[kind] = Confidence(name, axis.get_values()).convert_to(kind, spec.sides)
            ranges[kind] = domain.low, domain.high
    return {
        "name": name,
        "aliases": list(dict.fromkeys(alias.lower() for alias in aliases)),
        "labels": axis.format_labels(),
        "points": {kind: [f"{x:.{_POINT_DIGITS}g}" for x in points[kind]] for kind in points},
        "domains": {kind: [*map(to_json_value, ends)] for kind, ends in ranges.items()},
        "is_confidence": is_confidence,
        "is_integer": axis.integer,
        "is_probability": ranges[name][0] >= 0 and ranges[name][1] <= 1,
        "is_text": bool(axis.categories),
    }


def _get_axis_range(spec: Spec, name: str) -> tuple[float, float]:
    """Return the ends of the range in which every column can be computed."""
    low, high = domains.REAL.low, domains.REAL.high
    for column in spec.computed_columns:
        argument_domains = column.function.get_domains(
            column.method.name if column.method else None
        )
        for argument, source in column.arguments.items():
            if source == name and argument in argument_domains:
                domain = argument_domains[argument]
                low, high = max(low, domain.low), min(high, domain.high)
    return low, high
