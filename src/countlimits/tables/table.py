"""The class `Table`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Unpack

import numpy as np
from numpy.typing import NDArray

from countlimits._core.optional_dependencies import import_optional
from countlimits._io.atomic_write import PathLike, expand_user, open_atomic
from countlimits._io.formats import FORMATS, get_format_names, infer_format
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.tables.lookup import GeneratedSource, Query, check_fits_memory
from countlimits.tables.spec import CONFIDENCE_KINDS, Spec

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

    from countlimits.rendering import RenderKeywords
    from countlimits.tables.lookup.stored import StoredSource

__all__ = ["Table", "infer_table_format"]

_MAX_NOTEBOOK_ROWS = 5000
_MAX_CACHED_QUERIES = 16  # Each can hold an index of all the rows.


def infer_table_format(path: PathLike, format: str | None) -> str:
    """Return `format` if a table can be written in it, or else the format of the path's suffix."""
    return infer_format(path, format, get_format_names("data", "printed", "machine-readable"))


class Table:
    """A grid of axes with value columns, to look up, convert and write.

    Get one from `load` or `generate`.

    Parameters
    ----------
    source : Spec or path
        A spec, or the path of a TOML spec, a Parquet file, a directory of them, or a CSV file.
    **csv_options : str
        The `delimiter`, `decimal` and `encoding` of a CSV file, as for `load`.

    Examples
    --------
    >>> Table(Spec.from_mapping({"axes": {"z": "0:3"}, "values": {"p": "gaussian.below"}}))
    <Table: 4 rows, z (4) → p>
    """

    def __init__(self, source: Spec | PathLike, **csv_options: str) -> None:
        self._source: GeneratedSource | StoredSource
        self._queries: dict[tuple[str, ...], Query] = {}
        self._path: Path | None = None
        if isinstance(source, Spec):
            self._source = GeneratedSource(source)
            return
        path = expand_user(source)
        self._path = path.absolute()
        if path.suffix.lower() == ".toml" and not path.is_dir():
            self._source = GeneratedSource(Spec.read(path))
        else:
            from countlimits.tables.lookup import stored

            self._source = stored.StoredSource(path, csv_options)

    @property
    def path(self) -> Path | None:
        """The file or directory that the table was loaded from, if any."""
        return self._path

    @property
    def is_stored(self) -> bool:
        """Whether the table or its spec came from a Parquet or CSV file."""
        return not self.has_spec or self.spec.is_stored

    @property
    def has_spec(self) -> bool:
        """Whether the table records how it was computed. CSV and others' Parquet files don't."""
        return self._source.spec is not None

    @property
    def spec(self) -> Spec:
        """The declaration of the axes, the value columns and the text."""
        if self._source.spec is None:
            raise ValueError(
                f"{self.name} doesn't say which of its columns are axes or how they were computed. "
                "It can be looked up and written, and to_pandas() gives its rows."
            )
        return self._source.spec

    @property
    def name(self) -> str:
        """The spec's name, such as "A.5", or else the stem of the file's name."""
        name = self.spec.name if self.has_spec else ""
        return name or (self._path.stem if self._path else "")

    @property
    def title(self) -> str:
        """The spec's title, or else what its columns compute. Without a spec it is the name."""
        return self.spec.display_title if self.has_spec else self.name

    @property
    def columns(self) -> list[str]:
        """The names of the axes and then of the values."""
        return list(self._source.columns)

    @property
    def text_columns(self) -> list[str]:
        """The names of the columns that are not numeric."""
        return list(self._source.text_columns)

    @property
    def axes(self) -> Mapping[str, NDArray[Any]]:
        """The points of each axis, in order. Counts are integers, and methods are strings."""
        check_fits_memory(max(self.spec.shape), len(self.columns))
        return {name: axis.get_points() for name, axis in self.spec.axes.items()}

    @property
    def values(self) -> Mapping[str, NDArray[Any]]:
        """Each value column, as an array with a dimension for each axis."""
        if isinstance(self._source, GeneratedSource):
            return dict(self._source.values)
        if len(self) != self.spec.row_count:
            raise ValueError(
                f"{self.name} has {len(self):,} rows, but its axes make {self.spec.row_count:,}, "
                "so it can't be pivoted. It can be looked up, and written as Parquet or CSV."
            )
        check_fits_memory(len(self), len(self.columns))
        grid = dict(zip(self.spec.axes, np.ix_(*self.axes.values()), strict=True))
        row = Query(self._source, list(grid), allow_invalid=True).look_up(grid, strict=True)
        return dict(zip(self.spec.values, row, strict=True))

    def lookup(self, /, *, strict: bool = False, **keys: Any) -> Any:
        """Return the values at a point of each axis.

        Keys match within four units in the last place. Nothing is interpolated: off the grid, the
        value is computed by the table's own method.

        Parameters
        ----------
        strict : bool, default False
            Whether a key that is off the grid raises KeyError.
        **keys : float, str or array_like
            A key for each axis that has more than one point. Arrays broadcast. Any of `level`,
            `alpha` and `sigma` selects on a confidence axis. In a table without a spec, the
            columns that are named here are the keys.

        Returns
        -------
        named tuple
            A field for each value column: a scalar, or an array of the keys' type.

        Raises
        ------
        KeyError
            If there is no such row, and `strict` is set or the table has no spec.
        ValueError
            If a key is absent, is invalid for the table's function, or matches several rows.

        Examples
        --------
        >>> from countlimits import tables
        >>> table = tables.load("A.5")
        >>> round(table.lookup(n_obs=0, sigma=1).upper, 3)
        1.866
        >>> table.lookup(n_obs=[0, 1, 1000], level=0.9).upper_exact.round(2)
        array([   2.3 ,    3.89, 1041.75])
        """
        query = self._queries.get(tuple(keys))
        if query and (row := query.try_fast_path(keys)):
            return row
        # As in the functions, a confidence of None is not given.
        keys = {k: v for k, v in keys.items() if v is not None or k not in CONFIDENCE_KINDS}
        if not (query := self._queries.get(keywords := tuple(keys))):
            query = Query(self._source, keywords)
            if len(self._queries) >= _MAX_CACHED_QUERIES:
                self._queries.clear()  # An LRU order would slow every lookup.
            self._queries[keywords] = query
        return query.look_up(keys, strict)

    def to_arrow(self) -> pa.Table:
        """Convert to an Arrow table.

        Returns
        -------
        pyarrow.Table
            A row for each cell. The schema has the metadata of the table's Parquet file.
        """
        import pyarrow as pa

        check_fits_memory(len(self), len(self.columns))
        rows = pa.concat_tables(self._source.map_row_groups(lambda rows: rows))
        return rows.replace_schema_metadata(self._source.metadata)

    def to_pandas(self) -> pd.DataFrame:
        """Convert to a pandas data frame.

        Returns
        -------
        pandas.DataFrame
            A row for each cell, with a column for each axis and value.
        """
        import_optional("pandas", "pandas")
        frame: pd.DataFrame = self.to_arrow().to_pandas()
        return frame

    def render(self, format: str, **options: Unpack[RenderKeywords]) -> str:
        """Render the table as text.

        Parameters
        ----------
        format : {"latex", "sty", "typst", "html", "markdown", "text", "mrt", "ecsv"}
            The output format.
        **options
            As for `write`.

        Returns
        -------
        str
            What `write` would put in a file.
        """
        from countlimits.tables import layout

        return layout.render(self, format, **options)

    def to_latex(self, **options: Unpack[RenderKeywords]) -> str:
        r"""Render the table as LaTeX.

        Parameters
        ----------
        **options
            As for `write`.

        Returns
        -------
        str
            A fragment to ``\input``, or with `standalone` a whole document.
        """
        return self.render("latex", **options)

    def to_html(self, **options: Unpack[RenderKeywords]) -> str:
        """Render the table as HTML.

        Parameters
        ----------
        **options
            As for `write`.

        Returns
        -------
        str
            A fragment to embed, or with `standalone` a whole document.
        """
        return self.render("html", **options)

    def write(
        self,
        path: PathLike | BinaryIO,
        *,
        format: str | None = None,
        **options: Unpack[RenderKeywords],
    ) -> None:
        r"""Write the table to a file, atomically.

        Parameters
        ----------
        path : str, path or binary stream
            Its suffix selects the format: .parquet, .csv, .tex, .sty, .typ, .html, .md, .txt,
            .mrt, .ecsv or .xlsx.
        format : str, optional
            The format, whatever the suffix. With "hepdata", `path` is a directory.
        **options
            For formats other than Parquet and CSV, the fields of `rendering.RenderOptions`. They
            include `caption`, `label`, `notes`, `headers`, `decimals`, `raw_latex`, `style`,
            `standalone` and `template`. In the text, ``\(...\)`` encloses mathematics.

        Raises
        ------
        ValueError
            If the format is unknown, an option does not apply to it, or `path` is the template or
            the table's own source. Only a Parquet file may replace itself.
        """
        if isinstance(path, str | os.PathLike):
            path = expand_user(path)
            format = infer_table_format(path, format)
            if not (format == "parquet" and self._is_parquet_file):
                check_output_is_not_input(path, input=self._path)
        else:
            format = infer_table_format("a stream", format)
        if FORMATS[format].kind != "data":
            from countlimits.tables import layout

            layout.write(self, path, format, **options)
        elif options:
            raise ValueError(f"{next(iter(options))} applies to printed tables, not to {format}.")
        elif isinstance(path, Path):
            self._write_data_file(path, format)
        else:
            self._write_rows(path, format)

    @property
    def _is_parquet_file(self) -> bool:
        path = self._path
        return bool(path and path.is_file() and path.suffix.lower() in FORMATS["parquet"].suffixes)

    def _write_data_file(self, path: Path, format: str) -> None:
        from countlimits.tables import storage

        if isinstance(self._source, GeneratedSource):
            storage.check_disk_space(self.spec, len(self), path, format)
        with open_atomic(path) as stream:
            self._write_rows(stream, format)

    def _write_rows(self, stream: BinaryIO, format: str) -> None:
        from countlimits.tables import storage

        encode = storage.get_encoder(format, self.spec.axes if self.has_spec else self.columns)
        blocks = self._source.map_row_groups(encode)
        storage.write_encoded(stream, format, blocks, self.columns, self._source.metadata)

    @property
    def _is_full_grid(self) -> bool:
        return self.has_spec and len(self) == self.spec.row_count

    def __len__(self) -> int:
        return self._source.row_count

    def __repr__(self) -> str:
        contents = ", ".join(self.columns)
        if self._is_full_grid:
            axes = " × ".join(f"{name} ({axis.size:,})" for name, axis in self.spec.axes.items())
            contents = f"{axes} → {', '.join(self.spec.values)}"
        return f"<{f'Table {self.name}'.strip()}: {len(self):,} rows, {contents}>"

    def _repr_html_(self) -> str | None:
        return self.to_html() if self._is_full_grid and len(self) <= _MAX_NOTEBOOK_ROWS else None
