# The Poisson term in deviance form (Loader 2000), and the normal tail with its inverse.
#
# The gamma density f of shape a obeys x f(x) = gamma_prefactor(a) × exp(−deviance(a, x)), in which
# nothing large cancels. The normal tail is represented by −ln erfc(z / √2), which is minus the log
# of the two-sided p-value. That is accurate at both ends, and never underflows.
#
# Requires simd/elementary.pxi.

cdef extern from *:
    # From here up, hazard − z cancels, and 1 / z replaces it.
    const double ASYMPTOTIC_HAZARD_MIN_Z "1e4"
    # Φ(−z) is 0 in double precision from here up.
    const double UNDERFLOW_Z "40.0"
    # Keeps an infinite z from giving ∞ / ∞ in mills_excess.
    const double MAX_MILLS_Z "1e300"
    const double SQRT_TWO_OVER_PI "0.7978845608028654"


cdef inline double deviance(double a, double x, double difference) noexcept nogil:
    """a ln(a / x) + x − a, given `difference`, x − a."""
    cdef LogRatio ln = log_ratio(x, a, difference)
    cdef bint is_near = 3 * fabs(difference) < x + a
    cdef double value = mad(
        -a, select(is_near, ln.remainder, ln.value), select(is_near, difference * ln.s, difference)
    )
    return select(a == 0, x, value)


cdef inline double deviance_increment(double a, double x, double step) noexcept nogil:
    """deviance(a, x + step) − deviance(a, x), for x ≥ a, as a sum of two positive terms."""
    return mad(step, (x - a) / x, a / x * deviance(x, x + step, step))


cdef inline double gamma_prefactor(double a) noexcept nogil:
    """a^a e^−a / Γ(a), for a ≥ 1."""
    return 0.5 * SQRT_TWO_OVER_PI * sqrt(a) * stirling_fit((a - 4) / (a + 2))


cdef void compute_gamma_prefactors(int size, In a, Out prefactor) noexcept nogil:
    """gamma_prefactor for any a > 0."""
    cdef Flag any_small = 0
    for i in range(size):
        prefactor[i] = gamma_prefactor(select(a[i] < 1, a[i] + 1, a[i]))
        any_small |= a[i] < 1
    if any_small:
        for i in range(size):
            prefactor[i] *= select(
                a[i] < 1, exp(1 + (a[i] + 1) * log_ratio(a[i], a[i] + 1, -1).value), 1
            )


cdef inline double poisson_pmf(double n, double mean, double difference) noexcept nogil:
    """P(N = n), given `difference`, mean − n."""
    return select(n == 0, 1, gamma_prefactor(maximum(n, 1)) / n) * exp(
        -deviance(n, mean, difference)
    )


cdef inline double mills_excess(double z) noexcept nogil:
    """exp(−z²/2) / erfc(z/√2) − 1, for finite z ≥ 0."""
    return z * mills_fit((z - 4) / (z + 4))


cdef inline double normal_hazard(double z) noexcept nogil:
    """The normal density over its upper tail, which is the slope of neg_log_erfc."""
    return SQRT_TWO_OVER_PI * (1 + mills_excess(z))


cdef inline double neg_log_erfc(double z) noexcept nogil:
    """−ln erfc(z / √2), for z ≥ 0."""
    return mad(0.5 * z, z, log1p(mills_excess(minimum(z, MAX_MILLS_Z))))


cdef inline double estimate_z(double neg_log_p) noexcept nogil:
    """The inverse of neg_log_erfc to six digits."""
    cdef double square = 1 / sqrt(1 + neg_log_p)
    return neg_log_p * square * neg_log_erfc_inverse_fit(sqrt(square))


cdef void invert_neg_log_erfc(int size, In neg_log_p, In sign, Out z) noexcept nogil:
    """The inverse of neg_log_erfc, with the given sign: one Halley step from estimate_z."""
    cdef Lanes estimate, excess
    cdef double hazard, step, curvature_ratio, exact
    for i in range(size):
        estimate[i] = estimate_z(maximum(neg_log_p[i], 0))
    for i in range(size):
        excess[i] = mills_excess(estimate[i])
    for i in range(size):
        z[i] = mad(0.5 * estimate[i], estimate[i], -maximum(neg_log_p[i], 0)) + log1p(excess[i])
    for i in range(size):
        hazard = SQRT_TWO_OVER_PI * (1 + excess[i])
        curvature_ratio = select(
            estimate[i] < ASYMPTOTIC_HAZARD_MIN_Z, hazard - estimate[i], 1 / estimate[i]
        )
        step = z[i] / (hazard - 0.5 * z[i] * curvature_ratio)
        exact = select(neg_log_p[i] == INFINITY, INFINITY, estimate[i] - step)
        z[i] = copysign(exact, sign[i]) + 0.0  # the sum turns −0 into 0


cdef inline double normal_sf(double z) noexcept nogil:
    """Φ(−z) for z ≥ 0, compensating for the rounding of z²."""
    z = minimum(z, UNDERFLOW_Z)
    cdef double square = z * z
    return exp(-0.5 * square) * ((0.5 - 0.25 * fma(z, z, -square)) / (1 + mills_excess(z)))


cdef inline double normal_cdf(double z) noexcept nogil:
    """Φ(z)."""
    cdef double tail = normal_sf(fabs(z))
    return select(z < 0, tail, 1 - tail)
