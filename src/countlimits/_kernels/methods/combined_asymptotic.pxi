# The asymptotic CLs limit of one signal in several bins, from the statistic q̃ of Cowan, Cranmer,
# Gross & Vitells 2011, Eur. Phys. J. C 71, 1554. Equation numbers are theirs.
#
# Every error is a gamma penalty. x and s are as in methods/combined_bayes.pxi.
#
# Requires methods/combined_bayes.pxi.


cdef struct Cost:
    # −ln L, and its first two derivatives.
    double value, slope, curvature


cdef struct CombinedProfile:
    RootState state
    Bins* bins
    double efficiency_shape  # (1 / error)², or ∞
    # The Asimov data set has each count, and each nominal background, at its fit for s = 0.
    bint is_asimov
    double max_count  # at least the total count of either data set
    double s, best_cost


cdef Cost compute_combined_cost(CombinedProfile* profile, double x) noexcept nogil:
    """Profile each background, which is an on/off measurement of (b / error)² off counts."""
    cdef Bins* bins = profile.bins
    cdef Cost cost = Cost(0, 0, 0)
    cdef double n, b, ratio, share, signal, background, change, excess, mean, variance
    for index in range(bins.count):
        n, b, share = bins.n[index], bins.b[index], bins.share[index]
        ratio = bins.b_error[index] ** 2 / b if has_error(b, bins.b_error[index]) else 0
        if share == 0:
            continue
        if profile.is_asimov:
            n = b = mad(n, ratio, b) / (1 + ratio)
        signal, background, change, variance = share * x, b, 0, 0
        excess = compensated_difference(b, signal, n)
        if ratio > 0:
            background = profiled_background(n, b / ratio, ratio, signal)
            change = profiled_background_change(n, b / ratio, ratio, signal, b, b * excess)
            cost.value += deviance(b, background, change) / ratio
            variance = ratio * background * background / b
        mean = background + signal
        cost.value += deviance(n, mean, excess + change)
        cost.slope += share * select(n == 0, 1, (excess + change) / mean)
        cost.curvature += select(n == 0, 0, share * share / (mean * mean / n + variance))
    return cost


cdef void evaluate_best_fit_equation(int size, void* equation) noexcept nogil:
    cdef CombinedProfile* profile = <CombinedProfile*>equation
    cdef RootState* state = &profile.state
    cdef Cost cost = compute_combined_cost(profile, state.root[0])
    state.value[0], state.slope[0], state.curvature_ratio[0] = cost.slope, cost.curvature, 0
    state.scale[0] = minimum(state.root[0] + 1, 1 / sqrt(cost.curvature))


cdef void evaluate_efficiency_equation(int size, void* equation) noexcept nogil:
    """The cost is stationary in ε. The root is x = ε s."""
    cdef CombinedProfile* profile = <CombinedProfile*>equation
    cdef RootState* state = &profile.state
    cdef double x = state.root[0], shape = profile.efficiency_shape
    cdef Cost cost = compute_combined_cost(profile, x)
    state.value[0] = x * cost.slope + shape * (x - profile.s) / profile.s
    state.slope[0] = cost.slope + x * cost.curvature + shape / profile.s
    state.curvature_ratio[0], state.scale[0] = 0, SHORTEST_INTERVAL_SCALE * x


cdef double solve_profile_equation(
    CombinedProfile* profile, Equation evaluate, double guess, double low, double high
) noexcept nogil:
    cdef double root = 0
    init_root(&profile.state, 0, guess, low, high, False)
    find_roots(1, evaluate, profile, sizeof(RootState), &root)
    return root


cdef Cost compute_combined_statistic(CombinedProfile* profile, double s) noexcept nogil:
    """Return q̃ and its slope, for s above the best fit (eq. 16)."""
    cdef double x = s, penalty = 0
    if profile.efficiency_shape < INFINITY:
        # The cost's slope is at least 1 − count / x, which bounds x however large s is.
        profile.s, x = s, minimum(s, profile.max_count + profile.efficiency_shape)
        x = solve_profile_equation(profile, evaluate_efficiency_equation, x, 0, s)
        penalty = profile.efficiency_shape * deviance(1, x / s, (x - s) / s)
    cdef Cost cost = compute_combined_cost(profile, x)
    return Cost(
        2 * maximum(cost.value + penalty - profile.best_cost, MIN_NORMAL), 2 * cost.slope * x / s, 0
    )


cdef struct AsymptoticEquation:
    RootState state
    CombinedProfile observed, asimov
    double target  # ln α, or for an expected limit the root of the Asimov statistic


cdef inline double normal_hazard_anywhere(double z) noexcept nogil:
    return select(
        z > 0, normal_hazard(fabs(z)), exp(-0.5 * z * z - LOG_SQRT_TWO_PI - log_normal_sf(z))
    )


cdef void evaluate_asymptotic_cls_equation(int size, void* equation) noexcept nogil:
    """CLs is Φ(−t − √q_A) / Φ(−t), where t has the two forms of eq. 66."""
    cdef AsymptoticEquation* e = <AsymptoticEquation*>equation
    cdef RootState* state = &e.state
    cdef double s = state.root[0]
    cdef Cost q = compute_combined_statistic(&e.observed, s)
    cdef Cost asimov = compute_combined_statistic(&e.asimov, s)
    cdef double root = sqrt(asimov.value), root_slope = 0.5 * asimov.slope / root
    cdef double t = sqrt(q.value) - root, t_slope = 0.5 * q.slope / sqrt(q.value) - root_slope
    if q.value > asimov.value:
        t = 0.5 * (q.value - asimov.value) / root
        t_slope = (0.5 * (q.slope - asimov.slope) - t * root_slope) / root
    state.value[0] = e.target - (log_normal_sf(t + root) - log_normal_sf(t))
    state.slope[0] = normal_hazard_anywhere(t + root) * (t_slope + root_slope)
    state.slope[0] -= normal_hazard_anywhere(t) * t_slope
    state.curvature_ratio[0], state.scale[0] = 0, NEWTON_SCALE * minimum(s, 1 / state.slope[0])


cdef void evaluate_asimov_equation(int size, void* equation) noexcept nogil:
    cdef AsymptoticEquation* e = <AsymptoticEquation*>equation
    cdef RootState* state = &e.state
    cdef Cost asimov = compute_combined_statistic(&e.asimov, state.root[0])
    state.value[0] = sqrt(asimov.value) - e.target
    state.slope[0], state.curvature_ratio[0] = 0.5 * asimov.slope / sqrt(asimov.value), 0
    state.scale[0] = NEWTON_SCALE * state.root[0]


cdef double solve_asymptotic_limit(
    Bins* bins, double efficiency_error, double z, double log_alpha, bint is_expected
) noexcept nogil:
    """Return the observed limit, or with `is_expected` the s at which √q_A is z."""
    cdef AsymptoticEquation e
    cdef CombinedProfile* observed = &e.observed
    cdef double shape = 1 / efficiency_error**2 if has_error(1, efficiency_error) else INFINITY
    cdef double best_fit = 0, root = 0
    observed.bins, observed.efficiency_shape, observed.is_asimov = bins, shape, False
    e.asimov.bins, e.asimov.efficiency_shape, e.asimov.is_asimov = bins, shape, True
    observed.max_count = 0
    for index in range(bins.count):
        observed.max_count += maximum(bins.n[index], bins.b[index])
    e.asimov.max_count = observed.max_count
    e.asimov.best_cost, e.target = 0, z if is_expected else log_alpha
    cdef Cost first_count = compute_combined_cost(&e.asimov, 1)
    cdef double std = 1 / sqrt(2 * first_count.value)  # exact if the cost is quadratic
    if not is_expected:
        if not compute_combined_cost(observed, 0).slope >= 0:
            best_fit = solve_profile_equation(
                observed, evaluate_best_fit_equation, std, 0, INFINITY
            )
        observed.best_cost = compute_combined_cost(observed, best_fit).value
    cdef double guess = best_fit + (z + 0.5) * sqrt(std * std + best_fit)
    init_root(&e.state, 0, guess, maximum(best_fit, NEGLIGIBLE_SIGNAL), 2 * MAX_SIGNAL, False)
    if is_expected:
        find_roots(1, evaluate_asimov_equation, &e, sizeof(RootState), &root)
    else:
        find_roots(1, evaluate_asymptotic_cls_equation, &e, sizeof(RootState), &root)
    return select(root > MAX_SIGNAL, INFINITY, root)
