"""One timer for every deadline in the process, so that a request or a chunk needs no timer of its own."""

import asyncio
from time import monotonic
from typing import Protocol

RESOLUTION = 0.05


class Watched(Protocol):
    due: float

    def tick(self, now: float) -> None:
        """Called once `due` has passed, and on every tick until `due` is moved."""


class Ticker:
    def __init__(self) -> None:
        self._watched: set[Watched] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watch(self, item: Watched) -> None:
        self._watched.add(item)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(RESOLUTION, self._tick)

    def forget(self, item: Watched) -> None:
        self._watched.discard(item)

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(RESOLUTION, self._tick) if self._watched else None
        now = monotonic()
        for item in [item for item in self._watched if item.due <= now]:
            item.tick(now)
