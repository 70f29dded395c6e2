"""Edit a chat body, the client's own or a translated one, to suit the target's quirks."""

from spliceway.dialects import fields, search
from spliceway.dialects.chat.history import fit_history, history_of
from spliceway.dialects.draft import Draft
from spliceway.dialects.tail import fit_tail
from spliceway.dialects.values import dig

COMMON = fields.names(
    """model messages stream stream_options max_tokens max_completion_tokens temperature top_p stop n seed user
    frequency_penalty presence_penalty logprobs top_logprobs logit_bias tools tool_choice parallel_tool_calls
    response_format reasoning_effort"""
)
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


def adapt(draft: Draft) -> None:
    if draft.quirks.plain and draft.own_request and not draft.rest and not draft.without:
        return
    choice = draft.get("tool_choice")
    forced = forced_tool(choice) is not None
    if draft.continues_text:
        draft.fields.pop("response_format", None)
    if not draft.own_request:
        fields.check_needs(draft, forced=forced, schema=draft.mapping("response_format").get("type") == "json_schema")
        _fit_tools(draft, choice)
    if draft.rest or not draft.own_request:
        fit_tail(draft, history_of(draft), forced=forced)
    fit_history(draft)
    if draft.prefilled:
        if draft.quirks.prefill_flag:
            history_of(draft).edit(-1)[draft.quirks.prefill_flag] = True
        draft.fields.update(draft.quirks.prefill_fields)
    _fit_limit(draft)
    quiet = _fit_reasoning(draft, forced)
    common = COMMON | {"web_search_options"} if draft.dialect.name in draft.quirks.web_search else COMMON
    fields.screen(draft, common.union(draft.quirks.prefill_fields) if draft.prefilled else common)
    if quiet:
        for name, value in draft.quirks.no_reasoning.items():
            draft.fields[name] = draft.mapping(name) | value if isinstance(value, dict) else value


def forced_tool(choice: object) -> str | None:
    if choice in (None, "auto", "none") or dig(choice, "allowed_tools", "mode") == "auto":
        return None
    return str(dig(choice, "function", "name") or dig(choice, "custom", "name") or "")


def _fit_tools(draft: Draft, choice: object) -> None:
    if not draft.other_vendor:
        return
    if not draft.filled("tools"):
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            draft.fields.pop(name, None)
        return
    if choice == "any":
        draft.fields["tool_choice"] = "required"
    if draft.translated:
        return
    tools = draft.objects("tools")
    if not draft.native_tools and (dig(choice, "type") == "allowed_tools" or any("custom" in tool for tool in tools)):
        draft.object_to("it takes neither custom tools nor `allowed_tools`")
    kept = [tool for tool in tools if "function" in tool or "custom" in tool]
    draft.fields["tools"] = [{key: tool[key] for key in tool if key != "cache_control"} for tool in kept]
    if len(kept) < len(tools):
        draft.note("left out a hosted tool")
        if not kept:
            if choice != "none" and any("search" in str(tool.get("type")) for tool in tools):
                search.do_without(draft)
            if choice not in (None, "auto", "none"):
                draft.object_to("a tool call is required, and it has none of the tools")
            _fit_tools(draft, None)


def _fit_limit(draft: Draft) -> None:
    body = draft.fields
    given = [name for name in ("max_completion_tokens", "max_tokens") if draft.get(name) is not None]
    if not given:
        return
    name = draft.quirks.limit_name or given[0]
    if name in draft.refused:
        name = _OTHER_NAME[name]
    if name != given[0] or draft.rest or (len(given) > 1 and not draft.own_request):
        body[name] = body[given[0]]
        body.pop(_OTHER_NAME[name], None)
    fields.fit_limit(draft, name)
    if fields.limit_too_high(draft, name):
        draft.drop(name)


def _fit_reasoning(draft: Draft, forced: bool) -> bool:
    """Returns whether the target's own switch must turn reasoning off."""
    quirks, asked = draft.quirks, draft.get("reasoning_effort")
    needs_quiet = draft.prefilled or (forced and quirks.forced_tool == "without_reasoning")
    quiet = bool(quirks.no_reasoning) and (needs_quiet or (asked == "none" and not draft.own_request))
    effort = None if quiet else fields.nearest_effort(draft, asked)
    if effort is None and asked is not None:
        del draft.fields["reasoning_effort"]
    elif effort != asked:
        draft.fields["reasoning_effort"] = effort
    if quiet and forced and asked != "none":
        draft.note("turned reasoning off to force a tool call")
    fields.fit_sampling(draft, not quiet and fields.will_reason(draft, effort))
    return quiet
