"""CPU time on the traffic that users really send, beside the peers that can carry each kind.

The gateway has one core to itself. The upstream and the load share another.
"""

import itertools
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bench import cost, report, upstream
from bench.cost import CHAIN
from bench.gateways import AWS, NAMES, Gateway, Setup, Target, running
from bench.load import ask, cpu_each, load, succeeds, until
from bench.load import session as http_session
from bench.report import Figures, Results
from bench.session import session
from bench.workloads import BIG_CALL, BURST, SIZES, WHOLE, Request, embeddings, long_chat, ordered

Measure = Callable[[Gateway, float], Awaitable[float]]
"""Takes the seconds to spend, and gives CPU seconds."""
EVERYONE, TRANSLATORS, OURS = ("spliceway", "smg", "portkey"), ("spliceway", "portkey"), ("spliceway",)
NO_LOOKUPS = {"AWS_EC2_METADATA_DISABLED": "true", "HOME": "/nonexistent"}
SESSION_BYTES = 380_000
"""A session's requests count from this size on, which makes their mean about 400 KB."""
GOALS = [
    ("Small request", "smg", "Small request"),
    ("Chunk", "smg", "Chunk"),
    ("400 KB, relayed", "smg", "400 KB, relayed"),
    ("400 KB, chat to Messages", "smg", "400 KB, relayed"),
    ("Session, chat relayed", "smg", "Session, chat relayed"),
    ("Session, chat to Messages", "smg", "Session, chat relayed"),
    ("Session, Messages to chat", "smg", "Session, chat relayed"),
    ("Chunk over TLS", "portkey", "Chunk over TLS"),
]
"""A figure of ours, and the peer's figure that it is divided by."""
_seeds = itertools.count()


@dataclass
class Scene:
    """One way to set a gateway up, and what is measured on it."""

    gateways: tuple[str, ...]
    setup: Setup
    apis: tuple[str, str] = ("chat", "chat")
    measures: dict[str, Measure] = field(default_factory=dict)


def each(make: Callable[[Gateway], Request], clients: int) -> Measure:
    async def measure(gateway: Gateway, seconds: float) -> float:
        await load(request := make(gateway), clients)
        return (await cpu_each(gateway, load(request, clients, seconds)))[0]

    return measure


def small(api: str = "chat") -> Measure:
    return each(lambda gateway: ordered(gateway, CHAIN, WHOLE, apis=("chat", api)), 64)


def history(api: str = "chat") -> Measure:
    return each(lambda gateway: ordered(gateway, CHAIN, BURST, SIZES["400 KB"], ("chat", api)), 8)


async def chunk(gateway: Gateway, seconds: float) -> float:
    return (await cost.chunk(gateway, "", seconds))["chunk_us"] / 1e6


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


def scenes(origin: str, secure: str, ca: Path) -> dict[str, Scene]:
    def chain(url: str, model: str = "", **provider: str) -> dict[str, list[Target]]:
        return {CHAIN: [Target(url + path, provider, model) for path in ("/v1", "/spare/v1")]}

    relayed = {"Small request": small(), "Chunk": chunk, "400 KB, relayed": each(partial(long_chat, chain=CHAIN), 8)}
    relayed["Session, chat relayed"] = partial(turns, ("chat", "chat"))
    relayed["64 KB tool call"] = each(lambda gateway: ordered(gateway, CHAIN, BIG_CALL), 2)
    to_claude = {"400 KB, chat to Messages": each(partial(long_chat, chain=CHAIN, api="anthropic"), 8)}
    to_claude["Session, chat to Messages"] = partial(turns, ("chat", "anthropic"))
    claude = Setup(chain(origin, "claude-sonnet-5-5", preset="anthropic", api="anthropic"))
    gpt = Setup(chain(origin, "gpt-4.1", preset="openai"))
    bedrock = partial(chain, origin, "us.amazon.nova-pro-v1:0", preset="bedrock", api="converse", region="us-east-1")
    signed = Setup(bedrock(auth="aws"), env=AWS | NO_LOOKUPS)
    over_tls = {"Small request over TLS": small(), "Chunk over TLS": chunk}
    pooled = {"Small request, pool": small(), "400 KB, pool": relayed["400 KB, relayed"]}
    native, foreign, converse = ("anthropic", "anthropic"), ("anthropic", "chat"), ("chat", "converse")
    vectors = {"2 MB of embeddings": each(partial(embeddings, chain=CHAIN), 2)}
    return {
        "relay": Scene(EVERYONE, Setup(chain(origin)), measures=relayed),
        "pool": Scene(EVERYONE, Setup(chain(origin), pool=True), measures=pooled),
        "tls": Scene(EVERYONE, Setup(chain(secure), ca=ca), measures=over_tls),
        "embeddings": Scene(TRANSLATORS, Setup(chain(origin)), measures=vectors),
        "to claude": Scene(TRANSLATORS, claude, ("chat", "anthropic"), to_claude),
        "claude code relayed": Scene(OURS, claude, native, {"Session, Messages relayed": partial(turns, native)}),
        "claude code to gpt": Scene(OURS, gpt, foreign, {"Session, Messages to chat": partial(turns, foreign)}),
        "unsigned": Scene(OURS, Setup(bedrock()), converse, {"400 KB, Converse": history("converse")}),
        "signed": Scene(TRANSLATORS, signed, converse, {"400 KB, Converse, signed": history("converse")}),
    }


async def play(kind: str, scene: Scene, seconds: float) -> Figures:
    async with running(kind, scene.setup) as gateway:
        request = ordered(gateway, CHAIN, BURST, apis=scene.apis)
        await until(lambda: succeeds(load(request)), seconds=10)
        await load(request, 8, seconds / 3)
        return {label: await measure(gateway, seconds) * 1e6 for label, measure in scene.measures.items()}


def show(results: Results, kinds: list[str]) -> None:
    figures: Results = {kind: {} for kind in kinds}
    for name, taken in results.items():
        figures[name.partition(":")[0]] |= taken
    labels = dict.fromkeys(label for taken in figures.values() for label in taken)
    rows = ([label, *(figures[kind].get(label) for kind in kinds)] for label in labels)
    report.table("CPU time, µs", ["Traffic", *(NAMES[kind] for kind in kinds)], rows)
    ours = figures.get("spliceway", {})
    ratios = [
        [mine, f"{NAMES[peer]}: {theirs}", ours[mine] / figures[peer][theirs]]
        for mine, peer, theirs in GOALS
        if mine in ours and theirs in figures.get(peer, {})
    ]
    report.table("Spliceway's CPU time over a peer's", ["Spliceway", "Peer", "Ratio"], ratios)


def main() -> None:
    only = "relay, pool, tls, embeddings, claude, signed"
    options = report.arguments(__doc__, rounds=3, seconds=2, per="of each load", only=only, gateways=EVERYONE)
    report.prepare()
    with tempfile.TemporaryDirectory() as folder:
        ca = upstream.certify(Path(folder))
        with upstream.serving() as origin, upstream.serving(ca) as secure:
            found = scenes(origin, secure, ca)
            parts = {
                f"{kind}: {name}": partial(play, kind, found[name], options.seconds)
                for name in report.chosen(found, options.only)
                for kind in options.gateways
                if kind in found[name].gateways
            }
            show(report.measure(parts, options), options.gateways)


if __name__ == "__main__":
    main()
