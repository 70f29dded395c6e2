"""A conversation's turns as Converse's content blocks. A cache mark stays on its block until `encode`."""

import re

from spliceway.dialects import gaps, translation
from spliceway.dialects.converse import models
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.frames import Seal
from spliceway.dialects.prompt import Media, Part, Text, Thought, ToolCall, ToolResult, Turn
from spliceway.dialects.tools import Toolbox, arguments_object, arguments_text
from spliceway.wire import Json

_IMAGES = {f"image/{name}": name for name in ("png", "jpeg", "gif", "webp")} | {"image/jpg": "jpeg"}
_OFFICE = "application/vnd.openxmlformats-officedocument"
_DOCUMENTS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.ms-excel": "xls",
    "application/json": "txt",
    f"{_OFFICE}.wordprocessingml.document": "docx",
    f"{_OFFICE}.spreadsheetml.sheet": "xlsx",
    "text/csv": "csv",
    "text/html": "html",
    "text/markdown": "md",
}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9()\[\]-]+")


def marked(block: Json, cache: Json | None) -> Json:
    return block | {"cache_control": cache} if cache else block


class Blocks:
    def __init__(self, toolbox: Toolbox, draft: Draft, *, has_tools: bool) -> None:
        """A request that offers no tools may hold no calls or results, so those are then told in words."""
        self._toolbox, self._draft, self._has_tools = toolbox, draft, has_tools
        self._claude, self._nova = models.is_claude(draft), models.is_nova(draft)
        self._documents: set[str] = set()

    def messages(self, turns: list[Turn]) -> list[Json]:
        messages: list[Json] = []
        for turn in turns:
            blocks = [block for part in turn.parts for block in self._blocks(part, turn.role)]
            if messages and messages[-1]["role"] == turn.role:
                messages[-1]["content"] += blocks
            elif blocks:
                messages.append({"role": turn.role, "content": blocks})
        return [each for message in messages for each in self._in_order(message)]

    def _in_order(self, message: Json) -> list[Json]:
        if message["role"] != "user":
            return [message]
        results = [block for block in message["content"] if "toolResult" in block]
        others = [block for block in message["content"] if "toolResult" not in block]
        if any("document" in block for block in others) and not any("text" in block for block in others):
            others.append({"text": "See the attached document."})
        if results and others and models.wants_results_alone(self._draft):
            between = {"role": "assistant", "content": [{"text": "I have the results."}]}
            return [{"role": "user", "content": results}, between, {"role": "user", "content": others}]
        return [{"role": "user", "content": results + others}]

    def _blocks(self, part: Part, role: str) -> list[Json]:
        if isinstance(part, Text):
            return [marked({"text": part.text}, part.cache)]
        if isinstance(part, Thought):
            return self._thought(part)
        if isinstance(part, Media):
            if role != "user":
                unfit("its API takes no image or file in an assistant turn")
            return [marked(self._media(part), part.cache)]
        if not self._has_tools:
            self._draft.note("told earlier tool calls in words")
            if isinstance(part, ToolResult):
                return [block for each in gaps.in_words(part) for block in self._blocks(each, role)]
            return [
                marked({"text": f"I called the tool {part.name} with {arguments_text(part.arguments)}"}, part.cache)
            ]
        return [marked(self._call(part), part.cache)] if isinstance(part, ToolCall) else self._result(part)

    def _call(self, call: ToolCall) -> Json:
        return {
            "toolUse": {
                "toolUseId": call.id,
                "name": self._toolbox.name(call),
                "input": arguments_object(call.arguments),
            }
        }

    def _result(self, result: ToolResult) -> list[Json]:
        content: list[Json] = []
        beside: list[Json] = []
        for part in result.parts:
            if isinstance(part, Media):
                # Nova takes a document only outside a result.
                (beside if self._nova and part.kind == "file" else content).append(self._media(part))
            elif part.text and not part.text.isspace():
                content.append({"text": part.text})
        body: Json = {
            "toolUseId": result.id,
            "content": content or [{"text": "See below." if beside else "No output."}],
        }
        if result.error and (self._claude or self._nova):
            body["status"] = "error"
        elif result.error:
            body["content"].insert(0, {"text": "Error:"})
        cache = result.cache or next((part.cache for part in result.parts if part.cache), None)
        return [marked({"toolResult": body}, cache), *beside]

    def _thought(self, thought: Thought) -> list[Json]:
        draft = self._draft
        seal = draft.unseal(thought.seal)
        if thought.kind and self._claude and draft.owns(thought.seal):
            seal = Seal(thought.kind, thought.seal)
        if seal and seal.kind == "redacted":
            return [{"reasoningContent": {"redactedContent": seal.value}}]
        if seal and seal.kind == "signature" and self._claude:
            return [{"reasoningContent": {"reasoningText": {"text": thought.text, "signature": seal.value}}}]
        if thought.text and draft.quirks.reasoning_history == "require" and not self._claude:
            return [{"reasoningContent": {"reasoningText": {"text": thought.text}}}]
        draft.note("left out earlier reasoning")
        return []

    def _media(self, part: Media) -> Json:
        translation.check_media(part, self._draft)
        if part.url:
            unfit("its API takes no image or file by URL")
        mime, source = part.true_mime, {"bytes": part.data}
        if mime in _IMAGES:
            return {"image": {"format": _IMAGES[mime], "source": source}}
        if not (format := _DOCUMENTS.get(mime, "txt" if mime.startswith("text/") else None)):
            unfit("its API does not take this type of image or file")
        return {"document": {"format": format, "name": self._name(part.name), "source": source}}

    def _name(self, given: str | None) -> str:
        """Each document needs a name of its own, from a few kinds of character."""
        self._draft.needs_whole_history = True
        name = _NOT_IN_A_NAME.sub(" ", (given or "")[:100]).strip() or "document"
        while name in self._documents:
            name = f"{name} ({len(self._documents) + 1})"
        self._documents.add(name)
        return name
