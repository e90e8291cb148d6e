# On/off limits with flat priors on the source and the background (Loredo 1992).
#
# Given the off counts, the number j of background counts in the on region is negative binomial.
# So the posterior is a mixture, over the k = n − j source counts, of Poisson terms in s. Its upper
# tail is Σ Poisson(k; s) × (the weight at k or above), and its lower tail has the weight below k.
# Every term is positive, and only a window of them matters.
#
# Requires methods/onoff.pxi.

cdef extern from *:
    # A factor this close to 1 is applied by compensated addition, so that 1e7 of them don't drift.
    const double MAX_ADDITIVE_STEP "0.01"
    # Keeps the first guess a normal double.
    const double MIN_GUESS "1e-305"
    # The largest weight and Poisson term are scaled to this, so that 1e-320 of them is a double.
    const double TERM_SCALE "1e100"
    # Terms below α times this, relative to the largest, are left out.
    const double TRUNCATION_TOLERANCE "1e-20"


cdef struct Mixture:
    RootState state
    Py_ssize_t first, last  # the window of k
    double* weight
    double* tail_weight  # the weight on the limit's side of k
    double total, min_term, side, log_alpha


cdef inline double advance_weight(
    KahanSum* weight, double numerator, double denominator, double excess
) noexcept nogil:
    """Multiply by `numerator` / `denominator`, which is 1 + `excess` / `denominator`."""
    if fabs(excess) < MAX_ADDITIVE_STEP * denominator:
        add_compensated(weight, weight.total * (excess / denominator))
    else:
        weight[0] = KahanSum(weight.total * (numerator / denominator), 0)
    return weight.total


cdef void compute_mixture_weights(
    Mixture* mixture, double n, double m, double r, double alpha
) noexcept nogil:
    """Compute the weights by recurrence, in both directions from the mode of j."""
    cdef double mode = minimum(floor(r * m), n), j = mode
    cdef KahanSum weight = KahanSum(TERM_SCALE, 0)
    mixture.min_term = alpha * (TRUNCATION_TOLERANCE * TERM_SCALE)
    mixture.first = mixture.last = <Py_ssize_t>(n - mode)
    mixture.weight[mixture.first] = TERM_SCALE
    while j < n and weight.total > mixture.min_term:
        j += 1
        mixture.first -= 1
        mixture.weight[mixture.first] = advance_weight(
            &weight, r * (m + j), mad(r, j, j), fma(r, m, -j)
        )
    j, weight = mode, KahanSum(TERM_SCALE, 0)
    while j > 0 and weight.total > mixture.min_term:
        mixture.last += 1
        mixture.weight[mixture.last] = advance_weight(
            &weight, mad(r, j, j), r * (m + j), fma(-r, m, j)
        )
        j -= 1


cdef void accumulate_weights(Mixture* mixture, int side) noexcept nogil:
    cdef KahanSum total = KahanSum(0, 0)
    mixture.side = side
    if side == UPPER:
        for k in range(mixture.last, mixture.first - 1, -1):
            add_compensated(&total, mixture.weight[k])
            mixture.tail_weight[k] = total.total
    else:
        for k in range(mixture.first, mixture.last + 1):
            mixture.tail_weight[k] = total.total
            add_compensated(&total, mixture.weight[k])
    mixture.total = total.total


cdef struct MixtureSums:
    double pmf_total, tail, density, first_moment


cdef inline void add_mixture_term(
    Mixture* mixture, MixtureSums* sums, Py_ssize_t k, double term
) noexcept nogil:
    sums.pmf_total += term
    if mixture.first <= k <= mixture.last:
        sums.tail += term * mixture.tail_weight[k]
        sums.density += term * mixture.weight[k]
        sums.first_moment += term * mixture.weight[k] * k
    elif (k < mixture.first) == (mixture.side == UPPER):
        sums.tail += term * mixture.total


cdef MixtureSums sum_mixture(Mixture* mixture, double mean) noexcept nogil:
    """Sum the Poisson terms at that source mean, in both directions from their mode."""
    cdef MixtureSums sums = MixtureSums(0, 0, 0, 0)
    cdef double term = TERM_SCALE
    cdef Py_ssize_t k = <Py_ssize_t>mean
    while term > mixture.min_term:
        add_mixture_term(mixture, &sums, k, term)
        k += 1
        term *= mean / k
    k, term = <Py_ssize_t>mean, TERM_SCALE
    while k > 0 and term > mixture.min_term:
        term *= k / mean
        k -= 1
        add_mixture_term(mixture, &sums, k, term)
    return sums


cdef inline double log_density_slope(MixtureSums* sums, double mean) noexcept nogil:
    return sums.first_moment / sums.density / mean - 1


cdef void evaluate_mixture_equation(int size, void* equation) noexcept nogil:
    cdef Mixture* mixture = <Mixture*>equation
    cdef RootState* state = &mixture.state
    cdef double mean = state.root[0]
    cdef MixtureSums sums = sum_mixture(mixture, mean)
    cdef double total = sums.pmf_total * mixture.total
    state.value[0] = mixture.side * (
        mixture.log_alpha - log_ratio(sums.tail, total, sums.tail - total).value
    )
    state.slope[0] = sums.density / sums.tail
    state.curvature_ratio[0] = log_density_slope(&sums, mean) + mixture.side * state.slope[0]
    state.scale[0] = 0.5 * minimum(mean, sqrt(mean))


cdef struct GammaShape:
    double shape, mean, variance


cdef GammaShape match_gamma_moments(Mixture* mixture) noexcept nogil:
    """Return the gamma distribution that has the mixture's mean and variance."""
    cdef double mean = 0, variance = 0
    for k in range(mixture.first, mixture.last + 1):
        mean += mixture.weight[k] * (k - mixture.first)
        variance += mixture.weight[k] * (k - mixture.first) * (k - mixture.first)
    mean /= mixture.total
    variance = variance / mixture.total - mean * mean
    mean += mixture.first + 1
    variance += mean
    return GammaShape(mean * mean / variance, mean, variance)


cdef double solve_mixture_limit(
    Mixture* mixture, int side, double z, double log_alpha
) noexcept nogil:
    cdef double high = mixture.last + 2 + z * (sqrt(mixture.last + 1.0) + z), guess = 0, limit = 0
    mixture.log_alpha = log_alpha
    accumulate_weights(mixture, side)
    cdef GammaShape gamma = match_gamma_moments(mixture)
    estimate_gamma_quantiles(1, &gamma.shape, side, &z, &log_alpha, &guess)
    init_root(
        &mixture.state,
        0,
        clip(guess * gamma.variance / gamma.mean, MIN_GUESS, high),
        0,
        high,
        False,
    )
    find_roots(1, evaluate_mixture_equation, mixture, sizeof(RootState), &limit)
    return limit


cdef double solve_mixture_tail(Mixture* mixture, int side, double log_alpha) noexcept nogil:
    """`solve_mixture_limit`, for a tail of at most 1/2 whose significance is not at hand."""
    return solve_mixture_limit(mixture, side, estimate_z(maximum(-log_alpha - LN2, 0)), log_alpha)


cdef bint allocate_mixture(Mixture* mixture, int size, In n) noexcept nogil:
    """Reserve memory for the largest count. Only the window of weights is ever touched."""
    cdef size_t capacity = 1
    for i in range(size):
        capacity = max(capacity, <size_t>n[i] + 1)
    mixture.weight = <double*>malloc(2 * capacity * sizeof(double))
    mixture.tail_weight = mixture.weight + capacity if mixture.weight else NULL
    return mixture.weight != NULL


cdef void compute_onoff_bayes_limits(Batch* batch, In n, In m, In r) noexcept nogil:
    cdef Confidence* c = batch.confidence
    cdef Mixture mixture
    if not allocate_mixture(&mixture, batch.size, n):
        report_failure(batch)
        return
    for i in range(batch.size):
        compute_mixture_weights(&mixture, n[i], m[i], r[i], c.alpha[i])
        if batch.lower:
            batch.lower[i] = solve_mixture_limit(&mixture, LOWER, c.z[i], c.log_alpha[i])
        if batch.upper:
            batch.upper[i] = solve_mixture_limit(&mixture, UPPER, c.z[i], c.log_alpha[i])
    free(mixture.weight)


cdef void solve_onoff_signal(
    Batch* batch, In n, In m, In r, In probability, In margin, Out signal
) noexcept nogil:
    """Solve P(N ≥ n; s) = `probability`, averaged over the background, or give 0.

    That tail is p + (1 − p) F(s), where p is the exact p-value and F is the posterior's
    distribution function for n − 1 counts. So s is a quantile of F. It is positive where `margin`
    is or, if that is NULL, where `probability` exceeds p.
    """
    cdef Batch inner = batch[0]
    cdef Mixture mixture
    cdef Lanes p
    cdef double tail, fraction
    cdef int side
    if not allocate_mixture(&mixture, batch.size, n):
        fill_lanes(batch.size, signal, NAN)
        return
    inner.result = &p[0]
    compute_exact_onoff_p_value(&inner, n, m, r)
    for i in range(batch.size):
        signal[i] = 0
        if (margin[i] if margin else probability[i] - p[i]) > 0:
            side, tail = LOWER, probability[i]
            fraction = maximum(1 - p[i] / tail, RELATIVE_ROUNDING) / (1 - p[i])
            if tail * fraction > 0.5:
                side, tail, fraction = UPPER, 1 - tail, 1 / (1 - p[i])
            compute_mixture_weights(&mixture, n[i] - 1, m[i], r[i], tail * fraction)
            signal[i] = solve_mixture_tail(&mixture, side, log(tail) + log(fraction))
    free(mixture.weight)


cdef void compute_onoff_cls_limits(Batch* batch, In n, In m, In r) noexcept nogil:
    """The lower limit is positive exactly when the exact significance exceeds z."""
    cdef Batch inner = batch[0]
    cdef Lanes margin
    inner.lower, inner.result = NULL, &margin[0]
    if batch.lower:
        compute_exact_onoff_significance(&inner, n, m, r)
        for i in range(batch.size):
            margin[i] -= batch.confidence.z[i]
        solve_onoff_signal(batch, n, m, r, batch.confidence.alpha, margin, batch.lower)
    if batch.upper:
        compute_onoff_bayes_limits(&inner, n, m, r)


register_kernel("onoff.bayes", wrap_kernel(&compute_onoff_bayes_limits), 1024)
register_kernel("onoff.cls", wrap_kernel(&compute_onoff_cls_limits), 1024)
