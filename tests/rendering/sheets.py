"""Tables for the tests to print."""

import io

import pyarrow as pa

from countlimits import rendering
from countlimits.rendering import Column, Dataset, Limit, Math, Measurement, Number, Sheet

SPECIAL_CHARACTERS = r"_ % & # $ { } ~ ^ \ < >"


def make_catalogue(row_count, *extra_columns, **fields):
    fluxes = [
        Measurement(12.34e-15, 8.91e-15, 16.48e-15),
        Limit(5.51e-15),
        None,
        Measurement(0.0, 0.0, 1.84e-15),
    ]
    rows = range(row_count)
    columns = [
        Column("Source", [f"SRC{row:03d}" for row in rows]),
        Column(Math(r"n_\mathrm{obs}"), [Number(7 * row) for row in rows]),
        Column("Flux", [fluxes[row % 4] for row in rows], "erg cm-2 s-1", power=None),
    ]
    defaults = {
        "caption": "Faint sources",
        "label": "tab:sources",
        "notes": ["Limits are one-sided."],
        "max_runs": 1,
    }
    return Sheet([*columns, *extra_columns], **defaults | fields)


def make_sheet_of_text(text, cells=None):
    """Return a table that has `text` in each of the six positions where text can go."""
    column = Column(text, cells or [text], groups=(text,))
    return Sheet([column], caption=text, label=text, notes=[text], sections={0: text})


def write_dataset(data, format, infos=None, destination=None, options=None, **fields):
    """Write the columns in `data`, and return the bytes unless there is a `destination`."""
    stream = io.BytesIO()
    rendering.write_output(
        destination or stream,
        format,
        rendering.RenderOptions(**options or {}),
        build_sheet=None,
        build_dataset=lambda: Dataset(pa.table(data), infos or {}, **fields),
    )
    return stream.getvalue()
