"""The types with which a family declares its functions, arguments and methods."""

from collections.abc import Callable, Mapping
from importlib import import_module
from types import MappingProxyType
from typing import Any, NamedTuple

from countlimits.registry.domains import CONFIDENCE_DOMAINS, Domain

__all__ = [
    "Argument",
    "Command",
    "Constraint",
    "Family",
    "Function",
    "Interpolation",
    "Method",
    "PointEstimate",
    "Route",
    "declare_function",
    "declare_limit_functions",
    "index_by_name",
]

type Cost = float | Callable[[Mapping[str, Any]], Any]
"""A constant, or a function of the arguments' values: arrays, keyed by argument name.

The server takes the cost at the domains' maxima as an upper bound.
"""

type Implementation = Callable[..., Any] | str
"""A NumPy function, or its "module:name", which is imported on first use.

It receives, by keyword, each argument as a one-dimensional float64 array of valid values without
NaN, each option, and, if the function takes a confidence, a `Tail` named `tail`. It returns an
array, or a tuple with an array for each output. A NaN in the result reports a failure.
"""

DEFAULT_COST = 1e-7
"""Seconds for one result of a typical kernel, on one core."""


class Argument(NamedTuple):
    """A numeric argument that broadcasts.

    Attributes
    ----------
    name : str
        Its keyword.
    domain : Domain
        Its valid values.
    description : str
        Its help text.
    default : float or None
        Its value if it is not given. None makes it required.
    symbol : str
        TeX for a table's header, without delimiters.
    title : str
        Words for a table's header, if they differ from the name.
    keyword_only : bool
        A command takes it as an option. If it has a default, reports omit it at that value.
    short_flag : str
        A second name for its option on the command line, such as "-b".
    example : float or None
        A typical value, with which the calculator starts.
    """

    name: str
    domain: Domain
    description: str
    default: float | None = None
    symbol: str = ""
    title: str = ""
    keyword_only: bool = False
    short_flag: str = ""
    example: float | None = None


class Constraint(NamedTuple):
    """A condition on several arguments, such as ``successes <= trials``.

    Attributes
    ----------
    arguments : tuple
        The arguments that `is_violated` receives, in order. An error is about the first. If that
        has a default, the default must satisfy the constraint. A function that lacks one of them
        ignores the constraint, so that a family can share it.
    is_violated : callable
        Takes floats or arrays, and is true where the condition fails. It is false for NaN.
    requirement : str
        Completes the sentence "ARGUMENT must be ...".
    hint : str
        Advice that follows the error's message.
    options : mapping
        Limits the constraint to calls in which each of these options has a listed value.
    """

    arguments: tuple[str, ...]
    is_violated: Callable[..., Any]
    requirement: str
    hint: str = ""
    options: Mapping[str, tuple[Any, ...]] = MappingProxyType({})


class Interpolation(NamedTuple):
    """Declares a kernel piecewise smooth in its second argument, for each count in its first.

    A large call in which only those two vary then uses verified polynomials.

    Attributes
    ----------
    offset : float
        1 if the result is smooth where that argument is 0, and 0 if it is singular there.
    magnitude : float
        A smaller result needs only the absolute accuracy of one this large.
    """

    offset: float = 1.0
    magnitude: float = 0.0


class Method(NamedTuple):
    r"""One way to turn data into limits or into a significance.

    Attributes
    ----------
    name : str
        The value of the keyword `method`.
    title : str
        The name in running text: "the {title} method".
    definition : str
        One or two sentences, with mathematics between ``\(`` and ``\)``.
    reference : str
        The publication that defines it.
    two_sided : bool
        It builds intervals only, so `upper_limit` and `lower_limit` are an interval's ends.
    may_be_empty : bool
        Its upper limit is negative after a deficit, which means an empty interval.
    covers : bool
        Its exact coverage is never below the level.
    domains : mapping
        The arguments whose domain is narrower for this method.
    constraints : tuple
        The constraints that it adds to its function's.
    cost : Cost
        Seconds for one result on one core, rounded up. It need only be right to a small factor.
    implementation : Implementation or None
        None selects a kernel. For a method of limits it returns (lower, upper).
    is_interpolated : bool
        False if its function's `interpolation` would not help: it has jumps, or is quicker.
    narrowed_domains : mapping
        The domains that are narrower still if any of `narrowing_arguments` is positive.
    narrowing_arguments : tuple
        Optional keyword-only arguments, such as errors.
    """

    name: str
    title: str
    definition: str
    reference: str
    two_sided: bool = False
    may_be_empty: bool = False
    covers: bool = False
    domains: Mapping[str, Domain] = MappingProxyType({})
    constraints: tuple[Constraint, ...] = ()
    cost: Cost = DEFAULT_COST
    implementation: Implementation | None = None
    is_interpolated: bool = True
    narrowed_domains: Mapping[str, Domain] = MappingProxyType({})
    narrowing_arguments: tuple[str, ...] = ()


class Function(NamedTuple):
    """A public function whose every result depends on one element of each argument.

    Attributes
    ----------
    name : str
        The family and function, such as "poisson.upper_limit".
    summary : str
        One line on what it computes.
    arguments : tuple
        Its numeric arguments, in the order that a kernel receives them.
    outputs : tuple
        The names of its one or two results, such as ("lower", "upper").
    sides : int
        How `level`, `alpha` or `sigma` is read: 1 or 2 sides, or 0 if it takes no confidence.
    default_sigma : float or None
        The confidence if none is given.
    methods : mapping
        The choices for `method`, the default first.
    options : mapping
        Other keywords that don't broadcast, with their choices, the default first.
    constraints : tuple
        The conditions between its arguments.
    symbol : str
        TeX for the header of its single output, without delimiters.
    cost_factor : Cost
        The cost of one result, in units of its method's cost or else of `DEFAULT_COST`.
    implementation : Implementation or None
        None selects its method's implementation, or else a kernel. It also receives `method`.
    label : str
        The words for its single output in a report, if they differ from the output's name.
    unit : str
        The text that follows its single output in a report, such as "σ".
    parameter_symbol : str
        TeX for the parameter that its limits bound, without delimiters.
    interpolation : Interpolation or None
        Set if large calls to its kernel may be interpolated.
    """

    name: str
    summary: str
    arguments: tuple[Argument, ...]
    outputs: tuple[str, ...]
    sides: int = 0
    default_sigma: float | None = None
    methods: Mapping[str, Method] = MappingProxyType({})
    options: Mapping[str, tuple[Any, ...]] = MappingProxyType({})
    constraints: tuple[Constraint, ...] = ()
    symbol: str = ""
    cost_factor: Cost = 1.0
    implementation: Implementation | None = None
    label: str = ""
    unit: str = ""
    parameter_symbol: str = "s"
    interpolation: Interpolation | None = None

    @property
    def family_name(self) -> str:
        """The name of its family, which is also that of its public module."""
        return self.name.partition(".")[0]

    @property
    def first_optional_index(self) -> int:
        """The index from which every argument is keyword-only and has a default."""
        index = len(self.arguments)
        for argument in reversed(self.arguments):
            if not argument.keyword_only or argument.default is None:
                break
            index -= 1
        return index

    def uses_numpy(self, method: str | None = None) -> bool:
        """Return whether it has a NumPy implementation for that method, rather than a kernel.

        Parameters
        ----------
        method : str, optional
            The name of one of its methods. None selects the default.

        Returns
        -------
        bool
            False for a kernel.
        """
        return bool(
            self.implementation or (self.methods and self.get_method(method).implementation)
        )

    def resolve(self) -> Callable[..., Any]:
        """Import the public function. Every argument can be passed to it by name.

        Returns
        -------
        callable
            The function of that name in the family's module.
        """
        module = import_module(f"countlimits.{self.family_name}")
        function: Callable[..., Any] = getattr(module, self.name.partition(".")[2])
        return function

    def get_method(self, name: str | None = None) -> Method:
        """Return the method of that name, in any letter case, or the default method.

        Parameters
        ----------
        name : str, optional
            The method's name. None selects the default.

        Returns
        -------
        Method
            Its declaration.
        """
        if not self.methods:
            raise ValueError(f"{self.name} has no methods to choose from.")
        if name is None:
            return next(iter(self.methods.values()))
        if (key := str(name).lower()) not in self.methods:
            choices = ", ".join(self.methods)
            raise ValueError(f"{self.name} has no method {name!r}. Choose from {choices}.")
        return self.methods[key]

    def get_sides(self, method: str | None = None) -> int:
        """Return the number of sides on which that method reads the confidence.

        Parameters
        ----------
        method : str, optional
            The name of one of its methods. None selects the default.

        Returns
        -------
        int
            1 or 2, or 0 if the function takes no confidence.
        """
        return 2 if self.methods and self.get_method(method).two_sided else self.sides

    def get_interpolation(self, method: str | None = None) -> Interpolation | None:
        """Return its `interpolation`, unless that method is not interpolated.

        Parameters
        ----------
        method : str, optional
            The name of one of its methods. None selects the default.

        Returns
        -------
        Interpolation or None
            None if every element is computed by the kernel.
        """
        is_interpolated = not self.methods or self.get_method(method).is_interpolated
        return self.interpolation if is_interpolated else None

    def get_domains(
        self, method: str | None = None, is_narrowed: bool = False
    ) -> dict[str, Domain]:
        """Return the domain of each argument, in order, and then of each confidence keyword.

        Parameters
        ----------
        method : str, optional
            The name of one of its methods. None selects the default.
        is_narrowed : bool, default: False
            Whether to apply the method's `narrowed_domains`.

        Returns
        -------
        dict
            The domains by name, as that method narrows them.
        """
        domains = {argument.name: argument.domain for argument in self.arguments}
        if self.sides:
            domains |= CONFIDENCE_DOMAINS
        overrides = self.get_method(method).domains if self.methods else {}
        if is_narrowed and self.methods:
            overrides = {**overrides, **self.get_method(method).narrowed_domains}
        return {name: overrides.get(name, domain) for name, domain in domains.items()}

    def get_constraints(
        self, method: str | None = None, options: Mapping[str, Any] = MappingProxyType({})
    ) -> list[Constraint]:
        """Return the constraints that apply to a call with that method and those options.

        Parameters
        ----------
        method : str, optional
            The name of one of its methods. None selects the default.
        options : mapping, optional
            The options by name. Those left out take their defaults.

        Returns
        -------
        list of Constraint
            The function's constraints, and then the method's.
        """
        chosen = {name: options.get(name, choices[0]) for name, choices in self.options.items()}
        names = {argument.name for argument in self.arguments}
        of_method = self.get_method(method).constraints if self.methods else ()
        return [
            constraint
            for constraint in (*self.constraints, *of_method)
            if names.issuperset(constraint.arguments)
            and all(chosen.get(name) in values for name, values in constraint.options.items())
        ]

    def is_implicit_default(self, name: str, value: Any) -> bool:
        """Return whether reports omit that keyword-only argument or text option, as its default.

        Parameters
        ----------
        name : str
            The name of an argument or an option.
        value : object
            Its value.

        Returns
        -------
        bool
            True only at the default.
        """
        if name in self.options:
            return isinstance(value, str) and value == self.options[name][0]
        return isinstance(value, float | int) and any(
            argument.name == name and argument.keyword_only and argument.default == value
            for argument in self.arguments
        )

    def has_variable_cost(self, method: str | None = None) -> bool:
        """Return whether the cost of a result depends on the arguments' values.

        Parameters
        ----------
        method : str, optional
            The name of one of its methods. None selects the default.

        Returns
        -------
        bool
            False if `estimate_cost` ignores the values.
        """
        return any(map(callable, self._get_cost_factors(method)))

    def estimate_cost(self, method: str | None, values: Mapping[str, Any]) -> float:
        """Estimate the mean seconds for one result, on one core.

        An argument that is not in `values` is taken at the maximum of its domain. A value that is
        missing or out of range is never computed, so it is clipped to the domain.

        Parameters
        ----------
        method : str or None
            The name of one of its methods. None selects the default.
        values : mapping
            The arguments by name: numbers, or arrays that broadcast.

        Returns
        -------
        float
            The mean over the elements.
        """
        import numpy as np

        clipped = {
            name: np.fmin(
                np.fmax(values.get(name, domain.high), domain.low, dtype=float), domain.high
            )
            for name, domain in self.get_domains(method).items()
            if self.has_variable_cost(method) and name not in CONFIDENCE_DOMAINS
        }
        seconds = np.ones(())
        for factor in self._get_cost_factors(method):
            seconds = seconds * (factor(clipped) if callable(factor) else factor)
        return float(seconds.mean()) if seconds.size else 0.0

    def _get_cost_factors(self, method: str | None) -> tuple[Cost, Cost]:
        return self.get_method(method).cost if self.methods else DEFAULT_COST, self.cost_factor


class PointEstimate(NamedTuple):
    """A value that a command reports before its functions' results, such as the net counts.

    Attributes
    ----------
    name : str
        Its key in JSON.
    label : str
        Its words in a report.
    arguments : tuple
        The arguments that it is computed from.
    compute : callable
        Receives those arguments in order, as Decimals that trap nothing, so that 0 / 0 is NaN.
    """

    name: str
    label: str
    arguments: tuple[str, ...]
    compute: Callable[..., Any]


class Command(NamedTuple):
    """A named command line for one element of some of a family's functions.

    Attributes
    ----------
    name : str
        The word after ``countlimits``.
    summary : str
        Its line in the list of commands.
    description : str
        The start of its help.
    functions : tuple
        The functions that it reports. An `upper_limit` is reported with its `lower_limit`. If two
        of them give bounds, the first is the default and a switch selects the second.
    examples : tuple
        The command lines that end its help.
    heading : str
        The first words of its report. By default they come from the first function's summary.
    estimates : tuple
        The values that it reports first.
    takes_exposure : bool
        Whether it has the option --exposure, which divides its bounds to give a rate.
    """

    name: str
    summary: str
    description: str
    functions: tuple[str, ...]
    examples: tuple[str, ...] = ()
    heading: str = ""
    estimates: tuple[PointEstimate, ...] = ()
    takes_exposure: bool = False


class Route(NamedTuple):
    """An HTTP route for a public function that is not among its family's `functions`.

    Attributes
    ----------
    function : Function
        Its parameters and outputs. Its dotted name gives the path.
    call : callable or None
        Receives every parameter by keyword. None selects the public function of that name.
    optional_arguments : tuple
        Further arguments, which are passed only if the request has them.
    """

    function: Function
    call: Callable[..., Any] | None = None
    optional_arguments: tuple[Argument, ...] = ()


class Family(NamedTuple):
    """The functions of one public module.

    Attributes
    ----------
    name : str
        The name of the public module, and the prefix of each function's name.
    title : str
        What it is for, as a menu would list it.
    functions : tuple
        Its public elementwise functions.
    commands : tuple
        Its named commands. Every function also has a command by its own name.
    internal_functions : tuple
        Functions that the public module calls, but that no other interface offers.
    sort_key : int
        Its position in lists of families.
    routes : tuple
        Its further HTTP routes.
    """

    name: str
    title: str
    functions: tuple[Function, ...]
    commands: tuple[Command, ...] = ()
    internal_functions: tuple[Function, ...] = ()
    sort_key: int = 100
    routes: tuple[Route, ...] = ()


def index_by_name(*methods: Method) -> Mapping[str, Method]:
    """Return the methods keyed by name. The first is the default."""
    return {method.name: method for method in methods}


def declare_function(name: str, summary: str, *arguments: Argument, **fields: Any) -> Function:
    """Declare a function whose single output has the function's name."""
    return Function(name, summary, arguments, (name.partition(".")[2],), **fields)


def declare_limit_functions(
    family_name: str,
    quantity: str,
    arguments: tuple[Argument, ...],
    methods: Mapping[str, Method],
    **fields: Any,
) -> tuple[Function, ...]:
    """Declare a family's `upper_limit`, `lower_limit` and `interval` for `quantity`."""
    variants = (
        ("upper_limit", "Upper limit on", ("upper",), 1, None),
        ("lower_limit", "Lower limit on", ("lower",), 1, None),
        ("interval", "Interval for", ("lower", "upper"), 2, 1.0),
    )
    return tuple(
        Function(
            f"{family_name}.{name}",
            f"{summary} {quantity}",
            arguments,
            outputs,
            sides,
            default_sigma,
            methods,
            **fields,
        )
        for name, summary, outputs, sides, default_sigma in variants
    )
