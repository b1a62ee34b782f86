"""Requests that are refused, each as early as it can be known. Every refusal is {"error": why}."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from shingle.errors import CatalogueError
from shingle.service.policy import Policy
from shingle.service.pool import BusyError

STALL_SECONDS = 20  # an upload that brings nothing for so long gives up its place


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


def check_headers(request: Request, policy: Policy) -> None:
    _check_size(int(request.headers.get("content-length", 0)), policy)
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body, as curl --data-binary does")


@asynccontextmanager
async def received(request: Request, policy: Policy) -> AsyncIterator[Path]:
    """The body, in a private file whose name owes nothing to the client."""
    with TemporaryDirectory(prefix="shingle-") as folder:
        path, chunks = Path(folder, "upload"), request.stream()
        try:
            with path.open("wb") as file:
                async with asyncio.timeout(policy.timeout_seconds):
                    while chunk := await asyncio.wait_for(anext(chunks, b""), STALL_SECONDS):
                        _check_size(file.tell() + len(chunk), policy)
                        file.write(chunk)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the upload did not finish in time") from None
        yield path


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        return _refusal(error.status_code, error.detail, **(error.headers or {}))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        return _refusal(400, "; ".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))

    @app.exception_handler(BusyError)
    async def busy(_: Request, error: BusyError) -> JSONResponse:
        return _refusal(503, "the service is busy", **{"Retry-After": "1"})

    @app.exception_handler(CatalogueError)
    async def unusable(_: Request, error: CatalogueError) -> JSONResponse:
        return _refusal(500, f"cannot use the catalogue: {error.cause}")


def _check_size(size_bytes: int, policy: Policy) -> None:
    if size_bytes > policy.max_upload_bytes:
        raise HTTPException(413, f"larger than the limit of {policy.max_upload_bytes:,} bytes")


def _refusal(status: int, why: str, **headers: str) -> JSONResponse:
    return JSONResponse({"error": why}, status, headers)
