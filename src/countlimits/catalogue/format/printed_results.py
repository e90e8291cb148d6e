"""The result columns of a printed table, and the notes that explain their marks."""

from collections.abc import Sequence
from itertools import starmap
from math import floor, inf, isnan, log10

import numpy as np

from countlimits.catalogue.compute import Analysis, Quantity
from countlimits.catalogue.format.columns import ResultColumn
from countlimits.rendering import (
    DASH,
    Cell,
    Column,
    Limit,
    Math,
    Measurement,
    Number,
    Numbers,
    Text,
    join_text,
)

__all__ = ["format_result"]

_EMPTY_NOTE = "A dash in place of a limit is an empty interval: the method allows no source at all."
_NO_COUNTS_NOTE = "A dash in place of a significance means that there are no counts."
_INFINITE_NOTE = "A significance is infinite where the background is 0."

_BOUND_DIGITS = 3
_SEARCH_DECIMALS = 1
_PROBABILITY_DIGITS = 2
_PROBABILITY_HEADERS = {"clb": Math(r"\mathrm{CL}_\mathrm{b}"), "p_value": Math("p(s=0)")}
_PROBABILITY_NOTES = {
    "clb": " is the probability of at most the observed counts if there is no signal.",
    "p_value": " is the p-value.",
}
_SYMBOLS = {
    "Net counts": "S",
    "Signal": "S",
    "Cross section": r"\sigma",
    "Visible cross section": r"\langle\epsilon\sigma\rangle",
}
"""The symbols that head the limits of a search table, by the title of their quantity."""


def format_result(
    analysis: Analysis, column: ResultColumn, decimals: int | None
) -> tuple[Column, list[Text]]:
    """Return a result's printed column, and its notes."""
    name, values = analysis.options.prefix + column.name, analysis.results[column.name]
    if column.quantity:
        cells, notes = _format_quantity(analysis, column, column.quantity, decimals)
        if any(cell is DASH for cell in cells):
            notes.append(_EMPTY_NOTE)
        header = _get_quantity_header(analysis, column, column.quantity)
        if column.quantity.unit == "count":
            return Column(header, cells, name=name), notes
        # Without a unit, decimals refer to the number itself and not to a multiple of it.
        power = 0 if decimals is not None and not column.quantity.unit else None
        return Column(header, cells, column.quantity.unit, power, name=name), notes
    if column.name == "significance":
        return _format_significance(analysis, name, 1 if decimals is None else decimals)
    if column.name == "detected":
        answers = [None if isnan(value) else "yes" if value else "no" for value in values.tolist()]
        header = "Significant" if "expected_counts" in analysis.inputs else "Detected"
        return Column(header, answers, name=name), []
    numbers = Numbers(values.tolist(), decimals, _PROBABILITY_DIGITS)
    header = _PROBABILITY_HEADERS[column.name]
    return Column(header, numbers, name=name), [(header, _PROBABILITY_NOTES[column.name])]


def _get_quantity_header(analysis: Analysis, column: ResultColumn, quantity: Quantity) -> Text:
    if column.role == "value":
        return quantity.title
    if column.role in ("lower", "upper"):
        return f"{quantity.title}, {column.role} end"
    if not analysis.options.limit_bands:
        return f"{quantity.title}, upper limit"
    kind = "obs" if column.band_sigma is None else "exp"
    band = (" ", Math(rf"({column.band_sigma:+}\sigma)")) if column.band_sigma else ()
    if (symbol := _SYMBOLS.get(quantity.title)) is None:
        return (f"{quantity.title} limit ({kind})", *band)
    confidence = analysis.procedure.limit.confidence
    superscript = rf"{confidence.value:g}\sigma"
    if confidence.kind != "sigma":
        superscript = f"{100 * confidence.convert_to('level', 1):.6g}"
    return (Math(rf"{symbol}^{{{superscript}}}_\mathrm{{{kind}}}"), *band)


def _format_quantity(
    analysis: Analysis, column: ResultColumn, quantity: Quantity, decimals: int | None
) -> tuple[Sequence[Cell], list[Text]]:
    values = analysis.results[column.name].tolist()
    lowers, uppers, limits = (analysis.results[n].tolist() for n in quantity.columns[1:])

    def format_estimate(
        shows_interval: bool, value: float, lower: float, upper: float, limit: float
    ) -> Cell:
        if isnan(value):
            return None
        if not shows_interval:
            return format_limit(limit)
        return DASH if upper < 0 else Measurement(value, lower, upper, decimals=decimals)

    def format_limit(limit: float) -> Cell:
        return None if isnan(limit) else DASH if limit < 0 else Limit(limit, decimals=decimals)

    if column.role == "value":
        rows = zip(analysis.shows_interval.tolist(), values, lowers, uppers, limits, strict=True)
        notes: list[Text] = []
        if analysis.has_detections:
            notes = ["Rows that are not detections show upper limits, rounded up."]
        elif analysis.options.limit is not None and (analysis.inputs["n_obs"].values == 0).any():
            notes = ["Rows with no counts show upper limits, rounded up."]
        return list(starmap(format_estimate, rows)), notes
    if column.role in ("lower", "upper"):
        is_upper = column.role == "upper"
        pairs = zip(lowers, uppers, strict=True)
        return [_format_interval_end(*pair, is_upper, decimals) for pair in pairs], []
    if not analysis.options.limit_bands:
        return list(map(format_limit, limits)), []
    return _format_search_limits(analysis, column, quantity, decimals)


def _format_search_limits(
    analysis: Analysis, column: ResultColumn, quantity: Quantity, decimals: int | None
) -> tuple[Sequence[Cell], list[Text]]:
    """In a search table every cell is a limit, so none has a "<"."""
    in_counts = quantity.unit == "count"
    if decimals is None and in_counts:
        decimals = _SEARCH_DECIMALS
    values = analysis.results[column.name]
    subject = "the signal" if quantity.name == "net" else f"the {quantity.title.lower()}"
    cells: list[Cell]
    if ends := column.get_interval():
        band = np.array([values, *(analysis.results[end.name] for end in ends)])
        definition = "the median limit if there is no signal, with its ±1σ band"
        if in_counts and decimals is not None:  # Equal limits must print alike, observed or not.
            band = np.ceil(band * 10.0**decimals) / 10.0**decimals
            definition += ", rounded up"
        cells = [
            DASH if median < 0 else Measurement(median, lower, upper, decimals=decimals)
            for median, lower, upper in band.T.tolist()
        ]
    else:
        cells = [
            DASH if v < 0 else Number(v, decimals, _BOUND_DIGITS, "up") for v in values.tolist()
        ]
        definition = f"the observed upper limit on {subject}, rounded up"
        if column.band_sigma is not None:
            definition = f"the {column.band_sigma:+}σ quantile of the limit if there is no signal"
    header = _get_quantity_header(analysis, column, quantity)
    return cells, [join_text("", [header, f" is {definition}."])]


def _format_interval_end(lower: float, upper: float, is_upper: bool, decimals: int | None) -> Cell:
    """Round an end outward, with enough digits to show the length of the interval."""
    if upper < 0:
        return DASH
    extra_digits = floor(log10(upper / (upper - lower))) if lower < upper < inf else 0
    digits = _BOUND_DIGITS + extra_digits
    return (
        Number(upper, decimals, digits, "up")
        if is_upper
        else Number(lower, decimals, digits, "down")
    )


def _format_significance(analysis: Analysis, name: str, decimals: int) -> tuple[Column, list[Text]]:
    """Round so that 2.96σ never reads as 3.0σ in a row that is below a threshold of 3σ."""
    values = analysis.results["significance"]
    cells: Sequence[Cell]
    notes: list[Text]
    if "expected_counts" in analysis.inputs:
        cells = [Number(v, decimals, direction="up" if v < 0 else "down") for v in values.tolist()]
        notes = ["Significances are rounded toward 0."]
    else:
        cells = Numbers(values.tolist(), decimals, direction="down")
        notes = ["Significances are rounded down."]
    if np.isneginf(values).any():
        notes.append(_NO_COUNTS_NOTE)
    if np.isposinf(values).any():
        notes.append(_INFINITE_NOTE)
    if analysis.options.limit_bands:
        notes[0] = (Math("Z"), " is the significance, rounded down.")
        return Column(Math("Z"), cells, name=name), notes
    return Column("Significance", cells, "σ", name=name), notes
