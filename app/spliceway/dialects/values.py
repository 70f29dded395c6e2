"""Small helpers for JSON values that a client or an upstream wrote, and that may have any shape."""

from typing import Any, NoReturn, TypeVar

import msgspec

from spliceway import wire
from spliceway.dialects import blanks
from spliceway.routing.failure import ApiError
from spliceway.wire import Json

T = TypeVar("T")

NULL = msgspec.Raw(b"null")


def invalid(name: str, problem: str) -> NoReturn:
    raise ApiError(400, f"`{name}` is malformed: {problem}", "invalid_value", param=name)


def decode(raw: msgspec.Raw, decoder: msgspec.json.Decoder[T], name: str) -> T:
    """`name` is the request's field, for the error."""
    try:
        return blanks.decode(raw, decoder)
    except ValueError as error:
        invalid(name, str(error).replace("`$", f"`{name}"))


def convert(value: object, kind: Any, name: str, place: str) -> Any:
    """Like `decode`, for a value that has been decoded with no type. `place` says where in the field it lies."""
    try:
        return blanks.convert(value, kind)
    except msgspec.ValidationError as error:
        invalid(name, f"in {place}: {error}")


def dig(value: Any, *path: str | int) -> Any:
    """The value at `path`, or None wherever there is another shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def dicts(value: object) -> list[Json]:
    """The objects in a list, which may still be undecoded. Anything else is the upstream's to refuse."""
    if type(value) is msgspec.Raw and memoryview(value)[0] == ord("["):
        value = wire.loads(value)
    return [item for item in value if type(item) is dict] if type(value) is list else []


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
