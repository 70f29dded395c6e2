"""What a fallback cannot do, found by fitting sample requests to it. Nothing is sent."""

from dataclasses import replace

from spliceway import wire
from spliceway.config.target import Chain, Target
from spliceway.dialects.fit import fit
from spliceway.dialects.registry import ENDPOINTS
from spliceway.dialects.response_store import ResponseStore
from spliceway.routing.failure import Fault

_TOOLS = {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}]}
_BOUNDED = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}


def _showing(kind: str, **content: str) -> wire.Json:
    return {"messages": [{"role": "user", "content": [{"type": kind, kind: content}]}]}


_SAMPLES: dict[str, wire.Json] = {
    "tools": _TOOLS,
    "a forced tool call": _TOOLS | {"tool_choice": "required"},
    "a JSON schema": {"response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": _BOUNDED}}},
    "stop sequences": {"stop": ["END"]},
    "images": _showing("image_url", url="data:image/png;base64,iVBORw0KGgo="),
    "PDF files": _showing("file", file_data="data:application/pdf;base64,JVBERi0="),
    "audio": _showing("input_audio", data="UklGRg==", format="wav"),
    "web search as the only tool": {"tools": [{"type": "web_search"}]},
    "several choices": {"n": 2},
    "logprobs": {"logprobs": True},
}


def describe(target: Target) -> list[str]:
    """Sentences for the operator."""
    chain, skipped, emulated = Chain(replace(target, name="-", provider="-", preset="-"), "-", (target,)), [], []
    for what, fields in _SAMPLES.items():
        body = wire.dumps({"model": "-", "messages": [{"role": "user", "content": "Hi"}], **fields})
        try:
            done = fit(ENDPOINTS["/chat/completions"].read("", body, {}), target, chain, ResponseStore()).emulated
        except Fault:
            skipped.append(what)
        else:
            emulated += [what] * bool(done and (done.holds_output or done.stop))
    lines = [f"It is skipped for a request with {_listed(skipped, 'or')}."] if skipped else []
    if emulated:
        lines.append(f"It cannot enforce {_listed(emulated, 'or')}, so the proxy does that and checks the answer.")
    if not target.preset:
        lines.append("It has no preset, so what else it lacks will show only when it refuses a request.")
    return lines


def _listed(names: list[str], last: str) -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
