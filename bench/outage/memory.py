"""Each shipped manifest's settings at their worst, all at once, in a process that is capped at its memory limit.

The cap is on the process's data segment, which counts more than a container's limit does.
"""

import asyncio
import json
from functools import partial
from pathlib import Path

import yaml

from bench.gateways import Json, Setup, Target, running
from bench.load import ask, get, session, succeeds
from bench.report import Figures
from bench.workloads import request
from testkit.answer import TEXT, Answer
from testkit.formats import sse
from testkit.upstream import Call, Upstream

MANIFESTS = Path(__file__).parents[2] / "deploy" / "kubernetes"
TURNS = {
    "emoji": [{"role": role, "content": "🌊" + "a line of source\n" * 500} for role in ("user", "assistant")],
    "one-letter turns": [{"role": role, "content": "a"} for role in ("user", "assistant")],
}
"""One emoji makes Python keep each character of its string in four bytes. Tiny turns make the most objects."""
HOLDERS = 40


def settings_of(name: str) -> tuple[dict[str, str], int]:
    """The limits among its variables, and its memory limit in bytes."""
    documents = yaml.safe_load_all((MANIFESTS / f"{name}.yaml").read_text())
    pod = next(each for each in documents if each["kind"] == "Deployment")["spec"]["template"]["spec"]
    container = next(each for each in pod.get("initContainers", []) + pod["containers"] if each["name"] == "spliceway")
    env = {each["name"]: each["value"] for each in container["env"] if each["name"].startswith("SPLICEWAY_MAX_")}
    return env, int(container["resources"]["limits"]["memory"].removesuffix("Mi")) << 20


async def worst(name: str, turns: list[Json], seconds: float) -> Figures:
    env, limit = settings_of(name)
    most = {key: int(env[f"SPLICEWAY_MAX_{key.upper()}"]) for key in ("body", "total_body", "requests", "total_held")}
    release = asyncio.Event()

    async def script(call: Call) -> None:
        holds, call.content = b"HOLD" in call.content[:200], b'{"model": "m"}'
        events = list(call.format.events(Answer(TEXT)))
        call.open()
        await call.send(*events[:4])
        # Output that never makes a whole event, and so is all held.
        for _ in range(most["total_held"] // HOLDERS >> 16 if holds else 0):
            await call.raw(b"x" * 65_536)
            call.sent.clear()
        await release.wait()
        await call.raw("".join(map(sse, events[4:])))
        call.end()

    async with Upstream(script) as upstream:
        chains = {"m": [Target(upstream.url, {"api": "anthropic"})]}
        setup = Setup(chains, env=env, limits=(f"--data={limit}",), config={"retry": {"max_retries": 0}})
        async with running("spliceway", setup) as gateway, session() as http:

            async def start(messages: list[Json], count: int) -> list[asyncio.Task[bool]]:
                asked = request(gateway, "m", "chat", {"messages": messages, "stream": True}, TEXT)
                wanted = len(upstream.calls) + count
                tasks = [asyncio.create_task(succeeds(ask(http, asked))) for _ in range(count)]
                while len(upstream.calls) + sum(task.done() for task in tasks) < wanted:
                    await asyncio.sleep(0.05)
                return tasks

            large = most["total_body"] // most["body"]
            work = await start([{"role": "user", "content": "Hi"}], most["requests"] - large - HOLDERS)
            holders = await start([{"role": "user", "content": "HOLD"}], HOLDERS)
            history = turns * int(0.95 * most["body"] / len(json.dumps(turns)))
            work += await start([*history, turns[0]], large)
            running_at_once = (await get(http, gateway, "/status.json"))["running"]
            release.set()
            whole = sum(await asyncio.gather(*work))
            await asyncio.gather(*holders)
            peak = gateway.megabytes(peak=True) * 1e6 / (1 << 20)
            return {"at_once": running_at_once, "lost": len(work) - whole, "peak_mib": peak, "limit_mib": limit >> 20}


PARTS = {
    f"memory of {name}.yaml, {kind}": partial(worst, name, turns)
    for name in ("sidecar", "gateway")
    for kind, turns in TURNS.items()
}
TABLES = {
    "Every limit filled at once: requests, bodies that are translated, and held output": {
        "at_once": "Running",
        "lost": "Lost, of those within the limits",
        "peak_mib": "Peak resident, MiB",
        "limit_mib": "The manifest's limit",
    }
}
