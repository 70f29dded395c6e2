"""A scripted upstream, on a raw loopback socket so that it can fail exactly."""

import asyncio
import gzip
import json
import re
import socket
import ssl
import struct
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from testkit.answer import KEY, Answer, as_answer
from testkit.formats import FORMATS, Event, Json
from testkit.native import NATIVE_FORMATS

Script = Callable[["Call"], Awaitable[None]]
"""What an upstream does with one call."""


@dataclass(eq=False)
class Call:
    """One request to an upstream, and the means to reply to it. The path says which API it is in."""

    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    content: bytes = field(repr=False)
    number: int
    """Its place among this upstream's calls, from 1."""
    connection: int
    """Which of this upstream's connections it came on, from 1."""
    keep_alive: bool
    reader: asyncio.StreamReader = field(repr=False)
    writer: asyncio.StreamWriter = field(repr=False)
    at: float = field(default_factory=time.monotonic)
    sent: bytearray = field(default_factory=bytearray, repr=False)
    """The body of the reply so far."""
    hung_up: asyncio.Event = field(default_factory=asyncio.Event, repr=False)
    """Set when the proxy closes the connection during `hang`."""

    @cached_property
    def body(self) -> Json:
        return json.loads(self.content)

    @property
    def api(self) -> str:
        if re.search(r"(?i)generatecontent|/converse", self.path):
            return "converse" if "/converse" in self.path else "gemini"
        return (
            "anthropic"
            if re.search("/messages|awPredict", self.path)
            else "responses"
            if "/responses" in self.path
            else "chat"
        )

    @property
    def stream(self) -> bool:
        """Whether it asks for a stream."""
        return self.path.endswith(("?alt=sse", "/converse-stream")) or bool(self.body.get("stream"))

    @property
    def key(self) -> str:
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        return bearer or next(filter(None, map(self.headers.get, ("x-api-key", "api-key", "x-goog-api-key"))), "")

    @cached_property
    def format(self) -> Any:
        if self.api in NATIVE_FORMATS:
            return NATIVE_FORMATS[self.api].at(self.path, uuid.uuid4().hex[:8])
        return FORMATS[self.api](self.body if self.content.startswith(b"{") else {}, uuid.uuid4().hex[:8])

    @property
    def turns(self) -> list[tuple[str, str]]:
        """The role and text of each message, in any API."""
        if contents := self.body.get("contents"):
            return [(turn["role"].replace("model", "assistant"), _text(turn["parts"])) for turn in contents]
        messages = self.body.get("messages") or self.body["input"]
        if isinstance(messages, str):
            return [("user", messages)]
        return [(message["role"], _text(message.get("content"))) for message in messages if "role" in message]

    def reply(self, status: int, body: object, headers: dict[str, str] | None = None) -> None:
        """Send a whole reply: text or bytes as they are, else JSON. `content-encoding: gzip` compresses it."""
        headers = {"content-type": "application/json", **(headers or {})}
        data = self._bytes(body if isinstance(body, str | bytes) else json.dumps(body))
        data = gzip.compress(data) if headers.get("content-encoding") == "gzip" else data
        self.writer.write(self._head(status, {**headers, "content-length": str(len(data))}) + data)

    def open(self, headers: dict[str, str] | None = None) -> None:
        """Start a chunked 200, by default an event stream."""
        headers = {"content-type": self.format.content_type, "transfer-encoding": "chunked", **(headers or {})}
        self.writer.write(self._head(200, headers))

    async def raw(self, data: str | bytes, pause: float = 0) -> None:
        """Send one HTTP chunk."""
        if data := self._bytes(data):
            self.writer.write(b"%x\r\n%s\r\n" % (len(data), data))
        await self.writer.drain()
        await asyncio.sleep(pause)

    async def send(self, *events: Event, pause: float = 0) -> None:
        """Send each event in a chunk of its own."""
        for event in events:
            await self.raw(self.format.frame(event), pause)

    async def begin(self, answer: Answer | str = "", pause: float = 0) -> None:
        """Start a stream and send `answer` up to its last delta, closing nothing after that."""
        events = list(self.format.events(as_answer(answer)))
        while events and self.format.closes(events[-1]):
            events.pop()
        self.open()
        await self.send(*events, pause=pause)

    async def answer(self, answer: Answer | str, pause: float = 0, headers: dict[str, str] | None = None) -> None:
        """Send all of `answer`, streamed or whole as the request asks."""
        if not self.stream:
            return self.reply(200, self.format.whole(as_answer(answer)), headers)
        self.open(headers)
        await self.send(*self.format.events(as_answer(answer)), pause=pause)
        self.end()

    def end(self) -> None:
        """End a chunked body cleanly."""
        self.writer.write(b"0\r\n\r\n")

    async def reset(self, after: float = 0.03) -> None:
        # A reset can make the reader discard what it has not yet looked at.
        await asyncio.sleep(after)
        with suppress(OSError):
            linger = struct.pack("ii", 1, 0)
            self.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        self.writer.transport.abort()

    async def hang(self) -> None:
        """Say nothing until the proxy closes the connection."""
        with suppress(OSError):
            await self.reader.read()
        self.hung_up.set()

    def _head(self, status: int, headers: dict[str, str]) -> bytes:
        headers = headers if self.keep_alive else {"connection": "close", **headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {status} X\r\n{lines}\r\n".encode()

    def _bytes(self, data: str | bytes) -> bytes:
        # A lone surrogate becomes its JSON escape.
        data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        # A binary event has checksums, so it must stay as it is.
        data = data if data.startswith(b"\0") else data.replace(b"<key>", (self.key or "none").encode())
        self.sent += data
        return data


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or [])


class Upstream:
    """`async with Upstream(script) as upstream` serves every API under `upstream.url`.

    `script` can be replaced at any time. With None, the port refuses connections. An exception in a script
    is raised on leaving the block.
    """

    def __init__(self, script: Script | None, *, keep_alive: bool = False, tls: ssl.SSLContext | None = None) -> None:
        self.script, self.keep_alive, self._tls = script, keep_alive, tls
        self.calls: list[Call] = []
        self.connections = 0
        self._socket = socket.socket(proto=socket.IPPROTO_TCP)
        self._socket.bind(("127.0.0.1", 0))
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._socket.getsockname()[1]}/v1"
        self._server: asyncio.Server | None = None
        self._tasks: set[asyncio.Task] = set()
        self._errors: list[Exception] = []

    def provider(self, api: str = "chat", **more: object) -> Json:
        """This upstream's entry under `provider` in a config file."""
        return {"base_url": self.url, "api": api, "api_key": KEY, **more}

    async def __aenter__(self) -> Self:
        if self.script:
            self._server = await asyncio.start_server(self._serve, sock=self._socket, backlog=4096, ssl=self._tls)
        return self

    async def __aexit__(self, *_: object) -> None:
        (self._server or self._socket).close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._errors:
            raise self._errors[0]

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._tasks.add(task := asyncio.current_task())
        connection = self.connections = self.connections + 1
        try:
            while True:
                request = await _read_request(reader)
                if "content-length" not in request[1]:
                    # Some gateways first ask for the list of models.
                    break
                self.calls.append(Call(*request, len(self.calls) + 1, connection, self.keep_alive, reader, writer))
                await self.script(self.calls[-1])
                await writer.drain()
                if not self.keep_alive:
                    break
        except (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        except Exception as error:
            self._errors.append(error)
        finally:
            writer.close()
            self._tasks.discard(task)


async def _read_request(reader: asyncio.StreamReader) -> tuple[str, dict[str, str], bytes]:
    start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return start.split()[1], headers, await reader.readexactly(int(headers.get("content-length", 0)))
