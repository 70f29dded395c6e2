"""What happened to a request. Nothing here holds a key, a prompt, an answer or an upstream's message."""

from typing import Literal

from msgspec import Struct, field

from spliceway.config.target import Target
from spliceway.core.failure import Kind
from spliceway.core.frames import Usage


class AttemptRecord(Struct):
    """Times are `time.monotonic()`."""

    target: Target
    started: float
    ended: float = 0.0
    first_output: float | None = None
    outcome: Literal["ok", "failed", "skipped", "cancelled"] = "cancelled"
    """Skipped: cooling down (`kind` is None) or unfit. Cancelled: it lost a race, or the request ended."""
    api: str = ""
    kind: Kind | None = None
    status: int | None = None
    code: str | None = None
    """The upstream's error code: at most 64 characters, not of our choosing."""
    reason: str = ""
    splice: Literal["", "prefill", "instruction", "restart"] = ""
    """How it was to go on from output that the client had. `restart`: that output held no text yet."""
    hedge: bool = False
    """Started while another attempt was still running."""
    key: int | None = None
    """The key's position in a pool, from 1."""
    usage: Usage | None = None
    """What this attempt cost, if the upstream said."""
    notes: list[str] = field(default_factory=list)


class Record(Struct):
    id: str
    path: str
    """One of the served endpoints, such as `/v1/chat/completions`."""
    started: float
    ended: float = 0.0
    first_output: float | None = None
    primary: Target | None = None
    """None if the request was refused before its model was known."""
    writer: Target | None = None
    """Who wrote the last of the output."""
    stream: bool = False
    outcome: Literal["ok", "failed", "rejected", "client_left", "shutdown"] = "failed"
    """Rejected: the proxy itself refused the request, and `code` says why."""
    status: int = 0
    """The HTTP status that the client got, or 0."""
    code: str | None = None
    traceparent: str | None = None
    """The client's header, unchecked."""
    attempts: list[AttemptRecord] = field(default_factory=list)
    span: object = None
    """For the tracer's own use."""
