# The sums in the Poisson likelihoods and in a sample's mean, and the finite differences of a
# model's means.
#
# A sum keeps a running total in each lane, which lets it vectorise and slows the growth of its
# rounding. The callers give every array the same length.
#
# Requires runtime/ndarray.pxi.

cdef inline Py_ssize_t count_array_batches(Py_ssize_t length) noexcept nogil:
    return (length + LANE_COUNT - 1) // LANE_COUNT


cdef inline int get_batch_size(Py_ssize_t batch, Py_ssize_t length) noexcept nogil:
    return <int>min(length - batch * LANE_COUNT, <Py_ssize_t>LANE_COUNT)


cdef double sum_lanes(Out lanes) noexcept nogil:
    """Return the pairwise sum of all LANE_COUNT lanes."""
    cdef int half = LANE_COUNT // 2
    while half:
        for i in range(half):
            lanes[i] += lanes[half + i]
        half //= 2
    return lanes[0]


cdef inline double select_if_feasible(double mean, double term) noexcept nogil:
    return select((mean >= 0) & (mean < INFINITY), term, INFINITY)


cdef inline double compute_bin_cost(double n, double mean) noexcept nogil:
    """deviance(n, mean) in half the operations, for a few more units in the last place.

    The bits of a double are nearly its logarithm, so their difference gives the power of 2 that
    takes the mean to within a factor of 1.5 of n. Multiplying by 2^54 normalises a subnormal mean.
    """
    cdef double count = maximum(n, 1e-200)
    cdef uint64_t bits = to_bits(mean * TWO_TO_54) + (1ULL << 63)
    cdef uint64_t shift = (bits - to_bits(count) + (1ULL << 51)) >> 52
    cdef double exponent = from_bits(shift | to_bits(ROUNDING_SHIFT)) - (ROUNDING_SHIFT + 2048 + 54)
    cdef double near = from_bits(bits - (shift << 52))
    cdef double s = (near - count) / (near + count), square = s * s
    cdef double remainder = mad(exponent, LN2, s * square * atanh_series(square))
    cdef double value = mad(-n, remainder, mad(near - count, s, mean - near))
    return select((mean > 0) | (mean == n), select(n == 0, mean, value), INFINITY)


cdef In get_float64_data(values, like) except NULL:
    """Return the data of a float64 array in the shape of `like`, faster than a memoryview."""
    cdef PyArrayObject* array = as_contiguous_array(values, as_array(like))
    if array == NULL or PyArray_TYPE(array) != NPY_DOUBLE:
        raise TypeError("Counts and means must be contiguous float64 arrays of one shape.")
    return <In>PyArray_DATA(array)


def as_flat_vector(values, tuple shape):
    """Return a contiguous float64 array of that shape, flattened without a copy, or else None."""
    cdef PyArrayObject* array = as_contiguous_array(values, NULL)
    if array == NULL or PyArray_TYPE(array) != NPY_DOUBLE or PyArray_NDIM(array) != len(shape):
        return None
    for axis in range(len(shape)):
        if PyArray_DIMS(array)[axis] != <Py_ssize_t>shape[axis]:
            return None
    return values if len(shape) == 1 else values.ravel()


def compute_binned_cost(counts, means):
    """Return half the Poisson deviance, a sum in which nothing cancels."""
    cdef Lanes totals
    cdef In n = get_float64_data(counts, counts), m = get_float64_data(means, counts)
    cdef Py_ssize_t batch, bin_count = PyArray_SIZE(as_array(counts))
    with nogil:
        fill_lanes(LANE_COUNT, totals, 0)
        for batch in range(count_array_batches(bin_count)):
            for i in range(get_batch_size(batch, bin_count)):
                totals[i] += compute_bin_cost(n[i], m[i])
            n, m = n + LANE_COUNT, m + LANE_COUNT
    return sum_lanes(totals)


def compute_unbinned_cost(const double[::1] counts, const double[::1] means):
    """Return −ln L, where the means are each event's intensity and then the total."""
    cdef Lanes totals
    cdef In m
    cdef Py_ssize_t batch, event_count = counts.shape[0] - 1
    with nogil:
        fill_lanes(LANE_COUNT, totals, 0)
        for batch in range(count_array_batches(event_count)):
            m = &means[batch * LANE_COUNT]
            for i in range(get_batch_size(batch, event_count)):
                totals[i] += select_if_feasible(m[i], -log(m[i]))
    return sum_lanes(totals) + select_if_feasible(means[event_count], means[event_count])


def compute_saturated_log_likelihood(const double[::1] counts):
    """Return Σ (n ln n − n − ln n!), which is ln L at means equal to the counts."""
    cdef Lanes totals
    cdef In n
    cdef Py_ssize_t batch
    fill_lanes(LANE_COUNT, totals, 0)
    for batch in range(count_array_batches(counts.shape[0])):
        n = &counts[batch * LANE_COUNT]
        for i in range(get_batch_size(batch, counts.shape[0])):
            # The Poisson term at any mean x is the gamma density of shape n + 1.
            totals[i] += select(
                n[i] == 0,
                0,
                log(gamma_prefactor(n[i] + 1) / (n[i] + 1)) + deviance(n[i], n[i] + 1, 1),
            )
    return sum_lanes(totals)


def fill_term_weights(
    const double[::1] counts,
    const double[::1] exposures,
    const double[::1] means,
    double[:, ::1] weights,
):
    """Fill three rows with each term's weights in the derivatives of the cost.

    They are the reciprocal of its unit, which is its mean, or at least one count if it is empty;
    the cost's derivative with respect to its mean; and the root of the second derivative.
    """
    cdef In n = &counts[0], exposure = &exposures[0], m = &means[0]
    cdef Out inverse = &weights[0, 0], slope = &weights[1, 0], root = &weights[2, 0]
    cdef Py_ssize_t i
    for i in range(counts.shape[0]):
        inverse[i] = 1 / select(fabs(m[i]) > select(n[i] > 0, 1e-300, 1), fabs(m[i]), 1)
        slope[i] = exposure[i] - n[i] * inverse[i]
        root[i] = sqrt(n[i]) * inverse[i]


def compute_differences(
    const double[::1] means,
    const double[::1] inverse_units,
    double[::1] near,
    const double[::1] far,
    double step,
    bint is_central,
):
    """Overwrite `near`, the means one step away, with their derivative, to second order.

    `far` is one step the other way if `is_central`, or else two steps away. Return the largest
    first and second differences, in each term's unit. The first is infinite if any is not finite.
    """
    cdef double a, b, first, second, inverse_step = 1 / step
    cdef double first_weight = select(is_central, 0.5, 2), second_weight = select(is_central, 1, -2)
    # The bits of positive doubles sort as they do, NaN last, and their maximum vectorises.
    cdef int64_t max_first = 0, max_second = 0
    cdef Py_ssize_t i
    for i in range(means.shape[0]):
        a, b = near[i] - means[i], far[i] - means[i]
        first, second = first_weight * a - 0.5 * b, second_weight * a + b
        near[i] = first * inverse_step
        max_first = max(max_first, <int64_t>to_bits(fabs(first * inverse_units[i])))
        max_second = max(max_second, <int64_t>to_bits(fabs(second * inverse_units[i])))
    a, b = from_bits(max_first), from_bits(max_second)
    return select(a + b < INFINITY, a, INFINITY), b


def mean_and_squares(const double[::1] values):
    """Return the mean, and the sum of squares about it (corrected two-pass algorithm)."""
    cdef Lanes residual_sums, squares
    cdef In x
    cdef Py_ssize_t batch, count = values.shape[0]
    cdef double centre = 0, correction
    for _ in range(2):
        fill_lanes(LANE_COUNT, residual_sums, 0)
        fill_lanes(LANE_COUNT, squares, 0)
        for batch in range(count_array_batches(count)):
            x = &values[batch * LANE_COUNT]
            for i in range(get_batch_size(batch, count)):
                residual_sums[i] += x[i] - centre
                squares[i] += (x[i] - centre) * (x[i] - centre)
        correction = sum_lanes(residual_sums) / count
        centre += correction
    return centre, maximum(sum_lanes(squares) - count * correction * correction, 0)
