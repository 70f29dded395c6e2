"""The real proxy on a loopback port, in this process or in its own, and clients for it."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import httpx2

from testkit.answer import KEY, PROMPT, TEXT
from testkit.formats import Json
from testkit.ports import reserved_port
from testkit.upstream import Call, Upstream

T = TypeVar("T")
CLIENT_KEY = "client-key-93d1c7"
"""What the clients present. It must reach no upstream."""


async def until(condition: Callable[[], T], seconds: float = 10) -> T:
    """Wait for `condition` to return something true, and return that."""
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


class Tap(httpx2.AsyncByteStream):
    """A response's body, which keeps what is read from it."""

    def __init__(self, response: httpx2.Response) -> None:
        self.response, self.stream, self.body = response, response.stream, bytearray()
        self.arrivals: list[tuple[float, bytes]] = []

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for data in self.stream:
            self.body += data
            self.arrivals.append((asyncio.get_running_loop().time(), data))
            yield data

    async def aclose(self) -> None:
        await self.stream.aclose()


class Running:
    """A proxy that is listening. `http`, `openai` and `anthropic` are async clients for it that never retry."""

    server: Any = None
    """The `spliceway.server.run.Proxy`, if it runs in this process."""
    process: asyncio.subprocess.Process | None = None
    """Its process, if it has its own."""

    def __init__(self, port: int, config: Path, read_log: Callable[[], str], key: str = CLIENT_KEY) -> None:
        self.port, self.config, self.read_log, self.key = port, config, read_log, key
        self.url = f"http://127.0.0.1:{port}"
        self.upstreams: list[Upstream] = []
        self.taps: list[Tap] = []
        """Every response that the clients have had."""
        self.http = httpx2.AsyncClient(
            base_url=self.url,
            timeout=20,
            verify=False,  # There is no TLS here, and loading certificates is slow.
            trust_env=False,
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [self._tap]},
        )

    @cached_property
    def openai(self) -> Any:
        import openai

        return openai.AsyncOpenAI(base_url=f"{self.url}/v1", api_key=self.key, max_retries=0, http_client=self.http)

    @cached_property
    def anthropic(self) -> Any:
        import anthropic

        return anthropic.AsyncAnthropic(base_url=self.url, api_key=self.key, max_retries=0, http_client=self.http)

    @property
    def calls(self) -> list[list[Call]]:
        """The calls to each upstream of the chain."""
        return [upstream.calls for upstream in self.upstreams]

    @property
    def counts(self) -> list[int]:
        return [len(calls) for calls in self.calls]

    @property
    def log(self) -> list[Json]:
        """The JSON lines written so far. Proxies that one test runs in its own process share a log."""
        return [json.loads(line) for line in self.read_log().split("\n")[:-1] if line.startswith("{")]

    async def logged(self, count: int = 1) -> list[Json]:
        """The log's lines about requests, once there are `count` of them."""
        await until(lambda: sum("attempts" in line for line in self.log) >= count)
        return [line for line in self.log if "attempts" in line]

    async def pages(self) -> str:
        """/metrics and /status.json, or nothing if the test has stopped the proxy."""
        with suppress(httpx2.TransportError):
            headers = {"authorization": f"Bearer {self.key}"}
            return "".join([(await self.http.get(path, headers=headers)).text for path in ("/metrics", "/status.json")])
        return ""

    def assert_no_leak(self, pages: str) -> None:
        for secret in (KEY, PROMPT, TEXT[:40]):
            assert secret not in self.read_log(), "the log leaks"
            assert secret not in pages, "/metrics or /status.json leaks"
        for tap in self.taps:
            assert KEY.encode() not in bytes(tap.body) + repr(tap.response.headers.raw).encode(), "a response leaks"

    async def _tap(self, response: httpx2.Response) -> None:
        response.stream = Tap(response)
        self.taps.append(response.stream)


@asynccontextmanager
async def in_process(config: Path, log: Path, **settings: Any) -> AsyncIterator[Running]:
    """Run the proxy on this event loop. The caller sends its log to the file `log`."""
    from spliceway.config.settings import Settings
    from spliceway.server.run import Proxy

    server = Proxy(Settings(config=config, port=0, **settings))
    await server.start()
    running = Running(server.port, config, log.read_text, _key(settings.get("api_keys")))
    running.server = server
    try:
        yield running
    finally:
        pages = await running.pages()
        await running.http.aclose()
        server.settings.grace = 0
        await server.stop()
    running.assert_no_leak(pages)


@asynccontextmanager
async def in_subprocess(
    config: Path, *flags: str, env: dict[str, str] | None = None, clean: bool = False, **popen: Any
):
    """Run `spliceway serve`, with its log beside `config`. A `clean` one has no variables but `env`."""
    port = reserved_port()
    command = [sys.executable, "-m", "spliceway", "serve", "--config", str(config), "--port", str(port), *flags]
    log, env = config.with_suffix(".log"), {**({} if clean else os.environ), **(env or {})}
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(*command, env=env, stdout=output, stderr=output, **popen)
    running = Running(port, config, log.read_text, _key(env.get("SPLICEWAY_API_KEYS")))
    running.process = process
    try:
        await until(lambda: process.returncode is not None or _listens(port), 30)
        assert process.returncode is None, log.read_text()
        yield running
    finally:
        pages = await running.pages() if process.returncode is None else ""
        await running.http.aclose()
        await _end(process)
    running.assert_no_leak(pages)


async def _end(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), 3)
        except TimeoutError:
            process.kill()
    await process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _key(api_keys: str | None) -> str:
    return api_keys.replace(",", " ").split()[0] if api_keys else CLIENT_KEY
