"""Derive the core's polynomials, and write them to _kernels/simd/polynomials.pxi.

Run `python tools/generate_polynomials.py`. The series are exact rationals. The fits are Chebyshev
interpolants in 50-digit arithmetic. They are written out term by term, because compilers only
vectorise a loop whose body has no loop of its own.
"""

from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
from numpy.polynomial import polynomial as poly

OUTPUT_PATH = Path(__file__).parents[1] / "src/countlimits/_kernels/simd/polynomials.pxi"
UNIFORM_TERM_COUNT = 20
QUANTILE_ORDER = 12
MAX_SIGNATURE_LENGTH = 60  # what fits on one line beside the return type and qualifiers


def make_exact_polynomial(*coefficients):
    return np.array([Fraction(c) for c in coefficients], dtype=object)


def add_polynomials(polynomials):
    result = make_exact_polynomial(0)
    for p in polynomials:
        result = poly.polyadd(result, p)
    return result


def get_product_coefficient(u, v, k):
    """Coefficient k of the product of two series whose coefficients are polynomials."""
    pairs = ((i, k - i) for i in range(k + 1) if i < len(u) and k - i < len(v))
    return add_polynomials(poly.polymul(u[i], v[j]) for i, j in pairs)


def differentiate_polynomial(p):
    return make_exact_polynomial(*(k * c for k, c in enumerate(p) if k), 0)


def derive_uniform_series():
    """ζ/w as a series in ζ, where w w′ = ζ (1 + δ w − (1 − δ²) w² / 4). Each term is in δ."""
    w = [make_exact_polynomial(0), make_exact_polynomial(1)]
    for k in range(2, UNIFORM_TERM_COUNT + 1):
        right = poly.polyadd(
            poly.polymul(make_exact_polynomial(0, 1), w[k - 1]),
            poly.polymul(
                make_exact_polynomial(-0.25, 0, 0.25), get_product_coefficient(w, w, k - 1)
            ),
        )
        w.append(poly.polysub(right / (k + 1), get_product_coefficient(w, w, k + 1) / 2))
    series = [make_exact_polynomial(1)]
    for k in range(1, UNIFORM_TERM_COUNT):
        series.append(-get_product_coefficient(series, w[1:], k))
    return series


def derive_quantile_series():
    """The gamma quantile a + y √a, with y as a series in ε = 1/√a. Each term is in z.

    y obeys (y″ + z y′)(1 + ε y) = y′² (y + ε), so that each order solves p″ − z p′ − p = known.
    """
    y = [make_exact_polynomial(0, 1)]
    for k in range(1, QUANTILE_ORDER):
        slope = [differentiate_polynomial(p) for p in y]
        left = [poly.polyadd(differentiate_polynomial(p), poly.polymulx(p)) for p in slope]
        square = [get_product_coefficient(slope, slope, j) for j in range(k + 1)]
        right_side = add_polynomials(
            [
                get_product_coefficient(square, y, k),
                square[k - 1],
                -get_product_coefficient(left, y, k - 1),
            ]
        )
        p = [Fraction(0)] * (len(right_side) + 2)
        for i in reversed(range(len(right_side))):
            p[i] = ((i + 2) * (i + 1) * p[i + 2] - right_side[i]) / (i + 1)
        y.append(poly.polytrim(make_exact_polynomial(*p)))
    return y


def fit_chebyshev_nodes(function, low, high, term_count):
    nodes = [
        low + (high - low) * mp.sinpi((k + 0.5) / mp.mpf(2 * term_count)) ** 2
        for k in range(term_count)
    ]
    powers = mp.matrix([[t**k for k in range(term_count)] for t in nodes])
    return list(mp.lu_solve(powers, [function(t) for t in nodes]))


def format_horner_steps(name, coefficients, x):
    first, *rest = (repr(float(c)) for c in reversed(coefficients))
    return [f"{name} = {first}", *(f"{name} = mad({name}, {x}, {c})" for c in rest)]


def format_function(signature, doc, names, lines):
    body = [f'"""{doc}"""', f"cdef double {names}", *lines]
    if len(signature) > MAX_SIGNATURE_LENGTH:
        signature = signature.replace("(", "(\n    ").replace(")", "\n)")
    return f"cdef inline double {signature} noexcept nogil:\n" + "".join(
        f"    {line}\n" for line in body
    )


def format_polynomial(name, doc, coefficients):
    """Even and odd terms run as two chains, which halves the latency."""
    lines = format_horner_steps("even", coefficients[::2], "square") + format_horner_steps(
        "odd", coefficients[1::2], "square"
    )
    names = "even, odd, square = t * t"
    return format_function(f"{name}(double t)", doc, names, [*lines, "return mad(odd, t, even)"])


def format_uniform_sum():
    series = derive_uniform_series()
    lines = ["even, odd = j0, 0"]
    for k in range(1, UNIFORM_TERM_COUNT):
        moment, chain = f"j{k % 2}", "odd" if k % 2 else "even"
        if k > 1:
            lines += ["power *= zeta", f"{moment} = mad({k - 1} * h, {moment}, power)"]
        lines += format_horner_steps("phi", series[k][k % 2 :: 2], "skew2")
        lines.append(f"{chain} = mad(phi, {moment}, {chain})")
    return format_function(
        "uniform_sum(double zeta, double h, double j0, double skew, double skew2)",
        "Σ φ_k(skew) j_k, where j_1 = h and j_k = h (ζ^(k−1) + (k − 1) j_(k−2)).",
        "even, odd, phi, j1 = h, power = h",
        [*lines, "return mad(skew, odd, even)"],
    )


def format_cornish_fisher():
    series = derive_quantile_series()
    lines = ["total = 0"]
    for j in reversed(range(1, QUANTILE_ORDER // 2 + 1)):
        orders = range(2 * j - 1, QUANTILE_ORDER)
        lines += format_horner_steps("row", [series[k][k + 1 - 2 * j] for k in orders], "t")
        lines.append("total = mad(total, h, row)")
    lines += format_horner_steps("row", [series[k][k + 1] for k in range(QUANTILE_ORDER)], "t")
    return format_function(
        "cornish_fisher(double a, double t, double h)",
        "The gamma quantile at z, less a, where t = z / √a and h = 1 / a.",
        "total, row",
        [*lines, "return mad(a * t, row, total)"],
    )


def inverse_stirling(t):
    a = 6 / (1 - t) - 2
    return mp.exp((a - 0.5) * mp.log(a) - a - mp.loggamma(a)) * mp.sqrt(2 * mp.pi)


def mills_excess(t):
    z = 4 * (1 + t) / (1 - t)
    return (mp.exp(-z * z / 2) / mp.erfc(z / mp.sqrt(2)) - 1) / z


def scaled_neg_log_erfc_inverse(w):
    neg_log_p = 1 / w**4 - 1
    z = mp.findroot(
        lambda z: mp.log(mp.erfc(z / mp.sqrt(2))) / neg_log_p + 1, neg_log_p * w * w * 1.4
    )
    return z / (neg_log_p * w * w)


def generate_source():
    """The text of polynomials.pxi."""
    with mp.workdps(50):
        half_range = mp.log(2) / 2
        parts = [
            format_polynomial(
                "exp_series",
                "(e^t − 1 − t) / t² for |t| ≤ ln(2) / 2.",
                fit_chebyshev_nodes(lambda t: mp.hyp1f1(1, 3, t) / 2, -half_range, half_range, 11),
            ),
            format_polynomial(
                "atanh_series",
                "2 (atanh(s) − s) / s³ for t = s² ≤ 1/9.",
                fit_chebyshev_nodes(
                    lambda t: 2 * mp.hyp2f1(1, 1.5, 2.5, t) / 3, 0, mp.mpf(1) / 9, 11
                ),
            ),
            format_polynomial(
                "stirling_fit",
                "Stirling's formula over Γ(a), for a ≥ 1 and t = (a − 4) / (a + 2).",
                fit_chebyshev_nodes(inverse_stirling, -1, 1, 26),
            ),
            format_polynomial(
                "mills_fit",
                "(exp(−z²/2) / erfc(z/√2) − 1) / z, for z ≥ 0 and t = (z − 4) / (z + 4).",
                fit_chebyshev_nodes(mills_excess, -1, 1, 26),
            ),
            format_polynomial(
                "neg_log_erfc_inverse_fit",
                "z / (u t²) to six digits, where u = −ln erfc(z/√2) and t = (1 + u)^(−1/4).",
                fit_chebyshev_nodes(scaled_neg_log_erfc_inverse, 0, 1, 12),
            ),
        ]
    header = "# Written by tools/generate_polynomials.py. Change that script, not this file.\n"
    header += "#\n# Requires simd/lanes.pxi.\n"
    return "\n\n".join([header, *parts, format_uniform_sum(), format_cornish_fisher()])


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_source(), encoding="utf-8")
