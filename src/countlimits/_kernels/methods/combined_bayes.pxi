# The flat-prior posterior of one signal in several bins.
#
# x is the total signal in counts, of which each bin receives its `share`. With an efficiency error,
# the signal at the nominal efficiency is s = x / ε, where ε has its density divided by ε. A tail
# of s is then one integral over x. It is split at x = s, and each side is integrated in
# u = ln |ln(x / s)|, which resolves the efficiency's step however sharp it is.
#
# Requires methods/marginal_limits.pxi, methods/onoff_kbn.pxi.

cdef extern from *:
    # A bin's polynomial is summed if its terms grow by less than 1e25 each, and so can be rescaled
    # by POLYNOMIAL_SCALE after every fourth term, and if it is short: it has few counts, or its
    # terms peak early. Otherwise its background is integrated.
    const double MAX_POLYNOMIAL_COUNT "4096.0"
    const double MIN_POLYNOMIAL_BACKGROUND "1e-9"
    const double MAX_POLYNOMIAL_SIGNAL "1e8"
    const double POLYNOMIAL_SCALE "1e100"
    # A term of this relative size ends the sum. The last can be 1e4 times the one before it.
    const double POLYNOMIAL_TOLERANCE "1e-21"
    # The relative step of the density's finite difference.
    const double DENSITY_STEP "1e-6"
    # The cutoff is an x at which ln(density) is this far below that of the peak times α.
    const double CUTOFF_LOG_RATIO "60.0"
    # An integral stops at the cutoff if its own peak is this far above the density there.
    const double MIN_LOG_RATIO_TO_CUTOFF "40.0"
    # The search for the cutoff starts this many widths above the peak, and grows by this factor.
    const double FIRST_CUTOFF_DISTANCE "12.0"
    const double CUTOFF_GROWTH "1.5"
    # Stands for s = 0, where the density's integral is not defined.
    const double NEGLIGIBLE_SIGNAL "1e-150"

cdef enum:
    TERMS_PER_RESCALING = 4


cdef struct Bins:
    Py_ssize_t count
    In n, b, b_error, share


cdef void add_polynomial_log_likelihood(
    int size, In signal, double n, double b, double b_error, Out total
) noexcept nogil:
    """Add ln Σ Poisson(k; signal) P(n − k) / P(n), for the background's negative binomial P."""
    cdef double scale = b_error * (b_error / b), j = n, k = 0, factor
    cdef Lanes x, term, polynomial, rescalings
    cdef Flag unconverged = 1
    for i in range(size):
        x[i], term[i], polynomial[i], rescalings[i] = (
            minimum(signal[i], MAX_POLYNOMIAL_SIGNAL),
            1,
            1,
            0,
        )
    while unconverged and j > 0:
        for _ in range(TERMS_PER_RESCALING):
            factor = j * (1 + scale) / (mad(scale, j - 1, b) * (k + 1)) if j > 0 else 0
            j, k = j - 1, k + 1
            for i in range(size):
                term[i] *= factor * x[i]
                polynomial[i] += term[i]
        unconverged = 0
        for i in range(size):
            factor = select(polynomial[i] > POLYNOMIAL_SCALE, 1 / POLYNOMIAL_SCALE, 1)
            unconverged |= term[i] > POLYNOMIAL_TOLERANCE * polynomial[i]
            term[i], polynomial[i] = term[i] * factor, polynomial[i] * factor
            rescalings[i] += select(factor < 1, 1, 0)
    for i in range(size):
        total[i] += mad(rescalings[i], log(POLYNOMIAL_SCALE), log(polynomial[i]) - signal[i])


cdef void add_integrated_log_likelihood(
    int size, In signal, double n, double b, double b_error, Out total
) noexcept nogil:
    """Add the same as `add_polynomial_log_likelihood`, by quadrature over the background."""
    cdef Marginal model
    cdef Lanes term
    cdef double zero = 0, at_zero = 0
    init_null_marginal(&model, GAMMA, b, b_error)
    evaluate_known_signal(&model, size, n, EXACTLY, signal, term)
    if b >= MIN_POLYNOMIAL_BACKGROUND:  # Otherwise no x uses the polynomial and its constant.
        evaluate_known_signal(&model, 1, n, EXACTLY, &zero, &at_zero)
    for i in range(size):
        total[i] += term[i] - at_zero


cdef inline bint is_polynomial_short(
    double max_signal, double n, double b, double b_error
) noexcept nogil:
    cdef double scale = b_error * (b_error / b)
    cdef double peak_term = max_signal * n * (1 + scale) / mad(scale, n - 1, b)
    return b >= MIN_POLYNOMIAL_BACKGROUND and minimum(n, 2 * peak_term) <= MAX_POLYNOMIAL_COUNT


cdef void compute_combined_log_likelihood(Bins* bins, int size, In x, Out total) noexcept nogil:
    """Set ln L at each total signal x, up to a constant."""
    cdef Lanes signal
    cdef double n, b, b_error, share, empty_share = 0, max_x = 0
    fill_lanes(size, total, 0)
    for i in range(size):
        max_x = maximum(max_x, x[i])
    for index in range(bins.count):
        n, b, b_error, share = bins.n[index], bins.b[index], bins.b_error[index], bins.share[index]
        if n == 0 or share == 0:
            empty_share += share
            continue
        for i in range(size):
            signal[i] = share * x[i]
        if not has_error(b, b_error):
            for i in range(size):
                total[i] -= deviance(n, b + signal[i], compensated_difference(b, signal[i], n))
        elif is_polynomial_short(share * max_x, n, b, b_error):
            add_polynomial_log_likelihood(size, signal, n, b, b_error, total)
        else:
            add_integrated_log_likelihood(size, signal, n, b, b_error, total)
    for i in range(size):
        total[i] -= empty_share * x[i]


cdef struct CombinedPosterior:
    Bins* bins
    Nuisance efficiency
    Peak peak  # of the density of ln x
    double noise, log_normalisation
    # Beyond `cutoff` the density is negligible, and costly since the polynomials are long.
    double cutoff, cutoff_log_density
    # The current integral. With a `direction` of ±1 its variable is u, and with 0 it is ln(x / s).
    double log_s, direction, max_x
    int event


cdef void evaluate_combined_integrand(int size, In u, void* context, Out log_value) noexcept nogil:
    cdef CombinedPosterior* posterior = <CombinedPosterior*>context
    cdef Nuisance* efficiency = &posterior.efficiency
    cdef Lanes t, x, clipped_x
    cdef double direction = posterior.direction, log_s = posterior.log_s, max_x = posterior.max_x
    for i in range(size):
        t[i] = select(direction == 0, u[i], direction * exp(minimum(u[i], MAX_LOG_SCALE)))
        x[i] = exp(clip(log_s + t[i], -2 * MAX_LOG_SCALE, MAX_LOG_SCALE))
        clipped_x[i] = select(x[i] > max_x, NEGLIGIBLE_SIGNAL, x[i])
    compute_combined_log_likelihood(posterior.bins, size, clipped_x, log_value)
    for i in range(size):
        log_value[i] = select(x[i] > max_x, -INFINITY, log_value[i])
        log_value[i] += (
            log_s + minimum(t[i], MAX_LOG_SCALE) + fabs(direction) * minimum(u[i], MAX_LOG_SCALE)
        )
    if efficiency.width > 0 and posterior.event == EXACTLY:
        add_nuisance_log_density(efficiency, size, t, log_value)
    elif efficiency.width > 0:
        add_nuisance_log_tail(efficiency, size, t, -posterior.event, log_value)


cdef double integrate_combined(
    CombinedPosterior* posterior, int direction, double centre, double width
) noexcept nogil:
    cdef Integrand f = Integrand(evaluate_combined_integrand, posterior, posterior.noise)
    posterior.direction, posterior.max_x = direction, posterior.cutoff
    cdef Peak peak = locate_peak(&f, centre, width)
    if not peak.log_height > posterior.cutoff_log_density + MIN_LOG_RATIO_TO_CUTOFF:
        posterior.max_x = INFINITY
        peak = locate_peak(&f, centre, width)
    return integrate_around_peak(&f, peak, peak.centre)


cdef void normalise_combined_posterior(
    CombinedPosterior* posterior, double guess, double std, double log_alpha
) noexcept nogil:
    """Set the peak, the cutoff and the normalisation, from estimates of x and its error."""
    cdef Integrand f = Integrand(evaluate_combined_integrand, posterior, posterior.noise)
    posterior.log_s, posterior.direction, posterior.max_x = 0, 0, INFINITY
    cdef Peak peak = locate_peak(&f, log(guess), minimum(std / guess, 0.5 * MAX_PEAK_WIDTH))
    cdef double distance = FIRST_CUTOFF_DISTANCE * peak.width, log_x = 0, log_density = INFINITY
    posterior.cutoff_log_density = peak.log_height + log_alpha - CUTOFF_LOG_RATIO
    while log_density > posterior.cutoff_log_density:
        log_x, distance = peak.centre + log1p(distance), CUTOFF_GROWTH * distance
        evaluate_combined_integrand(1, &log_x, posterior, &log_density)
    posterior.cutoff = posterior.max_x = exp(log_x)
    posterior.peak, posterior.log_normalisation = peak, integrate_around_peak(&f, peak, peak.centre)


cdef void init_combined_posterior(
    CombinedPosterior* posterior, Bins* bins, double efficiency_error, double log_alpha
) noexcept nogil:
    cdef double count = 0, net = 0, weight, total_weight = 0
    for index in range(bins.count):  # a least-squares fit, to start from
        weight = bins.share[index] / (bins.n[index] + 1 + bins.b_error[index] ** 2)
        net += weight * (bins.n[index] - bins.b[index])
        total_weight += weight * bins.share[index]
        count += bins.n[index]
    cdef double std = 1 / sqrt(total_weight), guess = maximum(net / total_weight, 0) + 0.5 * std
    posterior.bins, posterior.efficiency = bins, make_nuisance(GAMMA, 1, 0)
    posterior.noise = 10 * RELATIVE_ROUNDING * (count + bins.count)
    normalise_combined_posterior(posterior, guess, std, log_alpha)
    if has_error(1, efficiency_error):
        posterior.efficiency = weight_by_reciprocal(make_nuisance(GAMMA, 1, efficiency_error))
        normalise_nuisance(&posterior.efficiency)


cdef double compute_combined_log_density(CombinedPosterior* posterior, double s) noexcept nogil:
    cdef double value = 0, width = minimum(posterior.efficiency.width, MAX_PEAK_WIDTH), weight
    if width == 0:
        compute_combined_log_likelihood(posterior.bins, 1, &s, &value)
        return value - posterior.log_normalisation
    posterior.log_s, posterior.event = log(s * posterior.efficiency.unit), EXACTLY
    weight = width**2 / (width**2 + posterior.peak.width**2)
    value = integrate_combined(
        posterior,
        0,
        weight * (posterior.peak.centre - posterior.log_s),
        minimum(width, posterior.peak.width),
    )
    return value - log(s) - posterior.log_normalisation


cdef double compute_combined_log_tail(
    CombinedPosterior* posterior, double s, int side
) noexcept nogil:
    cdef double total = -INFINITY, distance, width
    cdef int direction
    posterior.log_s, posterior.event = log(s * posterior.efficiency.unit), side
    for index in range(2):
        direction = UPPER if index else LOWER
        if direction == side or posterior.efficiency.width > 0:
            width = posterior.peak.width
            if direction != side:
                width = minimum(width, posterior.efficiency.width)
            distance = (
                maximum(direction * (posterior.peak.centre - posterior.log_s), 0) + 0.5 * width
            )
            total = log_add_exp(
                total,
                integrate_combined(
                    posterior, direction, log(distance), minimum(width / distance, 0.75)
                ),
            )
    return total - posterior.log_normalisation


cdef double compute_combined_log_slope(
    CombinedPosterior* posterior, double s, double log_density
) noexcept nogil:
    cdef double step = DENSITY_STEP * s
    return (compute_combined_log_density(posterior, s + step) - log_density) / step


cdef struct CombinedTailEquation:
    RootState state
    CombinedPosterior* posterior
    int side
    double log_alpha


cdef void evaluate_combined_tail_equation(int size, void* equation) noexcept nogil:
    cdef CombinedTailEquation* e = <CombinedTailEquation*>equation
    cdef RootState* state = &e.state
    cdef double s = state.root[0], log_density = compute_combined_log_density(e.posterior, s)
    cdef double log_tail = compute_combined_log_tail(e.posterior, s, e.side)
    state.value[0], state.slope[0] = e.side * (e.log_alpha - log_tail), exp(log_density - log_tail)
    state.curvature_ratio[0] = compute_combined_log_slope(e.posterior, s, log_density)
    state.curvature_ratio[0] += e.side * state.slope[0]
    state.scale[0] = HALLEY_SCALE * minimum(s, 1 / state.slope[0])


cdef double solve_combined_quantile(
    CombinedPosterior* posterior, int side, double log_alpha, double guess
) noexcept nogil:
    """Without a `guess`, start from the gamma distribution that has the same peak in ln x."""
    cdef CombinedTailEquation e
    cdef double shape = maximum(1 / posterior.peak.width**2, 1), root = 0
    cdef double z = estimate_z(maximum(-log_alpha - LN2, 0))
    if not guess > 0:
        estimate_gamma_quantiles(1, &shape, side, &z, &log_alpha, &guess)
        guess *= exp(posterior.peak.centre) / shape
        guess = estimate_uncertain_limit(
            guess, exp(posterior.peak.centre), side, z, 0, minimum(posterior.efficiency.width, 1)
        )
    e.posterior, e.side, e.log_alpha = posterior, side, log_alpha
    init_root(
        &e.state,
        0,
        clip(guess, 2 * NEGLIGIBLE_SIGNAL, MAX_SIGNAL),
        NEGLIGIBLE_SIGNAL,
        2 * MAX_SIGNAL,
        False,
    )
    find_roots(1, evaluate_combined_tail_equation, &e, sizeof(RootState), &root)
    return select(root > MAX_SIGNAL, INFINITY, root)


cdef struct CombinedIntervalEquation:
    # As `ShortestMixtureEquation`. `upper` is the upper end that matches the latest lower one.
    RootState state
    CombinedPosterior* posterior
    double log_alpha, upper


cdef void match_combined_upper_end(CombinedIntervalEquation* e, double lower) noexcept nogil:
    cdef double used = exp(compute_combined_log_tail(e.posterior, lower, LOWER) - e.log_alpha)
    cdef double log_rest = e.log_alpha + log(maximum(1 - used, MIN_UPPER_TAIL_FRACTION))
    e.upper = solve_combined_quantile(e.posterior, UPPER, log_rest, e.upper)


cdef void evaluate_combined_interval_equation(int size, void* equation) noexcept nogil:
    cdef CombinedIntervalEquation* e = <CombinedIntervalEquation*>equation
    cdef RootState* state = &e.state
    cdef double lower = state.root[0], low, high
    match_combined_upper_end(e, lower)
    low = compute_combined_log_density(e.posterior, lower)
    high = compute_combined_log_density(e.posterior, minimum(e.upper, MAX_SIGNAL))
    state.value[0] = low - high
    state.slope[0] = compute_combined_log_slope(e.posterior, lower, low)
    state.slope[0] -= exp(low - high) * compute_combined_log_slope(
        e.posterior, minimum(e.upper, MAX_SIGNAL), high
    )
    state.curvature_ratio[0] = select(lower < 1, -1 / lower, 0)
    state.scale[0] = NEWTON_SCALE * lower * posterior_width(e.posterior)


cdef inline double posterior_width(CombinedPosterior* posterior) noexcept nogil:
    return minimum(posterior.peak.width + posterior.efficiency.width, 1)


cdef void solve_combined_interval(
    CombinedPosterior* posterior, double log_alpha, Out lower, Out upper
) noexcept nogil:
    """The shortest interval starts at 0, unless the density there is below that at its far end."""
    cdef CombinedIntervalEquation e
    lower[0], upper[0] = 0, solve_combined_quantile(posterior, UPPER, log_alpha, NAN)
    cdef double far_density = compute_combined_log_density(posterior, minimum(upper[0], MAX_SIGNAL))
    if not compute_combined_log_density(posterior, NEGLIGIBLE_SIGNAL) < far_density:
        return
    cdef double high = solve_combined_quantile(posterior, LOWER, log_alpha, NAN)
    cdef double guess = solve_combined_quantile(posterior, LOWER, log_alpha - 2 * LN2, high)
    e.posterior, e.log_alpha, e.upper = posterior, log_alpha, upper[0]
    init_root(&e.state, 0, guess, NEGLIGIBLE_SIGNAL, high, False)
    find_roots(1, evaluate_combined_interval_equation, &e, sizeof(RootState), lower)
    if lower[0] == lower[0]:
        match_combined_upper_end(&e, lower[0])
    upper[0] = e.upper
