"""Valid calls to any function of the registry, derived from its declaration."""

import itertools
import math
import random
from typing import NamedTuple

import numpy as np

from countlimits.registry import FUNCTIONS
from countlimits.registry.domains import CONFIDENCE_DOMAINS

_MAX_SECONDS_PER_ELEMENT = 0.01
_MAX_DRAW_ATTEMPTS = 2000


class Signature(NamedTuple):
    """A function with its method and options chosen."""

    name: str
    method: str | None = None
    options: tuple = ()
    """Pairs of a name and a value. Other options have their defaults."""

    def __str__(self):
        label = ", ".join(map(str, self.choices.values()))
        return f"{self.name}[{label}]" if label else self.name

    @property
    def function(self):
        return FUNCTIONS[self.name]

    @property
    def choices(self):
        """The keywords that do not broadcast."""
        return ({"method": self.method} if self.method else {}) | dict(self.options)

    @property
    def defaults(self):
        arguments = self.function.arguments
        return {arg.name: arg.default for arg in arguments if arg.default is not None}

    @property
    def constraints(self):
        return self.function.get_constraints(self.method, dict(self.options))

    def get_domains(self, confidence_kind="sigma"):
        """Return the domain of each argument, and of one confidence keyword if it takes any."""
        return {
            name: domain
            for name, domain in self.function.get_domains(self.method).items()
            if name == confidence_kind or not self.is_confidence(name)
        }

    def is_confidence(self, name):
        return bool(self.function.sides) and name in CONFIDENCE_DOMAINS

    def evaluate(self, keywords):
        """Return the outputs as a tuple."""
        result = self.function.resolve()(**self.choices | keywords)
        return tuple(result) if len(self.function.outputs) > 1 else (result,)

    def find_violations(self, values):
        """Return a mask of the elements of the broadcast values that violate a constraint."""
        values, violated = self.defaults | values, np.False_
        for constraint in self.constraints:
            operands = (np.asarray(values[name], float) for name in constraint.arguments)
            with np.errstate(all="ignore"):
                violated = violated | constraint.is_violated(*operands)
        return violated

    def estimate_cost(self, values):
        """Return the mean seconds for one element."""
        return self.function.estimate_cost(self.method, self.defaults | values)

    def is_usable(self, values):
        """Return whether all elements of the broadcast values are valid, and quick to compute."""
        if self.find_violations(values).any():
            return False
        return self.estimate_cost(values) <= max(_MAX_SECONDS_PER_ELEMENT, self._min_cost)

    @property
    def _min_cost(self):
        return 0 if self.function.has_variable_cost(self.method) else self.estimate_cost({})

    def make_typical_call(self, confidence_kind="sigma"):
        """Return fixed valid values, with each keyword-only argument at its default if possible."""
        optional = {arg.name for arg in self.function.arguments if arg.keyword_only}
        candidates = {}
        for name, domain in self.get_domains(confidence_kind).items():
            values = list_typical_values(domain, self.is_confidence(name) and name)
            default = [self.defaults[name]] if name in optional & self.defaults.keys() else []
            candidates[name] = [*default, *values[-2::-1], values[-1]]
        for values in itertools.product(*candidates.values()):
            call = dict(zip(candidates, values, strict=True))
            if not self.find_violations(call):
                return call
        raise AssertionError(f"No typical values satisfy the constraints of {self}.")

    def draw_call(self, rng: random.Random, confidence_kind):
        """Return random usable values, and the typical values of each argument."""
        candidates = {
            name: list_typical_values(domain, self.is_confidence(name) and name)
            for name, domain in self.get_domains(confidence_kind).items()
        }
        for _ in range(_MAX_DRAW_ATTEMPTS):
            call = {name: rng.choice(values) for name, values in candidates.items()}
            call |= {name: x for name, x in self.defaults.items() if rng.random() < 0.25}
            if self.is_usable(call):
                return call, candidates
        return self.make_typical_call(confidence_kind), candidates


def list_typical_values(domain, confidence_kind=None):
    """Return a few moderate values in the domain, which small dtypes hold exactly if possible."""
    if confidence_kind == "sigma":
        candidates = [1.0, 2.0, 5.0]
    elif domain.high > 1 or domain.integer:
        candidates = [0.0, 1.0, 2.0, 7.0, 30.0, 127.0]
    else:
        candidates = [0.125, 0.5, 0.75]
    values = [value for value in candidates if not domain.excludes(value)]
    if len(values) >= 2:
        return values
    end, direction = (domain.low, 1) if math.isfinite(domain.low) else (domain.high, -1)
    width = min(domain.high - domain.low, 4.0)
    values = [end + direction * width * fraction for fraction in (0.25, 0.5, 0.75)]
    return [float(round(value)) for value in values] if domain.integer else values


def list_signatures(function):
    """Return a signature for each method, with each combination of the options' values."""
    return [
        Signature(function.name, method, tuple(zip(function.options, values, strict=True)))
        for method in function.methods or [None]
        for values in itertools.product(*function.options.values())
    ]


def draw_extreme_columns(signature, size, seed, max_count, has_optionals=True):
    """Return valid arrays that mix typical values with the extremes of every domain.

    Results are hardest to compute where the arguments balance, so each is often close to the first,
    or to the first divided by another. Counts and means are at most `max_count`.
    """
    rng = np.random.default_rng(seed)

    def mix(*choices):
        return np.choose(rng.integers(len(choices), size=size), np.broadcast_arrays(*choices))

    def draw_log_uniform(low_exponent, high_exponent):
        return 10 ** rng.uniform(low_exponent, high_exponent, size)

    def draw_independent(domain):
        if domain.low >= 0 and domain.high <= 1:
            return mix(draw_log_uniform(-300, 0), 1 - draw_log_uniform(-15, 0), rng.random(size))
        high = min(domain.high, max_count if domain.high <= 1e13 else 1e300)
        magnitude = mix(
            rng.uniform(0, 4, size),
            rng.uniform(0, min(100, max_count), size),
            draw_log_uniform(-6, math.log10(max(min(high, max_count), 1))),
            draw_log_uniform(math.log10(max(domain.low, 1e-320)), math.log10(max(high, 1)))
            if not domain.integer
            else draw_log_uniform(0, math.log10(high)),
        )
        return magnitude * mix(np.ones(size), -1 if domain.low < 0 else 1)

    def clip_to_domain(values, domain):
        high = min(domain.high, max(max_count, domain.low) if domain.high <= 1e13 else 1e300)
        values = np.clip(values, max(domain.low, -1e300), high)
        return np.floor(values) if domain.integer else values

    domains = {arg.name: signature.get_domains()[arg.name] for arg in signature.function.arguments}
    columns = {name: clip_to_domain(draw_independent(d), d) for name, d in domains.items()}
    first_name, *other_names = columns
    first = columns[first_name]
    for name in other_names:
        if domains[name].high > 1:
            noise = rng.normal(0, 4, size) * mix(np.sqrt(abs(first) + 1), draw_log_uniform(-15, 0))
            divisor = mix(np.ones(size), *(columns[key] for key in other_names if key != name))
            with np.errstate(all="ignore"):
                scaled = np.nan_to_num((first + noise) / divisor)
            values = mix(*[columns[name]] * 3, 0, first, first + noise, 3 * first, scaled, scaled)
            columns[name] = clip_to_domain(values, domains[name])
    for name, default in signature.defaults.items():
        columns[name] = np.where(rng.random(size) < 0.25, default, columns[name])
    optional = [arg.name for arg in signature.function.arguments if arg.keyword_only]
    for name in reversed([name for name in optional if name in signature.defaults]):
        violated = signature.find_violations(columns)
        # A function with a variable cost factor sums many results, which at extreme values of its
        # optional arguments takes minutes. The oracle's cases cover those arguments instead.
        use_default = violated | callable(signature.function.cost_factor)
        columns[name] = np.where(use_default, signature.defaults[name], columns[name])

    if signature.function.sides and seed % 2:
        choices = draw_log_uniform(-299, 0), draw_log_uniform(-8, 0), 1 - draw_log_uniform(-16, -1)
        columns["alpha"] = 0.5 * mix(*choices, 1)
    elif signature.function.sides:
        choices = rng.uniform(0, 37, size), rng.uniform(0, 5, size), draw_log_uniform(-320, 0)
        columns["sigma"] = mix(*choices, 0)
    for name in filter(signature.is_confidence, list(columns)):
        domain = signature.function.get_domains(signature.method, has_optionals)[name]
        columns[name] = np.clip(columns[name], domain.low, domain.high)
    if not has_optionals:
        omitted = signature.function.arguments[signature.function.first_optional_index :]
        for argument in omitted:
            del columns[argument.name]
    valid = ~np.broadcast_to(signature.find_violations(columns), size)
    return {name: values[valid] for name, values in columns.items()}


def draw_affordable_columns(signature, size, seed, max_seconds, has_optionals=True):
    """Return extreme columns, with the counts and then the size reduced to fit `max_seconds`."""
    for max_count in (1e12, 1e7, 1e3, 30):
        columns = draw_extreme_columns(signature, size, seed, max_count, has_optionals)
        affordable_size = int(max_seconds / signature.estimate_cost(columns))
        if 20 * affordable_size >= size:
            break
    return {name: values[: max(affordable_size, 4)] for name, values in columns.items()}
