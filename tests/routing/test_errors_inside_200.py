"""Failures that arrive under HTTP 200, and healthy replies that look like them."""

import json

import pytest

from testkit.answer import PROMPT, QUOTE, TEXT, Answer, Tool
from testkit.formats import error, sse
from testkit.scripts import cut, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain

NOTE = Tool.of("save", path="tides.md", text="Two a day.")
FULL = Answer(TEXT, "The user asks about tides.", tools=(NOTE,))
both_modes = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])

ERROR_BODIES = {
    "integer-code": {"error": {"message": f"Provider failed.{QUOTE}", "code": 502}, "user_id": "u"},
    "null-choices": {"id": None, "choices": None, **error()},
    "doubly-nested": {"error": {"error": {"message": f"No credit.{QUOTE}", "code": 402}, "code": 402}},
    "base-resp": {"choices": None, "base_resp": {"status_code": 1002, "status_msg": f"Rate limit.{QUOTE}"}},
    "no-choice": {"id": "x", "object": "chat.completion", "choices": []},
    "not-an-object": [1, 2],
}


@both_modes
@pytest.mark.parametrize("name", ERROR_BODIES)
async def test_body_error_200_falls_back(chain, name, stream):
    proxy = await chain(status(200, ERROR_BODIES[name]), model())
    assert (await ask(proxy, stream=stream)).text == TEXT
    assert proxy.counts == [1, 1]


async def test_body_error_200_is_classified_by_its_own_code(chain):
    proxy = await chain(status(200, {"error": {"message": f"Bad value.{QUOTE}", "code": 400}}), model())
    assert (await ask_in_vain(proxy, stream=False)).status == 400
    assert proxy.counts == [1, 0]


async def test_body_error_200_with_no_usable_choice_is_a_502(chain):
    proxy = await chain(status(200, ERROR_BODIES["no-choice"]))
    assert (await ask_in_vain(proxy, stream=False)).status == 502


@pytest.mark.parametrize("body", ["\n" * 40, " \n \n.", ""])
async def test_whitespace_200_is_retried_and_then_falls_back(chain, body):
    proxy = await chain(status(200, body), model(), retry={"max_retries": 1})
    assert (await ask(proxy, stream=False)).text == TEXT
    assert proxy.counts == [2, 1]


async def test_whitespace_200_without_end_falls_back_at_the_deadline(chain):
    async def pads(call):
        call.open({"content-type": "application/json"})
        while True:
            await call.raw("\n", 0.05)

    proxy = await chain(pads, model(), timeout={"response": 0.3}, retry={"max_retries": 1})
    assert (await ask(proxy, stream=False)).text == TEXT
    assert proxy.counts == [1, 1]


@both_modes
async def test_whitespace_200_before_json_is_a_success(chain, stream):
    async def pads(call):
        call.open({"content-type": "application/json"})
        await call.raw("\n\n", 0.02)
        await call.raw("\n" + json.dumps(call.format.whole(Answer(TEXT))))
        call.end()

    proxy = await chain(pads, model())
    assert (await ask(proxy, stream=stream)).text == TEXT
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("code", ["server_is_overloaded", "insufficient_quota", None])
async def test_preamble_then_error_is_invisible(chain, code):
    async def fails(call):
        await call.send(call.format.chunk(None))
        await (call.send(error("No.", code, "service_unavailable_error")) if code else call.hang())

    proxy = await chain(cut(0, fails), model(), timeout={"first_token": 0.3})
    result = await ask(proxy)
    assert result.text == TEXT
    assert result.body == proxy.calls[1][0].sent


async def test_preamble_then_error_keeps_a_real_status(chain):
    proxy = await chain(cut(0, sse(error("Slow down.", "rate_limit_exceeded")).encode()))
    assert (await ask_in_vain(proxy)).status == 429


def _openrouter(chunk):
    failure = {"code": 502, "message": f"Provider left.{QUOTE}", "metadata": {"error_type": "provider_unavailable"}}
    return sse(chunk({"content": ""}, "error", error=failure))


INBAND = {
    "openai": lambda chunk: sse(error()),
    "then-done": lambda chunk: sse(error(), "[DONE]"),
    "openrouter": _openrouter,
    "sse-field": lambda chunk: f'error: {{"code":500,"message":"Decode failed.{QUOTE}"}}\n\n' + sse("[DONE]"),
    "named-event": lambda chunk: f'event: error\ndata: {{"message":"Gone.{QUOTE}"}}\n\n' + sse("[DONE]"),
    "groq": lambda chunk: sse(chunk({}, x_groq={"error": "over_capacity"}), "[DONE]"),
    "bare-string": lambda chunk: sse({"error": f"Over capacity.{QUOTE}"}, "[DONE]"),
    "unframed-json": lambda chunk: json.dumps(error(code=503), indent=2) + "\n",
}


@pytest.mark.parametrize("name", INBAND)
async def test_inband_error_dialects_are_spliced(chain, name):
    async def fails(call):
        await call.raw(INBAND[name](call.format.chunk))
        call.end()

    proxy = await chain(cut(how=fails), model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 1]


async def test_inband_error_of_null_is_no_error(chain):
    async def healthy(call):
        call.open()
        *chunks, done = call.format.events(Answer(TEXT))
        await call.send(*({**chunk, "error": None} for chunk in chunks), done)
        call.end()

    proxy = await chain(healthy, model())
    assert (await ask(proxy)).text == TEXT
    assert proxy.counts == [1, 0]


@both_modes
@pytest.mark.parametrize("reason", ["abort", "error", "insufficient_system_resource"])
async def test_failure_finish_reason_falls_back(chain, reason, stream):
    async def aborts(call):
        if stream:
            return await call.answer(Answer(TEXT[:70], finish=reason))
        usage = {"prompt_tokens": None, "completion_tokens": None}
        call.reply(200, {**call.format.whole(Answer(TEXT[:70], finish=reason)), "usage": usage})

    result = await ask(await chain(aborts, model()), stream=stream)
    assert (result.text, result.finish) == (TEXT, "stop")


@both_modes
async def test_failure_finish_reason_does_not_mean_every_unknown_one(chain, stream):
    proxy = await chain(model(Answer(TEXT, finish="eos_token")), model())
    assert (await ask(proxy, stream=stream)).text == TEXT
    assert proxy.counts == [1, 0]


@both_modes
async def test_empty_completion_moves_on_without_a_retry(chain, stream):
    proxy = await chain(model(""), model(), retry={"max_retries": 2})
    assert (await ask(proxy, stream=stream)).text == TEXT
    assert proxy.counts == [1, 1]


@both_modes
@pytest.mark.parametrize("answer", [Answer(finish="length"), Answer(tools=(NOTE,))], ids=["length", "tool-call"])
async def test_legit_empty_passes(chain, answer, stream):
    proxy = await chain(model(answer), model())
    result = await ask(proxy, stream=stream, tools=TOOLS["chat"])
    assert (result.text, result.tools, result.finish) == ("", list(answer.tools), answer.reason)
    assert proxy.counts == [1, 0]


@both_modes
async def test_legit_empty_refusal_passes(chain, stream):
    async def refuses(call):
        if not stream:
            body = call.format.whole(Answer())
            body["choices"][0]["message"] |= {"content": None, "refusal": "I can't."}
            return call.reply(200, body)
        await call.begin()
        await call.send(call.format.chunk({"refusal": "I can't."}), call.format.chunk({}, "stop"), "[DONE]")

    proxy = await chain(refuses, model())
    assert (await ask(proxy, stream=stream)).final.choices[0].message.refusal == "I can't."
    assert proxy.counts == [1, 0]


AFTER_TOOL = [
    {"role": "user", "content": PROMPT},
    {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": vars(NOTE)}]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Saved."},
]


@both_modes
@pytest.mark.parametrize(
    ("accept", "reasoning", "turns", "text"),
    [
        ([], "", 3, TEXT),
        ([], "Nothing to add.", 1, TEXT),
        (["after_tool"], "", 3, ""),
        (["after_tool"], "", 1, TEXT),
        (["reasoning_only"], "Nothing to add.", 1, ""),
        (["reasoning_only"], "", 1, TEXT),
        (["always"], "", 1, ""),
    ],
    ids=lambda value: "answer" if value == TEXT else str(value),
)
async def test_legit_empty_is_a_setting(chain, accept, reasoning, turns, text, stream):
    proxy = await chain(model(Answer(reasoning=reasoning)), model(), accept_empty=accept)
    assert (await ask(proxy, stream=stream, messages=AFTER_TOOL[:turns])).text == text
    assert proxy.counts == [1, bool(text)]


@both_modes
async def test_legit_empty_from_every_target_is_the_answer(chain, stream):
    proxy = await chain(model(""), model(""))
    result = await ask(proxy, stream=stream)
    assert (result.text, result.finish) == ("", "stop")
    assert proxy.counts == [1, 1]


async def test_wrong_body_mode_json_for_a_stream(chain):
    async def whole(call):
        call.reply(200, call.format.whole(FULL))

    proxy = await chain(whole, model())
    result = await ask(proxy, tools=TOOLS["chat"])
    assert (result.reasoning, result.text, result.tools) == (FULL.reasoning, TEXT, [NOTE])
    assert result.headers["content-type"].startswith("text/event-stream")
    assert proxy.counts == [1, 0]


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json", "text/plain"])
async def test_wrong_body_mode_stream_for_json(chain, kind):
    async def streams(call):
        call.reply(200, sse(*call.format.events(FULL)), {"content-type": kind})

    proxy = await chain(streams, model())
    result = await ask(proxy, stream=False)
    assert (result.reasoning, result.text, result.tools) == (FULL.reasoning, TEXT, [NOTE])
    assert result.headers["content-type"].startswith("application/json")
    assert proxy.counts == [1, 0]
