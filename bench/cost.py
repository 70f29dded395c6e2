"""What each gateway costs: CPU, added latency, throughput, memory and start time.

The gateway has one core to itself. The upstream and the load share another.
"""

from functools import partial
from time import monotonic

from bench import measures, report, upstream
from bench.gateways import NAMES, Gateway, Setup, Target, running
from bench.load import cpu_each, load, percentile, succeeds, until
from bench.measures import CHAIN
from bench.report import Figures
from bench.workloads import WHOLE, ordered

LATENCY_SAMPLES = 100
"""The fewest that have a 99th percentile."""
CPU = {"small_us": "Small request", "chunk_us": "Streamed chunk", "agent_us": "400 KB agent request"}
REST = {
    "p50_ms": "Added p50, ms",
    "p99_ms": "Added p99, ms",
    "per_second": "Requests a second",
    "busy_percent": "Core busy, %",
    "memory_mb": "Resident, MB",
    "start_s": "Start to first answer, s",
    "start_cpu_s": "Of which CPU, s",
}


async def latency(gateway: Gateway, origin: str, seconds: float) -> Figures:
    direct, through = [
        [reply.seconds for reply in await load(ordered(way, CHAIN, WHOLE), 1, seconds / 3, LATENCY_SAMPLES)]
        for way in (Gateway([], origin=origin), gateway)
    ]
    return {f"p{p}_ms": (percentile(through, p) - percentile(direct, p)) * 1e3 for p in (50, 99)}


async def small(gateway: Gateway, origin: str, seconds: float) -> Figures:
    began = monotonic()
    cpu, replies = await cpu_each(gateway, load(ordered(gateway, CHAIN, WHOLE), 64, seconds))
    rate = len(replies) / (monotonic() - began)
    return {"small_us": cpu * 1e6, "per_second": rate, "busy_percent": cpu * rate * 100}


async def agent(gateway: Gateway, origin: str, seconds: float) -> Figures:
    return {"agent_us": await measures.relayed(gateway, seconds) * 1e6}


async def chunk(gateway: Gateway, origin: str, seconds: float) -> Figures:
    return {"chunk_us": await measures.chunk(gateway, seconds) * 1e6}


WORKLOADS = {workload.__name__: workload for workload in (latency, small, agent, chunk)}


async def cost(kind: str, origin: str, workloads: list[str], seconds: float) -> Figures:
    async with running(kind, Setup({CHAIN: [Target(f"{origin}/v1"), Target(f"{origin}/spare/v1")]})) as gateway:
        request = ordered(gateway, CHAIN, WHOLE)
        answered = await until(lambda: succeeds(load(request)))
        figures = {"start_s": answered - gateway.started, "start_cpu_s": gateway.cpu()}
        await load(request, 8, seconds / 2)
        for name in workloads:
            figures |= await WORKLOADS[name](gateway, origin, seconds)
        return figures | {"memory_mb": gateway.megabytes()}


def main() -> None:
    only = ", ".join(WORKLOADS)
    options = report.arguments(__doc__, rounds=3, seconds=3, per="of each load", only=only, gateways=NAMES)
    workloads = report.chosen(WORKLOADS, options.only)
    report.prepare()
    with upstream.serving() as origin:
        parts = {NAMES[kind]: partial(cost, kind, origin, workloads, options.seconds) for kind in options.gateways}
        results = report.measure(parts, options)
    report.columns("CPU time, µs", "Gateway", CPU, results)
    if ours := results.get("Spliceway"):
        ratios = {name: {key: row[key] / ours[key] for key in CPU if key in row} for name, row in results.items()}
        report.columns("CPU time as a multiple of Spliceway's", "Gateway", CPU, ratios)
    title = "Small requests on one core. Where the core is not kept busy, the load generator sets the rate."
    report.columns(title, "Gateway", REST, results)


if __name__ == "__main__":
    main()
