# The shortest interval of the on/off posterior, which is log-concave.
#
# Requires methods/onoff_bayes.pxi.

cdef extern from *:
    # The equation's scale, over the posterior's width. Its last step is Newton's, not Halley's.
    const double SHORTEST_INTERVAL_SCALE "0.01"
    # Keeps some of α for the upper tail, when the lower end is at the top of its bracket.
    const double MIN_UPPER_TAIL_FRACTION "1e-12"


cdef struct ShortestMixtureEquation:
    # The root is the lower end. The upper end leaves the rest of `alpha` above it, and the density
    # is equal at both.
    RootState state
    Mixture* mixture
    double alpha


cdef double solve_matching_upper_end(Mixture* mixture, double alpha, double lower) noexcept nogil:
    accumulate_weights(mixture, LOWER)
    cdef MixtureSums sums = sum_mixture(mixture, lower)
    cdef double used = sums.tail / (sums.pmf_total * mixture.total) / alpha
    return solve_mixture_tail(
        mixture, UPPER, log(alpha) + log(maximum(1 - used, MIN_UPPER_TAIL_FRACTION))
    )


cdef void evaluate_shortest_mixture_equation(int size, void* equation) noexcept nogil:
    cdef ShortestMixtureEquation* e = <ShortestMixtureEquation*>equation
    cdef RootState* state = &e.state
    cdef double lower = state.root[0], upper = solve_matching_upper_end(e.mixture, e.alpha, lower)
    cdef MixtureSums low = sum_mixture(e.mixture, lower), high = sum_mixture(e.mixture, upper)
    cdef double ratio = (low.density / low.pmf_total) / (high.density / high.pmf_total)
    state.value[0] = log(ratio)
    state.slope[0] = log_density_slope(&low, lower) - ratio * log_density_slope(&high, upper)
    state.curvature_ratio[0] = select(lower < 1, -1 / lower, 0)
    state.scale[0] = SHORTEST_INTERVAL_SCALE * minimum(lower, sqrt(lower))


cdef void solve_shortest_mixture_interval(
    Mixture* mixture, double alpha, Out lower, Out upper
) noexcept nogil:
    """The interval starts at 0, unless the density there is below that at its far end."""
    cdef ShortestMixtureEquation e
    lower[0], upper[0] = 0, solve_mixture_tail(mixture, UPPER, log(alpha))
    cdef MixtureSums sums = sum_mixture(mixture, upper[0])
    if mixture.first == 0 and mixture.weight[0] >= sums.density / sums.pmf_total:
        return
    cdef double high = solve_mixture_tail(mixture, LOWER, log(alpha))
    cdef double guess = solve_mixture_tail(mixture, LOWER, log(alpha) - 2 * LN2)
    e.mixture, e.alpha = mixture, alpha
    init_root(&e.state, 0, guess, minimum(MIN_GUESS, 0.5 * guess), high, False)
    find_roots(1, evaluate_shortest_mixture_equation, &e, sizeof(RootState), lower)
    upper[0] = solve_matching_upper_end(mixture, alpha, lower[0]) if lower[0] == lower[0] else NAN


cdef void compute_onoff_kbn_interval(Batch* batch, In n, In m, In r) noexcept nogil:
    cdef In alpha = &batch.confidence.alpha[0]
    cdef Mixture mixture
    cdef double lower = 0, upper = 0
    if not allocate_mixture(&mixture, batch.size, n):
        report_failure(batch)
        return
    for i in range(batch.size):
        compute_mixture_weights(&mixture, n[i], m[i], r[i], alpha[i] * MIN_UPPER_TAIL_FRACTION)
        solve_shortest_mixture_interval(&mixture, 2 * alpha[i], &lower, &upper)
        if batch.lower:
            batch.lower[i] = lower
        if batch.upper:
            batch.upper[i] = upper
    free(mixture.weight)


register_kernel("onoff.kbn", wrap_kernel(&compute_onoff_kbn_interval), 128)
