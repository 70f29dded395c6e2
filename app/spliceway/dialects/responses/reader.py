"""Read OpenAI responses."""

import re
from functools import cached_property

import msgspec
from msgspec import structs

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects import blanks, fields
from spliceway.dialects.finish import read_finish
from spliceway.dialects.frames import (
    BUSY,
    HELD,
    IDLE,
    LIVE,
    Call,
    Citation,
    Ending,
    Fragment,
    Frame,
    Native,
    Opaque,
    Refusal,
    Seal,
    Usage,
    merged,
)
from spliceway.dialects.reader import Reader, count, mapping, mappings, reported, string
from spliceway.dialects.request import Request, UpstreamRequest
from spliceway.dialects.responses.items import JOINED, ResponseEvent
from spliceway.dialects.values import dicts, dig
from spliceway.routing.failure import Fault, Kind

_ARGUMENTS = {"function_call": "arguments", "custom_tool_call": "input"}
_HOSTED_EVENTS = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_")
_HOSTED_ITEM = re.compile(
    r"(web|file|x)_search_call|code_interpreter_call|image_generation_call|mcp_call|shell_call_output"
    r"|\w+_results?|sandbox_\w+|share_file|skill_loaded"  # Perplexity's.
)
_RECORDS = fields.names(
    """compaction mcp_list_tools clock_call clock_call_output current_time_reminder reasoning_deadline
    configuration_update additional_tools"""
)
"""Items in which the provider keeps notes. They are neither an answer nor a call, so they wait for the next output."""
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
    def __init__(self, request: Request, target: Target, call: UpstreamRequest) -> None:
        super().__init__(request, target, call)
        self._response: wire.Json | None = None
        """The newest snapshot."""
        self._items = 0
        self._part_length = 0
        self._annotated = False
        """The open message's citations have come as events of their own."""
        self._doubtful: wire.Json | None = None
        """A function call that the provider may be running itself. Its item's next event will tell."""

    @cached_property
    def _open_calls(self) -> dict[object, Call]:
        return {}

    @cached_property
    def _spoken(self) -> set[object]:
        """The items whose text has come as deltas, by id and by index. Some servers change an item's id as they go."""
        return set()

    def read(self, name: bytes, data: bytes) -> Frame | None:
        if data == b"[DONE]":
            return None
        if name == b"error":
            raise reported(data)
        event = blanks.decode(data, _EVENT)
        if event.type == "response.output_text.delta":
            self._spoken.update((event.item_id, event.output_index))
            self._part_length += len(text := string(event.delta))
            return Frame(LIVE if text else IDLE, data, event, text)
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
        if ending.finish == "stop" and ending.usage and self._hid_the_limit(ending.usage.output):
            ending = Ending("length", ending.usage)
        return structs.replace(ending, native=self._response)

    def _hid_the_limit(self, tokens: int) -> bool:
        """Local servers say `completed` there. One that we do not know is doubted only if it stopped right on it."""
        known_to = self.target.quirks.hides_length
        if not known_to and (self.target.preset or not self.request.dialect.token_limit(self.request)):
            return False
        limit = wire.loads(wire.fields(self.call.body).get("max_output_tokens", b"null"))
        return isinstance(limit, int) and (0 < limit <= tokens if known_to else limit == tokens)

    def is_delta(self, frame: Frame) -> bool:
        return frame.event is None or frame.event.type.endswith(".delta")

    def with_delta(self, frame: Frame, delta: str) -> Frame:
        data = wire.dumps(wire.reread(frame.data) | {"delta": delta})
        return structs.replace(
            frame, data=data, event=structs.replace(frame.event, delta=delta, sequence_number=JOINED)
        )

    def _frame(self, event: ResponseEvent) -> Frame:
        type = event.type.removeprefix("response.")
        delta = string(event.delta) if type in _TEXT_DELTAS else ""
        match type:
            case "reasoning_summary_text.delta" | "reasoning_text.delta" | "refusal.delta" if delta:
                self._spoken.update((event.item_id, event.output_index))
                return Frame(HELD, parts=[Refusal(delta)]) if type == "refusal.delta" else Frame(LIVE, reasoning=delta)
            case "function_call_arguments.delta" | "custom_tool_call_input.delta" if delta:
                if (item := self._doubtful) and item.get("id") == event.item_id:
                    self._doubtful, call = None, self._call(item, event.output_index)
                    call.fragments.append(delta)
                    return Frame(HELD, parts=[Fragment(call, delta, first=True)])
                if not self.calls:
                    raise ValueError("arguments for a call that never began")
                call = self._open_calls.get(event.item_id) or self._open_calls.get(event.output_index) or self.calls[-1]
                call.fragments.append(delta)
                return Frame(HELD, parts=[Fragment(call, delta)])
            case "content_part.added":
                self._part_length = 0
            case "output_text.annotation.added" if event.annotation:
                self._annotated = True
                return Frame(
                    LIVE if self._part_length else BUSY, parts=[Citation.of(event.annotation, self._part_length)]
                )
            case "reasoning_summary_part.added" if event.summary_index:
                return Frame(BUSY, reasoning="\n\n")
            case "compaction.compacting":
                return Frame(BUSY)
            case "output_item.added" if event.item:
                return self._added(event.item, event.output_index)
            case "output_item.done" if event.item:
                return self._done(event.item, event.output_index)
            case "completed" | "incomplete" | "failed" | "cancelled":
                return self._last(event.response or {}, type)
        if event.type in _LIFECYCLE:
            self._identify(event.response or {})
        return Frame(LIVE if type.startswith(_HOSTED_EVENTS) else IDLE)

    def _added(self, item: wire.Json, index: int | None) -> Frame:
        self._items += 1
        kind = str(item.get("type"))
        if kind == "function_call" and item.get("status") == "completed" and not self._is_offered(item.get("name")):
            # Perplexity announces its own search so, and then closes the item as the search's results.
            self._doubtful = item
            return Frame(BUSY)
        if kind in _ARGUMENTS:
            return Frame(HELD, parts=[Fragment(self._call(item, index), "", first=True)])
        if kind in ("message", "reasoning"):
            self._part_length, self._annotated = 0, False
            return Frame(IDLE)
        if kind in _RECORDS:
            return Frame(BUSY)
        return (
            Frame(LIVE) if self._ran_there(item, index, finished=False) else Frame(HELD, parts=[Opaque(is_call=True)])
        )

    def _is_offered(self, name: object) -> bool:
        return wire.dumps(name) in self._offered_tools

    @cached_property
    def _offered_tools(self) -> bytes:
        return bytes(wire.fields(self.call.body).get("tools", b""))

    def _ran_there(self, item: wire.Json, index: int | None, *, finished: bool) -> bool:
        """Whether the provider runs the item itself, which is then noted. Any other may be a call for the client."""
        kind = str(item.get("type"))
        shell = kind == "shell_call" and str(dig(item, "environment", "type")).startswith("container")
        if not (shell or item.get("execution") == "server" or _HOSTED_ITEM.fullmatch(kind)):
            return False
        if kind == "shell_call_output" and (call := self.hosted.get(string(item.get("call_id")))):
            call.record[1:], call.finished = [item], finished
        else:
            key = string(item.get("call_id")) if shell else (item.get("id") or self._items) if index is None else index
            self.hosted_call(key, kind, item, finished=finished and not shell)
        return True

    def _done(self, item: wire.Json, index: int | None) -> Frame:
        """What the item holds that its deltas did not. Some servers send no deltas at all."""
        self._items += 1
        kind = str(item.get("type"))
        if kind in _ARGUMENTS:
            return self._call_done(item, index, string(item.get(_ARGUMENTS[kind])))
        if kind in _RECORDS:
            return Frame(BUSY, parts=[Native(item)])
        if kind not in ("message", "reasoning"):
            hosted = self._ran_there(item, index, finished=True)
            return Frame(LIVE if hosted else HELD, parts=[Native(item, is_call=not hosted)])
        frame = Frame(IDLE if kind == "message" else BUSY)
        if self._spoken.isdisjoint({item.get("id"), index} - {None}):
            content = item.get("content") or []
            if kind == "message":
                frame.text = "".join(part.get("text") or "" for part in content)
                frame.parts = [Refusal(string(part["refusal"])) for part in content if part.get("refusal")]
            else:
                frame.reasoning = "\n\n".join(string(part.get("text")) for part in item.get("summary") or content)
            frame.flow = BUSY
        if kind == "message" and not self._annotated:
            frame.parts = [*(frame.parts or ()), *_citations(item)]
        if item.get("encrypted_content"):
            frame.parts = [Seal("encrypted", item["encrypted_content"], item.get("id") or "")]
        return frame

    def _call(self, item: wire.Json, index: int | None) -> Call:
        call = self.new_call(item.get("call_id"), item.get("name"), custom=item["type"] == "custom_tool_call")
        call.namespace = string(item.get("namespace")) or None
        call.unencrypted = item.get("encrypted_function_args") == []
        self._open_calls.update((key, call) for key in (call.id, item.get("id"), index) if key is not None)
        return call

    def _call_done(self, item: wire.Json, index: int | None, arguments: str | None) -> Frame:
        opened = self._open_calls.get
        known = None if self.done else opened(item.get("id")) or opened(string(item.get("call_id"))) or opened(index)
        call = known or self._call(item, index)
        sent = call.arguments
        call.fragments[:] = [arguments or sent]
        return Frame(HELD, parts=[Fragment(call, call.arguments.removeprefix(sent), first=known is None)])

    def _last(self, response: wire.Json, status: str) -> Frame:
        self._finish({"status": status, **response})
        self._response = response
        # Some servers send items only here. If others have been streamed, only a first call can safely be told apart.
        items = response.get("output") or []
        if self._items or self._spoken:
            items = [] if self.calls else [item for item in items if item["type"] in _ARGUMENTS]
        frame = merged([self._done(item, None) for item in items])
        frame.flow = HELD if frame.flow is HELD else BUSY
        return frame

    def _identify(self, response: wire.Json) -> None:
        self._response = response
        self.id, self.model = self.id or str(response.get("id") or ""), str(response.get("model") or self.model)

    def _finish(self, response: wire.Json) -> None:
        self._identify(response)
        if usage := mapping(response.get("usage")):
            prompt = usage.get("input_tokens_details")
            totals = count(usage, "input_tokens"), count(usage, "output_tokens"), count(usage, "total_tokens")
            reasoning = count(usage.get("output_tokens_details"), "reasoning_tokens")
            self.usage = Usage.counted(
                *totals, count(prompt, "cached_tokens"), count(prompt, "cache_write_tokens"), reasoning
            )
        if response.get("error"):
            raise reported(wire.dumps({"error": response["error"]}))
        if response.get("status") in ("failed", "cancelled"):
            raise Fault.of(Kind.SERVER, "the response failed or was cancelled")
        status, reason = string(response.get("status")), string(dig(response, "incomplete_details", "reason"))
        if status == "incomplete":
            self.end_with("content_filter" if read_finish(reason) == "content_filter" else "length")
        else:
            self.end_with("stop" if response.get("background") else read_finish(status))
        self.done = True


def _citations(message: wire.Json) -> list[Citation]:
    found: list[Citation] = []
    remaining = 0
    for part in reversed(message.get("content") or ()):
        remaining += len(part.get("text") or "")
        found[:0] = [Citation.of(annotation, remaining) for annotation in dicts(part.get("annotations"))]
    return found


def _check_items(items: object) -> None:
    """Raises unless the fields that a writer reads have their types."""
    for item in mappings(items):
        if "type" not in item:
            raise ValueError("an item has no type")
        for value in (item["type"], item.get("id"), item.get("encrypted_content")):
            string(value)
        if item["type"] in ("message", "reasoning"):
            for part in (*mappings(item.get("content")), *mappings(item.get("summary"))):
                string(part.get("text"))
