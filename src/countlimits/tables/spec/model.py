"""A table's declaration. It names only entries of the registry, so parsing it runs no user code."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from keyword import iskeyword
from math import prod
from typing import Any

from countlimits import registry
from countlimits._core.choices import validate_choice
from countlimits._io.atomic_write import PathLike, expand_user
from countlimits.tables.spec.axes import METHOD_AXIS, Axis
from countlimits.tables.spec.column_parsing import parse_columns
from countlimits.tables.spec.columns import ComputedColumn, DerivedColumn, ValueColumn
from countlimits.tables.spec.validation import validate_column

__all__ = ["TEXT_FIELDS", "Spec", "parse_stored_spec"]

MAX_ROW_COUNT = 10**12
MAX_AXIS_COUNT = 12  # eight arguments, the confidence, the method, and two for derived columns
MAX_VALUE_COUNT = 200
MAX_SPEC_BYTES = 2_000_000

TEXT_FIELDS = ("name", "title", "caption", "source")
_COLUMN_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Spec:
    """The validated declaration of a table.

    Create one with `read`, `from_toml` or `from_mapping`.

    Parameters
    ----------
    axes : mapping of str to Axis
        The axes in order. The last varies fastest from row to row.
    values : mapping of str to ValueColumn
        The value columns in order.
    name : str
        The table's name, such as "A.5".
    title : str
        Its heading.
    caption : str
        The definition that is printed after the title.
    source : str
        A citation.
    layout : mapping
        The ``[layout]`` section as it was written.
    is_stored : bool
        Whether it came from a data file, whose text is never passed to LaTeX unescaped.

    Examples
    --------
    >>> spec = Spec.from_mapping({"axes": {"z": "0:3"}, "values": {"p": "gaussian.below"}})
    >>> spec.shape
    (4,)
    """

    axes: Mapping[str, Axis]
    values: Mapping[str, ValueColumn]
    name: str = ""
    title: str = ""
    caption: str = ""
    source: str = ""
    layout: Mapping[str, Any] = field(default_factory=dict)
    is_stored: bool = field(default=False, compare=False)

    @classmethod
    def read(cls, path: PathLike) -> Spec:
        """Read a TOML file.

        Parameters
        ----------
        path : str or path
            The file. Its stem is the table's name, unless the spec has a `name`.

        Returns
        -------
        Spec
            The validated spec.

        Raises
        ------
        ValueError
            If the file is over 2 MB, is not UTF-8, or is not a valid spec.
        """
        path = expand_user(path)
        try:
            if path.stat().st_size > MAX_SPEC_BYTES:
                raise ValueError(f"A spec may be at most {MAX_SPEC_BYTES:,} bytes long.")
            return cls.from_toml(path.read_text(encoding="utf-8-sig"), path.stem)
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text, as TOML must be.") from None
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @classmethod
    def from_toml(cls, text: str, name: str = "") -> Spec:
        """Parse TOML text.

        Parameters
        ----------
        text : str
            The TOML document.
        name : str, optional
            The table's name, unless the spec has a `name`.

        Returns
        -------
        Spec
            The validated spec.

        Raises
        ------
        ValueError
            If the text is not a valid spec.
        """
        import tomllib

        try:
            return cls.from_mapping({"name": name, **tomllib.loads(text)})
        except RecursionError:
            raise ValueError("The spec is nested too deeply.") from None

    @classmethod
    def from_mapping(cls, fields: Mapping[str, Any]) -> Spec:
        """Parse a mapping with the structure of a TOML spec.

        Parameters
        ----------
        fields : mapping
            The keys "axes" and "values", and optionally "name", "title", "caption", "source",
            "method" and "layout".

        Returns
        -------
        Spec
            The validated spec.

        Raises
        ------
        ValueError
            If a key is unknown, a point is outside its function's domain, no cell satisfies a
            function's constraints, or a size limit is exceeded.
        """
        return _parse_spec(fields, stored=False)

    def to_mapping(self) -> dict[str, Any]:
        """Convert to a mapping that names every column's method and inputs.

        Returns
        -------
        dict
            JSON-compatible data that `from_mapping` turns back into this spec.
        """
        return {
            **{key: getattr(self, key) for key in TEXT_FIELDS},
            "axes": {name: axis.to_list() for name, axis in self.axes.items()},
            "values": {name: column.to_mapping(self.axes) for name, column in self.values.items()},
            "layout": dict(self.layout),
        }

    def with_layout(self, settings: Mapping[str, Any]) -> Spec:
        """Return a copy with some settings of the ``[layout]`` section replaced.

        Parameters
        ----------
        settings : mapping
            JSON-compatible values, by name.

        Returns
        -------
        Spec
            The new spec.
        """
        return replace(self, layout=_normalize_layout({**self.layout, **settings}))

    def has_same_rows(self, other: Spec) -> bool:
        """Compare the axes and value columns, in order, and ignore the text and the layout.

        Parameters
        ----------
        other : Spec
            The spec to compare with.

        Returns
        -------
        bool
            Whether both specs define the same rows.
        """
        columns = [*self.axes.values(), *self.values.values()]
        return columns == [*other.axes.values(), *other.values.values()]

    def __reduce__(self) -> tuple[Any, ...]:
        return parse_stored_spec, (self.to_mapping(), self.is_stored)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of points on each axis."""
        return tuple(axis.size for axis in self.axes.values())

    @property
    def row_count(self) -> int:
        """The number of cells in the grid."""
        return prod(self.shape)

    @cached_property
    def computed_columns(self) -> list[ComputedColumn]:
        """The columns that call a function."""
        return [column for column in self.values.values() if isinstance(column, ComputedColumn)]

    @property
    def methods(self) -> list[registry.Method]:
        """The distinct methods that the columns use."""
        methods = (method for column in self.computed_columns for method in column.methods)
        return list({method.name: method for method in methods}.values())

    @cached_property
    def method_choices(self) -> tuple[str, ...]:
        """The points of the method axis, and then the other methods that a lookup can compute."""
        columns = [column for column in self.computed_columns if column.axis_methods]
        if not columns:
            return ()
        supported = (
            name
            for name in columns[0].function.methods
            if all(name in column.function.methods for column in columns)
        )
        return tuple(dict.fromkeys([*self.axes[METHOD_AXIS].categories, *supported]))

    @cached_property
    def sides(self) -> int:
        """The sidedness of the confidence: 1, 2, or 0 if there is none or the columns differ."""
        sides = {column.sides for column in self.computed_columns if column.confidence_kind}
        return sides.pop() if len(sides) == 1 else 0

    @property
    def summary(self) -> dict[str, Any]:
        """The `method` and `sides` that accompany its values in JSON. Each may be None."""
        names = ", ".join(method.name for method in self.methods)
        return {"method": names or None, "sides": self.sides or None}

    @property
    def confidence_axis(self) -> str | None:
        """The name of the confidence axis. A `sigma` that is a measured significance is not one."""
        sources = (c.arguments.get(c.confidence_kind or "") for c in self.computed_columns)
        return next((source for source in sources if isinstance(source, str)), None)

    @cached_property
    def has_invalid_cells(self) -> bool:
        """Whether a constraint can exclude cells, which then hold NaN."""
        variants = (variant for column in self.computed_columns for variant in column.variants)
        return any(variant.constraints for variant in variants)

    @property
    def display_title(self) -> str:
        """The title, or else a summary of the functions that the columns call."""
        summaries = list(dict.fromkeys(c.function.summary for c in self.computed_columns))
        text = "; ".join(summaries[:1] + [item[0].lower() + item[1:] for item in summaries[1:]])
        both_limits = r"(ower) limit on ([^;]+); upper limit on \2(?=;|$)"
        return self.title or re.sub(both_limits, r"\1 and upper limits on \2", text) or self.name


def parse_stored_spec(fields: Mapping[str, Any], is_stored: bool = True) -> Spec:
    """Parse a result of `Spec.to_mapping`, from this or an earlier version."""
    return replace(_parse_spec(fields, stored=True), is_stored=is_stored)


def _parse_spec(fields: Mapping[str, Any], *, stored: bool) -> Spec:
    for key in fields:
        validate_choice("setting", key, (*TEXT_FIELDS, "method", "axes", "values", "layout"))
    texts = {key: fields.get(key, "") for key in TEXT_FIELDS}
    for key, text in texts.items():
        if not isinstance(text, str):
            raise ValueError(f"{key} must be text in quotes, not {text!r}.")

    axis_section = _get_section(fields, "axes", MAX_AXIS_COUNT)
    axes = {name: Axis.parse(name, points) for name, points in axis_section.items()}
    if (row_count := prod(axis.size for axis in axes.values())) > MAX_ROW_COUNT:
        raise ValueError(f"A table may have at most 1e12 rows, but this one has {row_count:,}.")
    if isinstance(method := fields.get("method"), list | tuple):
        raise ValueError("To compare several methods, move method into the section [axes].")
    value_section = _get_section(fields, "values", MAX_VALUE_COUNT)
    values = parse_columns(value_section, axes, method, stored=stored)

    spec = Spec(axes, values, layout=_normalize_layout(fields.get("layout", {})), **texts)
    spec = replace(spec, axes={name: _resolve_axis(axis, spec) for name, axis in axes.items()})
    for column in spec.computed_columns:
        validate_column(column, spec.axes)
    for axis in spec.axes.values():
        axis.validate_distinct()
    return spec


def _get_section(fields: Mapping[str, Any], key: str, max_count: int) -> Mapping[str, Any]:
    section = fields.get(key)
    if not isinstance(section, Mapping) or not 1 <= len(section) <= max_count:
        raise ValueError(f"A spec needs a section [{key}], with from 1 to {max_count} entries.")
    for name in section:
        if not _COLUMN_NAME_PATTERN.fullmatch(str(name)) or name == "strict" or iskeyword(name):
            raise ValueError(
                f"{name!r} can't name a column. Use letters, digits and _, starting with a letter, "
                "and neither 'strict' nor a Python keyword."
            )
    return section


def _normalize_layout(layout: object) -> Mapping[str, Any]:
    if not isinstance(layout, Mapping):
        raise ValueError("layout must be a section: [layout].")
    try:
        # Tuples become lists, so that the spec equals its stored copy.
        return dict(json.loads(json.dumps(dict(layout))))
    except TypeError:
        raise ValueError("[layout] may hold only text, numbers, true, false and lists.") from None


def _resolve_axis(axis: Axis, spec: Spec) -> Axis:
    """Check that a column uses the axis, and set its type and sidedness from those that do."""
    if axis.categories:
        if not spec.method_choices:
            raise ValueError("No column uses the axis method: each has its own method, or none.")
        return axis
    domains = [
        variant.function.get_domains(variant.keywords.get("method"))[argument]
        for column in spec.computed_columns
        for variant in column.variants
        for argument, source in column.arguments.items()
        if source == axis.name
    ]
    derived = (column for column in spec.values.values() if isinstance(column, DerivedColumn))
    if not domains and not any(axis.name in column.operands for column in derived):
        accepted = {
            name: None
            for column in spec.computed_columns
            for name in (*column.arguments, *column.add_defaults({}))
        }
        raise ValueError(f"No column uses the axis {axis.name}. They take {', '.join(accepted)}.")
    if axis.sigma_points and not (spec.sides and axis.name == spec.confidence_axis):
        raise ValueError(
            f"{axis.name} has points in sigma, so it must be the confidence of columns "
            "that are all one-sided or all two-sided."
        )
    if axis.sigma_points and "sigma" in spec.axes:
        raise ValueError(f"{axis.name} can't have points in sigma, since sigma is another axis.")
    return replace(axis, integer=any(domain.integer for domain in domains), sides=spec.sides)
