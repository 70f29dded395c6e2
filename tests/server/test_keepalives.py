"""The idle edge: a waiting client is sent something that its idle timer counts."""

import asyncio
from types import SimpleNamespace

import pytest

from spliceway.server.asgi_client import AsgiClient
from testkit import grammar
from testkit.answer import APIS, TEXT, Answer, Tool
from testkit.scripts import cut, model, status
from tests.support.clients import TOOLS, ask, ask_in_vain
from tests.support.proxy import until

NOTE = Tool.of("save", path="tides.md", text="Two a day.")
ANSWER = Answer(TEXT, tools=(NOTE,))
# Codex's timer ignores comments, so a Responses client needs an event.
KEEPALIVES = {"chat": b"\n\n:", "responses": b"event: response.in_progress\n", "anthropic": b"event: ping\n"}


class Pause:
    """Holds an upstream up until the client has had two more keep-alives."""

    proxy = None

    def __init__(self, api: str) -> None:
        self.mark = KEEPALIVES[api]

    def count(self) -> int:
        return sum((b"\n\n" + tap.body).count(self.mark) for tap in self.proxy.taps)

    async def wait(self) -> None:
        await asyncio.sleep(0.05)
        before = self.count()
        await until(lambda: self.count() >= before + 2, 5)

    def before(self, script):
        async def paused(call):
            await self.wait()
            await script(call)

        return paused

    async def inside_a_tool_call(self, call):
        *events, last = call.format.events(ANSWER)
        call.open()
        await call.send(*events[:-4])
        await self.wait()
        await call.send(*events[-4:], last)


PHASES = {
    "waiting": lambda pause: [pause.before(model(ANSWER))],
    "waiting-then-falling-back": lambda pause: [pause.before(status(503)), model(ANSWER)],
    "holding-a-tool-call": lambda pause: [pause.inside_a_tool_call],
    "splicing": lambda pause: [cut(), pause.before(model(ANSWER))],
}


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("api", APIS)
async def test_idle_edge_has_keepalives_in_every_phase(chain, api, phase):
    pause = Pause(api)
    pause.proxy = await chain(*PHASES[phase](pause), apis=api, keepalive=0.2)
    result = await ask(pause.proxy, api, tools=TOOLS[api])
    assert (result.text, result.tools) == (TEXT, [NOTE])
    assert pause.count() >= 2
    grammar.check_types(api, result.events)


@pytest.mark.parametrize("api", APIS)
async def test_idle_edge_a_late_failure_is_raised_from_the_stream(chain, api):
    pause = Pause(api)
    pause.proxy = await chain(pause.before(status(503)), apis=api, keepalive=0.1)
    result = await ask_in_vain(pause.proxy, api)
    assert result.status == 200 and "having trouble" in str(result.error)


@pytest.mark.parametrize(("keepalive", "stream"), [(0, True), (0.1, False)], ids=["turned-off", "not-streamed"])
async def test_idle_edge_without_keepalives_keeps_the_status(chain, keepalive, stream):
    async def late(call):
        await asyncio.sleep(0.3)
        await status(503)(call)

    assert (await ask_in_vain(await chain(late, keepalive=keepalive), stream=stream)).status == 503


async def test_idle_edge_headers_keep_intermediaries_from_buffering(chain):
    headers = (await ask(await chain(model()), tools=TOOLS["chat"])).headers
    assert headers["x-accel-buffering"] == "no"
    assert "no-cache" in headers["cache-control"]


@pytest.mark.parametrize(("backlog", "sent"), [(False, [b"", b"ping"]), (True, [b""])])
async def test_a_client_that_has_a_backlog_needs_no_keepalive(backlog, sent):
    bodies = []

    async def send(message):
        if backlog:
            await asyncio.sleep(0.001)
        bodies.append(message["body"])

    client = AsgiClient(asyncio.Event().wait, send, SimpleNamespace(started=0))
    client.status = 200
    client.keep_alive(1, lambda: (None, b"ping"))
    client.tick(2)
    await asyncio.sleep(0.05)
    client.close()
    assert bodies == sent
