"""The generated text around a table: its title, its caption and its notes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from countlimits._core.confidence import Confidence
from countlimits.registry import Method
from countlimits.rendering import (
    Text,
    add_period,
    join_text,
    parse_markup,
    round_for_display,
    to_plain_text,
    typeset_powers_of_ten,
)
from countlimits.tables.layout.labels import Labels, capitalize_text, format_name
from countlimits.tables.layout.settings import Layout
from countlimits.tables.spec import ComputedColumn, DerivedColumn, Spec

__all__ = ["Captions", "parse_spec_text"]

_SIDEDNESS = {1: "one-sided", 2: "two-sided"}
_ENDS = ("lower", "upper")
_SENTENCE_BREAK = re.compile(r"(?<=\.) +(?=[A-Z])")
_ERROR_SENTENCE = re.compile(r"With .*\berrors?\b")


class Captions:
    """The generated text of one table. It describes only the columns that `layout` prints."""

    def __init__(self, spec: Spec, layout: Layout) -> None:
        self._spec = spec
        self._layout = layout
        self._labels = Labels(spec, layout)
        names = set(layout.values)
        for column in reversed(list(spec.values.values())):
            if isinstance(column, DerivedColumn) and column.name in names:
                names.update(column.operands)
        self._columns = [column for column in spec.computed_columns if column.name in names]
        self._variants = [variant for column in self._columns for variant in column.variants]
        self._methods = list({v.method.name: v.method for v in self._variants if v.method}.values())

    @property
    def title(self) -> Text:
        """The spec's title, or else what the printed columns compute."""
        if self._spec.title:
            return parse_spec_text(self._spec.title)
        title = replace(self._spec, values={c.name: c for c in self._columns}).display_title
        return re.sub(r"\b(limit|[Ii]nterval)(?= on | for )", r"\1s", title)

    def build_description(self) -> Text:
        """Build the text that follows the title: the method, the sidedness and the definition."""
        own_caption = add_period(parse_spec_text(self._spec.caption))
        definition = self._layout.definition
        if not (own_caption or definition) and len(self._methods) == 1:
            definition = self._define_methods()
        conditions = self._state_conditions() if self._layout.conditions else ""
        if own_caption:  # Its definition may continue it.
            return join_text(" ", [own_caption, definition, conditions])
        return join_text(" ", [conditions, definition])

    def build_caption(self) -> Text:
        """Build the caption, unless the author has given one."""
        title = add_period(self.title)
        return self._layout.caption or join_text(" ", [title, self.build_description()])

    def build_notes(self, cell_notes: Iterable[Text] = (), *, describe: bool = False) -> list[Text]:
        """Build the notes. They include the description if the caption does not."""
        notes = [*self._layout.notes]
        if describe or self._layout.caption:
            notes.append(self.build_description())
        notes += [*cell_notes, *self._state_fixed_arguments()]
        if len(self._methods) > 1 and not (self._spec.caption or self._layout.definition):
            notes.append(self._define_methods())
        references = dict.fromkeys(
            reference for method in self._methods for reference in method.reference.split("; ")
        )
        if source := self._spec.source or "; ".join(references):
            notes.append(join_text(" ", ["Source:", add_period(parse_spec_text(source))]))
        return [note for note in notes if note]

    def describe_column(self, name: str) -> str:
        """Describe an axis or a value column in one line, for a machine-readable table."""
        column = self._spec.values.get(name)
        if isinstance(column, DerivedColumn):
            return f"{format_name(column.operation)} of {' to '.join(column.operands)}"
        if isinstance(column, ComputedColumn):
            end = f", {column.output} end" if len(column.function.outputs) > 1 else ""
            method = f" ({column.method.title})" if column.method else ""
            return column.function.summary + end + method
        return self._labels.get_description(name)

    def _state_conditions(self) -> Text:
        """State the sidedness, confidence and method, once for each set of columns that agree."""
        headers_by_statement: dict[str, list[Text]] = {}
        for column in self._columns:
            statement = _state_column_conditions(column, self._get_fixed_confidence(column))
            headers = headers_by_statement.setdefault(statement, [])
            headers.append(self._labels.get_header(column.name))
        sentences = [
            capitalize_text(statement)
            if len(headers_by_statement) == 1
            else join_text(": ", [join_text(" and ", headers), statement])
            for statement, headers in headers_by_statement.items()
            if statement
        ]
        return typeset_powers_of_ten(join_text(" ", map(add_period, sentences))) or ""

    def _get_fixed_confidence(self, column: ComputedColumn) -> Confidence | None:
        """Return a column's confidence, if it is the same in every cell."""
        kind = column.confidence_kind
        if kind is None:
            return None
        value = column.arguments[kind]
        if isinstance(value, str):
            axis = self._spec.axes[value]
            if axis.size > 1:
                return None
            if axis.sigma_points:
                return Confidence("sigma", axis.sigma_points[0])
            value = float(axis.get_values()[0])
        return Confidence(kind, round_for_display([value])[0])

    def _define_methods(self) -> Text:
        """Quote the registry's definitions, and say what their symbols stand for."""
        definitions = [*map(self._adapt_definition, self._methods)]
        if len(definitions) > 1:
            definitions = [
                f"{capitalize_text(method.title)}: {definition}"
                for method, definition in zip(self._methods, definitions, strict=True)
                if definition
            ]
        text = " ".join(definitions)
        if r"\alpha" in text:
            text += r" The confidence level is \(1 - \alpha\)."
        if re.search(r"\bS\b", text):
            text += r" \(S\) is the confidence in Gaussian standard deviations."
        return parse_markup(text)

    def _adapt_definition(self, method: Method) -> str:
        """Adapt a definition, which is of one-sided limits at both ends, to the printed columns."""
        variants = [variant for variant in self._variants if variant.method == method]
        ends = {end for end in _ENDS if any(end in variant.output for variant in variants)}
        has_errors = any(map(_has_error_arguments, variants))
        all_sentences = _SENTENCE_BREAK.split(method.definition)
        if has_errors and not any(map(_ERROR_SENTENCE.match, all_sentences)):
            return ""  # Its formula would be that of a known background.
        sentences = []
        for sentence in all_sentences:
            mentioned = {end for end in _ENDS if end in sentence.lower()}
            is_about_absent_end = ends and mentioned - ends
            is_about_absent_error = not has_errors and _ERROR_SENTENCE.match(sentence)
            if not (is_about_absent_end or is_about_absent_error):
                sentences.append(sentence)
        text = " ".join(sentences)
        sides = {variant.sides for variant in variants}
        if method.two_sided or 2 not in sides or r"\alpha" not in text:
            return text
        if sides == {2}:
            return text.replace(r"\alpha", r"\alpha/2")
        return text + r" For a two-sided interval, \(\alpha/2\) takes the place of \(\alpha\)."

    def _state_fixed_arguments(self) -> list[Text]:
        """State the axes of one point, and the arguments and options that each column fixes."""
        spec, layout = self._spec, self._layout
        stated = {*layout.panels, *layout.sections, *layout.rows, *layout.columns}
        if layout.conditions:
            stated |= {name for name, axis in spec.axes.items() if axis.categories}
            stated.add(spec.confidence_axis or "")
        fixed_axes = [
            self._labels.build_point_labels(name, axis.get_values().tolist())[0].named
            for name, axis in spec.axes.items()
            if name not in stated
        ]
        columns = self._columns if layout.conditions else []
        by_column = {column.name: self._list_fixed_arguments(column) for column in columns}
        items = dict.fromkeys(item for fixed in by_column.values() for item in fixed)
        shared = [item for item in items if all(item in fixed for fixed in by_column.values())]
        sentences = [join_text(", ", [*shared, *fixed_axes])]
        for name, fixed in by_column.items():
            if own := join_text(", ", [item for item in fixed if item not in shared]):
                sentences.append(join_text(": ", [self._labels.get_header(name), own]))
        return [add_period(capitalize_text(sentence)) for sentence in sentences if sentence]

    def _list_fixed_arguments(self, column: ComputedColumn) -> list[Text]:
        fixed: list[Text] = [
            self._labels.build_number_label(name, value).named
            for name, value in column.arguments.items()
            if name != column.confidence_kind and not isinstance(value, str)
        ]
        options = dict(column.options)
        if _has_error_arguments(column):  # The model matters then, even if it is the default.
            options = {
                name: choices[0] for name, choices in column.function.options.items()
            } | options
        for name, value in options.items():
            if isinstance(value, str):
                fixed.append(f"{value} {name.replace('_', ' ')}")
            elif name == "log" and value:
                fixed.append("natural logarithm")
        return fixed


def parse_spec_text(text: str) -> Text:
    r"""Parse a spec's title, caption or source. Unless its ``\(...\)`` are valid, it is text."""
    parsed = parse_markup(text.strip())
    try:
        to_plain_text(parsed)
    except ValueError:  # A stored table may have any text here, and must still print.
        return text.strip()
    return parsed


def _state_column_conditions(column: ComputedColumn, confidence: Confidence | None) -> str:
    """Return a clause such as "each limit is one-sided, at 90% confidence, by the CLs method"."""
    variants_by_sides: dict[int, list[ComputedColumn]] = {}
    for variant in column.variants:
        sides = variant.sides or variant.options.get("sides", 0)
        variants_by_sides.setdefault(sides, []).append(variant)
    is_limit = any(end in column.output for end in _ENDS)
    clauses = []
    for sides, variants in variants_by_sides.items():
        phrases = []
        if sides:
            subject = "the confidence" if column.confidence_kind else "each value"
            if is_limit:
                subject = "each limit" if sides == 1 else "each interval"
            phrases.append(f"{subject} is {_SIDEDNESS[sides]}")
        if confidence:
            level = confidence.describe(sides).removesuffix(_SIDEDNESS[sides]).strip()
            is_bare = level.startswith("α") or not is_limit
            phrases.append(f"at {level}" if is_bare else f"at {level} confidence")
        if titles := [variant.method.title for variant in variants if variant.method]:
            noun, names = "methods" if len(titles) > 1 else "method", _join_words(titles)
            phrases.append(f"by the {names} {noun}" if phrases else f"{names} {noun}")
        clauses.append(", ".join(phrases))
    return "; ".join(clauses)


def _has_error_arguments(column: ComputedColumn) -> bool:
    return any(name.endswith("_error") for name in column.arguments)


def _join_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
