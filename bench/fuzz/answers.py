"""A damaged answer, sent through the running proxy, reaches the client as one valid reply or as an error."""

import asyncio
import json
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

import aiohttp

from bench.fuzz import requests
from bench.fuzz.mutate import Mutator, amplify, confuse, copy, damage, dumps
from bench.fuzz.samples import RARE_IN_ANSWERS
from bench.soak import answers
from bench.soak.chains import CHAINS, Chain, config
from bench.soak.client import PATHS, Reply, request
from bench.soak.judge import check_whole
from bench.soak.subject import Subject, serving
from testkit import scripts
from testkit.answer import APIS, NATIVE_APIS, Answer, Tool
from testkit.formats import FORMATS
from testkit.native import NATIVE_FORMATS, event_message
from testkit.reading import read_reply
from testkit.upstream import Call, Script, Upstream

_BUG = re.compile("failed inside|a bug in the proxy")
_FULL = Answer("Text.", "Thought.", tools=(Tool.of("lookup", n=1),))
_MUTATORS = {
    api: Mutator([list(format({"model": "x"}, "1").events(_FULL)), RARE_IN_ANSWERS])
    for api, format in (FORMATS | NATIVE_FORMATS).items()
}
_CHAINS = [chain for chain in CHAINS if len(chain.targets) == 3 and "down" not in chain.targets[2]]
_NATIVE_CHAINS = [
    Chain(tuple(f"{api}/n{number}-{place}" for place, api in enumerate((*apis, "chat"))), (trait,))
    for number, (*apis, trait) in enumerate(product(APIS + NATIVE_APIS, NATIVE_APIS, ("plain", "live_calls")))
]
_CHAINS += _NATIVE_CHAINS


class Crash(Exception):
    """The proxy failed inside, at this place."""


class Rig:
    def __init__(self, upstream: Upstream, proxy: Subject, session: aiohttp.ClientSession) -> None:
        self.upstream, self.proxy, self._session = upstream, proxy, session
        self._read = 0

    async def ask(self, api: str, body: bytes, *turns: Script) -> Reply:
        self.upstream.calls.clear()
        self.upstream.script = scripts.in_turn(*turns)
        async with self._session.post(PATHS[api], data=body, headers={"content-type": "application/json"}) as response:
            reply = Reply(response.status, await response.read())
        if b"internal_error" in reply.body or self._logged_a_bug():
            raise Crash(await self._crash())
        return reply

    def _logged_a_bug(self) -> bool:
        """A fallback hides a bug in a reader from the client. The line may come a trial or two late."""
        with self.proxy.log.open("rb") as log:
            log.seek(self._read)
            lines = log.read()
        self._read += len(lines)
        return bool(_BUG.search(lines.decode(errors="replace")))

    async def _crash(self) -> str:
        await asyncio.sleep(0.5)  # A thread writes the log.
        lines = [line for line in self.proxy.log.read_text().splitlines() if _BUG.search(line)] or ["{}"]
        return " ".join(json.loads(lines[-1]).get("error", "").splitlines()[:5])


@asynccontextmanager
async def rig() -> AsyncIterator[Rig]:
    async with Upstream(scripts.model(), keep_alive=True) as upstream:
        file = config(dict.fromkeys((*APIS, "down"), upstream.url), patience=300)
        file |= {"retry": {"max_retries": 0}, "health": {"enabled": False}}
        _add_native_chains(file["provider"], upstream)
        with tempfile.TemporaryDirectory() as folder:
            async with serving(file, Path(folder)) as proxy, aiohttp.ClientSession(proxy.url) as session:
                yield Rig(upstream, proxy, session)


def _add_native_chains(providers: dict[str, Any], upstream: Upstream) -> None:
    providers |= {api: upstream.provider(api, models={}) for api in NATIVE_APIS}
    for chain in _NATIVE_CHAINS:
        for place, target in enumerate(chain.targets):
            provider, model = target.split("/")
            fallbacks, live = chain.targets[1:] if place == 0 else (), "live_calls" in chain.traits
            providers[provider]["models"][model] = {"fallback": fallbacks, "stream_tool_calls": live}


async def trial(rig: Rig, rng: Random, scale: int) -> None:
    """The damaged answer is the first or a continuation, and a healthy model is there to follow it."""
    api, chain, stream = rng.choice(APIS), rng.choice(_CHAINS), rng.random() < 0.75
    shape = rng.choice(["text", "tools", "tools", "json"])
    answer = answers.answer(rng, shape)
    harm = "amplify" if scale > 1 else rng.choice(["none", "confuse", "confuse", *["mutate"] * 5, "bytes"])
    turns = [_mutant(rng, answer, harm, scale), scripts.model(answer)]
    if answer.text and rng.random() < 0.25:
        turns.insert(0, scripts.cut(rng.randrange(len(answer.text)), answer=answer))
    reply = await rig.ask(api, dumps(request(api, chain.targets[0], shape, stream)), *turns)
    calls = rig.upstream.calls
    try:
        relayed = any(call.api == api for call in calls[len(turns) - 2 :][:1])
        # A live call's block stays open until the call is whole. `grammar` does not allow a second block beside it.
        may_not_be_whole = harm in ("mutate", "amplify") or b"event: error" in reply.body
        interleaved = api == "anthropic" and "live_calls" in chain.traits and may_not_be_whole
        if harm != "none" and (relayed or interleaved):
            _check_relayed(api, stream, reply)
        elif not (said := read_reply(api, stream, reply.status, reply.body)).error:
            assert all(isinstance(field, str) for call in said.calls.values() for field in call)
            assert harm != "confuse" or said.text == answer.text, "the text differs"
            if harm == "none":
                check_whole(answer, said)
    except Exception as error:
        error.add_note(f"{harm}; {api} from {[call.api for call in calls]}")
        error.add_note(b"\n---\n".join([*(call.sent for call in calls), reply.body])[:30_000].decode(errors="replace"))
        raise


async def request_trial(rig: Rig, rng: Random, scale: int) -> None:
    """A damaged request whose answer is cut, so that every part of the proxy that reads a request does."""
    api, chain = rng.choice(APIS), rng.choice(_CHAINS)
    body = requests.mutant(rng, api, scale) | {"model": chain.targets[0]}
    first = rng.choice([scripts.status(500), scripts.cut(), scripts.cut(), scripts.model(_FULL), scripts.model("")])
    reply = await rig.ask(api, dumps(body), *(_blind(script) for script in (first, scripts.model())))
    assert reply.status == 200 or json.loads(reply.body)["error"]["message"]


def _blind(script: Script) -> Script:
    """The script, for a request that it might not be able to read."""

    def blind(call: Call) -> Any:
        call.content = dumps(
            request(call.api if call.api in APIS else "chat", "x", "text", b'"stream":true' in call.content)
        )
        return script(call)

    return blind


def _mutant(rng: Random, answer: Answer, harm: str, scale: int) -> Script:
    async def script(call: Call) -> None:
        meant = Answer(scripts.rest(call, answer.text), answer.reasoning, tools=answer.tools, finish=answer.finish)
        # An upstream may ignore `stream`, either way.
        streamed = call.stream != (rng.random() < 0.1)
        values = copy(list(call.format.events(meant)) if streamed else [call.format.whole(meant)])
        if harm == "amplify":
            amplify(rng, values if streamed else values[0], scale)
        elif harm == "confuse":
            confuse(rng, values)
        for _ in range(rng.choice([1, 1, 2, 4]) * (harm == "mutate")):
            _MUTATORS[call.api].mutate(rng, values)
        body = b"".join(map(_FRAMERS.get(call.api, _event) if streamed else dumps, values))
        call.reply(200, damage(rng, body) if harm == "bytes" else body)

    return script


def _event(value: Any) -> bytes:
    name = value.get("type") if isinstance(value, dict) else None
    head = b"event: %b\n" % name.encode() if isinstance(name, str) and name.isascii() and name.isprintable() else b""
    return b"%bdata: %b\n\n" % (head, b"[DONE]" if value == "[DONE]" else dumps(value))


def _binary_event(value: Any) -> bytes:
    """Converse's. Its checksums are right, so that the damage reaches the reader."""
    pairs = value.items() if isinstance(value, dict) else [("contentBlockDelta", value)]
    return b"".join(event_message(name, dumps(data)) for name, data in pairs)


_FRAMERS = {"converse": _binary_event}
_LAST_EVENTS = {
    "chat": (b"data: [DONE]", b'data: {"error"'),
    "responses": (b"event: response.completed", b"event: response.incomplete", b"event: response.failed"),
    "anthropic": (b"event: message_stop", b"event: error"),
}


def _check_relayed(api: str, stream: bool, reply: Reply) -> None:
    """Events in the client's own API go out as they came, faults and all. The stream must still end, and only once."""
    if stream and reply.status == 200:
        assert reply.body.endswith(b"\n\n") and b"\r" not in reply.body
        events = reply.body.removesuffix(b"data: [DONE]\n\n" * (api == "responses")).split(b"\n\n")[:-1]
        ends = [event.startswith(_LAST_EVENTS[api]) for event in events]
        assert ends[-1] and sum(ends) == 1, "the stream does not end exactly once"
    else:
        assert reply.body.startswith(b"{")
