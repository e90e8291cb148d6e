# Piecewise polynomials in a kernel's second argument, for each small count in its first.
#
# A segment is 1/16 of an octave of the argument plus an offset, so the bits of that sum index it.
# A cell is a count and a segment. Its polynomial is fitted to the kernel when an element first
# needs it, and is then verified against the kernel. A segment that fails, as one with a kink does,
# may be split into 16 on a second level. The kernel itself serves the cells that still fail. So an
# element's result does not depend on which cells were built before.
#
# Requires runtime/tabulate.pxi.

from libc.math cimport cos, pi
from libc.stdint cimport uint16_t, uintptr_t
from libc.stdlib cimport calloc
from libc.string cimport memset

cdef extern from *:
    # A polynomial's largest error at the verified points: a fifth of the accuracy bound.
    const double INTERPOLATION_TOLERANCE "2e-13"
    # Where the segments start without an offset: 2^−8.
    const double MIN_INTERPOLATED_VALUE "0.00390625"

cdef enum:
    CACHE_LINE_SIZE = 64
    COEFFICIENT_COUNT = 8  # a cache line
    FOLDED_COUNT = COEFFICIENT_COUNT // 2
    # The fit's error peaks at both ends and at the centre, where it is verified.
    POINT_COUNT = COEFFICIENT_COUNT + 3
    CELLS_PER_BUILD = CHUNK_SIZE // POINT_COUNT

    MANTISSA_BITS = 52
    BITS_PER_LEVEL = 4  # the further bits of the mantissa that index each level's segments
    OCTAVE_COUNT = 16
    INTERPOLATED_COUNTS = 128
    FIRST_LEVEL_CELLS = (INTERPOLATED_COUNTS * OCTAVE_COUNT) << BITS_PER_LEVEL
    # The cell of an element that is in no other. It follows those of both levels.
    OUTSIDE = FIRST_LEVEL_CELLS + (FIRST_LEVEL_CELLS << BITS_PER_LEVEL)

# A slot holds a cell's coefficients. The first two only mark a cell that has none.
cdef enum:
    NOT_BUILT, NOT_INTERPOLATED, FIRST_SLOT
    MAX_SLOTS = FIRST_SLOT + FIRST_LEVEL_CELLS


cdef struct DeferredElements:
    # Elements whose cell had no polynomial. They are collected to give the kernel full batches.
    int size
    int indices[CHUNK_SIZE]
    double n[CHUNK_SIZE]
    double x[CHUNK_SIZE]


cdef struct Interpolant:
    double offset, start  # The segments begin where the argument plus `offset` is `start`.
    double magnitude  # A smaller result has the absolute error of one this large.
    int level_count, output_count, slot_count
    double points[POINT_COUNT]  # in a segment, from −1 to 1
    double* coefficients  # `storage`, aligned to a cache line
    DeferredElements deferred
    # Buffers for one chunk.
    int cells[CHUNK_SIZE]
    double positions[CHUNK_SIZE]
    double inputs[2][CHUNK_SIZE]
    double results[MAX_OUTPUTS][CHUNK_SIZE]
    # Only the parts in use are ever touched.
    uint16_t slots[OUTSIDE + 1]
    double storage[(MAX_SLOTS * MAX_OUTPUTS + 1) * COEFFICIENT_COUNT]


cdef struct Level:
    int shift  # of a double's bits, which leaves the index of its segment
    int first_cell, segments_per_count


cdef inline Level get_level(int index) noexcept nogil:
    cdef int bit_count = BITS_PER_LEVEL * (index + 1)
    return Level(MANTISSA_BITS - bit_count, index * FIRST_LEVEL_CELLS, OCTAVE_COUNT << bit_count)


cdef void locate_cells(
    double offset, double start, Level level, int size, In n, In x, int* cells, Out positions
) noexcept nogil:
    """Set each element's cell, and its position in the segment. NaN is outside."""
    cdef uint64_t segment_mask = ~to_bits(0) << level.shift, exponent_mask = to_bits(INFINITY)
    cdef uint64_t half_segment = <uint64_t>1 << (level.shift - 1), bits
    cdef double end = start * (1 << OCTAVE_COUNT), segment, centre, inverse_half_width
    cdef double half_segments_per_octave = 2 * level.segments_per_count // OCTAVE_COUNT
    cdef double first_cell = level.first_cell, segments_per_count = level.segments_per_count
    cdef bint is_inside
    for i in range(size):
        bits = to_bits(x[i] + offset)
        is_inside = (x[i] + offset >= start) & (x[i] + offset < end)
        is_inside &= (n[i] >= 0) & (n[i] < INTERPOLATED_COUNTS)
        segment = from_bits(((bits - to_bits(start)) >> level.shift) | to_bits(ROUNDING_SHIFT))
        segment -= ROUNDING_SHIFT - first_cell
        cells[i] = <int>select(is_inside, mad(n[i], segments_per_count, segment), OUTSIDE)
        centre = from_bits((bits & segment_mask) | half_segment)
        # Negating the exponent gives the reciprocal of the octave's start.
        inverse_half_width = from_bits(
            to_bits(half_segments_per_octave) + to_bits(1) - (bits & exponent_mask)
        )
        positions[i] = (x[i] - (centre - offset)) * inverse_half_width


cdef inline void fold_polynomial(In c, double t, Out folded) noexcept nogil:
    """Reduce a polynomial to a cubic with the same value at t. This is one SIMD operation."""
    cdef double fourth_power = (t * t) * (t * t)
    for k in range(FOLDED_COUNT):
        folded[k] = mad(c[k + FOLDED_COUNT], fourth_power, c[k])


cdef inline double evaluate_cubic(In c, double t) noexcept nogil:
    return mad(mad(mad(c[3], t, c[2]), t, c[1]), t, c[0])


cdef int evaluate_cells(
    Interpolant* table, int output_index, int size, int* cells, In t, Out values, int* missed
) noexcept nogil:
    """Evaluate one output for a batch. List the lanes with no polynomial, and return their count.

    The first loop is vectorised over the coefficients, and the second over the lanes. So neither
    needs a gather instruction, and the cache misses of the first overlap.
    """
    cdef double folded[LANE_COUNT * FOLDED_COUNT]
    cdef In coefficients = table.coefficients + output_index * COEFFICIENT_COUNT
    cdef Py_ssize_t slot, stride = table.output_count * COEFFICIENT_COUNT
    cdef int miss_count = 0
    for i in range(size):
        slot = table.slots[cells[i]]
        if slot < FIRST_SLOT:
            missed[miss_count] = i
            miss_count += 1
        fold_polynomial(coefficients + stride * slot, t[i], &folded[FOLDED_COUNT * i])
    for i in range(size):
        values[i] = evaluate_cubic(&folded[FOLDED_COUNT * i], t[i])
    return miss_count


cdef bint fit_segment(Interpolant* table, In values, Out c) noexcept nogil:
    """Interpolate by divided differences, and return whether the result is verified."""
    cdef In t = &table.points[0]
    cdef double folded[FOLDED_COUNT]
    cdef double smallest = INFINITY, largest = -INFINITY, tolerance
    for k in range(POINT_COUNT):
        smallest, largest = minimum(smallest, values[k]), maximum(largest, values[k])
    if smallest == largest:  # which may be infinite
        fill_lanes(COEFFICIENT_COUNT, c, 0)
        c[0] = smallest
        return True
    copy_lanes(COEFFICIENT_COUNT, c, values)
    for order in range(1, COEFFICIENT_COUNT):
        for k in range(COEFFICIENT_COUNT - 1, order - 1, -1):
            c[k] = (c[k] - c[k - 1]) / (t[k] - t[k - order])
    for order in range(COEFFICIENT_COUNT - 2, -1, -1):
        for k in range(order, COEFFICIENT_COUNT - 1):
            c[k] -= t[order] * c[k + 1]
    tolerance = INTERPOLATION_TOLERANCE * maximum(maximum(smallest, -largest), table.magnitude)
    for k in range(COEFFICIENT_COUNT, POINT_COUNT):
        fold_polynomial(c, t[k], folded)
        if not fabs(evaluate_cubic(folded, t[k]) - values[k]) < tolerance:
            return False
    return True


cdef int run_kernel_on(Job* job, Interpolant* table, int size, In n, In x) noexcept nogil:
    """Compute `table.results` with the kernel."""
    cdef Job part = job[0]
    part.columns[1].data, part.columns[1].integers = x, False
    return run_on_counts(&part, n, size, table.results[0], table.results[1])


cdef int build_cells(
    Job* job, Interpolant* table, Level level, int size, int* cells
) noexcept nogil:
    cdef uint64_t bits
    cdef double low, high
    cdef Out coefficients, n = table.inputs[0], x = table.inputs[1]
    cdef bint is_verified
    cdef int cell
    for i in range(size):
        cell = cells[i] - level.first_cell
        bits = (to_bits(table.start) >> level.shift) + cell % level.segments_per_count
        low, high = from_bits(bits << level.shift), from_bits((bits + 1) << level.shift)
        for k in range(POINT_COUNT):
            n[i * POINT_COUNT + k] = cell // level.segments_per_count
            x[i * POINT_COUNT + k] = mad(
                0.5 * (high - low), table.points[k], 0.5 * (high + low) - table.offset
            )
    if run_kernel_on(job, table, size * POINT_COUNT, n, x):
        return FAILED
    for i in range(size):
        coefficients = &table.coefficients[
            table.slot_count * table.output_count * COEFFICIENT_COUNT
        ]
        is_verified = True
        for k in range(MAX_OUTPUTS):
            if job.outputs[k]:
                is_verified &= fit_segment(table, &table.results[k][i * POINT_COUNT], coefficients)
                coefficients += COEFFICIENT_COUNT
        if is_verified:
            table.slots[cells[i]] = table.slot_count
            table.slot_count += 1
    return 0


cdef void clear_cells(Interpolant* table) noexcept nogil:
    memset(table.slots, NOT_BUILT, OUTSIDE * sizeof(uint16_t))
    table.slot_count = FIRST_SLOT


cdef int build_missing_cells(Job* job, Interpolant* table, Level level, int size) noexcept nogil:
    """Build those of `table.cells` that are not built. A table that may fill up starts again."""
    cdef int pending[CELLS_PER_BUILD]
    cdef int pending_count = 0
    if table.slot_count + size > MAX_SLOTS:
        clear_cells(table)
    for i in range(size):
        if table.slots[table.cells[i]] == NOT_BUILT:
            table.slots[table.cells[i]] = NOT_INTERPOLATED
            pending[pending_count] = table.cells[i]
            pending_count += 1
        if pending_count == CELLS_PER_BUILD or i == size - 1:
            if build_cells(job, table, level, pending_count, pending):
                clear_cells(table)
                return FAILED
            pending_count = 0
    return 0


cdef inline void defer_element(
    DeferredElements* deferred, int index, double n, double x
) noexcept nogil:
    deferred.indices[deferred.size] = index
    deferred.n[deferred.size], deferred.x[deferred.size] = n, x
    deferred.size += 1


cdef int interpolate_deferred(Job* job, Interpolant* table, Level level) noexcept nogil:
    """Build the deferred elements' cells on one level. Those whose cell fails stay deferred."""
    cdef DeferredElements* deferred = &table.deferred
    cdef Lanes values
    cdef int missed[LANE_COUNT]
    cdef int total = deferred.size, first, size, index, output_index, miss_count = 0
    locate_cells(
        table.offset, table.start, level, total, deferred.n, deferred.x, table.cells,
        table.positions,
    )
    if build_missing_cells(job, table, level, total):
        return FAILED
    deferred.size = 0
    for batch_index in range(count_batches(total)):
        first, output_index = batch_index * LANE_COUNT, 0
        size = min(total - first, LANE_COUNT)
        for k in range(MAX_OUTPUTS):
            if job.outputs[k]:
                miss_count = evaluate_cells(
                    table, output_index, size, &table.cells[first], &table.positions[first],
                    values, missed,
                )
                for i in range(size):
                    job.outputs[k][deferred.indices[first + i]] = values[i]
                output_index += 1
        for i in range(miss_count):
            index = first + missed[i]
            defer_element(deferred, deferred.indices[index], deferred.n[index], deferred.x[index])
    return 0


cdef int compute_deferred(Job* job, Interpolant* table) noexcept nogil:
    cdef DeferredElements* deferred = &table.deferred
    for level_index in range(table.level_count):
        if interpolate_deferred(job, table, get_level(level_index)):
            return FAILED
    cdef int status = run_kernel_on(job, table, deferred.size, deferred.n, deferred.x)
    scatter_results(job, 0, deferred.size, deferred.indices, table.results[0], table.results[1])
    deferred.size = 0
    return status


cdef int interpolate_batch(Job* job, Interpolant* table, int offset, int size) noexcept nogil:
    """Validate a batch, evaluate the polynomials that are built, and defer its other elements."""
    cdef Lanes n_buffer, x_buffer, positions
    cdef int cells[LANE_COUNT]
    cdef int missed[LANE_COUNT]
    cdef In n = load_column(&job.columns[0], offset, size, n_buffer)
    cdef In x = load_column(&job.columns[1], offset, size, x_buffer)
    cdef int output_index = 0, miss_count = 0
    if not (
        is_batch_valid(job.columns[0].domain, size, n)
        and is_batch_valid(job.columns[1].domain, size, x)
    ):
        return INVALID
    locate_cells(table.offset, table.start, get_level(0), size, n, x, cells, positions)
    for k in range(MAX_OUTPUTS):
        if job.outputs[k]:
            miss_count = evaluate_cells(
                table, output_index, size, cells, positions, job.outputs[k] + offset, missed
            )
            output_index += 1
    for i in range(miss_count):
        defer_element(&table.deferred, offset + missed[i], n[missed[i]], x[missed[i]])
    return 0


cdef int run_interpolated(Job* job, Interpolant* table, int total) noexcept nogil:
    """As `run_job`, where only the first two arguments vary, and the others are valid."""
    cdef int offset = 0, status = 0
    table.deferred.size = 0
    while offset < total and not status:
        status = interpolate_batch(job, table, offset, min(total - offset, LANE_COUNT))
        offset += LANE_COUNT
        if not status and (offset >= total or table.deferred.size > CHUNK_SIZE - LANE_COUNT):
            status = compute_deferred(job, table)
    return status


cdef class InterpolationTable:
    """The polynomials of one operation at one set of its other arguments. One thread may use it."""

    cdef Interpolant* table

    def __cinit__(self, double offset, double magnitude, bint splits_segments, int output_count):
        cdef Interpolant* table = <Interpolant*>calloc(1, sizeof(Interpolant))
        if table == NULL:
            raise MemoryError
        self.table = table
        table.offset, table.start = offset, maximum(offset, MIN_INTERPOLATED_VALUE)
        table.magnitude, table.level_count = magnitude, 2 if splits_segments else 1
        table.slot_count, table.output_count = FIRST_SLOT, output_count
        table.slots[OUTSIDE] = NOT_INTERPOLATED
        table.coefficients = <Out>(
            (<uintptr_t>&table.storage[0] | (CACHE_LINE_SIZE - 1)) + 1
        )
        for k in range(COEFFICIENT_COUNT):  # Chebyshev nodes
            table.points[k] = cos(pi * (k + 0.5) / COEFFICIENT_COUNT)
        for k in range(COEFFICIENT_COUNT, POINT_COUNT):
            table.points[k] = k - (COEFFICIENT_COUNT + 1.0)

    def __dealloc__(self):
        free(self.table)


def estimate_interpolation_cost(double offset, const double[::1] n, const double[::1] x):
    """Estimate, from a sample, the kernel evaluations that building its population's cells takes.

    Return that, and the fraction of the sample that is in any cell. The number of cells is Chao's
    estimate, from those that the sample hits once and twice.
    """
    cdef int size = min(n.shape[0], CHUNK_SIZE), frequency, inside_count = 0
    cdef int cells[CHUNK_SIZE]
    cdef double positions[CHUNK_SIZE]
    cdef double cells_with[4]  # by the number of hits, capped at 3
    cdef double start = maximum(offset, MIN_INTERPOLATED_VALUE)
    cdef bytearray hits = bytearray(FIRST_LEVEL_CELLS)
    locate_cells(offset, start, get_level(0), size, &n[0], &x[0], cells, positions)
    fill_lanes(4, cells_with, 0)
    for i in range(size):
        if cells[i] < FIRST_LEVEL_CELLS:
            inside_count += 1
            frequency = hits[cells[i]]
            hits[cells[i]] = min(frequency + 1, 3)
            cells_with[frequency] -= 1
            cells_with[min(frequency + 1, 3)] += 1
    cdef double unseen = cells_with[1] * (cells_with[1] - 1) / (2 * (cells_with[2] + 1))
    cdef double cell_count = minimum(unseen - cells_with[0], FIRST_LEVEL_CELLS)
    return POINT_COUNT * cell_count, inside_count / <double>size


INTERPOLATION_SAMPLE_SIZE = CHUNK_SIZE
SEGMENT_SPLIT_COUNT = 1 << BITS_PER_LEVEL
