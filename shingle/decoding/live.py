"""Audio that is still arriving: a pipe, a growing file or a station.

Bytes become frames by one demuxer after another, since FFmpeg keeps to the format that it found
first, and a source may change it.
"""

import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path

import av
from av.container import InputContainer

from shingle.arrays import Floats
from shingle.decoding.container import NOT_AUDIO, open_container, packets, sound_track
from shingle.decoding.downmix import Downmix
from shingle.decoding.facts import Report
from shingle.decoding.files import opened
from shingle.decoding.headers import OGG_FIRST_PAGE
from shingle.decoding.resampling import Resampler
from shingle.errors import AudioError

POLL_SECONDS = 0.2
READ_BYTES = 4096  # what a demuxer has read ahead is lost with it
# Read little before the first frame. A recorder cannot know the length in its WAV header.
_OPTIONS = {"formatprobesize": "32768", "probesize": "16384", "ignore_length": "1"}
# After so many bytes without a frame, the format has changed. Pictures need much more room.
_SOUND_ONLY, _SOUND_BYTES, _ANY_BYTES = ("aac", "loas", "mp3", "ogg"), 80_000, 16_000_000
_OGG_FIRST_PAGES_BYTES = 512  # each stream of a link has one, side by side
_OGG_LINK = re.compile(b"(?=%s)" % OGG_FIRST_PAGE)

Decoded = tuple[int, list[av.AudioFrame]]  # a packet's hash, and its frames


def local_blocks(source: str, rate_hz: int, patience_s: float) -> Iterator[Floats]:
    """Mono blocks of a second or two, each as soon as it is there."""
    is_pipe = source == "-" or Path(source).is_fifo()
    chunks = _piped(source) if is_pipe else _growing(Path(source), patience_s)
    return mono_blocks(decode_bytes(chunks, patience_s), rate_hz)


def _piped(source: str) -> Iterator[bytes]:
    is_named = source != "-"
    with open(source if is_named else sys.stdin.fileno(), "rb", closefd=is_named) as pipe:
        yield from iter(partial(os.read, pipe.fileno(), READ_BYTES), b"")


def _growing(path: Path, patience_s: float) -> Iterator[bytes]:
    def may_grow() -> bool:
        with suppress(OSError):
            if time.time() - path.stat().st_mtime < patience_s:
                time.sleep(POLL_SECONDS)
                return True
        return False

    while path.is_file() and not path.stat().st_size and may_grow():
        pass
    with opened(path) as (file, _):
        while (chunk := file.read1(READ_BYTES)) or may_grow():
            yield chunk


def mono_blocks(decoded: Iterable[Decoded], rate_hz: int) -> Iterator[Floats]:
    resampler, downmix = Resampler(rate_hz), Downmix()
    try:
        for _, frames in decoded:
            for frame in frames:
                yield from map(downmix, resampler.feed(frame))
    except AudioError:
        yield from map(downmix, resampler.flush())
        raise
    yield from map(downmix, resampler.flush())


def _decode(container: InputContainer) -> Iterator[Decoded]:
    stream = sound_track(container)
    for packet in packets(container, stream, Report()):
        with suppress(av.FFmpegError):
            if frames := stream.decode(packet):
                yield hash(bytes(packet or b"")), frames


def decode_bytes(chunks: Iterable[bytes], patience_s: float) -> Iterator[Decoded]:
    """Raises `AudioError` if they bring no audio: from the start, for `patience_s`, or at last."""
    feed = _Feed(chunks)
    heard_at, lost_bytes = None, 0
    while feed.start_over():
        skipped = READ_BYTES  # if this attempt fails, the next starts further on
        with suppress(AudioError), open_container(feed, "none", _OPTIONS) as container:
            if container.format.name in _SOUND_ONLY:
                feed.limit = _SOUND_BYTES + len(feed.unheard)
            for decoded in _decode(container):
                feed.unheard.clear()
                yield decoded
                heard_at, lost_bytes, skipped = time.monotonic(), 0, 0
        feed.give_again(skipped)
        lost_bytes += skipped
        if lost_bytes > _SOUND_BYTES and time.monotonic() - (heard_at or -inf) > patience_s:
            break
    if feed.failure:
        raise feed.failure
    if heard_at is None or lost_bytes > _SOUND_BYTES:
        raise AudioError("what arrives is no longer audio" if heard_at else NOT_AUDIO)


class _Feed:
    """Bytes as a file that cannot seek. It ends wherever a new demuxer must take over."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._ahead = _cut_at_ogg_links(chunks), bytearray()
        self.unheard = bytearray()  # given since the last frame
        self._given, self.limit = 0, _ANY_BYTES
        self.failure: BaseException | None = None

    def start_over(self) -> bool:
        """Begin the next file, if any bytes are left."""
        self._given, self.limit = 0, _ANY_BYTES
        self.unheard.clear()
        return self._fill()

    def give_again(self, skipped: int) -> None:
        if not self._ahead.startswith(OGG_FIRST_PAGE):
            self._ahead[:0] = self.unheard[skipped:]

    def read(self, size: int) -> bytes:
        if len(self.unheard) > self.limit or not self._fill():
            return b""
        if self._given > _OGG_FIRST_PAGES_BYTES and self._ahead.startswith(OGG_FIRST_PAGE):
            return b""
        data = bytes(self._ahead[: min(size, READ_BYTES)])
        del self._ahead[: len(data)]
        self._given += len(data)
        self.unheard += data
        return data

    def _fill(self) -> bool:
        try:
            self._ahead += b"" if self._ahead else next(self._chunks, b"")
        except BaseException as error:  # it cannot pass through FFmpeg, so it reads as the end
            self.failure = error
        return bool(self._ahead)


def _cut_at_ogg_links(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes, in chunks that are not empty and hold a first page only at their start."""
    held = b""
    for chunk in chunks:
        *whole, last = _OGG_LINK.split(held + chunk)
        marks = (OGG_FIRST_PAGE[:length] for length in range(len(OGG_FIRST_PAGE)))
        held = max(filter(last.endswith, marks))
        yield from filter(None, [*whole, last.removesuffix(held)])
    if held:
        yield held
