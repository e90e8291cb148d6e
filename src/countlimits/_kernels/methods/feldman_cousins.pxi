# The unified interval for a Poisson mean (Feldman & Cousins 1998), with no grid.
#
# As the mean moves away from the best fit, other counts k overtake the observed n in rank, one at
# a time and in order. Until k does, the counts that outrank n are those strictly between the two,
# and n is accepted while the chance of all other counts, "outside", exceeds α. So an end is found
# by searching for the first k at whose rank swap n is rejected, and then for a root beyond the
# previous swap.
#
# Requires methods/profile.pxi.


cdef inline double rank_swap_mean(double n, double k, double b) noexcept nogil:
    """The source mean at which n and k swap rank.

    The total mean is exp((g(k) − g(n)) / (k − n)), where g(k) = k ln max(k, b) − max(k, b).
    """
    cdef double low = minimum(n, k), high = maximum(n, k), pivot = maximum(low, b)
    cdef double base = select(low == 0, select(2 * b < high, high, pivot), pivot)
    cdef double power = select(
        base == high, b / high - 1, deviance(high, pivot, pivot - high) / (high - low)
    )
    return select((high <= b) | (low < 0), 0, mad(base, expm1(power), base - b))


cdef struct OutsideEquation:
    # P(N < first) + P(N ≥ last) = α at the mean b + s. `sign` is −1 where that falls with s.
    RootState state
    Lanes first, last, first_prefactor, last_prefactor, b, sign, log_alpha


cdef void evaluate_outside_equation(int size, void* equation) noexcept nogil:
    cdef OutsideEquation* e = <OutsideEquation*>equation
    cdef RootState* state = &e.state
    cdef Lanes first, side, outside
    cdef Tail low, high
    cdef double x, low_tail, high_tail, falling, rising, curvature
    for i in range(size):
        first[i], side[i] = maximum(e.first[i], 1), UPPER
    compute_gamma_tails(size, first, e.first_prefactor, e.b, state.root, side, &low)
    fill_lanes(size, side, LOWER)
    compute_gamma_tails(size, e.last, e.last_prefactor, e.b, state.root, side, &high)
    for i in range(size):
        x = e.b[i] + state.root[i]
        low_tail = select(e.first[i] < 1, 0, exp(log_tail(&low, i)))
        high_tail = exp(log_tail(&high, i))
        outside[i] = low_tail + high_tail
        falling = low.hazard[i] * (low_tail / outside[i])
        rising = high.hazard[i] * (high_tail / outside[i])
        curvature = rising * (e.last[i] - 1 - x) - falling * (first[i] - 1 - x)
        state.slope[i] = e.sign[i] * (rising - falling) / x
        state.curvature_ratio[i] = (curvature / (rising - falling) - (rising - falling)) / x
        state.scale[i] = 0.25 * minimum(x, 1)
    for i in range(size):
        state.value[i] = e.sign[i] * (log(outside[i]) - e.log_alpha[i])


cdef void init_outside_equation(
    Batch* batch, In n, In b, In k, double sign, OutsideEquation* e
) noexcept nogil:
    """The equation for the counts that are not strictly between n and k."""
    for i in range(batch.size):
        e.first[i], e.last[i] = minimum(n[i], k[i]) + 1, maximum(maximum(n[i], k[i]), 1)
        e.b[i], e.sign[i], e.log_alpha[i] = b[i], sign, batch.confidence.log_two_alpha[i]
    for i in range(batch.size):
        e.first_prefactor[i] = gamma_prefactor(maximum(e.first[i], 1))
        e.last_prefactor[i] = gamma_prefactor(e.last[i])


cdef struct RankScan:
    # The counts origin, origin + side, origin + 2 side, … overtake n in that order.
    Batch* batch
    In n, b
    int side
    Lanes origin


cdef void test_rejection_at_swap(int size, In steps, void* context, Out margin) noexcept nogil:
    cdef RankScan* scan = <RankScan*>context
    cdef In n = scan.n, b = scan.b
    cdef OutsideEquation e
    cdef Lanes k
    for i in range(size):
        k[i] = scan.origin[i] + scan.side * steps[i]
        e.state.root[i] = rank_swap_mean(n[i], k[i], b[i])
    init_outside_equation(scan.batch, scan.n, scan.b, k, -1, &e)
    evaluate_outside_equation(size, &e)
    for i in range(size):
        # The last swap going down, k = −1, stands for s = 0.
        margin[i] = select(k[i] < -1, 0, e.state.value[i])


cdef void solve_raw_end(RankScan* scan, In k_guess, Out k, Out end) noexcept nogil:
    """The outermost accepted mean, and the first count k that has not overtaken n there."""
    cdef Batch* batch = scan.batch
    cdef In n = scan.n, b = scan.b
    cdef int side = scan.side
    cdef OutsideEquation e
    cdef Lanes steps, guess
    cdef Flag any_at_zero = 0
    cdef double inner, outer, low, high
    cdef bint at_swap
    for i in range(batch.size):
        guess[i] = side * (k_guess[i] - scan.origin[i])
    find_first_count(batch.size, test_rejection_at_swap, scan, guess, steps)
    for i in range(batch.size):
        k[i] = scan.origin[i] + side * steps[i]
        e.state.root[i] = rank_swap_mean(n[i], k[i] - side, b[i])
        any_at_zero |= k[i] == -1
    init_outside_equation(batch, n, b, k, -side, &e)
    evaluate_outside_equation(batch.size, &e)
    if any_at_zero:
        estimate_gamma_quantiles(
            batch.size, e.last, LOWER, batch.confidence.z, batch.confidence.log_two_alpha, guess
        )
    for i in range(batch.size):
        inner, outer = e.state.root[i], rank_swap_mean(n[i], k[i], b[i])
        low, high = minimum(inner, outer), maximum(inner, outer)
        at_swap = (k[i] < -1) | (not side * e.state.value[i] < 0)
        outer = select((k[i] == -1) & (guess[i] > b[i]), minimum(guess[i] - b[i], high), inner)
        init_root(&e.state, i, select(at_swap, inner, outer), low, high, at_swap)
    find_roots(batch.size, evaluate_outside_equation, &e, sizeof(e), end)


cdef void maximize_over_background(Batch* batch, In n, In b, In k, Out upper) noexcept nogil:
    """The supremum of the raw upper end over backgrounds from b up.

    The raw end falls as the background grows, except that it jumps up to the swap with k once n is
    accepted there. The total mean at that moment doesn't depend on the background. Later jumps
    reach lower values, so only the next one can exceed the raw end.
    """
    cdef Confidence* c = batch.confidence
    cdef OutsideEquation e
    cdef Lanes best_fit, swap_mean, z, jump_mean, increment, background_offset
    cdef double high
    for i in range(batch.size):
        best_fit[i] = maximum(b[i], n[i])  # a background below n doesn't move the swaps
        swap_mean[i] = rank_swap_mean(n[i], k[i], best_fit[i])
        z[i] = estimate_z(maximum(-c.log_two_alpha[i] - LN2, 0))
    init_outside_equation(batch, n, b, k, 1, &e)
    estimate_gamma_quantiles(batch.size, k, LOWER, z, c.log_two_alpha, jump_mean)
    for i in range(batch.size):
        e.b[i], high = best_fit[i], k[i] - best_fit[i]
        jump_mean[i] = select(
            swap_mean[i] > upper[i],
            clip(jump_mean[i] - best_fit[i], swap_mean[i], high),
            swap_mean[i],
        )
        init_root(&e.state, i, jump_mean[i], swap_mean[i], high, not swap_mean[i] > upper[i])
    find_roots(batch.size, evaluate_outside_equation, &e, sizeof(e), jump_mean)
    for i in range(batch.size):
        increment[i] = (k[i] - n[i]) * log1p(
            (jump_mean[i] - swap_mean[i]) / (best_fit[i] + swap_mean[i])
        )
    solve_upper_profile_offset(batch.size, n, best_fit, increment, background_offset)
    for i in range(batch.size):
        upper[i] = select(
            jump_mean[i] - background_offset[i] <= upper[i],
            upper[i],
            jump_mean[i] - background_offset[i],
        )


cdef double get_feldman_cousins_ratio(
    Batch* batch, int i, double n, double b, double x
) noexcept nogil:
    """At a tiny mean, every count below n outranks it."""
    return 0.5 * get_classical_ratio(batch, i, n, b, x)


cdef void compute_feldman_cousins_interval(Batch* batch, In n, In b) noexcept nogil:
    cdef In z = &batch.confidence.z[0]
    cdef RankScan scan
    cdef Lanes guess, k
    cdef double mean
    scan.batch, scan.n, scan.b = batch, n, b
    if batch.lower:
        scan.side = LOWER
        for i in range(batch.size):
            scan.origin[i] = select(n[i] > b[i], n[i] - 1, -2)
            mean = estimate_lower_profile_mean(maximum(n[i], 1), z[i])
            guess[i] = mean - z[i] * sqrt(mean) + z[i] * z[i] / 6
            guess[i] = select((guess[i] < b[i]) | (mean < 0.5 * z[i] * z[i]), -1, guess[i])
        solve_raw_end(&scan, guess, k, batch.lower)
        refine_lower_limit(batch, n, b, get_feldman_cousins_ratio)
    if batch.upper:
        scan.side = UPPER
        for i in range(batch.size):
            mean = maximum(n[i], b[i])
            scan.origin[i] = floor(mean) + 1
            mean += estimate_upper_profile_offset(n[i], mean, 0.5 * z[i] * z[i])
            guess[i] = mean + z[i] * sqrt(mean) + z[i] * z[i] / 6
        solve_raw_end(&scan, guess, k, batch.upper)
        maximize_over_background(batch, n, b, k, batch.upper)


register_kernel("poisson.feldman-cousins", wrap_kernel(&compute_feldman_cousins_interval), 8192)
