"""Decoding with FFmpeg: quickly while all is well, packet by packet once it is not.

The quick way keeps the packet loop in C, and takes a third less time, but cannot skip a bad packet,
fill a hole or follow a change of format. At the first of those, the careful way starts over and
drops what the quick way has already given.
"""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, pairwise

import av
import numpy as np
from av.container import InputContainer

from shingle.arrays import Floats
from shingle.decoding.container import (
    facts_of,
    format_of,
    open_container,
    packets,
    restrictions,
    sound_track,
    start_s,
    stated_length_s,
)
from shingle.decoding.facts import Report, SoundTrack
from shingle.decoding.headers import TAG_START, Span
from shingle.decoding.resampling import CHUNK_SAMPLES, Chain, Resampler, to_chunk
from shingle.decoding.tags import container_tags

# The quick way takes one frame from each packet, and other codecs may put several there.
_QUICK_CODECS = ("aac", "ac3", "alac", "eac3", "flac", "mp2", "mp3", "opus", "pcm_", "vorbis")
_PROTOCOLS = "subfile,file"
_SLACK_S = 0.25  # a smaller loss may be only an encoder's padding, or the join of two files
_SLACK_BYTES = 1000  # some encoders leave a stray packet that holds no audio
_JITTER_S = 0.08  # the timestamps of intact files stray by up to a packet
_MAX_HOLE_S = 3600.0  # a longer leap is a broken or restarted clock


@dataclass
class Input:
    """A span of a file, and how to demux it."""

    path: str | os.PathLike[str]
    span: Span
    options: dict[str, str] = field(default_factory=dict)
    format_name: str | None = None  # None leaves FFmpeg to find it

    @contextmanager
    def open(self) -> Iterator[tuple[InputContainer, av.AudioStream]]:
        number = self.path.stream if isinstance(self.path, SoundTrack) else None
        with open_container(self._url, _PROTOCOLS, self._options, self.format_name) as container:
            yield container, sound_track(container, number)

    def amovie_arguments(self, format_name: str, stream: int) -> bytes:
        """Arguments for the filter that decodes a stream without a return to Python.

        PyAV takes options only as UTF-8, which not every path is, but arguments as bytes too.
        Within quotes, FFmpeg's parser gives a meaning only to the next quote.
        """
        options = restrictions(_PROTOCOLS) | self._options
        values = {
            "filename": self._url.replace("'", r"'\''"),
            "format_name": format_name,
            "format_opts": ":".join(map("=".join, options.items())),
            "stream_index": stream,
            "dec_threads": 1,
        }
        return os.fsencode(":".join(f"{name}='{value}'" for name, value in values.items()))

    @property
    def _url(self) -> str:
        # Naming the protocols keeps a colon in the path from being read as one.
        return f"subfile:file:{os.fspath(self.path)}"

    @property
    def _options(self) -> dict[str, str]:
        return {"start": str(self.span.start), "end": str(self.span.end), **self.options}


def read(source: Input, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of frames × channels."""
    with source.open() as (container, stream):
        if report.facts is None:
            report.tags += container_tags(container, stream)
            report.facts = facts_of(container, stream)
        arguments = source.amovie_arguments(format_of(container), stream.index)
        suits_quick_way = stream.codec_context.name.startswith(_QUICK_CODECS)
        origin_s, stated_s = start_s(container), stated_length_s(container, stream)

    count, is_whole = 0, False
    if suits_quick_way:
        count, is_whole = yield from _read_quickly(arguments, origin_s, rate_hz)
    # The quick way takes a read error for the end of the file.
    if not is_whole or count / rate_hz < stated_s - _SLACK_S:
        given, count = count, 0
        for chunk in _read_carefully(source, rate_hz, report):
            new = chunk[max(0, given - count) :]
            count += len(chunk)
            if new.size:
                yield new
    if (missing_s := stated_s - count / rate_hz) > _SLACK_S:
        report.missing_s += missing_s


def _read_quickly(
    arguments: bytes, origin_s: float, rate_hz: int
) -> Generator[Floats, None, tuple[int, bool]]:
    """Yield chunks until trouble. Return the count of samples, and whether there was none."""
    count = 0
    held = None  # a hole inside a chunk shows only in a later timestamp
    try:
        for frame in Chain("amovie", arguments, rate_hz).pull():
            before = count + (held.samples if held else 0)
            if _leap_s(frame, origin_s + before / rate_hz):
                return count, False
            if held is not None:
                yield to_chunk(held)
            held, count = frame, before
    except av.FFmpegError:
        return count, False
    if held is None:
        return count, False
    yield to_chunk(held)
    return count + held.samples, True


def _read_carefully(source: Input, rate_hz: int, report: Report) -> Iterator[Floats]:
    with source.open() as (container, stream):
        stated_s, resampler = stated_length_s(container, stream), Resampler(rate_hz)
        timed = with_holes(_frames(container, stream, report), start_s(container), stated_s)
        for number, (hole_s, frame) in enumerate(timed):
            if hole_s:
                yield from resampler.flush()
                for left in range(round(hole_s * rate_hz), 0, -CHUNK_SAMPLES):
                    yield np.zeros((min(left, CHUNK_SAMPLES), frame.layout.nb_channels), np.float32)
                if number and hole_s > _SLACK_S:  # the sound of a video may start late
                    report.filled_s += hole_s
            yield from resampler.feed(frame)
        yield from resampler.flush()


def _frames(
    container: InputContainer, stream: av.AudioStream, report: Report
) -> Iterator[av.AudioFrame]:
    lost_bytes, is_flac = 0, format_of(container) == "flac"
    for packet in packets(container, stream, report):
        try:
            for frame in _decode(stream, packet):
                # FLAC counts samples, at a rate that FFmpeg may have taken from junk at the start.
                if is_flac and stream.time_base and frame.rate * stream.time_base != 1:
                    frame.pts = None
                if frame.samples and frame.rate:
                    yield frame
        except av.FFmpegError:
            # The tags between joined MP3s arrive as packets.
            if packet is not None and not TAG_START.match(bytes(packet)):
                lost_bytes += packet.size
    report.damaged |= lost_bytes > _SLACK_BYTES


def _decode(
    stream: av.AudioStream, packet: "av.Packet[av.AudioStream] | None"
) -> list[av.AudioFrame]:
    try:
        return stream.decode(packet)
    except av.InvalidDataError:
        if stream.codec_context.name != "flac":
            raise
        # A FLAC frame stands alone, but a decoder refuses a bit depth other than its first.
        return av.CodecContext.create("flac", "r").decode(packet)


def with_holes(
    frames: Iterable[av.AudioFrame], origin_s: float, stated_s: float
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield each frame after the seconds that its timestamp shows are missing before it.

    Timestamps can be damaged too. A leap counts only if the next frame follows on from it, and
    is a hole only if it fits in the stated length (0 if there is none).
    """
    expected_s = origin_s
    elapsed_s = 0.0  # since the first frame
    for frame, following in pairwise(chain(frames, [None])):
        assert frame is not None
        length_s = frame.samples / frame.rate
        hole_s = 0.0
        leap = _leap_s(frame, expected_s)
        if leap and following and not _leap_s(following, expected_s + leap + length_s):
            expected_s += leap
            room_s = stated_s - elapsed_s if stated_s and elapsed_s else _MAX_HOLE_S
            if 0 < leap <= min(room_s, _MAX_HOLE_S):
                hole_s = leap
        expected_s += length_s
        elapsed_s += length_s + (hole_s if elapsed_s else 0.0)
        yield hole_s, frame


def _leap_s(frame: av.AudioFrame, expected_s: float) -> float:
    """How much later than expected the frame is stamped, or 0 if it is about on time."""
    time_s = frame.time
    return 0.0 if time_s is None or abs(time_s - expected_s) <= _JITTER_S else time_s - expected_s
