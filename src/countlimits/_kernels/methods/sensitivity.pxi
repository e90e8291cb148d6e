# Planning an experiment with a known background: count quantiles, thresholds and coverage.
#
# Requires methods/poisson.pxi.

cdef extern from *:
    # A difference of tails below this fraction of them has lost digits, so it is summed directly.
    const double MIN_TAIL_DIFFERENCE "0.01"


cdef struct QuantileContext:
    # Counts against the tail whose log is log_p: P(N > n) if z > 0, or else P(N ≤ n).
    const double* mean
    const double* z
    const double* log_p


cdef void test_count_quantile(int size, In n, void* context, Out margin) noexcept nogil:
    cdef QuantileContext* target = <QuantileContext*>context
    cdef Lanes a, prefactor, zero, side
    cdef Tail t
    for i in range(size):
        a[i], zero[i], side[i] = n[i] + 1, 0, select(target.z[i] > 0, LOWER, UPPER)
        prefactor[i] = gamma_prefactor(a[i])
    compute_gamma_tails(size, a, prefactor, target.mean, zero, side, &t)
    for i in range(size):
        margin[i] = side[i] * (log_tail(&t, i) - target.log_p[i])


cdef inline double estimate_count_quantile(double mean, double z) noexcept nogil:
    return mean + z * sqrt(mean) + (z * z - 1) / 6


cdef void find_count_quantiles(int size, In mean, In z, In log_p, Out n) noexcept nogil:
    """The least n with P(N ≤ n) ≥ Φ(z), where log_p is the log of the smaller tail of z."""
    cdef QuantileContext target = QuantileContext(mean, z, log_p)
    cdef Lanes guess
    for i in range(size):
        guess[i] = estimate_count_quantile(mean[i], z[i])
    find_first_count(size, test_count_quantile, &target, guess, n)


cdef void convert_quantiles(int size, In quantile, Out z, Out log_p) noexcept nogil:
    """Set the z and `log_p` of `find_count_quantiles`."""
    cdef Lanes log_upper
    for i in range(size):
        log_upper[i] = log1p(-quantile[i])
    select_smaller_tails(size, log_upper, z, log_p)


cdef void compute_detection_threshold(Batch* batch, In b) noexcept nogil:
    cdef Lanes max_undetected
    find_count_quantiles(
        batch.size, b, batch.confidence.z, batch.confidence.log_alpha, max_undetected
    )
    add_scalar(batch.size, batch.result, max_undetected, 1)


cdef void compute_detection_limit(Batch* batch, In b, In power) noexcept nogil:
    cdef Out limit = batch.result
    cdef Lanes n, log_miss
    compute_detection_threshold(batch, b)
    for i in range(batch.size):
        n[i], log_miss[i] = limit[i], log1p(-power[i])
    solve_upper_quantiles(batch.size, n, log_miss, b, limit)
    clip_lower_limit(batch.size, n, limit)


cdef void compute_method_limit(
    Batch* batch, int size, In n, In b, int side, Out limit
) noexcept nogil:
    """One end of the batch's method, at other counts."""
    cdef Batch inner = batch[0]
    inner.size = size
    inner.lower, inner.upper = limit if side == LOWER else NULL, limit if side == UPPER else NULL
    (<Kernel2>batch.method)(&inner, n, b)


cdef struct CoverageContext:
    Batch* batch
    In s, b


cdef void test_upper_reaches_signal(int size, In n, void* context, Out margin) noexcept nogil:
    cdef CoverageContext* truth = <CoverageContext*>context
    compute_method_limit(truth.batch, size, n, truth.b, UPPER, margin)
    for i in range(size):
        margin[i] -= truth.s[i]


cdef void test_lower_exceeds_signal(int size, In n, void* context, Out margin) noexcept nogil:
    cdef CoverageContext* truth = <CoverageContext*>context
    compute_method_limit(truth.batch, size, n, truth.b, LOWER, margin)
    for i in range(size):
        margin[i] = select(margin[i] == truth.s[i], -1, margin[i] - truth.s[i])


cdef struct CoverageEdge:
    # A count n, with P(N < n) and P(N ≥ n).
    Lanes n, below, beyond


cdef void find_coverage_edge(
    Batch* batch, In s, In b, CountPredicate predicate, int side, CoverageEdge* edge
) noexcept nogil:
    """The first count that passes, on that side of the true mean."""
    cdef CoverageContext truth = CoverageContext(batch, s, b)
    cdef Lanes guess, a, prefactor, sides
    cdef Tail t
    for i in range(batch.size):
        guess[i], sides[i] = (
            estimate_count_quantile(b[i] + s[i], side * batch.confidence.z[i]),
            LOWER,
        )
    find_first_count(batch.size, predicate, &truth, guess, edge.n)
    replace_zero_counts(batch.size, edge.n, a)
    compute_gamma_prefactors(batch.size, a, prefactor)
    compute_gamma_tails(batch.size, a, prefactor, b, s, sides, &t)
    for i in range(batch.size):
        a[i] = select(edge.n[i] == 0, 0, log_tail(&t, i))
        edge.below[i], edge.beyond[i] = 0.0 - expm1(a[i]), exp(a[i])


cdef double sum_poisson_pmf(double n, double end, double b, double s) noexcept nogil:
    cdef KahanSum total = KahanSum(0, 0)
    while n < end:
        add_compensated(&total, poisson_pmf(n, b + s, compensated_difference(b, s, n)))
        n += 1
    return total.total


cdef void compute_coverage(Batch* batch, In s, In b) noexcept nogil:
    """Both ends increase with n, so the counts whose interval contains s are contiguous."""
    cdef CoverageEdge first, end
    cdef double tail
    find_coverage_edge(batch, s, b, test_upper_reaches_signal, LOWER, &first)
    find_coverage_edge(batch, s, b, test_lower_exceeds_signal, UPPER, &end)
    for i in range(batch.size):
        if end.below[i] < first.beyond[i]:
            tail, batch.result[i] = end.below[i], end.below[i] - first.below[i]
        else:
            tail, batch.result[i] = first.beyond[i], first.beyond[i] - end.beyond[i]
        if batch.result[i] < MIN_TAIL_DIFFERENCE * tail:
            batch.result[i] = sum_poisson_pmf(first.n[i], end.n[i], b[i], s[i])


register_kernel("poisson.coverage", wrap_kernel(&compute_coverage), 4096)
