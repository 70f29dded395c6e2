"""Runs trials, and measures how their time grows with their input."""

import gc
import inspect
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from random import Random
from typing import NamedTuple

import psutil

from bench.fuzz import answers, errors, events, imports, requests, seams, sessions, transport

IN_PROCESS = {
    "events": events.trial,
    "errors": errors.trial,
    "seams": seams.trial,
    "requests": requests.trial,
    "sessions": sessions.trial,
    "imports": imports.trial,
    "transport": transport.trial,
}
SERVED = {"answers": answers.trial, "served-requests": answers.request_trial}
NAMES = (*IN_PROCESS, *SERVED)

SCALE, STEP = 500, 8
MOST_GROWTH = 20
"""For eight times the input. Linear time would be 8, and quadratic 64."""
LEAST_SECONDS = 0.015
"""Shorter times are mostly noise."""


class Fuzzer(NamedTuple):
    name: str
    trial: Callable[[Random, int], object]
    cpu: Callable[[], float]

    async def run(self, seed: int, number: int, scale: int = 1) -> float:
        """One trial, and the CPU seconds that it took."""
        if scale > 1:
            gc.collect()
        started = self.cpu()
        if inspect.isawaitable(result := self.trial(Random(f"{self.name}/{seed}/{number}"), scale)):
            await result
        return self.cpu() - started

    async def grow(self, seed: int, number: int) -> None:
        small = max(await self.run(seed, number, SCALE), LEAST_SECONDS)
        for _ in range(2):
            if (large := await self.run(seed, number, SCALE * STEP)) <= small * MOST_GROWTH:
                return
        raise AssertionError(f"time is not linear: {small:.3f} s, and {large:.3f} s for {STEP} times the input")


@asynccontextmanager
async def fuzzer(name: str) -> AsyncIterator[Fuzzer]:
    if name in IN_PROCESS:
        yield Fuzzer(name, IN_PROCESS[name], time.process_time)
        return
    async with answers.rig() as rig:
        process = psutil.Process(rig.proxy.process.pid)
        yield Fuzzer(name, partial(SERVED[name], rig), lambda: sum(process.cpu_times()[:2]))
