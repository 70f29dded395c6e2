"""Events, and an output item while it is being written."""

from typing import Any, NamedTuple

from msgspec import Struct

from spliceway import wire
from spliceway.dialects.frames import Citation

NamedEvent = tuple[str, wire.Json]

JOINED = -1
"""The sequence number of an event that stands for several. Those after it must be numbered anew."""


class ResponseEvent(Struct, gc=False):
    """The fields that we read of any event."""

    type: str = ""
    delta: Any = None
    item_id: str | None = None
    output_index: int | None = None
    summary_index: int = 0
    sequence_number: int | None = None
    item: wire.Json | None = None
    part: wire.Json | None = None
    annotation: wire.Json | None = None
    response: wire.Json | None = None
    error: Any = None


class PartKind(NamedTuple):
    item: str
    """The type of item that holds it."""
    field: str
    """The item's list of such parts."""
    part_event: str
    text_event: str
    text_field: str = "text"


PARTS = {
    "output_text": PartKind("message", "content", "response.content_part", "response.output_text"),
    "refusal": PartKind("message", "content", "response.content_part", "response.refusal", "refusal"),
    "reasoning_text": PartKind("reasoning", "content", "response.content_part", "response.reasoning_text"),
    "summary_text": PartKind(
        "reasoning", "summary", "response.reasoning_summary_part", "response.reasoning_summary_text"
    ),
}
DELTAS = {f"{kind.text_event}.delta": name for name, kind in PARTS.items()}
CALLS = {
    "function_call": ("response.function_call_arguments", "arguments"),
    "custom_tool_call": ("response.custom_tool_call_input", "input"),
}


class Item:
    def __init__(self, index: int, body: wire.Json) -> None:
        self.index, self.body = index, body
        self.part = ""
        """The type of the open part."""
        self.pieces: list[str] = []
        """The text of the open part, or a call's arguments."""
        self.annotations: list[wire.Json] = []
        """Those of the open part."""

    def place(self) -> wire.Json:
        """The fields that say which item and part an event belongs to."""
        place = {"item_id": self.body.get("id"), "output_index": self.index}
        if self.part:
            field = PARTS[self.part].field
            place[f"{field}_index"] = len(self.body.get(field) or ())
        return place

    def open_part(self, part: str) -> list[NamedEvent]:
        events = self.close_part()
        self.part = part
        return [*events, (f"{PARTS[part].part_event}.added", self.place() | {"part": self._part("")})]

    def cite(self, citation: Citation, *, same_dialect: bool) -> list[NamedEvent]:
        """For the open part, which is text."""
        self.pieces = ["".join(self.pieces)]
        placed, native = citation.placed(len(self.pieces[0])), citation.native or {}
        if same_dialect:
            annotation = native | {key: placed[key] for key in ("start_index", "end_index") if key in native}
        elif citation.url:
            annotation = {"type": "url_citation", **placed}
        else:
            return []
        self.annotations.append(annotation)
        fields = {"annotation_index": len(self.annotations) - 1, "annotation": annotation}
        return [("response.output_text.annotation.added", self.place() | fields)]

    def close_part(self) -> list[NamedEvent]:
        if not self.part:
            return []
        kind, text, place = PARTS[self.part], "".join(self.pieces), self.place()
        part = self._part(text)
        logprobs: wire.Json = {"logprobs": []} if self.part == "output_text" else {}
        self.add_part(part)
        return [
            (f"{kind.text_event}.done", place | {kind.text_field: text} | logprobs),
            (f"{kind.part_event}.done", place | {"part": part}),
        ]

    def add_part(self, part: wire.Json) -> None:
        field = PARTS.get(str(part.get("type")), PARTS["output_text"]).field
        self.body[field] = [*(self.body.get(field) or ()), part]
        self.part, self.pieces, self.annotations = "", [], []

    def close(self, status: str) -> list[NamedEvent]:
        events = self.close_part()
        if call := CALLS.get(str(self.body.get("type"))):
            event, field = call
            if field == "arguments" and not any(self.pieces):
                self.pieces = ["{}"]
                events.append((f"{event}.delta", self.place() | {"delta": "{}"}))
            self.body[field] = "".join(self.pieces)
            events.append((f"{event}.done", self.place() | {"name": self.body.get("name"), field: self.body[field]}))
        self.body["status"] = status
        return [*events, ("response.output_item.done", {"output_index": self.index, "item": self.body})]

    def _part(self, text: str) -> wire.Json:
        part: wire.Json = {"type": self.part, PARTS[self.part].text_field: text}
        return (
            part | {"annotations": self.annotations if text else [], "logprobs": []}
            if self.part == "output_text"
            else part
        )
