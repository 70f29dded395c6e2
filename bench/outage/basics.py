"""What an outage costs: a hanging primary, a slow one, reloads and a stop under load, and replicas."""

import asyncio
import json
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from itertools import count
from time import monotonic

import aiohttp

from bench.gateways import Gateway, Json, Setup, Target, running
from bench.load import ask, get, load, percentile, session, succeeds, until
from bench.report import Figures
from bench.workloads import Request, conversation, request
from testkit.answer import TEXT, Answer
from testkit.scripts import model, status
from testkit.upstream import Call, Script, Upstream

CHAIN = "bench"
USUAL_SECONDS, SLOW_SECONDS, HEDGE_SECONDS = 0.05, 2, 0.2
_NUMBERS = count()
STREAMS, RELOADS = 200, 20
LONG_TEXT = " ".join(f"w{i}" for i in range(300))


@asynccontextmanager
async def pair(script: Script) -> AsyncIterator[tuple[Upstream, Upstream, dict[str, list[Target]]]]:
    """A primary that runs `script`, a healthy fallback, and their chain."""
    async with Upstream(script, keep_alive=True) as primary, Upstream(model(), keep_alive=True) as spare:
        yield primary, spare, {CHAIN: [Target(primary.url), Target(spare.url)]}


def question(gateway: Gateway, text: str = TEXT, prompt: str = "", **fields: object) -> Request:
    """By default no two are the same, since one body that keeps failing says nothing of a target."""
    body = conversation("chat", prompt or f"Explain tide {next(_NUMBERS)}.") | {"stream": True, **fields}
    return request(gateway, CHAIN, "chat", body, text)


async def hang(seconds: float) -> Figures:
    async with (
        pair(Call.hang) as (primary, spare, chains),
        running("spliceway", Setup(chains, config={"timeout": {"first_token": 1}})) as gateway,
        session() as http,
    ):
        whole = 0
        for _ in range(100):
            whole += await succeeds(ask(http, question(gateway)))
            await asyncio.sleep(0.1)
        waited, primary.script, healed = len(primary.calls), model(), monotonic()

        async def primary_answers() -> bool:
            before = len(spare.calls)
            await ask(http, question(gateway))
            return len(spare.calls) == before

        back = await until(primary_answers, seconds=120, every=0.1)
    return {"whole": whole, "waited": waited, "back_s": back - healed}


async def hedge(seconds: float) -> Figures:
    async def writer(call: Call, slow_every: int = 0) -> None:
        await asyncio.sleep(SLOW_SECONDS if slow_every and call.number % slow_every == 0 else USUAL_SECONDS)
        await call.answer(TEXT)

    figures: Figures = {}
    configs: dict[str, Json] = {"plain": {}, "hedged": {"hedge_after": HEDGE_SECONDS}}
    for name, config in configs.items():
        async with pair(partial(writer, slow_every=20)) as (primary, spare, chains):
            spare.script = writer
            async with running("spliceway", Setup(chains, config=config)) as gateway:
                replies = await load(question(gateway), 10, seconds, at_least=10)
        figures[f"{name}_ms"] = percentile((reply.wait for reply in replies), 99) * 1e3
    extra = (len(primary.calls) + len(spare.calls)) / len(replies) - 1
    return figures | {"times": figures["plain_ms"] / figures["hedged_ms"], "extra_percent": extra * 100}


async def reload(seconds: float) -> Figures:
    released = asyncio.Event()

    async def drip(call: Call) -> None:
        call.open()
        for event in call.format.events(Answer(LONG_TEXT)):
            await call.send(event, pause=0 if released.is_set() else 0.1)
        call.end()

    async with pair(drip) as (primary, _, chains), running("spliceway", Setup(chains)) as gateway, session() as http:

        async def all_running() -> bool:
            return len(primary.calls) == STREAMS

        work = asyncio.gather(*(succeeds(ask(http, question(gateway, LONG_TEXT))) for _ in range(STREAMS)))
        await until(all_running)
        reloads = sum([await succeeds(_reload(http, gateway, f"version-{n}")) for n in range(RELOADS)])
        at_stop = (await get(http, gateway, "/status.json"))["running"]
        gateway.process.terminate()
        await asyncio.sleep(1)
        async with http.get(f"{gateway.origin}/readyz") as response:
            readyz = response.status
        released.set()
        whole = sum(await work)
        code = await asyncio.to_thread(gateway.process.wait, 30)
    return {"reloads": reloads, "at_stop": at_stop, "survived": whole, "readyz": readyz, "exit": code}


async def _reload(http: aiohttp.ClientSession, gateway: Gateway, alias: str) -> None:
    """Return once the new config is seen to be in use."""
    path = gateway.folder / "config.yaml"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"alias": {alias: gateway.model(CHAIN)}}))
    gateway.process.send_signal(signal.SIGHUP)

    async def listed() -> bool:
        return alias in [entry["id"] for entry in (await get(http, gateway, "/v1/models"))["data"]]

    await until(listed, seconds=5, every=0.02)


async def replicas(seconds: float) -> Figures:
    async with pair(status(503)) as (primary, _, chains), session() as http, AsyncExitStack() as stack:
        redis = await stack.enter_async_context(running("redis", Setup({})))
        setup = Setup(chains, env={"SPLICEWAY_REDIS_URL": redis.origin.replace("http", "redis")})
        first, *others = gateways = [await stack.enter_async_context(running("spliceway", setup)) for _ in range(3)]

        async def sharing() -> bool:
            return all("sharing health" in gateway.log() for gateway in gateways)

        await until(sharing)
        told = asyncio.gather(*(until(partial(_knows, http, other)) for other in others))
        while not await _knows(http, first):
            await ask(http, question(first))
        # The primary's last call is the one whose failure opened the breaker.
        known, calls = max(await told) - primary.calls[-1].at, len(primary.calls)
        for other in others:
            await ask(http, question(other))
        figures = {"known_ms": known * 1e3, "needless": len(primary.calls) - calls}

        async def client(gateway: Gateway) -> list[bool]:
            outcomes = []
            while monotonic() < deadline:
                outcomes.append(await succeeds(ask(http, question(gateway))))
            return outcomes

        deadline = monotonic() + 2 * seconds
        asyncio.get_running_loop().call_later(seconds / 2, redis.process.kill)
        outcomes = [each for some in await asyncio.gather(*map(client, gateways * 4)) for each in some]
    return figures | {"requests": len(outcomes), "failed": outcomes.count(False)}


async def _knows(http: aiohttp.ClientSession, gateway: Gateway) -> bool:
    return bool((await get(http, gateway, "/status.json"))["chains"][0]["targets"][0]["state"] != "closed")


PARTS = {part.__name__: part for part in (hang, hedge, reload, replicas)}
TABLES = {
    "A primary that hangs, `first_token: 1`, and 100 requests 0.1 s apart": {
        "whole": "Whole answers",
        "waited": "Waited on the primary",
        "back_s": "From its recovery to its next answer, s",
    },
    f"A first token takes {USUAL_SECONDS} s, or {SLOW_SECONDS} s one time in 20. `hedge_after: {HEDGE_SECONDS}`.": {
        "plain_ms": "p99 to first token, ms",
        "hedged_ms": "With hedging",
        "times": "Ratio",
        "extra_percent": "Extra upstream calls, %",
    },
    f"{RELOADS} reloads and then SIGTERM, under {STREAMS} running streams": {
        "reloads": "Reloads that took effect",
        "at_stop": "Running at SIGTERM",
        "survived": "Whole answers",
        "readyz": "/readyz while stopping",
        "exit": "Exit code",
    },
    "Three replicas: one finds an outage, and later Redis is killed under load": {
        "known_ms": "Known to both others, ms",
        "needless": "Their calls to the dead primary",
        "requests": "Requests around the kill",
        "failed": "Failed",
    },
}
