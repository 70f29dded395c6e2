"""One call to one target, read into frames until its first output, and then to its end."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from time import monotonic

from spliceway.clock import Clock, Limit
from spliceway.core import sse, wire
from spliceway.core.classify import classify
from spliceway.core.failure import Failure, Fault, Kind
from spliceway.core.frames import Ending, Fragment, Frame
from spliceway.core.gate import Gate
from spliceway.core.record import AttemptRecord
from spliceway.core.route import Visit
from spliceway.core.seam import SeamError
from spliceway.core.splice import Splice
from spliceway.dialects import needs
from spliceway.dialects.reader import Framing
from spliceway.dialects.registry import READERS
from spliceway.dialects.request import Fitted, Request
from spliceway.dialects.writer import Source
from spliceway.services import Services
from spliceway.upstream import NETWORK_ERRORS, Response

Outlet = tuple[Callable[[list[Frame]], bytes], Callable[[bytes], Awaitable[None]]]
"""How to encode frames, and how to send the result."""

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Attempt:
    def __init__(
        self,
        services: Services,
        request: Request,
        visit: Visit,
        call: Fitted,
        splice: Splice | None,
        record: AttemptRecord,
        seed: str,
        expired: Callable[["Attempt", Limit], None],
    ) -> None:
        target = visit.target
        self.visit, self.call, self.record = visit, call, record
        self.key = visit.breaker.key(target.keys, record.started)
        self.reader = READERS[call.api](request, target, seed)
        # A function that stands in for another kind of tool can be turned back only once its call is whole.
        wrapped = (tool.custom or tool.search for tool in call.tools.values())
        live_calls = request.stream and target.policy.stream_tool_calls and not any(wrapped)
        self.source = Source(self.reader, call.tools, live_calls)
        self.gate = Gate(services.max_held, hold_all=not request.stream, live_calls=live_calls, splice=splice)
        self.clock = Clock(target.policy, record.started, lambda limit: expired(self, limit), stream=request.stream)
        self.response: Response | None = None
        self.body: bytes | None = None
        """The reply, if it was not a stream."""
        self.ending: Ending | None = None
        self.overdue = False
        """It has passed its time limit, and runs on only for want of a better answer."""
        self._services = services
        self._framing: Framing | None = None
        self._parser: sse.Parser | None = None
        self._over = self._finished = False
        self._fault: Fault | None = None
        self._interrupt: Fault | None = None
        self._task: asyncio.Task[object] | None = None

    async def run(self, outlet: Outlet | None = None) -> None:
        """Without an outlet, run until there is output to send. With one, send the output to the end.

        Raises Fault. If the answer is complete, `ending` is set and `gate.held` has what remains of it.
        """
        gate, clock = self.gate, self.clock
        self._task = asyncio.current_task()
        self._services.ticker.watch(clock)
        try:
            read = (self.response or await self._call()).content.readany
            while True:
                if gate.ready:
                    if outlet is None:
                        return
                    frames, gate.ready, clock.blocked = gate.ready, [], True
                    encode, send = outlet
                    await send(encode(frames))
                    clock.blocked, clock.progress = False, monotonic()
                if self._over:
                    break
                try:
                    data = await read()
                except NETWORK_ERRORS:
                    self._stop(Fault.of(Kind.CUT, "the connection broke before the answer ended"))
                else:
                    self._take(data)
        except asyncio.CancelledError:
            if self._interrupt is None or self._task is None or self._task.uncancel():
                raise
            self._stop(self._interrupt)
        finally:
            self._services.ticker.watched.discard(clock)
            self._task = None
        self._conclude()

    def interrupt(self, fault: Fault) -> None:
        if self._task and not self._interrupt:
            self._interrupt = fault
            self._task.cancel()

    def close(self) -> None:
        if self.response:
            self._services.upstream.release(self.response, finished=self.ending is not None and not self._fault)
        self.record.ended, self.record.usage = monotonic(), self.reader.usage
        del self.clock

    async def _call(self) -> Response:
        response = self.response = await self._services.upstream.post(self.visit.target, self.call, self.key)
        self.clock.heard = monotonic()
        if response.head.code < 300:
            return response
        body = bytearray()
        try:
            # The status has already said most of it, so a body that stalls is not waited for.
            async with asyncio.timeout(self.visit.target.policy.timeout.connect):
                while room := self._services.max_error_body - len(body):
                    if not (data := await response.content.read(room)):
                        break
                    body += data
        except NETWORK_ERRORS:
            pass
        raise Fault(classify(response.head.code, bytes(body), response.head.headers, time.time()))

    def _take(self, data: bytes) -> None:
        """Read some bytes, or the end of the body. A fault waits until the output before it has been sent."""
        try:
            if parser := self._parser:
                self._take_events(parser.feed(data) if data else parser.close())
            elif self._framing is Framing.BYTES:
                self._take_events([(b"", data)] if data else [])
            else:
                self._take_body(data)
        except Fault as fault:
            self._stop(fault)
        except SeamError as error:
            self._stop(Fault.of(Kind.SEAM, str(error)))
        except _MALFORMED:
            self._stop(Fault.of(Kind.CUT, "the reply is malformed"))
        if not data:
            self._over = True
        elif not self.gate.ready:
            self.clock.heard = monotonic()

    def _take_events(self, events: list[sse.Event]) -> None:
        reader, gate, clock = self.reader, self.gate, self.clock
        progress = False
        for name, data in events:
            frame = reader.read(name, data)
            if frame is not None:
                gate.add(frame)
                if frame.flow:
                    progress = True
                    clock.volume += len(frame.text or frame.reasoning) if not frame.parts else _volume(frame)
                self._finished = reader.finish is not None
            if reader.done:
                self._over = True
                return
        if self._finished:
            clock.finish(monotonic())
        elif progress and clock.limit != "response":
            if clock.limit != "idle":
                clock.advance(monotonic())
            if not gate.ready:
                clock.progress = monotonic()

    def _take_body(self, data: bytes) -> None:
        assert self.response
        if self._framing is None:
            # Some servers send white space until their reply is ready.
            if not (start := data.lstrip().removeprefix(b"\xef\xbb\xbf")):
                if data:
                    return
                raise Fault.of(Kind.CUT, "the reply has no body")
            self._framing = self.reader.framing(self.response.head.headers.get("content-type", ""), start)
            if self._framing is Framing.EVENTS:
                self._parser = sse.Parser(self._services.max_event)
            if self._framing is not Framing.WHOLE:
                self._take(data)
                return
            self._pieces, self._size, data = list[bytes](), 0, data if self.reader.api == "plain" else start
        self._pieces.append(data)
        self._size += len(data)
        if self._size > self._services.max_held:
            raise Fault.of(Kind.UNUSABLE, f"the reply is larger than the limit of {self._services.max_held} bytes")
        if self.response.content.at_eof():
            self.body, self._pieces, self._over = b"".join(self._pieces), [], True
            self.gate.hold_all()
            for frame in self.reader.whole(self.body):
                self.gate.add(frame)

    def _stop(self, fault: Fault) -> None:
        self._over, self._fault = True, self._fault or fault

    def _conclude(self) -> None:
        if self._fault and not self._finished:
            raise Fault(self._fault.failure)
        gate, policy = self.gate, self.visit.target.policy
        ending = self.reader.ending()
        if self.visit.target.quirks.hides_length and ending.finish == "stop" and ending.usage:
            limit = wire.loads(wire.fields(self.call.body).get("max_output_tokens", b"null"))
            ending.finish = "length" if isinstance(limit, int) and 0 < limit <= ending.usage.output else "stop"
        if gate.splice:
            try:
                gate.end(tool_call=bool(self.reader.calls))
            except SeamError as error:
                raise Fault.of(Kind.SEAM, str(error)) from None
        self.ending = ending
        if ending.finish == "content_filter" and "content_filter" in policy.fallback_on:
            raise Fault(Failure(Kind.CONTENT_FILTER, "the answer was filtered", code="content_filter"))
        if not gate.spoke and ending.finish == "stop" and not self._may_be_empty():
            raise Fault.of(Kind.EMPTY, "the answer is empty")

    def _may_be_empty(self) -> bool:
        accepted, request = self.visit.target.policy.accept_empty, self.reader.request
        return (
            "always" in accepted
            or bool(self.gate.splice and self.gate.splice.asked)
            or ("reasoning_only" in accepted and self.gate.reasoned)
            or ("after_tool" in accepted and needs.follows_tool_result(request))
        )


def _volume(frame: Frame) -> int:
    arguments = sum(len(part.arguments) if isinstance(part, Fragment) else 1 for part in frame.parts or ())
    return len(frame.text) + len(frame.reasoning) + arguments
