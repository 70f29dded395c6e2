"""Thousands of long conversations are cut at once, and each must be translated for its fallback."""

import asyncio
import threading
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic

from bench import upstream
from bench.gateways import Setup, Target, running
from bench.load import ask, session, succeeds
from bench.report import Figures
from bench.upstream import Order
from bench.workloads import Request, conversation, ordered, request
from testkit.answer import CUT, TEXT, Answer
from testkit.formats import FORMATS, sse
from testkit.scripts import status
from testkit.upstream import Call, Upstream

STREAMS, SIZE = 2000, 200_000
TICKS = Order(100, pace_ms=10)


@contextmanager
def bystander(ticks: Request) -> Iterator[list[float]]:
    """Yields the gaps in other streams, which a thread reads one after another. This loop is too busy to."""
    gaps, done = [0.0], threading.Event()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def watch() -> None:
        last = monotonic()
        while not done.is_set():
            with opener.open(urllib.request.Request(ticks.url, ticks.body, ticks.headers)) as stream:
                for _ in stream:
                    gaps.append(-last + (last := monotonic()))

    (thread := threading.Thread(target=watch)).start()
    try:
        yield gaps
    finally:
        done.set()
        thread.join()


async def mass_cut(seconds: float) -> Figures:
    outage = asyncio.Event()
    begun = "".join(map(sse, [*FORMATS["chat"]({"model": "m"}, "1").events(Answer(TEXT[:CUT]))][:-2]))
    again = "".join(map(sse, FORMATS["anthropic"]({"model": "m"}, "2").events(Answer(TEXT))))

    async def dies(call: Call) -> None:
        call.content = b""
        if outage.is_set():
            return await status(503)(call)
        call.open()
        await call.raw(begun)
        await outage.wait()
        call.writer.transport.abort()

    async def starts_again(call: Call) -> None:
        call.content = b""
        call.open()
        await call.raw(again)
        call.end()

    with upstream.serving() as origin:
        async with Upstream(dies) as primary, Upstream(starts_again, keep_alive=True) as spare:
            chains = {
                "cut": [Target(primary.url), Target(spare.url, {"api": "anthropic"})],
                "ticks": [Target(f"{origin}/v1")],
            }
            async with running("spliceway", Setup(chains)) as gateway, session() as http:
                asked, work = (
                    request(gateway, "cut", "chat", conversation("chat", "TASK", SIZE) | {"stream": True}, TEXT),
                    [],
                )
                for number in range(STREAMS):
                    own = replace(asked, body=asked.body.replace(b"TASK", b"%04d" % number))
                    work.append(asyncio.create_task(succeeds(ask(http, own))))
                    while len(primary.calls) < number - 20:
                        await asyncio.sleep(0.005)
                await asyncio.sleep(1)
                with bystander(ordered(gateway, "ticks", TICKS)) as gaps:
                    await asyncio.sleep(0.3)
                    outage.set()
                    began, whole = monotonic(), sum(await asyncio.gather(*work))
                    took = monotonic() - began
                return {
                    "mass_whole": whole,
                    "mass_s": took,
                    "pause_ms": max(gaps) * 1e3,
                    "mass_mb": gateway.megabytes(peak=True),
                }


PARTS = {"mass cut": mass_cut}
TABLES = {
    f"{STREAMS:,} streams with {SIZE // 1000} KB of history are cut at once, and translated": {
        "mass_whole": "Whole answers",
        "mass_s": "Until the last, s",
        "pause_ms": "Longest pause in another stream, ms",
        "mass_mb": "Peak resident, MB",
    }
}
