"""Sends a request, and reads the reply quickly, slowly or not to its end."""

import asyncio
import socket
from dataclasses import dataclass
from random import Random

import aiohttp

from bench.soak.answers import SCHEMA, TOOLS
from bench.soak.plan import Case
from testkit.answer import PROMPT
from testkit.formats import OFFERS_MAIL, Json

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
_PARAMETERS = {"type": "object", "properties": {"query": {"type": "string"}, "n": {"type": "integer"}}}


@dataclass
class Reply:
    status: int = 0
    body: bytes = b""
    id: str = ""
    """The request's id in the proxy's log."""
    left: bool = False
    broken: str = ""
    """How the connection failed, if it did."""


def request(api: str, model: str, shape: str, stream: bool, prompt: str = PROMPT) -> Json:
    turns = [{"role": "user", "content": prompt}]
    form = {"name": "rows", "schema": SCHEMA}
    if api == "chat":
        body: Json = {"messages": turns, **({"stream_options": {"include_usage": True}} if stream else {})}
        tools = [{"type": "function", "function": {"name": name, "parameters": _PARAMETERS}} for name in TOOLS]
        structured: Json = {"response_format": {"type": "json_schema", "json_schema": form}}
    elif api == "responses":
        body = {"input": turns}
        tools = [{"type": "function", "name": name, "parameters": _PARAMETERS} for name in TOOLS]
        structured = {"text": {"format": {"type": "json_schema", **form}}}
    else:
        body = {"messages": turns, "max_tokens": 32_000}
        tools = [{"name": name, "input_schema": _PARAMETERS} for name in TOOLS]
        structured = {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
    more = {"tools": {"tools": tools}, "json": structured, "hosted": OFFERS_MAIL.get(api, {})}.get(shape, {})
    return {"model": model, "stream": stream, **body, **more}


class Client:
    def __init__(self, url: str, patience: float) -> None:
        self._patience = patience
        limit = aiohttp.ClientTimeout(total=60 * patience)
        self._quick = aiohttp.ClientSession(url, connector=aiohttp.TCPConnector(limit=0), timeout=limit)
        narrow = aiohttp.TCPConnector(limit=0, socket_factory=_narrow_socket)
        self._slow = aiohttp.ClientSession(url, connector=narrow, timeout=limit, read_bufsize=1024)

    async def close(self) -> None:
        await self._quick.close()
        await self._slow.close()

    async def ask(self, case: Case) -> Reply:
        body = request(case.api, case.chain.targets[0], case.shape, case.stream, f"Case {case.number}. {PROMPT}")
        session, rng, reply = self._slow if case.habit == "slow" else self._quick, Random(case.seed), Reply()
        leaves = case.habit == "leaves"
        stay = asyncio.timeout(self._patience * rng.random() ** 6 if leaves else None)
        enough = rng.randrange(3000) if leaves else float("inf")
        try:
            async with stay, session.post(PATHS[case.api], json=body) as response:
                reply.status, reply.id = response.status, response.headers.get("x-spliceway-request-id", "")
                if case.habit == "slow":
                    # A long answer fills the buffers, and then waits for longer than the proxy's `idle` limit.
                    await asyncio.sleep(self._patience * (1.5 if case.shape == "long" else rng.random() / 10))
                async for data in response.content.iter_any():
                    reply.body += data
                    if len(reply.body) > enough and not response.content.at_eof():
                        reply.left = True
                        break
        except (TimeoutError, aiohttp.ClientError) as error:
            reply.left = stay.expired()
            reply.broken = "" if reply.left else repr(error)
        return reply


def _narrow_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Loopback would otherwise buffer megabytes, and the proxy would never feel a slow reader."""
    narrow = socket.socket(*address[:3])
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
    narrow.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1024)
    return narrow
