"""Lets a second attempt start beside a slow one, without making every request pay for a task."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from spliceway.relay.cancellation import Interrupter

T = TypeVar("T")


class Race(Generic[T]):
    """Runs `lane` in the caller's task, and again in a new task for each `add_lane`. The first result wins.

    A lane that returns None has dropped out. An exception in any lane ends the race.
    """

    __slots__ = ("_caller", "_discard", "_lane", "_rivals", "_settled", "result")

    def __init__(self, lane: Callable[[], Awaitable[T | None]], discard: Callable[[T], None]) -> None:
        """`discard` is given a result that the caller will not get, because it has been cancelled."""
        self.result: T | Exception | None = None
        self._lane, self._discard = lane, discard
        self._caller: Interrupter[bool] = Interrupter()
        self._rivals: list[asyncio.Task[None]] = []
        self._settled = False

    async def run(self) -> T | None:
        try:
            await self._until_settled()
            if isinstance(self.result, Exception):
                raise self.result
            return self.result
        except asyncio.CancelledError:
            if self.result and not isinstance(self.result, Exception):
                self._discard(self.result)
            raise
        finally:
            # Both refer back to the race's owner, and only the collector would free them.
            del self._lane
            self.result = None

    async def _until_settled(self) -> None:
        """Runs the caller's own lane, and returns when every lane has ended."""
        try:
            result = await self._lane()
            while result is None and not self._settled and (running := [r for r in self._rivals if not r.done()]):
                await asyncio.wait(running)
            self.result = result
        except asyncio.CancelledError:
            if not self._caller.claim():
                raise
        finally:
            self.settle()
            if self._rivals:
                await asyncio.wait(self._rivals)

    def add_lane(self) -> None:
        if not self._settled:
            self._rivals.append(asyncio.create_task(self._rival()))

    def settle(self) -> None:
        """Cancel every lane but the one that calls this. It never waits, so no second lane can win meanwhile."""
        if self._rivals and not self._settled:
            self._caller.interrupt(True)
            for task in self._rivals:
                if task is not asyncio.current_task():
                    task.cancel()
        self._settled = True

    async def _rival(self) -> None:
        try:
            self.result = await self._lane() or self.result
        except Exception as error:
            self.result = error
        if self.result is not None:
            self.settle()
