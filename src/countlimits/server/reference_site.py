"""The reference site under /tables/, whose files are generated on first use and kept in memory."""

from collections.abc import Sequence
from io import BytesIO

from countlimits._io.formats import FORMATS, infer_format
from countlimits.tables import Table, site

__all__ = ["ReferenceSite"]

MAX_PAGE_ROWS = 20_000
"""A larger table can be looked up, but has no page and no downloads."""

_MEDIA_TYPES = {
    "html": "text/html",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "latex": "text/x-tex",
}


class ReferenceSite:
    """The index, and a page and downloads for each complete table that is small enough."""

    def __init__(self, tables: Sequence[Table]) -> None:
        self._tables = [
            table
            for table in tables
            if table.has_spec and len(table) == table.spec.row_count <= MAX_PAGE_ROWS
        ]
        site.validate_page_names(self._tables)
        self._sources: dict[str, Table | None] = {
            f"{table.name}.{suffix}": table
            for table in self._tables
            for suffix in ("html", *site.DOWNLOADS)
        }
        self._sources["index.html"] = None
        self._contents: dict[str, bytes] = {}

    def __contains__(self, file_name: str) -> bool:
        return file_name in self._sources

    def get_file(self, file_name: str) -> tuple[bytes, str]:
        """Return the content and the media type of one of the site's files."""
        format = infer_format(file_name, None, list(FORMATS))
        if file_name not in self._contents:
            self._contents[file_name] = self._generate_file(self._sources[file_name], format)
        return self._contents[file_name], _MEDIA_TYPES[format]

    def _generate_file(self, table: Table | None, format: str) -> bytes:
        if table is None:
            return site.render_index(self._tables).encode()
        if format == "html":
            return site.render_page(table).encode()
        stream = BytesIO()
        table.write(stream, format=format)
        return stream.getvalue()
