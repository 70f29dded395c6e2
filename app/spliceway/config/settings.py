"""Process settings: flags, and SPLICEWAY_* variables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from spliceway.errors import ConfigError

MIB = 1 << 20
DEFAULT_PORT = 4100


def _own_port(value: object) -> object:
    # Kubernetes sets SPLICEWAY_PORT=tcp://10.0.0.1:4100 in every pod beside a Service of that name.
    return DEFAULT_PORT if isinstance(value, str) and "://" in value else value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SPLICEWAY_", env_ignore_empty=True, use_attribute_docstrings=True)

    config: Path | None = None
    """The config file. By default `~/.config/spliceway/spliceway.yaml`, if that exists."""
    chain: str | None = None
    """One chain to serve with no file, as `a/x,b/y`. Clients ask for its first model, or for `default`."""
    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, BeforeValidator(_own_port), Field(ge=0, le=65535)] = DEFAULT_PORT
    """The port to listen on."""
    api_keys: SecretStr | None = None
    """Keys that clients must present, separated by commas or white space."""
    api_keys_file: Path | None = None
    """A file that holds such keys."""
    allow_unauthenticated: bool = False
    """Listen beyond loopback with no keys. Anyone who reaches the port can spend your credit."""
    allowed_hosts: str = ""
    """Host names, separated by commas, that a proxy without keys answers to besides localhost and IP addresses."""
    redis_url: SecretStr | None = None
    """A Redis or Valkey server through which replicas share health. Needs the `redis` extra."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal and JSON elsewhere."""
    log_level: Literal["info", "warning", "error"] = "info"
    """`warning` leaves out requests in which nothing failed."""
    log_file: Path | None = None
    """A file to add the log to, in place of standard error."""
    grace: Annotated[float, Field(ge=0)] = 25
    """Seconds that running requests get to finish after SIGTERM."""
    max_body: PositiveInt = 64 * MIB
    """Bytes in one request body."""
    max_total_body: PositiveInt = 1024 * MIB
    """Bytes in the bodies of all running requests together."""
    max_requests: PositiveInt = 10_000
    """Requests running at once."""
    request_timeout: PositiveFloat = 60
    """Seconds that a client has to send its headers, and again to send its body."""
    max_event: PositiveInt = 32 * MIB
    """Bytes in one upstream event."""
    max_error_body: PositiveInt = MIB // 4
    """Bytes of an upstream error body that are read."""
    max_held: PositiveInt = 128 * MIB
    """Bytes of output that one attempt may hold back, a whole non-streamed reply included."""
    max_total_held: PositiveInt = 1024 * MIB
    """Bytes of memory for the output that all attempts hold back together."""
    max_kept_history: Annotated[int, Field(ge=0)] = 32 * MIB
    """Bytes of memory for long conversations, kept so that only their new turns are translated. 0 keeps none."""


def read_settings(**flags: Any) -> Settings:
    if "config" in flags:
        flags["chain"] = None
    try:
        return Settings(**flags)
    except ValidationError as error:
        problems = (f"{_spelling(str(detail['loc'][0]), flags)}: {detail['msg']}" for detail in error.errors())
        raise ConfigError("\n".join(problems)) from None


def _spelling(name: str, flags: dict[str, Any]) -> str:
    return f"--{name.replace('_', '-')}" if name in flags else f"SPLICEWAY_{name.upper()}"
