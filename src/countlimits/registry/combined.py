"""The methods of `combined`. Its functions reduce an axis, so they are not elementwise entries."""

from countlimits.registry import references
from countlimits.registry.schema import Method, index_by_name

__all__ = ["COMBINED_METHODS"]

COMBINED_METHODS = index_by_name(
    Method(
        "bayes",
        "flat-prior Bayesian",
        r"The limit leaves \(\alpha\) of the posterior above it, "
        r"with a flat prior on \(\mu \ge 0\).",
        "Heinrich et al. 2004, CDF note 7117",
    ),
    Method(
        "asymptotic-cls",
        "asymptotic CLs",
        r"CLs for the statistic \(\tilde{q}_\mu\) in the limit of many counts, "
        r"with Asimov data from the fit at \(\mu = 0\).",
        references.COWAN,
    ),
)
