"""The arguments at which the kernels change algorithm, so that cases fall on both sides of each."""

# test_oracle.py checks that each is still a constant in the kernels' source.
THRESHOLDS = {
    "min_mean_for_continued_fraction": 2.0,
    "max_mean_for_first_term": 1e-18,
    "max_unscaled_denominator": 1e30,
    "max_width_for_quadrature": 0.25,
    "min_shape_for_uniform_expansion": 64.0,
    "max_relative_deviance_for_uniform_expansion": 0.125,
    "min_deviance_for_far_tail": 12.0,
    "max_ratio_for_exact_series": 0.05,
    "max_ratio_for_lower_series": 1.5,
    "max_ratio_for_upper_series": 3.0,
    "max_ratio_for_profile_series": 1e-5,
}

MEANS = (
    THRESHOLDS["min_mean_for_continued_fraction"],
    THRESHOLDS["max_mean_for_first_term"],
    THRESHOLDS["max_unscaled_denominator"],
)
MEAN_RATIOS = (0.5, 1, 2)  # the deviance is a series between the outer two


def list_counts(sigma):
    """Return the counts near which a tail or a starting value changes formula at `sigma`."""
    shape = THRESHOLDS["min_shape_for_uniform_expansion"]
    return (
        shape,
        2 * shape,  # for a symmetric beta distribution, and for dof / 2
        (sigma**2 + 5) / THRESHOLDS["max_ratio_for_exact_series"],
        (sigma / THRESHOLDS["max_ratio_for_lower_series"]) ** 2,
        (sigma / THRESHOLDS["max_ratio_for_upper_series"]) ** 2,
        (sigma / THRESHOLDS["max_ratio_for_profile_series"]) ** 2,
    )


def list_deviances(shape):
    """Return the values of shape × ln(shape / x) + x − shape at which a tail changes formula."""
    return (
        THRESHOLDS["max_relative_deviance_for_uniform_expansion"] * shape,
        THRESHOLDS["min_deviance_for_far_tail"],
    )
