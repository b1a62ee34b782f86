"""The service's routes, and their description in OpenAPI."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from shingle import __version__
from shingle.catalogue import Catalogue
from shingle.errors import AudioError
from shingle.reports.formats import MEDIA_TYPES, TextFormat, as_bytes, result_schema
from shingle.reports.pages.desk import Checked
from shingle.reports.pages.rendering import render
from shingle.service import guards, tasks, uploads
from shingle.service.policy import Policy
from shingle.service.pool import Pool
from shingle.settings import Mode, Options, Rerank

Work = Callable[[tasks.Task], bytes]

_PAGE_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-store"}
MAX_EXPORT_BYTES = 20_000_000
_FILE = {"type": "string", "format": "binary"}
_AUDIO_BODY = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _FILE},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}},
        },
    }
}
_CHECKED_FILES = TypeAdapter(list[Checked])


class Parameters(BaseModel):
    """There is no `search`: an exact one would let a client occupy a worker at will."""

    model_config = ConfigDict(extra="forbid")

    name: str = Field("upload", max_length=1024, description="What the answer calls the file.")
    mode: Mode = Options.mode
    rerank: Rerank = Options.rerank
    nearest: int = Field(0, ge=0, le=100, description="Fill the list with the nearest tracks.")
    false_alarm_rate: float | None = Field(None, gt=0, lt=1, description="For this query.")
    min_seconds: float = Field(0, ge=0, description="Shorter matches are left out.")

    def options(self) -> Options:
        return Options(**self.model_dump(include={field.name for field in fields(Options)}))


class QueryParameters(Parameters):
    format: Literal["json", TextFormat] = "json"
    timecode: str | None = Field(None, description="Where a cue sheet's times start.")
    fps: str | None = Field(None, description="The frame rate of a cue sheet.")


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
        422: "The file is not usable audio, or its answer does not fit the format.",
        503: "The queue is full.",
        504: "The search took too long.",
    }.items()
}


def create_app(
    folder: Path,
    policy: Policy,
    *,
    jobs: int,
    references: Path | None,
    scheduler: str | None = None,
) -> FastAPI:
    catalogue = Catalogue(folder, references=references, scheduler=scheduler)
    blank = tasks.Task(folder, references, scheduler)
    pool = Pool(jobs, policy.queue, partial(tasks.warm_up, blank))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            await pool.start()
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

    async def answer(request: Request, asked: Parameters, work: Work, media_type: str) -> Response:
        with pool.place():
            async with uploads.received(request, policy) as upload:
                asked = asked.model_validate(upload.fields | dict(request.query_params))
                task = replace(blank, audio=upload.path, name=asked.name, options=asked.options())
                if isinstance(asked, QueryParameters) and asked.format != "json":
                    task = replace(task, **asked.model_dump(include={"format", "timecode", "fps"}))
                    work, media_type = tasks.as_text, MEDIA_TYPES[asked.format]
                try:
                    running = pool.run(work, task, policy.timeout_seconds)
                    body = await uploads.while_awaited(request, running)
                except AudioError as error:
                    return JSONResponse({"query": asked.name, "error": str(error)}, 422)
                except TimeoutError:
                    raise HTTPException(504, "the search took too long") from None
        return Response(body, media_type=media_type, headers=_PAGE_HEADERS)

    routes = APIRouter(dependencies=[Depends(authorised)] if policy.token else [])
    found = {"content": {"application/json": {"schema": result_schema()}}}

    @routes.post("/query", openapi_extra=_AUDIO_BODY, responses={**_REFUSALS, 200: found})
    async def query(request: Request, asked: Annotated[QueryParameters, Query()]) -> Response:
        """Send a file, as the body or in a form, and get its matches as JSON or as a sheet."""
        return await answer(request, asked, tasks.as_json, "application/json")

    @routes.post(
        "/report", openapi_extra=_AUDIO_BODY, responses=_REFUSALS, response_class=HTMLResponse
    )
    async def report(request: Request, asked: Annotated[Parameters, Query()]) -> Response:
        """Send a file, and get its report as one self-contained page."""
        return await answer(request, asked, tasks.as_page, "text/html")

    @routes.post("/check", include_in_schema=False)
    async def check(request: Request, asked: Annotated[Parameters, Query()]) -> Response:
        """For the upload page: a verdict and a report from one search."""
        return await answer(request, asked, tasks.for_desk, "application/json")

    @routes.post("/export", include_in_schema=False)
    async def export(request: Request, format: TextFormat) -> Response:
        """For the upload page: one sheet of the files that it has checked."""
        with pool.place():
            body = await uploads.limited(request, MAX_EXPORT_BYTES, policy.timeout_seconds).body()
            sheet = await asyncio.to_thread(_sheet, body, format)
        return Response(sheet, media_type=MEDIA_TYPES[format], headers=_PAGE_HEADERS)

    @routes.get("/info")
    def info() -> Size:
        """How much the catalogue holds now."""
        about = catalogue.info()
        return Size(tracks=about.tracks, seconds=about.seconds)

    # FastAPI's own documentation pages load their scripts from another site.
    app = FastAPI(
        title="Shingle",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(routes)
    app.add_middleware(guards.SameSite, policy)
    guards.explain_errors(app)

    @app.get("/", include_in_schema=False)
    def upload_page() -> HTMLResponse:
        page = render("upload.html", api=app.openapi(), max_upload_bytes=policy.max_upload_bytes)
        return HTMLResponse(page, headers=_PAGE_HEADERS)

    return app


def _sheet(body: bytes, name: TextFormat) -> bytes:
    files = _CHECKED_FILES.validate_python(_parsed(body))
    results = [file.result for file in files]
    return as_bytes(name, results, {file.result.query: file.timecode for file in files})


def _parsed(body: bytes) -> object:
    """Python's own parser, since a track's path may hold what is not valid Unicode."""

    def number(text: str) -> float:
        if not abs(value := float(text)) < 1e9:
            raise ValueError(f"{text[:20]} is no time or score")
        return value

    try:
        return json.loads(body, parse_float=number, parse_int=number, parse_constant=number)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"the body is not JSON from /check: {error}") from None
