# The shortest interval of the flat-prior posterior (Kraft, Burrows & Nousek 1991).
#
# Requires methods/posterior.pxi.

cdef extern from *:
    # A smaller relative width v is 0 to rounding, and would give 0 / 0.
    const double MIN_WIDTH "1e-100"
    # Below this v, four terms of the Bernoulli series are exact to rounding.
    const double MAX_SERIES_WIDTH "0.02"
    # Bounds a loop. With more counts, no lower limit is tiny enough to be refined.
    const double MAX_REFINED_COUNT "200.0"


cdef struct ShortestIntervalEquation:
    # The two tails outside the ends of equal density hold exp(target). The root is v, the
    # interval's width over n.
    RootState state
    Lanes n, a, prefactor, target


cdef inline double equal_density_ratio(double v) noexcept nogil:
    """x^n e^−x is equal at x = n v / (e^v − 1) and at n v above it. This is the first over n."""
    return select(v < MIN_WIDTH, 1, v * exp(-v) / -expm1(-v))


cdef inline double equal_density_complement(double v) noexcept nogil:
    """1 − equal_density_ratio(v), from its Bernoulli series where the difference would cancel."""
    cdef double square = v * v
    cdef double series = 0.5 * v - square * (1 - square * (1 - square / 42) / 60) / 12
    return select(v < MAX_SERIES_WIDTH, series, 1 - equal_density_ratio(v))


cdef void evaluate_shortest_interval_equation(int size, void* equation) noexcept nogil:
    cdef ShortestIntervalEquation* e = <ShortestIntervalEquation*>equation
    cdef RootState* state = &e.state
    cdef Lanes below, above, base, step, side
    cdef Tail low, high
    cdef double v, outside, low_tail, high_tail
    cdef bint is_short
    for i in range(size):
        v, is_short = state.root[i], state.root[i] < 1
        below[i] = e.n[i] * equal_density_complement(v)
        above[i] = e.n[i] * v - below[i]
        base[i], step[i] = (
            select(is_short, e.n[i], 0),
            select(is_short, -below[i], e.n[i] * equal_density_ratio(v)),
        )
        side[i] = LOWER
    compute_gamma_tails(size, e.a, e.prefactor, base, step, side, &low)
    fill_lanes(size, side, UPPER)
    compute_gamma_tails(size, e.a, e.prefactor, e.n, above, side, &high)
    for i in range(size):
        v = state.root[i]
        low_tail, high_tail = exp(log_tail(&low, i)), exp(log_tail(&high, i))
        outside = low_tail + high_tail
        state.value[i] = e.target[i] - log(outside)
        state.slope[i] = e.n[i] * high.hazard[i] / (e.n[i] + above[i]) * (high_tail / outside)
        state.curvature_ratio[i] = state.slope[i] - below[i] * above[i] / (e.n[i] * v)
        state.scale[i] = 0.2 / e.prefactor[i]


cdef void solve_interval_widths(Batch* batch, In n, In b, In excludes_zero, Out v) noexcept nogil:
    """The v at which the ends of equal density enclose the level, where `excludes_zero` is set."""
    cdef ShortestIntervalEquation e
    cdef Tail t
    cdef double below, guess
    add_scalar(batch.size, e.a, n, 1)
    compute_gamma_prefactors(batch.size, e.a, e.prefactor)
    compute_gamma_tails_at(batch.size, e.a, b, LOWER, &t)
    for i in range(batch.size):
        below = exp(log_tail(&t, i))
        e.n[i], e.target[i] = n[i], log(below + 2 * batch.confidence.alpha[i] * (1 - below))
    for i in range(batch.size):
        # The ends are near those of the likelihood ratio, which are about 2 z / √n apart in v.
        guess = estimate_z(maximum(-e.target[i], 0)) * (1 + 1 / (12 * n[i])) / sqrt(n[i])
        guess = 2 * guess * sqrt(1 + guess * guess / 18 * (1 + guess / (8 * (8 + guess))))
        init_root(&e.state, i, maximum(guess, MIN_WIDTH), 0, INFINITY, excludes_zero[i] == 0)
    find_roots(batch.size, evaluate_shortest_interval_equation, &e, sizeof(e), v)


cdef double get_kbn_ratio(Batch* batch, int i, double n, double b, double x) noexcept nogil:
    """The density at both ends is P(N = n; x). These are the tails beyond them, over twice that."""
    cdef double above = 1
    for k in range(1, <int>minimum(n, MAX_REFINED_COUNT) + 1):
        above = 1 + above * k / (b + batch.upper[i])
    return 0.5 * (above + (x - b * pow(b / x, n)) / (n + 1))


cdef void compute_kbn_interval(Batch* batch, In n, In b) noexcept nogil:
    """The shortest interval starts at 0, unless the density there is below that at its far end."""
    cdef Batch inner = batch[0]
    cdef Lanes a, log_above, excludes_zero, v, lower, upper
    cdef Flag any_excludes_zero = 0
    cdef double log_density_drop, end
    for i in range(batch.size):
        a[i], log_above[i] = n[i] + 1, minimum(batch.confidence.log_two_alpha[i], -MIN_POSITIVE)
    solve_posterior_quantiles(batch.size, a, b, log_above, upper)
    for i in range(batch.size):
        log_density_drop = upper[i] - n[i] * log_ratio(b[i] + upper[i], b[i], upper[i]).value
        excludes_zero[i] = select(
            (b[i] < n[i]) & ((log_density_drop <= 0) | (upper[i] <= n[i] - b[i])), 1, 0
        )
        lower[i], upper[i] = 0, select(batch.confidence.z[i] == 0, 0, upper[i])
        any_excludes_zero |= excludes_zero[i] != 0
    if any_excludes_zero:
        solve_interval_widths(batch, n, b, excludes_zero, v)
        for i in range(batch.size):
            end = select(
                v[i] < 1,
                (n[i] - b[i]) - n[i] * equal_density_complement(v[i]),
                n[i] * equal_density_ratio(v[i]) - b[i],
            )
            lower[i] = select(excludes_zero[i] != 0, end, 0)
            upper[i] = select(excludes_zero[i] != 0, maximum(end + n[i] * v[i], 0), upper[i])
    if batch.lower:
        inner.lower, inner.upper = &lower[0], &upper[0]
        refine_lower_limit(&inner, n, b, get_kbn_ratio)
        copy_lanes(batch.size, batch.lower, lower)
    if batch.upper:
        copy_lanes(batch.size, batch.upper, upper)


register_kernel("poisson.kbn", wrap_kernel(&compute_kbn_interval))
