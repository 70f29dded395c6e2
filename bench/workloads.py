"""Requests in each API, with the answer that each must get."""

import json
from dataclasses import dataclass

from bench.gateways import Gateway, Json
from bench.upstream import PATHS, Order

SIZES = {"1 KB": 1_000, "400 KB": 400_000, "10 MB": 10_000_000}
WHOLE, BURST, PACED = Order(40, stream=False), Order(20), Order(100, pace_ms=20)
BIG_CALL = Order(11_000, as_call=True)
"""A tool call with 64 KB of arguments, a word in each chunk."""

_LINE = 'def area(r):\n    return "π" * r ** 2  # a line of source, as a coding agent sends it\n'
_SCHEMA = {"type": "object", "properties": {f"arg{i}": {"type": "string"} for i in range(8)}}
_SYSTEM = "You are a coding agent."


@dataclass
class Request:
    url: str
    headers: dict[str, str]
    body: bytes
    api: str
    text: str
    """The right answer."""
    paced: bool = False
    """The answer is written slowly, so it must not arrive in one piece."""
    attempts: int | None = None
    """How many upstream calls Spliceway must say that it took."""


def request(gateway: Gateway, chain: str, api: str, fields: Json, text: str) -> Request:
    headers = {"content-type": "application/json", "Authorization": "Bearer unused", **gateway.headers(chain)}
    body = json.dumps({"model": gateway.model(chain), **fields}).encode()
    return Request(gateway.origin + PATHS[api], headers, body, api, text)


def ordered(
    gateway: Gateway, chain: str, order: Order, size: int = 0, apis: tuple[str, str] = ("chat", "chat")
) -> Request:
    """A request for `bench.upstream`. `apis` are the client's, and that of the upstream which must answer."""
    fields = conversation(apis[0], order.prompt, size) | ({"stream": True} if order.stream else {})
    made = request(gateway, chain, apis[0], fields, order.text(apis[1]))
    made.paced = order.pace_ms > 0
    return made


def long_chat(gateway: Gateway, chain: str, api: str = "chat") -> Request:
    """About 400 KB in 201 plain turns, with 30 tools. `api` is the upstream's."""
    messages = [{"role": ("user", "assistant")[i % 2], "content": f"{i} {_LINE * 22}"} for i in range(201)]
    messages[-1]["content"] += BURST.prompt
    fields = {"messages": messages, "tools": _tools("chat", 30), "stream": True}
    return request(gateway, chain, "chat", fields, BURST.text(api))


def embeddings(gateway: Gateway, chain: str) -> Request:
    inputs = [f"Passage {i} of a document. {WHOLE.prompt}" for i in range(100)]
    made = request(gateway, chain, "chat", {"input": inputs, "encoding_format": "float"}, "vectors")
    made.url = f"{gateway.origin}/v1/embeddings"
    return made


def conversation(api: str, prompt: str, size: int = 0) -> Json:
    """`prompt` alone, or after an agent's history of reasoning, tool calls and results, in about `size` bytes."""
    name = "input" if api == "responses" else "messages"
    fields: Json = {"max_tokens": 32_000} if api == "anthropic" else {}
    history: list[Json] = []
    if size:
        fields["tools"] = _tools(api, max(1, min(30, size // 10_000)))
        history = [{"role": "user", "content": "Fix the area function."}]
        if api == "chat":
            history.insert(0, {"role": "system", "content": _SYSTEM})
        else:
            fields["system" if api == "anthropic" else "instructions"] = _SYSTEM
        output = _LINE * min(22, size // 2_000) or "No such file."
        steps = (size - len(json.dumps(fields))) // len(json.dumps(_step(api, 0, output)))
        history += [turn for n in range(max(1, steps)) for turn in _step(api, n, output)]
        history.append({"role": "assistant", "content": "Done."})
    return fields | {name: [*history, {"role": "user", "content": prompt}]}


def _tools(api: str, count: int) -> list[Json]:
    names = [f"tool{i}" for i in range(count)]
    if api == "chat":
        return [{"type": "function", "function": {"name": name, "parameters": _SCHEMA}} for name in names]
    if api == "responses":
        return [{"type": "function", "name": name, "parameters": _SCHEMA} for name in names]
    return [{"name": name, "input_schema": _SCHEMA} for name in names]


def _step(api: str, n: int, output: str) -> list[Json]:
    """The model thinks, speaks and calls a tool, and gets its result."""
    id, thought, seal, said = f"call_{n:024}", "The fault may be here.", "c2VhbGVk" * 4, "I will read it."
    arguments = {"arg0": f"src/shape_{n}.py"}
    function = {"name": "tool0", "arguments": json.dumps(arguments)}
    if api == "chat":
        calls = [{"id": id, "type": "function", "function": function}]
        return [
            {"role": "assistant", "content": said, "reasoning_content": thought, "tool_calls": calls},
            {"role": "tool", "tool_call_id": id, "content": output},
        ]
    if api == "responses":
        return [
            {"type": "reasoning", "summary": [{"type": "summary_text", "text": thought}], "encrypted_content": seal},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": said}]},
            {"type": "function_call", "call_id": id, **function},
            {"type": "function_call_output", "call_id": id, "output": output},
        ]
    blocks = [
        {"type": "thinking", "thinking": thought, "signature": seal},
        {"type": "text", "text": said},
        {"type": "tool_use", "id": id, "name": "tool0", "input": arguments},
    ]
    return [
        {"role": "assistant", "content": blocks},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]},
    ]
