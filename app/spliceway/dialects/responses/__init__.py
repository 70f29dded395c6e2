"""OpenAI Responses."""

from spliceway.dialects import needs
from spliceway.dialects.dialect import OPENAI_SIDE_PATHS, ClientDialect
from spliceway.dialects.draft import Draft
from spliceway.dialects.request import Request
from spliceway.dialects.responses.adapt import adapt, forced_tool
from spliceway.dialects.responses.build import build
from spliceway.dialects.responses.parse import parse
from spliceway.dialects.responses.reader import ResponsesReader
from spliceway.dialects.responses.state import check_state
from spliceway.dialects.responses.writer import ResponsesWriter
from spliceway.dialects.values import dicts, dig

_CODEX_HEADERS = ("x-codex-", "x-openai-", "originator")


class Responses(ClientDialect):
    name = "responses"
    path = "/responses"
    reader, writer = ResponsesReader, ResponsesWriter
    parse, build, adapt = staticmethod(parse), staticmethod(build), staticmethod(adapt)
    check_state = staticmethod(check_state)
    header_prefixes = ("openai-", *_CODEX_HEADERS)
    side_paths = OPENAI_SIDE_PATHS
    requires_usage = True
    limit_fields = ("max_output_tokens",)

    def headers(self, draft: Draft, passed: dict[str, str]) -> dict[str, str]:
        if draft.translated or not draft.native_tools:
            # They describe the body as Codex wrote it.
            return {name: value for name, value in passed.items() if not name.startswith(_CODEX_HEADERS)}
        if not draft.holds_state:
            passed.pop("x-codex-turn-state", None)
        return passed

    def schema(self, request: Request) -> object | None:
        return needs.schema_of(dig(request.get("text"), "format"))

    def forced_tool(self, request: Request) -> str | None:
        return forced_tool(request.get("tool_choice"))

    def offers_side_effects(self, request: Request) -> bool:
        hosted = [str(dig(tool, "environment", "type")) for tool in dicts(request.get("tools"))]
        return super().offers_side_effects(request) or any(kind.startswith("container") for kind in hosted)

    def follows_tool_result(self, request: Request) -> bool:
        return str(dig(request.get("input"), -1, "type")).endswith("_call_output")


DIALECT = Responses()
