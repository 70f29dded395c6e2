"""The neutral view of an answer. Every upstream API is read into it and every client API is written from it."""

from enum import IntEnum
from typing import Any, Literal, Self

from msgspec import Struct, field

from spliceway.wire import Json, is_object

BYTES_PER_TOKEN = 4
_PACKED_CHARS = 512
MAX_TEXT = 16 << 20
"""Characters of one answer. No model could be asked to continue more, so more is not kept."""


def tokens(text: str) -> int:
    """An estimate, since every vendor has its own tokenizer."""
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


class Flow(IntEnum):
    """When a frame may go to the client. Everything but IDLE counts as progress."""

    IDLE = 0
    """No output: a preamble, or an event that opens or closes a part. It waits for the next output."""
    BUSY = 1
    """The model is working, with nothing to show yet. It waits for the next output."""
    LIVE = 2
    """Output, which goes at once."""
    HELD = 3
    """Part of a tool call. It and all that follows wait for the end of the turn."""


IDLE, BUSY, LIVE, HELD = Flow


class Usage(Struct):
    """`input` includes cached tokens, and `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0

    @classmethod
    def counted(cls, input: int, output: int, total: int, cached: int, cache_write: int, reasoning: int) -> Self:
        """From a vendor's figures. Some count reasoning only in the total, or cached tokens apart from the input."""
        apart = total - input - output
        if apart > 0 and apart == cached:
            input += cached
        elif apart > 0:
            output, reasoning = output + apart, max(reasoning, apart)
        if cached or cache_write:
            # Gemini counts what it has just cached as both read and written.
            input = max(input, cached)
            cache_write = min(cache_write, input - cached)
        return cls(input, output, cached, cache_write, reasoning)


class Call(Struct, eq=False):
    """A tool call, which its reader fills as fragments arrive."""

    index: int
    id: str
    name: str
    fragments: list[str] = field(default_factory=list)
    custom: bool = False
    """Its input is free text, not a JSON object."""
    namespace: str | None = None
    unencrypted: bool = False
    """The client expects ciphertext in its arguments, and must be told that there is none."""
    extra: Json = field(default_factory=dict)
    """Vendor fields on a chat tool call, such as Gemini's thought signature."""

    @property
    def arguments(self) -> str:
        return "".join(self.fragments)

    def pack(self) -> None:
        """Join the newest fragments, but for the last. A string of four characters takes sixty bytes."""
        start = len(self.fragments) - 1
        while start > 0 and len(self.fragments[start - 1]) < _PACKED_CHARS:
            start -= 1
        self.fragments[start:-1] = ["".join(self.fragments[start:-1])]

    @property
    def is_whole(self) -> bool:
        arguments = self.arguments
        return self.custom or not arguments.strip() or is_object(arguments)


class Fragment(Struct):
    call: Call
    arguments: str
    first: bool = False


class Refusal(Struct):
    text: str


SealKind = Literal["signature", "redacted", "encrypted", "thought", "summary"]


class Seal(Struct):
    """Ends a stretch of reasoning with a token that only the provider that wrote it can read."""

    kind: SealKind
    """Claude's signature or redacted thinking, a Responses item's encrypted content, or Gemini's thought signature.

    A `summary` is plain text that stands in for a compacted history. The client keeps it as it would a token.
    """
    value: str
    id: str = ""
    """The id of the Responses reasoning item."""


class Native(Struct):
    """A finished block or item that only its own API can express, such as a hosted tool's result."""

    body: Json
    is_call: bool = False
    """It is a call for the client to run."""


class Citation(Struct):
    """A source for part of the text."""

    url: str
    """Empty for a source that only its own API can name, such as a file."""
    title: str
    start: int
    """Like `end`, counted from the end of the text so far, so that it still holds after a splice."""
    end: int
    native: Json | None = None

    @classmethod
    def of(cls, cited: Json, length: int) -> Self:
        """From the fields that OpenAI's APIs use, whose indexes count in a text that now has `length`."""
        start, end = (index if isinstance(index := cited.get(key), int) else 0 for key in ("start_index", "end_index"))
        url = str(cited.get("url") or "")
        return cls(url, str(cited.get("title") or url), start - length, end - length, cited)

    def placed(self, length: int) -> Json:
        """Those fields, for a text that now has `length`."""
        span = {"start_index": max(0, length + self.start), "end_index": max(0, length + self.end)}
        return {"url": self.url, "title": self.title, **span}


class HostedCall(Struct, eq=False):
    """A tool call that the provider runs itself."""

    name: str
    side_effects: bool
    record: list[Json]
    """The call, and its result if that came apart, in the provider's own form."""
    finished: bool = False


class Opaque(Struct):
    """Output that no other model could continue: audio, an image, or one of several choices."""

    is_call: bool = False
    """It is part of a call for the client to run."""


FramePart = Fragment | Refusal | Seal | Native | Citation | Opaque


class Frame(Struct, gc=False):
    flow: Flow
    data: bytes = b""
    """The event's data as it came, for a client of the same API. Empty when the frame is no longer that event."""
    event: Any = None
    """`data`, decoded by its dialect."""
    text: str = ""
    reasoning: str = ""
    parts: list[FramePart] | None = None

    @property
    def volume(self) -> int:
        """Characters of output."""
        volume = len(self.text) + len(self.reasoning)
        for part in self.parts or ():
            volume += len(part.arguments) if type(part) is Fragment else 1
        return volume


def merged(frames: list[Frame]) -> Frame:
    """One frame for an event that holds several blocks or items."""
    text, reasoning = "".join(frame.text for frame in frames), "".join(frame.reasoning for frame in frames)
    parts = [part for frame in frames for part in frame.parts or ()]
    return Frame(max((frame.flow for frame in frames), default=IDLE), text=text, reasoning=reasoning, parts=parts)


class Ending(Struct):
    finish: str
    """`stop`, `length`, `tool_calls`, `content_filter`, or a reason that only its own API has."""
    usage: Usage | None = None
    reason: Literal["known", "unknown", "missing"] = "known"
    """Whether the upstream said why it stopped. `missing` is a stream that reached its end marker with no word."""
    native: Json | None = None
    """The ending in the upstream API's own terms, for a client of the same API."""
    stop_sequence: str | None = None
    """The one at which we ended the answer ourselves."""


TEXT_ENDS = Frame(IDLE)
"""Sent when a tool call begins to be held, so that the client can show the text before it. Known by its identity."""
