"""The likelihood-ratio test of two nested fits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations, islice, product
from math import expm1, isfinite, log1p, nan
from typing import Any, Literal

import numpy as np

from countlimits import significance
from countlimits._core.samples import Array, validate_scalar
from countlimits._optimize.derivatives import Linearization
from countlimits._optimize.local import minimize_locally
from countlimits._optimize.objective import ConvergenceError, Objective, suppress_float_warnings
from countlimits.likelihood.fit import Fit
from countlimits.likelihood.models import Model, draw_toy_objectives, have_same_data
from countlimits.registry import domains

__all__ = ["RatioTest", "ratio_test"]

MAX_TOYS = 10_000_000
_MAX_FAILED_TOY_FRACTION = 0.01
_TOY_TOLERANCE = 1e-7
# Test statistics that differ by less than this are equal, to the precision of two fits.
_TS_TOLERANCE = 1e-5
# Limits on the search for a null that is a separate function: the parameters that it may set, and
# the combinations of values that are tried for each number of them.
_MAX_NULL_PARAMETERS, _MAX_NULL_COMBINATIONS = 4, 5000


@dataclass(frozen=True)
class RatioTest:
    """The result of `ratio_test`.

    Attributes
    ----------
    ts : float
        The test statistic, 2 (ln L₁ − ln L₀).
    dof : int
        The number of parameters that the null fixes, less those that have no effect under it.
    p_value : float
        The probability of at least that `ts` under the null.
    sigma : float
        The significance. It is never negative: see `is_deficit`.
    sides : {1, 2}
        Whether `sigma` is the one-sided or the two-sided equivalent of `p_value`.
    is_deficit : bool
        Whether the data have fewer counts than the null expects, where the tested parameters act.
    method : str
        How `p_value` was computed, in words.
    toy_ts : ndarray or None
        Each toy's test statistic. A toy whose fit failed has NaN, and counts as above `ts`.
    """

    ts: float
    dof: int
    p_value: float
    sigma: float
    sides: Literal[1, 2]
    is_deficit: bool
    method: str
    toy_ts: Array | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        sides = "one-sided" if self.sides == 1 else "two-sided"
        text = (
            f"TS = {self.ts:.2f} with {self.dof} dof: "
            f"p = {self.p_value:.3g}, {self.sigma:.2f}σ {sides} ({self.method})"
        )
        return f"{text}; the best fit is a deficit" if self.is_deficit else text


@suppress_float_warnings
def ratio_test[N: Model, M: Model](
    null_fit: Fit[N],
    fit: Fit[M],
    *,
    trials: float | None = None,
    toys: int | None = None,
    seed: int | None = None,
) -> RatioTest:
    """Test a fit against a null that is the same model with some parameters fixed.

    Parameters
    ----------
    null_fit, fit : Fit
        Fits to the same data.
    trials : float, optional
        The number of independent positions that were searched, for Šidák's correction.
    toys : int, optional
        Compute the p-value from this many data sets drawn from the null fit, as
        (k + 1) / (toys + 1) when k of them reach the test statistic. Each is fitted by the same
        search as the data.
    seed : int, optional
        The same seed gives the same toys.

    Returns
    -------
    RatioTest
        The test statistic, its p-value and its significance.

    Raises
    ------
    ValueError
        If the fits are to different data, are not nested, or give a TS clearly below 0. Also if a
        free parameter has no effect under the null, where Wilks' theorem fails, unless `trials` or
        `toys` is given.
    ConvergenceError
        If the fits of more than 1% of the toys fail.

    Notes
    -----
    By Wilks' theorem, TS = 2 (ln L₁ − ln L₀) follows χ² under the null, so `sigma` is √TS at one
    degree of freedom. If the null is on a bound of `fit`, TS follows an equal mixture of χ² with
    dof and dof − 1 degrees of freedom (Chernoff 1954). For one, that halves `p_value` and makes the
    test one-sided.

    Examples
    --------
    >>> from countlimits.likelihood import OnOff
    >>> model = OnOff(140, 100, 0.83)
    >>> print(ratio_test(model.fit(fixed={"signal": 0}), model.fit({"signal": 1})))
    TS = 16.23 with 1 dof: p = 5.61e-05, 4.03σ two-sided (Wilks' theorem)
    """
    if not (isinstance(null_fit, Fit) and isinstance(fit, Fit)):
        raise TypeError("ratio_test compares two fits, as model.fit(...) returns them.")
    if trials is not None:
        trials = validate_scalar("trials", trials, domains.TRIALS_FACTOR)
    if toys is not None and not (1 <= toys <= MAX_TOYS and toys == int(toys)):
        raise ValueError(f"toys must be a whole number from 1 to {MAX_TOYS:,}, but it is {toys}.")
    ts = _compute_statistic(null_fit, fit)
    objective, null_x = fit.objective, _find_null_parameters(null_fit, fit)
    inactive = _find_inactive(objective, null_x)
    tested = [
        index
        for index in objective.free
        if index not in inactive and objective.names[index] not in null_fit.free
    ]
    dof = len(fit.free) - len(inactive) - len(null_fit.free)
    dof += len(_find_inactive(null_fit.objective, null_fit.point.x))
    if dof < 1:
        raise ValueError("The second fit frees no parameter that has an effect under the null.")
    if inactive and trials is None and toys is None:
        raise ValueError(
            f"Under the null, {objective.join_names(inactive)} can have no effect, so Wilks' "
            "theorem would overstate the significance. Fix them, or pass toys=, or trials= with "
            "the number of independent positions that were searched."
        )
    is_on_bound = any(objective.is_at_bound(null_x, index) for index in tested)
    sides: Literal[1, 2] = 1 if is_on_bound and dof == 1 else 2

    toy_ts = None
    if toys is None:
        sigma = float(significance.from_ts(ts, dof))
        p_value, method = float(significance.p_value_from_ts(ts, dof)), "Wilks' theorem"
        if is_on_bound:
            if dof > 1:
                p_value += float(significance.p_value_from_ts(ts, dof - 1))
            p_value, method = p_value / 2, f"{method}, null on a bound"
    else:
        if unbounded := [index for index in inactive if not objective.is_bounded(index)]:
            raise ValueError(
                "Toys must search wherever the fit could have, so "
                f"{objective.join_names(unbounded)} must have finite bounds."
            )
        toy_ts = _run_toys(null_fit, fit, null_x, int(toys), seed)
        exceed_count = int(np.count_nonzero(~(toy_ts < ts - _TS_TOLERANCE)))
        p_value, method = (exceed_count + 1) / (toys + 1), f"{exceed_count} of {int(toys)} toys"
        if not exceed_count:
            method += ", so p is an upper bound"
        sigma = float(significance.sigma(p_value, sides=sides))
    if trials is not None:
        sigma = float(significance.post_trials(sigma, trials, sides=sides))
        p_value = -expm1(trials * log1p(-p_value)) if p_value < 1 else 1.0
        method += f", after {trials:g} trials"
    is_deficit = _is_deficit(fit, null_x, tested)
    return RatioTest(ts, dof, p_value, max(sigma, 0.0), sides, is_deficit, method, toy_ts)


def _find_inactive(objective: Objective, x: Array) -> list[int]:
    if not objective.shapes:
        return []
    return Linearization(objective.fix_parameters(), objective.evaluate(x)).inactive


def _is_deficit[M](fit: Fit[M], null_x: Array, tested: list[int]) -> bool:
    """Return whether the tested parameters only remove counts, or would but for their bounds."""
    objective, x = fit.objective, fit.point.x.copy()
    x[tested] = null_x[tested]
    if np.array_equal(x, fit.point.x) and tested:
        others = (index for index in objective.free if index not in tested)
        local = Linearization(objective.fix_parameters(*others), fit.point)
        pulls = -local.gradient * local.scales
        change = np.where(abs(pulls) > 1e-6, pulls * local.scales, 0) @ local.jacobian
        if objective.terms.pools is not None:
            change = change[::2]  # The on region.
    else:
        change = objective.predict(fit.point.x).copy() - objective.predict(x)
    return bool(change.min() < 0 and change.max() <= -1e-9 * change.min())


def _run_toys[N: Model, M: Model](
    null_fit: Fit[N], fit: Fit[M], null_x: Array, toy_count: int, seed: int | None
) -> Array:
    """Return the test statistic of each data set drawn from the null."""
    rng, toy_ts = np.random.default_rng(seed), np.empty(toy_count)
    fits: list[Fit[Any]] = [null_fit, fit]
    for toy in range(toy_count):
        null_objective, objective = draw_toy_objectives(fits, null_x, rng)
        try:
            null_cost = _fit_toy(null_fit, null_objective, null_fit.point.x)
            cost = _fit_toy(fit, objective, null_x)
            toy_ts[toy] = max(2 * (null_cost - cost), 0.0)
        except ConvergenceError:
            toy_ts[toy] = nan
    if (failure_count := np.isnan(toy_ts).sum()) > _MAX_FAILED_TOY_FRACTION * toy_count:
        raise ConvergenceError(
            f"The fits of {failure_count} of {toy_count} toys did not converge. Give the "
            "parameters finite bounds."
        )
    return toy_ts


def _fit_toy[M](fit: Fit[M], objective: Objective, x: Array) -> float:
    minimum = minimize_locally(objective, objective.evaluate(x), _TOY_TOLERANCE)
    search = fit.search.replace_objective(objective, minimum.point)
    return search.improve(minimum, _TOY_TOLERANCE).point.cost


def _compute_statistic[N: Model, M: Model](null_fit: Fit[N], fit: Fit[M]) -> float:
    if not have_same_data(null_fit.model, fit.model):
        raise ValueError("The two fits are to different data, so their ratio means nothing.")
    if len(null_fit.free) >= len(fit.free):
        raise ValueError(
            f"The null comes first and must have fewer free parameters, but it has "
            f"{len(null_fit.free)} and the second fit has {len(fit.free)}."
        )
    ts = 2 * (null_fit.point.cost - fit.point.cost)
    if ts < -_TS_TOLERANCE - 1e-14 * abs(fit.point.cost):
        raise ValueError(
            f"TS is {ts:.3g}, but the null can't fit better than a model that contains it. Either "
            "they are not nested, or the second fit is a local maximum: start it from the null."
        )
    return max(ts, 0.0)


def _find_null_parameters[N, M](null_fit: Fit[N], fit: Fit[M]) -> Array:
    """Return the parameters at which the larger model equals the null's best fit.

    The null may be a separate function, with fewer arguments. As few as possible of the others are
    then moved from their best values to 0, 1, a bound or one of the null's values.
    """
    objective, null_values = fit.objective, null_fit.values
    unmatched = [index for index in objective.free if objective.names[index] not in null_values]
    base = fit.point.x.copy()
    for index in set(objective.free) - set(unmatched):
        base[index] = null_values[objective.names[index]]
    base = objective.clip(base)
    renamed = [value for name, value in null_values.items() if name not in objective.names]

    def generate_candidates(count: int) -> Iterator[Array]:
        for indices in combinations(unmatched, count):
            options = ({0, 1, objective.lower[i], objective.upper[i], *renamed} for i in indices)
            for values in product(*(sorted(filter(isfinite, option)) for option in options)):
                x = base.copy()
                x[list(indices)] = values
                yield x

    def is_null(x: Array) -> bool:
        is_inside = np.array_equal(x, objective.clip(x))
        return is_inside and np.allclose(objective.compute_means(x), null_fit.point.means, 1e-9, 0)

    for count in range(min(len(unmatched), _MAX_NULL_PARAMETERS) + 1):
        candidates = islice(generate_candidates(count), _MAX_NULL_COMBINATIONS)
        if matches := list(filter(is_null, candidates)):
            return min(matches, key=lambda x: len(_find_inactive(objective, x)))
    # Many added terms, such as those of a polynomial, all go to 0 together.
    base[unmatched] = 0
    if is_null(base):
        return base
    raise ValueError(
        "The null is not the second model with some parameters fixed inside their bounds, so the "
        "fits are not nested. Fit the null with the same model, and fixed={...}."
    )
