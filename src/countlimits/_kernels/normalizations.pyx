"""Poisson fits of normalisations, many at a time, and the backgrounds of on/off pools.

A problem is a range of terms. Term i has the mean m = base + Σ coefficient[k] · template[k], and
adds exposure · m − count · ln m to the cost, which is therefore convex in the coefficients. In an
on/off problem, consecutive terms with the same pool label also share a background b, which adds
ratio · b to each mean and is minimised over at every evaluation.

A search solves up to a million such problems for each data set, most with a few dozen terms.
SciPy's minimisers take one problem a call, at a hundred times the cost.
"""

from libc.math cimport INFINITY, fabs, log, sqrt
from libc.string cimport memcpy

import numpy as np

cdef enum:
    MAX_ITERATIONS = 200  # A start that is too small by a factor of 1e30 takes about 45.
    MAX_ITERATIONS_WITH_KINKS = 15  # More than this usually means oscillation across a kink.
    MAX_LINE_SEARCH_STEPS = 70  # Enough to bisect the 53 bits of a step.

# An empty bin has no logarithm to keep its mean positive, so a negative mean m costs
# NEGATIVE_MEAN_PENALTY · m² / 2. That understates the constrained minimum by about 1e-6.
NEGATIVE_MEAN_PENALTY = 1e6
cdef double PENALTY = NEGATIVE_MEAN_PENALTY
# Added to the Hessian's diagonal, relative to it, so that degenerate templates can be factorised.
cdef double RIDGE = 1e-14
# Without curvature, as in empty bins, a step is limited to the length that gains this much cost.
cdef double MAX_PREDICTED_GAIN = 1e18

cdef struct Problem:
    Py_ssize_t term_count, size, stride
    bint stop_at_kink
    const double *base
    const double *templates  # `size` rows, `stride` apart
    const double *counts
    const double *exposures
    const double *ratios  # NULL without pools
    const Py_ssize_t *pools
    const double *lower
    const double *upper
    double *means
    double *residuals
    double *weights
    double *jacobian  # `size` rows, `term_count` apart
    double *factor
    double *direction
    double *is_moving

cdef struct State:
    double *coefficients
    double *gradient
    double *hessian


cdef inline double dot(Py_ssize_t length, const double *x, const double *y) noexcept nogil:
    cdef double a = 0, b = 0, c = 0, d = 0  # Four running sums overlap the additions' latency.
    cdef Py_ssize_t i = 0
    while i + 4 <= length:
        a += x[i] * y[i]
        b += x[i + 1] * y[i + 1]
        c += x[i + 2] * y[i + 2]
        d += x[i + 3] * y[i + 3]
        i += 4
    while i < length:
        a += x[i] * y[i]
        i += 1
    return (a + b) + (c + d)


cdef inline Py_ssize_t find_pool_end(
    const Py_ssize_t *pools, Py_ssize_t start, Py_ssize_t term_count
) noexcept nogil:
    cdef Py_ssize_t end = start + 1
    while end < term_count and pools[end] == pools[start]:
        end += 1
    return end


cdef Py_ssize_t add_pool_background(
    Py_ssize_t length, const double *counts, const double *ratios, double *means
) noexcept nogil:
    """Add the maximum-likelihood background to a pool's means.

    Return the index of the term whose mean of 0 limits the background, or -1 if none does.
    """
    cdef Py_ssize_t i, _, lowest = 0
    cdef double total_ratio = 0, background = 0, minimum, linear, root, total, slope, step
    for i in range(length):
        total_ratio += ratios[i]
        means[i] /= ratios[i]
        if not means[i] > means[lowest]:
            lowest = i
    # Measure the background from its smallest feasible value, so that no mean cancels.
    minimum = means[lowest]
    for i in range(length):
        means[i] -= minimum
    # The background solves Σ count / (mean + background) = total_ratio.
    if length == 2:
        linear = (counts[0] + counts[1]) / total_ratio - means[1 - lowest]
        total = counts[lowest] * means[1 - lowest] / total_ratio
        root = sqrt(linear * linear + 4 * total)
        background = (linear + root) / 2 if linear >= 0 else 2 * total / (root - linear)
    else:
        for i in range(length):
            background = max(background, counts[i] / total_ratio - means[i])
        # The sum's reciprocal is concave, so Newton's method on it converges from below.
        for _ in range(MAX_ITERATIONS):
            total = slope = 0
            for i in range(length):
                if counts[i] > 0:
                    step = 1 / (means[i] + background)
                    total += counts[i] * step
                    slope += counts[i] * step * step
            if not total > total_ratio:
                break
            step = (total / total_ratio - 1) * total / slope
            background += step
            if step < 1e-9 * background:  # The next step would be below rounding.
                break
    for i in range(length):
        means[i] = ratios[i] * (means[i] + background)
    return lowest if background == 0 else -1


cdef void profile_backgrounds(Problem *problem) noexcept nogil:
    """Add each pool's background to the means, and its derivatives to the Jacobian."""
    cdef Py_ssize_t i, k, limiting, end, start = 0
    cdef double curvature, slope
    cdef const double *template
    cdef const double *ratios = problem.ratios
    while start < problem.term_count:
        end = find_pool_end(problem.pools, start, problem.term_count)
        limiting = add_pool_background(
            end - start, problem.counts + start, ratios + start, problem.means + start
        )
        curvature = 0
        for i in range(start, end):
            problem.weights[i] = 0
            if problem.counts[i] > 0:
                problem.weights[i] = (
                    problem.counts[i] * ratios[i] / (problem.means[i] * problem.means[i])
                )
            curvature += problem.weights[i] * ratios[i]
        for k in range(problem.size):
            template = problem.templates + k * problem.stride
            if limiting >= 0:
                slope = template[start + limiting] / ratios[start + limiting]
            else:
                slope = dot(end - start, problem.weights + start, template + start) / curvature
            for i in range(start, end):
                problem.jacobian[k * problem.term_count + i] = template[i] - ratios[i] * slope
        start = end


cdef bint evaluate(Problem *problem, State *state) noexcept nogil:
    """Compute the means, gradient and Hessian. Return whether the data are possible there."""
    cdef Py_ssize_t i, j, k, length = problem.term_count, size = problem.size
    cdef Py_ssize_t stride = problem.stride
    cdef double coefficient, inverse, penalty
    cdef double *means = problem.means
    cdef double *residuals = problem.residuals
    cdef double *weights = problem.weights
    cdef const double *counts = problem.counts
    cdef const double *exposures = problem.exposures
    cdef const double *rows = problem.templates
    memcpy(means, problem.base, length * sizeof(double))
    for k in range(size):
        coefficient = state.coefficients[k]
        for i in range(length):
            means[i] += coefficient * rows[k * stride + i]
    if problem.ratios != NULL:
        profile_backgrounds(problem)
        rows, stride = problem.jacobian, length
    for i in range(length):
        inverse = 1 / (means[i] if counts[i] > 0 else 1.0)
        penalty = PENALTY if means[i] < 0 else 0.0
        residuals[i] = exposures[i] - counts[i] * inverse + penalty * means[i]
        weights[i] = counts[i] * inverse * inverse + penalty
    for i in range(length):
        if not (weights[i] < INFINITY and means[i] * counts[i] >= 0):
            return False
    for k in range(size):
        state.gradient[k] = dot(length, rows + k * stride, residuals)
    for k in range(size):
        if problem.lower[k] == problem.upper[k]:
            continue
        for i in range(length):
            residuals[i] = weights[i] * rows[k * stride + i]
        for j in range(k + 1):
            state.hessian[k * size + j] = dot(length, rows + j * stride, residuals)
    return True


cdef void solve_newton_system(Problem *problem, State *state) noexcept nogil:
    """Set the direction of the moving coefficients by Cholesky factorisation, and the rest to 0."""
    cdef Py_ssize_t j, k, size = problem.size
    cdef double diagonal, ridge, pivot
    cdef double *factor = problem.factor
    cdef double *direction = problem.direction
    for k in range(size):
        for j in range(k):
            factor[k * size + j] = 0
            if problem.is_moving[k] and problem.is_moving[j]:
                factor[k * size + j] = (
                    state.hessian[k * size + j] - dot(j, factor + k * size, factor + j * size)
                ) / factor[j * size + j]
        factor[k * size + k], direction[k] = 1, 0
        if problem.is_moving[k]:
            diagonal = state.hessian[k * size + k]
            ridge = max(RIDGE * diagonal, state.gradient[k] ** 2 / MAX_PREDICTED_GAIN)
            pivot = max(diagonal - dot(k, factor + k * size, factor + k * size), ridge)
            factor[k * size + k] = sqrt(pivot) if pivot > 0 else 1
            direction[k] = -(state.gradient[k] + dot(k, factor + k * size, direction))
            direction[k] /= factor[k * size + k]
    for k in range(size - 1, -1, -1):
        for j in range(k + 1, size):
            direction[k] -= factor[j * size + k] * direction[j]
        direction[k] /= factor[k * size + k]


cdef inline double get_step_limit(Problem *problem, State *state, Py_ssize_t k) noexcept nogil:
    """Return the multiple of the direction at which coefficient k reaches a bound."""
    cdef double direction = problem.direction[k]
    if direction == 0:
        return INFINITY
    return ((problem.upper if direction > 0 else problem.lower)[k] - state.coefficients[k]) / (
        direction
    )


cdef double find_direction(Problem *problem, State *state) noexcept nogil:
    """Set a Newton direction that points into the bounds. Return its largest feasible multiple."""
    cdef Py_ssize_t k
    cdef double limit = 0
    for k in range(problem.size):
        problem.direction[k] = -state.gradient[k]
        problem.is_moving[k] = (
            problem.lower[k] < problem.upper[k] and get_step_limit(problem, state, k) > 0
        )
    while limit == 0:
        solve_newton_system(problem, state)
        limit = INFINITY
        for k in range(problem.size):
            limit = min(limit, get_step_limit(problem, state, k))
            if get_step_limit(problem, state, k) == 0:
                problem.is_moving[k] = False
    return limit


cdef void take_step(Problem *problem, State *state, double step, double *result) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(problem.size):
        if step >= get_step_limit(problem, state, k):
            result[k] = (problem.upper if problem.direction[k] > 0 else problem.lower)[k]
        else:
            result[k] = state.coefficients[k] + step * problem.direction[k]


cdef double get_directional_curvature(Problem *problem, State *state) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    cdef const double *row
    for k in range(problem.size):
        if problem.direction[k] != 0:
            row = state.hessian + k * problem.size
            total += problem.direction[k] * (
                2 * dot(k, row, problem.direction) + row[k] * problem.direction[k]
            )
    return total


cdef bint search_line(
    Problem *problem, State *state, State *trial, double first_slope, double max_step
) noexcept nogil:
    """Move `trial` near the minimum along the direction. Return whether it is below `state`.

    The cost is convex, so the sign of its slope brackets the minimum without a logarithm.
    """
    cdef double low = 0, high = INFINITY, step = min(1.0, max_step), slope, proposal
    cdef int attempt
    for attempt in range(MAX_LINE_SEARCH_STEPS):
        take_step(problem, state, step, trial.coefficients)
        slope = proposal = INFINITY
        if evaluate(problem, trial):
            slope = dot(problem.size, trial.gradient, problem.direction)
            if 0.4 * first_slope <= slope <= -0.1 * first_slope or slope < 0 and step == max_step:
                return True
            proposal = step - slope / get_directional_curvature(problem, trial)
        if slope < 0:
            low = step
        else:
            high = step
        if high == INFINITY:
            step = min(4 * step, max_step)
        elif low < proposal < high and attempt % 4 != 3:
            step = proposal
        elif low == 0:
            step = high / (2 if attempt < 4 else 64)
        else:
            step = sqrt(low * high) if high > 4 * low else (low + high) / 2
    if problem.stop_at_kink:  # The slope is discontinuous, or else a step would be accepted.
        return False
    take_step(problem, state, low, trial.coefficients)
    return evaluate(problem, trial) and low * first_slope < -1e-14


cdef double minimize(Problem *problem, State *state, State *trial, double tolerance) noexcept nogil:
    """Take Newton steps from a feasible state. Return the gain that is left, or -1 if they stall.

    The last step, which that gain is predicted for, is in the coefficients but not in the means.
    """
    cdef double max_step, slope
    cdef int _
    for _ in range(MAX_ITERATIONS_WITH_KINKS if problem.stop_at_kink else MAX_ITERATIONS):
        max_step = find_direction(problem, state)
        slope = dot(problem.size, state.gradient, problem.direction)
        if -slope / 2 <= tolerance:
            take_step(problem, state, min(1.0, max_step), state.coefficients)
            return fabs(slope) / 2 * min(1.0, max_step)
        if not search_line(problem, state, trial, slope, max_step):
            break
        state[0], trial[0] = trial[0], state[0]
    evaluate(problem, state)
    return -1


cdef double compute_relative_cost(Problem *problem, const double *reference) noexcept nogil:
    """Return the cost of the problem's means, less that of the `reference` means."""
    cdef Py_ssize_t i
    cdef double mean, total = 0
    for i in range(problem.term_count):
        mean = problem.means[i]
        total += problem.exposures[i] * (mean - reference[i])
        if problem.counts[i] > 0:
            total -= problem.counts[i] * log(mean / reference[i])
    return total


def fit_normalizations(
    const Py_ssize_t[::1] offsets,
    const double[:, ::1] design,
    const double[::1] counts,
    const double[::1] exposures,
    const double[::1] ratios,
    const Py_ssize_t[::1] pools,
    const double[::1] reference,
    const double[:, ::1] vectors,
    double tolerance,
    bint stop_at_kink=False,
):
    """Minimise the cost of each problem. Return the coefficients, the costs and the stall count.

    Problem p has the terms from offsets[p] to offsets[p + 1]. The rows of `design` are the base
    and then the templates. Those of `vectors` are the coefficients' lower bounds, their upper
    bounds, and one or more starts, which are tried in turn. `ratios` and `pools` are None without
    pools. Each cost is relative to that of the `reference` means, if they are given, and is
    infinite if every start is infeasible. With `stop_at_kink`, a problem stalls at the first line
    search that ends at a kink, or after MAX_ITERATIONS_WITH_KINKS iterations.
    """
    cdef Py_ssize_t p, row, first, size = design.shape[0] - 1, max_length = 0, stall_count = 0
    cdef Py_ssize_t problem_count = offsets.shape[0] - 1, byte_count = size * sizeof(double)
    cdef bint has_pools = ratios is not None, has_reference = reference is not None
    cdef double gain = -1
    cdef Problem problem
    cdef State state, trial
    for p in range(problem_count):
        max_length = max(max_length, offsets[p + 1] - offsets[p])
    # The spare column gives every row an address, even without coefficients.
    coefficient_array = np.zeros((problem_count, size + 1))
    cost_array = np.full(problem_count, INFINITY)
    cdef double[:, ::1] coefficients = coefficient_array
    cdef double[::1] costs = cost_array
    cdef double[:, ::1] term_buffer = np.empty((4 + size * has_pools, max_length + 1))
    cdef double[:, ::1] buffer = np.zeros((9 + 3 * size, size + 1))
    problem.size, problem.stride = size, design.shape[1]
    problem.means, problem.residuals = &term_buffer[0, 0], &term_buffer[1, 0]
    problem.weights, problem.jacobian = &term_buffer[2, 0], &term_buffer[3, 0]
    problem.direction, problem.is_moving = &buffer[0, 0], &buffer[1, 0]
    state.coefficients, state.gradient = &buffer[2, 0], &buffer[3, 0]
    trial.coefficients, trial.gradient = &buffer[4, 0], &buffer[5, 0]
    problem.factor = &buffer[6, 0]
    state.hessian, trial.hessian = &buffer[7 + size, 0], &buffer[8 + 2 * size, 0]
    problem.lower = &vectors[0, 0] if size else <const double *>problem.factor
    problem.upper = problem.lower + size
    problem.ratios, problem.stop_at_kink = NULL, stop_at_kink
    with nogil:
        for p in range(problem_count):
            first = offsets[p]
            problem.term_count = offsets[p + 1] - first
            problem.base = &design[0, 0] + first
            problem.templates = problem.base + problem.stride
            problem.counts, problem.exposures = &counts[0] + first, &exposures[0] + first
            if has_pools:
                problem.ratios, problem.pools = &ratios[0] + first, &pools[0] + first
            # Neighbouring grid points have similar solutions, so the previous one is tried first.
            for row in range(1 if gain >= 0 else 2, vectors.shape[0]):
                if row > 1:
                    memcpy(state.coefficients, problem.lower + row * size, byte_count)
                gain = -1
                if evaluate(&problem, &state):
                    gain = minimize(&problem, &state, &trial, tolerance)
                    memcpy(&coefficients[p, 0], state.coefficients, byte_count)
                    costs[p] = -max(gain, 0.0)
                    if has_reference:
                        costs[p] += compute_relative_cost(&problem, &reference[0] + first)
                    if gain >= 0 or row > 1:
                        break
            stall_count += gain < 0
    return coefficient_array[:, :size], cost_array, stall_count


def add_backgrounds(
    const double[::1] counts, const double[::1] ratios, const Py_ssize_t[::1] pools,
    double[::1] means,
):
    """Add each pool's maximum-likelihood background to `means`, in place."""
    cdef Py_ssize_t end, start = 0
    while start < counts.shape[0]:
        end = find_pool_end(&pools[0], start, counts.shape[0])
        add_pool_background(end - start, &counts[start], &ratios[start], &means[start])
        start = end
