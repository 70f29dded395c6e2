"""JSON at msgspec's speed, for text that msgspec alone would refuse.

Clients and models both cut emoji in half, which leaves a lone surrogate escape. That is legal JSON,
msgspec rejects it, and the standard library accepts it.
"""

import json
from typing import Any

import msgspec

Json = dict[str, Any]

_ANY: msgspec.json.Decoder[Any] = msgspec.json.Decoder()
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_encode = msgspec.json.Encoder().encode


def loads(data: bytes | msgspec.Raw) -> Any:
    """Raises ValueError."""
    try:
        return _ANY.decode(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return json.loads(bytes(data))


def reread(data: bytes) -> Any:
    """All of what a typed decoder has accepted. The fields that it skipped can hold bad UTF-8 or an absurd number."""
    try:
        return loads(data)
    except ValueError:
        return json.loads(data.decode(errors="replace"), parse_int=lambda text: int(text) if len(text) < 99 else None)


def reread_text(text: str) -> Any:
    """JSON that came inside a string and has been checked, such as a tool call's arguments."""
    return reread(text.encode(errors="surrogatepass"))


def fields(data: bytes) -> dict[str, msgspec.Raw]:
    """An object's top level, with its values left as they were written. Raises ValueError."""
    try:
        return _FIELDS.decode(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return {key: msgspec.Raw(dumps(value)) for key, value in msgspec.convert(json.loads(data), Json).items()}


def dumps(value: object) -> bytes:
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), default=_plain).encode()


def _plain(value: object) -> object:
    return loads(value) if isinstance(value, msgspec.Raw) else msgspec.to_builtins(value)


def without_lone_surrogates(data: bytes) -> bytes:
    """Each becomes a question mark."""
    return json.dumps(json.loads(data), separators=(",", ":"), ensure_ascii=False).encode(errors="replace")


def is_object(text: str) -> bool:
    try:
        fields(text.encode(errors="replace"))
    except (ValueError, RecursionError):
        return False
    return True
