"""The benchmarks still fit the product. No figure is judged here."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read Linux's process clocks")


@pytest.mark.slow
async def test_the_benchmarks_get_right_answers_and_refuse_a_wrong_one():
    from bench import chart, load, scale, session, traffic, upstream, workloads  # noqa: F401
    from bench.faults.__main__ import CASES  # noqa: F401
    from bench.gateways import Setup, Target, running
    from bench.outage.__main__ import PARTS  # noqa: F401

    with upstream.serving() as origin:
        chains = {api: [Target(f"{origin}/v1", {"api": api})] for api in upstream.PATHS}
        async with running("spliceway", Setup(chains, pinned=False)) as gateway:
            for apis in [("chat", "anthropic"), ("anthropic", "responses"), ("responses", "chat")]:
                request = workloads.ordered(gateway, apis[1], workloads.BURST, 20_000, apis)
                cpu, replies = await load.cpu_each(gateway, load.load(request, clients=2))
                assert cpu > 0 and len(replies) == 2
            for apis in [("chat", "anthropic"), ("anthropic", "chat")]:
                await load.load(next(session.session(gateway, apis[1], apis, seed=0)))
            await load.load(workloads.embeddings(gateway, "chat"))
            await load.load(workloads.ordered(gateway, "chat", workloads.BIG_CALL))
            request.text = request.text.replace("w7 ", "")
            with pytest.raises(load.WrongAnswer):
                await load.load(request)
