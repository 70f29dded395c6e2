"""How streams end, and the clocks that say when they have."""

import asyncio

import pytest

from testkit.answer import CUT, TEXT, Answer, Tool
from testkit.formats import sse
from testkit.scripts import cut, cut_after, in_turn, model, status
from testkit.upstream import Call
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.support.proxy import until

NOTE = Tool.of("save", path="tides.md", text="Two high tides a day, in most harbours.")
SHORT = {"first_token": 0.3, "idle": 0.3}
BREAKS = {
    "eof": "eof",
    "close": "close",
    "reset": "reset",
    "plain-text": b"upstream connect error or disconnect\n",
    "half-an-event": b'data: {"choices":[{"index":0,"delta":{"cont',
}


@pytest.mark.parametrize("name", BREAKS)
async def test_truncated_stream_is_spliced(chain, name):
    proxy = await chain(cut(how=BREAKS[name]), model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1]


@pytest.mark.parametrize("fallbacks", [0, 1])
@pytest.mark.parametrize("how", ["eof", "reset", "error"])
async def test_truncated_stream_that_nobody_finishes_raises(chain, how, fallbacks):
    result = await ask_in_vain(await chain(cut(how=how), *[status(503)] * fallbacks))
    assert result.status == 200
    assert len(result.problem["attempts"]) == 1 + fallbacks


@pytest.mark.parametrize("how", ["eof", "close", "reset"])
async def test_truncated_whole_body_falls_back(chain, how):
    assert (await ask(await chain(cut(how=how), model()), stream=False)).text == TEXT


@pytest.mark.parametrize(
    "script",
    [
        cut_after(-1),
        cut_after(-1, "reset"),
        cut_after(-1, "stall"),
        cut_after(-2, sse("[DONE]").encode()),
    ],
    ids=["no-done", "reset-after-finish", "silence-after-finish", "no-finish"],
)
async def test_one_terminator_is_enough(chain, script):
    proxy = await chain(script, model(), timeout={"idle": 0.5})
    result = await ask(proxy)
    assert (result.text, result.finish) == (TEXT, "stop")
    assert proxy.counts == [1, 0]


async def test_one_terminator_ends_the_stream_though_the_socket_stays_open(chain):
    proxy = await chain(cut_after(1000, "stall"), model())
    assert (await asyncio.wait_for(ask(proxy), 10)).text == TEXT
    assert proxy.counts == [1, 0]


async def test_one_terminator_is_not_enough_for_half_a_tool_call(chain):
    answer = Answer(tools=(NOTE,))
    proxy = await chain(cut(20, sse("[DONE]").encode(), answer, "tool"), model(answer))
    assert (await ask(proxy, tools=TOOLS["chat"])).tools == [NOTE]
    assert proxy.counts == [1, 1]


SENTENCE = TEXT[: TEXT.index(" Water")]


@pytest.mark.parametrize(("quirk", "text"), [(True, SENTENCE), (False, TEXT)], ids=["set", "unset"])
async def test_one_terminator_can_be_a_usage_chunk_by_a_quirk(chain, quirk, text):
    async def usage(call):
        await call.send(call.format.chunk(None, usage=call.format.usage(Answer())))
        call.end()

    proxy = await chain(cut(len(SENTENCE), usage), model(), providers={"a": {"quirks": {"ends_on_usage": quirk}}})
    assert (await ask(proxy)).text == text


@pytest.mark.parametrize("events", [1000, 12], ids=["whole", "cut"])
async def test_blank_finish_reason_is_null(chain, events):
    async def blank(call):
        call.reply(200, sse(*list(call.format.events(Answer(TEXT)))[:events]).replace("null", '""'))

    proxy = await chain(blank, model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, events == 12]


HEARTBEATS = {
    "comment": lambda chunk: ": OPENROUTER PROCESSING\n\n",
    "empty-delta": lambda chunk: sse(chunk({"content": ""}, id="chatcmpl-keepalive", model="keepalive", created=0)),
}


@pytest.mark.parametrize("at", [0, CUT], ids=["before-output", "in-text"])
@pytest.mark.parametrize("name", HEARTBEATS)
async def test_keepalive_stall_falls_back_and_closes_the_primary(chain, name, at):
    async def beats(call):
        hang = asyncio.create_task(call.hang())
        while not hang.done():
            await call.raw(HEARTBEATS[name](call.format.chunk), 0.03)

    proxy = await chain(cut(at, beats), model(), timeout={"first_token": 0.2, "idle": 0.2}, retry={"max_retries": 1})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1]
    await until(proxy.calls[0][0].writer.is_closing)


@pytest.mark.parametrize(
    "script",
    [Call.hang, cut(how="stall"), cut(10, "stall", Answer(TEXT, "The user asks about tides."), "reasoning")],
    ids=["no-headers", "in-text", "in-reasoning"],
)
async def test_keepalive_stall_in_silence_is_not_retried(chain, script):
    proxy = await chain(script, model(), timeout=SHORT, retry={"max_retries": 1})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1]
    assert proxy.calls[1][0].at - proxy.calls[0][0].at > 0.2
    await until(proxy.calls[0][0].hung_up.is_set)


@pytest.mark.parametrize(
    "answer",
    [Answer(TEXT[:80]), Answer("Yes.", TEXT[:80]), Answer(tools=(Tool.of("save", path="a", text=TEXT[:60]),))],
    ids=["text", "reasoning", "tool-arguments"],
)
async def test_slow_but_alive_has_no_total_limit(chain, answer):
    proxy = await chain(model(answer, pause=0.05), model(), timeout={"first_token": 0.5, "idle": 0.5, "response": 0.2})
    result = await ask(proxy, tools=TOOLS["chat"])
    assert (result.text, result.tools) == (answer.text, list(answer.tools))
    assert proxy.counts == [1, 0]


async def test_slow_but_alive_heartbeats_stretch_the_limit(chain):
    async def thinks(call):
        call.open()
        for _ in range(6):
            await call.raw(": thinking\n\n", 0.1)
        await call.send(*call.format.events(Answer(TEXT)))

    proxy = await chain(thinks, model(), timeout={"first_token": 0.5})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 0]


async def late(call):
    await asyncio.sleep(0.4)
    await call.answer(TEXT)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
async def test_slow_but_alive_last_candidate_is_given_longer(chain, stream):
    proxy = await chain(status(503), late, timeout={"first_token": 0.2, "idle": 0.2, "response": 0.2})
    assert (await ask(proxy, stream=stream)).text == TEXT


async def test_slow_but_alive_limits_are_per_model(chain):
    patient = {"a": {"models": {"x": {"fallback": ["b/y"], "timeout": {"first_token": 10}}}}}
    proxy = await chain(late, model(), timeout={"first_token": 0.1}, providers=patient)
    await ask(proxy)
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
async def test_a_silent_last_candidate_ends_in_a_504(chain, stream):
    proxy = await chain(Call.hang, timeout={"first_token": 0.1, "response": 0.1, "last_resort": 0.3})
    assert (await ask_in_vain(proxy, stream=stream)).status == 504


@pytest.mark.parametrize(
    "line",
    [b'{"choices":[{"delta":{"content":" on the', b"[1, 2]", b'{"choices":[{"delta":{"content":" on \xff\xfe"}}]}'],
    ids=["broken-json", "no-object", "bad-utf-8"],
)
async def test_malformed_event_is_spliced_from_the_last_good_one(chain, line):
    async def garbles(call):
        rest = sse(call.format.chunk({"content": TEXT[CUT + 7 :]}), call.format.chunk({}, "stop"), "[DONE]")
        await call.raw(b"data: " + line + b"\n\n" + rest.encode())
        call.end()

    proxy = await chain(cut(how=garbles), model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1]


async def test_a_cut_is_retried_on_the_same_target(chain):
    proxy = await chain(in_turn(cut(), model()), model(), retry={"max_retries": 1})
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [2, 0]


@pytest.mark.parametrize(("at", "calls"), [(30, [1, 1]), (999, [1, 0])])
async def test_an_end_marker_alone_does_not_finish_half_a_json_document(chain, at, calls):
    text = '{"harbour": "Whitby", "highs": ["04:12", "16:40"], "kind": "spring tide"}'
    proxy = await chain(cut(at, sse("[DONE]").encode(), text), model(text))
    assert (await ask(proxy, response_format={"type": "json_object"})).text == text
    assert proxy.counts == calls


async def test_named_heartbeats_and_a_padded_end_marker_are_no_failure(chain):
    proxy = await chain(cut(999, b"event: ping\ndata: 12:00:01\n\ndata:  \n\ndata: [DONE] \n\n"), model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize(("limit", "finish"), [(80, "length"), (81, "stop")])
async def test_a_server_that_hides_its_token_limit_is_corrected(chain, limit, finish):
    proxy = await chain(model(Answer(TEXT, usage=(12, 80))), apis="responses", providers={"a": {"preset": "llama.cpp"}})
    assert (await ask(proxy, max_tokens=limit)).finish == finish
