"""All there is to say about a wire format. Each folder here defines one `DIALECT`, and no other code names it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from spliceway import wire
from spliceway.config.target import Target
from spliceway.dialects import fields, needs
from spliceway.dialects.draft import Draft
from spliceway.dialects.prompt import Prompt
from spliceway.dialects.reader import Reader
from spliceway.dialects.request import Request, read_json
from spliceway.dialects.values import dicts, dig
from spliceway.dialects.writer import Writer
from spliceway.routing.failure import ApiError
from spliceway.wire import Json

Estimator = Callable[[Request], Json]

_OPENAI_PATHS = """/embeddings /completions /moderations /images/generations /images/edits /images/variations
    /audio/speech /audio/transcriptions /audio/translations"""
OPENAI_SIDE_PATHS: Mapping[str, Estimator | None] = dict.fromkeys(_OPENAI_PATHS.split())
_ACTING_TOOLS = ("mcp", "code_execution", "code_interpreter")


class Dialect(ABC):
    """A format in which an upstream can be called."""

    name: str
    """The value of `api` in a config, and the name of the folder."""
    path: str
    """The endpoint, below an upstream's `base_url` and below our own /v1."""
    reader: type[Reader]
    """It also knows how a reply is framed."""

    key_header = "authorization"
    header_prefixes: tuple[str, ...] = ()
    """A client's header that starts with one of these goes only to a format that lists it."""
    side_paths: Mapping[str, Estimator | None] = {}
    """Its servers' other endpoints, which are relayed untranslated. An estimator answers when no target can."""
    continues_last_turn = False
    """A conversation that ends with the assistant's turn is always a prefill."""
    limit_path: tuple[str, str] | None = None
    """The object and the key that hold the token limit, if that is not a top-level field."""

    @abstractmethod
    def build(self, prompt: Prompt, draft: Draft) -> Json:
        """A body, from the neutral form of a request that came in another format."""

    @abstractmethod
    def adapt(self, draft: Draft) -> None:
        """Edit `draft.fields`, the client's own or those from `build`, to suit the target's quirks."""

    def declines(self, request: Request, target: Target, without: frozenset[str]) -> bool:
        """Whether a target that speaks several formats cannot take this request in this one."""
        return False

    def url(self, draft: Draft) -> str:
        return draft.base_url + self.path + (f"?{draft.target.query}" if draft.target.query else "")

    def headers(self, draft: Draft, passed: dict[str, str]) -> dict[str, str]:
        """`passed` is a fresh copy of the client's headers, without those of other formats."""
        return passed

    def encode(self, draft: Draft) -> bytes:
        draft.fields["model"] = draft.target.model
        if draft.translated and draft.request.stream:
            draft.fields["stream"] = True
        fields.apply_params(draft.fields, draft.target.params)
        return wire.dumps(draft.fields)


class ClientDialect(Dialect):
    """A format in which clients can call us too."""

    writer: type[Writer]

    health_path = ""
    """Failures count against a target's health under this name, apart from those of other endpoints."""
    estimator: Estimator | None = None
    turns_field = "messages"
    """Where a request holds its conversation."""
    limit_fields: tuple[str, ...] = ()
    """Where a request can set its token limit. The first that is set counts."""
    requires_usage = False
    """Its answers must state their usage, so it is estimated when the upstream gives none."""
    keeps_seals = True
    """Its clients have a place for signed or encrypted reasoning, and send it back."""
    takes_late_seals = False
    """Its clients do not take the last block for the answer, so a seal can follow the text."""
    has_free_text_calls = True
    """A tool call's input can be something other than a JSON object."""
    shows_closed_text = False
    """Some of its clients show a text only once its block is closed."""

    @property
    def family(self) -> str:
        """The name of the API that its clients speak."""
        return self.name

    @abstractmethod
    def parse(self, request: Request) -> Prompt:
        """The neutral form. Raises ApiError if the request is malformed."""

    def read(self, id: str, body: bytes, headers: dict[str, str], content_type: bytes = b"") -> Request:
        """Raises ApiError."""
        return read_json(self, id, body, headers)

    def upstream(
        self, request: Request, target: Target, dialects: Mapping[str, Dialect], without: frozenset[str]
    ) -> Dialect:
        """The format in which to call a target: the client's own, if the target takes the request in that."""
        if not target.quirks.speaks and not target.quirks.openai_path:
            return dialects[target.api]
        names = target.apis
        first = self if self.name in names and not target.quirks.openai_path else dialects[names[0]]
        if len(names) > 1 and first.declines(request, target, without):
            return next((dialects[name] for name in names if name != first.name), first)
        return first

    def adapt_side_call(self, draft: Draft) -> None:
        """For those of `side_paths` that lie below `path`. They take its history, which may hold our tags."""
        return

    def side_url(self, draft: Draft, path: str) -> str:
        """For one of `side_paths` that lies below `path`."""
        url, mark, query = self.url(draft).partition("?")
        return url + path.removeprefix(self.path) + mark + query

    def check_state(self, draft: Draft) -> None:
        """Rule the target out if the request names something that it does not hold. The body is not yet translated."""
        return

    def stored_ids(self, request: Request) -> list[str]:
        """The ids in a request that `check_state` looks up in the ResponseStore."""
        return []

    def answer_format(self, request: Request) -> object:
        """The object in which a request asks for JSON, if it has one."""
        return None

    def schema(self, request: Request) -> object | None:
        """The JSON Schema that the answer must fit: `{}` for any JSON, and None for free text."""
        return needs.schema_of(self.answer_format(request))

    def schema_is_strict(self, request: Request) -> bool:
        form = self.answer_format(request)
        return (dig(form, "json_schema", "strict") or dig(form, "strict")) is True

    def forbids_calls(self, request: Request) -> bool:
        return request.get("tool_choice") in ("none", {"type": "none"})

    def forced_tool(self, request: Request) -> str | None:
        """The name of the tool that the answer must call, "" for any tool, or None if it need not call one."""
        return None

    def no_reasoning(self, request: Request) -> Json:
        """The fields to change, so that the request asks for none. See `Request.changed`."""
        return {}

    def offers_side_effects(self, request: Request) -> bool:
        """Whether the provider may run a tool that does more than read, such as an MCP server's or code."""
        kinds = [str(tool.get("type")) for tool in dicts(request.get("tools"))]
        return bool(request.get("mcp_servers")) or any(kind.startswith(_ACTING_TOOLS) for kind in kinds)

    def follows_tool_result(self, request: Request) -> bool:
        return False

    def only_warms_cache(self, request: Request) -> bool:
        """Whether the client expects an answer with no output."""
        return False

    def token_limit(self, request: Request) -> int | None:
        limits: list[Any] = [request.get(name) for name in self.limit_fields]
        return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)

    def error_body(self, error: ApiError) -> Json:
        """OpenAI's, unless the format has its own."""
        return openai_error(error)


def openai_error(error: ApiError) -> Json:
    body: Json = {"message": error.message, "type": error.type, "param": error.param, "code": error.code}
    if error.cause and error.cause.details:
        body = error.cause.details | body
    if error.attempts:
        body["attempts"] = error.attempts
    return {"error": body}
