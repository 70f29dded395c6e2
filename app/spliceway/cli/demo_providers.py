"""Scripted chat-completions providers. No model runs: each recites one fixed answer, and fails on cue."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from time import monotonic, time

import httpx2 as httpx

from spliceway import wire
from spliceway.dialects import sse

ANSWER = (
    "To splice two ropes, unlay the strands at each end and marry them, so that every strand lies between two "
    "from the other rope. Tuck each one over and under its neighbours, against the lay, at least three times. "
    "Then roll the join underfoot. A knot can halve a rope's strength, but a good splice keeps nearly all of it, "
    "and you have to look closely to see where one rope ends and the next begins."
)
HALFWAY = ANSWER.index("bours")
PIECE = 5
USAGE = {"prompt_tokens": 14, "completion_tokens": 88, "total_tokens": 102}
CYCLE_SECONDS = 45

Fate = int | str
"""An HTTP status to fail with, or `ok`, `dies` or `hangs`."""


def moody() -> Callable[[], Fate]:
    """A primary with a bad spell in each cycle: first single faults, then an outage that opens its breaker."""
    began, calls = monotonic(), iter(range(1 << 62))
    blips: dict[int, Fate] = {2: "dies", 5: 429, 8: "hangs", 11: 500}

    def fate() -> Fate:
        call, phase = next(calls), (monotonic() - began) % CYCLE_SECONDS
        return 503 if 9 < phase < 18 else blips.get(call % 14, "ok") if phase < 9 or call % 3 == 0 else "ok"

    return fate


class ScriptedProviders(httpx.AsyncBaseTransport):
    """Stands in for the network. `fate` is asked, with the model's name, what becomes of each call."""

    def __init__(self, fate: Callable[[str], Fate], pause: float) -> None:
        self._fate, self._pause = fate, pause

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        body = wire.loads(await request.aread())
        outcome = self._fate(body["model"])
        if outcome == "hangs":
            await asyncio.sleep(60)
        if isinstance(outcome, int) or (outcome == "dies" and not body.get("stream")):
            error = {"message": "This scripted upstream is failing on purpose.", "code": "scripted_fault"}
            return httpx.Response(outcome if isinstance(outcome, int) else 503, json={"error": error})
        head = {"id": f"chatcmpl-{os.urandom(8).hex()}", "created": int(time()), "model": body["model"]}
        if body.get("stream"):
            return httpx.Response(200, content=self._stream(head, body, dies=outcome == "dies"))
        choice = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
        return httpx.Response(200, json={**head, "object": "chat.completion", "choices": [choice], "usage": USAGE})

    async def _stream(self, head: wire.Json, body: wire.Json, *, dies: bool) -> AsyncIterator[bytes]:
        def chunk(delta: wire.Json | None, finish: str | None = None, **more: object) -> bytes:
            choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
            return sse.event(wire.dumps({**head, "object": "chat.completion.chunk", "choices": choices, **more}))

        text = ANSWER[_resume_at(body["messages"]) : HALFWAY if dies else None]
        yield chunk({"role": "assistant", "content": ""})
        for start in range(0, len(text), PIECE):
            await asyncio.sleep(self._pause)
            yield chunk({"content": text[start : start + PIECE]})
        if dies:
            raise httpx.ReadError("the connection broke")
        yield chunk({}, "stop")
        if (body.get("stream_options") or {}).get("include_usage"):
            yield chunk(None, usage=USAGE)
        yield sse.event(b"[DONE]")


def _resume_at(messages: list[wire.Json]) -> int:
    """Obey a request for the rest as a model would: start with the words that it quotes."""
    partial, instruction = (str(message.get("content")) for message in [{}, {}, *messages][-2:])
    if len(messages) < 3 or not ANSWER.startswith(partial) or partial == ANSWER:
        return 0
    return next(start for start in range(len(partial) + 1) if partial[start:].rstrip() in instruction)
