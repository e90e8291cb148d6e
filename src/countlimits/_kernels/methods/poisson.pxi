# The Poisson sums, and the limits that invert them directly.
#
# Requires runtime/batch.pxi, special/quantiles.pxi.

cdef extern from *:
    # Below this background, two terms of the tail's series are exact at a lower limit near 0.
    const double MAX_REFINED_BACKGROUND "1e-8"
    # A larger relative residual means that the limit is not a root, but is constrained to 0.
    const double MAX_REFINEMENT_RESIDUAL "1e-11"


cdef void store_tails(Batch* batch, Tail* t) noexcept nogil:
    cdef Out result = batch.result
    for i in range(batch.size):
        result[i] = log_tail(t, i) + 0.0
    if not batch.option:
        for i in range(batch.size):
            result[i] = exp(result[i])


cdef void replace_zero_counts(int size, In n, Out shape) noexcept nogil:
    """A valid shape for every lane. The caller overwrites the result at n = 0."""
    for i in range(size):
        shape[i] = select(n[i] == 0, 1, n[i])


cdef void compute_poisson_cdf(Batch* batch, In n, In mean) noexcept nogil:
    cdef Lanes a
    cdef Tail t
    add_scalar(batch.size, a, n, 1)
    compute_gamma_tails_at(batch.size, a, mean, UPPER, &t)
    store_tails(batch, &t)


cdef void compute_poisson_tail(Batch* batch, In n, In mean) noexcept nogil:
    cdef Lanes a
    cdef Tail t
    replace_zero_counts(batch.size, n, a)
    compute_gamma_tails_at(batch.size, a, mean, LOWER, &t)
    for i in range(batch.size):
        t.log_factor[i] = select(n[i] == 0, 0, t.log_factor[i])
        t.exponent[i] = select(n[i] == 0, 0, t.exponent[i])
    store_tails(batch, &t)


cdef void compute_poisson_significance(Batch* batch, In n, In b) noexcept nogil:
    cdef Out z = batch.result
    cdef Lanes a, difference, prefactor
    cdef Tail t
    replace_zero_counts(batch.size, n, a)
    for i in range(batch.size):
        difference[i], prefactor[i] = b[i] - a[i], gamma_prefactor(a[i])
    compute_near_gamma_tails(batch.size, a, b, difference, &t)
    compute_lower_tail_significances(batch.size, prefactor, &t, z)
    for i in range(batch.size):
        z[i] = select(n[i] == 0, -INFINITY, z[i])


cdef void clip_lower_limit(int size, In n, Out lower) noexcept nogil:
    """A lower limit is never below 0, and is 0 with no counts."""
    for i in range(size):
        lower[i] = select(n[i] == 0, 0, maximum(lower[i], 0))


# α / P(N = n) at a method's lower limit, where its total mean x is tiny.
ctypedef double (*TailToPmfRatio)(Batch* batch, int i, double n, double b, double x) noexcept nogil


cdef void refine_lower_limit(Batch* batch, In n, In b, TailToPmfRatio get_ratio) noexcept nogil:
    """Refine the lower limits that are a small difference of tiny numbers, and clip them at 0.

    A root found from logarithms has an error of 1e-16 of ln x, which matters once b is subtracted
    from a tiny x. One Newton step on the power x^n removes it.
    """
    cdef Flag any_tiny = 0
    cdef double x, term
    for i in range(batch.size):
        any_tiny |= (b[i] > 0) & (b[i] < MAX_REFINED_BACKGROUND)
    if any_tiny:
        for i in range(batch.size):
            x = b[i] + batch.lower[i]
            if n[i] > 0 and b[i] < MAX_REFINED_BACKGROUND and fabs(batch.lower[i]) < 0.25 * b[i]:
                term = pow(x, n[i]) / tgamma(n[i] + 1) * (1 - x)
                term = batch.confidence.alpha[i] / (term * get_ratio(batch, i, n[i], b[i], x)) - 1
                if fabs(term) < MAX_REFINEMENT_RESIDUAL:
                    batch.lower[i] += x * term / n[i]
    clip_lower_limit(batch.size, n, batch.lower)


cdef double get_classical_ratio(Batch* batch, int i, double n, double b, double x) noexcept nogil:
    return 1 + x / (n + 1)


cdef double get_mid_p_ratio(Batch* batch, int i, double n, double b, double x) noexcept nogil:
    return get_classical_ratio(batch, i, n, b, x) - 0.5


cdef void solve_confidence_quantiles(
    int size, In a, int side, Confidence* c, In b, Out result
) noexcept nogil:
    cdef Lanes z
    for i in range(size):
        z[i] = side * c.z[i]
    solve_gamma_quantiles(size, a, z, c.log_alpha, b, result)


cdef void compute_classical_limits(Batch* batch, In n, In b) noexcept nogil:
    """P(N ≥ n; s + b) = α and P(N ≤ n; s + b) = α (Bonamente eqs. 5.19 and 5.20)."""
    cdef Lanes a
    if batch.lower:
        replace_zero_counts(batch.size, n, a)
        solve_confidence_quantiles(batch.size, a, LOWER, batch.confidence, b, batch.lower)
        refine_lower_limit(batch, n, b, get_classical_ratio)
    if batch.upper:
        add_scalar(batch.size, a, n, 1)
        solve_confidence_quantiles(batch.size, a, UPPER, batch.confidence, b, batch.upper)


cdef void compute_gehrels_limits(Batch* batch, In n, In b) noexcept nogil:
    """Bonamente eq. 5.22, less the background."""
    cdef In z = &batch.confidence.z[0]
    cdef Out lower = batch.lower, upper = batch.upper
    cdef double root, base
    if lower:
        for i in range(batch.size):
            # 1 − 1/9n − S/3√n, in a form that keeps its digits as it passes through 0.
            root = sqrt(n[i])
            base = fma(-z[i], root, 3 * n[i] - 0.25) - 1.0 / 12
            base = (base - z[i] * fma(-root, root, n[i]) / (2 * root)) / (3 * n[i])
            lower[i] = n[i] * base * base * base - b[i]
        clip_lower_limit(batch.size, n, lower)
    if upper:
        for i in range(batch.size):
            upper[i] = (n[i] - b[i]) + (0.25 * (z[i] * z[i] + 3) + z[i] * sqrt(n[i] + 0.75))


cdef void evaluate_mid_p_equation(int size, void* equation) noexcept nogil:
    """Half of P(N = n), which is x f(x) / n, moves from the lower tail of shape n to the upper."""
    cdef TailEquation* e = <TailEquation*>equation
    cdef RootState* state = &e.state
    cdef double x, n, half_pmf_ratio
    evaluate_tail_equation(size, e)
    for i in range(size):
        x, n = state.root[i], e.a[i]
        half_pmf_ratio = e.side[i] * state.slope[i] * x / (2 * n)
        state.value[i] -= e.side[i] * log1p(half_pmf_ratio)
        state.slope[i] *= (n + x) / (2 * n * (1 + half_pmf_ratio))
        state.curvature_ratio[i] = e.side[i] * state.slope[i] + (n - 1 - x) / x + 1 / (n + x)


cdef void solve_mid_p_limit(Batch* batch, In n, In b, int side, Out limit) noexcept nogil:
    cdef Confidence* c = batch.confidence
    cdef TailEquation e
    cdef Lanes a, guess
    replace_zero_counts(batch.size, n, e.a)
    compute_gamma_prefactors(batch.size, e.a, e.prefactor)
    add_scalar(batch.size, a, e.a, 0.5)
    estimate_gamma_quantiles(batch.size, a, side, c.z, c.log_alpha, guess)
    for i in range(batch.size):
        e.b[i], e.in_far_tail[i], e.side[i], e.target[i] = 0, 0, side, c.log_alpha[i]
        init_root(
            &e.state, i, select(n[i] == 0, -c.log_two_alpha[i], guess[i]), 0, INFINITY, n[i] == 0
        )
    find_roots(batch.size, evaluate_mid_p_equation, &e, sizeof(e), limit)
    for i in range(batch.size):
        limit[i] -= b[i]


cdef void compute_mid_p_limits(Batch* batch, In n, In b) noexcept nogil:
    if batch.lower:
        solve_mid_p_limit(batch, n, b, LOWER, batch.lower)
        refine_lower_limit(batch, n, b, get_mid_p_ratio)
    if batch.upper:
        solve_mid_p_limit(batch, n, b, UPPER, batch.upper)


register_kernel("poisson.at_most", wrap_kernel(&compute_poisson_cdf))
register_kernel("poisson.at_least", wrap_kernel(&compute_poisson_tail))
register_kernel("poisson.classical", wrap_kernel(&compute_classical_limits))
register_kernel("poisson.gehrels", wrap_kernel(&compute_gehrels_limits))
register_kernel("poisson.mid-p", wrap_kernel(&compute_mid_p_limits))
