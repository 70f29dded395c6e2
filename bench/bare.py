"""A relay on Spliceway's HTTP stack that does nothing else: the floor for its own figures.

It reads no JSON, and has no fallback, time limit, log or metric. With `session` it calls the upstream through
aiohttp's ClientSession, as most programs would.
"""

import gc
import sys
from functools import cache

import aiohttp
import uvicorn
from starlette.types import Receive, Scope, Send

from spliceway.config.target import Target
from spliceway.dialects.request import Fitted
from spliceway.upstream import Upstream

MODE, ORIGIN, PORT = sys.argv[1:]
TARGET = Target("bare/model", "bare", "model", ORIGIN)
upstream = cache(Upstream)
session = cache(
    lambda: aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())
)


async def relay(scope: Scope, receive: Receive, send: Send) -> None:
    messages = [await receive()]
    while messages[-1].get("more_body"):
        messages.append(await receive())
    url, body = ORIGIN + scope["path"], b"".join(message["body"] for message in messages)
    if MODE == "session":
        reply = await session().post(url, data=body)
        await _copy(reply.headers["content-type"], reply.content, send)
    else:
        response = await upstream().post(TARGET, Fitted("chat", url, body, {}), None)
        await _copy(response.head.headers["content-type"], response.content, send)
        upstream().release(response, finished=True)


async def _copy(kind: str, content: aiohttp.StreamReader, send: Send) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", kind.encode())]})
    more = True
    while more:
        data = await content.readany()
        more = not content.at_eof()
        await send({"type": "http.response.body", "body": data, "more_body": more})


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(20_000)
    uvicorn.run(relay, port=int(PORT), lifespan="off", access_log=False, proxy_headers=False, server_header=False)
