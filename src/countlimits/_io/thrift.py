"""Thrift's compact protocol, for the types that a Parquet footer contains.

pyarrow can read a footer but can't change the offsets in it, which joining row groups needs.
"""

from typing import Any

__all__ = ["BINARY", "LIST", "STRUCT", "Struct", "decode_struct", "encode_struct"]

type Struct = dict[int, tuple[int, Any]]
"""The type code and value of each field, by field ID. A list's value is (type code, elements)."""

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12

_FIXED_SIZES = {_TRUE: 0, _FALSE: 0, _BYTE: 1, _DOUBLE: 8}  # A boolean is its own type code.
_MAX_NIBBLE = 15


def decode_struct(data: bytes) -> Struct:
    """Decode the struct at the start of `data`."""
    fields: Struct = _Decoder(data).read_value(STRUCT)
    return fields


def encode_struct(fields: Struct) -> bytes:
    """Encode a struct. In a list of structs, an element may be bytes that are encoded already."""
    output = bytearray()
    _write_value(output, STRUCT, fields)
    return bytes(output)


class _Decoder:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def read_value(self, type_code: int) -> Any:
        if type_code in (_I16, _I32, _I64):
            zigzag = self._read_varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if type_code == STRUCT:
            fields, field_id = {}, 0
            while header := self._read_bytes(1)[0]:
                delta, field_type = divmod(header, 16)
                field_id = field_id + delta if delta else self.read_value(_I16)
                fields[field_id] = field_type, self.read_value(field_type)
            return fields
        if type_code == LIST:
            count, element_type = divmod(self._read_bytes(1)[0], 16)
            if count == _MAX_NIBBLE:
                count = self._read_varint()
            return element_type, [self.read_value(element_type) for _ in range(count)]
        size = self._read_varint() if type_code == BINARY else _FIXED_SIZES[type_code]
        return self._read_bytes(size)

    def _read_bytes(self, size: int) -> bytes:
        self._offset += size
        return self._data[self._offset - size : self._offset]

    def _read_varint(self) -> int:
        value = shift = 0
        while (byte := self._read_bytes(1)[0]) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift


def _write_value(output: bytearray, type_code: int, value: Any) -> None:
    if isinstance(value, bytes):
        if type_code == BINARY:
            _write_varint(output, len(value))
        output += value
    elif type_code == STRUCT:
        previous_id = 0
        for field_id, (field_type, field_value) in sorted(value.items()):
            if field_id - previous_id <= _MAX_NIBBLE:
                output.append((field_id - previous_id) << 4 | field_type)
            else:
                output.append(field_type)
                _write_value(output, _I16, field_id)
            _write_value(output, field_type, field_value)
            previous_id = field_id
        output.append(0)
    elif type_code == LIST:
        element_type, elements = value
        output.append(min(len(elements), _MAX_NIBBLE) << 4 | element_type)
        if len(elements) >= _MAX_NIBBLE:
            _write_varint(output, len(elements))
        for element in elements:
            _write_value(output, element_type, element)
    else:
        _write_varint(output, (value << 1) ^ (value >> 63))


def _write_varint(output: bytearray, value: int) -> None:
    while value > 0x7F:
        output.append(value & 0x7F | 0x80)
        value >>= 7
    output.append(value)
