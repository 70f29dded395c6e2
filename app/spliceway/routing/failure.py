"""What went wrong in an attempt: facts only. `policy` says what they lead to."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Self

from msgspec import Struct


class Kind(StrEnum):
    SERVER = "server_error"
    NETWORK = "network"
    CUT = "cut"
    RATE_LIMIT = "rate_limit"
    QUOTA = "quota"
    TIMEOUT = "timeout"
    NOT_FOUND = "not_found"
    EMPTY = "empty"
    UNUSABLE = "unusable"
    SEAM = "seam"
    AUTH = "auth"
    CONTEXT_OVERFLOW = "context_overflow"
    CONTENT_FILTER = "content_filter"
    INVALID_REQUEST = "invalid_request"
    CREDENTIAL = "credential"
    """A token or key could not be had, so the target was not called."""
    REHEARSAL = "rehearsal"
    """The proxy broke the call on purpose."""
    PROXY = "proxy_error"
    """The proxy's own trouble: a bug, a stall, or a lack of memory or file descriptors."""
    UNFIT = "unfit"
    """The target cannot honour the request, and was not asked."""


class Failure(Struct, frozen=True):
    kind: Kind
    reason: str = ""
    """In our own words, so it is safe to log."""
    status: int | None = None
    code: str | None = None
    message: str = ""
    """In the upstream's words, which can quote prompts and keys. For the requester alone, with keys removed."""
    type: str | None = None
    param: str | None = None
    retry_after: float | None = None
    refused: str | None = None
    """What the target would not take: `prefill`, `history` (signatures and ids), `beta`, the `last_word` of a cut
    answer, a `schema`, lone `surrogates`, or a parameter's name."""
    details: dict[str, object] | None = None
    """The other fields of the upstream's error. They are for the requester alone too."""
    headers: Mapping[bytes, bytes] | None = None
    """Of the upstream's reply, with names in lower case."""
    blameless: bool = False
    """It was this request's own fault, so another request would not have met it."""
    before_connecting: bool = False
    """The upstream never saw the request, so nothing in the request can be the cause."""
    bypassed: bool = False
    """The target was asked again with another key or another request, so this was not its last word."""


class Fault(Exception):
    """Ends an attempt."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.kind, failure.reason)
        self.failure = failure

    @classmethod
    def of(cls, kind: Kind, reason: str, *, refused: str | None = None) -> Self:
        return cls(Failure(kind, reason, refused=refused))


class ReportedError(Fault):
    """An error that came inside a 200. It is classified again where the request and the provider are known."""

    def __init__(self, failure: Failure, body: bytes) -> None:
        super().__init__(failure)
        self.body = body


class ApiError(Exception):
    """Ends a request, with an error in the client's own format."""

    def __init__(
        self,
        status: int,
        message: str,
        code: str | None = None,
        *,
        type: str | None = None,
        param: str | None = None,
        retry_after: float | None = None,
        attempts: list[dict[str, object]] | None = None,
        cause: Failure | None = None,
        passing: bool = False,
    ) -> None:
        super().__init__(message)
        self.status, self.message, self.code, self.param = status, message, code, param
        self.type = type or ("server_error" if status >= 500 else "invalid_request_error")
        self.retry_after, self.attempts = retry_after, attempts
        self.cause = cause
        """The upstream failure that it reports, if any, with keys removed."""
        self.passing = passing or retry_after is not None
        """The same request could succeed later."""
