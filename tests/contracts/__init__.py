"""The behaviour that every function of the registry must have, whatever its family.

The checks take their inputs from the declared domains and constraints, so a new family needs no
edit here. If the family has a module in tests/oracle, they also use its cases and error bound.
"""

from countlimits.registry import FUNCTIONS


def check_family(family):
    """Run every check on every function of a registered family. The first failure raises."""
    # Imported here so that the numerical checks can run without pandas, Dask and astropy.
    from . import arguments, numerical

    functions = [FUNCTIONS[function.name] for function in family.functions]
    for module in (numerical, arguments):
        for check, subject in module.list_checks(functions):
            try:
                check(subject)
            except BaseException as error:
                error.add_note(f"The failed check is {check.__name__} for {subject}.")
                raise
