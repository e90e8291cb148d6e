# Likelihood-ratio limits over a known background. −ln L is deviance(n, x), up to a constant.
#
# Requires methods/poisson.pxi.

cdef extern from *:
    # Below this z / √n, the guesses are exact to rounding.
    const double PROFILE_EXACT_THRESHOLD "1e-5"


cdef struct ProfileEquation:
    # −ln L increases by `increment` from the best fit, which is at the total mean `best_fit`.
    RootState state
    Lanes n, best_fit, increment


cdef void evaluate_upper_profile_equation(int size, void* equation) noexcept nogil:
    """The root is the distance above the best fit."""
    cdef ProfileEquation* e = <ProfileEquation*>equation
    cdef RootState* state = &e.state
    cdef double x, excess
    for i in range(size):
        state.value[i] = deviance_increment(e.n[i], e.best_fit[i], state.root[i]) - e.increment[i]
    for i in range(size):
        x, excess = e.best_fit[i] + state.root[i], (e.best_fit[i] - e.n[i]) + state.root[i]
        state.slope[i], state.curvature_ratio[i], state.scale[i] = (
            excess / x,
            e.n[i] / (x * excess),
            state.root[i],
        )


cdef inline double estimate_upper_profile_offset(
    double n, double best_fit, double increment
) noexcept nogil:
    return select(
        (n == 0) | (increment == 0),
        increment,
        best_fit * estimate_deviance_step(best_fit - n, n, increment),
    )


cdef void solve_upper_profile_offset(
    int size, In n, In best_fit, In increment, Out distance
) noexcept nogil:
    cdef ProfileEquation e
    cdef double guess
    for i in range(size):
        e.n[i], e.best_fit[i], e.increment[i] = n[i], best_fit[i], increment[i]
        guess = estimate_upper_profile_offset(n[i], best_fit[i], increment[i])
        init_root(
            &e.state,
            i,
            guess,
            0,
            INFINITY,
            (n[i] == 0) | (guess < PROFILE_EXACT_THRESHOLD * best_fit[i]),
        )
    find_roots(size, evaluate_upper_profile_equation, &e, sizeof(e), distance)


cdef void evaluate_lower_profile_equation(int size, void* equation) noexcept nogil:
    """The root is the total mean."""
    cdef ProfileEquation* e = <ProfileEquation*>equation
    cdef RootState* state = &e.state
    cdef double x, deficit
    for i in range(size):
        x, deficit = state.root[i], e.n[i] - state.root[i]
        state.value[i] = e.increment[i] - deviance(e.n[i], x, -deficit)
        state.slope[i], state.curvature_ratio[i] = deficit / x, -e.n[i] / (x * deficit)
        state.scale[i] = minimum(x, deficit)


cdef inline double estimate_lower_profile_mean(double n, double z) noexcept nogil:
    """From the series of Lambert's W at its branch point, or else at 0."""
    cdef double t = z / sqrt(n), w = exp(-1 - 0.5 * t * t)
    cdef double near = 1 - t * (1 - t * (1.0 / 3 - t * (1.0 / 36 + t * (1.0 / 270 + t / 4320))))
    return n * select(t < SERIES_MAX_Z_BELOW, near, w * (1 + w * (1 + w * (1.5 + w * (8.0 / 3)))))


cdef double get_profile_ratio(Batch* batch, int i, double n, double b, double x) noexcept nogil:
    """The likelihood ratio is exp(−z²/2), which is 2α (1 + mills_excess(z))."""
    return 0.5 / ((1 + mills_excess(batch.confidence.z[i])) * poisson_pmf(n, n, 0))


cdef void compute_profile_limits(Batch* batch, In n, In b) noexcept nogil:
    cdef In z = &batch.confidence.z[0]
    cdef Out lower = batch.lower, upper = batch.upper
    cdef ProfileEquation e
    cdef Lanes increment
    cdef double guess
    cdef bint exact
    for i in range(batch.size):
        e.n[i], e.best_fit[i] = n[i], maximum(n[i], b[i])
        e.increment[i] = increment[i] = 0.5 * z[i] * z[i]
    if upper:
        solve_upper_profile_offset(batch.size, n, e.best_fit, increment, upper)
        for i in range(batch.size):
            upper[i] += e.best_fit[i] - b[i]
    if lower:
        for i in range(batch.size):
            guess = estimate_lower_profile_mean(n[i], z[i])
            exact = (guess < FIRST_TERM_MAX_X) | (n[i] - guess < PROFILE_EXACT_THRESHOLD * n[i])
            init_root(&e.state, i, select(n[i] <= b[i], 0, guess), 0, n[i], exact | (n[i] <= b[i]))
        find_roots(batch.size, evaluate_lower_profile_equation, &e, sizeof(e), lower)
        for i in range(batch.size):
            lower[i] -= b[i]
        refine_lower_limit(batch, n, b, get_profile_ratio)


register_kernel("poisson.profile", wrap_kernel(&compute_profile_limits))
