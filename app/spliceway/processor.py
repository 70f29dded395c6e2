"""The one attempt loop, for every API, streamed or not.

An attempt has two steps. *Open* runs to the first output and leaves no mark on the client, so several can
race. *Relay* sends the rest. If a relay fails, the next open goes on from the writer's transcript.
"""

import asyncio
import random
import time
from time import monotonic
from typing import Literal

from spliceway.attempt import Attempt
from spliceway.clock import Limit
from spliceway.config.catalog import Catalog
from spliceway.config.target import Target
from spliceway.core import sse
from spliceway.core.failure import Failure, Fault, Kind
from spliceway.core.frames import Ending, Usage
from spliceway.core.record import AttemptRecord, Record
from spliceway.core.route import Route, Visit
from spliceway.core.splice import Splice
from spliceway.core.verdict import recordable, verdict
from spliceway.dialects import needs
from spliceway.dialects.calls import Calls
from spliceway.dialects.registry import WRITERS
from spliceway.dialects.request import Request
from spliceway.race import Race
from spliceway.server import headers
from spliceway.server.client import Client
from spliceway.services import Services

BIG_BODY = 1 << 20
"""A body this large is fitted in a thread, so that other streams keep moving."""


class Processor:
    _race: Race[Attempt] | None = None
    _first_usage: Usage | None = None

    def __init__(
        self,
        services: Services,
        catalog: Catalog,
        request: Request,
        chain: list[Target],
        client: Client,
        record: Record,
    ) -> None:
        self._services, self._catalog, self._request, self._chain = services, catalog, request, chain
        self._client, self._record = client, record
        self._route = Route(chain, services.health, request.path if request.api == "plain" else "")
        self.writer = WRITERS[request.api](request, chain[0], record.id, int(time.time()), services.ledger)
        self._calls = Calls(request, chain[0], services.ledger, self.writer.transcript)
        self._opening: list[Attempt] = []
        self._failures: list[tuple[Target, Failure]] = []
        self._blanks: list[Attempt] = []
        """Attempts that ended in good order, but with an empty or a filtered answer."""

    async def run(self) -> None:
        """Send the client one whole answer, or raise ApiError."""
        transcript = self.writer.transcript
        if self._request.stream:
            self._client.keep_alive(self._catalog.keepalive, self._keepalive)
        while attempt := await self._open():
            try:
                await self._relay(attempt)
                return
            except Fault as fault:
                self._failed(attempt, fault.failure)
            finally:
                attempt.close()
            self._first_usage = self._first_usage or attempt.reader.usage
            if transcript.dead_end:
                break
            if self._calls.tokens_left() == 0:
                usage = Usage(self._first_usage.input if self._first_usage else 0, transcript.tokens)
                await self._client.finish(self.writer.end([], Ending("length", usage)))
                return
        if self._blanks and len(self._blanks) == sum(f.kind is not Kind.UNFIT for _, f in self._failures):
            await self._send(self._blanks[-1 if self.writer.began else 0])
            return
        note = f"The answer cannot be continued: {transcript.dead_end}." if transcript.dead_end else ""
        raise verdict(self._failures, self._chain, self._catalog.secrets, note)

    async def _open(self) -> Attempt | None:
        race = self._race = Race(self._lane)
        try:
            return await race.run()
        except asyncio.CancelledError:
            if isinstance(race.result, Attempt):
                race.result.close()
            raise
        finally:
            self._race = None

    async def _lane(self) -> Attempt | None:
        """Try one target after another until one has output."""
        while visit := self._route.next(monotonic()):
            try:
                attempt = await self._prepare(visit)
                if attempt and await self._first_output(attempt):
                    return attempt
            finally:
                self._route.release(visit)
            if self._route.stopped and self._race:
                self._race.settle()
            if attempt and any(other.record.started > attempt.record.started for other in self._opening):
                # The attempt that was started to stand in for this one is still running.
                break
        return None

    async def _prepare(self, visit: Visit) -> Attempt | None:
        target = visit.target
        try:
            if visit.not_before and (wait := visit.not_before - monotonic()) > 0:
                await asyncio.sleep(wait)
            if not self._route.admit(visit, monotonic()):
                self._skip(target, None, "its retry budget is spent")
                return None
            if len(self._request.body) > BIG_BODY:
                call, splice = await asyncio.to_thread(self._calls.make, target, visit.without)
            else:
                call, splice = self._calls.make(target, visit.without)
        except Fault as unfit:
            self._failures.append((target, unfit.failure))
            self._skip(target, Kind.UNFIT, unfit.failure.reason)
            return None
        except asyncio.CancelledError:
            self._route.again(visit)
            raise
        self._route.called(visit)
        if self._route.cooling:
            self._note_cooling()
        record = AttemptRecord(target, monotonic(), api=call.api, hedge=bool(self._opening), notes=call.notes)
        if self.writer.began:
            record.splice = _method(splice)
        self._record.attempts.append(record)
        if self._services.trace:
            call.headers = call.headers | self._services.trace(self._record, record)
        attempt = Attempt(self._services, self._request, visit, call, splice, record, self._record.id, self._expired)
        if attempt.key and len(target.keys) > 1:
            record.key = target.keys.index(attempt.key) + 1
        return attempt

    async def _first_output(self, attempt: Attempt) -> bool:
        visit, hedge_after = attempt.visit, attempt.visit.target.policy.hedge_after
        hedge = asyncio.get_running_loop().call_later(hedge_after, self._hedge) if hedge_after else None
        self._opening.append(attempt)
        try:
            await attempt.run()
        except BaseException as error:
            attempt.close()
            if isinstance(error, Fault):
                self._failed(attempt, error.failure)
                return False
            if attempt.overdue and self._race and self._race.result:
                self._failed(attempt, Failure(Kind.TIMEOUT, "another target answered first, after the time limit"))
            else:
                self._route.again(visit)
            raise
        finally:
            self._opening.remove(attempt)
            if hedge:
                hedge.cancel()
        now = attempt.record.first_output = monotonic()
        visit.breaker.answered(attempt.record.started, now)
        return True

    async def _relay(self, attempt: Attempt) -> None:
        await self._send(attempt)
        attempt.record.outcome = "ok"
        attempt.visit.breaker.succeeded()

    async def _send(self, attempt: Attempt) -> None:
        writer, client, record, target = self.writer, self._client, self._record, attempt.visit.target
        previous = writer.source if writer.began else None
        if previous is not attempt.source:
            writer.attach(attempt.source)
        record.writer, record.first_output = target, record.first_output or monotonic()
        if attempt.ending and not writer.streams(attempt.body):
            body = writer.whole(attempt.gate.held, attempt.ending, attempt.body)
            await client.reply(200, self._headers(attempt), body, writer.content_type)
            return
        if not client.status:
            await client.start(self._headers(attempt), writer.content_type)
        if previous and previous is not attempt.source:
            await client.send(sse.comment(f"spliceway: spliced {previous.reader.target.name} -> {target.name}"))
        if attempt.ending is None:
            await attempt.run(lambda frames: client.send(writer.send(frames)))
        ending, splice = attempt.ending, attempt.gate.splice
        assert ending
        if splice:
            ending = Ending(ending.finish, splice.usage(ending.usage, self._first_usage))
        await client.finish(writer.end(attempt.gate.held, ending))

    def _failed(self, attempt: Attempt, failure: Failure) -> None:
        visit, record, now = attempt.visit, attempt.record, monotonic()
        record.outcome, record.kind, record.status, record.reason = (
            "failed",
            failure.kind,
            failure.status,
            failure.reason,
        )
        record.code = recordable(failure.code, self._catalog.secrets, self._request.body)
        if attempt.ending:
            self._blanks.append(attempt)
        if failure.refused and self._calls.can_do_without(failure.refused, visit.target, visit.without, attempt.call):
            visit.without |= {failure.refused}
            self._route.again(visit)
        elif not self._route.next_key(visit, attempt.key, failure, now):
            self._failures.append((visit.target, failure))
            own = visit.target is self._chain[0] and not record.splice
            spoke = record.first_output is not None
            self._route.failed(visit, failure, record.started, now, own=own, spoke=spoke, jitter=random.random())

    def _expired(self, attempt: Attempt, limit: Limit) -> None:
        clock = attempt.clock
        if needs.heavy_reasoning(self._request) and limit != "min_speed" and clock.allow_heavy_reasoning():
            return
        if limit != "finished" and (limit == "min_speed" or not clock.extended):
            successors = self._successors()
            racing = attempt in self._opening and (limit == "response" or not any(successors))
            if racing or not any(successors):
                # Cutting it could only lose an answer, so it runs on, beside the next target if there is one.
                if limit != "min_speed":
                    attempt.overdue = True
                    clock.extend()
                    if racing and successors and self._race:
                        self._race.add_lane()
                return
        reason = "the stream slowed to a drip" if limit == "min_speed" else f"past `{limit}` ({clock.seconds:g} s)"
        attempt.interrupt(Fault.of(Kind.TIMEOUT, reason))

    def _successors(self) -> list[bool]:
        """For each target that could take over, whether it is thought to be up."""
        found = []
        for target, up in () if self.writer.transcript.dead_end else self._route.left(monotonic()):
            if self._calls.suits(target):
                found.append(up)
                if up:
                    break
        return found

    def _hedge(self) -> None:
        if self._race and any(self._successors()):
            self._race.add_lane()

    def _keepalive(self) -> tuple[headers.Headers, bytes]:
        attempt = self._opening[0] if self._opening else None
        return self._headers(attempt), self.writer.keepalive(attempt.source if attempt else None)

    def _headers(self, attempt: Attempt | None) -> headers.Headers:
        target = attempt.visit.target if attempt else self._chain[0]
        return headers.of_reply(
            self._record, target, attempt.response.head.raw_headers if attempt and attempt.response else ()
        )

    def _note_cooling(self) -> None:
        noted = {record.target for record in self._record.attempts}
        for visit in self._route.cooling:
            if visit.target not in noted:
                self._skip(visit.target, None, "cooling down")

    def _skip(self, target: Target, kind: Kind | None, reason: str) -> None:
        now = monotonic()
        self._record.attempts.append(AttemptRecord(target, now, now, outcome="skipped", kind=kind, reason=reason))


def _method(splice: Splice | None) -> Literal["prefill", "instruction", "restart"]:
    if splice is None or splice.asked is None:
        return "restart"
    return "prefill" if splice.asked.instruction is None else "instruction"
