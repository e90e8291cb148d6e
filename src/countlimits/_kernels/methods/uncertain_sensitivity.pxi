# The kernels of `poisson`'s thresholds and expected limits, which take the error arguments.
#
# Requires methods/uncertain.pxi, methods/onoff_sensitivity.pxi.


cdef void compute_uncertain_threshold(Batch* batch, In b, In b_error) noexcept nogil:
    cdef Lanes n_off, ratio, threshold
    compute_detection_threshold(batch, b)
    if any_differs(batch.size, b_error, 0):
        convert_to_onoff(batch.size, b, b_error, n_off, ratio)
        find_onoff_thresholds(
            batch, compute_exact_onoff_significance, n_off, ratio, batch.confidence.z, threshold
        )
        replace_uncertain_lanes(batch.size, b, b_error, threshold, batch.result)


cdef double solve_uncertain_detection_limit(
    double threshold, double b, double b_error, double power
) noexcept nogil:
    """The posterior of the equivalent off count is a gamma distribution with one more count."""
    cdef double scale = b_error * (b_error / b), count = threshold - 1
    cdef Nuisance background = make_nuisance(GAMMA, b + scale, sqrt(scale) * sqrt(b + scale))
    cdef Marginal model
    init_marginal(&model, background, make_nuisance(GAMMA, 1, 0), INFINITY)
    if compute_log_probability(&model, count, ABOVE, 0) >= log(power):
        return 0
    cdef int event = ABOVE if power < 0.5 else AT_MOST
    cdef double target = log(power) if power < 0.5 else log1p(-power)
    cdef double guess = maximum(threshold - background.value, 1)
    return solve_marginal_tail(&model, count, event, target, guess, log1p(-power))


cdef void compute_uncertain_detection_limit(
    Batch* batch, In b, In power, In b_error
) noexcept nogil:
    cdef Batch inner = batch[0]
    cdef Lanes threshold
    compute_detection_limit(batch, b, power)
    if any_differs(batch.size, b_error, 0):
        inner.result = &threshold[0]
        compute_uncertain_threshold(&inner, b, b_error)
        for i in range(batch.size):
            if has_error(b[i], b_error[i]):
                batch.result[i] = solve_uncertain_detection_limit(
                    threshold[i], b[i], b_error[i], power[i]
                )


cdef struct MarginalQuantileContext:
    Marginal* model
    double z, log_p


cdef void test_marginal_quantile(int size, In n, void* context, Out margin) noexcept nogil:
    cdef MarginalQuantileContext* target = <MarginalQuantileContext*>context
    cdef int event = ABOVE if target.z > 0 else AT_MOST
    margin[0] = event * (compute_log_probability(target.model, n[0], event, 0) - target.log_p)
    margin[0] += TIE_TOLERANCE


cdef double find_marginal_quantile(Marginal* model, double z, double log_p) noexcept nogil:
    """Find the least n with P(N ≤ n; 0) ≥ Φ(z), where `log_p` is the log of z's smaller tail."""
    cdef MarginalQuantileContext target = MarginalQuantileContext(model, z, log_p)
    cdef double b = model.background.value, guess = b + z * marginal_std(model, b, 0), count = 0
    find_first_count(1, test_marginal_quantile, &target, &guess, &count)
    return count


cdef void compute_expected_upper_limit(
    Batch* batch, In b, In quantile, In b_error, In efficiency, In efficiency_error
) noexcept nogil:
    """Upper limits increase with n, so their quantile is the limit at the counts' quantile."""
    cdef Batch inner = batch[0]
    cdef Marginal model
    cdef Lanes z, log_p, n
    convert_quantiles(batch.size, quantile, z, log_p)
    find_count_quantiles(batch.size, b, z, log_p, n)
    for i in range(batch.size):
        if has_error(b[i], b_error[i]):
            init_null_marginal(&model, batch.option, b[i], b_error[i])
            n[i] = find_marginal_quantile(&model, z[i], log_p[i])
    inner.lower, inner.upper = NULL, batch.result
    compute_poisson_limits(&inner, n, b, b_error, efficiency, efficiency_error)


register_kernel("poisson.detection_threshold", wrap_kernel(&compute_uncertain_threshold))
register_kernel("poisson.detection_limit", wrap_kernel(&compute_uncertain_detection_limit))
register_kernel("poisson.expected_upper_limit", wrap_kernel(&compute_expected_upper_limit))
