"""The author's options for a table: its text, its rounding and its style."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any, Self, TypedDict

from countlimits._core.choices import validate_choice
from countlimits.rendering.cells import ErrorFormat
from countlimits.rendering.markup import Math, RawLatex, Text, parse_markup
from countlimits.rendering.styles import STYLES

__all__ = ["ERROR_FORMATS", "MAX_DECIMALS", "RenderKeywords", "RenderOptions"]

ERROR_FORMATS = ("offsets", "interval")
MAX_DECIMALS = 20


class RenderKeywords(TypedDict, total=False):
    """The fields of `RenderOptions`, to annotate ``**options: Unpack[RenderKeywords]``."""

    caption: Text | None
    label: str
    notes: Text | Sequence[Text]
    headers: Mapping[str, Text] | None
    decimals: int | Mapping[str, int] | None
    error_format: ErrorFormat | None
    raw_latex: bool
    style: str
    standalone: bool
    template: str | PathLike[str] | None


@dataclass(frozen=True, kw_only=True)
class RenderOptions:
    r"""The author's options for a table.

    In a string among `caption`, `notes` and `headers`, ``\(...\)`` encloses mathematics.

    Parameters
    ----------
    caption : Text, optional
        Replaces the generated caption.
    label : str, optional
        The name for ``\ref``. Without "tab:", it is the TABLE of ``\countlimit``.
    notes : Text or sequence of Text, optional
        Sentences that precede the generated notes.
    headers : mapping of str to Text, optional
        The header of any column, keyed by its name.
    decimals : int or mapping of str to int, optional
        The decimal places of all results, or of the named columns.
    error_format : {"offsets", "interval"}, optional
        Whether values with errors print as 200 +117 −82 or as 200 (118–317).
    raw_latex : bool, default False
        Whether the strings among `caption`, `notes` and `headers` are LaTeX, as for ``\citep``.
    style : {"booktabs", "aastex", "mnras", "aa", "revtex"}, default "booktabs"
        The journal whose LaTeX conventions to follow.
    standalone : bool, default False
        Whether to write a whole document, and not a fragment to include in one.
    template : path, optional
        A Jinja2 file that replaces the built-in one, for LaTeX, Typst or HTML.

    Raises
    ------
    ValueError
        If `style`, `error_format` or `decimals` is invalid.
    TypeError
        If a text or `label` has another type.
    """

    caption: Text | None = None
    label: str = ""
    notes: Text | Sequence[Text] = ()
    headers: Mapping[str, Text] | None = field(default=None, hash=False)
    decimals: int | Mapping[str, int] | None = field(default=None, hash=False)
    error_format: ErrorFormat | None = None
    raw_latex: bool = False
    style: str = "booktabs"
    standalone: bool = False
    template: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        validate_choice("style", self.style, STYLES)
        if self.error_format is not None:
            validate_choice("error_format", self.error_format, ERROR_FORMATS)
        if not isinstance(self.label, str):
            raise TypeError(f"label must be a string, not {self.label!r}.")
        if not isinstance(self.headers, Mapping | None):
            raise TypeError(f"headers must map column names to texts, not {self.headers!r}.")
        if isinstance(self.decimals, Mapping):
            for name, count in self.decimals.items():
                _validate_decimals(count, f"{name!r} has")
        elif self.decimals is not None:
            _validate_decimals(self.decimals, "it is")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Create the options from a user's keyword arguments.

        Parameters
        ----------
        keywords : mapping
            Values keyed by the names of fields.

        Returns
        -------
        RenderOptions
            The options.

        Raises
        ------
        ValueError
            If a keyword is unknown. The message suggests the nearest field.
        """
        names = [option.name for option in fields(cls)]
        for keyword in keywords:
            validate_choice("option", keyword, names)
        return cls(**keywords)

    def parse_text(self, text: Text) -> Text:
        r"""Parse one of the author's texts, as `raw_latex` says.

        Parameters
        ----------
        text : Text
            Anything but a string is returned unchanged.

        Returns
        -------
        Text
            `RawLatex`, or the text with a `Math` for each ``\(...\)``.
        """
        if isinstance(text, Math | RawLatex | tuple):
            return text
        if not isinstance(text, str):
            raise TypeError(f"A caption, note or header must be a string, not {text!r}.")
        return RawLatex(text) if self.raw_latex and text else parse_markup(text)

    def parse_notes(self) -> list[Text]:
        """Parse `notes`.

        Returns
        -------
        list of Text
            The notes that are not empty.
        """
        notes = [self.notes] if isinstance(self.notes, str | Math | RawLatex) else self.notes
        return [self.parse_text(note) for note in notes if note]

    def parse_headers(self) -> dict[str, Text]:
        """Parse `headers`.

        Returns
        -------
        dict of str to Text
            The headers, keyed by column name.
        """
        return {name: self.parse_text(header) for name, header in (self.headers or {}).items()}


def _validate_decimals(count: object, subject: str) -> None:
    if type(count) is not int or not 0 <= count <= MAX_DECIMALS:
        raise ValueError(f"decimals must be from 0 to {MAX_DECIMALS}, but {subject} {count!r}.")
