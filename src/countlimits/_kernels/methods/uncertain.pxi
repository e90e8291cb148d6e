# The kernels of `poisson`'s limits and significances, which take the error arguments.
#
# Without errors, each calls the kernel for a known background. The option is the error model.
#
# Requires methods/marginal_feldman_cousins.pxi, methods/uncertain_profile.pxi, methods/onoff.pxi.

ctypedef void (*UncertainMethod)(UncertainCount* lane, Out lower, Out upper) noexcept nogil


cdef UncertainMethod get_uncertain_method(void* method) noexcept nogil:
    """Return the counterpart of a method's kernel. The registry admits no other method."""
    if method == <void*>compute_classical_limits:
        return solve_uncertain_classical
    if method == <void*>compute_bayes_limits:
        return solve_uncertain_bayes
    if method == <void*>compute_feldman_cousins_interval:
        return solve_uncertain_feldman_cousins
    return solve_uncertain_cls


cdef bint any_differs(int size, In x, double value) noexcept nogil:
    cdef Flag differs = 0
    for i in range(size):
        differs |= x[i] != value
    return differs != 0


cdef void apply_errors(Batch* batch, In n, In b, In b_error, In e_error) noexcept nogil:
    """Replace the limits without errors, in the lanes that have one."""
    cdef UncertainCount lane
    cdef UncertainMethod solve_lane = get_uncertain_method(batch.method)
    if batch.method == <void*>compute_profile_limits:
        if batch.lower:
            solve_uncertain_profile_limit(batch, n, b, b_error, e_error, LOWER, batch.lower)
        if batch.upper:
            solve_uncertain_profile_limit(batch, n, b, b_error, e_error, UPPER, batch.upper)
        return
    for i in range(batch.size):
        if has_error(b[i], b_error[i]) or has_error(1, e_error[i]):
            init_uncertain_count(&lane, batch, i, n[i], b[i], b_error[i], e_error[i])
            solve_lane(
                &lane,
                batch.lower + i if batch.lower else NULL,
                batch.upper + i if batch.upper else NULL,
            )


cdef void divide_lanes(int size, Out x, In divisor) noexcept nogil:
    if x and any_differs(size, divisor, 1):
        for i in range(size):
            x[i] /= divisor[i]


cdef void compute_poisson_limits(
    Batch* batch, In n, In b, In b_error, In efficiency, In efficiency_error
) noexcept nogil:
    cdef Lanes relative_error
    (<Kernel2>batch.method)(batch, n, b)
    if any_differs(batch.size, b_error, 0) or any_differs(batch.size, efficiency_error, 0):
        for i in range(batch.size):
            relative_error[i] = efficiency_error[i] / efficiency[i]
        apply_errors(batch, n, b, b_error, relative_error)
    divide_lanes(batch.size, batch.lower, efficiency)
    divide_lanes(batch.size, batch.upper, efficiency)


cdef void convert_to_onoff(int size, In b, In b_error, Out n_off, Out ratio) noexcept nogil:
    """Treat each uncertain background as (b / error)² off counts, with the ratio error² / b."""
    cdef bint is_uncertain
    for i in range(size):
        is_uncertain = has_error(b[i], b_error[i])
        n_off[i] = select(is_uncertain, (b[i] / b_error[i]) ** 2, 1)
        ratio[i] = select(is_uncertain, maximum(b[i] / n_off[i], MIN_NORMAL), 1)


cdef void replace_uncertain_lanes(
    int size, In b, In b_error, In source, Out target
) noexcept nogil:
    for i in range(size):
        target[i] = select(has_error(b[i], b_error[i]), source[i], target[i])


cdef void apply_onoff_equivalent(
    Batch* batch, In n, In b, In b_error, Kernel2 known_kernel, Kernel3 onoff_kernel
) noexcept nogil:
    cdef Batch inner = batch[0]
    cdef Lanes n_off, ratio, result
    inner.option = 0
    known_kernel(&inner, n, b)
    if any_differs(batch.size, b_error, 0):
        convert_to_onoff(batch.size, b, b_error, n_off, ratio)
        inner.result = &result[0]
        onoff_kernel(&inner, n, n_off, ratio)
        replace_uncertain_lanes(batch.size, b, b_error, result, batch.result)


cdef void compute_exact_significance(Batch* batch, In n, In b, In b_error) noexcept nogil:
    """Z_Bi of Cousins, Linnemann & Tucker 2008, Nucl. Instrum. Meth. A 595, 480."""
    apply_onoff_equivalent(
        batch, n, b, b_error, compute_poisson_significance, compute_exact_onoff_significance
    )


cdef void compute_exact_p_value(Batch* batch, In n, In b, In b_error) noexcept nogil:
    apply_onoff_equivalent(batch, n, b, b_error, compute_poisson_tail, compute_exact_onoff_p_value)


cdef double integrate_null_tail(
    int error_model, double count, int event, double b, double b_error
) noexcept nogil:
    cdef Marginal model
    init_null_marginal(&model, error_model, b, b_error)
    return integrate_probability(&model, count, event, 0, False)


cdef void compute_hybrid_significance(Batch* batch, In n, In b, In b_error) noexcept nogil:
    cdef double neg_log_p, sign
    compute_poisson_significance(batch, n, b)
    for i in range(batch.size):
        if n[i] > 0 and has_error(b[i], b_error[i]):
            sign = 1
            neg_log_p = -integrate_null_tail(batch.option, n[i] - 1, ABOVE, b[i], b_error[i]) - LN2
            if neg_log_p < 0:
                sign = -1
                neg_log_p = (
                    -integrate_null_tail(batch.option, n[i] - 1, AT_MOST, b[i], b_error[i]) - LN2
                )
            invert_neg_log_erfc(1, &neg_log_p, &sign, batch.result + i)


cdef void compute_hybrid_p_value(Batch* batch, In n, In b, In b_error) noexcept nogil:
    cdef Batch inner = batch[0]
    inner.option = 0
    compute_poisson_tail(&inner, n, b)
    for i in range(batch.size):
        if n[i] > 0 and has_error(b[i], b_error[i]):
            batch.result[i] = exp(
                minimum(integrate_null_tail(batch.option, n[i] - 1, ABOVE, b[i], b_error[i]), 0)
            )


cdef void compute_signed_root(Batch* batch, In n, In excess, In b, In b_error) noexcept nogil:
    cdef Out z = batch.result
    compute_null_costs(batch.size, batch.option, n, excess, b, b_error, z)
    for i in range(batch.size):
        z[i] = copysign(sqrt(2 * z[i]), excess[i]) + 0.0


cdef void compute_profile_significance(Batch* batch, In n, In b, In b_error) noexcept nogil:
    cdef Lanes excess
    for i in range(batch.size):
        excess[i] = n[i] - b[i]
    compute_signed_root(batch, n, excess, b, b_error)


cdef void compute_profile_p_value(Batch* batch, In n, In b, In b_error) noexcept nogil:
    cdef Out p = batch.result
    compute_profile_significance(batch, n, b, b_error)
    for i in range(batch.size):
        p[i] = normal_cdf(-p[i])


cdef void compute_expected_significance(Batch* batch, In signal, In b, In b_error) noexcept nogil:
    """The Asimov significance of Cowan et al. 2011, Eur. Phys. J. C 71, 1554."""
    cdef Lanes n
    for i in range(batch.size):
        n[i] = signal[i] + b[i]
    compute_signed_root(batch, n, signal, b, b_error)


register_kernel("poisson.upper_limit", wrap_kernel(&compute_poisson_limits))
register_kernel("poisson.lower_limit", wrap_kernel(&compute_poisson_limits))
register_kernel("poisson.interval", wrap_kernel(&compute_poisson_limits))
register_kernel("poisson.significance.exact", wrap_kernel(&compute_exact_significance))
register_kernel("poisson.significance.hybrid", wrap_kernel(&compute_hybrid_significance))
register_kernel("poisson.significance.profile", wrap_kernel(&compute_profile_significance))
register_kernel("poisson.p_value.exact", wrap_kernel(&compute_exact_p_value))
register_kernel("poisson.p_value.hybrid", wrap_kernel(&compute_hybrid_p_value))
register_kernel("poisson.p_value.profile", wrap_kernel(&compute_profile_p_value))
register_kernel("poisson.expected_significance", wrap_kernel(&compute_expected_significance))
