# The integral over the real line of a smooth function with one or two peaks, in logarithms.
#
# The peak is located first. The substitution t = centre + width × c sinh(u / c) then makes even an
# exponential tail decay double-exponentially, so the trapezoidal rule in u converges geometrically
# (Trefethen & Weideman 2014, SIAM Rev. 56, 385). The step is halved until two results agree.
#
# Requires special/roots.pxi.

cdef extern from *:
    # The c above: the nodes are evenly spaced over about this many widths.
    const double SINH_SCALE "3.0"
    # The first step in u, which integrates a normal density to about 1e-12.
    const double FIRST_STEP "0.5"
    # The change on halving the step at which the finer result is accepted.
    const double QUADRATURE_TOLERANCE "3e-11"
    # A peak whose logarithm is this far below another's is left out.
    const double NEGLIGIBLE_LOG_RATIO "45.0"
    # Beyond this, the rounding of a logarithm hides the peak's shape, and its height is returned.
    const double MAX_RESOLVED_LOG "1e13"
    # The factor by which a search for the peak widens or narrows its grid.
    const double ZOOM_FACTOR "4.0"
    # The callers' variable is a logarithm, in which no integrand is smooth over a longer distance.
    const double MAX_PEAK_WIDTH "1.0"

cdef enum:
    NODE_GROUP_SIZE = 8  # a full SIMD register
    FIRST_NODE_COUNT = 24
    MAX_ZOOM_COUNT = 200
    MAX_NODE_COUNT = 1 << 22  # enough for two scales that differ by a factor of 1e4


ctypedef void (*LogIntegrand)(int size, In t, void* context, Out log_value) noexcept nogil


cdef struct Integrand:
    LogIntegrand evaluate
    void* context
    double noise  # the relative error of its values


cdef struct Peak:
    double centre, width, log_height


cdef Peak locate_peak(Integrand* f, double centre, double width) noexcept nogil:
    """Move and rescale a small grid until its highest point is interior and well resolved."""
    cdef double t[NODE_GROUP_SIZE]
    cdef double g[NODE_GROUP_SIZE]
    cdef double curvature, offset
    cdef int top, bottom
    for _ in range(MAX_ZOOM_COUNT):
        for i in range(NODE_GROUP_SIZE):
            t[i] = centre + width * (i - 0.5 * (NODE_GROUP_SIZE - 1))
        f.evaluate(NODE_GROUP_SIZE, t, f.context, g)
        top = bottom = 0
        for i in range(1, NODE_GROUP_SIZE):
            top = i if g[i] > g[top] else top
            bottom = i if g[i] < g[bottom] else bottom
        centre = t[top]
        if not g[top] > -INFINITY or (
            g[top] < -MAX_RESOLVED_LOG and g[bottom] >= (1 + 8 * RELATIVE_ROUNDING) * g[top]
        ):
            return Peak(centre, width, g[top])
        if top == 0 or top == NODE_GROUP_SIZE - 1:
            width *= ZOOM_FACTOR
            continue
        curvature = 2 * g[top] - g[top - 1] - g[top + 1]
        if curvature <= ZOOM_FACTOR - RELATIVE_ROUNDING * g[top] and width <= MAX_PEAK_WIDTH:
            offset = 0.5 * (g[top + 1] - g[top - 1]) / curvature
            return Peak(
                centre + offset * width, minimum(width / sqrt(curvature), MAX_PEAK_WIDTH), g[top]
            )
        width /= ZOOM_FACTOR - 1  # The new grid still spans both neighbours.
    return Peak(centre, width, NAN)


cdef double sum_nodes(
    Integrand* f, Peak* peak, double first, double step, int count, Out terms
) noexcept nogil:
    """Return the sum over u = `first`, `first` + `step`, …, relative to the peak's height."""
    cdef Lanes t, growth
    cdef double total = 0
    for i in range(count):
        growth[i] = exp((first + step * i) * (1 / SINH_SCALE))
        t[i] = peak.centre + peak.width * (0.5 * SINH_SCALE) * (growth[i] - 1 / growth[i])
    f.evaluate(count, t, f.context, terms)
    for i in range(count):
        terms[i] = exp(terms[i] - peak.log_height) * 0.5 * (growth[i] + 1 / growth[i])
    for i in range(count):
        total += terms[i]
    return total


cdef double integrate_around_peak(Integrand* f, Peak peak, double other_centre) noexcept nogil:
    """Return the log of the integral, over a range that also includes `other_centre`."""
    if not fabs(peak.log_height) < MAX_RESOLVED_LOG:
        return peak.log_height
    cdef Lanes terms
    cdef double step = FIRST_STEP, group_span = NODE_GROUP_SIZE * FIRST_STEP
    cdef double low = -0.5 * FIRST_STEP * (FIRST_NODE_COUNT - 1), high = -low
    cdef double distance = (other_centre - peak.centre) / (SINH_SCALE * peak.width)
    cdef double other_u = copysign(SINH_SCALE * log(1 + 2 * fabs(distance)), distance)
    cdef double total = sum_nodes(f, &peak, low, step, FIRST_NODE_COUNT, terms), midpoints
    cdef double low_term = terms[0], high_term = terms[FIRST_NODE_COUNT - 1]
    cdef int node_count = FIRST_NODE_COUNT
    while low_term > RELATIVE_ROUNDING * total or low > other_u:
        low, node_count = low - group_span, node_count + NODE_GROUP_SIZE
        total += sum_nodes(f, &peak, low, step, NODE_GROUP_SIZE, terms)
        low_term = terms[0]
    while high_term > RELATIVE_ROUNDING * total or high < other_u:
        total += sum_nodes(f, &peak, high + step, step, NODE_GROUP_SIZE, terms)
        high, node_count = high + group_span, node_count + NODE_GROUP_SIZE
        high_term = terms[NODE_GROUP_SIZE - 1]

    cdef double tolerance = QUADRATURE_TOLERANCE + f.noise + 4 * RELATIVE_ROUNDING * (
        fabs(peak.log_height) + fabs(peak.centre) / peak.width
    )
    while node_count < MAX_NODE_COUNT and total == total:
        midpoints = 0
        for group in range(count_batches(node_count)):
            first = group * LANE_COUNT
            midpoints += sum_nodes(
                f,
                &peak,
                low + step * (first + 0.5),
                step,
                min(node_count - first, LANE_COUNT),
                terms,
            )
        if fabs(midpoints - total) <= tolerance * (midpoints + total):
            return peak.log_height + log(0.5 * (midpoints + total) * step * peak.width)
        total, step, node_count = total + midpoints, 0.5 * step, 2 * node_count
    return NAN


cdef double integrate_two_peaks(Integrand* f, Peak first, Peak second) noexcept nogil:
    """Return the log of the integral. The peaks may be the same one, found twice."""
    if second.log_height > first.log_height:
        first, second = second, first
    if second.log_height < first.log_height - NEGLIGIBLE_LOG_RATIO:
        return integrate_around_peak(f, first, first.centre)
    if second.width < first.width:  # The nodes are densest at the centre.
        first, second = Peak(second.centre, second.width, first.log_height), first
    return integrate_around_peak(f, first, second.centre)
