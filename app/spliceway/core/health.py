"""What is remembered about a target between requests: its breaker, its retry budget and its keys."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Literal

from spliceway.config.schema import Health as Rules
from spliceway.config.target import Target

State = Literal["closed", "open", "probing"]

HEAL_SECONDS = 60
"""A target that has been back for this long starts again from the shortest cooldown."""
BUDGET = 10.0
"""How many retries may fail before a target gets no more. Successes and time refill it."""
BUDGET_PER_SUCCESS = 0.5
BUDGET_PER_SECOND = 0.5
MAX_UNLISTED = 1024


class Breaker:
    """Closed, a target gets traffic. Open, it cools down, and then one request at a time probes it."""

    def __init__(self, id: str, announce: Callable[["Breaker", float], None]) -> None:
        self.id = id
        self.failures = 0
        self.until = 0.0
        """When the cooldown ends; 0 while closed."""
        self.probing = False
        self.failed_at = 0.0
        self._announce = announce
        self._trips = 0
        self._changed_at = 0.0
        self._budget, self._budget_at = BUDGET, 0.0
        self._key: str | None = None
        self._keys_aside: dict[str, float] = {}

    @property
    def state(self) -> State:
        return "probing" if self.probing else "open" if self.until else "closed"

    def available(self, now: float) -> bool:
        return not self.until or (now >= self.until and not self.probing)

    def answered(self, started: float, now: float) -> None:
        """An attempt produced output. One that began before the breaker opened proves nothing."""
        if self.until and started >= self._changed_at:
            self.set_cooldown(0, now)
            self._announce(self, 0)

    def succeeded(self) -> None:
        self._budget = min(BUDGET, self._budget + BUDGET_PER_SUCCESS)
        if not self.until:
            self.failures = 0

    def failed(self, rules: Rules, started: float, now: float, bench: float = 0) -> None:
        """Called once for each request. `bench` is a cooldown that the target itself asked for."""
        self.failures += 1
        self.failed_at = now
        if not rules.enabled:
            return
        if self.until:
            # Only a probe's failure is news. The rest were under way, or were tried for want of another.
            if started < self.until and not (bench and now + bench > self.until + 1):
                return
        elif not bench and self.failures < rules.failures:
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

    def may_retry(self, now: float) -> bool:
        self._budget = min(BUDGET, self._budget + (now - self._budget_at) * BUDGET_PER_SECOND)
        self._budget_at = now
        return self._budget >= 1

    def retry_failed(self) -> None:
        """Only a failed retry is charged, so a blip that hits a thousand requests at once loses none of them."""
        self._budget = max(0.0, self._budget - 1)

    def key(self, keys: tuple[str, ...], now: float) -> str | None:
        """The key in use for as long as it works, which keeps the provider's prompt cache warm."""
        if len(keys) < 2:
            return keys[0] if keys else None
        if self._key not in keys or self._keys_aside.get(self._key, 0) > now:
            self._key = min(keys, key=lambda key: max(now, self._keys_aside.get(key, 0)))
        return self._key

    def set_key_aside(self, key: str, keys: tuple[str, ...], seconds: float, now: float) -> bool:
        """True if the pool has another key to try."""
        self._keys_aside = {k: until for k, until in self._keys_aside.items() if until > now and k in keys}
        self._keys_aside[key] = now + seconds
        return any(k not in self._keys_aside for k in keys)


class Health:
    """Every target's breaker. It outlives a reload, for targets whose name and URL stay the same."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[Breaker, float], None]] = []
        """Told the length of each cooldown that this replica starts, and 0 when it ends one."""
        self._listed: dict[str, Breaker] = {}
        self._unlisted: OrderedDict[str, Breaker] = OrderedDict()

    def of(self, target: Target, path: str = "") -> Breaker:
        """`path` keeps other endpoints apart: a model with no embeddings can still chat."""
        id = f"{target.name} {target.base_url}{path}"
        breaker = self._listed.get(id)
        if breaker is None and target.listed:
            breaker = self._listed[id] = self.by_id(id)
        return breaker or self.by_id(id)

    def by_id(self, id: str) -> Breaker:
        breaker = self._listed.get(id) or self._unlisted.get(id)
        if breaker is None:
            breaker = self._unlisted[id] = Breaker(id, self._announce)
            if len(self._unlisted) > MAX_UNLISTED:
                self._unlisted.popitem(last=False)
        return breaker

    def _announce(self, breaker: Breaker, seconds: float) -> None:
        for listener in self.listeners:
            listener(breaker, seconds)
