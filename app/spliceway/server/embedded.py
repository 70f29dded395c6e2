"""The proxy inside another program. It leaves that program's signals, logging and collector alone."""

import asyncio
import ipaddress
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fastapi.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from spliceway.config.settings import Settings, read_settings
from spliceway.config.source import ConfigSource
from spliceway.server.run import Proxy
from spliceway.server.runtime import Runtime

Config = str | os.PathLike[str] | Mapping[str, Any]


def _source(config: Config) -> ConfigSource:
    return ConfigSource(config if isinstance(config, Mapping) else Path(config).absolute())


@contextmanager
def serve(config: Config) -> Iterator[str]:
    # The SPLICEWAY_* variables belong to a real deployment, and this proxy is the caller's alone.
    proxy = Proxy(Settings.model_construct(port=0, grace=0, log_level="warning"), source=_source(config))
    started: Future[None] = Future()
    stopping: Future[None] = Future()

    async def run() -> None:
        await proxy.start(own_process=False)
        started.set_result(None)
        await asyncio.wrap_future(stopping)
        await proxy.stop()

    with ThreadPoolExecutor(1, "spliceway") as thread:
        running = thread.submit(asyncio.run, run())
        try:
            wait([started, running], return_when=FIRST_COMPLETED)
            if started.done():
                yield f"{proxy.url}/v1"
        finally:
            stopping.set_result(None)
            running.result()


class EmbeddedApp:
    """An ASGI app. It starts with its server, or with its first request if it is given no lifespan events."""

    def __init__(self, config: Config) -> None:
        # The server chooses the address, so that is checked for each request.
        self._runtime = Runtime(read_settings(host="127.0.0.1"), source=_source(config))
        self._loop: asyncio.AbstractEventLoop | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        if scope["type"] == "websocket":
            return await send({"type": "websocket.close"})
        self._open()
        runtime, address = self._runtime, str((scope.get("server") or [""])[0])
        if _is_public(address) and not (runtime.access.has_keys or runtime.settings.allow_unauthenticated):
            why = "Beyond loopback this proxy needs client keys, or SPLICEWAY_ALLOW_UNAUTHENTICATED=true."
            return await PlainTextResponse(why, 403)(scope, receive, send)
        # A test client calls the app directly, under a made-up host name that no web page could reach.
        own_name = [(name, value) for name, value in scope["headers"] if (name, value) != (b"host", address.encode())]
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        await runtime.app({**scope, "path": path, "root_path": "", "headers": own_name}, receive, send)

    def _open(self) -> None:
        """Some test clients run each request on a new event loop."""
        if (loop := asyncio.get_running_loop()) is not self._loop:
            if self._loop:
                self._runtime.telemetry.close()
            self._loop = loop
            self._runtime.open()

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        self._open()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self._runtime.close()
        self._loop = None
        await send({"type": "lifespan.shutdown.complete"})


def _is_public(address: str) -> bool:
    with suppress(ValueError):
        return not ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
    return False
