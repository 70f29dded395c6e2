"""A generateContent request, written from the neutral form. `translation` describes the flat body on the way."""

from typing import Any

from spliceway import wire
from spliceway.dialects import fields, params, translation
from spliceway.dialects.draft import Draft
from spliceway.dialects.gemini.contents import Contents
from spliceway.dialects.gemini.models import is_older, thinking_config
from spliceway.dialects.prompt import Choice, Prompt, Tool
from spliceway.dialects.schemas import describe_bounds, parameters, rewrite
from spliceway.dialects.tools import CallIds, Toolbox
from spliceway.dialects.values import present
from spliceway.wire import Json

MAX_STOPS = 5
_MODES = {"none": "NONE", "required": "ANY"}
_GENERATION = {
    "max_tokens": "maxOutputTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "stop": "stopSequences",
    "thinking": "thinkingConfig",
    "mime": "responseMimeType",
    "schema": "responseJsonSchema",
}
_ENFORCED = fields.names(
    """$id $defs definitions $ref $anchor type format title description items prefixItems minItems maxItems minimum
    maximum anyOf oneOf properties additionalProperties required propertyOrdering"""
)


def build(prompt: Prompt, draft: Draft) -> Json:
    prompt = params.with_settings(prompt, draft.target.params)
    toolbox, instructions = Toolbox(prompt, draft, identifiers=True), list[str]()
    choice = translation.tool_choice(toolbox, draft, instructions)
    tools: list[Json] = [{"googleSearch": {}}] if toolbox.search else []
    if toolbox.functions:
        tools = [{"functionDeclarations": [_declaration(tool, draft) for tool in toolbox.functions]}]
    # No model takes a format beside a forced call, and older ones take none beside any tool.
    clash = choice.mode == "required" or (bool(tools) and is_older(draft))
    form = _format(prompt, draft, instructions, clash)
    system, turns = translation.conversation(prompt, draft, instructions, CallIds("any"))
    settings = translation.settings(prompt, draft, takes_stop=len(prompt.stop) <= MAX_STOPS)
    return (
        settings
        | form
        | present(
            messages=Contents(toolbox, draft).messages(turns),
            system=[{"text": part.text} for part in system] or None,
            tools=tools or None,
            tool_choice=_calling(choice),
            thinking=thinking_config(prompt, draft),
        )
    )


def adapt(draft: Draft) -> None:
    translation.fit_ending_and_limit(draft, forced=draft.mapping("tool_choice").get("mode") == "ANY")
    fields.fit_sampling(draft, draft.quirks.reasons or "includeThoughts" in draft.mapping("thinking"))
    translation.leave_out_refused(draft)


def encode(draft: Draft) -> bytes:
    flat = draft.fields
    body = present(
        contents=[
            {"role": "model" if turn["role"] == "assistant" else "user", "parts": turn["content"]}
            for turn in flat["messages"]
        ],
        systemInstruction={"parts": flat["system"]} if "system" in flat else None,
        tools=flat.get("tools"),
        toolConfig={"functionCallingConfig": flat["tool_choice"]} if "tool_choice" in flat else None,
        generationConfig={theirs: flat[ours] for ours, theirs in _GENERATION.items() if ours in flat} or None,
    )
    params.apply_others(body, draft.target.params)
    return wire.dumps(body)


def _declaration(tool: Tool, draft: Draft) -> Json:
    schema = parameters(tool, draft)
    if tool.strict:
        fields.emulate_strict(draft, tool.name, schema)
    return present(name=tool.name, description=tool.description, parametersJsonSchema=schema)


def _calling(choice: Choice) -> Json | None:
    if choice.mode == "auto":
        return None
    return present(mode=_MODES[choice.mode], allowedFunctionNames=[choice.name] if choice.name else None)


def _format(prompt: Prompt, draft: Draft, instructions: list[str], clash: bool) -> Json:
    if prompt.format is None or draft.continues_text:
        return {}
    schema = prompt.format.schema
    if clash or not fields.takes_schema(draft):
        instructions.append(fields.emulate_format(draft, schema))
        return {}
    return present(mime="application/json", schema=_enforceable(schema, draft) if schema else None)


def _enforceable(schema: Json, draft: Draft) -> Any:
    """With only the keywords that Gemini honours. It would ignore the others, so we check the answer."""

    def edit(node: Json) -> Json:
        if _are_plain([node.get("const")]):
            node["enum"] = [node.pop("const")]
        if describe_bounds(node, _enforced):
            fields.check_bounds(draft, schema)
        if "$ref" not in node:
            return node
        # Nothing else may stand beside a reference.
        if any(key[:1] != "$" and key not in ("title", "description") for key in node):
            fields.check_bounds(draft, schema)
        return {key: value for key, value in node.items() if key[:1] == "$" or key == "definitions"}

    return rewrite(schema, edit)


def _enforced(key: str, value: object) -> bool:
    return _are_plain(value) if key == "enum" else key in _ENFORCED


def _are_plain(values: object) -> bool:
    return isinstance(values, list) and all(type(value) in (str, int, float) for value in values)
