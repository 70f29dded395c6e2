"""What the status page knows: who answered over time, how each target is doing, incidents, and the cost."""

import time
from collections import defaultdict, deque
from collections.abc import Callable

from spliceway.config.target import Target
from spliceway.routing.failure import Kind
from spliceway.telemetry.conditions import TargetCondition
from spliceway.telemetry.costs import Spending
from spliceway.telemetry.history import RecentRequests, Tallies
from spliceway.telemetry.incidents import Incident, Incidents
from spliceway.telemetry.record import Record
from spliceway.telemetry.report import Report, label, plain, shown

MAX_FAILOVERS = 50
MAX_UNLISTED = 256
"""Clients can invent models without end. So many get a card of their own, and the rest share their pattern's."""


class Board:
    def __init__(self, tell: Callable[[Incident], None]) -> None:
        self.started = time.monotonic()
        self.tallies, self.recent, self.spending = Tallies(), RecentRequests(), Spending()
        self.incidents = Incidents(tell)
        self.conditions: defaultdict[str, TargetCondition] = defaultdict(TargetCondition)
        self.failovers: deque[Report] = deque(maxlen=MAX_FAILOVERS)
        self.last_answer: Report | None = None
        self.unlisted: dict[str, str] = {}
        """The models that clients have used and the file does not list, each with its name as it is shown."""

    def name_of(self, target: Target) -> str:
        return shown(target.name) if target.listed else self.unlisted.get(target.name) or label(target)

    def add(self, record: Record, entry: Report) -> None:
        if record.counts_tokens or entry.path == "(other)":
            return
        self.spending.add(entry)
        troubled = entry.level != "info" or len(entry.attempts) > 1 or entry.outcome != "ok"
        (self.recent.troubled if troubled else self.recent.others).append(entry)
        if entry.outcome == "rejected" or record.requested is None:
            if entry.outcome == "rejected":
                self.tallies.add(("", "turned_away", entry.code or ""), record.ended)
            return
        own_trouble = self._judge_attempts(record, entry)
        asked = self.name_of(record.requested)
        chain = entry.pool or asked
        # An empty answer from every target is passed on as a success, but it is no answer.
        answered = entry.outcome == "ok" and (
            not troubled or entry.attempts[-1].kind is not Kind.EMPTY or any(a.outcome == "ok" for a in entry.attempts)
        )
        if answered and record.writer:
            self.last_answer = entry
            writer = asked if record.writer is record.requested else self.name_of(record.writer)
            self.tallies.add((chain, "fallback" if entry.by_fallback else "primary", writer), record.ended)
        elif entry.outcome in ("ok", "failed") or (own_trouble and record.first_output is None):
            self.tallies.add((chain, "failed", ""), record.ended)
        if answered and not entry.by_fallback:
            self.incidents.answered(chain, entry, record.started)
        elif (
            own_trouble
            and not entry.rehearsal
            and (answered or entry.outcome != "client_left" or record.first_output is None)
        ):
            cause, since = own_trouble.last_failure, own_trouble.since or entry.time
            counted_as = entry.pool or label(record.requested)
            self.incidents.trouble(chain, counted_as, entry, cause, since, record.ended, answered=answered)
        # In an outage most requests merely pass over the target, and would crowd out those that say why.
        if troubled and entry.outcome != "refused" and any(each.kind or each.hedge for each in entry.attempts):
            self.failovers.appendleft(entry)

    def _judge_attempts(self, record: Record, entry: Report) -> TargetCondition | None:
        """Returns the condition of the model that was asked for, if this request found it in trouble."""
        own_trouble = None
        for source, attempt in zip(record.attempts, entry.attempts, strict=True):
            target = source.target
            if (
                not target.listed
                and target.name not in self.unlisted
                and attempt.kind is not Kind.NOT_FOUND
                and len(self.unlisted) < MAX_UNLISTED
            ):
                self.unlisted[target.name] = plain(target.name)
            condition = self.conditions[self.name_of(target)]
            mistyped = attempt.kind is Kind.NOT_FOUND and not target.listed and target.name not in self.unlisted
            if not mistyped and condition.add(source, attempt, entry.time) and not attempt.fallback:
                own_trouble = condition
        return own_trouble
