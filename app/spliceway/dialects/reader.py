"""The side of a dialect that faces an upstream: events or a whole body in, frames out."""

import re
from abc import ABC, abstractmethod
from typing import Literal, Protocol

from spliceway.config.target import Target
from spliceway.dialects import sse
from spliceway.dialects.frames import Call, Citation, Ending, Frame, HostedCall, Usage
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.writer import Source
from spliceway.routing.classify import classify
from spliceway.routing.failure import Fault, Kind, ReportedError
from spliceway.wire import Json

_ONLY_READS = re.compile("search|fetch|visit|advisor|list_tools|image_generation")


class Framer(Protocol):
    """Cuts a stream's bytes into events."""

    def feed(self, data: bytes) -> list[sse.Event]: ...

    def close(self) -> list[sse.Event]: ...


class Reader(ABC):
    """Reads one attempt. Its methods raise Fault for an error in the reply, and ValueError for a malformed one."""

    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        """Subclasses too set every attribute here. CPython is much slower to read one that has only a class default."""
        self.request, self.target, self.call = request, target, call
        self.calls: list[Call] = []
        self.hosted: dict[object, HostedCall] = {}
        self.id = self.model = ""
        self.usage: Usage | None = None
        self.finish: str | None = None
        """Once this is set the answer is complete, whatever then happens to the connection."""
        self.announced_call = False
        """Its finish reason says that it has made a tool call."""
        self.done = False
        """The stream's last event has come."""
        self._reason_known = False

    def framer(self, content_type: str, start: bytes, max_event: int) -> Framer | None:
        """None if the reply is one document. Upstreams ignore `stream` or mislabel a body, so `start` decides."""
        return None if start[0] in b"{[" else sse.Parser(max_event)

    def unpadded(self, body: bytes) -> bytes:
        return body.lstrip().removeprefix(sse.BOM)

    def source(self, *, live_calls: bool, rewritten: bool) -> Source:
        call, model = self.call, self.model or self.target.model
        return Source(
            call.dialect, self.target, call.tools, live_calls, rewritten, self.id, model, self.usage, call.usage_is_ours
        )

    def unsent_citations(self) -> list[Citation]:
        """Those of the text so far that no frame has carried yet."""
        return []

    def is_delta(self, frame: Frame) -> bool:
        """Whether a frame's event does nothing but add to a text or a call, so that it can be joined with the next."""
        return True

    def with_delta(self, frame: Frame, delta: str) -> Frame:
        """A frame that now stands for a run of deltas, with its event changed to match. Only writers need that."""
        return frame

    def end_with(self, finish: str | None) -> None:
        """`finish` is from `read_finish`, so None stands for a reason that says nothing."""
        self.announced_call, self._reason_known = finish == "tool_calls", finish is not None
        self.finish = "stop" if self.announced_call else finish or "stop"

    def hosted_call(self, key: object, name: str, record: Json, *, finished: bool) -> None:
        """A call that the provider runs has begun or ended. Unless its name shows that it only reads, it may act."""
        self.hosted[key] = HostedCall(name, not _ONLY_READS.search(name), [record], finished)

    @abstractmethod
    def read(self, name: bytes, data: bytes) -> Frame | None: ...

    @abstractmethod
    def whole(self, body: bytes) -> list[Frame]: ...

    def ending(self) -> Ending:
        """How the reply ended. Raises Fault if it is not a whole answer."""
        finish = self.finish
        if finish is None and not self.done:
            raise Fault.of(Kind.CUT, "the stream ended before the answer did")
        reason: Literal["known", "unknown", "missing"]
        reason = "missing" if finish is None else "known" if self._reason_known else "unknown"
        if self.calls and finish not in ("length", "content_filter"):
            for call in self.calls:
                self._check(call)
            return Ending("tool_calls" if finish in (None, "stop") else finish, self.usage, reason)
        return Ending(finish or "stop", self.usage, reason)

    @property
    def wants_call(self) -> bool:
        """False if a further call is to be left out."""
        return not (self.calls and self.call.emulated and self.call.emulated.one_call)

    def new_call(self, id: object, name: object, *, custom: bool = False) -> Call:
        if custom and not self.request.dialect.has_free_text_calls:
            raise Fault.of(Kind.UNUSABLE, "a tool call is free text, which the client's API cannot carry")
        index = len(self.calls)
        self.calls.append(Call(index, string(id) or f"call_{self.request.id}_{index}", string(name), custom=custom))
        return self.calls[-1]

    def _check(self, call: Call) -> None:
        if not (self.finish and self._reason_known) and not (call.name and call.is_whole and call.arguments):
            raise Fault.of(Kind.CUT, "the stream ended inside a tool call")
        if not call.name or not call.is_whole:
            raise Fault.of(Kind.UNUSABLE, "a tool call has no name, or arguments that are not a JSON object")


def reported(data: bytes) -> Fault:
    """An error that came inside a 200."""
    return ReportedError(classify(None, data), data)


def string(value: object) -> str:
    """Text from a part of the reply that no decoder has typed. Writers rely on it being text."""
    if isinstance(value, str):
        return value
    if value is not None:
        raise ValueError("expected a string")
    return ""


def mapping(value: object) -> Json:
    """Like `string`, for an object."""
    if isinstance(value, dict):
        return value
    if value:
        raise ValueError("expected an object")
    return {}


def mappings(value: object) -> list[Json]:
    """Like `string`, for a list of objects."""
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    if value:
        raise ValueError("expected a list of objects")
    return []


def count(numbers: object, name: str) -> int:
    """A token count, which upstreams leave out, send as null, or write as `12.0`."""
    value = numbers.get(name) if isinstance(numbers, dict) else None
    if isinstance(value, int):
        return value
    return int(value) if isinstance(value, float) and value.is_integer() else 0
