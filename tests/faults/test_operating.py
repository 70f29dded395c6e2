"""What running a proxy adds to the ways a call can go wrong."""

import asyncio
import json

import pytest

from tests.support.answer import KEY, TEXT, Answer, Tool
from tests.support.clients import TOOLS, ask, ask_in_vain, request
from tests.support.formats import error, sse
from tests.support.proxy import until
from tests.support.scripts import cut, in_turn, model, status
from tests.support.upstream import Call

NO_HEALTH = {"enabled": False}


async def test_attempt_isolation(chain):
    edits = {"params": {"set": {"top_k": 5}, "drop": ["seed"]}, "headers": {"x-team": "a"}}
    proxy = await chain(status(503), model(), providers={"a": edits})
    for _ in range(2):
        await ask(proxy, seed=7)
    sent = request(seed=7, stream=True)
    assert [call.body for call in proxy.calls[0]] == [request(model="x", top_k=5, stream=True)] * 2
    assert [call.body for call in proxy.calls[1]] == [{**sent, "model": "y"}] * 2
    for call in proxy.calls[1]:
        assert call.key == f"{KEY}-b"
        assert "x-team" not in call.headers and f"{KEY}-a" not in str(call.headers)


async def leave(proxy, ready, **fields) -> None:
    """Send a request, and close the connection once `ready()`."""
    task = asyncio.create_task(proxy.http.post("/v1/chat/completions", json=request(**fields)))
    await until(ready)
    await asyncio.sleep(0.05)
    task.cancel()
    await asyncio.wait([task])


PHASES = {
    "waiting-for-a-whole-reply": (Call.hang, False),
    "waiting-for-headers": (Call.hang, True),
    "before-the-first-token": (cut(0, "stall"), True),
    "in-text": (cut(how="stall"), True),
    "in-a-held-tool-call": (cut(5, "stall", Answer(tools=(Tool.of("save", path="a"),)), "tool"), True),
}


@pytest.mark.parametrize("phase", PHASES)
async def test_client_disconnect_cancels_the_call_and_costs_no_health(chain, phase):
    script, stream = PHASES[phase]
    proxy = await chain(in_turn(script, model()), model(), health={"failures": 1}, retry={"max_retries": 1})
    await leave(proxy, lambda: proxy.calls[0], stream=stream)
    await until(proxy.calls[0][0].hung_up.is_set)
    assert (await proxy.logged())[0]["outcome"] == "client_left"
    assert proxy.counts == [1, 0]
    await ask(proxy)
    assert proxy.counts == [2, 0]


async def test_client_disconnect_during_backoff(chain):
    proxy = await chain(status(503), model(), retry={"max_retries": 1, "backoff": 4})
    await leave(proxy, lambda: proxy.calls[0])
    assert (await proxy.logged())[0]["outcome"] == "client_left"
    assert proxy.counts == [1, 0]


async def test_client_disconnect_during_a_splice(chain):
    proxy = await chain(cut(), Call.hang, model())
    await leave(proxy, lambda: proxy.calls[1], stream=True)
    await until(proxy.calls[1][0].hung_up.is_set)
    await proxy.logged()
    assert proxy.counts == [1, 1, 0]


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
async def test_connection_pool_reuses_a_socket(chain, stream):
    proxy = await chain(model(), keep_alive=True)
    for _ in range(3):
        await ask(proxy, stream=stream)
    assert proxy.upstreams[0].connections == 1


async def closes(call):
    call.writer.close()


@pytest.mark.parametrize("drop", [closes, Call.reset])
async def test_connection_pool_replaces_a_stale_socket_at_no_cost(chain, drop):
    proxy = await chain(in_turn(model(), drop, model()), model(), keep_alive=True, health={"failures": 1})
    for _ in range(3):
        await ask(proxy, stream=False)
    assert [call.connection for call in proxy.calls[0][:3]] == [1, 1, 2]
    assert proxy.counts == [4, 0]


async def test_connection_pool_is_not_filled_by_errors(chain):
    proxy = await chain(in_turn(*[status(429)] * 120, model()), keep_alive=True, health=NO_HEALTH)
    for _ in range(120):
        assert (await proxy.http.post("/v1/chat/completions", json=request(stream=True))).status_code == 429
    assert (await ask(proxy)).text == TEXT


async def test_connection_pool_is_not_starved_by_a_stalled_primary(chain):
    proxy = await chain(Call.hang, model())
    body = json.dumps(request()).encode()
    head = b"POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: %d\r\n\r\n" % len(body)
    clients = [(await asyncio.open_connection("127.0.0.1", proxy.port))[1] for _ in range(120)]
    for client in clients:
        client.write(head + body)
    await until(lambda: proxy.counts[0] == 120)
    assert (await ask(proxy, model="b/y")).text == TEXT
    for client in clients:
        client.close()
    await until(lambda: all(call.hung_up.is_set() for call in proxy.calls[0]))


async def test_unbounded_memory_a_slow_reader_slows_the_upstream_and_is_no_stall(chain):
    piece, pieces = "x" * 65_536, 1000

    async def floods(call):
        await call.begin()
        await call.send(*[call.format.chunk({"content": piece})] * pieces, call.format.chunk({}, "stop"), "[DONE]")

    proxy = await chain(floods, model(), timeout={"idle": 0.3})
    async with proxy.http.stream("POST", "/v1/chat/completions", json=request(stream=True)) as response:
        await asyncio.sleep(0.8)
        assert len(proxy.calls[0][0].sent) < len(piece) * pieces / 2
        body = await response.aread()
    assert body == proxy.calls[0][0].sent
    assert proxy.counts == [1, 0]


def endless(status_line: int, start, repeated):
    """A reply that goes on until the proxy hangs up. It gives up at 64 MiB."""

    async def script(call):
        call.writer.write(b"HTTP/1.1 %d X\r\ntransfer-encoding: chunked\r\n\r\n" % status_line)
        await call.raw(start(call.format))
        while len(call.sent) < 64 << 20:
            await call.raw(repeated(call.format) * 16)
        await call.hang()

    return script


def arguments(chat, **call):
    return sse(chat.chunk({"tool_calls": [{"index": 0, "function": {"arguments": "x" * 1000, **call}}]}))


ENDLESS = {
    "line": endless(200, lambda chat: "data: ", lambda chat: "x" * 1000),
    "event": endless(200, lambda chat: "", lambda chat: "data: " + "x" * 1000 + "\n"),
    "whole-body": endless(200, lambda chat: '{"id": "', lambda chat: "x" * 1000),
    "error-body": endless(503, lambda chat: "", lambda chat: "x" * 1000),
    "tool-call": endless(200, lambda chat: arguments(chat, name="save"), arguments),
    "preamble": endless(200, lambda chat: "", lambda chat: sse(chat.chunk({}, padding="x" * 1000))),
}


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("name", ENDLESS)
async def test_unbounded_memory_endless_output_is_dropped(chain, name, stream):
    limits = dict.fromkeys(["max_event", "max_held", "max_error_body"], 200_000)
    proxy = await chain(ENDLESS[name], model(), settings=limits)
    assert (await ask(proxy, stream=stream)).text == TEXT
    assert len(proxy.calls[0][0].sent) < 16 << 20


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("field", ["message", "code", "type", "param"])
async def test_key_leak_an_echoed_key_is_removed_from_every_field(chain, field, stream):
    body = {"error": {"message": "Refused.", field: "Incorrect key <key> here"}}
    proxy = await chain(status(503, body), status(401, body))
    assert KEY.encode() not in (await ask_in_vain(proxy, stream=stream)).body
    await proxy.logged()


@pytest.mark.parametrize(("field", "limit"), [("message", 4000), ("code", 200), ("param", 200)])
async def test_key_leak_shortening_a_field_leaves_no_part_of_a_key(chain, field, limit):
    proxy = await chain(status(401, {"error": {"message": "Refused.", field: "." * (limit - len(KEY)) + "<key>"}}))
    assert KEY[:12].encode() not in (await ask_in_vain(proxy)).body


async def test_key_leak_through_a_response_header(chain):
    async def echoes(call):
        await call.answer(TEXT, headers={"x-api-key": call.key, "authorization": call.key, "x-debug": call.key})

    assert KEY not in str((await ask(await chain(echoes))).headers.raw)


async def test_key_leak_a_key_is_trimmed(chain):
    proxy = await chain(model(), providers={"a": {"api_key": f" {KEY}\r\n"}})
    await ask(proxy)
    assert proxy.calls[0][0].key == KEY


async def test_retry_storm_is_not_multiplied_by_the_sdk(chain):
    proxy = await chain(status(503), status(429), retry={"max_retries": 2})
    proxy.openai = proxy.openai.with_options(max_retries=2)
    result = await ask_in_vain(proxy)
    assert (result.status, result.headers["x-should-retry"], proxy.counts) == (503, "false", [3, 3])
    attempts = [(attempt["target"], attempt["status"]) for attempt in result.problem["attempts"]]
    assert attempts == [("a/x", 503)] * 3 + [("b/y", 429)] * 3


async def test_retry_storm_a_cyclic_chain_visits_each_target_once_breadth_first(chain):
    lists = {"a/x": ["b/y", "c/z"], "b/y": ["a/x", "d/w"], "c/z": ["b/y"], "d/w": ["a/x"]}
    providers = {target[0]: {"models": {target[2]: {"fallback": names}}} for target, names in lists.items()}
    proxy = await chain(*[status(503)] * 4, providers=providers)
    assert [attempt["target"] for attempt in (await ask_in_vain(proxy)).problem["attempts"]] == list(lists)
    assert proxy.counts == [1, 1, 1, 1]


NOT_ITS_FAULT = {
    "invalid": status(400),
    "too-large": status(413),
    "empty": model(""),
    "bad-generation": status(400, error("Failed to call a function.", "tool_use_failed")),
    "no-tool-use": status(404, error("No endpoints found that support tool use.", 404)),
}


@pytest.mark.parametrize("name", NOT_ITS_FAULT)
async def test_breaker_counts_only_the_providers_faults(chain, name):
    proxy = await chain(NOT_ITS_FAULT[name], model(), health={"failures": 1})
    for _ in range(3):
        await proxy.http.post("/v1/chat/completions", json=request())
    assert proxy.counts[0] == 3


async def test_breaker_recovers_after_a_cancelled_probe(chain):
    proxy = await chain(in_turn(status(503), Call.hang, model()), model(), health={"failures": 1, "cooldown": 0.1})
    await ask(proxy)
    await asyncio.sleep(0.15)
    await leave(proxy, lambda: proxy.counts[0] == 2, stream=True)
    await proxy.logged(2)
    assert (await ask(proxy)).headers["x-spliceway-model"] == "a/x"


async def test_idle_edge_headers_keep_intermediaries_from_buffering(chain):
    headers = (await ask(await chain(model()), tools=TOOLS["chat"])).headers
    assert headers["x-accel-buffering"] == "no"
    assert "no-cache" in headers["cache-control"]
