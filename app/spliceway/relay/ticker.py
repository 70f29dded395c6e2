"""One timer for every deadline in the process, so that a request or a chunk needs no timer of its own.

It also notices when the process itself has lost time, for which no upstream is to blame.
"""

import asyncio
import logging
import time
from time import monotonic
from typing import Protocol

RESOLUTION = 0.05
LATE_SECONDS = 0.2
"""A tick that is this late shows that the process was stopped or busy. Every deadline moves by as much."""
STALL_SECONDS = 1
"""After a pause of this length, connections may have been given up at either end."""
AFTER_STALL_SECONDS = 2
AFTER_SLEEP_SECONDS = 20
"""A laptop that wakes takes some seconds to find its network."""


class Watched(Protocol):
    due: float

    def tick(self, now: float) -> None:
        """Called once `due` has passed, and on every tick until `due` is moved."""

    def postpone(self, seconds: float, now: float) -> None:
        """The process has lost the last `seconds`."""


class Ticker:
    def __init__(self) -> None:
        self._watched: set[Watched] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._expected = self._unsettled_until = 0.0
        self._clock_gap = time.time() - monotonic()
        """The monotonic clock stands still while the machine sleeps, so sleep shows as a change in this."""

    def watch(self, item: Watched) -> None:
        self._watched.add(item)
        if self._timer is None:
            self._notice_lost_time(now := monotonic())
            self._schedule(now)

    def forget(self, item: Watched) -> None:
        self._watched.discard(item)

    def just_woke(self, now: float) -> bool:
        """Whether the process has only just come out of a stall, or the machine out of sleep."""
        self._notice_lost_time(now)
        return now < self._unsettled_until

    def _schedule(self, now: float) -> None:
        self._expected = now + RESOLUTION
        self._timer = asyncio.get_running_loop().call_later(RESOLUTION, self._tick)

    def _notice_lost_time(self, now: float) -> None:
        before, self._clock_gap = self._clock_gap, time.time() - monotonic()
        if self._clock_gap - before > STALL_SECONDS:
            self._unsettled_until = now + AFTER_SLEEP_SECONDS
        if self._timer and (lost := now - self._expected) > LATE_SECONDS:
            self._expected = now
            if lost > STALL_SECONDS:
                self._unsettled_until = max(self._unsettled_until, now + AFTER_STALL_SECONDS)
            for item in self._watched:
                item.postpone(lost, now)

    def _tick(self) -> None:
        self._notice_lost_time(now := monotonic())
        self._timer = None
        if self._watched:
            self._schedule(now)
        for item in [item for item in self._watched if item.due <= now]:
            try:
                item.tick(now)
            except Exception:
                self.forget(item)
                logging.getLogger(__name__).exception("a bug in the proxy broke one request's time limits")
