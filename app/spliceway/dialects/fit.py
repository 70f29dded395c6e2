"""Make a request fit one target.

The body starts as the client's own, or is built from the neutral form (`prompt`) if the target speaks another API.
Either way the upstream API's `adapt` then applies the target's quirks, so that each is written once.
"""

from urllib.parse import urljoin

from spliceway.config.target import Target
from spliceway.core import wire
from spliceway.core.failure import ApiError, Fault
from spliceway.core.ledger import Ledger
from spliceway.dialects import fields
from spliceway.dialects.anthropic import adapt as anthropic_adapt
from spliceway.dialects.anthropic import build as anthropic_build
from spliceway.dialects.anthropic import parse as anthropic_parse
from spliceway.dialects.chat import adapt as chat_adapt
from spliceway.dialects.chat import build as chat_build
from spliceway.dialects.chat import parse as chat_parse
from spliceway.dialects.draft import Draft, dicts, unfit
from spliceway.dialects.pins import check_pins
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.request import Fitted, Request, Rest
from spliceway.dialects.responses import adapt as responses_adapt
from spliceway.dialects.responses import build as responses_build
from spliceway.dialects.responses import history as responses_history
from spliceway.dialects.responses import parse as responses_parse

PATHS = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}
ANTHROPIC_VERSION = "2023-06-01"

_PARSE = {"chat": chat_parse.parse, "responses": responses_parse.parse, "anthropic": anthropic_parse.parse}
_BUILD = {"chat": chat_build.build, "responses": responses_build.build, "anthropic": anthropic_build.build}
_ADAPT = {"chat": chat_adapt.adapt, "responses": responses_adapt.adapt, "anthropic": anthropic_adapt.adapt}

_NATIVE_ITEMS = ("additional_tools", "custom_tool_call", "tool_search_call")
_CODEX_HEADERS = ("x-codex-", "x-openai-", "originator")
_VENDOR_HEADERS = ("anthropic-", "openai-", *_CODEX_HEADERS)
_ACCOUNT_HEADERS = ("openai-organization", "openai-project", "anthropic-workspace-id", "x-codex-turn-state")


def fit(
    request: Request,
    target: Target,
    primary: Target,
    ledger: Ledger,
    rest: Rest | None = None,
    without: frozenset[str] = frozenset(),
) -> Fitted:
    """The call to make to `target`, for a client that asked for `primary`.

    `without` names what the target has refused in this request (see `Failure.refused`). Raises a Fault of kind
    UNFIT if the target cannot honour the request, and an ApiError if no target could.
    """
    quirks, home = target.quirks, target.provider == primary.provider
    if home and request.api == "chat" == target.api and quirks.plain and rest is None and not without:
        body: wire.Json = {**request.fields, "model": target.model}
        fields.apply_params(body, target.params)
        return Fitted("chat", target.base_url + PATHS["chat"], wire.dumps(body), _headers(request, "chat", True, home))

    def attempt(api: str) -> Fitted:
        direct = api == request.api and target.name == primary.name
        return _finish(_write(Draft(request, target, primary, quirks, ledger, api, rest, without, direct, home)))

    try:
        api = _api(request, target, frozenset() if target.name == primary.name else without)
        try:
            return attempt(api)
        except Fault:
            # Responses was our idea. The model that the client named gets to judge its request for itself.
            if target.name == primary.name and api != request.api and request.api in quirks.speaks:
                return attempt(request.api)
            raise
    except RecursionError:
        raise ApiError(400, "The request body is nested too deeply.", "invalid_json") from None
    except ValueError as error:
        raise ApiError(400, f"The request body is not valid JSON: {error}", "invalid_json") from None


def _api(request: Request, target: Target, without: frozenset[str]) -> str:
    quirks = target.quirks
    if target.api != "chat" or not quirks.speaks:
        return target.api
    api = request.api if request.api in quirks.speaks else quirks.speaks[0]
    if api == "chat" and "responses" in quirks.speaks and _offers_tools(request):
        # This is how a model that no preset knows, such as an Azure deployment, refuses tools with reasoning.
        if "reasoning_effort" in without:
            return "responses"
        effort = request.get("reasoning_effort") if request.api == "chat" else _prompt(request).effort
        off = effort == "none" and "none" in (quirks.efforts or ["none"])
        if not fields.allowed(quirks.chat_tools, quirks.reasons if effort is None else not off):
            return "responses"
    return api


def _offers_tools(request: Request) -> bool:
    tools = request.fields.get("tools")
    return tools is not None and (len(tools) > 32 or bool(request.get("tools")))


def _prompt(request: Request) -> Prompt:
    if request.parsed is None:
        request.parsed = _PARSE[request.api](request)
    prompt: Prompt = request.parsed
    return prompt


def _write(draft: Draft) -> Draft:
    draft.fields = dict(draft.request.fields)
    if draft.request.api != "chat":
        check_pins(draft)
    if draft.translated:
        draft.fields = _BUILD[draft.api](_usable_prompt(draft), draft)
        if draft.request.stream:
            draft.fields["stream"] = True
    elif draft.api == "responses" and not draft.native_tools and _has_native_tools(draft):
        _flatten_tools(draft)
    _ADAPT[draft.api](draft)
    return draft


def _usable_prompt(draft: Draft) -> Prompt:
    prompt = _prompt(draft.request)
    if prompt.obstacles:
        unfit(prompt.obstacles[0])
    if draft.translated:
        draft.notes += [note for note in prompt.notes if note not in draft.notes]
    return prompt


def _has_native_tools(draft: Draft) -> bool:
    if any(tool.get("type") != "function" for tool in dicts(draft.get("tools"))):
        return True
    items = responses_history.skim(draft)
    if items is None:
        return any(f'"{kind}"'.encode() in draft.request.body for kind in _NATIVE_ITEMS)
    return any(item.namespace or item.type in _NATIVE_ITEMS for item in items)


def _flatten_tools(draft: Draft) -> None:
    """For a Responses server that knows only functions. The rest of the body stays the client's own."""
    if draft.direct and _prompt(draft.request).obstacles:
        return
    prompt = _usable_prompt(draft)
    for name in ("instructions", "tools", "tool_choice", "parallel_tool_calls"):
        draft.fields.pop(name, None)
    draft.fields |= responses_build.conversation(prompt, draft)
    draft.notes += [note for note in prompt.notes if "hosted" in note]


def _finish(draft: Draft) -> Fitted:
    request, target = draft.request, draft.target
    draft.fields["model"] = target.model
    fields.apply_params(draft.fields, target.params)
    native = not draft.translated and (draft.api != "responses" or draft.native_tools)
    headers = _headers(request, draft.api, native, draft.home)
    return Fitted(draft.api, _url(draft), wire.dumps(draft.fields), headers, draft.notes, draft.tools)


def _url(draft: Draft) -> str:
    base, quirks = draft.target.base_url, draft.quirks
    if draft.api == "anthropic" and quirks.messages_path:
        return urljoin(base + "/", quirks.messages_path)
    if draft.api == "chat" and quirks.prefill_path and draft.prefilled:
        return base.removesuffix("/v1").removesuffix("/beta") + quirks.prefill_path
    return base + PATHS[draft.api]


def _headers(request: Request, api: str, native: bool, home: bool) -> dict[str, str]:
    """`native` says that the body is in the client's own form, which some of its headers describe."""
    headers = {
        name: value
        for name, value in request.headers.items()
        if not name.startswith(_VENDOR_HEADERS)
        or (_belongs(name, api, native) and (home or name not in _ACCOUNT_HEADERS))
    }
    if api == "anthropic" and not (native and "anthropic-version" in headers):
        headers["anthropic-version"] = ANTHROPIC_VERSION
    return headers


def _belongs(name: str, api: str, native: bool) -> bool:
    if name.startswith(_CODEX_HEADERS):
        return api == "responses" and native
    return name.startswith("anthropic-") == (api == "anthropic")
