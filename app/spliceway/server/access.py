"""Who may ask. With keys, whoever has one. Without, any program that reaches the port, but no unlisted web page."""

import binascii
import hashlib
import ipaddress
import re
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from spliceway.config.names import matches
from spliceway.config.schema import File
from spliceway.config.settings import Settings
from spliceway.config.target import Chain
from spliceway.errors import ConfigError
from spliceway.routing.failure import ApiError

_KEY_HEADERS = (b"x-spliceway-key", b"x-api-key", b"api-key")


class Caller(NamedTuple):
    name: str = ""
    """Empty unless its key is one of `clients`."""
    models: tuple[str, ...] | None = None
    """Names and patterns. None allows all."""

    def may_use(self, name: str, chain: Chain | None = None) -> bool:
        """A name is allowed as it is written, or by the targets that it stands for."""
        if self.models is None:
            return True
        ways = [[name], [target.name for target in chain.members or (chain.requested,)]] if chain else [[name]]
        return any(all(any(matches(model, each) for model in self.models) for each in names) for names in ways)

    def refusal(self, name: str) -> ApiError:
        allowed = f"It may use: {', '.join(self.models)}." if self.models else "It can only read /status and /metrics."
        message = f"The client {self.name} may not use {name[:256]!r}. {allowed}"
        return ApiError(403, message, "model_not_allowed", param="model")


ANYONE = Caller()


class Access:
    """Raises ConfigError."""

    def __init__(self, settings: Settings, file: File) -> None:
        self._settings, self._unnamed = settings, _keys(settings)
        self._hosts = frozenset({"localhost", *settings.allowed_hosts.lower().replace(",", " ").split()})
        self.use(file)

    def use(self, file: File) -> None:
        """Take the clients and origins of a new config."""
        settings = self._settings
        # Looked up by digest, so that the time taken says nothing of any key.
        callers = {_digest(key.encode()): ANYONE for key in self._unnamed}
        callers |= {
            _digest(each.key.strip().encode()): Caller(name, tuple(each.models)) for name, each in file.clients.items()
        }
        if not (callers or settings.allow_unauthenticated or _is_loopback(settings.host)):
            raise ConfigError(
                f"Refusing to listen on {settings.host} without client keys: anyone who reaches the port could spend "
                "your credit. Set SPLICEWAY_API_KEYS, list `clients` in the config, or pass --allow-unauthenticated "
                "(SPLICEWAY_ALLOW_UNAUTHENTICATED=true)."
            )
        self._callers = callers
        self.origins = frozenset(origin.lower().rstrip("/").encode() for origin in file.cors)

    @property
    def has_keys(self) -> bool:
        return bool(self._callers)

    def is_client_key(self, key: bytes) -> bool:
        return _digest(key) in self._callers

    def check(self, method: str, received: dict[bytes, bytes]) -> Caller:
        """Raises ApiError."""
        origin = received.get(b"origin")
        if self._callers and method != "OPTIONS":
            for key in (*map(received.get, _KEY_HEADERS), _credential(method, received.get(b"authorization", b""))):
                if key and (caller := self._callers.get(_digest(key))):
                    return caller
        if self._callers and (method != "OPTIONS" or origin is None):
            message = "Send one of this proxy's client keys, as Bearer, x-api-key or x-spliceway-key."
            raise ApiError(
                401, message + " In a browser's login, the key is the password." * (method == "GET"), "invalid_api_key"
            )
        host = received.get(b"host", b"localhost")
        if not self._callers and not _is_own(host, self._hosts):
            # A page can point its own name at 127.0.0.1, and then counts as the same origin.
            message = "This Host is not allowed. Add it to SPLICEWAY_ALLOWED_HOSTS, or set SPLICEWAY_API_KEYS."
            raise ApiError(403, message, "foreign_host")
        if origin is not None and origin not in self.origins and (self._callers or origin.partition(b"://")[2] != host):
            raise ApiError(
                403, "A web page may use this proxy only if its origin is listed under `cors`.", "foreign_origin"
            )
        return ANYONE


def _keys(settings: Settings) -> list[str]:
    text = settings.api_keys.get_secret_value() if settings.api_keys else ""
    if path := settings.api_keys_file:
        try:
            text += "," + path.read_text("utf-8-sig")
        except (OSError, ValueError) as error:
            raise ConfigError(f"SPLICEWAY_API_KEYS_FILE cannot be read: {error}") from None
    keys = re.findall(r"[^\s,]+", text)
    if text and not keys:
        raise ConfigError("SPLICEWAY_API_KEYS or its file is set, but holds no key.")
    return keys


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _credential(method: str, authorization: bytes) -> bytes:
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() == b"bearer":
        return value.strip()
    # A browser resends Basic credentials by itself, even for another site's form, so they can only read.
    if scheme.lower() == b"basic" and method == "GET":
        with suppress(binascii.Error):
            return b64decode(value).partition(b":")[2]
    return b""


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


@lru_cache(maxsize=64)
def _is_own(host: bytes, names: frozenset[str]) -> bool:
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
        return name in names or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
