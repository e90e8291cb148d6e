"""Coordinates in which the ends of a continuous distribution's support are parameters.

Where the density jumps at an end, the likelihood is typically largest with that end on the sample's
extreme value. That is a discontinuity along a curve in the original parameters, which a minimiser
follows very slowly. In these coordinates it is a bound.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from countlimits._core.samples import Array
from countlimits.estimate.family import FitProblem, ParameterValues
from countlimits.likelihood import Fit

__all__ = ["SupportCoordinates"]

_LOWER, _UPPER = 0, 1
_TEST_FACTOR = 1.001  # changes a shape parameter, to see whether an end of the support equals it
# The ends stay this far outside the sample, relative to its size, so that rounding in the
# conversion to the original parameters leaves every value inside the support.
_RELATIVE_MARGIN = 1e-15
_DERIVATIVE_STEP = 1e-3  # in standard errors


class SupportCoordinates:
    """A family's parameters, of which up to two are replaced by ends of the support.

    An end keeps the name of the parameter that it replaces.

    Attributes
    ----------
    sides : dict of str to int
        For each replaced parameter, 0 for the lower end or 1 for the upper.
    bounds : dict of str to tuple
        The bounds within which the support includes the sample.
    start : dict of str to float
        The initial values, in these coordinates.
    """

    def __init__(self, problem: FitProblem, start: ParameterValues) -> None:
        self._problem = problem
        self._initial_shapes = problem.get_shapes(start)
        self.sides: dict[str, int] = {}
        self.bounds: dict[str, tuple[float | None, float | None]] = {}
        self.start = dict(start)
        if problem.is_discrete:
            return
        margin = _RELATIVE_MARGIN * np.abs(problem.x).max()
        limits = float(problem.x.min() - margin), float(problem.x.max() + margin)
        for side, end in enumerate(problem.family.support(**self._initial_shapes)):
            has_jump = np.isfinite(problem.family.logpdf(end, **self._initial_shapes))
            if has_jump and (name := self._select_parameter(side, end)):
                value, limit = start["loc"] + start["scale"] * end, limits[side]
                self.sides[name] = side
                self.bounds[name] = (None, limit) if side == _LOWER else (limit, None)
                self.start[name] = min(value, limit) if side == _LOWER else max(value, limit)

    def _select_parameter(self, side: int, end: float) -> str | None:
        """Return the free parameter that an end of the standard support can replace, if any."""
        shapes = self._initial_shapes
        available = [name for name in self._problem.free_names if name not in self.sides]
        for name in filter(shapes.__contains__, available):
            changed = shapes | {name: shapes[name] * _TEST_FACTOR}
            if shapes[name] == end != self._problem.family.support(**changed)[side]:
                return name
        if "loc" in available:
            return "loc"
        return "scale" if "scale" in available and (end or "loc" in self.sides) else None

    def to_parameters(self, coordinates: ParameterValues) -> dict[str, float]:
        """Convert to the family's own parameters."""
        values, sides = dict(coordinates), self.sides
        if "loc" in sides or "scale" in sides:
            shapes = {
                name: initial if name in sides else values[name]
                for name, initial in self._initial_shapes.items()
            }
            support = self._problem.family.support(**shapes)
            ends = {name: support[side] for name, side in sides.items()}
            if "scale" in sides:
                values["scale"] = (values["scale"] - values["loc"]) / (
                    ends["scale"] - ends.get("loc", 0)
                )
            if "loc" in sides:
                values["loc"] -= values["scale"] * ends["loc"]
        for name in sides.keys() & self._initial_shapes:
            values[name] = (values[name] - values["loc"]) / values["scale"]
        return values

    def propagate_errors(self, fit: Fit[Any], errors: Mapping[str, float]) -> dict[str, float]:
        """Return the errors of the replaced parameters.

        `errors` are those of the coordinates. `fit` has the covariance of those that are not on a
        bound. The likelihood falls linearly from a bound, so contributions don't add in quadrature:
        the largest one counts.
        """
        origin = self.to_parameters(fit.values)

        def compute_changes(name: str, step: float) -> Array:
            moved = self.to_parameters(fit.values | {name: fit.values[name] + step})
            return np.array([moved[other] - origin[other] for other in self.sides])

        def compute_derivatives(name: str) -> Array:
            step = _DERIVATIVE_STEP * errors[name] if np.isfinite(errors[name]) else 1.0
            return compute_changes(name, step) / step

        contributions = [
            compute_changes(name, errors[name] if side == _UPPER else -errors[name])
            for name, side in self.sides.items()
            if name not in fit.free
        ]
        if fit.free:
            jacobian = np.array([*map(compute_derivatives, fit.free)])
            # A covariance from profiles has no correlations, and 0 · ∞ is no dependence.
            terms = jacobian[:, None] * fit.covariance[..., None] * jacobian
            contributions.append(np.sqrt(np.nansum(terms, axis=(0, 1))))
        largest = np.fmax.reduce(np.abs(contributions))
        return dict(zip(self.sides, largest.tolist(), strict=True))
