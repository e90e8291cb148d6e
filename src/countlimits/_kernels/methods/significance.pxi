# Conversions between p-values, σ and test statistics, and trials factors. The option is `sides`.
#
# Requires runtime/batch.pxi, special/quantiles.pxi.

cdef extern from *:
    # Below this ln p, −ln(1 − p) equals p to rounding.
    const double MIN_NONLINEAR_LOG_P "-40.0"
    # Beyond these, σ² and e^h may overflow, and ln(−ln(1 − p)) is ln(σ² / 2) to rounding.
    const double MAX_SQUARED_SIGMA "1e100"
    const double MAX_EXP_ARGUMENT "700.0"
    # Replaces an infinite TS / 2.
    const double MAX_HALF_TS "1e308"


cdef void compute_normal_p_values(int size, In sigma, int sides, Out p) noexcept nogil:
    for i in range(size):
        p[i] = sides * normal_cdf(-select(sides == 2, fabs(sigma[i]), sigma[i]))


cdef void convert_sigma_to_p(Batch* batch, In sigma) noexcept nogil:
    compute_normal_p_values(batch.size, sigma, batch.option, batch.result)


cdef void convert_p_to_sigma(Batch* batch, In p) noexcept nogil:
    cdef Lanes neg_log_p, sign
    cdef bint two_sided = batch.option == 2
    for i in range(batch.size):
        sign[i] = select(two_sided, 1, 0.5 - p[i])
        neg_log_p[i] = -log(select(two_sided, p[i], 2 * minimum(p[i], 1 - p[i])))
    invert_neg_log_erfc(batch.size, neg_log_p, sign, batch.result)


cdef void convert_ts_to_sigma(Batch* batch, In ts, In dof) noexcept nogil:
    cdef Out sigma = batch.result
    cdef Lanes a, x, neg_log_p
    cdef Tail t
    cdef Flag any_multiple_dof = 0
    for i in range(batch.size):
        a[i], x[i] = 0.5 * dof[i], minimum(0.5 * ts[i], MAX_HALF_TS)
        any_multiple_dof |= dof[i] != 1
    if any_multiple_dof:
        compute_gamma_tails_at(batch.size, a, x, UPPER, &t)
        for i in range(batch.size):
            neg_log_p[i] = -log_tail(&t, i)
        invert_neg_log_erfc(batch.size, neg_log_p, a, sigma)
    for i in range(batch.size):
        sigma[i] = sqrt(ts[i]) if dof[i] == 1 or ts[i] == INFINITY else sigma[i]


cdef void convert_ts_to_p(Batch* batch, In ts, In dof) noexcept nogil:
    """The upper tail of the χ² distribution."""
    cdef Out p = batch.result
    cdef Lanes a, x
    cdef Tail t
    for i in range(batch.size):
        a[i], x[i] = 0.5 * dof[i], minimum(0.5 * ts[i], MAX_HALF_TS)
    compute_gamma_tails_at(batch.size, a, x, UPPER, &t)
    for i in range(batch.size):
        p[i] = exp(log_tail(&t, i))


cdef void compute_delta_ts(Batch* batch, In dof) noexcept nogil:
    cdef In z = &batch.confidence.z[0]
    cdef Out ts = batch.result
    cdef Lanes a, zero
    for i in range(batch.size):
        a[i], zero[i] = 0.5 * dof[i], 0
    solve_upper_quantiles(batch.size, a, batch.confidence.log_two_alpha, zero, ts)
    for i in range(batch.size):
        ts[i] = select(dof[i] == 1, z[i] * z[i], 2 * ts[i])


cdef struct LogProbabilities:
    # ln p and ln(1 − p), since either may be too close to 0 for the other to determine it.
    Lanes log_p, log_q


cdef void compute_log_probabilities(Batch* batch, In sigma, LogProbabilities* c) noexcept nogil:
    cdef bint two_sided = batch.option == 2, is_upper_tail
    cdef double tail, complement
    for i in range(batch.size):
        c.log_p[i] = -neg_log_erfc(fabs(sigma[i])) - select(two_sided, 0, LN2)
    for i in range(batch.size):
        tail, complement, is_upper_tail = (
            c.log_p[i],
            log_complement(c.log_p[i]),
            two_sided | (sigma[i] >= 0),
        )
        c.log_p[i], c.log_q[i] = (
            select(is_upper_tail, tail, complement),
            select(is_upper_tail, complement, tail),
        )


cdef void store_significances(
    Batch* batch, In sigma, In trials, LogProbabilities* c
) noexcept nogil:
    cdef Out result = batch.result
    cdef Lanes neg_log_p, sign
    cdef bint two_sided = batch.option == 2, is_unchanged
    for i in range(batch.size):
        sign[i] = select(two_sided | (c.log_p[i] < c.log_q[i]), 1, -1)
        neg_log_p[i] = select(two_sided, -c.log_p[i], -minimum(c.log_p[i], c.log_q[i]) - LN2)
    invert_neg_log_erfc(batch.size, neg_log_p, sign, result)
    for i in range(batch.size):
        is_unchanged = (trials[i] == 1) | (sigma[i] > MAX_SQUARABLE)
        result[i] = select(is_unchanged, select(two_sided, fabs(sigma[i]), sigma[i]), result[i])


cdef void apply_sidak(Batch* batch, In sigma, In trials, double direction) noexcept nogil:
    """−ln(1 − p) is multiplied or divided by the trials, so its own log, h, just shifts."""
    cdef Out result = batch.result
    cdef LogProbabilities c
    cdef Lanes h
    cdef bint one_sided = batch.option == 1, is_extreme
    compute_log_probabilities(batch, sigma, &c)
    for i in range(batch.size):
        is_extreme = one_sided & (sigma[i] < -MAX_SQUARED_SIGMA)
        h[i] = log(select(is_extreme, -sigma[i], -c.log_q[i]))
        h[i] = select(
            c.log_p[i] < MIN_NONLINEAR_LOG_P, c.log_p[i], select(is_extreme, 2 * h[i] - LN2, h[i])
        )
    for i in range(batch.size):
        is_extreme = select(one_sided, sigma[i] == -INFINITY, sigma[i] == 0) != 0
        h[i] += select(is_extreme, INFINITY, direction * log(trials[i]))
    for i in range(batch.size):
        c.log_q[i] = -exp(h[i])
        c.log_p[i] = select(h[i] < MIN_NONLINEAR_LOG_P, h[i], log_complement(c.log_q[i]))
    store_significances(batch, sigma, trials, &c)
    if one_sided:
        for i in range(batch.size):
            result[i] = select(h[i] > MAX_EXP_ARGUMENT, -exp(0.5 * (h[i] + LN2)), result[i])


cdef void apply_bonferroni(Batch* batch, In sigma, In trials, double direction) noexcept nogil:
    """Near the cap, the product is formed without logarithms, whose rounding would dominate."""
    cdef LogProbabilities c
    cdef Lanes p
    cdef double log_p
    compute_log_probabilities(batch, sigma, &c)
    compute_normal_p_values(batch.size, sigma, batch.option, p)
    for i in range(batch.size):
        log_p = c.log_p[i] + direction * log(trials[i])
        p[i] = log1p(fma(trials[i], p[i], -1))
        c.log_p[i] = minimum(select((direction > 0) & (fabs(log_p) < 1), p[i], log_p), 0)
    for i in range(batch.size):
        c.log_q[i] = log_complement(c.log_p[i])
    store_significances(batch, sigma, trials, &c)


cdef void compute_sidak_post_trials(Batch* batch, In sigma, In trials) noexcept nogil:
    apply_sidak(batch, sigma, trials, 1)


cdef void compute_sidak_pre_trials(Batch* batch, In sigma, In trials) noexcept nogil:
    apply_sidak(batch, sigma, trials, -1)


cdef void compute_bonferroni_post_trials(Batch* batch, In sigma, In trials) noexcept nogil:
    apply_bonferroni(batch, sigma, trials, 1)


cdef void compute_bonferroni_pre_trials(Batch* batch, In sigma, In trials) noexcept nogil:
    apply_bonferroni(batch, sigma, trials, -1)


register_kernel("significance.p_value", wrap_kernel(&convert_sigma_to_p))
register_kernel("significance.sigma", wrap_kernel(&convert_p_to_sigma))
register_kernel("significance.from_ts", wrap_kernel(&convert_ts_to_sigma))
register_kernel("significance.p_value_from_ts", wrap_kernel(&convert_ts_to_p))
register_kernel("significance.delta_ts", wrap_kernel(&compute_delta_ts))
register_kernel("significance.post_trials.sidak", wrap_kernel(&compute_sidak_post_trials))
register_kernel("significance.pre_trials.sidak", wrap_kernel(&compute_sidak_pre_trials))
register_kernel("significance.post_trials.bonferroni", wrap_kernel(&compute_bonferroni_post_trials))
register_kernel("significance.pre_trials.bonferroni", wrap_kernel(&compute_bonferroni_pre_trials))
