"""The one attempt loop, for every API, streamed or not.

An attempt has two steps. *Open* runs to the first output and leaves no mark on the client, so several can
race. *Relay* sends the rest. If a relay fails, the next open goes on from the transcript.
"""

import time
from collections.abc import Awaitable
from time import monotonic

from msgspec import structs

from spliceway.config.target import Chain
from spliceway.dialects import sse
from spliceway.dialects.frames import LIVE, Ending, Frame, Usage
from spliceway.dialects.needs import prompt_tokens
from spliceway.dialects.request import Request
from spliceway.relay import rehearsal
from spliceway.relay.attempt import Attempt
from spliceway.relay.client import Client, ReplyHead
from spliceway.relay.journal import Journal
from spliceway.relay.scheduler import Scheduler
from spliceway.relay.services import Services
from spliceway.routing.failure import ApiError, Fault
from spliceway.splice.sent_text import SentText
from spliceway.splice.transcript import Transcript
from spliceway.splice.wholeness import looks_finished
from spliceway.telemetry.record import HeldCall


class Processor:
    def __init__(
        self,
        services: Services,
        request: Request,
        chain: Chain,
        client: Client,
        journal: Journal,
        transcript: Transcript | None = None,
    ) -> None:
        """`transcript` is what the client already holds of the answer, if anything."""
        self._writer = request.dialect.writer(request, chain, time.time, services.store)
        self._transcript = transcript or Transcript()
        self._scheduler = Scheduler(services, request, chain, self._transcript, journal)
        self._request, self._chain, self._client, self._journal = request, chain, client, journal
        self._services = services
        self._writing: Attempt | None = None
        """The attempt whose output the client had last."""
        self._first_usage: Usage | None = None

    async def run(self, keepalive: float = 0) -> None:
        """Send the client one whole answer, or raise ApiError."""
        scheduler, transcript = self._scheduler, self._transcript
        if keepalive and self._request.stream:
            self._client.keep_alive(keepalive, self._keepalive)
        await self._services.planning
        while attempt := await scheduler.open():
            try:
                await self._services.replying
                if not await self._open_reply(attempt):
                    if attempt.ending is None:
                        await attempt.run(self._sender(attempt))
                    await self._finish(attempt)
            except Fault as fault:
                scheduler.failed(attempt, fault.failure)
            else:
                scheduler.succeeded(attempt)
                return
            finally:
                attempt.close()
            self._first_usage = self._first_usage or attempt.reader.usage
            if transcript.dead_end or scheduler.refused:
                break
            if not self._writer.relaying and (citations := attempt.unsent_citations()):
                await self._send([Frame(LIVE, parts=[*citations])])
            if scheduler.planner.tokens_left() == 0:
                usage = Usage(
                    self._first_usage.input if self._first_usage else prompt_tokens(self._request), transcript.tokens
                )
                await self._client.finish(self._writer.end([], Ending("length", usage)))
                return
        await self._give_up()

    def held_call(self) -> HeldCall | None:
        for attempt in (*self._scheduler.running, self._writing):
            if attempt and not attempt.closed and attempt.reader.calls and not attempt.buffer.live_calls:
                return HeldCall(
                    attempt.target.name, sum(len(each) for call in attempt.reader.calls for each in call.fragments)
                )
        return None

    def failure_event(self, error: ApiError) -> bytes:
        """The end of a stream that cannot be finished. Empty if only a broken connection can say so."""
        return self._writer.fail(error)

    async def _give_up(self) -> None:
        scheduler, transcript = self._scheduler, self._transcript
        last_resort, claims = None, transcript.claims
        if claims and not scheduler.refused and transcript.lost_call is None:
            if len(claims) > 1 or looks_finished(SentText(transcript.text)):
                last_resort = scheduler.claimant
        elif scheduler.blanks and len(scheduler.blanks) == len(self._journal.last_words()):
            # Every target that was asked had nothing to say, so that is the answer.
            last_resort = scheduler.blanks[-1 if transcript.has_output else 0]
        if not last_resort and scheduler.at_limit and not scheduler.refused and not transcript.dead_end:
            # No model did better, and `length` tells the client that the answer is not whole.
            attempt, text = scheduler.at_limit
            last_resort = attempt if text == transcript.text else None
        if last_resort is None:
            note = f"The answer cannot be continued: {transcript.dead_end}." if transcript.dead_end else ""
            raise self._journal.verdict(self._chain, note, stopped=scheduler.refused)
        if not await self._open_reply(last_resort):
            await self._finish(last_resort)

    async def _open_reply(self, attempt: Attempt) -> bool:
        """Make the client ready for an attempt's output. True if that was one body, which has now been sent."""
        writer, client, buffer = self._writer, self._client, attempt.buffer
        previous, self._writing = self._writing, attempt
        if previous is not attempt:
            writer.attach(attempt.source(), continues=self._transcript.has_output)
        self._journal.record.written_by(attempt.target, monotonic())
        if attempt.ending and not writer.streams(attempt.body):
            await client.reply(self._head(attempt), writer.whole(buffer.held, self._ending(attempt), attempt.body))
            return True
        if not client.started:
            await client.start(self._head(attempt))
        if previous and previous is not attempt:
            await client.send(sse.comment(f"spliceway: spliced {previous.target.name} -> {attempt.target.name}"))
        return False

    def _sender(self, attempt: Attempt) -> rehearsal.Send:
        after = self._scheduler.cut_after
        if after is None or self._journal.failures or not attempt.target.rehearse:
            return self._send
        return rehearsal.cutting(self._send, after, attempt, self._transcript, self._scheduler)

    def _send(self, frames: list[Frame]) -> Awaitable[None]:
        if len(frames) == 1:
            self._transcript.add(frames[0])
            return self._client.send(self._writer.write(frames[0]))
        for frame in frames:
            self._transcript.add(frame)
        return self._client.send(self._writer.write_all(frames))

    async def _finish(self, attempt: Attempt) -> None:
        await self._client.finish(self._writer.end(attempt.buffer.held, self._ending(attempt)))

    def _ending(self, attempt: Attempt) -> Ending:
        """The attempt's ending, with the usage of the whole answer."""
        ending, splice = attempt.ending, attempt.buffer.splice
        assert ending
        if ending.usage is None:
            if not self._request.dialect.requires_usage:
                return ending
            output = self._transcript.tokens_with(attempt.buffer.held)
            return structs.replace(ending, usage=Usage(prompt_tokens(self._request), output))
        if splice:
            return structs.replace(
                ending, usage=splice.usage(ending.usage, self._first_usage, prompt_tokens(self._request))
            )
        return ending

    def _keepalive(self) -> tuple[ReplyHead, bytes]:
        attempt = next(iter(self._scheduler.running), None)
        return self._head(attempt), self._writer.keepalive(attempt.source() if attempt else None)

    def _head(self, attempt: Attempt | None) -> ReplyHead:
        target = attempt.target if attempt else self._chain.requested
        return ReplyHead(target, attempt.headers if attempt else {}, self._writer.content_type)
