"""For container health checks, which run often and in an image with no curl. It imports next to nothing."""

import http.client
import os
import sys


def run(port: int | None = None, ready: bool = False) -> None:
    host, variable = os.environ.get("SPLICEWAY_HOST") or "127.0.0.1", os.environ.get("SPLICEWAY_PORT", "")
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    port = port or (int(variable) if variable.isdigit() else 4100)
    connection = http.client.HTTPConnection(host, port, timeout=3)
    try:
        connection.request("GET", "/readyz" if ready else "/healthz")
        status = connection.getresponse().status
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"No answer on {host} port {port}: {error}")
    if status != 200:
        sys.exit(f"The proxy answered {status}.")
