# The binomial intervals of Blaker (2000) and of Feldman & Cousins (1998), with no grid.
#
# Both rank the counts, and accept x while the counts that don't outrank it have a probability above
# α. Below the best fit those are X ≥ x and X ≤ k, where k falls by one at each rank swap. So the
# lower end is found as in methods/feldman_cousins.pxi: by searching for the first k at whose swap x
# is rejected, and then for a root between that swap and the previous one.
#
# Requires methods/binomial.pxi.

cdef extern from *:
    # A p-value whose log is this close to ln α at a swap, relative, ties with it and is accepted.
    # At p = 1/2 such a tie is a double root, which rounding alone would move by 1e-8.
    const double SWAP_TIE_TOLERANCE "1e-14"


cdef struct TwoTailEquation:
    # P(X ≥ x) and P(X ≤ k), in x + y trials, add up to α or are equal. The root is the odds.
    RootState state
    Lanes x, y, k, log_alpha


cdef struct TwoTails:
    # For each of the two tails, its log, and the `hazard` and `shift` of special/beta.pxi.
    Lanes log_upper, upper_hazard, upper_shift, log_lower, lower_hazard, lower_shift


cdef void compute_two_tails(int size, TwoTailEquation* e, TwoTails* tails) noexcept nogil:
    cdef Lanes a, b, prefactor
    cdef Tail t
    add_scalar(size, b, e.y, 1)
    compute_beta_prefactors(size, e.x, b, prefactor)
    compute_beta_tails(size, e.x, b, prefactor, e.state.root, LOWER, tails.upper_shift, &t)
    for i in range(size):
        tails.log_upper[i], tails.upper_hazard[i] = log_tail(&t, i), t.hazard[i]
        e.state.scale[i] = 0.25 * e.state.root[i] / (1 + 2.5 * prefactor[i]) ** 2
        a[i] = maximum(e.k[i], 0) + 1
        b[i] = e.x[i] + e.y[i] + 1 - a[i]
    compute_beta_prefactors(size, a, b, prefactor)
    compute_beta_tails(size, a, b, prefactor, e.state.root, UPPER, tails.lower_shift, &t)
    for i in range(size):
        tails.log_lower[i] = select(e.k[i] < 0, -INFINITY, log_tail(&t, i))
        tails.lower_hazard[i] = t.hazard[i]


cdef void evaluate_tail_sum_equation(int size, void* equation) noexcept nogil:
    cdef TwoTailEquation* e = <TwoTailEquation*>equation
    cdef RootState* state = &e.state
    cdef TwoTails tails
    cdef double total, rising, falling, slope, curvature
    compute_two_tails(size, e, &tails)
    for i in range(size):
        total = log_add_exp(tails.log_upper[i], tails.log_lower[i])
        rising = tails.upper_hazard[i] * exp(tails.log_upper[i] - total)
        falling = tails.lower_hazard[i] * exp(tails.log_lower[i] - total)
        slope = rising - falling
        curvature = (falling * tails.lower_shift[i] - rising * tails.upper_shift[i]) / slope
        state.value[i], state.slope[i] = total - e.log_alpha[i], slope / state.root[i]
        state.curvature_ratio[i] = (curvature - slope - 1) / state.root[i]


cdef void evaluate_equal_tails_equation(int size, void* equation) noexcept nogil:
    cdef TwoTailEquation* e = <TwoTailEquation*>equation
    cdef RootState* state = &e.state
    cdef TwoTails tails
    cdef double upper, lower, curvature
    compute_two_tails(size, e, &tails)
    for i in range(size):
        upper, lower = tails.upper_hazard[i], tails.lower_hazard[i]
        curvature = lower * (lower - tails.lower_shift[i]) - upper * (upper + tails.upper_shift[i])
        state.value[i] = tails.log_upper[i] - tails.log_lower[i]
        state.slope[i] = (upper + lower) / state.root[i]
        state.curvature_ratio[i] = (curvature / (upper + lower) - 1) / state.root[i]


cdef inline double likelihood_swap_odds(double x, double y, double k) noexcept nogil:
    """The odds at which k < x has the same likelihood ratio as x, which is linear in their log."""
    cdef double middle = 0.5 * (x + k), shift = 0.5 * (x - k), odds = middle / (y + shift)
    cdef double difference = two_cell_deviance(k, y + 2 * shift, odds, shift)
    return odds * exp((two_cell_deviance(x, y, odds, -shift) - difference) / (x - k))


cdef struct BinomialScan:
    Batch* batch
    In x, y
    In central_odds  # those of Clopper and Pearson's lower end


cdef void init_two_tail_equation(BinomialScan* scan, In steps, TwoTailEquation* e) noexcept nogil:
    """The count x − 1 always outranks or ties with x, so k starts at x − 2."""
    for i in range(scan.batch.size):
        e.x[i], e.y[i], e.k[i] = scan.x[i], scan.y[i], maximum(scan.x[i] - 2 - steps[i], -1)
        e.log_alpha[i] = scan.batch.confidence.log_two_alpha[i]


cdef void test_likelihood_rejection(int size, In steps, void* context, Out margin) noexcept nogil:
    cdef TwoTailEquation e
    init_two_tail_equation(<BinomialScan*>context, steps, &e)
    for i in range(size):
        e.state.root[i] = likelihood_swap_odds(e.x[i], e.y[i], maximum(e.k[i], 0))
    evaluate_tail_sum_equation(size, &e)
    for i in range(size):
        margin[i] = select(e.k[i] < 0, 0, SWAP_TIE_TOLERANCE * e.log_alpha[i] - e.state.value[i])


cdef void test_blaker_rejection(int size, In steps, void* context, Out margin) noexcept nogil:
    """At a swap the tails are equal, so x is rejected there if it is below the central limit."""
    cdef BinomialScan* scan = <BinomialScan*>context
    cdef TwoTailEquation e
    cdef TwoTails tails
    init_two_tail_equation(scan, steps, &e)
    copy_lanes(size, e.state.root, scan.central_odds)
    compute_two_tails(size, &e, &tails)
    for i in range(size):
        margin[i] = (1 + SWAP_TIE_TOLERANCE) * scan.batch.confidence.log_alpha[i]
        margin[i] -= tails.log_lower[i]


cdef void find_rejecting_steps(BinomialScan* scan, CountPredicate test, Out steps) noexcept nogil:
    cdef Lanes guess
    cdef double mean
    for i in range(scan.batch.size):
        mean = (scan.x[i] + scan.y[i]) * scan.central_odds[i] / (1 + scan.central_odds[i])
        guess[i] = scan.x[i] - 2 - mean
        guess[i] += scan.batch.confidence.z[i] * sqrt(mean / (1 + scan.central_odds[i]))
    find_first_count(scan.batch.size, test, scan, guess, steps)


cdef void solve_belt_segment(BinomialScan* scan, In steps, In outer, Out odds) noexcept nogil:
    """Replace the odds at the previous swap with the root, if x is still accepted beyond it."""
    cdef int size = scan.batch.size
    cdef TwoTailEquation e
    cdef double guess
    cdef bint at_swap, is_exact
    init_two_tail_equation(scan, steps, &e)
    copy_lanes(size, e.state.root, odds)
    evaluate_tail_sum_equation(size, &e)
    for i in range(size):
        # With no lower tail, the first term of the upper one is twice that at the central limit.
        guess = select(e.k[i] < 0, scan.central_odds[i] * exp(LN2 / e.x[i]), odds[i])
        at_swap, is_exact = not e.state.value[i] > 0, guess < FIRST_TERM_MAX_ODDS
        guess = select(at_swap, odds[i], minimum(guess, odds[i]))
        init_root(&e.state, i, guess, outer[i], odds[i], at_swap | is_exact)
    find_roots(size, evaluate_tail_sum_equation, &e, sizeof(e), odds)


cdef void solve_feldman_cousins_odds(Batch* batch, In x, In y, Out odds) noexcept nogil:
    cdef Lanes central_odds, steps, outer
    cdef BinomialScan scan = BinomialScan(batch, x, y, &central_odds[0])
    cdef double k
    solve_clopper_pearson_odds(batch, x, y, central_odds)
    find_rejecting_steps(&scan, test_likelihood_rejection, steps)
    for i in range(batch.size):
        k = x[i] - 2 - steps[i]
        outer[i] = select(k < 0, 0, likelihood_swap_odds(x[i], y[i], maximum(k, 0)))
        odds[i] = likelihood_swap_odds(x[i], y[i], k + 1)
    solve_belt_segment(&scan, steps, outer, odds)


cdef void solve_blaker_odds(Batch* batch, In x, In y, Out odds) noexcept nogil:
    cdef Lanes central_odds, steps, previous_steps
    cdef BinomialScan scan = BinomialScan(batch, x, y, &central_odds[0])
    cdef TwoTailEquation e
    solve_clopper_pearson_odds(batch, x, y, central_odds)
    find_rejecting_steps(&scan, test_blaker_rejection, steps)
    add_scalar(batch.size, previous_steps, steps, -1)
    init_two_tail_equation(&scan, previous_steps, &e)
    for i in range(batch.size):
        init_root(&e.state, i, likelihood_swap_odds(x[i], y[i], e.k[i]), 0, INFINITY, False)
    find_roots(batch.size, evaluate_equal_tails_equation, &e, sizeof(e), odds)
    solve_belt_segment(&scan, steps, central_odds, odds)


cdef void compute_blaker_interval(Batch* batch, In successes, In trials) noexcept nogil:
    compute_symmetric_limits(batch, successes, trials, solve_blaker_odds)


cdef void compute_binomial_feldman_cousins(Batch* batch, In successes, In trials) noexcept nogil:
    compute_symmetric_limits(batch, successes, trials, solve_feldman_cousins_odds)


register_kernel("binomial.blaker", wrap_kernel(&compute_blaker_interval), 8192)
register_kernel("binomial.feldman-cousins", wrap_kernel(&compute_binomial_feldman_cousins), 8192)
