"""The service's routes, and their description in OpenAPI."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, Field

from shingle.catalogue import Catalogue
from shingle.errors import AudioError
from shingle.reports.formats import result_schema
from shingle.reports.pages.rendering import render
from shingle.service import guards, tasks
from shingle.service.policy import Policy
from shingle.service.pool import Pool
from shingle.settings import Mode, Options, Rerank

_PAGE_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-store"}
_AUDIO_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


class Parameters(BaseModel):
    """There is no `search`: an exact one would let a client occupy a worker at will."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("upload", max_length=1024, description="What the answer calls the file.")
    mode: Mode = Options.mode
    rerank: Rerank = Options.rerank
    nearest: int = Field(0, ge=0, le=100, description="Fill the list with the nearest tracks.")


class Size(BaseModel):
    tracks: int
    seconds: float


_REFUSAL = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"description": why, "content": {"application/json": {"schema": _REFUSAL}}}
    for status, why in {
        400: "A wrong parameter or Host.",
        401: "A missing or wrong token.",
        403: "The request came from another site's page.",
        408: "The upload stalled.",
        413: "The upload is too large.",
        415: "The body is a form, and not the file itself.",
        422: "The file is not usable audio.",
        503: "The queue is full.",
        504: "The search took too long.",
    }.items()
}


def create_app(folder: Path, policy: Policy, *, jobs: int, references: Path | None) -> FastAPI:
    catalogue = Catalogue(folder, references=references)
    blank = tasks.Task(folder, references)
    pool = Pool(jobs, policy.queue)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            await asyncio.gather(*(pool.run(tasks.warm_up, blank, None) for _ in range(jobs)))
            yield
        finally:
            pool.close()

    async def authorised(
        given: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> None:
        if not policy.accepts_token(given.credentials if given else ""):
            raise HTTPException(401, "a missing or wrong token", {"WWW-Authenticate": "Bearer"})

    async def answer(
        request: Request, asked: Parameters, work: Callable[[tasks.Task], str], media_type: str
    ) -> Response:
        guards.check_headers(request, policy)
        options = Options(mode=asked.mode, rerank=asked.rerank, nearest=asked.nearest)
        with pool.place():
            async with guards.received(request, policy) as audio:
                task = replace(blank, audio=audio, name=asked.name, options=options)
                try:
                    text = await pool.run(work, task, policy.timeout_seconds)
                except AudioError as error:
                    return JSONResponse({"query": asked.name, "error": str(error)}, 422)
                except TimeoutError:
                    raise HTTPException(504, "the search took too long") from None
        return Response(text, media_type=media_type, headers=_PAGE_HEADERS)

    routes = APIRouter(dependencies=[Depends(authorised)] if policy.token else [])
    found = {"content": {"application/json": {"schema": result_schema()}}}

    @routes.post("/query", openapi_extra=_AUDIO_BODY, responses={**_REFUSALS, 200: found})
    async def query(request: Request, asked: Annotated[Parameters, Query()]) -> Response:
        """Send a file as the body, and get its matches as JSON."""
        return await answer(request, asked, tasks.as_json, "application/json")

    @routes.post(
        "/report", openapi_extra=_AUDIO_BODY, responses=_REFUSALS, response_class=HTMLResponse
    )
    async def report(request: Request, asked: Annotated[Parameters, Query()]) -> Response:
        """Send a file as the body, and get its report as one self-contained page."""
        return await answer(request, asked, tasks.as_page, "text/html")

    @routes.get("/info")
    def info() -> Size:
        """How much the catalogue holds now."""
        about = catalogue.info()
        return Size(tracks=about.tracks, seconds=about.seconds)

    # FastAPI's own documentation pages load their scripts from another site.
    app = FastAPI(
        title="Shingle",
        version=version("audio-shingle"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(routes)
    app.add_middleware(guards.SameSite, policy)
    guards.explain_errors(app)

    @app.get("/", include_in_schema=False)
    def upload_page() -> HTMLResponse:
        page = render(
            "upload.html",
            api=app.openapi(),
            needs_token=bool(policy.token),
            max_upload_bytes=policy.max_upload_bytes,
        )
        return HTMLResponse(page, headers=_PAGE_HEADERS)

    return app
