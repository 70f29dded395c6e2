"""The record of a request's attempts: for the log, and for the error that the client gets if all of them fail."""

from collections.abc import Mapping
from time import monotonic

from msgspec import structs

from spliceway.config.target import Chain, Target
from spliceway.relay.planner import Plan
from spliceway.routing.cursor import Try
from spliceway.routing.failure import ApiError, Failure, Kind
from spliceway.routing.verdict import recordable, request_id, verdict
from spliceway.telemetry.record import AttemptRecord, Record, SpliceMethod


class Journal:
    __slots__ = ("_prompt", "_secrets", "failures", "record")

    def __init__(self, record: Record, secrets: tuple[str, ...], prompt: bytes) -> None:
        """Nothing of `secrets` or `prompt` may reach the record."""
        self.record = record
        self.failures: list[tuple[Target, Failure]] = []
        self._secrets, self._prompt = secrets, prompt

    def keep_out(self, secrets: tuple[str, ...]) -> None:
        self._secrets += secrets

    def began(self, turn: Try, plan: Plan, *, hedge: bool, continues: bool) -> AttemptRecord:
        target, pool = turn.target, turn.target.credentials
        attempt = AttemptRecord(
            target,
            turn.called_at,
            splice=_method(plan) if continues else "",
            hedge=hedge,
            key=pool.index(turn.credential) + 1 if len(pool) > 1 else None,
            notes=plan.call.notes,
        )
        self.record.attempts.append(attempt)
        return attempt

    def succeeded(self, attempt: AttemptRecord, headers: Mapping[bytes, bytes]) -> None:
        attempt.outcome, attempt.upstream_id = "ok", request_id(headers, self._secrets)

    def failed(
        self, attempt: AttemptRecord, failure: Failure, headers: Mapping[bytes, bytes], *, bypassed: bool
    ) -> None:
        """`headers` are those of the upstream's reply. See `Failure.bypassed`."""
        attempt.upstream_id = request_id(headers, self._secrets)
        attempt.fail(failure, recordable(failure.code, self._secrets, self._prompt))
        self.failures.append((attempt.target, structs.replace(failure, headers=headers, bypassed=bypassed)))

    def failed_on_purpose(self, target: Target, failure: Failure) -> None:
        self.record.attempts.append(attempt := AttemptRecord(target, now := monotonic(), now))
        self.failed(attempt, failure, {}, bypassed=True)

    def unfit(self, target: Target, failure: Failure) -> None:
        self.failures.append((target, failure))
        self.skipped(target, failure.reason, failure.kind)

    def cooling(self, turns: list[Try]) -> None:
        noted = {attempt.target.name for attempt in self.record.attempts}
        for turn in turns:
            if turn.target.name not in noted:
                self.skipped(turn.target, "cooling down")

    def skipped(self, target: Target, reason: str, kind: Kind | None = None) -> None:
        now = monotonic()
        self.record.attempts.append(AttemptRecord(target, now, now, outcome="skipped", kind=kind, reason=reason))

    def last_words(self) -> list[Failure]:
        """The failures of calls that were made, and that no other key or changed request got past."""
        return [failure for _, failure in self.failures if failure.kind is not Kind.UNFIT and not failure.bypassed]

    def verdict(self, chain: Chain, note: str, *, stopped: bool) -> ApiError:
        return verdict(self.failures, chain, self._secrets, note, stopped=stopped)


def _method(plan: Plan) -> SpliceMethod:
    if plan.splice is None or plan.splice.asked is None:
        return "restart"
    return "prefill" if plan.splice.asked.instruction is None else "instruction"
