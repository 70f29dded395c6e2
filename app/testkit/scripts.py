"""Ready scripts for an upstream. Each answers in whichever API it is called in, streamed or whole as asked."""

import json
from dataclasses import replace

from testkit.answer import CUT, TEXT, Answer, as_answer
from testkit.upstream import Call, Script


def model(answer: Answer | str = TEXT, style: str = "obeys", pause: float = 0) -> Script:
    """A healthy model, which waits `pause` seconds after each event. See `rest` for how it goes on after a cut."""
    whole = as_answer(answer)
    return lambda call: call.answer(replace(whole, text=rest(call, whole.text, style)), pause)


def status(code: int, body: object = None, headers: dict[str, str] | None = None) -> Script:
    """A whole reply. The default body is an error in the API's own shape, which quotes the canaries."""

    async def script(call: Call) -> None:
        call.reply(code, call.format.error_body(code) if body is None else body, headers)

    return script


def in_turn(*scripts: Script) -> Script:
    """One script for each call, and the last for all further calls."""
    return lambda call: scripts[min(call.number, len(scripts)) - 1](call)


def cut(at: int = CUT, how: str | bytes | Script = "eof", answer: Answer | str = TEXT, part: str = "text") -> Script:
    """A model that fails `at` characters into its `reasoning`, `text` or last `tool` call. See `fail` for `how`.

    `cut(0)` sends the preamble alone. A whole reply is cut halfway through its body. When it is itself going on
    after a cut, `at` still counts from the start of the whole text.
    """
    whole = as_answer(answer)

    async def script(call: Call) -> None:
        if call.stream:
            begun = whole.upto(part, at)
            skipped = len(whole.text) - len(rest(call, whole.text))
            await call.begin(replace(begun, text=begun.text[skipped:]))
        elif how == "error":
            return call.reply(500, call.format.error_body(500))
        else:
            body = json.dumps(call.format.whole(whole))
            call.open({"content-type": "application/json"})
            await call.raw(body[: len(body) // 2])
        await fail(call, how)

    return script


def cut_after(events: int, how: str | bytes | Script = "eof", answer: Answer | str = TEXT) -> Script:
    """A stream that fails after so many events. A negative number counts from the end."""

    async def script(call: Call) -> None:
        call.open()
        await call.send(*list(call.format.events(as_answer(answer)))[:events])
        await fail(call, how)

    return script


async def fail(call: Call, how: str | bytes | Script) -> None:
    """End a body that has begun.

    `eof` ends it cleanly, `close` closes the socket inside it, `reset` resets the socket, `stall` goes silent and
    `error` sends the API's error event. Bytes are sent before a clean end, and a script takes over.
    """
    if callable(how):
        await how(call)
    elif how == "reset":
        await call.reset()
    elif how == "stall":
        await call.hang()
    elif how == "close":
        call.writer.close()
    else:
        if how == "error":
            await call.send(call.format.error_event())
        elif how != "eof":
            assert isinstance(how, bytes), how
            await call.raw(how)
        call.end()


def rest(call: Call, text: str, style: str = "obeys") -> str:
    """What a model that means to say `text` writes, given what the request shows it has said already.

    `obeys` goes on from a prefill, or starts with the words that the last user turn quotes. The others are what
    real models also do: `continues` repeats nothing, `backs-up` repeats more, `restarts`, and `chats` adds a preface.
    """
    turns = call.turns
    prefilled = turns[-1][0] == "assistant"
    said = next((words for role, words in turns[:-3:-1] if role == "assistant"), "")
    if not said or not text.startswith(said) or style == "restarts":
        return text
    if style == "backs-up":
        return text[text.rfind(" ", 0, max(len(said) - 45, 0)) + 1 :]
    if prefilled or style == "continues":
        return text[len(said) :]
    # An instruction leaves the last word out if that may have been cut in two.
    start = min(_start_of_quote(each.rstrip(), turns[-1][1]) for each in (said, *said.rsplit(maxsplit=1)[:1]))
    return ("Sure, here is the rest:\n\n" if style == "chats" else "") + text[start:]


def _start_of_quote(said: str, instruction: str) -> int:
    """Where the longest end of `said` begins that `instruction` holds."""
    start = len(said)
    while start and said[start - 1 :] in instruction:
        start -= 1
    return start
