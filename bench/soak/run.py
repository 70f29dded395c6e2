"""The whole soak, and its report."""

import asyncio
import itertools
import json
import signal
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from bench.soak.chains import config
from bench.soak.client import Client
from bench.soak.judge import Wrong, judge
from bench.soak.models import Models
from bench.soak.plan import Case, draw
from bench.soak.subject import Census, Subject, serving
from testkit.answer import APIS, KEY, PROMPT
from testkit.upstream import Upstream

SPARE_BLOCKS = 10_000
"""Room for caches and counters. One object kept for each request of a full run would be 90,000."""
POOL_SECONDS = 70
"""Time for the proxy to close its idle upstream connections."""
_EXPECTED = ("listening", "stop", "target is", "config reloaded", "the config was not reloaded")


@dataclass
class Options:
    requests: int = 100_000
    seed: int = 1
    concurrency: int = 32
    """Requests at once, besides those that are planned to wait."""
    patience: float = 5.0
    """The proxy's time limits, in seconds. A machine too busy to answer within them adds faults of its own."""
    hurry: bool = False
    """The upstreams close idle connections, so that there is no wait for the proxy to do it."""


@dataclass
class Report:
    outcomes: Counter[str] = field(default_factory=Counter)
    owed: int = 0
    """Requests that were owed an answer, and whose clients stayed for it."""
    calls: Counter[str] = field(default_factory=Counter)
    logged: Counter[str] = field(default_factory=Counter)
    """What the proxy's log says it did. It shows what the run reached, and no verdict rests on it."""
    editions: int = 0
    censuses: dict[str, Census] = field(default_factory=dict)
    seconds: float = 0
    problems: list[str] = field(default_factory=list)


class Soak:
    def __init__(self, options: Options, folder: Path) -> None:
        self._options, self._folder = options, folder
        self._models, self._report = Models(options.patience), Report()
        self._servers = {api: Upstream(self._models, keep_alive=True) for api in APIS} | {"down": Upstream(None)}

    async def run(self) -> Report:
        report, total = self._report, self._options.requests
        async with AsyncExitStack() as stack:
            for server in self._servers.values():
                await stack.enter_async_context(server)
            proxy = await stack.enter_async_context(serving(self._config(0), self._folder))
            report.censuses["start"] = await proxy.census()
            # Lazy imports and caches fill in the first part, so memory is measured from its end.
            for name, numbers in (("warm", range(total // 10)), ("end", range(total // 10, total))):
                await self._load(proxy, numbers)
                report.censuses[name] = await self._rest(proxy, hurry=self._options.hurry or name == "warm")
        report.calls, report.editions = self._models.acted, len(self._models.editions)
        self._check_growth()
        self._read_log(proxy.log)
        return report

    def _config(self, edition: int) -> object:
        return config({name: server.url for name, server in self._servers.items()}, self._options.patience, edition)

    async def _load(self, proxy: Subject, numbers: range) -> None:
        client, started = Client(proxy.url, self._options.patience), monotonic()
        reloads, room = asyncio.create_task(self._reload(proxy)), asyncio.Semaphore(self._options.concurrency)
        try:
            async with asyncio.TaskGroup() as group:
                for number in numbers:
                    case = draw(self._options.seed, number)
                    task = group.create_task(self._ask(client, case))
                    if not case.waits:
                        await room.acquire()
                        task.add_done_callback(lambda _: room.release())
                    # One new request a turn keeps the loop quick, so that a busy machine makes no upstream late.
                    await asyncio.sleep(0)
        finally:
            reloads.cancel()
            await client.close()
        self._report.seconds += monotonic() - started

    async def _ask(self, client: Client, case: Case) -> None:
        report, models, number = self._report, self._models, case.number
        models.cases[number] = case
        reply = await client.ask(case)
        del models.cases[number]
        try:
            outcome, why = judge(case, reply), ""
        except Wrong as wrong:
            outcome, why = "wrong", str(wrong)
        report.outcomes[outcome] += 1
        report.owed += case.owed and not reply.left
        if outcome in ("wrong", "lost"):
            report.problems.append(f"request {number} ({reply.id}) is {outcome}. {why}")
            (self._folder / f"{number}.txt").write_bytes(f"{case}\n{why}\n{reply.status}\n".encode() + reply.body)
        if number % 100 == 0:
            self._forget()

    def _forget(self) -> None:
        for server in self._servers.values():
            server.calls.clear()
        self._models.connections = {writer for writer in self._models.connections if not writer.is_closing()}

    async def _reload(self, proxy: Subject) -> None:
        """Some editions are announced by SIGHUP and some are left to be noticed. Every fifth is broken."""
        for edition in itertools.count(len(self._models.editions) + 1):
            await asyncio.sleep(self._options.patience)
            draft = proxy.config.with_suffix(".new")
            draft.write_text(json.dumps(self._config(edition)) if edition % 5 else "provider: [")
            draft.replace(proxy.config)
            if edition % 3:
                proxy.process.send_signal(signal.SIGHUP)

    async def _rest(self, proxy: Subject, *, hurry: bool) -> Census:
        """Wait for the proxy to let go of everything. A call that is still open is never closed for it."""
        start = self._report.censuses["start"]
        deadline = monotonic() + (5 if hurry else POOL_SECONDS)
        while True:
            for writer in self._models.connections - {call.writer for call in self._models.busy} if hurry else ():
                writer.close()
            await asyncio.sleep(0.1 if hurry else 2)
            census = await proxy.census()
            if (census.sockets, census.tasks) == (start.sockets, start.tasks):
                return census
            if monotonic() > deadline:
                self._report.problems.append(f"sockets or tasks are left over: {census}, from {start}")
                return census

    def _check_growth(self) -> None:
        grown = self._report.censuses["end"].blocks - self._report.censuses["warm"].blocks
        if grown > SPARE_BLOCKS:
            self._report.problems.append(f"memory grew by {grown} blocks")

    def _read_log(self, log: Path) -> None:
        logged, problems = self._report.logged, self._report.problems
        with log.open() as lines:
            for line in lines:
                if KEY in line or PROMPT in line:
                    problems.append("the log holds a key or a prompt")
                entry = json.loads(line) if line.startswith("{") else {"message": line}
                if "attempts" not in entry:
                    logged[message := entry["message"]] += 1
                    if not message.startswith(_EXPECTED):
                        problems.append(f"the proxy logged: {line[:1000]}")
                for attempt in entry.get("attempts", ()):
                    logged.update(_marks(attempt))


def _marks(attempt: dict[str, object]) -> Iterator[str]:
    if attempt["outcome"] == "skipped":
        yield f"skipped: {attempt['reason']}"
    if attempt.get("splice") and attempt["outcome"] == "ok":
        yield f"spliced by {attempt['splice']}"
    if attempt.get("hedge"):
        yield "hedged"
    if attempt.get("key", 1) != 1:
        yield "used a spare key"
