# A non-negative quantity that is known with an error: a background or an efficiency.
#
# Each of the three error models is a distribution, for the methods that average over the quantity,
# and a penalty on −ln L, for those that profile it.
#
# Requires special/tails.pxi.

cdef extern from *:
    const double LOG_SQRT_TWO_PI "0.9189385332046728"
    # A smaller relative error changes no result, and is taken as 0.
    const double MIN_RELATIVE_ERROR "1e-15"
    # Over a shorter distance, in units of its own scale, the normal density is integrated by its
    # Taylor series, since the difference of two tails would cancel.
    const double MAX_TAYLOR_DISTANCE "0.03"
    # Keeps e^t finite in a product with a shape or a signal. The tail there is 0 anyway.
    const double MAX_LOG_SCALE "300.0"

# In the order of the choices for `error_model` in the registry.
cdef enum:
    GAMMA, LOGNORMAL, GAUSSIAN

cdef enum:
    OMEGA_STEP_COUNT = 6  # Newton steps that reach rounding error from the starting bound


cdef struct Nuisance:
    # The quantity is `unit` × e^t. `unit` is its value, or a Gaussian error if that is larger.
    int model
    double value, error, unit
    double width  # the error over `unit`, or for the lognormal model the σ of t. 0 if it is exact.
    double log_normalisation  # of the density of t, or NaN until that is needed


cdef inline double nuisance_unit(int model, double value, double error) noexcept nogil:
    return maximum(select(model == GAUSSIAN, maximum(value, error), value), MIN_NORMAL)


cdef inline bint has_error(double value, double error) noexcept nogil:
    return error > MIN_RELATIVE_ERROR * value + MIN_NORMAL


cdef Nuisance make_nuisance(int model, double value, double error) noexcept nogil:
    cdef double unit = nuisance_unit(model, value, error)
    cdef double width = select(has_error(value, error), error / unit, 0)
    return Nuisance(model, value, error, unit, log1p(width) if model == LOGNORMAL else width, NAN)


cdef Nuisance weight_by_reciprocal(Nuisance x) noexcept nogil:
    """Return the gamma or lognormal distribution whose density is that of x, divided by x."""
    cdef double variance = x.width * x.width
    if x.model == LOGNORMAL:
        return make_nuisance(LOGNORMAL, x.value * exp(-variance), x.error * exp(-variance))
    cdef double factor = (1 - x.width) * (1 + x.width)  # The shape falls by 1, at the same scale.
    return make_nuisance(x.model, x.value * factor, x.error * sqrt(factor))


cdef inline double log_normal_sf(double z) noexcept nogil:
    return select(z < 0, log1p(-normal_sf(fabs(z))), -neg_log_erfc(fabs(z)) - LN2)


cdef void normalise_nuisance(Nuisance* x) noexcept nogil:
    cdef double shape = 1 / (x.width * x.width), prefactor = 0
    if x.log_normalisation == x.log_normalisation:
        return
    if x.model == GAMMA:
        compute_gamma_prefactors(1, &shape, &prefactor)
        x.log_normalisation = log(prefactor)
    else:
        x.log_normalisation = -log(x.width) - LOG_SQRT_TWO_PI
    if x.model == GAUSSIAN:
        x.log_normalisation -= log_normal_sf(-x.value / x.error)


cdef inline double gaussian_score(Nuisance* x, double t) noexcept nogil:
    return (expm1(t) + (1 - x.value / x.unit)) / x.width


cdef void add_nuisance_log_density(Nuisance* x, int size, In t, Out total) noexcept nogil:
    """Add the log of the density of t."""
    cdef Nuisance local = x[0]
    cdef double precision = 1 / (x.width * x.width), change
    if x.model == GAMMA:
        for i in range(size):
            change = expm1(t[i])
            change = select(fabs(t[i]) < 1, deviance(1, 1 + change, change), change - t[i])
            total[i] += local.log_normalisation - precision * change
    elif x.model == LOGNORMAL:
        for i in range(size):
            total[i] += local.log_normalisation - 0.5 * precision * t[i] * t[i]
    else:
        for i in range(size):
            change = gaussian_score(&local, t[i])
            total[i] += local.log_normalisation + t[i] - 0.5 * change * change


cdef inline double log_normal_mass(double low, double distance, double high) noexcept nogil:
    """ln(Φ(`high`) − Φ(`low`)) for `low` ≤ 0, given `distance`, `high` − `low`."""
    cdef double middle = low + 0.5 * distance, square = middle * middle, h = distance * distance
    cdef double series = h * ((square - 1) + h * (square * (square - 6) + 3) / 80) / 24
    cdef double log_high = log_normal_sf(-high)
    return select(
        distance * (1 - low) < MAX_TAYLOR_DISTANCE,
        log(distance * (1 + series)) - 0.5 * square - LOG_SQRT_TWO_PI,
        log_high + log(-expm1(log_normal_sf(-low) - log_high)),
    )


cdef void add_nuisance_log_tail(Nuisance* x, int size, In t, int side, Out total) noexcept nogil:
    """Add the log of the probability on that side of t."""
    cdef Lanes shape, prefactor, base, offset, sides
    cdef Tail tail
    cdef Nuisance local = x[0]
    cdef double truncation = -x.value / x.error, log_mass
    if x.model == GAMMA:
        for i in range(size):
            shape[i], sides[i] = 1 / (local.width * local.width), side
            base[i] = select(t[i] < -1, 0, shape[i])
            offset[i] = shape[i] * select(t[i] < -1, exp(t[i]), expm1(minimum(t[i], MAX_LOG_SCALE)))
        fill_lanes(size, prefactor, exp(x.log_normalisation))
        compute_gamma_tails(size, shape, prefactor, base, offset, sides, &tail)
        for i in range(size):
            total[i] += log_tail(&tail, i)
    elif x.model == LOGNORMAL:
        for i in range(size):
            total[i] += log_normal_sf(side * t[i] / local.width)
    elif side == UPPER:
        log_mass = log_normal_sf(truncation)
        for i in range(size):
            total[i] += log_normal_sf(gaussian_score(&local, t[i])) - log_mass
    else:
        log_mass = log_normal_sf(truncation)
        for i in range(size):
            total[i] -= log_mass
            total[i] += log_normal_mass(
                truncation, exp(t[i]) / local.width, gaussian_score(&local, t[i])
            )


cdef inline double bound_log_factor(int model, double width, double level) noexcept nogil:
    """A t ≤ 0 below which the gamma or lognormal penalty exceeds `level`.

    By Chernoff's bound, the probability below it is less than exp(−`level`).
    """
    return -width * (sqrt(2 * level) + select(model == GAMMA, width * level, 0))


cdef double bound_nuisance_quantile(Nuisance* x, double level) noexcept nogil:
    """Return a value below which the probability is less than exp(−`level`)."""
    if x.model == GAUSSIAN and x.width > 0:  # The truncated density is below 1 / error.
        return maximum(x.value - x.error * sqrt(2 * level), x.error * exp(-level))
    return x.value * exp(bound_log_factor(x.model, x.width, level))


cdef struct NuisanceFit:
    # The x that minimises deviance(count, x) + penalty(x).
    Lanes x, change  # `change` is x less the nominal value
    Lanes slope  # of x in the count
    Lanes penalty


cdef void fit_gamma_nuisance(
    int size, In count, In excess, In value, In width, NuisanceFit* fit
) noexcept nogil:
    cdef double scale
    for i in range(size):
        scale = value[i] * width[i] * width[i]
        fit.slope[i] = scale / (1 + scale)
        fit.x[i] = mad(count[i], fit.slope[i], value[i] / (1 + scale))
        fit.change[i] = excess[i] * fit.slope[i]


cdef void fit_lognormal_nuisance(
    int size, In count, In excess, In value, In width, NuisanceFit* fit
) noexcept nogil:
    """Solve σ² (value e^t − count) + t = 0, which defines Wright's ω function.

    The left side is convex, so Newton's method descends monotonically from an upper bound.
    """
    cdef Lanes t
    cdef double variance, log_scale, x, residual
    for i in range(size):
        variance = width[i] * width[i]
        log_scale = log(maximum(variance * value[i], MIN_NORMAL))
        t[i] = minimum(
            variance * maximum(excess[i], 0),
            log(maximum(mad(variance, count[i], log_scale), 1)) - log_scale,
        )
    for _ in range(OMEGA_STEP_COUNT):
        for i in range(size):
            variance, x = width[i] * width[i], value[i] * exp(t[i])
            residual = select(t[i] < -1, x - count[i], mad(value[i], expm1(t[i]), -excess[i]))
            t[i] -= mad(variance, residual, t[i]) / mad(variance, x, 1)
    for i in range(size):
        variance, x = width[i] * width[i], value[i] * exp(t[i])
        fit.x[i], fit.change[i] = x, value[i] * expm1(t[i])
        fit.slope[i] = variance * x / mad(variance, x, 1)
        fit.penalty[i] = select(variance > 0, 0.5 * t[i] * t[i] / variance, 0)


cdef void fit_gaussian_nuisance(
    int size, In count, In excess, In value, In unit, In width, NuisanceFit* fit
) noexcept nogil:
    """Solve x² − (value − error²) x − error² count = 0, in units of `unit`."""
    cdef double variance, centre, linear, root, change
    for i in range(size):
        variance, centre = width[i] * width[i], value[i] / unit[i]
        linear = mad(-variance, unit[i], centre)
        root = maximum(sqrt(mad(linear, linear, 4 * variance * count[i])), MIN_NORMAL)
        fit.x[i] = unit[i] * (
            select(linear >= 0, linear + root, 2 * variance * count[i])
            / select(linear >= 0, 2, root - linear)
        )
        change = 2 * width[i] * excess[i] / (mad(variance, unit[i], centre) + root)
        change = select(variance > 0, change, 0)
        fit.change[i], fit.penalty[i] = unit[i] * width[i] * change, 0.5 * change * change
        fit.slope[i] = variance * unit[i] / root


cdef void fit_nuisance(
    int size, int model, In count, In excess, In value, In unit, In width, NuisanceFit* fit
) noexcept nogil:
    """Fit the mean of a Poisson count to it and to its penalty. `excess` is count − value."""
    if model == GAMMA:
        fit_gamma_nuisance(size, count, excess, value, width, fit)
    elif model == LOGNORMAL:
        fit_lognormal_nuisance(size, count, excess, value, width, fit)
    else:
        fit_gaussian_nuisance(size, count, excess, value, unit, width, fit)


cdef void complete_penalties(
    int size, int model, In value, In width, NuisanceFit* fit
) noexcept nogil:
    """Set the gamma penalties, which `fit_nuisance` leaves out since they cost a logarithm."""
    cdef double penalty
    if model == GAMMA:
        for i in range(size):
            penalty = deviance(1, fit.x[i] / value[i], fit.change[i] / value[i])
            fit.penalty[i] = select(width[i] * value[i] > 0, penalty / (width[i] * width[i]), 0)


cdef void compute_nuisance_widths(
    int size, int model, In value, In error, Out unit, Out width
) noexcept nogil:
    """Set the `unit` and `width` of `Nuisance` in each lane."""
    for i in range(size):
        unit[i] = nuisance_unit(model, value[i], error[i])
        width[i] = select(has_error(value[i], error[i]), error[i] / unit[i], 0)
    if model == LOGNORMAL:
        for i in range(size):
            width[i] = log1p(width[i])
