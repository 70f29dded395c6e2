"""The upstreams that only a case or two need, and what they say."""

import asyncio
import json
from collections.abc import Callable

from bench.faults.upstreams import ANSWER, Call, Upstream, error, model, resume

OK = model()
CUT = ANSWER.index(" on the far side")
WHOLE_BODY = {"stream": False}
DONE = "data: [DONE]\n\n"
ERROR_EVENT = f"data: {json.dumps(error('Overloaded.', 'server_is_overloaded'))}\n\n"
NOTE = {"path": "notes/tides.md", "text": "Two high tides a day."}
OTHER_NOTE = {"path": "notes/moon.md", "text": "The Moon pulls."}
TOOLS = {"tools": [{"type": "function", "function": {"name": "save", "parameters": {"type": "object"}}}]}
JSON_ANSWER = json.dumps(
    {"harbour": "Whitby", "highs": ["04:12", "16:40"], "lows": ["10:26", "22:55"], "kind": "spring tide"}
)
CHINESE = (
    "潮汐是海水在月球和太阳引力作用下产生的周期性涨落。"
    "面向月球的一侧海水隆起，背向月球的一侧也会隆起，所以多数港口每天有两次高潮🌊。"
)
ODD_TEXT = "naïve\u2028line\u0085 潮汐 🌊 data: [DONE] end"
REWRITE = (
    "Ocean tides are caused mainly by lunar gravity. "
    "The Moon raises two bulges of water, and coasts rotate through them daily."
)


async def role_then_error(call: Call) -> None:
    await call.begin()
    await call.raw(ERROR_EVENT)
    call.end()


async def role_then_silence(call: Call) -> None:
    await call.begin()
    await call.hang()


async def heartbeats(call: Call) -> None:
    for _ in range(150):
        await call.raw(": still here\n\n" + call.event({"content": ""}), 0.3)


async def only_heartbeats(call: Call) -> None:
    await call.begin()
    await heartbeats(call)


async def endless_padding(call: Call) -> None:
    call.open("application/json")
    for _ in range(150):
        await call.raw("\n", 0.3)


def verbatim(change: Callable[[str], str], step: int = 1 << 30, text: str = ANSWER) -> Upstream:
    """A healthy stream whose bytes pass through `change` and leave `step` at a time."""

    async def upstream(call: Call) -> None:
        events = [
            call.event({"role": "assistant", "content": text[:9]}),
            call.event({"content": text[9:]}),
            call.event({}, "stop"),
        ]
        data = change("".join(events) + DONE).encode()
        call.open()
        for i in range(0, len(data), step):
            await call.raw(data[i : i + step], 0.001)
        call.end()

    return upstream


async def pauses(call: Call) -> None:
    await call.begin(ANSWER[:5])
    await asyncio.sleep(1.2)
    await call.say(ANSWER[5:])
    await call.finish()


async def slow_model(call: Call) -> None:
    await call.begin()
    await call.say(resume(call, ANSWER, "obeys"), pause=0.05)
    await call.finish()


async def done_then_open(call: Call) -> None:
    await call.begin(ANSWER)
    await call.raw(call.event({}, "stop") + DONE)
    await call.hang()


async def azure_filter_chunks(call: Call) -> None:
    call.open()
    blank = 'data: {"id":"","object":"","created":0,"model":"",'
    await call.raw(blank + '"choices":[],"prompt_filter_results":[]}\n\n')
    await call.raw(call.event({"role": "assistant", "content": ANSWER}) + call.event({}, "stop"))
    await call.raw(blank + '"choices":[{"index":0,"finish_reason":null,"content_filter_results":{}}]}\n\n' + DONE)
    call.end()


async def long_reasoning(call: Call) -> None:
    await call.begin()
    await call.say("hm " * 14, "reasoning_content", 0.5)
    await call.say(ANSWER)
    await call.finish()


async def slow_tool_call(call: Call) -> None:
    await call.begin()
    await call.call_tool("")
    for piece in json.dumps(NOTE).replace('"', '\0"').split("\0"):
        await call.raw(call.event({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}), 0.6)
    await call.finish("tool_calls")


async def tools_without_index(call: Call) -> None:
    await call.begin()
    for number, note in enumerate([NOTE, OTHER_NOTE]):
        tool = {"id": f"call_{number}", "type": "function", "function": {"name": "save", "arguments": json.dumps(note)}}
        await call.raw(call.event({"tool_calls": [tool]}))
    await call.finish("stop")


async def json_for_stream(call: Call) -> None:
    call.reply(200, call.completion(ANSWER))


async def gzipped(call: Call) -> None:
    call.reply(200, call.completion(ANSWER), {"content-encoding": "gzip"})


def ends_with(reason: str) -> Upstream:
    return lambda call: call.finish(reason)


async def bad_line_then_rest(call: Call) -> None:
    await call.raw('data: {"choices":[{"delta":{"content":" on the\n\n')
    await call.say(ANSWER[CUT + len(" on the") :])
    await call.finish()


async def reasons_then_resets(call: Call) -> None:
    await call.say("The user wants to know about tides.", "reasoning_content")
    await call.reset()


async def reasons_speaks_resets(call: Call) -> None:
    await call.begin()
    await call.say("The user wants to know about tides.", "reasoning_content")
    await call.say(ANSWER[:CUT])
    await call.reset()


async def half_a_tool_call(call: Call) -> None:
    await call.call_tool(json.dumps(OTHER_NOTE)[:25])
    await call.reset()


def tool_model(text: str = "") -> Upstream:
    async def upstream(call: Call) -> None:
        await call.begin(text and resume(call, text, "obeys"))
        await call.call_tool(json.dumps(NOTE))
        await call.finish("tool_calls")

    return upstream


async def json_model(call: Call) -> None:
    """A JSON grammar always starts a new document."""
    await call.answer(JSON_ANSWER if call.body.get("response_format") else resume(call, JSON_ANSWER, "obeys"))
