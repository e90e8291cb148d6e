# The distribution of N ~ Poisson(ε s + b), averaged over the errors of b and ε.
#
# For small counts, N is the sum of two mixed Poisson counts, and each probability is a short
# convolution. Otherwise N ≤ k is the event G − b > ε s, where G is gamma with shape k + 1, and two
# nested integrals give its probability at a cost that hardly depends on k.
#
# Requires special/mixed_poisson.pxi.

cdef extern from *:
    # A smaller convolution may have lost terms to underflow.
    const double MIN_SUMMED_PROBABILITY "1e-60"
    # An edge gets the densest nodes if it is this much narrower than the integrand's peak, unless
    # its logarithm is this far below the peak's.
    const double MIN_EDGE_SHARPNESS "8.0"
    const double NEGLIGIBLE_EDGE_LOG_RATIO "25.0"
    # The largest t at which a search for the peak starts. Every log density is still finite there.
    const double MAX_CROSSING "240.0"
    # The step of a finite difference, relative to the scale on which the probability changes.
    const double DIFFERENCE_STEP "1e-3"

# An event of the count. The first two are also the sides of G's tail.
cdef enum:
    ABOVE = LOWER
    AT_MOST = UPPER
    EXACTLY = 0

cdef enum:
    DERIVATIVE_COUNT = 2  # each derivative shifts the convolution by one count


cdef struct Marginal:
    Nuisance background, efficiency
    # P(N > k) is taken as 1 − P(N ≤ k), with an absolute error near 1e-14, down to this value.
    double min_complement
    # The background's counts, after 2 × DERIVATIVE_COUNT zeros. `cached_size` is −1 if they can't
    # be computed.
    int cached_size
    double background_pmf[MAX_RECURRENCE_COUNT + 2 * DERIVATIVE_COUNT]
    double background_cdf[MAX_RECURRENCE_COUNT + 2 * DERIVATIVE_COUNT]
    double signal_pmf[MAX_RECURRENCE_COUNT]


cdef struct LogProbability:
    # ln P and its first two derivatives in s. `curvature` is NaN if it has not been computed.
    double value, slope, curvature


cdef void init_marginal(
    Marginal* model, Nuisance background, Nuisance efficiency, double min_complement
) noexcept nogil:
    model.background, model.efficiency, model.min_complement = (
        background,
        efficiency,
        min_complement,
    )
    model.cached_size = 0


cdef inline double marginal_std(Marginal* model, double count, double s) noexcept nogil:
    """About the distance in s over which the probability of that count changes."""
    return sqrt(count + 1 + model.background.error**2 + (model.efficiency.error * s) ** 2)


cdef bint cache_background_counts(Marginal* model, int size) noexcept nogil:
    cdef int max_size = get_max_pmf_size(&model.background)
    cdef Out pmf = model.background_pmf + 2 * DERIVATIVE_COUNT
    cdef double total = 0
    if size <= model.cached_size:
        return True
    if size > max_size or model.cached_size < 0:
        return False
    size = min(max(size, 2 * model.cached_size), max_size)
    if not fill_mixed_poisson_pmf(&model.background, 1, size, pmf):
        model.cached_size = -1
        return False
    model.cached_size = size
    fill_lanes(2 * DERIVATIVE_COUNT, model.background_pmf, 0)
    for k in range(size + 2 * DERIVATIVE_COUNT):
        total += model.background_pmf[k]
        model.background_cdf[k] = total
    return True


cdef bint sum_probability(
    Marginal* model, double count, int event, double s, LogProbability* result
) noexcept nogil:
    """Convolve the two counts, and return whether that is accurate.

    For any distribution of ε, s P′(k) = k P(k) − (k + 1) P(k + 1), which gives the derivatives.
    """
    if count + 1 + DERIVATIVE_COUNT > get_max_pmf_size(&model.efficiency):
        return False
    cdef int n = <int>count, size = n + 1 + DERIVATIVE_COUNT if s > 0 else 1
    if not (
        cache_background_counts(model, n + 1 + DERIVATIVE_COUNT)
        and fill_mixed_poisson_pmf(&model.efficiency, s, size, model.signal_pmf)
    ):
        return False
    cdef In weight = &model.background_pmf[0] if event == EXACTLY else &model.background_cdf[0]
    cdef double total = 0, first = 0, second = 0, step, next_step = 0, term
    weight += 2 * DERIVATIVE_COUNT + n
    for k in range(size):
        term, step = model.signal_pmf[k], weight[-k] - weight[1 - k]
        total = mad(term, weight[-k], total)
        first = mad(k * term, step, first)
        second = mad(k * (k - 1.0) * term, step - next_step, second)
        next_step = step
    if event == ABOVE:
        total, first, second = 1 - total, -first, -second
    if not total > (model.min_complement if event == ABOVE else MIN_SUMMED_PROBABILITY):
        return False
    result.value, result.slope = log(total), first / s / total
    result.curvature = second / s / s / total - result.slope * result.slope
    return True


# The two averages: of G over the background, and of G − b over the efficiency.
cdef enum:
    OVER_BACKGROUND, OVER_EFFICIENCY


cdef struct Average:
    # The mean over x of a tail or the density of Y, at `offset` + `factor` × x.
    Marginal* model
    double count
    int stage, event
    double offset, factor
    bint by_parts  # Use Y's density and x's tail, so that the sharper of the two is the density.
    bint times_signal  # Multiply Y's density by `factor` × x.


cdef void evaluate_known_mean(
    int size, double count, int event, In mean, Out log_probability
) noexcept nogil:
    cdef Lanes shape
    cdef Tail tail
    cdef double log_peak
    if event == EXACTLY:
        log_peak = log(poisson_pmf(count, count, 0))
        for i in range(size):
            log_probability[i] = log_peak - deviance(count, mean[i], mean[i] - count)
    else:
        fill_lanes(size, shape, count + 1)
        compute_gamma_tails_at(size, shape, mean, event, &tail)
        for i in range(size):
            log_probability[i] = log_tail(&tail, i)


cdef void evaluate_known_signal(
    Marginal* model, int size, double count, int event, In signal, Out log_probability
) noexcept nogil:
    cdef Lanes mean
    cdef Average average = Average(model, count, OVER_BACKGROUND, event, 0, 1, False, False)
    if model.background.width == 0:
        add_scalar(size, mean, signal, model.background.value)
        evaluate_known_mean(size, count, event, mean, log_probability)
        return
    for i in range(size):
        average.offset = signal[i]
        log_probability[i] = integrate_average(average)


cdef inline Nuisance* get_averaged_nuisance(Average* average) noexcept nogil:
    if average.stage == OVER_BACKGROUND:
        return &average.model.background
    return &average.model.efficiency


cdef void evaluate_averaged_variable(
    Average* average, int size, int event, In y, Out log_probability
) noexcept nogil:
    if average.stage == OVER_BACKGROUND:
        evaluate_known_mean(size, average.count, event, y, log_probability)
    else:
        evaluate_known_signal(average.model, size, average.count, event, y, log_probability)


cdef void evaluate_average_integrand(int size, In t, void* context, Out log_value) noexcept nogil:
    cdef Average* average = <Average*>context
    cdef Nuisance* x = get_averaged_nuisance(average)
    cdef Lanes y
    cdef double scale = average.factor * x.unit, offset = average.offset, log_scale
    for i in range(size):
        y[i] = mad(scale, exp(minimum(t[i], MAX_LOG_SCALE)), offset)
    evaluate_averaged_variable(
        average, size, EXACTLY if average.by_parts else average.event, y, log_value
    )
    if average.by_parts or average.times_signal:
        log_scale = log(scale)
        for i in range(size):
            log_value[i] += log_scale + t[i]
    if average.by_parts:
        add_nuisance_log_tail(x, size, t, -average.event, log_value)
    else:
        add_nuisance_log_density(x, size, t, log_value)


cdef Peak locate_edge(Integrand* f, Average* average, Peak peak) noexcept nogil:
    """Return the edge that G − b has at b = 0, if it is much sharper than the peak.

    Otherwise return the peak.
    """
    cdef double shape = average.count + 1, scale = average.factor * average.model.efficiency.unit
    cdef Peak edge = Peak(0, 1 / sqrt(shape), 0)
    if average.stage == OVER_BACKGROUND or MIN_EDGE_SHARPNESS * edge.width > peak.width:
        return peak
    edge.centre = log(shape) - log(scale)
    f.evaluate(1, &edge.centre, f.context, &edge.log_height)
    return edge if edge.log_height > peak.log_height - NEGLIGIBLE_EDGE_LOG_RATIO else peak


cdef double integrate_average(Average average) noexcept nogil:
    """Return the log of the average."""
    cdef Nuisance* x = get_averaged_nuisance(&average)
    cdef double mean = average.count + 1, variance = mean, log_integral, log_boundary = 0
    if average.stage == OVER_EFFICIENCY:
        mean -= average.model.background.value
        variance += average.model.background.error**2
    # Y is centred on t = `crossing`, where its width is `y_width`.
    cdef double distance = maximum(mean - average.offset, sqrt(variance))
    cdef double crossing = minimum(log(distance) - log(average.factor * x.unit), MAX_CROSSING)
    cdef double y_width = sqrt(variance) / distance, x_width = minimum(x.width, MAX_PEAK_WIDTH)
    average.by_parts = average.event != EXACTLY and y_width < x_width and crossing < MAX_CROSSING
    normalise_nuisance(x)

    cdef Integrand f = Integrand(
        evaluate_average_integrand, &average, 10 * RELATIVE_ROUNDING * sqrt(average.count)
    )
    cdef double weight = x_width * x_width / (x_width * x_width + y_width * y_width)
    cdef double width = minimum(x_width, y_width)
    cdef Peak peak
    if x.model == LOGNORMAL and crossing > 1 and average.event != AT_MOST:
        # Beyond t = 1 the lognormal density is not log-concave in x, so there may be two peaks.
        log_integral = integrate_two_peaks(
            &f, locate_peak(&f, 0, x_width), locate_peak(&f, crossing, width)
        )
    else:
        if average.event * crossing > 0:  # The tail is near 1 where the density is large.
            weight = average.by_parts
        peak = locate_peak(&f, weight * crossing, width)
        log_integral = integrate_two_peaks(&f, peak, locate_edge(&f, &average, peak))
    if average.by_parts and average.event == ABOVE:
        evaluate_averaged_variable(&average, 1, ABOVE, &average.offset, &log_boundary)
        return log_add_exp(log_integral, log_boundary)
    return log_integral


cdef double integrate_probability(
    Marginal* model, double count, int event, double s, bint times_signal
) noexcept nogil:
    """Return ln P, or with `times_signal` the log of the mean of ε s P(N = count; ε s + b)."""
    cdef double signal = s * model.efficiency.value, log_probability = 0
    if s > 0 and model.efficiency.width > 0:
        return integrate_average(
            Average(model, count, OVER_EFFICIENCY, event, 0, s, False, times_signal)
        )
    evaluate_known_signal(model, 1, count, event, &signal, &log_probability)
    return log_probability + log(signal) if times_signal else log_probability


cdef double compute_log_probability(
    Marginal* model, double count, int event, double s
) noexcept nogil:
    cdef LogProbability p
    if sum_probability(model, count, event, s, &p):
        return p.value
    return integrate_probability(model, count, event, s, False)


cdef LogProbability differentiate_log_probability(
    Marginal* model, double count, int event, double s
) noexcept nogil:
    """Return ln P and its derivatives, for s > 0."""
    cdef LogProbability p
    cdef double step, near, far
    if sum_probability(model, count, event, s, &p):
        return p
    p.value, p.curvature = integrate_probability(model, count, event, s, False), NAN
    if event != EXACTLY:
        p.slope = -event * exp(integrate_probability(model, count, EXACTLY, s, True) - p.value) / s
        return p
    step = minimum(marginal_std(model, count, s), s + minimum(model.background.unit, count + 1))
    step *= DIFFERENCE_STEP
    near = integrate_probability(model, count, EXACTLY, s + step, False) - p.value
    far = integrate_probability(model, count, EXACTLY, s + 2 * step, False) - p.value
    p.slope, p.curvature = (2 * near - 0.5 * far) / step, (far - 2 * near) / step / step
    return p
