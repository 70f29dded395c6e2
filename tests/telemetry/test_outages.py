"""What the status page's data, the notices and `spliceway status` say of an outage."""

import asyncio
import json
import sys
import time
from contextlib import suppress

import pytest

from spliceway.routing.failure import Kind
from spliceway.telemetry import hub, incidents, notices
from testkit.answer import Answer, Tool
from testkit.scripts import model, status
from testkit.upstream import Call
from tests.support.clients import ask, attempt, request
from tests.support.proxy import CLIENT_KEY, until


async def data(proxy, query=""):
    await until(lambda: not proxy.server.gateway.running)
    return (await proxy.http.get(f"/status.json{query}", headers={"x-api-key": CLIENT_KEY})).json()


def conditions(found):
    return [target["condition"] for target in found["chains"][0]["targets"]]


async def test_a_primary_whose_clients_give_up_is_an_outage(chain):
    proxy = await chain(Call.hang, model())
    for _ in range(5):
        with suppress(TimeoutError):
            await asyncio.wait_for(proxy.http.post("/v1/chat/completions", json=request()), 0.06)
    found = await data(proxy)
    assert (found["headline"], conditions(found)) == (
        "a/x is failing, and no fallback is answering",
        ["silent", "untried"],
    )
    assert found["totals"]["failed"] >= 3


async def test_a_primary_that_loses_every_race_is_an_outage_and_one_lost_race_is_none(chain):
    proxy = await chain(Call.hang, model(), hedge_after=0.02, health={"enabled": False})
    await ask(proxy)
    assert (await data(proxy))["incidents"] == []
    for _ in range(2):
        await ask(proxy)
    assert (await data(proxy))["headline"] == "a/x is down, and b/y is standing in"


@pytest.mark.parametrize("script", [status(401), model("")], ids=["revoked key", "empty answers"])
async def test_requests_with_no_answer_are_failures(chain, script):
    proxy = await chain(script, model(""))
    await attempt(proxy, stream=False)
    found = await data(proxy)
    assert (found["totals"]["failed"], found["tone"], conditions(found)[0]) == (1, "failed", "failing")


async def test_a_model_that_is_not_listed_gets_a_card_and_a_mistyped_one_no_incident(chain):
    proxy = await chain(status(503), model(), providers={"a": {"models": {"big-*": {"fallback": ["b/y"]}}}})
    await ask(proxy, model="big-7")
    proxy.upstreams[0].script = status(404)
    await attempt(proxy, model="a/tpyo")
    found = await data(proxy)
    assert (found["headline"], found["chains"][0]["name"]) == ("a/big-7 is down, and b/y is standing in", "a/big-7")


async def test_a_refusal_hides_no_outage_and_a_mended_key_clears_it(chain):
    proxy = await chain(status(503), status(401), model())
    await ask(proxy)
    found = await data(proxy)
    assert (found["headline"], conditions(found)[1]) == ("a/x is down, and c/z is standing in", "refusing")
    proxy.upstreams[0].script = model()
    await ask(proxy)
    assert (await data(proxy))["headline"] == "b/y is refusing to stand in"
    proxy.server.reload()
    await until(lambda: "config reloaded" in proxy.read_log())
    assert (await data(proxy))["headline"] == "a/x is answering again"


async def test_requests_that_we_turn_away_are_counted_and_counts_of_tokens_are_not(chain):
    keyless = {"b": {"api_key": "${NOT_SET_ANYWHERE}", "models": {}}, "a": {"models": {"x": {}}}}
    proxy = await chain(status(503), model(), apis="anthropic", providers=keyless, settings={"api_keys": CLIENT_KEY})
    await proxy.http.post("/v1/chat/completions", json=request())
    await attempt(proxy, model="b/y")
    await proxy.anthropic.messages.count_tokens(model="a/x", messages=request()["messages"])
    login = await proxy.http.get("/status")
    found = await data(proxy)
    assert found["totals"] == {"primary": 0, "fallback": 0, "failed": 0, "turned_away": 2} and not found["failovers"]
    assert (
        found["turned_away"] == {"invalid_api_key": 1, "provider_not_configured": 1}
        and "turned away" in found["headline"]
    )
    assert "the key is the password" in login.text


def test_an_incident_keeps_its_start_and_its_first_cause(desk):
    desk.finish(desk.attempt(desk.a, Kind.SERVER, status=503), desk.attempt(desk.b))
    [before] = desk.status()["incidents"]
    for _ in range(200):
        desk.finish(desk.attempt(desk.a, Kind.TIMEOUT), desk.attempt(desk.b))
    [after] = desk.status()["incidents"]
    assert (after["began"], after["why"], after["covered"]) == (before["began"], "server error 503", 201)
    assert desk.status()["chains"][0]["targets"][0]["since"] == before["began"]


@pytest.mark.parametrize("covered", [True, False])
def test_an_outage_that_flaps_twenty_times_in_a_minute_is_one_incident(desk, monkeypatch, covered):
    told, start = [], time.monotonic()
    board = desk.telemetry._board
    board.incidents = incidents.Incidents(lambda incident: told.append(incident.state))
    for flap in range(20):
        for second, down in ((3 * flap, True), (3 * flap + 1, False)):
            monkeypatch.setattr(time, "monotonic", lambda at=start + second: at)
            spare = desk.attempt(desk.b, None if covered or flap % 2 else Kind.SERVER)
            desk.finish(*[desk.attempt(desk.a, Kind.SERVER), spare] if down else [desk.attempt(desk.a)])
            board.incidents.settle(start + second)
    board.incidents.settle(start + 80)
    assert told == (["fallback", "over"] if covered else ["failing", "fallback", "over"])


async def test_a_webhook_and_a_command_hear_of_the_start_and_the_end(chain, upstream, tmp_path, monkeypatch):
    monkeypatch.setattr(incidents, "SETTLE_SECONDS", 0.2)
    monkeypatch.setattr(hub, "SETTLE_CHECK_SECONDS", 0.02)
    slack, heard, name = await upstream(status(200, "ok")), tmp_path / "heard", "a/<!channel> $(id)"
    command = [sys.executable, "-S", "-c", "import sys; print(sys.argv[2], file=open(sys.argv[1], 'a'))", str(heard)]
    notify = {"webhook": f"{slack.url}/canary-hook", "command": command}
    proxy = await chain(status(503), model(), notify=notify, fallback=["b/y"], health={"enabled": False})
    for _ in range(5):
        await ask(proxy, model=name)
    proxy.upstreams[0].script = model()
    await asyncio.sleep(0.05)
    await ask(proxy, model=name)
    await until(lambda: len(slack.calls) == 2 and heard.exists() and heard.read_text().count("\n") == 2)
    start, end = heard.read_text().splitlines()
    assert start == f"Spliceway: {name} is failing (server error 503). b/y is answering in its place."
    assert "is back after" in end and "Fallbacks answered 5" in end
    assert slack.calls[0].body["text"] == start.replace("<", "&lt;").replace(">", "&gt;")


async def test_a_dead_or_hung_receiver_delays_nothing_and_its_url_is_not_logged(chain, upstream, monkeypatch):
    monkeypatch.setattr(notices, "CLOSE_SECONDS", 0)
    hung, dead = await upstream(Call.hang), await upstream(None)
    for receiver in (hung, dead):
        proxy = await chain(status(503), model(), notify={"webhook": f"{receiver.url}/canary-hook"})
        await ask(proxy)
        await until(lambda: hung.calls)
        await ask(proxy)
    await until(lambda: "did not take a notice" in proxy.read_log())
    assert "canary-hook" not in proxy.read_log() and not hung.calls[0].hung_up.is_set()


async def test_the_status_command_says_who_since_when_the_cost_and_a_held_call(chain):
    async def command(*flags):
        env = {"SPLICEWAY_URL": proxy.url, "SPLICEWAY_API_KEYS": f"{CLIENT_KEY},other"}
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "spliceway", "status", *flags, env=env, stdout=asyncio.subprocess.PIPE
        )
        return (await process.communicate())[0].decode()

    async def writes_a_call(call):
        await call.begin(Answer("Here.", tools=(Tool("save", json.dumps({"text": "x" * 2488})),)))
        await call.hang()

    priced = {"b": {"models": {"y": {"price": {"input": 1000, "output": 2000}}}}}
    proxy = await chain(status(429), model(), providers=priced, settings={"api_keys": CLIENT_KEY})
    await ask(proxy)
    proxy.upstreams[1].script = writes_a_call
    async with proxy.http.stream(
        "POST", "/v1/chat/completions", json=request(stream=True), headers={"x-api-key": CLIENT_KEY}
    ):
        line, page = await asyncio.gather(command("--line"), command())
    assert line.startswith("b/y for a/x since ") and line.endswith(
        " (rate limit 429) | $0.17 | writing a tool call: 2.5 KB\n"
    )
    assert "a/x is down, and b/y is standing in" in page and "$0.17 of it on fallbacks" in page


async def test_a_failure_that_no_request_has_met_for_a_while_is_not_told_as_the_present(chain, monkeypatch):
    proxy = await chain(status(503), model())
    await ask(proxy)
    assert (await data(proxy))["headline"] == "a/x is down, and b/y is standing in"
    monkeypatch.setattr("spliceway.telemetry.status.FRESH_SECONDS", 0)
    assert (await data(proxy))["headline"] == "a/x is untried since the last failure"


async def test_a_fresh_incident_does_not_bring_a_stale_one_back(chain, monkeypatch):
    proxy = await chain(status(503), model(), status(503))
    await ask(proxy)
    await attempt(proxy, model="c/z")
    monkeypatch.setattr(incidents.Incidents, "quiet_for", lambda _, each, now: 600 * (each.chain == "c/z"))
    assert (await data(proxy))["headline"] == "a/x is down, and b/y is standing in"
