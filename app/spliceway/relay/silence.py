"""Silence as evidence against a target (see `routing/pace.py`), and the probe of a target that has been silent."""

import asyncio
from time import monotonic

from spliceway.dialects import needs
from spliceway.dialects.request import Request
from spliceway.relay.attempt import Attempt
from spliceway.relay.services import Services
from spliceway.routing.cursor import ChainCursor
from spliceway.routing.pace import Outcome

PROBE_SECONDS = 120


def weigh(attempt: Attempt, outcome: Outcome, request: Request, cursor: ChainCursor) -> None:
    """Count an attempt that has no output against its target, if it has taken far longer than is usual there."""
    turn, now = attempt.turn, monotonic()
    waited = attempt.deadlines.silent_for(now)
    if attempt.deadlines.first_wait is not None or not turn.health.pace.is_evidence(
        waited, outcome, now, stream=request.stream
    ):
        return
    # A model that is asked to think hard takes long, though even then a stream's head comes at once.
    if not (needs.heavy_reasoning(request) and (attempt.reply or not request.stream)):
        cursor.fell_silent(turn, now, outraced=outcome == "outraced")
        if outcome != "running":
            attempt.record.fell_silent()


class DetachableProbe:
    """Runs an attempt in a task of its own, so that it can go on after it has lost its race.

    A target that is back, but slower than its fallback, would otherwise lose every probe and never be used again.
    """

    def __init__(self, attempt: Attempt, services: Services) -> None:
        self._attempt, self._services = attempt, services
        self._task = services.spawn(attempt.run())

    async def output(self) -> None:
        """Like `Attempt.run`, but cancelling this leaves the attempt running."""
        await asyncio.shield(self._task)

    def detach(self, *, stream: bool, seconds: float = PROBE_SECONDS) -> None:
        """Let it run for `seconds` more, for no client, and then close it."""
        self._services.spawn(self._see_out(stream, seconds))

    async def _see_out(self, stream: bool, seconds: float) -> None:
        attempt, health = self._attempt, self._attempt.turn.health
        called_at = attempt.record.started
        try:
            await asyncio.wait_for(self._task, seconds)
        except Exception:
            return
        finally:
            attempt.close()
        health.pace.began(attempt.deadlines.first_wait or monotonic() - called_at, monotonic(), stream=stream)
        health.breaker.answered(called_at, monotonic())
