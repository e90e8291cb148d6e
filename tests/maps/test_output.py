import bz2
import gzip
import lzma
import shlex
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS

from countlimits import cli, maps
from countlimits.maps import limits

SHAPE = (21, 30)
RNG = np.random.default_rng(11)
BACKGROUND = RNG.uniform(0.1, 1, SHAPE).astype(np.float32)
COUNTS = RNG.poisson(BACKGROUND).astype(np.int16)
EXPOSURE = np.where(RNG.random(SHAPE) < 0.1, 0, 2e4).astype(np.float32)
WCS_CARDS = {
    **{"CTYPE1": "RA---TAN", "CRVAL1": 83.6, "CRPIX1": 15.5, "CDELT1": -1e-3},
    **{"CTYPE2": "DEC--TAN", "CRVAL2": 22.0, "CRPIX2": 11.0, "CDELT2": 1e-3},
}
COMMAND = "map counts.fits --background background.fits --radius 2 --level 99.87% -o limits.fits"


def make_header(**cards):
    return fits.Header((WCS_CARDS | cards).items())


def write_image(path, pixels, **cards):
    fits.writeto(path, pixels, make_header(**cards), overwrite=True, checksum=True)


def run_command(line):
    return cli.main(shlex.split(line))


def assert_maps_match(path="limits.fits", counts=COUNTS, **keywords):
    expected = maps.compute_limits(counts, BACKGROUND, radius=2, level=0.9987, **keywords)
    with fits.open(path, checksum=True) as hdus:
        hdus.verify("exception")
        for hdu in hdus:
            np.testing.assert_array_equal(hdu.data.squeeze(), getattr(expected, hdu.name.lower()))
        return [hdu.header for hdu in hdus]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "TILE_PIXELS", 4 * SHAPE[1])
    write_image("counts.fits", COUNTS, OBJECT="Crab", LTM1_1=0.25, DATAMAX=9, BUNIT="counts")
    write_image("background.fits", BACKGROUND)
    write_image("exposure.fits", EXPOSURE, BUNIT="cm**2 s")


def test_command_writes_maps_with_the_wcs(capsys):
    assert run_command(f"{COMMAND} --exposure exposure.fits --sums --psf-fraction 90%") == 0
    headers = assert_maps_match(exposure=EXPOSURE, psf_fraction=0.9)
    names = [header["EXTNAME"] for header in headers]
    assert names == [name.upper() for name in maps.LimitMaps._fields]
    assert ", ".join(names) in capsys.readouterr().out
    units = [header.get("BUNIT") for header in headers]
    assert units == ["count", None, "count/(cm**2 s)", "count", "count", "cm**2 s"]
    for header in headers:
        assert WCS(header).wcs.compare(WCS(make_header()).wcs, cmp=1)
        assert (header["OBJECT"], header["LTM1_1"], header["APPIXELS"]) == ("Crab", 0.25, 13)
        assert (header["LIMMETH"], header["LIMLEVEL"], header["LIMSIDES"]) == ("cls", 0.9987, 1)
        assert "DATAMAX" not in header
    np.testing.assert_array_equal(np.isnan(fits.getdata("limits.fits")), EXPOSURE == 0)


def test_constant_inputs_and_compressed_single_precision_output():
    assert run_command("map counts.fits -b 0.5 --exposure 10 --sigma 3 --float32 -o x.fits.gz") == 0
    assert Path("x.fits.gz").read_bytes().startswith(b"\x1f\x8b")
    expected = maps.compute_limits(COUNTS, 0.5, exposure=10, sigma=3).rate_limit.astype(np.float32)
    np.testing.assert_array_equal(fits.getdata("x.fits.gz", "RATE_LIMIT"), expected)


@pytest.mark.parametrize("module", [gzip, bz2, lzma], ids=lambda module: module.__name__)
def test_compressed_input_is_identified_by_content(module):
    Path("counts.fits").write_bytes(module.compress(Path("counts.fits").read_bytes()))
    assert run_command(COMMAND) == 0
    assert_maps_match()


@pytest.mark.parametrize("hdu_type", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "u4"])
def test_extensions_are_selected_by_name_or_number(hdu_type, dtype):
    counts = hdu_type(COUNTS.astype(dtype), make_header(), name="COUNTS")
    hdus = [fits.PrimaryHDU(), counts, fits.ImageHDU(BACKGROUND, name="BKG")]
    fits.HDUList(hdus).writeto("field.fits", checksum=True)
    for sources in (("field.fits", "field.fits[bkg]"), ("field.fits[1]", Path("field.fits[2]"))):
        maps.write_limits("limits.fits", *sources, radius=2, level=0.9987)
        assert assert_maps_match()[0]["CRVAL1"] == 83.6


@pytest.mark.parametrize(("dtype", "stored_blank"), [("i2", 32767), ("u2", -1)])
def test_blank_pixels_are_unexposed(dtype, stored_blank):
    counts = COUNTS.astype(dtype)
    counts[5, 6] = 32767
    write_image("counts.fits", counts, BLANK=stored_blank)
    assert run_command(COMMAND) == 0
    assert_maps_match(counts=np.ma.masked_equal(counts, 32767))


def test_axes_of_length_one_are_kept():
    write_image("counts.fits", COUNTS[None], CTYPE3="ENERGY")
    assert run_command(COMMAND) == 0
    assert assert_maps_match()[1]["NAXIS3"] == 1


def test_equivalent_wcs_is_accepted():
    header = make_header(CD1_1=-1e-3, CD2_2=1e-3, RADESYS="FK5", EQUINOX=2000.0)
    del header["CDELT*"]
    fits.writeto("background.fits", BACKGROUND, header, overwrite=True)
    assert run_command(COMMAND) == 0


def modify_bytes(path, modify):
    Path(path).write_bytes(modify(Path(path).read_bytes()))


def write_events(path):
    events = fits.BinTableHDU.from_columns([fits.Column("X", "E", array=[1])], name="EVENTS")
    events.writeto(path, overwrite=True)


def write_fractional_last_row(path):
    counts = COUNTS.astype(float)
    counts[-1, 2] = 0.25
    write_image(path, counts)


@pytest.mark.parametrize(
    ("rewrite", "message"),
    [
        (lambda path: write_image(path, COUNTS[1:]), "30 × 21 pixels, but counts.fits has 30 × 20"),
        (lambda path: write_image(path, COUNTS, CRPIX1=16.5), "by up to 1 pixels"),
        (lambda path: write_image(path, COUNTS, CDELT1=1e-3), "WCS of background.fits differs"),
        (lambda path: write_image(path, COUNTS, CTYPE1="GLON-TAN", CTYPE2="GLAT-TAN"), "WCS"),
        (lambda path: write_image(path, COUNTS, CTYPE1="DETX", CTYPE2="DETY"), "WCS"),
        (lambda path: write_image(path, np.stack([COUNTS] * 2)), "size is 30 × 21 × 2"),
        (lambda path: write_image(path, COUNTS, BUNIT="count/s"), "counts per pixel"),
        (write_fractional_last_row, "x = 3, y = 21 of counts.fits is 0.25"),
        (write_events, "Bin an event list"),
        (lambda path: Path(path).write_text("x,y\n"), "not a FITS file"),
        (lambda path: Path(path).write_text(""), "not a FITS file"),
        (lambda path: Path(path).unlink(), "No such file"),
        (lambda path: modify_bytes(path, lambda data: data[:3000]), "truncated"),
        (lambda path: modify_bytes(path, lambda data: data[:500]), "not a readable FITS"),
        (lambda path: modify_bytes(path, lambda data: gzip.compress(data)[:-200]), "file ended"),
        (lambda path: modify_bytes(path, lambda x: x[:2900] + b"\1" + x[2901:]), "DATASUM"),
    ],
)
def test_invalid_file_is_explained_and_output_is_kept(capsys, rewrite, message):
    rewrite("counts.fits")
    Path("limits.fits").write_text("earlier")
    file_names = set(Path().iterdir())
    assert run_command(COMMAND) == 2
    assert message in capsys.readouterr().err
    assert Path("limits.fits").read_text() == "earlier"
    assert set(Path().iterdir()) == file_names


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o counts.fits", "is the counts image"),
        ("--exposure exposure.fits[0] -o link.fits", "is the exposure image"),
        ("-o limits.fits.fz", "End it in .fits"),
        ("-o .", "regular file"),
        ("--background counts.fits", "counts and background are the same image"),
        ("--background background.fits[BKG]", "no image [BKG]. Choose from [PRIMARY]"),
    ],
)
def test_invalid_option_leaves_the_inputs_unchanged(capsys, options, message):
    Path("link.fits").hardlink_to("exposure.fits")
    contents = {path: path.read_bytes() for path in Path().iterdir()}
    assert run_command(f"{COMMAND} {options}") == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == contents


def test_memory_does_not_grow_with_the_height(monkeypatch):
    monkeypatch.setattr(limits, "TILE_PIXELS", 10_000)
    fits.writeto("tall.fits.gz", np.zeros((4000, 500), np.int32))
    maps.write_limits("limits.fits", "counts.fits", 0.1, sigma=3)  # loads the modules
    tracemalloc.start()
    try:
        maps.write_limits("limits.fits", "tall.fits.gz", 0.1, radius=3, sigma=3)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 4000 * 500 * 2
