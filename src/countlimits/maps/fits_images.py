"""Reads FITS images by rows, and checks that several are on the same grid."""

import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from countlimits._core.optional_dependencies import import_optional
from countlimits._io.atomic_write import PathLike, expand_user
from countlimits._io.fits_integrity import find_damage
from countlimits._io.input_file import InputFile
from countlimits.maps.limits import Image

__all__ = ["FitsImage", "open_image", "split_hdu_selector"]

_FITS_SIGNATURE = b"SIMPLE  ="
_GRID_KEYWORD = re.compile(
    r"(CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA)[12]|(CD|PC|PV)[12]_\d+|RADESYS|EQUINOX|L(ON|AT)POLE"
)
# Two frames of one sky, such as FK5 and ICRS, differ by less than this on any X-ray image.
_MAX_GRID_OFFSET_PIXELS = 0.2
_GRID_SAMPLES_PER_AXIS = 7


def split_hdu_selector(source: PathLike) -> tuple[Path, int | str | None]:
    """Split "image.fits[1]" or "image.fits[NAME]" into the path and the HDU's number or name."""
    path = expand_user(source)
    match = re.fullmatch(r"(.+)\[([^\[\]]+)\]", path.name)
    if not match or path.exists():
        return path, None
    return path.with_name(match[1]), int(match[2]) if match[2].isdecimal() else match[2]


class FitsImage:
    """An image HDU whose pixels stay on disk. Further axes of length 1 are allowed."""

    def __init__(self, hdu: Any, header: Any, name: str, identity: tuple[Path, int]) -> None:
        self._hdu = hdu
        self.identity = identity
        """The file's resolved path, and the HDU's index."""
        self.header, self.name = header, name
        if len(hdu.shape) < 2 or prod(hdu.shape[:-2]) != 1:
            size = " × ".join(map(str, reversed(hdu.shape)))
            raise ValueError(f"{name} must be a two-dimensional image, but its size is {size}.")
        self.shape: tuple[int, int] = hdu.shape[-2:]
        self.axis_count = len(hdu.shape)
        self.unit = str(header.get("BUNIT") or "").strip()

    def to_image(self) -> Image:
        """Return the reader of its rows, which applies BSCALE, BZERO and BLANK."""
        leading_indices = (0,) * (self.axis_count - 2)
        return Image(
            lambda start, stop: self._read_section((*leading_indices, slice(start, stop))),
            lambda row, column: f"the pixel x = {column + 1}, y = {row + 1} of {self.name}",
        )

    def _read_section(self, index: tuple[int | slice, ...]) -> Any:
        # astropy's own scaling gives float32, and ignores BLANK = 0 and an unsigned image's BLANK.
        stored = self._hdu.section[index]
        pixels = stored.astype(np.float64)
        pixels *= self.header.get("BSCALE", 1)
        pixels += self.header.get("BZERO", 0)
        if stored.dtype.kind in "iu" and "BLANK" in self.header:
            pixels[stored == self.header["BLANK"]] = np.nan
        return pixels

    def check_same_grid(self, other: FitsImage) -> None:
        """Raise unless the other image has this one's size and, if both have a WCS, its pixels."""
        if other.shape != self.shape:
            sizes = [f"{image.shape[1]} × {image.shape[0]}" for image in (other, self)]
            raise ValueError(
                f"{other.name} has {sizes[0]} pixels, but {self.name} has {sizes[1]}. "
                "The images must be on the same grid."
            )
        keywords = [image._get_grid_keywords() for image in (self, other)]
        if keywords[0] == keywords[1] or not all(found.get("CTYPE1") for found in keywords):
            return
        offset = self._measure_grid_offset(other)
        if not offset <= _MAX_GRID_OFFSET_PIXELS:
            difference = f"by up to {offset:.3g} pixels" if np.isfinite(offset) else "in kind"
            raise ValueError(
                f"The WCS of {other.name} differs from that of {self.name} {difference}. "
                "The images must be on the same grid."
            )

    def _get_grid_keywords(self) -> dict[str, Any]:
        return {name: self.header[name] for name in self.header if _GRID_KEYWORD.fullmatch(name)}

    def _measure_grid_offset(self, other: FitsImage) -> float:
        """Return the largest distance between a pixel and its position in the other image."""
        from astropy.wcs import WCS

        height, width = self.shape
        x, y = np.meshgrid(
            *(np.linspace(0, n - 1, _GRID_SAMPLES_PER_AXIS) for n in (width, height))
        )
        with warnings.catch_warnings(action="ignore"):  # about keywords that WCSLIB standardises
            try:
                wcs, other_wcs = (
                    WCS(image._get_grid_keywords(), naxis=2) for image in (self, other)
                )
                world = wcs.pixel_to_world(x, y)
                other_x, other_y = other_wcs.world_to_pixel(
                    *(world if isinstance(world, list) else [world])
                )
            except ValueError, TypeError:
                return np.inf
        # The corners of an all-sky image are off the sphere, and give NaN.
        return float(np.fmax.reduce(np.hypot(other_x - x, other_y - y), axis=None))


@contextmanager
def open_image(source: PathLike) -> Iterator[FitsImage]:
    """Open the selected HDU of a file, or else its first image."""
    fits = import_optional("astropy.io.fits", "astropy")
    path, selector = split_hdu_selector(source)
    with ExitStack() as stack:
        plain_path = _decompress(path, stack)
        # Memory mapping would count every page that is read towards the process's memory.
        settings = {"memmap": False, "do_not_scale_image_data": True, "uint": False}
        with warnings.catch_warnings(action="ignore"):  # A truncated file is reported below.
            try:
                stream = stack.enter_context(plain_path.open("rb"))
                hdus = stack.enter_context(fits.open(stream, lazy_load_hdus=False, **settings))
            except OSError as error:
                raise ValueError(f"{path} is not a readable FITS file: {error}") from None
            index = _select_hdu(hdus, selector, path)
            stored_hdus = stack.enter_context(fits.open(plain_path, disable_image_compression=True))
            if damage := find_damage(stored_hdus[index], stream):
                raise ValueError(f"{path} cannot be read as FITS: {damage}")
        header = hdus[index].header.copy()
        if header.get("INHERIT") is True:
            header.extend(hdus[0].header, unique=True)
        yield FitsImage(hdus[index], header, str(source), (path.resolve(), index))


def _decompress(path: Path, stack: ExitStack) -> Path:
    """Return the path of an uncompressed copy, since each seek would restart a decompression."""
    with InputFile(path).open() as (raw, stream):
        if stream.read(len(_FITS_SIGNATURE)) != _FITS_SIGNATURE:
            raise ValueError(f"{path} is not a FITS file, plain or compressed.")
        if stream is raw and path.is_file():
            return path
        stream.seek(0)
        plain_path = Path(stack.enter_context(TemporaryDirectory())) / "image.fits"
        with plain_path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    return plain_path


def _select_hdu(hdus: Any, selector: int | str | None, path: Path) -> int:
    images = [index for index, hdu in enumerate(hdus) if hdu.is_image and prod(hdu.shape or [0])]
    names = [hdu.name.upper() for hdu in hdus]
    if not images:
        advice = " Bin an event list into an image first." if "EVENTS" in names else ""
        raise ValueError(f"{path} has no image.{advice}")
    for index in images:
        if selector is None or selector == index or str(selector).upper() == names[index]:
            return index
    choices = ", ".join(f"[{names[index] or index}]" for index in images)
    raise ValueError(f"{path} has no image [{selector}]. Choose from {choices}.")
