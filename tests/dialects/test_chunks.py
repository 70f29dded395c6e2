"""Healthy streams in odd dialects, framings and encodings. None may cause a fallback."""

import json
import zlib

import pytest

from testkit.answer import CUT, TEXT, Answer, Tool
from testkit.formats import error, sse
from testkit.grammar import events
from testkit.scripts import cut, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain, request

NOTE, OTHER = Tool.of("save", path="tides.md", text="Two a day."), Tool.of("save", path="moon.md", text="It pulls.")
HEAD, TAIL = NOTE.arguments[:15], NOTE.arguments[15:]


def deltas(*changes: dict, finish: str | None = "stop"):
    """A chat stream of exactly these deltas, cut after them if `finish` is None."""

    async def script(call):
        await call.begin()
        await call.send(*map(call.format.chunk, changes))
        if finish:
            await call.send(call.format.chunk({}, finish), "[DONE]")
        call.end()

    return script


def fragment(arguments: str, name: object = ..., **fields: object) -> dict:
    function = {"arguments": arguments} if name is ... else {"name": name, "arguments": arguments}
    return {"tool_calls": [{**fields, "function": function}]}


def opening(arguments: str, id: str = "call_1", **index: int) -> dict:
    return fragment(arguments, "save", id=id, type="function", **index)


INDEXES = {
    "absent": [opening(HEAD), fragment(TAIL), opening(OTHER.arguments, "call_2")],
    "always-zero": [opening(HEAD, index=0), fragment(TAIL, index=0), opening(OTHER.arguments, "call_2", index=0)],
    "rising": [opening(HEAD, index=0), fragment(TAIL, index=1), opening(OTHER.arguments, "call_2", index=2)],
    "from-one": [opening(NOTE.arguments, index=1), opening(OTHER.arguments, "call_2", index=2)],
    "interleaved": [opening(HEAD, index=0), opening(OTHER.arguments, "call_2", index=1), fragment(TAIL, index=0)],
    "empty-ids": [opening(NOTE.arguments, ""), opening(OTHER.arguments, "")],
}
IDENTITIES = {
    "empty-strings": [opening(HEAD, index=0), fragment(TAIL, "", index=0, id="")],
    "nulls": [opening(HEAD, index=0), fragment(TAIL, None, index=0, id=None, type=None)],
    "repeated": [opening(HEAD, index=0), opening(TAIL, index=0)],
    "name-after-id": [fragment("", index=0, id="call_1", type="function"), fragment(NOTE.arguments, "save", index=0)],
    "id-after-name": [fragment(HEAD, "save", index=0, type="function"), fragment(TAIL, index=0, id="call_1")],
}


@pytest.mark.parametrize("api", ["chat", "anthropic", "responses"])
@pytest.mark.parametrize("name", INDEXES)
async def test_tool_index_is_repaired(chain, name, api):
    proxy = await chain(deltas(*INDEXES[name]), model())
    result = await ask(proxy, api, tools=TOOLS[api])
    assert (result.tools, result.finish) == ([NOTE, OTHER], "tool_calls")
    assert proxy.counts == [1, 0]
    if api == "chat":
        assert len({call.id for call in result.final.choices[0].message.tool_calls if call.id}) == 2


async def test_tool_index_repair_leaves_length_alone(chain):
    result = await ask(await chain(deltas(opening(NOTE.arguments), finish="length")), tools=TOOLS["chat"])
    assert result.finish == "length"


@pytest.mark.parametrize("name", IDENTITIES)
async def test_tool_identity_is_sent_once(chain, name):
    result = await ask(await chain(deltas(*IDENTITIES[name], finish="tool_calls")), tools=TOOLS["chat"])
    assert result.tools == [NOTE]
    assert [(call.id, call.type) for call in result.final.choices[0].message.tool_calls] == [("call_1", "function")]


BLANK = {"id": "", "object": "", "created": 0, "model": ""}
AZURE_FIRST = {**BLANK, "choices": [], "prompt_filter_results": [{"prompt_index": 0}]}
AZURE_LATER = {**BLANK, "choices": [{"index": 0, "finish_reason": None, "content_filter_results": {}}]}


async def test_azure_filter_chunks_are_tolerated(chain):
    async def azure(call):
        *chunks, done = call.format.events(Answer(TEXT))
        call.open()
        await call.send(AZURE_FIRST, *chunks[:5], AZURE_LATER, *chunks[5:], AZURE_LATER, done)

    proxy = await chain(azure, model())
    result = await ask(proxy)
    assert (result.text, result.finish) == (TEXT, "stop")
    assert result.final.id.startswith("chatcmpl-")
    assert proxy.counts == [1, 0]


async def test_azure_filter_chunks_are_not_output(chain):
    proxy = await chain(status(200, sse(AZURE_FIRST, AZURE_LATER), {"content-type": "text/event-stream"}))
    assert (await ask_in_vain(proxy)).status == 502


THINKING = {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Private musing."}]}]}


@pytest.mark.parametrize("finish", ["stop", None], ids=["whole", "cut"])
async def test_content_array_counts_only_text_as_text(chain, finish):
    parts = [{"type": "text", "text": TEXT if finish else TEXT[:CUT]}, {"type": "reference", "reference_ids": [1]}]
    proxy = await chain(deltas(THINKING, {"content": parts}, finish=finish), model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, not finish]
    assert not any(b"musing" in call.content for call in proxy.calls[1])


def rewritten(change, step: int, text: str):
    """A healthy stream whose text passes through `change`, and whose bytes leave `step` at a time."""

    async def script(call):
        first = call.format.chunk({"role": "assistant", "content": text[:9]})
        data = change(sse(first, call.format.chunk({"content": text[9:]}, "stop"), "[DONE]")).encode()
        call.open()
        for start in range(0, len(data), step):
            await call.raw(data[start : start + step])
        call.end()

    return script


FRAMINGS = {
    "no-space": lambda text: text.replace("data: ", "data:"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed": lambda text: text.replace("\n\n", "\r\n\n"),
    "multi-line": lambda text: text.replace(', "choices"', ',\ndata: "choices"'),
    "control-blocks": lambda text: "retry: 1000\n\nid: 7\n\n" + text.replace("\n\n", "\n\n: ping\n\nid: 8\n"),
    "bom": lambda text: "\ufeff" + text,
    "no-last-blank-line": lambda text: text.removesuffix("\n\ndata: [DONE]\n\n") + "\n",
}


@pytest.mark.parametrize("step", [1, 10_000], ids=["bytewise", "at-once"])
@pytest.mark.parametrize("name", FRAMINGS)
async def test_sse_framing_is_made_canonical(chain, name, step):
    proxy = await chain(rewritten(FRAMINGS[name], step, "Tides rise and fall."), model())
    assert (await ask(proxy)).text == "Tides rise and fall."
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("api", ["chat", "anthropic"])
async def test_unicode_splitting_keeps_the_text(chain, api):
    text = "naïve\u2028line\u2029\u0085 潮汐 🌊 data: [DONE] end"
    result = await ask(await chain(rewritten(str, 1, text)), api)
    assert result.text == text
    assert len(result.body.decode().splitlines()) == result.body.count(b"\n")


@pytest.mark.parametrize("primary", [model(), cut()], ids=["healthy", "spliced"])
@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
async def test_lone_surrogate_in_a_request(chain, primary, api):
    proxy = await chain(primary, model(), apis=api)
    body = request(stream=True, messages=[{"role": "user", "content": "cut emoji \ud83c"}])
    response = await proxy.http.post("/v1/chat/completions", content=json.dumps(body))
    assert "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in events(response.content)) == TEXT
    assert {call.turns[0][1] for calls in proxy.calls for call in calls} == {"cut emoji \ud83c"}


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic"])
@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
async def test_lone_surrogate_in_an_answer(chain, api, stream):
    proxy = await chain(model("Odd \udcaf byte."), model())
    assert (await ask(proxy, api, stream=stream)).text == "Odd \udcaf byte."
    assert proxy.counts == [1, 0]


async def test_lone_surrogate_left_by_a_cut_stays_out_of_the_continuation(chain):
    text = TEXT[:CUT] + " 🌊" + TEXT[CUT:]
    proxy = await chain(deltas({"content": TEXT[:CUT] + " "}, {"content": "\ud83c"}, finish=None), model(text))
    received = (await ask(proxy)).text
    assert received.encode("utf-16", "surrogatepass") == text.encode("utf-16")
    assert "\ud83c" not in "".join(words for _, words in proxy.calls[1][0].turns)


async def test_huge_payloads_pass_both_ways(chain):
    big = "x" * 3_000_000
    proxy = await chain(deltas({"content": big}), model())
    assert (await ask(proxy, messages=[{"role": "user", "content": big}])).text == big
    assert proxy.calls[0][0].turns == [("user", big)]


async def test_content_encoding_of_a_whole_reply(chain):
    result = await ask(await chain(lambda call: call.answer(TEXT, headers={"content-encoding": "gzip"})), stream=False)
    assert result.text == TEXT
    assert "content-encoding" not in result.headers


async def test_content_encoding_of_a_stream_is_decoded_as_it_comes(chain):
    async def gzipped(call):
        packer = zlib.compressobj(wbits=31)
        call.open({"content-encoding": "gzip"})
        for event in call.format.events(Answer(TEXT)):
            await call.raw(packer.compress(sse(event).encode()) + packer.flush(zlib.Z_SYNC_FLUSH))
        await call.hang()

    result = await ask(await chain(gzipped))
    assert result.text == TEXT
    assert "content-encoding" not in result.headers


async def test_content_encoding_of_an_error_is_classified_and_readable(chain):
    body = error("The maximum context length is 8192.", "context_length_exceeded")
    result = await ask_in_vain(await chain(status(400, body, {"content-encoding": "gzip"}), model()))
    assert result.problem["code"] == "context_length_exceeded"
    assert "8192" in result.problem["message"]


@pytest.mark.parametrize("encoding", ["br", "deflate"])
async def test_content_encoding_that_cannot_be_decoded_falls_back(chain, encoding):
    proxy = await chain(status(200, b"\x8b\x03\xff\xfe not that", {"content-encoding": encoding}), model())
    assert (await ask(proxy, stream=False)).text == TEXT
