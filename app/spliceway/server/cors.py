"""Lets web pages from the origins listed under `cors` call the proxy."""

from collections.abc import Awaitable

from fastapi import Response
from starlette.types import Message, Send


def allowing(origin: bytes, send: Send) -> Send:
    """Like `send`, but the page may read the reply."""
    added = [(b"access-control-allow-origin", origin), (b"access-control-expose-headers", b"*"), (b"vary", b"origin")]

    def send_allowed(message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            message = {**message, "headers": [*message["headers"], *added]}
        return send(message)

    return send_allowed


def preflight(received: dict[bytes, bytes]) -> Response:
    response = Response(status_code=204)
    response.raw_headers += [
        (b"access-control-allow-methods", b"GET, POST"),
        (b"access-control-allow-headers", received.get(b"access-control-request-headers", b"")),
        (b"access-control-allow-private-network", b"true"),
        (b"access-control-max-age", b"600"),
    ]
    return response
