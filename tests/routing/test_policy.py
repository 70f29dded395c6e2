"""The failure table, from an upstream's error to the decision."""

import json

import pytest

from spliceway.config.schema import Policy
from spliceway.routing.classify import WRONG_URL, classify
from spliceway.routing.failure import Failure, Kind
from spliceway.routing.policy import Action, decide
from spliceway.routing.verdict import recordable

RETRY, NEXT, STOP = Action


def error(message="", code=None, **more):
    return json.dumps({"error": {"message": message, "code": code, **more}}).encode()


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        *((status, b"", Kind.SERVER) for status in (408, 409, 418, 424, 498, 500, 529)),
        (None, error("Odd."), Kind.SERVER),
        (None, error("Too long.", 413), Kind.CONTEXT_OVERFLOW),
        (None, error("No.", type="invalid_request_error"), Kind.INVALID_REQUEST),
        (400, error("Busy.", "503"), Kind.SERVER),
        (500, error("Context size has been exceeded.", 400), Kind.SERVER),
        (503, error("Bad key.", "invalid_api_key"), Kind.SERVER),
        (500, error("None left.", "insufficient_quota"), Kind.QUOTA),
        (429, error("", "project_spend_limit_exceeded"), Kind.QUOTA),
        (429, error("Over the maximum context length per minute."), Kind.RATE_LIMIT),
        (403, b"<html>Incorrect API key</html>", Kind.SERVER),
        (403, error("Your input was flagged."), Kind.CONTENT_FILTER),
        (404, error("The model `x` was not found."), Kind.NOT_FOUND),
        (404, error("Item with id 'rs_1' not found."), Kind.INVALID_REQUEST),
        (404, error("File Not Found", 404, type="not_found_error"), Kind.NOT_FOUND),
        (400, b'{"detail": [{"msg": "field required"}]}', Kind.INVALID_REQUEST),
        (401, b"\xff\x00[[[", Kind.AUTH),
    ],
)
def test_classification(status, body, kind):
    assert classify(status, body).kind is kind


def test_a_404_that_names_no_model_points_at_the_url():
    assert WRONG_URL in classify(404, b"404 page not found").reason
    assert not classify(404, error("No such model.")).reason


@pytest.mark.parametrize(
    ("failure", "own", "action", "counts"),
    [
        *((Failure(kind), True, RETRY, True) for kind in (Kind.SERVER, Kind.NETWORK, Kind.CUT, Kind.RATE_LIMIT)),
        *((Failure(kind), True, NEXT, True) for kind in (Kind.QUOTA, Kind.TIMEOUT, Kind.NOT_FOUND)),
        (Failure(Kind.RATE_LIMIT, retry_after=60), True, NEXT, True),
        *((Failure(kind), True, NEXT, False) for kind in (Kind.EMPTY, Kind.UNUSABLE, Kind.SEAM)),
        *((Failure(kind), True, STOP, False) for kind in (Kind.AUTH, Kind.CONTEXT_OVERFLOW, Kind.INVALID_REQUEST)),
        *((Failure(kind), False, NEXT, False) for kind in (Kind.AUTH, Kind.CONTEXT_OVERFLOW, Kind.INVALID_REQUEST)),
        (Failure(Kind.CONTENT_FILTER), True, NEXT, False),
    ],
)
def test_decision(failure, own, action, counts):
    decision = decide(failure, Policy(fallback_on=["content_filter"]), own_request=own, retries=0, jitter=0.5)
    assert (decision.action, decision.counts) == (action, counts)


def test_waits_double_with_jitter_and_follow_a_short_hint():
    def wait(retries, jitter, hint=None):
        failure, policy = Failure(Kind.SERVER, retry_after=hint), Policy(retry={"max_retries": 99})
        return decide(failure, policy, own_request=True, retries=retries, jitter=jitter).wait

    assert [wait(0, 0), wait(0, 1), wait(2, 1), wait(50, 1)] == [0.125, 0.25, 1, 5]
    assert [wait(0, 0, hint=2), wait(0, 0, hint=0)] == [2, 0.125]


@pytest.mark.parametrize(
    ("code", "kept"),
    [
        ("server_error", True),
        ("E_UPSTREAM_42", True),
        ("<b>x</b>", True),
        ("bad:sk-secret", False),
        ("bad:launchcodes", False),
        ("my pin", False),
        ("潮汐", False),
        ("x" * 65, False),
    ],
)
def test_an_error_code_is_recorded_unless_it_quotes_something(code, kept):
    prompt = b'{"content": "server_error, my pin and the launchcodes"}'
    assert recordable(code, ["sk-secret"], prompt) == (code if kept else "(withheld)")


def test_a_code_too_long_to_be_a_name_is_not_searched():
    assert classify(400, error(code="spend" * 100 + "_limit_exceeded")).kind == "invalid_request"
