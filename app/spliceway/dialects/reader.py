"""The side of a dialect that faces an upstream: events or a whole body in, frames out."""

from abc import ABC, abstractmethod
from enum import Enum
from typing import ClassVar

from spliceway.config.target import Target
from spliceway.core import wire
from spliceway.core.classify import classify
from spliceway.core.failure import Fault, Kind
from spliceway.core.frames import Call, Ending, Frame, Usage
from spliceway.dialects.request import Request


class Framing(Enum):
    EVENTS = "events"
    WHOLE = "whole"
    BYTES = "bytes"


class Reader(ABC):
    """Reads one attempt. Its methods raise Fault for an error in the reply, and ValueError for a malformed one."""

    api: ClassVar[str]

    def __init__(self, request: Request, target: Target, seed: str) -> None:
        """`seed` is unique to the request, for ids that the upstream leaves out."""
        self.request, self.target, self.seed = request, target, seed
        self.id = self.model = ""
        self.calls: list[Call] = []
        self.usage: Usage | None = None
        self.finish: str | None = None
        """Once this is set the answer is complete, whatever then happens to the connection."""
        self.done = False
        """The stream's last event has come."""

    def framing(self, content_type: str, start: bytes) -> Framing:
        """Some upstreams ignore `stream` or mislabel the body, so its first byte decides."""
        return Framing.WHOLE if start[0] in b"{[" else Framing.EVENTS

    @abstractmethod
    def read(self, name: bytes, data: bytes) -> Frame | None: ...

    @abstractmethod
    def whole(self, body: bytes) -> list[Frame]: ...

    def ending(self) -> Ending:
        """How the reply ended. Raises Fault if it is not a whole answer."""
        finish = self.finish
        if finish is None and not self.done:
            raise Fault.of(Kind.CUT, "the stream ended before the answer did")
        if self.calls and finish not in ("length", "content_filter"):
            for call in self.calls:
                self._check(call)
            return Ending("tool_calls" if finish in (None, "stop") else finish, self.usage)
        return Ending(finish or "stop", self.usage)

    def new_call(self, id: object, name: object, *, custom: bool = False) -> Call:
        if custom and self.request.api == "anthropic":
            raise Fault.of(Kind.UNUSABLE, "a tool call is free text, which the client's API cannot carry")
        index = len(self.calls)
        self.calls.append(Call(index, string(id) or f"call_{self.seed}_{index}", string(name), custom=custom))
        return self.calls[-1]

    def _check(self, call: Call) -> None:
        if self.finish is None and not (call.name and is_whole(call) and call.arguments):
            raise Fault.of(Kind.CUT, "the stream ended inside a tool call")
        if not call.name or not is_whole(call):
            raise Fault.of(Kind.UNUSABLE, "a tool call has no name, or arguments that are not a JSON object")


def is_whole(call: Call) -> bool:
    arguments = call.arguments
    return call.custom or not arguments.strip() or wire.is_object(arguments)


def reported(data: bytes) -> Fault:
    """An error that came inside a 200."""
    return Fault(classify(None, data))


def string(value: object) -> str:
    """Text from a part of the reply that no decoder has typed. Writers rely on it being text."""
    if isinstance(value, str):
        return value
    if value is not None:
        raise ValueError("expected a string")
    return ""


def count(numbers: object, name: str) -> int:
    """A token count, which upstreams leave out or send as null."""
    value = numbers.get(name) if isinstance(numbers, dict) else None
    return value if isinstance(value, int) else 0
