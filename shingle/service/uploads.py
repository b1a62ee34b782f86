"""A request's body, within its limits of size and time, and whether its sender still waits."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, NamedTuple, TypeVar

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message

from shingle.service.policy import Policy

Answer = TypeVar("Answer")

STALL_SECONDS = 20  # an upload that brings nothing for so long gives up its place
MAX_FIELDS = 16


class Upload(NamedTuple):
    path: Path
    fields: dict[str, str]  # of a form, with its file's name as "name"


def limited(request: Request, max_bytes: int, seconds: float) -> Request:
    """The same request, whose body raises a refusal once it is too large or too slow."""
    loop = asyncio.get_running_loop()
    deadline, received_bytes = loop.time() + seconds, 0

    def check(size_bytes: int) -> None:
        if size_bytes > max_bytes:
            raise HTTPException(413, f"larger than the limit of {max_bytes:,} bytes")

    async def receive() -> Message:
        nonlocal received_bytes
        try:
            async with asyncio.timeout_at(min(deadline, loop.time() + STALL_SECONDS)):
                message = await request.receive()
        except TimeoutError:
            raise HTTPException(408, "the upload did not finish in time") from None
        check(received_bytes := received_bytes + len(message.get("body", b"")))
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


@asynccontextmanager
async def received(request: Request, policy: Policy) -> AsyncIterator[Upload]:
    """The body, or the one file of a multipart form."""
    request, fields = limited(request, policy.max_upload_bytes, policy.timeout_seconds), {}
    with _private_file() as (file, path):
        if request.headers.get("content-type", "").startswith("multipart/form-data"):
            async with request.form(max_files=1, max_fields=MAX_FIELDS) as form:
                values = [value for _, value in form.multi_items()]
                if not (sent := next((v for v in values if isinstance(v, UploadFile)), None)):
                    raise HTTPException(400, "the form has no file: send one as -F file=@clip.mp3")
                await asyncio.to_thread(shutil.copyfileobj, sent.file, file)
                fields = {"name": sent.filename} if sent.filename else {}
                fields |= {name: value for name, value in form.items() if isinstance(value, str)}
        else:
            async for chunk in request.stream():
                file.write(chunk)
        file.flush()
        yield Upload(path, fields)


async def while_awaited(request: Request, work: Awaitable[Answer]) -> Answer:
    """Cancel the work if the client leaves. After the body, that is the only message."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        working.cancel()
        await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


@contextmanager
def _private_file() -> Iterator[tuple[IO[bytes], Path]]:
    """On Linux it has no name, so that it is gone however the service ends."""
    if (descriptors := Path(f"/proc/{os.getpid()}/fd")).is_dir():
        with TemporaryFile() as file:
            yield file, descriptors / str(file.fileno())
    else:
        with TemporaryDirectory(prefix="shingle-") as folder:
            path = Path(folder, "upload")
            with path.open("wb") as file:
                yield file, path
