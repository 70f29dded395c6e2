"""The models of the fault cases, on the scripted upstream.

They pause between writes and before a reset, so that a slow gateway has read all that was sent. Their errors do not
quote the key, as those of the tests do, since one case is about that alone.
"""

import uuid

from testkit import scripts
from testkit.answer import Answer, pieces
from testkit.formats import Json, sse
from testkit.upstream import Call, Script

PAUSE = 0.002
ANSWER = (
    "Tides rise and fall because the Moon pulls hardest on the side of the Earth that faces it. "
    "Water gathers there in a bulge, and a second bulge forms on the far side, where the pull is weakest. "
    "As the planet turns, every coast passes through both bulges, so most harbours see two high tides a day. "
    "The Sun adds a smaller pull of its own, which explains spring and neap tides."
)


def event(call: Call, delta: Json | None, finish: str | None = None) -> str:
    return sse(call.format.chunk(delta, finish))


async def say(call: Call, text: str, key: str = "content", pause: float = PAUSE) -> None:
    await call.send(*(call.format.chunk({key: piece}) for piece in pieces(text)), pause=pause)


async def call_tool(call: Call, arguments: str) -> None:
    opening = {"id": f"call_{uuid.uuid4().hex[:9]}", "type": "function", "function": {"name": "save", "arguments": ""}}
    parts = [opening, *({"function": {"arguments": arguments[i : i + 7]}} for i in range(0, len(arguments), 7))]
    await call.send(*(call.format.chunk({"tool_calls": [{"index": 0, **part}]}) for part in parts), pause=PAUSE)


async def finish(call: Call, reason: str = "stop") -> None:
    _opening, *closing = call.format.events(Answer(finish=reason))
    await call.send(*closing, pause=PAUSE)
    call.end()


async def reset(call: Call) -> None:
    await call.reset(after=0.3)


def error(message: str, code: object = None, kind: str = "server_error") -> Json:
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def status(code: int, body: object = None, headers: dict[str, str] | None = None) -> Script:
    return scripts.status(code, body or error("The upstream is having trouble."), headers)


def model(answer: str = ANSWER, style: str = "obeys", prefill: bool = True) -> Script:
    refusal = status(400, error("This model does not support assistant message prefill.", kind="invalid_request_error"))
    healthy = scripts.model(answer, style, PAUSE)
    return lambda call: (refusal if call.turns[-1][0] == "assistant" and not prefill else healthy)(call)


def breaks(at: int, how: str | Script = "reset", answer: str = ANSWER) -> Script:
    """Write `answer` up to character `at`, then fail; answer 503 ever after.

    `how` is reset, eof, stall, a script to run, or text to send before a clean end.
    """

    async def script(call: Call) -> None:
        text = scripts.rest(call, answer)
        await call.begin(text[: len(text) - len(answer) + at], PAUSE)
        known = callable(how) or how in ("eof", "stall")
        await scripts.fail(call, reset if how == "reset" else how if known else how.encode())

    return scripts.in_turn(script, status(503))
