"""What the processor needs of whoever is waiting for the answer."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

from msgspec import Struct

from spliceway.config.target import Target


class ReplyHead(Struct, gc=False):
    """What a successful reply's headers are made from."""

    target: Target
    """Who is answering."""
    upstream_headers: Mapping[bytes, bytes]
    """All that it sent, with names in lower case."""
    content_type: str | None
    """Set only where the reply is neither JSON nor events."""


class Client(Protocol):
    """It gets one `reply`, or else a `start`, any number of `send`s and a `finish`."""

    @property
    def started(self) -> bool: ...

    def reply(self, head: ReplyHead, body: bytes) -> Awaitable[None]: ...

    async def start(self, head: ReplyHead) -> None: ...

    def send(self, data: bytes) -> Awaitable[None]:
        """Waits while the client is slow to read."""

    async def finish(self, data: bytes) -> None: ...

    def keep_alive(self, interval: float, make: Callable[[], tuple[ReplyHead, bytes]]) -> None:
        """After each `interval` of silence, send the bytes that `make` gives, starting the stream if need be."""
