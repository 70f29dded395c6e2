"""The loads whose CPU time is compared. Each takes a gateway and the seconds to spend, and gives CPU seconds."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from time import monotonic

from bench.gateways import Gateway
from bench.load import Reply, ask, cpu_each, cpu_per_chunk, load
from bench.load import session as http_session
from bench.session import session
from bench.upstream import Order
from bench.workloads import BURST, PACED, SIZES, WHOLE, Request, long_chat, ordered

Measure = Callable[[Gateway, float], Awaitable[float]]
CHAIN = "bench"
SESSION_BYTES = 380_000
"""A session's requests count from this size on, which makes their mean about 400 KB."""
_seeds = itertools.count()


def each(make: Callable[[Gateway], Request], clients: int) -> Measure:
    """One request, again and again."""

    async def measure(gateway: Gateway, seconds: float) -> float:
        await load(request := make(gateway), clients)
        return (await cpu_each(gateway, load(request, clients, seconds)))[0]

    return measure


def each_once(make: Callable[[Gateway], Request], clients: int) -> Measure:
    """Histories that the gateway has never seen: each has a word of its own in every long turn."""

    async def measure(gateway: Gateway, seconds: float) -> float:
        request, deadline = make(gateway), monotonic() + seconds

        async def client() -> list[Reply]:
            replies: list[Reply] = []
            while not replies or monotonic() < deadline:
                body = request.body.replace(b"source", b"%06d" % next(_seeds))
                replies.append(await ask(http, replace(request, body=body)))
            return replies

        async def everyone() -> list[Reply]:
            return [reply for some in await asyncio.gather(*(client() for _ in range(clients))) for reply in some]

        async with http_session() as http:
            return (await cpu_each(gateway, everyone()))[0]

    return measure


relayed = each(partial(long_chat, chain=CHAIN), 8)


async def small(gateway: Gateway, seconds: float) -> float:
    await _connect(gateway, 64)
    return (await cpu_each(gateway, load(ordered(gateway, CHAIN, WHOLE), 64, seconds)))[0]


async def _connect(gateway: Gateway, count: int) -> None:
    """Have it open so many upstream connections first. Those of its last turn may have been closed as idle."""
    await load(ordered(gateway, CHAIN, Order(2, pace_ms=count)), count)


def history(api: str) -> Measure:
    return each_once(lambda gateway: ordered(gateway, CHAIN, BURST, SIZES["400 KB"], ("chat", api)), 8)


async def chunk(gateway: Gateway, seconds: float) -> float:
    await _connect(gateway, 200)
    return await cpu_per_chunk(gateway, ordered(gateway, CHAIN, PACED), seconds)


async def turns(apis: tuple[str, str], gateway: Gateway, seconds: float) -> float:
    """One agent at a time, from the start of a session that the gateway has not seen."""
    spent = []
    async with http_session() as http:
        for _ in range(max(1, round(seconds))):
            for request in session(gateway, CHAIN, apis, next(_seeds)):
                before = gateway.cpu()
                await ask(http, request)
                if len(request.body) > SESSION_BYTES:
                    spent.append(gateway.cpu() - before)
    return sum(spent) / len(spent)
