# Finds a function's operation and tries its fast path, without the cost of a Python frame.
#
# Requires runtime/operation.pxi.


cdef class Dispatcher:
    """Routes calls to `operations`, which is keyed by (name, method, options).

    `create_operation(key)` supplies an operation that is not there, or rejects the key.
    `evaluate_arrays(key, values, level, alpha, sigma)` takes every call that a fast path declines.
    """

    cdef dict operations
    cdef object create_operation, evaluate_arrays

    def __init__(self, dict operations, create_operation, evaluate_arrays):
        self.operations = operations
        self.create_operation, self.evaluate_arrays = create_operation, evaluate_arrays

    def call_function(
        self, name, tuple values, method=None, level=None, alpha=None, sigma=None, options=()
    ):
        """Evaluate the registry's function of that name.

        `values` and `options` are in the order of their declaration. Those past the end take their
        defaults.
        """
        key = (name, method, options)
        try:
            operation = self.operations.get(key)
        except TypeError:
            operation = None
        if operation is None:
            operation = self.create_operation(key)
        if type(operation) is KernelOperation:
            result = (<KernelOperation>operation).try_fast_path(values, level, alpha, sigma)
            if result is not None:
                return result
        return self.evaluate_arrays(key, values, level, alpha, sigma)
