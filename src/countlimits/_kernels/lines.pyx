"""The inner loops of writing CSV: join the columns' fields into lines."""

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy


cdef extern from *:
    """
    #include <string.h>
    #if defined(__SSE2__)
    #include <emmintrin.h>
    #endif

    /* memchr, without the cost of a call if the byte is among the first 32. */
    static inline const char *countlimits_find_byte(const char *text, char byte, size_t size) {
    #if defined(__SSE2__)
        if (size >= 32) {
            const __m128i *halves = (const __m128i *)text, pattern = _mm_set1_epi8(byte);
            unsigned low = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(halves), pattern));
            unsigned high = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(halves + 1), pattern));
            if (low | high) return text + __builtin_ctz(low | high << 16);
        }
    #endif
        return (const char *)memchr(text, byte, size);
    }
    """
    const char *find_byte "countlimits_find_byte"(const char *, char, size_t) noexcept nogil

cdef enum:
    COPY_SIZE = 32  # A memcpy of constant size is inlined, and no double's text is longer.
    PUNCTUATION_SIZE = 3  # two quotes and a comma
    TILE_SIZE = 1024  # fields; with their text, they stay in the L1 cache


cdef struct Field:
    const char *text
    int length
    char quote_size  # 1 if it is quoted, and otherwise 0
    char is_padded  # whether COPY_SIZE bytes include the field, and may be read


cdef struct ColumnCursor:
    const char *text
    const char *text_end
    const unsigned char *is_null  # NULL if no row is null
    # For `StringFields`, and otherwise NULL.
    const int64_t *offsets
    bint is_quoted
    # For `NumberFields`.
    const double *values  # NULL unless some are not finite
    Py_ssize_t repeat_count, remaining_repeats
    const char *next_text
    Field field


cdef inline Field make_field(
    const char *text, Py_ssize_t length, bint is_quoted, const char *text_end
) noexcept nogil:
    return Field(text, <int>length, is_quoted, length <= COPY_SIZE <= text_end - text)


cdef void split_strings(
    const ColumnCursor *column, Py_ssize_t first_row, int size, Field *fields, Py_ssize_t stride
) noexcept nogil:
    cdef ColumnCursor cursor = column[0]
    cdef const int64_t *offsets = cursor.offsets + first_row
    for i in range(size):
        fields[i * stride] = make_field(
            cursor.text + offsets[i], offsets[i + 1] - offsets[i], cursor.is_quoted, cursor.text_end
        )


cdef void split_numbers(
    ColumnCursor *column, int size, Field *fields, Py_ssize_t stride
) noexcept nogil:
    """Find the next fields. The first field of the text follows its last."""
    cdef ColumnCursor cursor = column[0]
    cdef const char *start
    cdef const char *end
    for i in range(size):
        if cursor.remaining_repeats == 0:
            start = cursor.next_text
            end = cursor.next_text = find_byte(start, c",", cursor.text_end - start)
            if end:
                cursor.next_text += 1
            else:
                end, cursor.next_text = cursor.text_end, cursor.text
            cursor.field = make_field(start, end - start, False, cursor.text_end)
            cursor.remaining_repeats = cursor.repeat_count
        cursor.remaining_repeats -= 1
        fields[i * stride] = cursor.field
    column[0] = cursor


cdef void replace_special_fields(
    const ColumnCursor *column, Py_ssize_t first_row, int size, Field *fields, Py_ssize_t stride
) noexcept nogil:
    """Spell the numbers that are not finite, for which JSON has only null, and empty the nulls."""
    cdef double value
    for i in range(size if column.values else 0):
        value = column.values[first_row + i]
        if value != value:
            fields[i * stride] = Field(b"NaN", 3, False, False)
        elif value == INFINITY:
            fields[i * stride] = Field(b"inf", 3, False, False)
        elif value == -INFINITY:
            fields[i * stride] = Field(b"-inf", 4, False, False)
    for i in range(size if column.is_null else 0):
        if column.is_null[first_row + i]:
            fields[i * stride] = Field(b"", 0, False, False)


cdef char *write_lines(
    const Field *fields, int row_count, Py_ssize_t column_count, char *output
) noexcept nogil:
    """Return the end of the lines. Up to COPY_SIZE + 1 further bytes are overwritten."""
    cdef Field field
    for _ in range(row_count):
        for index in range(column_count):
            field = fields[index]
            output[0] = c'"'
            output += field.quote_size
            if field.is_padded:
                memcpy(output, field.text, COPY_SIZE)
            else:
                memcpy(output, field.text, field.length)
            output += field.length
            output[0] = c'"'
            output += field.quote_size
            output[0] = c","
            output += 1
        (output - 1)[0] = c"\n"
        fields += column_count
    return output


cdef Py_ssize_t init_cursor(ColumnCursor *cursor, column, Py_ssize_t row_count) except -1:
    """Point a zeroed cursor at a column, and return a bound on the column's size in the output."""
    cdef const unsigned char[::1] text = column.text, is_null = column.is_null
    cdef const int64_t[::1] offsets
    cdef const double[::1] values
    cdef Py_ssize_t size = text.shape[0]
    cursor.text = cursor.next_text = <const char *>&text[0] if size else <const char *>b""
    cursor.text_end = cursor.text + size
    if is_null is not None:
        check_length("is_null", is_null.shape[0], row_count)
        cursor.is_null = &is_null[0]
    if hasattr(column, "offsets"):
        offsets = column.offsets
        check_length("offsets", offsets.shape[0], row_count + 1)
        for row in range(row_count):
            if not 0 <= offsets[row] <= offsets[row + 1] <= min(size, offsets[row] + INT_MAX):
                raise ValueError(f"The text in row {row} is out of bounds, or longer than 2 GB.")
        cursor.offsets, cursor.is_quoted = &offsets[0], column.is_quoted
        return offsets[row_count] - offsets[0] + row_count * PUNCTUATION_SIZE
    values, cursor.repeat_count = column.values, column.repeat_count
    if values is not None:
        check_length("values", values.shape[0], row_count)
        cursor.values = &values[0]
    cdef Py_ssize_t rows_per_cycle = column.field_count * cursor.repeat_count
    return (size + 1) * cursor.repeat_count * (1 + (row_count - 1) // rows_per_cycle)


cdef check_length(str name, Py_ssize_t length, Py_ssize_t expected):
    if length != expected:
        raise ValueError(f"{name} must have {expected} entries, but it has {length}.")


def join_fields(list columns, Py_ssize_t row_count, allocate):
    """Join `NumberFields` and `StringFields` into lines, in a slice of `allocate(size)`."""
    cdef Py_ssize_t index, first_row = 0, capacity = COPY_SIZE + 1, column_count = len(columns)
    if not (row_count and column_count):
        return allocate(0)
    cdef int size, tile_rows = 1 + TILE_SIZE // column_count
    cdef char[::1] output_view
    cdef char *output
    cdef ColumnCursor *cursor
    cdef ColumnCursor *cursors = <ColumnCursor *>PyMem_Calloc(column_count, sizeof(ColumnCursor))
    cdef Field *fields = <Field *>PyMem_Calloc(tile_rows * column_count, sizeof(Field))
    try:
        if not (cursors and fields):
            raise MemoryError
        for index in range(column_count):
            capacity += init_cursor(&cursors[index], columns[index], row_count)
        output_view = lines = allocate(capacity)
        output = &output_view[0]
        with nogil:
            while first_row < row_count:
                size = <int>min(row_count - first_row, tile_rows)
                for index in range(column_count):
                    cursor = &cursors[index]
                    if cursor.offsets:
                        split_strings(cursor, first_row, size, fields + index, column_count)
                    else:
                        split_numbers(cursor, size, fields + index, column_count)
                    replace_special_fields(cursor, first_row, size, fields + index, column_count)
                output = write_lines(fields, size, column_count, output)
                first_row += size
        return lines[:output - &output_view[0]]
    finally:
        PyMem_Free(cursors)
        PyMem_Free(fields)


def mark_formula_candidates(
    const unsigned char[::1] text, const int64_t[::1] offsets, unsigned char[::1] is_candidate
):
    """Mark the strings that start with whitespace or one of =@+-, except plain signed numbers."""
    cdef Py_ssize_t row, i, start, stop
    cdef unsigned char first
    if offsets.shape[0] != is_candidate.shape[0] + 1:
        raise ValueError("offsets must have one more entry than is_candidate.")
    with nogil:
        for row in range(is_candidate.shape[0]):
            start, stop = offsets[row], offsets[row + 1]
            first = text[start] if start < stop else c"0"
            is_candidate[row] = first <= c" " or first == c"=" or first == c"@"
            if first == c"+" or first == c"-":
                for i in range(start + 1, stop):
                    if not (c"0" <= text[i] <= c"9" or text[i] == c"."):
                        is_candidate[row] = True
