"""What works against a provider directly works through the proxy."""

import asyncio
import gzip
import json

import pytest

from spliceway.server import gateway
from testkit.answer import TEXT
from testkit.scripts import in_turn, model, status
from tests.support.clients import ask, ask_in_vain, request
from tests.support.proxy import until

BODY = json.dumps(request()).encode()


async def test_a_blip_is_ridden_out_by_the_sdks_own_retries(chain):
    proxy = await chain(in_turn(status(529, headers={"retry-after-ms": "5"}), model()), apis="anthropic")
    proxy.anthropic = proxy.anthropic.with_options(max_retries=2)
    assert (await ask(proxy, "anthropic")).text == TEXT


async def test_a_final_error_is_the_upstreams_own(chain):
    said = {"message": "Rate limit reached. Please try again in 11.054s.", "code": "rate_limit_exceeded", "plan": "go"}
    headers = {"x-request-id": "req_77", "x-ratelimit-remaining-tokens": "0"}
    proxy = await chain(status(429, {"error": said}, headers))
    result = await ask_in_vain(proxy)
    assert result.problem.items() >= said.items() and dict(result.headers).items() >= headers.items()
    assert (result.headers["retry-after-ms"], result.headers.get("x-should-retry")) == ("11054", None)
    assert (await proxy.logged())[0]["attempts"][0]["upstream_id"] == "req_77"


@pytest.mark.parametrize("code", [400, 401, 404])
async def test_a_lasting_failure_is_not_to_be_retried(chain, code):
    assert (await ask_in_vain(await chain(status(code)))).headers["x-should-retry"] == "false"


@pytest.mark.parametrize("apart", [False, True], ids=["in one write", "in two"])
async def test_an_offer_of_h2c_is_declined_and_the_body_kept(chain, apart):
    proxy = await chain(model())
    offer = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAEAAEAA\r\n"
    head = b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\n%bContent-Length: %d\r\n\r\n" % (offer, len(BODY))
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
    for _ in range(2):
        for piece in (head, BODY) if apart else (head + BODY,):
            writer.write(piece)
            await asyncio.sleep(0.02)
        assert b"HTTP/1.1 200" in await reader.readuntil(TEXT[-20:].encode())
    writer.close()


async def test_a_websocket_is_answered_with_426(chain):
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    assert (await (await chain(model())).http.get("/v1/responses", headers=headers)).status_code == 426


def zstd(data):
    """One raw block in a frame, which needs no compressor (RFC 8878)."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("zstd", zstd)])
async def test_a_compressed_body_is_expanded(chain, name, pack):
    proxy = await chain(model())
    response = await proxy.http.post("/chat/completions", content=pack(BODY), headers={"content-encoding": name})
    assert response.json()["choices"][0]["message"]["content"] == TEXT
    response = await proxy.http.post("/chat/completions", content=b"\0" + BODY, headers={"content-encoding": name})
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_content_encoding")


async def test_the_size_limit_is_on_the_expanded_body(chain):
    proxy = await chain(model(), settings={"max_body": 1 << 20})
    bomb = gzip.compress(b" " * (50 << 20) + BODY)
    response = await proxy.http.post("/v1/chat/completions", content=bomb, headers={"content-encoding": "gzip"})
    assert (response.status_code, proxy.counts) == (413, [0])


async def test_a_query_is_relayed_without_any_key(chain):
    proxy = await chain(model(), apis="anthropic")
    await ask(proxy, "anthropic", extra_query={"beta": "true", "api_key": "ours"})
    assert proxy.calls[0][0].path == "/v1/messages?beta=true"


@pytest.mark.parametrize("path", ["/responses/compact", "/responses/input_tokens"])
async def test_the_side_paths_of_responses_are_relayed(chain, path):
    proxy = await chain(status(200, {"object": "result"}), apis="responses")
    assert (await proxy.http.post(f"/v1{path}", json=request("responses"))).json() == {"object": "result"}
    assert (proxy.calls[0][0].path, proxy.calls[0][0].body["model"]) == (f"/v1{path}", "x")


async def test_tokens_are_estimated_when_the_primary_hangs(chain, monkeypatch):
    monkeypatch.setattr(gateway, "COUNT_SECONDS", 0.05)
    proxy = await chain(lambda call: call.hang(), apis="anthropic")
    response = await proxy.http.post("/v1/messages/count_tokens", json=request("anthropic"))
    assert response.headers["x-spliceway-estimated"] and response.json()["input_tokens"] > 0


async def test_params_apply_to_embeddings(chain):
    proxy = await chain(status(200, {"data": [{}]}), providers={"a": {"params": {"set": {"dimensions": 8}}}})
    await proxy.http.post("/v1/embeddings", json={"model": "a/x", "input": "hi"})
    assert proxy.calls[0][0].body["dimensions"] == 8


async def test_a_reload_waits_for_a_secret_file_that_comes_late(chain):
    proxy = await chain(model())
    config = json.loads(proxy.config.read_text())
    config["provider"]["a"]["api_key"] = "${file:late-key}"
    proxy.config.write_text(json.dumps(config))
    await until(lambda: "not reloaded" in proxy.read_log())
    proxy.config.with_name("late-key").write_text("second-key")
    await until(lambda: "config reloaded" in proxy.read_log())
    await ask(proxy)
    assert proxy.calls[0][0].key == "second-key"
