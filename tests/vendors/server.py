"""A vendor behind a socket: it refuses by its rules, and otherwise answers with its own kind of ids and seals."""

from collections.abc import Callable
from dataclasses import replace

from testkit import grammar
from testkit.answer import Answer
from testkit.formats import Chat, Json
from testkit.scripts import rest, status
from testkit.upstream import Call, Upstream
from tests.vendors import rules


class VendorChat(Chat):
    vendor = ""

    def _calls(self, answer: Answer) -> list[Json]:
        calls = super()._calls(answer)
        for n, call in enumerate(calls):
            if self.vendor == "google":
                call["id"] = f"function-call.{self.serial * 5}{n}"
            elif self.vendor == "mistral":
                call["id"] = f"{self.serial}{n}"
        if calls and self.vendor == "google":
            calls[0]["extra_content"] = {"google": {"thought_signature": rules.seal("google")}}
        return calls


class Vendor:
    """A script. `mind` says what its model answers to a call."""

    upstream: Upstream

    def __init__(self, name: str, mind: Callable[[Call], Answer]) -> None:
        self.name, self.mind = name, mind
        self.down = False
        self.refusals: list[str] = []
        self.served: list[Call] = []

    async def __call__(self, call: Call) -> None:
        if self.down:
            return await status(503)(call)
        try:
            rules.check(self.name, call.path, call.headers, call.body)
        except rules.Refused as refusal:
            self.refusals.append(refusal.message)
            return call.reply(refusal.status, self._error(refusal))
        self.served.append(call)
        if call.api == "chat":
            call.format = VendorChat(call.body, call.format.serial)
            call.format.vendor = self.name
        answer = self.mind(call)
        reasons = self.name == "deepseek" or call.api != "chat"
        answer = replace(
            answer,
            text=rest(call, answer.text),
            reasoning=answer.reasoning if reasons else "",
            seal=rules.seal(self.name, answer.reasoning),
        )
        events = [event for event in call.format.events(answer) if isinstance(event, dict)]
        grammar.check_types(call.api, [*events, call.format.whole(answer)])
        await call.answer(answer)

    def _error(self, refusal: rules.Refused) -> object:
        error = {
            "message": refusal.message,
            "type": "invalid_request_error",
            "param": refusal.param,
            "code": refusal.code,
        }
        return {
            "anthropic": {"type": "error", "error": {"type": error["type"], "message": refusal.message}},
            "google": [{"error": {"code": refusal.status, "message": refusal.message, "status": "INVALID_ARGUMENT"}}],
            "mistral": {"object": "error", **error},
        }.get(self.name, {"error": error})
