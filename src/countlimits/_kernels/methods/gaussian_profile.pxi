# A direct solution of the profile limit for Gaussian errors, which settles the ordinary cases.
#
# At the limit, every parameter is a function of the total mean μ, through λ = 1 − n / μ. The
# background is b − λ error², or 0. The efficiency takes what remains of the allowed cost, and is
# stationary when its penalty is (λ ε s error / ε)² / 2. That leaves one equation in μ. A lane is
# left to methods/uncertain_profile.pxi unless it is well conditioned and has converged.
#
# Requires special/nuisance.pxi, runtime/batch.pxi.

cdef extern from *:
    # The last Newton step, relative to the signal, below which the limit has converged.
    const double DIRECT_PROFILE_TOLERANCE "1e-11"
    # λ has an absolute error of 1e-16, which the background's variance multiplies. It is accepted
    # up to this multiple of μ, and the efficiency down to this fraction of its value.
    const double MAX_DIRECT_VARIANCE_RATIO "1e3"
    const double MIN_DIRECT_EFFICIENCY "0.01"

cdef enum:
    DIRECT_PROFILE_STEP_COUNT = 5


cdef void solve_gaussian_profile_directly(
    Batch* batch, In n, In b, In b_error, In e_error, In best_cost, double side, In plain, Out limit
) noexcept nogil:
    """Set each limit, or NaN. `plain` holds the limits without errors."""
    cdef In z = &batch.confidence.z[0]
    cdef Lanes mean, cost, result
    cdef double variance, net, step, inverse_mean, multiplier, background, signal, signal_slope
    cdef double remainder, inverse_efficiency, pull, pull_slope, deviation, slope
    cdef bint is_solved
    for i in range(batch.size):
        # Each error takes its share of the distance from the best fit.
        net, variance = maximum(n[i] - b[i], 0), b_error[i] * b_error[i]
        step = sqrt((plain[i] - net) * (plain[i] - net) + z[i] * z[i] * variance)
        # After a deficit the cost is convex, so its slope λ at the best fit bounds the distance.
        pull = b[i] - variance
        multiplier = (
            2 * (b[i] - n[i]) / (b[i] + variance + sqrt(mad(pull, pull, 4 * variance * n[i])))
        )
        step = select(n[i] < b[i], minimum(step, 0.5 * z[i] * z[i] / multiplier), step)
        pull = z[i] * e_error[i] * (net + 0.5 * side * step) / step
        signal = maximum(net + side * step / sqrt(1 + pull * pull), 0.1 * plain[i])
        step = b[i] + signal - variance
        mean[i] = 0.5 * (step + sqrt(mad(step, step, 4 * variance * n[i])))
        mean[i] = maximum(mean[i], signal)
    for _ in range(DIRECT_PROFILE_STEP_COUNT):
        for i in range(batch.size):
            cost[i] = deviance(n[i], mean[i], mean[i] - n[i]) - best_cost[i]
        for i in range(batch.size):
            variance, inverse_mean = b_error[i] * b_error[i], 1 / mean[i]
            multiplier, slope = (mean[i] - n[i]) * inverse_mean, n[i] * inverse_mean * inverse_mean
            background = b[i] - multiplier * variance
            signal = mean[i] - maximum(background, 0)
            signal_slope = 1 + select(background > 0, variance * slope, 0)
            pull = select(background > 0, multiplier * variance, b[i])
            deviation = 2 * cost[i] + pull * pull / maximum(variance, MIN_NORMAL)
            remainder = sqrt(maximum(z[i] * z[i] - deviation, 0))
            inverse_efficiency = 1 / (1 - side * e_error[i] * remainder)
            pull = side * multiplier * signal * e_error[i] * inverse_efficiency
            pull_slope = e_error[i] * inverse_efficiency * (
                side * mad(slope, signal, multiplier * signal_slope)
                - side * multiplier * signal_slope * pull / maximum(remainder, pull + MIN_NORMAL)
            )
            deviation = sqrt(mad(pull, pull, deviation))
            # Newton's step on whichever is nearer to linear: the cost, or its square root.
            step = (deviation - z[i]) * select(n[i] < b[i], 0.5 * (deviation + z[i]), deviation)
            step /= mad(pull, pull_slope, multiplier * signal_slope)
            is_solved = (
                (fabs(step) * signal_slope < DIRECT_PROFILE_TOLERANCE * signal)
                & (side * multiplier > 0)
                & (variance < MAX_DIRECT_VARIANCE_RATIO * mean[i])
                & (inverse_efficiency > 0)
                & (inverse_efficiency * MIN_DIRECT_EFFICIENCY < 1)
            )
            result[i] = select(is_solved, signal * inverse_efficiency, NAN)
            mean[i] -= step
    copy_lanes(batch.size, limit, result)
