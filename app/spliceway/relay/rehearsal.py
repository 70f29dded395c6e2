"""`rehearse`: break a share of a target's calls on purpose, to show that its fallbacks work on real traffic.

A call is broken only if it is the request's first, and another target is ready to take over. Its own target stays in
the chain, last, in case that other fails after all.
"""

import random
from collections.abc import Awaitable, Callable
from typing import Literal

from spliceway.config.target import Target
from spliceway.dialects.frames import Frame
from spliceway.dialects.request import Request
from spliceway.relay.attempt import Attempt
from spliceway.relay.timeouts import Backup, Standby
from spliceway.routing.failure import Failure, Fault, Kind
from spliceway.splice.transcript import Transcript

FAILED = Failure(Kind.REHEARSAL, "failed on purpose")
CUT = Failure(Kind.REHEARSAL, "cut on purpose")
LATEST_CUT = 40
"""In characters. Early, so that short answers are cut too."""

Send = Callable[[list[Frame]], Awaitable[None]]


def roll(target: Target, request: Request) -> tuple[Literal["fail", "cut", "none"], int | None]:
    """What to do to a call, and for a cut, after how many characters."""
    assert target.rehearse
    fail, drawn = target.rehearse.fail, random.random()
    if drawn >= fail + target.rehearse.cut:
        return "none", None
    if drawn < fail or not request.stream:
        return "fail", None
    return ("none", None) if request.dialect.offers_side_effects(request) else ("cut", random.randint(1, LATEST_CUT))


def cutting(send: Send, after: int, attempt: Attempt, transcript: Transcript, backup: Backup) -> Send:
    """Like `send`, but it raises Fault in place of the first text that comes after so many characters."""
    decided = False

    async def send_or_cut(frames: list[Frame]) -> None:
        nonlocal decided
        for frame in frames:
            if not decided and frame.text.strip() and len(transcript.text.strip()) >= after:
                decided = True
                if not attempt.reader.hosted and await backup.standby() is Standby.READY:
                    raise Fault(CUT)
            await send([frame])

    return send_or_cut
