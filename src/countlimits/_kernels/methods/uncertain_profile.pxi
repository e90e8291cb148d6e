# Likelihood-ratio limits with the background and efficiency profiled (Rolke et al. 2005).
#
# By the log-sum inequality, deviance(n, b + ε s) is the minimum over m of deviance(m, b) +
# deviance(n − m, ε s). For a given split m, each nuisance is fitted alone by `fit_nuisance`. The
# best split is the root at which both parts have the same ratio of count to mean.
#
# Requires methods/marginal_limits.pxi, methods/gaussian_profile.pxi.

cdef extern from *:
    # Below this z, rounding can hide the cost's slope, and the cost is quadratic to about z².
    const double MAX_QUADRATIC_Z "1e-6"


cdef struct SplitEquation:
    # The root is m. `signal` is s times the nominal efficiency of 1.
    RootState state
    Lanes n, b, b_unit, b_width, signal, signal_unit, e_width
    Lanes model  # the same in every lane


cdef void fit_split(
    int size, SplitEquation* e, In split, NuisanceFit* background, NuisanceFit* signal
) noexcept nogil:
    cdef Lanes count, excess
    cdef int model = <int>e.model[0]
    for i in range(size):
        excess[i] = split[i] - e.b[i]
    fit_nuisance(size, model, split, excess, e.b, e.b_unit, e.b_width, background)
    for i in range(size):
        count[i] = e.n[i] - split[i]
        excess[i] = count[i] - e.signal[i]
    fit_nuisance(size, model, count, excess, e.signal, e.signal_unit, e.e_width, signal)


cdef void evaluate_split_equation(int size, void* equation) noexcept nogil:
    cdef SplitEquation* e = <SplitEquation*>equation
    cdef RootState* state = &e.state
    cdef NuisanceFit background, signal
    cdef double m, rest
    fit_split(size, e, state.root, &background, &signal)
    for i in range(size):
        m, rest = state.root[i], e.n[i] - state.root[i]
        state.value[i] = m * signal.x[i] - rest * background.x[i]
        state.slope[i] = (signal.x[i] - m * signal.slope[i]) + (
            background.x[i] - rest * background.slope[i]
        )
        state.curvature_ratio[i], state.scale[i] = 0, minimum(m, rest)


cdef inline double boundary_ratio(double value, double unit, double width) noexcept nogil:
    """The limit of count over mean as the count goes to 0, under a Gaussian penalty."""
    return 1 - value / unit / (unit * width * width)


cdef void solve_split(int size, SplitEquation* problem, In guess, Out split) noexcept nogil:
    cdef SplitEquation e
    cdef NuisanceFit background, signal
    cdef Lanes zero
    cdef bint no_background, no_signal
    cdef Lanes* source = &problem.n
    cdef Lanes* target = &e.n
    for row in range((sizeof(SplitEquation) - sizeof(RootState)) // sizeof(Lanes)):
        copy_lanes(size, target[row], source[row])
    for i in range(size):
        no_background = (e.n[i] == 0) | ((e.b[i] == 0) & (e.b_width[i] == 0))
        init_root(
            &e.state, i, select(no_background, 0, guess[i]), MIN_SIGNAL, e.n[i], no_background
        )
    if e.model[0] == GAUSSIAN:  # Either part may be fitted to its bound of 0.
        fill_lanes(size, zero, 0)
        fit_split(size, &e, zero, &background, &signal)
        for i in range(size):
            no_background = (
                signal.x[i] * boundary_ratio(e.b[i], e.b_unit[i], e.b_width[i]) >= e.n[i]
            )
            e.state.root[i] = select(no_background, 0, e.state.root[i])
            e.state.converged[i] = select(no_background, 1, e.state.converged[i])
        fit_split(size, &e, e.n, &background, &signal)
        for i in range(size):
            no_signal = (
                background.x[i] * boundary_ratio(e.signal[i], e.signal_unit[i], e.e_width[i])
                >= e.n[i]
            )
            e.state.root[i] = select(no_signal, e.n[i], e.state.root[i])
            e.state.converged[i] = select(no_signal, 1, e.state.converged[i])
    find_roots(size, evaluate_split_equation, &e, sizeof(e), split)


cdef void compute_profile_cost(
    int size, SplitEquation* e, In guess, Out cost, Out slope
) noexcept nogil:
    """Set −ln L at the local minimum that `guess` leads to, and its slope in s."""
    cdef NuisanceFit background, signal
    cdef Lanes split
    cdef double mean, excess
    solve_split(size, e, guess, split)
    fit_split(size, e, split, &background, &signal)
    complete_penalties(size, <int>e.model[0], e.b, e.b_width, &background)
    complete_penalties(size, <int>e.model[0], e.signal, e.e_width, &signal)
    for i in range(size):
        mean = background.x[i] + signal.x[i]
        excess = compensated_difference(background.x[i], signal.x[i], e.n[i])
        cost[i] = deviance(e.n[i], mean, excess) + background.penalty[i] + signal.penalty[i]
        slope[i] = select(e.n[i] == 0, 1, excess / mean) * (signal.x[i] / e.signal[i])


cdef struct UncertainProfileEquation:
    # √(2 (cost − best_cost)) = z, where the root is s. `split.state` serves as its `RootState`.
    SplitEquation split
    Lanes best_signal, best_cost, z, side, e_unit


cdef void evaluate_uncertain_profile_equation(int size, void* equation) noexcept nogil:
    cdef UncertainProfileEquation* e = <UncertainProfileEquation*>equation
    cdef SplitEquation* split = &e.split
    cdef RootState* state = &split.state
    cdef Lanes guess, cost, slope, other_cost, other_slope
    cdef double deviation, s
    for i in range(size):
        split.signal[i], split.signal_unit[i] = state.root[i], state.root[i] * e.e_unit[i]
        guess[i] = split.n[i] * (split.b_unit[i] / (split.b_unit[i] + state.root[i]))
        guess[i] = minimum(guess[i], split.n[i] * (1 - RELATIVE_ROUNDING))
    if split.model[0] == LOGNORMAL and e.side[0] == LOWER:
        # An excess has a local minimum for each nuisance that can absorb it.
        for i in range(size):
            guess[i] = minimum(split.b[i], split.n[i])
        compute_profile_cost(size, split, guess, cost, slope)
        for i in range(size):
            guess[i] = maximum(split.n[i] - state.root[i], guess[i])
        compute_profile_cost(size, split, guess, other_cost, other_slope)
        for i in range(size):
            slope[i] = select(other_cost[i] < cost[i], other_slope[i], slope[i])
            cost[i] = minimum(cost[i], other_cost[i])
    else:
        compute_profile_cost(size, split, guess, cost, slope)
    for i in range(size):
        s, deviation = state.root[i], sqrt(2 * maximum(cost[i] - e.best_cost[i], MIN_NORMAL))
        state.value[i] = e.side[i] * (deviation - e.z[i])
        state.slope[i], state.curvature_ratio[i] = e.side[i] * slope[i] / deviation, 0
        state.scale[i] = NEWTON_SCALE * minimum(fabs(s - e.best_signal[i]), s)
        state.scale[i] += BACKGROUND_SCALE * (split.b[i] + minimum(s, e.best_signal[i]))


cdef void compute_null_costs(
    int size, int model, In n, In excess, In b, In b_error, Out cost
) noexcept nogil:
    """Set −ln L at s = 0, with the background profiled. `excess` is n − b."""
    cdef NuisanceFit fit
    cdef Lanes unit, width
    compute_nuisance_widths(size, model, b, b_error, unit, width)
    fit_nuisance(size, model, n, excess, b, unit, width, &fit)
    complete_penalties(size, model, b, width, &fit)
    for i in range(size):
        cost[i] = deviance(n[i], fit.x[i], fit.change[i] - excess[i]) + fit.penalty[i]


cdef void solve_quadratic_profiles(
    Batch* batch, In n, In b, In b_error, In e_error, int side, In plain, Out limit
) noexcept nogil:
    """Set the limits with errors whose z is below MAX_QUADRATIC_Z.

    At a distance d from the best fit, the cost has risen by slope × d + d² / (2 variance).
    """
    cdef In z = &batch.confidence.z[0]
    cdef NuisanceFit fit
    cdef Lanes net, ones, b_unit, b_width, e_unit, e_width
    cdef double best_signal, variance, slope, distance
    for i in range(batch.size):
        net[i], ones[i] = n[i] - b[i], 1
    compute_nuisance_widths(batch.size, batch.option, b, b_error, b_unit, b_width)
    compute_nuisance_widths(batch.size, batch.option, ones, e_error, e_unit, e_width)
    fit_nuisance(batch.size, batch.option, n, net, b, b_unit, b_width, &fit)
    for i in range(batch.size):
        if z[i] >= MAX_QUADRATIC_Z or (b_width[i] == 0 and e_width[i] == 0):
            continue
        best_signal = maximum(net[i], 0)
        variance = n[i] + (e_unit[i] * e_width[i] * best_signal) ** 2
        if side == LOWER or b[i] > z[i] * b_error[i]:  # Otherwise the background is at its bound.
            variance += (b_unit[i] * b_width[i]) ** 2
        distance = z[i] * sqrt(variance)
        if net[i] < 0 and distance > 0:
            slope = 1 if n[i] == 0 else (fit.change[i] - net[i]) / fit.x[i]
            distance = z[i] * z[i] / (slope + sqrt(slope * slope + z[i] * z[i] / variance))
        limit[i] = maximum(best_signal + side * distance, 0)
        limit[i] = side * maximum(side * limit[i], side * plain[i])


cdef void find_direct_limits(
    Batch* batch, In n, In b, In b_error, In e_error, int side, In plain, Out best_cost, Out limit
) noexcept nogil:
    """Set the cost at the best fit, and each limit that needs no search. The others are NaN."""
    cdef In z = &batch.confidence.z[0]
    cdef Lanes net, null_cost
    cdef double max_efficiency_score = select(batch.option == GAUSSIAN, 1, INFINITY)
    cdef bint is_exact
    for i in range(batch.size):
        net[i] = n[i] - b[i]
    compute_null_costs(batch.size, batch.option, n, net, b, b_error, null_cost)
    for i in range(batch.size):
        best_cost[i], limit[i] = select(net[i] < 0, null_cost[i], 0), NAN
    if batch.option == GAUSSIAN:
        solve_gaussian_profile_directly(
            batch, n, b, b_error, e_error, best_cost, side, plain, limit
        )
    if side == UPPER:  # A Gaussian penalty is finite at an efficiency of 0.
        for i in range(batch.size):
            limit[i] = select(z[i] * e_error[i] >= max_efficiency_score, INFINITY, limit[i])
    else:
        for i in range(batch.size):
            limit[i] = select((net[i] <= 0) | (2 * null_cost[i] <= z[i] * z[i]), 0, limit[i])
    for i in range(batch.size):
        is_exact = (not has_error(b[i], b_error[i])) & (not has_error(1, e_error[i]))
        limit[i] = select(is_exact, plain[i], limit[i])
    if not are_all_between(MAX_QUADRATIC_Z, INFINITY, batch.size, z):
        solve_quadratic_profiles(batch, n, b, b_error, e_error, side, plain, limit)


cdef void solve_uncertain_profile_limit(
    Batch* batch, In n, In b, In b_error, In e_error, int side, Out limit
) noexcept nogil:
    """On entry, `limit` holds the limits without errors."""
    cdef int size = batch.size, model = batch.option
    cdef In z = &batch.confidence.z[0]
    cdef UncertainProfileEquation e
    cdef SplitEquation* split = &e.split
    cdef Lanes known, ones
    cdef double guess, min_efficiency, low, high
    find_direct_limits(batch, n, b, b_error, e_error, side, limit, e.best_cost, known)
    if are_all_between(0, INFINITY, size, known):
        copy_lanes(size, limit, known)
        return
    for i in range(size):
        split.n[i], split.b[i], split.model[i], ones[i] = n[i], b[i], model, 1
        e.best_signal[i], e.z[i], e.side[i] = maximum(n[i] - b[i], 0), z[i], side
        init_root(&split.state, i, 1, 0, 1, True)
    compute_nuisance_widths(size, model, b, b_error, split.b_unit, split.b_width)
    compute_nuisance_widths(size, model, ones, e_error, e.e_unit, split.e_width)
    for i in range(size):
        if known[i] == known[i]:
            continue
        low, high = 0.5 * MIN_SIGNAL, e.best_signal[i]
        if side == UPPER:
            min_efficiency = fma(-z[i], e_error[i], 1)
            if model != GAUSSIAN:
                min_efficiency = exp(bound_log_factor(model, split.e_width[i], 0.5 * z[i] * z[i]))
            low, high = high, maximum(n[i], b[i])
            high = minimum(2 * (high + z[i] * (sqrt(high) + z[i])) / min_efficiency, 2 * MAX_SIGNAL)
        guess = estimate_uncertain_limit(
            limit[i], n[i] - b[i], side, z[i], b_error[i], split.e_width[i]
        )
        guess = select(guess < high, maximum(guess, MIN_SIGNAL), 0.5 * (low + high))
        init_root(&split.state, i, guess, low, high, False)
    find_roots(size, evaluate_uncertain_profile_equation, &e, sizeof(e), limit)
    for i in range(size):
        limit[i] = select(limit[i] > MAX_SIGNAL, INFINITY, limit[i])
        limit[i] = select(known[i] == known[i], known[i], limit[i])
