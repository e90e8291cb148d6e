import mpmath
import numpy as np
import pytest
from scipy import optimize, special, stats

from countlimits import estimate
from countlimits.likelihood import ConvergenceError

BOTH_METHODS = pytest.mark.parametrize("method", [estimate.maximum_likelihood, estimate.moments])
EXAMPLE = [0.1, 0.3, 0.5, 0.7, 0.9]


def draw_sample(distribution, size=400):
    return distribution.rvs(size, random_state=np.random.default_rng(1))


def test_example_5_4():
    assert estimate.moments(EXAMPLE, stats.uniform, loc=0).value == pytest.approx(1, rel=1e-12)
    assert estimate.maximum_likelihood(EXAMPLE, stats.uniform, loc=0).value == pytest.approx(0.9)


@BOTH_METHODS
@pytest.mark.parametrize(("loc", "scale", "size"), [(0, 1, 2), (1e9, 1, 400), (1e-12, 1e-13, 400)])
def test_gaussian_matches_equation_5_13(method, loc, scale, size):
    x = draw_sample(stats.norm(loc, scale), size)
    result = method(x, "norm")
    assert result.loc == pytest.approx(x.mean(), abs=1e-6 * scale)
    assert result.scale == pytest.approx(x.std(), rel=1e-7, abs=0)
    errors = {"loc": x.std() / np.sqrt(size), "scale": x.std() / np.sqrt(2 * size)}
    assert result.errors == pytest.approx(errors, rel=1e-3, abs=0)


@BOTH_METHODS
def test_known_loc_matches_equation_5_3(method):
    x = draw_sample(stats.norm(1, 3))
    assert method(x, stats.norm, loc=1).value == pytest.approx(np.sqrt(np.mean((x - 1) ** 2)))


@BOTH_METHODS
@pytest.mark.parametrize("x", [[3], [3, 3, 3], [0, 1, 0, 7], [10**6, 10**6 + 500]])
def test_poisson_mean_is_sample_mean(method, x):
    result = method(x, stats.poisson)
    assert result.value == pytest.approx(np.mean(x), rel=1e-7)
    assert result.error == pytest.approx(np.sqrt(np.mean(x) / len(x)), rel=0.01)


@BOTH_METHODS
def test_integer_parameter_must_be_fixed(method):
    assert method([5, 7, 6], stats.binom, n=20).p == pytest.approx(0.3)
    with pytest.raises(ValueError, match="must be an integer"):
        method([5, 7, 6], stats.binom)


@pytest.mark.parametrize("shape", [0.2, 2.5, 1e4])
def test_gamma_matches_closed_forms(shape):
    x = draw_sample(stats.gamma(shape, scale=3))
    from_moments = estimate.moments(x, stats.gamma, loc=0)
    assert from_moments.values == pytest.approx(
        {"a": x.mean() ** 2 / x.var(), "scale": x.var() / x.mean()}
    )
    log_mean_ratio = np.log(x.mean()) - np.log(x).mean()
    root = optimize.brentq(lambda a: np.log(a) - special.digamma(a) - log_mean_ratio, 1e-3, 1e6)
    assert estimate.maximum_likelihood(x, stats.gamma, loc=0).a == pytest.approx(root, rel=1e-5)


def test_sufficient_statistics_match_maximum_likelihood():
    x = draw_sample(stats.gamma(2.5, scale=3))
    from_moments = estimate.moments(x, stats.gamma, [lambda x: x, np.log], loc=0)
    from_likelihood = estimate.maximum_likelihood(x, stats.gamma, loc=0)
    assert from_moments.values == pytest.approx(from_likelihood.values, rel=1e-6)
    assert from_moments.errors == pytest.approx(from_likelihood.errors, rel=1e-2)


def test_custom_function_of_counts():
    result = estimate.moments([0, 0, 1, 4], stats.poisson, [lambda n: n == 0])
    assert result.value == pytest.approx(np.log(2))


def test_single_function_needs_no_list():
    assert estimate.moments([1, 3], stats.expon, lambda x: x, loc=0).value == pytest.approx(2)


@BOTH_METHODS
@pytest.mark.parametrize(
    ("x", "family", "fixed", "expected", "expected_error"),
    [
        (0, "poisson", {}, 0, 0.5 / 3),
        (0, "bernoulli", {}, 0, -np.expm1(-0.5 / 3)),
        (1, "geom", {}, 1, -np.expm1(-0.5 / 3)),
        (5, "binom", {"n": 5}, 1, -np.expm1(-0.5 / 15)),
    ],
)
def test_degenerate_sample_has_profile_likelihood_error(
    method, x, family, fixed, expected, expected_error
):
    result = method([x] * 3, family, **fixed)
    assert (result.value, result.error) == pytest.approx((expected, expected_error), rel=1e-9)


def test_symmetric_family_skips_third_moment():
    x = draw_sample(stats.t(7, 3, 2), 3000)
    assert estimate.moments(x, stats.t).df == pytest.approx(4 + 6 / stats.kurtosis(x))


@pytest.mark.parametrize(
    "distribution",
    [stats.t(7, 3, 2), stats.cauchy(3e6, 2), stats.genextreme(-0.1, 3, 2), stats.expon(3, 2)],
)
def test_likelihood_is_at_least_that_of_scipy_fit(distribution):
    x = draw_sample(distribution)
    log_likelihood = estimate.maximum_likelihood(x, distribution.dist).distribution.logpdf(x).sum()
    assert log_likelihood > distribution.dist.logpdf(x, *distribution.dist.fit(x)).sum() - 1e-7


def test_masked_values_are_skipped():
    x = np.ma.masked_invalid([1, np.nan, 3])
    assert estimate.maximum_likelihood(x, stats.expon, loc=0).value == pytest.approx(2)


@BOTH_METHODS
def test_underdispersed_negative_binomial_raises(method):
    with pytest.raises(ConvergenceError):
        method([3, 4, 3, 4, 5], stats.nbinom)


def test_unbounded_likelihood_raises():
    with pytest.raises(ConvergenceError, match="maximum"):
        estimate.maximum_likelihood(draw_sample(stats.gamma(0.5), 100), stats.gamma)


@pytest.mark.parametrize(
    ("arguments", "fixed", "message"),
    [
        ((EXAMPLE, stats.norm(0, 1)), {}, "one of SciPy's families"),
        ((EXAMPLE, "gauss"), {}, "one of SciPy's families"),
        ((EXAMPLE, stats.norm), {"mu": 0}, "it has loc, scale"),
        ((EXAMPLE, stats.norm), {"loc": 0, "scale": 1}, "nothing to estimate"),
        ((EXAMPLE, stats.norm), {"loc": "a"}, "loc must be .*numbers"),
        ((EXAMPLE, stats.norm), {"loc": [0, 1]}, "loc must be one number"),
        ((EXAMPLE, stats.norm), {"scale": -1}, "scale must be"),
        ((EXAMPLE, stats.poisson), {}, "must be integers"),
        (([1, np.nan], stats.norm), {}, "masked_invalid"),
        (([2, 2], stats.norm), {}, "no scale"),
        (([2], stats.norm), {}, "can't give 2 parameters"),
    ],
)
@BOTH_METHODS
def test_invalid_input_raises(method, arguments, fixed, message):
    with pytest.raises(ValueError, match=message):
        method(*arguments, **fixed)


def test_undefined_moments_and_impossible_values_raise():
    with pytest.raises(ValueError, match="infinite"):
        estimate.moments(EXAMPLE, stats.cauchy)
    with pytest.raises(ValueError, match="one function for each of loc, scale"):
        estimate.moments(EXAMPLE, stats.norm, [abs])
    with pytest.raises(ValueError, match="impossible"):
        estimate.maximum_likelihood([-1, 2], stats.expon, loc=0)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_three_parameter_gamma_solves_score_equations(unit):
    x = stats.gamma.rvs(4, size=200, random_state=1)
    result = estimate.maximum_likelihood(x * unit, "gamma")
    a, scale, y = result.a, result.scale / unit, x - result.loc / unit
    assert (y.mean(), np.mean(1 / y)) == pytest.approx((a * scale, 1 / (a - 1) / scale), rel=1e-5)
    assert np.log(y / scale).mean() == pytest.approx(special.digamma(a), rel=1e-5)
    information = [
        [special.polygamma(1, a), np.mean(1 / y), 1 / scale],
        [np.mean(1 / y), (a - 1) * np.mean(y**-2), scale**-2],
        [1 / scale, scale**-2, a / scale**2],
    ]
    errors = np.sqrt(np.linalg.inv(information).diagonal() / 200) * [1, unit, unit]
    assert list(result.errors.values()) == pytest.approx(errors, rel=1e-2, abs=0)
    from_moments, a = estimate.moments(x * unit, "gamma"), 4 / stats.skew(x) ** 2
    assert (from_moments.a, from_moments.scale / unit) == pytest.approx((a, x.std() / np.sqrt(a)))


@BOTH_METHODS
@pytest.mark.parametrize("fixed", [{}, {"loc": -0.5}, {"scale": 0.9}])
@pytest.mark.parametrize(
    "distribution", [stats.chi2(7), stats.lognorm(0.6), stats.t(7), stats.gumbel_r()]
)
def test_estimates_are_scale_equivariant(method, distribution, fixed):
    x = draw_sample(distribution, 200)
    reference = method(x, distribution.dist, **fixed)
    for unit in (1e-200, 1e-20, 1e20, 1e200):
        result = method(
            x * unit, distribution.dist, **{name: v * unit for name, v in fixed.items()}
        )
        for name, error in reference.errors.items():
            factor = unit if name in ("loc", "scale") else 1
            assert result.values[name] / factor == pytest.approx(
                reference.values[name], abs=1e-3 * error
            )
            assert result.errors[name] / factor == pytest.approx(error, rel=1e-3)


@pytest.mark.parametrize("offset", [0, 0.1, -7.3, 1e9])
@pytest.mark.parametrize("name", ["expon", "halfnorm", "uniform"])
def test_fitted_support_includes_sample(name, offset):
    for x in offset + np.random.default_rng(3).exponential(0.7, (6, 8)):
        result, y = estimate.maximum_likelihood(x, name), x - x.min()
        assert np.isfinite(result.distribution.logpdf(x)).all()
        scale = {"expon": y.mean(), "halfnorm": np.sqrt(np.mean(y**2)), "uniform": y.max()}[name]
        assert result.values == pytest.approx({"loc": x.min(), "scale": scale}, rel=0, abs=1e-6)


def test_support_set_by_scale_includes_sample():
    for x in 1 + np.random.default_rng(3).exponential(0.7, (12, 8)):
        for name, edge in (("uniform", x.max()), ("pareto", x.min())):
            result = estimate.maximum_likelihood(x, name, loc=0.1)
            assert np.isfinite(result.distribution.logpdf(x)).all()
            assert result.scale == pytest.approx(edge - 0.1, rel=1e-9)


@BOTH_METHODS
@pytest.mark.parametrize(
    ("distribution", "fixed"),
    [
        (stats.poisson(1e8), {}),
        (stats.poisson(1e12), {}),
        (stats.binom(10**5, 4e-5), {"n": 10**5}),
        (stats.binom(10**5, 1 - 4e-5), {"n": 10**5}),
        (stats.binom(10**12, 0.2), {"n": 10**12}),
        (stats.geom(1e-5), {}),
        (stats.geom(1e-12), {}),
        (stats.nbinom(3, 1e-6), {"n": 3}),
        (stats.planck(1e-5), {}),
    ],
)
def test_large_counts_match_likelihood_peak_and_curvature(method, distribution, fixed):
    x, n, log = draw_sample(distribution, 3), fixed.get("n"), mpmath.log
    term = {
        "poisson": lambda k, mu: k * log(mu) - mu,
        "binom": lambda k, p: k * log(p) + (n - k) * log(1 - p),
        "geom": lambda k, p: log(p) + (k - 1) * log(1 - p),
        "nbinom": lambda k, p: n * log(p) + k * log(1 - p),
        "planck": lambda k, rate: log(1 - mpmath.exp(-rate)) - k * rate,
    }[distribution.dist.name]
    result = method(x + 2, distribution.dist, loc=2, **fixed)
    with mpmath.workdps(50):
        _, slope, curvature = mpmath.diffs(
            lambda v: sum(term(int(k), v) for k in x), result.value, 2
        )
    assert abs(slope) * result.error < 1e-8
    assert float(-curvature * result.error**2) == pytest.approx(1, rel=1e-8)


@pytest.mark.parametrize("count", [0, 10**5])
def test_degenerate_binomial_has_profile_likelihood_error(count):
    result = estimate.maximum_likelihood([count] * 3, "binom", n=10**5)
    assert (result.value, result.error) == pytest.approx((count / 1e5, -np.expm1(-0.5 / 3e5)))


@pytest.mark.parametrize("distribution", [stats.nbinom(3, 1e-6), stats.nbinom(300, 1e-3)])
def test_large_negative_binomial_solves_score_equation(distribution):
    x = draw_sample(distribution)

    def compute_score(n):
        return np.mean(special.digamma(x + n)) - special.digamma(n) - np.log1p(x.mean() / n)

    root = optimize.brentq(compute_score, 0.1, 1e4)
    assert estimate.maximum_likelihood(x, "nbinom").n == pytest.approx(root, rel=1e-4)


@pytest.mark.parametrize(
    ("distribution", "fixed", "search_range"),
    [
        (stats.nbinom(1e5, 0.3), {"p": 0.3}, (9e4, 11e4)),
        (stats.dlaplace(1e-5), {}, (5e-6, 2e-5)),
        (stats.boltzmann(1e-5, 200_000), {"N": 200_000}, (5e-6, 2e-5)),
    ],
)
def test_extreme_parameter_matches_grid_search(distribution, fixed, search_range):
    x, grid = draw_sample(distribution, 200), np.linspace(*search_range, 4001)
    result = estimate.maximum_likelihood(x, distribution.dist, **fixed)
    scan = distribution.dist.logpmf(x[:, None], grid, **fixed).sum(axis=0)
    assert result.value == pytest.approx(grid[scan.argmax()], abs=grid[1] - grid[0])


@pytest.mark.parametrize("shape", [1e6, 3e7, 1e8])
def test_density_noise_does_not_give_small_error(shape):
    x = stats.gamma.rvs(shape, scale=2, size=200, random_state=1)
    if shape > 1e7:
        with pytest.raises(ConvergenceError):
            estimate.maximum_likelihood(x, "gamma", loc=0)
    else:
        result = estimate.maximum_likelihood(x, "gamma", loc=0)
        assert result.errors["a"] == pytest.approx(result.a * np.sqrt(2 / 200), rel=0.05)


def test_overflow_in_search_raises(monkeypatch):
    monkeypatch.setattr("countlimits.estimate.initial_guesses._match_mean", lambda *_: [])
    with pytest.raises(ConvergenceError):
        estimate.maximum_likelihood(draw_sample(stats.nbinom(1e5, 0.3)), "nbinom", p=0.3)


@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9])
def test_custom_functions_that_lose_precision_raise(offset):
    x, powers = offset + np.array([-1, 0, 1]), [lambda x: x, lambda x: x * x]
    if offset > 1e3:
        with pytest.raises(ConvergenceError, match="subtract a constant"):
            estimate.moments(x, "norm", powers)
        x -= offset
    result = estimate.moments(x, "norm", powers)
    assert result.scale == pytest.approx(np.sqrt(2 / 3))
    assert result.errors["scale"] == pytest.approx(1 / 3, rel=1e-3)


@pytest.mark.parametrize("unit", [1e-200, 1e-20, 1e200])
def test_custom_functions_are_scale_invariant(unit):
    result = estimate.moments([0, 30, 1, 400], "poisson", lambda n: unit * n)
    assert result.value == pytest.approx(107.75)
    assert result.error == pytest.approx(np.sqrt(107.75 / 4), rel=1e-3)


def test_custom_function_may_be_zero_around_median():
    x = draw_sample(stats.geom(0.005))
    result = estimate.moments(x, "geom", lambda n: n <= 20)
    assert result.value == pytest.approx(1 - np.mean(x > 20) ** (1 / 20))


@pytest.mark.parametrize("shape", [1e6, 1e8])
def test_strongly_correlated_moments_are_accepted(shape):
    x = draw_sample(stats.gamma(shape, scale=2))
    result = estimate.moments(x, "gamma", loc=0)
    assert result.a == pytest.approx(x.mean() ** 2 / x.var())
    assert result.errors["a"] == pytest.approx(result.a * np.sqrt(2 / 400), rel=1e-3)


def test_pareto_matches_brute_force_profile_likelihood():
    x = draw_sample(stats.pareto(2.5), 300)
    result = estimate.maximum_likelihood(x, "pareto")
    b, scale = np.meshgrid(np.linspace(1.5, 5, 1401), np.linspace(0.4, 2.5, 841), sparse=True)
    # The likelihood increases with loc until the support starts at the smallest value.
    log_sums = np.log1p((x - x.min()) / scale).sum(axis=1, keepdims=True)
    log_likelihood = len(x) * np.log(b / scale) - (b + 1) * log_sums
    assert result.distribution.logpdf(x).sum() > log_likelihood.max() - 1e-9
    within_one_sigma = log_likelihood > log_likelihood.max() - 0.5
    for name, grid in {"b": b, "scale": scale, "loc": x.min() - scale}.items():
        accepted = np.broadcast_to(grid, within_one_sigma.shape)[within_one_sigma]
        longer_arm = np.abs(accepted - result.values[name]).max()
        assert result.errors[name] == pytest.approx(longer_arm, abs=0.004)


@pytest.mark.parametrize(("loc", "scale"), [(0, 3), (1e6, 1e-2)])
def test_truncated_pareto_has_the_range_of_its_sample(loc, scale):
    x = draw_sample(stats.truncpareto(1.5, 10, loc, scale), 300)
    result = estimate.maximum_likelihood(x, "truncpareto", loc=loc)
    lowest, ratio = x.min() - loc, (x.max() - loc) / (x.min() - loc)
    mean_log = np.log((x - loc) / lowest).mean()
    b = optimize.brentq(lambda b: 1 / b - np.log(ratio) / (ratio**b - 1) - mean_log, 0.1, 10)
    assert result.values == pytest.approx({"b": b, "c": ratio, "scale": lowest}, rel=1e-6)
    assert np.isfinite(result.distribution.logpdf(x)).all()
    # The profile of c, with the lower end on the smallest value.
    wider = optimize.minimize_scalar(
        lambda b: stats.truncpareto.nnlf((b, ratio + result.errors["c"], 0, lowest), x - loc),
        bounds=(0.5, 3),
    )
    assert wider.fun + result.distribution.logpdf(x).sum() == pytest.approx(0.5, abs=1e-3)


def test_truncated_exponential_propagates_the_error_of_its_scale():
    x = draw_sample(stats.truncexpon(2, scale=3))
    result = estimate.maximum_likelihood(x, "truncexpon", loc=0)
    fraction = x.mean() / x.max()
    b = optimize.brentq(lambda b: 1 / b - 1 / np.expm1(b) - fraction, 0.1, 10)
    assert result.values == pytest.approx({"b": b, "scale": x.max() / b}, rel=1e-5)
    information = len(x) * (1 / b**2 - np.exp(b) / np.expm1(b) ** 2)
    assert result.errors["b"] == pytest.approx(information**-0.5, rel=1e-3)


@pytest.mark.parametrize("distribution", [stats.bradford(2, 5, 3), stats.truncnorm(-1, 2, 5, 3)])
def test_support_with_two_free_ends_is_the_range_of_the_sample(distribution):
    x = draw_sample(distribution, 200)
    fitted = estimate.maximum_likelihood(x, distribution.dist).distribution
    assert fitted.support() == pytest.approx((x.min(), x.max()), rel=1e-12)
    assert fitted.logpdf(x).sum() > distribution.logpdf(x).sum()


def test_pareto_with_known_shape_solves_score_equation():
    x = draw_sample(stats.pareto(2.5), 100)
    result = estimate.maximum_likelihood(x, "pareto", b=2.5)
    assert result.loc + result.scale == pytest.approx(x.min())
    assert np.mean(result.scale / (x - result.loc)) == pytest.approx(2.5 / 3.5, rel=1e-5)


@pytest.mark.parametrize("fixed", [{}, {"loc": -1}])
def test_uniform_error_lowers_log_likelihood_by_one_half(fixed):
    result = estimate.maximum_likelihood(EXAMPLE, "uniform", **fixed)
    wider = stats.uniform(result.distribution.support()[0], result.scale + result.errors["scale"])
    drop = result.distribution.logpdf(EXAMPLE).sum() - wider.logpdf(EXAMPLE).sum()
    assert drop == pytest.approx(0.5)


def test_large_skellam_moments_match_closed_form():
    x = draw_sample(stats.skellam(3e6, 2e6))
    result = estimate.moments(x, "skellam")
    assert result.mu1 == pytest.approx((x.var() + x.mean()) / 2)
    variance = (2 * x.var() ** 2 + 2 * x.var() + 2 * x.mean()) / 4 / len(x)
    assert result.errors["mu1"] == pytest.approx(np.sqrt(variance), rel=1e-5)


def test_pareto_of_light_tailed_sample_raises():
    with pytest.raises(ConvergenceError, match="no maximum while loc and scale"):
        estimate.maximum_likelihood(np.linspace(1, 2, 50), stats.pareto(2).dist)


def test_large_skellam_likelihood_approaches_gaussian_limit():
    x = draw_sample(stats.skellam(1e5, 5e4), 100)
    result = estimate.maximum_likelihood(x, "skellam")
    assert result.mu1 - result.mu2 == pytest.approx(x.mean(), abs=0.1)
    assert result.mu1 + result.mu2 == pytest.approx(x.var(), rel=1e-3)
    assert result.errors["mu1"] == pytest.approx(x.var() / np.sqrt(2 * len(x)), rel=0.01)
