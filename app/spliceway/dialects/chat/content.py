"""The text, reasoning and citations of a chat message or delta."""

from typing import Any

from msgspec import Struct

from spliceway import wire
from spliceway.dialects.frames import Citation
from spliceway.dialects.reader import mappings, string
from spliceway.dialects.values import dicts

_CLOUDFLARE_MODELS = ("@cf/", "@hf/")


class Delta(Struct, gc=False):
    role: str | None = None
    content: str | list[Any] | wire.Json | int | float | bool | None = None
    """Once `as_parts` has seen it, it is a string, a list of parts or None."""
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
    content: Any = delta.content
    if not isinstance(content, list):
        return content or "", reasoning
    thoughts = [part.get("thinking") for part in content]
    return _joined(content), reasoning + "".join(t if isinstance(t, str) else _joined(t or []) for t in thoughts)


def as_parts(content: object, model: str) -> list[wire.Json]:
    """Content that is not a string. Raises ValueError if it is a value that this model cannot have meant as text.

    Cloudflare parses any text that is valid JSON, so the token `6` comes as a number. From another server, `false`
    or `{}` is not something that the model wrote.
    """
    if model.startswith(_CLOUDFLARE_MODELS) and not _has_text_part(content):
        return [{"type": "text", "text": wire.dumps(content).decode()}]
    if isinstance(content, int | float):
        raise ValueError("expected text or a list of parts")
    return mappings(content)


def _has_text_part(content: object) -> bool:
    return any(part.get("type") == "text" and "text" in part for part in dicts(content))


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
