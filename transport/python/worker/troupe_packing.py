"""The part of msgpack that batches use: arrays, strings, bytes and unsigned integers.

The `msgpack` package would have to be added to each model's environment, which one that brings all
its wheels along, for a machine without a package index, cannot do.
"""

from __future__ import annotations

import struct
from typing import Any

_SHORT_ARRAY, _SHORT_TEXT = 0x90, 0xA0
_BYTES, _NUMBER, _TEXT, _ARRAY = 0xC6, 0xCF, 0xDB, 0xDD
# A tag's kind, and the width of the number or length that follows it.
_LONG_FORMS = {
    0xC4: (_BYTES, 1),
    0xC5: (_BYTES, 2),
    0xC6: (_BYTES, 4),
    0xCC: (_NUMBER, 1),
    0xCD: (_NUMBER, 2),
    0xCE: (_NUMBER, 4),
    0xCF: (_NUMBER, 8),
    0xD9: (_TEXT, 1),
    0xDA: (_TEXT, 2),
    0xDB: (_TEXT, 4),
    0xDC: (_ARRAY, 2),
    0xDD: (_ARRAY, 4),
}
_pack_length = struct.Struct(">BI").pack
_pack_number = struct.Struct(">BQ").pack


def pack(value: Any, out: bytearray) -> None:
    """Appends it in the widest forms, which take the least time to choose."""
    if isinstance(value, str):
        text = value.encode()
        out += _pack_length(_TEXT, len(text))
        out += text
    elif isinstance(value, bytes):
        out += _pack_length(_BYTES, len(value))
        out += value
    elif isinstance(value, int):
        out += _pack_number(_NUMBER, value)
    else:
        out += _pack_length(_ARRAY, len(value))
        for element in value:
            pack(element, out)


def unpack(data: bytes) -> Any:
    return _unpack_elements(data, 0, 1)[0][0]


def _unpack_elements(data: bytes, at: int, count: int) -> tuple[list[Any], int]:
    values: list[Any] = []
    for _ in range(count):
        tag = data[at]
        at += 1
        if tag < 0x80:
            values.append(tag)
            continue
        if _SHORT_ARRAY <= tag < _SHORT_TEXT:
            kind, size = _ARRAY, tag - _SHORT_ARRAY
        elif _SHORT_TEXT <= tag < 0xC0:
            kind, size = _TEXT, tag - _SHORT_TEXT
        else:
            kind, width = _LONG_FORMS[tag]
            size = int.from_bytes(data[at : at + width], "big")
            at += width

        if kind == _NUMBER:
            values.append(size)
        elif kind == _ARRAY:
            elements, at = _unpack_elements(data, at, size)
            values.append(elements)
        else:
            body = data[at : at + size]
            values.append(body.decode() if kind == _TEXT else body)
            at += size
    return values, at
