"""OpenAI Chat Completions."""

from spliceway.config.target import Target
from spliceway.dialects import fields, search
from spliceway.dialects.chat.adapt import adapt, forced_tool
from spliceway.dialects.chat.build import build
from spliceway.dialects.chat.parse import legacy_choice, parse
from spliceway.dialects.chat.reader import ChatReader
from spliceway.dialects.chat.writer import ChatWriter
from spliceway.dialects.dialect import OPENAI_SIDE_PATHS, ClientDialect
from spliceway.dialects.draft import Draft
from spliceway.dialects.request import Request
from spliceway.dialects.values import dig
from spliceway.wire import Json


class Chat(ClientDialect):
    name = "chat"
    path = "/chat/completions"
    reader, writer = ChatReader, ChatWriter
    parse, build, adapt = staticmethod(parse), staticmethod(build), staticmethod(adapt)
    header_prefixes = ("openai-",)
    side_paths = OPENAI_SIDE_PATHS
    limit_fields = ("max_completion_tokens", "max_tokens")
    keeps_seals = False

    def declines(self, request: Request, target: Target, without: frozenset[str]) -> bool:
        """Some models search only in another API, or take tools in chat only while they do not reason."""
        quirks, tools = target.quirks, request.fields.get("tools")
        foreign = request.dialect is not self
        if foreign and quirks.web_search and self.name not in quirks.web_search and search.needed(request.prompt()):
            return True
        # Other APIs can also define a tool in the middle of a conversation.
        if not (request.prompt().tools if foreign else tools and (len(tools) > 32 or request.get("tools"))):
            return False
        # This is how a model that no preset knows, such as an Azure deployment, says so.
        if "reasoning_effort" in without:
            return True
        effort = request.prompt().effort if foreign else request.get("reasoning_effort")
        off = effort == "none" and "none" in (quirks.efforts or ["none"])
        if quirks.chat_tools == "without_effort":
            return effort is not None and not off
        return not fields.allowed(quirks.chat_tools, quirks.reasons if effort is None else not off)

    def url(self, draft: Draft) -> str:
        base = draft.base_url
        if draft.prefilled and draft.quirks.prefill_path:
            return base.removesuffix("/v1").removesuffix("/beta") + draft.quirks.prefill_path
        return super().url(draft)

    def answer_format(self, request: Request) -> object:
        return request.get("response_format")

    def forced_tool(self, request: Request) -> str | None:
        return forced_tool(request.get("tool_choice") or legacy_choice(request))

    def no_reasoning(self, request: Request) -> Json:
        return {"reasoning_effort": "none", "reasoning": None, "thinking": None}

    def follows_tool_result(self, request: Request) -> bool:
        return bool(dig(request.get("messages"), -1, "role") == "tool")


DIALECT = Chat()
