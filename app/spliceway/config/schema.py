"""What a config file may hold. docs/configuration.md and `spliceway schema` are generated from this."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, Tag

from spliceway.config.base import Api, Section
from spliceway.config.quirks import Quirks

Seconds = Annotated[float, Field(gt=0)]


class Retry(Section):
    max_retries: Annotated[int, Field(ge=0)] = 2
    """Further tries on one target after a transient failure."""
    backoff: Annotated[float, Field(ge=0)] = 0.25
    """Seconds before the first retry. It doubles each time, and jitter takes off up to half."""
    max_wait: Seconds = 5
    """The longest wait before a retry. A longer `Retry-After` moves on to the next target."""


class Timeout(Section):
    connect: Seconds = 5
    """Seconds to open a connection."""
    first_token: Seconds = 120
    """Seconds until a stream's first progress. If not set, a request for heavy reasoning gets 300."""
    idle: Seconds = 90
    """Seconds without progress in a running stream. If not set, a request for heavy reasoning gets 300."""
    response: Seconds = 240
    """Seconds until a non-streamed attempt is raced against the next target."""
    last_resort: Seconds = 600
    """The limit in place of `first_token`, `idle` and `response` when no other target is ready to take over."""


class Health(Section):
    enabled: bool = True
    """Whether a failing target is passed over for a while."""
    failures: Annotated[int, Field(ge=1)] = 3
    """Requests in a row that must fail on a target before it cools down."""
    cooldown: Seconds = 5
    """Seconds to pass over a failing target before it is tried again. It doubles each time that try fails."""
    max_cooldown: Seconds = 20
    """The cap on that doubling."""
    quota_cooldown: Seconds = 60
    """Seconds to pass over a target or key that is out of quota, or a key that was refused."""
    max_retry_after: Seconds = 300
    """The cap on a cooldown that an upstream asks for."""


class MinSpeed(Section):
    tokens_per_second: Annotated[float, Field(ge=0)] = 0
    """A stream that is slower than this over a whole window is spliced. 0 turns it off."""
    window: Seconds = 10
    """Seconds over which speed is measured."""


class Policy(Section):
    """Settings that the file, a provider and a model can each hold. The nearest wins, key by key."""

    retry: Retry = Field(default_factory=Retry)
    timeout: Timeout = Field(default_factory=Timeout)
    health: Health = Field(default_factory=Health)
    min_speed: MinSpeed = Field(default_factory=MinSpeed)
    fallback_on: list[Literal["auth", "context_overflow", "content_filter"]] = []
    """Errors from the requested model that should lead to a fallback. By default the client gets them."""
    hedge_after: Seconds | None = None
    """Seconds without output after which the next target is started too. The first to produce output wins."""
    stream_tool_calls: bool = False
    """Send tool calls as they are written. A cut inside a call then ends in an error."""
    accept_empty: list[Literal["after_tool", "reasoning_only", "always"]] = []
    """When an answer with no text and no tool call is a success: after a tool result, with reasoning, or always."""
    continuation_prompt: Annotated[str, Field(pattern=r"\{anchor\}")] | None = None
    """Your own wording of the request for the rest of a cut answer. `{anchor}` stands for the words to repeat."""


class Params(Section):
    """Edits to the top level of the body that a target is sent, made last and in this order."""

    rename: dict[str, str] = {}
    """Old name to new name."""
    drop: list[str] = []
    """Names to leave out."""
    set: dict[str, Any] = {}
    """Values to send, whatever the client sent."""


Share = Annotated[float, Field(ge=0, le=1)]


class Rehearse(Section):
    fail: Share = 0
    """The share of its calls to fail on purpose, before any output."""
    cut: Share = 0
    """The share to break in mid-answer. A call that is not streamed fails instead."""


class Tuning(Policy):
    rehearse: Rehearse = Field(default_factory=Rehearse)
    quirks: Quirks = Field(default_factory=Quirks)
    params: Params = Field(default_factory=Params)


Dollars = Annotated[float, Field(ge=0)]


class Price(Section):
    input: Dollars
    """Dollars for a million tokens of prompt."""
    output: Dollars
    """Dollars for a million tokens of answer, reasoning included."""
    cache_read: Dollars | None = None
    """For prompt tokens that are read from a cache. By default, as `input`."""
    cache_write: Dollars | None = None
    """For prompt tokens that are written to a cache. By default, as `input`."""


class Model(Tuning):
    fallback: list[str] | None = None
    """Targets to try next, in order, as `provider/model` or an alias. `*` stands for the id that was asked for."""
    enabled: bool = True
    """False takes it out of every chain."""
    like: str | None = None
    """For a deployment or an ARN: the model whose quirks, window and price it has, as in `openai/gpt-6.2-sol`."""
    context: Annotated[int, Field(gt=0)] | None = None
    """Its context window, in tokens. The default is known for most hosted models."""
    price: Price | None = None
    """What it costs, as in `{input: 3, output: 15}`. The default is known for most hosted models."""
    api: Api | None = None
    """The API for this model, if it is not the provider's."""


class Provider(Tuning):
    preset: str | None = None
    """The vendor whose URL, API, key variable and quirks to start from. By default, the provider's own name."""
    base_url: str | None = None
    """The API's base URL, such as `http://127.0.0.1:8081/v1`."""
    api: Api | None = None
    """The one API to call it in. By default the preset chooses, and without a preset it is `chat`."""
    api_key: str | list[str] | None = None
    """A key, or a pool of keys. By default, the preset's variable."""
    auth: Literal["key", "client", "aws", "gcp", "azure"] | None = None
    """`key` sends `api_key`, and `client` the caller's own key or login. The others use that cloud's credentials."""
    enabled: bool = True
    """False takes all its models out of every chain."""
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")] | None = None
    """For `bedrock` and `vertex`, which make their URL from it."""
    project: Annotated[str, Field(pattern=r"^[\w.:-]+$")] | None = None
    """For `vertex`."""
    headers: dict[str, str] = {}
    """Headers to send with every call."""
    models: dict[str, Model] = {}
    """Models by id, or by a pattern such as `claude-*`. One need not be listed to be used."""
    fallback: list[str] | None = None
    """The fallbacks of its models that have no list of their own."""


class Pool(Section):
    balance: Annotated[dict[str, Annotated[float, Field(gt=0)]], Field(min_length=1)]
    """Its members, as `provider/model`, each with its weight."""
    fallback: list[str] | None = None
    """Targets to try when every member has failed."""


class NamedClient(Section):
    key: str = ""
    """The key that it must send."""
    models: list[str] = []
    """The names and patterns that it may ask for. With none, it can only read `/status` and `/metrics`."""


class Notify(Section):
    webhook: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """A URL that is posted each notice, as JSON with a `text` field."""
    command: list[str] = []
    """A program and its arguments. It gets each notice as one more argument, with no shell."""


def _kind_of_alias(value: object) -> str:
    return "pool" if isinstance(value, dict | Pool) else "name"


Alias = Annotated[Annotated[str, Tag("name")] | Annotated[Pool, Tag("pool")], Discriminator(_kind_of_alias)]


class File(Policy):
    provider: dict[str, Provider] = {}
    """Providers by name."""
    fallback: list[str] = []
    """The fallbacks of a model that has no list of its own, nor from its provider."""
    alias: dict[str, Alias] = {}
    """Names that clients can ask for, each standing for a `provider/model` or a pool."""
    clients: dict[str, NamedClient] = {}
    """Client keys, by a name that the log and the metrics show."""
    notify: Notify = Field(default_factory=Notify)
    cors: list[str] = []
    """The origins of web pages that may call the proxy, such as `http://localhost:5173`."""
    keepalive: Annotated[float, Field(ge=0)] = 15
    """Seconds of silence after which a stream is sent its headers and a keep-alive. 0 turns it off."""
