"""The calls that are compared with the oracle, and their seeded generators."""

from typing import NamedTuple

from scipy import special

from countlimits.registry import FUNCTIONS
from tests.contracts.calls import Signature
from tests.oracle import compute_exact, load_family_oracle
from tests.oracle.numerics import mp, mpf
from tests.oracle.sampling import Context, Sampler, Variant

_MAX_DRAW_ATTEMPTS = 100
_MAX_SECONDS_FOR_LONG_ARRAY = 1e-3  # for each element


class Case:
    """One scalar call to a function of the registry."""

    def __init__(self, name, keywords, outputs=None):
        self.name, self.keywords = name, keywords
        self.outputs = outputs or FUNCTIONS[name].outputs
        self.oracle = load_family_oracle(name.partition(".")[0])

    def __str__(self):
        """Return the call as Python source."""
        return f"{self.name}({format_keywords(self.keywords)})"

    @property
    def numeric_names(self):
        """The keywords that broadcast."""
        return [name for name, value in self.keywords.items() if type(value) is float]

    @property
    def tabulates_counts(self):
        """Whether a long array of its first argument is a separate, inexpensive code path."""
        if self.name not in FUNCTIONS:
            return "n_obs" in self.keywords
        is_count = FUNCTIONS[self.name].arguments[0].domain.integer
        return is_count and self.estimate_cost() < _MAX_SECONDS_FOR_LONG_ARRAY

    @property
    def arguments(self):
        """The value of each numeric argument, defaults included."""
        return {
            argument.name: self.keywords.get(argument.name, argument.default)
            for argument in FUNCTIONS[self.name].arguments
        }

    def estimate_cost(self):
        """Return the registry's estimate of the seconds that the call takes, or 0."""
        if self.name not in FUNCTIONS:
            return 0.0
        return FUNCTIONS[self.name].estimate_cost(self.keywords.get("method"), self.arguments)

    def evaluate(self, **overrides):
        """Return the package's outputs as a tuple."""
        result = FUNCTIONS[self.name].resolve()(**self.keywords | overrides)
        return tuple(result) if len(self.outputs) > 1 else (result,)

    def compute_expected(self, actual=None):
        """Return the oracle's outputs. A step function at a tie may have either value."""
        exact = compute_exact(self.name, actual, **self.keywords)
        if not (actual and hasattr(self.oracle, "compute_tie_width")):
            return exact
        width = self.oracle.compute_tie_width(self.outputs[0], self.keywords)
        if not width or self.compute_error_ratio(self.outputs[0], *actual, *exact) <= 1:
            return exact
        ties = [compute_exact(self.name, tie_offset=x, **self.keywords)[0] for x in (-width, width)]
        if ties[0] != ties[1] and min(ties) <= actual[0] <= max(ties):
            return actual
        return (min(*exact, *ties, key=lambda value: abs(value - actual[0])),)

    def compute_bound(self, output, exact):
        return self.oracle.compute_bound(output, exact, self.keywords)

    def compute_error_ratio(self, output, actual, exact):
        """Return the error divided by its bound, so that more than 1 is a failure."""
        if actual == exact or (actual == float(exact) and mp.isinf(actual)):
            return 0.0
        if not (mp.isfinite(actual) and mp.isfinite(exact)):
            return float("inf")
        return float(abs(mpf(actual) - exact) / self.compute_bound(output, mpf(exact)))


def format_keywords(keywords):
    text = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
    return text.replace("inf", "math.inf")


class Target(NamedTuple):
    """A function of the registry, with one of its methods and one variant."""

    name: str
    method: str | None = None
    variant: Variant = Variant()

    def __str__(self):
        return f"{self.name}[{self.label}]" if self.label else self.name

    @property
    def label(self):
        return ", ".join(filter(None, (self.method, self.variant.name)))

    def draw_case(self, seed, index):
        """Return a case that depends only on the target, `seed` and `index`."""
        sampler, function = Sampler(f"{self} {seed} {index}"), FUNCTIONS[self.name]
        options = {name: sampler.choice(choices) for name, choices in function.options.items()}
        options |= self.variant.options
        confidence, sigma = self._draw_confidence(sampler) if function.sides else ({}, 3.0)
        context = Context(function, self.method, self.variant, options, sigma)
        signature = Signature(self.name, self.method, tuple(options.items()))
        for _ in range(_MAX_DRAW_ATTEMPTS):
            arguments = load_family_oracle(function.family_name).draw_arguments(sampler, context)
            if not signature.find_violations(arguments):
                return Case(self.name, arguments | confidence | signature.choices)
        raise ValueError(
            f"The cases drawn for {self} all violate a constraint, as {arguments} does."
        )

    def _draw_confidence(self, sampler):
        """Return a confidence keyword within the variant's range, and its value as σ."""
        function = FUNCTIONS[self.name]
        while True:
            confidence = sampler.draw_confidence(function.get_domains(self.method)["sigma"].low)
            ((kind, value),) = confidence.items()
            alpha = 1 - value if kind == "level" else value
            sides = function.get_sides(self.method)
            sigma = value if kind == "sigma" else float(-special.ndtri(alpha / sides))
            if self.variant.min_sigma <= sigma and min(sigma, 37) <= self.variant.max_sigma:
                return confidence, sigma


def list_targets(function):
    """Return a target for each method of a function, and each variant that its oracle declares."""
    oracle = load_family_oracle(function.family_name)
    list_variants = getattr(oracle, "list_variants", lambda function, method: [Variant()])
    return [
        Target(function.name, method, variant)
        for method in function.methods or [None]
        for variant in list_variants(function, method)
    ]
