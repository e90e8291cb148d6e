# cython: initializedcheck=False, auto_pickle=False
"""The inner loops of a lookup: find keys among an axis's points, and gather their rows."""

from cpython.float cimport PyFloat_Check
from cpython.long cimport PyLong_CheckExact
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.math cimport isfinite
from libc.stdint cimport int64_t
from libc.string cimport memset

import numpy


cdef extern from *:
    """
    #if defined(__GNUC__)
    #define COUNTLIMITS_PREFETCH(address) __builtin_prefetch(address)
    #else
    #define COUNTLIMITS_PREFETCH(address) ((void)(address))
    #endif
    """
    void prefetch "COUNTLIMITS_PREFETCH"(const void *address) noexcept nogil

ctypedef fused key_t:
    double
    int64_t

cdef enum:
    BLOCK_SIZE = 128  # keys; the rows of two blocks stay in the L1 cache
    FRACTION_BITS = 16
    MAX_PREFETCHED_COLUMNS = 4

cdef tuple NUMPY_SCALAR_TYPES = (numpy.integer, numpy.floating)
cdef object new_tuple = tuple.__new__


cdef struct KeyIntervals:
    const double *lows
    const double *highs
    const int64_t *point_indices
    Py_ssize_t count
    double inverse_spacing


cdef inline int64_t find_point(const KeyIntervals *intervals, double key) noexcept nogil:
    """Return the index of the point whose interval holds the key, or -1."""
    cdef Py_ssize_t index, half, remaining = intervals.count
    if remaining == 0:
        return -1
    # On an evenly spaced axis, interpolation finds the interval without a search.
    cdef double estimate = (key - intervals.lows[0]) * intervals.inverse_spacing + 0.5
    if 0 <= estimate < remaining:
        index = <Py_ssize_t>estimate
        if intervals.lows[index] <= key <= intervals.highs[index]:
            return intervals.point_indices[index]
    index = 0
    while remaining > 1:
        half = remaining >> 1
        index += half if intervals.lows[index + half] <= key else 0
        remaining -= half
    if intervals.lows[index] <= key <= intervals.highs[index]:
        return intervals.point_indices[index]
    return -1


cdef class AxisIndex:
    """Sorted, disjoint intervals of keys, each of which matches one of an axis's `size` points."""

    cdef const double[::1] lows, highs
    cdef const int64_t[::1] point_indices
    cdef KeyIntervals intervals
    cdef readonly int64_t size

    def __init__(
        self,
        const double[::1] lows,
        const double[::1] highs,
        const int64_t[::1] point_indices,
        size,
    ):
        cdef Py_ssize_t count = lows.shape[0]
        if highs.shape[0] != count or point_indices.shape[0] != count:
            raise ValueError("lows, highs and point_indices must have the same length.")
        self.lows, self.highs, self.point_indices, self.size = lows, highs, point_indices, size
        if count:
            self.intervals = KeyIntervals(&lows[0], &highs[0], &point_indices[0], count, 0)
        if count > 1 and isfinite(lows[count - 1] - lows[0]):
            self.intervals.inverse_spacing = (count - 1) / (lows[count - 1] - lows[0])

    def append_axis(self, const key_t[:] keys, int64_t[::1] cells):
        """Extend each cell number with this axis, or set it to -1 if the key matches no point."""
        cdef KeyIntervals intervals = self.intervals
        cdef int64_t point, size = self.size
        cdef Py_ssize_t i
        if keys.shape[0] != cells.shape[0]:
            raise ValueError("keys and cells must have the same length.")
        with nogil:
            for i in range(cells.shape[0]):
                point = find_point(&intervals, <double>keys[i])
                cells[i] = -1 if (point | cells[i]) < 0 else cells[i] * size + point


cdef struct KeyColumn:
    KeyIntervals intervals
    int64_t axis_size
    const char *data
    Py_ssize_t stride
    bint is_integer

cdef struct ValueColumn:
    const char *data
    Py_ssize_t stride
    double *output

# The CPU stalls on a burst of prefetches, so they are spread evenly over the searches of all axes.
cdef struct Prefetcher:
    const char **addresses
    Py_ssize_t position, step  # a fixed-point index into those, and its increment for each search


def gather_rows(list axes, list keys, row_map, list columns, list outputs):
    """Write each float64 column's values at the keys to its output, in one pass.

    `axes` has an `AxisIndex` for each array of `keys`, and `row_map` is as for `ScalarLookup`.
    Return False at the first key that has no single row.
    """
    cdef Py_ssize_t index, count = len(outputs[0]), axis_count = len(axes)
    cdef Py_ssize_t column_count = len(columns)
    cdef const int64_t[:] integer_keys
    cdef const int64_t[::1] rows = row_map
    cdef const double[:] values
    cdef double[::1] output
    cdef AxisIndex axis
    if {len(array) for array in (*keys, *outputs)} != {count} or not count:
        raise ValueError("keys and outputs must have the same length, which must not be 0.")
    cdef KeyColumn *key_columns = <KeyColumn *>PyMem_Malloc(axis_count * sizeof(KeyColumn))
    cdef ValueColumn *value_columns = <ValueColumn *>PyMem_Malloc(
        column_count * sizeof(ValueColumn)
    )
    cdef const int64_t *row_pointer = &rows[0] if row_map is not None else NULL
    cdef bint is_complete
    try:
        if not key_columns or not value_columns:
            raise MemoryError
        for index, axis in enumerate(axes):
            if keys[index].dtype == numpy.int64:
                integer_keys = keys[index]
                key_columns[index] = KeyColumn(
                    axis.intervals, axis.size, <char *>&integer_keys[0], integer_keys.strides[0], 1
                )
            else:
                values = keys[index]
                key_columns[index] = KeyColumn(
                    axis.intervals, axis.size, <char *>&values[0], values.strides[0], 0
                )
        for index in range(column_count):
            values, output = columns[index], outputs[index]
            if not values.shape[0]:
                return False
            value_columns[index] = ValueColumn(<char *>&values[0], values.strides[0], &output[0])
        with nogil:
            is_complete = gather_pipelined(
                key_columns, axis_count, row_pointer, value_columns, column_count, count
            )
        return is_complete
    finally:
        PyMem_Free(key_columns)
        PyMem_Free(value_columns)


cdef bint gather_pipelined(
    const KeyColumn *keys,
    Py_ssize_t axis_count,
    const int64_t *row_map,
    const ValueColumn *columns,
    Py_ssize_t column_count,
    Py_ssize_t count,
) noexcept nogil:
    """Search the keys in blocks, while the rows of the previous block are prefetched."""
    cdef int64_t cells[BLOCK_SIZE]
    cdef int64_t rows[BLOCK_SIZE]
    cdef Py_ssize_t i, axis, index, size, start = 0, row_count = 0
    cdef ValueColumn column
    cdef const char *addresses[MAX_PREFETCHED_COLUMNS * BLOCK_SIZE]
    # One prefetch serves columns that are interleaved.
    cdef Py_ssize_t prefetch_count = 1 if columns[0].stride > sizeof(double) else min(
        column_count, axis_count, <Py_ssize_t>MAX_PREFETCHED_COLUMNS
    )
    cdef Prefetcher prefetcher = Prefetcher(
        &addresses[0], 0, (prefetch_count << FRACTION_BITS) // axis_count
    )
    memset(addresses, 0, sizeof(addresses))
    while start < count or row_count:
        size = min(<Py_ssize_t>BLOCK_SIZE, count - start)
        memset(cells, 0, sizeof(cells))
        prefetcher.position = 0
        for axis in range(axis_count):
            if not search_block(keys[axis], start, size, cells, prefetcher):
                return False
            prefetcher.position += prefetcher.step * BLOCK_SIZE
        for index in range(column_count):
            column = columns[index]
            for i in range(row_count):
                column.output[start - row_count + i] = (
                    <const double *>(column.data + rows[i] * column.stride)
                )[0]
        for i in range(size):
            rows[i] = row_map[cells[i]] if row_map else cells[i]
            if rows[i] < 0:
                return False
        for index in range(prefetch_count):
            column = columns[index]
            for i in range(size):
                addresses[index * BLOCK_SIZE + i] = column.data + rows[i] * column.stride
        start += size
        row_count = size
    return True


cdef inline bint search_block(
    KeyColumn keys, Py_ssize_t start, Py_ssize_t size, int64_t *cells, Prefetcher prefetcher
) noexcept nogil:
    """Extend a block's cell numbers with one axis. Return whether every key matches a point."""
    cdef const char *address = keys.data + start * keys.stride
    cdef int64_t point, all_points = 0
    cdef Py_ssize_t i
    for i in range(size):
        prefetch(prefetcher.addresses[prefetcher.position >> FRACTION_BITS])
        prefetcher.position += prefetcher.step
        if keys.is_integer:
            point = find_point(&keys.intervals, <double>(<const int64_t *>address)[0])
        else:
            point = find_point(&keys.intervals, (<const double *>address)[0])
        address += keys.stride
        all_points |= point
        cells[i] = cells[i] * keys.axis_size + point
    return all_points >= 0


cdef class ScalarLookup:
    """The whole lookup of one cell, from Python numbers to the row.

    `axes` has a keyword and its `AxisIndex` for each axis. `row_map` maps cells to rows, unless it
    is None, and `getters` has a function from the row to its value for each field of `row_type`.
    """

    cdef tuple axes, getters
    cdef const int64_t[::1] row_map
    cdef bint has_row_map
    cdef object row_type

    def __init__(self, tuple axes, row_map, tuple getters, row_type):
        self.axes, self.getters, self.row_type = axes, getters, row_type
        self.has_row_map = row_map is not None
        if self.has_row_map:
            self.row_map = row_map

    def find_row(self, dict keys):
        """Return the row, or None if a key is not a plain number or the cell has no single row."""
        cdef AxisIndex axis_index
        cdef int64_t point, cell = 0
        for keyword, axis_index in self.axes:
            key = keys[keyword]
            if not (
                PyFloat_Check(key) or PyLong_CheckExact(key) or isinstance(key, NUMPY_SCALAR_TYPES)
            ):
                return None
            try:
                point = find_point(&axis_index.intervals, key)
            except OverflowError:
                return None
            if point < 0:
                return None
            cell = cell * axis_index.size + point
        if self.has_row_map:
            cell = self.row_map[cell]
            if cell < 0:
                return None
        cdef object row = cell
        return new_tuple(self.row_type, [get_value(row) for get_value in self.getters])
