"""Binds an entry of the registry to its kernel or NumPy function."""

from typing import Any, NamedTuple, Protocol

from countlimits import registry
from countlimits._kernels import core

__all__ = ["OPERATIONS", "BoundFunction", "Operation", "OperationKey"]

type OperationKey = tuple[str, str | None, tuple[Any, ...]]
"""The fields of a `BoundFunction`."""


class Operation(Protocol):
    """The implementation of a function with its method and options chosen."""

    @property
    def block_size(self) -> int:
        """The number of elements to compute between checks for Ctrl-C."""

    def try_fast_path(self, values: tuple[Any, ...], level: Any, alpha: Any, sigma: Any) -> Any:
        """Return the result for valid numbers or small plain arrays, and otherwise None."""

    def fill_outputs(
        self,
        values: tuple[Any, ...],
        kind: str | None,
        confidence: Any,
        outputs: tuple[Any, ...],
        table: core.InterpolationTable | None,
    ) -> bool:
        """Write the results for one block of numbers and contiguous arrays of one shape.

        A kernel validates the values as it reads them, and False means that one is invalid.
        """


class BoundFunction(NamedTuple):
    """A function with its method and options chosen. It can be pickled, as Dask requires."""

    name: str
    method: str | None
    options: tuple[Any, ...] = ()
    """The value of each option, in the order of their declaration. Later ones take defaults."""

    @property
    def function(self) -> registry.Function:
        """Its entry in the registry."""
        return registry.FUNCTIONS.get(self.name) or registry.INTERNAL_FUNCTIONS[self.name]

    @property
    def constraints(self) -> list[registry.Constraint]:
        """The constraints that apply with its method and options."""
        return self.function.get_constraints(self.method, self._validate_options())

    @property
    def operation(self) -> Operation:
        """Its implementation, which is created on first use."""
        if self not in OPERATIONS:
            OPERATIONS[self] = self._create_operation()
        return OPERATIONS[self]

    def _validate_options(self) -> dict[str, Any]:
        options = {}
        for index, (name, choices) in enumerate(self.function.options.items()):
            value = self.options[index] if index < len(self.options) else choices[0]
            key = value.lower() if isinstance(value, str) else value
            if key not in choices:
                allowed = " or ".join(map(str, choices))
                raise ValueError(f"{name} must be {allowed}, but it is {value!r}.")
            options[name] = choices[choices.index(key)]
        return options

    def _create_operation(self) -> Operation:
        function, options = self.function, self._validate_options()
        method = function.get_method(self.method) if function.methods else None
        if function.uses_numpy(self.method):
            from countlimits._core.numpy_operation import NumPyOperation

            return NumPyOperation(function, method, options)
        method_name = method.name if method else None
        # A kernel has at most one option: its value if that is a number, and otherwise its index.
        option = sum(
            function.options[name].index(value) if isinstance(value, str) else value
            for name, value in options.items()
        )
        kernel_names = registry.find_kernel_names(function, method_name)
        return core.KernelOperation(function, method_name, kernel_names, option, self.constraints)


OPERATIONS: dict[OperationKey, Operation] = {}
"""The operations created so far, keyed by their `BoundFunction` or an equal tuple."""
