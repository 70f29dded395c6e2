"""Decode an upstream's event, though its unused fields hold blanks of the wrong type. The vendors' SDKs accept those.

Many servers write every unused field as null. Those in Lua or PHP cannot tell an empty list from an empty object.
"""

from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.inspect import ListType, StructType, Type, UnionType, type_info

from spliceway import wire

T = TypeVar("T")

_layout = cache(type_info)


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Raises ValueError, as `wire.decode` does."""
    try:
        return decoder.decode(data)
    except msgspec.DecodeError:
        kind: Any = decoder.type
        value: T = msgspec.convert(_without_blanks(wire.loads(data), _layout(kind)), kind)
        return value


def _without_blanks(value: Any, kind: Type) -> Any:
    """None if `value` itself is a blank. Free-form values, such as a tool's input, are not looked into."""
    for option in kind.types if isinstance(kind, UnionType) else [kind]:
        if isinstance(option, ListType) and isinstance(value, list):
            return [_without_blanks(item, option.item_type) if item else item for item in value]
        if isinstance(option, StructType) and isinstance(value, dict):
            kinds = {field.encode_name: field.type for field in option.fields}
            fields = {name: _without_blanks(value.get(name), kinds[name]) for name in kinds}
            return {name: inner for name, inner in fields.items() if inner is not None}
    return None if value in ("", [], {}) else value
