"""The side of a dialect that faces a client: frames in, one valid stream or body out, whoever wrote them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct, structs

from spliceway import wire
from spliceway.config.target import Chain, Target
from spliceway.dialects import sse, tags
from spliceway.dialects.frames import Call, Citation, Ending, Fragment, Frame, FramePart, Native, Refusal, Seal, Usage
from spliceway.dialects.request import Request, ToolName
from spliceway.dialects.response_store import ResponseStore
from spliceway.routing.failure import ApiError

if TYPE_CHECKING:
    from spliceway.dialects.dialect import Dialect


class Source(Struct, frozen=True, gc=False):
    """All that a writer knows of the attempt whose frames it writes, besides the frames and their Ending."""

    dialect: "Dialect"
    target: Target
    tools: dict[str, ToolName]
    live_calls: bool
    rewritten: bool
    """Its frames no longer say what its own events do."""
    id: str
    """The upstream's id for its answer, if it has given one."""
    model: str
    usage: Usage | None
    """As far as the upstream had reported it when output began."""
    usage_is_ours: bool = False
    several_choices: bool = False
    content_type: str | None = None


class Writer(ABC):
    source: Source

    def __init__(self, request: Request, chain: Chain, clock: Callable[[], float], store: ResponseStore) -> None:
        """`clock` gives the Unix time."""
        self.request, self.chain, self.clock, self.store = request, chain, clock, store
        self.same_dialect = False
        self.native = False
        """The source speaks the client's API, with the client's own tools."""
        self.relaying = False
        """The source's events can go out as they are, because no other attempt's have."""
        self.content_type: str | None = None
        """Set only where the reply is neither JSON nor events."""

    def attach(self, source: Source, *, continues: bool) -> None:
        """`continues`: the client has output from an earlier source."""
        self.source, self.same_dialect = source, source.dialect is self.request.dialect
        self.native = self.same_dialect and not source.tools and not source.rewritten
        self.relaying = self.native and not continues

    def streams(self, body: bytes | None) -> bool:
        """Whether the client gets a stream. `body` is the upstream's, if that was not streamed."""
        return self.request.stream

    def write_all(self, frames: list[Frame]) -> bytes:
        return b"".join(map(self.write, frames))

    @abstractmethod
    def write(self, frame: Frame) -> bytes: ...

    @abstractmethod
    def end(self, frames: list[Frame], ending: Ending) -> bytes:
        """The frames that were still held, and the close of the stream."""

    @abstractmethod
    def whole(self, frames: list[Frame], ending: Ending, body: bytes | None) -> bytes:
        """A non-streamed reply. `body` is the upstream's, if that was not streamed either."""

    def keepalive(self, source: Source | None) -> bytes:
        """Something that the client's idle timer counts. `source` is the running attempt."""
        return sse.comment("keep-alive")

    def fail(self, error: ApiError) -> bytes:
        """The end of a stream, in a form that SDKs raise on. Empty if only a broken connection can say so."""
        return sse.event(wire.dumps(self.request.dialect.error_body(error)))


class Translator(Writer):
    """A writer that can also build its API's events from the neutral view."""

    def translate(self, frame: Frame) -> bytes:
        out = self.reasoning(frame.reasoning) if frame.reasoning else b""
        if frame.text:
            out += self.text(frame.text)
        return out + b"".join(map(self._part, frame.parts)) if frame.parts else out

    def _part(self, part: FramePart) -> bytes:
        match part:
            case Fragment(call, arguments, first) if self.source.live_calls:
                return self.call(self.as_client_knows(call), arguments, first=first, last=False)
            case Fragment(call, _, True) if call.is_whole:
                call = self.as_client_knows(call)
                return self.call(call, full_arguments(call), first=True, last=True)
            case Refusal(text):
                return self.refusal(text)
            case Citation():
                return self.cite(part)
            case Seal():
                return self.seal(part)
            case Native(body, _) if self.same_dialect:
                return self.insert(body)
        return b""

    @abstractmethod
    def text(self, text: str) -> bytes: ...

    @abstractmethod
    def reasoning(self, text: str) -> bytes: ...

    @abstractmethod
    def call(self, call: Call, arguments: str, *, first: bool, last: bool) -> bytes: ...

    def refusal(self, text: str) -> bytes:
        return self.text(text)

    @abstractmethod
    def cite(self, citation: Citation) -> bytes: ...

    def seal(self, seal: Seal) -> bytes:
        return b""

    def insert(self, body: wire.Json) -> bytes:
        """A block or item of the client's own API."""
        return b""

    def marked(self, seal: Seal) -> str:
        """A seal as the client should keep it: tagged with its provider, wherever there could be doubt."""
        target = self.source.target
        certain = self.native and target.provider == self.chain.state_holder
        certain = certain and self.request.dialect.name not in target.others_speak
        return seal.value if certain else tags.tag_seal(seal, target.provider)

    def as_client_knows(self, call: Call) -> Call:
        tool = self.source.tools.get(call.name)
        if tool is None:
            return call
        call = structs.replace(call, name=tool.name, namespace=tool.namespace, unencrypted=tool.encrypted)
        if tool.custom and not call.custom:
            wrapped = wire.reread_text(full_arguments(call)).get("input")
            call = structs.replace(
                call, custom=True, fragments=[wrapped] if isinstance(wrapped, str) else call.fragments
            )
        return call

    def usage(self, ending: Ending) -> Usage:
        """For the APIs in which usage is not optional."""
        return ending.usage or Usage()


def full_arguments(call: Call) -> str:
    arguments = call.arguments
    return arguments if call.custom or arguments.strip() else "{}"
