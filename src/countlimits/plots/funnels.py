"""Funnel plots: ratios or proportions against their denominators, within exact control limits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from countlimits._core.confidence import Confidence
from countlimits._core.containers import get_shared_index
from countlimits._core.plotting import ensure_axes
from countlimits._core.samples import Array, validate_samples
from countlimits._core.validation import validate_constraints
from countlimits.plots.labels import MATHTEXT_PROPERTIES, to_mathtext
from countlimits.plots.validation import validate_number, validate_row_count
from countlimits.registry import Constraint, domains

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["DEFAULT_CONTROL_LIMITS", "funnel"]

DEFAULT_CONTROL_LIMITS = ("95%", "99.8%")
"""About 2σ and 3σ, as is usual in public health."""

_CURVE_POINT_COUNT = 400
_BISECTION_STEP_COUNT = 60  # narrows a bracket of counts to rounding error
_MAX_NAME_COUNT = 20  # More names overlap, so only the least probable points have one.
_MARGIN = 0.05  # a fraction of each axis's range
_LINE_STYLES = ("--", "-", ":", "-.")

_COUNT = domains.COUNT._replace(hint="")
_POSITIVE = domains.Domain(1e-12, 1e12, "from 1e-12 to 1e12", accepts_count_unit=True)
_EXPECTED_COUNT = domains.Domain(0, 1e12, "from 0 to 1e12", accepts_count_unit=True)
_POSITIVE_IF_OBSERVED = Constraint(
    ("expected_counts", "n_obs"),
    lambda expected, n_obs: (expected < _POSITIVE.low) & ((n_obs > 0) | (expected > 0)),
    "at least 1e-12, or 0 where n_obs is 0",
)
_AT_MOST_TRIALS = Constraint(("n_obs", "trials"), np.greater, "at most trials")


class _NullModel(NamedTuple):
    """The distribution of a count at the target, extended to counts that are not integers."""

    target: float
    is_binomial: bool

    def compute_tail(self, count: Array, size: Array, side: int) -> Any:
        """Return P(N ≥ count) for side = 1, and P(N ≤ count) for side = −1."""
        shape = count if side == 1 else count + 1
        if not self.is_binomial:
            return (special.gammainc if side == 1 else special.gammaincc)(shape, self.target * size)
        compute = special.betainc if side == 1 else special.betaincc
        is_certain = count == (0 if side == 1 else size)  # even for a target of 0 or 1
        return np.where(is_certain, 1, compute(shape, size + 1 - shape, self.target))

    def compute_limit(self, size: Array, alpha: float, side: int) -> Array:
        """Return the count over `size` whose tail is `alpha`, or NaN if no count reaches it."""
        # Twice the mean plus 2000 is beyond the Poisson quantile for any α down to 1e-300.
        max_count = size if self.is_binomial else 2 * self.target * size + 2000
        low, high = np.zeros_like(size), max_count
        is_reached = self.compute_tail(high if side == 1 else low, size, side) <= alpha
        for _ in range(_BISECTION_STEP_COUNT):
            middle = (low + high) / 2
            is_above = side * (alpha - self.compute_tail(middle, size, side)) > 0
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        return np.where(is_reached, high / size, np.nan)


def funnel(
    n_obs: ArrayLike,
    expected_counts: ArrayLike | None = None,
    *,
    trials: ArrayLike | None = None,
    target: float | None = None,
    names: ArrayLike | None = None,
    control_limits: str | float | Sequence[str | float] = DEFAULT_CONTROL_LIMITS,
    ax: Axes | None = None,
) -> Axes:
    """Plot ratios against their expected counts, or proportions against their trials.

    Parameters
    ----------
    n_obs : array_like
        The counts, or the successes, of each area or institution. Missing values are skipped.
    expected_counts, trials : array_like, optional
        Exactly one of these is the denominator.
    target : float, optional
        The ratio or proportion to compare with. The default is 1, or the pooled proportion.
    names : array_like, optional
        A name for each point. Up to 20 of those outside the widest limits are labelled.
    control_limits : str, float or a sequence of them, default ("95%", "99.8%")
        The two-sided confidence of each pair of curves, such as "95%" or "3sigma".
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    ValueError
        If an argument is invalid, or the arrays differ in length or in their pandas index.

    Notes
    -----
    Each curve is the count whose Poisson or binomial tail is α / 2, interpolated by the incomplete
    gamma or beta function. So a point is outside exactly when its Garwood or Clopper–Pearson
    interval excludes the target. The limits allow for no overdispersion.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = funnel([8, 31, 152], [3.1, 30.2, 110.5], names=["N", "E", "S"], ax=Figure().subplots())
    >>> [label.get_text() for label in ax.texts]
    ['S']
    """
    if isinstance(control_limits, str | float | int):
        control_limits = [control_limits]
    confidences = [Confidence.parse(str(limit)) for limit in control_limits]
    if not confidences:
        raise ValueError("control_limits must have at least one confidence, such as '95%'.")
    counts, sizes, rows = _select_points(n_obs, expected_counts, trials, names)
    is_binomial = trials is not None
    if target is None:
        target = counts.sum() / sizes.sum() if is_binomial else 1
    target = validate_number("target", target, domains.PROBABILITY if is_binomial else _POSITIVE)
    model, values = _NullModel(target, is_binomial), counts / sizes

    ax = ensure_axes(ax)
    ax.axhline(target, color="0.5", linewidth=1, label=f"Target, {target:.4g}")
    max_size = (1 + _MARGIN) * sizes.max()
    grid = np.geomspace(min(sizes.min(), max_size * _MARGIN) / 2, max_size, _CURVE_POINT_COUNT)
    alphas = [confidence.convert_to("alpha", 2) / 2 for confidence in confidences]
    shown_values = [values, np.array([target])]
    for index, (confidence, alpha) in enumerate(zip(confidences, alphas, strict=True)):
        style: dict[str, Any] = {"color": "0.3", "linewidth": 1}
        style["linestyle"] = _LINE_STYLES[index % len(_LINE_STYLES)]
        lower, upper = (model.compute_limit(grid, alpha, side) for side in (-1, 1))
        ax.plot(grid, upper, label=f"{confidence.describe(2)}, exact", **style)
        ax.plot(grid, lower, **style)
        shown_values += [curve[grid >= np.median(sizes)] for curve in (lower, upper)]

    tails = np.minimum(model.compute_tail(counts, sizes, -1), model.compute_tail(counts, sizes, 1))
    is_outside = tails < min(alphas)
    ax.plot(sizes[~is_outside], values[~is_outside], "o", markersize=3.5)
    if is_outside.any():
        ax.plot(
            sizes[is_outside], values[is_outside], "D", markersize=4, label="Outside the limits"
        )
    if names is not None:
        texts = np.asarray(names)[rows]
        for index in np.argsort(tails)[: min(is_outside.sum(), _MAX_NAME_COUNT)]:
            offset = -4 if sizes[index] > max_size / 2 else 4  # towards the centre of the axes
            ax.annotate(
                to_mathtext(str(texts[index])),
                (sizes[index], values[index]),
                (offset, 3),
                textcoords="offset points",
                horizontalalignment="left" if offset > 0 else "right",
                fontsize="small",
                **MATHTEXT_PROPERTIES,
            )
    _set_axes(ax, np.concatenate(shown_values), is_binomial)
    return ax


def _select_points(
    n_obs: Any, expected_counts: Any, trials: Any, names: Any
) -> tuple[Array, Array, Any]:
    """Return the counts, denominators and indices of the rows that have a value."""
    if (expected_counts is None) == (trials is None):
        raise ValueError("A funnel plot needs exactly one of expected_counts and trials.")
    denominator = {"expected_counts": (expected_counts, _EXPECTED_COUNT)}
    if trials is not None:
        denominator = {"trials": (trials, _COUNT)}
    (counts, sizes), _ = validate_samples(n_obs=(n_obs, _COUNT), **denominator)
    if counts.ndim != 1:
        raise ValueError(f"n_obs must be one-dimensional, but its shape is {counts.shape}.")
    validate_row_count(len(counts))
    if trials is not None:
        validate_constraints([_AT_MOST_TRIALS], {"n_obs": counts, "trials": sizes})
    else:
        validate_constraints([_POSITIVE_IF_OBSERVED], {"n_obs": counts, "expected_counts": sizes})
    if names is not None and np.shape(names) != counts.shape:
        raise ValueError(f"names must have {len(counts)} values, not the shape {np.shape(names)}.")
    get_shared_index({"n_obs": n_obs, "names": names})
    rows = np.flatnonzero((sizes > 0) & ~np.isnan(counts))
    if not rows.size:
        raise ValueError("No row has both a count and a denominator, so there is nothing to plot.")
    return counts[rows], sizes[rows], rows


def _set_axes(ax: Axes, shown_values: Array, is_binomial: bool) -> None:
    """Scale y to `shown_values`, since the curves diverge at small denominators."""
    low, high = np.nanmin(shown_values), np.nanmax(shown_values)
    margin = 2 * _MARGIN * (high - low or 1)
    # The legend has a strip of its own, since matplotlib's best location can hide an outlier.
    row_count = (len(ax.get_legend_handles_labels()[0]) + 1) // 2
    ax.set_ylim(low - margin, high + margin * (1.5 + row_count))
    ax.legend(loc="upper right", ncols=2, fontsize="small", framealpha=1)
    ax.set_xlabel("Trials" if is_binomial else "Expected counts")
    ax.set_ylabel("Proportion" if is_binomial else "Observed / expected")
