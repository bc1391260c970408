"""The service over HTTP: its routes, its guards and its listener."""

import socket
from collections.abc import Callable, Coroutine
from functools import cache
from ipaddress import ip_address
from typing import Any, get_type_hints

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

import pgfs
from pgfs.server import schemas
from pgfs.server.service import CONFLICT, UNDESCRIBED, Refused, Service

_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
_SHOWN_PROBLEMS = 20
_REFUSALS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The Host header is not allowed."},
    CONFLICT: {"model": schemas.Refusal, "description": "The request's parts do not go together."},
    413: {"description": "The request is too large."},
    UNDESCRIBED: {"model": schemas.Refusal, "description": "A name or a value is not as described here."},
}


def _reply(content: dict[str, Any], status: int = 200) -> Response:
    return Response(to_json(content, inf_nan_mode="null", fallback=str), status, _HEADERS, "application/json")


class _DirectRoute(APIRoute):
    """Hands a route its body straight from pydantic. FastAPI's general way takes as long as a step does."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if (body := get_type_hints(self.endpoint).get("request")) is None:
            return super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await self.endpoint(body.model_validate_json(await request.body()))
            except Refused as error:
                return _reply({"detail": [error.problem]}, error.status)
            except ValidationError as error:
                problems = error.errors(include_url=False, include_context=False, include_input=False)
                detail = [own | {"loc": ["body", *own["loc"]]} for own in problems[:_SHOWN_PROBLEMS]]
                return _reply({"detail": detail}, UNDESCRIBED)
            except ClientDisconnect:
                return Response(status_code=400)

        return handle


def build_app(service: Service, allowed_hosts: list[str], max_bytes: int) -> FastAPI:
    app = FastAPI(
        title=service.screens.title,
        version=pgfs.__version__,
        docs_url=None,  # those pages load their scripts from other hosts
        redoc_url=None,
        telemetry={"logs": False},  # it would record refused values
    )
    app.router.route_class = _DirectRoute
    page = service.page().encode(errors="replace")
    description = service.description()

    async def step(action: Callable[[Any], dict[str, Any]], request: Any) -> Response:
        return _reply(action(request) if service.is_quick else await run_in_threadpool(action, request))

    @app.post("/api/next", response_model=schemas.NextReply, responses=_REFUSALS, operation_id="next")
    async def next_step(request: schemas.NextRequest) -> Response:
        """Say what to get next for a case, and what the decision is so far."""
        return await step(service.next, request)

    @app.post("/api/batch", response_model=schemas.BatchReply, responses=_REFUSALS, operation_id="batch")
    async def batch(request: schemas.BatchRequest) -> Response:
        """Decide many cases at once."""
        return _reply(await run_in_threadpool(service.batch, request))

    @app.get("/api/model", response_model=schemas.ModelReply, operation_id="model")
    async def model() -> Response:
        """Describe the target, and how to ask for each feature."""
        return _reply(description)

    @app.get("/api/health", response_model=schemas.HealthReply, operation_id="health")
    async def health() -> Response:
        """Say that the server is ready."""
        return _reply({"status": "ready"})

    @app.post("/screen", include_in_schema=False)
    async def screen(request: schemas.ScreenRequest) -> Response:
        return await step(service.screen, request)

    @app.get("/", include_in_schema=False)
    async def questionnaire() -> Response:
        return HTMLResponse(page, headers=_HEADERS)

    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_bytes)
    app.add_middleware(_HostCheck, allowed_hosts=allowed_hosts)
    service.describe_requests(app.openapi())
    return app


class _HostCheck:
    """Keeps a web page from reaching a server on loopback under a name of its own (DNS rebinding)."""

    def __init__(self, app: ASGIApp, allowed_hosts: list[str]) -> None:
        self._app, self._allowed = app, allowed_hosts
        self._checking = cache(
            lambda own: TrustedHostMiddleware(app, [*allowed_hosts, *_LOOPBACK_NAMES, own], False)
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        address = (scope.get("server") or [""])[0]
        is_checked = self._allowed or is_loopback(address)
        await (self._checking(address) if is_checked else self._app)(scope, receive, send)


@cache
def is_loopback(address: str) -> bool:
    try:
        return ip_address(address.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return address == "localhost"


def listen(host: str, port: int) -> socket.socket:
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ack
    return listener


def make_server(app: ASGIApp) -> uvicorn.Server:
    """One that logs no requests."""
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False, server_header=False))
