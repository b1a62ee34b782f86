"""Audio that is still arriving: a pipe, a growing file or an HTTP stream."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from io import RawIOBase
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

import av

from shingle.arrays import Floats
from shingle.decoding.container import NOT_AUDIO, open_stream, sound_track
from shingle.decoding.downmix import Downmix
from shingle.decoding.ffmpeg import decoded_frames
from shingle.decoding.files import opened
from shingle.decoding.report import Report
from shingle.decoding.resampling import Resampler
from shingle.errors import AudioError

POLL_SECONDS = 0.2
STALL_SECONDS = 5.0  # a connection that is quiet this long is made anew
RETRY_SECONDS = 1.0


def live_blocks(source: str, rate_hz: int, patience_seconds: float) -> Iterator[Floats]:
    """Mono blocks of a second or two, each as soon as it is there."""
    if source == "-":
        yield from _decode(partial(os.read, sys.stdin.fileno()), rate_hz)
    elif source.lower().startswith(("http://", "https://")):
        yield from _stream(source, rate_hz, patience_seconds)
    elif Path(source).is_fifo():
        with Path(source).open("rb", buffering=0) as pipe:
            yield from _decode(pipe.read, rate_hz)
    else:
        yield from _growing(Path(source), rate_hz, patience_seconds)


def _growing(path: Path, rate_hz: int, patience_seconds: float) -> Iterator[Floats]:
    def may_grow() -> bool:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime < patience_seconds:
                time.sleep(POLL_SECONDS)
                return True
        return False

    while path.is_file() and not path.stat().st_size and may_grow():
        pass
    with opened(path) as (file, _):

        def read(size: int) -> bytes:
            while not (data := file.read1(size)) and may_grow():
                pass
            return data

        yield from _decode(read, rate_hz)


def _stream(url: str, rate_hz: int, patience_seconds: float) -> Iterator[Floats]:
    """Only a response of a stated length ends well. Any other end is a drop, and is retried."""
    last_heard: float | None = None
    while True:
        try:
            with urlopen(url, timeout=STALL_SECONDS) as response:
                for block in _decode(response.read1, rate_hz):
                    yield block
                    last_heard = time.monotonic()
                if response.length == 0:
                    return
            cause = "the stream ended"
        except (OSError, HTTPException, ValueError, AudioError) as error:
            cause = str(error if isinstance(error, HTTPError) else getattr(error, "reason", error))
        if last_heard is None:
            raise AudioError(cause)
        if time.monotonic() - last_heard > patience_seconds:
            raise AudioError(f"no audio for {patience_seconds:g} s: {cause}")
        time.sleep(RETRY_SECONDS)


class _Feed(RawIOBase):
    """Bytes that cannot be sought in. A failure reads as the end, so that all before it is used."""

    def __init__(self, read: Callable[[int], bytes | None]) -> None:
        self._read = read
        self.failure: BaseException | None = None

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> Any:
        try:
            return b"" if self.failure else self._read(size) or b""
        except (OSError, HTTPException, KeyboardInterrupt) as error:
            self.failure = error
            return b""


def _decode(read: Callable[[int], bytes | None], rate_hz: int) -> Iterator[Floats]:
    feed, resampler, downmix = _Feed(read), Resampler(rate_hz), Downmix()
    try:
        with open_stream(feed) as container:
            for frame in decoded_frames(container, sound_track(container), Report()):
                yield from map(downmix, resampler.feed(frame))
            yield from map(downmix, resampler.flush())
    except av.FFmpegError as error:
        raise feed.failure or AudioError(NOT_AUDIO) from error
    if feed.failure:
        raise feed.failure
