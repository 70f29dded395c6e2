"""What a failure leads to: the table in docs/failover.md, as a pure function."""

from enum import Enum
from typing import NamedTuple

from spliceway.config.schema import Policy
from spliceway.routing.failure import Failure, Kind

TRANSIENT = frozenset({Kind.SERVER, Kind.NETWORK, Kind.CUT, Kind.RATE_LIMIT})
UNHEALTHY = TRANSIENT | {Kind.QUOTA, Kind.TIMEOUT, Kind.NOT_FOUND, Kind.CREDENTIAL}
REFUSALS = frozenset({Kind.AUTH, Kind.CONTEXT_OVERFLOW, Kind.CONTENT_FILTER, Kind.INVALID_REQUEST})
KEY_FAULTS = frozenset({Kind.AUTH, Kind.QUOTA, Kind.RATE_LIMIT})
LOGIN_FAULTS = KEY_FAULTS | {Kind.NOT_FOUND}
"""With `auth: client` these are one caller's, whose plan may lack the model."""
LOGIN_RESET_SECONDS = 3600
"""A login's limit can last for days. It is tried again after this long, in case its plan has been raised."""


class Action(Enum):
    RETRY = "retry"
    NEXT = "next"
    STOP = "stop"


class Decision(NamedTuple):
    action: Action
    wait: float = 0.0
    counts: bool = False
    """Whether it counts against the target's health."""
    bench: float = 0.0
    """For how long the target has said that asking again is pointless."""


def decide(
    failure: Failure, policy: Policy, *, own_request: bool, retries: int, jitter: float, login: bool = False
) -> Decision:
    """`own_request`: the model that the client asked for was given the client's request.

    `login`: it was called with the caller's own. `jitter` is in [0, 1).
    """
    kind, hint, retry = failure.kind, failure.retry_after or 0.0, policy.retry
    if kind in REFUSALS:
        return Decision(Action.STOP if own_request and kind not in policy.fallback_on else Action.NEXT)
    if (kind not in UNHEALTHY and kind is not Kind.PROXY) or failure.blameless:
        return Decision(Action.NEXT)
    if kind is Kind.QUOTA or hint > retry.max_wait:
        # A 402 can mean that only this request is too dear for what is left.
        unhinted = policy.health.cooldown if failure.status == 402 else policy.health.quota_cooldown
        follows_reset = login and kind in LOGIN_FAULTS and "max_retry_after" not in policy.health.model_fields_set
        longest = LOGIN_RESET_SECONDS if follows_reset else policy.health.max_retry_after
        return Decision(Action.NEXT, counts=True, bench=min(hint or unhinted, longest))
    counts = kind is not Kind.PROXY
    if (counts and kind not in TRANSIENT) or retries >= retry.max_retries:
        return Decision(Action.NEXT, counts=counts)
    backoff = min(retry.backoff * 2 ** min(retries, 16), retry.max_wait) * (1 + jitter) / 2
    return Decision(Action.RETRY, max(hint, backoff), counts=counts)
