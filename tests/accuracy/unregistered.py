"""Cases for the two parts of `poisson` that are not elementwise functions of the registry."""

import math

from countlimits import poisson
from tests.oracle import bounds, branch_points
from tests.oracle.confidence import convert_confidence
from tests.oracle.distributions import gamma_quantile
from tests.oracle.known_background import Posterior
from tests.oracle.numerics import mp, mpf
from tests.oracle.sampling import Sampler, Variant

from .cases import Case, Target, format_keywords

_SUM_ROUNDING_TOLERANCE = 1e-5  # as documented for weighted_interval


class PosteriorCase(Case):
    """One attribute or method of `poisson.posterior`. A method's argument is the keyword `x`."""

    def __init__(self, member, keywords):
        super().__init__("poisson.posterior", keywords, (member,))

    def __str__(self):
        keywords = dict(self.keywords)
        call = f"({keywords.pop('x')!r})" if "x" in keywords else ""
        return f"{self.name}({format_keywords(keywords)}).{self.outputs[0]}{call}"

    def evaluate(self, **overrides):
        return self._evaluate_member(poisson.posterior, **self.keywords | overrides)

    def compute_expected(self, actual=None):
        return self._evaluate_member(Posterior, **self.keywords)

    def _evaluate_member(self, create_posterior, x=None, **keywords):
        member = getattr(create_posterior(**keywords), self.outputs[0])
        return (member if x is None else member(x),)

    def compute_bound(self, output, exact):
        if output in ("pdf", "cdf"):
            return bounds.compute_relative_bound(exact)
        return bounds.compute_limit_bound(exact, self.keywords["background"])


class PosteriorTarget(Target):
    def draw_case(self, seed, index):
        sampler = Sampler(f"{self} {seed} {index}")
        member = sampler.choice(("mean", "mode", "pdf", "cdf", "cdf", "quantile", "quantile"))
        n = sampler.draw_count()
        b = sampler.draw_mean(n)
        keywords = {"n_obs": n, "background": b, "prior": self.method}
        if member == "quantile":
            keywords["x"] = sampler.draw_probability()
        elif member in ("pdf", "cdf"):
            width = min(math.sqrt(n + 1), b / (b - n) if b > n else math.inf)
            typical = abs(max(n - b, 0) + width * sampler.gauss(0, sampler.choice((1, 3, 15))))
            threshold = branch_points.THRESHOLDS["max_width_for_quadrature"]
            branch = sampler.draw_near(threshold * b / (abs(n - b) + math.sqrt(n + 1) + 1))
            tiny = sampler.draw_log_uniform(1e-30, 1)
            keywords["x"] = sampler.draw_one_of(typical, typical, branch, tiny)
        return PosteriorCase(member, keywords)


class WeightedIntervalCase(Case):
    def __init__(self, keywords):
        super().__init__("poisson.weighted_interval", keywords, ("lower", "upper"))

    def evaluate(self, **overrides):
        return tuple(poisson.weighted_interval(**self.keywords | overrides))

    def compute_expected(self, actual=None):
        return self._compute_interval(**self.keywords)

    @staticmethod
    def _compute_interval(sum_w, sum_w2, empty_scale, **keywords):
        """Garwood's interval for the effective count, scaled back (Bohm & Zech 2014).

        Sums that prove a negative weight get the Gaussian interval.
        """
        confidence = convert_confidence(2, **keywords)
        if math.sqrt(sum_w2) * (1 - _SUM_ROUNDING_TOLERANCE) > sum_w:
            half_width = confidence.sigma * mp.sqrt(sum_w2)
            return sum_w - half_width, sum_w + half_width
        scale = mpf(sum_w2) / sum_w if sum_w else mpf(empty_scale)
        return (
            scale * gamma_quantile(sum_w / scale, confidence.one_sided.swap()),
            scale * gamma_quantile(sum_w / scale + 1, confidence.one_sided),
        )

    def compute_bound(self, output, exact):
        sum_w, sum_w2 = self.keywords["sum_w"], self.keywords["sum_w2"]
        return bounds.compute_limit_bound(exact, sum_w if math.sqrt(sum_w2) > sum_w else 0)


class WeightedIntervalTarget(Target):
    def draw_case(self, seed, index):
        sampler = Sampler(f"{self} {seed} {index}")
        draw = sampler.draw_log_uniform
        scale = sampler.draw_one_of(1, draw(1e-3, 1e3), draw(1e-50, 1e50))
        n = sampler.draw_one_of(sampler.draw_count, draw(1, 1e4), draw(0.01, 30), -draw(0.01, 30))
        sums = {"sum_w": n * scale, "sum_w2": abs(n) * scale * scale, "empty_scale": scale}
        return WeightedIntervalCase(sums | sampler.draw_confidence())


UNREGISTERED_TARGETS = (
    PosteriorTarget("poisson.posterior", "flat", Variant(weight=20)),
    PosteriorTarget("poisson.posterior", "jeffreys", Variant(weight=20)),
    WeightedIntervalTarget("poisson.weighted_interval", None, Variant(weight=20)),
)
