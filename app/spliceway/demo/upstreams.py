"""Scripted chat-completions servers. No model runs: each recites one fixed answer, and fails on cue."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, time

from aiohttp import web

from spliceway.core import sse, wire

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


async def start(fate: Callable[[str], Fate], pause: float) -> tuple[web.AppRunner, str]:
    """Serve on loopback. `fate` is asked, with the model's name, what becomes of each call."""

    async def complete(request: web.Request) -> web.StreamResponse:
        body = wire.loads(await request.read())
        outcome = fate(body["model"])
        if outcome == "hangs":
            await asyncio.sleep(60)
        if isinstance(outcome, int) or (outcome == "dies" and not body.get("stream")):
            error = {"message": "This scripted upstream is failing on purpose.", "code": "scripted_fault"}
            return web.json_response({"error": error}, status=outcome if isinstance(outcome, int) else 503)
        head = {"id": f"chatcmpl-{os.urandom(8).hex()}", "created": int(time()), "model": body["model"]}
        if not body.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
            return web.json_response({**head, "object": "chat.completion", "choices": [choice], "usage": USAGE})
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await _stream(response, head, body, dies=outcome == "dies", pause=pause)
        if outcome == "dies" and request.transport:
            request.transport.abort()
        return response

    app = web.Application(client_max_size=1 << 26)
    app.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner, f"http://127.0.0.1:{runner.addresses[0][1]}/v1"


async def _stream(response: web.StreamResponse, head: wire.Json, body: wire.Json, *, dies: bool, pause: float) -> None:
    async def send(delta: wire.Json | None, finish: str | None = None, **more: object) -> None:
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        chunk = {**head, "object": "chat.completion.chunk", "choices": choices, **more}
        await response.write(sse.event(wire.dumps(chunk)))
        await asyncio.sleep(pause)

    text = ANSWER[_resume_at(body["messages"]) : HALFWAY if dies else None]
    await send({"role": "assistant", "content": ""})
    for start in range(0, len(text), PIECE):
        await send({"content": text[start : start + PIECE]})
    if not dies:
        await send({}, "stop")
        if (body.get("stream_options") or {}).get("include_usage"):
            await send(None, usage=USAGE)
        await response.write(sse.event(b"[DONE]"))


def _resume_at(messages: list[wire.Json]) -> int:
    """Obey a request for the rest as a model would: start with the words that it quotes."""
    partial, instruction = (str(message.get("content")) for message in [{}, {}, *messages][-2:])
    if len(messages) < 3 or not ANSWER.startswith(partial) or partial == ANSWER:
        return 0
    return next(start for start in range(len(partial) + 1) if partial[start:].rstrip() in instruction)
