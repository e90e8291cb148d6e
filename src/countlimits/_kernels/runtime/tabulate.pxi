# When nothing but the count varies, each common count is computed once and then looked up.
#
# Requires runtime/columns.pxi.

cdef enum:
    SAMPLE_SIZE = 32  # the counts that are sampled to choose the table's range
    MAX_TABLE_SIZE = 2048
    CHUNK_SIZE = 2048  # the elements whose table misses are computed together


cdef struct CountTable:
    double first
    int size
    double values[2][MAX_TABLE_SIZE]
    # Buffers for one chunk, which are too large for a thread's stack.
    double counts[CHUNK_SIZE]
    double results[2][CHUNK_SIZE]
    int missed[CHUNK_SIZE]


cdef int choose_table_range(Job* job, Py_ssize_t total, double* first) noexcept nogil:
    """Return the size of a table that would save work, or 0, and set its first count."""
    cdef double sample[SAMPLE_SIZE]
    cdef Column* counts = &job.columns[0]
    cdef double low = INFINITY, high = 0, margin
    cdef int size, hit_count = 0
    if total < 2 * SAMPLE_SIZE or not (counts.domain.integer and counts.data):
        return 0
    for k in range(1, job.column_count):
        if job.columns[k].data:
            return 0
    for i in range(SAMPLE_SIZE):
        sample[i] = load_column(counts, i * (total // SAMPLE_SIZE), 1, &sample[i])[0]
        low, high = minimum(low, sample[i]), maximum(high, sample[i])
    if not (domain_contains(counts.domain, low) and domain_contains(counts.domain, high)):
        return 0
    margin = floor(minimum((high - low) / 2 + 2, total / 64.0))
    first[0], high = maximum(low - margin, 0), minimum(high + margin, counts.domain.high)
    size = <int>minimum(high - first[0] + 1, min(total // 8 + SAMPLE_SIZE, MAX_TABLE_SIZE))
    for i in range(SAMPLE_SIZE):
        hit_count += sample[i] < first[0] + size
    return size if hit_count * total > 2 * SAMPLE_SIZE * size else 0


cdef int run_on_counts(Job* job, In counts, int size, Out lower, Out upper) noexcept nogil:
    cdef Job part = job[0]
    part.columns[0].data, part.columns[0].integers = counts, False
    part.outputs[0] = lower if job.outputs[0] else NULL
    part.outputs[1] = upper if job.outputs[1] else NULL
    return run_job(&part, size)


cdef void scatter_results(
    Job* job, Py_ssize_t offset, int size, int* indices, In lower, In upper
) noexcept nogil:
    cdef In results
    for k in range(MAX_OUTPUTS):
        if job.outputs[k]:
            results = upper if k else lower
            for i in range(size):
                job.outputs[k][offset + indices[i]] = results[i]


cdef Flag find_rows(int size, In n, double first, int rows, int* row) noexcept nogil:
    """Set each count's row in the table, or −1. Return whether any is −1."""
    cdef Domain tabulated = Domain(first, first + rows - 1, True)
    cdef Flag miss_count = 0
    for i in range(size):
        row[i] = <int>select(domain_contains(tabulated, n[i]), n[i] - first, -1)
        miss_count |= not domain_contains(tabulated, n[i])
    return miss_count


cdef int run_chunk(Job* job, Py_ssize_t offset, int size, CountTable* table) noexcept nogil:
    cdef In n = load_column(&job.columns[0], offset, size, table.counts), values
    cdef int* row = table.missed
    cdef Out output
    cdef int miss_count = 0, status, missed
    cdef Flag any_missed = find_rows(size, n, table.first, table.size, row)
    for k in range(2):
        if job.outputs[k]:
            output, values = job.outputs[k] + offset, &table.values[k][0]
            for i in range(size):
                output[i] = values[row[i] & (MAX_TABLE_SIZE - 1)]
    if not any_missed:
        return 0
    for i in range(size):
        missed = row[i] < 0
        table.missed[miss_count] = i
        miss_count += missed
    for i in range(miss_count):
        table.counts[i] = n[table.missed[i]]
    status = run_on_counts(job, table.counts, miss_count, table.results[0], table.results[1])
    scatter_results(job, offset, miss_count, table.missed, table.results[0], table.results[1])
    return status


cdef int run_tabulated(Job* job, Py_ssize_t total) noexcept nogil:
    """Give the same results as `run_job`, bit for bit."""
    cdef double first = 0
    cdef int status, size = choose_table_range(job, total, &first)
    cdef CountTable* table = <CountTable*>malloc(sizeof(CountTable)) if size else NULL
    cdef Py_ssize_t offset = 0
    if table == NULL:
        return run_job(job, total)
    table.first, table.size = first, size
    for i in range(size):
        table.counts[i] = first + i
    status = run_on_counts(job, table.counts, size, table.values[0], table.values[1])
    while offset < total and not status:
        status = run_chunk(job, offset, <int>min(total - offset, CHUNK_SIZE), table)
        offset += CHUNK_SIZE
    free(table)
    return status
