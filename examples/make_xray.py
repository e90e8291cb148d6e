"""Generate xray.csv, a synthetic catalogue of X-ray counts at the positions of 24 galaxies.

No source is real. Run it as ``python examples/make_xray.py``.
"""

from pathlib import Path

import numpy as np

SOURCE_COUNT = 24
SEED = 20
PSF_FRACTION = 0.9
FLUX_PER_RATE = 1.2e-11  # erg cm-2 s-1 for 1 count/s
BACKGROUND_DENSITY = 2e-6  # count s-1 arcsec-2
UNOBSERVED_ROW = 17


def format_sexagesimal(value: float, decimals: int) -> str:
    """Format hours or degrees as 12:34:56.7."""
    minutes, seconds = divmod(round(abs(value) * 3600, decimals), 60)
    return f"{minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:0{3 + decimals}.{decimals}f}"


def generate_catalogue() -> str:
    """Return the text of the file."""
    rng = np.random.default_rng(SEED)
    lines = ["id,ra,dec,z,counts,bkg,off_counts,src_area,off_area,exposure"]
    for row, hours in enumerate(np.sort(rng.uniform(3.52, 3.56, SOURCE_COUNT)), 1):
        degrees, redshift = rng.uniform(27.6, 28.0), rng.uniform(0.1, 2.5)
        exposure = round(rng.uniform(35_000, 50_000), -1)
        area = round(rng.uniform(6, 60), 1)
        off_area = round(area * rng.uniform(8, 20))
        flux = 10 ** rng.normal(-14.7, 0.75)
        source = flux / FLUX_PER_RATE * exposure * PSF_FRACTION
        background = round(BACKGROUND_DENSITY * exposure * area, 2)
        counts = rng.poisson(source + background)
        off_counts = rng.poisson(BACKGROUND_DENSITY * exposure * off_area)
        data = f"{counts},{background:.2f},{off_counts},{area},{off_area},{exposure:.0f}"
        position = f"{format_sexagesimal(hours, 2)},-{format_sexagesimal(degrees, 1)}"
        lines.append(
            f"{row:03},{position},{redshift:.3f},{',' * 5 if row == UNOBSERVED_ROW else data}"
        )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("xray.csv").write_text(generate_catalogue(), newline="\n")
