"""The side of a dialect that faces a client: frames in, one valid stream or body out, whoever wrote them."""

from abc import ABC, abstractmethod
from typing import ClassVar

from msgspec import Struct, structs

from spliceway.config.target import Target
from spliceway.core import sse, wire
from spliceway.core.failure import ApiError
from spliceway.core.frames import Call, Ending, Fragment, Frame, Native, Part, Refusal, Seal, Usage
from spliceway.core.ledger import Ledger
from spliceway.core.transcript import Transcript
from spliceway.dialects import tags
from spliceway.dialects.reader import Reader, is_whole
from spliceway.dialects.request import Request, ToolName


class Source(Struct):
    """The attempt whose frames are being written."""

    reader: Reader
    tools: dict[str, ToolName]
    live_calls: bool


class Writer(ABC):
    api: ClassVar[str]

    source: Source
    native = False
    """The source speaks the client's API, with the client's own tools."""
    relaying = False
    """The source's events can go out as they are, because no other attempt's have."""
    began = False
    """The client has output."""
    content_type: str | None = None
    """Set only where the reply is neither JSON nor events."""

    def __init__(self, request: Request, primary: Target, seed: str, created: int, ledger: Ledger) -> None:
        self.request, self.primary, self.seed, self.created, self.ledger = request, primary, seed, created, ledger
        self.transcript = Transcript()

    @property
    def model(self) -> str:
        reader = self.source.reader
        return reader.model or reader.target.model

    def attach(self, source: Source) -> None:
        self.source = source
        self.native = source.reader.api == self.api and not source.tools
        self.relaying = self.native and not self.began

    def streams(self, body: bytes | None) -> bool:
        """Whether the client gets a stream. `body` is the upstream's, if that was not streamed."""
        return self.request.stream

    def send(self, frames: list[Frame]) -> bytes:
        self.began = True
        if len(frames) == 1:
            self.transcript.add(frames[0])
            return self.write(frames[0])
        for frame in frames:
            self.transcript.add(frame)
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
        return sse.event(wire.dumps(self.error_body(error)))

    @staticmethod
    def error_body(error: ApiError) -> wire.Json:
        body: wire.Json = {"message": error.message, "type": error.type, "param": error.param, "code": error.code}
        if error.attempts:
            body["attempts"] = error.attempts
        return {"error": body}


class Translator(Writer):
    """A writer that can also build its API's events from the neutral view."""

    def translate(self, frame: Frame) -> bytes:
        out = self.reasoning(frame.reasoning) if frame.reasoning else b""
        if frame.text:
            out += self.text(frame.text)
        return out + b"".join(map(self._part, frame.parts)) if frame.parts else out

    def _part(self, part: Part) -> bytes:
        match part:
            case Fragment(call, arguments, first) if self.source.live_calls:
                return self.call(self.as_client_knows(call), arguments, first=first, last=False)
            case Fragment(call, _, True) if is_whole(call):
                call = self.as_client_knows(call)
                return self.call(call, full_arguments(call), first=True, last=True)
            case Refusal(text):
                return self.refusal(text)
            case Seal():
                return self.seal(part)
            case Native(body) if self.source.reader.api == self.api:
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

    def seal(self, seal: Seal) -> bytes:
        return b""

    def insert(self, body: wire.Json) -> bytes:
        """A block or item of the client's own API."""
        return b""

    def marked(self, seal: Seal) -> str:
        """A seal as the client should keep it: tagged with its provider, wherever there could be doubt."""
        target = self.source.reader.target
        certain = self.native and target.alone and target.provider == self.primary.provider
        return seal.value if certain else tags.tag_seal(seal, target.provider)

    def as_client_knows(self, call: Call) -> Call:
        tool = self.source.tools.get(call.name)
        if tool is None:
            return call
        call = structs.replace(call, name=tool.name, namespace=tool.namespace)
        if tool.custom and not call.custom:
            wrapped = wire.reread_text(full_arguments(call)).get("input")
            call = structs.replace(
                call, custom=True, fragments=[wrapped] if isinstance(wrapped, str) else call.fragments
            )
        return call

    def usage(self, ending: Ending) -> Usage:
        """For the APIs in which usage is not optional."""
        return ending.usage or Usage(output=self.transcript.tokens)


def full_arguments(call: Call) -> str:
    arguments = call.arguments
    return arguments if call.custom or arguments.strip() else "{}"
