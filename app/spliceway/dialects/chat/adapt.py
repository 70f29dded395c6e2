"""Edit a chat body, the client's own or a translated one, to suit the target's quirks."""

from spliceway.dialects import emulation, fields, gaps, search
from spliceway.dialects.chat import portable
from spliceway.dialects.chat.build import answer_format
from spliceway.dialects.chat.history import fit_history, history_of, steps
from spliceway.dialects.chat.order import instruct
from spliceway.dialects.chat.parse import read_format
from spliceway.dialects.draft import Draft
from spliceway.dialects.tail import fit_tail
from spliceway.dialects.values import dig

COMMON = fields.names(
    """model messages stream stream_options max_tokens max_completion_tokens temperature top_p stop n seed user
    frequency_penalty presence_penalty logprobs top_logprobs logit_bias tools tool_choice parallel_tool_calls
    response_format reasoning_effort"""
)
MAX_STOPS = 4
_USAGE_OPTION = ("stream_options", "include_usage")
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


def adapt(draft: Draft) -> None:
    _adapt(draft)
    needs_usage = draft.target.may_be_priced or (not draft.own_request and draft.quirks.drops_input)
    if draft.request.stream and needs_usage and not draft.quirks.sends_usage:
        _ask_for_usage(draft)


def _ask_for_usage(draft: Draft) -> None:
    """A stream's cost is otherwise not known. The writer keeps that chunk from a client that did not ask for it."""
    refused = "stream_options" in draft.quirks.refuses or any(name.startswith(_USAGE_OPTION) for name in draft.without)
    if not refused and not draft.mapping("stream_options").get("include_usage"):
        draft.nest("stream_options", "include_usage", True)
        draft.usage_is_ours = True


def _adapt(draft: Draft) -> None:
    as_written = draft.own_request and not (draft.rest or draft.without or draft.ceiling)
    if draft.quirks.plain and as_written and not draft.may_name_foreign_files:
        return
    if not draft.own_request and not draft.translated:
        _make_portable(draft)
    forced = forced_tool(draft.get("tool_choice"))
    if draft.continues_text:
        draft.fields.pop("response_format", None)
    if draft.rest or not draft.own_request:
        fit_tail(draft, history_of(draft), forced=forced is not None)
    fit_history(draft)
    if not draft.own_request:
        _emulate(draft, forced)
    if draft.prefilled:
        if draft.quirks.prefill_flag:
            history_of(draft).edit(-1)[draft.quirks.prefill_flag] = True
        draft.fields.update(draft.quirks.prefill_fields)
    _fit_limit(draft)
    quiet = _fit_reasoning(draft, forced is not None and not (draft.emulation and draft.emulation.forced is not None))
    fields.screen(draft, COMMON.union(_extra_fields(draft)))
    if quiet:
        for name, value in draft.quirks.no_reasoning.items():
            draft.fields[name] = draft.mapping(name) | value if isinstance(value, dict) else value


def forced_tool(choice: object) -> str | None:
    if choice in (None, "auto", "none") or dig(choice, "allowed_tools", "mode") == "auto":
        return None
    return str(dig(choice, "function", "name") or dig(choice, "custom", "name") or "")


def _extra_fields(draft: Draft) -> list[str]:
    quirks = draft.quirks
    searches = draft.dialect.name in quirks.web_search
    return [
        *(quirks.prefill_fields if draft.prefilled else ()),
        *["web_search_options"] * searches,
        *["cache_control"] * quirks.cache_marks,
    ]


def _make_portable(draft: Draft) -> None:
    """For a fallback that speaks the client's API."""
    takes_functions = "functions" in draft.quirks.takes or not draft.other_vendor
    refuses_functions = draft.filled("functions") and (not takes_functions or "functions" in draft.without)
    if refuses_functions or gaps.need_filling(draft, steps):
        gaps.rebuild(draft)
    elif draft.other_vendor:
        _fit_tools(draft, draft.get("tool_choice"))
        if dig(draft.get("response_format"), "json_schema", "strict") and not draft.continues_text:
            draft.fields["response_format"] = answer_format(read_format(draft.request), draft)


def _fit_tools(draft: Draft, choice: object) -> None:
    tools = draft.objects("tools")
    if not draft.native_tools and (dig(choice, "type") == "allowed_tools" or any("custom" in tool for tool in tools)):
        # The neutral form has both as plain functions.
        return gaps.rebuild(draft)
    kept = [portable.tool(tool, draft) for tool in tools if "function" in tool or "custom" in tool]
    if len(kept) < len(tools):
        draft.note("left out a hosted tool")
        if not kept and choice != "none" and any("search" in str(tool.get("type")) for tool in tools):
            search.do_without(draft)
        elif not kept and forced_tool(choice) is not None:
            draft.object_to("a tool call is required, and it has none of the tools")
    if not kept:
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            draft.fields.pop(name, None)
        return
    draft.fields["tools"] = kept
    if choice == "any":
        draft.fields["tool_choice"] = "required"


def _emulate(draft: Draft, forced: str | None) -> None:
    fields.check_tools(draft)
    if fields.emulates_force(draft, forced):
        draft.fields["tool_choice"] = "auto"
        instruct(history_of(draft), emulation.ask_for_call(forced or ""))
    elif "tool_choice" in draft.without and draft.get("tool_choice") == "none":
        draft.drop("tools", "tool_choice", "parallel_tool_calls")
    if fields.emulates_schema(draft, draft.get("response_format"), "response_format"):
        del draft.fields["response_format"]
        instruct(history_of(draft), emulation.ask_for_json(draft.emulated.schema))
    stop = draft.get("stop")
    too_many = isinstance(stop, list) and len(stop) > MAX_STOPS and (draft.translated or draft.other_vendor)
    if stop and (too_many or "stop" in draft.quirks.refuses or "stop" in draft.without):
        fields.emulate_stop(draft, draft.fields.pop("stop") and stop)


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
    if "thinking" in draft.refused:
        draft.drop("reasoning_effort", "reasoning", "thinking")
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
