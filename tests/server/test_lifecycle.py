"""Reloads and stops lose no stream."""

import asyncio
import json
import signal

import pytest

from spliceway.server import reload
from testkit import grammar
from testkit.answer import APIS, CUT, TEXT
from testkit.scripts import cut, model
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import until


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr(reload, "POLL_SECONDS", 0.02)


def events(proxy, word):
    return [line for line in proxy.log if word in json.dumps(line)]


def held_until(go):
    async def wait(call):
        await go.wait()
        call.end()

    return cut(CUT, wait)


async def test_a_running_stream_finishes_on_the_old_config(chain, upstream):
    go = asyncio.Event()
    proxy, new = await chain(held_until(go), model()), await upstream(model("New."))
    running = asyncio.create_task(ask(proxy))
    await until(lambda: proxy.counts[0])
    proxy.config.write_text(json.dumps({"provider": {"a": new.provider()}}))
    await until(lambda: events(proxy, "config reloaded"))
    go.set()
    assert (await running).text == TEXT
    assert (await ask(proxy)).text == "New."


@pytest.mark.parametrize("text", ["provider: {a: {base_urll: x}}", "", None])
async def test_a_bad_file_is_reported_and_the_old_config_stays(chain, text):
    proxy = await chain(model())
    proxy.config.unlink() if text is None else proxy.config.write_text(text)
    assert (await until(lambda: events(proxy, "not reloaded")))[0]["level"] == "error"
    assert (await ask(proxy)).text == TEXT


async def test_a_swapped_folder_of_links_is_seen(upstream, start_proxy, tmp_path):
    """Kubernetes mounts a ConfigMap or a Secret as `name -> ..data/name`, and swaps the `..data` link."""
    server = await upstream(model())
    for version in ("one", "two"):
        (tmp_path / version).mkdir()
        (tmp_path / version / "key").write_text(f"key-{version}")
    (tmp_path / "..data").symlink_to("one")
    (tmp_path / "key").symlink_to("..data/key")
    proxy = await start_proxy({"provider": {"a": server.provider(api_key="${file:key}")}})
    await ask(proxy)
    (tmp_path / "..new").symlink_to("two")
    (tmp_path / "..new").rename(tmp_path / "..data")
    await until(lambda: events(proxy, "config reloaded"))
    await ask(proxy)
    assert [call.key for call in server.calls] == ["key-one", "key-two"]


@pytest.mark.slow
async def test_twenty_reloads_and_a_stop_lose_none_of_200_streams(upstream, spawn_proxy):
    go = asyncio.Event()
    primary, fallback = await upstream(held_until(go)), await upstream(model())
    providers = {"a": primary.provider(models={"x": {"fallback": ["b/y"]}}), "b": fallback.provider()}
    proxy = await spawn_proxy({"provider": providers, "retry": {"max_retries": 0}})
    streams = asyncio.gather(*(proxy.http.post("/v1/chat/completions", json=request(stream=True)) for _ in range(200)))
    await until(lambda: len(primary.calls) == 200)
    for count in range(1, 21):
        proxy.process.send_signal(signal.SIGHUP)
        await until(lambda count=count: len(events(proxy, "config reloaded")) == count)
    assert (await proxy.http.get("/readyz")).status_code == 200
    proxy.process.terminate()
    await until(lambda: events(proxy, "stopping"))
    assert [(await proxy.http.get(path)).status_code for path in ("/readyz", "/healthz")] == [503, 200]
    go.set()
    for response in await streams:
        grammar.check("chat", response.content, failed=False)
        deltas = [event["choices"][0]["delta"] for event in grammar.events(response.content)]
        assert "".join(delta.get("content") or "" for delta in deltas) == TEXT
    assert await proxy.process.wait() == 0


@pytest.mark.parametrize("api", APIS)
async def test_a_stream_that_outlasts_the_grace_gets_an_error_event(chain, api):
    proxy = await chain(cut(CUT, "stall"), apis=api, settings={"grace": 0.05})
    running = asyncio.create_task(ask_in_vain(proxy, api))
    await until(lambda: proxy.taps and proxy.taps[0].body)
    await proxy.server.stop()
    assert "shutting down" in (await running).problem["message"]


async def test_replies_close_their_connections_once_the_drain_has_begun(chain):
    release = asyncio.Event()

    async def waits(call):
        await release.wait()
        await model()(call)

    proxy = await chain(waits)
    running = asyncio.create_task(ask(proxy, stream=False))
    await until(lambda: proxy.counts == [1])
    stopping = asyncio.create_task(proxy.server.stop())
    await until(lambda: proxy.server.draining)
    ready = await proxy.http.get("/readyz")
    release.set()
    assert (ready.status_code, ready.headers["connection"]) == (503, "close")
    assert (await running).headers["connection"] == "close"
    await stopping


async def test_the_model_endpoints_are_routes_with_no_middleware(chain):
    app = (await chain(model())).server.app
    assert {"/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1/embeddings"} < {r.path for r in app.routes}
    assert app.build_middleware_stack() is app.router
