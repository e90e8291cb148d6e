# The tails of the gamma and beta distributions, and so of the Poisson and binomial ones:
# P(N ≥ n; x) is the lower gamma tail of shape n, and P(N ≤ n; x) the upper one of shape n + 1.
#
# The "near" tail, on x's side of the mean, is computed directly, as a multiple of the density.
#
# Requires special/densities.pxi.

cdef extern from *:
    # The uniform expansion applies from this shape up, out to ζ² = 2 deviance / shape = 1/4.
    const double UNIFORM_MIN_SHAPE "64.0"
    const double UNIFORM_MAX_DEVIANCE_RATIO "0.125"
    # Below this x the continued fraction is slow, and the upper tail is never small.
    const double FRACTION_MIN_X "2.0"
    # A term of this relative size no longer changes a sum.
    const double SUM_TOLERANCE "5e-17"
    # A series multiplies eight of its denominators together.
    const double MAX_DENOMINATOR "1e30"
    # Past these odds, the binomial sum is rescaled so that its denominators stay below that.
    const double MAX_ODDS "2e12"

cdef enum:
    MAX_TERMS = 1000


cdef struct Tail:
    # The tail is exp(log_factor − exponent). Far from the mean, the two are kept apart, so that
    # the exponents of two tails can be subtracted exactly.
    Lanes exponent, log_factor
    Lanes hazard  # x f(x) over the tail
    Lanes side


cdef inline bint uses_uniform_expansion(double shape, double exponent) noexcept nogil:
    return (shape >= UNIFORM_MIN_SHAPE) & (exponent <= UNIFORM_MAX_DEVIANCE_RATIO * shape)


cdef inline double uniform_hazard(
    double shape, double exponent, double skew, double skew2
) noexcept nogil:
    """Temme's uniform expansion (1979; 1982 for the beta function), in Gaussian moments."""
    cdef double z = sqrt(2 * exponent), width = 1 / sqrt(shape)
    return 1 / uniform_sum(z * width, width * width, width / normal_hazard(z), skew, skew2)


cdef struct Convergent:
    # Two successive convergents of a continued fraction, less the part that is summed already.
    double numerator, denominator, previous_numerator, previous_denominator, determinant


cdef struct ContinuedFraction:
    # a1 / (b1 + a2 / (b2 + …)), evaluated forwards a few terms at a time.
    Lanes value, previous_numerator, previous_denominator


cdef inline void init_fraction(ContinuedFraction* f, int i, bint active) noexcept nogil:
    f.value[i], f.previous_numerator[i], f.previous_denominator[i] = 0, select(active, 1, 0), 0


cdef inline Convergent load_convergent(ContinuedFraction* f, int i) noexcept nogil:
    return Convergent(
        0, 1, f.previous_numerator[i], f.previous_denominator[i], f.previous_numerator[i]
    )


cdef inline void advance_convergent(Convergent* c, double a, double b) noexcept nogil:
    c.numerator, c.previous_numerator = mad(b, c.numerator, a * c.previous_numerator), c.numerator
    c.denominator, c.previous_denominator = (
        mad(b, c.denominator, a * c.previous_denominator),
        c.denominator,
    )
    c.determinant *= -a


cdef inline bint store_convergent(
    ContinuedFraction* f, int i, Convergent* c, double leading_term
) noexcept nogil:
    """Accumulate the terms since `load_convergent`. Return whether more terms are needed."""
    cdef double scale = 1 / c.denominator
    cdef double value = select(
        f.previous_numerator[i] == 0, f.value[i], mad(c.numerator, scale, f.value[i])
    )
    cdef double previous_numerator = c.determinant * scale * scale
    cdef double previous_denominator = c.previous_denominator * scale
    cdef bint unconverged = fabs(previous_numerator) > SUM_TOLERANCE * fabs(
        (leading_term + value) * previous_denominator
    )
    f.value[i], f.previous_numerator[i], f.previous_denominator[i] = (
        value,
        select(unconverged, previous_numerator, 0),
        previous_denominator,
    )
    return unconverged


cdef void mark_unconverged(int size, ContinuedFraction* f) noexcept nogil:
    """Report the lanes that have not converged as NaN."""
    for i in range(size):
        f.value[i] = select(f.previous_numerator[i] == 0, f.value[i], NAN)


cdef void evaluate_legendre_fraction(
    int size, In a, In difference, ContinuedFraction* f
) noexcept nogil:
    """The upper tail's hazard is x − a + 1 + this fraction (DLMF 8.9.2, contracted)."""
    cdef Convergent c
    cdef Flag unconverged
    cdef double b, k = 1
    while k < MAX_TERMS:
        unconverged = 0
        for i in range(size):
            c = load_convergent(f, i)
            b = minimum(difference[i], MAX_DENOMINATOR)
            advance_convergent(&c, k * (a[i] - k), b + (2 * k + 1))
            advance_convergent(&c, (k + 1) * (a[i] - (k + 1)), b + (2 * k + 3))
            advance_convergent(&c, (k + 2) * (a[i] - (k + 2)), b + (2 * k + 5))
            advance_convergent(&c, (k + 3) * (a[i] - (k + 3)), b + (2 * k + 7))
            unconverged |= store_convergent(f, i, &c, 1)
        if not unconverged:
            return
        k += 4
    mark_unconverged(size, f)


cdef struct Series:
    # A sum from 1, in which term k is the previous term times
    # (`numerator` + k `numerator_step`) / (`denominator` + k `denominator_step`).
    Lanes numerator, numerator_step, denominator, denominator_step
    Lanes term, total


cdef inline void init_series(Series* s, int i, bint active) noexcept nogil:
    s.term[i], s.total[i] = select(active, 1, 0), 1


cdef void sum_series(int size, Series* s) noexcept nogil:
    """Eight terms at a time, over their common denominator."""
    cdef Flag unconverged
    cdef double denominator, numerator_product, denominator_product, partial_sum, scale, k = 0
    while k < MAX_TERMS:
        unconverged = 0
        for i in range(size):
            numerator_product, denominator_product, partial_sum = 1, 1, 0
            for j in range(1, 9):
                denominator = mad(k + j, s.denominator_step[i], s.denominator[i])
                numerator_product *= mad(k + j, s.numerator_step[i], s.numerator[i])
                denominator_product *= denominator
                partial_sum = mad(partial_sum, denominator, numerator_product)
            scale = s.term[i] / denominator_product
            s.total[i] = mad(partial_sum, scale, s.total[i])
            numerator_product *= scale
            s.term[i] = select(numerator_product > SUM_TOLERANCE * s.total[i], numerator_product, 0)
            unconverged |= numerator_product > SUM_TOLERANCE * s.total[i]
        if not unconverged:
            return
        k += 8
    for i in range(size):
        s.total[i] = select(s.term[i] == 0, s.total[i], NAN)


cdef void compute_near_gamma_tails(int size, In a, In x, In difference, Tail* t) noexcept nogil:
    """The side, exponent and hazard of the tail that x is in, given `difference`, x − a.

    The lower tail is a series (DLMF 8.7.1). So is the upper one for integer a: the Poisson sum.
    """
    cdef ContinuedFraction f
    cdef Series s
    cdef Lanes uses_series
    cdef Flag any_uniform = 0, any_fraction = 0, any_series = 0
    cdef bint above, uniform, has_series
    for i in range(size):
        t.exponent[i] = deviance(a[i], x[i], difference[i])
    for i in range(size):
        above = (difference[i] >= 0) & (x[i] >= FRACTION_MIN_X)
        uniform = uses_uniform_expansion(a[i], t.exponent[i])
        has_series = (not above) | ((rint(a[i]) == a[i]) & (x[i] < MAX_DENOMINATOR))
        t.side[i], uses_series[i] = select(above, UPPER, LOWER), select(has_series, 1, 0)
        s.numerator[i], s.numerator_step[i] = select(above, a[i], x[i]), select(above, -1, 0)
        s.denominator[i], s.denominator_step[i] = select(above, x[i], a[i]), select(above, 0, 1)
        init_series(&s, i, has_series & (not uniform))
        init_fraction(&f, i, not (has_series | uniform))
        any_uniform |= uniform
        any_fraction |= f.previous_numerator[i] != 0
        any_series |= s.term[i] != 0
    if any_series:
        sum_series(size, &s)
        for i in range(size):
            t.hazard[i] = s.denominator[i] / s.total[i]
    if any_fraction:
        evaluate_legendre_fraction(size, a, difference, &f)
        for i in range(size):
            t.hazard[i] = select(uses_series[i] != 0, t.hazard[i], difference[i] + (1 + f.value[i]))
    if any_uniform:
        for i in range(size):
            t.hazard[i] = select(
                uses_uniform_expansion(a[i], t.exponent[i]),
                uniform_hazard(a[i], t.exponent[i], t.side[i], 1),
                t.hazard[i],
            )


cdef struct Beta:
    # The beta distribution of shapes a, b ≥ 1/2 at x = 1 − y, which is below its mean by
    # `deficit` / (a + b).
    Lanes a, b, x, y, deficit


cdef inline void advance_beta_convergent(Convergent* c, Beta* beta, int i, double k) noexcept nogil:
    """Term k of the continued fraction of DiDonato & Morris 1992, eq. 40."""
    cdef double a = beta.a[i], x = beta.x[i], before = a + (2 * k - 1), after = a + (2 * k + 1)
    cdef double inverse_product = 1 / (before * after), scale = x * after * inverse_product
    cdef double w = k * (beta.b[i] - k) * scale
    advance_convergent(
        c,
        (a + (k - 1)) * (a + beta.b[i] + (k - 1)) * scale * w,
        mad((a + k) * before * inverse_product, beta.deficit[i] + mad(k, beta.y[i], k + 1), k + w),
    )


cdef void evaluate_beta_fraction(int size, Beta* beta, ContinuedFraction* f) noexcept nogil:
    """Leaves the hazard in `f.value`."""
    cdef Convergent c
    cdef Lanes leading_term
    cdef Flag unconverged = 1
    cdef double k = 1
    for i in range(size):
        leading_term[i] = (1 + beta.deficit[i]) * beta.a[i] / (beta.a[i] + 1)
    while unconverged and k < MAX_TERMS:
        unconverged = 0
        for i in range(size):
            c = load_convergent(f, i)
            advance_beta_convergent(&c, beta, i, k)
            advance_beta_convergent(&c, beta, i, k + 1)
            unconverged |= store_convergent(f, i, &c, leading_term[i])
        k += 2
    mark_unconverged(size, f)
    for i in range(size):
        f.value[i] += leading_term[i]


cdef void compute_near_beta_tails(int size, Beta* beta, Tail* t) noexcept nogil:
    """The hazard, x y f(x) over the tail, of the lower beta tail whose exponent is in t.

    If b is an integer, the tail is the binomial sum (DLMF 8.17.5).
    """
    cdef ContinuedFraction f
    cdef Series s
    cdef Lanes shape, skew, uses_series
    cdef Flag any_uniform = 0, any_fraction = 0, any_series = 0
    cdef double scale, odds, factor
    cdef bint uniform, has_series
    for i in range(size):
        scale, odds = 1 / (beta.a[i] + beta.b[i]), beta.y[i] / beta.x[i]
        shape[i], skew[i] = beta.a[i] * beta.b[i] * scale, (beta.a[i] - beta.b[i]) * scale
        factor = select(odds > MAX_ODDS, beta.x[i], 1)
        odds = select(odds > MAX_ODDS, beta.y[i], odds)
        s.numerator[i], s.numerator_step[i] = beta.b[i] * factor, -factor
        s.denominator[i], s.denominator_step[i] = beta.a[i] * odds, odds
        uniform = uses_uniform_expansion(shape[i], t.exponent[i])
        has_series = rint(beta.b[i]) == beta.b[i]
        uses_series[i] = select(has_series, 1, 0)
        init_series(&s, i, has_series & (not uniform))
        init_fraction(&f, i, not (has_series | uniform))
        any_uniform |= uniform
        any_fraction |= f.previous_numerator[i] != 0
        any_series |= s.term[i] != 0
    if any_series:
        sum_series(size, &s)
        for i in range(size):
            t.hazard[i] = beta.a[i] * beta.y[i] / s.total[i]
    if any_fraction:
        evaluate_beta_fraction(size, beta, &f)
        for i in range(size):
            t.hazard[i] = select(uses_series[i] != 0, t.hazard[i], f.value[i])
    if any_uniform:
        for i in range(size):
            t.hazard[i] = select(
                uses_uniform_expansion(shape[i], t.exponent[i]),
                uniform_hazard(shape[i], t.exponent[i], skew[i], skew[i] * skew[i]),
                t.hazard[i],
            )


cdef void select_tail_side(int size, In prefactor, In side, Tail* t) noexcept nogil:
    """Finish a near tail, and take its complement in the lanes that request the other side."""
    cdef Lanes factor, factor_minus_one
    cdef Flag any_complement = 0
    cdef bint is_near_side
    cdef double near_tail
    for i in range(size):
        factor[i] = prefactor[i] / t.hazard[i]
        factor_minus_one[i] = factor[i] - 1
        any_complement |= t.side[i] != side[i]
    if any_complement:
        for i in range(size):
            is_near_side, near_tail = t.side[i] == side[i], factor[i] * exp(-t.exponent[i])
            t.hazard[i] *= select(is_near_side, 1, near_tail / (1 - near_tail))
            t.exponent[i], t.side[i] = select(is_near_side, t.exponent[i], 0), side[i]
            factor[i], factor_minus_one[i] = (
                select(is_near_side, factor[i], 1 - near_tail),
                select(is_near_side, factor_minus_one[i], -near_tail),
            )
    for i in range(size):
        t.log_factor[i] = log_ratio(factor[i], 1, factor_minus_one[i]).value


cdef inline double log_tail(Tail* t, int i) noexcept nogil:
    return t.log_factor[i] - t.exponent[i]


cdef void compute_gamma_tails(
    int size, In a, In prefactor, In b, In s, In side, Tail* t
) noexcept nogil:
    """One tail at x = b + s, with none of the digits of s lost to that sum."""
    cdef Lanes x, difference
    for i in range(size):
        x[i], difference[i] = b[i] + s[i], compensated_difference(b[i], s[i], a[i])
    compute_near_gamma_tails(size, a, x, difference, t)
    select_tail_side(size, prefactor, side, t)


cdef void compute_gamma_tails_at(int size, In a, In x, int side, Tail* t) noexcept nogil:
    """compute_gamma_tails, for a single evaluation on one side."""
    cdef Lanes prefactor, zero, sides
    compute_gamma_prefactors(size, a, prefactor)
    fill_lanes(size, zero, 0)
    fill_lanes(size, sides, side)
    compute_gamma_tails(size, a, prefactor, x, zero, sides, t)


cdef void compute_lower_tail_significances(int size, In prefactor, Tail* t, Out z) noexcept nogil:
    """The one-sided significance of the lower tail, from a near tail."""
    cdef Lanes side, neg_log_p
    cdef bint exceeds_half
    for i in range(size):
        exceeds_half = 2 * prefactor[i] * exp(-t.exponent[i]) > t.hazard[i]
        side[i] = select(exceeds_half, -t.side[i], t.side[i])
    select_tail_side(size, prefactor, side, t)
    for i in range(size):
        neg_log_p[i], side[i] = -log_tail(t, i) - LN2, -side[i]
    invert_neg_log_erfc(size, neg_log_p, side, z)
