"""OpenAI Responses."""

import re

from spliceway.dialects import counting
from spliceway.dialects.dialect import OPENAI_SIDE_PATHS, ClientDialect
from spliceway.dialects.draft import Draft, unfit
from spliceway.dialects.request import Request
from spliceway.dialects.responses.adapt import adapt, forced_tool
from spliceway.dialects.responses.build import build
from spliceway.dialects.responses.history import fit_history
from spliceway.dialects.responses.parse import parse
from spliceway.dialects.responses.portable import answer_format
from spliceway.dialects.responses.reader import ResponsesReader
from spliceway.dialects.responses.state import check_state, only_warms_cache, stored_ids
from spliceway.dialects.responses.writer import ResponsesWriter
from spliceway.dialects.values import dicts, dig
from spliceway.wire import Json

_CODEX_HEADERS = ("x-codex-", "x-openai-", "originator")
_COMPACT = "/responses/compact"


def _count(request: Request) -> Json:
    tokens = counting.estimate(request, "instructions", "input", "tools")
    return {"object": "response.input_tokens", "input_tokens": tokens}


class Responses(ClientDialect):
    name = "responses"
    path = "/responses"
    reader, writer = ResponsesReader, ResponsesWriter
    parse, build, adapt = staticmethod(parse), staticmethod(build), staticmethod(adapt)
    check_state, stored_ids = staticmethod(check_state), staticmethod(stored_ids)
    only_warms_cache, answer_format = staticmethod(only_warms_cache), staticmethod(answer_format)
    header_prefixes = ("openai-", *_CODEX_HEADERS)
    side_paths = {**OPENAI_SIDE_PATHS, _COMPACT: None, "/responses/input_tokens": _count}  # noqa: RUF012
    requires_usage = True
    takes_late_seals = True
    turns_field = "input"
    limit_fields = ("max_output_tokens",)

    def url(self, draft: Draft) -> str:
        """Azure's dated API has the deployment in every path but this one."""
        url = super().url(draft)
        return re.sub(r"/deployments/[^/]+(?=/responses\?)", "", url) if draft.target.query else url

    def headers(self, draft: Draft, passed: dict[str, str]) -> dict[str, str]:
        if draft.translated or not draft.native_tools:
            # They describe the body as Codex wrote it.
            return {name: value for name, value in passed.items() if not name.startswith(_CODEX_HEADERS)}
        if not draft.holds_state:
            passed.pop("x-codex-turn-state", None)
        return passed

    def adapt_side_call(self, draft: Draft) -> None:
        if draft.dialect.path == _COMPACT and not draft.holds_state:
            unfit(f"only {draft.chain.state_holder} could read a history that it has compacted")
        check_state(draft)
        if not draft.is_text("input"):
            fit_history(draft)

    def forced_tool(self, request: Request) -> str | None:
        return forced_tool(request.get("tool_choice"))

    def no_reasoning(self, request: Request) -> Json:
        return {"reasoning": {"effort": "none"}}

    def offers_side_effects(self, request: Request) -> bool:
        hosted = [str(dig(tool, "environment", "type")) for tool in dicts(request.get("tools"))]
        return super().offers_side_effects(request) or any(kind.startswith("container") for kind in hosted)

    def follows_tool_result(self, request: Request) -> bool:
        return str(dig(request.get("input"), -1, "type")).endswith("_call_output")


DIALECT = Responses()
