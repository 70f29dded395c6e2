"""Finds the next attempt that has output: it walks the route, retries, and races a slow attempt against the next."""

import asyncio
import random
from time import monotonic
from typing import Literal

from msgspec import structs

from spliceway.attempt import Attempt
from spliceway.clock import Limit
from spliceway.config.target import Target
from spliceway.core.failure import Failure, Fault, Kind
from spliceway.core.record import AttemptRecord, Record
from spliceway.core.route import Route, Visit
from spliceway.core.splice import Splice
from spliceway.core.verdict import recordable
from spliceway.dialects import needs
from spliceway.dialects.calls import Calls
from spliceway.dialects.request import Fitted, Request
from spliceway.dialects.writer import Writer
from spliceway.race import Race
from spliceway.services import Services

BIG_BODY = 1 << 20
"""A body this large is read and fitted in a thread, so that other streams keep moving."""


class Opener:
    def __init__(
        self,
        services: Services,
        request: Request,
        chain: list[Target],
        writer: Writer,
        record: Record,
        secrets: tuple[str, ...],
    ) -> None:
        self.calls = Calls(request, chain[0], services.ledger, writer.transcript)
        self.running: list[Attempt] = []
        """Attempts that have no output yet, oldest first."""
        self.failures: list[tuple[Target, Failure]] = []
        self.blanks: list[Attempt] = []
        """Attempts that ended in good order, but with an empty or a filtered answer."""
        self._services, self._request, self._writer, self._record = services, request, writer, record
        self._secrets = secrets
        self._route = Route(chain, services.health, request.path if request.api == "plain" else "")
        self._race: Race[Attempt] | None = None

    async def open(self) -> Attempt | None:
        """None when there is nothing left to try."""
        race = self._race = Race(self._lane)
        try:
            return await race.run()
        except asyncio.CancelledError:
            if isinstance(race.result, Attempt):
                race.result.close()
            raise
        finally:
            self._race = None

    def failed(self, attempt: Attempt, failure: Failure) -> None:
        visit, record, now = attempt.visit, attempt.record, monotonic()
        record.outcome, record.kind, record.status = "failed", failure.kind, failure.status
        record.reason, record.code = failure.reason, recordable(failure.code, self._secrets, self._request.body)
        if attempt.ending:
            self.blanks.append(attempt)
        # A prefill that does not join may have been ignored. The instruction's anchor can still prove a join.
        refused = "prefill" if failure.kind is Kind.SEAM and record.splice == "prefill" else failure.refused
        if refused and self.calls.can_do_without(refused, visit.target, visit.without, attempt.call):
            visit.without |= {refused}
            self._route.again(visit)
        elif not self._route.next_key(visit, attempt.key, failure, now):
            self.failures.append((visit.target, failure))
            own = visit.target is self._writer.primary and not record.splice
            spoke = record.first_output is not None
            self._route.failed(visit, failure, record.started, now, own=own, spoke=spoke, jitter=random.random())
            return
        self.failures.append((visit.target, structs.replace(failure, bypassed=True)))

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
            if attempt and any(other.record.started > attempt.record.started for other in self.running):
                # The attempt that was started to stand in for this one is still running.
                break
        return None

    async def _prepare(self, visit: Visit) -> Attempt | None:
        target = visit.target
        try:
            if visit.not_before and (wait := visit.not_before - monotonic()) > 0:
                await asyncio.sleep(wait)
            if visit.on_budget and not self._route.admit(visit, monotonic()):
                self._skip(target, None, "its retry budget is spent")
                return None
            if len(self._request.body) > BIG_BODY:
                call, splice = await asyncio.to_thread(self.calls.make, target, visit.without)
            else:
                call, splice = self.calls.make(target, visit.without)
        except Fault as unfit:
            self.failures.append((target, unfit.failure))
            self._skip(target, Kind.UNFIT, unfit.failure.reason)
            return None
        except asyncio.CancelledError:
            self._route.again(visit)
            raise
        return self._begin(visit, call, splice)

    def _begin(self, visit: Visit, call: Fitted, splice: Splice | None) -> Attempt:
        self._route.called(visit)
        if self._route.cooling:
            self._note_cooling()
        target = visit.target
        record = AttemptRecord(target, monotonic(), api=call.api, hedge=bool(self.running), notes=call.notes)
        if self._writer.began:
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
        hedge = asyncio.get_running_loop().call_later(hedge_after, self._hedge, attempt) if hedge_after else None
        self.running.append(attempt)
        try:
            await attempt.run()
        except BaseException as error:
            attempt.close()
            if isinstance(error, Fault):
                self.failed(attempt, error.failure)
                return False
            if attempt.overdue and self._race and self._race.result:
                self.failed(attempt, Failure(Kind.TIMEOUT, "another target answered first, after the time limit"))
            else:
                self._route.again(visit)
            raise
        finally:
            self.running.remove(attempt)
            if hedge:
                hedge.cancel()
        now = attempt.record.first_output = monotonic()
        visit.breaker.answered(attempt.record.started, now)
        return True

    def _expired(self, attempt: Attempt, limit: Limit) -> None:
        """An attempt is cut only if another target could take over. Otherwise that could only lose an answer."""
        clock = attempt.clock
        if limit == "min_speed":
            if any(self._successors()):
                attempt.interrupt(Fault.of(Kind.TIMEOUT, "the stream slowed to a drip"))
            return
        if needs.heavy_reasoning(self._request) and clock.allow_heavy_reasoning():
            return
        if limit != "finished" and not clock.extended:
            successors = self._successors()
            if limit == "response" or not any(successors):
                attempt.overdue = True
                clock.extend()
                if successors and self._race:
                    self._race.add_lane()
                return
        setting = "last_resort" if attempt.overdue and clock.extended else limit
        attempt.interrupt(Fault.of(Kind.TIMEOUT, f"past `{setting}` ({clock.seconds:g} s)"))

    def _hedge(self, attempt: Attempt) -> None:
        # A tool call that is being held is output too.
        if attempt.clock.limit in ("first_token", "response") and self._race and any(self._successors()):
            self._race.add_lane()

    def _successors(self) -> list[bool]:
        """For each target that could take over, up to the first that is thought to be up, whether it is."""
        found = []
        for target, up in () if self._writer.transcript.dead_end else self._route.left(monotonic()):
            if self.calls.suits(target):
                found.append(up)
                if up:
                    break
        return found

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
