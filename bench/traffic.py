"""CPU time on the traffic that users really send, beside the peers that can carry each kind.

The gateway has one core to itself. The upstream and the load share another.
"""

import argparse
import json
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

import uvloop

from bench import measures, report, upstream
from bench.gateways import AWS, NAMES, Gateway, Setup, Target, running
from bench.load import load, succeeds, until
from bench.measures import CHAIN, Measure, chunk, each, each_once, history, small, turns
from bench.report import Results
from bench.workloads import BIG_CALL, BURST, embeddings, long_chat, ordered

EVERYONE, TRANSLATORS, OURS = ("spliceway", "smg", "portkey"), ("spliceway", "portkey"), ("spliceway",)
NO_LOOKUPS = {"AWS_EC2_METADATA_DISABLED": "true", "HOME": "/nonexistent"}
GOALS = [
    ("Small request", "smg", "Small request"),
    ("Chunk", "smg", "Chunk"),
    ("400 KB, relayed", "smg", "400 KB, relayed"),
    ("400 KB, chat to Messages", "smg", "400 KB, relayed"),
    ("400 KB, never seen", "smg", "400 KB, relayed"),
    ("Session, chat relayed", "smg", "Session, chat relayed"),
    ("Session, chat to Messages", "smg", "Session, chat relayed"),
    ("Session, Messages to chat", "smg", "Session, chat relayed"),
    ("Chunk over TLS", "portkey", "Chunk over TLS"),
]
"""A figure of ours, and the peer's figure that it is divided by."""


@dataclass
class Scene:
    """One way to set a gateway up, and what is measured on it."""

    gateways: tuple[str, ...]
    setup: Setup
    apis: tuple[str, str] = ("chat", "chat")
    measures: dict[str, Measure] = field(default_factory=dict)


def scenes(origin: str, secure: str, ca: Path) -> dict[str, Scene]:
    def chain(url: str, model: str = "", **provider: str) -> dict[str, list[Target]]:
        return {CHAIN: [Target(url + path, provider, model) for path in ("/v1", "/spare/v1")]}

    relayed = {"Small request": small, "Chunk": chunk, "400 KB, relayed": measures.relayed}
    relayed["Session, chat relayed"] = partial(turns, ("chat", "chat"))
    relayed["64 KB tool call"] = each(lambda gateway: ordered(gateway, CHAIN, BIG_CALL), 2)
    for_claude = partial(long_chat, chain=CHAIN, api="anthropic")
    to_claude = {"400 KB, chat to Messages": each(for_claude, 8), "400 KB, never seen": each_once(for_claude, 8)}
    to_claude["Session, chat to Messages"] = partial(turns, ("chat", "anthropic"))
    claude = Setup(chain(origin, "claude-sonnet-5-5", preset="anthropic", api="anthropic"))
    gpt = Setup(chain(origin, "gpt-4.1", preset="openai"))
    bedrock = partial(chain, origin, "us.amazon.nova-pro-v1:0", preset="bedrock", api="converse", region="us-east-1")
    signed = Setup(bedrock(auth="aws"), env=AWS | NO_LOOKUPS)
    over_tls = {"Small request over TLS": small, "Chunk over TLS": chunk}
    pooled = {"Small request, pool": small, "400 KB, pool": relayed["400 KB, relayed"]}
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


async def play(scenes: dict[str, Scene], kinds: list[str], options: argparse.Namespace) -> Results:
    """Every gateway is started first. They then take short turns, so that a busy spell hits all alike."""
    async with AsyncExitStack() as stack:
        schedule = []
        for scene in scenes.values():
            gateways = {
                kind: await stack.enter_async_context(warm(kind, scene)) for kind in kinds if kind in scene.gateways
            }
            schedule += [
                (label, kind, gateways[kind], how) for label, how in scene.measures.items() for kind in gateways
            ]
        taken: dict[tuple[str, str], list[float]] = defaultdict(list)
        for _ in range(options.rounds):
            for label, kind, gateway, measure in schedule:
                taken[label, kind].append(await measure(gateway, options.seconds) * 1e6)
    results: Results = defaultdict(dict)
    for (label, kind), rounds in taken.items():
        results[label][kind] = median(rounds)
        for mine, peer, theirs in GOALS:
            if (label, kind) == (mine, "spliceway") and (others := taken.get((theirs, peer))):
                ratios = [ours / other for ours, other in zip(rounds, others, strict=True)]
                results[label] |= {"ratio": median(ratios), "lowest": min(ratios), "highest": max(ratios)}
    return results


@asynccontextmanager
async def warm(kind: str, scene: Scene) -> AsyncIterator[Gateway]:
    async with running(kind, scene.setup) as gateway:
        request = ordered(gateway, CHAIN, BURST, apis=scene.apis)
        await until(lambda: succeeds(load(request)), seconds=10)
        await load(request, 8, 0.5)
        if kind == "spliceway":
            await gateway.alone()
        yield gateway


def main() -> None:
    only = "relay, pool, tls, embeddings, claude, signed"
    options = report.arguments(__doc__, rounds=5, seconds=0.3, per="of each load", only=only, gateways=EVERYONE)
    report.prepare()
    with tempfile.TemporaryDirectory() as folder:
        ca = upstream.certify(Path(folder))
        with upstream.serving() as origin, upstream.serving(ca) as secure:
            found = scenes(origin, secure, ca)
            chosen = {name: found[name] for name in report.chosen(found, options.only)}
            results = uvloop.run(play(chosen, options.gateways, options))
    print(f"{report.machine()}. Medians of {options.rounds} round(s).")
    report.columns("CPU time, µs", "Traffic", NAMES, results)
    compared = {f"{mine} / {NAMES[peer]}: {theirs}": results.get(mine, {}) for mine, peer, theirs in GOALS}
    spread = {"ratio": "Median", "lowest": "Lowest", "highest": "Highest"}
    report.columns("Spliceway's CPU time over a peer's, round by round", "Traffic", spread, compared)
    if options.json:
        options.json.write_text(json.dumps({"machine": report.machine(), "results": results}, indent=1) + "\n")


if __name__ == "__main__":
    main()
