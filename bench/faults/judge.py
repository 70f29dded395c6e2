"""Run one case through the official OpenAI SDK, and give a verdict with its reason."""

import asyncio
import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import openai

from bench.faults.models import ANSWER
from bench.gateways import UPSTREAM_KEY, Gateway, Json
from testkit.upstream import Call, Script

VERDICTS = {
    "pass": "Pass",
    "conduct": "Right result, wrong conduct",
    "error": "Honest error",
    "wrong": "Wrong answer as a success",
}


@dataclass
class Result:
    calls: list[list[Call]]
    text: str = ""
    tools: dict[int, list[str]] = field(default_factory=dict)
    ids: set[str] = field(default_factory=set)
    finishes: list[str] = field(default_factory=list)
    arrivals: list[float] = field(default_factory=list)
    roles: int = 0
    usages: int = 0
    model: str = ""
    error: Exception | None = None
    seconds: float = 0.0

    @property
    def counts(self) -> list[int]:
        return [len(calls) for calls in self.calls]


Conduct = dict[str, Callable[[Result], bool]]
"""What else must hold, by name."""


@dataclass
class Case:
    """`upstreams` is the chain; None stands for a port where nothing listens."""

    name: str
    upstreams: list[Script | None]
    text: str = ANSWER
    tools: list[Json] = field(default_factory=list)
    fails: bool = False
    request: Json = field(default_factory=dict)
    conduct: Conduct = field(default_factory=dict)
    sdk_retries: int = 0
    leave_after: float | None = None


async def ask(client: openai.AsyncOpenAI, request: Json, result: Result) -> None:
    body = json.dumps(request).encode()
    reply: Any = await client.post(
        "/chat/completions",
        content=body,
        cast_to=object,
        stream=request["stream"],
        stream_cls=openai.AsyncStream[object],
        options={"headers": {"content-type": "application/json"}},
    )
    if not request["stream"]:
        result.text, result.model = reply["choices"][0]["message"]["content"] or "", reply["model"]
        result.finishes.append(reply["choices"][0]["finish_reason"])
        return
    async with reply:
        async for chunk in reply:
            result.ids |= {chunk.get("id")} - {"", None}
            result.model = chunk.get("model") or result.model
            result.usages += bool(chunk.get("usage"))
            for choice in chunk.get("choices") or []:
                delta = choice.get("delta") or {}
                result.text += delta.get("content") or ""
                result.arrivals += [time.monotonic()] * bool(delta.get("content"))
                result.roles += bool(delta.get("role"))
                result.finishes += filter(None, [choice.get("finish_reason")])
                for call in delta.get("tool_calls") or []:
                    result.tools.setdefault(call["index"], []).append(call.get("function", {}).get("arguments") or "")


def arguments(result: Result) -> list[object]:
    try:
        return [json.loads("".join(parts)) for parts in result.tools.values()]
    except ValueError:
        return ["".join(parts) for parts in result.tools.values()]


def judge(case: Case, result: Result) -> tuple[str, str]:
    if UPSTREAM_KEY in f"{result.error}{getattr(result.error, 'body', '')}":
        return "wrong", "the upstream key reached the client"
    if case.leave_after is None:
        if result.error and not (case.fails and isinstance(result.error, openai.APIError)):
            return "error", repr(result.error)[:160]
        if not result.error and (case.fails or result.text != case.text or arguments(result) != case.tools):
            return "wrong", f"{result.text[-220:]!r} {arguments(result)}"
    checks = dict(case.conduct)
    if not result.error:
        checks["one id, role and finish"] = lambda r: len(r.ids) <= 1 and r.roles <= 1 and len(r.finishes) == 1
    broken = [name for name, holds in checks.items() if not holds(result)]
    return ("conduct", f"{broken}; calls {result.counts}, {result.seconds:.1f} s") if broken else ("pass", "")


async def run_case(case: Case, key: str, gateway: Gateway, calls: list[list[Call]], patience: float) -> tuple[str, str]:
    result = Result(calls)
    request = {
        "model": gateway.model(key),
        "stream": True,
        "messages": [{"role": "user", "content": "Go ahead."}],
        **case.request,
    }
    async with openai.AsyncOpenAI(
        base_url=f"{gateway.origin}/v1",
        api_key="unused",
        max_retries=case.sdk_retries,
        default_headers=gateway.headers(key),
        http_client=openai.DefaultAsyncHttpxClient(trust_env=False),
    ) as client:
        began = time.monotonic()
        try:
            await asyncio.wait_for(ask(client, request, result), case.leave_after or patience)
        except Exception as error:
            result.error = error
        result.seconds = time.monotonic() - began
    if case.leave_after:
        await asyncio.sleep(0.5)
        if not all(call.hung_up.is_set() for call in result.calls[0]):
            return "conduct", "the upstream call outlived the client"
        await asyncio.sleep(3)
    return judge(case, result)
