# Gaussian limits, and the integrals behind tables A.1 to A.4.
#
# Requires runtime/batch.pxi, special/roots.pxi.

cdef extern from *:
    # Keeps the square of x / μ finite, where the left tail is 0 anyway.
    const double MAX_BELT_RATIO "1e30"
    # Below this x the lower end is negligible beside x. Below −MAX_BELT_X the left tail is.
    const double MIN_BELT_X "1e-20"
    const double MAX_BELT_X "37.0"


cdef void compute_gaussian_limits(Batch* batch, In mean, In std) noexcept nogil:
    """Bonamente eqs. 5.15 and 5.16."""
    cdef In z = &batch.confidence.z[0]
    cdef Out lower = batch.lower, upper = batch.upper
    if lower:
        for i in range(batch.size):
            lower[i] = fma(-z[i], std[i], mean[i])
    if upper:
        for i in range(batch.size):
            upper[i] = fma(z[i], std[i], mean[i])


cdef struct BeltEquation:
    # Feldman & Cousins 1998, section IV B, in units of the standard deviation. When the accepted
    # range reaches below 0, it runs from μ − left to μ + right, where left = (μ² + right²) / 2μ.
    # The tails beyond it have the probability exp(−`neg_log_p`) / 2.
    RootState state
    Lanes x, neg_log_p


cdef struct HalfWidth:
    # A half-width of the accepted range, and its first two derivatives in the root.
    double length, slope, curvature


cdef inline void evaluate_belt_equation(
    BeltEquation* e, int i, double sign, HalfWidth left, HalfWidth right
) noexcept nogil:
    """`sign` is 1 where the range widens as the root grows."""
    cdef double right_neg_log_p = neg_log_erfc(right.length)
    cdef double odds = exp(right_neg_log_p - neg_log_erfc(left.length))
    cdef double left_density = normal_hazard(left.length) * odds / (1 + odds)
    cdef double right_density = normal_hazard(right.length) / (1 + odds)
    cdef double slope = left_density * left.slope + right_density * right.slope
    cdef double curvature = (
        left_density * (left.curvature - left.length * left.slope * left.slope)
        + right_density * (right.curvature - right.length * right.slope * right.slope)
    )
    e.state.value[i] = sign * (right_neg_log_p - log1p(odds) - e.neg_log_p[i])
    e.state.slope[i], e.state.curvature_ratio[i] = sign * slope, curvature / slope + slope


cdef void evaluate_upper_belt_equation(int size, void* equation) noexcept nogil:
    """x < 0 is the range's left end. The root is `right`."""
    cdef BeltEquation* e = <BeltEquation*>equation
    cdef double right, left, ratio
    for i in range(size):
        right = e.state.root[i]
        left = maximum(sqrt(e.x[i] * e.x[i] + right * right), MIN_SQUARABLE)
        ratio = right / left
        evaluate_belt_equation(
            e, i, 1, HalfWidth(left, ratio, (1 - ratio * ratio) / left), HalfWidth(right, 1, 0)
        )
        e.state.scale[i] = 0.25 * minimum(right, 1)


cdef void evaluate_lower_belt_equation(int size, void* equation) noexcept nogil:
    """x > 0 is the range's right end. The root is μ."""
    cdef BeltEquation* e = <BeltEquation*>equation
    cdef double mu, x, ratio, left
    for i in range(size):
        x, mu = e.x[i], e.state.root[i]
        ratio = minimum(x / mu, MAX_BELT_RATIO)
        left = mu - x + 0.5 * x * ratio
        evaluate_belt_equation(
            e,
            i,
            -1,
            HalfWidth(left, 1 - 0.5 * ratio * ratio, ratio * ratio / mu),
            HalfWidth(x - mu, -1, 0),
        )
        e.state.scale[i] = 0.01 * minimum(mu, 1)


cdef void compute_gaussian_feldman_cousins(Batch* batch, In mean, In std) noexcept nogil:
    cdef In z = &batch.confidence.z[0]
    cdef Out lower = batch.lower, upper = batch.upper
    cdef BeltEquation e
    cdef Lanes x, neg_log_p, one_sided, root
    cdef double low, high, left
    compute_gaussian_limits(batch, mean, std)
    for i in range(batch.size):
        x[i] = clip(mean[i] / std[i], -MAX_SQUARABLE, MAX_SQUARABLE)
        neg_log_p[i] = maximum(-log(4 * batch.confidence.alpha[i]), 0)
    invert_neg_log_erfc(batch.size, neg_log_p, batch.confidence.alpha, one_sided)
    if lower:
        for i in range(batch.size):
            e.x[i], e.neg_log_p[i] = x[i], neg_log_p[i]
            low, high = maximum(x[i] - z[i], 0), maximum(x[i] - one_sided[i], 0)
            high = select(x[i] < MIN_BELT_X, low, high)  # at 50%, where the root is below x²
            init_root(
                &e.state, i, 0.5 * (low + high), low, high, (high == low) | (x[i] >= 2 * z[i])
            )
        find_roots(batch.size, evaluate_lower_belt_equation, &e, sizeof(e), root)
        for i in range(batch.size):
            lower[i] = select(x[i] >= 2 * z[i], lower[i], root[i] * std[i])
    if upper:
        for i in range(batch.size):
            e.x[i], e.neg_log_p[i] = x[i], neg_log_p[i]
            high = mad(z[i] - one_sided[i], exp(-0.5 * x[i] * x[i]), one_sided[i])
            init_root(&e.state, i, high, one_sided[i], z[i], (x[i] >= 0) | (x[i] < -MAX_BELT_X))
        find_roots(batch.size, evaluate_upper_belt_equation, &e, sizeof(e), root)
        for i in range(batch.size):
            left = sqrt(x[i] * x[i] + root[i] * root[i])
            upper[i] = select(x[i] >= 0, upper[i], std[i] * (root[i] * root[i] / (left - x[i])))


cdef void compute_z_at_fraction(Batch* batch, In fraction) noexcept nogil:
    cdef Out z = batch.result
    for i in range(batch.size):
        z[i] = sqrt(0.0 - 2 * log(fraction[i]))


cdef void compute_central_probability(Batch* batch, In z) noexcept nogil:
    cdef Out probability = batch.result
    for i in range(batch.size):
        probability[i] = 0.0 - expm1(-neg_log_erfc(fabs(z[i])))


cdef void compute_probability_from_mean(Batch* batch, In z) noexcept nogil:
    compute_central_probability(batch, z)
    for i in range(batch.size):
        batch.result[i] *= 0.5


cdef void compute_normal_cdf(Batch* batch, In z) noexcept nogil:
    cdef Out probability = batch.result
    for i in range(batch.size):
        probability[i] = normal_cdf(z[i])


register_kernel("gaussian.classical", wrap_kernel(&compute_gaussian_limits), 1 << 27)
register_kernel("gaussian.feldman-cousins", wrap_kernel(&compute_gaussian_feldman_cousins))
register_kernel("gaussian.z_at_fraction", wrap_kernel(&compute_z_at_fraction))
register_kernel("gaussian.within", wrap_kernel(&compute_central_probability))
register_kernel("gaussian.below", wrap_kernel(&compute_normal_cdf))
register_kernel("gaussian.from_mean", wrap_kernel(&compute_probability_from_mean))
