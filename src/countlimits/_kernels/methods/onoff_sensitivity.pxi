# Planning an on/off measurement: thresholds, detection limits and expected limits.
#
# Requires methods/onoff_bayes.pxi, methods/sensitivity.pxi.

cdef extern from *:
    # A significance this close to its target is a tie, which rounding must not decide. Ties are
    # common: at ratio 1, P(N ≤ n_off) is exactly 1/2.
    const double TIE_TOLERANCE "5e-14"
    # The excess equation's scale, over the excess.
    const double EXCESS_SCALE "0.5"


cdef struct OnOffThresholdContext:
    Batch* batch
    Kernel3 compute_significance
    In m, r, z


cdef void test_onoff_significance(int size, In n, void* context, Out margin) noexcept nogil:
    cdef OnOffThresholdContext* target = <OnOffThresholdContext*>context
    cdef Batch inner = target.batch[0]
    inner.result = margin
    target.compute_significance(&inner, n, target.m, target.r)
    for i in range(size):
        margin[i] += TIE_TOLERANCE * (1 + fabs(target.z[i])) - target.z[i]


cdef void find_onoff_thresholds(
    Batch* batch, Kernel3 compute_significance, In m, In r, In z, Out n
) noexcept nogil:
    """Find the least n whose significance is at least z."""
    cdef OnOffThresholdContext target = OnOffThresholdContext(batch, compute_significance, m, r, z)
    cdef Lanes guess
    for i in range(batch.size):
        guess[i] = (1 + r[i]) * estimate_count_quantile(r[i] * (m[i] + 1) / (1 + r[i]), z[i])
    find_first_count(batch.size, test_onoff_significance, &target, guess, n)


cdef void compute_exact_onoff_threshold(Batch* batch, In m, In r) noexcept nogil:
    find_onoff_thresholds(
        batch, compute_exact_onoff_significance, m, r, batch.confidence.z, batch.result
    )


cdef void compute_li_ma_threshold(Batch* batch, In m, In r) noexcept nogil:
    find_onoff_thresholds(batch, compute_li_ma_significance, m, r, batch.confidence.z, batch.result)


cdef void compute_onoff_detection_limit(Batch* batch, In m, In r, In power) noexcept nogil:
    """Kashyap et al. 2010, ApJ 719, 900."""
    cdef Lanes n
    find_onoff_thresholds(batch, compute_exact_onoff_significance, m, r, batch.confidence.z, n)
    solve_onoff_signal(batch, n, m, r, power, NULL, batch.result)


cdef void compute_expected_onoff_limit(Batch* batch, In m, In r, In quantile) noexcept nogil:
    """P(N ≤ n) ≥ q exactly when n + 1 counts have at least the significance Φ⁻¹(q)."""
    cdef Batch inner = batch[0]
    cdef Lanes z, log_p, n
    convert_quantiles(batch.size, quantile, z, log_p)
    find_onoff_thresholds(batch, compute_exact_onoff_significance, m, r, z, n)
    add_scalar(batch.size, n, n, -1)
    inner.lower, inner.upper = NULL, batch.result
    (<Kernel3>batch.method)(&inner, n, m, r)


cdef struct ExcessEquation:
    # Li & Ma's statistic, over 2, equals `target`. The root is n − r m.
    RootState state
    Lanes m, r, target


cdef void evaluate_excess_equation(int size, void* equation) noexcept nogil:
    cdef ExcessEquation* e = <ExcessEquation*>equation
    cdef RootState* state = &e.state
    cdef double n, m, r, shift
    for i in range(size):
        m, r = e.m[i], e.r[i]
        n, shift = mad(r, m, state.root[i]), state.root[i] / (1 + r)
        state.value[i] = two_cell_deviance(n, m, r, -shift) - e.target[i]
        state.slope[i] = log_ratio(n, r * ((n + m) / (1 + r)), shift).value
        state.curvature_ratio[i] = m / (n * (n + m) * state.slope[i])
        state.scale[i] = EXCESS_SCALE * state.root[i]


cdef void compute_required_excess(Batch* batch, In m, In r) noexcept nogil:
    cdef In z = &batch.confidence.z[0]
    cdef ExcessEquation e
    cdef double guess
    for i in range(batch.size):
        e.m[i], e.r[i], e.target[i] = m[i], r[i], 0.5 * z[i] * z[i]
        # The sum of the limits for many off counts and for none.
        guess = z[i] * sqrt(m[i]) * sqrt(r[i] * (1 + r[i])) + e.target[i] / log1p(1 / r[i])
        init_root(&e.state, i, guess, 0, INFINITY, (m[i] == 0) | (z[i] < MIN_SQUARABLE))
    find_roots(batch.size, evaluate_excess_equation, &e, sizeof(e), batch.result)


register_kernel("onoff.detection_threshold.exact", wrap_kernel(&compute_exact_onoff_threshold))
register_kernel("onoff.detection_threshold.li-ma", wrap_kernel(&compute_li_ma_threshold))
register_kernel("onoff.detection_limit", wrap_kernel(&compute_onoff_detection_limit), 1024)
register_kernel("onoff.expected_upper_limit", wrap_kernel(&compute_expected_onoff_limit), 8192)
register_kernel("onoff.required_excess", wrap_kernel(&compute_required_excess))
