"""One request's place in its chain: which target comes next, given each target's health and the failures so far."""

from collections.abc import Iterator

from msgspec import Struct

from spliceway.config.target import Chain, Credential, Target
from spliceway.routing.breaker import Breaker
from spliceway.routing.failure import Failure, Kind
from spliceway.routing.health import HealthRegistry, TargetHealth
from spliceway.routing.policy import KEY_FAULTS, LOGIN_FAULTS, Action, decide
from spliceway.routing.token_limits import Room

SLOW_FAILURE_SECONDS = 10
"""A failure that came after so long a silence would probably take as long again, so other targets go first."""


class Try(Struct, eq=False):
    """One request's dealings with one target, which can take several calls. Only its ChainCursor changes it."""

    target: Target
    health: TargetHealth
    credential: Credential | None = None
    """For the current call."""
    called_at: float = 0.0
    had_output: bool = False
    """The current call has produced output."""
    retries: int = 0
    not_before: float = 0.0
    without: frozenset[str] = frozenset()
    """What the target has refused, and is no longer sent."""
    refusals: tuple[str, ...] = ()
    """Those of them that it has refused in this request."""
    ceiling: int | None = None
    """The highest token limit that it is thought to take."""
    named_room: Room | None = None
    """What it has said of that in this request."""
    on_budget: bool = False
    """The next call is an extra one, which the retry budget must allow."""
    probe: bool = False
    counted: bool = False
    """The breaker has been told of a failure, which happens once for each request."""
    doubted: bool = False
    """The current call is to a target that has been silent, so it is hedged."""
    was_silent: bool = False
    """The current call has been counted as a silence."""
    keys_tried: int = 1
    asked_twice: bool = False
    renewed: bool = False
    breakers: tuple[Breaker, Breaker] | None = None
    """With a caller's own login: the target's, and the login's. `health` has the one that decides."""


class ChainCursor:
    def __init__(self, chain: Chain, health: HealthRegistry, path: str, body: bytes) -> None:
        self.cooling: list[Try] = []
        """Passed over for now. They are tried when nothing else is left."""
        self.stopped = False
        self._targets, self._health, self._path = chain.targets, health, path
        self._body = body
        self._next = 0
        self._again: list[Try] = []
        self._deferred: list[Try] = []
        """To be asked again, but only after the targets that have not been asked at all."""
        self._called_cooling = False

    def next(self, now: float) -> Try | None:
        """The caller must `release` what it gets, once that has output or has failed."""
        if self.stopped:
            return None
        if self._again:
            return self._again.pop()
        while self._next < len(self._targets):
            target = self._targets[self._next]
            self._next += 1
            turn = self._new_try(target)
            breaker = turn.health.breaker
            if not breaker.until or not breaker.applies_to(self._body) or not target.policy.health.enabled:
                return turn
            if breaker.available(now):
                breaker.begin_probe()
                turn.probe = True
                return turn
            self.cooling.append(turn)
        if self._deferred:
            return self._deferred.pop(0)
        if not self.cooling:
            return None
        # The one whose last failure is the oldest is the likeliest to be back. One call to it is always allowed.
        turn = min(self.cooling, key=lambda turn: turn.health.breaker.failed_at)
        self.cooling.remove(turn)
        turn.on_budget = self._called_cooling
        return turn

    def _new_try(self, target: Target) -> Try:
        shared = self._health.of(target, self._path)
        if not target.caller:
            return Try(target, shared)
        own = self._health.of_caller(shared, target.caller)
        health = own if own.breaker.until else own._replace(breaker=shared.breaker)
        return Try(target, health, breakers=(shared.breaker, own.breaker))

    def left(self, now: float) -> Iterator[tuple[Target, bool]]:
        """The targets that could still be tried, and whether each is thought to be up."""
        yield from ((turn.target, True) for turn in self._again)
        for target in self._targets[self._next :]:
            breaker = self._new_try(target).health.breaker
            yield target, breaker.available(now) or not breaker.applies_to(self._body)
        yield from ((turn.target, True) for turn in self._deferred)
        yield from ((turn.target, False) for turn in self.cooling)

    def within_budget(self, turn: Try, now: float) -> bool:
        return not (turn.on_budget and turn.target.policy.health.enabled) or turn.health.budget.allows(now)

    def call(self, turn: Try, now: float) -> None:
        """A call begins. This chooses its credential."""
        turn.credential = turn.health.keys.choose(turn.target.credentials, now)
        turn.called_at, turn.had_output, turn.was_silent = now, False, False
        turn.doubted = (
            turn.health.breaker.silent or turn.health.pace.doubted(now)
        ) and turn.target.policy.health.enabled
        if turn.health.breaker.applies_to(self._body) and not turn.probe and not turn.retries:
            self._called_cooling = True

    def answered(self, turn: Try, wait: float, now: float, *, stream: bool) -> None:
        turn.had_output = True
        turn.health.pace.began(wait, now, stream=stream)
        for breaker in turn.breakers or (turn.health.breaker,):
            breaker.answered(turn.called_at, now)

    def fell_silent(self, turn: Try, now: float, *, outraced: bool) -> None:
        """The current call has been silent far past what is usual. By itself that only casts doubt."""
        if not turn.was_silent:
            turn.was_silent = True
            turn.health.pace.fell_silent(now)
        if outraced or turn.doubted:
            self._count(turn, Failure(Kind.TIMEOUT), now)

    def succeeded(self, turn: Try, now: float) -> None:
        turn.health.pace.finished(now)
        for breaker in turn.breakers or (turn.health.breaker,):
            breaker.succeeded()
        turn.health.budget.succeeded()

    def release(self, turn: Try) -> None:
        if turn.probe:
            turn.probe = False
            turn.health.breaker.end_probe()

    def again(self, turn: Try, without: str | None = None) -> None:
        """Make this target the next, at no cost to its retries. `without` is something more to leave out."""
        if without:
            turn.without |= {without}
            turn.refusals += (without,)
        self._again.append(turn)

    def expect(self, turn: Try, without: frozenset[str], ceiling: int | None) -> None:
        """Apply what the target has refused in earlier requests."""
        turn.without |= without
        turn.ceiling = turn.ceiling or ceiling

    def again_within(self, turn: Try, room: Room) -> None:
        turn.ceiling, turn.named_room = room.tokens, room
        self._again.append(turn)

    def ask_differently(self, turn: Try, without: str, *, at_once: bool) -> bool:
        """Give a target one more chance to continue, now or after the targets that are left. False if it has had it."""
        if turn.asked_twice:
            return False
        turn.asked_twice, turn.without = True, turn.without | {without}
        (self._again if at_once else self._deferred).append(turn)
        return True

    def ask_to_be_sure(self, turn: Try, without: str) -> None:
        """Ask again at once, in a way that settles a doubt. If that fails, it may still be asked differently."""
        turn.asked_twice, turn.without = False, turn.without | {without}
        self._again.append(turn)

    def again_with_fresh_token(self, turn: Try) -> None:
        turn.renewed = True
        self._again.append(turn)

    def defer(self, turn: Try) -> None:
        """Ask this target again if no other answers."""
        self._deferred.append(turn)

    def stop(self) -> None:
        self.stopped = True

    def next_key(self, turn: Try, failure: Failure, now: float) -> bool:
        """Set a limited, exhausted or revoked key aside. True if the same target is to be tried with another."""
        pool, rules = turn.target.credentials, turn.target.policy.health
        if turn.credential is None or len(pool) < 2 or failure.kind not in KEY_FAULTS:
            return False
        unhinted = rules.cooldown if failure.kind is Kind.RATE_LIMIT else rules.quota_cooldown
        seconds = min(failure.retry_after or unhinted, rules.max_retry_after)
        if not turn.health.keys.set_aside(turn.credential, pool, seconds, now) or turn.keys_tried >= len(pool):
            return False
        turn.keys_tried += 1
        self.again(turn)
        return True

    def failed(
        self, turn: Try, failure: Failure, now: float, *, own_request: bool, jitter: float, silence: float
    ) -> None:
        """Carry out the policy. `silence` is how long the failure took to come. See `policy.decide` for the rest."""
        policy, breaker = turn.target.policy, turn.health.breaker
        decision = decide(
            failure, policy, own_request=own_request, retries=turn.retries, jitter=jitter, login=bool(turn.breakers)
        )
        if turn.on_budget and decision.counts:
            turn.health.budget.retry_failed()
        if decision.counts:
            self._count(turn, failure, now, decision.bench, slow=silence >= SLOW_FAILURE_SECONDS)
        if decision.action is Action.STOP:
            self.stopped = True
        elif decision.action is Action.RETRY:
            turn.retries += 1
            turn.not_before = now + decision.wait
            # A target that was just writing is not down, and the client already holds half of its answer.
            turn.on_budget = not turn.had_output
            if breaker.applies_to(self._body) and any(up for _, up in self.left(now)):
                self.cooling.append(turn)
            elif self.within_budget(turn, now):
                (self._deferred if silence >= SLOW_FAILURE_SECONDS else self._again).append(turn)

    def _count(self, turn: Try, failure: Failure, now: float, bench: float = 0, *, slow: bool = False) -> None:
        if bench or not turn.counted:
            turn.counted = True
            body, silent = None if failure.before_connecting else self._body, slow or failure.kind is Kind.TIMEOUT
            breaker = turn.breakers[failure.kind in LOGIN_FAULTS] if turn.breakers else turn.health.breaker
            breaker.failed(turn.target.policy.health, turn.called_at, now, bench, body=body, silent=silent)
