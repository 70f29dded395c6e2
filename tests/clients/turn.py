"""A tool-using turn as scripted models play it: a first step that calls tools, and a second that answers.

The models are as strict as the vendors about the history that they are sent.
"""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass

from testkit.answer import APIS, PROMPT, TEXT, Answer, Tool
from testkit.formats import Json
from testkit.scripts import cut, model, status
from testkit.upstream import Call, Script
from tests.support.proxy import Running

INTRO = "The tables for this harbour change from one day to the next, so I will look up the time before I explain it."
THOUGHT = "A question about tides."
FAILURE = PROMPT
"""Every scripted error quotes this, and the clients here ask something else."""
HIGH_TIDE = (Tool.of("high_tide"),)

Play = Callable[[Answer], Script]


def healthy(answer: Answer) -> Script:
    return model(answer)


def down(answer: Answer) -> Script:
    return status(503)


def cut_in_text(answer: Answer) -> Script:
    return cut(answer.text.index(" ", 65), "close", answer)


def cut_in_call(answer: Answer) -> Script:
    return cut(1, "close", answer, "tool")


def cut_in_reasoning(answer: Answer) -> Script:
    return cut(10, "close", answer, "reasoning")


def slow(answer: Answer, seconds: float = 0.8) -> Script:
    """Silent before its first event and again in mid-sentence, where it is then cut."""

    async def pause(call: Call) -> None:
        await asyncio.sleep(seconds)
        call.writer.close()

    async def script(call: Call) -> None:
        await asyncio.sleep(seconds)
        await cut(answer.text.index(" ", 65), pause, answer)(call)

    return script


def broken(answer: Answer) -> Script:
    return cut(answer.text.index(" ", 65), "error", answer)


@dataclass
class Story:
    """What the primary does in each step, and how many calls it and its healthy fallback then get."""

    first: Play
    second: Play
    counts: list[int]


STORIES = {
    "both-steps-spliced": Story(cut_in_text, cut_in_text, [2, 2]),
    "cut-in-call-then-back": Story(cut_in_call, healthy, [2, 1]),
    "healthy-then-spliced": Story(healthy, cut_in_text, [2, 1]),
    "down-then-back": Story(down, healthy, [2, 1]),
    "cut-in-reasoning-then-back": Story(cut_in_reasoning, healthy, [2, 1]),
    "kept-alive-then-back": Story(slow, healthy, [2, 1]),
}
SPLICED = STORIES["both-steps-spliced"]


def routes(own: str) -> list[tuple[str, list[str]]]:
    """Stories, with the APIs of primary and fallback, for a client that speaks `own`."""
    one, other = (api for api in APIS if api != own)
    return [
        *(("both-steps-spliced", [own, api]) for api in APIS),
        ("both-steps-spliced", [one, other]),
        ("cut-in-call-then-back", [own, one]),
        ("cut-in-call-then-back", [other, own]),
        ("healthy-then-spliced", [own, own]),
        ("healthy-then-spliced", [own, other]),
        ("down-then-back", [own, own]),
        ("cut-in-reasoning-then-back", [own, own]),
        ("kept-alive-then-back", [own, own]),
    ]


class Actor:
    """One provider's model. It keeps what it has sent, as a provider that stores its responses does."""

    def __init__(self, name: str, tools: tuple[Tool, ...], first: Play = healthy, second: Play = healthy) -> None:
        self.seal, self.tools, self.plays = f"sealed+by+{name}", tools, (first, second)
        self.calls: list[Call] = []

    async def __call__(self, call: Call) -> None:
        self.calls.append(call)
        try:
            parts = self.history(call)
            self.check(call, parts)
        except AssertionError as error:
            call.reply(400, {"error": {"message": f"The script refuses this request: {error}"}})
            raise
        step = any(kind == "result" for kind, _ in parts)
        answer = Answer(TEXT if step else INTRO, THOUGHT, self.seal, () if step else self.tools)
        await self.plays[step](answer)(call)

    def history(self, call: Call) -> list[tuple[str, object]]:
        """The request's assistant `text`, tool `call` and `result` ids, tool `output` and `seal`s, in order."""
        if call.api == "responses":
            return [part for item in call.body["input"] for part in _of_item(self._resolve(item))]
        read = _of_chat if call.api == "chat" else _of_anthropic
        return [part for message in call.body["messages"] for part in read(message)]

    def check(self, call: Call, parts: list[tuple[str, object]]) -> None:
        calls, results, seals = ([value for kind, value in parts if kind == k] for k in ("call", "result", "seal"))
        assert sorted(calls) == sorted(results), "each call needs one result"
        assert set(seals) <= {self.seal}, "the reasoning is not this provider's"
        if call.api != "responses":
            offered = {tool.get("function", tool)["name"] for tool in call.body["tools"]}
            assert {tool.name for tool in self.tools} <= offered, "a tool is not on offer"

    def recalled(self, kind: str, call: Call | None = None) -> str:
        """One kind of part of a request's history, by default the last's."""
        return "".join(str(value) for found, value in self.history(call or self.calls[-1]) if found == kind)

    def _resolve(self, item: Json) -> Json:
        assert "_sw_" not in (item.get("id") or ""), "an id of the proxy's making"
        if item.get("type") != "item_reference":
            return item
        lines = (line for call in self.calls for line in call.sent.splitlines() if b'"response.completed",' in line)
        stored = {kept["id"]: kept for line in lines for kept in json.loads(line[5:])["response"]["output"]}
        assert item["id"] in stored, "a reference to an item that is not stored here"
        return stored[item["id"]]


def _text(content: str | list[Json] | None) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())


def _of_item(item: Json):
    kind = item.get("type", "")
    if item.get("role") == "assistant":
        yield "text", _text(item["content"])
    elif kind == "reasoning":
        yield "seal", item.get("encrypted_content")
    elif kind.endswith("_call"):
        yield "call", item["call_id"]
    elif kind.endswith("_call_output"):
        yield from (("result", item["call_id"]), ("output", _text(item["output"])))


def _of_chat(message: Json):
    if message["role"] == "assistant":
        yield "text", _text(message.get("content"))
        yield from (("call", call["id"]) for call in message.get("tool_calls") or ())
    elif message["role"] == "tool":
        yield from (("result", message["tool_call_id"]), ("output", _text(message["content"])))


def _of_anthropic(message: Json):
    if message["role"] == "assistant":
        yield "text", _text(message["content"])
    for block in () if isinstance(message["content"], str) else message["content"]:
        assert block.get("text") != "", "an empty text block"
        if block["type"] == "thinking":
            yield "seal", block.get("signature")
        elif block["type"] == "tool_use":
            yield "call", block["id"]
        elif block["type"] == "tool_result":
            yield from (("result", block["tool_use_id"]), ("output", _text(block["content"])))


async def stage(chain, story: Story, apis: list[str], tools: tuple[Tool, ...] = HIGH_TIDE, **config) -> Running:
    """A proxy whose primary plays `story`, with a healthy fallback."""
    actors = Actor("a", tools, story.first, story.second), Actor("b", tools)
    return await chain(*actors, apis=apis, **{"alias": {"default": "a/x"}, "keepalive": 0.3, **config})


async def stage_failure(chain, api: str) -> Running:
    """A proxy whose primary fails in mid-sentence, and whose fallback is down."""
    primary = Actor("a", (), broken)
    return await chain(primary, status(503), apis=api, alias={"default": "a/x"})


def assert_played(proxy: Running, story: Story, *outputs: str) -> None:
    """The client needed no retry, and each model in the second step was sent the whole first, and the tools' output."""
    assert proxy.counts == story.counts
    for upstream in proxy.upstreams[: 1 if story.second is healthy else 2]:
        said = upstream.script.recalled("text")
        assert said.startswith(INTRO) and TEXT.startswith(said.removeprefix(INTRO))
        for output in outputs:
            assert upstream.script.recalled("output").count(output) == 1
