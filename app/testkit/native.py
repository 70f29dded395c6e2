"""An answer, and an error, as Gemini and Bedrock's Converse put them on the wire."""

import json
import re
import struct
import zlib
from collections.abc import Iterator
from typing import Self
from urllib.parse import unquote

from testkit.answer import QUOTE, Answer, pieces
from testkit.formats import Event, Format, Json

_TROUBLE = f"The upstream is having trouble.{QUOTE}"


class Native(Format):
    @classmethod
    def at(cls, path: str, serial: str) -> Self:
        """The model is named in the path."""
        found = re.search(r"/models?/([^/:]+)", path)
        return cls({"model": unquote(found[1]) if found else ""}, serial)


class Gemini(Native):
    """An answer's `seal` goes on its first call, or else on the last, empty part."""

    def reply(self, parts: list[Json], answer: Answer, **candidate: object) -> Json:
        prompt, output = answer.usage
        usage = {"promptTokenCount": prompt, "candidatesTokenCount": output, "totalTokenCount": prompt + output}
        return {
            "candidates": [{"content": {"parts": parts, "role": "model"}, "index": 0, **candidate}],
            "usageMetadata": usage | {"promptTokensDetails": [{"modality": "TEXT", "tokenCount": prompt}]},
            "modelVersion": self.request["model"],
            "responseId": self.serial,
        }

    def events(self, answer: Answer) -> Iterator[Event]:
        parts: list[Json] = [{"text": piece, "thought": True} for piece in pieces(answer.reasoning)]
        parts += [{"text": piece} for piece in pieces(answer.text)]
        yield from (self.reply([part], answer) for part in parts + self._calls(answer))
        last = {"text": ""} if answer.tools else {"text": "", "thoughtSignature": answer.seal}
        yield self.reply([last], answer, finishReason=self._reason(answer))

    def whole(self, answer: Answer) -> Json:
        parts: list[Json] = [{"text": answer.reasoning, "thought": True}] * bool(answer.reasoning)
        parts += [{"text": answer.text} | ({} if answer.tools else {"thoughtSignature": answer.seal})] * bool(
            answer.text
        )
        return self.reply(parts + self._calls(answer), answer, finishReason=self._reason(answer))

    def frame(self, event: Event) -> str | bytes:
        return f"data: {json.dumps(event, ensure_ascii=False)}\r\n\r\n"

    def error_body(self, status: int) -> Json:
        name = {400: "INVALID_ARGUMENT", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}.get(status, "UNAVAILABLE")
        return {"error": {"code": status, "message": _TROUBLE, "status": name}}

    def error_event(self) -> Json:
        return self.error_body(503)

    def closes(self, event: Json) -> bool:
        return "finishReason" in event["candidates"][0]

    def _reason(self, answer: Answer) -> str:
        reasons = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
        return reasons.get(answer.reason, answer.reason)

    def _calls(self, answer: Answer) -> list[Json]:
        """A call comes whole or not at all, so one that is cut is left out."""
        whole = [tool for tool in answer.tools if tool.arguments.endswith("}")]
        calls: list[Json] = [{"functionCall": {"name": t.name, "args": json.loads(t.arguments)}} for t in whole]
        return [call | {"thoughtSignature": answer.seal} for call in calls[:1]] + calls[1:]


def string_headers(headers: dict[str, str]) -> bytes:
    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    return b"".join(bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value for name, value in pairs)


def message(headers: bytes, payload: bytes) -> bytes:
    """One message of AWS's event stream."""
    data = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    data += struct.pack(">I", zlib.crc32(data)) + headers + payload
    return data + struct.pack(">I", zlib.crc32(data))


def event_message(name: str, payload: bytes) -> bytes:
    kind = "exception" if name.endswith("Exception") else "event"
    headers = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    return message(string_headers(headers), payload)


class Converse(Native):
    """An event is an object with one key, its name, as in boto3."""

    content_type = "application/vnd.amazon.eventstream"

    def events(self, answer: Answer) -> Iterator[Event]:
        yield {"messageStart": {"role": "assistant"}}
        for index, (start, deltas) in enumerate(self._blocks(answer)):
            at = {"contentBlockIndex": index}
            if start:
                yield {"contentBlockStart": {**at, "start": start}}
            # Bedrock pads each event, to hide its length.
            yield from (
                {"contentBlockDelta": {**at, "delta": delta, "p": "abcdefghijklmnopqrstuv"}} for delta in deltas
            )
            yield {"contentBlockStop": at}
        yield {"messageStop": self._stop(answer)}
        yield {"metadata": self._metadata(answer)}

    def whole(self, answer: Answer) -> Json:
        thought = {"reasoningContent": {"reasoningText": {"text": answer.reasoning, "signature": answer.seal}}}
        content: list[Json] = [thought] * bool(answer.reasoning)
        content += [{"text": answer.text}] * bool(answer.text)
        for n, tool in enumerate(answer.tools):
            content.append({"toolUse": self._call(n, tool.name) | {"input": json.loads(tool.arguments)}})
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            **self._stop(answer),
            **self._metadata(answer),
        }

    def frame(self, event: Event) -> str | bytes:
        assert isinstance(event, dict)
        ((name, data),) = event.items()
        return event_message(name, json.dumps(data, separators=(",", ":")).encode())

    def error_body(self, status: int) -> Json:
        return {"message": _TROUBLE}

    def error_event(self) -> Json:
        return {"serviceUnavailableException": self.error_body(503)}

    def closes(self, event: Json) -> bool:
        reasoning = event.get("contentBlockDelta", {}).get("delta", {}).get("reasoningContent", {})
        return "signature" in reasoning or not event.keys().isdisjoint({"contentBlockStop", "messageStop", "metadata"})

    def _stop(self, answer: Answer) -> Json:
        reasons = {
            "stop": "end_turn",
            "tool_calls": "tool_use",
            "length": "max_tokens",
            "content_filter": "content_filtered",
        }
        return {"stopReason": reasons.get(answer.reason, answer.reason)}

    def _metadata(self, answer: Answer) -> Json:
        usage = {"inputTokens": answer.usage[0], "outputTokens": answer.usage[1], "totalTokens": sum(answer.usage)}
        return {"usage": usage, "metrics": {"latencyMs": 5}}

    def _call(self, n: int, name: str) -> Json:
        return {"toolUseId": f"tooluse_{self.serial}{n}", "name": name}

    def _blocks(self, answer: Answer) -> Iterator[tuple[Json | None, list[Json]]]:
        if answer.reasoning:
            deltas = [*({"text": piece} for piece in pieces(answer.reasoning)), {"signature": answer.seal}]
            yield None, [{"reasoningContent": delta} for delta in deltas]
        if answer.text:
            yield None, [{"text": piece} for piece in pieces(answer.text)]
        for n, tool in enumerate(answer.tools):
            yield {"toolUse": self._call(n, tool.name)}, [{"toolUse": {"input": p}} for p in pieces(tool.arguments)]


NATIVE_FORMATS: dict[str, type[Native]] = {"gemini": Gemini, "converse": Converse}
