"""The direct transport gives a reply's exact body or an httpx error, however the reply is framed, split or cut."""

import asyncio
import ssl
from contextlib import suppress
from random import Random

import httpx2 as httpx

from bench.fuzz.mutate import chop, damage
from spliceway.upstream.transport import DirectTransport

PATIENCE_SECONDS = 20
_INTERIM = [b"", b"", b"HTTP/1.1 100 Continue\r\n\r\n", b"HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n"]
_NEXT = b"HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nnext"


def reply(rng: Random, status: int, body: bytes, framing: str) -> bytes:
    head = rng.choice(_INTERIM) + b"HTTP/1.1 %d X\r\n" % status + rng.choice([b"", b"X-Id: 7\r\n", b"x-empty:\r\n"])
    if framing == "length":
        return head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    if framing == "close":
        return head + b"\r\n" + body
    chunks = [b"%x%b\r\n%b\r\n" % (len(piece), rng.choice([b"", b";a=1"]), piece) for piece in chop(rng, body) if piece]
    trailer = rng.choice([b"", b"x-trailer: 1\r\n"])
    return head + b"Transfer-Encoding: chunked\r\n\r\n%b0\r\n%b\r\n" % (b"".join(chunks), trailer)


async def fetch(transport: DirectTransport, url: str) -> tuple[int | None, bytes]:
    """The status, or None after an error, and the body as far as it came."""
    body = bytearray()
    with suppress(httpx.TransportError):
        response = await transport.handle_async_request(httpx.Request("POST", url))
        async for piece in response.aiter_raw():
            body += piece
        return response.status_code, bytes(body)
    return None, bytes(body)


async def trial(rng: Random, scale: int) -> None:
    status, framing = rng.choice([200, 200, 429, 503]), rng.choice(["length", "chunks", "close"])
    # Each step has its own generator, so that a longer body changes no other choice.
    framer, splitter = Random(rng.random()), Random(rng.random())
    body = rng.choice([rng.randbytes(rng.randint(0, 60)), b"0\r\n\r\n" + _NEXT]) * scale
    sent, harm = reply(framer, status, body, framing), rng.choice(["none", "none", "cut", "damage"])
    if harm != "none":
        sent = sent[: rng.randrange(len(sent))] if harm == "cut" else damage(rng, sent)
    pieces, handlers = list(chop(splitter, sent)), list[asyncio.Task[object] | None]()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handlers.append(asyncio.current_task())
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                first = b"/first" in await reader.readuntil(b"\r\n\r\n")
                for piece in pieces if first else [_NEXT]:
                    writer.write(piece)
                    await writer.drain()
                    await asyncio.sleep(0)
                if first and (harm != "none" or framing == "close"):
                    break
        writer.close()

    async with asyncio.timeout(PATIENCE_SECONDS), await asyncio.start_server(serve, "127.0.0.1") as server:
        origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with DirectTransport(ssl.create_default_context) as transport:
            got, following = await fetch(transport, f"{origin}/first"), await fetch(transport, f"{origin}/next")
        await asyncio.gather(*filter(None, handlers))
    if harm == "none":
        assert got == (status, body), f"misread: {sent!r}"
    elif harm == "cut":
        # A body that ends with its connection cannot show a cut.
        assert body.startswith(got[1]) and (got[0] is None or framing == "close"), f"a cut passed: {sent!r}"
    # What is left of a damaged reply can arrive after the next request has gone out.
    assert following == (200, b"next") or harm == "damage", f"the next request is spoilt: {sent!r}"
