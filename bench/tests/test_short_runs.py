"""Short forms of `python -m bench.soak` and `python -m bench.fuzz`."""

import pytest

from bench.fuzz.run import NAMES, SERVED, fuzzer
from bench.soak.run import Options, Soak

pytestmark = pytest.mark.slow


async def test_soak(tmp_path):
    report = await Soak(Options(requests=500, concurrency=12, patience=1, hurry=True), tmp_path).run()
    assert report.problems == []
    assert report.outcomes["whole"] > 400
    assert all(report.logged[mark] for mark in ("spliced by instruction", "hedged", "config reloaded"))


@pytest.mark.parametrize("name", NAMES)
async def test_fuzz(name):
    async with fuzzer(name) as each:
        for number in range(40 if name in (*SERVED, "imports", "sessions") else 200):
            await each.run(1, number)
