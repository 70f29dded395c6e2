"""The order in which one request visits its chain, given what is known of each target's health."""

from collections.abc import Iterator

from msgspec import Struct

from spliceway.config.target import Target
from spliceway.core.failure import Failure, Kind
from spliceway.core.health import Breaker, Health
from spliceway.core.policy import KEY_FAULTS, Action, decide


class Visit(Struct, eq=False):
    """One request's dealings with one target."""

    target: Target
    breaker: Breaker
    retries: int = 0
    not_before: float = 0.0
    without: frozenset[str] = frozenset()
    """What the target has refused, and is no longer sent."""
    on_budget: bool = False
    """The next call is an extra one, which the retry budget must allow."""
    probe: bool = False
    counted: bool = False
    keys_tried: int = 1


class Route:
    __slots__ = ("_again", "_chain", "_health", "_next", "_pardoned", "_path", "cooling", "stopped")

    def __init__(self, chain: list[Target], health: Health, path: str) -> None:
        self.cooling: list[Visit] = []
        """Passed over for now. They are tried when nothing else is left."""
        self.stopped = False
        self._chain, self._health, self._path = chain, health, path
        self._next = 0
        self._again: list[Visit] = []
        self._pardoned = False

    def next(self, now: float) -> Visit | None:
        if self.stopped:
            return None
        if self._again:
            return self._again.pop()
        while self._next < len(self._chain):
            target = self._chain[self._next]
            self._next += 1
            visit = Visit(target, self._health.of(target, self._path))
            if not visit.breaker.until or not target.policy.health.enabled:
                return visit
            if visit.breaker.available(now):
                visit.probe = visit.breaker.probing = True
                return visit
            self.cooling.append(visit)
        if not self.cooling:
            return None
        # The one whose last failure is the oldest is the likeliest to be back. One call to it is always allowed.
        visit = min(self.cooling, key=lambda visit: visit.breaker.failed_at)
        self.cooling.remove(visit)
        visit.on_budget = self._pardoned
        return visit

    def admit(self, visit: Visit, now: float) -> bool:
        """Whether the budget allows the call."""
        return not (visit.on_budget and visit.target.policy.health.enabled) or visit.breaker.may_retry(now)

    def called(self, visit: Visit) -> None:
        self._pardoned = self._pardoned or bool(visit.breaker.until and not visit.probe and not visit.retries)

    def release(self, visit: Visit) -> None:
        if visit.probe:
            visit.probe = visit.breaker.probing = False

    def again(self, visit: Visit) -> None:
        self._again.append(visit)

    def left(self, now: float) -> Iterator[tuple[Target, bool]]:
        """The targets that could still be tried, and whether each is thought to be up."""
        yield from ((visit.target, True) for visit in self._again)
        for target in self._chain[self._next :]:
            yield target, self._health.of(target, self._path).available(now)
        yield from ((visit.target, False) for visit in self.cooling)

    def next_key(self, visit: Visit, key: str | None, failure: Failure, now: float) -> bool:
        """Set a limited, exhausted or revoked key aside. True if the same target is to be tried with another."""
        keys, rules = visit.target.keys, visit.target.policy.health
        if key is None or len(keys) < 2 or failure.kind not in KEY_FAULTS:
            return False
        unhinted = rules.cooldown if failure.kind is Kind.RATE_LIMIT else rules.quota_cooldown
        seconds = min(failure.retry_after or unhinted, rules.max_retry_after)
        if not visit.breaker.set_key_aside(key, keys, seconds, now) or visit.keys_tried >= len(keys):
            return False
        visit.keys_tried += 1
        self.again(visit)
        return True

    def failed(
        self, visit: Visit, failure: Failure, started: float, now: float, *, own: bool, spoke: bool, jitter: float
    ) -> None:
        """Carry out the policy. `own`: it was the client's own request. `spoke`: the attempt had produced output."""
        policy, breaker = visit.target.policy, visit.breaker
        decision = decide(failure, policy, own_request=own, retries=visit.retries, jitter=jitter)
        if visit.on_budget and decision.counts:
            breaker.retry_failed()
        if decision.counts and (decision.bench or not visit.counted):
            visit.counted = True
            breaker.failed(policy.health, started, now, decision.bench)
        if decision.action is Action.STOP:
            self.stopped = True
        elif decision.action is Action.RETRY:
            visit.retries += 1
            visit.not_before = now + decision.wait
            # A target that was just writing is not down, and the client already holds half of its answer.
            visit.on_budget = not spoke
            if breaker.until and any(up for _, up in self.left(now)):
                self.cooling.append(visit)
            elif self.admit(visit, now):
                self.again(visit)
