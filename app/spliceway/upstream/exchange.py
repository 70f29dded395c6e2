"""One HTTP/1.1 request and its reply, on one connection."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Self

import httptools
import httpx2 as httpx

from spliceway.sockets import write_together

MAX_HEAD = 1 << 18
BUFFER = 1 << 17
"""With this many bytes waiting for our reader, the connection is no longer read, so the server has to wait too."""


class Unanswered(httpx.RemoteProtocolError):
    """The connection ended before the first byte of a reply."""


class Exchange(asyncio.Protocol, httpx.AsyncByteStream):
    """The connection's protocol until the reply has ended, the parser's listener, and the reply's body."""

    def __init__(
        self, transport: asyncio.Transport, reuse: Callable[[], None], loop: asyncio.AbstractEventLoop
    ) -> None:
        """`reuse` is called if the reply ends and leaves the connection fit for another request."""
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []
        """With names in lower case."""
        self.error: httpx.TransportError | None = None
        self.ended = False
        """All of the reply has arrived, or no more will. Either way the connection is no longer ours."""
        self._transport, self._reuse, self._loop = transport, reuse, loop
        self._chunks: list[bytes] = []
        self.on_body = self._chunks.append
        self._parser = httptools.HttpResponseParser(self)
        self._unread = 0
        self._paused = self._complete = self._reusable = False
        self._waiter: asyncio.Future[None] | None = None

    def send(self, head: bytes, body: bytes) -> Awaitable[None]:
        """Ends with `status` or `error` set, even if the body has not left: a server can refuse it unread."""
        self._waiter = self._loop.create_future()
        self._transport.set_protocol(self)
        write_together(self._transport, head, body)
        return self._waiter

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        """All that has arrived since the last call. An error comes only after the bytes before it."""
        chunks = self._chunks
        while not chunks:
            if self.ended:
                raise self.error or StopAsyncIteration
            self._waiter = self._loop.create_future()
            await self._waiter
        data = b"".join(chunks)
        chunks.clear()
        self._unread = 0
        if self._paused:
            self._resume()
        return data

    async def aclose(self) -> None:
        self.end()

    # What asyncio reports.

    def data_received(self, data: bytes) -> None:
        if self.ended:
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._reusable = False
            self.end("the reply is not valid HTTP")
            return
        self._unread += len(data)
        if self._complete:
            self.end()
        elif self._unread > BUFFER and self._chunks:
            if not self._paused:
                self._paused = True
                self._transport.pause_reading()
        elif self._unread > MAX_HEAD:
            self.end("the reply's headers are too large")
        if (waiter := self._waiter) and not waiter.done() and self.status:
            waiter.set_result(None)

    def connection_lost(self, error: Exception | None) -> None:
        if self.ended:
            return
        if not self.status and not self._unread:
            self.error = Unanswered("the connection ended with no reply")
        # A body with neither a length nor chunks ends when the connection does (RFC 9112, section 6.3).
        framed = any(name in (b"content-length", b"transfer-encoding") for name, _ in self.headers)
        self._complete = bool(self.status) and not framed and error is None
        self.end("the connection ended before the reply did")

    # What httptools reports. `on_body` is set in `__init__`.

    def on_message_begin(self) -> None:
        if self._complete:
            raise ValueError("a second reply to one request")

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name.lower(), value))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status
        else:
            self.headers.clear()

    def on_message_complete(self) -> None:
        if self.status:
            self._complete, self._reusable = True, self._parser.should_keep_alive()

    def _resume(self) -> None:
        self._paused = False
        self._transport.resume_reading()

    def end(self, problem: str = "the reply was abandoned") -> None:
        """Give the connection back or hang up. `problem` is the error to raise if the reply is not complete."""
        if self.ended:
            return
        self.ended = True
        # The parser refers back to this object, and only the collector would free the two.
        del self._parser
        if not self._complete:
            self.error = self.error or httpx.RemoteProtocolError(problem)
        if self._reusable and not self._transport.get_write_buffer_size():
            if self._paused:
                self._resume()
            self._reuse()
        else:
            # A plain close would wait for a stalled server to take the rest of the request.
            self._paused = False
            self._transport.abort()
        if (waiter := self._waiter) and not waiter.done():
            waiter.set_result(None)
