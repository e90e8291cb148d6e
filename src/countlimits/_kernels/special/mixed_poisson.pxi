# The probabilities of the counts 0, 1, …, when a Poisson mean has an error.
#
# Requires special/nuisance.pxi, special/quadrature.pxi.

cdef extern from *:
    # The lognormal mixture's step, in widths of its narrowest integrand, and its range in widths.
    # Both leave an error near 1e-15.
    const double MIXTURE_STEP "0.66"
    const double MIXTURE_RANGE "8.2"
    # Added to the count in that width, since an integrand with few counts is far from Gaussian.
    const double MIXTURE_COUNT_MARGIN "8.0"
    # The logs of the error growth that a forward recurrence may have, and of the decay of a
    # backward recurrence's arbitrary start.
    const double MAX_LOG_ERROR_GROWTH "3.0"
    const double LOG_START_DECAY "38.0"
    # A recurrence can't start from a smaller probability, which may have lost digits to underflow.
    const double MIN_FIRST_PROBABILITY "1e-290"

cdef enum:
    MAX_RECURRENCE_COUNT = 1024
    # Up to this count, a node of the mixture whose first term underflows adds less than 1e-90.
    MAX_MIXTURE_COUNT = 256
    MAX_MIXTURE_NODE_COUNT = 8 * LANE_COUNT  # beyond which quadrature of the tail is quicker


cdef bint fill_negative_binomial_pmf(double mean, double scale, int size, Out pmf) noexcept nogil:
    """`scale` is the variance of the mean over the mean. With 0, the distribution is Poisson's."""
    cdef double damping = 1 / (1 + scale)
    cdef double term = exp(-mean * select(scale > 0, log1p(scale) / scale, 1))
    for k in range(size):
        pmf[k] = (mean + scale * k) * damping / (k + 1)
    for k in range(size):
        pmf[k], term = term, term * pmf[k]
    return pmf[0] > MIN_FIRST_PROBABILITY


cdef bint fill_poisson_gaussian_pmf(double mean, double error, int size, Out pmf) noexcept nogil:
    """The probabilities are moments of a truncated normal density, shifted to c = mean − error².

    So the ratios r_k = k P(k) / (error P(k − 1)) obey r_(k+1) = z + k / r_k, where z = c / error.
    That is stable forwards for z ≥ 0, and backwards for z < 0.
    """
    cdef double z = mean / error - error, ratio, log_first
    cdef int start
    if z >= 0:
        log_first = mad(0.5 * error, error, -mean) + log_normal_sf(-z)
    else:  # The same, without the cancellation between the two terms.
        log_first = -0.5 * (mean / error) ** 2 - LOG_SQRT_TWO_PI - log(normal_hazard(-z))
    pmf[0] = exp(log_first - log_normal_sf(-mean / error))
    if -2 * z * sqrt(size) < MAX_LOG_ERROR_GROWTH:
        ratio = z + exp(-0.5 * z * z - LOG_SQRT_TWO_PI - log_normal_sf(-z))
        for k in range(1, size):
            pmf[k], ratio = ratio, z + k / ratio
    else:
        start = <int>((sqrt(size) - 0.5 * LOG_START_DECAY / z) ** 2 + LOG_START_DECAY)
        ratio = 2 * start / (sqrt(z * z + 4 * start) - z)
        for k in range(start - 1, 0, -1):
            ratio = k / (ratio - z)
            pmf[min(k, size - 1)] = ratio
    for k in range(1, size):
        pmf[k] *= pmf[k - 1] * (error / k)
    return pmf[0] > MIN_FIRST_PROBABILITY


cdef bint fill_poisson_lognormal_pmf(double mean, double sigma, int size, Out pmf) noexcept nogil:
    """Use the trapezoidal rule in θ, between the integrands' peaks for the first and last count."""
    cdef NuisanceFit peaks
    cdef Lanes count, excess, value, width, x, term
    cdef double partial_sums[NODE_GROUP_SIZE]
    for i in range(2):
        count[i], excess[i], value[i], width[i] = i * size, i * size - mean, mean, sigma
    fit_lognormal_nuisance(2, count, excess, value, width, &peaks)
    cdef double low = -sqrt(2 * peaks.penalty[0]) - MIXTURE_RANGE, theta, factor
    cdef double high = copysign(sqrt(2 * peaks.penalty[1]), excess[1])
    high += MIXTURE_RANGE / sqrt(1 + sigma * sigma * peaks.x[1])
    cdef double step = MIXTURE_STEP / sqrt(
        1 + sigma * sigma * (maximum(peaks.x[1], size) + MIXTURE_COUNT_MARGIN)
    )
    if not high - low < step * MAX_MIXTURE_NODE_COUNT:
        return False
    cdef int node_count = pad_size(<int>((high - low) / step) + 3), group_size
    fill_lanes(size, pmf, 0)
    for group in range(count_batches(node_count)):
        first = group * LANE_COUNT
        group_size = min(node_count - first, LANE_COUNT)
        for i in range(group_size):
            theta = low + step * (first + i)
            x[i] = mean * exp(sigma * theta)
            term[i] = step * exp(-0.5 * theta * theta - LOG_SQRT_TWO_PI - x[i])
        for k in range(size):
            factor = 1.0 / (k + 1)
            for j in range(NODE_GROUP_SIZE):
                partial_sums[j] = 0
            for i in range(group_size // NODE_GROUP_SIZE):
                for j in range(NODE_GROUP_SIZE):
                    partial_sums[j] += term[i * NODE_GROUP_SIZE + j]
            for i in range(group_size):
                term[i] *= x[i] * factor
            for j in range(NODE_GROUP_SIZE):
                pmf[k] += partial_sums[j]
    return True


cdef inline int get_max_pmf_size(Nuisance* x) noexcept nogil:
    return MAX_MIXTURE_COUNT if x.model == LOGNORMAL and x.width > 0 else MAX_RECURRENCE_COUNT


cdef bint fill_mixed_poisson_pmf(Nuisance* x, double factor, int size, Out pmf) noexcept nogil:
    """Set P(K = k) for k < `size`, where K has the mean `factor` × x. Return whether it could."""
    cdef double mean = factor * x.value
    if x.model == GAMMA or not factor * x.unit * x.width > MIN_SQUARABLE:
        return fill_negative_binomial_pmf(mean, mean * x.width * x.width, size, pmf)
    if x.model == LOGNORMAL:
        return fill_poisson_lognormal_pmf(mean, x.width, size, pmf)
    return fill_poisson_gaussian_pmf(mean, factor * x.error, size, pmf)
