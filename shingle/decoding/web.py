"""HTTP as stations speak it.

FFmpeg's own client will not do: from version 9 it refuses SHOUTcast's "ICY 200 OK" and cannot tell
a whole chunked answer from a cut one, and it does not check HLS against the system's certificates.
"""

import re
import string
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from io import BufferedReader
from typing import Any
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from shingle import __version__
from shingle.decoding.live import READ_BYTES
from shingle.errors import AudioError

STALL_SECONDS = 5.0  # a connection that is quiet this long has failed
is_web = re.compile("https?://", re.IGNORECASE).match


class BusyError(AudioError):
    """The server says that it may answer later."""


def without_password(source: str) -> str:
    return re.sub(r"(?<=://)([^:/]*):.*@", r"\1:***@", source)


@contextmanager
def answer_to(url: str) -> Iterator[HTTPResponse]:
    """Any failure, then or in reading the answer, is an `AudioError` without the password."""
    try:
        parts = urlsplit(quote(url, string.punctuation, errors="surrogateescape"))
        login, _, host = parts.netloc.rpartition("@")
        _ = parts.port  # raises if a password with a slash has put a part of itself there
    except ValueError:
        raise AudioError("not a valid address; in a password, write / as %2F") from None
    try:
        origin = f"{parts.scheme}://{host}"
        opener = request.build_opener(_Plain, _Guard(origin, login))
        opener.addheaders = [("User-Agent", f"Shingle/{__version__}")]
        with opener.open(parts._replace(netloc=host).geturl(), timeout=STALL_SECONDS) as answer:
            if answer.url.startswith(f"{origin}/"):  # relative addresses need the password too
                answer.url = answer.url.replace(host, parts.netloc, 1)
            yield answer
    except HTTPError as error:
        raise (BusyError if error.code >= 500 or error.code == 429 else AudioError)(error) from None
    except (OSError, HTTPException, ValueError) as error:
        raise AudioError(str(getattr(error, "reason", error))) from None


def body(answer: HTTPResponse) -> Iterator[bytes]:
    """Less the titles that a station may put after every `icy-metaint` bytes, though not asked."""
    interval = left = max(0, int(answer.headers.get("icy-metaint", 0)))
    while chunk := answer.read1(min(left or READ_BYTES, READ_BYTES)):
        yield chunk
        if interval and not (left := left - len(chunk)):
            answer.read(16 * int.from_bytes(answer.read(1)))
            left = interval


def was_whole(answer: HTTPResponse) -> bool:
    """A proxy ends its chunks properly when the station behind it fails."""
    is_station = any(name.lower().startswith("icy-") for name in answer.headers)
    return answer.length == 0 or (answer.chunked and not is_station)


class _Guard(request.BaseHandler):
    """Keeps redirects to the web, and the password to the server that it was given for."""

    def __init__(self, origin: str, login: str) -> None:
        self._origin, self._login = origin, login

    def default_open(self, asked: request.Request) -> None:
        if not is_web(asked.full_url):
            raise AudioError("only http:// and https:// addresses are opened")

    def http_request(self, asked: request.Request) -> request.Request:
        if self._login and f"{asked.type}://{asked.host}" == self._origin:
            code = b64encode(unquote_to_bytes(self._login)).decode()
            asked.add_unredirected_header("Authorization", f"Basic {code}")
        return asked

    https_request = http_request


class _IcyLines(BufferedReader):
    def readline(self, size: int | None = -1, /) -> bytes:
        return re.sub(b"^ICY ", b"HTTP/1.0 ", super().readline(size))


class _IcyAnswer(HTTPResponse):
    def begin(self) -> None:
        self.fp = _IcyLines(self.fp.detach())
        super().begin()


class _IcyConnection(HTTPConnection):
    response_class = _IcyAnswer


class _Plain(request.HTTPHandler):
    def http_open(self, req: request.Request) -> Any:
        return self.do_open(_IcyConnection, req)
