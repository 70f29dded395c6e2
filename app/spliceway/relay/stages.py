"""When many requests are ready at once, they go through the proxy stage by stage, and not one after another.

The whole of a request's code is more than a CPU can predict and cache, but a stage is not. So running one stage for
each of them in a row costs less, by about a fifth when the proxy is saturated.
"""

from collections.abc import Generator
from time import monotonic

CROWDED_SECONDS = 0.00025
"""A request that comes so soon after another was probably ready at the same time, and more may be."""


class Stage:
    """Await it at a stage's start. That takes a turn of the event loop in a crowd, and no time otherwise."""

    __slots__ = ("_entered",)

    def __init__(self) -> None:
        self._entered = 0.0

    def __await__(self) -> Generator[None, None, None]:
        before, self._entered = self._entered, monotonic()
        if self._entered - before < CROWDED_SECONDS:
            # This is all that `asyncio.sleep(0)` does.
            yield
