# The beta distribution as a function of the odds r = x / (1 − x): its tails and its quantiles.
#
# The odds determine both x and 1 − x to full relative accuracy. The upper tail of the shapes
# (a, b) at r is the lower tail of (b, a) at 1 / r, so only lower quantiles are needed.
#
# Requires special/quantiles.pxi.

cdef extern from *:
    # The smallest shape in the normal approximation, which divides by 2 a − 1.
    const double MIN_APPROXIMATED_SHAPE "0.75"
    # Up to this (1 + z²) (1 / a + 1 / b), the Cornish–Fisher expansion gives the better estimate.
    const double MAX_CORNISH_FISHER_PARAMETER "1.0"
    # Odds below this are exact from the tail's first term, for shapes up to 1e12.
    const double FIRST_TERM_MAX_ODDS "1e-30"


cdef inline double two_cell_deviance(double a, double b, double r, double shift) noexcept nogil:
    """The deviance of the counts a and b from means in the ratio r: a + `shift` and b − `shift`."""
    cdef double second_mean = (a + b) / (1 + r)
    return deviance(a, r * second_mean, shift) + deviance(b, second_mean, -shift)


cdef inline double two_cell_shift(double a, double b, double r) noexcept nogil:
    return fma(r, b, -a) / (1 + r)


cdef void compute_beta_prefactors(int size, In a, In b, Out prefactor) noexcept nogil:
    """x y f(x) at the mean, for a + b ≥ 1."""
    cdef Lanes second
    compute_gamma_prefactors(size, a, prefactor)
    compute_gamma_prefactors(size, b, second)
    for i in range(size):
        prefactor[i] = prefactor[i] * second[i] / gamma_prefactor(a[i] + b[i])


cdef void compute_near_tails_at_odds(int size, In a, In b, In r, In shift, Tail* t) noexcept nogil:
    """Set the side, exponent and hazard of the near tail. `shift` is (a + b) x − a."""
    cdef Beta beta
    cdef double y
    cdef bint above
    for i in range(size):
        y, above = 1 / (1 + r[i]), shift[i] > 0
        t.side[i], beta.deficit[i] = select(above, UPPER, LOWER), fabs(shift[i])
        beta.a[i], beta.b[i] = select(above, b[i], a[i]), select(above, a[i], b[i])
        beta.x[i], beta.y[i] = select(above, 1, r[i]) * y, select(above, r[i], 1) * y
    for i in range(size):
        t.exponent[i] = two_cell_deviance(a[i], b[i], r[i], shift[i])
    compute_near_beta_tails(size, &beta, t)


cdef void compute_beta_tails(
    int size, In a, In b, In prefactor, In r, int side, Out shift, Tail* t
) noexcept nogil:
    """Set one tail, and the `shift` of `compute_near_tails_at_odds`."""
    cdef Lanes sides
    for i in range(size):
        shift[i], sides[i] = two_cell_shift(a[i], b[i], r[i]), side
    compute_near_tails_at_odds(size, a, b, r, shift, t)
    select_tail_side(size, prefactor, sides, t)


cdef inline double expand_log_odds(double s, double d, double z) noexcept nogil:
    """The Cornish–Fisher expansion of ln r to third order (Abramowitz & Stegun 26.2.49).

    s and d are the sum and difference of 1 / (a − ½) and 1 / (b − ½), in which the cumulants are
    polynomials. The result is relative to ln((a − ½) / (b − ½)). From shapes of about 30 it is so
    close that one Halley step finishes.
    """
    cdef double w = z * z, asymmetry = d * d / s
    cdef double second = (s * (6 * w - 18) + asymmetry * (2 * w - 14)) * (1.0 / 288)
    cdef double hermite_2 = w - 1, hermite_4 = w * (w - 6) + 3
    cdef double third = s * (hermite_2 * (1.0 / 48) - hermite_4 * (1.0 / 240) + 1.0 / 24)
    third += asymmetry * (hermite_2 * (5.0 / 1296) + hermite_4 * (1.0 / 2160))
    return d * (third - hermite_2 * (1.0 / 6)) - z * sqrt(s) * (1 + second)


cdef void estimate_lower_odds(
    int size, In a, In b, In prefactor, In z, In log_p, Out r
) noexcept nogil:
    """Estimate the odds whose lower tail is p, which has the one-sided significance z.

    Near the mean this is `expand_log_odds`, or for small shapes Abramowitz & Stegun 26.5.22. Far
    from it, the tail is its first term.
    """
    cdef Flag any_special = 0
    cdef double inverse_a, inverse_b, inverse_h, skew, first, expansion
    cdef bint is_expanded
    for i in range(size):
        inverse_a = 1 / (2 * maximum(a[i], MIN_APPROXIMATED_SHAPE) - 1)
        inverse_b = 1 / (2 * maximum(b[i], MIN_APPROXIMATED_SHAPE) - 1)
        inverse_h, skew = 0.5 * (inverse_a + inverse_b), (z[i] * z[i] - 3) / 6
        first = z[i] * sqrt(inverse_h * mad(skew, inverse_h, 1))
        first -= (inverse_b - inverse_a) * (skew + 5.0 / 6 - inverse_h * (2.0 / 3))
        expansion = expand_log_odds(4 * inverse_h, 2 * (inverse_a - inverse_b), z[i])
        is_expanded = 4 * inverse_h * mad(z[i], z[i], 1) <= MAX_CORNISH_FISHER_PARAMETER
        r[i] = select(is_expanded, a[i] - 0.5, a[i]) / select(is_expanded, b[i] - 0.5, b[i])
        r[i] *= exp(select(is_expanded, expansion, -2 * first))
        any_special |= (
            (z[i] * z[i] > SERIES_MAX_Z_BELOW * SERIES_MAX_Z_BELOW * minimum(a[i], b[i]))
            | (a[i] == 1)
            | (b[i] == 1)
        )
    for i in range(size if any_special else 0):  # These lanes are few, so the loop branches.
        if b[i] == 1:  # The tail is x^a.
            r[i] = exp(log_p[i] / a[i]) / -expm1(log_p[i] / a[i])
        elif a[i] == 1:  # The tail is 1 − (1 − x)^b.
            r[i] = expm1(-log1p(-exp(log_p[i])) / b[i])
        elif z[i] * z[i] > SERIES_MAX_Z_BELOW * SERIES_MAX_Z_BELOW * a[i]:
            first = (log_p[i] + log(a[i] / prefactor[i]) - b[i] * log1p(a[i] / b[i])) / a[i]
            r[i] = a[i] / (a[i] + b[i]) * exp(first)  # a lower bound
        elif z[i] * z[i] > SERIES_MAX_Z_ABOVE * SERIES_MAX_Z_ABOVE * b[i]:
            # With few failures, 1 / r is the upper quantile of a gamma distribution, over a.
            r[i] = a[i] / (b[i] + z[i] * (sqrt(b[i]) + 0.5 * z[i]))


cdef struct BetaEquation:
    # ln of the lower tail = target. The root is the odds.
    RootState state
    Lanes a, b, prefactor, target


cdef void evaluate_beta_equation(int size, void* equation) noexcept nogil:
    cdef BetaEquation* e = <BetaEquation*>equation
    cdef RootState* state = &e.state
    cdef Lanes shift
    cdef Tail t
    cdef double inverse_r
    compute_beta_tails(size, e.a, e.b, e.prefactor, state.root, LOWER, shift, &t)
    for i in range(size):
        inverse_r = 1 / state.root[i]
        state.value[i], state.slope[i] = log_tail(&t, i) - e.target[i], t.hazard[i] * inverse_r
        state.curvature_ratio[i] = -(shift[i] + t.hazard[i] + 1) * inverse_r
        state.scale[i] = state.root[i] / (1 + 2.5 * e.prefactor[i])  # about r / √min(a, b)


cdef void init_beta_equation(int size, In a, In b, In z, In log_p, BetaEquation* e) noexcept nogil:
    cdef Lanes guess
    compute_beta_prefactors(size, a, b, e.prefactor)
    estimate_lower_odds(size, a, b, e.prefactor, z, log_p, guess)
    for i in range(size):
        e.a[i], e.b[i], e.target[i] = a[i], b[i], log_p[i]
        init_root(&e.state, i, guess[i], 0, INFINITY, guess[i] < FIRST_TERM_MAX_ODDS)


cdef void solve_lower_odds(int size, In a, In b, In z, In log_p, Out r) noexcept nogil:
    cdef BetaEquation e
    init_beta_equation(size, a, b, z, log_p, &e)
    find_roots(size, evaluate_beta_equation, &e, sizeof(e), r)
