# The Python interface of a kernel.
#
# Requires runtime/ndarray.pxi, runtime/interpolate.pxi.

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cython cimport final


cdef bint bind_column(value, Column* column, PyArrayObject** like) except -1:
    """Point the column at a number, or at a contiguous array in the shape of `like`.

    Return whether the value is one of these. The first array sets `like`.
    """
    cdef int overflow = 0
    column.data = NULL
    if isinstance(value, float):
        column.value = PyFloat_AS_DOUBLE(value)
    elif isinstance(value, int):
        column.value = <double>PyLong_AsLongLongAndOverflow(value, &overflow)
    else:
        like[0] = as_contiguous_array(value, like[0])
        if like[0] == NULL:
            return False
        column.data, column.integers = PyArray_DATA(like[0]), PyArray_TYPE(like[0]) != NPY_DOUBLE
    return not overflow


cdef Domain convert_domain(domain):
    return Domain(domain.low, domain.high, domain.integer)


def is_in_domain(domain, values):
    """Return whether a number, or all of a contiguous float64 or int64 array, is in the domain."""
    cdef Column column
    cdef PyArrayObject* array = NULL
    if not bind_column(values, &column, &array):
        raise TypeError("values must be a number, or a contiguous array of float64 or int64.")
    column.domain = convert_domain(domain)
    return is_column_valid(&column, PyArray_SIZE(array) if array else 1)


def convert_confidences(kind, int sides, values):
    """Return the one-tail alpha and the z of a contiguous float64 array of valid confidences."""
    cdef PyArrayObject* array = as_contiguous_array(values, NULL)
    if array == NULL or PyArray_TYPE(array) != NPY_DOUBLE:
        raise TypeError("values must be a contiguous array of float64.")
    alpha, z = empty_like(array), empty_like(array)
    cdef In source = <In>PyArray_DATA(array)
    cdef Confidence confidence
    cdef int size
    for offset in range(0, PyArray_SIZE(array), LANE_COUNT):
        size = min(PyArray_SIZE(array) - offset, LANE_COUNT)
        convert_confidence(
            size, CONFIDENCE_KINDS[kind], sides, source + <Py_ssize_t>offset, &confidence
        )
        copy_lanes(size, <Out>PyArray_DATA(as_array(alpha)) + <Py_ssize_t>offset, confidence.alpha)
        copy_lanes(size, <Out>PyArray_DATA(as_array(z)) + <Py_ssize_t>offset, confidence.z)
    return alpha, z


cdef enum:
    # Optional arguments can make an element far slower, so a larger call has its cost estimated.
    MAX_FAST_SIZE_WITH_OPTIONALS = 256
    # From this size up, a call is considered for interpolation, which takes about 0.2 ms.
    MIN_SIZE_FOR_INTERPOLATION = 32768

MIN_INTERPOLATED_SIZE = MIN_SIZE_FOR_INTERPOLATION
QUICK_BLOCK_SIZE = DEFAULT_BLOCK_SIZE


@final
cdef class KernelOperation:
    """A function of the registry that has a kernel, with its method and option chosen."""

    cdef Job job
    cdef Domain confidence_domains[SIGMA + 1]
    cdef bint has_output[MAX_OUTPUTS]
    cdef bint has_interpolation, has_optional_domains
    cdef str name
    cdef object default_sigma
    cdef tuple defaults
    cdef list constraints  # (the indices of its arguments, its predicate)
    cdef Py_ssize_t first_constrained_index, first_optional_index
    cdef readonly Py_ssize_t block_size

    def __init__(self, function, method, kernel_names, option, constraints):
        name, method_name = kernel_names
        address, self.block_size = KERNELS[name]
        self.name, self.default_sigma = function.name, function.default_sigma
        self.job.kernel = Kernel(<void*><size_t>address, KERNEL_ARITIES[name])
        if method_name is not None:
            address, block_size = KERNELS[method_name]
            self.job.batch.method = <void*><size_t>address
            self.block_size = min(self.block_size, block_size)
        self.has_optional_domains = function.get_domains(method, True) != function.get_domains(
            method
        )
        self.has_interpolation = function.get_interpolation(method) is not None
        self.job.batch.option, self.job.sides = option, function.get_sides(method)
        self.has_output[0] = function.outputs == ("lower",) or len(function.outputs) == 2
        self.has_output[1] = function.outputs != ("lower",)

        domains = function.get_domains(method)
        names = [argument.name for argument in function.arguments]
        self.defaults = tuple([argument.default for argument in function.arguments])
        self.job.column_count = len(names) + bool(function.sides)
        for index, argument in enumerate(function.arguments):
            self.job.columns[<int>index].domain = convert_domain(domains.pop(argument.name))
            self.job.columns[<int>index].value = argument.default or 0
        for kind, domain in domains.items():
            self.confidence_domains[<int>CONFIDENCE_KINDS[kind]] = convert_domain(domain)
        self.constraints = [
            ([names.index(name) for name in constraint.arguments], constraint.is_violated)
            for constraint in constraints
        ]
        self.first_optional_index = function.first_optional_index
        self.first_constrained_index = min(
            [indices[0] for indices, _ in self.constraints], default=len(names)
        )

    cdef bint bind_inputs(
        self, Job* job, PyArrayObject** like, tuple values, int kind, confidence
    ) except -1:
        """Return whether `bind_column` accepts every value. Later arguments keep their defaults."""
        cdef int arity = job.kernel.arity
        if len(values) > arity or (len(values) < arity and self.defaults[len(values)] is None):
            raise TypeError(f"{self.name} takes {arity} arguments, not {len(values)}.")
        for index in range(len(values)):
            if not bind_column(values[index], &job.columns[index], like):
                return False
        job.has_optionals = len(values) > self.first_optional_index
        job.kind, job.columns[arity].domain = kind, self.confidence_domains[kind]
        return job.column_count == arity or bind_column(confidence, &job.columns[arity], like)

    cdef bind_outputs(self, Job* job, PyArrayObject* like, tuple outputs):
        cdef PyArrayObject* array
        for index in range(MAX_OUTPUTS):
            if self.has_output[index]:
                array = as_contiguous_array(outputs[index if self.has_output[0] else 0], like)
                if not (array and PyArray_ISCARRAY(array) and PyArray_TYPE(array) == NPY_DOUBLE):
                    raise TypeError("An output must be contiguous float64, in the inputs' shape.")
                job.outputs[index] = <double*>PyArray_DATA(array)

    cdef tuple omit_defaults(self, tuple values):
        """Drop the trailing optional arguments that are at their defaults."""
        cdef Py_ssize_t count = len(values)
        while self.first_optional_index < count <= self.job.kernel.arity:
            value, default = values[count - 1], self.defaults[count - 1]
            if not (type(value) is int or type(value) is float):
                break
            if value is not default and value != default:
                break
            count -= 1
        return values if count == len(values) else values[:count]

    cdef bint satisfies_constraints(self, Job* job, Py_ssize_t size, tuple values) except -1:
        """Check the domains first, so that a constraint sees only valid values."""
        if not are_columns_valid(job, size):
            return False
        values += self.defaults[len(values):]
        for indices, is_violated in self.constraints:
            violated = is_violated(*[values[index] for index in indices])
            if violated is True or (violated is not False and violated.any()):
                return False
        return True

    cdef bint execute_job(self, Job* job, Py_ssize_t size, Interpolant* table) except -1:
        """Return whether the values were valid."""
        cdef int status
        cdef bint is_slow = job.has_optionals or self.block_size < DEFAULT_BLOCK_SIZE
        if is_slow and not are_columns_valid(job, size):  # so that an error comes at once
            return False
        if size <= LANE_COUNT and not (is_slow or table):  # quicker than releasing the GIL
            status = run_tabulated(job, size)
        elif table:
            with nogil:
                status = run_interpolated(job, table, <int>size)
        else:
            with nogil:
                status = run_tabulated(job, size)
        if status == FAILED:
            raise ArithmeticError(
                f"{self.name} failed to converge, or ran out of memory. "
                "Please report the arguments as a bug."
            )
        return status != INVALID

    cpdef try_fast_path(self, tuple values, level, alpha, sigma):
        """Return the result for valid numbers and plain arrays that fit one block, or else None."""
        cdef Job job = self.job
        cdef PyArrayObject* like = NULL
        cdef int kind = LEVEL if level is not None else ALPHA if alpha is not None else SIGMA
        cdef int keyword_count = (level is not None) + (alpha is not None) + (sigma is not None)
        confidence = level if kind == LEVEL else alpha if kind == ALPHA else sigma
        values = self.omit_defaults(values)
        if keyword_count != 1:
            confidence = None if keyword_count else self.default_sigma
        if not self.bind_inputs(&job, &like, values, kind, confidence):
            converted = broadcast_small_values(
                [*values, confidence if job.sides else 0], self.block_size
            )
            if converted is None:
                return None
            like, confidence, values = NULL, converted[len(values)], tuple(converted[:len(values)])
            if not self.bind_inputs(&job, &like, values, kind, confidence):
                return None
        cdef Py_ssize_t size = 1 if like == NULL else PyArray_SIZE(like)
        if not 0 < size <= self.block_size:
            return None
        if job.has_optionals and (self.has_optional_domains or size > MAX_FAST_SIZE_WITH_OPTIONALS):
            return None
        if self.has_interpolation and size >= MIN_SIZE_FOR_INTERPOLATION and job.columns[1].data:
            return None
        if len(values) > self.first_constrained_index:
            if not self.satisfies_constraints(&job, size, values):
                return None
        return self.compute_scalars(&job) if like == NULL else self.compute_arrays(&job, like)

    cdef compute_scalars(self, Job* job):
        cdef double results[MAX_OUTPUTS]
        for index in range(MAX_OUTPUTS):
            job.outputs[index] = &results[index] if self.has_output[index] else NULL
        if not self.execute_job(job, 1, NULL):
            return None
        if self.has_output[0] and self.has_output[1]:
            return results[0], results[1]
        return results[self.has_output[1]]

    cdef compute_arrays(self, Job* job, PyArrayObject* like):
        cdef bint has_both = self.has_output[0] and self.has_output[1]
        arrays = (empty_like(like), empty_like(like) if has_both else None)
        self.bind_outputs(job, like, arrays)
        if not self.execute_job(job, PyArray_SIZE(like), NULL):
            return None
        return arrays if has_both else arrays[0]

    def fill_outputs(self, tuple values, kind, confidence, tuple outputs, InterpolationTable table):
        """Write the results for one block of numbers and contiguous arrays of one shape.

        Return whether the values were valid.
        """
        cdef Job job = self.job
        cdef PyArrayObject* like = as_contiguous_array(outputs[0], NULL)
        self.bind_outputs(&job, like, outputs)
        if not (
            PyArray_SIZE(like) <= self.block_size
            and self.bind_inputs(&job, &like, values, CONFIDENCE_KINDS.get(kind, SIGMA), confidence)
        ):
            raise TypeError("values must be numbers, or contiguous blocks of one shape.")
        return self.execute_job(&job, PyArray_SIZE(like), table.table if table else NULL)
