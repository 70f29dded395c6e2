import time

from spliceway.routing.failure import Kind


def test_each_window_counts_what_happened_within_it(desk, monkeypatch):
    now = time.monotonic() + 200_000
    monkeypatch.setattr(time, "monotonic", lambda: now)
    desk.finish(desk.attempt(desk.a), ago=100_000)
    desk.finish(desk.attempt(desk.a, Kind.AUTH), ago=7000)
    desk.finish(desk.attempt(desk.a, Kind.CUT), desk.attempt(desk.b), ago=1000)
    desk.finish(desk.attempt(desk.a), ago=100)
    assert [list(desk.status(window)["totals"].values()) for window in (300, 3600, 86_400)] == [
        [1, 0, 0, 0],
        [1, 1, 0, 0],
        [1, 1, 1, 0],
    ]
    assert [bar["primary"] for bar in desk.status()["history"]] == [0] * 39 + [1] + [0] * 20
    [chain] = desk.status(86_400)["chains"]
    assert (chain["failed"], [target["answered"] for target in chain["targets"]]) == (1, [1, 1])


def test_an_outage_does_not_crowd_out_its_cause(desk):
    desk.finish(desk.attempt(desk.a, Kind.QUOTA, status=402), desk.attempt(desk.b))
    for _ in range(100):
        desk.finish(desk.attempt(desk.a, outcome="skipped"), desk.attempt(desk.b))
    status = desk.status()
    assert [failover["attempts"][0]["kind"] for failover in status["failovers"]] == ["quota"]
    assert status["chains"][0]["targets"][0]["last_failure"]["status"] == 402
    assert status["totals"]["fallback"] == 101


def test_a_clients_own_mistake_is_no_outage(desk):
    desk.finish(desk.attempt(desk.a, Kind.INVALID_REQUEST))
    desk.finish(outcome="rejected", code="model_not_found")
    status = desk.status()
    assert (status["totals"]["failed"], status["failovers"]) == (0, [])


def test_a_fallback_shows_as_refusing_until_it_answers(desk):
    desk.finish(desk.attempt(desk.a, Kind.SERVER), desk.attempt(desk.b, Kind.AUTH))
    desk.finish(desk.attempt(desk.a))
    assert [target["refusing"] for target in desk.status()["chains"][0]["targets"]] == [False, True]
    desk.finish(desk.attempt(desk.a, Kind.SERVER), desk.attempt(desk.b))
    assert [target["refusing"] for target in desk.status()["chains"][0]["targets"]] == [False, False]


def test_an_alias_is_shown_with_its_model(desk):
    desk.chains["default"] = desk.chains["a/x"]
    desk.finish(desk.attempt(desk.a))
    [chain] = desk.status()["chains"]
    assert (chain["name"], chain["aliases"], chain["requests"]) == ("a/x", ["default"], 1)
