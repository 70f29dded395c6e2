"""The flat body, in the shape that Converse takes."""

from spliceway import wire
from spliceway.dialects import params
from spliceway.dialects.converse import models
from spliceway.dialects.draft import Draft
from spliceway.dialects.values import present
from spliceway.wire import Json

_INFERENCE = {"max_tokens": "maxTokens", "temperature": "temperature", "top_p": "topP", "stop": "stopSequences"}
_FOR_THE_MODEL = ("thinking", "output_config", "top_k", "anthropic_beta", "reasoning_effort")
"""Bedrock passes these on as they are."""


def streams(draft: Draft) -> bool:
    """Some models take tools only in a call that is not streamed. The client still gets its stream."""
    return draft.request.stream and not ("stream" in draft.without and "tools" in draft.fields)


def encode(draft: Draft) -> bytes:
    flat = draft.fields
    tools = _with_cache_points(flat.get("tools", []), draft)
    # Where Claude says which stop sequence it met.
    pointer = "/delta/stop_sequence" if streams(draft) else "/stop_sequence"
    body = present(
        messages=[turn | {"content": _with_cache_points(turn["content"], draft)} for turn in flat["messages"]],
        system=_with_cache_points(flat.get("system", []), draft) or None,
        inferenceConfig={theirs: flat[ours] for ours, theirs in _INFERENCE.items() if ours in flat} or None,
        toolConfig=present(tools=tools, toolChoice=flat.get("tool_choice")) if tools else None,
        outputConfig={"textFormat": flat["format"]} if "format" in flat else None,
        additionalModelRequestFields={name: flat[name] for name in _FOR_THE_MODEL if name in flat} or None,
        additionalModelResponseFieldPaths=[pointer] if "stop" in flat else None,
    )
    params.apply_others(body, draft.target.params)
    return wire.dumps(body)


def _with_cache_points(blocks: list[Json], draft: Draft) -> list[Json]:
    """Each cache mark becomes a block of its own, after the one that it was on."""
    found: list[Json] = []
    for block in blocks:
        found.append(block)
        if (mark := block.pop("cache_control", None)) is None:
            continue
        # Nova caches only up to a text, and no model up to a document that Bedrock turns into text.
        placeable = (
            "text" in block if models.is_nova(draft) else block.get("document", {}).get("format", "pdf") == "pdf"
        )
        if placeable and models.takes_cache_points(draft):
            long = mark.get("ttl") == "1h" and models.is_claude(draft)
            found.append({"cachePoint": present(type="default", ttl="1h" if long else None)})
        else:
            draft.note("left out a cache mark")
    return found
