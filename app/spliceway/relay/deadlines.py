"""An attempt's time limits. They measure progress, not bytes, and never time spent waiting on the client."""

import math
from collections.abc import Callable
from typing import Literal

from spliceway.config.schema import Policy
from spliceway.dialects.frames import BYTES_PER_TOKEN

HEARTBEAT_STRETCH = 3
HEAVY_REASONING_SECONDS = 300
AFTER_FINISH_SECONDS = 3
"""How long a usage chunk or an end marker is waited for, once the answer itself is complete."""
SILENCE_CHECK_SECONDS = 5

Limit = Literal["first_token", "idle", "response", "min_speed", "finished", "silence"]
"""`silence` is no limit, but a reminder now and then that a stream has not begun."""


class Deadlines:
    def __init__(self, policy: Policy, now: float, expired: Callable[[Limit], None], *, stream: bool) -> None:
        """`expired` is called on every tick until the attempt ends, or the limit is lengthened or held."""
        self.limit: Limit = "first_token" if stream else "response"
        """The one that applies now, and which allows `seconds`."""
        self.seconds = policy.timeout.first_token if stream else policy.timeout.response
        self.due = now + min(self.seconds, SILENCE_CHECK_SECONDS)
        self.first_wait: float | None = None
        """Seconds until the first progress, once there is some."""
        self.overdue = False
        """The attempt has passed a limit, and runs on only for want of a better answer."""
        self._policy, self._expired = policy, expired
        self._heard = self._progress = now
        self._paused = False
        self._volume = 0
        self._window: tuple[float, int] | None = None
        """For `min_speed`: when the current window began, and the volume then."""

    def heard(self, now: float) -> None:
        """Bytes came that hold no progress, such as a heartbeat."""
        self._heard = now

    def progressed(self, now: float, characters: int) -> None:
        self._volume += characters
        if self.limit == "idle":
            self._progress = now
        elif self.limit != "response":
            self.first_wait = now - self._progress
            self.limit, self.seconds, self._progress = "idle", self._policy.timeout.idle, now
            self.due = now + self.seconds
            if self._policy.min_speed.tokens_per_second:
                self._window, self.due = (now, self._volume), now

    def finished(self, now: float) -> None:
        """The answer is complete, though its stream goes on."""
        if self.limit != "finished":
            self.limit, self._progress, self._window = "finished", now, None
            self.seconds = min(self._policy.timeout.idle, AFTER_FINISH_SECONDS)
            self.due = now + self.seconds

    def pause(self) -> None:
        """Output is being sent, which takes as long as the client likes."""
        self._paused = True

    def resume(self, now: float) -> None:
        self._paused, self._progress = False, now

    def close(self) -> None:
        # It refers back to the attempt, and only the collector would free the two.
        del self._expired

    @property
    def characters(self) -> int:
        """Of all its output so far."""
        return self._volume

    def silent_for(self, now: float) -> float:
        return now - self._progress

    def postpone(self, seconds: float, now: float) -> None:
        self._heard, self._progress = min(now, self._heard + seconds), min(now, self._progress + seconds)
        self._window = self._window and (now, self._volume)

    def hold(self) -> tuple[Limit, int]:
        """Stop checking while a decision is made. The result is for `release`."""
        self.due = math.inf
        return self.limit, self._volume

    def release(self, held: tuple[Limit, int]) -> bool:
        """Check again from now on. True if there has been no progress since `hold`."""
        self.due = 0
        return held == (self.limit, self._volume)

    def allow_heavy_reasoning(self) -> bool:
        """Lengthen a limit that the config left at its default. False if there is none to lengthen."""
        if self.limit not in ("first_token", "idle") or self.limit in self._policy.timeout.model_fields_set:
            return False
        before, self.seconds = self.seconds, max(self.seconds, HEAVY_REASONING_SECONDS)
        return self.seconds > before

    def extend(self) -> None:
        self.seconds, self.overdue = max(self.seconds, self._policy.timeout.last_resort), True

    @property
    def at_last_resort(self) -> bool:
        return self.seconds >= self._policy.timeout.last_resort

    def tick(self, now: float) -> None:
        if self._paused:
            self._window = self._window and (now, self._volume)
            return
        deadline = self._progress + self.seconds
        if self.limit in ("first_token", "idle") and not self.at_last_resort:
            stretched = deadline + (HEARTBEAT_STRETCH - 1) * self.seconds
            deadline = min(max(self._heard, self._progress) + self.seconds, stretched)
        self.due = now if self._window else deadline
        if now >= deadline:
            self._expired(self.limit)
        elif self._window and self._too_slow(now, *self._window):
            self._expired("min_speed")
        elif self.limit == "first_token":
            self.due = min(deadline, now + SILENCE_CHECK_SECONDS)
            self._expired("silence")

    def _too_slow(self, now: float, since: float, volume: int) -> bool:
        rules = self._policy.min_speed
        if now - since < rules.window:
            return False
        self._window = now, self._volume
        return (self._volume - volume) / BYTES_PER_TOKEN / (now - since) < rules.tokens_per_second
