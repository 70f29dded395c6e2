"""Finds the next attempt that has output. It calls the targets that the cursor names, one at a time in each lane."""

import asyncio
import random
from time import monotonic

from spliceway.config.target import Chain
from spliceway.dialects.request import Request
from spliceway.relay import timeouts
from spliceway.relay.attempt import Attempt
from spliceway.relay.deadlines import Limit
from spliceway.relay.ending import UNCONFIRMED
from spliceway.relay.journal import Journal
from spliceway.relay.planner import Plan, RequestPlanner
from spliceway.relay.race import Race
from spliceway.relay.services import BIG_BODY, Services
from spliceway.relay.timeouts import Standby
from spliceway.routing.cursor import ChainCursor, Try
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.splice.transcript import Transcript


class Scheduler:
    def __init__(
        self, services: Services, request: Request, chain: Chain, transcript: Transcript, journal: Journal
    ) -> None:
        self.planner = RequestPlanner(request, chain, services.store, transcript)
        self.running: list[Attempt] = []
        """Attempts that have no output yet, oldest first."""
        self.blanks: list[Attempt] = []
        """Attempts that ended in good order, but with an empty or a filtered answer."""
        self.claimant: Attempt | None = None
        """The last continuation that added nothing, and so claimed that the answer was complete."""
        self._services, self._request, self._chain = services, request, chain
        self._transcript, self._journal = transcript, journal
        self._cursor = ChainCursor(chain, services.health, request.dialect.health_path)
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

    def succeeded(self, attempt: Attempt) -> None:
        attempt.record.succeed()
        self._cursor.succeeded(attempt.turn)

    def failed(self, attempt: Attempt, failure: Failure) -> None:
        turn, cursor, now = attempt.turn, self._cursor, monotonic()
        self._take_stock(attempt, failure)
        bypassed = not self._transcript.dead_end and self._get_past(attempt, failure, now)
        if not bypassed:
            # A safety stop is about what is being written, so it counts also when we had asked for the rest.
            as_asked = not attempt.record.splice or failure.kind is Kind.CONTENT_FILTER
            own_request = turn.target is self._chain.requested and as_asked
            cursor.failed(turn, failure, now, own_request=own_request, jitter=random.random())
        self._journal.failed(attempt.record, failure, bypassed=bypassed)
        if self._transcript.dead_end:
            cursor.stop()

    def _take_stock(self, attempt: Attempt, failure: Failure) -> None:
        """Note what a failed attempt has done that the next must know."""
        transcript, reader, request = self._transcript, attempt.reader, self._request
        transcript.add_hosted(reader.hosted.values())
        if attempt.lost_a_whole_reply and request.dialect.offers_side_effects(request):
            transcript.end_here("the lost reply may have run a hosted tool with side effects, which must not run twice")
        if attempt.buffer.call_begun and failure.kind is not Kind.SEAM:
            transcript.lose_call(reader.calls[-1].name if reader.calls else "")
        if failure is UNCONFIRMED:
            transcript.claim_complete(attempt.record.splice)
            self.claimant = attempt
        elif attempt.ending:
            self.blanks.append(attempt)

    def _get_past(self, attempt: Attempt, failure: Failure, now: float) -> bool:
        """Arrange to ask the same target in another way, or with another key, if that could help."""
        turn, cursor = attempt.turn, self._cursor
        if failure.kind is Kind.SEAM and attempt.record.splice in ("prefill", "instruction"):
            # A prefill that does not join may just have been ignored. Otherwise another target is the better hope.
            ignored = attempt.record.splice == "prefill" and failure is not UNCONFIRMED
            without = "prefill" if attempt.record.splice == "prefill" else "wording"
            return cursor.ask_differently(turn, without, at_once=ignored)
        if failure.refused and self.planner.can_do_without(failure.refused, turn.target, turn.without, attempt.call):
            cursor.again(turn, without=failure.refused)
            return True
        return cursor.next_key(turn, failure, now)

    @property
    def refused(self) -> bool:
        """Whether the last failure was a refusal that ends the request."""
        return self._cursor.stopped and not self._transcript.dead_end

    def standby(self) -> Standby:
        best = Standby.NONE
        for target, up in () if self._transcript.dead_end else self._cursor.left(monotonic()):
            if self.planner.suits(target):
                if up:
                    return Standby.READY
                best = Standby.COOLING
        return best

    def start_rival(self) -> None:
        if self._race and not self._request.dialect.offers_side_effects(self._request):
            self._race.add_lane()

    async def _lane(self) -> Attempt | None:
        """Try one target after another until one has output."""
        while turn := self._cursor.next(monotonic()):
            try:
                plan = await self._plan(turn)
                attempt = self._begin(turn, plan) if plan else None
                if attempt and await self._has_output(attempt):
                    return attempt
            finally:
                self._cursor.release(turn)
            if self._cursor.stopped and self._race:
                self._race.settle()
            if attempt and any(other.record.started > attempt.record.started for other in self.running):
                # The attempt that was started to stand in for this one is still running.
                break
        return None

    async def _plan(self, turn: Try) -> Plan | None:
        """Waits out any backoff. None if the target is to be skipped."""
        try:
            if turn.not_before and (wait := turn.not_before - monotonic()) > 0:
                await asyncio.sleep(wait)
            if turn.on_budget and not self._cursor.within_budget(turn, monotonic()):
                self._journal.skipped(turn.target, "its retry budget is spent")
                return None
            if len(self._request.body) > BIG_BODY:
                return await asyncio.to_thread(self.planner.plan, turn.target, turn.without)
            return self.planner.plan(turn.target, turn.without)
        except Fault as unfit:
            self._journal.unfit(turn.target, unfit.failure)
            return None
        except asyncio.CancelledError:
            self._cursor.again(turn)
            raise

    def _begin(self, turn: Try, plan: Plan) -> Attempt:
        services, journal = self._services, self._journal
        self._cursor.call(turn, monotonic())
        if self._cursor.cooling:
            journal.cooling(self._cursor.cooling)
        record = journal.began(
            turn, plan, hedge=bool(self.running), continues=self._transcript.has_output or self._transcript.begun
        )
        if services.trace:
            plan.call.headers.update(services.trace(journal.record, record))
        return Attempt(services, self._request, turn, plan, self._transcript, record, self._limit_passed)

    async def _has_output(self, attempt: Attempt) -> bool:
        hedge = None
        if hedge_after := attempt.target.policy.hedge_after:
            hedge = asyncio.get_running_loop().call_later(hedge_after, timeouts.hedge_due, attempt, self)
        self.running.append(attempt)
        try:
            await attempt.run()
        except BaseException as error:
            overdue = attempt.deadlines.overdue
            attempt.close()
            if isinstance(error, Fault):
                self.failed(attempt, error.failure)
                return False
            if overdue and self._race and self._race.result:
                self.failed(attempt, Failure(Kind.TIMEOUT, "another target answered first, after the time limit"))
            else:
                # It stays in the chain, in case the winner is cut.
                self._cursor.again(attempt.turn)
            raise
        finally:
            self.running.remove(attempt)
            if hedge:
                hedge.cancel()
        now = monotonic()
        attempt.record.answer(now)
        self._cursor.answered(attempt.turn, now)
        return True

    def _limit_passed(self, attempt: Attempt, limit: Limit) -> None:
        timeouts.limit_passed(attempt, limit, self._request, self)
