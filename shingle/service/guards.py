"""Requests that are refused, each as early as it can be known. Every refusal is {"error": why}."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from shingle.errors import CatalogueError, ClusterError, ShingleError
from shingle.service.policy import Policy
from shingle.service.pool import BusyError
from shingle.service.tasks import ParameterError


class SameSite:
    """Middleware that refuses other sites' pages, whether they ask by our name or by theirs."""

    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy = app, policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http":
            headers = Request(scope).headers
            host, origin = headers.get("host", ""), headers.get("origin")
            if not self._policy.knows_host(host):
                answer = _refusal(400, "unknown Host: name it with --allow-host")
            elif origin and origin.partition("://")[2] != host:
                answer = _refusal(403, "pages of other origins may not use this service")
        await answer(scope, receive, send)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        return _refusal(error.status_code, error.detail, **(error.headers or {}))

    @app.exception_handler(RequestValidationError)
    @app.exception_handler(ValidationError)
    async def malformed(_: Request, error: ValidationError) -> JSONResponse:
        faults = (": ".join(map(str, [*e["loc"][-1:], e["msg"]])) for e in error.errors()[:10])
        return _refusal(400, "; ".join(faults))

    @app.exception_handler(ClientDisconnect)
    async def left(_: Request, error: ClientDisconnect) -> JSONResponse:
        return _refusal(408, "the client left")

    @app.exception_handler(BusyError)
    async def busy(_: Request, error: BusyError) -> JSONResponse:
        return _refusal(503, "the service is busy", **{"Retry-After": "1"})

    @app.exception_handler(ShingleError)
    async def unfit(_: Request, error: ShingleError) -> JSONResponse:
        return _refusal(400 if isinstance(error, ParameterError) else 422, str(error))

    @app.exception_handler(CatalogueError)
    async def unusable(_: Request, error: CatalogueError) -> JSONResponse:
        return _refusal(500, f"cannot use the catalogue: {error.cause}")

    @app.exception_handler(ClusterError)
    async def unreachable(_: Request, error: ClusterError) -> JSONResponse:
        return _refusal(500, "cannot use the catalogue: its cluster is out of reach")


def _refusal(status: int, why: str, **headers: str) -> JSONResponse:
    return JSONResponse({"error": why}, status, headers)
