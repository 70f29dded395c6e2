"""A client's request, and what it becomes for one target."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec

from spliceway import wire
from spliceway.dialects.emulation import Emulation
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.values import NULL, decode
from spliceway.routing.failure import ApiError

if TYPE_CHECKING:
    from spliceway.dialects.dialect import ClientDialect, Dialect

T = TypeVar("T")


@dataclass(slots=True)
class Request:
    """Never changed once it is read: every attempt starts from the original."""

    dialect: "ClientDialect"
    id: str
    """Unique and not to be guessed. The ids that we write for an answer are made from it."""
    body: bytes
    fields: dict[str, msgspec.Raw]
    model: str
    stream: bool
    headers: dict[str, str]
    """The client's headers that may go upstream, in lower case."""
    query: str = ""
    client: str = ""
    """The name of its key under `clients`, if it has one."""
    parsed: Prompt | None = None

    def prompt(self) -> Prompt:
        """The neutral form, made when it is first needed."""
        if (prompt := self.parsed) is None:
            prompt = self.dialect.parse(self)
            prompt.pair_results()
            self.parsed = prompt
        return prompt

    def changed(self, values: wire.Json) -> "Request":
        """A copy with these fields set. None takes a field away. `body` stays as it came."""
        fields = self.fields | {name: msgspec.Raw(wire.dumps(value)) for name, value in values.items()}
        gone = [name for name, value in values.items() if value is None]
        return replace(self, fields={name: raw for name, raw in fields.items() if name not in gone}, parsed=None)

    def forget_prompt(self) -> None:
        """It can take several times the body's memory, and most requests need it only once."""
        self.parsed = None

    @property
    def turns(self) -> msgspec.Raw:
        """Its conversation, as the client wrote it."""
        return self.fields.get(self.dialect.turns_field, NULL) if self.dialect.turns_field else NULL

    def get(self, name: str) -> Any:
        return _value(self.fields, name)


def _value(fields: dict[str, msgspec.Raw], name: str) -> Any:
    """Raises ApiError. Reading the top level does not look for bad UTF-8 or an absurd number inside a value."""
    raw = fields.get(name)
    try:
        return None if raw is None else wire.loads(raw)
    except (ValueError, RecursionError) as error:
        raise ApiError(400, f"`{name}` cannot be read: {error}", "invalid_json", param=name) from None


def read(request: Request, name: str, decoder: msgspec.json.Decoder[T]) -> T | None:
    """A field that must have the decoder's type."""
    raw = request.fields.get(name, NULL)
    return None if raw == NULL else decode(raw, decoder, name)


def read_json(
    dialect: "ClientDialect", id: str, body: bytes, headers: dict[str, str], *, always_streams: bool = False
) -> Request:
    try:
        fields = wire.fields(body)
    except ValueError as error:
        raise ApiError(400, f"The request body is not a JSON object: {error}", "invalid_json") from None
    except RecursionError:
        raise ApiError(400, "The request body is nested too deeply.", "invalid_json") from None
    model, stream = _value(fields, "model"), _value(fields, "stream")
    if not model or not isinstance(model, str):
        raise ApiError(400, "The request must name a model, as a string.", "missing_model", param="model")
    if stream is not None and not isinstance(stream, bool):
        raise ApiError(400, "`stream` must be true or false.", "invalid_type", param="stream")
    return Request(dialect, id, body, fields, model, always_streams or bool(stream), headers)


class Rest(NamedTuple):
    """Asks a target for the rest of a cut answer."""

    partial: str
    """The text of the assistant turn to add."""
    instruction: str | None
    """The user turn that follows it. None asks for a prefill."""
    limit: int | None
    """The token limit that is left, if the client set one."""
    has_text: bool = True
    """False if the answer holds only hosted calls so far. `partial` then stands in for those."""
    after_hosted_calls: bool = False
    """The instruction tells of calls that a provider has run."""


class ToolName(NamedTuple):
    """What the client calls a tool that went upstream as a plain function."""

    name: str
    namespace: str | None = None
    custom: bool = False
    """The client expects free text, which the upstream writes as `{"input": "..."}`."""
    search: bool = False
    """The client expects a `tool_search_call` item."""
    encrypted: bool = False
    """See `Tool.encrypted`."""


@dataclass(slots=True)
class UpstreamRequest:
    dialect: "Dialect"
    """The format of this call, which need not be the target's usual one."""
    url: str
    body: bytes
    headers: dict[str, str]
    """The client's headers that suit this target, and those that the API requires. No key."""
    notes: list[str] = field(default_factory=list)
    """What was left out or changed. They are logged, so they hold nothing of a prompt."""
    tools: dict[str, ToolName] = field(default_factory=dict)
    """By the name that the upstream was given, for tools that had to be renamed or wrapped."""
    emulated: Emulation | None = None
    bearer_from: str = ""
    """The header in which the target's key is usually sent, if this endpoint wants it as a bearer token."""
    usage_is_ours: bool = False
    prefilled: bool = False
    """The model is to go on from the last turn."""
    abridgeable: bool = False
    """Its turns had to be read, and no rule needed them all at once. See `abridge`."""
    wants_bare_text: bool = False
    """It is translated from a request that asks for neither reasoning nor JSON."""

    @property
    def offers_tools(self) -> bool:
        """Every format has a field of this name. Inside a text, the closing quote would be escaped."""
        return b'"tools"' in self.body
