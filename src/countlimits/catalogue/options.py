"""The options of an analysis, declared once for `analyse` and for the command line."""

# ruff: noqa: RUF009  (_declare returns a dataclass field)

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, NamedTuple

from countlimits._core.confidence import Confidence
from countlimits.catalogue.read import ReadOptions
from countlimits.registry import FUNCTIONS

__all__ = ["DEFAULT_LIMIT", "Flag", "Options", "Value", "list_flags", "split_names"]

type Value = str | float
"""The name of a column or of a header keyword, or one number for all rows."""

type ConfidenceInput = str | float | Confidence

DEFAULT_LIMIT = "3sigma"

_ERROR_MODELS = FUNCTIONS["poisson.interval"].options["error_model"]

_BACKGROUND = "background, known or measured"
_UNCERTAINTIES = "efficiency and uncertainties"
_CONFIDENCES = "confidences, such as 3sigma or 90%, and methods"
_SCALING = "rates and fluxes"
_RESULTS = "other results"
_INPUT = "input, where the file does not show it"

_BACKGROUND_OPTIONS = ("background", "n_off", "ratio", "source_area", "background_area")
_BACKGROUND_FORMS = (
    {"background"},
    {"n_off", "ratio"},
    {"n_off", "source_area", "background_area"},
)
_REQUIRED_OPTIONS = {
    "background_error": "background",
    "exposure_unit": "exposure",
    "per": "exposure",
    "flux_unit": "flux_factor",
    "off_psf_fraction": "n_off",
}
"""For each option that modifies another, the one without which it has no effect."""

_SOURCE_MODEL_OPTIONS = (
    *("n_off", "background_error", "efficiency", "efficiency_error", "limit_bands"),
    *("psf_fraction", "correction", "flux_factor"),
)
_EXCLUDED_OPTIONS = {
    "trials": (*_SOURCE_MODEL_OPTIONS, "expected_counts", "exposure", "detect_method"),
    "expected_counts": (*_SOURCE_MODEL_OPTIONS, "detect_method"),
    "n_off": ("efficiency_error",),
}
"""For each option that selects a model, the options that the model does not have."""


class Flag(NamedTuple):
    """How the command line presents an option."""

    group: str
    metavar: str
    """The placeholder for its value, or "" if it is a switch. "VALUE" marks a numeric input."""
    help: str
    parse: Callable[[str], Any] = str


def _declare(
    group: str, metavar: str, help: str, parse: Callable[[str], Any] = str, default: Any = None
) -> Any:
    return field(default=default, metadata={"flag": Flag(group, metavar, help, parse)})


def _list_methods(function_name: str) -> str:
    return ", ".join(FUNCTIONS[function_name].methods)


def split_names(text: str) -> list[str]:
    """Split a command line's comma-separated column names."""
    return [name.strip() for name in text.split(",")]


def _parse_delimiter(text: str) -> str:
    return "\t" if text in ("tab", r"\t") else text


@dataclass(frozen=True)
class Options:
    """The arguments of `analyse` that follow the data. Its docstring defines each of them."""

    n_obs: str
    background: Value | None = _declare(
        _BACKGROUND, "VALUE", "known background, in counts; 0 for none"
    )
    _: KW_ONLY
    n_off: Value | None = _declare(
        _BACKGROUND, "VALUE", "counts in the off region, with --ratio or the two areas"
    )
    ratio: Value | None = _declare(_BACKGROUND, "VALUE", "on exposure over off exposure")
    source_area: Value | None = _declare(_BACKGROUND, "VALUE", "area of the on region")
    background_area: Value | None = _declare(_BACKGROUND, "VALUE", "area of the off region")

    background_error: Value | None = _declare(
        _UNCERTAINTIES, "VALUE", "standard deviation of --background, in counts or as in 20%"
    )
    efficiency: Value | None = _declare(
        _UNCERTAINTIES, "VALUE", "counts for one unit of signal; divides every result"
    )
    efficiency_error: Value | None = _declare(
        _UNCERTAINTIES, "VALUE", "absolute standard deviation of --efficiency"
    )
    error_model: str | None = _declare(
        _UNCERTAINTIES, "NAME", f"the default first: {', '.join(_ERROR_MODELS)}", str.lower
    )

    detect: ConfidenceInput = _declare(
        _CONFIDENCES, "CONF", "significance of a detection (default: 3sigma)", default="3sigma"
    )
    errors: ConfidenceInput = _declare(
        _CONFIDENCES, "CONF", "error bars, two-sided (default: 1sigma)", default="1sigma"
    )
    limit: ConfidenceInput | None = _declare(
        _CONFIDENCES, "CONF", f"upper limits, one-sided (default: {DEFAULT_LIMIT})"
    )
    method: str | None = _declare(
        _CONFIDENCES,
        "NAME",
        f"for error bars and limits, the default first: {_list_methods('poisson.interval')}; "
        f"with --n-off: {_list_methods('onoff.interval')}; "
        f"with --trials: {_list_methods('binomial.interval')}",
        str.lower,
    )
    detect_method: str | None = _declare(
        _CONFIDENCES,
        "NAME",
        f"{_list_methods('poisson.significance')}; "
        f"with --n-off: {_list_methods('onoff.significance')}",
        str.lower,
    )
    errors_method: str | None = _declare(_CONFIDENCES, "NAME", "for error bars alone", str.lower)
    limit_method: str | None = _declare(_CONFIDENCES, "NAME", "for limits alone", str.lower)

    exposure: Value | None = _declare(_SCALING, "VALUE", "divides the counts, to give a rate")
    exposure_unit: str | None = _declare(
        _SCALING, "UNIT", "such as s; a flux needs it, unless the exposure has its own"
    )
    per: float | None = _declare(
        _SCALING, "NUMBER", "give rates per this much exposure, such as 100000", float
    )
    psf_fraction: Value | None = _declare(
        _SCALING, "VALUE", "fraction of a source's counts that falls in the on region"
    )
    off_psf_fraction: Value | None = _declare(
        _SCALING, "VALUE", "fraction of a source's counts that falls in the off region"
    )
    correction: Value | None = _declare(
        _SCALING, "VALUE", "a factor that multiplies the net counts, as Swift's does"
    )
    flux_factor: Value | None = _declare(
        _SCALING, "VALUE", "flux of a source of 1 count/s, or of 1 count with no exposure"
    )
    flux_unit: str | None = _declare(_SCALING, "UNIT", "such as 'erg cm-2 s-1'")

    limit_bands: bool = _declare(
        _RESULTS, "", "add the expected limit with its bands, CLb and the p-value", default=False
    )
    expected_counts: Value | None = _declare(
        _RESULTS, "VALUE", "give the ratio of the counts to these, and test it against 1"
    )
    trials: Value | None = _declare(
        _RESULTS, "VALUE", "give binomial fractions, with --n-obs as the successes"
    )
    group_by: str | list[str] | tuple[str, ...] | None = _declare(
        _RESULTS, "A,B,...", "sum the rows that are equal in these columns", split_names
    )
    prefix: str = _declare(
        _RESULTS, "TEXT", "start of the results' names, if the input has those names", default=""
    )

    units: Mapping[str, str] | None = None
    input_format: str | None = _declare(
        _INPUT, "NAME", "such as csv, fits or mrt; overrides detection", str.lower
    )
    delimiter: str | None = _declare(
        _INPUT, "CHAR", "the character between cells; 'tab' for a tab", _parse_delimiter
    )
    decimal: str | None = _declare(
        _INPUT, "CHAR", "decimal mark, . or , (the other may then separate thousands)"
    )
    encoding: str | None = _declare(_INPUT, "NAME", "such as cp1252, for text that is not UTF-8")
    hdu: int | str | None = _declare(
        _INPUT, "NAME", "number or name of the table in a FITS or VOTable file"
    )
    sheet: int | str | None = _declare(_INPUT, "NAME", "number or name of a workbook's sheet")
    vector_index: int | None = _declare(
        _INPUT, "INDEX", "the element of vector columns to analyse, from 0", int
    )

    def __post_init__(self) -> None:
        """Raise ValueError for options that contradict each other or have no effect."""
        for model, excluded in _EXCLUDED_OPTIONS.items():
            for name in excluded:
                if self._is_set(model) and self._is_set(name):
                    raise ValueError(
                        f"{self._format(name)} can't be combined with {self._format(model)}."
                    )
        self._validate_background()
        for name, required in _REQUIRED_OPTIONS.items():
            if self._is_set(name) and not self._is_set(required):
                raise ValueError(
                    f"{self._format(name)} has no effect without {required}=COLUMN or a number."
                )
        if self.error_model and self.background_error is None and self.efficiency_error is None:
            raise ValueError(
                f"{self._format('error_model')} has no effect without background_error=COLUMN or "
                "efficiency_error=COLUMN."
            )
        if self.flux_factor is not None and not self.flux_unit:
            raise ValueError("A flux needs its unit, such as flux_unit='erg cm-2 s-1'.")

    def _validate_background(self) -> None:
        form = set(filter(self._is_set, _BACKGROUND_OPTIONS))
        if self.trials is not None and form and str(self.background) not in ("0", "0.0"):
            raise ValueError(f"A fraction of {self._format('trials')} has no background.")
        if not form and (self.trials is not None or self.expected_counts is not None):
            return
        if form not in _BACKGROUND_FORMS:
            raise ValueError(
                "Give the background in one way. A known one is background=COLUMN, or a number "
                "such as 0. A measured one is n_off=COLUMN with ratio=COLUMN, or with "
                "source_area=COLUMN and background_area=COLUMN."
            )

    def _is_set(self, name: str) -> bool:
        value = getattr(self, name)
        return value is not None and value is not False

    def _format(self, name: str) -> str:
        value = getattr(self, name)
        return name if value is True else f"{name}={value!r}"

    @property
    def numeric_inputs(self) -> dict[str, Any]:
        """The options that supply a number for each row, of those that were given."""
        names = [name for name, flag in list_flags().items() if flag.metavar == "VALUE"]
        values = {name: getattr(self, name) for name in ("n_obs", *filter(self._is_set, names))}
        if self.trials is not None:
            values.pop("background", None)
        elif self.expected_counts is not None:
            values.setdefault("background", 0.0)
        return values

    @property
    def group_columns(self) -> tuple[str, ...]:
        """The names in `group_by`."""
        return (self.group_by,) if isinstance(self.group_by, str) else tuple(self.group_by or ())

    @property
    def read_options(self) -> ReadOptions:
        """The options of the reading stage."""
        return ReadOptions(**{item.name: getattr(self, item.name) for item in fields(ReadOptions)})


def list_flags() -> dict[str, Flag]:
    """Return the command-line form of each option that has one, by the option's name."""
    return {item.name: item.metadata["flag"] for item in fields(Options) if item.metadata}
