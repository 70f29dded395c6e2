"""Named client keys, and web pages."""

import json
import shutil

import pytest

from spliceway.config.source import ConfigSource
from spliceway.errors import ConfigError
from testkit.answer import TEXT
from testkit.scripts import model, status
from tests.support.clients import request
from tests.support.proxy import until
from tests.telemetry.browser import chromium

CLIENTS = {
    "search": {"key": "search-key-1", "models": ["smart", "b/*"]},
    "chat": {"key": "chat-key-22", "models": ["*"]},
    "monitor": {"key": "monitor-key-3"},
}


def post(proxy, client, path="/v1/chat/completions", headers=None, **fields):
    key = CLIENTS[client]["key"] if client in CLIENTS else client
    return proxy.http.post(path, json=request(**fields), headers={"authorization": f"Bearer {key}", **(headers or {})})


@pytest.mark.parametrize(
    ("client", "name", "fallback", "code"),
    [
        ("search", "smart", None, 200),
        ("search", "b/anything", None, 200),
        ("search", "y", None, 200),
        ("search", "a/x", None, 403),
        ("search", "unknown", None, 403),
        ("search", "smart", "b/y", 200),
        ("search", "smart", "b/y, c/z", 403),
        ("search", "b/z", "c/*", 403),
        ("monitor", "smart", None, 403),
        ("old-key-4444", "c/z", None, 200),
        ("no-such-key", "smart", None, 401),
    ],
)
async def test_a_key_may_use_only_its_models(chain, client, name, fallback, code):
    proxy = await chain(
        model(), model(), model(), clients=CLIENTS, alias={"smart": "a/x"}, settings={"api_keys": "old-key-4444"}
    )
    response = await post(proxy, client, model=name, headers=fallback and {"x-spliceway-fallback": fallback})
    assert (response.status_code, sum(proxy.counts)) == (code, code == 200)


async def test_a_client_is_named_in_the_log_and_metrics_and_sees_only_its_models(chain):
    proxy = await chain(status(503), status(503), model(), clients=CLIENTS, alias={"smart": "a/x"})
    assert (await post(proxy, "search", model="smart")).is_success, "the file's own fallbacks are allowed"
    assert (await proxy.logged())[0]["client"] == "search"

    async def get(client, path):
        return await proxy.http.get(path, headers={"x-api-key": CLIENTS[client]["key"]})

    assert 'client_requests_total{client="search",outcome="ok"} 1' in (await get("monitor", "/metrics")).text
    assert (await get("monitor", "/status")).is_success
    assert [
        [each["id"] for each in (await get(name, "/v1/models")).json()["data"]] for name in ("search", "monitor")
    ] == [["b/y", "smart"], []]


async def test_keys_change_with_a_reload_but_an_open_port_is_never_left_without(chain):
    proxy = await chain(model(), clients=CLIENTS)
    config = json.loads(proxy.config.read_text())
    proxy.server.settings.host = "0.0.0.0"  # It still listens on loopback alone.
    for clients, event in (
        ({"new": {"key": "new-key-555", "models": ["a/x"]}}, "config reloaded"),
        ({}, "not reloaded"),
    ):
        proxy.config.write_text(json.dumps(config | {"clients": clients}))
        proxy.server.reload()
        await until(lambda event=event: event in proxy.read_log())
        assert [(await post(proxy, key)).status_code for key in ("chat", "new-key-555")] == [401, 200]


async def test_one_client_cannot_read_anothers_items(chain):
    proxy = await chain(model(), clients=CLIENTS | {"other": {"key": "other-key-6", "models": ["*"]}})
    item = (await post(proxy, "chat", "/v1/responses", api="responses")).json()["output"][0]["id"]
    for client, id, code in (("chat", item, 200), ("other-key-6", item, 400), ("other-key-6", f"chat {item}", 400)):
        proxy.upstreams[0].script = model("More.")
        turns = [{"type": "item_reference", "id": id}, {"role": "user", "content": "Again."}]
        assert (await post(proxy, client, "/v1/responses", api="responses", input=turns)).status_code == code
    assert proxy.counts == [2]


@pytest.mark.parametrize(
    ("top", "fix"),
    [
        ({"clients": {"a": {"key": "same-key"}, "b": {"key": "same-key"}}}, "also the key of a"),
        ({"clients": {"a": {"models": ["*"]}}}, "must be a key"),
        ({"clients": {"a": {"key": "${NOT_SET_ANYWHERE}"}}}, "NOT_SET_ANYWHERE is not set"),
        ({"cors": ["*"]}, "one origin"),
        ({"cors": ["http://localhost:5173/app"]}, "one origin"),
    ],
)
def test_a_mistake_is_named(top, fix):
    with pytest.raises(ConfigError, match=fix):
        ConfigSource({"provider": {"a": {"base_url": "http://127.0.0.1:9"}}, **top}).load()


FETCH = """
const [url, body, done] = arguments;
const headers = {"content-type": "application/json", authorization: "Bearer chat-key-22", "x-stainless-lang": "js"};
fetch(url, {method: "POST", headers, body}).then(async (reply) => {
  const pieces = [], reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let read; !(read = await reader.read()).done;) pieces.push(read.value);
  done([reply.headers.get("x-spliceway-model"), pieces]);
}, (error) => done([error.name, []]));
"""


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and chromedriver")
async def test_a_browser_streams_from_a_listed_origin_and_is_refused_from_another(chain, stack):
    listed, other = await chain(model()), await chain(model())
    browser = await stack.enter_async_context(chromium())
    for clients in ({}, CLIENTS):
        proxy, results = await chain(model(pause=0.01), cors=[f"{listed.url}/"], clients=clients), []
        for page in (listed, other):
            await browser.command("url", url=f"{page.url}/healthz")
            arguments = [f"{proxy.url}/v1/chat/completions", json.dumps(request(stream=True))]
            results.append(await browser.command("execute/async", script=FETCH, args=arguments))
        (writer, pieces), refused = results
        assert (writer, refused, proxy.counts) == ("a/x", ["TypeError", []], [1])
        assert len(pieces) > 1 and TEXT[-4:] in "".join(pieces)
