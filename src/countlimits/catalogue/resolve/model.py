"""The output of the resolving stage."""

from collections.abc import Mapping
from typing import NamedTuple

from countlimits._core.types import FloatArray
from countlimits.catalogue.read import Source

__all__ = ["Input", "Resolved"]


class Input(NamedTuple):
    """The values of one numeric option."""

    values: FloatArray
    """One value for each row, or a zero-dimensional array for all rows. NaN is missing."""
    column_index: int | None = None
    name: str = ""
    """The name of its column or header keyword, or "" for a number."""
    unit: str = ""
    constant: float | None = None
    """The value of every input row, if it has no column. The notes state it."""
    is_derived: bool = False
    """Whether `values` differ from the column's cells, as after a conversion from percent."""

    def scale(self, factor: FloatArray | float) -> Input:
        """Return the input multiplied by `factor`, without a unit."""
        values = self.values * factor
        constant = None if values.ndim else float(values)
        return self._replace(values=values, unit="", constant=constant, is_derived=True)

    def make_unit_error(self, option: str, requirement: str, advice: str = "") -> ValueError:
        """Return the error for a unit that does not meet `requirement`."""
        subject = "it"
        if self.column_index is not None:
            subject = f"column {self.name!r}"
            advice = advice or "If that is not its unit, set the right one, or 1 for none."
        message = f"{option} must {requirement}, but {subject} is in {self.unit}. {advice}"
        return ValueError(message.rstrip())


class Resolved(NamedTuple):
    """A batch of rows, with the values of every numeric option."""

    source: Source
    inputs: Mapping[str, Input]
    """Keyed by option name. Two areas also give `ratio`."""
    notes: tuple[str, ...]
    """Sentences on how these rows were interpreted."""

    @property
    def values(self) -> dict[str, FloatArray]:
        """The values of each input."""
        return {name: item.values for name, item in self.inputs.items()}
