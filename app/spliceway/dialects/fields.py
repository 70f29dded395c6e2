"""Top-level fields, which all three APIs treat alike: who is sent which, the token limit, sampling and effort."""

from collections.abc import Iterable
from typing import Any, get_args

import msgspec

from spliceway.config.quirks import Effort, When
from spliceway.config.schema import Params
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.emulation import ask_for_json
from spliceway.dialects.needs import schema_of
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.request import Request, read
from spliceway.dialects.values import NULL, dig
from spliceway.wire import Json


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


EFFORTS: tuple[str, ...] = get_args(Effort)
BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 31_999}
SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")
SHARED = names("user safety_identifier prompt_cache_key prompt_cache_retention service_tier")
# Any model can write this much, so a refusal of a lower limit is not about its size.
SAFE_LIMIT = 4096

# Servers' own ways to constrain an answer.
GRAMMARS = names("grammar json_schema guided_json guided_regex guided_choice guided_grammar structured_outputs")
# Without one of these the answer would be another answer.
_SHAPING = GRAMMARS | names(
    """messages input system instructions tools tool_choice functions function_call response_format n stop
    stop_sequences audio modalities logprobs top_logprobs logit_bias moderation web_search_options documents
    compaction"""
)
_HARMLESS = SHARED | names(
    """temperature top_p top_k min_p frequency_penalty presence_penalty repetition_penalty seed stream_options store
    metadata client_metadata prediction verbosity reasoning reasoning_effort thinking include truncation
    prompt_cache_options cache_control context_management max_tool_calls mcp_servers speed inference_geo
    chat_template_kwargs parallel_tool_calls"""
)
# The harmless key of fields that can also hold a schema.
_NESTED = {"output_config": "effort", "text": "verbosity"}
_TIERS = ("auto", "default", "flex", "priority")
"""Any other is one vendor's own."""
_NO_EFFECT: dict[str, list[Any]] = {"n": [1], "modalities": [["text"]], "tool_choice": ["auto"]}

TEXT = msgspec.json.Decoder(str)
FLAG = msgspec.json.Decoder(bool)
COUNT = msgspec.json.Decoder(int)
NUMBER = msgspec.json.Decoder(float)
OBJECT = msgspec.json.Decoder(Json)


def _shapes(name: str, value: Any) -> bool:
    if name == "parallel_tool_calls":
        return value is False
    asked = bool(value) or (name == "web_search_options" and value == {})
    return name in _SHAPING and asked and value not in _NO_EFFECT.get(name, ())


def _omission(name: str) -> str:
    """A name that the client made up could hold anything, so it stays out of the log."""
    return f"left out {name}" if name in _HARMLESS or name in _SHAPING else "left out fields that it does not know"


def read_common(request: Request, prompt: Prompt, handled: frozenset[str], shared: frozenset[str] = SHARED) -> None:
    """Parse what every API spells alike, and those of SHARED that this one has. Account for all but `handled`."""
    for name, raw in request.fields.items():
        if name in handled or raw == NULL:
            continue
        if name in ("temperature", "top_p", "top_k"):
            prompt.sampling[name] = read(request, name, COUNT) if name == "top_k" else read(request, name, NUMBER)
        elif name in shared:
            prompt.shared[name] = read(request, name, TEXT)
        elif _shapes(name, value := request.get(name)):
            prompt.obstacles.append(f"`{name}` has no counterpart in its API")
        elif value and name not in _SHAPING:
            prompt.note(_omission(name))


def read_limit(request: Request, name: str) -> int | None:
    """Local servers take -1 for no limit."""
    limit = read(request, name, COUNT)
    return limit if limit and limit > 0 else None


def read_thinking(thinking: Json, prompt: Prompt) -> None:
    """Anthropic's `thinking`, which chat clients also send to reach Claude."""
    kind, budget = thinking.get("type"), thinking.get("budget_tokens")
    if kind in ("disabled", "between_tools"):
        prompt.effort = "none"
    elif kind:
        prompt.budget = budget if isinstance(budget, int) else None
        prompt.effort = prompt.effort or effort_for(prompt.budget)
        prompt.summary = thinking.get("display") != "omitted"


def effort_for(budget: int | None) -> str:
    return "medium" if budget is None else "low" if budget < 4096 else "medium" if budget < 16_000 else "high"


def screen(draft: Draft, common: frozenset[str]) -> None:
    """Keep from the target what it refuses, and from a known vendor what was meant for another."""
    quirks, fields = draft.quirks, draft.fields
    unwanted = [name for name in quirks.refuses if name in fields]
    if draft.other_vendor:
        unwanted += [name for name in fields if name not in common and name not in quirks.takes]
    if (
        "service_tier" in fields
        and (draft.other_vendor or draft.translated)
        and draft.get("service_tier") not in _TIERS
    ):
        unwanted.append("service_tier")
    for refused in draft.without and sorted(draft.refused):
        name, _, key = refused.partition(".")
        key = key or _NESTED.get(name, "")
        if (name in _HARMLESS or key == _NESTED.get(name)) and key in draft.mapping(name):
            draft.nest(name, key, None)
            draft.note(f"left out part of {name}")
        elif name in _HARMLESS or (name not in common and not draft.holds_state):
            unwanted.append(name)
    leave_out(draft, unwanted)


def leave_out(draft: Draft, unwanted: Iterable[str]) -> None:
    for name in unwanted:
        value = draft.get(name)
        if draft.own_request and value in _NO_EFFECT.get(name, ()):
            continue
        if _shapes(name, value) and (name != "parallel_tool_calls" or draft.filled("tools")):
            draft.object_to(f"it does not take `{name}`")
        elif name in draft.fields:
            del draft.fields[name]
            if value is not None:
                draft.note(_omission(name))


def fit_limit(draft: Draft, name: str, floor: int = 1) -> None:
    ceiling = min(filter(None, (draft.quirks.max_output, draft.ceiling)), default=None)
    left = draft.rest and draft.rest.limit
    if not ceiling and not left:
        return
    limit = left or draft.get(name)
    if isinstance(limit, int) and ceiling and limit > ceiling:
        draft.fields[name] = ceiling
        draft.note(f"lowered the token limit to {ceiling}")
    elif left:
        draft.fields[name] = max(left, floor)


def limit_too_high(draft: Draft, name: str) -> bool:
    """Whether the target refused the token limit, and its size could be why."""
    if name not in draft.refused:
        return False
    limit = draft.get(name)
    return isinstance(limit, int) and limit > SAFE_LIMIT


def nearest_effort(draft: Draft, effort: Any) -> Any:
    """The accepted effort that is nearest, with ties going up. Some reasoning never becomes none."""
    accepted = draft.quirks.efforts
    if accepted is None or effort is None or effort in accepted or draft.own_request:
        return effort
    levels = [level for level in reversed(EFFORTS[1:]) if level in accepted]
    if not levels or effort not in EFFORTS:
        draft.note("left out the reasoning effort")
        return None
    nearest = min(levels, key=lambda level: abs(EFFORTS.index(level) - EFFORTS.index(effort)))
    draft.note(f"sent reasoning effort {nearest}")
    return nearest


def will_reason(draft: Draft, effort: object) -> bool:
    return draft.quirks.reasons if effort is None else effort != "none"


def allowed(when: When, reasoning: bool) -> bool:
    return when == "always" or (when == "without_reasoning" and not reasoning)


def fit_sampling(draft: Draft, reasoning: bool) -> None:
    if not allowed(draft.quirks.sampling, reasoning):
        draft.drop(*SAMPLING)


def check_tools(draft: Draft) -> None:
    if draft.quirks.lacks and draft.filled("tools"):
        check_lacks(draft, "tools")


def emulates_force(draft: Draft, forced: str | None) -> bool:
    """Whether the caller must ask in words for the call that the request forces."""
    if forced is None or not (draft.quirks.forced_tool == "never" or "tool_choice" in draft.without):
        return False
    draft.emulated.forced = forced
    draft.note("asked in words for a forced tool call")
    return True


def emulates_schema(draft: Draft, form: object, field: str) -> bool:
    """Whether the caller must ask in words for `form`, the answer's format, which `field` holds."""
    refused = dig(form, "type") == "json_schema" and ("schema" in draft.quirks.lacks or field in draft.without)
    if (schema := schema_of(form)) is None or not (refused or "schema" in draft.without):
        return False
    draft.emulated.schema = schema if isinstance(schema, dict) else {}
    draft.note("described the schema in words")
    return True


def takes_schema(draft: Draft) -> bool:
    """For a translated request. A refusal names the field as the model's own API does."""
    refusals = ("schema", "output_config", "response_format")
    return "schema" not in draft.quirks.lacks and draft.without.isdisjoint(refusals)


def emulate_format(draft: Draft, schema: Json | None) -> str:
    """Returns the words to add to the system prompt."""
    draft.emulated.schema = schema or {}
    draft.note("asked for JSON in the system prompt")
    return ask_for_json(schema)


def check_bounds(draft: Draft, schema: Json) -> None:
    """The target enforces only a part of this schema."""
    draft.emulated.schema = schema
    draft.note("the schema's bounds are described, and checked by the proxy")


def emulate_strict(draft: Draft, tool: str, schema: Json) -> None:
    draft.emulated.tool_schemas.setdefault(tool, schema)
    draft.note("a tool's schema is checked by the proxy")


def emulate_stop(draft: Draft, stop: object) -> None:
    if draft.request.get("n") not in (None, 1):
        unfit("it takes no stop sequences, and we apply them to one choice only")
    draft.emulated.stop = [
        each for each in (stop if isinstance(stop, list) else [stop]) if each and isinstance(each, str)
    ]
    draft.note("applied the stop sequences in the proxy")


def check_lacks(draft: Draft, need: str) -> None:
    if need in draft.quirks.lacks:
        draft.object_to(f"it does not take {need}")


def check_file(draft: Draft, file_id: object) -> None:
    if file_id and not draft.holds_state:
        draft.object_to(f"the request names a file that only {draft.chain.state_holder} holds")


def apply_params(fields: Json, params: Params) -> None:
    for old, new in params.rename.items():
        if old in fields:
            fields[new] = fields.pop(old)
    for name in params.drop:
        fields.pop(name, None)
    fields.update(params.set)
