"""Who may ask. With keys, whoever has one. Without, any program that reaches the port, but no web page."""

import binascii
import hashlib
import hmac
import ipaddress
import re
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from spliceway.config.settings import Settings
from spliceway.errors import ConfigError
from spliceway.routing.failure import ApiError

_KEY_HEADERS = (b"x-spliceway-key", b"x-api-key", b"api-key")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._digests = [_digest(key.encode()) for key in _keys(settings)]
        self._hosts = frozenset({"localhost", *settings.allowed_hosts.lower().replace(",", " ").split()})
        if not (self._digests or settings.allow_unauthenticated or _is_loopback(settings.host)):
            raise ConfigError(
                f"Refusing to listen on {settings.host} without client keys: anyone who reaches the port could spend "
                "your credit. Set SPLICEWAY_API_KEYS, or pass --allow-unauthenticated "
                "(SPLICEWAY_ALLOW_UNAUTHENTICATED=true)."
            )

    def is_client_key(self, key: bytes) -> bool:
        offered = _digest(key)
        return sum(hmac.compare_digest(offered, digest) for digest in self._digests) > 0

    def check(self, method: str, received: dict[bytes, bytes]) -> None:
        if self._digests:
            offered = (*map(received.get, _KEY_HEADERS), _credential(method, received.get(b"authorization", b"")))
            if not any(self.is_client_key(key) for key in offered if key):
                message = "Send one of this proxy's client keys, as Bearer, x-api-key or x-spliceway-key."
                raise ApiError(401, message, "invalid_api_key")
            return
        host, origin = received.get(b"host", b"localhost"), received.get(b"origin")
        if not _is_own(host, self._hosts):
            # A page can point its own name at 127.0.0.1, and then counts as the same origin.
            message = "This Host is not allowed. Add it to SPLICEWAY_ALLOWED_HOSTS, or set SPLICEWAY_API_KEYS."
            raise ApiError(403, message, "foreign_host")
        if origin is not None and origin.partition(b"://")[2] != host:
            raise ApiError(403, "A web page may not use this proxy unless SPLICEWAY_API_KEYS is set.", "foreign_origin")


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
    """Comparing digests keeps a key's length from showing in the time taken."""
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
