"""Spliceway under weight: many open streams, its own time in a failover or a splice, growth, and stalls."""

import asyncio
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from time import monotonic
from typing import NamedTuple

from bench import report, upstream
from bench.gateways import KEEP_NOTHING, Gateway, Setup, Target, running
from bench.load import cpu_each, get, load, percentile, session
from bench.matrix import ALWAYS_TRIED
from bench.report import Figures, Part
from bench.upstream import Order
from bench.workloads import BURST, PACED, SIZES, conversation, ordered, request
from testkit import scripts
from testkit.answer import CUT, TEXT
from testkit.upstream import Call, Upstream

CHAIN = "bench"
STREAMS = 5000
WAYS = {"relayed": "chat", "translated": "anthropic"}
"""The upstream's API. The client's is chat."""
TICKS = Order(100, pace_ms=2)


class Shape(NamedTuple):
    size: int = SIZES["1 KB"]
    order: Order = BURST
    targets: int = 1
    clients: int = 1


GROWTH: dict[str, Callable[[int], Shape]] = {
    "request, 400 KB": lambda times: Shape(size=400_000 * times),
    "answer, 1,000 chunks": lambda times: Shape(order=Order(1000 * times)),
    "chain, 3 targets": lambda times: Shape(targets=3 * times),
    "concurrency, 200 streams": lambda times: Shape(order=PACED._replace(words=25, pace_ms=100), clients=200 * times),
}


async def streams(origin: str) -> Figures:
    """The first stream must outlast the opening of the last, which takes longer on a slow machine."""
    for words in (10, 30, 90):
        figures = await _hold_open(origin, Order(words, pace_ms=1000))
        if figures["open"] == STREAMS:
            break
    return figures


async def _hold_open(origin: str, order: Order) -> Figures:
    async with running("spliceway", Setup({CHAIN: [Target(f"{origin}/v1")] * 2})) as gateway, session() as http:
        await load(ordered(gateway, CHAIN, BURST))
        idle, most = gateway.megabytes(), 0
        work = asyncio.create_task(load(ordered(gateway, CHAIN, order, SIZES["1 KB"]), STREAMS))
        while not work.done():
            most = max(most, (await get(http, gateway, "/status.json"))["running"])
            await asyncio.wait([work], timeout=0.5)
        peak = gateway.megabytes(peak=True)
        return {"open": most, "whole": len(work.result()), "peak_mb": peak, "each_kb": (peak - idle) / most * 1e3}


async def handover(splice: bool, api: str, size: int, seconds: float) -> Figures:
    """Times run from the moment that the primary fails. They include the scripted fallback's reading of the request."""
    failures: list[float] = []
    resumed: list[float] = []

    async def fail(call: Call) -> None:
        if splice:
            await call.begin(TEXT[:CUT])
            await asyncio.sleep(0.02)
        failures.append(monotonic())
        await (scripts.fail(call, "eof") if splice else scripts.status(503)(call))

    async def take_over(call: Call) -> None:
        resumed.append(call.at)
        await scripts.model()(call)
        primary.calls.clear()
        spare.calls.clear()

    async with Upstream(fail, keep_alive=True) as primary, Upstream(take_over, keep_alive=True) as spare:
        chain = [Target(primary.url, ALWAYS_TRIED), Target(spare.url, {"api": api})]
        async with running("spliceway", Setup({CHAIN: chain}, env=KEEP_NOTHING)) as gateway:
            asked = request(gateway, CHAIN, "chat", conversation("chat", "Go on.", size) | {"stream": True}, TEXT)
            replies = await load(asked, 1, seconds, at_least=20)
    calls = [(called - failed) * 1e3 for failed, called in zip(failures, resumed, strict=True)]
    pauses = [
        (reply.text_after(at) - failed) * 1e3 for reply, failed, at in zip(replies, failures, resumed, strict=True)
    ]
    return {"call_ms": percentile(calls, 50), "pause_ms": percentile(pauses, 50), "worst_ms": max(pauses)}


async def growth(origin: str, api: str, shape: Callable[[int], Shape], seconds: float) -> Figures:
    """Each size gets a new process, since a peak of memory cannot be taken back."""
    figures: Figures = {}
    for name, (size, order, targets, clients) in (("usual", shape(1)), ("tenfold", shape(10))):
        chain = [Target(f"{origin}/down/v1", {"api": api, **ALWAYS_TRIED})] * (targets - 1)
        async with running(
            "spliceway", Setup({CHAIN: [*chain, Target(f"{origin}/v1", {"api": api})]}, env=KEEP_NOTHING)
        ) as gateway:
            await load(ordered(gateway, CHAIN, BURST, apis=("chat", api)))
            idle, asked = gateway.megabytes(), ordered(gateway, CHAIN, order, size, ("chat", api))
            asked.attempts = targets
            cpu, _ = await cpu_each(gateway, load(asked, clients, seconds / 2))
            figures |= {f"{name}_ms": cpu * clients * 1e3, f"{name}_mb": gateway.megabytes(peak=True) - idle}
    return figures | {"times": figures["tenfold_ms"] / figures["usual_ms"]}


async def stall(origin: str, other_origin: str, api: str | None, seconds: float) -> Figures:
    """With no `api`, the large requests bypass the proxy, which shows the noise of the machine and of this tool."""
    chains = {"ticks": [Target(f"{other_origin}/v1")], CHAIN: [Target(f"{origin}/v1", {"api": api or "chat"})] * 2}
    async with running("spliceway", Setup(chains, env=KEEP_NOTHING)) as gateway:
        way = gateway if api else Gateway([], origin=origin)
        large = ordered(way, CHAIN, BURST, SIZES["10 MB"], ("chat", api or "chat"))
        ticks, stalls = ordered(gateway, "ticks", TICKS), list[float]()
        deadline = monotonic() + seconds
        while len(stalls) < 3 or monotonic() < deadline:
            work = asyncio.create_task(load(large))
            gaps = [0.0]
            while not work.done():
                for reply in await load(ticks):
                    gaps += [later - earlier for earlier, later in pairwise([reply.began, *reply.arrivals])]
            await work
            stalls.append(max(gaps) * 1e3)
    return {"stall_ms": percentile(stalls, 50), "longest_ms": max(stalls)}


def parts(origin: str, other_origin: str, seconds: float) -> dict[str, Part]:
    found: dict[str, Part] = {"open streams": partial(streams, origin)}
    for kind, (way, api), size in product(("failover", "splice"), WAYS.items(), ("1 KB", "400 KB")):
        found[f"{kind}, {way}, {size}"] = partial(handover, kind == "splice", api, SIZES[size], seconds / 2)
    for (name, shape), (way, api) in product(GROWTH.items(), WAYS.items()):
        found[f"growth of {name}, {way}"] = partial(growth, origin, api, shape, seconds)
    for way, maybe_api in {**WAYS, "bypassing the proxy": None}.items():
        found[f"stall, {way}"] = partial(stall, origin, other_origin, maybe_api, seconds)
    return found


TABLES = {
    f"{STREAMS:,} streams, each getting a chunk a second": {
        "open": "Open at once",
        "whole": "Whole answers",
        "peak_mb": "Peak resident, MB",
        "each_kb": "KB a stream",
    },
    "From the primary's failure, with no retry or backoff, ms": {
        "call_ms": "To the fallback's call, p50",
        "pause_ms": "To new text at the client, p50",
        "worst_ms": "The same, at worst",
    },
    "The usual size and ten times it. CPU is per request, or for all the streams. Memory is the peak above idle.": {
        "usual_ms": "CPU, ms",
        "tenfold_ms": "At 10x",
        "times": "Ratio",
        "usual_mb": "Memory, MB",
        "tenfold_mb": "At 10x",
    },
    f"The longest gap in a stream with a chunk every {TICKS.pace_ms} ms, while a 10 MB request passes, ms": {
        "stall_ms": "Median over the requests",
        "longest_ms": "Worst",
    },
}


def main() -> None:
    only = "'open streams', failover, splice, growth, stall, relayed, ..."
    options = report.arguments(__doc__, rounds=3, seconds=1, per="that scales each load", only=only)
    report.prepare()
    with upstream.serving() as origin, upstream.serving() as other_origin:
        found = parts(origin, other_origin, options.seconds)
        results = report.measure({name: found[name] for name in report.chosen(found, options.only)}, options)
    for title, labels in TABLES.items():
        report.columns(title, "Case", labels, results)


if __name__ == "__main__":
    main()
