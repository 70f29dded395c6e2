"""A relay on Spliceway's HTTP stack that does nothing else: the floor for its own figures.

It reads no JSON, and has no fallback, time limit, log or metric. With `stock` it calls the upstream through httpx's
own transport, as most programs would.
"""

import gc
import ssl
import sys
from functools import cache

import uvicorn
from starlette.types import Receive, Scope, Send

from spliceway.config.target import Target
from spliceway.dialects.registry import DIALECTS
from spliceway.dialects.request import UpstreamRequest
from spliceway.upstream.client import UpstreamClient, stock_transport

MODE, ORIGIN, PORT = sys.argv[1:]
TARGET = Target("bare/model", "bare", "model", ORIGIN)
upstream = cache(
    lambda: UpstreamClient(stock_transport(ssl.create_default_context(), None) if MODE == "stock" else None)
)


async def relay(scope: Scope, receive: Receive, send: Send) -> None:
    messages = [await receive()]
    while messages[-1].get("more_body"):
        messages.append(await receive())
    url, body = ORIGIN + scope["path"], b"".join(message["body"] for message in messages)
    reply = await upstream().send(TARGET, UpstreamRequest(DIALECTS["chat"], url, body, {}), None)
    headers = [(name, reply.headers[name]) for name in (b"content-type", b"content-length") if name in reply.headers]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    async for data in reply.chunks:
        await send({"type": "http.response.body", "body": data, "more_body": True})
    await send({"type": "http.response.body"})
    upstream().release(reply, finished=True)


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(20_000)
    uvicorn.run(relay, port=int(PORT), lifespan="off", access_log=False, proxy_headers=False, server_header=False)
