"""Quantiles of SciPy's distributions, corrected in the far tails where SciPy's are wrong.

SciPy 1.18 has two such faults.

- Its lower incomplete gamma function is inaccurate beyond 4.5σ for shapes above about 1e5. That
  affects every family that is a transformed gamma variable, and the upper tail of the Poisson
  distribution. Those quantiles come from the compiled core.
- Many families compute the upper quantile as ppf(1 − p), in which a small p is lost to rounding.
  Those quantiles are found from the survival function.

SciPy has no public way to get the parts of a random variable such as ``2 * X + 1``, or to ask which
formulas a family implements, so this module reads private attributes. Tests cover each of them.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from countlimits import poisson
from countlimits._core.dispatch import call_function
from countlimits._core.samples import Array
from countlimits.estimate.family import get_shape_names
from countlimits.registry import domains

__all__ = ["compute_distribution_quantile", "is_distribution"]

# The incomplete gamma function has full precision up to 10 times this shape, and for all shapes in
# tails down to 1e-5.
_MIN_CORRECTED_SHAPE = 1e4
_MAX_CORRECTED_TAIL = 0.01
_MAX_ACCURATE_SHAPE = 1e6  # Here the error is at most 1e-5 standard deviations.

# In 1 - p, the relative error of p is 1e-16 / p: 1e-10 at the first and 1e-4 at the second.
_MIN_ACCURATE_COMPLEMENT = 1e-6
_MIN_USABLE_COMPLEMENT = 1e-12

# These implement their own upper quantile, but it too loses a small p.
_FAMILIES_WITH_INEXACT_ISF = (type(stats.binom), type(stats.nbinom), type(stats.genlogistic))

_PEARSON3_MIN_SKEW = 1.6e-5  # Below this, SciPy's pearson3 is the normal distribution.


class _GammaTransform(NamedTuple):
    """A variable with loc=0 and scale=1, as a monotonic function of a standard gamma variable."""

    shape: Any
    function: Callable[[Array], Any]
    is_increasing: Any = True


def _get_pearson3_transform(skew: Array) -> _GammaTransform:
    shape = np.where(np.abs(skew) < _PEARSON3_MIN_SKEW, np.nan, 4 / skew**2)
    return _GammaTransform(shape, lambda g: (g - shape) * skew / 2, skew > 0)


# Each takes the family's shape parameters. The other families that use the incomplete gamma
# function either have a small fixed shape, or overflow before their shape is large.
_GAMMA_TRANSFORMS: dict[type, Callable[..., _GammaTransform]] = {
    type(stats.gamma): lambda a: _GammaTransform(a, lambda g: g),
    type(stats.erlang): lambda a: _GammaTransform(a, lambda g: g),
    type(stats.chi2): lambda df: _GammaTransform(df / 2, lambda g: 2 * g),
    type(stats.ncx2): lambda df, nc: _GammaTransform(
        np.where(nc == 0, df / 2, np.nan), lambda g: 2 * g
    ),
    type(stats.chi): lambda df: _GammaTransform(df / 2, lambda g: np.sqrt(2 * g)),
    type(stats.nakagami): lambda nu: _GammaTransform(nu, lambda g: np.sqrt(g / nu)),
    type(stats.invgamma): lambda a: _GammaTransform(a, lambda g: 1 / g, False),
    type(stats.gengamma): lambda a, c: _GammaTransform(a, lambda g: g ** (1 / c), c > 0),
    type(stats.loggamma): lambda c: _GammaTransform(c, np.log),
    type(stats.pearson3): _get_pearson3_transform,
}


def is_distribution(source: Any) -> bool:
    """Return whether `source` has the quantile function of either of SciPy's interfaces."""
    return hasattr(source, "ppf") or hasattr(source, "icdf")


def compute_distribution_quantile(distribution: Any, probability: Any, upper: bool) -> Any:
    """Return the value with `probability` below it or, if `upper`, above it."""
    with np.errstate(all="ignore"):
        if isinstance(distribution, stats.distributions.rv_frozen):
            return _compute_frozen_quantile(distribution, probability, upper)
        if hasattr(distribution, "ppf"):
            return distribution.isf(probability) if upper else distribution.ppf(probability)
        return _compute_variable_quantile(distribution, probability, upper)


def _compute_variable_quantile(variable: Any, probability: Any, upper: bool) -> Any:
    """Reduce one of SciPy's random variables to a frozen distribution, where there is one."""
    match type(variable).__name__:
        case "ShiftedScaledDistribution":
            is_increasing = variable.scale > 0
            values: Any = np.nan
            for direction in np.unique(is_increasing):
                inner = _compute_variable_quantile(variable._dist, probability, upper == direction)
                values = np.where(is_increasing == direction, inner, values)
            return variable.loc + variable.scale * values
        case "MonotonicTransformedDistribution":
            inner_upper = upper == variable._increasing
            return variable._g(_compute_variable_quantile(variable._dist, probability, inner_upper))
        case "OrderStatisticDistribution":
            rank = variable.n - variable.r + 1 if upper else variable.r
            inner_probability = special.betaincinv(rank, variable.n - rank + 1, probability)
            return _compute_variable_quantile(variable._dist, inner_probability, upper)
    if (frozen := _to_frozen(variable)) is not None:
        return _compute_frozen_quantile(frozen, probability, upper)
    # A truncated, folded or mixed variable needs the distribution function, not only its inverse.
    for component in _iterate_frozen_components(variable):
        transform = _get_gamma_transform(component)
        if transform is not None and np.any(transform.shape > _MAX_ACCURATE_SHAPE):
            raise ValueError(
                f"SciPy's tail probabilities of {component.dist.name} are inaccurate for a gamma "
                f"shape above {_MAX_ACCURATE_SHAPE:g}, so the quantiles of {variable} can't be "
                "computed. Pass the distribution without truncating, folding or mixing it."
            )
    return variable.iccdf(probability) if upper else variable.icdf(probability)


def _to_frozen(variable: Any) -> Any:
    """Return the frozen equivalent of a variable from `make_distribution`, or else None."""
    if isinstance(variable, stats.Binomial):
        return stats.binom(variable.n, variable.p)
    family = getattr(getattr(variable, "_icdf_formula", None), "__self__", None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        return None
    return family(*(getattr(variable, name) for name in get_shape_names(family)))


def _iterate_frozen_components(variable: Any) -> Iterator[Any]:
    if hasattr(variable, "_dist"):
        yield from _iterate_frozen_components(variable._dist)
    elif isinstance(variable, stats.Mixture):
        for component in variable.components:
            yield from _iterate_frozen_components(component)
    elif (frozen := _to_frozen(variable)) is not None:
        yield frozen


def _get_parameters(frozen: Any) -> tuple[list[Array], Array, Array]:
    """Return the shape parameters, loc and scale, however they were passed."""
    names = [*get_shape_names(frozen.dist), "loc", "scale"]
    values = {"loc": 0, "scale": 1} | dict(zip(names, frozen.args, strict=False)) | frozen.kwds
    *shapes, loc, scale = (np.asarray(values[name], np.float64) for name in names)
    return shapes, loc, scale


def _get_gamma_transform(frozen: Any) -> _GammaTransform | None:
    get_transform = _GAMMA_TRANSFORMS.get(type(frozen.dist))
    return get_transform(*_get_parameters(frozen)[0]) if get_transform else None


def _compute_frozen_quantile(frozen: Any, probability: Any, upper: bool) -> Any:
    values = np.array(frozen.isf(probability) if upper else frozen.ppf(probability), np.float64)
    # Invalid parameters, for which the support is NaN, must not be given a quantile below.
    probability = np.where(np.isnan(frozen.support()[0]), np.nan, probability)
    if (transform := _get_gamma_transform(frozen)) is not None:
        return _correct_gamma_quantile(frozen, transform, probability, upper, values)
    if type(frozen.dist) is type(stats.dgamma):
        return _correct_double_gamma_quantile(frozen, probability, upper, values)
    if type(frozen.dist) is type(stats.poisson):
        (mean,), loc, _ = _get_parameters(frozen)
        tail = probability if upper else 1 - probability
        selected = (tail > 0) & (tail < _MAX_CORRECTED_TAIL)
        thresholds = _evaluate_selected(_compute_poisson_threshold, selected, mean, tail)
        return np.where(selected, loc + thresholds - 1, values)
    if upper and _uses_complement(frozen.dist):
        return _correct_upper_quantile(frozen, probability, values)
    return values


def _evaluate_selected(
    function: Callable[[Array, Array], Any], selected: Any, shape: Any, tail: Any
) -> Array:
    """Return `function` of the selected shapes and tail probabilities, and NaN elsewhere."""
    selected, shape, tail = np.broadcast_arrays(selected, shape, tail)
    results = np.full(selected.shape, np.nan)
    if selected.any():
        shape, tail = shape[selected], tail[selected]
        if shape.max() > domains.MEAN.high or tail.min() < domains.ALPHA.low:
            raise ValueError(
                f"This tail is available only to a probability of {domains.ALPHA.low:g}, and for a "
                f"shape or mean up to {domains.MEAN.high:g}, but they reach {tail.min():g} and "
                f"{shape.max():g}."
            )
        results[selected] = function(shape, tail)
    return results


def _compute_poisson_threshold(mean: Array, tail: Array) -> Any:
    return poisson.detection_threshold(mean, alpha=tail)


def _compute_lower_gamma_quantile(shape: Array, tail: Array) -> Any:
    """Use the identity with the lower end of Garwood's interval for `shape` counts."""
    lower, _ = call_function("poisson.effective_interval", (shape, 0.0), alpha=2 * tail)
    return lower


def _needs_gamma_correction(shape: Any, lower_tail: Any) -> Any:
    return (shape >= _MIN_CORRECTED_SHAPE) & (lower_tail > 0) & (lower_tail < _MAX_CORRECTED_TAIL)


def _correct_gamma_quantile(
    frozen: Any, transform: _GammaTransform, probability: Array, upper: bool, values: Array
) -> Array:
    _, loc, scale = _get_parameters(frozen)
    is_gamma_upper = np.equal(transform.is_increasing, upper)
    lower_tail = np.where(is_gamma_upper, 1 - probability, probability)
    selected = _needs_gamma_correction(transform.shape, lower_tail)
    gamma = _evaluate_selected(_compute_lower_gamma_quantile, selected, transform.shape, lower_tail)
    if type(frozen.dist) is type(stats.pearson3):
        # SciPy computes these from 1 - p, in the upper tail and for a negative skew.
        uncorrected = np.where(
            is_gamma_upper,
            special.gammainccinv(transform.shape, probability),
            special.gammaincinv(transform.shape, probability),
        )
        gamma = np.where(selected, gamma, uncorrected)
        selected = ~np.isnan(gamma)
        normal = special.ndtri(probability)
        values = loc + scale * (-normal if upper else normal)
    return np.where(selected, loc + scale * transform.function(gamma), values)


def _correct_double_gamma_quantile(
    frozen: Any, probability: Array, upper: bool, values: Array
) -> Array:
    """Correct the quantiles beside the median, which are in the gamma variable's lower tail."""
    (shape,), loc, scale = _get_parameters(frozen)
    signed_tail = 1 - 2 * probability if upper else 2 * probability - 1
    tail = np.abs(signed_tail)
    selected = _needs_gamma_correction(shape, tail)
    gamma = _evaluate_selected(_compute_lower_gamma_quantile, selected, shape, tail)
    return np.where(selected, loc + scale * np.copysign(gamma, signed_tail), values)


def _implements(family: Any, method_name: str) -> bool:
    base = stats.rv_discrete if isinstance(family, stats.rv_discrete) else stats.rv_continuous
    return getattr(type(family), method_name) is not getattr(base, method_name)


def _uses_complement(family: Any) -> bool:
    return type(family) in _FAMILIES_WITH_INEXACT_ISF or not _implements(family, "_isf")


def _correct_upper_quantile(frozen: Any, tail: Array, values: Array) -> Array:
    """Replace quantiles that came from 1 − tail, or raise if they are wrong and there is no sf."""
    selected = (tail > 0) & (tail < _MIN_ACCURATE_COMPLEMENT)
    if not selected.any():
        return values
    if _implements(frozen.dist, "_sf"):
        tail = np.where(selected, tail, _MIN_ACCURATE_COMPLEMENT)
        return np.where(selected, _invert_survival_function(frozen, tail), values)
    # Next to a finite end of a continuous support, the error in the quantile itself is small.
    has_unbounded_error = isinstance(frozen.dist, stats.rv_discrete) | np.isinf(frozen.support()[1])
    invalid = selected & (tail < _MIN_USABLE_COMPLEMENT) & has_unbounded_error
    is_at_last_value = frozen.sf(frozen.support()[1] - 1) > _MIN_USABLE_COMPLEMENT
    if np.any(invalid & ~is_at_last_value):
        raise ValueError(
            f"SciPy resolves the upper tail of {frozen.dist.name} only to a probability of "
            f"{_MIN_USABLE_COMPLEMENT:g}, but {tail[invalid].min():g} is required."
        )
    return values


def _invert_survival_function(frozen: Any, tail: Array) -> Array:
    """Return the smallest x with sf(x) ≤ `tail`, by doubling a bracket and then bisecting it."""
    is_discrete = isinstance(frozen.dist, stats.rv_discrete)
    low = np.broadcast_to(frozen.isf(2 * _MIN_ACCURATE_COMPLEMENT), tail.shape)
    if is_discrete:
        low = low - 1
    step = np.maximum(low - frozen.median(), 1 if is_discrete else np.spacing(np.abs(low)))
    high = low + step
    while (too_low := (frozen.sf(high) > tail) & np.isfinite(high)).any():
        step = 2 * step
        low, high = np.where(too_low, high, low), np.where(too_low, high + step, high)
    while True:
        middle = low / 2 + high / 2
        if is_discrete:
            middle = np.floor(middle)
        if not (active := (low < middle) & (middle < high)).any():
            return np.asarray(high)
        too_low = frozen.sf(middle) > tail
        low, high = (
            np.where(active & too_low, middle, low),
            np.where(active & ~too_low, middle, high),
        )
