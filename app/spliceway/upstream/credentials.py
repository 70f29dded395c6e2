"""Credentials. Each is asked to sign a finished request, and may wait to do so (see `config.target.Credential`)."""

import re
import subprocess
import time
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import httpx2 as httpx

from spliceway.upstream.leases import Lease, Leased, Unavailable

COMMAND_SECONDS = 60
COMMAND_KEY_SECONDS = 500
"""A command does not say when its key ends. With this, it is run again after about six minutes."""


def put_key(header: str, key: str, request: httpx.Request) -> None:
    request.headers[header] = f"Bearer {key}" if header == "authorization" else key


class _Constant:
    __slots__ = ()
    secrets: tuple[str, ...] = ()

    def renew(self, refused: httpx.Request) -> bool:
        return False


@dataclass(frozen=True, slots=True)
class FixedKey(_Constant):
    """Equal keys are one credential, so what a pool has learnt of a key outlives a reload."""

    header: str
    key: str = field(repr=False)

    async def sign(self, request: httpx.Request) -> None:
        put_key(self.header, self.key, request)


@dataclass(frozen=True, slots=True)
class Login(_Constant):
    """A caller's own key or login, with the headers that go with it. It lives only as long as its request."""

    headers: tuple[tuple[str, str], ...] = field(repr=False)

    async def sign(self, request: httpx.Request) -> None:
        request.headers.update(self.headers)


@cache
def command_key(header: str, command: str, folder: Path) -> Leased:
    """Cached, so that a provider's models share its key, and it outlives a reload."""
    return Leased("the api_key's command", partial(_run, command, folder), partial(put_key, header))


def _run(command: str, folder: Path) -> Lease:
    done = subprocess.run(
        command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=COMMAND_SECONDS
    )
    if done.returncode:
        raise Unavailable(f"it exited with {done.returncode}")
    if not re.fullmatch(r"[!-~]+", key := done.stdout.decode("utf-8-sig").strip()):
        raise Unavailable("it must print one key, and nothing else")
    return Lease(key, (key,), time.time() + COMMAND_KEY_SECONDS)
