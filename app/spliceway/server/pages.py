"""The operator's routes: metrics, and the status page with its data."""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from spliceway.telemetry.history import WINDOWS
from spliceway.telemetry.hub import Telemetry

_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_WINDOWS = {str(window): window for window in WINDOWS}


def handlers(telemetry: Telemetry) -> dict[str, Callable[[Request], Awaitable[Response]]]:
    # The handlers are coroutines so that they read the counters on the event loop, which alone writes them.

    async def metrics(request: Request) -> Response:
        return Response(telemetry.metrics(), headers=_HEADERS, media_type="text/plain; version=0.0.4")

    async def status(request: Request) -> Response:
        page, policy = _page()
        return Response(page, headers={**_HEADERS, "content-security-policy": policy}, media_type="text/html")

    async def status_json(request: Request) -> Response:
        window = _WINDOWS.get(request.query_params.get("window", str(WINDOWS[0])))
        if window is None:
            return Response(f"window must be one of {', '.join(_WINDOWS)}\n", 400, _HEADERS, "text/plain")
        return Response(
            telemetry.status(window, request.query_params.get("id", "").strip()),
            headers=_HEADERS,
            media_type="application/json",
        )

    async def to_status(request: Request) -> Response:
        # Relative, so that it holds behind a path prefix.
        return RedirectResponse("status" if request.scope["path"] == "/" else "../status")

    return {"/metrics": metrics, "/status": status, "/status.json": status_json, "/": to_status, "/status/": to_status}


@cache
def _page() -> tuple[str, str]:
    """The page, and a policy under which only its own script and style run, and no string can become markup."""
    page = files("spliceway.telemetry").joinpath("status.html").read_text("utf-8")
    own = [
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
        for tag, source in re.findall(r"<(script|style)>(.*?)</\1>", page, re.DOTALL)
    ]
    closed = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", "frame-ancestors 'none'"]
    return page, "; ".join([*closed, *own, "connect-src 'self'", "img-src data:", "require-trusted-types-for 'script'"])
