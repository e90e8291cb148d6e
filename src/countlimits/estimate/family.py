"""The problem of fitting one of SciPy's families of distributions to a sample, and its result."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from countlimits._core.samples import validate_complete_samples, validate_scalar
from countlimits.estimate.averages import raise_if_result
from countlimits.likelihood.report import format_parameter_table
from countlimits.registry import domains

__all__ = ["FitProblem", "ParameterValues", "Parameters", "get_shape_names"]

type ParameterValues = Mapping[str, float]

_INTEGER_DOMAIN = domains.MEASUREMENT._replace(integer=True, requirement="integers")


class Parameters(NamedTuple):
    """A distribution's estimated parameters, under SciPy's names. Each is also an attribute.

    Attributes
    ----------
    values : dict of str to float
        The parameters that were estimated.
    errors : dict of str to float
        Their standard errors.
    distribution : frozen SciPy distribution
        The fitted distribution, which has the fixed parameters as well.
    """

    values: dict[str, float]
    errors: dict[str, float]
    distribution: Any

    @property
    def value(self) -> float:
        """The estimate, if there is one parameter."""
        return self.values[self._get_single_name()]

    @property
    def error(self) -> float:
        """The standard error, if there is one parameter."""
        return self.errors[self._get_single_name()]

    def _get_single_name(self) -> str:
        if len(self.values) > 1:
            raise ValueError(f"There are several parameters, {list(self.values)}: use .values.")
        return next(iter(self.values))

    def __getattr__(self, name: str) -> float:
        if name not in self.values:
            raise AttributeError(f"There is no {name!r} among the estimates {list(self.values)}.")
        return self.values[name]

    def __repr__(self) -> str:
        rows = ((name, value, self.errors[name], "") for name, value in self.values.items())
        return format_parameter_table(f"Estimates for {self.distribution.dist.name}", rows)


def get_shape_names(family: Any) -> list[str]:
    """Return the names of a SciPy family's shape parameters, in order."""
    return str(family.shapes or "").replace(",", " ").split()


class FitProblem:
    """A SciPy family, a sample, and the parameters to estimate.

    Solvers work in standardised units, (sample − origin) / unit, so that they behave the same for
    any unit and offset. `make_result` converts their solution back.

    Attributes
    ----------
    family : scipy.stats.rv_continuous or scipy.stats.rv_discrete
        The family.
    shape_names, free_names : list of str
        Its shape parameters, and all parameters that are to be estimated.
    sample, x : ndarray
        The unmasked values, in the original and in standardised units.
    original_fixed, fixed : dict of str to float
        The fixed parameters, in the original and in standardised units.
    """

    def __init__(self, x: ArrayLike, distribution: Any, fixed: ParameterValues) -> None:
        self.family = _resolve_family(distribution)
        self.is_discrete = isinstance(self.family, stats.rv_discrete)
        self.shape_names = get_shape_names(self.family)
        names = [*self.shape_names, "loc"] + ([] if self.is_discrete else ["scale"])
        if unknown := set(fixed) - set(names):
            raise ValueError(
                f"{self.family.name} has no parameter {min(unknown)!r}: it has {', '.join(names)}."
            )
        self.original_fixed: dict[str, float] = {"loc": 0} if self.is_discrete else {}
        for name, value in fixed.items():
            domain = domains.POSITIVE_MEASUREMENT if name == "scale" else domains.MEASUREMENT
            self.original_fixed[name] = validate_scalar(name, value, domain)
        self.free_names = [name for name in names if name not in self.original_fixed]
        if not self.free_names:
            raise ValueError("Every parameter is fixed, so there is nothing to estimate.")

        self.sample = sample = self._validate_sample(x)
        self.origin = self.original_fixed.get("loc", float(np.median(sample)))
        self.unit = self.original_fixed.get("scale", 1)
        if "scale" in self.free_names:
            self.unit = float(np.sum(np.abs(sample - self.origin) / len(sample)))
        self.x = (sample - self.origin) / self.unit
        standard_values = {"loc": 0, "scale": 1}
        self.fixed = {
            name: standard_values.get(name, value) for name, value in self.original_fixed.items()
        }

    def _validate_sample(self, x: ArrayLike) -> Any:
        raise_if_result("x", x)
        domain = _INTEGER_DOMAIN if self.is_discrete else domains.MEASUREMENT
        (data,), mask = validate_complete_samples(x=(x, domain))
        sample = data[~mask]
        if len(sample) < len(self.free_names):
            raise ValueError(
                f"x has {len(sample)} values, which can't give {len(self.free_names)} parameters."
            )
        loc = self.original_fixed.get("loc", sample[0])
        if "scale" in self.free_names and np.all(sample == loc):
            raise ValueError(f"Every value of x is {loc:g}, so they give no scale.")
        return sample

    def has_family(self, family: Any) -> bool:
        """Return whether it fits that family, of which a frozen distribution has its own copy."""
        return type(self.family) is type(family)

    def get_shapes(self, values: ParameterValues) -> dict[str, float]:
        """Return the shape parameters among `values`."""
        return {name: values[name] for name in self.shape_names}

    def make_result(self, values: ParameterValues, errors: ParameterValues) -> Parameters:
        """Convert the free parameters and their errors to the original units."""
        units = {name: 1 if name in self.shape_names else self.unit for name in self.free_names}
        estimates = {name: float(values[name]) * unit for name, unit in units.items()}
        if "loc" in estimates:
            estimates["loc"] += self.origin
        scaled_errors = {name: float(errors[name]) * unit for name, unit in units.items()}
        return Parameters(estimates, scaled_errors, self.family(**self.original_fixed, **estimates))


def _resolve_family(distribution: Any) -> Any:
    family = getattr(stats, distribution, None) if isinstance(distribution, str) else distribution
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(
            "distribution must be one of SciPy's families, such as scipy.stats.gamma or "
            f'"gamma", with known parameters passed as keywords, but it is {distribution!r}.'
        )
    return family
