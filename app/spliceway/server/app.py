"""The FastAPI app and its routes."""

from collections.abc import Coroutine

from fastapi import FastAPI, Request, Response
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from spliceway import wire
from spliceway.dialects.dialect import ClientDialect, openai_error
from spliceway.dialects.registry import ENDPOINTS
from spliceway.routing.failure import ApiError
from spliceway.server import cors, headers, pages
from spliceway.server.access import Access
from spliceway.server.asgi_client import closing
from spliceway.server.chains import allowed_chain
from spliceway.server.gateway import Gateway
from spliceway.telemetry.hub import Telemetry

PROBES = ("/healthz", "/readyz")
MODEL_PATHS = {prefix + path: dialect for prefix in ("/v1", "") for path, dialect in ENDPOINTS.items()}
"""SDKs differ in whether the base URL should end in /v1, so both work."""


class ModelRoute(Route):
    """A route on bare ASGI. A Request and a Response object would be paid for on every call."""

    def __init__(self, path: str, dialect: ClientDialect, gateway: Gateway) -> None:
        super().__init__(path, gateway.handle, methods=["POST"], name=path)
        self._dialect, self._gateway, self._logged_as = dialect, gateway, f"/v1{dialect.path}"

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return Match.FULL if scope["path"] == self.path and scope["method"] == "POST" else Match.NONE, {}

    def handle(self, scope: Scope, receive: Receive, send: Send) -> Coroutine[None, None, None]:
        return self._gateway.handle(self._logged_as, self._dialect, scope, receive, send)


class App(FastAPI):
    def __init__(self, gateway: Gateway, access: Access, telemetry: Telemetry) -> None:
        super().__init__(openapi_url=None, redirect_slashes=False)
        self.draining = False
        self._gateway, self._access = gateway, access
        self.routes.extend(ModelRoute(path, dialect, gateway) for path, dialect in MODEL_PATHS.items())
        self.add_route("/healthz", self._healthz)
        self.add_route("/readyz", self._readyz)
        for prefix in ("/v1", ""):
            self.add_route(f"{prefix}/models", self._models)
            self.add_route(f"{prefix}/models/{{id:path}}", self._model)
        for path, handler in pages.handlers(telemetry).items():
            self.add_route(path, handler)
        self.router.add_route("/{path:path}", _NoRoute(), name="no_route")  # type: ignore[arg-type]

    def build_middleware_stack(self) -> ASGIApp:
        """None. Every chunk of a stream would pass through each layer, and no route needs what they offer."""
        return self.router

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Coroutine[None, None, None]:
        """Not a coroutine itself, for the same reason."""
        path, send = scope["path"], closing(send) if self.draining else send
        received = scope[headers.RECEIVED] = dict(scope["headers"])
        if self._access.origins and (origin := received.get(b"origin")) in self._access.origins:
            send = cors.allowing(origin, send)
            if scope["method"] == "OPTIONS":
                return cors.preflight(received)(scope, receive, send)
        try:
            if path not in PROBES:
                scope[headers.CALLER] = self._access.check(scope["method"], received)
        except ApiError as error:
            # Any path but our own could hold a secret.
            self._gateway.turned_away(f"/v1{MODEL_PATHS[path].path}" if path in MODEL_PATHS else "(other)", error)
            return _error(path, error)(scope, receive, send)
        return self.router.app(scope, receive, send)

    def drain(self) -> None:
        """From now on each reply closes its connection, so that clients reconnect to another replica."""
        self.draining = True
        for client in self._gateway.running:
            client.close_after_reply()

    async def _healthz(self, request: Request) -> Response:
        return _json({"status": "ok"})

    async def _readyz(self, request: Request) -> Response:
        return _json({"status": "stopping"}, 503) if self.draining else _json({"status": "ok"})

    async def _models(self, request: Request) -> Response:
        catalog, caller = self._gateway.catalog, request.scope[headers.CALLER]
        names = {
            name: target
            for name, target in catalog.names.items()
            if caller.models is None or caller.may_use(name, catalog.chain(name))
        }
        page = {"has_more": False, "first_id": next(iter(names), None), "last_id": next(reversed(names), None)}
        return _json({"object": "list", "data": [_describe(name, target) for name, target in names.items()], **page})

    async def _model(self, request: Request) -> Response:
        name = request.path_params["id"]
        try:
            chain = allowed_chain(self._gateway.catalog, request.scope[headers.CALLER], name)
            return _json(_describe(name, chain.requested.name))
        except ApiError as error:
            return _error(request.url.path, error)


class _NoRoute:
    """The last route, which takes every path and method that the others did not."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, method = scope["path"], scope["method"]
        if scope[headers.RECEIVED].get(b"upgrade", b"").lower() == b"websocket":
            # On this status Codex turns to HTTP at once. On any other it first retries for several seconds.
            error = ApiError(426, "Spliceway does not serve WebSockets. Use HTTP.", "websocket_not_supported")
        elif path in MODEL_PATHS:
            error = ApiError(405, f"{path} takes POST, not {method}.", "method_not_allowed")
        else:
            doubled = path.startswith("/v1/") and path[3:] in MODEL_PATHS
            hint = f" Check the base URL: the path should be {path[3:]}." if doubled else ""
            error = ApiError(404, f"Spliceway does not serve {method} {path[:200]}.{hint}", "unknown_url")
        await _error(path, error)(scope, receive, send)


def _describe(name: str, target: str) -> wire.Json:
    """With the fields that both the OpenAI and the Anthropic SDKs expect."""
    anthropic = {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"id": name, "object": "model", "created": 0, "owned_by": target.partition("/")[0], **anthropic}


def _json(body: object, status: int = 200) -> Response:
    return Response(wire.dumps(body), status, media_type="application/json")


def _error(path: str, error: ApiError) -> Response:
    dialect = MODEL_PATHS.get(path)
    response = _json(dialect.error_body(error) if dialect else openai_error(error), error.status)
    response.raw_headers.extend(headers.of_error(error))
    if error.status == 401:
        response.headers["www-authenticate"] = (
            "Bearer"
            if dialect or path.startswith(("/v1/", "/models"))
            else 'Basic realm="Spliceway: any name, and a client key as the password"'
        )
    return response
