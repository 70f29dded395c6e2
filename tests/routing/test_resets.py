"""How long a subscription's limit lasts, by the vendor's own word."""

import pytest

from spliceway.routing.failure import Failure, Kind
from spliceway.routing.resets import with_reset

NOW = 1_800_000_000
SPENT = {"anthropic-ratelimit-unified-status": "rejected"}


@pytest.mark.parametrize(("ahead", "seconds"), [(7200, 7200), (0, 1), (-5, 1)])
def test_a_reset_that_has_just_passed_is_a_short_wait_and_not_an_unknown_one(ahead, seconds):
    in_headers = with_reset(
        Failure(Kind.RATE_LIMIT), SPENT | {"anthropic-ratelimit-unified-reset": f"{NOW + ahead}"}, NOW
    )
    in_body = with_reset(Failure(Kind.RATE_LIMIT, details={"resets_at": NOW + ahead}), {}, NOW)
    assert {(each.kind, each.retry_after) for each in (in_headers, in_body)} == {(Kind.QUOTA, seconds)}


def test_with_no_time_given_none_is_made_up():
    assert with_reset(Failure(Kind.RATE_LIMIT), SPENT, NOW) == Failure(Kind.QUOTA)
    assert with_reset(Failure(Kind.RATE_LIMIT), {}, NOW) == Failure(Kind.RATE_LIMIT)
