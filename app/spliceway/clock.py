"""An attempt's time limits. They measure progress, not bytes, and never time spent waiting on the client."""

from collections.abc import Callable
from typing import Literal

from spliceway.config.schema import Policy
from spliceway.core.transcript import BYTES_PER_TOKEN

HEARTBEAT_STRETCH = 3
HEAVY_REASONING_SECONDS = 300
AFTER_FINISH_SECONDS = 3
"""How long a usage chunk or an end marker is waited for, once the answer itself is complete."""

Limit = Literal["first_token", "idle", "response", "min_speed", "finished"]


class Clock:
    __slots__ = ("_expired", "_policy", "_window", "blocked", "due", "heard", "limit", "progress", "seconds", "volume")

    def __init__(self, policy: Policy, now: float, expired: Callable[[Limit], None], *, stream: bool) -> None:
        """`expired` must end the attempt, or else `extend` the limit."""
        self.heard = self.progress = now
        self.blocked = False
        self.volume = 0
        """Characters of progress."""
        self.limit: Limit = "first_token" if stream else "response"
        self.seconds = policy.timeout.first_token if stream else policy.timeout.response
        self.due = now + self.seconds
        self._policy, self._expired = policy, expired
        self._window: tuple[float, int] | None = None

    def advance(self, now: float) -> None:
        """The stream has made its first progress."""
        self.limit, self.seconds = "idle", self._policy.timeout.idle
        self.due = now + self.seconds
        if self._policy.min_speed.tokens_per_second:
            self._window, self.due = (now, self.volume), now

    def finish(self, now: float) -> None:
        if self.limit != "finished":
            self.limit, self.progress, self._window = "finished", now, None
            self.seconds = min(self._policy.timeout.idle, AFTER_FINISH_SECONDS)
            self.due = now + self.seconds

    def allow_heavy_reasoning(self) -> bool:
        """Lengthen a limit that the config left at its default. False if there is none to lengthen."""
        if self.limit not in ("first_token", "idle") or self.limit in self._policy.timeout.model_fields_set:
            return False
        before, self.seconds = self.seconds, max(self.seconds, HEAVY_REASONING_SECONDS)
        return self.seconds > before

    def extend(self) -> None:
        self.seconds = max(self.seconds, self._policy.timeout.last_resort)

    @property
    def extended(self) -> bool:
        return self.seconds >= self._policy.timeout.last_resort

    def tick(self, now: float) -> None:
        if self.blocked:
            self._window = self._window and (now, self.volume)
            return
        deadline = self.progress + self.seconds
        if self.limit in ("first_token", "idle") and not self.extended:
            deadline = min(
                max(self.heard, self.progress) + self.seconds, deadline + (HEARTBEAT_STRETCH - 1) * self.seconds
            )
        self.due = now if self._window else deadline
        if now >= deadline:
            self._expired(self.limit)
        elif self._window and self._too_slow(now, *self._window):
            self._expired("min_speed")

    def _too_slow(self, now: float, since: float, volume: int) -> bool:
        rules = self._policy.min_speed
        if now - since < rules.window:
            return False
        self._window = now, self.volume
        return (self.volume - volume) / BYTES_PER_TOKEN / (now - since) < rules.tokens_per_second
