"""Any error body and headers become a Failure that the policy can act on, and that a client can be told."""

import json
import math
from random import Random

from bench.fuzz.mutate import Mutator, amplify, copy, damage, dumps
from spliceway import wire
from spliceway.config.schema import Policy
from spliceway.config.target import Chain, Target
from spliceway.dialects.registry import DIALECTS
from spliceway.routing.classify import classify
from spliceway.routing.failure import Kind
from spliceway.routing.policy import decide
from spliceway.routing.verdict import recordable, verdict
from spliceway.server.headers import of_error
from testkit.answer import KEY

_RETRY_INFO = [{"retryDelay": "3s"}, {"reason": "API_KEY_INVALID"}]
BODIES = [
    {"error": {"message": f"Incorrect API key: {KEY}", "type": KEY, "param": KEY, "code": KEY}},
    {"error": {"message": "Unsupported parameter: 'top_k'", "type": "invalid_request_error", "param": "top_k"}},
    {"error": {"message": "account item file not found", "code": "spend_limit_exceeded"}},
    {"type": "error", "error": {"type": "rate_limit_error", "message": "input token count is high"}},
    [{"error": {"code": 429, "message": "Slow down", "status": "RESOURCE_EXHAUSTED", "details": _RETRY_INFO}}],
    {"error": {"code": 502, "message": "x", "metadata": {"raw": '{"error": {"code": "content_filter"}}'}}},
    {"error": {"code": "400", "innererror": {"code": "ResponsibleAIPolicyViolation"}}},
    {"detail": [{"type": "extra_forbidden", "loc": ["body", "seed"], "msg": "Extra inputs are not permitted"}]},
    {"status_code": 1008, "status_msg": "insufficient balance", "error_code": "usage", "error_type": "billing"},
]
_HINTS = ["1", "0", "-1", "nan", "inf", "1e308", "9" * 400, "٣", "", "soon", "Wed, 21 Oct 2037 07:28:00 GMT"]
_HINTS += [
    "Wed, 21 Oct 99999 07:28:00 GMT",
    "1 Jan 0001 00:00 +2359",
    "1 Jan 0001 00:00",
    "31 Feb 2030 1:1 +9999999999",
]
_MUTATOR, _POLICY = Mutator(BODIES), Policy()
_TARGET = Target("a/x", "a", "x", "http://127.0.0.1/v1")


def trial(rng: Random, scale: int) -> None:
    holder = [copy(rng.choice(BODIES))]
    if scale > 1:
        amplify(rng, holder[0], scale)
    for _ in range(rng.randint(0, 3) * (scale == 1)):
        _MUTATOR.mutate(rng, holder)
    body = dumps(holder[0]) if holder else b"<html>"
    body = damage(rng, body) if rng.random() < 0.15 else body
    status = rng.choice([None, None, 302, 400, 400, 401, 402, 404, 413, 429, 500, 529, 999])
    names = rng.sample(["retry-after", "retry-after-ms"], rng.randint(0, 2))
    failure = classify(status, body, {name: rng.choice(_HINTS) for name in names}, 1.8e9)

    assert (status or 0) < 500 or failure.kind in (Kind.SERVER, Kind.QUOTA, Kind.CONTENT_FILTER), (
        "a 5xx is not transient"
    )
    decision = decide(failure, _POLICY, own_request=True, retries=0, jitter=0.5)
    assert 0 <= decision.wait <= _POLICY.retry.max_wait and 0 <= decision.bench < math.inf
    error = verdict([(_TARGET, failure)], Chain.of(_TARGET), (KEY,), "")
    assert 400 <= error.status <= 599, f"{error.status} is no error status"
    of_error(error)
    told = wire.dumps(DIALECTS[rng.choice(["chat", "anthropic"])].error_body(error))
    assert json.loads(told)["error"]["message"]
    assert KEY not in f"{told!r} {failure.reason} {recordable(failure.code, (KEY,), b'')}", "a key leaks"
