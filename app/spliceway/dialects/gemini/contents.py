"""A conversation's turns as Gemini's parts, with the thought signatures that belong on them."""

from spliceway.dialects import tags, translation
from spliceway.dialects.draft import Draft
from spliceway.dialects.gemini.models import is_older
from spliceway.dialects.prompt import Media, Text, Thought, ToolCall, ToolResult, Turn, text_of
from spliceway.dialects.tools import Toolbox, arguments_object
from spliceway.wire import Json

_TYPES_BY_ENDING = {
    **{ending: f"image/{ending}" for ending in ("png", "webp", "gif", "heic", "heif")},
    **{ending: f"video/{ending}" for ending in ("mp4", "webm", "mov")},
    **{ending: f"audio/{ending}" for ending in ("mp3", "wav", "flac", "ogg")},
    **{ending: f"text/{ending}" for ending in ("html", "csv", "xml")},
    **dict.fromkeys(("txt", "md"), "text/plain"),
    "pdf": "application/pdf",
}
_USUAL_TYPES = {"image": "image/jpeg", "file": "application/pdf"}
_TAKEN_IN_RESULTS = ("image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain")


class Contents:
    def __init__(self, toolbox: Toolbox, draft: Draft) -> None:
        self._toolbox, self._draft, self._older = toolbox, draft, is_older(draft)
        # Vertex AI's v1 refuses ids. Results come in the order of their calls, so it does not need them.
        self._sends_ids = "/publishers/" not in draft.target.base_url and "id" not in draft.without
        self._functions: dict[str, Json] = {}
        """The name and id of each call so far, which its result repeats."""

    def messages(self, turns: list[Turn]) -> list[Json]:
        return [
            {"role": turn.role, "content": parts}
            for turn in turns
            for parts in ([self._model_parts(turn)] if turn.role == "assistant" else self._user_parts(turn))
            if parts
        ]

    def _model_parts(self, turn: Turn) -> list[Json]:
        """A signature that the client holds as reasoning goes on the part that follows, or else on the last."""
        parts: list[Json] = []
        signature, called = "", False
        for part in turn.parts:
            if type(part) is Thought:
                signature = self._signature_in(part) or signature
                continue
            if type(part) is ToolCall:
                parts.append(self._call(part))
                signature = signature or ("" if "history" in self._draft.without else part.signature)
                if not (signature or called or self._older):
                    signature = tags.UNSIGNED
                    self._draft.note("gave unsigned tool calls a placeholder thought signature")
                called = True
            elif isinstance(part, Text | Media):
                parts.append(self._shown(part))
            if signature:
                parts[-1]["thoughtSignature"], signature = signature, ""
        if signature and parts:
            parts[-1].setdefault("thoughtSignature", signature)
        return parts

    def _signature_in(self, thought: Thought) -> str:
        if (seal := self._draft.unseal(thought.seal)) and seal.kind == "thought":
            return seal.value
        self._draft.note("left out earlier reasoning")
        return ""

    def _call(self, call: ToolCall) -> Json:
        function = {"name": self._toolbox.name(call)} | ({"id": call.id} if self._sends_ids else {})
        self._functions[call.id] = function
        return {"functionCall": function | {"args": arguments_object(call.arguments)}}

    def _user_parts(self, turn: Turn) -> list[list[Json]]:
        """Results get a turn to themselves, since Gemini counts that turn's parts against the calls."""
        results: list[Json] = []
        shown: list[Json] = []
        for part in turn.parts:
            if type(part) is ToolResult:
                results.append(self._result(part, shown))
            elif isinstance(part, Text | Media):
                shown.append(self._shown(part))
        return [results, shown]

    def _result(self, result: ToolResult, shown: list[Json]) -> Json:
        """Media that a result cannot hold is added to `shown`."""
        response: Json = self._functions[result.id] | {
            "response": {"error" if result.error else "output": text_of(result.parts)}
        }
        for media in result.parts:
            if type(media) is not Media:
                continue
            if media.data and media.true_mime in _TAKEN_IN_RESULTS and not self._older:
                response.setdefault("parts", []).append(self._shown(media))
            else:
                shown += [{"text": "Attached to the tool's result:"}, self._shown(media)]
        return {"functionResponse": response}

    def _shown(self, part: Text | Media) -> Json:
        if isinstance(part, Text):
            return {"text": part.text}
        translation.check_media(part, self._draft)
        if part.url:
            return {"fileData": {"fileUri": part.url, "mimeType": _type_at(part.url) or _USUAL_TYPES[part.kind]}}
        mime = part.true_mime.replace("/jpg", "/jpeg") or _USUAL_TYPES[part.kind]
        return {"inlineData": {"mimeType": mime, "data": part.data}}


def _type_at(url: str) -> str | None:
    """Gemini must be told the type of what a URL holds, and other APIs do not say it."""
    path = url.partition("?")[0].partition("#")[0].lower()
    if "youtube.com/" in path or "youtu.be/" in path:
        return "video/mp4"
    return _TYPES_BY_ENDING.get(path.rpartition(".")[2])
