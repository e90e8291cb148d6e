# The mean upper limit when there is no source: Σ P(n; 0) × the upper limit at n.
#
# Requires methods/uncertain_sensitivity.pxi.

cdef extern from *:
    # The sum leaves out the counts whose deviance is above this. With a background error, it leaves
    # out a tail of this many σ, or 6e-16, on each side.
    const double MAX_SUMMED_DEVIANCE "44.0"
    const double MEAN_LIMIT_MAX_Z "8.0"
    # Relative to the background, and far below the accuracy bound of 1e-14, since the error
    # estimate of an extrapolation is too low at a kink.
    const double EXTRAPOLATION_TOLERANCE "1e-19"

cdef enum:
    MAX_DIRECT_COUNTS = 2048  # A longer range is extrapolated from a sample, or else split.
    SAMPLED_INTERVALS = 64
    EXTRAPOLATION_ORDER = 5
    SUBRANGE_COUNT = 16  # so many that the samples add little to a sum that never extrapolates


cdef struct LimitSum:
    Batch batch
    Marginal model  # set if the background has an error
    Lanes b, b_error, efficiency, efficiency_error
    Lanes weights, terms  # of the counts that were evaluated last
    KahanSum weight_total, total
    bint is_infinite


cdef void evaluate_terms(LimitSum* s, int size, double first, double stride) noexcept nogil:
    """Set the weights and the terms for the counts `first` + i × `stride`."""
    cdef Lanes n, limits
    cdef double b = s.b[0]
    s.batch.size, s.batch.lower, s.batch.upper = pad_size(size), NULL, &limits[0]
    for i in range(s.batch.size):
        n[i] = mad(minimum(i, size - 1), stride, first)
        s.weights[i] = poisson_pmf(n[i], b, b - n[i])
    for i in range(size if has_error(b, s.b_error[0]) else 0):
        s.weights[i] = exp(compute_log_probability(&s.model, n[i], EXACTLY, 0))
    compute_poisson_limits(&s.batch, n, s.b, s.b_error, s.efficiency, s.efficiency_error)
    for i in range(size):
        s.terms[i] = s.weights[i] * limits[i]
        s.is_infinite |= limits[i] == INFINITY


cdef void add_every_term(LimitSum* s, double first, double end) noexcept nogil:
    cdef int size
    while first < end and not s.is_infinite:
        size = <int>minimum(end - first, LANE_COUNT)
        evaluate_terms(s, size, first, 1)
        for i in range(size):
            add_compensated(&s.total, s.terms[i])
            add_compensated(&s.weight_total, s.weights[i])
        first += size


cdef double extrapolate_sum(In samples, double stride, double* error) noexcept nogil:
    """Estimate the sum over every count from the first sample up to, but without, the last.

    By the Euler–Maclaurin formula, the trapezoid rule is a polynomial in the square of its step.
    This is Romberg's method, extrapolated to a step of 1 instead of 0.
    """
    cdef double sums[EXTRAPOLATION_ORDER]
    cdef double squares[EXTRAPOLATION_ORDER]
    cdef double ends = 0.5 * (samples[0] - samples[SAMPLED_INTERVALS]), step
    cdef KahanSum total
    for k in range(EXTRAPOLATION_ORDER):
        total, step = KahanSum(-ends, 0), stride * (1 << k)
        for i in range(SAMPLED_INTERVALS >> k):
            add_compensated(&total, samples[i << k])
        sums[k], squares[k] = step * total.total, step * step - 1
    for order in range(1, EXTRAPOLATION_ORDER):  # Neville's algorithm
        error[0] = sums[0]
        for k in range(EXTRAPOLATION_ORDER - order):
            sums[k] += (sums[k] - sums[k + 1]) * squares[k] / (squares[k + order] - squares[k])
    error[0] = fabs(sums[0] - error[0])
    return sums[0] + ends


cdef void add_terms(LimitSum* s, double first, double end) noexcept nogil:
    """Add the counts from `first` up to `end`. Only a range with a kink needs all of them."""
    cdef double stride = floor((end - first) / SAMPLED_INTERVALS), length, total, weight_total
    cdef double error = 0, weight_error = 0
    if end - first <= MAX_DIRECT_COUNTS or s.is_infinite:
        add_every_term(s, first, end)
        return
    evaluate_terms(s, SAMPLED_INTERVALS + 1, first, stride)
    total = extrapolate_sum(s.terms, stride, &error)
    weight_total = extrapolate_sum(s.weights, stride, &weight_error)
    if error * s.efficiency[0] + weight_error * sqrt(s.b[0]) < EXTRAPOLATION_TOLERANCE * s.b[0]:
        add_compensated(&s.total, total)
        add_compensated(&s.weight_total, weight_total)
        add_every_term(s, mad(SAMPLED_INTERVALS, stride, first), end)
        return
    length = floor((end - first) / SUBRANGE_COUNT) + 1
    while first < end:
        add_terms(s, first, minimum(first + length, end))
        first += length


cdef double average_upper_limits(
    Batch* batch, double b, double b_error, double efficiency, double efficiency_error
) noexcept nogil:
    cdef double half_width = sqrt(2 * MAX_SUMMED_DEVIANCE * b)
    cdef double first = floor(maximum(b - half_width, 0))
    cdef double last = floor(b + half_width + MAX_SUMMED_DEVIANCE / 3)
    cdef LimitSum s
    s.batch, s.is_infinite = batch[0], False
    s.total = s.weight_total = KahanSum(0, 0)
    fill_lanes(LANE_COUNT, s.b, b)
    fill_lanes(LANE_COUNT, s.b_error, b_error)
    fill_lanes(LANE_COUNT, s.efficiency, efficiency)
    fill_lanes(LANE_COUNT, s.efficiency_error, efficiency_error)
    if has_error(b, b_error):
        init_null_marginal(&s.model, batch.option, b, b_error)
        first = find_marginal_quantile(&s.model, -MEAN_LIMIT_MAX_Z, log_normal_sf(MEAN_LIMIT_MAX_Z))
        last = find_marginal_quantile(&s.model, MEAN_LIMIT_MAX_Z, log_normal_sf(MEAN_LIMIT_MAX_Z))
    add_terms(&s, first, first + pad_size(<int>(last - first + 1)))
    return INFINITY if s.is_infinite else s.total.total / s.weight_total.total


cdef void compute_mean_upper_limit(
    Batch* batch, In b, In b_error, In efficiency, In efficiency_error
) noexcept nogil:
    cdef Confidence confidence
    cdef Batch inner = batch[0]
    inner.confidence = &confidence
    for i in range(batch.size):
        broadcast_confidence(batch.confidence, i, &confidence)
        batch.result[i] = average_upper_limits(
            &inner, b[i], b_error[i], efficiency[i], efficiency_error[i]
        )


register_kernel("poisson.mean_upper_limit", wrap_kernel(&compute_mean_upper_limit), 2)
