"""One set of tests for our transport and for httpx's own, through the client that uses them, on both event loops."""

import asyncio
import functools
import gzip
import socket
import ssl
import sys
import zlib
from contextlib import AsyncExitStack, suppress

import pytest

from spliceway.config.schema import Policy
from spliceway.config.target import Target
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.request import UpstreamRequest
from spliceway.routing.failure import Fault, Kind
from spliceway.upstream.client import READ_ERRORS, UpstreamClient, stock_transport
from spliceway.upstream.credentials import FixedKey
from spliceway.upstream.transport import CROSSING_SECONDS, DirectTransport
from testkit.scripts import in_turn, status
from testkit.upstream import Call, Upstream
from tests.support.proxy import until

OK = status(200, "ok")
TARGET = Target("a/x", "a", "x", "", policy=Policy(timeout={"connect": 2}))


class Rig:
    def __init__(self, kind: str, stack: AsyncExitStack) -> None:
        self.kind, self.stack, self.tls = kind, stack, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        transport = DirectTransport(lambda: self.tls) if kind == "direct" else stock_transport(self.tls, None)
        self.client = UpstreamClient(transport)
        stack.push_async_callback(transport.aclose)
        stack.push_async_callback(self.client.close)

    async def upstream(self, script, **options) -> Upstream:
        return await self.stack.enter_async_context(Upstream(script, keep_alive=True, **options))

    async def server(self, handle) -> str:
        """For what happens before a request has been read."""
        server = await asyncio.start_server(handle, "127.0.0.1", 0)
        self.stack.callback(server.close)
        return f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    async def post(self, url: str, body: bytes = b"{}", headers=None):
        call = UpstreamRequest(DIALECTS["chat"], url, body, headers or {})
        return await self.client.send(TARGET, call, FixedKey("authorization", "key-1"))

    async def fetch(self, url: str, body: bytes = b"{}") -> tuple[int, bytes]:
        reply = await self.post(url, body)
        try:
            return reply.status, b"".join([data async for data in reply.chunks])
        finally:
            self.client.release(reply, finished=True)
            await asyncio.sleep(0.01)

    async def failure(self, url: str):
        with pytest.raises(Fault) as caught:
            await self.fetch(url)
        return caught.value.failure


def on_each(test):
    """Runs `test(rig, ...)` with each transport on each event loop."""

    @pytest.mark.parametrize("loop", ["asyncio"] + ["uvloop"] * (sys.platform != "win32"))
    @pytest.mark.parametrize("rig", ["direct", "stock"])
    @functools.wraps(test)
    def run(rig, loop, **arguments):
        async def main():
            async with AsyncExitStack() as stack, asyncio.timeout(20):
                await test(Rig(rig, stack), loop, **arguments)

        __import__(loop).run(main())

    return run


def raw(data: bytes, *, then=None):
    async def script(call):
        call.writer.write(data)
        await (then(call) if then else asyncio.sleep(0))

    return script


async def close(call):
    call.writer.close()


@on_each
async def test_a_request_arrives_as_it_was_made_and_connections_are_reused(rig, loop):
    server, big = await rig.upstream(OK), b"x" * 300_000
    assert [await rig.fetch(server.url + "/a?b=c", body) for body in (b"{}", big, b"{}")] == [(200, b"ok")] * 3
    assert [(call.path, call.key, call.content, call.connection) for call in server.calls[:2]] == [
        ("/v1/a?b=c", "key-1", b"{}", 1),
        ("/v1/a?b=c", "key-1", big, 1),
    ]
    assert server.calls[0].headers["host"] == server.url.split("/")[2]
    assert server.connections == 1


@on_each
async def test_a_line_break_in_a_header_is_not_sent(rig, loop):
    server = await rig.upstream(OK)
    with pytest.raises(Fault):
        await rig.post(server.url, headers={"x-a": "b\r\nx-injected: c"})
    assert not server.calls


@on_each
async def test_tls_needs_a_known_authority(rig, loop, certificate):
    server = await rig.upstream(OK, tls=certificate.server)
    assert "SSL_CERT_FILE" in (await rig.failure(server.url)).reason
    rig.tls.load_verify_locations(certificate.path)
    assert [await rig.fetch(server.url) for _ in range(2)] == [(200, b"ok")] * 2
    assert server.connections == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's loopback range and its backlog")
@pytest.mark.parametrize("how", ["refuses", "silent"])
@on_each
async def test_a_dead_first_address_is_passed_over(rig, loop, how):
    server = await rig.upstream(OK)
    port = int(server.url.split(":")[2].removesuffix("/v1"))
    if how == "silent":
        # A listener whose backlog is full lets further handshakes go unanswered.
        rig.stack.enter_context(socket.create_server(("127.0.0.2", port), backlog=0))
        rig.stack.enter_context(socket.create_connection(("127.0.0.2", port)))

    async def lookup(name, *_, **__):
        hosts = [name] if name in ("127.0.0.2", "127.0.0.1") else ["127.0.0.2", "127.0.0.1"]
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (host, port)) for host in hosts]

    asyncio.get_running_loop().getaddrinfo = lookup
    assert await rig.fetch(f"http://localhost:{port}/") == (200, b"ok")


@on_each
async def test_a_closed_port_is_a_network_failure(rig, loop):
    assert (await rig.failure((await rig.upstream(None)).url)).kind is Kind.NETWORK


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\n\r\n"])
@on_each
async def test_a_connection_that_closed_while_idle_is_replaced(rig, loop, farewell):
    server = await rig.upstream(OK)
    await rig.fetch(server.url)
    server.calls[0].writer.write(farewell)
    server.calls[0].writer.close()
    await asyncio.sleep(0.02)
    assert await rig.fetch(server.url) == (200, b"ok")
    assert [call.connection for call in server.calls] == [1, 2]


@pytest.mark.parametrize("drop", [close, Call.reset])
@on_each
async def test_a_request_that_the_server_had_time_to_work_on_is_not_sent_again(rig, loop, drop):
    async def works_then_dies(call):
        await asyncio.sleep(4 * CROSSING_SECONDS)
        await drop(call)

    server = await rig.upstream(in_turn(OK, works_then_dies, OK))
    await rig.fetch(server.url)
    assert (await rig.failure(server.url)).kind is Kind.NETWORK
    assert len(server.calls) == 2


@on_each
async def test_a_new_connection_that_closes_is_not_tried_again(rig, loop):
    server = await rig.upstream(close)
    assert (await rig.failure(server.url)).kind is Kind.NETWORK
    assert len(server.calls) == 1


@on_each
async def test_a_large_body_can_be_refused_before_it_is_read(rig, loop):
    async def refuse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 413 Too Large\r\ncontent-length: 3\r\nconnection: close\r\n\r\nbig")
        # As nginx does, it discards what is still on its way, so that its reply is not lost in a reset.
        with suppress(OSError):
            while await reader.read(1 << 20):
                pass
        writer.close()

    assert await rig.fetch(await rig.server(refuse), bytes(20 << 20)) == (413, b"big")


CHUNKED = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\nok\r\n"
BROKEN = {
    "a second head": raw(CHUNKED + b"HTTP/1.1 502 Bad Gateway\r\n\r\n", then=Call.hang),
    "a bad size": raw(CHUNKED + b"zz\r\nno\r\n", then=Call.hang),
    "no last chunk": raw(CHUNKED, then=close),
    "a short body": raw(b"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nok", then=close),
    "a reset": raw(CHUNKED, then=Call.reset),
}


@pytest.mark.parametrize("name", BROKEN)
@on_each
async def test_broken_framing_is_an_error_after_the_bytes_before_it(rig, loop, name):
    reply = await rig.post((await rig.upstream(BROKEN[name])).url)
    assert await anext(reply.chunks) == b"ok"
    with pytest.raises(READ_ERRORS):
        await anext(reply.chunks)
    rig.client.release(reply, finished=False)


@pytest.mark.parametrize(
    "head", [b"SSH-2.0\r\n\r\n", b"HTTP/1.1 200 OK\r\nx: " + b"y" * (1 << 20)], ids=["ssh", "endless"]
)
@on_each
async def test_a_head_that_is_not_http_or_never_ends_is_a_failure(rig, loop, head):
    assert (await rig.failure((await rig.upstream(raw(head, then=Call.hang))).url)).kind is Kind.NETWORK


UNUSUAL = {
    "until close": raw(b"HTTP/1.0 200 OK\r\n\r\nok", then=close),
    "interim": raw(b"HTTP/1.1 103 Early Hints\r\nlink: </a>\r\n\r\n" + CHUNKED + b"0\r\n\r\n"),
    "trailers": raw(CHUNKED + b"0\r\nx-sum: 1\r\n\r\n"),
    "gzip": status(200, "ok", {"content-encoding": "gzip"}),
    "deflate": status(200, zlib.compress(b"ok"), {"Content-Encoding": "deflate"}),
}


@pytest.mark.parametrize("name", UNUSUAL)
@on_each
async def test_unusual_replies_are_read(rig, loop, name):
    server = await rig.upstream(UNUSUAL[name])
    assert [await rig.fetch(server.url) for _ in range(2)] == [(200, b"ok")] * 2


@on_each
async def test_a_compressed_stream_is_read_live_and_a_cut_in_it_shows(rig, loop):
    packer = zlib.compressobj(wbits=31)

    async def script(call):
        call.open({"content-encoding": "gzip"})
        await call.raw(packer.compress(b"first") + packer.flush(zlib.Z_SYNC_FLUSH))

    server = await rig.upstream(script)
    reply = await rig.post(server.url)
    assert await anext(reply.chunks) == b"first"
    server.calls[0].end()
    with pytest.raises(READ_ERRORS):
        await anext(reply.chunks)
    rig.client.release(reply, finished=False)


@on_each
async def test_a_compressed_bomb_comes_in_small_pieces(rig, loop):
    bomb = gzip.compress(bytes(50 << 20), 1)
    head = b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\ncontent-length: %d\r\n\r\n" % len(bomb)
    reply = await rig.post((await rig.upstream(raw(head + bomb))).url)
    assert len(await anext(reply.chunks)) <= 4 << 20
    rig.client.release(reply, finished=False)


@on_each
async def test_a_slow_reader_holds_the_server_back(rig, loop):
    piece, count, written = b"x" * (1 << 16), 1024, []

    async def floods(call):
        call.open()
        for _ in range(count):
            call.writer.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            await call.writer.drain()
            written.append(1)
        call.end()

    server = await rig.upstream(in_turn(floods, OK))
    reply = await rig.post(server.url)
    await asyncio.sleep(0.2)
    assert len(written) < count / 4
    assert sum([len(data) async for data in reply.chunks]) == count * len(piece)
    rig.client.release(reply, finished=True)
    await asyncio.sleep(0.01)
    assert (await rig.fetch(server.url), server.connections) == ((200, b"ok"), 1)


@pytest.mark.parametrize("phase", ["handshake", "sending", "waiting", "reading"])
@on_each
async def test_cancelling_hangs_up_in_each_phase(rig, loop, phase):
    reached, may_read, hung_up = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def handle(reader, writer):
        await reader.read(1)
        writer.write(CHUNKED if phase == "reading" else b"")
        reached.set()
        await may_read.wait()
        with suppress(OSError):
            while await reader.read(1 << 20):
                pass
        writer.close()
        hung_up.set()

    url = (await rig.server(handle)).replace("http", "https" if phase == "handshake" else "http")
    task = asyncio.create_task(rig.fetch(url, bytes(20 << 20 if phase == "sending" else 2)))
    await reached.wait()
    await asyncio.sleep(0.02)
    task.cancel()
    await asyncio.wait([task])
    may_read.set()
    await until(hung_up.is_set, 3)
    assert task.cancelled()


@on_each
async def test_tcp_keepalive_is_on(rig, loop):
    reply = await rig.post((await rig.upstream(raw(CHUNKED, then=Call.hang))).url)
    holder = reply.response.stream._transport if rig.kind == "direct" else reply.response.extensions["network_stream"]
    assert holder.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    rig.client.release(reply, finished=False)
