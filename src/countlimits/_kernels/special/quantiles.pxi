# Quantiles of the gamma distribution, complete or truncated below b. Most limits are one of these.
#
# Requires special/tails.pxi, special/roots.pxi.

cdef extern from *:
    # The Cornish–Fisher series is exact to rounding while (z² + 5) / a is below this, and a good
    # guess while z / √a is less than these below and above 0.
    const double SERIES_EXACT_THRESHOLD "0.05"
    const double SERIES_MAX_Z_BELOW "1.5"
    const double SERIES_MAX_Z_ABOVE "3.0"
    # Below this x, the lower tail's first term is all of it.
    const double FIRST_TERM_MAX_X "1e-18"
    # Past this deviance at b, tails are compared through deviance_increment.
    const double FAR_TAIL_DEVIANCE "12.0"


cdef struct TailEquation:
    # ln tail(b + s) = target, less the deviance at b in the lanes where `in_far_tail` is set.
    RootState state
    Lanes a, prefactor, b, side, target, in_far_tail


cdef void compute_offset_tails(int size, TailEquation* e, Tail* t) noexcept nogil:
    """The tails at the current root, less the deviance at b where `in_far_tail` is set."""
    cdef Flag in_far_tail = 0
    compute_gamma_tails(size, e.a, e.prefactor, e.b, e.state.root, e.side, t)
    for i in range(size):
        in_far_tail |= e.in_far_tail[i] != 0
    if in_far_tail:
        for i in range(size):
            t.exponent[i] = select(
                e.in_far_tail[i] != 0,
                deviance_increment(e.a[i], e.b[i], e.state.root[i]),
                t.exponent[i],
            )


cdef void evaluate_tail_equation(int size, void* equation) noexcept nogil:
    cdef TailEquation* e = <TailEquation*>equation
    cdef RootState* state = &e.state
    cdef Tail t
    cdef double x, inverse_x
    compute_offset_tails(size, e, &t)
    for i in range(size):
        x = e.b[i] + state.root[i]
        inverse_x = 1 / x
        state.value[i] = e.side[i] * (e.target[i] - log_tail(&t, i))
        state.slope[i] = t.hazard[i] * inverse_x
        state.curvature_ratio[i] = (e.side[i] * t.hazard[i] + (e.a[i] - 1 - x)) * inverse_x
        state.scale[i] = minimum(state.root[i], x / (1 + 2.5 * e.prefactor[i]))  # about √a


cdef inline double estimate_deviance_step(
    double slope, double curvature, double increment
) noexcept nogil:
    """The r at which `slope` r + `curvature` (r − ln(1 + r)) = `increment` (Padé form)."""
    cdef double square = curvature + slope * (4.0 / 3), linear = slope - increment * (2.0 / 3)
    cdef double root = sqrt(mad(linear, linear, 2 * increment * square))
    return select(linear > 0, 2 * increment, root - linear) / select(
        linear > 0, root + linear, square
    )


cdef inline double estimate_small_quantile(double a, double x) noexcept nogil:
    """The lower tail's quantile, from the x at which its first term alone has that size."""
    cdef double r = x / (a + 1)
    return x * (1 + r * (1 + r * (1.5 * a + 2.5) / (a + 2)))


cdef bint estimate_central_quantiles(int size, In a, In z, Out offset, Out exact) noexcept nogil:
    """Cornish and Fisher's quantile at the signed z, less a. Return whether all are exact."""
    cdef Flag any_inexact = 0
    cdef double width
    for i in range(size):
        width = 1 / sqrt(a[i])
        offset[i] = cornish_fisher(a[i], z[i] * width, minimum(width * width, 1))
        exact[i] = select(z[i] * z[i] + 5 < SERIES_EXACT_THRESHOLD * a[i], 1, 0)
        any_inexact |= exact[i] == 0
    return not any_inexact


cdef void estimate_tail_quantiles(
    int size, In a, In prefactor, In z, In log_p, Out x, Out exact
) noexcept nogil:
    """Replace the series' guess x where it is poor. log_p is the log of the tail on z's side."""
    cdef Lanes region
    cdef Flag any_lower = 0, any_upper = 0
    cdef double first, scaled_z_squared
    for i in range(size):
        scaled_z_squared = z[i] * fabs(z[i]) / a[i]
        region[i] = select(
            (scaled_z_squared < -SERIES_MAX_Z_BELOW * SERIES_MAX_Z_BELOW)
            | ((a[i] < 1) & (z[i] <= 0)),
            LOWER,
            select(scaled_z_squared > SERIES_MAX_Z_ABOVE * SERIES_MAX_Z_ABOVE, UPPER, 0),
        )
        any_lower |= region[i] < 0
        any_upper |= region[i] > 0
    if any_lower:
        for i in range(size):
            first = a[i] * exp((log_p[i] + log(a[i] / prefactor[i])) / a[i] - 1)
            x[i] = select(region[i] < 0, estimate_small_quantile(a[i], first), x[i])
            exact[i] = select((region[i] < 0) & (first < FIRST_TERM_MAX_X), 1, exact[i])
    if any_upper:
        for i in range(size):
            first = 0.5 * z[i] * z[i] / a[i]
            first = a[i] * (1 + first + log(1 + first + sqrt(2 * first))) - 0.5
            x[i] = select(region[i] > 0, first, x[i])


cdef void estimate_gamma_quantiles(int size, In a, int side, In z, In log_p, Out x) noexcept nogil:
    """Where the tail on that side is about p, whose one-sided significance is z."""
    cdef Lanes signed_z, prefactor, exact
    for i in range(size):
        signed_z[i] = side * z[i]
    estimate_central_quantiles(size, a, signed_z, x, exact)
    for i in range(size):
        x[i] += a[i]
    compute_gamma_prefactors(size, a, prefactor)
    estimate_tail_quantiles(size, a, prefactor, signed_z, log_p, x, exact)


cdef void solve_gamma_quantiles(int size, In a, In z, In log_p, In b, Out result) noexcept nogil:
    """x − b, for the x whose tail is p ≤ 1/2. The tail's side and significance are those of z."""
    cdef TailEquation e
    cdef Lanes offset, exact, x
    if not estimate_central_quantiles(size, a, z, offset, exact):
        compute_gamma_prefactors(size, a, e.prefactor)
        for i in range(size):
            e.a[i], e.b[i], e.in_far_tail[i] = a[i], 0, 0
            e.side[i], e.target[i] = select(z[i] > 0, UPPER, LOWER), log_p[i]
            init_root(&e.state, i, a[i] + offset[i], 0, INFINITY, exact[i] != 0)
        estimate_tail_quantiles(size, a, e.prefactor, z, log_p, e.state.root, e.state.converged)
        find_roots(size, evaluate_tail_equation, &e, sizeof(e), x)
        for i in range(size):
            result[i] = select(exact[i] != 0, (a[i] - b[i]) + offset[i], x[i] - b[i])
    else:
        for i in range(size):
            result[i] = (a[i] - b[i]) + offset[i]


cdef void select_smaller_tails(int size, In log_upper, Out z, Out log_p) noexcept nogil:
    """The z and log_p of solve_gamma_quantiles, for an upper tail of any size."""
    cdef Lanes side, increment
    cdef Flag any_large = 0
    for i in range(size):
        side[i], log_p[i] = select(log_upper[i] > -LN2, LOWER, UPPER), log_upper[i]
        any_large |= side[i] < 0
    if any_large:
        for i in range(size):
            log_p[i] = select(side[i] < 0, log(-expm1(log_upper[i])), log_p[i])
    for i in range(size):
        increment[i] = -log_p[i] - LN2
    invert_neg_log_erfc(size, increment, side, z)


cdef void solve_upper_quantiles(int size, In a, In log_upper, In b, Out result) noexcept nogil:
    """x − b, for the x whose upper tail has any given size."""
    cdef Lanes z, log_p
    select_smaller_tails(size, log_upper, z, log_p)
    solve_gamma_quantiles(size, a, z, log_p, b, result)
