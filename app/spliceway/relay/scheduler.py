"""Finds the next attempt that has output. It calls the targets that the cursor names, one at a time in each lane."""

import asyncio
import math
import random
from collections.abc import Awaitable
from functools import partial
from time import monotonic

from spliceway.config.target import Chain, Target
from spliceway.dialects.draft import ANY_REASONING
from spliceway.dialects.request import Request
from spliceway.relay import refusals, rehearsal, silence, timeouts, windows
from spliceway.relay.attempt import Attempt
from spliceway.relay.deadlines import Limit
from spliceway.relay.early_limit import SPENT_ON_REASONING
from spliceway.relay.ending import UNCONFIRMED
from spliceway.relay.journal import Journal
from spliceway.relay.pacer import LIGHT_BODY
from spliceway.relay.planner import Plan, RequestPlanner
from spliceway.relay.race import Race
from spliceway.relay.services import Services
from spliceway.relay.timeouts import Standby
from spliceway.routing.cursor import ChainCursor, Try
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.splice.transcript import Transcript

_BROKEN_BY_A_PAUSE = (Kind.NETWORK, Kind.CUT, Kind.TIMEOUT)


class Scheduler:
    def __init__(
        self, services: Services, request: Request, chain: Chain, transcript: Transcript, journal: Journal
    ) -> None:
        self.planner = RequestPlanner(request, chain, services.store, transcript, services.histories)
        self.running: list[Attempt] = []
        """Attempts that have no output yet, oldest first."""
        self.blanks: list[Attempt] = []
        """Attempts that ended in good order, but with an empty or a filtered answer."""
        self.claimant: Attempt | None = None
        """The last continuation that added nothing, and so claimed that the answer was complete."""
        self._services, self._request, self._chain = services, request, chain
        self._transcript, self._journal = transcript, journal
        self._cursor = ChainCursor(chain, services.health, request.dialect.health_path, request.body)
        self._race: Race[Attempt] | None = None

    cut_after: int | None = None
    """A rehearsal will cut the first attempt after so many characters."""
    at_limit: tuple[Attempt, str] | None = None
    """The last attempt that ended in good order, but with `length` too soon, and the text that the client then had."""

    def open(self) -> Awaitable[Attempt | None]:
        """None when there is nothing left to try."""
        self._race = Race(self._lane, Attempt.close)
        return self._race.run()

    def succeeded(self, attempt: Attempt) -> None:
        self._journal.succeeded(attempt.record, attempt.headers)
        self._cursor.succeeded(attempt.turn, monotonic())

    def failed(self, attempt: Attempt, failure: Failure) -> None:
        turn, cursor, now = attempt.turn, self._cursor, monotonic()
        if failure.kind in _BROKEN_BY_A_PAUSE and self._services.ticker.just_woke(now):
            failure = Failure(Kind.PROXY, f"{failure.reason}, just after the proxy was paused or its machine slept")
        self._take_stock(attempt, failure)
        self._journal.keep_out(turn.credential.secrets if turn.credential else ())
        bypassed = not self._transcript.dead_end and self._get_past(attempt, failure, now)
        if not bypassed:
            # A safety stop is about what is being written, so it counts also when we had asked for the rest.
            as_asked = not attempt.record.splice or failure.kind is Kind.CONTENT_FILTER
            own_request = self._chain.is_asked_for(turn.target) and as_asked
            if failure.kind is Kind.AUTH and any(target in self._chain.members for target, _ in cursor.left(now)):
                # One member's key says nothing of the next one's.
                own_request = False
            waited = attempt.deadlines.silent_for(now)
            cursor.failed(turn, failure, now, own_request=own_request, jitter=random.random(), silence=waited)
        self._journal.failed(attempt.record, failure, attempt.headers, bypassed=bypassed)
        if self._transcript.dead_end:
            cursor.stop()

    def _take_stock(self, attempt: Attempt, failure: Failure) -> None:
        """Note what a failed attempt has done that the next must know."""
        transcript, reader, request = self._transcript, attempt.reader, self._request
        transcript.add_hosted(reader.hosted.values())
        if attempt.lost_a_whole_reply and request.dialect.offers_side_effects(request):
            transcript.end_here("the lost reply may have run a hosted tool with side effects, which must not run twice")
        if attempt.buffer.call_begun and failure.kind is not Kind.SEAM and not request.dialect.forbids_calls(request):
            transcript.lose_call(reader.calls[-1].name if reader.calls else "")
        if failure is UNCONFIRMED:
            transcript.claim_complete(attempt.record.splice)
            self.claimant = attempt
        elif failure is attempt.ended_early:
            self.at_limit = attempt, transcript.text
            if attempt.buffer.added_output:
                transcript.mark_truncated()
        elif attempt.ending:
            self.blanks.append(attempt)

    def _get_past(self, attempt: Attempt, failure: Failure, now: float) -> bool:
        """Arrange to ask the same target in another way, or with another key, if that could help."""
        turn, cursor = attempt.turn, self._cursor
        if failure.kind is Kind.REHEARSAL:
            cursor.defer(turn)
            return True
        reasoned = attempt.ended_early is SPENT_ON_REASONING
        if reasoned and refusals.can_do_without(ANY_REASONING, turn, attempt.call, self.planner):
            cursor.ask_to_be_sure(turn, ANY_REASONING)
            return True
        if failure.kind is Kind.SEAM and attempt.record.splice in ("prefill", "instruction"):
            if failure.refused:
                cursor.ask_to_be_sure(turn, failure.refused)
                return True
            # A prefill that does not join may just have been ignored. Otherwise another target is the better hope.
            ignored = attempt.record.splice == "prefill" and failure is not UNCONFIRMED
            without = "prefill" if attempt.record.splice == "prefill" else "wording"
            return cursor.ask_differently(turn, without, at_once=ignored)
        if not turn.named_room and (room := refusals.room_named(failure, attempt.call, self._request)):
            cursor.again_within(turn, room)
            return True
        if failure.refused and refusals.can_do_without(failure.refused, turn, attempt.call, self.planner):
            cursor.again(turn, without=failure.refused)
            return True
        refused = failure.kind is Kind.AUTH and not turn.renewed and attempt.reply
        if refused and turn.credential and turn.credential.renew(refused.request):
            cursor.again_with_fresh_token(turn)
            return True
        return cursor.next_key(turn, failure, now)

    @property
    def refused(self) -> bool:
        """Whether the last failure was a refusal that ends the request."""
        return self._cursor.stopped and not self._transcript.dead_end

    async def standby(self) -> Standby:
        best = Standby.NONE
        for target, up in [] if self._transcript.dead_end else [*self._cursor.left(monotonic())]:
            if await self._too_small(target):
                continue
            suits = partial(self.planner.suits, target)
            if await self._services.pacer.run(suits, len(self._request.body), recovering=True):
                if up:
                    return Standby.READY
                best = Standby.COOLING
        return best

    def start_rival(self, attempt: Attempt) -> None:
        if self._race and attempt in self.running and not self._request.dialect.offers_side_effects(self._request):
            self._race.add_lane()

    async def _lane(self) -> Attempt | None:
        """Try one target after another until one has output."""
        while turn := self._cursor.next(monotonic()):
            try:
                plan = await self._plan(turn)
                if plan and turn.target.rehearse and await self._fails_on_purpose(turn):
                    continue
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
            if not self._chain.is_asked_for(turn.target) and (why := await self._too_small(turn.target)):
                raise Fault.of(Kind.UNFIT, why)
            if turn.health.lessons.any_refusals:
                self._cursor.expect(turn, *refusals.recall(turn, self._request, monotonic()))
            size, recovering = len(self._request.body), bool(self._journal.failures)
            if size <= LIGHT_BODY and not recovering:
                return self.planner.plan(turn.target, turn.without, turn.ceiling)
            plan = partial(self.planner.plan, turn.target, turn.without, turn.ceiling)
            return await self._services.pacer.run(plan, size, recovering=recovering)
        except Fault as unfit:
            self._journal.unfit(turn.target, unfit.failure)
            return None
        except asyncio.CancelledError:
            self._cursor.again(turn)
            raise

    async def _fails_on_purpose(self, turn: Try) -> bool:
        if self._journal.failures or self.running:
            return False
        act, self.cut_after = rehearsal.roll(turn.target, self._request)
        if act != "fail" or await self.standby() is not Standby.READY:
            return False
        self._journal.failed_on_purpose(turn.target, rehearsal.FAILED)
        self._cursor.defer(turn)
        return True

    async def _too_small(self, target: Target) -> str:
        return await windows.too_small(target, self._request, self._chain, self._journal.failures, self._services)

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
        turn, hedge, stream = attempt.turn, None, self._request.stream
        hedge_after = attempt.target.policy.hedge_after
        if turn.doubted:
            hedge_after = min(hedge_after or math.inf, turn.health.pace.hedge_after(stream=stream))
        if hedge_after:
            hedge = asyncio.get_running_loop().call_later(hedge_after, self._hedge_due, attempt)
        probe = silence.DetachableProbe(attempt, self._services) if turn.probe and turn.doubted else None
        self.running.append(attempt)
        try:
            await (probe.output() if probe else attempt.run())
        except Fault as fault:
            attempt.close()
            self.failed(attempt, fault.failure)
            return False
        except BaseException:
            self._cancelled(attempt, probe)
            raise
        finally:
            self.running.remove(attempt)
            if hedge:
                hedge.cancel()
        now = monotonic()
        attempt.record.first_output = now
        self._cursor.answered(turn, attempt.deadlines.first_wait or now - turn.called_at, now, stream=stream)
        if turn.refusals or turn.named_room:
            refusals.remember(turn, self._request, now)
        return True

    def _cancelled(self, attempt: Attempt, probe: silence.DetachableProbe | None) -> None:
        """An attempt with no output has lost its race, or its client."""
        winner = self._race and self._race.result
        outraced = isinstance(winner, Attempt) and winner.record.started > attempt.record.started
        if probe:
            probe.detach(stream=self._request.stream, seconds=silence.PROBE_SECONDS * outraced)
        else:
            attempt.close()
        if attempt.deadlines.overdue and winner:
            self.failed(attempt, Failure(Kind.TIMEOUT, "another target answered first, after the time limit"))
            return
        silence.weigh(attempt, "outraced" if outraced else "abandoned", self._request, self._cursor)
        # It stays in the chain, in case the winner is cut.
        self._cursor.again(attempt.turn)

    def _hedge_due(self, attempt: Attempt) -> None:
        self._services.spawn(timeouts.hedge_due(attempt, self))

    def _limit_passed(self, attempt: Attempt, limit: Limit) -> None:
        if limit != "silence":
            self._services.spawn(timeouts.limit_passed(attempt, limit, attempt.deadlines.hold(), self._request, self))
        elif attempt in self.running:
            silence.weigh(attempt, "running", self._request, self._cursor)
