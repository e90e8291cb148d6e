# Limits on a probability, from x successes and y failures.
#
# Most methods are written as the odds at their lower limit. The upper limit is then that of the
# failures, since every method is symmetric.
#
# Requires special/beta.pxi, methods/sensitivity.pxi.

# Sets the odds at the lower limit, for x ≥ 1.
ctypedef void (*LowerOdds)(Batch* batch, In x, In y, Out odds) noexcept nogil


cdef inline void clip_successes(int size, In successes, In trials, Out clipped) noexcept nogil:
    """A table of counts (runtime/tabulate.pxi) can extend past `trials`, in rows never read."""
    for i in range(size):
        clipped[i] = minimum(successes[i], trials[i])


cdef void compute_symmetric_limits(
    Batch* batch, In x, In trials, LowerOdds solve_odds
) noexcept nogil:
    cdef Out lower = batch.lower, upper = batch.upper
    cdef Lanes successes, failures, count, odds
    clip_successes(batch.size, x, trials, successes)
    for i in range(batch.size):
        failures[i] = trials[i] - successes[i]
    if lower:
        replace_zero_counts(batch.size, successes, count)
        solve_odds(batch, count, failures, odds)
        for i in range(batch.size):
            lower[i] = select(odds[i] == INFINITY, 1, odds[i] / (1 + odds[i]))
            lower[i] = select(successes[i] == 0, 0, lower[i])
    if upper:
        replace_zero_counts(batch.size, failures, count)
        solve_odds(batch, count, successes, odds)
        for i in range(batch.size):
            upper[i] = select(failures[i] == 0, 1, 1 / (1 + odds[i]))


cdef void solve_shifted_odds(
    Batch* batch, In x, In y, double x_shift, double y_shift, Out odds
) noexcept nogil:
    cdef Lanes a, b
    add_scalar(batch.size, a, x, x_shift)
    add_scalar(batch.size, b, y, y_shift)
    solve_lower_odds(batch.size, a, b, batch.confidence.z, batch.confidence.log_alpha, odds)


cdef void solve_clopper_pearson_odds(Batch* batch, In x, In y, Out odds) noexcept nogil:
    solve_shifted_odds(batch, x, y, 0, 1, odds)


cdef void solve_jeffreys_odds(Batch* batch, In x, In y, Out odds) noexcept nogil:
    solve_shifted_odds(batch, x, y, 0.5, 0.5, odds)


cdef void solve_flat_prior_odds(Batch* batch, In x, In y, Out odds) noexcept nogil:
    solve_shifted_odds(batch, x, y, 1, 1, odds)


cdef void evaluate_binomial_mid_p_equation(int size, void* equation) noexcept nogil:
    """Half of P(X = x), which is the tail times its hazard over x (1 − p), leaves the tail."""
    cdef BetaEquation* e = <BetaEquation*>equation
    cdef RootState* state = &e.state
    cdef double r, x, y, half_pmf_ratio, weight
    evaluate_beta_equation(size, e)
    for i in range(size):
        r, x, y = state.root[i], e.a[i], e.b[i] - 1
        half_pmf_ratio, weight = 0.5 * state.slope[i] * r * (1 + r) / x, mad(y, r, x)
        state.value[i] += log1p(-half_pmf_ratio)
        state.slope[i] = half_pmf_ratio / (1 - half_pmf_ratio) * weight / (r * (1 + r))
        state.curvature_ratio[i] = ((y - x) * r / weight + fma(-y, r, x)) / (r * (1 + r))
        state.curvature_ratio[i] -= state.slope[i] + 1 / r


cdef void solve_mid_p_odds(Batch* batch, In x, In y, Out odds) noexcept nogil:
    cdef Confidence* c = batch.confidence
    cdef BetaEquation e
    cdef Lanes b
    cdef double guess
    add_scalar(batch.size, b, y, 1)
    init_beta_equation(batch.size, x, b, c.z, c.log_alpha, &e)
    for i in range(batch.size):
        # A tiny tail is its first term, which is halved. With no failures, it is the only term.
        guess = e.state.root[i] * exp(LN2 / x[i])
        guess = select(y[i] == 0, 1 / expm1(minimum(fabs(c.log_two_alpha[i]) / x[i], 709)), guess)
        init_root(&e.state, i, guess, 0, INFINITY, (y[i] == 0) | (guess < FIRST_TERM_MAX_ODDS))
    find_roots(batch.size, evaluate_binomial_mid_p_equation, &e, sizeof(e), odds)


cdef void compute_clopper_pearson_limits(Batch* batch, In successes, In trials) noexcept nogil:
    compute_symmetric_limits(batch, successes, trials, solve_clopper_pearson_odds)


cdef void compute_binomial_jeffreys_limits(Batch* batch, In successes, In trials) noexcept nogil:
    compute_symmetric_limits(batch, successes, trials, solve_jeffreys_odds)


cdef void compute_binomial_bayes_limits(Batch* batch, In successes, In trials) noexcept nogil:
    compute_symmetric_limits(batch, successes, trials, solve_flat_prior_odds)


cdef void compute_binomial_mid_p_limits(Batch* batch, In successes, In trials) noexcept nogil:
    compute_symmetric_limits(batch, successes, trials, solve_mid_p_odds)


cdef void compute_wilson_limits(Batch* batch, In successes, In n) noexcept nogil:
    """The roots of (x − n p)² = z² n p (1 − p). Their product gives the smaller one."""
    cdef In z = &batch.confidence.z[0]
    cdef Out lower = batch.lower, upper = batch.upper
    cdef Lanes x, fraction, numerator
    clip_successes(batch.size, successes, n, x)
    for i in range(batch.size):
        fraction[i] = x[i] / n[i]
        numerator[i] = sqrt(mad(fraction[i], n[i] - x[i], 0.25 * z[i] * z[i]))
        numerator[i] = mad(z[i], mad(0.5, z[i], numerator[i]), x[i])
    if lower:
        for i in range(batch.size):
            lower[i] = select(x[i] == 0, 0, fraction[i] * (x[i] / numerator[i]))
    if upper:
        for i in range(batch.size):
            upper[i] = select(x[i] == n[i], 1, minimum(numerator[i] / mad(z[i], z[i], n[i]), 1))


cdef void compute_agresti_coull_limits(Batch* batch, In successes, In n) noexcept nogil:
    """Wald's interval after adding z² / 2 successes and as many failures."""
    cdef In z = &batch.confidence.z[0]
    cdef Out lower = batch.lower, upper = batch.upper
    cdef Lanes x, end, product
    cdef double added, total, centre
    clip_successes(batch.size, successes, n, x)
    for i in range(batch.size):
        added, total = 0.5 * z[i] * z[i], mad(z[i], z[i], n[i])
        centre = (x[i] + added) / total
        end[i] = centre + z[i] * sqrt(centre * ((n[i] - x[i]) + added)) / total
        # The product of the two ends gives the lower one with less cancellation.
        product[i] = centre * mad(added, 4 * x[i] - n[i], x[i] * n[i]) / (total * total)
    if lower:
        for i in range(batch.size):
            lower[i] = select(x[i] == 0, 0, clip(product[i] / end[i], 0, 1))
    if upper:
        for i in range(batch.size):
            upper[i] = select(x[i] == n[i], 1, minimum(end[i], 1))


cdef void compute_lower_beta_tail(Batch* batch, In a, In b, In odds) noexcept nogil:
    cdef Out result = batch.result
    cdef Lanes prefactor, shift
    cdef Tail t
    compute_beta_prefactors(batch.size, a, b, prefactor)
    compute_beta_tails(batch.size, a, b, prefactor, odds, LOWER, shift, &t)
    for i in range(batch.size):
        result[i] = exp(log_tail(&t, i))


cdef struct BinomialCoverageContext:
    Batch* batch
    In probability, trials
    int side


cdef void test_binomial_end(int size, In count, void* context, Out margin) noexcept nogil:
    """Test whether the upper end reaches the probability, or the lower end exceeds it."""
    cdef BinomialCoverageContext* truth = <BinomialCoverageContext*>context
    cdef Lanes successes
    clip_successes(size, count, truth.trials, successes)
    compute_method_limit(truth.batch, size, successes, truth.trials, truth.side, margin)
    for i in range(size):
        margin[i] -= truth.probability[i]
        margin[i] = select((margin[i] == 0) & (truth.side == LOWER), -1, margin[i])
        margin[i] = select(count[i] > truth.trials[i], 0, margin[i])


cdef void compute_coverage_tail(Batch* batch, In p, In n, int side, Out tail) noexcept nogil:
    """Set the probability that the end on that side misses p."""
    cdef BinomialCoverageContext truth = BinomialCoverageContext(batch, p, n, side)
    cdef Lanes guess, first, a, b, odds, shift, prefactor, sides
    cdef Tail t
    cdef double inside
    cdef bint is_empty
    for i in range(batch.size):
        guess[i] = n[i] * p[i] - side * batch.confidence.z[i] * sqrt(n[i] * p[i] * (1 - p[i]))
    find_first_count(batch.size, test_binomial_end, &truth, guess, first)
    for i in range(batch.size):
        a[i], b[i] = maximum(first[i], 1), maximum(n[i] - first[i] + 1, 1)
        inside = select((p[i] == 0) | (p[i] == 1), 0.5, p[i])
        odds[i], shift[i], sides[i] = inside / (1 - inside), fma(a[i] + b[i], inside, -a[i]), side
    compute_beta_prefactors(batch.size, a, b, prefactor)
    compute_near_tails_at_odds(batch.size, a, b, odds, shift, &t)
    select_tail_side(batch.size, prefactor, sides, &t)
    for i in range(batch.size):
        is_empty = (first[i] == 0) | (first[i] > n[i]) | (p[i] == 0) | (p[i] == 1)
        tail[i] = select(is_empty, 0, exp(log_tail(&t, i)))


cdef void compute_binomial_coverage(Batch* batch, In probability, In trials) noexcept nogil:
    """Both ends increase with the successes, so those that miss form two tails."""
    cdef Out coverage = batch.result
    cdef Lanes too_low, too_high
    compute_coverage_tail(batch, probability, trials, UPPER, too_low)
    compute_coverage_tail(batch, probability, trials, LOWER, too_high)
    for i in range(batch.size):
        coverage[i] = maximum((1 - too_low[i]) - too_high[i], 0)


register_kernel("binomial.clopper-pearson", wrap_kernel(&compute_clopper_pearson_limits))
register_kernel("binomial.mid-p", wrap_kernel(&compute_binomial_mid_p_limits))
register_kernel("binomial.wilson", wrap_kernel(&compute_wilson_limits))
register_kernel("binomial.agresti-coull", wrap_kernel(&compute_agresti_coull_limits))
register_kernel("binomial.jeffreys", wrap_kernel(&compute_binomial_jeffreys_limits))
register_kernel("binomial.bayes", wrap_kernel(&compute_binomial_bayes_limits))
register_kernel("binomial.coverage", wrap_kernel(&compute_binomial_coverage), 4096)
register_kernel("binomial.beta_tail", wrap_kernel(&compute_lower_beta_tail))
