"""Limits and significances for every pixel's aperture, computed one tile of rows at a time."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from countlimits import poisson
from countlimits._core.confidence import Confidence
from countlimits.maps.apertures import Aperture
from countlimits.registry import FUNCTIONS, Method, domains

__all__ = ["Image", "LimitMaps", "MapAnalysis", "check_count_unit", "compute_limits"]

type Pixels = NDArray[np.float64]

TILE_PIXELS = 2**21
"""The pixels in a tile of whole rows. Each of its dozen arrays then takes 16 MiB."""

# Matches "count/s", "ct s-1" and "count / arcmin2". Missions' units don't follow one standard.
_DIVISORS = r"(?:[km]?s|secs?|seconds?|sr|deg|arcmin|arcsec)(?![a-z])"
_DENSITY_UNIT = re.compile(
    rf"(?:/|\bper\b).*?\b{_DIVISORS}|\b{_DIVISORS}(?:\*\*|\^)?[({{]?-\d|\bcps\b", re.IGNORECASE
)

_DOMAINS = {
    "counts": domains.COUNT._replace(
        hint="The image must have raw counts: not rates, and not smoothed, resampled or "
        "background-subtracted."
    ),
    "background": domains.MEAN,
    "exposure": domains.POSITIVE_MEASUREMENT,
}


class LimitMaps(NamedTuple):
    """The results for each pixel's aperture. All are NaN where the pixel itself is unexposed.

    Attributes
    ----------
    upper_limit : ndarray
        The upper limit on the source's mean counts.
    significance : ndarray
        The one-sided significance of the counts over the background, in σ.
    rate_limit : ndarray or None
        `upper_limit` divided by `exposure`, or None if no exposure was given.
    counts : ndarray
        The sum of the counts over the aperture's exposed pixels.
    background : ndarray
        The sum of the background over the same pixels.
    exposure : ndarray or None
        The mean exposure over the whole aperture, in which an unexposed pixel counts as 0.
    """

    upper_limit: Pixels
    significance: Pixels
    rate_limit: Pixels | None
    counts: Pixels
    background: Pixels
    exposure: Pixels | None


class Image(NamedTuple):
    """An input that is read by rows, from the first to the last."""

    read_rows: Callable[[int, int], Any]
    """Takes a start and a stop index, and returns an array or one number for all pixels."""
    describe_pixel: Callable[[int, int], str]
    """Takes a row and a column index, and names that pixel for an error message."""

    @classmethod
    def from_constant(cls, value: float, name: str) -> Image:
        """Return an image with the same value in every pixel."""
        if np.isnan(value) or _DOMAINS[name].excludes(float(value)):
            raise _DOMAINS[name].make_error(name, float(value))
        return cls(lambda start, stop: value, lambda row, column: name)


@dataclass(frozen=True)
class MapAnalysis:
    """The validated settings that apply to every pixel."""

    aperture: Aperture
    confidence: Confidence
    method: Method
    psf_fraction: float

    @classmethod
    def from_keywords(
        cls, radius: float, confidence: Confidence, method: str | None, psf_fraction: float
    ) -> MapAnalysis:
        """Check the settings, before any pixel is read."""
        if not 0 < psf_fraction <= 1:
            raise ValueError(f"psf_fraction must be above 0 and at most 1, not {psf_fraction:g}.")
        if np.ndim(confidence.value) or np.isnan(confidence.value):
            raise ValueError(f"{confidence.kind} must be one number for the whole map.")
        selected_method = FUNCTIONS["poisson.upper_limit"].get_method(method)
        analysis = cls(Aperture(radius), confidence, selected_method, psf_fraction)
        analysis._compute_upper_limit(0.0, 0.0)  # raises if the confidence is out of range
        return analysis

    def iterate_tiles(
        self, images: Mapping[str, Image], shape: tuple[int, int]
    ) -> Iterator[tuple[int, LimitMaps]]:
        """Yield the index of each tile's first row, and the tile's results."""
        height, width = shape
        margin = self.aperture.margin
        tile_height = min(max(TILE_PIXELS // width, 1), height)
        windows = _SlidingWindows(images, shape, tile_height, margin)
        for start in range(0, height, tile_height):
            row_count = min(tile_height, height - start)
            padded, is_exposed = windows.advance(row_count)
            sums = {name: self.aperture.compute_sums(pixels) for name, pixels in padded.items()}
            for values in sums.values():
                values[~is_exposed] = np.nan
            yield start, self._compute_tile(**sums)

    def _compute_tile(
        self, counts: Pixels, background: Pixels, exposure: Pixels | None = None
    ) -> LimitMaps:
        upper_limit = self._compute_upper_limit(counts, background)
        upper_limit /= self.psf_fraction
        rate_limit = None
        if exposure is not None:
            exposure /= self.aperture.pixel_count
            rate_limit = upper_limit / exposure
        significance = poisson.significance(counts, background)
        return LimitMaps(upper_limit, significance, rate_limit, counts, background, exposure)

    def _compute_upper_limit(self, counts: Any, background: Any) -> Any:
        keywords = {"method": self.method.name, **self.confidence.keywords}
        return poisson.upper_limit(counts, background, **keywords)


class _SlidingWindows:
    """A tile of each image with its margins, in which unexposed and outside pixels are 0.

    Each row is read once: the rows that consecutive tiles share are moved within the window.
    """

    def __init__(
        self, images: Mapping[str, Image], shape: tuple[int, int], tile_height: int, margin: int
    ) -> None:
        self._images, self._margin = images, margin
        self._height, self._width = shape
        window_shape = (tile_height + 2 * margin, self._width + 2 * margin)
        self._windows = {name: np.zeros(window_shape) for name in images}
        self._is_exposed = np.zeros(window_shape, bool)
        self._next_row = 0
        self._filled_count = margin  # the rows above the image

    def advance(self, row_count: int) -> tuple[dict[str, Pixels], NDArray[np.bool_]]:
        """Return the next rows with their margins, and which of their own pixels are exposed."""
        margin = self._margin
        if self._next_row:
            shared_rows = slice(self._filled_count - 2 * margin, self._filled_count)
            for window in (*self._windows.values(), self._is_exposed):
                window[: 2 * margin] = window[shared_rows]
                window[2 * margin :] = 0
            self._filled_count = 2 * margin
        window_height = row_count + 2 * margin
        self._load_rows(min(window_height - self._filled_count, self._height - self._next_row))
        self._filled_count = window_height
        return (
            {name: window[:window_height] for name, window in self._windows.items()},
            self._is_exposed[margin : margin + row_count, margin : margin + self._width],
        )

    def _load_rows(self, row_count: int) -> None:
        if not row_count:
            return
        start = self._next_row
        self._next_row += row_count
        region = np.s_[
            self._filled_count : self._filled_count + row_count,
            self._margin : self._margin + self._width,
        ]
        pixels = {name: window[region] for name, window in self._windows.items()}
        is_unexposed = np.zeros((row_count, self._width), bool)
        for name, image in self._images.items():
            pixels[name][...] = image.read_rows(start, self._next_row)
            is_unexposed |= np.isnan(pixels[name])
        if "exposure" in pixels:
            is_unexposed |= pixels["exposure"] <= 0
        self._is_exposed[region] = ~is_unexposed
        for name, values in pixels.items():
            domain = _DOMAINS[name]
            if (is_invalid := domain.excludes(values) & ~is_unexposed).any():
                row, column = map(int, np.unravel_index(is_invalid.argmax(), is_invalid.shape))
                pixel = self._images[name].describe_pixel(start + row, column)
                value = float(values[row, column])
                message = f"{name} must be {domain.requirement}, but {pixel} is {value:.9g}."
                raise ValueError(f"{message} {domain.get_hint(value)}".rstrip())
            values[is_unexposed] = 0


def compute_limits(
    counts: ArrayLike,
    background: ArrayLike,
    *,
    exposure: ArrayLike | None = None,
    radius: float = 0,
    level: float | str | None = None,
    alpha: float | str | None = None,
    sigma: float | None = None,
    method: str | None = None,
    psf_fraction: float = 1,
) -> LimitMaps:
    r"""Compute an upper limit and a significance for an aperture around every pixel.

    Parameters
    ----------
    counts : array_like
        A two-dimensional image of whole counts, background included.
    background : array_like
        The expected background counts in each pixel: an image of the same shape, or one number.
    exposure : array_like, optional
        The exposure of each pixel, or one number. It adds the limit on the rate.
    radius : float, default 0
        The aperture's radius in pixels, at most `MAX_RADIUS`. The aperture has the pixels whose
        centres are within it, so 0 is a single pixel.
    level : float or str, optional
        The one-sided confidence level, such as 0.9 or "90%". Give exactly one of `level`, `alpha`
        and `sigma`.
    alpha : float or str, optional
        The confidence as 1 - level.
    sigma : float, optional
        The confidence in Gaussian standard deviations.
    method : str, optional
        A method of `countlimits.poisson.upper_limit`, by default that function's.
    psf_fraction : float, default 1
        The fraction of a source's counts that falls in the aperture. It divides the limits.

    Returns
    -------
    LimitMaps
        The limits, the significance and the aperture sums, each with the shape of `counts`.

    Raises
    ------
    ValueError
        If the shapes differ, a setting is out of range, or an exposed pixel has fractional or
        negative counts or a negative background.

    See Also
    --------
    write_limits : The same for FITS files, in bounded memory.

    Notes
    -----
    A pixel is unexposed if any input is NaN or masked there, or its exposure is 0 or less. Its
    results are NaN, and it is left out of its neighbours' sums. With :math:`n` and :math:`b` the
    sums over an aperture of :math:`A` pixels, the limit on the rate is

    .. math:: \frac{s_\mathrm{up}(n, b)}{f \sum_i t_i / A},

    where :math:`f` is `psf_fraction`, and the exposure :math:`t_i` is 0 for a pixel that is
    unexposed or outside the image.

    Examples
    --------
    >>> from countlimits import maps
    >>> counts = [[0, 0, 0], [0, 4, 1], [0, 0, 0]]
    >>> result = maps.compute_limits(counts, 0.1, radius=1, level="90%")
    >>> print(result.counts[1, 1], result.upper_limit[1, 1].round(2))
    5.0 8.77
    """
    confidence = Confidence.from_keywords(level, alpha, sigma)
    analysis = MapAnalysis.from_keywords(radius, confidence, method, psf_fraction)
    shape = np.shape(counts)
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"counts must be a two-dimensional image, but its shape is {shape}.")
    inputs = {"counts": counts, "background": background, "exposure": exposure}
    images = {name: _wrap_array(name, x, shape) for name, x in inputs.items() if x is not None}
    names = [
        name
        for name in LimitMaps._fields
        if exposure is not None or name not in ("rate_limit", "exposure")
    ]
    results = {name: np.empty(shape) for name in names}
    for start, tile in analysis.iterate_tiles(images, shape):
        for name, pixels in results.items():
            pixels[start : start + len(tile.counts)] = getattr(tile, name)
    return LimitMaps._make(results.get(name) for name in LimitMaps._fields)


def _wrap_array(name: str, values: Any, shape: tuple[int, ...]) -> Image:
    if (unit := getattr(values, "unit", None)) is not None and name != "exposure":
        check_count_unit(name, str(unit))
    pixels = np.asarray(values)
    mask = getattr(values, "mask", None)  # of a masked array, or astropy's Masked or CCDData
    mask = np.broadcast_to(mask if isinstance(mask, np.ndarray) else False, pixels.shape)
    if pixels.ndim == 0:
        return Image.from_constant(float(pixels), name)
    if pixels.shape != shape:
        raise ValueError(f"{name} has the shape {pixels.shape}, but counts has {shape}.")
    return Image(
        lambda start, stop: np.where(mask[start:stop], np.nan, pixels[start:stop]),
        lambda row, column: f"{name}[{row}, {column}]",
    )


def check_count_unit(description: str, unit: str) -> None:
    """Raise if the unit is per time or per solid angle, so that the pixels aren't counts."""
    if _DENSITY_UNIT.search(unit):
        raise ValueError(
            f"{description} has the unit {unit!r}, but it must be in counts per pixel."
        )
