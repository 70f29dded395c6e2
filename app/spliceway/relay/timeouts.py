"""What to do about a slow attempt. It is cut only if another target could take over: else that just loses an answer."""

from enum import Enum
from typing import Protocol

from spliceway.dialects import needs
from spliceway.dialects.request import Request
from spliceway.relay.attempt import Attempt
from spliceway.relay.deadlines import Limit
from spliceway.routing.failure import Fault, Kind


class Standby(Enum):
    """The best of the targets that could take over."""

    NONE = "none"
    COOLING = "cooling"
    READY = "ready"


class Backup(Protocol):
    """The rest of the chain."""

    def standby(self) -> Standby: ...

    def start_rival(self) -> None:
        """Start the next target beside the running attempt, unless that one's output is already being relayed."""


def limit_passed(attempt: Attempt, limit: Limit, request: Request, backup: Backup) -> None:
    deadlines = attempt.deadlines
    if limit == "min_speed":
        if backup.standby() is Standby.READY:
            attempt.interrupt(Fault.of(Kind.TIMEOUT, "the stream slowed to a drip"))
        return
    if needs.heavy_reasoning(request) and deadlines.allow_heavy_reasoning():
        return
    if limit != "finished" and not deadlines.at_last_resort:
        standby = backup.standby()
        if limit == "response" or standby is not Standby.READY:
            deadlines.extend()
            if standby is not Standby.NONE:
                backup.start_rival()
            return
    setting = "last_resort" if deadlines.overdue and deadlines.at_last_resort else limit
    attempt.interrupt(Fault.of(Kind.TIMEOUT, f"past `{setting}` ({deadlines.seconds:g} s)"))


def hedge_due(attempt: Attempt, backup: Backup) -> None:
    # A tool call that is being held is output too, and has moved the limit on to `idle`.
    if attempt.deadlines.limit in ("first_token", "response") and backup.standby() is Standby.READY:
        backup.start_rival()
