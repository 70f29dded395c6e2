"""One call to one target, read until its first output, and then to its end."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from time import monotonic

from msgspec import structs

from spliceway.dialects import needs
from spliceway.dialects.frames import BYTES_PER_TOKEN, Citation, Ending, Frame, Usage
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.writer import Source
from spliceway.relay import early_limit
from spliceway.relay.bugs import bug
from spliceway.relay.cancellation import Interrupter
from spliceway.relay.deadlines import Deadlines, Limit
from spliceway.relay.decoder import ReplyDecoder
from spliceway.relay.dropped_input import InputGuard
from spliceway.relay.ending import whole_ending, why_not_yet
from spliceway.relay.output_buffer import OutputBuffer
from spliceway.relay.planner import Plan
from spliceway.relay.services import Services
from spliceway.routing.classify import Context, classify
from spliceway.routing.cursor import Try
from spliceway.routing.failure import ApiError, Failure, Fault, Kind, ReportedError
from spliceway.routing.resets import with_reset
from spliceway.splice.transcript import Transcript
from spliceway.telemetry.record import AttemptRecord
from spliceway.upstream.client import READ_ERRORS, Reply


class Attempt:
    _left_waiting = False
    """We hung up before any reply, and the upstream may have gone on working."""
    ended_early: Failure | None = None
    """Why it ended with `length` short of the client's limit, if it did."""

    def __init__(
        self,
        services: Services,
        request: Request,
        turn: Try,
        plan: Plan,
        transcript: Transcript,
        record: AttemptRecord,
        expired: Callable[["Attempt", Limit], None],
    ) -> None:
        call, target, policy = plan.call, turn.target, turn.target.policy
        self.turn, self.target, self.call, self.record = turn, target, call, record
        self.reader = call.dialect.reader(request, target, call)
        live_calls = request.stream and policy.stream_tool_calls and _may_stream_calls(call)
        self.buffer = OutputBuffer(services, plan, self.reader, hold_all=not request.stream, live_calls=live_calls)
        self.deadlines = Deadlines(policy, turn.called_at, partial(expired, self), stream=request.stream)
        self.closed = False
        self.reply: Reply | None = None
        self.ending: Ending | None = None
        """Set once the answer is known to be whole. `buffer.held` then has what remains of it."""
        self._services, self._plan, self._transcript = services, plan, transcript
        guarded = plan.stands_in_for and target.quirks.drops_input and not request.dialect.health_path
        self._guard = InputGuard(services.upstream, target, call, turn.credential) if guarded else None
        self._decoder: ReplyDecoder | None = None
        self._interrupter: Interrupter[Fault] | None = None

    @property
    def body(self) -> bytes | None:
        """The reply, if it was not a stream."""
        return self._decoder.body if self._decoder else None

    @property
    def headers(self) -> Mapping[bytes, bytes]:
        return self.reply.headers if self.reply else {}

    @property
    def silent(self) -> bool:
        """It is running, and has made no progress at all. A tool call that is being held is progress."""
        return not self.closed and self.deadlines.limit in ("first_token", "response")

    @property
    def _context(self) -> Context:
        return Context(self.call.body, self.target.quirks.error_wordings)

    def source(self) -> Source:
        """What a writer needs to know of this attempt, as far as that is known yet."""
        return self.reader.source(live_calls=self.buffer.live_calls, rewritten=self.buffer.rewritten)

    async def run(self, send: Callable[[list[Frame]], Awaitable[None]] | None = None) -> None:
        """Without `send`, run until there is output. With it, send the output to the end. Raises Fault."""
        buffer, deadlines, ticker = self.buffer, self.deadlines, self._services.ticker
        interrupter = self._interrupter = Interrupter()
        ticker.watch(deadlines)
        try:
            if self.reply is None:
                await self._services.calling
                if self._guard:
                    await self._guard.before_call()
                self.reply = await self._services.upstream.send(self.target, self.call, self.turn.credential)
                if not self._accepted(self.reply):
                    raise await self._refusal(self.reply)
                if self._guard:
                    await self._guard.check_estimate()
                    if self._guard.in_doubt:
                        buffer.hold_all()
            decoder = self._decoder
            assert decoder
            next_chunk = self.reply.chunks.__anext__
            while True:
                if buffer.ready:
                    if send is None:
                        return
                    deadlines.pause()
                    await send(buffer.take_ready())
                    deadlines.resume(monotonic())
                if not decoder.reading:
                    break
                try:
                    progress = decoder.feed(await next_chunk())
                except StopAsyncIteration:
                    decoder.feed(None)
                    continue
                except READ_ERRORS:
                    decoder.fail(Fault.of(Kind.CUT, "the connection broke before the answer ended"))
                    continue
                if decoder.answer_complete:
                    deadlines.finished(monotonic())
                if progress is None:
                    deadlines.heard(monotonic())
                elif not decoder.answer_complete:
                    deadlines.progressed(monotonic(), progress)
        except asyncio.CancelledError:
            self._left_waiting = self.reply is None
            if (fault := interrupter.claim()) is None:
                raise
            if self._decoder is None:
                raise Fault(fault.failure) from None
            self._decoder.fail(fault)
        finally:
            ticker.forget(deadlines)
            interrupter.disarm()
        try:
            self._conclude()
        except (Fault, ApiError):
            raise
        except Exception as error:
            raise bug(error, "judge the reply") from None

    def unsent_citations(self) -> list[Citation]:
        """After a failure: those for the text that the client has."""
        held = self.buffer.held_citations()
        return [] if held is None else held + self.reader.unsent_citations()

    @property
    def lost_a_whole_reply(self) -> bool:
        """The upstream had finished its work, but what it sent could not be read."""
        return self._decoder is not None and self._decoder.lost_a_document

    def interrupt(self, fault: Fault) -> None:
        if self._interrupter:
            self._interrupter.interrupt(fault)

    def close(self) -> None:
        if self.reply:
            in_good_order = (
                self.ending and self.ending.stop_sequence is None and self._decoder and not self._decoder.fault
            )
            self._services.upstream.release(self.reply, finished=bool(in_good_order))
        usage, billed = self.reader.usage, self.reply.status < 300 if self.reply else self._left_waiting
        whole = usage is not None and (self.ending is not None and self.ending.stop_sequence is None)
        estimate = self._estimate(usage) if billed and not whole and self.target.may_be_priced else None
        record = self.record
        record.ended, record.usage, record.estimate, record.billed = monotonic(), usage, estimate, billed
        self.closed = True
        self.buffer.close()
        self.deadlines.close()

    def _estimate(self, reported: Usage | None) -> Usage | None:
        """The prompt as the upstream counted it, if it got that far, and the output by its length."""
        if self.reader.request.dialect.health_path:
            return None
        written = self.deadlines.characters or sum(frame.volume for frame in self.buffer.held)
        usage = reported or Usage()
        output = max(usage.output, -(-written // BYTES_PER_TOKEN))
        return structs.replace(usage, input=usage.input or needs.body_tokens(self.call.body), output=output)

    def _accepted(self, reply: Reply) -> bool:
        """Take note of a reply's head. If an answer follows, get ready to read it."""
        self.deadlines.heard(monotonic())
        if reply.resent:
            self.record.note("sent again, because an idle connection closed just as it was reused")
        if reply.status < 300:
            content_type = reply.headers.get(b"content-type", b"").decode("latin-1")
            self._decoder = ReplyDecoder(self.reader, self.buffer, content_type, self._services.limits)
        return reply.status < 300

    async def _refusal(self, reply: Reply) -> Fault:
        # The status has already said most of it, so a body that stalls is not waited for.
        body = await reply.read(self._services.limits.max_error_body, self.target.policy.timeout.connect)
        headers, now = reply.response.headers, time.time()
        return Fault(with_reset(classify(reply.status, body, headers, now, self._context), headers, now))

    def _conclude(self) -> None:
        assert self._decoder
        if (fault := self._decoder.fault) and not self._decoder.answer_complete:
            inside = isinstance(fault, ReportedError) and classify(None, fault.body, context=self._context)
            raise Fault(inside or fault.failure)
        if self._guard:
            self._guard.check_usage(self.reader.usage)
        lessons = self.turn.health.lessons
        sends_finish = lessons.sends_finish or self.target.preset is not None
        if self.reader.finish == "length":
            self.ended_early = early_limit.why_early(self._plan, self.reader, self.buffer, self._transcript)
        self.ending = whole_ending(self.reader, self.buffer, self._transcript, sends_finish=sends_finish)
        if self._decoder.answer_complete and not sends_finish:
            lessons.saw_finish()
        if failure := self.ended_early or why_not_yet(self.ending, self.reader, self.buffer, self._transcript):
            raise Fault(failure)


def _may_stream_calls(call: UpstreamRequest) -> bool:
    """A call must be whole to be checked against its schema, or to be turned back into another kind of tool."""
    checked = call.emulated and call.emulated.tool_schemas
    return not checked and not any(tool.custom or tool.search for tool in call.tools.values())
