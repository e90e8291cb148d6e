# The unified interval for the averaged count (Conrad et al. 2003, Phys. Rev. D 67, 012002).
#
# The search is that of methods/feldman_cousins.pxi. Here each count's best fit, and the signal at
# which two counts swap rank, have no closed form and are roots themselves.
#
# Requires methods/marginal_limits.pxi.

cdef extern from *:
    # From this α up, 1 − P(N ≤ k) gives this method's six digits.
    const double MIN_BELT_COMPLEMENT_ALPHA "1e-6"
    const double MIN_BELT_COMPLEMENT "1e-13"
    # A root's absolute tolerance is FINAL_STEP_TOLERANCE times this.
    const double BELT_MIN_SCALE "1e-5"
    # The best fit for a count is near that count or below it.
    const double MAX_BEST_FIT_FACTOR "4.0"
    # An end whose belt reaches more counts is reported as infinite.
    const double MAX_BELT_COUNT "1e12"


cdef struct RankedCount:
    # A count, the signal that maximises its probability, and the log of that maximum.
    double count, best_signal, log_maximum


cdef struct Belt:
    RootState state
    Marginal* model
    RankedCount observed, other
    int side
    double log_alpha


cdef inline double get_belt_scale(Belt* belt, double count, double s) noexcept nogil:
    return minimum(marginal_std(belt.model, count, s), s) + BELT_MIN_SCALE


cdef double solve_belt_equation(
    Belt* belt, Equation evaluate, double guess, double first_end, double second_end
) noexcept nogil:
    cdef double low = minimum(first_end, second_end), high = maximum(first_end, second_end)
    cdef double root = 0
    init_root(&belt.state, 0, guess, low, high, low == high)
    find_roots(1, evaluate, belt, sizeof(RootState), &root)
    return root


cdef void evaluate_best_signal_equation(int size, void* equation) noexcept nogil:
    cdef Belt* belt = <Belt*>equation
    cdef RootState* state = &belt.state
    cdef double count = belt.other.count, s = state.root[0]
    cdef LogProbability p = differentiate_log_probability(belt.model, count, EXACTLY, s)
    state.value[0], state.slope[0], state.curvature_ratio[0] = -p.slope, -p.curvature, 0
    state.scale[0] = HALLEY_SCALE * get_belt_scale(belt, count, s + 1)


cdef void rank_other_count(Belt* belt, double count) noexcept nogil:
    """Set `belt.other`. At s = 0, the slope of P(k) has the sign of P(k − 1) − P(k)."""
    cdef Marginal* model = belt.model
    cdef double log_null = compute_log_probability(model, count, EXACTLY, 0)
    belt.other = RankedCount(count, 0, log_null)
    if count > 0 and compute_log_probability(model, count - 1, EXACTLY, 0) >= log_null:
        belt.other.best_signal = solve_belt_equation(
            belt,
            evaluate_best_signal_equation,
            maximum(count - model.background.value, 1),
            0,
            MAX_BEST_FIT_FACTOR * count,
        )
        belt.other.log_maximum = compute_log_probability(
            model, count, EXACTLY, belt.other.best_signal
        )


cdef void evaluate_rank_swap_equation(int size, void* equation) noexcept nogil:
    cdef Belt* belt = <Belt*>equation
    cdef RootState* state = &belt.state
    cdef double s = state.root[0]
    cdef LogProbability p = differentiate_log_probability(belt.model, belt.other.count, EXACTLY, s)
    cdef LogProbability q = differentiate_log_probability(
        belt.model, belt.observed.count, EXACTLY, s
    )
    state.value[0] = (p.value - belt.other.log_maximum) - (q.value - belt.observed.log_maximum)
    state.value[0] *= belt.side
    state.slope[0] = belt.side * (p.slope - q.slope)
    state.curvature_ratio[0] = (p.curvature - q.curvature) / (p.slope - q.slope)
    state.scale[0] = get_belt_scale(belt, minimum(belt.other.count, belt.observed.count), s)


cdef double solve_rank_swap(Belt* belt, double count) noexcept nogil:
    """Return the signal at which `count` overtakes the observed one, between their best fits."""
    if count < 0:
        return 0
    rank_other_count(belt, count)
    cdef double first = belt.observed.best_signal, second = belt.other.best_signal
    return solve_belt_equation(
        belt, evaluate_rank_swap_equation, 0.5 * (first + second), first, second
    )


cdef double compute_log_outside(Belt* belt, double s, double* slope) noexcept nogil:
    """Return ln P of the counts not strictly between the two, and set any `slope`."""
    cdef double counts[2]
    cdef LogProbability tails[2]
    cdef double total
    counts[0] = minimum(belt.observed.count, belt.other.count)
    counts[1] = maximum(belt.observed.count, belt.other.count) - 1
    for k in range(2):
        event = ABOVE if k else AT_MOST
        tails[k] = LogProbability(-INFINITY, 0, 0)
        if counts[k] >= 0 and slope:
            tails[k] = differentiate_log_probability(belt.model, counts[k], event, s)
        elif counts[k] >= 0:
            tails[k].value = compute_log_probability(belt.model, counts[k], event, s)
    total = log_add_exp(tails[0].value, tails[1].value)
    if slope:
        slope[0] = tails[0].slope * exp(tails[0].value - total)
        slope[0] += tails[1].slope * exp(tails[1].value - total)
    return total


cdef void evaluate_belt_edge_equation(int size, void* equation) noexcept nogil:
    cdef Belt* belt = <Belt*>equation
    cdef RootState* state = &belt.state
    cdef double s = state.root[0], slope = 0
    state.value[0] = belt.side * (belt.log_alpha - compute_log_outside(belt, s, &slope))
    state.slope[0], state.curvature_ratio[0] = -belt.side * slope, 0
    state.scale[0] = get_belt_scale(belt, belt.observed.count, s)


cdef void test_marginal_rejection(int size, In steps, void* context, Out margin) noexcept nogil:
    """Test for rejection just before the count `steps` + 1 away overtakes the observed one."""
    cdef Belt* belt = <Belt*>context
    cdef double count = belt.observed.count + belt.side * (steps[0] + 1)
    if not -1 <= count <= MAX_BELT_COUNT:  # The swap with the count −1 stands for s = 0.
        margin[0] = 0
        return
    cdef double s = solve_rank_swap(belt, count)
    belt.other.count = count
    if belt.side == UPPER and s == 0:
        margin[0] = -1
    else:
        margin[0] = belt.log_alpha - compute_log_outside(belt, s, NULL) if s == s else NAN


cdef double solve_marginal_belt_end(Belt* belt, int side, double count_guess) noexcept nogil:
    cdef double guess = side * (count_guess - belt.observed.count) - 1, steps = 0
    belt.side = side
    find_first_count(1, test_marginal_rejection, belt, &guess, &steps)
    cdef double count = belt.observed.count + side * (steps + 1)
    if not -1 <= count <= MAX_BELT_COUNT:
        return select(count < -1, 0, count * INFINITY)
    cdef double inner = solve_rank_swap(belt, count - side), outer = solve_rank_swap(belt, count)
    belt.other.count = count
    if compute_log_outside(belt, inner, NULL) <= belt.log_alpha:
        return inner
    return solve_belt_equation(
        belt, evaluate_belt_edge_equation, 0.5 * (inner + outer), inner, outer
    )


cdef double estimate_far_count(UncertainCount* lane, int side, double limit) noexcept nogil:
    """Guess the other end of the accepted counts, at the limit."""
    cdef double s = widen_limit(lane, side, limit), mean = lane.model.background.value + s
    return mean + side * lane.z * marginal_std(&lane.model, mean, s) + lane.z * lane.z / 6


cdef void solve_uncertain_feldman_cousins(
    UncertainCount* lane, Out lower, Out upper
) noexcept nogil:
    cdef Belt belt
    belt.model, belt.log_alpha = &lane.model, lane.log_alpha + LN2
    if 2 * lane.alpha >= MIN_BELT_COMPLEMENT_ALPHA:
        lane.model.min_complement = MIN_BELT_COMPLEMENT
    rank_other_count(&belt, lane.n)
    belt.observed = belt.other
    if lower and (
        belt.observed.best_signal == 0
        or compute_log_probability(belt.model, lane.n - 1, ABOVE, 0) > belt.log_alpha
    ):
        lower[0] = 0
    elif lower:
        lower[0] = solve_marginal_belt_end(&belt, LOWER, estimate_far_count(lane, LOWER, lower[0]))
    if upper:
        upper[0] = maximum(
            solve_marginal_belt_end(&belt, UPPER, estimate_far_count(lane, UPPER, upper[0])),
            upper[0],
        )
