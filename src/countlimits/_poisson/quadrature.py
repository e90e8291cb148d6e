"""Adaptive Clenshaw–Curtis quadrature, for a density that may be discontinuous.

The nodes of SciPy's rules exclude a panel's ends, so they miss a discontinuity close to one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from countlimits._core.containers import Array

__all__ = ["RTOL", "Panels", "integrate_from_zero", "refine_panels"]

RTOL = 1e-11
"""The target error of a panel, relative to the smaller of the two tails that include it."""

_FAILURE_RTOL = 1e3 * RTOL  # A total error above this raises.
_ATOL = 1e-312  # Subnormal integrals have too few digits for a relative tolerance.
_MAX_PANELS = 50_000

# Past this many panels, the error in the far tails is the density's own rounding noise, so a tail
# is treated as at least _MIN_NOISY_TAIL of the total.
_NOISY_PANEL_COUNT = 5_000
_MIN_NOISY_TAIL = 1e-6

_DEGREE = 16
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_VALUES_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_VALUES_TO_COEFFICIENTS, lbnd=-1)) / 2

type Density = Callable[[Array], Array]


class Panels(NamedTuple):
    """The nodes and densities of adjacent subintervals, with one row for each, in order."""

    nodes: Array
    densities: Array

    def integrate(self, factor: Array | float = 1.0) -> Array:
        """Return the integral of `factor` times the density over each panel."""
        widths = self.nodes[:, -1] - self.nodes[:, 0]
        integrals: Array = (factor * self.densities) @ _WEIGHTS * widths
        return integrals


def refine_panels(density: Density, edges: Array) -> Panels:
    """Bisect the panels between `edges` until each meets `RTOL`."""
    panels = _evaluate_panels(density, edges[:-1], edges[1:])
    while True:
        low, high, masses = panels.nodes[:, 0], panels.nodes[:, -1], panels.integrate()
        # The last three Chebyshev coefficients estimate the truncation error.
        errors = np.abs(panels.densities @ _VALUES_TO_COEFFICIENTS[-3:].T).sum(axis=1)
        errors *= high - low
        tails = np.minimum(masses.cumsum(), masses[::-1].cumsum()[::-1])
        if len(low) > _NOISY_PANEL_COUNT:
            tails += _MIN_NOISY_TAIL * masses.sum()
        # The rounding of the nodes limits how closely a discontinuity can be located.
        rounding_errors = 2 * np.spacing(high) * np.ptp(panels.densities, axis=1) + _ATOL
        unconverged = errors > RTOL * tails + rounding_errors
        if not unconverged.any() or len(low) > _MAX_PANELS:
            break
        panels = _bisect_panels(density, panels, unconverged)
    if errors[unconverged].sum() > _FAILURE_RTOL * masses.sum() or not np.isfinite(masses.sum()):
        raise _make_integration_error(low[errors.argmax()], high[errors.argmax()])
    return panels


def integrate_from_zero(density: Density, high: float) -> float:
    """Integrate from 0 to a small value. SciPy extrapolates to 0, where there may be a pole."""
    from scipy.integrate import quad

    def integrand(s: float) -> float:
        return float(density(np.array(s)))

    value, error, *_ = quad(integrand, 0, high, epsabs=0, epsrel=1e-12, limit=500, full_output=True)
    if not 0 <= error <= _FAILURE_RTOL * value + _ATOL:
        raise _make_integration_error(0, high)
    return float(value)


def _make_integration_error(low: float, high: float) -> ValueError:
    return ValueError(f"The posterior can't be integrated from s = {low:g} to {high:g}.")


def _evaluate_panels(density: Density, low: Array, high: Array) -> Panels:
    nodes = low[:, None] + np.outer(high - low, (_NODES + 1) / 2)
    nodes[:, -1] = high
    return Panels(nodes, density(nodes))


def _bisect_panels(density: Density, panels: Panels, selected: Array) -> Panels:
    low, high = panels.nodes[selected, 0], panels.nodes[selected, -1]
    middle = (low + high) / 2
    halves = _evaluate_panels(density, np.append(low, middle), np.append(middle, high))
    nodes = np.vstack([panels.nodes[~selected], halves.nodes])
    densities = np.vstack([panels.densities[~selected], halves.densities])
    order = nodes[:, 0].argsort()
    return Panels(nodes[order], densities[order])
