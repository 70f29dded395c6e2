"""The upstreams' one script, which acts out each request's plan."""

import asyncio
import json
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from random import Random

from bench.soak.chains import HEDGE_AFTER
from bench.soak.plan import BREAKS, FLAWS, STALLS, STYLES, Case
from testkit import scripts
from testkit.answer import Answer, Tool
from testkit.formats import error, sse
from testkit.upstream import Call

_NUMBER = re.compile(rb"Case (\d+)\.")
_CALL_BEGINS = re.compile(rb'"name": "(lookup|notify)"')
_REWRITE = "Let me put that differently. Several things matter in this case, and each deserves a look of its own."
_ERRORS: dict[str, tuple[int, object, dict[str, str]]] = {
    **{status: (int(status), None, {}) for status in ("404", "408", "409", "429", "500", "503", "529")},
    "short_hint": (429, None, {"retry-after-ms": "30"}),
    "long_hint": (429, None, {"retry-after": "60"}),
    "html": (502, "<html><body>Bad gateway</body></html>", {"content-type": "text/html"}),
    "in_200": (200, error("Overloaded.", "server_is_overloaded"), {}),
    "quota": (429, error("You exceeded your current quota.", "insufficient_quota"), {}),
    "invalid": (400, None, {}),
    "auth": (401, None, {}),
    "context_overflow": (400, error("Too long.", "context_length_exceeded"), {}),
    "content_filter": (400, error("Filtered.", "content_filter"), {}),
}


class Models:
    def __init__(self, patience: float) -> None:
        self.cases: dict[int, Case] = {}
        """The requests that are running."""
        self.acted: Counter[str] = Counter()
        """Calls by fault, with "" for the healthy."""
        self.editions: set[str] = set()
        """The editions of the config whose keys have been seen."""
        self.busy: set[Call] = set()
        self.connections: set[asyncio.StreamWriter] = set()
        self._patience = patience

    async def __call__(self, call: Call) -> None:
        self.connections.add(call.writer)
        self.editions.add(call.key.split("-")[-2])
        case = self.cases.get(int(_NUMBER.findall(call.content)[0]))
        self.busy.add(call)
        try:
            # A call can arrive just after its client has left. The proxy must then hang up.
            await (self._act(call, case) if case else call.hang())
        except (RuntimeError, AttributeError):
            # This is how uvloop refuses a write or a reset after the proxy has hung up.
            if not call.writer.is_closing():
                raise
        finally:
            self.busy.discard(call)

    async def _act(self, call: Call, case: Case) -> None:
        target = next(name for name in case.faults if name.endswith("/" + call.body["model"]))
        turn = sum(name == target for name, _ in case.calls)
        fault = "".join(case.faults[target][turn : turn + 1])
        case.calls.append((target, fault))
        self.acted[fault] += 1
        rng = Random(f"{case.seed}/{target}/{turn}")
        if rng.random() < (0.3 if "hedged" in case.chain.traits else 0.02):
            await asyncio.sleep(rng.uniform(0, 3 * HEDGE_AFTER))
        if fault in _ERRORS:
            status, body, headers = _ERRORS[fault]
            call.reply(status, body or call.format.error_body(status), headers)
        elif fault == "silence":
            await call.hang()
        elif fault in ("hang_up", "not_http"):
            call.writer.write(b"\x15\x03\x01 no\r\n\r\n" if fault == "not_http" else b"")
            call.writer.close()
        else:
            await self._reply(call, case, _meant(call, case, fault), fault, rng)

    async def _reply(self, call: Call, case: Case, answer: Answer, fault: str, rng: Random) -> None:
        streamed = bool(call.body.get("stream"))
        if streamed:
            events = [sse(event).encode() for event in call.format.events(answer)]
            call.open()
        else:
            events = [json.dumps(call.format.whole(answer)).encode()]
            call.open({"content-type": "application/json"})
        body = intact = b"".join(events)
        if fault in (*BREAKS, *STALLS, "cut_call"):
            body, intact = _damaged(call, events, fault, rng)
        _note_effects(case, answer, intact, streamed=streamed, whole=len(intact) == sum(map(len, events)))
        if streamed and rng.random() < 0.05:
            body = body.replace(b"\n", b"\r\n")
        places = sorted(rng.randint(0, len(body)) for _ in range(rng.choice([0, 1, 2, 6])))
        pause = rng.choice([0, 0, 0, 0.005])
        for start, end in pairwise([0, *places, len(body)]):
            await call.raw(body[start:end], pause)
        if fault == "heartbeats":
            await self._beat(call, ": ping\n\n" if streamed else " ")
        else:
            await scripts.fail(call, fault if fault in ("close", "reset", "stall") else "eof")

    async def _beat(self, call: Call, heartbeat: str) -> None:
        while not call.hung_up.is_set():
            await call.raw(heartbeat)
            with suppress(TimeoutError):
                await asyncio.wait_for(call.hang(), self._patience / 4)


def _meant(call: Call, case: Case, fault: str) -> Answer:
    """What the model writes on this call, given what the request shows it has said and done already."""
    answer = replace(case.answer, receipt="") if case.answer.receipt.encode() in call.content else case.answer
    careless = fault == "careless" and not case.chain.targets[0].endswith("/" + call.body["model"])
    if fault == "bad_arguments" and answer.tools and call.body.get("stream"):
        answer = replace(answer, tools=(*answer.tools[:-1], Tool(answer.tools[-1].name, '{"query": "tide')))
    elif fault == "forgets_call" and case.call_was_cut:
        answer = replace(answer, tools=())
    elif careless and answer.tools:
        markup = "".join(f"<tool_call>{tool.name}{tool.arguments}</tool_call>" for tool in answer.tools)
        return replace(answer, text=scripts.rest(call, answer.text) + markup, tools=())
    elif careless and case.shape == "json" and not _continues(call, answer):
        return Answer(_REWRITE)
    elif fault in FLAWS or (fault in STYLES and not _continues(call, answer)):
        return Answer()
    elif fault == "rewrites":
        # After a prefill there is no anchor, so nothing could tell other words from the answer going on.
        return Answer() if call.turns[-1][0] == "assistant" else Answer(_REWRITE)
    return replace(answer, text=scripts.rest(call, answer.text, fault if fault in STYLES else "obeys"))


def _continues(call: Call, answer: Answer) -> bool:
    return any(role == "assistant" and answer.text.startswith(said) for role, said in call.turns)


def _note_effects(case: Case, answer: Answer, intact: bytes, *, streamed: bool, whole: bool) -> None:
    """Note what the `intact` start of a reply shows the proxy."""
    if answer.receipt and (b"send_mail" in intact if streamed else intact):
        case.mails += 1
        # In Messages, a result is whole only when its block has stopped.
        _, found, after = intact.partition(answer.receipt.encode())
        has_result = found and (b"mcp_tool_result" not in intact or b"content_block_stop" in after)
        case.stranded |= not has_result
    case.stranded |= case.shape == "hosted" and not streamed and bool(intact) and not whole
    if streamed and not whole and len(case.calls) == 1 and "hedged" not in case.chain.traits:
        case.call_was_cut = bool(answer.text and answer.tools and _CALL_BEGINS.search(intact))


def _damaged(call: Call, events: list[bytes], fault: str, rng: Random) -> tuple[bytes, bytes]:
    """The body as far as a random event or a random byte of it, and how much of that can be read."""
    place = rng.randrange(len(events))
    if fault == "cut_call":
        begun = next((n + 1 for n, event in enumerate(events) if _CALL_BEGINS.search(event)), place)
        place = min(begun + rng.randrange(2), len(events) - 1)
    before, event = b"".join(events[:place]), events[place]
    if not call.body.get("stream"):
        return (event[: rng.randrange(len(event))],) * 2
    if fault == "error_event":
        return before + sse(call.format.error_event()).encode(), before
    if fault == "garbage":
        torn = event[: rng.randrange(event.index(b"data: ") + 7, len(event) - 2)]
        return before + torn + b"\n\n" + b"".join(events[place + 1 :]), before
    torn = event[: rng.randrange(len(event) - 2)] if fault != "heartbeats" and rng.random() < 0.5 else b""
    return before + torn, before
