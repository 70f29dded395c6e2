"""No request's work or failure holds up the others."""

import asyncio
import time
from functools import partial

import pytest

from spliceway.relay.pacer import JOBS_PER_TURN, Pacer
from spliceway.relay.ticker import Ticker
from tests.support.proxy import until


async def test_a_backlog_takes_turns_with_the_loop_and_with_new_requests():
    pacer, order = Pacer(), []
    backlog = [asyncio.create_task(pacer.run(partial(order.append, n), 1, recovering=True)) for n in range(200)]
    await asyncio.sleep(0)
    assert len(order) <= JOBS_PER_TURN
    await pacer.run(partial(order.append, "new"), 1)
    await asyncio.gather(*backlog)
    assert order.index("new") < 3 * JOBS_PER_TURN
    assert [n for n in order if n != "new"] == list(range(200))


async def test_a_job_that_fails_or_is_no_longer_wanted_spoils_no_other():
    pacer, done = Pacer(), []
    await pacer.run(partial(time.sleep, 0.02), 1)
    jobs = [
        asyncio.ensure_future(pacer.run(work, 1))
        for work in (partial(time.sleep, 0.02), partial(done.append, 1), partial(int, "x"), partial(done.append, 2))
    ]
    await asyncio.sleep(0)
    jobs[1].cancel()
    with pytest.raises(ValueError, match="invalid literal"):
        await jobs[2]
    await jobs[3]
    assert done == [2]


class Watched:
    due, ticks = 0, 0

    def __init__(self, broken):
        self.broken = broken

    def tick(self, now):
        self.ticks += 1
        assert not self.broken

    def postpone(self, seconds, now):
        pass


async def test_an_exception_in_one_tick_starves_no_other(caplog):
    ticker, items = Ticker(), [Watched(broken=n % 2) for n in range(10)]
    for item in items:
        ticker.watch(item)
    await until(lambda: items[0].ticks == 2)
    assert [item.ticks for item in items] == [2, 1] * 5 and len(caplog.records) == 5
