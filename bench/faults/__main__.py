"""Fault scores: what the official OpenAI SDK gets from each gateway when upstreams misbehave.

pass      the right result
conduct   the right result, reached the wrong way: too late, with needless calls, or in a malformed stream
error     an honest error, or no reply in time, where the right result was possible
wrong     a cut, doubled or garbled answer shown as a success, or a leaked key
"""

import asyncio
import sys
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from functools import partial

from bench import report
from bench.faults.cases import GROUPS
from bench.faults.judge import VERDICTS, run_case
from bench.gateways import NAMES, Setup, Target, running
from bench.report import Figures, Results
from testkit.upstream import Upstream

CASES = {f"{group}/{case.name}": case for group, cases in GROUPS.items() for case in cases}
AT_ONCE = 6
Verdicts = dict[str, tuple[str, str]]


async def score(kind: str, names: list[str], patience: float, verdicts: Verdicts) -> Figures:
    """Counts as `group verdict`. Each case's own verdict is left in `verdicts`."""
    cases = {f"c{n}": name for n, name in enumerate(names) if kind == "spliceway" or not name.startswith("policy/")}
    slots = asyncio.Semaphore(AT_ONCE)

    async def one(key: str, name: str) -> None:
        async with slots:
            verdicts[name] = await run_case(CASES[name], key, gateway, [up.calls for up in upstreams[key]], patience)

    async with AsyncExitStack() as stack:
        upstreams = {
            key: [await stack.enter_async_context(Upstream(script)) for script in CASES[name].upstreams]
            for key, name in cases.items()
        }
        chains = {key: [Target(upstream.url) for upstream in chain] for key, chain in upstreams.items()}
        gateway = await stack.enter_async_context(running(kind, Setup(chains, tight=True, pinned=False)))
        await asyncio.gather(*(one(key, name) for key, name in cases.items()))
    tally: dict[str, Counter[str]] = defaultdict(Counter)
    for name in cases.values():
        group = name.partition("/")[0]
        for total in [group] if group == "policy" else [group, "all"]:
            tally[total][verdicts[name][0]] += 1
    return {f"{group} {verdict}": counts[verdict] for group, counts in tally.items() for verdict in VERDICTS}


def show(results: Results, verdicts: dict[str, Verdicts]) -> None:
    rows: list[list[str | float]] = []
    for group in ["all", *GROUPS]:
        for gateway, figures in results.items():
            if f"{group} pass" in figures:
                counts = [figures[f"{group} {verdict}"] for verdict in VERDICTS]
                rows.append([group, gateway, sum(counts), *counts])
    title = "Fault scores. The policy group holds Spliceway's own defaults, and is no part of `all`."
    report.table(title, ["Group", "Gateway", "Cases", *VERDICTS.values()], rows)
    missed = [
        [name, verdict, reason, ", ".join(peer for peer, its in verdicts.items() if its.get(name, [""])[0] == "pass")]
        for name, (verdict, reason) in verdicts.get("Spliceway", {}).items()
        if verdict != "pass"
    ]
    report.table("Cases that Spliceway missed in the last round", ["Case", "Verdict", "Why", "Passed by"], missed)
    sys.exit(bool(missed))


def main() -> None:
    kinds, per = ["spliceway", "litellm", "portkey"], "that a client waits for its answer"
    options = report.arguments(__doc__, rounds=1, seconds=25, per=per, only="mid-answer, tool, ...", gateways=kinds)
    names = report.chosen(CASES, options.only)
    report.prepare(pinned=False)
    verdicts: dict[str, Verdicts] = {NAMES[kind]: {} for kind in options.gateways}
    parts = {NAMES[k]: partial(score, k, names, options.seconds, verdicts[NAMES[k]]) for k in options.gateways}
    show(report.measure(parts, options, fast=False, more={"cases": verdicts}), verdicts)


if __name__ == "__main__":
    main()
