"""The JSON header in a Parquet file's metadata, from which its rows can be computed again."""

import json
from functools import lru_cache
from hashlib import sha256

from countlimits import __version__
from countlimits.tables.spec import Spec, parse_stored_spec

__all__ = ["HEADER_KEY", "build_metadata", "hash_definition", "parse_header"]

HEADER_KEY = b"countlimits"
FORMAT_VERSION = 1


def build_metadata(spec: Spec) -> dict[bytes, bytes]:
    """Return the file metadata for a spec. The fields beside `spec` are for other readers."""
    fields = {
        "format": FORMAT_VERSION,
        "version": __version__,
        "title": spec.display_title,
        "source": spec.source,
        **spec.summary,
        "spec": spec.to_mapping(),
    }
    return {HEADER_KEY: json.dumps(fields).encode()}


@lru_cache(4)  # Every part of a dataset, and every Dask task, has the same header.
def parse_header(header: bytes) -> tuple[Spec, str]:
    """Return the spec in a header, and the version of the package that wrote it."""
    try:
        fields = json.loads(header)
        format_version, version = fields["format"], fields.get("version")
        if format_version == FORMAT_VERSION:
            return parse_stored_spec(dict(fields["spec"])), version
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(
            f"Its countlimits metadata is damaged, or comes from a newer version. {error}"
        ) from None
    raise ValueError(
        f"It has table format {format_version!r}, from countlimits {version}, but this version "
        f"({__version__}) reads format {FORMAT_VERSION}. Upgrade countlimits."
    )


def hash_definition(spec: Spec) -> str:
    """Return a digest of the axes and value columns, which determine the rows."""
    fields = spec.to_mapping()
    return sha256(json.dumps([fields["axes"], fields["values"]]).encode()).hexdigest()[:16]
