"""An incident is a stretch in which a chain's own model does not answer: a start, a cause, a stand-in and an end.

One that flaps is one incident. It ends only when the model has answered again, and nothing has failed for a while.
"""

from collections import deque
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from spliceway.telemetry.conditions import Cause
from spliceway.telemetry.costs import Spending
from spliceway.telemetry.report import Report

State = Literal["fallback", "failing", "recovering", "over"]

SETTLE_SECONDS, MOST_SETTLE_SECONDS = 15, 600
"""How long nothing may fail before an incident is over. It grows fourfold each time the chain soon fails again."""
STALE_SECONDS = 86_400
"""With no request for this long, nothing is known of a chain, and its incident is closed without a word."""
KEPT = 20
FIRST_REQUESTS = 3


class Incident(Struct):
    chain: str
    label: str
    """The name to count it under."""
    began: datetime
    cause: Cause | None
    state: State = "fallback"
    stand_in: str | None = None
    ended: datetime | None = None
    covered: int = 0
    failed: int = 0
    spending: Spending = field(default_factory=Spending)
    requests: list[str] = field(default_factory=list)
    """The ids of its first requests, which show how it began."""


class _Open(Struct):
    incident: Incident
    settle: float
    began_at: float
    """An answer that was already under way then says nothing of a recovery."""
    troubled_at: float = 0
    told: set[State] = field(default_factory=set)


class Incidents:
    def __init__(self, tell: Callable[[Incident], None]) -> None:
        """`tell` hears once when an incident moves to a fallback, once when it fails outright, and once at its end."""
        self._tell = tell
        self._open: dict[str, _Open] = {}
        self._past: deque[Incident] = deque(maxlen=KEPT)
        self._last_ends: dict[str, tuple[float, float]] = {}

    @property
    def current(self) -> list[Incident]:
        """The worst first."""
        order = ("failing", "fallback", "recovering")
        return sorted((each.incident for each in self._open.values()), key=lambda each: order.index(each.state))

    def quiet_for(self, incident: Incident, now: float) -> float:
        """The seconds since a request last met one of the `current`."""
        return now - self._open[incident.chain].troubled_at

    @property
    def past(self) -> list[Incident]:
        return list(self._past)

    def trouble(
        self, chain: str, label: str, entry: Report, cause: Cause | None, since: datetime, now: float, *, answered: bool
    ) -> None:
        """A request that the chain's own model should have answered, and did not."""
        if chain in self._open and now - self._open[chain].troubled_at >= SETTLE_SECONDS:
            self.settle(now)
        if (current := self._open.get(chain)) is None:
            ended, settle = self._last_ends.get(chain, (0, 0))
            soon_again = settle and now - ended < MOST_SETTLE_SECONDS
            settle = min(4 * settle, MOST_SETTLE_SECONDS) if soon_again else SETTLE_SECONDS
            current = self._open[chain] = _Open(Incident(chain, label, since, cause), settle, now)
        incident, current.troubled_at = current.incident, now
        incident.state, incident.ended, incident.cause = (
            "fallback" if answered else "failing",
            None,
            incident.cause or cause,
        )
        incident.stand_in = entry.served_by if answered else None
        incident.covered, incident.failed = incident.covered + answered, incident.failed + (not answered)
        incident.spending.add(entry)
        incident.requests += [entry.id] * (len(incident.requests) < FIRST_REQUESTS)
        if incident.state not in current.told:
            current.told.add(incident.state)
            self._tell(incident)

    def answered(self, chain: str, entry: Report, started: float) -> None:
        """The chain's own model has answered a request."""
        if (
            (current := self._open.get(chain))
            and current.incident.state != "recovering"
            and started >= current.began_at
        ):
            current.incident.state, current.incident.ended = "recovering", entry.time

    def settle(self, now: float) -> bool:
        """End those whose time has come. True if any is left to wait for."""
        for chain, current in list(self._open.items()):
            incident, quiet = current.incident, now - current.troubled_at
            is_back = incident.state == "recovering" and quiet >= current.settle
            if is_back or quiet >= STALE_SECONDS:
                incident.state, self._last_ends[chain] = "over", (now, current.settle)
                self._past.appendleft(self._open.pop(chain).incident)
                if is_back:
                    self._tell(incident)
        return bool(self._open)
