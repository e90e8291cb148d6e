"""The registry file of the example family."""

from countlimits.registry import Argument, Command, Constraint, Family, Method, domains
from countlimits.registry.schema import declare_limit_functions, index_by_name

_FACTOR = domains.Domain(1e-6, 1e6, "from 1e-6 to 1e6")

_ARGUMENTS = (
    Argument("gross", domains.COUNT, "counts from the sample", symbol="g", example=120),
    Argument("blank", domains.MEAN, "counts from the blank", symbol="k", example=23),
    Argument("live_time", _FACTOR, "time in which counts were recorded", example=50),
    Argument("real_time", _FACTOR, "elapsed time", example=100),
    Argument("efficiency", _FACTOR, "counts for each decay", 1.0, keyword_only=True),
    Argument("mass", _FACTOR, "mass of the sample", 1.0, keyword_only=True),
)
_CONSTRAINT = Constraint(
    ("live_time", "real_time"), lambda live, real: live > real, "at most real_time"
)
_METHODS = index_by_name(
    Method(
        "normal",
        "normal-approximation",
        r"The limits are \(g - k \pm S \sqrt{g + k + 1}\), scaled.",
        "An example",
        cost=lambda values: 1e-7 + 1e-12 * values["gross"],
        implementation="countlimits._assay:compute_limits",
    )
)
_FUNCTIONS = declare_limit_functions(
    "assay",
    "the activity",
    _ARGUMENTS,
    _METHODS,
    options={"variance": ("paired", "known")},
    constraints=(_CONSTRAINT,),
    parameter_symbol="A",
)
_COMMAND = Command(
    "activity",
    "limits on a sample's activity",
    "Limits on the activity of a sample, from its counts and those of a blank.",
    ("assay.interval", "assay.upper_limit"),
    ("countlimits activity 120 23 50 100",),
)

FAMILY = Family("assay", "The activity of a sample", _FUNCTIONS, (_COMMAND,))
