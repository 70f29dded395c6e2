"""A model server for every API that parses no JSON, in a process of its own.

An `Order` in the prompt says what to answer. Every path under /down/ answers 503. Embeddings are always `vectors()`.
"""

import asyncio
import json
import multiprocessing
import random
import socket
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import uvloop

from testkit.answer import Answer, Tool
from testkit.formats import FORMATS, Event
from testkit.native import NATIVE_FORMATS

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
_MARKS = PATHS | {"gemini": "generatecontent", "converse": "/converse"}
"""What a call's path holds, in lower case."""
_STREAM_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: %b\r\ntransfer-encoding: chunked\r\n\r\n"


class Order(NamedTuple):
    words: int
    """Each is one chunk of a stream."""
    stream: bool = True
    pace_ms: int = 0
    as_call: bool = False
    """The words are the arguments of a tool call."""

    @property
    def prompt(self) -> str:
        return f"Say @{self.words},{self.stream:d},{self.pace_ms},{self.as_call:d}@"

    def text(self, api: str) -> str:
        """The last word shows which API was called."""
        words = "".join(f"w{i} " for i in range(self.words)) + api
        return json.dumps({"arg0": words}) if self.as_call else words


@cache
def vectors() -> list[list[float]]:
    """About 2 MB of JSON."""
    rng = random.Random(0)
    return [[round(rng.uniform(-0.1, 0.1), 9) for _ in range(1536)] for _ in range(100)]


def certify(folder: Path) -> Path:
    """Write a CA's certificate, which is returned, and beside it a key and a certificate for 127.0.0.1."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    authority = "-subj /CN=bench-ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign"
    server = """-subj /CN=bench -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"""
    for flags in (authority, server):
        subprocess.run(f"{new} {flags}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem"


@contextmanager
def serving(ca: Path | None = None) -> Iterator[str]:
    """Yield the server's origin. With `ca`, from `certify`, it speaks TLS."""
    with socket.create_server(("127.0.0.1", 0), backlog=8192) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener, ca), daemon=True)
        process.start()
        try:
            plain = socket.create_connection(listener.getsockname(), timeout=30)
            trust = ca and ssl.create_default_context(cafile=ca)
            with trust.wrap_socket(plain, server_hostname="127.0.0.1") if trust else plain as probe:
                probe.sendall(b"GET /v1/models HTTP/1.1\r\n\r\n")
                probe.recv(1024)
            yield f"{'https' if ca else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


def _serve(listener: socket.socket, ca: Path | None) -> None:
    tls = None
    if ca:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(ca.with_name("server.pem"), ca.with_name("server.key"))

    async def forever() -> None:
        server = await asyncio.start_server(_connection, sock=listener, backlog=8192, limit=1 << 24, ssl=tls)
        await server.serve_forever()

    with suppress(KeyboardInterrupt):
        uvloop.run(forever())


async def _connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    # uvloop raises RuntimeError on a write to a closed connection.
    with suppress(asyncio.IncompleteReadError, OSError, RuntimeError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            if head.startswith(b"get"):
                writer.write(_reply(200, {"object": "list", "data": [{"id": "model-0", "object": "model"}]}))
                continue
            body = await reader.readexactly(int(head.split(b"content-length:")[1].split(b"\r")[0]))
            # No history holds an @, so the order is found without reading the JSON.
            order = body[body.rindex(b"@", 0, end := body.rindex(b"@")) + 1 : end]
            (first, *rest), pace = _script(head.split(b" ", 2)[1].decode(), order)
            writer.write(first)
            for part in rest:
                await asyncio.sleep(pace)
                writer.write(part)
    writer.close()


@cache
def _script(path: str, wanted: bytes) -> tuple[list[bytes], float]:
    """The writes that make up a reply, and the seconds between them."""
    if path.endswith("/embeddings"):
        data = [{"object": "embedding", "index": i, "embedding": each} for i, each in enumerate(vectors())]
        usage = {"prompt_tokens": 800, "total_tokens": 800}
        return [_reply(200, {"object": "list", "data": data, "model": "model-0", "usage": usage})], 0
    api = next(api for api, mark in _MARKS.items() if mark in path)
    words, stream, pace_ms, as_call = map(int, wanted.split(b","))
    form: Any = (FORMATS | NATIVE_FORMATS)[api]({"model": "model-0"}, "0123456789abcdefghijklmn")
    text = Order(words, as_call=bool(as_call)).text(api)
    answer = Answer(tools=(Tool("tool0", text),)) if as_call else Answer(text)
    if path.startswith("/down/"):
        return [_reply(503, form.error_body(503))], 0
    if not stream:
        return [_reply(200, form.whole(answer))], 0
    events = list(form.events(answer))
    head = _STREAM_HEAD % form.content_type.encode()
    framed = [form.frame(event) if api in NATIVE_FORMATS else _frame(event) for event in events]
    chunks = [_chunk(each.encode() if isinstance(each, str) else each) for each in framed]
    if not pace_ms:
        return [b"".join([head, *chunks, b"0\r\n\r\n"])], 0
    last = max(i for i, event in enumerate(events) if not form.closes(event))
    opening, closing = [head, *chunks[: last - words]], [*chunks[last - 1 :], b"0\r\n\r\n"]
    return [b"".join(opening), *chunks[last - words : last - 1], b"".join(closing)], pace_ms / 1000


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def _frame(event: Event) -> str:
    if isinstance(event, str):
        text = f"data: {event}\n\n"
    elif "type" in event:
        text = f"event: {event['type']}\ndata: {_compact(event)}\n\n"
    else:
        # OpenAI's own chunks carry these two, and a gateway pays for every field.
        choices = [{**choice, "logprobs": None} for choice in event["choices"]]
        text = f"data: {_compact({**event, 'system_fingerprint': 'fp_0123456789', 'choices': choices})}\n\n"
    return text


def _reply(status: int, body: object) -> bytes:
    text = _compact(body)
    return (
        f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {len(text)}\r\n\r\n{text}".encode()
    )


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
