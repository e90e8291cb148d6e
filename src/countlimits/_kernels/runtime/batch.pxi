# What a kernel receives, and the table by which the registry's names find their kernels.
#
# Requires special/densities.pxi.

cdef struct Confidence:
    # One confidence in each form that a kernel may need. `alpha` is the probability in one tail,
    # which for an interval is half of the user's. `log_two_alpha` is accurate even near 0.
    Lanes z, alpha, log_alpha, log_two_alpha


cdef enum:
    LEVEL, ALPHA, SIGMA

CONFIDENCE_KINDS = {"level": LEVEL, "alpha": ALPHA, "sigma": SIGMA}


cdef void convert_confidence(
    int size, int kind, int sides, In value, Confidence* c
) noexcept nogil:
    cdef Lanes neg_log_p
    if kind == SIGMA:
        for i in range(size):
            c.z[i], neg_log_p[i] = value[i], neg_log_erfc(value[i])
        for i in range(size):
            c.alpha[i] = normal_sf(value[i])
    else:
        for i in range(size):
            c.alpha[i] = select(kind == LEVEL, 1 - value[i], value[i]) * (1.0 / sides)
            neg_log_p[i] = -log(2 * c.alpha[i])
        invert_neg_log_erfc(size, neg_log_p, c.alpha, c.z)
    for i in range(size):
        c.log_two_alpha[i], c.log_alpha[i] = -neg_log_p[i], -neg_log_p[i] - LN2


cdef void broadcast_confidence(Confidence* source, int lane, Confidence* target) noexcept nogil:
    """Copy one lane of `source` to every lane of `target`."""
    fill_lanes(LANE_COUNT, target.z, source.z[lane])
    fill_lanes(LANE_COUNT, target.alpha, source.alpha[lane])
    fill_lanes(LANE_COUNT, target.log_alpha, source.log_alpha[lane])
    fill_lanes(LANE_COUNT, target.log_two_alpha, source.log_two_alpha[lane])


cdef struct Batch:
    int size
    Confidence* confidence
    # A method of limits fills those of `lower` and `upper` that are not NULL. Any other kernel
    # fills `result`. NaN reports a failure.
    double* lower
    double* upper
    double* result
    int option  # the option's value if that is a number, and otherwise its index
    void* method  # the kernel FAMILY.METHOD, for a function that is built on one


cdef void report_failure(Batch* batch) noexcept nogil:
    if batch.lower:
        fill_lanes(batch.size, batch.lower, NAN)
    if batch.upper:
        fill_lanes(batch.size, batch.upper, NAN)


# A kernel takes the batch and then the function's arguments, in the registry's order. Their values
# are all valid, and none is NaN.
ctypedef void (*Kernel1)(Batch*, In) noexcept nogil
ctypedef void (*Kernel2)(Batch*, In, In) noexcept nogil
ctypedef void (*Kernel3)(Batch*, In, In, In) noexcept nogil
ctypedef void (*Kernel4)(Batch*, In, In, In, In) noexcept nogil
ctypedef void (*Kernel5)(Batch*, In, In, In, In, In) noexcept nogil
ctypedef void (*Kernel6)(Batch*, In, In, In, In, In, In) noexcept nogil
ctypedef void (*Kernel7)(Batch*, In, In, In, In, In, In, In) noexcept nogil
ctypedef void (*Kernel8)(Batch*, In, In, In, In, In, In, In, In) noexcept nogil

ctypedef fused KernelFunction:
    Kernel1
    Kernel2
    Kernel3
    Kernel4
    Kernel5
    Kernel6
    Kernel7
    Kernel8

cdef enum:
    MAX_ARGUMENTS = 8
    MAX_OUTPUTS = 2
    DEFAULT_BLOCK_SIZE = 65536


cdef struct Kernel:
    void* function
    int arity


cdef Kernel wrap_kernel(KernelFunction function) noexcept:
    """Pair a function with the number of its inputs, which the compiler takes from its type."""
    if KernelFunction is Kernel1:
        return Kernel(<void*>function, 1)
    elif KernelFunction is Kernel2:
        return Kernel(<void*>function, 2)
    elif KernelFunction is Kernel3:
        return Kernel(<void*>function, 3)
    elif KernelFunction is Kernel4:
        return Kernel(<void*>function, 4)
    elif KernelFunction is Kernel5:
        return Kernel(<void*>function, 5)
    elif KernelFunction is Kernel6:
        return Kernel(<void*>function, 6)
    elif KernelFunction is Kernel7:
        return Kernel(<void*>function, 7)
    else:
        return Kernel(<void*>function, 8)


cdef void call_kernel(Kernel kernel, Batch* batch, In* x) noexcept nogil:
    if kernel.arity == 1:
        (<Kernel1>kernel.function)(batch, x[0])
    elif kernel.arity == 2:
        (<Kernel2>kernel.function)(batch, x[0], x[1])
    elif kernel.arity == 3:
        (<Kernel3>kernel.function)(batch, x[0], x[1], x[2])
    elif kernel.arity == 4:
        (<Kernel4>kernel.function)(batch, x[0], x[1], x[2], x[3])
    elif kernel.arity == 5:
        (<Kernel5>kernel.function)(batch, x[0], x[1], x[2], x[3], x[4])
    elif kernel.arity == 6:
        (<Kernel6>kernel.function)(batch, x[0], x[1], x[2], x[3], x[4], x[5])
    elif kernel.arity == 7:
        (<Kernel7>kernel.function)(batch, x[0], x[1], x[2], x[3], x[4], x[5], x[6])
    else:
        (<Kernel8>kernel.function)(batch, x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7])


MAX_ARGUMENT_COUNT = MAX_ARGUMENTS
MAX_OUTPUT_COUNT = MAX_OUTPUTS
KERNEL_ARITIES = {}

cdef dict KERNELS = {}


cdef register_kernel(str name, Kernel kernel, Py_ssize_t block_size=DEFAULT_BLOCK_SIZE):
    """`block_size` elements should take under a second, since Ctrl-C waits for them."""
    KERNELS[name] = (<size_t>kernel.function, block_size)
    KERNEL_ARITIES[name] = kernel.arity
