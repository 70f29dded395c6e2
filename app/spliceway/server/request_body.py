"""Compressed request bodies."""

import asyncio
from collections.abc import Callable

import httpx2 as httpx

from spliceway.routing.failure import ApiError

_ENCODINGS = (b"gzip", b"deflate", b"zstd")


def check_encoding(encoding: bytes) -> None:
    if encoding not in _ENCODINGS:
        message = "A request body may be compressed only with gzip, deflate or zstd."
        raise ApiError(415, message, "unsupported_content_encoding")


async def expand(body: bytes, encoding: bytes, admit: Callable[[int], None]) -> bytes:
    """`admit` is told the size of each piece, and raises ApiError to refuse it."""
    packed = httpx.Response(200, headers=[(b"content-encoding", encoding)], stream=httpx.ByteStream(body))
    pieces = []
    try:
        for piece in packed.iter_bytes():
            admit(len(piece))
            pieces.append(piece)
            await asyncio.sleep(0)
    except httpx.DecodingError:
        raise ApiError(400, f"The request body is not valid {encoding.decode()}.", "invalid_content_encoding") from None
    return b"".join(pieces)
