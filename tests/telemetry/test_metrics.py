from spliceway.config.schema import Health
from spliceway.config.target import Chain
from spliceway.dialects.frames import Usage
from spliceway.routing.failure import Kind
from testkit.scripts import cut, model
from tests.support.clients import ask


def test_a_splice_counts_every_attempt_and_its_cost(desk):
    desk.finish(
        desk.attempt(desk.a, Kind.CUT, usage=Usage(100, 5, cached=60, cache_write=10)),
        desk.attempt(desk.a, Kind.SEAM, splice="instruction"),
        desk.attempt(desk.b, splice="prefill", usage=Usage(105, 20)),
    )
    counted = {name: value for name, value in desk.samples().items() if value and "_total " in name}
    assert counted == {
        "requests_total a/x ok": 1,
        "fallbacks_total a/x b/y": 1,
        "incidents_total a/x": 1,
        "attempts_total cut failed a/x": 1,
        "attempts_total seam failed a/x": 1,
        "attempts_total ok b/y": 1,
        "splices_total rejected a/x": 1,
        "splices_total completed b/y": 1,
        "tokens_total primary a/x input": 30,
        "tokens_total primary a/x cache_read": 60,
        "tokens_total primary a/x cache_write": 10,
        "tokens_total primary a/x output": 5,
        "tokens_total fallback b/y input": 105,
        "tokens_total fallback b/y output": 20,
    }


def test_a_bucket_includes_its_bound(desk):
    desk.finish(desk.attempt(desk.a))
    samples = desk.samples()
    assert [samples[f"request_duration_seconds_bucket {le} a/x"] for le in ("0.05", "0.1", "+Inf")] == [0, 1, 1]
    assert samples["request_duration_seconds_sum a/x"] == 0.1


def test_counters_start_at_zero_so_that_the_first_failure_alerts(desk):
    desk.chains["c/z"] = Chain.of(desk.target("c/z"), desk.a)
    before = desk.samples()
    desk.finish(desk.attempt(desk.a, Kind.TIMEOUT), desk.attempt(desk.b, Kind.AUTH))
    after = desk.samples()
    assert after.keys() == before.keys()
    assert (before["fallback_refusals_total b/y"], after["fallback_refusals_total b/y"]) == (0, 1)
    assert after["fallbacks_total c/z a/x"] == 0


def test_invented_models_and_codes_add_no_series(desk):
    def invent(number):
        target = desk.target(f"a/invented-{number}", listed=False)
        desk.finish(desk.attempt(target, Kind.NOT_FOUND, code=f"code-{number}"), code=f"code-{number}")
        desk.health.of(target).breaker.failed(Health(), 0, 1, bench=5)

    invent(0)
    before = desk.samples()
    for number in range(1, 2000):
        invent(number)
    assert desk.samples().keys() == before.keys()
    assert desk.samples()["requests_total a/* failed"] == 2000
    assert len(desk.status()["failovers"]) == 50


def test_an_absurd_token_count_spoils_no_counter(desk):
    desk.finish(desk.attempt(desk.a, usage=Usage(-5, 10**400)))
    desk.finish(desk.attempt(desk.a, usage=Usage(3, 4)))
    samples = desk.samples()
    assert (samples["tokens_total primary a/x input"], samples["tokens_total primary a/x output"]) == (3, 4)


def test_gauges_show_the_present(desk):
    desk.health.of(desk.a).breaker.failed(Health(), 0, 1, bench=5)
    samples = desk.samples()
    assert [samples[f"breaker_state {state} a/x"] for state in ("closed", "open", "probing")] == [0, 1, 0]
    assert (samples["cooldowns_total a/x"], samples["requests_running"]) == (1, 3)


async def test_the_proxy_serves_them(chain):
    proxy = await chain(cut(), model())
    await ask(proxy)
    await proxy.logged()
    response = await proxy.http.get("/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    assert 'spliceway_splices_total{outcome="completed",target="b/y"} 1.0' in response.text
    assert 'spliceway_first_token_seconds_count{model="a/x"} 1.0' in response.text
    assert 'spliceway_target_first_token_seconds_count{target="a/x"} 1.0' in response.text
