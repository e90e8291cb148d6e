# Limits from the averaged count's tails: classical (Cousins & Highland 1992), CLs and Bayesian.
#
# The efficiency is 1 here, and `efficiency_error` is relative. On entry, the batch's outputs hold
# the limits without errors, which serve as guesses.
#
# Requires methods/marginal.pxi, methods/posterior.pxi.

cdef extern from *:
    # The range of a root. A limit above it is reported as infinite.
    const double MIN_SIGNAL "1e-305"
    const double MAX_SIGNAL "1e100"
    # From this tail probability up, 1 − P(N ≤ k) is accurate enough at the root. Away from the
    # root, it need only have a few digits.
    const double MIN_COMPLEMENT_AT_ROOT "1e-3"
    const double MIN_USABLE_COMPLEMENT "1e-11"
    # A root's absolute tolerance is FINAL_STEP_TOLERANCE times this, times the background.
    const double BACKGROUND_SCALE "1e-7"
    # Factors on an equation's scale that leave a relative error near 1e-11 after the final step,
    # with and without an exact curvature.
    const double HALLEY_SCALE "10.0"
    const double NEWTON_SCALE "0.1"


cdef void init_null_marginal(
    Marginal* model, int error_model, double b, double b_error
) noexcept nogil:
    """The model for s = 0, where the efficiency has no effect."""
    cdef Nuisance background = make_nuisance(error_model, b, b_error)
    init_marginal(model, background, make_nuisance(GAMMA, 1, 0), MIN_COMPLEMENT_AT_ROOT)


cdef struct MarginalTailEquation:
    # ln P(event of count; s) = target.
    RootState state
    Marginal* model
    double count, target
    int event
    double previous_root, previous_slope


cdef void evaluate_marginal_tail_equation(int size, void* equation) noexcept nogil:
    cdef MarginalTailEquation* e = <MarginalTailEquation*>equation
    cdef RootState* state = &e.state
    cdef double s = state.root[0], exponent
    cdef LogProbability p = differentiate_log_probability(e.model, e.count, e.event, s)
    state.value[0], state.slope[0] = e.event * (e.target - p.value), -e.event * p.slope
    state.curvature_ratio[0] = p.curvature / p.slope
    state.scale[0] = HALLEY_SCALE * minimum(s, 1 / fabs(p.slope))
    if p.curvature != p.curvature:  # Take the slope as a power of s, through the previous iterate.
        exponent = log(p.slope / e.previous_slope) / log(s / e.previous_root)
        state.curvature_ratio[0] = select(fabs(exponent) < INFINITY, exponent / s, 0)
        state.scale[0] *= NEWTON_SCALE / HALLEY_SCALE
    state.scale[0] += BACKGROUND_SCALE * e.model.background.value
    e.previous_root, e.previous_slope = s, p.slope


cdef double solve_marginal_tail(
    Marginal* model, double count, int event, double target, double guess, double log_min_tail
) noexcept nogil:
    """Return the s at which ln P is `target`.

    At the root, P(N ≤ count; s) / P(N ≤ count; 0) is at least exp(`log_min_tail`). That bounds the
    root, by a quantile of G over one of ε.
    """
    cdef MarginalTailEquation e
    cdef double level = LN2 - log_min_tail, root = 0
    cdef double high = count + 1 + sqrt(2 * (count + 1) * level) + level
    high = minimum(high / bound_nuisance_quantile(&model.efficiency, level), 2 * MAX_SIGNAL)
    if high > MAX_SIGNAL:
        if event * (compute_log_probability(model, count, event, MAX_SIGNAL) - target) > 0:
            return INFINITY
    e.model, e.count, e.event, e.target = model, count, event, target
    e.previous_root = e.previous_slope = NAN
    init_root(&e.state, 0, clip(guess, 2 * MIN_SIGNAL, 0.5 * high), MIN_SIGNAL, high, False)
    find_roots(1, evaluate_marginal_tail_equation, &e, sizeof(RootState), &root)
    return select(root > MAX_SIGNAL, INFINITY, root)


cdef inline double estimate_uncertain_limit(
    double limit, double net, int side, double z, double background_error, double efficiency_error
) noexcept nogil:
    """Widen a limit without errors, by adding them in quadrature to its distance from `net`."""
    cdef double centre = maximum(net, select(side == UPPER, limit / (1 + z), 0))
    cdef double distance = sqrt((limit - centre) ** 2 + (z * background_error) ** 2)
    limit = maximum(centre + side * distance, 0.25 * limit)
    distance = fabs(log(limit / centre))
    distance = sqrt(distance * distance + (z * efficiency_error) ** 2) - distance
    return limit * exp(side * select(distance > 0, distance, 0))


cdef struct UncertainCount:
    # One lane of a batch.
    Marginal model
    double n, z, alpha, log_alpha


cdef void init_uncertain_count(
    UncertainCount* lane, Batch* batch, int i, double n, double b, double b_error, double e_error
) noexcept nogil:
    lane.n, lane.z = n, batch.confidence.z[i]
    lane.alpha, lane.log_alpha = batch.confidence.alpha[i], batch.confidence.log_alpha[i]
    init_marginal(
        &lane.model,
        make_nuisance(batch.option, b, b_error),
        make_nuisance(batch.option, 1, e_error),
        select(lane.alpha >= MIN_COMPLEMENT_AT_ROOT, MIN_USABLE_COMPLEMENT, INFINITY),
    )


cdef double widen_limit(UncertainCount* lane, int side, double limit) noexcept nogil:
    cdef Marginal* model = &lane.model
    cdef double net = lane.n - model.background.value + (side == UPPER)
    if not limit > 0:  # Only the errors make the limit positive.
        limit = 0.1 * marginal_std(model, lane.n, 0)
    return estimate_uncertain_limit(
        limit, net, side, lane.z, model.background.error, minimum(model.efficiency.width, 1)
    )


cdef double solve_marginal_lower_limit(UncertainCount* lane, double limit) noexcept nogil:
    """P(N ≥ n; s) = α, or 0 if that holds already at s = 0."""
    if lane.n == 0 or compute_log_probability(&lane.model, lane.n - 1, ABOVE, 0) >= lane.log_alpha:
        return 0
    limit = widen_limit(lane, LOWER, limit)
    return solve_marginal_tail(
        &lane.model, lane.n - 1, ABOVE, lane.log_alpha, limit, log1p(-lane.alpha)
    )


cdef double solve_marginal_cls_limit(UncertainCount* lane, double limit) noexcept nogil:
    """P(N ≤ n; s) / P(N ≤ n; 0) = α."""
    cdef double target = compute_log_probability(&lane.model, lane.n, AT_MOST, 0) + lane.log_alpha
    limit = widen_limit(lane, UPPER, limit)
    return solve_marginal_tail(&lane.model, lane.n, AT_MOST, target, limit, lane.log_alpha)


cdef double solve_marginal_classical_limit(UncertainCount* lane, double limit) noexcept nogil:
    """P(N ≤ n; s) = α.

    If s = 0 is rejected, the result is the negative limit for the exactly known background that
    has the same P(N ≤ n; 0). So it is continuous in both the count and the errors.
    """
    cdef double log_null = compute_log_probability(&lane.model, lane.n, AT_MOST, 0)
    cdef double shape = lane.n + 1, zero = 0, background = 0
    if not log_null <= lane.log_alpha:
        limit = widen_limit(lane, UPPER, limit)
        return solve_marginal_tail(
            &lane.model, lane.n, AT_MOST, lane.log_alpha, limit, lane.log_alpha
        )
    solve_upper_quantiles(1, &shape, &log_null, &zero, &background)
    solve_upper_quantiles(1, &shape, &lane.log_alpha, &background, &limit)
    return minimum(limit, 0)


cdef double solve_marginal_credible_lower_limit(UncertainCount* lane, double limit) noexcept nogil:
    """P(N ≤ n; s) / P(N ≤ n; 0) = 1 − α, in terms of the smaller tail."""
    cdef Marginal* model = &lane.model
    cdef double log_null = compute_log_probability(model, lane.n, AT_MOST, 0)
    cdef double log_ratio = log1p(-lane.alpha), target = log_null + log_ratio
    cdef int event = AT_MOST
    if log_null > -LN2:
        event = ABOVE
        target = compute_log_probability(model, lane.n, ABOVE, 0)
        target = log_add_exp(target, log_null + lane.log_alpha)
    limit = widen_limit(lane, LOWER, limit)
    return solve_marginal_tail(model, lane.n, event, target, limit, log_ratio)


cdef void solve_uncertain_cls(UncertainCount* lane, Out lower, Out upper) noexcept nogil:
    if lower:
        lower[0] = solve_marginal_lower_limit(lane, lower[0])
    if upper:
        upper[0] = solve_marginal_cls_limit(lane, upper[0])


cdef void solve_uncertain_classical(UncertainCount* lane, Out lower, Out upper) noexcept nogil:
    if lower:
        lower[0] = solve_marginal_lower_limit(lane, lower[0])
    if upper:
        upper[0] = solve_marginal_classical_limit(lane, upper[0])


cdef void solve_uncertain_bayes(UncertainCount* lane, Out lower, Out upper) noexcept nogil:
    """The posterior's upper tail is the mean of P(N ≤ n; ε s + b) / ε, over its value at s = 0."""
    if lane.model.efficiency.width > 0:
        lane.model.efficiency = weight_by_reciprocal(lane.model.efficiency)
    if lower:
        lower[0] = solve_marginal_credible_lower_limit(lane, lower[0])
    if upper:
        upper[0] = solve_marginal_cls_limit(lane, upper[0])
