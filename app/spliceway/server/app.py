"""The routes."""

from collections.abc import Coroutine

from fastapi import FastAPI, Request, Response
from starlette.types import Receive, Scope, Send

from spliceway.core import wire
from spliceway.core.failure import ApiError
from spliceway.server import headers, pages
from spliceway.server.access import Access
from spliceway.server.gateway import ENDPOINTS, Gateway, error_format
from spliceway.telemetry import Telemetry

PROBES = ("/healthz", "/readyz")


class App(FastAPI):
    def __init__(self, gateway: Gateway, access: Access, telemetry: Telemetry) -> None:
        super().__init__(openapi_url=None, redirect_slashes=False)
        self.draining = False
        self._gateway, self._access = gateway, access
        self.add_route("/healthz", self._healthz)
        self.add_route("/readyz", self._readyz)
        self.add_route("/v1/models", self._models)
        self.add_route("/v1/models/{id:path}", self._model)
        self.include_router(pages.router(telemetry))
        for status in (404, 405):
            self.add_exception_handler(status, _no_route)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Coroutine[None, None, None]:
        """Model requests skip the router and its middleware, which would cost as much as the rest of the work."""
        path, received = scope["path"], dict(scope["headers"])
        try:
            if path not in PROBES:
                self._access.check(scope["method"], received)
        except ApiError as error:
            self._gateway.turned_away(path, error)
            return _error(path, error)(scope, receive, send)
        if path in ENDPOINTS and scope["method"] == "POST":
            return self._gateway.handle(scope, receive, send, received)
        return super().__call__(scope, receive, send)

    async def _healthz(self, request: Request) -> Response:
        return _json({"status": "ok"})

    async def _readyz(self, request: Request) -> Response:
        return _json({"status": "stopping"}, 503) if self.draining else _json({"status": "ok"})

    async def _models(self, request: Request) -> Response:
        names = self._gateway.catalog.names
        page = {"has_more": False, "first_id": next(iter(names), None), "last_id": next(reversed(names), None)}
        return _json({"object": "list", "data": [_describe(name, target) for name, target in names.items()], **page})

    async def _model(self, request: Request) -> Response:
        name = request.path_params["id"]
        try:
            return _json(_describe(name, self._gateway.catalog.chain(name)[0].name))
        except ApiError as error:
            return _error(request.url.path, error)


def _describe(name: str, target: str) -> wire.Json:
    """With the fields that both the OpenAI and the Anthropic SDKs expect."""
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, "object": "model", "created": 0, "owned_by": target.partition("/")[0], **anthropic}


def _json(body: object, status: int = 200) -> Response:
    return Response(wire.dumps(body), status, media_type="application/json")


def _error(path: str, error: ApiError) -> Response:
    response = _json(error_format(path).error_body(error), error.status)
    response.raw_headers += headers.of_error(error)
    if error.status == 401:
        response.headers["www-authenticate"] = "Bearer" if path.startswith("/v1/") else 'Basic realm="Spliceway"'
    return response


async def _no_route(request: Request, exception: Exception) -> Response:
    path = request.scope["path"]
    if path in ENDPOINTS:
        return _error(path, ApiError(405, f"{path} takes POST, not {request.method}.", "method_not_allowed"))
    fixed = next((known for known in (f"/v1{path}", path[3:]) if known in ENDPOINTS), None)
    hint = f" Check the base URL: the path should be {fixed}." if fixed else ""
    return _error("", ApiError(404, f"Spliceway does not serve {request.method} {path[:200]}.{hint}", "unknown_url"))
