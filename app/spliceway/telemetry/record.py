"""What happened to a request. Nothing here holds a key, a prompt, an answer or an upstream's message."""

from typing import Literal

from msgspec import Struct, field

from spliceway.config.target import Chain, Target
from spliceway.dialects.frames import Usage
from spliceway.routing.failure import Failure, Kind

Ended = Literal["ok", "failed", "rejected", "client_left", "shutdown"]
SpliceMethod = Literal["", "prefill", "instruction", "restart"]


class AttemptRecord(Struct):
    """Times are `time.monotonic()`."""

    target: Target
    started: float
    ended: float = 0.0
    first_output: float | None = None
    outcome: Literal["ok", "failed", "skipped", "cancelled"] = "cancelled"
    """Skipped: cooling down (`kind` is None) or unfit. Cancelled: it lost a race, or the request ended."""
    kind: Kind | None = None
    status: int | None = None
    code: str | None = None
    """The upstream's error code: at most 64 characters, not of our choosing."""
    reason: str = ""
    splice: SpliceMethod = ""
    """How it was to go on from output that the client had. `restart`: that output held no text yet."""
    hedge: bool = False
    """Started while another attempt was still running."""
    key: int | None = None
    """The key's position in a pool, from 1."""
    usage: Usage | None = None
    """What this attempt cost, if the upstream said."""
    notes: list[str] = field(default_factory=list)
    upstream_id: str | None = None
    """The provider's own id for the call."""
    estimate: Usage | None = None
    """What it probably cost, where `usage` is missing or stops short."""
    billed: bool = False
    """The upstream may charge for it: it began to answer, or was still at work when we left."""
    blameless: bool = False
    retry_after: float | None = None

    def note(self, text: str) -> None:
        self.notes.append(text)

    def fell_silent(self) -> None:
        self.kind, self.reason = Kind.TIMEOUT, "silent for far longer than is usual"

    def fail(self, failure: Failure, code: str | None) -> None:
        """`code` is the failure's, if that is safe to log."""
        self.outcome, self.code = "failed", code
        self.kind, self.status, self.reason = failure.kind, failure.status, failure.reason
        self.blameless, self.retry_after = failure.blameless, failure.retry_after


class Record(Struct):
    id: str
    path: str
    """One of the served endpoints, such as `/v1/chat/completions`."""
    started: float
    ended: float = 0.0
    first_output: float | None = None
    chain: Chain | None = None
    requested: Target | None = None
    """None if the request was refused before its model was known."""
    unknown_model: str | None = None
    """The name that was asked for, if it led to no chain."""
    writer: Target | None = None
    """Who wrote the last of the output."""
    stream: bool = False
    outcome: Ended = "failed"
    """Rejected: the proxy itself refused the request, and `code` says why."""
    status: int = 0
    """The HTTP status that the client got, or 0."""
    code: str | None = None
    traceparent: str | None = None
    """The client's header, unchecked."""
    attempts: list[AttemptRecord] = field(default_factory=list)
    client: str = ""
    counts_tokens: bool = False
    """It only asks how long a prompt is, which costs nothing and is answered even in an outage."""
    span: object = None
    """For the tracer's own use."""

    def ask(self, chain: Chain, *, stream: bool, traceparent: str | None) -> None:
        self.chain, self.requested, self.stream, self.traceparent = chain, chain.requested, stream, traceparent

    def is_fallback(self, target: Target) -> bool:
        """A pool's other members are not."""
        if self.requested is None or target.name == self.requested.name:
            return False
        return not (self.chain and any(target.name == member.name for member in self.chain.members))

    def ask_in_vain(self, name: str) -> None:
        self.unknown_model = name

    def written_by(self, target: Target, now: float) -> None:
        self.writer, self.first_output = target, self.first_output or now

    def end(self, now: float, outcome: Ended, status: int, code: str | None) -> None:
        self.ended, self.outcome, self.status, self.code = now, outcome, status, code


class HeldCall(Struct):
    """A tool call that is being written, and that its client cannot see yet."""

    target: str
    characters: int
