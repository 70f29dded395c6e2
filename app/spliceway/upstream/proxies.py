"""Which calls go through an HTTP proxy, by the usual variables."""

import ipaddress
import urllib.request
from contextlib import suppress

import httpx2 as httpx


def proxy_for(url: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    named = proxies.get(url.scheme) or proxies.get("all")
    port = url.port or (443 if url.scheme == "https" else 80)
    if not named or urllib.request.proxy_bypass(f"{url.host}:{port}") or _in_ranges(url.host, proxies.get("no", "")):
        return None
    return named if "://" in named else f"http://{named}"


def _in_ranges(host: str, no_proxy: str) -> bool:
    """urllib reads the names in NO_PROXY, but not ranges such as 10.0.0.0/8."""
    for entry in no_proxy.split(","):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return True
    return False
