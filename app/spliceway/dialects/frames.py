"""The neutral view of an answer. Every upstream API is read into it and every client API is written from it."""

from enum import IntEnum
from typing import Any, Literal

from msgspec import Struct, field

from spliceway.wire import Json, is_object

BYTES_PER_TOKEN = 4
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


class Call(Struct, eq=False):
    """A tool call, which its reader fills as fragments arrive."""

    index: int
    id: str
    name: str
    fragments: list[str] = field(default_factory=list)
    custom: bool = False
    """Its input is free text, not a JSON object."""
    namespace: str | None = None
    extra: Json = field(default_factory=dict)
    """Vendor fields on a chat tool call, such as Gemini's thought signature."""

    @property
    def arguments(self) -> str:
        return "".join(self.fragments)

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


class Seal(Struct):
    """Ends a stretch of reasoning with a token that only the provider that wrote it can read."""

    kind: Literal["signature", "redacted", "encrypted"]
    """Anthropic's thinking signature or redacted thinking, or a Responses item's encrypted content."""
    value: str
    id: str = ""
    """The id of the Responses reasoning item."""


class Native(Struct):
    """A finished block or item that only its own API can express, such as a hosted tool's result."""

    body: Json


class Opaque(Struct):
    """Output that no other model could continue: audio, an image, or one of several choices."""


FramePart = Fragment | Refusal | Seal | Native | Opaque


class Frame(Struct, gc=False):
    flow: Flow
    data: bytes = b""
    """The event's data as it came, for a client of the same API. Empty when the frame is no longer that event."""
    event: Any = None
    """`data`, decoded by its dialect."""
    text: str = ""
    reasoning: str = ""
    parts: list[FramePart] | None = None


class Ending(Struct):
    finish: str
    """`stop`, `length`, `tool_calls`, `content_filter`, or a reason that only its own API has."""
    usage: Usage | None = None
    native: Json | None = None
    """The ending in the upstream API's own terms, for a client of the same API."""
    estimate: Usage | None = None
    """In place of `usage`, for the APIs in which that is not optional."""
