"""Read OpenAI responses."""

from functools import cached_property
from typing import Any

import msgspec

from spliceway import wire
from spliceway.dialects.frames import (
    BUSY,
    HELD,
    IDLE,
    LIVE,
    Call,
    Ending,
    Fragment,
    Frame,
    Native,
    Opaque,
    Refusal,
    Seal,
    Usage,
)
from spliceway.dialects.reader import Reader, count, reported, string
from spliceway.dialects.responses.items import ResponseEvent
from spliceway.dialects.values import dig
from spliceway.routing.failure import Fault, Kind

_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
# The provider runs these itself. Any other item may be a call for the client to run, so it is held like one.
_HOSTED = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_",
    "compaction",
)
_TEXT_DELTAS = {
    f"{name}.delta"
    for name in (
        "reasoning_summary_text",
        "reasoning_text",
        "refusal",
        "function_call_arguments",
        "custom_tool_call_input",
    )
}
_LIFECYCLE = ("response.created", "response.in_progress", "response.queued")


_EVENT = msgspec.json.Decoder(ResponseEvent)


class ResponsesReader(Reader):
    _response: wire.Json | None = None
    """The newest snapshot."""
    _items = 0

    @cached_property
    def _open_calls(self) -> dict[object, Call]:
        return {}

    @cached_property
    def _spoken(self) -> set[object]:
        """The items whose text has come as deltas, by id and by index."""
        return set()

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if data == b"[DONE]":
            return None
        if name == b"error":
            raise reported(data)
        event = wire.decode(data, _EVENT)
        if event.type == "response.output_text.delta":
            self._spoken.add(event.item_id or event.output_index)
            return Frame(LIVE if event.delta else IDLE, data, event, string(event.delta))
        if event.error or event.type == "error":
            raise reported(data)
        if event.type in ("keepalive", "ping"):
            return None
        if event.item is not None:
            _check_items([event.item])
        if event.response is not None:
            _check_items(event.response.get("output"))
        frame = self._frame(event)
        frame.data, frame.event = data, event
        return frame

    def whole(self, body: bytes) -> list[Frame]:
        response = wire.loads(body)
        if not isinstance(response, dict) or not ("output" in response or "status" in response):
            raise reported(body)
        _check_items(response.get("output"))
        # A background response is an answer too: the client will ask its provider for the rest.
        queued = response.get("status") in ("queued", "in_progress") and self.request.get("background")
        if response.get("status") in ("queued", "in_progress") and not queued:
            raise Fault.of(Kind.CUT, "the response is not finished")
        self._finish(response)
        frames = [self._done(item, None) for item in response.get("output") or ()]
        return [*frames, Frame(LIVE, parts=[Opaque()])] if queued else frames

    def ending(self) -> Ending:
        ending = super().ending()
        if self.target.quirks.hides_length and ending.finish == "stop" and ending.usage:
            limit = wire.loads(wire.fields(self.call.body).get("max_output_tokens", b"null"))
            if isinstance(limit, int) and 0 < limit <= ending.usage.output:
                return Ending("length", ending.usage, self._response)
        return Ending(ending.finish, ending.usage, self._response)

    def _frame(self, event: ResponseEvent) -> Frame:
        type = event.type.removeprefix("response.")
        delta = string(event.delta) if type in _TEXT_DELTAS else ""
        match type:
            case "reasoning_summary_text.delta" | "reasoning_text.delta" | "refusal.delta" if delta:
                self._spoken.add(event.item_id or event.output_index)
                return Frame(HELD, parts=[Refusal(delta)]) if type == "refusal.delta" else Frame(LIVE, reasoning=delta)
            case "function_call_arguments.delta" | "custom_tool_call_input.delta" if delta:
                call = self._open_calls.get(event.item_id) or self._open_calls.get(event.output_index) or self.calls[-1]
                call.fragments.append(delta)
                return Frame(HELD, parts=[Fragment(call, delta)])
            case "reasoning_summary_part.added" if event.summary_index:
                return Frame(BUSY, reasoning="\n\n")
            case "output_item.added" if event.item:
                return self._added(event.item, event.output_index)
            case "output_item.done" if event.item:
                return self._done(event.item, event.output_index)
            case "completed" | "incomplete" | "failed" | "cancelled":
                return self._last(event.response or {}, type)
        if event.type in _LIFECYCLE:
            self._identify(event.response or {})
        return Frame(LIVE if type.startswith(_HOSTED) else IDLE)

    def _added(self, item: wire.Json, index: int | None) -> Frame:
        self._items += 1
        kind = str(item.get("type"))
        if kind in _ARGUMENTS:
            return Frame(HELD, parts=[Fragment(self._call(item, index), "", first=True)])
        if kind in ("message", "reasoning"):
            return Frame(IDLE)
        return Frame(LIVE) if _is_hosted(kind) else Frame(HELD, parts=[Opaque()])

    def _done(self, item: wire.Json, index: int | None) -> Frame:
        """What the item holds that its deltas did not. Some servers send no deltas at all."""
        self._items += 1
        kind = str(item.get("type"))
        if kind in _ARGUMENTS:
            return self._call_done(item, index, string(item.get(_ARGUMENTS[kind])))
        if kind not in ("message", "reasoning"):
            return Frame(LIVE if _is_hosted(kind) else HELD, parts=[Native(item)])
        frame = Frame(IDLE if kind == "message" else BUSY)
        if self._spoken.isdisjoint((item.get("id"), index)):
            content = item.get("content") or []
            if kind == "message":
                frame.text = "".join(part.get("text") or "" for part in content)
                frame.parts = [Refusal(string(part["refusal"])) for part in content if part.get("refusal")]
            else:
                frame.reasoning = "\n\n".join(part["text"] for part in item.get("summary") or content)
            frame.flow = BUSY
        if item.get("encrypted_content"):
            frame.parts = [Seal("encrypted", item["encrypted_content"], item.get("id") or "")]
        return frame

    def _call(self, item: wire.Json, index: int | None) -> Call:
        call = self.new_call(item.get("call_id"), item.get("name"), custom=item["type"] == "custom_tool_call")
        call.namespace = string(item.get("namespace")) or None
        self._open_calls.update((key, call) for key in (call.id, item.get("id"), index) if key is not None)
        return call

    def _call_done(self, item: wire.Json, index: int | None, arguments: str | None) -> Frame:
        opened = self._open_calls.get
        known = None if self.done else opened(item.get("id")) or opened(item.get("call_id")) or opened(index)
        call = known or self._call(item, index)
        sent = call.arguments
        call.fragments[:] = [arguments or sent]
        return Frame(HELD, parts=[Fragment(call, call.arguments.removeprefix(sent), first=known is None)])

    def _last(self, response: wire.Json, status: str) -> Frame:
        self._finish({"status": status, **response})
        self._response = response
        frame = Frame(BUSY)
        if not self._items and not self._spoken:
            items = [self._done(item, None) for item in response.get("output") or ()]
            frame.text, frame.reasoning = "".join(i.text for i in items), "".join(i.reasoning for i in items)
            frame.parts = [part for item in items for part in item.parts or ()]
        return frame

    def _identify(self, response: wire.Json) -> None:
        self._response = response
        self.id, self.model = self.id or str(response.get("id") or ""), str(response.get("model") or self.model)

    def _finish(self, response: wire.Json) -> None:
        self._identify(response)
        if usage := response.get("usage"):
            prompt = usage.get("input_tokens_details")
            totals = count(usage, "input_tokens"), count(usage, "output_tokens")
            reasoning = count(usage.get("output_tokens_details"), "reasoning_tokens")
            self.usage = Usage(*totals, count(prompt, "cached_tokens"), count(prompt, "cache_write_tokens"), reasoning)
        if response.get("error"):
            raise reported(wire.dumps({"error": response["error"]}))
        if response.get("status") in ("failed", "cancelled"):
            raise Fault.of(Kind.SERVER, "the response failed or was cancelled")
        self.done, self.finish = True, "stop"
        if response.get("status") == "incomplete":
            filtered = dig(response, "incomplete_details", "reason") == "content_filter"
            self.finish = "content_filter" if filtered else "length"


def _check_items(items: Any) -> None:
    """Raises unless the fields that a writer reads have their types."""
    for item in items or ():
        for value in (item["type"], item.get("id"), item.get("encrypted_content")):
            string(value)
        if item["type"] in ("message", "reasoning"):
            for part in (*(item.get("content") or ()), *(item.get("summary") or ())):
                string(part.get("text"))


def _is_hosted(kind: str) -> bool:
    return kind.startswith(_HOSTED) and kind != "mcp_approval_request"
