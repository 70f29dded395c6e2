"""What is known of hosted models.

`genai-prices` takes 0.4 s and 22 MB to import. So a short-lived process asks it, when a fact is first needed.
"""

import asyncio
import logging
import subprocess
import sys
from collections.abc import Iterable
from time import monotonic
from typing import ClassVar

import msgspec

from spliceway.config.target import Target

Name = tuple[str, str]
"""See `Target.known_as`."""

KEPT_SECONDS = 3600
"""Some prices depend on the date or the hour."""
MAX_NAMES = 4096


class Rates(msgspec.Struct, frozen=True, gc=False):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    above: int = 0
    """They apply to a prompt of more than so many tokens."""


class Facts(msgspec.Struct, frozen=True):
    context: int | None = None
    tiers: tuple[Rates, ...] = ()
    """From the smallest prompt up. Empty if the price is not known."""


UNKNOWN = Facts()


def look_up(names: Iterable[Name]) -> dict[Name, Facts]:
    if not (names := list(names)):
        return {}
    # Without -P, a file in the working folder could stand in for a module.
    command = [sys.executable, "-P", "-m", "spliceway.facts.lookup"]
    try:
        done = subprocess.run(
            command,
            input=msgspec.json.encode(names),
            capture_output=True,
            check=True,
            timeout=30,
            start_new_session=True,
        )
        return dict(zip(names, msgspec.json.decode(done.stdout, type=list[Facts]), strict=True))
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        logging.getLogger(__name__).warning("prices and context windows could not be looked up: %s", error)
        return dict.fromkeys(names, UNKNOWN)


class FactBook:
    _known: ClassVar[dict[Name, tuple[Facts, float]]] = {}
    """Shared by all the proxies in a process."""

    def __init__(self) -> None:
        self._wanted: set[Name] = set()
        self._lookup: asyncio.Task[None] | None = None

    def known(self, target: Target) -> Facts | None:
        """None until it has been looked up, which this starts."""
        if target.known_as is None:
            return UNKNOWN
        facts, until = self._known.get(target.known_as, (None, 0))
        if until < monotonic():
            self._wanted.add(target.known_as)
            self._lookup = self._lookup or asyncio.create_task(self._look_up_wanted())
        return facts

    def rates(self, target: Target, prompt_tokens: int) -> Rates | None:
        """None if the price is not known, or not yet."""
        if price := target.price:
            read, write = (price.input if each is None else each for each in (price.cache_read, price.cache_write))
            return Rates(price.input, price.output, read, write)
        facts = self._known.get(target.known_as, (UNKNOWN, 0))[0] if target.known_as and not target.on_plan else UNKNOWN
        return next((tier for tier in reversed(facts.tiers) if prompt_tokens > tier.above or not tier.above), None)

    async def load(self, targets: Iterable[Target]) -> None:
        """Wait until all of them are `known`."""
        targets = list(targets)
        while None in [*map(self.known, targets)] and self._lookup:
            await asyncio.shield(self._lookup)

    async def _look_up_wanted(self) -> None:
        try:
            found = await asyncio.to_thread(look_up, [*self._wanted])
        finally:
            self._lookup = None
        self._wanted -= found.keys()
        self._known.update((name, (facts, monotonic() + KEPT_SECONDS)) for name, facts in found.items())
        for name in [*self._known][:-MAX_NAMES]:
            del self._known[name]
