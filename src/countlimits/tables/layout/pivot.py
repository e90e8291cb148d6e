"""From a table's arrays to the rows and columns of a printed one.

A cell's flat index is a sum with a term for each axis. So a printed row or column is a choice of
points for its axes, and a cell's index is its row's offset plus its column's.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, groupby, pairwise, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from countlimits.rendering import Cell, Column, Sheet, Text, join_text
from countlimits.tables.layout.captions import Captions
from countlimits.tables.layout.labels import Labels, PointLabel
from countlimits.tables.layout.settings import VALUES, Layout
from countlimits.tables.layout.values import ValueCells
from countlimits.tables.spec import Spec

__all__ = ["Pivot"]

_LAST_DIGIT = "last digit"  # the part of a split axis that runs across
_MIN_ROWS_WITH_GAPS = 13


class _Coordinate(NamedTuple):
    """One point of an axis, or one value column."""

    axis: str
    position: int
    offset: int


type _Coordinates = tuple[_Coordinate, ...]


class Pivot:
    """One table, arranged as its layout says."""

    def __init__(self, spec: Spec, layout: Layout, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._spec = spec
        self._layout = layout
        self._labels = Labels(spec, layout)
        self._cells = ValueCells(spec, layout, arrays)
        self._value_names = list(spec.values)
        self._point_labels: dict[str, Sequence[PointLabel]] = {}

    def build_sheet(self, has_cell_ids: bool = False) -> Sheet:
        """Build the printed table, without its label. Rows and columns of blanks are left out."""
        layout = self._layout
        rows = self._combine_axes([*layout.sections, *layout.rows])
        across = [*layout.columns, _LAST_DIGIT] if layout.split else layout.columns
        headers = list(product(self._combine_axes(layout.panels), self._combine_axes(across)))
        indices = np.add.outer(
            [_sum_offsets((*panel, *header)) for panel, header in headers],
            [*map(_sum_offsets, rows)],
        )
        has_value = self._find_values(indices)
        if has_value.any():
            kept_columns, kept_rows = has_value.any(axis=1), has_value.any(axis=0)
            headers, rows = [*compress(headers, kept_columns)], [*compress(rows, kept_rows)]
            indices = indices[kept_columns][:, kept_rows]

        stubs = [column for name in layout.rows for column in self._build_stubs(name, rows)]
        columns = [
            self._build_column(panel, header, column_indices, has_cell_ids)
            for (panel, header), column_indices in zip(headers, indices, strict=True)
        ]
        captions = Captions(self._spec, layout)
        name = self._spec.name
        return Sheet(
            [*stubs, *columns],
            caption=captions.build_caption(),
            notes=captions.build_notes(self._cells.list_notes()),
            stub_count=len(stubs),
            gap_rows=self._find_gap_rows(rows),
            sections=self._build_sections(rows),
            block_rows=self._find_block_rows(rows),
            number=name if name[-1:].isdigit() and "." in name else "",
            max_runs=layout.fold,
        )

    def _combine_axes(self, names: Iterable[str]) -> list[_Coordinates]:
        return list(product(*map(self._list_coordinates, names)))

    def _list_coordinates(self, name: str) -> list[_Coordinate]:
        spec = self._spec
        if name == VALUES:
            positions = map(self._value_names.index, self._layout.values)
            return [_Coordinate(name, index, index * spec.row_count) for index in positions]
        stride = prod(spec.shape[list(spec.axes).index(self._get_axis_name(name)) + 1 :])
        if name == self._layout.split:
            stride *= 10
        point_count = len(self._get_points(name))
        return [_Coordinate(name, index, index * stride) for index in range(point_count)]

    def _get_axis_name(self, name: str) -> str:
        return (self._layout.split or name) if name == _LAST_DIGIT else name

    def _get_points(self, name: str) -> list[float]:
        """Return the printed points of an axis, or of one side of a split axis."""
        axis = self._spec.axes[self._get_axis_name(name)]
        if name == _LAST_DIGIT:
            assert axis.range
            return [float(digit * axis.range.step) for digit in range(10)]
        points: list[float] = axis.get_values()[:: 10 if name == self._layout.split else 1].tolist()
        return points

    def _get_point_label(self, coordinate: _Coordinate) -> PointLabel:
        name = coordinate.axis
        if name == VALUES:
            header = self._labels.get_header(self._value_names[coordinate.position])
            return PointLabel(header, header)
        if name not in self._point_labels:
            points = self._get_points(name)
            axis_name = self._get_axis_name(name)
            self._point_labels[name] = self._labels.build_point_labels(axis_name, points)
        return self._point_labels[name][coordinate.position]

    def _build_stubs(self, name: str, rows: Sequence[_Coordinates]) -> list[Column]:
        labels = self._labels
        depth = [coordinate.axis for coordinate in rows[0]].index(name)
        positions = [row[depth].position for row in rows]
        label_columns = [] if name == self._layout.split else labels.list_label_columns(name)
        columns = []
        if name not in self._layout.hide or not label_columns:
            cells = labels.build_stub_cells(name, self._get_points(name), positions)
            is_text = isinstance(cells[0], str)
            header = labels.get_spanning_header(name) if is_text else labels.get_header(name)
            columns.append(Column(header, cells))
        for column in label_columns:
            texts = labels.get_label_texts(column)
            columns.append(Column(labels.get_header(column.name), [texts[i] for i in positions]))
        return columns

    def _name_point(self, coordinate: _Coordinate) -> Text:
        texts: list[Text] = [
            self._labels.get_label_texts(column)[coordinate.position]
            for column in self._labels.list_label_columns(coordinate.axis)
        ]
        if not (texts and coordinate.axis in self._layout.hide):
            texts.insert(0, self._get_point_label(coordinate).named)
        return join_text(", ", texts)

    def _build_heading(self, coordinates: _Coordinates) -> Text:
        heading = join_text(", ", map(self._name_point, self._drop_lone_value(coordinates)))
        unit = self._get_unit(coordinates)
        return join_text(" ", [heading, f"({unit})"]) if heading and unit else heading

    def _drop_lone_value(self, coordinates: _Coordinates) -> _Coordinates:
        """The caption names a lone value column, unless that has a unit or the author's header."""
        first, *others = self._layout.values
        if others or self._get_unit(coordinates) or first in self._layout.headers:
            return coordinates
        return tuple(coordinate for coordinate in coordinates if coordinate.axis != VALUES)

    def _get_unit(self, coordinates: _Coordinates) -> str:
        names = (self._value_names[c.position] for c in coordinates if c.axis == VALUES)
        return "%" if next(names, None) in self._layout.percent else ""

    def _build_column(
        self, panel: _Coordinates, across: _Coordinates, indices: NDArray[Any], has_cell_ids: bool
    ) -> Column:
        header: Text = "Value"
        unit, groups = "", []
        if across:
            *outer, last = self._drop_lone_value(across) or across
            groups = [self._build_heading((coordinate,)) for coordinate in outer]
            label = self._get_point_label(last)
            header, unit = label.bare, label.annotation or self._get_unit((last,))
            is_axis = last.axis in self._spec.axes
            # A level such as "95%" and an annotated point need no name beside them.
            needs_name = is_axis and outer and not unit and last.axis != "level"
            if needs_name or self._labels.list_label_columns(last.axis):
                header, unit = self._name_point(last), ""
            elif is_axis and not outer:
                groups.append(self._labels.get_spanning_header(last.axis))
        return Column(
            header,
            self._build_cells(indices),
            unit=unit,
            groups=tuple(groups),
            panel=self._build_heading(panel),
            cell_ids=indices.tolist() if has_cell_ids else None,
        )

    def _build_cells(self, indices: NDArray[Any]) -> Sequence[Cell]:
        value_indices, grid_indices = np.divmod(indices, self._spec.row_count)
        if np.ptp(value_indices):  # The value columns are sections, each with its own rounding.
            sections = np.split(indices, np.flatnonzero(np.diff(value_indices)) + 1)
            return [cell for section in sections for cell in self._build_cells(section)]
        return self._cells.build_cells(self._value_names[value_indices[0]], grid_indices)

    def _find_values(self, indices: NDArray[Any]) -> NDArray[np.bool_]:
        """Find the cells that are not blank."""
        has_value = np.ones(indices.shape, bool)
        if self._spec.has_invalid_cells:
            value_indices, grid_indices = np.divmod(indices, self._spec.row_count)
            for name in self._layout.values:
                in_column = value_indices == self._value_names.index(name)
                has_value[in_column] = ~self._cells.find_blanks(name, grid_indices[in_column])
        return has_value

    def _build_sections(self, rows: Sequence[_Coordinates]) -> dict[int, Text]:
        depth = len(self._layout.sections)
        starts = _find_run_starts(row[:depth] for row in rows) if depth else []
        headings = {start: self._build_heading(rows[start][:depth]) for start in starts}
        return {start: heading for start, heading in headings.items() if heading}

    def _find_gap_rows(self, rows: Sequence[_Coordinates]) -> frozenset[int]:
        """Find the rows where an outer axis changes, and every few rows of a long inner axis."""
        group, depth = self._layout.group, len(self._layout.sections)
        section_starts = _find_run_starts(row[:depth] for row in rows) if depth else [0]
        starts = _find_run_starts(row[:-1] for row in rows)
        is_short = len(rows) < _MIN_ROWS_WITH_GAPS * len(section_starts)
        if not group or is_short or len(starts) == len(rows):
            return frozenset()
        gap_rows = set(starts)
        for start, stop in pairwise([*starts, len(rows)]):
            if stop - start >= _MIN_ROWS_WITH_GAPS:
                gap_rows.update(range(start, stop - 1, group))  # The last row is not left alone.
        return frozenset(gap_rows.difference(section_starts))

    def _find_block_rows(self, rows: Sequence[_Coordinates]) -> tuple[int, ...]:
        split, tail = self._layout.split, self._layout.tail
        if not (split and tail):
            return ()
        points = self._get_points(split)
        in_tail = (
            any(c.axis == split and points[c.position] >= tail.start for c in r) for r in rows
        )
        return tuple(_find_run_starts(in_tail)[1:])


def _sum_offsets(coordinates: _Coordinates) -> int:
    return sum(coordinate.offset for coordinate in coordinates)


def _find_run_starts(keys: Iterable[object]) -> list[int]:
    """Return the index at which each run of equal keys starts."""
    return [next(run)[0] for _, run in groupby(enumerate(keys), lambda item: item[1])]
