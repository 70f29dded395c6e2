"""The named ways in which a vendor or a model departs from its API. Presets set them, and users can too."""

from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field

from spliceway.config.base import Api, Section

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
WordedKind = Literal["quota", "rate_limit", "context_overflow", "auth", "content_filter", "server_error", "not_found"]
When = Literal["always", "without_reasoning", "never"]


class Quirks(Section):
    auth_header: Literal["authorization", "x-api-key", "api-key", "x-goog-api-key"] | None = None
    """The key's header. By default `x-api-key` for Messages, `x-goog-api-key` for Gemini, and else `authorization`."""
    speaks: list[Api] = []
    """For `api: chat`, every API that reaches the model. The client's own is used if it is listed, else the first."""
    messages_path: str | None = None
    """Where Anthropic Messages are served, relative to `base_url`, if not at `messages`."""
    model_in_url: bool = False
    """Messages are served as on Vertex AI, at `models/<id>:rawPredict`."""
    family: str | None = None
    """Hosts of one family, such as `claude`, take one another's signatures, beta fields and built-in tools."""
    openai_path: str | None = None
    """For `api: gemini`, what to add to `base_url` for embeddings, and for chat requests that only chat can carry."""
    chat_tools: When | Literal["without_effort"] = "always"
    """When chat takes tools. Other requests with tools go to the next API in `speaks`.

    `without_effort` means only when the request asks for no reasoning effort.
    """
    ends_on_usage: bool = False
    """A chat stream that ends with a usage chunk, with no finish reason and no `[DONE]`, is complete."""
    sends_usage: bool = False
    """A chat stream reports its usage without being asked, so `stream_options` is not added to learn its cost."""
    hides_length: bool = False
    """A Responses answer that hit its token limit says that it is complete, so its usage is compared with the limit."""
    drops_input: bool = False
    """It drops images or old turns that do not fit, with no error. A fallback is checked through Ollama's own API."""
    error_wordings: dict[WordedKind, list[Annotated[str, Field(min_length=3)]]] = {}
    """More words or codes by which to know its errors, in any case. For example `{quota: [plan has run out]}`."""

    prefill: bool = False
    """The model goes on from a trailing assistant message, so a cut answer is continued that way."""
    prefill_flag: str | None = None
    """A field to set to true on that message, such as `prefix`."""
    prefill_fields: dict[str, Any] = {}
    """Top-level fields to send with a prefill."""
    prefill_path: str | None = None
    """The path that serves a chat prefill, under `base_url` less any `/v1`."""
    prefill_tools: bool = True
    """A prefill is accepted in a request with tools."""
    prefill_echoed: bool = False
    """The answer repeats a prefill before it goes on."""
    ends_with_user: bool = False
    """A trailing assistant message that is not a prefill is refused, so a short user turn is put after it."""

    takes: list[str] = []
    """Top-level fields beyond the API's common ones that a fallback with a preset may be sent."""
    refuses: list[str] = []
    """Top-level fields that are refused. One that shapes the answer rules the target out; others are left out."""
    refuses_in_messages: list[str] = []
    """Fields of a chat message that are refused and left out. Clients echo those that other vendors wrote."""
    lacks: list[Literal["tools", "images", "files", "audio", "schema"]] = []
    """What the model cannot do. As a fallback it is skipped for a request that needs it, but a `schema` is emulated."""
    file_part: Literal["file", "image_url", "document_url"] = "file"
    """The type of chat part in which a PDF is taken."""
    limit_name: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The name under which a chat upstream takes the token limit. By default, the one that the client used."""
    max_output: Annotated[int, Field(gt=0)] | None = None
    """The highest token limit that is accepted. It is also the limit sent to Messages when the client set none."""
    sampling: When = "always"
    """When `temperature`, `top_p`, `top_k` and the penalties are accepted. Otherwise they are left out."""

    efforts: list[Effort] | None = None
    """The reasoning efforts that are accepted; the nearest is sent. Empty if none is. By default, any."""
    reasons: bool = False
    """The model reasons unless it is told not to."""
    no_reasoning: dict[str, Any] = {}
    """Top-level fields that turn reasoning off in chat, for effort `none`, a prefill or a forced tool."""
    thinking: list[Literal["adaptive", "enabled", "disabled", "between_tools"]] | None = None
    """The types of `thinking` that Messages accepts. By default any, and an effort is sent as a token budget."""
    reasoning_history: Literal["keep", "strip", "require"] = "keep"
    """What to do with `reasoning_content` on earlier turns. `require` adds a blank one where it is missing."""
    thought_signatures: bool = False
    """Tool calls must carry Gemini's signature. Calls that another model made get Google's placeholder."""

    forced_tool: When = "always"
    """When `tool_choice` can force a call. Otherwise a fallback is asked in words, and its answer is checked."""
    native_tools: bool | None = None
    """Hosted, namespaced and custom tools are understood. By default, only by the requested model's provider."""
    web_search: list[Api] = []
    """The APIs in which the model has a hosted web search. A request whose only tool is search needs one."""
    tool_ids: Literal["any", "short", "nine"] = "any"
    """Tool-call ids must be at most 40 characters (`short`) or nine letters and digits. Others are remapped."""
    tool_result_names: bool = False
    """A tool result must name its function."""
    strict_order: bool = False
    """A system message after an assistant or tool turn is refused, so it is sent as the user's in any request."""
    late_system: bool = False
    """A system message is taken after the conversation has begun. If not, a fallback gets it in another form."""
    developer_role: bool = True
    """The `developer` role is understood in chat. If not, it is sent as `system`."""
    all_required: bool = False
    """A strict schema must list every property as required."""
    auto_cache: bool = False
    """Mark the prompt for caching when a request is translated to Messages and has no marks of its own."""
    cache_marks: bool = False
    """Anthropic's `cache_control` marks are understood in chat, so a fallback is sent them."""

    @cached_property
    def plain(self) -> bool:
        """Whether a relayed chat request needs no look at all."""
        unseen = {"auth_header", "ends_on_usage", "sends_usage", "hides_length", "error_wordings", "prefill"}
        return not self.model_dump(exclude_defaults=True, exclude=unseen)
