"""Writes the maps for FITS images to a FITS file, one tile at a time."""

import errno
import gzip
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import combinations
from math import prod
from os import PathLike
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from countlimits import __version__
from countlimits._core.confidence import Confidence
from countlimits._io import atomic_write
from countlimits._io.overwrite import check_output_is_not_input
from countlimits.maps.fits_images import FitsImage, open_image, split_hdu_selector
from countlimits.maps.limits import Image, LimitMaps, MapAnalysis, check_count_unit
from countlimits.registry import FUNCTIONS

__all__ = ["write_limits"]

_FITS_BLOCK_BYTES = 2880
_GZIP_LEVEL = 1  # higher levels gain little on floating-point pixels
_GZIP_SUFFIXES = (".gz", ".ftz")
_UNSUPPORTED_SUFFIXES = (".fz", ".bz2", ".xz", ".zip", ".z")

# The keywords that describe the input's pixel values or its HDU, and not its grid or observation.
_STALE_KEYWORD = re.compile(
    r"B(LANK|UNIT|SCALE|ZERO|TYPE)|DATA(MIN|MAX|SUM)|CHECKSUM|EXT(NAME|VER|LEVEL)|HDU\w+|INHERIT"
    r"|CONTENT|CREATOR|DATE"
)
_DESCRIPTIONS = {
    "upper_limit": "upper limit on the source counts",
    "significance": "one-sided, in sigma",
    "rate_limit": "UPPER_LIMIT / mean exposure",
    "counts": "sum over the aperture",
    "background": "sum over the aperture",
    "exposure": "mean over the aperture",
}


def write_limits(
    output: str | PathLike[str],
    counts: str | PathLike[str],
    background: str | PathLike[str] | float,
    *,
    exposure: str | PathLike[str] | float | None = None,
    radius: float = 0,
    level: float | str | None = None,
    alpha: float | str | None = None,
    sigma: float | None = None,
    method: str | None = None,
    psf_fraction: float = 1,
    sums: bool = False,
    float32: bool = False,
    progress: bool | None = None,
) -> list[str]:
    """Write the maps of `compute_limits` for FITS images, in bounded memory.

    An input may be compressed, whole or in tiles. Its first image is read, unless its name ends in
    an HDU's number or name, as in ``"field.fits[BKG]"``.

    Parameters
    ----------
    output : str or path
        The FITS file to write, which appears whole or not at all. ".gz" compresses it.
    counts : str or path
        The image of whole counts. Each output image gets its header, and so its WCS.
    background : str, path or float
        The expected background counts in each pixel: an image on the same grid, or one number.
    exposure : str, path or float, optional
        The exposure of each pixel, or one number. It adds the image RATE_LIMIT.
    radius : float, default 0
        The aperture's radius in pixels.
    level : float or str, optional
        The one-sided confidence level. Give exactly one of `level`, `alpha` and `sigma`.
    alpha : float or str, optional
        The confidence as 1 - level.
    sigma : float, optional
        The confidence in Gaussian standard deviations.
    method : str, optional
        A method of `countlimits.poisson.upper_limit`, by default that function's.
    psf_fraction : float, default 1
        The fraction of a source's counts that falls in the aperture. It divides the limits.
    sums : bool, default False
        Whether to add the apertures' COUNTS, BACKGROUND and mean EXPOSURE as images.
    float32 : bool, default False
        Whether to write single precision, which halves the file.
    progress : bool, optional
        Whether to show a progress bar. By default it is shown on a terminal.

    Returns
    -------
    list of str
        The EXTNAME of each image, in order. The first is the primary HDU.

    Raises
    ------
    ValueError
        If `output` is an input, an input is damaged or not an image, the images' sizes or WCS
        differ, or a pixel or a setting is out of range.
    OSError
        If a file can't be opened, or the output doesn't fit on its disk.

    See Also
    --------
    compute_limits : The same for arrays, with the definition of each map.
    """
    from tqdm import tqdm

    confidence = Confidence.from_keywords(level, alpha, sigma)
    analysis = MapAnalysis.from_keywords(radius, confidence, method, psf_fraction)
    inputs = {"counts": counts, "background": background, "exposure": exposure}
    paths = {name: x for name, x in inputs.items() if isinstance(x, str | PathLike)}
    output_path = atomic_write.expand_user(output)
    _validate_output_path(output_path, paths)
    images = {
        name: Image.from_constant(value, name)
        for name, value in inputs.items()
        if not isinstance(value, str | PathLike | None)
    }
    with ExitStack() as stack:
        files = {name: stack.enter_context(open_image(path)) for name, path in paths.items()}
        _validate_images(files)
        images |= {name: file.to_image() for name, file in files.items()}
        exposure_unit = files["exposure"].unit if "exposure" in files else ""
        units = _get_output_units(exposure is not None, exposure_unit, sums)
        dtype = np.dtype(">f4" if float32 else ">f8")
        shape = files["counts"].shape
        headers = {
            name: _build_header(files["counts"], analysis, dtype, name, unit)
            for name, unit in units.items()
        }
        _check_disk_space(output_path, len(headers) * prod(shape) * dtype.itemsize)
        stream = stack.enter_context(_open_output(output_path))
        is_hidden = None if progress is None else not progress
        bar = stack.enter_context(tqdm(total=shape[0], unit="row", disable=is_hidden))
        offsets = _write_headers(stream, headers, prod(shape) * dtype.itemsize)
        for start, tile in analysis.iterate_tiles(images, shape):
            for name, offset in offsets.items():
                stream.seek(offset + start * shape[1] * dtype.itemsize)
                stream.write(getattr(tile, name).astype(dtype).data)
            bar.update(len(tile.counts))
    return [name.upper() for name in headers]


def _validate_output_path(output_path: Path, inputs: Mapping[str, atomic_write.PathLike]) -> None:
    roles = {f"{name} image": split_hdu_selector(source)[0] for name, source in inputs.items()}
    check_output_is_not_input(output_path, **roles)
    if output_path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise ValueError(f"Can't write {output_path}. End it in .fits, or in .fits.gz.")
    if atomic_write.is_device(output_path):
        raise ValueError(f"The output must be a regular file, but {output_path} is not.")


def _validate_images(files: Mapping[str, FitsImage]) -> None:
    for name, file in files.items():
        if name != "exposure":
            check_count_unit(file.name, file.unit)
        files["counts"].check_same_grid(file)
    for (first_name, first), (second_name, second) in combinations(files.items(), 2):
        if first.identity == second.identity:
            raise ValueError(
                f"{first_name} and {second_name} are the same image. Select another image of "
                f"that file by its name or number, as in '{split_hdu_selector(second.name)[0]}[2]'."
            )


def _get_output_units(has_exposure: bool, exposure_unit: str, sums: bool) -> dict[str, str]:
    """Return the BUNIT of each image to write, keyed by its field of `LimitMaps`."""
    units = {"upper_limit": "count", "significance": ""}
    if has_exposure:
        divisor = exposure_unit if exposure_unit.isalpha() else f"({exposure_unit})"
        units["rate_limit"] = f"count/{divisor}" if exposure_unit else ""
    if sums:
        units |= {"counts": "count", "background": "count"}
    if sums and has_exposure:
        units["exposure"] = exposure_unit
    return units


def _build_header(
    counts: FitsImage, analysis: MapAnalysis, dtype: np.dtype[Any], name: str, unit: str
) -> bytes:
    from astropy.io import fits

    is_primary = name == LimitMaps._fields[0]
    lengths = [*reversed(counts.shape), *[1] * (counts.axis_count - 2)]
    header = fits.Header(
        [
            ("SIMPLE", True) if is_primary else ("XTENSION", "IMAGE"),
            ("BITPIX", -8 * dtype.itemsize),
            ("NAXIS", len(lengths)),
            *((f"NAXIS{axis}", length) for axis, length in enumerate(lengths, 1)),
            *([("EXTEND", True)] if is_primary else [("PCOUNT", 0), ("GCOUNT", 1)]),
            ("EXTNAME", name.upper(), _DESCRIPTIONS[name]),
            *([("BUNIT", unit)] if unit else []),
        ]
    )
    sides = FUNCTIONS["poisson.upper_limit"].get_sides(analysis.method.name)
    confidence = analysis.confidence
    with warnings.catch_warnings(action="ignore"):  # about the input's non-standard cards
        for card in counts.header.copy(strip=True).cards:
            if not _STALE_KEYWORD.fullmatch(card.keyword):
                card.verify("silentfix+ignore")
                header.append(card, end=True)
        header["CREATOR"] = f"countlimits {__version__}"
        header["LIMMETH"] = analysis.method.name, "method of the upper limits"
        header["LIMLEVEL"] = confidence.convert_to("level", sides), "their confidence level"
        header["LIMSIGMA"] = confidence.convert_to("sigma", sides), "the same in sigma"
        header["LIMSIDES"] = sides, "1: one-sided; 2: upper end of an interval"
        header["APRADIUS"] = analysis.aperture.radius, "[pixel] radius of the aperture"
        header["APPIXELS"] = analysis.aperture.pixel_count, "pixels in a complete aperture"
        header["PSFFRAC"] = analysis.psf_fraction, "the limits are divided by this fraction"
        return str(header.tostring()).encode("ascii", "replace")


def _check_disk_space(output_path: Path, byte_count: int) -> None:
    directory = atomic_write.resolve_symlinks(output_path).parent
    if directory.is_dir() and (free := shutil.disk_usage(directory).free) < byte_count:
        message = f"The maps take {byte_count / 1e9:.3g} GB, but only {free / 1e9:.3g} GB is free"
        raise OSError(errno.ENOSPC, message, str(output_path))


@contextmanager
def _open_output(path: Path) -> Iterator[IO[bytes]]:
    """Yield a seekable stream whose contents replace the file, compressed if its suffix says so."""
    with atomic_write.open_atomic(path) as stream:
        if path.suffix.lower() not in _GZIP_SUFFIXES:
            yield stream
            return
        with TemporaryFile(dir=atomic_write.resolve_symlinks(path).parent) as plain:
            yield plain
            plain.seek(0)
            with gzip.GzipFile("", "wb", _GZIP_LEVEL, stream, mtime=0) as compressed:
                shutil.copyfileobj(plain, compressed)


def _write_headers(
    stream: IO[bytes], headers: Mapping[str, bytes], image_bytes: int
) -> dict[str, int]:
    """Write each header and its image's padding, and return the offset of each image."""
    offsets = {}
    for name, header in headers.items():
        stream.write(header)
        offsets[name] = stream.tell()
        stream.seek(offsets[name] + image_bytes)
        stream.write(bytes(-image_bytes % _FITS_BLOCK_BYTES))
    return offsets
