"""Decode a request or an event, though its unused fields hold blanks of the wrong type.

Many programs write every unused field as null. Those in Lua or PHP cannot tell an empty list from an empty object.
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
    """Like `decode`, for a value that is no longer JSON text. It may change `value`, to spare a large one a copy."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        _remove_blanks(value, _layout(kind))
        return msgspec.convert(value, kind)


def _remove_blanks(value: Any, kind: Type) -> bool:
    """Returns whether `value` itself is such a blank. Free-form values, such as a tool's input, are not looked into."""
    for option in kind.types if isinstance(kind, UnionType) else [kind]:
        if isinstance(option, ListType) and isinstance(value, list):
            for item in value:
                _remove_blanks(item, option.item_type)
            return False
        if isinstance(option, StructType) and isinstance(value, dict):
            for field in option.fields:
                if (name := field.encode_name) in value and _remove_blanks(value[name], field.type):
                    del value[name]
            return False
        if isinstance(value, _TAKEN_AS_IT_IS.get(type(option), ())):
            return False
    return value in (None, "", [], {})
