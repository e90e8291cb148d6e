# The root-finder, and the search over integers. Both work on all lanes at once.
#
# Requires simd/elementary.pxi.

cdef extern from *:
    # A Halley step of this fraction of the equation's scale leaves an error of about 1e-15 of it.
    const double FINAL_STEP_TOLERANCE "2e-5"
    # A step or a bracket of this relative size is rounding error.
    const double RELATIVE_ROUNDING "5e-16"
    # Limits on Halley's relative correction to a Newton step: for the final step, and for any.
    const double MAX_FINAL_CORRECTION "1e-3"
    const double MAX_CORRECTION "0.5"
    # Below this, ln(1 − p r) / p is −r to the accuracy that a guess needs.
    const double MIN_POWER_LAW_EXPONENT "1e-8"
    # Above every count that a search can return, and still an exact integer.
    const double COUNT_CEILING "1e15"

cdef enum:
    MAX_STEPS = 200
    MAX_STEPS_BEFORE_BISECTION = 16  # after which every other step bisects
    CALLER_FIELD_COUNT = 4  # the fields of `RootState` that persist between steps


cdef struct RootState:
    # The caller sets these: a guess, a bracket, and 1 where the guess is exact.
    Lanes root, low, high, converged
    # The equation sets these: a value that increases through 0, its slope, the second derivative
    # over the slope, and a length over which it is smooth, which sets the root's tolerance.
    Lanes value, slope, curvature_ratio, scale


# An equation is a struct of a `RootState` and then only `Lanes`, and a function of that struct.
ctypedef void (*Equation)(int size, void* equation) noexcept nogil


cdef inline void init_root(
    RootState* state, int i, double guess, double low, double high, bint converged
) noexcept nogil:
    state.root[i], state.low[i], state.high[i], state.converged[i] = (
        guess,
        low,
        high,
        select(converged, 1, 0),
    )


cdef double bisect_bracket(double low, double high) noexcept nogil:
    if high == INFINITY:
        return 4 * low + 1
    return sqrt(low) * sqrt(high) if high > 4 * low > 0 else 0.5 * (low + high)


cdef double take_power_law_step(RootState* state, int i) noexcept nogil:
    """Where Halley's method can't be trusted: fit A + B x^p, which spans lines and logarithms."""
    cdef double x = state.root[i], newton = state.value[i] / state.slope[i]
    cdef double p = 1 + x * state.curvature_ratio[i], r = newton / x
    cdef double guess = x * exp(log1p(-p * r) / p if fabs(p * r) > MIN_POWER_LAW_EXPONENT else -r)
    if not state.low[i] < guess < state.high[i]:
        guess = x - newton
    return (
        guess
        if state.low[i] < guess < state.high[i]
        else bisect_bracket(state.low[i], state.high[i])
    )


cdef int take_halley_step(int size, RootState* state, bint force_bisection) noexcept nogil:
    """Narrow the brackets and take a Halley step. Return the number of active lanes."""
    cdef Lanes out_of_bracket
    cdef Flag active_count = 0, any_out_of_bracket = 0
    cdef double x, value, newton, correction, guess, low, high
    cdef bint keeps_root, is_final_step, is_converged, leaves_bracket
    for i in range(size):
        x, value = state.root[i], state.value[i]
        low, high = select(value < 0, x, state.low[i]), select(value > 0, x, state.high[i])
        newton = value / state.slope[i]
        correction = 0.5 * newton * state.curvature_ratio[i]
        guess = x - newton / (1 - correction)
        is_final_step = (fabs(newton) <= FINAL_STEP_TOLERANCE * state.scale[i]) & (
            fabs(correction) < MAX_FINAL_CORRECTION
        )
        keeps_root = (state.converged[i] != 0) | (value == 0) | (
            (not is_final_step) & (minimum(fabs(newton), high - low) <= RELATIVE_ROUNDING * fabs(x))
        )
        is_converged = keeps_root | is_final_step | (value != value)
        leaves_bracket = (not is_converged) & (
            not ((fabs(correction) < MAX_CORRECTION) & (guess > low) & (guess < high))
        )
        state.root[i] = select(keeps_root | leaves_bracket, x, clip(guess, low, high))
        state.low[i], state.high[i] = low, high
        state.converged[i], out_of_bracket[i] = (
            select(is_converged, 1, 0),
            select(leaves_bracket, 1, 0),
        )
        active_count += not is_converged
        any_out_of_bracket |= leaves_bracket
    if any_out_of_bracket or force_bisection:
        for i in range(size):
            if force_bisection and not state.converged[i]:
                state.root[i] = bisect_bracket(state.low[i], state.high[i])
            elif out_of_bracket[i]:
                state.root[i] = take_power_law_step(state, i)
    return <int>active_count


cdef int compact_active_lanes(
    int size, RootState* state, size_t equation_size, int* original_index
) noexcept nogil:
    """Move the lanes that have not converged to the front, and return the new size."""
    cdef int active_indices[LANE_COUNT + 1]
    cdef int count = 0
    cdef Lanes* rows = <Lanes*>state
    cdef size_t state_row_count = sizeof(RootState) // sizeof(Lanes)
    for i in range(size):
        active_indices[count] = i
        count += state.converged[i] == 0
    for row in range(equation_size // sizeof(Lanes)):
        if row < CALLER_FIELD_COUNT or row >= state_row_count:
            for i in range(count):
                rows[row][i] = rows[row][active_indices[i]]
            for i in range(count, pad_size(count)):
                rows[row][i] = rows[row][0]
    for i in range(pad_size(count)):
        original_index[i] = original_index[active_indices[i]] if i < count else original_index[0]
    return pad_size(count)


cdef void find_roots(
    int size, Equation evaluate, void* equation, size_t equation_size, Out root
) noexcept nogil:
    """Find the roots. A lane that fails gets NaN. The equation's lanes are left shuffled."""
    cdef RootState* state = <RootState*>equation
    cdef int original_index[LANE_COUNT]
    cdef Flag active_count = 0
    cdef int steps = 0
    for i in range(size):
        original_index[i] = i
        active_count += state.converged[i] == 0
    if not active_count:
        copy_lanes(size, root, state.root)
        return
    while active_count and steps < MAX_STEPS:
        if 2 * pad_size(<int>active_count) <= size:
            for i in range(size):
                root[original_index[i]] = state.root[i]
            size = compact_active_lanes(size, state, equation_size, original_index)
        evaluate(size, equation)
        active_count = take_halley_step(
            size, state, steps > MAX_STEPS_BEFORE_BISECTION and steps % 2
        )
        steps += 1
    for i in range(size):
        root[original_index[i]] = select(state.converged[i] != 0, state.root[i], NAN)


# Sets `margin`, which is 0 or more from some count on, and negative before it.
ctypedef void (*CountPredicate)(int size, In count, void* context, Out margin) noexcept nogil


cdef void find_first_count(
    int size, CountPredicate predicate, void* context, In guess, Out first_passed
) noexcept nogil:
    """Find the least integer from 0 that passes, by exponential and then binary search."""
    cdef Lanes last_failed, probe, margin
    cdef Flag active_count = 1
    cdef double middle, stride = 1
    cdef bint passed
    for i in range(size):
        last_failed[i], first_passed[i], probe[i] = (
            -1,
            COUNT_CEILING,
            rint(clip(guess[i], 0, 0.1 * COUNT_CEILING)),
        )
    while active_count:
        predicate(size, probe, context, margin)
        active_count = 0
        for i in range(size):
            passed = margin[i] >= 0
            first_passed[i] = select(
                margin[i] != margin[i], NAN, select(passed, probe[i], first_passed[i])
            )
            last_failed[i] = select(passed, last_failed[i], probe[i])
            middle = rint(0.5 * (last_failed[i] + first_passed[i]) + 0.25)
            probe[i] = select(
                passed, maximum(probe[i] - stride, middle), minimum(probe[i] + stride, middle)
            )
            active_count |= first_passed[i] - last_failed[i] > 1
        stride *= 2
