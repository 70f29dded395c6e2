"""Write chat completions: one id, one role, one finish reason, one usage chunk and one [DONE]."""

from collections.abc import Callable

from spliceway import wire
from spliceway.config.target import Chain
from spliceway.dialects import sse
from spliceway.dialects.chat.calls import STANDARD_FIELDS
from spliceway.dialects.frames import IDLE, Call, Citation, Ending, Fragment, Frame, Refusal, Usage
from spliceway.dialects.request import Request
from spliceway.dialects.response_store import ResponseStore
from spliceway.dialects.values import dig
from spliceway.dialects.writer import Source, Translator, full_arguments

_FINISHES = ("stop", "length", "tool_calls", "content_filter")


class ChatWriter(Translator):
    def __init__(self, request: Request, chain: Chain, clock: Callable[[], float], store: ResponseStore) -> None:
        super().__init__(request, chain, clock, store)
        self.id = ""
        self._created = 0
        self._head = b""
        """What every chunk of ours starts with."""
        self._roles: frozenset[int] = frozenset()
        """The choices whose role has been sent."""
        self._finished = False
        self._same_id = False
        self._ending: Ending | None = None
        self._last_finish: Frame | None = None
        self._last_usage: Frame | None = None
        self._withheld_usage: wire.Json | None = None
        self._length = 0
        self._citations: list[wire.Json] | None = None
        """They go in one chunk, at the end: the Python SDK cannot add a second list to the first."""

    def attach(self, source: Source, *, continues: bool) -> None:
        super().attach(source, continues=continues)
        self.id = self.id or (self.native and source.id) or f"chatcmpl-{self.request.id}"
        self._same_id = self.native and source.id == self.id
        self._head, self._withheld_usage = b"", None

    def write(self, frame: Frame) -> bytes:
        self._length += len(frame.text)
        if not (self.native and frame.data):
            return self.translate(frame)
        if frame.event is None and self._same_id and self._roles:
            return sse.event(frame.data)
        return self._mend(frame)

    def end(self, frames: list[Frame], ending: Ending) -> bytes:
        self._ending = ending
        trailer, hidden = [], self.source.usage_is_ours
        if self.native:
            for frame in frames:
                if not self.relaying and any(isinstance(part, Fragment) for part in frame.parts or ()):
                    # A splice may have rewritten any one fragment, so the call is written anew, once and whole.
                    frame.data = b""
                if frame.data and (chunk := frame.event):
                    # The report that we asked for has no choices. Any other would have reached a direct caller too.
                    if chunk.usage and (chunk.choices or not hidden):
                        self._last_usage = frame
                    if any(choice.finish_reason for choice in chunk.choices or ()):
                        self._last_finish = frame
            if self._last_finish is None and self._last_usage and self._last_usage.flow is IDLE:
                trailer = [self._last_usage]
                frames = [frame for frame in frames if frame is not self._last_usage]
        out = self.write_all(frames)
        if self._citations:
            out += self._chunk({"annotations": self._citations})
        if not self._finished:
            out += self._chunk({}, self._finish(ending))
        out += self.write_all(trailer)
        if self._last_usage is None and ending.usage and not hidden:
            usage = self._withheld_usage if self.relaying and self._withheld_usage else _usage(ending.usage)
            if self._withheld_usage or dig(self.request.get("stream_options"), "include_usage"):
                out += sse.event(self._start() + b'"choices":[],"usage":%b}' % wire.dumps(usage))
        return out + sse.DONE

    def whole(self, frames: list[Frame], ending: Ending, body: bytes | None) -> bytes:
        if self.native and body:
            return self._mend_whole(body, frames[0], ending)
        parts = [part for frame in frames for part in frame.parts or ()]
        calls = [part.call for part in parts if isinstance(part, Fragment) and part.first and part.call.is_whole]
        refusal = "".join(part.text for part in parts if isinstance(part, Refusal)) or None
        text = "".join(frame.text for frame in frames)
        message: wire.Json = {
            "role": "assistant",
            "content": text or (None if calls or refusal else ""),
            "refusal": refusal,
        }
        if reasoning := "".join(frame.reasoning for frame in frames):
            message["reasoning_content"] = reasoning
        if annotations := _annotations(frames):
            message["annotations"] = annotations
        if calls and self._legacy:
            message["function_call"] = {
                "name": self.as_client_knows(calls[0]).name,
                "arguments": full_arguments(calls[0]),
            }
        elif calls:
            message["tool_calls"] = [_call(call, full_arguments(call)) for call in map(self.as_client_knows, calls)]
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._finish(ending)}
        completion = {**self._identity("chat.completion"), "choices": [choice]}
        return wire.dumps({**completion, "usage": _usage(ending.usage)} if ending.usage else completion)

    def text(self, text: str) -> bytes:
        return self._chunk({"content": text})

    def reasoning(self, text: str) -> bytes:
        return self._chunk({"reasoning_content": text})

    def cite(self, citation: Citation) -> bytes:
        if citation.url:
            self._citations = self._citations or []
            self._citations.append(_annotation(citation, self._length))
        return b""

    def refusal(self, text: str) -> bytes:
        return self._chunk({"refusal": text})

    def call(self, call: Call, arguments: str, *, first: bool, last: bool) -> bytes:
        if self._legacy:
            # That form holds one call. The model will make any other when it has the first one's result.
            function = {"name": call.name, "arguments": arguments} if first else {"arguments": arguments}
            return b"" if call.index else self._chunk({"function_call": function})
        return self._chunk({"tool_calls": [_fragment(Fragment(call, arguments, first))]})

    @property
    def _legacy(self) -> bool:
        """The client uses `functions`, which came before tools."""
        return not self.native and "functions" in self.request.fields and not self.request.get("tools")

    def _finish(self, ending: Ending) -> str:
        if ending.finish == "tool_calls" and self._legacy:
            return "function_call"
        return ending.finish if ending.finish in _FINISHES else "length"

    def _identity(self, kind: str) -> wire.Json:
        self._created = self._created or int(self.clock())
        return {"id": self.id, "object": kind, "created": self._created, "model": self.source.model}

    def _start(self) -> bytes:
        self._head = self._head or wire.dumps(self._identity("chat.completion.chunk"))[:-1] + b","
        return self._head

    def _chunk(self, delta: wire.Json, finish: str | None = None) -> bytes:
        if not self._roles:
            self._roles, delta = frozenset({0}), {"role": "assistant", **delta}
        reason = wire.dumps(finish) if finish else b"null"
        choice = b'"choices":[{"index":0,"delta":%b,"logprobs":null,"finish_reason":%b}]}'
        return sse.event((self._head or self._start()) + choice % (wire.dumps(delta), reason))

    def _mend_whole(self, body: bytes, frame: Frame, ending: Ending) -> bytes:
        first = frame.event.choices[0]
        reason = first.finish_reason
        # The model that was asked for may answer with a list of parts, but its client would not expect another to.
        flatten = isinstance(first.message and first.message.content, list)
        flatten = flatten and not self.chain.is_asked_for(self.source.target)
        renamed = not reason or (reason == "stop" and ending.finish == "tool_calls")
        if first.message and not first.delta and not renamed and not flatten:
            return body
        completion = wire.reread(body)
        choice = completion["choices"][0]
        delta, message = (
            choice.pop("delta", None) or {},
            choice.get("message") or {"role": "assistant", "content": None},
        )
        choice["message"] = message = message | {
            key: value for key, value in delta.items() if not message.get(key) and value
        }
        choice["finish_reason"] = self._finish(ending) if renamed else reason
        if flatten:
            _put_texts(message, frame)
        return wire.dumps(completion)

    def _mend(self, frame: Frame) -> bytes:
        """The chunk with as little changed as one valid stream needs. Unknown fields stay."""
        chunk, original = wire.reread(frame.data), wire.reread(frame.data)
        choices = chunk["choices"] = chunk.get("choices") or []
        if chunk.get("id") != self.id:
            if frame.flow is IDLE and choices and frame is not self._last_usage:
                return b""
            chunk.update(self._identity("chat.completion.chunk"))
        elif not self._roles and isinstance(chunk.get("created"), int):
            self._created = chunk["created"]
        if "object" in chunk:
            # The SDKs skip a chunk that calls itself anything else.
            chunk["object"] = "chat.completion.chunk"
        if chunk.get("usage"):
            if frame is not self._last_usage:
                self._withheld_usage, chunk["usage"] = chunk["usage"], None
                if not choices:
                    return b""
            elif not self.relaying and self._ending and self._ending.usage:
                chunk["usage"] = _usage(self._ending.usage)
        for choice in choices:
            self._mend_choice(choice, frame)
        return sse.event(frame.data if chunk == original else wire.dumps(chunk))

    def _mend_choice(self, choice: wire.Json, frame: Frame) -> None:
        index = choice["index"] = choice.get("index") or 0
        several = self.source.several_choices
        snapshot = choice.pop("message", None)
        delta = choice["delta"] = choice.get("delta") or (several and snapshot) or {}
        if index not in self._roles:
            self._roles |= {index}
            delta["role"] = delta.get("role") or "assistant"
        elif delta.get("role"):
            del delta["role"]
        if reason := choice.get("finish_reason"):
            if several or frame is self._last_finish:
                self._finished = True
                tools = self._ending and self._ending.finish == "tool_calls"
                choice["finish_reason"] = "tool_calls" if tools else reason
            else:
                choice["finish_reason"] = None
        elif reason == "":
            choice["finish_reason"] = None
        if several or index:
            return
        content = delta.get("content")
        if ("" if content is None else content) != frame.text or (snapshot and frame.reasoning):
            _put_texts(delta, frame)
        if snapshot and (refusal := next((part for part in frame.parts or () if isinstance(part, Refusal)), None)):
            delta["refusal"] = refusal.text
        fragments = [part for part in frame.parts or () if isinstance(part, Fragment)]
        sent = delta.get("tool_calls") or []
        if len(sent) != len(fragments) or not all(map(_is_regular, sent, fragments)):
            late = {key: value for call in sent for key, value in call.items() if key not in STANDARD_FIELDS}
            live = self.source.live_calls
            delta["tool_calls"] = [_fragment(f) | (late if live and not f.first else {}) for f in fragments]


def _put_texts(holder: wire.Json, frame: Frame) -> None:
    """In place of a list of parts, or of a copy of what has been sent."""
    holder["content"] = frame.text
    if frame.reasoning and not holder.get("reasoning"):
        holder["reasoning_content"] = frame.reasoning


def _is_regular(sent: wire.Json, fragment: Fragment) -> bool:
    """Whether SDKs would put this entry where the reader did."""
    call = fragment.call
    kind, key = ("custom", "input") if call.custom else ("function", "arguments")
    body = sent.get(kind) or {}
    identity = sent.get("id"), body.get("name")
    if sent.get("index") != call.index or (body.get(key) or "") != fragment.arguments:
        return False
    if fragment.first:
        return identity == (call.id, call.name) and sent.get("type") == kind
    # The Python SDK lets a null `type` overwrite the real one.
    return identity == (None, None) and sent.get("type", kind) == kind


def _annotations(frames: list[Frame]) -> list[wire.Json]:
    found, length = [], 0
    for frame in frames:
        length += len(frame.text)
        found += [_annotation(part, length) for part in frame.parts or () if isinstance(part, Citation) and part.url]
    return found


def _annotation(citation: Citation, length: int) -> wire.Json:
    return {"type": "url_citation", "url_citation": citation.placed(length)}


def _call(call: Call, arguments: str) -> wire.Json:
    kind, key = ("custom", "input") if call.custom else ("function", "arguments")
    return {"id": call.id, "type": kind, kind: {"name": call.name, key: arguments}, **call.extra}


def _fragment(fragment: Fragment) -> wire.Json:
    call = fragment.call
    if fragment.first:
        return {"index": call.index, **_call(call, fragment.arguments)}
    kind, key = ("custom", "input") if call.custom else ("function", "arguments")
    return {"index": call.index, kind: {key: fragment.arguments}}


def _usage(usage: Usage) -> wire.Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.cache_write},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }
