"""How each target is doing, as its own calls show. A breaker says only whether it gets traffic."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from spliceway.routing.failure import Kind
from spliceway.routing.policy import UNHEALTHY
from spliceway.telemetry.record import AttemptRecord
from spliceway.telemetry.report import AttemptReport

Condition = Literal["untried", "answering", "failing", "silent", "refusing"]

SILENT_AFTER = 3
"""So many calls in a row that were given up, or lost their race, before any output."""
_OUTAGES = UNHEALTHY | {Kind.AUTH, Kind.EMPTY}


class Cause(Struct, gc=False):
    time: datetime
    kind: Kind | None
    status: int | None = None
    code: str | None = None
    reason: str = ""

    def describe(self) -> str:
        facts = [self.kind and self.kind.replace("_", " "), self.status and self.status >= 300 and self.status]
        return " ".join(str(fact) for fact in facts if fact) + (f": {self.reason}" if self.reason else "")


class TargetCondition:
    def __init__(self) -> None:
        self.condition: Condition = "untried"
        self.since: datetime | None = None
        """When its present trouble began."""
        self.last_failure: Cause | None = None
        self.back_at = 0.0
        """When it has said that it will answer again, on the monotonic clock."""
        self._unanswered, self._answered_at = 0, 0.0
        self._silent_since: datetime | None = None

    def add(self, source: AttemptRecord, attempt: AttemptReport, now: datetime) -> bool:
        """True if the attempt shows that the target is in trouble."""
        if attempt.outcome == "ok":
            self.condition, self.since, self.back_at = "answering", None, 0
            self._unanswered, self._answered_at = 0, source.ended
            return False
        if attempt.outcome == "skipped":
            # It is cooling down, perhaps on another replica's word.
            return attempt.kind is None
        if attempt.outcome == "cancelled":
            return source.first_output is None and source.started > self._answered_at and self._was_silent(now)
        if attempt.kind is Kind.REHEARSAL:
            return False
        self.last_failure = Cause(now, attempt.kind, attempt.status, attempt.code, attempt.reason)
        callers_own = attempt.kind is Kind.AUTH and bool(source.target.caller)
        if not attempt.unusable and (attempt.kind not in _OUTAGES or source.blameless or callers_own):
            return False
        self.condition, self.since = "refusing" if attempt.unusable else "failing", self.since or now
        self.back_at = source.ended + source.retry_after if source.retry_after else 0
        return True

    def forgive(self) -> None:
        """The config has changed, perhaps to mend its key."""
        if self.last_failure and (self.condition == "refusing" or self.last_failure.kind is Kind.AUTH):
            self.condition, self.since = "untried", None

    def _was_silent(self, now: datetime) -> bool:
        self._silent_since = self._silent_since if self._unanswered else now
        self._unanswered += 1
        if self._unanswered >= SILENT_AFTER:
            self.condition, self.since = "silent", self.since or self._silent_since
            self.last_failure = Cause(
                now, Kind.TIMEOUT, reason="no output before the client left or another target answered"
            )
        return self._unanswered >= SILENT_AFTER
