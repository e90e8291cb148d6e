# The posterior of the source mean s is a gamma distribution in b + s, truncated below b. Its shape
# is n + 1 for the flat prior and n + 1/2 for Jeffreys's. CLs shares the flat prior's upper limit.
#
# Requires methods/poisson.pxi.

cdef extern from *:
    # Near underflow, the guess is the root.
    const double MIN_SOLVED_MASS "1e-307"
    # The posterior's tail has underflowed long before this s, and its deviance is still finite.
    const double MAX_POSTERIOR_POINT "1e100"
    # While the density changes by less than about this over [b, b + s], the mass there comes from
    # its Taylor series, since the difference of two tails would lose digits.
    const double TAYLOR_MAX_CHANGE "0.25"

cdef enum:
    TAYLOR_TERM_COUNT = 24


cdef struct TaylorEquation:
    # The integral of f(b + t) / f(b) from t = 0 to s equals `mass`.
    RootState state
    Lanes a, b, mass


cdef inline bint uses_taylor_series(double a, double b, double s) noexcept nogil:
    return s * (fabs(a - 1 - b) + sqrt(a) + 1) < TAYLOR_MAX_CHANGE * b


cdef void evaluate_taylor_equation(int size, void* equation) noexcept nogil:
    """The Taylor terms follow from (b + t) f′ = (a − 1 − b − t) f."""
    cdef TaylorEquation* e = <TaylorEquation*>equation
    cdef RootState* state = &e.state
    cdef Lanes r, term, previous_term
    cdef double next_term, inverse_k, inverse_next_k
    for i in range(size):
        r[i], term[i], previous_term[i], state.value[i], state.slope[i] = (
            state.root[i] / e.b[i],
            1,
            0,
            1,
            1,
        )
    for k in range(1, TAYLOR_TERM_COUNT):
        inverse_k, inverse_next_k = 1.0 / k, 1.0 / (k + 1)
        for i in range(size):
            next_term = (
                ((e.a[i] - e.b[i] - k) * term[i] - state.root[i] * previous_term[i])
                * r[i]
                * inverse_k
            )
            term[i], previous_term[i] = next_term, term[i]
            state.slope[i] += next_term
            state.value[i] = mad(next_term, inverse_next_k, state.value[i])
    for i in range(size):
        state.value[i] = mad(state.value[i], state.root[i], -e.mass[i])
        state.curvature_ratio[i] = (e.a[i] - 1 - e.b[i] - state.root[i]) / (e.b[i] + state.root[i])
        state.scale[i] = state.root[i]


cdef void init_truncated_tail(int size, In a, In b, TailEquation* e, Tail* t) noexcept nogil:
    """Set t to the upper tail at b, and e to the equation whose root is s = 0."""
    compute_gamma_prefactors(size, a, e.prefactor)
    for i in range(size):
        e.a[i], e.b[i], e.side[i], e.state.root[i] = a[i], b[i], UPPER, 0
    compute_gamma_tails(size, a, e.prefactor, b, e.state.root, e.side, t)
    for i in range(size):
        e.in_far_tail[i] = select(t.exponent[i] > FAR_TAIL_DEVIANCE, 1, 0)
        e.target[i] = select(e.in_far_tail[i] != 0, t.log_factor[i], log_tail(t, i))


cdef void solve_taylor_quantiles(
    int size, In a, In b, In log_above, Tail* t, RootState* state
) noexcept nogil:
    """Solve the lanes whose quantile is so close to 0 that the density hardly changes."""
    cdef TaylorEquation e
    cdef Lanes root, uses_taylor
    cdef Flag any_taylor = 0
    for i in range(size):
        e.a[i], e.b[i], e.mass[i] = a[i], b[i], -expm1(log_above[i]) * (b[i] / t.hazard[i])
        uses_taylor[i] = select(uses_taylor_series(a[i], b[i], e.mass[i]), 1, 0)
        init_root(
            &e.state,
            i,
            e.mass[i],
            0,
            INFINITY,
            (uses_taylor[i] == 0) | (e.mass[i] < MIN_SOLVED_MASS),
        )
        any_taylor |= uses_taylor[i] != 0
    if any_taylor:
        find_roots(size, evaluate_taylor_equation, &e, sizeof(e), root)
        for i in range(size):
            state.root[i] = select(uses_taylor[i] != 0, root[i], state.root[i])
            state.converged[i] = select(uses_taylor[i] != 0, 1, state.converged[i])


cdef void solve_posterior_quantiles(int size, In a, In b, In log_above, Out s) noexcept nogil:
    """The s at which Q(a, b + s) / Q(a, b) = exp(log_above) (Bonamente eq. 5.29)."""
    cdef TailEquation e
    cdef Tail t
    cdef Lanes log_upper, z, log_p, offset, exact, x
    cdef double guess, tail_guess
    cdef bint in_far_tail, far
    cdef Flag any_near_zero = 0
    init_truncated_tail(size, a, b, &e, &t)
    for i in range(size):
        log_upper[i] = log_tail(&t, i) + log_above[i]
    select_smaller_tails(size, log_upper, z, log_p)
    estimate_central_quantiles(size, a, z, offset, exact)
    for i in range(size):
        x[i] = a[i] + offset[i]
    estimate_tail_quantiles(size, a, e.prefactor, z, log_p, x, exact)
    for i in range(size):
        in_far_tail = e.in_far_tail[i] != 0
        far = in_far_tail | (
            (t.exponent[i] > 0) & (z[i] * z[i] > SERIES_MAX_Z_ABOVE * SERIES_MAX_Z_ABOVE * a[i])
        )
        tail_guess = b[i] * estimate_deviance_step(t.hazard[i], b[i] - t.hazard[i], -log_above[i])
        guess = select(x[i] > 0.5 * a[i], (a[i] - b[i]) + offset[i], x[i] - b[i])
        guess = select(
            z[i] * z[i] > SERIES_MAX_Z_ABOVE * SERIES_MAX_Z_ABOVE * a[i], x[i] - b[i], guess
        )
        e.side[i] = select(z[i] > 0, UPPER, LOWER)
        e.target[i] = select(in_far_tail, e.target[i] + log_above[i], log_p[i])
        guess = maximum(select(far, tail_guess, guess), 0)
        init_root(&e.state, i, guess, 0, INFINITY, (exact[i] != 0) & (not in_far_tail))
        any_near_zero |= log_above[i] > -2 * TAYLOR_MAX_CHANGE
    if any_near_zero:
        solve_taylor_quantiles(size, a, b, log_above, &t, &e.state)
    find_roots(size, evaluate_tail_equation, &e, sizeof(e), s)


cdef void solve_credible_limit(
    Batch* batch, In n, In b, double prior, int side, Out limit
) noexcept nogil:
    """The limit that leaves α of the posterior beyond it. Its shape is n + prior."""
    cdef Confidence* c = batch.confidence
    cdef Lanes a, log_above, untruncated
    cdef Flag zero_count = 0
    add_scalar(batch.size, a, n, prior)
    for i in range(batch.size):
        zero_count += b[i] == 0
    if zero_count == batch.size:
        solve_confidence_quantiles(batch.size, a, side, c, b, limit)
        return
    if side == LOWER:
        for i in range(batch.size):
            log_above[i] = log1p(-c.alpha[i])
    else:
        copy_lanes(batch.size, log_above, c.log_alpha)
    solve_posterior_quantiles(batch.size, a, b, log_above, limit)
    if zero_count:
        solve_confidence_quantiles(batch.size, a, side, c, b, untruncated)
        for i in range(batch.size):
            limit[i] = select(b[i] == 0, untruncated[i], limit[i])


cdef void compute_equal_tailed_limits(Batch* batch, In n, In b, double prior) noexcept nogil:
    if batch.lower:
        solve_credible_limit(batch, n, b, prior, LOWER, batch.lower)
        for i in range(batch.size):
            batch.lower[i] = maximum(batch.lower[i], MIN_POSITIVE)  # positive despite underflow
    if batch.upper:
        solve_credible_limit(batch, n, b, prior, UPPER, batch.upper)


cdef void compute_bayes_limits(Batch* batch, In n, In b) noexcept nogil:
    compute_equal_tailed_limits(batch, n, b, 1)


cdef void compute_jeffreys_limits(Batch* batch, In n, In b) noexcept nogil:
    compute_equal_tailed_limits(batch, n, b, 0.5)


cdef void compute_cls_limits(Batch* batch, In n, In b) noexcept nogil:
    cdef Batch lower = batch[0]
    lower.upper = NULL
    compute_classical_limits(&lower, n, b)
    if batch.upper:
        solve_credible_limit(batch, n, b, 1, UPPER, batch.upper)


# The kernels of `poisson.posterior` take n, b, and then s or a probability. Their option is 0 for
# Jeffreys's prior and 1 for the flat prior.

cdef void compute_posterior_tail(
    Batch* batch, In n, In b, In s, Out hazard_at_b, Tail* t
) noexcept nogil:
    """Set t to the upper tail at b + s over that at b."""
    cdef TailEquation e
    cdef Lanes a
    add_scalar(batch.size, a, n, 0.5 * (batch.option + 1))
    init_truncated_tail(batch.size, a, b, &e, t)
    for i in range(batch.size):
        hazard_at_b[i], e.state.root[i] = t.hazard[i], clip(s[i], 0, MAX_POSTERIOR_POINT)
    compute_offset_tails(batch.size, &e, t)
    for i in range(batch.size):
        t.log_factor[i] -= e.target[i]


cdef void compute_posterior_pdf(Batch* batch, In n, In b, In s) noexcept nogil:
    cdef Lanes hazard_at_b
    cdef Tail t
    cdef double x, a
    compute_posterior_tail(batch, n, b, s, hazard_at_b, &t)
    for i in range(batch.size):
        x, a = b[i] + s[i], n[i] + 0.5 * (batch.option + 1)
        if s[i] < 0:
            batch.result[i] = 0
        elif x >= FIRST_TERM_MAX_X:
            batch.result[i] = t.hazard[i] / x * exp(log_tail(&t, i))
        elif a == 1:
            batch.result[i] = 1
        else:
            # x^(a − 1) / Γ(a) over Q(a, b), since the hazard, x times this, may have underflowed.
            batch.result[i] = gamma_prefactor(a + 1) * exp(
                (a - 1) * log(x) + (a + 1) * (1 - log(a + 1)) + log(a)
            ) / (1 - pow(b[i], a) / tgamma(a + 1))


cdef void compute_posterior_cdf(Batch* batch, In n, In b, In s) noexcept nogil:
    cdef Out cdf = batch.result
    cdef TaylorEquation e
    cdef Lanes hazard_at_b
    cdef Tail t
    compute_posterior_tail(batch, n, b, s, hazard_at_b, &t)
    for i in range(batch.size):
        e.a[i], e.b[i], e.mass[i] = n[i] + 0.5 * (batch.option + 1), b[i], 0
        e.state.root[i] = maximum(s[i], 0)
    evaluate_taylor_equation(batch.size, &e)
    for i in range(batch.size):
        cdf[i] = select(
            uses_taylor_series(e.a[i], b[i], e.state.root[i]),
            e.state.value[i] / b[i] * hazard_at_b[i],
            0.0 - expm1(log_tail(&t, i)),
        )


cdef void compute_posterior_quantile(Batch* batch, In n, In b, In p) noexcept nogil:
    cdef Out s = batch.result
    cdef Lanes a, log_above
    add_scalar(batch.size, a, n, 0.5 * (batch.option + 1))
    for i in range(batch.size):
        log_above[i] = log1p(-select((p[i] == 0) | (p[i] == 1), 0.5, p[i]))
    solve_posterior_quantiles(batch.size, a, b, log_above, s)
    for i in range(batch.size):
        s[i] = select(p[i] == 0, 0, select(p[i] == 1, INFINITY, s[i]))


cdef void compute_posterior_mean(Batch* batch, In n, In b) noexcept nogil:
    """a − b + b f(b) / Q(a, b), in which Legendre's fraction avoids the cancellation."""
    cdef Out mean = batch.result
    cdef Lanes a, difference
    cdef Tail t
    cdef ContinuedFraction f
    add_scalar(batch.size, a, n, 0.5 * (batch.option + 1))
    compute_gamma_tails_at(batch.size, a, b, UPPER, &t)
    for i in range(batch.size):
        difference[i] = b[i] - a[i]
        init_fraction(&f, i, t.exponent[i] > FAR_TAIL_DEVIANCE)
    evaluate_legendre_fraction(batch.size, a, difference, &f)
    for i in range(batch.size):
        mean[i] = select(
            t.exponent[i] > FAR_TAIL_DEVIANCE, 1 + f.value[i], t.hazard[i] - difference[i]
        )


register_kernel("poisson.cls", wrap_kernel(&compute_cls_limits))
register_kernel("poisson.bayes", wrap_kernel(&compute_bayes_limits))
register_kernel("poisson.jeffreys", wrap_kernel(&compute_jeffreys_limits))
register_kernel("posterior.pdf", wrap_kernel(&compute_posterior_pdf))
register_kernel("posterior.cdf", wrap_kernel(&compute_posterior_cdf))
register_kernel("posterior.quantile", wrap_kernel(&compute_posterior_quantile))
register_kernel("posterior.mean", wrap_kernel(&compute_posterior_mean))
