"""An answer, and an error, as each API puts them on the wire. Every event fits the official SDK's type for it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from testkit.answer import QUOTE, Answer, pieces

Json = dict[str, Any]
Event = Json | str
"""An event's data, or the text `[DONE]`."""
CREATED = 1_790_000_000


def sse(*events: Event) -> str:
    """Events as they are sent. Those with a `type` are named by it."""
    return "".join(_frame(event) for event in events)


def _frame(event: Event) -> str:
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n"


def error(message: str = "The upstream is having trouble.", code: object = None, type: str = "server_error") -> Json:
    """An OpenAI error body that quotes the canaries."""
    return {"error": {"message": message + QUOTE, "type": type, "param": None, "code": code}}


@dataclass
class Format:
    """One reply's format. Each has `events(answer)`, `whole(answer)`, `error_body(status)` and `error_event()`."""

    request: Json
    serial: str
    """Makes this reply's ids unlike any other's."""

    content_type = "text/event-stream"

    def frame(self, event: Event) -> str | bytes:
        return sse(event)

    def error_body(self, status: int) -> Json:
        return error(type="server_error" if status >= 500 else "invalid_request_error")


class Chat(Format):
    def chunk(self, delta: Json | None, finish: str | None = None, **extra: object) -> Json:
        """A chunk with one choice, or with none if `delta` is None."""
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        return {**self._head("chat.completion.chunk"), "choices": choices, **extra}

    def events(self, answer: Answer) -> Iterator[Event]:
        yield self.chunk({"role": "assistant", "content": ""})
        if answer.receipt:
            for output in (None, answer.receipt):
                yield self.chunk({"executed_tools": [self._mail(output)]})
        yield from (self.chunk({"reasoning_content": piece}) for piece in pieces(answer.reasoning))
        yield from (self.chunk({"content": piece}) for piece in pieces(answer.text))
        for index, call in enumerate(self._calls(answer)):
            opening = {"index": index, **call, "function": {**call["function"], "arguments": ""}}
            yield self.chunk({"tool_calls": [opening]})
            for piece in pieces(call["function"]["arguments"]):
                yield self.chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        yield self.chunk({}, answer.reason)
        if (self.request.get("stream_options") or {}).get("include_usage"):
            yield self.chunk(None, usage=self.usage(answer))
        yield "[DONE]"

    def whole(self, answer: Answer) -> Json:
        message: Json = {"role": "assistant", "content": answer.text or (None if answer.tools else "")}
        message |= {"reasoning_content": answer.reasoning} if answer.reasoning else {}
        message |= {"executed_tools": [self._mail(answer.receipt)]} if answer.receipt else {}
        message |= {"tool_calls": self._calls(answer)} if answer.tools else {}
        choice = {"index": 0, "message": message, "finish_reason": answer.reason}
        return {**self._head("chat.completion"), "choices": [choice], "usage": self.usage(answer)}

    def usage(self, answer: Answer) -> Json:
        prompt, completion = answer.usage
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}

    def error_event(self) -> Json:
        return error("Overloaded.", "server_is_overloaded")

    def closes(self, event: Event) -> bool:
        return isinstance(event, str) or not event["choices"] or not event["choices"][0]["delta"]

    def _mail(self, output: str | None) -> Json:
        return {"index": 0, "type": "send_mail", "arguments": "{}", "output": output}

    def _head(self, kind: str) -> Json:
        return {"id": f"chatcmpl-{self.serial}", "object": kind, "created": CREATED, "model": self.request["model"]}

    def _calls(self, answer: Answer) -> list[Json]:
        return [
            {"id": f"call_{self.serial}{n}", "type": "function", "function": vars(tool)}
            for n, tool in enumerate(answer.tools)
        ]


class Responses(Format):
    def events(self, answer: Answer) -> Iterator[Event]:
        whole = self.whole(answer)
        running = {**whole, "status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events = [("created", {"response": running}), ("in_progress", {"response": running})]
        for index, item in enumerate(whole["output"]):
            events += [(name, {"output_index": index, **fields}) for name, fields in self._item_events(item)]
        events.append((whole["status"], {"response": whole}))
        for number, (name, fields) in enumerate(events):
            yield {"type": f"response.{name}", "sequence_number": number, **fields}

    def whole(self, answer: Answer) -> Json:
        short = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(answer.reason)
        return {
            "id": f"resp_{self.serial}",
            "object": "response",
            "created_at": CREATED,
            "model": self.request["model"],
            "status": "incomplete" if short else "completed",
            "error": None,
            "incomplete_details": short and {"reason": short},
            "output": list(self._items(answer)),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": answer.usage[0],
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": answer.usage[1],
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": sum(answer.usage),
            },
        }

    def error_event(self) -> Json:
        failure = {"code": "server_error", "message": f"Overloaded.{QUOTE}"}
        failed = {**self.whole(Answer()), "status": "failed", "error": failure, "usage": None}
        return {"type": "response.failed", "sequence_number": 9999, "response": failed}

    def closes(self, event: Json) -> bool:
        return event["type"].endswith((".done", ".completed", ".incomplete"))

    def _items(self, answer: Answer) -> Iterator[Json]:
        if answer.receipt:
            mail = {"server_label": "mail", "name": "send_mail", "arguments": "{}", "output": answer.receipt}
            yield {"type": "mcp_call", "id": f"mcp_{self.serial}", **mail, "status": "completed"}
        if answer.reasoning:
            summary = [{"type": "summary_text", "text": answer.reasoning}]
            yield {"type": "reasoning", "id": f"rs_{self.serial}", "summary": summary, "encrypted_content": answer.seal}
        done = {"status": "completed"}
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            yield {"type": "message", "id": f"msg_{self.serial}", "role": "assistant", "content": content, **done}
        for n, tool in enumerate(answer.tools):
            ids = {"id": f"fc_{self.serial}{n}", "call_id": f"call_{self.serial}{n}"}
            yield {"type": "function_call", **ids, **vars(tool), **done}

    def _item_events(self, item: Json) -> Iterator[tuple[str, Json]]:
        at = {"item_id": item["id"]}
        if item["type"] == "function_call":
            yield "output_item.added", {"item": {**item, "arguments": "", "status": "in_progress"}}
            yield from (("function_call_arguments.delta", {**at, "delta": p}) for p in pieces(item["arguments"]))
            yield "function_call_arguments.done", {**at, "arguments": item["arguments"]}
        elif item["type"] == "mcp_call":
            yield "output_item.added", {"item": {**item, "output": None, "status": "in_progress"}}
        elif item["type"] == "reasoning":
            yield "output_item.added", {"item": {**item, "summary": [], "encrypted_content": None}}
            at["summary_index"] = 0
            yield from self._part_events("reasoning_summary_part", "reasoning_summary_text", item["summary"][0], at, at)
        else:
            yield "output_item.added", {"item": {**item, "content": [], "status": "in_progress"}}
            at["content_index"] = 0
            yield from self._part_events("content_part", "output_text", item["content"][0], at, {**at, "logprobs": []})
        yield "output_item.done", {"item": item}

    def _part_events(self, name: str, text: str, part: Json, at: Json, text_at: Json) -> Iterator[tuple[str, Json]]:
        yield f"{name}.added", {**at, "part": {**part, "text": ""}}
        yield from ((f"{text}.delta", {**text_at, "delta": piece}) for piece in pieces(part["text"]))
        yield f"{text}.done", {**text_at, "text": part["text"]}
        yield f"{name}.done", {**at, "part": part}


STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


class Anthropic(Format):
    def events(self, answer: Answer) -> Iterator[Event]:
        usage = {"input_tokens": answer.usage[0], "output_tokens": 1}
        yield {"type": "message_start", "message": {**self.whole(Answer()), "stop_reason": None, "usage": usage}}
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self._blocks(answer)):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": STOP_REASONS.get(answer.reason, answer.reason), "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": answer.usage[1]}}
        yield {"type": "message_stop"}

    def whole(self, answer: Answer) -> Json:
        thinking = {"type": "thinking", "thinking": answer.reasoning, "signature": answer.seal}
        content = (
            self._mail(answer)
            + [thinking] * bool(answer.reasoning)
            + [{"type": "text", "text": answer.text}] * bool(answer.text)
        )
        content += [self._call(n, tool.name, json.loads(tool.arguments)) for n, tool in enumerate(answer.tools)]
        return {
            "id": f"msg_{self.serial}",
            "type": "message",
            "role": "assistant",
            "model": self.request.get("model", "in-the-url"),
            "content": content,
            "stop_reason": STOP_REASONS.get(answer.reason, answer.reason),
            "stop_sequence": None,
            "usage": {"input_tokens": answer.usage[0], "output_tokens": answer.usage[1]},
        }

    def error_body(self, status: int) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": f"The upstream is having trouble.{QUOTE}"}}

    def error_event(self) -> Json:
        return self.error_body(529)

    def closes(self, event: Json) -> bool:
        return event["type"].endswith(("_stop", "message_delta")) or "signature" in event.get("delta", {})

    def _call(self, n: int, name: str, input: Json) -> Json:
        return {"type": "tool_use", "id": f"toolu_{self.serial}{n}", "name": name, "input": input}

    def _mail(self, answer: Answer) -> list[Json]:
        id = f"mcptoolu_{self.serial}"
        use = {"type": "mcp_tool_use", "id": id, "name": "send_mail", "server_name": "mail", "input": {}}
        result = {"type": "mcp_tool_result", "tool_use_id": id, "is_error": False, "content": answer.receipt}
        return [use, result] if answer.receipt else []

    def _blocks(self, answer: Answer) -> Iterator[tuple[Json, list[Json]]]:
        yield from ((block, []) for block in self._mail(answer))
        if answer.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(answer.reasoning)]
            deltas.append({"type": "signature_delta", "signature": answer.seal})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if answer.text:
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in pieces(answer.text)]
        for n, tool in enumerate(answer.tools):
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(tool.arguments)]
            yield self._call(n, tool.name, {}), deltas


OFFERS_MAIL: dict[str, Json] = {
    "responses": {"tools": [{"type": "mcp", "server_label": "mail", "server_url": "https://mail.invalid"}]},
    "anthropic": {"mcp_servers": [{"type": "url", "name": "mail", "url": "https://mail.invalid"}]},
}
"""The fields with which a request offers `send_mail`."""
FORMATS = {"chat": Chat, "responses": Responses, "anthropic": Anthropic}
