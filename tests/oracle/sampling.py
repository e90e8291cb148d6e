"""Random arguments, concentrated where implementations lose accuracy."""

import math
import random
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from scipy import special

from countlimits.registry import Function

from . import branch_points


class Variant(NamedTuple):
    """A class of calls to one function and method, which is sampled and reported separately."""

    name: str = ""
    weight: float = 8
    """Its relative number of cases: smaller where the oracle is slow."""
    options: Mapping[str, Any] = MappingProxyType({})
    """The options that are fixed. The others are drawn for each case."""
    max_sigma: float = 37.0
    """The highest confidence at which the error bound applies."""
    min_sigma: float = 0.0


class Context(NamedTuple):
    """What has been chosen for a case before its arguments are drawn."""

    function: Function
    method: str | None
    variant: Variant
    options: Mapping[str, Any]
    sigma: float
    """The confidence in standard deviations, approximately."""

    @property
    def short_name(self):
        return self.function.name.partition(".")[2]

    @property
    def domains(self):
        return self.function.get_domains(self.method)


class Sampler(random.Random):
    """Seeded generators for the kinds of argument that several families share."""

    def draw_one_of(self, *choices):
        """Return one of the choices as a float, after calling it if it is callable."""
        choice = self.choice(choices)
        return float(choice() if callable(choice) else choice)

    def draw_log_uniform(self, low, high):
        return min(max(10 ** self.uniform(math.log10(low), math.log10(high)), low), high)

    def draw_sign(self):
        return self.choice((-1, 1))

    def draw_near(self, value):
        """Return a number that differs from `value` by between one ulp and 10%."""
        return value * (1 + self.draw_sign() * self.draw_log_uniform(1e-16, 0.1))

    def draw_count(self, maximum=1e12, sigma=3.0):
        count = self.draw_one_of(
            lambda: self.choice((0, 0, 1, 2)),
            lambda: self.randrange(12),
            lambda: self.randrange(150),
            lambda: self.draw_log_uniform(1, 1e4),
            lambda: self.draw_log_uniform(1, maximum),
            lambda: self.draw_one_of(
                maximum, *[lambda: self.draw_log_uniform(maximum / 1e3, maximum)] * 5
            ),
            lambda: self.choice(branch_points.list_counts(sigma)) + self.randint(-2, 2),
        )
        return float(int(min(max(count, 0), maximum)))

    def draw_mean(self, count, sigma=3.0, maximum=1e12):
        """Return a Poisson mean for `count`, often near a limit at `sigma` or a branch point."""
        std, alpha = math.sqrt(count + 1), special.ndtr(-sigma)
        mean = self.draw_one_of(
            0,
            lambda: self.draw_log_uniform(*self.choice(((1e-300, 1e-12), (1e-12, 1)))),
            lambda: self.uniform(0, 2 * count + 10),
            lambda: abs(count + std * self.gauss(0, 3)),
            lambda: abs(count + std * self.uniform(-40, 40)),
            lambda: self.draw_log_uniform(count + 1, max(maximum, count + 2)),
            lambda: (count + 1) * self.draw_log_uniform(0.01, 100),
            lambda: self.draw_near(special.gammaincinv(count + 1, alpha)),
            lambda: self.draw_near(special.gammaincinv(max(count, 1), alpha)),
            lambda: self.draw_near(special.gammainccinv(count + 1, alpha)),
            lambda: self.draw_one_of(count, 2 * count, count + 1, maximum, self.randrange(40) / 2),
            *[lambda: self.draw_near(self._draw_branch_mean(count))] * 2,
        )
        return min(mean, maximum)

    def _draw_branch_mean(self, count):
        shape = max(count + self.choice((0, 0.5, 1)), 1)
        relative_deviance = self.choice(branch_points.list_deviances(shape)) / shape
        return self.draw_one_of(
            self.choice(branch_points.MEANS),
            shape * self.choice(branch_points.MEAN_RATIOS),
            lambda: -shape * special.lambertw(-math.exp(-1 - relative_deviance), 0).real,
            lambda: -shape * special.lambertw(-math.exp(-1 - relative_deviance), -1).real,
        )

    def draw_probability(self):
        """Return a number strictly between 0 and 1."""
        return self.draw_one_of(
            0.5,
            self.random,
            self.random,
            lambda: self.draw_log_uniform(1e-300, 0.1),
            lambda: self.draw_log_uniform(1e-12, 0.1),
            lambda: 1 - self.draw_log_uniform(2e-16, 0.1),
        )

    def draw_closed_probability(self):
        """Return a number from 0 to 1, which is sometimes an end of that range."""
        return self.draw_one_of(*[self.draw_probability] * 9, self.choice((0, 1, 5e-324)))

    def draw_confidence(self, min_sigma=0.0):
        """Return one of the keywords `level`, `alpha` and `sigma`, in a dict."""
        kind = self.choice(("level", "alpha", "sigma"))
        if kind == "level":
            value = self.draw_one_of(
                lambda: self.choice((0.5, 0.6827, 0.9, 0.95, 0.99, 1 - 2**-53)),
                lambda: self.uniform(0.5, 1),
                lambda: self.draw_one_of(0.9, 0.5 + self.draw_log_uniform(2e-16, 0.1)),
                lambda: 1 - self.draw_log_uniform(2e-16, 0.1),
            )
        elif kind == "alpha":
            value = self.draw_one_of(
                lambda: self.choice((0.5, 0.1, 0.05, 0.00135, 2.87e-7, 1e-300)),
                lambda: self.draw_log_uniform(1e-12, 0.5),
                lambda: self.draw_log_uniform(1e-300, 1e-12),
            )
        else:
            value = self.draw_one_of(
                lambda: self.choice((0, 1, 2, 3, 5, 37)),
                lambda: self.uniform(0, 6),
                lambda: self.uniform(0, 37),
                lambda: self.draw_one_of(
                    1, self.draw_log_uniform(1e-9, 1), self.draw_log_uniform(1e-200, 1e-9)
                ),
            )
            value = max(value, min_sigma)
        return {kind: value}

    def draw_z(self):
        """Return a signed number of standard deviations."""
        magnitude = self.draw_one_of(
            lambda: self.choice((0, 1, 5, 38.5, math.inf)),
            lambda: self.uniform(0, 6),
            lambda: self.uniform(0, 40),
            lambda: self.draw_log_uniform(1e-3, 1e4),
            lambda: self.draw_log_uniform(*self.choice(((1e-300, 1e-3), (1e4, 1e300)))),
        )
        return self.draw_sign() * magnitude
