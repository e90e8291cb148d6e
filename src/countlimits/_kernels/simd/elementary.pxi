# Logarithms and exponentials to about one ULP. The C library's would stop a loop vectorising.
#
# Requires simd/lanes.pxi, simd/polynomials.pxi.

cdef extern from *:
    # The square of a number between these is a normal double.
    const double MIN_SQUARABLE "1e-150"
    const double MAX_SQUARABLE "1e150"
    # Just above the smallest normal double. Multiplying by 2^54 makes any subnormal one normal.
    const double MIN_NORMAL "2.3e-308"
    const double TWO_TO_54 "18014398509481984.0"
    const double MIN_POSITIVE "5e-324"
    const double LN2 "0.6931471805599453"
    # ln 2 in two parts, the first so short that its product with an exponent is exact.
    const double LN2_HIGH "0.6931471803691238"
    const double LN2_LOW "1.9082149292705877e-10"
    # Adding 1.5 × 2^52 rounds to an integer, and leaves it in the low bits.
    const double ROUNDING_SHIFT "6755399441055744.0"


cdef inline uint64_t to_bits(double x) noexcept nogil:
    cdef uint64_t bits = 0
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x = 0
    memcpy(&x, &bits, 8)
    return x


cdef inline bint are_all_between(double low, double high, int size, In x) noexcept nogil:
    """A quick check, for low ≥ 0 or low = −high. It may reject −0, but accepts no invalid value.

    The bits of positive doubles sort as they do, NaN last, so a value out of range sets the
    sign bit of one of the differences.
    """
    cdef uint64_t mask = ~to_bits(-0.0) if low == -high else ~to_bits(0)
    cdef uint64_t low_bits = to_bits(maximum(low, 0)), high_bits = to_bits(high), bits, signs = 0
    for i in range(size):
        bits = to_bits(x[i]) & mask
        signs |= (bits - low_bits) | (high_bits - bits)
    return not signs >> 63


cdef inline double rint(double x) noexcept nogil:
    return (x + ROUNDING_SHIFT) - ROUNDING_SHIFT


cdef inline double exp2_integer(double k) noexcept nogil:
    return from_bits(to_bits(k + (ROUNDING_SHIFT + 1023)) << 52)


cdef inline double reduced_expm1(double x, double k) noexcept nogil:
    """e^x / 2^k − 1, for k the nearest integer to x / ln 2."""
    cdef double r = mad(-k, LN2_LOW, mad(-k, LN2_HIGH, x))
    return mad(r * r, exp_series(r), r)


cdef inline double exp(double x) noexcept nogil:
    x = clip(x, -750, 710)  # just past underflow to 0 and overflow to ∞
    cdef double k = rint(x * (1 / LN2)), half = rint(0.5 * k)
    return (1 + reduced_expm1(x, k)) * exp2_integer(half) * exp2_integer(k - half)


cdef inline double expm1(double x) noexcept nogil:
    """e^x − 1, for x up to 709."""
    x = clip(x, -40, 709)  # e^−40 is lost beside 1
    cdef double k = rint(x * (1 / LN2)), scale = exp2_integer(k)
    return mad(scale, reduced_expm1(x, k), scale - 1)


cdef struct FloatParts:
    double mantissa  # in [1, 2)
    double exponent  # −∞ for 0, and NaN where there is no logarithm


cdef inline FloatParts split_exponent(double x) noexcept nogil:
    cdef bint subnormal = x < MIN_NORMAL
    cdef uint64_t bits = to_bits(x * select(subnormal, TWO_TO_54, 1))
    cdef FloatParts parts
    parts.mantissa = from_bits((bits & 0x000FFFFFFFFFFFFFULL) | to_bits(1))
    parts.exponent = from_bits((bits >> 52) | to_bits(ROUNDING_SHIFT))
    parts.exponent -= select(subnormal, ROUNDING_SHIFT + 1023 + 54, ROUNDING_SHIFT + 1023)
    parts.exponent = select(x > 0, parts.exponent, select(x == 0, -INFINITY, NAN))
    return parts


cdef struct LogRatio:
    # ln(x / a) = octaves × ln 2 + 2 s + rest, where 2 s + rest = 2 atanh(s) and |s| < 1/3.
    double exponent_difference, s, remainder
    double value


cdef inline LogRatio log_ratio(double x, double a, double difference) noexcept nogil:
    """ln(x / a), which keeps its digits near x = a as far as `difference`, x − a, has them."""
    cdef FloatParts numerator = split_exponent(x), denominator = split_exponent(a)
    cdef bint is_near = 3 * fabs(difference) < x + a
    cdef LogRatio ln
    ln.exponent_difference = select(is_near, 0, numerator.exponent - denominator.exponent)
    ln.s = (
        select(is_near, difference, numerator.mantissa - denominator.mantissa)
        / select(is_near, x + a, numerator.mantissa + denominator.mantissa)
    )
    cdef double square = ln.s * ln.s
    ln.remainder = ln.s * square * atanh_series(square)
    ln.value = mad(
        ln.exponent_difference,
        LN2_HIGH,
        2 * ln.s + mad(ln.exponent_difference, LN2_LOW, ln.remainder),
    )
    return ln


cdef inline double log(double x) noexcept nogil:
    return log_ratio(x, 1, x - 1).value


cdef inline double log1p(double x) noexcept nogil:
    return log_ratio(1 + x, 1, x).value


cdef inline double log_complement(double log_p) noexcept nogil:
    """ln(1 − p), from ln p."""
    return log_ratio(-expm1(log_p), 1, -exp(log_p)).value


cdef inline double log_add_exp(double x, double y) noexcept nogil:
    cdef double larger = select(x < y, y, x)
    return select(larger == -INFINITY, larger, larger + log1p(exp(-fabs(x - y))))


cdef inline double compensated_difference(double b, double s, double a) noexcept nogil:
    """b + s − a, compensating for the rounding of b + s (Dekker 1971)."""
    cdef double x = b + s
    return (x - a) + (minimum(b, s) - (x - maximum(b, s)))


cdef struct KahanSum:
    double total, compensation


cdef inline void add_compensated(KahanSum* accumulator, double term) noexcept nogil:
    """Kahan's compensated addition."""
    term += accumulator.compensation
    cdef double total = accumulator.total + term
    accumulator.compensation = term - (total - accumulator.total)
    accumulator.total = total
