# Quantiles of the hardness ratio (H − S) / (H + S), from each band's flat-prior posterior
# (Park et al. 2006, ApJ 652, 610).
#
# Each posterior is a mixture of gamma distributions, so x = H / (H + S) is a mixture of beta
# distributions. With T(j, k) = C(j + k, j) x^j (1 − x)^k, its lower tail is x Σ T(j, k) times the
# weight of j in H and the weight at k or above in S. Every term is positive.
#
# Requires special/beta.pxi, methods/onoff_bayes.pxi, methods/marginal_limits.pxi.

cdef extern from *:
    # Below this H / S, the hardness ratio is −1 to rounding.
    const double MIN_RATIO "1e-17"


cdef struct HardnessEquation:
    # ln P(first / second ≤ r) = log_alpha. The root is r.
    RootState state
    Mixture* first
    Mixture* second
    double log_alpha


cdef MixtureSums sum_lattice_row(Mixture* second, double j, double r) noexcept nogil:
    """Sum T(j, k) over k, in both directions from its mode."""
    cdef MixtureSums sums = MixtureSums(0, 0, 0, 0)
    cdef double y = 1 / (1 + r), mode = minimum(floor(j / r), second.last), k = mode
    cdef double peak = TERM_SCALE * exp(-two_cell_deviance(j, k, r, two_cell_shift(j, k, r)))
    peak *= poisson_pmf(j, j, 0) * poisson_pmf(k, k, 0) / poisson_pmf(j + k, j + k, 0)
    cdef double term = peak
    while k <= second.last and term > second.min_term:
        add_mixture_term(second, &sums, <Py_ssize_t>k, term)
        k += 1
        term *= y * (j + k) / k
    k, term = mode, peak
    while k > 0 and term > second.min_term:
        term *= k / (y * (j + k))
        k -= 1
        add_mixture_term(second, &sums, <Py_ssize_t>k, term)
    return sums


cdef void evaluate_hardness_equation(int size, void* equation) noexcept nogil:
    cdef HardnessEquation* e = <HardnessEquation*>equation
    cdef RootState* state = &e.state
    cdef MixtureSums sums
    cdef double r = state.root[0], tail = 0, density = 0, weight, scale = 1 / e.second.total
    for j in range(e.first.first, e.first.last + 1):
        sums, weight = sum_lattice_row(e.second, j, r), e.first.weight[j] / e.first.total
        tail += weight * (sums.tail * scale)
        density += weight * (((j + 1) * sums.density + sums.first_moment) * scale)
    state.value[0] = log(tail / TERM_SCALE) + log(r / (1 + r)) - e.log_alpha
    state.slope[0], state.curvature_ratio[0] = density / tail / (r * (1 + r)), -1 / r
    state.scale[0] = NEWTON_SCALE * minimum(r, 1 / state.slope[0])


cdef double solve_hardness_quantile(
    Mixture* first, Mixture* second, double z, double log_alpha
) noexcept nogil:
    """Return the quantile of (first − second) / (first + second), from gamma approximations."""
    cdef HardnessEquation e
    cdef GammaShape numerator = match_gamma_moments(first)
    cdef GammaShape denominator = match_gamma_moments(second)
    cdef double prefactor = 0, r = 0
    compute_beta_prefactors(1, &numerator.shape, &denominator.shape, &prefactor)
    estimate_lower_odds(1, &numerator.shape, &denominator.shape, &prefactor, &z, &log_alpha, &r)
    e.first, e.second, e.log_alpha = first, second, log_alpha
    r *= (numerator.variance / numerator.mean) / (denominator.variance / denominator.mean)
    init_root(&e.state, 0, maximum(r, MIN_RATIO), 0.5 * MIN_RATIO, INFINITY, False)
    find_roots(1, evaluate_hardness_equation, &e, sizeof(RootState), &r)
    return (r - 1) / (r + 1)


cdef void compute_hardness_interval(
    Batch* batch, In n_hard, In n_soft, In n_off_hard, In n_off_soft, In ratio
) noexcept nogil:
    """A ratio of 0 stands for no background."""
    cdef Confidence* c = batch.confidence
    cdef Mixture hard, soft
    if allocate_mixture(&hard, batch.size, n_hard) & allocate_mixture(&soft, batch.size, n_soft):
        for i in range(batch.size):
            compute_mixture_weights(&hard, n_hard[i], n_off_hard[i], ratio[i], c.alpha[i])
            compute_mixture_weights(&soft, n_soft[i], n_off_soft[i], ratio[i], c.alpha[i])
            accumulate_weights(&hard, UPPER)
            accumulate_weights(&soft, UPPER)
            if batch.lower:
                batch.lower[i] = solve_hardness_quantile(&hard, &soft, c.z[i], c.log_alpha[i])
            batch.upper[i] = 0.0 - solve_hardness_quantile(&soft, &hard, c.z[i], c.log_alpha[i])
    else:
        report_failure(batch)
    free(hard.weight)
    free(soft.weight)


cdef void compute_hardness_ratio(
    Batch* batch, In n_hard, In n_soft, In n_off_hard, In n_off_soft, In ratio
) noexcept nogil:
    """The median is the upper limit at 0σ."""
    cdef Batch inner = batch[0]
    cdef Confidence median
    cdef Lanes zero
    fill_lanes(batch.size, zero, 0)
    convert_confidence(batch.size, SIGMA, 1, zero, &median)
    inner.confidence = &median
    compute_hardness_interval(&inner, n_hard, n_soft, n_off_hard, n_off_soft, ratio)


register_kernel("rates.hardness_interval", wrap_kernel(&compute_hardness_interval), 1024)
register_kernel("rates.hardness_ratio", wrap_kernel(&compute_hardness_ratio), 1024)
