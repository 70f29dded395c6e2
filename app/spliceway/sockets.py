"""What the two sides of the proxy do alike with a socket."""

import asyncio

_COPY_BELOW = 1 << 16


def write_together(transport: asyncio.Transport, head: bytes, body: bytes) -> None:
    """A small body is copied to join its head, which saves a system call."""
    if len(body) < _COPY_BELOW:
        transport.write(head + body)
    else:
        transport.write(head)
        transport.write(body)
