"""A coding agent's session, in the shape of Claude Code's: each request is the last one and one more step."""

import json
import random
from collections.abc import Iterator

from bench.gateways import Gateway, Json
from bench.upstream import Order
from bench.workloads import Request, request

LAST_BYTES = 420_000
_REPLY = Order(20)
_WORDS = [
    "the",
    "file",
    "is",
    "read",
    "and",
    "each",
    "line",
    "that",
    "holds",
    "a",
    "name",
    "goes",
    "to",
    "`table`,",
    "unless",
    '"path"',
    "is",
    "None",
    "→",
    "skip",
]
_MARK = {"cache_control": {"type": "ephemeral"}}


def session(gateway: Gateway, chain: str, apis: tuple[str, str], seed: int) -> Iterator[Request]:
    """From 50 KB of instructions and tools up to `LAST_BYTES`. `apis` are the client's and the upstream's."""
    rng, chat = random.Random(seed), apis[0] == "chat"
    system, tools = _prose(rng, 2500), [_tool(rng, n, chat=chat) for n in range(20)]
    turns: list[Json] = [{"role": "user", "content": _prose(rng, 300)}]
    fields: Json = {"messages": turns, "tools": tools, "max_tokens": 32_000, "stream": True}
    if chat:
        turns.insert(0, {"role": "system", "content": system})
    else:
        fields |= {"system": [{"type": "text", "text": system, **_MARK}], "thinking": {"type": "adaptive"}}
    while True:
        # The order for the upstream is in the newest result, which is also where the agent puts its cache mark.
        step = _step(rng, chat=chat)
        result = step[-1] if chat else step[-1]["content"][0]
        plain = dict(result)
        result |= {"content": f"{result['content']} {_REPLY.prompt}", **({} if chat else _MARK)}
        turns += step
        made = request(gateway, chain, apis[0], fields, _REPLY.text(apis[1]))
        if len(made.body) > LAST_BYTES:
            return
        yield made
        result.clear()
        result |= plain


def _prose(rng: random.Random, words: int) -> str:
    return "\n".join(" ".join(rng.choices(_WORDS, k=10)) for _ in range(words // 10))


def _tool(rng: random.Random, n: int, *, chat: bool) -> Json:
    properties = {f"arg{i}": {"type": "string", "description": _prose(rng, 20)} for i in range(4)}
    schema = {"type": "object", "properties": properties, "required": ["arg0"], "additionalProperties": False}
    about = {"name": f"tool{n}", "description": _prose(rng, 200)}
    return (
        {"type": "function", "function": about | {"parameters": schema}} if chat else about | {"input_schema": schema}
    )


def _step(rng: random.Random, *, chat: bool) -> list[Json]:
    """The model thinks, speaks and calls a tool, and gets its result."""
    id, said, arguments = f"toolu_{rng.randbytes(12).hex()}", _prose(rng, 20), {"arg0": _prose(rng, 10)}
    output = _prose(rng, rng.choice([20, 100, 500, 1500]))
    if chat:
        call = {"id": id, "type": "function", "function": {"name": "tool0", "arguments": json.dumps(arguments)}}
        return [
            {"role": "assistant", "content": said, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": output},
        ]
    blocks = [
        {"type": "thinking", "thinking": _prose(rng, 40), "signature": rng.randbytes(200).hex()},
        {"type": "text", "text": said},
        {"type": "tool_use", "id": id, "name": "tool0", "input": arguments},
    ]
    return [
        {"role": "assistant", "content": blocks},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": output}]},
    ]
