"""Decodes parameters from a query string, JSON or Arrow, and encodes results as JSON or Arrow."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from struct import unpack_from
from types import NoneType
from typing import Any
from urllib.parse import unquote, unquote_plus

import numpy as np
import orjson
import pyarrow as pa
from starlette.exceptions import HTTPException

from countlimits._core.confidence import parse_fraction
from countlimits._io.arrow import combine_chunks, is_numeric_type, to_float_array
from countlimits._io.json import JSON_INFINITIES, to_json_value
from countlimits.server.endpoints import Endpoint, Fields

__all__ = [
    "ARROW",
    "FORMATS",
    "JSON",
    "Format",
    "check_query_length",
    "negotiate_format",
    "parse_query",
]

MAX_QUERY_BYTES = 4096
MAX_DIMENSIONS = 8
MAX_RECORD_BATCHES = 10_000

_INFINITIES = frozenset(JSON_INFINITIES)
_PANDAS_INDEX_COLUMN = "__index_level_0__"
_MEDIA_RANGE_WEIGHT = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?|\.\d+)")

# Field indices in Arrow's Message.fbs.
_MESSAGE_HEADER_FIELD = 2
_RECORD_BATCH_COMPRESSION_FIELD = 3


@dataclass(frozen=True)
class Format:
    """A media type for arrays, and the limits on one request in it."""

    name: str
    media_type: str
    decode: Callable[[Endpoint, bytes, Fields], None]
    """Adds a body's parameters to those of the query string."""
    encode: Callable[[Fields, Fields], bytes]
    """Takes the results, and the scalars that describe them."""
    max_body_bytes: int
    max_results: int
    size_advice: str

    @cached_property
    def headers(self) -> tuple[tuple[bytes, bytes], ...]:
        """The headers of every response in this format."""
        return (b"content-type", self.media_type.encode()), (b"vary", b"Accept")

    def check_body_length(self, length: int) -> None:
        """Raise if a body of that many bytes is too large."""
        if length > self.max_body_bytes:
            mebibytes = self.max_body_bytes // 2**20
            raise self.make_size_error(f"A body in {self.name} may be at most {mebibytes} MiB.")

    def make_size_error(self, message: str) -> HTTPException:
        """Return the error for a request that exceeds one of the format's limits."""
        return HTTPException(413, f"{message} {self.size_advice}")


def check_query_length(query: bytes) -> None:
    """Raise if the query string is too long."""
    if len(query) > MAX_QUERY_BYTES:
        raise HTTPException(414, f"A query string may be at most {MAX_QUERY_BYTES} bytes.")


def parse_query(endpoint: Endpoint, query: bytes) -> Fields:
    """Return the parameters in a URL. A plus in a number is a sign, as in 1e+6, not a space."""
    check_query_length(query)
    parameters: Fields = {}
    for pair in query.decode(errors="replace").split("&"):
        name, _, text = pair.partition("=")
        if "%" in pair or "+" in pair:
            name = unquote_plus(name)
            text = unquote(text) if name in endpoint.arguments else unquote_plus(text)
        if name in parameters:
            raise _make_duplicate_error(name)
        if name in endpoint.arguments:
            try:
                parameters[name] = float(text)
            except ValueError:
                parameters[name] = _parse_percentage(name, text)
        elif pair:
            parameters[name] = endpoint.parse_option(name, text)
    return parameters


def _make_duplicate_error(name: str) -> ValueError:
    return ValueError(f"{name} is given twice.")


def _parse_percentage(name: str, text: str) -> float:
    """Parse a level or alpha such as "90%". In another parameter it could mean a relative error."""
    if name in ("level", "alpha") and text.endswith("%"):
        try:
            return parse_fraction(text)
        except ValueError:
            pass
    advice = " For several values, POST an array." if "," in text else ""
    raise ValueError(f"{name} must be a number, but it is {text!r}.{advice}") from None


def _decode_json(endpoint: Endpoint, body: bytes, parameters: Fields) -> None:
    try:
        fields = orjson.loads(body.decode("utf-8-sig"))
    except ValueError as error:
        raise ValueError(
            f"The body is not JSON in UTF-8: {error}. "
            'Missing is null, and the infinities are "Infinity" and "-Infinity".'
        ) from None
    if not isinstance(fields, dict):
        raise ValueError('The body must be an object of parameters, such as {"NAME": [0, 1]}.')
    for name, value in fields.items():
        endpoint.check_parameter_name(name)
        if name in parameters:
            raise _make_duplicate_error(name)
        if isinstance(value, str) and value.endswith("%") and name in endpoint.arguments:
            parameters[name] = _parse_percentage(name, value)
        elif name in endpoint.arguments:
            parameters[name] = _convert_json_numbers(name, value)
        elif not isinstance(value, list | dict):
            parameters[name] = endpoint.parse_option(name, value)
        elif name in endpoint.text_keys and isinstance(value, list):
            parameters[name] = _parse_text_keys(endpoint, name, _to_object_array(name, value)[0])
        else:
            raise ValueError(f"{name} takes one value for the whole request.")


def _to_object_array(name: str, value: Any) -> tuple[Any, set[type]]:
    """Return nested lists as an array, with the types of its elements."""
    elements = np.array(value, object)
    element_types = set(map(type, elements.ravel()))
    if list in element_types or elements.ndim > MAX_DIMENSIONS:
        raise ValueError(
            f"{name} must be a rectangular array, with at most {MAX_DIMENSIONS} dimensions."
        )
    return elements, element_types


def _convert_json_numbers(name: str, value: Any) -> Any:
    if type(value) in (int, float):
        return float(value)
    # The types are checked first, since NumPy would convert true to 1 and "5" to 5.
    elements, element_types = _to_object_array(name, value)
    numeric_types = {int, float, NoneType}
    if not element_types <= numeric_types:
        for flat_index, element in enumerate(elements.flat):
            if type(element) not in numeric_types and element not in JSON_INFINITIES.values():
                index = [*map(int, np.unravel_index(flat_index, elements.shape))] or ""
                text = "an object" if isinstance(element, dict) else orjson.dumps(element).decode()
                raise ValueError(f"{name} must be numbers, but {name}{index} is {text}.")
    numbers = elements.astype(np.float64)
    return numbers if numbers.ndim else float(numbers)


def _parse_text_keys(endpoint: Endpoint, name: str, elements: Any) -> Any:
    """Replace each element of an object array with the choice that it spells."""
    texts = list(map(str, elements.flat))
    choices = {text: endpoint.parse_option(name, text) for text in dict.fromkeys(texts)}
    return np.array([choices[text] for text in texts], object).reshape(elements.shape)


def _encode_json(results: Fields, metadata: Fields) -> bytes:
    fields = {**results, **metadata, **results}  # The results come first, and keep their names.
    # orjson writes NaN as null, and would do the same to an infinity.
    try:
        needs_conversion = not _INFINITIES.isdisjoint(fields.values())
    except TypeError:  # Arrays can't be hashed.
        needs_conversion = True
    if needs_conversion:
        fields = {name: _to_json_values(value) for name, value in fields.items()}
    return orjson.dumps(fields, str, orjson.OPT_SERIALIZE_NUMPY)


def _to_json_values(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return to_json_value(values)
    if values.dtype.kind in "OU":
        return values.tolist()
    if not np.isinf(values).any():
        return np.ascontiguousarray(values)
    elements = values.astype(object)
    for infinity, text in JSON_INFINITIES.items():
        elements[values == infinity] = text
    return elements.tolist()


def _decode_arrow(endpoint: Endpoint, body: bytes, parameters: Fields) -> None:
    if body.startswith((b"ARROW1", b"PAR1")):
        raise ValueError("The body is a file. Send Arrow's stream format, as new_stream writes it.")
    try:
        schema = pa.ipc.open_stream(body).schema
        _validate_schema(endpoint, schema, parameters)
        table = pa.Table.from_batches(_read_batches(body, schema), schema)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise ValueError(f"The body is not an Arrow IPC stream, or is cut short. {error}") from None
    if len(table) > ARROW.max_results:
        raise ARROW.make_size_error(f"Send at most {ARROW.max_results:,} rows, not {len(table):,}.")
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name in endpoint.text_keys:
            parameters[name] = _parse_text_column(endpoint, name, column)
        elif name in endpoint.arguments:
            is_native = column.type == pa.int64() and not column.null_count  # needs no cast
            parameters[name] = column.to_numpy() if is_native else to_float_array(column)


def _parse_text_column(endpoint: Endpoint, name: str, column: pa.ChunkedArray) -> Any:
    strings = combine_chunks(column)
    if strings.type == pa.string_view() and len(strings):
        # Views can share their bytes, so a small body could stand for any amount of text. Each is
        # four 32-bit words, of which the first is its length.
        lengths = np.frombuffer(strings.buffers()[1], np.uint32, 4 * len(strings))[::4]
        ARROW.check_body_length(int(lengths.sum(dtype=np.uint64)))
    encoded = strings.dictionary_encode(null_encoding="encode")
    choices = [endpoint.parse_option(name, text.as_py()) for text in encoded.dictionary]
    indices = to_float_array(pa.chunked_array([encoded.indices])).astype(np.intp)
    return np.array(choices, object)[indices]


def _validate_schema(endpoint: Endpoint, schema: pa.Schema, parameters: Fields) -> None:
    names = set(parameters)
    for field in schema:
        if field.name != _PANDAS_INDEX_COLUMN:
            endpoint.check_parameter_name(field.name)
        if field.name in endpoint.text_keys:
            if field.type not in (pa.string(), pa.large_string(), pa.string_view()):
                raise ValueError(f"{field.name} must be strings, but its type is {field.type}.")
        elif field.name in endpoint.options:
            raise ValueError(f"{field.name} goes in the URL, and not in a column.")
        elif not is_numeric_type(field.type):
            raise ValueError(f"{field.name} must be numbers, but its type is {field.type}.")
        if field.name in names:
            raise _make_duplicate_error(field.name)
        names.add(field.name)


def _read_batches(body: bytes, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    messages = iter(pa.ipc.MessageReader.open_stream(body))
    next(messages)  # the schema
    for index, message in enumerate(messages):
        if index >= MAX_RECORD_BATCHES:
            raise HTTPException(413, f"Send at most {MAX_RECORD_BATCHES:,} record batches.")
        if message.type != "record batch" or _may_be_compressed(message):
            raise ValueError("Send one uncompressed stream, as Arrow 1.0 or later writes it.")
        batch = pa.ipc.read_record_batch(message, schema)
        batch.validate(full=True)
        yield batch


def _may_be_compressed(message: pa.Message) -> bool:
    """Return whether decoding the record batch could decompress it.

    A few compressed bytes can claim any amount of memory, and pyarrow can't report compression
    without decoding. So this reads RecordBatch.compression from the flatbuffer, which Arrow has
    verified. Before metadata version 5, compression was declared elsewhere.
    """
    if message.metadata_version < pa.ipc.MetadataVersion.V5:
        return True
    flatbuffer = message.metadata
    root_offset = unpack_from("<I", flatbuffer)[0]
    header_offset = _find_subtable(flatbuffer, root_offset, _MESSAGE_HEADER_FIELD)
    if header_offset is None:
        return True
    return _find_subtable(flatbuffer, header_offset, _RECORD_BATCH_COMPRESSION_FIELD) is not None


def _find_subtable(flatbuffer: pa.Buffer, table_offset: int, field_index: int) -> int | None:
    """Return the offset of the table that a field refers to, or None if the field is absent."""
    vtable_offset = table_offset - unpack_from("<i", flatbuffer, table_offset)[0]
    vtable_size = unpack_from("<H", flatbuffer, vtable_offset)[0]
    entry_offset = 4 + 2 * field_index  # two 16-bit sizes, then a 16-bit entry for each field
    if entry_offset >= vtable_size:
        return None
    field_offset = unpack_from("<H", flatbuffer, vtable_offset + entry_offset)[0]
    if not field_offset:
        return None
    position = table_offset + field_offset
    return int(position + unpack_from("<I", flatbuffer, position)[0])


def _encode_arrow(results: Fields, metadata: Fields) -> bytes:
    if any(np.ndim(values) > 1 for values in results.values()):
        raise ValueError("An Arrow column has one dimension. Flatten the arrays, or accept JSON.")
    columns = {
        name: pa.array(np.atleast_1d(values), from_pandas=True) for name, values in results.items()
    }
    texts = {name: str(value) for name, value in metadata.items() if value is not None}
    table, sink = pa.table(columns, metadata=texts), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


# Decoding and encoding JSON hold the GIL, so its limits bound the delay of other requests.
JSON = Format(
    "JSON",
    "application/json",
    _decode_json,
    _encode_json,
    max_body_bytes=8 * 2**20,
    max_results=250_000,
    size_advice="Split the batch, or use Arrow.",
)
ARROW = Format(
    "Arrow",
    "application/vnd.apache.arrow.stream",
    _decode_arrow,
    _encode_arrow,
    max_body_bytes=64 * 2**20,
    max_results=2_000_000,
    size_advice="Split the batch.",
)
FORMATS = {format.media_type: format for format in (JSON, ARROW)}


@lru_cache(maxsize=64)
def negotiate_format(accept: bytes, default_media_type: str = JSON.media_type) -> Format:
    """Return the format that an Accept header prefers (RFC 9110, section 12.5.1).

    The most specific matching range gives a format's weight. Between equal weights, a format that
    is named wins, and then the default. A header that matches neither format is ignored.
    """
    weights = {}
    for media_range in accept.decode("latin-1").lower().split(","):
        match = _MEDIA_RANGE_WEIGHT.search(media_range)
        weights[media_range.partition(";")[0].strip()] = float(match[1]) if match else 1.0

    def get_weight(media_type: str) -> float | None:
        ranges = (media_type, media_type.partition("/")[0] + "/*", "*/*")
        return next((weights[name] for name in ranges if name in weights), None)

    def rank_format(media_type: str) -> tuple[float, bool, bool]:
        return get_weight(media_type) or 0, media_type in weights, media_type == default_media_type

    candidates = [media_type for media_type in FORMATS if get_weight(media_type) != 0]
    if not candidates:
        raise HTTPException(406, f"Accept must allow {' or '.join(FORMATS)}.", {"Vary": "Accept"})
    return FORMATS[max(candidates, key=rank_format)]
