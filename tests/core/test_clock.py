"""An attempt's time limits, on a clock that the test holds."""

import pytest

from spliceway.clock import Clock
from spliceway.config.schema import Policy


def expiry(clock, expired, each_second=lambda now: None):
    for now in range(1, 2000):
        each_second(now)
        if clock.due <= now:
            clock.tick(now)
        if expired:
            return now, expired.pop()
    return None


def make(stream=True, **policy):
    expired = []
    return Clock(Policy(**policy), 0, expired.append, stream=stream), expired


@pytest.mark.parametrize(("stream", "heartbeats", "when"), [(1, 0, 120), (1, 1, 360), (0, 0, 240), (0, 1, 240)])
def test_heartbeats_stretch_a_stream_limit_threefold_and_no_other(stream, heartbeats, when):
    clock, expired = make(stream)
    beat = lambda now: setattr(clock, "heard", now * heartbeats)  # noqa: E731
    assert expiry(clock, expired, beat) == (when, "first_token" if stream else "response")


def test_a_stream_that_makes_progress_or_waits_on_its_client_has_no_limit():
    clock, expired = make()
    clock.advance(0)
    assert expiry(clock, expired, lambda now: setattr(clock, "progress", now - now % 80)) is None
    clock, expired = make(min_speed={"tokens_per_second": 5})
    clock.advance(0)
    clock.blocked = True
    assert expiry(clock, expired) is None


def test_heavy_reasoning_lengthens_only_a_default():
    clock, expired = make()
    assert clock.allow_heavy_reasoning()
    assert expiry(clock, expired) == (300, "first_token")
    assert not make(timeout={"first_token": 120})[0].allow_heavy_reasoning()


def test_the_last_resort_replaces_the_limit():
    clock, expired = make()
    clock.extend()
    assert expiry(clock, expired) == (600, "first_token")
