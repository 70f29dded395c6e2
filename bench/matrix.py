"""Spliceway's CPU time for each client API with each upstream API, and through real vendors' presets.

Requests are agent histories with reasoning and tool calls, answered by a stream of 20 chunks. In a failover, a
primary that speaks the client's API answers 503. Its retries and breaker are off, so every request pays for it.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product

from bench import report, upstream
from bench.gateways import KEEP_NOTHING, Setup, Target, running
from bench.load import cpu_each, cpu_per_chunk, load
from bench.report import Figures, Results
from bench.workloads import BURST, PACED, SIZES, ordered
from testkit.answer import APIS, NATIVE_APIS

PRESETS = [
    ("openai", "gpt-4.1", ("chat", "chat")),
    ("openai", "gpt-6.1-terra", ("responses", "responses")),
    ("openai", "gpt-6.1-terra", ("chat", "responses")),
    ("anthropic", "claude-sonnet-5-5", ("anthropic", "anthropic")),
    ("google", "gemini-3.8-flash", ("chat", "gemini")),
    ("mistral", "mistral-large-latest", ("chat", "chat")),
    ("deepseek", "deepseek-chat", ("chat", "chat")),
]
CLIENTS = {"1 KB": 16, "400 KB": 4, "10 MB": 1}
ALWAYS_TRIED = {"retry": {"max_retries": 0}, "health": {"enabled": False}}


@dataclass
class Route:
    apis: tuple[str, str]
    chains: dict[str, list[Target]]
    chunks: bool = False


def routes(origin: str) -> dict[str, Route]:
    found, url = {}, f"{origin}/v1"
    for client, api in product(APIS, APIS + NATIVE_APIS):
        up, down = Target(url, {"api": api}), Target(f"{origin}/down/v1", {"api": client, **ALWAYS_TRIED})
        found[f"{client} to {api}"] = Route((client, api), {"healthy": [up, up], "failover": [down, up]}, chunks=True)
    for preset, model, apis in PRESETS:
        # A spare in another API is the usual chain, and can ask more care of a history than a lone vendor does.
        spare = Target(url, {"api": "chat" if preset == "anthropic" else "anthropic"})
        chain = [Target(url, {"preset": preset}, model), spare]
        found[f"preset {preset}/{model}, {apis[0]} to {apis[1]}"] = Route(apis, {"healthy": chain})
    return found


async def cost(route: Route, seconds: float) -> Figures:
    figures = {}
    async with running("spliceway", Setup(route.chains, env=KEEP_NOTHING)) as gateway:
        for (label, size), chain in product(SIZES.items(), route.chains):
            request = ordered(gateway, chain, BURST, size, route.apis)
            request.attempts = 2 if chain == "failover" else 1
            await load(request, CLIENTS[label], seconds / 4)
            await gateway.alone()
            cpu, _ = await cpu_each(gateway, load(request, CLIENTS[label], seconds, at_least=2))
            figures[f"{chain} {label}"] = cpu * 1e3
        if route.chunks:
            paced = ordered(gateway, "healthy", PACED, apis=route.apis)
            figures["chunk_us"] = await cpu_per_chunk(gateway, paced, seconds) * 1e6
    return figures


def show(results: Results, all_routes: dict[str, Route]) -> None:
    for chain, title in (("healthy", "a healthy primary"), ("failover", "one failover")):
        labels = {f"{chain} {label}": label for label in SIZES}
        report.columns(f"CPU time per request with {title}, ms", "Client API to upstream API", labels, results)
    rows = []
    for name, figures in results.items():
        if cpu := figures.get("chunk_us"):
            relayed = [results.get(f"{api} to {api}", {}).get("chunk_us") for api in (*all_routes[name].apis, "chat")]
            rows.append([name, cpu, *(base and cpu / base for base in relayed)])
    head = ["Client API to upstream API", "µs", "Times a relay of the client's API", "Times a relay of the upstream's"]
    head.append("Times a relay of chat")
    report.table("CPU time per streamed chunk", head, rows)


def main() -> None:
    options = report.arguments(__doc__, rounds=3, seconds=0.4, per="of each load", only="'chat to', preset, ...")
    report.prepare()
    with upstream.serving() as origin:
        found = routes(origin)
        parts = {name: partial(cost, found[name], options.seconds) for name in report.chosen(found, options.only)}
        show(report.measure(parts, options), found)


if __name__ == "__main__":
    main()
