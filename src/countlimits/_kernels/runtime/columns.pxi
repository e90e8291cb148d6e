# Runs a kernel over arrays, a batch at a time, and keeps invalid and missing values from it.
#
# Requires runtime/batch.pxi.

cdef enum:
    MAX_COLUMNS = MAX_ARGUMENTS + 1  # the last is the confidence

# The status of a run, other than 0 for success.
cdef enum:
    INVALID = 1
    FAILED = 2


cdef struct Domain:
    double low, high
    bint integer


cdef struct Column:
    # An argument: contiguous float64 or int64, or `value` for every element if `data` is NULL.
    const void* data
    bint integers
    double value
    Domain domain


cdef struct Job:
    Kernel kernel
    Batch batch  # its option and method
    Column columns[MAX_COLUMNS]  # the arguments, and then any confidence
    int column_count  # the kernel's arity, plus 1 if there is a confidence
    int kind, sides
    bint has_optionals  # whether a keyword-only argument differs from its default
    double* outputs[MAX_OUTPUTS]  # lower, and upper or any other result; NULL if not requested


cdef In load_column(Column* column, Py_ssize_t offset, int size, Out buffer) noexcept nogil:
    """Return part of a column as doubles, converted into `buffer` if necessary."""
    cdef const int64_t* integers
    if column.data == NULL:
        fill_lanes(size, buffer, column.value)
    elif column.integers:
        integers = <const int64_t*>column.data + offset
        for i in range(size):
            buffer[i] = <double>integers[i]
    else:
        return <In>column.data + offset
    return buffer


cdef inline bint domain_contains(Domain domain, double x) noexcept nogil:
    return (x >= domain.low) & (x <= domain.high) & ((not domain.integer) | (rint(x) == x))


cdef bint are_all_in_domain(Domain domain, int size, In x) noexcept nogil:
    cdef uint64_t fractional_bits = 0
    if domain.integer:
        for i in range(size):
            fractional_bits |= to_bits(rint(x[i]) - x[i])
    return not fractional_bits and are_all_between(domain.low, domain.high, size, x)


cdef bint are_all_valid(Domain domain, int size, In x) noexcept nogil:
    """Return whether every value is in the domain or is NaN."""
    cdef Flag outside = 0
    for i in range(size):
        outside |= (not domain_contains(domain, x[i])) & (x[i] == x[i])
    return not outside


cdef inline bint is_batch_valid(Domain domain, int size, In x) noexcept nogil:
    return are_all_in_domain(domain, size, x) or are_all_valid(domain, size, x)


cdef bint is_column_valid(Column* column, Py_ssize_t total) noexcept nogil:
    cdef Lanes buffer
    cdef Py_ssize_t offset = 0
    cdef int size
    while offset < total:
        size = <int>min(total - offset, LANE_COUNT)
        if not is_batch_valid(column.domain, size, load_column(column, offset, size, buffer)):
            return False
        offset += size
    return True


cdef bint are_columns_valid(Job* job, Py_ssize_t total) noexcept nogil:
    for k in range(job.column_count):
        if not is_column_valid(&job.columns[k], total if job.columns[k].data else 1):
            return False
    return True


cdef void mark_missing(int size, In x, Out missing) noexcept nogil:
    for i in range(size):
        missing[i] = select(x[i] != x[i], 1, missing[i])


cdef int find_present_lane(int size, In missing) noexcept nogil:
    for i in range(size):
        if missing[i] == 0:
            return i
    return -1


cdef void replace_nan_and_pad(int size, In x, In missing, int source, Out lanes) noexcept nogil:
    """Fill full SIMD registers. The lane `source` replaces the missing ones, and is repeated."""
    cdef double replacement = x[source]
    for i in range(size):
        lanes[i] = select(missing[i] != 0, replacement, x[i])
    for i in range(size, pad_size(size)):
        lanes[i] = replacement


cdef int run_job(Job* job, Py_ssize_t total) noexcept nogil:
    """A full batch with nothing missing is read and written in place."""
    cdef Lanes buffer[MAX_COLUMNS]
    cdef Lanes results[MAX_OUTPUTS]
    cdef Lanes missing
    cdef In inputs[MAX_COLUMNS]
    cdef Out outputs[MAX_OUTPUTS]
    cdef Confidence confidence
    cdef Batch batch = job.batch
    cdef Column* column
    cdef Py_ssize_t offset = 0
    cdef int size, source = 0, arity = job.kernel.arity
    cdef bint is_buffered, has_nan_constant = False, is_first = True
    batch.confidence, batch.size = &confidence, pad_size(<int>min(total, LANE_COUNT))
    for k in range(job.column_count):
        column = &job.columns[k]
        if column.data == NULL:
            if column.value != column.value:
                has_nan_constant = True
            elif not domain_contains(column.domain, column.value):
                return INVALID
            inputs[k] = load_column(column, 0, batch.size, buffer[k])
    while offset < total:
        size = <int>min(total - offset, LANE_COUNT)
        batch.size = pad_size(size)
        is_buffered = size != batch.size or has_nan_constant
        if is_buffered:
            fill_lanes(batch.size, missing, has_nan_constant)
        for k in range(job.column_count):
            column = &job.columns[k]
            if column.data:
                inputs[k] = load_column(column, offset, size, buffer[k])
                if not are_all_in_domain(column.domain, size, inputs[k]):
                    if not are_all_valid(column.domain, size, inputs[k]):
                        return INVALID
                    if not is_buffered:
                        fill_lanes(size, missing, 0)
                    mark_missing(size, inputs[k], missing)
                    is_buffered = True
        for k in range(MAX_OUTPUTS):
            outputs[k] = NULL
            if job.outputs[k]:
                outputs[k] = &results[k][0] if is_buffered else job.outputs[k] + offset
        source = find_present_lane(size, missing) if is_buffered else 0
        if source >= 0:
            for k in range(job.column_count if is_buffered else 0):
                if job.columns[k].data:
                    replace_nan_and_pad(size, inputs[k], missing, source, buffer[k])
                    inputs[k] = &buffer[k][0]
            if job.column_count > arity and (job.columns[arity].data or is_first):
                convert_confidence(batch.size, job.kind, job.sides, inputs[arity], &confidence)
            batch.lower, batch.upper, batch.result = outputs[0], outputs[1], outputs[1]
            call_kernel(job.kernel, &batch, inputs)
            is_first = False
        for k in range(MAX_OUTPUTS):
            if (
                outputs[k]
                and source >= 0
                and not are_all_between(-INFINITY, INFINITY, size, outputs[k])
            ):
                return FAILED
            if outputs[k] and is_buffered:
                for i in range(size):
                    job.outputs[k][offset + i] = select(missing[i] != 0, NAN, results[k][i])
        offset += size
    return 0
