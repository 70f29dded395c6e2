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
        self._announce = announce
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
        """An attempt produced output. One that began before the breaker opened proves nothing."""
        if self.until and started >= self._changed_at:
            self.set_cooldown(0, now)
            self._announce(self, 0)

    def succeeded(self) -> None:
        if not self.until:
            self._failures = 0

    def failed(self, rules: Health, started: float, now: float, bench: float = 0) -> None:
        """Called once for each request. `bench` is a cooldown that the target itself asked for."""
        self._failures += 1
        self.failed_at = now
        if not rules.enabled:
            return
        if self.until:
            # Only a probe's failure is news. The rest were under way, or were tried for want of another.
            if started < self.until and not (bench and now + bench > self.until + 1):
                return
        elif not bench and self._failures < rules.failures:
            return
        elif now - self._changed_at > HEAL_SECONDS:
            self._trips = 0
        seconds = bench or min(rules.cooldown * 2 ** min(self._trips, 16), max(rules.max_cooldown, rules.cooldown))
        self._trips += 1
        self.set_cooldown(seconds, now)
        self._announce(self, seconds)

    def set_cooldown(self, seconds: float, now: float) -> None:
        """Open for `seconds`, or close on 0."""
        self.until = now + seconds if seconds else 0.0
        self._changed_at = now
