"""A client's request, and what it becomes for one target."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from spliceway.core import wire
from spliceway.core.failure import ApiError
from spliceway.core.resume import Resume


@dataclass(slots=True)
class Request:
    """Never changed once it is read: every attempt starts from the original."""

    api: str
    """`chat`, `responses`, `anthropic`, or `plain` for a call that carries no conversation."""
    path: str
    """Below /v1, such as `/chat/completions`."""
    body: bytes
    fields: dict[str, msgspec.Raw]
    model: str
    stream: bool
    headers: dict[str, str] = field(default_factory=dict)
    """The client's headers that may go upstream, in lower case."""
    parsed: Any = None
    """The neutral form, kept by whoever first needs it."""

    def get(self, name: str) -> Any:
        """Raises ApiError. Reading the top level does not look for bad UTF-8 or an absurd number inside a value."""
        raw = self.fields.get(name)
        try:
            return None if raw is None else wire.loads(raw)
        except (ValueError, RecursionError) as error:
            raise ApiError(400, f"`{name}` cannot be read: {error}", "invalid_json", param=name) from None


def read(api: str, path: str, body: bytes, headers: dict[str, str]) -> Request:
    try:
        fields = wire.fields(body)
        request = Request(api, path, body, fields, "", False, headers)
        model, stream = request.get("model"), request.get("stream")
    except ValueError as error:
        raise ApiError(400, f"The request body is not a JSON object: {error}", "invalid_json") from None
    except RecursionError:
        raise ApiError(400, "The request body is nested too deeply.", "invalid_json") from None
    if not model or not isinstance(model, str):
        raise ApiError(400, "The request must name a model, as a string.", "missing_model", param="model")
    if stream is not None and not isinstance(stream, bool):
        raise ApiError(400, "`stream` must be true or false.", "invalid_type", param="stream")
    request.model, request.stream = model, bool(stream)
    return request


class Rest(NamedTuple):
    """Asks a target for the rest of a cut answer."""

    resume: Resume
    limit: int | None
    """The token limit that is left, if the client set one."""


class ToolName(NamedTuple):
    """What the client calls a tool that went upstream as a plain function."""

    name: str
    namespace: str | None = None
    custom: bool = False
    """The client expects free text, which the upstream writes as `{"input": "..."}`."""
    search: bool = False
    """The client expects a `tool_search_call` item."""


@dataclass(slots=True)
class Fitted:
    api: str
    """The API of this call, which need not be the target's usual one."""
    url: str
    body: bytes
    headers: dict[str, str]
    """The client's headers that suit this target, and those that the API requires. No key."""
    notes: list[str] = field(default_factory=list)
    """What was left out or changed. They are logged, so they hold nothing of a prompt."""
    tools: dict[str, ToolName] = field(default_factory=dict)
    """By the name that the upstream was given, for tools that had to be renamed or wrapped."""
