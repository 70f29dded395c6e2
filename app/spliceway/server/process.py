"""What a proxy with a process of its own sets up: the event loop, signals, limits and the collector."""

import asyncio
import gc
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import TypeVar

from spliceway.server.run import Proxy

T = TypeVar("T")


def run_loop(main: Coroutine[None, None, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(main)
    import uvloop

    return uvloop.run(main)


async def serve(proxy: Proxy) -> None:
    """Run a started proxy until SIGTERM or SIGINT. A second one ends the grace period."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()

    def on_stop() -> None:
        proxy.hurry()
        stopping.set()

    # On Windows there are no such handlers, and Ctrl-C stops the process at once.
    with suppress(NotImplementedError):
        loop.add_signal_handler(signal.SIGTERM, on_stop)
        loop.add_signal_handler(signal.SIGINT, on_stop)
        loop.add_signal_handler(signal.SIGHUP, proxy.reload)
    tune()
    await stopping.wait()
    await proxy.stop()


def tune() -> None:
    if sys.platform != "win32":
        _raise_file_limit()
    # What exists now lives for ever, and a request frees its own objects, so the collector has little to find.
    gc.freeze()
    # Failed attempts and old configs do leave cycles. By default those would wait for two million more objects.
    gc.set_threshold(20_000, 1, 1)
    # While a thread fits a large body, the event loop waits this long for its turn after every system call.
    sys.setswitchinterval(0.0005)
    # Freeing one large block tells glibc to keep such blocks, and not fault in new pages for every large body.
    bytes(16 << 20)


def _raise_file_limit() -> None:
    """A stream takes two sockets, and the usual soft limit is 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(1 << 16, hard if hard > 0 else 1 << 16)), hard))
