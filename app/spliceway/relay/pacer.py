"""Makes heavy work take turns with the event loop.

When an outage cuts a thousand long conversations at once, each must be rewritten for its fallback. Done all together,
that would stop every other stream for seconds.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")

LIGHT_BODY = 16 << 10
"""Work on a body up to this size costs less than the rest of its request, and need not wait."""
BIG_BODY = 1 << 20
"""Work on a larger body cannot fit in a turn, so it is done in a thread."""
TURN_SECONDS = 0.01
JOBS_PER_TURN = 16
"""Each job leads to more work for the loop, such as a connection to open."""

_Queue = deque[tuple[Callable[[], Any], asyncio.Future[Any]]]


class Pacer:
    def __init__(self) -> None:
        self._fresh: _Queue = deque()
        self._recovering: _Queue = deque()
        """Apart from the others, so that a new request does not wait behind an outage's backlog."""
        self._spent, self._jobs = 0.0, 0
        # One, because threads take the interpreter from the loop, and each would hold a large body's copies.
        self._thread = ThreadPoolExecutor(1, "large-bodies")

    async def run(self, work: Callable[[], T], size: int, *, recovering: bool = False) -> T:
        """`size` is that of the body on which `work` is done."""
        loop = asyncio.get_running_loop()
        if size > BIG_BODY:
            return await loop.run_in_executor(self._thread, work)
        queue = self._recovering if recovering else self._fresh
        if not queue and self._has_time():
            return self._do(work)
        result: asyncio.Future[T] = loop.create_future()
        queue.append((work, result))
        return await result

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _has_time(self) -> bool:
        return self._spent < TURN_SECONDS and self._jobs < JOBS_PER_TURN

    def _do(self, work: Callable[[], T]) -> T:
        if not self._jobs:
            asyncio.get_running_loop().call_soon(self._next_turn)
        self._jobs, began = self._jobs + 1, monotonic()
        try:
            return work()
        finally:
            self._spent += monotonic() - began

    def _next_turn(self) -> None:
        self._spent, self._jobs = 0.0, 0
        while self._has_time() and (self._fresh or self._recovering):
            for queue in (self._fresh, self._recovering):
                if queue:
                    self._do_queued(*queue.popleft())

    def _do_queued(self, work: Callable[[], T], result: asyncio.Future[T]) -> None:
        if not result.cancelled():
            try:
                result.set_result(self._do(work))
            except Exception as error:
                result.set_exception(error)
