"""The load generator. It checks every answer to the character."""

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from time import monotonic

import aiohttp
import msgspec

from bench.gateways import Gateway, Json
from bench.upstream import vectors
from bench.workloads import PACED, Request

PATIENCE_SECONDS = 120
STAGGER_SECONDS = 0.0011
"""Between the starts of clients. Chunks of many streams that arrive together would be cheaper than real ones."""
_HAS_TEXT = re.compile(rb'"content": ?"[^"]').search
_LAST_EVENTS = {"chat": b"[DONE]", "responses": b"response.completed", "anthropic": b"message_stop"}


class WrongAnswer(Exception):
    pass


FAILURES = (WrongAnswer, aiohttp.ClientError, TimeoutError)


@dataclass(slots=True)
class Reply:
    began: float
    arrivals: list[float]
    """When each piece of the body came."""
    pieces: list[bytes]

    @property
    def seconds(self) -> float:
        return self.arrivals[-1] - self.began

    @property
    def wait(self) -> float:
        return self.text_after(self.began) - self.began

    def text_after(self, moment: float) -> float:
        """When a chat stream next brought text, as against a role or a comment."""
        arrived = zip(self.arrivals, self.pieces, strict=True)
        return next(at for at, piece in arrived if at > moment and _HAS_TEXT(piece))


def session() -> aiohttp.ClientSession:
    timeout = aiohttp.ClientTimeout(total=PATIENCE_SECONDS)
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=timeout)


async def ask(http: aiohttp.ClientSession, request: Request) -> Reply:
    """Raises one of FAILURES unless the answer is right."""
    reply = Reply(monotonic(), [], [])
    async with http.post(request.url, data=request.body, headers=request.headers) as response:
        while piece := await response.content.readany():
            reply.arrivals.append(monotonic())
            reply.pieces.append(piece)
    body = b"".join(reply.pieces)
    try:
        text = _streamed_text(request.api, body) if "stream" in response.content_type else _whole_text(body)
    except (ValueError, LookupError):
        text = None
    if response.status != 200 or text != request.text:
        raise WrongAnswer(f"{request.url} gave status {response.status}, ending in {body[-600:]!r}")
    if request.paced and len(reply.pieces) == 1:
        raise WrongAnswer(f"{request.url} held the stream back until its end")
    if request.attempts and (attempts := int(response.headers["x-spliceway-attempts"])) != request.attempts:
        raise WrongAnswer(f"{request.url} made {attempts} upstream calls in place of {request.attempts}")
    return reply


async def load(request: Request, clients: int = 1, seconds: float = 0, at_least: int = 1) -> list[Reply]:
    """Each client sends one request after another, for `seconds` and `at_least` so many times."""
    deadline = monotonic() + seconds

    async def client(number: int) -> list[Reply]:
        await asyncio.sleep(number * STAGGER_SECONDS)
        replies: list[Reply] = []
        while len(replies) < at_least or monotonic() < deadline:
            replies.append(await ask(http, request))
        return replies

    async with session() as http:
        return [reply for replies in await asyncio.gather(*map(client, range(clients))) for reply in replies]


async def cpu_each(gateway: Gateway, work: Awaitable[list[Reply]]) -> tuple[float, list[Reply]]:
    """The gateway's CPU seconds for each reply."""
    before = gateway.cpu()
    replies = await work
    return (gateway.cpu() - before) / len(replies), replies


async def cpu_per_chunk(gateway: Gateway, paced: Request, seconds: float) -> float:
    """Over 200 streams at once. Each chunk bears its share of the cost of its request."""
    return (await cpu_each(gateway, load(paced, 200, seconds)))[0] / PACED.words


async def succeeds(work: Awaitable[object]) -> bool:
    try:
        await work
    except FAILURES:
        return False
    return True


async def until(holds: Callable[[], Awaitable[object]], seconds: float = 30, every: float = 0.005) -> float:
    """The time at which it was first seen to hold."""
    async with asyncio.timeout(seconds):
        while not await holds():
            await asyncio.sleep(every)
    return monotonic()


async def get(http: aiohttp.ClientSession, gateway: Gateway, path: str) -> Json:
    async with http.get(gateway.origin + path) as response:
        return dict(await response.json())


def percentile(values: Iterable[float], percent: float) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def _whole_text(body: bytes) -> str:
    reply = msgspec.json.decode(body)
    if "data" in reply:
        return "vectors" if [item["embedding"] for item in reply["data"]] == vectors() else ""
    return str(reply["choices"][0]["message"]["content"])


def _streamed_text(api: str, body: bytes) -> str | None:
    *data, last = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
    if api == "responses" and b"[DONE]" in last:
        last = data.pop()
    return "".join(_delta(api, msgspec.json.decode(item)) for item in data) if _LAST_EVENTS[api] in last else None


def _delta(api: str, event: Json) -> str:
    if api == "chat":
        deltas = [choice["delta"] for choice in event["choices"]]
        arguments = [call["function"].get("arguments") for delta in deltas for call in delta.get("tool_calls") or ()]
        return "".join(filter(None, [*(delta.get("content") for delta in deltas), *arguments]))
    if api == "responses":
        return event["delta"] if event["type"] == "response.output_text.delta" else ""
    return event["delta"].get("text", "") if event["type"] == "content_block_delta" else ""
