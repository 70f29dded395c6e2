"""Load the config again when it, or a secret file that it names, has changed."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spliceway.config.source import ConfigSource
from spliceway.errors import ConfigError
from spliceway.server.gateway import Gateway
from spliceway.telemetry.hub import Telemetry

POLL_SECONDS = 0.4


class Reloader:
    def __init__(self, path: Path, source: ConfigSource, gateway: Gateway, telemetry: Telemetry) -> None:
        self._asked = asyncio.Event()
        self._path, self._source, self._gateway, self._telemetry = path, source, gateway, telemetry
        self._awaited: Iterable[Path] = ()
        """The secret files of a config that could not be loaded."""
        self._loaded = self._state()

    def ask(self) -> None:
        """Reload now."""
        self._asked.set()

    async def run(self) -> None:
        """Polling follows symbolic links, so it also sees Kubernetes swap a ConfigMap's folder."""
        seen = self._loaded
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._asked.wait()
            before, seen = seen, self._state()
            # Half of a file can be valid too, so a change must stand still for one poll.
            if self._asked.is_set() or (seen == before and seen != self._loaded):
                self._asked.clear()
                await self._reload()
                self._loaded = {path: seen.get(path, stamp) for path, stamp in self._state().items()}

    async def _reload(self) -> None:
        try:
            self._gateway.use(await asyncio.to_thread(self._source.load))
        except ConfigError as error:
            self._awaited = error.secret_files
            self._telemetry.reloaded(str(self._path), str(error))
        else:
            self._awaited = ()
            self._telemetry.reloaded(str(self._path))

    def _state(self) -> dict[Path, object]:
        paths: Iterable[Path] = (self._path, *self._gateway.catalog.secret_files, *self._awaited)
        return {path: _stamp(path) for path in paths}


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
