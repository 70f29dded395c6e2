"""One request through an official SDK, with the result in no API's terms."""

import json
from dataclasses import dataclass, field
from typing import Any

import httpx2

from testkit import grammar
from testkit.answer import PROMPT, Tool
from testkit.formats import STOP_REASONS, Json
from tests.support.proxy import Running, Tap

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
_PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}, "text": {"type": "string"}}}
TOOLS = {
    "chat": [{"type": "function", "function": {"name": "save", "parameters": _PARAMETERS}}],
    "responses": [{"type": "function", "name": "save", "parameters": _PARAMETERS, "strict": False}],
    "anthropic": [{"name": "save", "input_schema": _PARAMETERS}],
}
"""A tool `save(path, text)`, as each API offers it."""


@dataclass
class Result:
    """What the SDK made of a reply. After an error, only `error` and what was on the wire are set."""

    tap: Tap = field(repr=False)
    error: Exception | None = None
    final: Any = field(default=None, repr=False)
    """The SDK's own object."""
    text: str = ""
    reasoning: str = ""
    tools: list[Tool] = field(default_factory=list)
    finish: str = ""
    """In chat's words."""
    usage: tuple[int, int] | None = None

    @property
    def status(self) -> int:
        return self.tap.response.status_code

    @property
    def headers(self) -> httpx2.Headers:
        return self.tap.response.headers

    @property
    def body(self) -> bytes:
        return bytes(self.tap.body)

    @property
    def events(self) -> list[Json]:
        """The data of each event but `[DONE]`."""
        return grammar.events(self.body)

    @property
    def problem(self) -> Json:
        """The `error` object of an error reply, or of a stream's last event."""
        return (self.events[-1] if self.status == 200 else json.loads(self.body))["error"]


def request(api: str = "chat", **fields: Any) -> Json:
    """The smallest request for `a/x` in an API, with `fields` on top."""
    messages = [{"role": "user", "content": PROMPT}]
    own = {"chat": {"messages": messages}, "responses": {"input": messages}}.get(api)
    return {"model": "a/x", **(own or {"messages": messages, "max_tokens": 4000}), **fields}


async def ask(proxy: Running, api: str = "chat", *, stream: bool = True, **fields: Any) -> Result:
    """Ask for an answer, through the SDK's strict `.stream()` helper unless `stream` is False.

    `fields` are arguments for the SDK. An error that it raises fails the test, and so does a stream that breaks its
    API's grammar. Make one such call at a time on a proxy.
    """
    result = await attempt(proxy, api, stream=stream, **fields)
    if result.error:
        raise result.error
    return result


async def ask_in_vain(proxy: Running, api: str = "chat", *, stream: bool = True, **fields: Any) -> Result:
    """Like `ask`, but the SDK must raise an API error."""
    result = await attempt(proxy, api, stream=stream, **fields)
    assert result.error, f"the SDK saw a success: {result}"
    return result


async def attempt(proxy: Running, api: str = "chat", *, stream: bool = True, **fields: Any) -> Result:
    """Like `ask`, but an API error that the SDK raises is returned in the result."""
    call, read = _SDKS[api]
    before = len(proxy.taps)
    try:
        final = await call(proxy, request(api, **fields), stream)
    except Exception as error:
        lineage = {kind.__name__ for kind in type(error).__mro__}
        if "APIError" not in lineage or "APIConnectionError" in lineage or len(proxy.taps) == before:
            raise
        result = Result(proxy.taps[-1], error)
    else:
        result = Result(proxy.taps[-1], final=final)
        read(final, result)
    if stream and result.status == 200:
        grammar.check(api, result.body, failed=bool(result.error), upstream=not (proxy.server or proxy.process))
    return result


async def _call_chat(proxy: Running, fields: Json, stream: bool) -> Any:
    if not stream:
        return await proxy.openai.chat.completions.create(**fields)
    async with proxy.openai.chat.completions.stream(**fields) as events:
        await events.until_done()
        # The parsed completion is not to be had after `length` or `content_filter`.
        snapshot = events.current_completion_snapshot
        short = snapshot.choices[0].finish_reason in ("length", "content_filter")
        return snapshot if short else await events.get_final_completion()


async def _call_responses(proxy: Running, fields: Json, stream: bool) -> Any:
    if not stream:
        return await proxy.openai.responses.create(**fields)
    async with proxy.openai.responses.stream(**fields) as events:
        last = [event async for event in events][-1]
        return last.response if last.type == "response.incomplete" else await events.get_final_response()


async def _call_anthropic(proxy: Running, fields: Json, stream: bool) -> Any:
    if not stream:
        return await proxy.anthropic.messages.create(**fields)
    async with proxy.anthropic.messages.stream(**fields) as events:
        return await events.get_final_message()


def _tool(name: str, arguments: str) -> Tool:
    return Tool.of(name, **json.loads(arguments))


def _read_chat(final: Any, result: Result) -> None:
    message, result.finish = final.choices[0].message, final.choices[0].finish_reason
    result.text, result.reasoning = message.content or "", getattr(message, "reasoning_content", None) or ""
    result.tools = [_tool(call.function.name, call.function.arguments) for call in message.tool_calls or []]
    result.usage = final.usage and (final.usage.prompt_tokens, final.usage.completion_tokens)


def _read_responses(final: Any, result: Result) -> None:
    thoughts = [item for item in final.output if item.type == "reasoning"]
    result.text = final.output_text
    result.reasoning = "".join(part.text for item in thoughts for part in [*item.summary, *(item.content or [])])
    result.tools = [_tool(item.name, item.arguments) for item in final.output if item.type == "function_call"]
    short = final.incomplete_details and final.incomplete_details.reason.replace("max_output_tokens", "length")
    result.finish = short or ("tool_calls" if result.tools else "stop")
    result.usage = final.usage and (final.usage.input_tokens, final.usage.output_tokens)


def _read_anthropic(final: Any, result: Result) -> None:
    result.text = "".join(block.text for block in final.content if block.type == "text")
    result.reasoning = "".join(block.thinking for block in final.content if block.type == "thinking")
    result.tools = [Tool.of(block.name, **block.input) for block in final.content if block.type == "tool_use"]
    result.finish = {theirs: ours for ours, theirs in STOP_REASONS.items()}.get(final.stop_reason, final.stop_reason)
    result.usage = final.usage.input_tokens, final.usage.output_tokens


_SDKS = {
    "chat": (_call_chat, _read_chat),
    "responses": (_call_responses, _read_responses),
    "anthropic": (_call_anthropic, _read_anthropic),
}
