"""An attempt's time limits, on a clock that the test holds."""

import pytest

from spliceway.config.schema import Policy
from spliceway.relay.deadlines import Deadlines


def expiry(deadlines, expired, each_second=lambda now: None):
    for now in range(1, 2000):
        each_second(now)
        if deadlines.due <= now:
            deadlines.tick(now)
        if expired and (limit := expired.pop()) != "silence":
            return now, limit
    return None


def make(stream=True, **policy):
    expired = []
    return Deadlines(Policy(**policy), 0, expired.append, stream=stream), expired


@pytest.mark.parametrize(("stream", "heartbeats", "when"), [(1, 0, 120), (1, 1, 360), (0, 0, 240), (0, 1, 240)])
def test_heartbeats_stretch_a_stream_limit_threefold_and_no_other(stream, heartbeats, when):
    deadlines, expired = make(stream)
    beat = lambda now: deadlines.heard(now * heartbeats)  # noqa: E731
    assert expiry(deadlines, expired, beat) == (when, "first_token" if stream else "response")


def test_a_stream_that_makes_progress_or_waits_on_its_client_has_no_limit():
    deadlines, expired = make()
    deadlines.progressed(0, 1)
    assert expiry(deadlines, expired, lambda now: deadlines.progressed(now - now % 80, 1)) is None
    deadlines, expired = make(min_speed={"tokens_per_second": 5})
    deadlines.progressed(0, 1)
    deadlines.pause()
    assert expiry(deadlines, expired) is None


def test_heavy_reasoning_lengthens_only_a_default():
    deadlines, expired = make()
    assert deadlines.allow_heavy_reasoning()
    assert expiry(deadlines, expired) == (300, "first_token")
    assert not make(timeout={"first_token": 120})[0].allow_heavy_reasoning()


def test_the_last_resort_replaces_the_limit():
    deadlines, expired = make()
    deadlines.extend()
    assert expiry(deadlines, expired) == (600, "first_token")


def test_time_that_the_process_lost_does_not_count():
    deadlines, expired = make()
    assert expiry(deadlines, expired, lambda now: now == 100 and deadlines.postpone(50, now)) == (170, "first_token")
