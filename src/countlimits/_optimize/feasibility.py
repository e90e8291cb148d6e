"""The nearest parameters at which no mean is negative, or 0 where there are counts."""

from math import inf

import numpy as np
from scipy import optimize

from countlimits._core.samples import Array
from countlimits._optimize.derivatives import Linearization
from countlimits._optimize.objective import Objective, Point

__all__ = ["make_feasible"]

# An empty bin's negative mean is raised past 0 by these multiples of its size, in successive
# attempts. The first barely leaves the constraint, and the others overcome curvature and rounding.
_OVERSHOOTS = (1e-6, 1e-2, 1, 1, 1, 10, 1e2, 1e3)


def make_feasible(objective: Objective, point: Point) -> Point:
    """Return a nearby point at which the data are possible, or `point` if none is found."""
    moved = point
    for overshoot in _OVERSHOOTS:
        means = moved.means
        if moved.cost < inf or not objective.free or not np.isfinite(means).all():
            break
        local = Linearization(objective, moved)
        targets = np.where(
            objective.terms.counts > 0,
            np.where(means == 0, 1, np.maximum(means / 2, -means)),
            overshoot * np.maximum(-means, 0),
        )
        for fraction in (1, 1e-3, 1e-9):
            if (step := _solve_least_distance(local, fraction * targets - means)) is not None:
                moved = objective.evaluate(objective.add_step(moved.x, step))
                break
        else:
            break
    return moved if moved.cost < inf else point


def _solve_least_distance(local: Linearization, min_changes: Array) -> Array | None:
    """Return the shortest step within the bounds that raises each mean by `min_changes`, if any.

    This is least-distance programming by NNLS (Lawson & Hanson 1974, chapter 23).
    """
    lower, upper = local.objective.get_step_bounds(local.point.x)
    identity = np.eye(len(lower))
    normals = np.hstack([identity, -identity, local.jacobian]) * local.scales[:, None]
    lengths = np.maximum(np.linalg.norm(normals, axis=0), 1e-300)
    distances = np.concatenate([lower, -upper, min_changes]) / lengths
    unit = distances.max()
    if not 0 < unit < inf:
        return None
    is_near = distances > -1e6 * unit
    system = np.vstack([normals / lengths, distances / unit])[:, is_near]
    target = np.eye(len(system))[-1]
    weights, residual_norm = optimize.nnls(system, target, maxiter=100 * max(system.shape))
    if residual_norm < 1e-7:
        return None
    residuals = system @ weights - target
    step: Array = -residuals[:-1] / residuals[-1] * unit * local.scales
    return step
