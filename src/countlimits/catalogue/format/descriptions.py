"""The generated text: the summary, the caption, the notes and the columns' descriptions."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from countlimits.catalogue.compute import BAND_ROLES, Analysis, Quantity
from countlimits.catalogue.format.columns import ResultColumn, list_results
from countlimits.catalogue.procedure import Step
from countlimits.registry import FUNCTIONS

__all__ = [
    "Contents",
    "StepName",
    "describe_result",
    "describe_step",
    "get_contents",
    "make_caption",
    "make_notes",
    "make_summary",
]

type StepName = Literal["detect", "errors", "limit"]

_CONSTANT_PHRASES = {
    "background": "{} counts for every row",
    "background_error": "an error of {} counts",
    "n_off": "{} off counts",
    "ratio": "an on/off ratio of {}",
}
_ERROR_SUBJECTS = {"background_error": "the background", "efficiency_error": "the efficiency"}
_PLURAL_TITLES = {
    "Signal": "signal",
    "Net counts": "net counts",
    "Corrected counts": "corrected counts",
    "Flux": "fluxes",
}


class Contents(NamedTuple):
    """The kinds of result that an output holds. Its text describes only those."""

    quantities: Sequence[Quantity]
    has_significance: bool
    has_intervals: bool
    has_limits: bool
    has_bands: bool
    has_p_value: bool


def get_contents(
    analysis: Analysis, columns: Sequence[int | ResultColumn] | None = None, printed: bool = False
) -> Contents:
    """Return what these columns hold, or what all results do.

    A `printed` value comes with its error bar, or is replaced by its upper limit.
    """
    results = [item for item in columns or list_results(analysis) if isinstance(item, ResultColumn)]
    names, roles = {item.name for item in results}, {item.role for item in results}
    has_values = printed and "value" in roles
    is_mixed = has_values and not analysis.shows_interval.all()
    return Contents(
        [*dict.fromkeys(item.quantity for item in results if item.quantity)],
        bool(names & {"significance", "detected"}) or (has_values and analysis.has_detections),
        has_values or bool(roles & {"lower", "upper"}),
        "upper_limit" in roles
        or (has_values and analysis.has_detections)
        or (is_mixed and analysis.options.limit is not None),
        bool(roles & BAND_ROLES.keys()),
        "p_value" in names,
    )


def make_summary(analysis: Analysis) -> str:
    """Return the numbers of rows, of detections and of missing results."""
    tally = analysis.tally
    other_count = tally.row_count - tally.detected_count - tally.missing_count
    counts = {}
    if analysis.has_detections:
        counts = {"detected": tally.detected_count, "not detected": other_count}
    elif "expected_counts" in analysis.inputs:
        counts = {"significant": tally.detected_count, "not significant": other_count}
    counts["without a result"] = tally.missing_count
    details = ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    total = "1 row" if tally.row_count == 1 else f"{tally.row_count:,} rows"
    return f"{total}: {details}" if details else total


def _get_method_title(analysis: Analysis, step: Step) -> tuple[str, str]:
    """Return the method's title and its reference."""
    method = step.function.get_method(step.method)
    if method.name == "exact" and "background_error" in analysis.inputs:
        return "exact binomial", method.reference
    is_exact = analysis.is_background_free and "efficiency_error" not in analysis.inputs
    if is_exact and method.name in ("cls", "classical"):  # They coincide without a background.
        reference = FUNCTIONS["poisson.interval"].get_method("classical").reference
        return "exact (Garwood)", reference.partition(";")[0]
    return method.title, method.reference


def _cite_method(analysis: Analysis, step: Step) -> str:
    title, reference = _get_method_title(analysis, step)
    return f"the {title} method ({reference})"


def describe_step(analysis: Analysis, name: StepName) -> str:
    """Return a step's confidence and sides and, for error bars and limits, its method."""
    step: Step | None = getattr(analysis.procedure, name)
    if step is None or (name == "detect" and not analysis.has_detections):
        return ""
    if name == "detect":
        return step.describe_confidence()
    return f"{step.describe_confidence()}, {_get_method_title(analysis, step)[0]}"


def describe_result(analysis: Analysis, column: ResultColumn) -> str:
    """Return the description that a data format stores with a result column."""
    detect = analysis.procedure.detect
    if column.quantity is None and detect:
        significance = "One-sided significance"
        if detect.sides == 2:
            significance = "Signed significance against a ratio of 1"
        return {
            "significance": f"{significance}, in standard deviations",
            "detected": f"Whether the significance reaches {detect.describe_confidence()}",
            "clb": "CLb: probability of at most the observed counts without a signal",
            "p_value": "Probability of at least the observed counts without a signal",
        }[column.name]
    title = column.quantity.title if column.quantity else ""
    if column.role in ("lower", "upper"):
        return f"{title}, {column.role} end of the error bar, {describe_step(analysis, 'errors')}"
    if column.role == "upper_limit":
        return f"{title}, upper limit, {describe_step(analysis, 'limit')}"
    if column.band_sigma is not None:
        quantile = f"{column.band_sigma:+}σ" if column.band_sigma else "median"
        limit = describe_step(analysis, "limit")
        return f"{title}, upper limit expected without a signal ({quantile}), {limit}"
    return title


def _join_phrases(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def _make_title(analysis: Analysis, contents: Contents) -> str:
    """Return a short caption, which names the quantities."""
    nouns = []
    for quantity in contents.quantities:
        noun, separator, qualifier = quantity.title.lower().partition(" per ")
        nouns.append(_PLURAL_TITLES.get(quantity.title, f"{noun}s{separator}{qualifier}"))
    if analysis.options.limit_bands:
        nouns = ["signal" if q.name == "net" else q.title.lower() for q in contents.quantities]
    if "expected_counts" in analysis.inputs:
        nouns = [n + " of observed to expected counts" if n == "ratios" else n for n in nouns]
    if contents.has_bands or (contents.has_limits and not contents.has_intervals):
        kind = "Observed and expected upper" if contents.has_bands else "Upper"
        if not contents.has_limits:
            kind = "Expected upper"
        return f"{kind} limits on the {_join_phrases(nouns)}"
    title = _join_phrases(nouns or ["significances"])
    return title[0].upper() + title[1:]


def make_caption(analysis: Analysis, contents: Contents) -> str:
    """Return a title, which a list of tables shows, and then each confidence and method."""
    title = _make_title(analysis, contents)
    steps = {}
    if contents.has_intervals:
        steps["error bars"] = analysis.procedure.errors
    if contents.has_limits or contents.has_bands:
        steps["limits"] = analysis.procedure.limit
    methods = [f"by the {_get_method_title(analysis, step)[0]} method" for step in steps.values()]
    clauses = [f"{subject} are {step.describe_confidence()}" for subject, step in steps.items()]
    if not steps:
        return title
    if len(set(methods)) == 1:
        sentence = f"{' and '.join(clauses)}, {methods[0]}"
    else:
        sentence = ", and ".join(map(" ".join, zip(clauses, methods, strict=True)))
    return f"{title}. {sentence[0].upper()}{sentence[1:]}."


def make_notes(analysis: Analysis, contents: Contents | None = None) -> tuple[str, ...]:
    """Return sentences that state each confidence, method, assumption and conversion."""
    contents = contents or get_contents(analysis)
    detect, errors, limit = analysis.procedure
    notes = _describe_background(analysis, contents)
    if detect and (contents.has_significance or contents.has_p_value):
        notes.append(_describe_detection(analysis, detect, contents))
    if contents.has_intervals:
        method = _cite_method(analysis, errors)
        notes.append(f"Error bars are {errors.describe_confidence()}, by {method}.")
    if contents.has_limits or contents.has_bands:
        confidence = limit.describe_confidence()
        if limit.sides == 2:
            confidence = f"the upper ends of {confidence} intervals"
        is_repeated = contents.has_intervals and errors.method == limit.method
        method = "the same method" if is_repeated else _cite_method(analysis, limit)
        notes.append(f"Upper limits are {confidence}, by {method}.")
    notes += _describe_uncertainties(analysis)
    notes += analysis.tally.notes
    return (*notes, *_describe_conversions(analysis, contents))


def _describe_background(analysis: Analysis, contents: Contents) -> list[str]:
    inputs = analysis.inputs
    if analysis.is_background_free:
        return ["There is no background."] if analysis.quantities[0] in contents.quantities else []
    if "trials" in inputs:
        return []
    constants = " and ".join(
        phrase.format(f"{inputs[option].constant:.12g}")
        for option, phrase in _CONSTANT_PHRASES.items()
        if option in inputs and inputs[option].constant is not None
    )
    constants = constants and f", with {constants}".replace(" 1 counts", " 1 count")
    if "n_off" in inputs:
        return [f"The background is measured{constants}, and its uncertainty is included."]
    if "background_error" in inputs:
        return [f"The background is an estimate{constants}."] if constants else []
    return [f"The background is taken as known{constants}."]


def _describe_detection(analysis: Analysis, step: Step, contents: Contents) -> str:
    confidence = step.describe_confidence()
    if "expected_counts" in analysis.inputs:
        return (
            "The significance is that of the Poisson tail beyond the observed counts at a ratio of "
            f"1, and is negative for a deficit. The threshold is {confidence}."
        )
    is_uncertain = "n_off" in analysis.inputs or "background_error" in analysis.inputs
    if is_uncertain or step.method == "profile":
        test = f"by {_cite_method(analysis, step)}"
    else:
        test = "from the Poisson probability of at least the observed counts"
    if contents.has_p_value and not contents.has_intervals:
        return f"The p-value and its significance are one-sided, {test}."
    return f"A detection has a significance of at least {confidence}, {test}."


def _describe_uncertainties(analysis: Analysis) -> list[str]:
    inputs, step = analysis.inputs, analysis.procedure.limit
    subjects = [subject for option, subject in _ERROR_SUBJECTS.items() if option in inputs]
    if not subjects:
        return []
    if (error := inputs.get("efficiency_error")) and error.constant is not None:
        subjects[-1] += f" (±{error.constant:.12g})"
    model = step.text_options.get("error_model", step.function.options["error_model"][0])
    return [f"The uncertainty of {' and of '.join(subjects)} is included, with the {model} model."]


def _describe_conversions(analysis: Analysis, contents: Contents) -> list[str]:
    """Define the quantities in `contents`, and the earlier ones from which they are derived."""
    count = 1 + max(map(analysis.quantities.index, contents.quantities), default=-1)
    quantities = analysis.quantities[:count]
    notes = [quantity.note for quantity in quantities if quantity.note]
    if len(quantities) > 1:
        subject = "These conversions"
        if quantities[-1].name == "ratio":
            subject = "The expected counts"
        elif "efficiency_error" in analysis.inputs:
            subject = "Factors other than the efficiency"
        notes.append(f"{subject} are taken as exact.")
    return notes
