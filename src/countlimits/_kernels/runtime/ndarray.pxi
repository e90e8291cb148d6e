# The part of NumPy's C interface that the core uses. It is declared here, and not cimported, so
# that a call with plain numbers never waits for NumPy to load.
#
# Requires no other file.

from sys import modules as loaded_modules

cdef extern from "numpy/arrayobject.h":
    """
    #define as_array(value) ((PyArrayObject *)(value))

    /* Without the GIL, a shared flag could be seen before the pointers that it stands for. */
    #if !defined(Py_GIL_DISABLED)
    static int is_numpy_ready;
    #elif defined(_MSC_VER)
    static __declspec(thread) int is_numpy_ready;
    #else
    static _Thread_local int is_numpy_ready;
    #endif
    """
    bint is_numpy_ready
    ctypedef struct PyArrayObject
    ctypedef Py_ssize_t npy_intp
    enum:
        NPY_DOUBLE
    int _import_array() except -1
    PyArrayObject* as_array(object)
    bint PyArray_CheckExact(object)
    bint PyArray_CheckAnyScalarExact(object)
    bint PyArray_ISFLOAT(PyArrayObject*)
    bint PyArray_ISINTEGER(PyArrayObject*)
    bint PyArray_ISCARRAY(PyArrayObject*)
    bint PyArray_ISCARRAY_RO(PyArrayObject*)
    bint PyArray_ISSIGNED(PyArrayObject*)
    bint PyArray_SAMESHAPE(PyArrayObject*, PyArrayObject*)
    int PyArray_NDIM(PyArrayObject*)
    int PyArray_TYPE(PyArrayObject*)
    npy_intp PyArray_ITEMSIZE(PyArrayObject*)
    npy_intp PyArray_SIZE(PyArrayObject*)
    npy_intp* PyArray_DIMS(PyArrayObject*)
    void* PyArray_DATA(PyArrayObject*)
    int PyArray_CopyInto(PyArrayObject*, PyArrayObject*) except -1
    object PyArray_FROM_O(object)
    object PyArray_SimpleNew(int, npy_intp*, int)

cdef enum:
    MAX_DIMENSIONS = 64


cdef bint has_numpy() except -1:
    global is_numpy_ready
    if not is_numpy_ready and "numpy" in loaded_modules:
        _import_array()
        is_numpy_ready = True
    return is_numpy_ready


cdef PyArrayObject* as_contiguous_array(value, PyArrayObject* like) except? NULL:
    """Return a contiguous, native float64 or int64 array in the shape of `like`, or else NULL."""
    if not (has_numpy() and PyArray_CheckExact(value)):
        return NULL
    cdef PyArrayObject* array = as_array(value)
    cdef bint is_usable = (
        PyArray_ISCARRAY_RO(array)
        and PyArray_NDIM(array) > 0
        and PyArray_ITEMSIZE(array) == 8
        and (PyArray_TYPE(array) == NPY_DOUBLE or PyArray_ISSIGNED(array))
        and (like == NULL or PyArray_SAMESHAPE(array, like))
    )
    return array if is_usable else NULL


cdef empty_like(PyArrayObject* like):
    return PyArray_SimpleNew(PyArray_NDIM(like), PyArray_DIMS(like), NPY_DOUBLE)


cdef to_real_array(value, Py_ssize_t max_size):
    """Convert a plain NumPy array or scalar, or a flat list of numbers. Otherwise return None."""
    if type(value) is list or type(value) is tuple:
        if len(value) > max_size:
            return None
        for item in value:
            if type(item) is not float and type(item) is not int:
                return None
    elif not (PyArray_CheckExact(value) or PyArray_CheckAnyScalarExact(value)):
        return None
    array = PyArray_FROM_O(value)
    return array if PyArray_ISFLOAT(as_array(array)) or PyArray_ISINTEGER(as_array(array)) else None


cdef list broadcast_small_values(list values, Py_ssize_t max_size):
    """Return numbers and plain arrays of one shape, or None if that shape is too large."""
    cdef npy_intp shape[MAX_DIMENSIONS]  # filled from the end, as shapes broadcast
    cdef npy_intp* axis
    cdef npy_intp length
    cdef PyArrayObject* array
    cdef int ndim = 0, k
    cdef double size = 1
    if not has_numpy():
        return None
    for k in range(len(values)):
        if type(values[k]) is float or type(values[k]) is int:
            continue
        values[k] = to_real_array(values[k], max_size)
        if values[k] is None:
            return None
        array = as_array(values[k])
        while ndim < PyArray_NDIM(array):
            ndim += 1
            shape[MAX_DIMENSIONS - ndim] = 1
        for j in range(PyArray_NDIM(array)):
            axis, length = &shape[MAX_DIMENSIONS - PyArray_NDIM(array) + j], PyArray_DIMS(array)[j]
            if axis[0] == 1:
                axis[0], size = length, size * length
            elif length != 1 and length != axis[0]:
                return None
        if PyArray_NDIM(array) == 0:
            values[k] = float(values[k])
    if not 0 < size <= max_size:
        return None
    for k in range(len(values)):
        if PyArray_CheckExact(values[k]):
            expanded = PyArray_SimpleNew(ndim, &shape[MAX_DIMENSIONS - ndim], NPY_DOUBLE)
            PyArray_CopyInto(as_array(expanded), as_array(values[k]))
            values[k] = expanded
    return values
