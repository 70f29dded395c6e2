"""Decode a request or an event, though its unused fields hold blanks of the wrong type.

Many programs write every unused field as null. Those in Lua or PHP cannot tell an empty list from an empty object.
Lenient servers and the vendors' SDKs accept both.
"""

from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec.inspect import AnyType, DictType, ListType, StrType, StructType, Type, UnionType, type_info

from spliceway import wire

T = TypeVar("T")

_layout = cache(type_info)
_TAKEN_AS_IT_IS: dict[type[Type], type] = {StrType: str, DictType: dict, AnyType: object}


def decode(data: bytes | msgspec.Raw, decoder: msgspec.json.Decoder[T]) -> T:
    """Raises ValueError. The decoder's type must hold no `msgspec.Raw`."""
    try:
        return decoder.decode(data)
    except msgspec.DecodeError:
        value: T = convert(wire.loads(data), decoder.type)
        return value


def convert(value: object, kind: Any) -> Any:
    """Like `decode`, for a value that is no longer JSON text."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return msgspec.convert(value and _without_blanks(value, _layout(kind)), kind)


def _without_blanks(value: Any, kind: Type) -> Any:
    """None if `value` itself is such a blank. Free-form values, such as a tool's input, are not looked into."""
    for option in kind.types if isinstance(kind, UnionType) else [kind]:
        if isinstance(option, ListType) and isinstance(value, list):
            return [item and _without_blanks(item, option.item_type) for item in value]
        if isinstance(option, StructType) and isinstance(value, dict):
            given = [field for field in option.fields if value.get(field.encode_name) is not None]
            fields = {field.encode_name: _without_blanks(value[field.encode_name], field.type) for field in given}
            return {name: inner for name, inner in fields.items() if inner is not None}
        if isinstance(value, _TAKEN_AS_IT_IS.get(type(option), ())):
            return value
    return None if value in ("", [], {}) else value
