"""Asks the proxy on this machine. It imports next to nothing, since health checks and shell prompts call it often."""

import http.client
import os
from urllib.parse import urlsplit


class NoAnswer(Exception):
    pass


def get(path: str, port: int | None = None, url: str | None = None, key: str = "") -> tuple[int, bytes]:
    """The status and the body. With no `url`, the proxy is found as it finds its own address."""
    host, variable = os.environ.get("SPLICEWAY_HOST") or "127.0.0.1", os.environ.get("SPLICEWAY_PORT", "")
    host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    url = url or f"http://{host}:{port or (variable if variable.isdigit() else 4100)}"
    try:
        parts = urlsplit(url)
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(parts.netloc, timeout=3)
        connection.request("GET", parts.path.rstrip("/").removesuffix("/v1") + path, headers={"x-spliceway-key": key})
        response = connection.getresponse()
        return response.status, response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NoAnswer(f"No answer at {url}: {getattr(error, 'strerror', None) or type(error).__name__}") from None
