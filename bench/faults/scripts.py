"""The upstreams that only a case or two need, and what they say."""

import asyncio
import json
from collections.abc import Callable

from bench.faults.models import ANSWER, PAUSE, call_tool, error, event, finish, model, reset, say
from testkit.answer import Answer
from testkit.scripts import rest
from testkit.upstream import Call, Script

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
        await call.raw(": still here\n\n" + event(call, {"content": ""}), 0.3)


async def only_heartbeats(call: Call) -> None:
    await call.begin()
    await heartbeats(call)


async def endless_padding(call: Call) -> None:
    call.open({"content-type": "application/json"})
    for _ in range(150):
        await call.raw("\n", 0.3)


def verbatim(change: Callable[[str], str], step: int = 1 << 30, text: str = ANSWER) -> Script:
    """A healthy stream whose bytes pass through `change` and leave `step` at a time."""

    async def upstream(call: Call) -> None:
        events = [
            event(call, {"role": "assistant", "content": text[:9]}),
            event(call, {"content": text[9:]}),
            event(call, {}, "stop"),
        ]
        data = change("".join(events) + DONE).encode()
        call.open()
        for i in range(0, len(data), step):
            await call.raw(data[i : i + step], 0.001)
        call.end()

    return upstream


async def pauses(call: Call) -> None:
    await call.begin(ANSWER[:5], PAUSE)
    await asyncio.sleep(1.2)
    await say(call, ANSWER[5:])
    await finish(call)


async def slow_model(call: Call) -> None:
    await call.begin()
    await say(call, rest(call, ANSWER), pause=0.05)
    await finish(call)


async def done_then_open(call: Call) -> None:
    await call.begin(ANSWER, PAUSE)
    await call.raw(event(call, {}, "stop") + DONE)
    await call.hang()


async def azure_filter_chunks(call: Call) -> None:
    call.open()
    blank = 'data: {"id":"","object":"","created":0,"model":"",'
    await call.raw(blank + '"choices":[],"prompt_filter_results":[]}\n\n')
    await call.raw(event(call, {"role": "assistant", "content": ANSWER}) + event(call, {}, "stop"))
    await call.raw(blank + '"choices":[{"index":0,"finish_reason":null,"content_filter_results":{}}]}\n\n' + DONE)
    call.end()


async def long_reasoning(call: Call) -> None:
    await call.begin()
    await say(call, "hm " * 14, "reasoning_content", 0.5)
    await say(call, ANSWER)
    await finish(call)


async def slow_tool_call(call: Call) -> None:
    await call.begin()
    await call_tool(call, "")
    for piece in json.dumps(NOTE).replace('"', '\0"').split("\0"):
        await call.raw(event(call, {"tool_calls": [{"index": 0, "function": {"arguments": piece}}]}), 0.6)
    await finish(call, "tool_calls")


async def tools_without_index(call: Call) -> None:
    await call.begin()
    for number, note in enumerate([NOTE, OTHER_NOTE]):
        tool = {"id": f"call_{number}", "type": "function", "function": {"name": "save", "arguments": json.dumps(note)}}
        await call.raw(event(call, {"tool_calls": [tool]}))
    await finish(call, "stop")


async def json_for_stream(call: Call) -> None:
    call.reply(200, call.format.whole(Answer(ANSWER)))


async def gzipped(call: Call) -> None:
    call.reply(200, call.format.whole(Answer(ANSWER)), {"content-encoding": "gzip"})


def ends_with(reason: str) -> Script:
    return lambda call: finish(call, reason)


async def bad_line_then_rest(call: Call) -> None:
    await call.raw('data: {"choices":[{"delta":{"content":" on the\n\n')
    await say(call, ANSWER[CUT + len(" on the") :])
    await finish(call)


async def reasons_then_resets(call: Call) -> None:
    await say(call, "The user wants to know about tides.", "reasoning_content")
    await reset(call)


async def reasons_speaks_resets(call: Call) -> None:
    await call.begin()
    await say(call, "The user wants to know about tides.", "reasoning_content")
    await say(call, ANSWER[:CUT])
    await reset(call)


async def half_a_tool_call(call: Call) -> None:
    await call_tool(call, json.dumps(OTHER_NOTE)[:25])
    await reset(call)


def tool_model(text: str = "") -> Script:
    async def upstream(call: Call) -> None:
        await call.begin(text and rest(call, text), PAUSE)
        await call_tool(call, json.dumps(NOTE))
        await finish(call, "tool_calls")

    return upstream


async def json_model(call: Call) -> None:
    """A JSON grammar always starts a new document."""
    await call.answer(JSON_ANSWER if call.body.get("response_format") else rest(call, JSON_ANSWER))
