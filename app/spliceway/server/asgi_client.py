"""The client's end of one request, on bare ASGI. It is the relay's `Client`."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from time import monotonic

from starlette.types import Message, Receive, Send

from spliceway.relay.cancellation import Interrupter
from spliceway.relay.client import ReplyHead
from spliceway.routing.failure import ApiError
from spliceway.server.headers import Headers, of_reply
from spliceway.telemetry.record import Record

_STREAM_HEADERS = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class Left(Exception):
    """The client hung up."""


def closing(send: Send) -> Send:
    """Like `send`, but the reply closes its connection."""

    def send_closing(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message["headers"], (b"connection", b"close")]}
        return send(message)

    return send_closing


class AsgiClient:
    """Watched by the ticker. Most of the watching starts only on the first tick, which a quick request never sees."""

    def __init__(self, receive: Receive, send: Send, record: Record) -> None:
        self.status = 0
        """The status that was sent, or 0."""
        self.due = 0.0
        self.interrupter: Interrupter[ApiError | Left] = Interrupter()
        self._receive, self._send, self._record = receive, send, record
        self._sent_at, self._body_deadline, self._interval = record.started, math.inf, 0.0
        self._keepalive: Callable[[], tuple[ReplyHead, bytes]] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._ping: asyncio.Task[None] | None = None

    @property
    def started(self) -> bool:
        return self.status != 0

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

    def keep_alive(self, interval: float, make: Callable[[], tuple[ReplyHead, bytes]]) -> None:
        self._interval, self._keepalive, self.due = interval, make, 0

    def reply(self, head: ReplyHead, body: bytes) -> Awaitable[None]:
        return self.respond(200, of_reply(self._record, head.target, head.upstream_headers), body, head.content_type)

    async def respond(self, status: int, headers: Headers, body: bytes, content_type: str | None = None) -> None:
        self.status = status
        self.interrupter.disarm()
        kind = content_type.encode("ascii", "replace") if content_type else b"application/json"
        headers += (b"content-type", kind), (b"content-length", b"%d" % len(body))
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def start(self, head: ReplyHead) -> None:
        self.status, headers = 200, of_reply(self._record, head.target, head.upstream_headers)
        kind = (
            head.content_type.encode("ascii", "replace") if head.content_type else b"text/event-stream; charset=utf-8"
        )
        headers += (b"content-type", kind), *_STREAM_HEADERS
        await self._send({"type": "http.response.start", "status": 200, "headers": headers})

    def send(self, data: bytes) -> Awaitable[None]:
        self._sent_at = monotonic()
        return self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def finish(self, data: bytes) -> None:
        self._keepalive = None
        await self._send({"type": "http.response.body", "body": data})
        self.interrupter.disarm()

    def close_after_reply(self) -> None:
        self._send = closing(self._send)

    def abort(self, cause: ApiError | Left) -> None:
        self.interrupter.interrupt(cause)

    def close(self) -> None:
        """Stop watching. An error can still be sent."""
        self.interrupter.disarm()
        for task in (self._watcher, self._ping):
            if task:
                task.cancel()
        # A cancelled task's traceback refers back to this, and only the collector would free the two.
        self._watcher = self._ping = self._keepalive = None
        self.due = math.inf

    def postpone(self, seconds: float, now: float) -> None:
        self._body_deadline += seconds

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
        # A keep-alive can have a number. If it had to wait behind a backlog, later events could overtake it.
        if self.status and await self._had_backlog():
            self._sent_at = monotonic()
        elif self._keepalive:
            head, data = self._keepalive()
            if not data:
                self._sent_at = monotonic()
                return
            if not self.status:
                await self.start(head)
            await self.send(data)

    async def _had_backlog(self) -> bool:
        """An empty send returns at once, unless the client has yet to read what it was sent."""
        loop_has_run = asyncio.Event()
        asyncio.get_running_loop().call_soon(loop_has_run.set)
        await self.send(b"")
        return loop_has_run.is_set()
