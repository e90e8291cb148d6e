# The types of a batch, processor detection, and branch-free selection.
#
# Requires no other file.

from libc.math cimport INFINITY, NAN, copysign, fabs, floor, fma, pow, sqrt, tgamma
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

cdef extern from *:
    """
    #define LANE_COUNT 128
    #ifdef __GNUC__
    typedef double Lanes[LANE_COUNT] __attribute__((aligned(64)));
    #else
    typedef double Lanes[LANE_COUNT];
    #endif

    #if defined(__FMA__) || defined(__AVX2__) || defined(__ARM_FEATURE_FMA)
    #define mad fma
    #else
    #define mad(a, b, c) ((a) * (b) + (c))
    #endif

    #if defined(__GNUC__) && defined(__x86_64__)
    #define has(feature) __builtin_cpu_supports(feature)
    #elif defined(_M_X64)
    #include <string.h>
    __declspec(dllimport) int __stdcall IsProcessorFeaturePresent(unsigned long feature);
    /* 40 is PF_AVX2_INSTRUCTIONS_AVAILABLE. Every processor that has AVX2 has FMA. */
    #define has(feature) (strncmp(feature, "avx512", 6) && IsProcessorFeaturePresent(40))
    #else
    #define has(feature) 0
    #endif
    """
    enum:
        LANE_COUNT
    ctypedef double Lanes[LANE_COUNT]
    # a × b + c, fused only where that is free. Use fma where the exact product matters.
    double mad(double a, double b, double c) noexcept nogil
    bint HAS_AVX2 """(has("avx2") && has("fma"))"""
    bint HAS_AVX512 """(has("avx512bw") && has("avx512dq") && has("avx512vl"))"""

ctypedef const double* In
ctypedef double* Out
# A boolean or a counter with the width of a double, so that both fill the same SIMD lanes.
ctypedef int64_t Flag

# The two tails or limits. The values are the signs with which they enter the equations.
cdef enum:
    LOWER = -1
    UPPER = 1


def get_supported_variants():
    """Return the builds of this module that this processor can run, the fastest first."""
    is_supported = {"avx512": HAS_AVX512, "avx2": HAS_AVX2, "baseline": True}
    return [name for name in is_supported if is_supported[name]]


cdef inline double select(bint condition, double if_true, double if_false) noexcept nogil:
    """Choose between two values that are both computed already, which needs no branch."""
    return if_true if condition else if_false


cdef inline double maximum(double x, double low) noexcept nogil:
    """NaN in x propagates, here and in `minimum`, so that a failure is never hidden."""
    return select(x < low, low, x)


cdef inline double minimum(double x, double high) noexcept nogil:
    return select(x > high, high, x)


cdef inline double clip(double x, double low, double high) noexcept nogil:
    return minimum(maximum(x, low), high)


cdef inline int pad_size(int size) noexcept nogil:
    """Round up to full SIMD registers, since the remaining lanes would run one at a time."""
    return size if size <= 2 else (size + 7) & ~7


cdef inline int count_batches(int size) noexcept nogil:
    return (size + LANE_COUNT - 1) // LANE_COUNT


cdef void fill_lanes(int size, Out lanes, double value) noexcept nogil:
    for i in range(size):
        lanes[i] = value


cdef void copy_lanes(int size, Out lanes, In source) noexcept nogil:
    for i in range(size):
        lanes[i] = source[i]


cdef void add_scalar(int size, Out lanes, In source, double shift) noexcept nogil:
    for i in range(size):
        lanes[i] = source[i] + shift
