"""Check the inputs against their domains and constraints, and report the first invalid cell."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from countlimits._core.validation import validate_constraints
from countlimits.catalogue.procedure import Procedure, Step, get_input_name
from countlimits.catalogue.read import Source
from countlimits.catalogue.resolve.model import Input, Resolved
from countlimits.registry import Constraint
from countlimits.registry.domains import Domain

__all__ = ["POSITIVE", "validate_domain", "validate_inputs"]

POSITIVE = Domain(1e-100, 1e100, "positive, from 1e-100 to 1e100")
"""The domain of a scale factor."""

_PERCENT_HINT = "For 90% give 0.9."
_DOMAINS = {
    "exposure": POSITIVE,
    "correction": POSITIVE,
    "efficiency": POSITIVE,
    "flux_factor": POSITIVE,
    "expected_counts": Domain(1e-100, 1e12, "positive, from 1e-100 to 1e12"),
    "psf_fraction": Domain(1e-100, 1, "above 0 and at most 1", hint=_PERCENT_HINT),
    "off_psf_fraction": Domain(0, 1, "from 0 to 1", hint=_PERCENT_HINT),
}
"""The domains of the inputs that are applied here, and not by a registry function."""

_POSITIVE_NET_FRACTION = Constraint(
    ("off_psf_fraction", "ratio", "psf_fraction"),
    lambda off_fraction, ratio, on_fraction: ratio * off_fraction >= on_fraction,
    "less than psf_fraction / ratio",
    "Otherwise subtracting the background removes all of the source's counts.",
)


def validate_inputs(resolved: Resolved, procedure: Procedure) -> None:
    """Raise ValueError for the first value that a step of the procedure does not accept."""
    source, inputs = resolved.source, resolved.inputs
    steps = [step for step in procedure if step]
    domains = [*_DOMAINS.items()]
    for step in steps:
        step_domains = step.function.get_domains(step.method).items()
        domains += [(get_input_name(name), domain) for name, domain in step_domains]
    for option, domain in dict.fromkeys(domains):
        if option in inputs:
            from_areas = option == "ratio" and "source_area" in inputs
            label = "source_area / background_area" if from_areas else option
            validate_domain(source, label, inputs[option], domain)
    for step in reversed(steps):
        advice = " Select it with detect_method=NAME." if step is procedure.detect else ""
        _validate_step_constraints(resolved, step, advice)
    if "off_psf_fraction" in inputs:
        with_default = {"psf_fraction": Input(np.array(1.0)), **inputs}
        operands = [with_default[name] for name in _POSITIVE_NET_FRACTION.arguments]
        _validate_constraint(source, _POSITIVE_NET_FRACTION, operands)


def validate_domain(source: Source, option: str, item: Input, domain: Domain) -> None:
    """Raise ValueError, with the row and column, for the first value outside the domain."""
    invalid = np.asarray(domain.excludes(item.values))
    if not invalid.any():
        return
    value = float(np.asarray(item.values)[invalid][0])
    if item.column_index is None:
        raise domain.make_error(option, value)
    requirement = f"{option} must be {domain.requirement}. {domain.get_hint(value)}"
    raise _make_cell_error(source, item.column_index, invalid, requirement)


def _validate_step_constraints(resolved: Resolved, step: Step, method_advice: str) -> None:
    operands = {
        argument.name: resolved.inputs.get(
            get_input_name(argument.name), Input(np.array(argument.default, float))
        )
        for argument in step.function.arguments
    }
    for constraint in step.function.get_constraints(step.method, step.text_options):
        option_names = tuple(map(get_input_name, constraint.arguments))
        if option_names[0] not in resolved.inputs:
            continue  # An argument's default satisfies its constraints.
        hint = constraint.hint
        if constraint not in step.function.constraints:  # It is the method's own.
            hint += method_advice
        _validate_constraint(
            resolved.source,
            constraint._replace(arguments=option_names, hint=hint),
            [operands[name] for name in constraint.arguments],
        )


def _validate_constraint(source: Source, constraint: Constraint, operands: Sequence[Input]) -> None:
    invalid = np.asarray(constraint.is_violated(*(item.values for item in operands)))
    if not invalid.any():
        return
    requirement = f"{constraint.arguments[0]} must be {constraint.requirement}. {constraint.hint}"
    for item in operands:
        if item.column_index is not None:
            raise _make_cell_error(source, item.column_index, invalid, requirement)
    values = (item.values for item in operands)
    validate_constraints([constraint], dict(zip(constraint.arguments, values, strict=True)))


def _make_cell_error(
    source: Source, column_index: int, invalid: NDArray[np.bool_], requirement: str
) -> ValueError:
    reason = f"is not allowed, since {requirement}".rstrip()
    return source.make_cell_error(column_index, np.flatnonzero(invalid), reason)
