"""How a request's task is interrupted.

A request runs in one task, which spends nearly all of its time waiting for an upstream. Three things can end that
wait. Each cancels the task through an Interrupter of its own, and catches the cancellation at its own level:

    who, outermost first   when                                      what follows
    the client             it leaves, or the proxy is stopping       the request ends
    a race                 another lane has won                      the winner is relayed
    an attempt             it has passed a time limit                the attempt fails, and the chain goes on

Two of them can fire in one turn of the event loop, and the task then sees only one CancelledError. So a level that
catches it calls `claim`, which takes back that level's own cancellation and no other. If any is left, it belongs to
a level further out, and the error is raised on. `asyncio.timeout` counts in the same way, so the two can be nested.

Cleanup never waits, so it needs no shield: a reply is closed by a task of its own (`UpstreamClient.release`).
"""

import asyncio
from typing import Generic, TypeVar

Reason = TypeVar("Reason")


class Interrupter(Generic[Reason]):
    """Interrupts the task that made it, at most once."""

    __slots__ = ("_reason", "_task")

    def __init__(self) -> None:
        self._task = asyncio.current_task()
        self._reason: Reason | None = None

    def interrupt(self, reason: Reason) -> None:
        """A task has no need to interrupt itself, so a call from that task does nothing."""
        if self._task and self._reason is None and self._task is not asyncio.current_task():
            self._reason = reason
            self._task.cancel()

    def claim(self) -> Reason | None:
        """Call this on a CancelledError. None means that the error is someone else's, and must be raised on."""
        if self._reason is None or self._task is None or self._task.uncancel():
            return None
        return self._reason

    def disarm(self) -> None:
        """The task has left the code that could be interrupted."""
        self._task = None
