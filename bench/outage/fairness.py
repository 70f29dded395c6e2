"""One client cannot spoil it for another, and a target is blamed only for its own faults."""

import asyncio
import json
import signal
from functools import partial
from time import monotonic

import aiohttp

from bench.gateways import Gateway, Setup, running
from bench.load import ask, get, session, succeeds
from bench.outage.basics import pair, question
from bench.report import Figures
from testkit.answer import TEXT
from testkit.scripts import cut, model, status
from testkit.upstream import Call

PATIENCE_SECONDS = 10
BAD = "insufficient funds"
REFUSALS = {
    "an error that quotes the prompt": (400, f"Invalid value: '{BAD}'"),
    "a deleted file": (404, "No such File object: file-19"),
    "oversized prompts": (429, "Request too large on tokens per min (TPM): Limit 6000, Requested 9000."),
    "one body that gets a 500": (500, "The server had an error."),
}


async def silence(seconds: float) -> Figures:
    async with pair(model()) as (primary, _, chains), running("spliceway", Setup(chains)) as gateway, session() as http:
        for _ in range(20):
            await ask(http, question(gateway))
        primary.script = Call.hang

        async def client(number: int) -> bool:
            await asyncio.sleep(number)
            return await succeeds(asyncio.wait_for(ask(http, question(gateway)), PATIENCE_SECONDS))

        answered = await asyncio.gather(*map(client, range(40)))
    return {"silent_lost": answered.count(False), "silent_whole": sum(answered)}


async def slow_failure(seconds: float) -> Figures:
    async with (
        pair(lambda call: call.reset(12)) as (primary, _, chains),
        running("spliceway", Setup(chains)) as gateway,
        session() as http,
    ):
        return {"slow_s": (await ask(http, question(gateway))).seconds, "slow_calls": len(primary.calls)}


async def bad_client(code: int, message: str, seconds: float) -> Figures:
    def script(call: Call):
        return (status(code, {"error": {"message": message}}) if BAD.encode() in call.content else model())(call)

    async with pair(script) as (_, spare, chains), running("spliceway", Setup(chains)) as gateway, session() as http:
        for turn in range(4):
            for number in range(5):
                prompt = BAD if code == 500 else f"{BAD} {turn} {number}"
                await succeeds(ask(http, question(gateway, prompt=prompt)))
            await asyncio.gather(*(ask(http, question(gateway)) for _ in range(5)))
    return {"others": 20, "moved": sum(BAD.encode() not in call.content for call in spare.calls)}


async def frozen(seconds: float) -> Figures:
    async with (
        pair(model(pause=0.1)) as (_, spare, chains),
        running("spliceway", Setup(chains, config={"timeout": {"idle": 2}})) as gateway,
        session() as http,
    ):
        work = asyncio.gather(*(ask(http, question(gateway)) for _ in range(20)))
        for pause, sent in ((1, signal.SIGSTOP), (3, signal.SIGCONT)):
            await asyncio.sleep(pause)
            gateway.process.send_signal(sent)
        return {"others": len(await work), "moved": len(spare.calls)}


async def no_descriptors(seconds: float) -> Figures:
    async with (
        pair(model(pause=0.02)) as (_, spare, chains),
        running("spliceway", Setup(chains, limits=("--nofile=100",))) as gateway,
    ):
        async with session() as http:
            await asyncio.gather(*(succeeds(ask(http, question(gateway))) for _ in range(70)))
        assert "file descriptors" in gateway.log()
        before = len(spare.calls)
        async with session() as http:
            await asyncio.gather(*(ask(http, question(gateway)) for _ in range(20)))
        return {"others": 20, "moved": len(spare.calls) - before}


async def schema(seconds: float) -> Figures:
    rules = {"properties": {"rows": {"uniqueItems": True}, "title": {"pattern": r"^(\w+\s?)*\.$"}}}
    text = json.dumps({"title": TEXT.partition(".")[0] + ".", "rows": [{"id": n} for n in range(3000)]})
    async with (
        pair(cut(20, answer=text)) as (_, spare, chains),
        running("spliceway", Setup(chains)) as gateway,
        session() as http,
    ):
        spare.script = model(text)
        form = {"type": "json_schema", "json_schema": {"name": "rows", "schema": rules}}
        work = asyncio.create_task(ask(http, question(gateway, text, response_format=form)))
        longest = await _longest_wait(http, gateway, work)
        await work
    return {"schema_ms": longest * 1e3}


async def _longest_wait(http: aiohttp.ClientSession, gateway: Gateway, work: asyncio.Task) -> float:
    waits = []
    while not work.done():
        began = monotonic()
        await get(http, gateway, "/healthz")
        waits.append(monotonic() - began)
    return max(waits)


PARTS = {
    "silence": silence,
    "slow failure": slow_failure,
    **{name: partial(bad_client, *refusal) for name, refusal in REFUSALS.items()},
    "the proxy is frozen for 3 s": frozen,
    "no file descriptors": no_descriptors,
    "schema": schema,
}
TABLES = {
    f"The primary hangs, with default settings. A request comes each second, and gives up after {PATIENCE_SECONDS}": {
        "silent_lost": "Lost",
        "silent_whole": "Whole",
    },
    "The primary stalls for 12 s and closes": {"slow_s": "To the answer, s", "slow_calls": "Calls to the primary"},
    "Trouble that is not the primary's": {"others": "Healthy requests", "moved": "Moved to the fallback"},
    "A spliced document with a costly schema": {"schema_ms": "Longest wait for another request, ms"},
}
