"""Credentials. Each is asked to sign a finished request, and may wait to do so (see `config.target.Credential`)."""

from dataclasses import dataclass, field

import httpx2 as httpx


@dataclass(frozen=True, slots=True)
class FixedKey:
    """Equal keys are one credential, so what a pool has learnt of a key outlives a reload."""

    header: str
    key: str = field(repr=False)

    async def sign(self, request: httpx.Request) -> None:
        request.headers[self.header] = f"Bearer {self.key}" if self.header == "authorization" else self.key


@dataclass(frozen=True, slots=True)
class Login:
    """A caller's own key or login, with the headers that go with it. It lives only as long as its request."""

    headers: tuple[tuple[str, str], ...] = field(repr=False)

    async def sign(self, request: httpx.Request) -> None:
        request.headers.update(self.headers)
