"""The quantities that a catalogue reports, and the factors that convert counts to them."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from countlimits._core.types import FloatArray
from countlimits.catalogue.options import Options
from countlimits.catalogue.resolve import (
    POSITIVE,
    SECONDS_PER_UNIT,
    Input,
    get_conversion_factor,
    is_known_unit,
    normalize_time_unit,
)

__all__ = ["BAND_ROLES", "BASIC_ROLES", "Quantity", "Role", "derive_quantities"]

type Role = Literal[
    "value",
    "lower",
    "upper",
    "upper_limit",
    "expected_limit",
    "expected_limit_minus2",
    "expected_limit_minus1",
    "expected_limit_plus1",
    "expected_limit_plus2",
]
"""What a column says about its quantity."""

type _Factor = FloatArray | float

BASIC_ROLES: tuple[Role, ...] = ("value", "lower", "upper", "upper_limit")

BAND_ROLES: Mapping[Role, int] = {
    "expected_limit": 0,
    "expected_limit_minus2": -2,
    "expected_limit_minus1": -1,
    "expected_limit_plus1": 1,
    "expected_limit_plus2": 2,
}
"""For each expected limit, the quantile of the background-only count, in standard deviations."""

_INVERSE_BARNS = r"(?:1?/([afpnumµμ]?b)|([afpnumµμ]?b)(?:\^?\{?-1\}?|⁻¹))"


class Quantity(NamedTuple):
    """The strength of a source in one unit, such as the net counts or the flux."""

    name: str
    title: str
    unit: str
    note: str = ""
    """The sentence that defines it."""

    def get_column(self, role: Role) -> str:
        """Return the name of its column with that role, without the prefix."""
        if role == "value":
            return self.name
        return role if self.name == "net" else f"{self.name}_{role}"

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of its value, the two ends of its error bar, and its upper limit."""
        return tuple(map(self.get_column, BASIC_ROLES))

    @property
    def band_columns(self) -> tuple[str, ...]:
        """The names of its expected limits, from −2σ to +2σ."""
        return tuple(map(self.get_column, sorted(BAND_ROLES, key=BAND_ROLES.__getitem__)))


def derive_quantities(inputs: Mapping[str, Input], options: Options) -> dict[Quantity, _Factor]:
    """Return each quantity with its factor. The first is the one that the statistics give."""
    if "trials" in inputs:
        note = f"Fractions are the counts divided by {_describe('the trials', inputs['trials'])}."
        return {Quantity("fraction", "Fraction", "", note): 1.0}

    is_net = "n_off" in inputs or inputs["background"].constant != 0
    basis = "the net counts" if is_net else "the observed counts"
    factors: dict[Quantity, _Factor] = {Quantity("net", "Net counts", "count"): 1.0}
    if "efficiency" in inputs:
        efficiency = _describe("the efficiency", inputs["efficiency"])
        note = f"The signal is {basis} divided by {efficiency}."
        basis, factors = "the signal", {Quantity("net", "Signal", "count", note): 1.0}

    factor, operations = _get_aperture_correction(inputs)
    exposure = inputs.get("exposure")
    if exposure:
        exposure = exposure._replace(unit=_get_exposure_unit(exposure, options.exposure_unit))
        factor = factor / exposure.values
        verb = "by" if operations and operations[-1].startswith("divided") else "divided by"
        operations.append(f"{verb} {_describe('the exposure', exposure)}")
        per = 1.0 if options.per is None else options.per
        definition = f"{basis} {' and '.join(operations)}"
        if per == 1 and (match := re.fullmatch(_INVERSE_BARNS, exposure.unit)):
            title = "Cross section" if "efficiency" in inputs else "Visible cross section"
            definition = definition.replace("the exposure", "the integrated luminosity")
            rate = Quantity("rate", title, match[1] or match[2], f"{title}s are {definition}.")
        else:
            rate = _define_rate(exposure.unit, per, definition)
        factors[rate] = factor * per
    elif operations:
        note = f"Corrected counts are {basis} {' and '.join(operations)}."
        factors[Quantity("corrected", "Corrected counts", "count", note)] = factor
        basis = "the corrected counts"

    if flux_factor := inputs.get("flux_factor"):
        flux_unit, rate_unit = options.flux_unit or "", ""
        if exposure:
            rate_unit, exposure_scale = _get_flux_rate_unit(exposure)
            factor = factor / exposure_scale
            denominator = rate_unit if rate_unit.isalpha() else f"({rate_unit})"
            basis = f"the rates, in count/{denominator},"
        note = f"Fluxes are {basis} times {_describe('the flux factor', flux_factor)}."
        flux_scale = _get_flux_scale(flux_factor, rate_unit, flux_unit)
        factors[Quantity("flux", "Flux", flux_unit, note)] = (
            factor * flux_factor.values * flux_scale
        )

    if expected := inputs.get("expected_counts"):
        note = f"Ratios are {basis} divided by {_describe('the expected counts', expected)}."
        factors[Quantity("ratio", "Ratio", "", note)] = 1 / expected.values
    return factors


def _describe(subject: str, item: Input) -> str:
    """Return words for an input, with its unit, and with its value if no column shows that."""
    if item.constant is None:
        return f"{subject} in {item.unit}" if item.unit not in ("", "count") else subject
    return f"{subject} ({f'{item.constant:.12g} {item.unit}'.rstrip()})"


def _get_aperture_correction(inputs: Mapping[str, Input]) -> tuple[_Factor, list[str]]:
    """Return correction / (psf_fraction − ratio · off_psf_fraction), and phrases for its parts."""
    factor: _Factor = 1.0
    operations = []
    if correction := inputs.get("correction"):
        factor = correction.values
        operations.append(f"multiplied by {_describe('the correction', correction)}")
    fraction: _Factor = 1.0
    divisor = "1"
    if on_fraction := inputs.get("psf_fraction"):
        fraction, divisor = on_fraction.values, _describe("the PSF fraction", on_fraction)
    if off_fraction := inputs.get("off_psf_fraction"):
        fraction = fraction - inputs["ratio"].values * off_fraction.values
        subtrahend = _describe("the off region's PSF fraction", off_fraction)
        divisor = f"[{divisor} less the on/off ratio times {subtrahend}]"
    if on_fraction or off_fraction:
        operations.append(f"divided by {divisor}")
    return factor / fraction, operations


def _define_rate(exposure_unit: str, per: float, definition: str) -> Quantity:
    if not POSITIVE.low <= per <= POSITIVE.high:
        raise POSITIVE.make_error("per", per)
    if per != 1:
        definition += f", times {per:,.12g}"
    title, unit = "Rate", ""
    if not exposure_unit:
        title = title if per == 1 else f"Rate per {per:,.12g}"
    elif per == 1:
        unit = _format_counts_per(exposure_unit)
    elif exposure_unit in SECONDS_PER_UNIT:
        # FITS and the machine-readable tables allow a number only at the start of a unit.
        unit = f"{1 / per:.12g} {_format_counts_per(exposure_unit)}"
    else:
        unit = _format_counts_per(f"{per:.12g} {exposure_unit}")
    return Quantity("rate", title, unit, f"Rates are {definition}.")


def _format_counts_per(unit: str) -> str:
    return f"count {unit}-1" if unit.isalpha() else f"count/({unit})"


def _get_exposure_unit(exposure: Input, exposure_unit: str | None) -> str:
    """Return the unit that the option or the input states. None is ever assumed."""
    declared = normalize_time_unit(exposure.unit)
    if exposure_unit is None:
        return declared
    if exposure_unit and declared and normalize_time_unit(exposure_unit) != declared:
        raise ValueError(
            f"exposure_unit={exposure_unit!r} was given, but the exposure is in {declared}."
        )
    return normalize_time_unit(exposure_unit)


def _get_flux_rate_unit(exposure: Input) -> tuple[str, float]:
    """Return the exposure unit to which a flux factor refers, and the factor to convert to it."""
    if not (exposure.unit and is_known_unit(exposure.unit)):
        reason = f"{exposure.unit!r} is not a known one" if exposure.unit else "none is stated"
        raise ValueError(
            f"A flux needs the exposure's unit, but {reason}. Give exposure_unit='s' or another."
        )
    seconds = get_conversion_factor(exposure.unit, "s")
    return ("s", seconds) if seconds else (exposure.unit, 1.0)


def _get_flux_scale(flux_factor: Input, rate_unit: str, flux_unit: str) -> float:
    """Convert the factor's unit, which is that of a flux or of a flux per rate, to `flux_unit`."""
    if not flux_factor.unit:
        return 1.0
    for multiplier, divisor in (("", ""), ("count", rate_unit), ("", rate_unit)):
        if scale := get_conversion_factor(
            flux_factor.unit, flux_unit, multiplier=multiplier, divisor=divisor
        ):
            return scale
    raise flux_factor.make_unit_error("flux_factor", f"give a flux in {flux_unit}")
