# On/off significances and profile limits. Here n is n_on, m is n_off and r is the ratio.
#
# Requires runtime/batch.pxi, special/beta.pxi.

cdef extern from *:
    # A background below the first is 0. Dividing by one below the second may overflow.
    const double MIN_BACKGROUND "1e-300"
    const double MIN_DIVISOR_BACKGROUND "1e-290"
    # A limit this close to the best fit, relative to the total mean, needs no iteration.
    const double NEGLIGIBLE_STEP "1e-15"


cdef void compute_li_ma_significance(Batch* batch, In n, In m, In r) noexcept nogil:
    """Li & Ma 1983, eq. 17, with the sign of the excess."""
    cdef Out z = batch.result
    cdef double shift
    for i in range(batch.size):
        shift = two_cell_shift(n[i], m[i], r[i])
        z[i] = copysign(sqrt(2 * two_cell_deviance(n[i], m[i], r[i], shift)), -shift) + 0.0


cdef void compute_li_ma_p_value(Batch* batch, In n, In m, In r) noexcept nogil:
    cdef Out p = batch.result
    compute_li_ma_significance(batch, n, m, r)
    for i in range(batch.size):
        p[i] = normal_cdf(-p[i])


cdef void compute_onoff_tails(
    Batch* batch, In n, In m, In r, Out prefactor, Tail* t
) noexcept nogil:
    """The near tail of the beta distribution of shapes n and m + 1, at r / (1 + r)."""
    cdef Lanes a, b, shift
    for i in range(batch.size):
        a[i], b[i] = maximum(n[i], 1), m[i] + 1
        shift[i] = (fma(r[i], m[i], -a[i]) + r[i]) * (1 / (1 + r[i]))
    compute_beta_prefactors(batch.size, a, b, prefactor)
    compute_near_tails_at_odds(batch.size, a, b, r, shift, t)


cdef void compute_exact_onoff_significance(Batch* batch, In n, In m, In r) noexcept nogil:
    cdef Out z = batch.result
    cdef Lanes prefactor
    cdef Tail t
    compute_onoff_tails(batch, n, m, r, prefactor, &t)
    compute_lower_tail_significances(batch.size, prefactor, &t, z)
    for i in range(batch.size):
        z[i] = select(n[i] == 0, -INFINITY, z[i])


cdef void compute_exact_onoff_p_value(Batch* batch, In n, In m, In r) noexcept nogil:
    cdef Out p = batch.result
    cdef Lanes prefactor, side
    cdef Tail t
    compute_onoff_tails(batch, n, m, r, prefactor, &t)
    fill_lanes(batch.size, side, LOWER)
    select_tail_side(batch.size, prefactor, side, &t)
    for i in range(batch.size):
        p[i] = select(n[i] == 0, 1, exp(log_tail(&t, i)))


cdef struct OnOffProfileEquation:
    # −ln L, minimised over the background, increases by `increment` from the best fit.
    # That has the source mean `source`, the on-region background `background`, and the slope
    # `best_fit_slope` in the source mean.
    RootState state
    Lanes n, m, r, increment, side, source, background, best_fit_slope


cdef inline double profiled_background_change(
    double n, double m, double r, double s, double origin, double constant
) noexcept nogil:
    """The maximum-likelihood background β at s, less `origin`.

    β is the larger root of β² + (s − (n + m) t) β − m s t, where t = r / (1 + r). `constant` is
    that quadratic's value at `origin`, over t.
    """
    cdef double t = r / (1 + r), linear = s - (n + m) * t
    cdef double root = sqrt(mad(linear, linear, 4 * m * s * t))
    linear += 2 * origin
    return select(linear > 0, -2 * constant * t, root - linear) / select(
        linear > 0, root + linear, 2
    )


cdef inline double profiled_background(double n, double m, double r, double s) noexcept nogil:
    return profiled_background_change(n, m, r, s, 0, -m * s)


cdef void evaluate_onoff_profile_equation(int size, void* equation) noexcept nogil:
    """Terms that are linear in the background's change cancel, as the best fit is stationary."""
    cdef OnOffProfileEquation* e = <OnOffProfileEquation*>equation
    cdef RootState* state = &e.state
    cdef Lanes background, change
    cdef double n, m, r, variance, step, best_fit, on, increment, slope
    for i in range(size):
        n, m, r, step = e.n[i], e.m[i], e.r[i], state.root[i] - e.source[i]
        background[i] = profiled_background(n, m, r, state.root[i])
        change[i] = profiled_background_change(
            n, m, r, state.root[i], e.background[i], step * minimum(n, r * m)
        )
    for i in range(size):
        increment = e.m[i] / e.background[i] * deviance(e.background[i], background[i], change[i])
        state.value[i] = select(e.background[i] < MIN_BACKGROUND, change[i] / e.r[i], increment)
    for i in range(size):
        n, m, r, step = e.n[i], e.m[i], e.r[i], state.root[i] - e.source[i]
        best_fit, on = e.source[i] + e.background[i], state.root[i] + background[i]
        increment = state.value[i] + mad(
            e.best_fit_slope[i], step, n / best_fit * deviance(best_fit, on, step + change[i])
        )
        # The slope is 1 − n / on, and also m / β − 1 / r. Take the one in which nothing cancels.
        slope = select(
            (fabs(change[i]) > 0.5 * fabs(step)) & (background[i] > MIN_DIVISOR_BACKGROUND),
            (e.best_fit_slope[i] * e.background[i] - change[i] / r) / background[i],
            (e.best_fit_slope[i] * best_fit + (step + change[i])) / on,
        )
        state.value[i], state.slope[i] = e.side[i] * (increment - e.increment[i]), e.side[i] * slope
        variance = select(background[i] == 0, 0, background[i] * background[i] / m)
        state.curvature_ratio[i] = 1 / ((on * on / n + variance) * slope)
        # With m near 0 the curvature jumps, so the last step must suit Newton's larger error.
        state.scale[i] = select(m < 1, 1e-3, 0.5) * minimum(fabs(step), state.root[i])


cdef void solve_onoff_profile_limit(
    Batch* batch, In n, In m, In r, int side, Out limit
) noexcept nogil:
    cdef In z = &batch.confidence.z[0]
    cdef OnOffProfileEquation e
    cdef Lanes variance
    cdef double net, pooled, step, guess
    cdef bint is_exact
    for i in range(batch.size):
        net, pooled = fma(-r[i], m[i], n[i]), (n[i] + m[i]) * (r[i] / (1 + r[i]))
        e.n[i], e.m[i], e.r[i], e.increment[i], e.side[i] = (
            n[i],
            m[i],
            r[i],
            0.5 * z[i] * z[i],
            side,
        )
        e.source[i], e.background[i] = maximum(net, 0), select(net < 0, pooled, r[i] * m[i])
        e.best_fit_slope[i] = select(net < 0, -net / (r[i] * (n[i] + m[i])), 0)
        # One over the curvature: n + r² m for an excess.
        guess = e.source[i] + e.background[i]
        variance[i] = guess * guess / n[i] + select(m[i] == 0, 0, e.background[i] ** 2 / m[i])
    if side == UPPER:
        for i in range(batch.size):
            step = variance[i] * estimate_deviance_step(
                e.best_fit_slope[i] * variance[i], variance[i], e.increment[i]
            )
            step = select(n[i] == 0, e.increment[i], step)
            guess = select(e.best_fit_slope[i] > 0, 0.5 * z[i] / e.best_fit_slope[i] * z[i], 0)
            step = select(z[i] < MIN_SQUARABLE, guess, step)  # where z² has underflowed
            is_exact = (n[i] == 0) | (step <= NEGLIGIBLE_STEP * (e.source[i] + e.background[i]))
            init_root(&e.state, i, e.source[i] + step, e.source[i], INFINITY, is_exact)
    else:
        for i in range(batch.size):
            pooled = two_cell_deviance(n[i], m[i], r[i], two_cell_shift(n[i], m[i], r[i]))
            is_exact = (e.source[i] == 0) | (pooled <= e.increment[i])
            step = z[i] * sqrt(variance[i])
            guess = maximum(e.source[i] - step, 0.25 * e.source[i] * (1 - e.increment[i] / pooled))
            guess = select(is_exact, 0, guess)
            init_root(
                &e.state, i, guess, 0, e.source[i], is_exact | (step <= NEGLIGIBLE_STEP * n[i])
            )
    find_roots(batch.size, evaluate_onoff_profile_equation, &e, sizeof(e), limit)


cdef void compute_onoff_profile_limits(Batch* batch, In n, In m, In r) noexcept nogil:
    if batch.lower:
        solve_onoff_profile_limit(batch, n, m, r, LOWER, batch.lower)
    if batch.upper:
        solve_onoff_profile_limit(batch, n, m, r, UPPER, batch.upper)


register_kernel("onoff.significance.li-ma", wrap_kernel(&compute_li_ma_significance))
register_kernel("onoff.p_value.li-ma", wrap_kernel(&compute_li_ma_p_value))
register_kernel("onoff.significance.exact", wrap_kernel(&compute_exact_onoff_significance))
register_kernel("onoff.p_value.exact", wrap_kernel(&compute_exact_onoff_p_value))
register_kernel("onoff.profile", wrap_kernel(&compute_onoff_profile_limits))
