"""An analysed catalogue, and its conversions to arrays, tables and files."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from countlimits import rendering
from countlimits.catalogue import format as formatting
from countlimits.catalogue.compute import Analysis, Quantity
from countlimits.catalogue.format import ColumnNames, Destination, StepName
from countlimits.catalogue.procedure import Procedure
from countlimits.catalogue.read import Source, get_field_metadata
from countlimits.rendering import RenderKeywords, RenderOptions, Sheet

__all__ = ["Catalogue"]

_PREVIEW_ROW_COUNT = 20


class Catalogue:
    """The input's columns, followed by the results. `analyse` returns one.

    ``result["upper_limit"]`` is a NumPy array. A notebook displays the first rows, `print` gives
    them as aligned text, and ``polars.DataFrame(result)`` converts all of them.

    Parameters
    ----------
    analysis : Analysis
        The output of the pipeline.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of all columns."""
        results = (self.prefix + name for name in self._analysis.results)
        return (*self.source.table.column_names, *results)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences that state every confidence, method and conversion."""
        return formatting.make_notes(self._analysis)

    @property
    def prefix(self) -> str:
        """The start of every result's name."""
        return self._analysis.options.prefix

    @property
    def quantities(self) -> Sequence[Quantity]:
        """The net counts or the fraction, then any corrected counts, rate, flux and ratio."""
        return self._analysis.quantities

    @property
    def shows_interval(self) -> NDArray[np.bool_]:
        """For each row, whether a printed table shows its error bar and not its upper limit."""
        return self._analysis.shows_interval

    @property
    def procedure(self) -> Procedure:
        """The function, method and confidence of detection, error bars and upper limits."""
        return self._analysis.procedure

    @property
    def source(self) -> Source:
        """The input as it was read, or its groups."""
        return self._analysis.source

    def __len__(self) -> int:
        return self._analysis.tally.row_count

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Return a column. Missing floats are NaN, and other types are masked."""
        column = formatting.find_column(self._analysis, name)
        return formatting.to_numpy_array(formatting.get_column(self._analysis, column))

    def unit(self, name: str) -> str:
        """Return a column's unit.

        Parameters
        ----------
        name : str
            The column's name, in any letter case.

        Returns
        -------
        str
            The unit, or "" if it has none.
        """
        column = formatting.find_column(self._analysis, name)
        return get_field_metadata(formatting.get_field(self._analysis, column), "unit")

    def summary(self) -> str:
        """Count the rows, the detections and the missing results.

        Returns
        -------
        str
            A phrase such as "3 rows: 1 detected, 2 not detected".
        """
        return formatting.make_summary(self._analysis)

    def describe(self, step: StepName) -> str:
        """Describe the confidence and the method of one step, for a legend.

        Parameters
        ----------
        step : {"detect", "errors", "limit"}
            Detection, the error bars or the upper limits.

        Returns
        -------
        str
            A phrase such as "90% one-sided, CLs", or "" if there is nothing to detect.
        """
        return formatting.describe_step(self._analysis, step)

    def to_arrow(self, columns: ColumnNames = None) -> pa.Table:
        """Convert to an Arrow table.

        A column from a text file becomes numeric unless that could alter an identifier.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, all results follow.

        Returns
        -------
        pyarrow.Table
            Missing values are nulls. The metadata holds the units and the notes.
        """
        return formatting.build_table(self._analysis, columns)

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        """Export the table through the Arrow stream interface."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self, columns: ColumnNames = None) -> Any:
        """Convert to a pandas data frame.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, all results follow.

        Returns
        -------
        pandas.DataFrame
            It has the index of a pandas input.
        """
        frame = formatting.to_pandas_frame(self.to_arrow(columns))
        if self.source.index is None:
            return frame
        if columns is None:
            frame = frame.drop(columns=frame.columns[: self.source.index_column_count])
        return frame.set_axis(self.source.index)

    def to_astropy(self, columns: ColumnNames = None) -> Any:
        """Convert to an astropy table.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, all results follow.

        Returns
        -------
        astropy.table.Table
            It has masks, units, descriptions, the input's keywords, and the notes as comments.
        """
        return formatting.to_astropy_table(self.to_arrow(columns), self.source.keywords)

    def sheet(self, *, columns: ColumnNames = None, **options: Unpack[RenderKeywords]) -> Sheet:
        """Build the printed table, without rendering it in any format.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, the usual results follow.
        **options
            The options of `write`.

        Returns
        -------
        rendering.Sheet
            The cells, headers, caption and notes.
        """
        render_options = RenderOptions.from_keywords(options)
        sheet = formatting.build_sheet(self._analysis, columns, render_options)
        return rendering.apply_options(sheet, render_options)

    def _render(self, format: str, columns: ColumnNames, options: RenderKeywords) -> str:
        sheet = formatting.build_sheet(
            self._analysis, columns, RenderOptions.from_keywords(options)
        )
        return rendering.render(sheet, format, **options)

    def to_latex(self, *, columns: ColumnNames = None, **options: Unpack[RenderKeywords]) -> str:
        """Render the printed table as LaTeX.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, the usual results follow.
        **options
            The options of `write`.

        Returns
        -------
        str
            The table, with its caption and notes.
        """
        return self._render("latex", columns, options)

    def to_html(self, *, columns: ColumnNames = None, **options: Unpack[RenderKeywords]) -> str:
        """Render the printed table as HTML.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, the usual results follow.
        **options
            The options of `write`.

        Returns
        -------
        str
            The table, with its caption and notes.
        """
        return self._render("html", columns, options)

    def to_markdown(self, *, columns: ColumnNames = None, **options: Unpack[RenderKeywords]) -> str:
        """Render the printed table as Markdown.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, the usual results follow.
        **options
            The options of `write`.

        Returns
        -------
        str
            The table, with its caption and notes.
        """
        return self._render("markdown", columns, options)

    def to_text(self, *, columns: ColumnNames = None, **options: Unpack[RenderKeywords]) -> str:
        """Render the printed table as aligned text.

        Parameters
        ----------
        columns : sequence of str, optional
            The columns, in order. If none is a result, the usual results follow.
        **options
            The options of `write`.

        Returns
        -------
        str
            The table, with its caption and notes.
        """
        return self._render("text", columns, options)

    def write(
        self,
        path: Destination,
        *,
        format: str | None = None,
        columns: ColumnNames = None,
        **options: Unpack[RenderKeywords],
    ) -> None:
        r"""Write a file, whole or not at all.

        Parameters
        ----------
        path : path or binary stream
            Its suffix selects the format. .tex, .typ, .sty, .html, .md and .txt are printed tables.
            .csv, .parquet, .ecsv, .xlsx, .fits and .vot hold every result at full precision, and
            .mrt every result rounded.
        format : str, optional
            The format, whatever the suffix. With "hepdata", `path` is a directory.
        columns : sequence of str, optional
            The columns, in order. If none is a result, the usual results follow.
        **options
            `caption`, `label`, `notes`, `headers`, `decimals`, `error_format`, `raw_latex`,
            `style`, `standalone` and `template`, as `rendering.RenderOptions` defines them. In
            their text, ``\(...\)`` encloses mathematics.

        Raises
        ------
        ValueError
            If `path` is the input or the template, or an option does not apply to the format.
        """
        formatting.write_analysis(self._analysis, path, format, columns, options)

    def _render_preview(self, format: str) -> str:
        caption = self.summary()
        if len(self) > _PREVIEW_ROW_COUNT:
            caption += f". The first {_PREVIEW_ROW_COUNT} are shown"
        preview = Catalogue(self._analysis.head(_PREVIEW_ROW_COUNT))
        return preview._render(format, None, {"caption": caption})

    def __repr__(self) -> str:
        return f"<Catalogue of {self.summary()}>"

    def __str__(self) -> str:
        return self._render_preview("text").rstrip()

    def _repr_html_(self) -> str:
        return self._render_preview("html")
