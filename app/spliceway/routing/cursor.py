"""One request's place in its chain: which target comes next, given each target's health and the failures so far."""

from collections.abc import Iterator

from msgspec import Struct

from spliceway.config.target import Chain, Credential, Target
from spliceway.routing.failure import Failure, Kind
from spliceway.routing.health import HealthRegistry, TargetHealth
from spliceway.routing.policy import KEY_FAULTS, Action, decide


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
    on_budget: bool = False
    """The next call is an extra one, which the retry budget must allow."""
    probe: bool = False
    counted: bool = False
    """The breaker has been told of a failure, which happens once for each request."""
    keys_tried: int = 1
    asked_twice: bool = False


class ChainCursor:
    def __init__(self, chain: Chain, health: HealthRegistry, path: str) -> None:
        self.cooling: list[Try] = []
        """Passed over for now. They are tried when nothing else is left."""
        self.stopped = False
        self._targets, self._health, self._path = chain.targets, health, path
        self._next = 0
        self._again: list[Try] = []
        self._second_asks: list[Try] = []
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
            turn = Try(target, self._health.of(target, self._path))
            breaker = turn.health.breaker
            if not breaker.until or not target.policy.health.enabled:
                return turn
            if breaker.available(now):
                breaker.begin_probe()
                turn.probe = True
                return turn
            self.cooling.append(turn)
        if self._second_asks:
            return self._second_asks.pop(0)
        if not self.cooling:
            return None
        # The one whose last failure is the oldest is the likeliest to be back. One call to it is always allowed.
        turn = min(self.cooling, key=lambda turn: turn.health.breaker.failed_at)
        self.cooling.remove(turn)
        turn.on_budget = self._called_cooling
        return turn

    def left(self, now: float) -> Iterator[tuple[Target, bool]]:
        """The targets that could still be tried, and whether each is thought to be up."""
        yield from ((turn.target, True) for turn in self._again)
        for target in self._targets[self._next :]:
            yield target, self._health.of(target, self._path).breaker.available(now)
        yield from ((turn.target, True) for turn in self._second_asks)
        yield from ((turn.target, False) for turn in self.cooling)

    def within_budget(self, turn: Try, now: float) -> bool:
        return not (turn.on_budget and turn.target.policy.health.enabled) or turn.health.budget.allows(now)

    def call(self, turn: Try, now: float) -> None:
        """A call begins. This chooses its credential."""
        turn.credential = turn.health.keys.choose(turn.target.credentials, now)
        turn.called_at, turn.had_output = now, False
        if turn.health.breaker.until and not turn.probe and not turn.retries:
            self._called_cooling = True

    def answered(self, turn: Try, now: float) -> None:
        turn.had_output = True
        turn.health.breaker.answered(turn.called_at, now)

    def succeeded(self, turn: Try) -> None:
        turn.health.breaker.succeeded()
        turn.health.budget.succeeded()

    def release(self, turn: Try) -> None:
        if turn.probe:
            turn.probe = False
            turn.health.breaker.end_probe()

    def again(self, turn: Try, without: str | None = None) -> None:
        """Make this target the next, at no cost to its retries. `without` is something more to leave out."""
        if without:
            turn.without |= {without}
        self._again.append(turn)

    def ask_differently(self, turn: Try, without: str, *, at_once: bool) -> bool:
        """Give a target one more chance to continue, now or after the targets that are left. False if it has had it."""
        if turn.asked_twice:
            return False
        turn.asked_twice, turn.without = True, turn.without | {without}
        (self._again if at_once else self._second_asks).append(turn)
        return True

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

    def failed(self, turn: Try, failure: Failure, now: float, *, own_request: bool, jitter: float) -> None:
        """Carry out the policy. See `policy.decide` for the arguments."""
        policy, breaker = turn.target.policy, turn.health.breaker
        decision = decide(failure, policy, own_request=own_request, retries=turn.retries, jitter=jitter)
        if turn.on_budget and decision.counts:
            turn.health.budget.retry_failed()
        if decision.counts and (decision.bench or not turn.counted):
            turn.counted = True
            breaker.failed(policy.health, turn.called_at, now, decision.bench)
        if decision.action is Action.STOP:
            self.stopped = True
        elif decision.action is Action.RETRY:
            turn.retries += 1
            turn.not_before = now + decision.wait
            # A target that was just writing is not down, and the client already holds half of its answer.
            turn.on_budget = not turn.had_output
            if breaker.until and any(up for _, up in self.left(now)):
                self.cooling.append(turn)
            elif self.within_budget(turn, now):
                self.again(turn)
