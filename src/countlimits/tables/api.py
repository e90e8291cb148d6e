"""The functions that create tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from countlimits._io.atomic_write import PathLike, expand_user
from countlimits._io.formats import FORMATS
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.tables.spec import (
    TEXT_FIELDS,
    Spec,
    build_spec,
    load_bundled_spec,
    names,
    select_functions,
)
from countlimits.tables.table import Table, infer_table_format

__all__ = ["generate", "load", "resolve_spec", "sweep"]

_STORED_OPTIONS = ("caption", "label", "notes", "headers", "decimals", "raw_latex")
_OUTPUT_OPTIONS = ("style", "standalone", "template", "error_format")


def load(
    source: PathLike,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Open a table.

    Parameters
    ----------
    source : str or path
        One of `names()`, or the path of a TOML spec, a Parquet file, a directory of Parquet files
        or a CSV file. A sweep's directory takes precedence over a bundled table of the same name.
    delimiter : str, optional
        The character between a CSV file's cells. By default it is detected.
    decimal : {".", ","}, optional
        A CSV file's decimal mark, if its numbers are ambiguous.
    encoding : str, optional
        A CSV file's encoding, if it is not UTF-8.

    Returns
    -------
    Table
        The table. A spec is computed on first use, and of a large Parquet table only the footers
        are read now.

    Raises
    ------
    ValueError
        If there is no such table, a file is invalid or damaged, or a sweep is unfinished.
    OSError
        If a file can't be read.

    Examples
    --------
    >>> load("A.5")
    <Table A.5: 303 rows, n_obs (101) × sigma (3) → upper, upper_exact>
    """
    path = expand_user(source)
    if isinstance(source, str) and not any(path.glob("part-0*.parquet")):
        for name in names():
            if source == name or (source.lower() == name.lower() and not path.exists()):
                return Table(load_bundled_spec(name))
    is_file_name = path.suffix.lower() in (".toml", *FORMATS["parquet"].suffixes, ".csv")
    if not path.exists() and path.name == source and not is_file_name:
        raise ValueError(f"There is no table or file {source!r}. Choose from {', '.join(names())}.")
    csv_options = {"delimiter": delimiter, "decimal": decimal, "encoding": encoding}
    return Table(path, **{key: value for key, value in csv_options.items() if value is not None})


def generate(
    *,
    function: str | None = None,
    method: str | Sequence[str] | None = None,
    interval: bool = False,
    **keywords: Any,
) -> Table:
    r"""Compute a table in memory, at every combination of the axes' points.

    Parameters
    ----------
    function : str, optional
        A function of the registry, such as "poisson.significance", or a family, such as "onoff".
        By default the columns are the `lower` and `upper` limits of the family whose arguments
        are the axes.
    method : str or sequence of str, optional
        The function's method. Several methods become the last axis.
    interval : bool, default False
        Whether `lower` and `upper` are an interval's ends, and not two one-sided limits.
    **keywords
        The points for each of the function's arguments, and for one of `level`, `alpha` and
        `sigma`: a number, a sequence, a `range`, or a text such as "0:10:0.1". Also the function's
        options; the table's `name`, `title` and `source`; and defaults for the options `caption`,
        `label`, `notes`, `headers`, `decimals` and `raw_latex` of `Table.write`.

    Returns
    -------
    Table
        The table. A cell that violates a constraint of the function holds NaN.

    Raises
    ------
    ValueError
        If an axis is unknown, missing or out of range, if no cell is valid, or if the table has
        over 5e8 rows × columns.

    See Also
    --------
    sweep : Compute a table of any size directly to disk.

    Examples
    --------
    >>> table = generate(n_obs=range(21), background=[0, 0.5], alpha=[0.1, 0.05], method="bayes")
    >>> round(table.lookup(n_obs=0, background=0.5, level=0.9).upper, 6)
    2.302585
    """
    table = Table(_store_options(*resolve_spec(None, keywords, function, method, interval)))
    _ = table.values  # Compute now, so that an error is raised here.
    return table


def sweep(
    output: PathLike,
    spec: Spec | PathLike | None = None,
    *,
    function: str | None = None,
    method: str | Sequence[str] | None = None,
    interval: bool = False,
    format: str | None = None,
    client: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Path:
    """Compute a table of any size directly to disk, in bounded memory.

    Parameters
    ----------
    output : str or path
        A .parquet or .csv file, which is replaced when the new one is complete. A path with no
        suffix, or with a final slash, is a directory of Parquet files: the same call resumes or
        repairs it. The other formats of `Table.write` work for small tables.
    spec : Spec, str or path, optional
        A spec, or anything with one that `load` opens. It replaces the axes and the function.
    function : str, optional
        As for `generate`.
    method : str or sequence of str, optional
        As for `generate`.
    interval : bool, default False
        As for `generate`.
    format : str, optional
        The file's format, whatever its suffix.
    client : distributed.Client or str, optional
        The Dask cluster to compute on, or its scheduler's address.
    progress : bool, optional
        Whether to show a progress bar on standard error. By default a terminal shows one.
    **keywords
        As for `generate`. A printed format also takes the other options of `Table.write`.

    Returns
    -------
    pathlib.Path
        The output, which `load` opens if it is Parquet or CSV.

    Raises
    ------
    ValueError
        If the spec is invalid, if `output` is an input, or if a directory holds other files.
    OSError
        If the estimated size is more than the disk has free.

    Examples
    --------
    >>> sweep("grid.parquet", n_obs="0:999", background="0:20:0.01", sigma=2)  # doctest: +SKIP
    """
    path = expand_user(output)
    if spec is not None and not isinstance(spec, Spec):
        source_table = load(spec)
        check_output_is_not_input(path, input=source_table.path)
        spec = source_table.spec
    spec, options = resolve_spec(spec, keywords, function, method, interval)

    is_directory = path.is_dir() or os.fspath(output).endswith(("/", os.sep))
    is_dataset = format in (None, "parquet") if is_directory else not (path.suffix or format)
    format = "parquet" if is_dataset else infer_table_format(path, format)
    if is_directory and not (is_dataset or FORMATS[format].is_directory):
        raise ValueError(f"A directory holds Parquet. For {format}, name a file.")
    if FORMATS[format].kind != "data":
        Table(spec).write(path, format=format, **options)
        return path

    from countlimits.tables import storage

    spec = _store_options(spec, options)
    if is_dataset:
        storage.sweep_to_dataset(spec, path, client, progress)
    else:
        storage.sweep_to_file(spec, path, format, client, progress)
    return path


def resolve_spec(
    spec: Spec | None,
    keywords: Mapping[str, Any],
    function: str | None,
    method: str | Sequence[str] | None,
    interval: bool,
) -> tuple[Spec, dict[str, Any]]:
    """Return the spec for the arguments of `sweep`, and the keywords that `Table.write` takes."""
    keywords = {key: value for key, value in keywords.items() if value is not None}
    reserved = {*TEXT_FIELDS, *_STORED_OPTIONS, *_OUTPUT_OPTIONS}
    if spec is None:
        first_function = select_functions(keywords, function, method, interval)[0]
        reserved -= {*first_function.options, *(item.name for item in first_function.arguments)}
    options = {key: keywords.pop(key) for key in list(keywords) if key in reserved}
    if spec is None:
        spec = build_spec(keywords, function, method, interval)
    elif keywords or function or method is not None or interval:
        raise ValueError("A spec has its own axes and methods. Give either the spec or those.")

    texts: dict[str, Any] = {
        key: options.pop(key) for key in ("name", "title", "source") if key in options
    }
    # As in a spec, a caption follows a title. Without one, it replaces the generated caption.
    if "title" in texts and "caption" in options and not options.get("raw_latex"):
        texts["caption"] = options.pop("caption")
    for key, text in texts.items():
        if not isinstance(text, str):
            raise ValueError(f"{key} must be a string, not {text!r}.")
    return replace(spec, **texts), options


def _store_options(spec: Spec, options: Mapping[str, Any]) -> Spec:
    """Return the spec with the options in its layout, where a Parquet file keeps them."""
    for key in options:
        if key not in _STORED_OPTIONS:
            raise ValueError(f"{key} applies only when a printed table is written.")
    if not options:
        return spec
    from countlimits.tables import layout

    spec = spec.with_layout(options)
    layout.validate_layout(spec)
    return spec
