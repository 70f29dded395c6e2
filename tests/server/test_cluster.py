"""Replicas share health through a real Redis server, and do without it."""

import asyncio
import shutil
import signal
from contextlib import suppress

import pytest
from redis.asyncio import Redis as Client

from testkit.answer import TEXT
from testkit.scripts import cut, model, status
from tests.support.clients import ask, ask_in_vain
from tests.support.proxy import until

SERVER = shutil.which("redis-server") or shutil.which("valkey-server")
pytestmark = pytest.mark.skipif(not SERVER, reason="needs redis-server or valkey-server")


class Redis:
    def __init__(self, folder):
        self.socket = folder / "r.sock"
        self.url = f"unix://{self.socket}"

    async def start(self):
        self.socket.unlink(missing_ok=True)
        flags = ["--port", "0", "--unixsocket", str(self.socket), "--save", "", "--dir", str(self.socket.parent)]
        self.process = await asyncio.create_subprocess_exec(SERVER, *flags, stdout=asyncio.subprocess.DEVNULL)
        await until(self.socket.exists)

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


@pytest.fixture
async def redis(stack, tmp_path_factory):
    server = Redis(tmp_path_factory.mktemp("r"))
    await server.start()
    stack.push_async_callback(server.kill)
    return server


@pytest.fixture
async def cluster(redis, upstream, start_proxy):
    primary, fallback = await upstream(status(503)), await upstream(model())
    providers = {
        "a": primary.provider("responses", models={"x": {"fallback": ["b/y"]}}),
        "b": fallback.provider("responses"),
    }
    config = {"provider": providers, "retry": {"max_retries": 0}, "health": {"failures": 1, "cooldown": 20}}

    async def replicas(count):
        started = [await start_proxy(config, redis_url=redis.url) for _ in range(count)]
        replicas.connections += count
        await until(lambda: connections(started[0]) >= replicas.connections)
        return started

    replicas.connections, replicas.primary, replicas.fallback = 0, primary, fallback
    return replicas


def connections(proxy):
    return proxy.read_log().count("sharing health")


def state(proxy):
    return proxy.server.services.health.of(proxy.server.gateway.catalog.chain("a/x").requested).breaker.state


async def test_an_outage_and_its_end_reach_every_replica(cluster):
    first, *others = await cluster(3)
    await ask(first)
    await until(lambda: all(state(other) == "open" for other in others))
    others += await cluster(1)
    assert [(await ask(other)).text for other in others] == [TEXT] * 3
    assert len(cluster.primary.calls) == 1
    cluster.primary.script, cluster.fallback.script = model(), status(400)
    await ask(first)
    await until(lambda: all(state(other) == "closed" for other in others))


async def test_a_spliced_response_and_its_items_are_known_to_a_replica_that_starts_later(cluster, redis):
    [first] = await cluster(1)
    cluster.primary.script = cut()
    response = (await ask(first, "responses")).final
    [second] = await cluster(1)
    refused = await ask_in_vain(second, "responses", previous_response_id=response.id)
    assert refused.problem["code"] == "previous_response_not_found"
    reference, cluster.fallback.script = {"type": "item_reference", "id": response.output[0].id}, model("More.")
    await ask(second, "responses", input=[reference, {"role": "user", "content": "And then?"}])
    assert cluster.fallback.calls[-1].turns[0] == ("assistant", TEXT)
    async with Client.from_url(redis.url) as client:
        assert all([await client.ttl(key) > 0 for key in await client.keys()])


async def test_nothing_of_an_answer_is_stored_if_the_client_says_so(cluster, redis):
    [first] = await cluster(1)
    await ask(first, "responses", store=False)
    await cluster(1)
    async with Client.from_url(redis.url) as client:
        assert await client.keys("spliceway:item:*") == []


async def test_a_frozen_redis_fails_no_request(cluster, redis):
    replicas = await cluster(2)
    redis.process.send_signal(signal.SIGSTOP)
    assert [(await ask(replica)).text for replica in replicas * 2] == [TEXT] * 4
    assert len(cluster.primary.calls) == 2
    assert (await ask_in_vain(replicas[0], "responses", previous_response_id="resp_1")).status == 503


async def test_a_killed_redis_fails_no_request_and_is_used_again_when_it_is_back(cluster, redis):
    first, second = await cluster(2)
    cluster.primary.script = model()
    await redis.kill()
    assert [(await ask(replica)).text for replica in (first, second)] == [TEXT] * 2
    await until(lambda: first.read_log().count("carries on alone") == 2)
    await redis.start()
    await until(lambda: connections(first) == 4)
    cluster.primary.script = status(503)
    await ask(first)
    await until(lambda: state(second) == "open")
