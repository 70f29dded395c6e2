"""Whether a target gets traffic."""

from collections.abc import Callable
from typing import Literal

from spliceway.config.schema import Health

State = Literal["closed", "open", "probing"]

HEAL_SECONDS = 60
"""A target that has been back for this long starts again from the shortest cooldown."""


class Breaker:
    """Closed, a target gets traffic. Open, it cools down, and then one request at a time probes it."""

    def __init__(self, id: str, announce: Callable[["Breaker", float], None]) -> None:
        self.id = id
        self.until = 0.0
        """When the cooldown ends; 0 while closed."""
        self.failed_at = 0.0
        self.silent = False
        """It is open because the target did not answer in time, so a probe may well hang too."""
        self._announce = announce
        self.for_all = True
        """False if it is open because the same few requests keep failing. They may be the cause, so others pass."""
        self._culprits: set[object] = set()
        self._failures = self._trips = 0
        self._probing = False
        self._changed_at = 0.0

    @property
    def state(self) -> State:
        return "probing" if self._probing else "open" if self.until else "closed"

    def available(self, now: float) -> bool:
        return not self.until or (now >= self.until and not self._probing)

    def begin_probe(self) -> None:
        self._probing = True

    def end_probe(self) -> None:
        self._probing = False

    def answered(self, started: float, now: float) -> None:
        """An attempt produced output. One that began before the breaker opened disproves only silence."""
        if self.until and (self.silent or started >= self._changed_at):
            self.set_cooldown(0, now)
            self._announce(self, 0)

    def succeeded(self) -> None:
        if self._failures and not self.until:
            self._failures = 0
            self._culprits.clear()

    def applies_to(self, body: bytes) -> bool:
        """Whether it is open for this request."""
        return bool(self.until) and (self.for_all or hash(body) in self._culprits)

    def failed(
        self,
        rules: Health,
        started: float,
        now: float,
        bench: float = 0,
        *,
        body: bytes | None = None,
        silent: bool = False,
    ) -> None:
        """Called once for each request.

        `bench` is a cooldown that the target itself asked for. `body` is the request's, if that could be the cause.
        """
        self._failures += 1
        self.failed_at = now
        if not rules.enabled:
            return
        if len(self._culprits) < rules.failures:
            self._culprits.add(object() if body is None else hash(body))
        for_all = bool(bench or (self.until and self.for_all)) or len(self._culprits) >= rules.failures
        if self.until:
            # Only a probe's failure is news. The rest were under way, or were tried for want of another.
            if started < self.until and for_all == self.for_all and not (bench and now + bench > self.until + 1):
                return
        elif not bench and self._failures < rules.failures:
            return
        elif now - self._changed_at > HEAL_SECONDS:
            self._trips = 0
        seconds = bench or min(rules.cooldown * 2 ** min(self._trips, 16), max(rules.max_cooldown, rules.cooldown))
        self._trips += 1
        self.set_cooldown(seconds, now, silent=silent, for_all=for_all)
        self._announce(self, seconds)

    def set_cooldown(self, seconds: float, now: float, *, silent: bool = False, for_all: bool = True) -> None:
        """Open for `seconds`, or close on 0."""
        self.until, self.silent, self.for_all = now + seconds if seconds else 0.0, silent, for_all
        self._changed_at = now
