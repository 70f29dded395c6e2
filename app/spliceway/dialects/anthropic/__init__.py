"""Anthropic Messages."""

from urllib.parse import urljoin

from spliceway import wire
from spliceway.dialects import counting, fields, translation
from spliceway.dialects.anthropic.adapt import adapt, forced_tool
from spliceway.dialects.anthropic.build import build
from spliceway.dialects.anthropic.history import fit_history
from spliceway.dialects.anthropic.parse import parse
from spliceway.dialects.anthropic.reader import AnthropicReader
from spliceway.dialects.anthropic.writer import AnthropicWriter
from spliceway.dialects.dialect import ClientDialect, openai_error
from spliceway.dialects.draft import Draft
from spliceway.dialects.pins import Pin, check_pins
from spliceway.dialects.request import Request
from spliceway.dialects.values import dig
from spliceway.routing.failure import ApiError
from spliceway.wire import Json

VERSION = "2023-06-01"
_LOGIN_FLAG = "oauth-"
_PINS = (
    Pin("container", "the container"),
    Pin("thread", "the thread", records_turns=True),
    Pin("resumption", "the resumption token", records_turns=True, key="token"),
)
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}
_UPSTREAM_TYPES = {*_ERROR_TYPES.values(), "api_error"}
"""An upstream's error keeps its type if it is one of these, whatever its status."""


def _count(request: Request) -> Json:
    return {"input_tokens": counting.estimate(request, "system", "messages", "tools")}


def _name_version(draft: Draft) -> None:
    """Vertex AI takes it in the body, and has a name of its own for the one that we write."""
    version = VERSION if draft.translated else draft.request.headers.get("anthropic-version", VERSION)
    draft.fields["anthropic_version"] = "vertex-2023-10-16" if version == VERSION else version


class Anthropic(ClientDialect):
    name = "anthropic"
    path = "/messages"
    reader, writer = AnthropicReader, AnthropicWriter
    parse, build, adapt = staticmethod(parse), staticmethod(build), staticmethod(adapt)
    key_header = "x-api-key"
    header_prefixes = ("anthropic-",)
    side_paths = {"/messages/count_tokens": _count}  # noqa: RUF012
    requires_usage = True
    limit_fields = ("max_tokens",)
    continues_last_turn = True
    has_free_text_calls = False
    shows_closed_text = True

    def url(self, draft: Draft) -> str:
        base, path = draft.target.base_url, draft.quirks.messages_path
        if draft.quirks.model_in_url:
            method = "streamRawPredict" if draft.request.stream else "rawPredict"
            return f"{base}/models/{translation.model_in_url(draft.target.model, safe='@')}:{method}"
        return urljoin(base + "/", path) if path else base + self.path

    def side_url(self, draft: Draft, path: str) -> str:
        if draft.quirks.model_in_url:
            return f"{draft.target.base_url}/models/count-tokens:rawPredict"
        return super().side_url(draft, path)

    def encode(self, draft: Draft) -> bytes:
        if not draft.quirks.model_in_url:
            return super().encode(draft)
        draft.fields.pop("model", None)
        draft.fields |= {"stream": True} if draft.request.stream else {}
        _name_version(draft)
        fields.apply_params(draft.fields, draft.target.params)
        return wire.dumps(draft.fields)

    def headers(self, draft: Draft, passed: dict[str, str]) -> dict[str, str]:
        if draft.translated or "anthropic-version" not in passed:
            passed["anthropic-version"] = VERSION
        if "beta" in draft.refused and "anthropic-beta" in passed:
            del passed["anthropic-beta"]
            draft.note("left out beta flags")
        if not draft.target.caller and _LOGIN_FLAG in (flags := passed.get("anthropic-beta", "")):
            # That flag speaks of the caller's login, which this target is not sent.
            kept = [flag for flag in flags.split(",") if not flag.strip().startswith(_LOGIN_FLAG)]
            passed["anthropic-beta"] = ",".join(kept)
        if draft.quirks.model_in_url:
            del passed["anthropic-version"]
        return {name: value for name, value in passed.items() if value}

    def adapt_side_call(self, draft: Draft) -> None:
        fit_history(draft)
        if draft.quirks.model_in_url:
            _name_version(draft)

    def check_state(self, draft: Draft) -> None:
        check_pins(draft, _PINS)

    def answer_format(self, request: Request) -> object:
        return dig(request.get("output_config"), "format") or request.get("output_format")

    def schema_is_strict(self, request: Request) -> bool:
        return True

    def forced_tool(self, request: Request) -> str | None:
        return forced_tool(request.get("tool_choice"))

    def no_reasoning(self, request: Request) -> Json:
        form = dig(request.get("output_config"), "format")
        return {"thinking": {"type": "disabled"}, "output_config": {"format": form} if form else None}

    def follows_tool_result(self, request: Request) -> bool:
        return bool(dig(request.get("messages"), -1, "content", 0, "type") == "tool_result")

    def error_body(self, error: ApiError) -> Json:
        body = openai_error(error)["error"]
        if not (error.cause and error.cause.type in _UPSTREAM_TYPES) or error.code == "context_length_exceeded":
            body["type"] = _ERROR_TYPES.get(
                error.status, "api_error" if error.status >= 500 else "invalid_request_error"
            )
        if error.code == "context_length_exceeded" and "prompt is too long" not in error.message:
            # This API has no code for it: its clients compact their history when they see these words.
            body["message"] = f"prompt is too long: {error.message}"
        request_id = ((error.cause and error.cause.headers) or {}).get(b"request-id")
        return {"type": "error", "error": body} | ({"request_id": request_id.decode("latin-1")} if request_id else {})


DIALECT = Anthropic()
