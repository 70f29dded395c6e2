"""The client's end of one request, on bare ASGI: every layer in between would be paid for on each chunk."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from time import monotonic

from starlette.types import Receive, Send

from spliceway.core.failure import ApiError
from spliceway.server.headers import Headers

_STREAM_HEADERS = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class Left(Exception):
    """The client hung up."""


class Client:
    """Watched by the ticker. Most of the watching starts only on the first tick, which a quick request never sees."""

    def __init__(self, receive: Receive, send: Send, now: float) -> None:
        self.status = 0
        """The status that was sent, or 0."""
        self.cause: ApiError | Left | None = None
        """Why the request's task was cancelled."""
        self.due = 0.0
        self._receive, self._send = receive, send
        self._task = asyncio.current_task()
        self._sent_at, self._body_deadline, self._interval, self._complete = now, math.inf, 0.0, False
        self._keepalive: Callable[[], tuple[Headers, bytes]] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._ping: asyncio.Task[None] | None = None

    async def body(self, seconds: float, admit: Callable[[int], None]) -> bytes:
        """`admit` is told the size of each piece, and raises ApiError to refuse it."""
        self._body_deadline = self._sent_at + seconds
        pieces = []
        while True:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise Left
            pieces.append(piece := message.get("body", b""))
            admit(len(piece))
            if not message.get("more_body"):
                self._body_deadline = math.inf
                return b"".join(pieces)

    def keep_alive(self, interval: float, make: Callable[[], tuple[Headers, bytes]]) -> None:
        if interval:
            self._interval, self._keepalive, self.due = interval, make, 0

    async def reply(self, status: int, headers: Headers, body: bytes, content_type: str | None = None) -> None:
        self.status, self._complete = status, True
        kind = content_type.encode("ascii", "replace") if content_type else b"application/json"
        headers += (b"content-type", kind), (b"content-length", b"%d" % len(body))
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def start(self, headers: Headers, content_type: str | None = None) -> None:
        self.status = 200
        kind = content_type.encode("ascii", "replace") if content_type else b"text/event-stream; charset=utf-8"
        headers += (b"content-type", kind), *_STREAM_HEADERS
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    def send(self, data: bytes) -> Awaitable[None]:
        """Waits while the client is slow to read."""
        self._sent_at = monotonic()
        return self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes) -> None:
        self._keepalive = None
        await self._send({"type": "http.response.body", "body": data})
        self._complete = True

    def abort(self, cause: ApiError | Left) -> None:
        if self._task and not self.cause and not self._complete:
            self.cause = cause
            self._task.cancel()

    def close(self) -> None:
        self._task = self._keepalive = None
        for task in (self._watcher, self._ping):
            if task:
                task.cancel()
        # A cancelled task's traceback refers back to this, and only the collector would free the two.
        self._watcher = self._ping = None

    def tick(self, now: float) -> None:
        if self._body_deadline != math.inf:
            if now > self._body_deadline:
                self.abort(ApiError(408, "The request's body did not arrive within the time limit.", "request_timeout"))
            return
        self._watcher = self._watcher or asyncio.create_task(self._watch())
        self.due = self._sent_at + self._interval if self._keepalive else math.inf
        if now < self.due or not self._keepalive:
            return
        if self._ping is None or self._ping.done():
            self._ping = asyncio.create_task(self._send_keepalive())

    async def _watch(self) -> None:
        await self._receive()
        self.abort(Left())

    async def _send_keepalive(self) -> None:
        # An empty send waits out any backlog, so that the keep-alive is made in its turn and numbered in order.
        if self.status:
            await self.send(b"")
        if self._keepalive:
            headers, data = self._keepalive()
            if not data:
                self._sent_at = monotonic()
                return
            if not self.status:
                await self.start(headers)
            await self.send(data)
