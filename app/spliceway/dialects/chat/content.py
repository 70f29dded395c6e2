"""The text, reasoning and citations of a chat message or delta."""

from typing import Any

from msgspec import Struct

from spliceway import wire
from spliceway.dialects.frames import Citation
from spliceway.dialects.reader import mappings, string
from spliceway.dialects.values import dicts


class Delta(Struct, gc=False):
    role: str | None = None
    content: str | list[Any] | wire.Json | int | float | bool | None = None
    """Cloudflare parses any text that is valid JSON, so the token `6` comes as a number."""
    reasoning_content: str | None = None
    reasoning: Any = None
    refusal: str | None = None
    tool_calls: list[wire.Json] | None = None
    function_call: Any = None
    audio: Any = None
    images: Any = None
    annotations: Any = None
    executed_tools: Any = None
    """The calls that Groq has made itself."""


def texts(delta: Delta) -> tuple[str, str]:
    """The text and the reasoning."""
    reasoning = delta.reasoning_content or (delta.reasoning if isinstance(delta.reasoning, str) else "")
    content = delta.content
    if content is None or isinstance(content, str):
        return content or "", reasoning
    if not isinstance(content, list) or not all(map(_is_part, content)):
        return wire.dumps(content).decode(), reasoning
    thoughts = [part.get("thinking") for part in content]
    return _joined(content), reasoning + "".join(t if isinstance(t, str) else _joined(t or []) for t in thoughts)


def _is_part(value: object) -> bool:
    return isinstance(value, dict) and ("type" in value or "text" in value)


def _joined(parts: object) -> str:
    return "".join(string(part.get("text") or "") for part in mappings(parts))


def filled(value: Any) -> bool:
    """Some servers send every field of the API, with blanks in those that they do not use."""
    return any(value.values()) if isinstance(value, dict) else bool(value)


def annotated(delta: Delta, length: int) -> list[Citation]:
    """`length` is that of the answer's text so far."""
    cited = dicts([annotation.get("url_citation") for annotation in dicts(delta.annotations)])
    return [Citation.of(each, length) for each in cited if each.get("url")]


def listed(urls: Any, results: Any, length: int) -> list[Citation]:
    """Perplexity lists its sources beside the message, so each is cited for the whole text."""
    titles = {str(result.get("url")): result.get("title") for result in dicts(results)}
    sources = [url for url in urls if isinstance(url, str)] if isinstance(urls, list) else titles
    return [Citation.of({"url": url, "title": titles.get(url), "end_index": length}, length) for url in sources]
