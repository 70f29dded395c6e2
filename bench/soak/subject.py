"""The proxy in a process of its own. It is `spliceway serve`, plus a census of what it holds on SIGUSR1."""

import asyncio
import gc
import json
import signal
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

import psutil


class Census(NamedTuple):
    sockets: int
    tasks: int
    blocks: int
    """Python's live allocations, without two stores that fill up to a fixed size: the store and the status board."""
    resident_mb: int
    cpu_seconds: float


class Subject:
    def __init__(self, process: asyncio.subprocess.Process, url: str, config: Path, log: Path) -> None:
        self.process, self.url, self.config, self.log = process, url, config, log

    async def census(self) -> Census:
        assert self.process.stdout
        self.process.send_signal(signal.SIGUSR1)
        return Census(*json.loads(await self.process.stdout.readline()))


@asynccontextmanager
async def serving(config: object, folder: Path) -> AsyncIterator[Subject]:
    path, log = folder / "config.json", folder / "proxy.log"
    path.write_text(json.dumps(config))
    with log.open("wb") as errors:
        command = sys.executable, "-m", __name__, str(path)
        root = Path(__file__).parents[2]
        process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=errors, cwd=root)
    try:
        assert process.stdout
        if not (url := (await process.stdout.readline()).decode().strip()):
            raise RuntimeError(f"The proxy did not start:\n{log.read_text()}")
        yield Subject(process, url, path, log)
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()


def _main(config: str) -> None:
    from spliceway.config.settings import Settings
    from spliceway.dialects.response_store import ResponseStore
    from spliceway.server.process import run_loop, serve
    from spliceway.server.run import Proxy
    from spliceway.telemetry.board import Board

    proxy, process = Proxy(Settings(config=Path(config), host="127.0.0.1", port=0, grace=1)), psutil.Process()

    def report() -> None:
        resident = process.memory_info().rss >> 20
        proxy.services.store, proxy.telemetry._board = ResponseStore(), Board(lambda incident: None)
        gc.collect()
        sockets, tasks = len(process.net_connections("tcp")), len(asyncio.all_tasks())
        census = Census(sockets, tasks, sys.getallocatedblocks(), resident, sum(process.cpu_times()[:2]))
        print(json.dumps(census), flush=True)

    async def main() -> None:
        await proxy.start()
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGUSR1, report)
        # The pipe closes if the process that started this one is killed.
        loop.add_reader(sys.stdin, signal.raise_signal, signal.SIGTERM)
        print(proxy.url, flush=True)
        await serve(proxy)

    run_loop(main())


if __name__ == "__main__":
    _main(sys.argv[1])
