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

    async def standby(self) -> Standby:
        """To know, the request must be fitted to those targets, which waits its turn."""

    def start_rival(self, attempt: Attempt) -> None:
        """Start the next target beside `attempt`, unless that has ended or its output is being relayed."""


async def limit_passed(
    attempt: Attempt, limit: Limit, held: tuple[Limit, int], request: Request, backup: Backup
) -> None:
    """`held` is from `Deadlines.hold`."""
    deadlines = attempt.deadlines
    lengthened = limit != "min_speed" and needs.heavy_reasoning(request) and deadlines.allow_heavy_reasoning()
    final = limit == "finished" or (limit != "min_speed" and deadlines.at_last_resort)
    standby = Standby.NONE if lengthened or final else await backup.standby()
    still_silent = deadlines.release(held)
    if limit == "min_speed":
        if standby is Standby.READY:
            attempt.interrupt(Fault.of(Kind.TIMEOUT, "the stream slowed to a drip"))
    elif lengthened or not still_silent:
        return
    elif final or (limit != "response" and standby is Standby.READY):
        setting = "last_resort" if deadlines.overdue and deadlines.at_last_resort else limit
        attempt.interrupt(Fault.of(Kind.TIMEOUT, f"past `{setting}` ({deadlines.seconds:g} s)"))
    else:
        deadlines.extend()
        if standby is not Standby.NONE:
            backup.start_rival(attempt)


async def hedge_due(attempt: Attempt, backup: Backup) -> None:
    if attempt.silent and await backup.standby() is Standby.READY and attempt.silent:
        backup.start_rival(attempt)
