"""A failure counts against a target only if it would have hit any request."""

import asyncio
import errno
import time
from types import SimpleNamespace

import pytest

from spliceway.dialects.chat.reader import ChatReader
from spliceway.relay import planner, ticker
from spliceway.routing import cursor, pace
from spliceway.upstream import dialer
from testkit.answer import TEXT, Answer
from testkit.scripts import cut, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import ask, ask_in_vain, attempt, request
from tests.support.proxy import until

SPARE = "The fallback speaks."


def question(number):
    return {"messages": [{"role": "user", "content": f"Question {number}?"}]}


def health(proxy):
    return proxy.server.services.health.of(proxy.server.gateway.catalog.chain("a/x").requested)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (404, "No such File object: file-31"),
        (404, "We have nothing under upload_7f3a9c."),
        (429, "Request too large for x on tokens per min (TPM): Limit 6000, Requested 9000."),
        (402, "This request requires more credits, or fewer max_tokens."),
        (400, "Invalid value: 'insufficient funds'"),
    ],
)
async def test_one_clients_bad_requests_move_nobody_else(chain, code, message):
    proxy = await chain(status(code, {"error": {"message": message}}), model(SPARE))
    for number in range(4):
        await attempt(proxy, **question(f"{number}, insufficient funds, upload_7f3a9c"))
    proxy.upstreams[0].script = model()
    assert (await ask(proxy)).text == TEXT


async def test_a_body_that_keeps_failing_is_kept_away_and_no_other_is(chain):
    proxy = await chain(status(500), model(SPARE))
    for _ in range(5):
        await ask(proxy, **question(1))
    assert proxy.counts == [3, 5]
    proxy.upstreams[0].script = model()
    assert (await ask(proxy)).text == TEXT


async def test_once_other_bodies_fail_too_it_is_an_outage(chain):
    proxy = await chain(status(500), model())
    for number in (1, 1, 1, 2, 3, 4, 5):
        await ask(proxy, **question(number))
    assert proxy.counts == [5, 7]


@pytest.fixture
def quick(monkeypatch):
    """Silence is judged in tenths of a second."""
    limits = {"outraced": (2, 0, 0), "abandoned": (3, 0.15, 0.15), "running": (5, 0.2, 60)}
    monkeypatch.setattr(pace, "_FAR_PAST_USUAL", limits)
    monkeypatch.setattr(pace, "_HEDGE", (2, 0.1, 0.1))


async def give_up(proxy, number, seconds=0.3, **fields):
    body = request(stream=True, **question(number), **fields)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(proxy.http.post("/v1/chat/completions", json=body), seconds)
    await until(lambda: not proxy.server.gateway.running)


async def test_a_primary_that_clients_give_up_on_is_hedged_and_then_passed_over(chain, quick):
    proxy = await chain(Call.hang, model(SPARE))
    for number in range(2):
        await give_up(proxy, number)
    assert [(await ask(proxy, **question(number))).text for number in range(2, 8)] == [SPARE] * 6
    assert (proxy.counts, health(proxy).breaker.state) == ([5, 6], "open")
    assert (await proxy.logged())[0]["attempts"][0]["kind"] == "timeout"


async def test_an_impatient_client_benches_no_healthy_target(chain, quick):
    proxy = await chain(in_turn(Call.hang, Call.hang, model()), model(SPARE))
    for number in range(2):
        await give_up(proxy, number)
    assert (await ask(proxy)).text == TEXT
    assert not health(proxy).pace.doubted(time.monotonic())


async def test_silence_is_no_evidence_while_others_get_output(chain, quick):
    proxy = await chain(lambda call: (Call.hang if b"Question" in call.content else model())(call), model(SPARE))
    for number in range(4):
        waiting = asyncio.create_task(give_up(proxy, number))
        await asyncio.sleep(0.05)
        await proxy.http.post("/v1/chat/completions", json=request())
        await waiting
    assert proxy.counts == [8, 0]


async def test_a_primary_that_loses_every_race_cools_down(chain):
    proxy = await chain(Call.hang, model(), hedge_after=0.02)
    for number in range(5):
        await ask(proxy, **question(number))
    assert proxy.counts == [3, 5]


async def test_a_probe_is_hedged_and_a_slow_primary_still_comes_back(chain, quick):
    async def slow(call):
        await asyncio.sleep(0.5)
        await call.answer(TEXT)

    proxy = await chain(Call.hang, model(SPARE), timeout={"first_token": 1}, health={"failures": 1, "cooldown": 0.05})
    await ask(proxy)
    proxy.upstreams[0].script = slow
    await asyncio.sleep(0.06)
    assert (await ask(proxy)).text == SPARE
    await until(lambda: health(proxy).breaker.state == "closed")
    assert (await ask(proxy)).text == TEXT


def test_what_is_usual_sets_what_is_silence():
    slow, quick = pace.Pace(), pace.Pace()
    for _ in range(10):
        slow.began(20, 0, stream=True)
        quick.began(0.3, 0, stream=True)
    assert [each.is_evidence(10, "abandoned", 100, stream=True) for each in (slow, quick)] == [False, True]
    assert [quick.is_evidence(waited, "abandoned", 100, stream=False) for waited in (5, 9)] == [False, True]
    assert [quick.is_evidence(waited, "running", 100, stream=True) for waited in (10, 20)] == [False, True]


async def test_a_slow_failure_is_retried_only_after_the_other_targets(chain, monkeypatch):
    monkeypatch.setattr(cursor, "SLOW_FAILURE_SECONDS", 0.1)
    proxy = await chain(in_turn(lambda call: call.reset(0.15), model()), status(400), retry={"max_retries": 2})
    assert (await ask(proxy)).text == TEXT
    assert [each["target"] for each in (await proxy.logged())[0]["attempts"]] == ["a/x", "b/y", "a/x"]


async def test_a_stalled_loop_times_nobody_out(chain):
    async def stalls_the_loop(call):
        events = list(call.format.events(Answer(TEXT)))
        call.open()
        await call.send(*events[:5], pause=0.01)
        time.sleep(0.7)
        await asyncio.sleep(0.1)
        await call.send(*events[5:])

    proxy = await chain(stalls_the_loop, model(), timeout={"idle": 0.5})
    assert ((await ask(proxy)).text, proxy.counts) == (TEXT, [1, 0])


async def test_connections_that_died_in_a_sleep_blame_nobody(chain, monkeypatch):
    async def dies_in_a_sleep(call):
        later = time.time() + 3600
        monkeypatch.setattr(ticker, "time", SimpleNamespace(time=lambda: later))
        await call.reset(0)

    proxy = await chain(cut(how=dies_in_a_sleep), model(), health={"failures": 1})
    assert (await ask(proxy)).text == TEXT
    assert ((await proxy.logged())[0]["attempts"][0]["kind"], health(proxy).breaker.state) == ("proxy_error", "closed")


async def test_a_lack_of_file_descriptors_blames_nobody(chain, monkeypatch):
    def none_left(address):
        raise OSError(errno.EMFILE, "Too many open files")

    proxy = await chain(model(), health={"failures": 1})
    monkeypatch.setattr(dialer, "_new_socket", none_left)
    result = await ask_in_vain(proxy)
    assert (result.status, health(proxy).breaker.state) == (503, "closed")
    assert "file descriptors" in result.problem["message"]


@pytest.mark.parametrize(("owner", "name"), [(ChatReader, "read"), (ChatReader, "ending"), (planner, "fit")])
async def test_a_bug_is_logged_as_ours_and_the_chain_goes_on(chain, monkeypatch, owner, name):
    working = getattr(owner, name)

    def buggy(*arguments):
        monkeypatch.setattr(owner, name, working)
        raise TypeError

    proxy = await chain(model(), model(), health={"failures": 1})
    monkeypatch.setattr(owner, name, buggy)
    assert (await ask(proxy, stream=name == "read")).text == TEXT
    assert ((await proxy.logged())[0]["attempts"][0]["kind"], health(proxy).breaker.state) == ("proxy_error", "closed")
    assert any("TypeError" in line.get("error", "") and "in buggy" in line["error"] for line in proxy.log)
