"""A request checked against the official SDKs' parameter types.

Pydantic would check `Iterable` fields lazily and pass unknown keys, so this walks the types itself.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


@cache
def request_type(api: str, stream: bool) -> Any:
    if api == "chat":
        from openai.types.chat import completion_create_params as params

        return params.CompletionCreateParamsStreaming if stream else params.CompletionCreateParamsNonStreaming
    if api == "responses":
        from openai.types.responses import response_create_params as params

        return params.ResponseCreateParamsStreaming if stream else params.ResponseCreateParamsNonStreaming
    from anthropic.types import message_create_params as params

    return params.MessageCreateParamsStreaming if stream else params.MessageCreateParamsNonStreaming


def misfit(api: str, body: dict, extensions: Iterable[str] = ()) -> str | None:
    """The path of the first thing in `body` that the SDK's type has no place for. `extensions` may be anywhere."""
    return _misfit(body, request_type(api, bool(body.get("stream"))), "body", frozenset(extensions))


@cache
def _hints(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _misfit(value: Any, kind: Any, path: str, extensions: frozenset[str]) -> str | None:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return _misfit(value, arguments[0], path, extensions)
    if origin in (Union, UnionType):
        found = [_misfit(value, option, path, extensions) for option in arguments]
        return max(found, key=lambda at: (at.count("."), not at.endswith(("type", "role")))) if all(found) else None
    if is_typeddict(kind):
        return _object_misfit(value, _hints(kind), path, extensions) if isinstance(value, dict) else path
    if origin in (list, Iterable, Sequence) or getattr(origin, "__name__", "") == "SequenceNotStr":
        if not isinstance(value, list):
            return path
        return next(
            filter(None, (_misfit(v, arguments[0], f"{path}.{n}", extensions) for n, v in enumerate(value))), None
        )
    if origin is Literal:
        return None if value in arguments else path
    if kind in (object, Any):
        return None
    expected = {float: (int, float), None: (NoneType,)}.get(kind) or (origin or kind,)
    return None if type(value) in expected else path


def _object_misfit(value: dict, hints: dict[str, Any], path: str, extensions: frozenset[str]) -> str | None:
    for key in sorted(value.keys() - extensions, key=lambda key: (key not in ("type", "role"), key)):
        found = _misfit(value[key], hints[key], f"{path}.{key}", extensions) if key in hints else f"{path}.{key}"
        if found:
            return found
    return next((f"{path}.{k}" for k, hint in hints.items() if get_origin(hint) is Required and k not in value), None)
