"""Decoding with FFmpeg: quickly while all is well, packet by packet once it is not.

The quick way keeps the packet loop in C, but cannot skip a bad packet, fill a hole or follow a
change of format. At the first of those, the careful way starts over and drops what the quick
way has already given.
"""

from collections.abc import Generator, Iterator

import av
import numpy as np
from av.container import InputContainer

from shingle.arrays import Floats
from shingle.decoding.container import Input, sound_track, start_s, stated_length_s
from shingle.decoding.report import Report
from shingle.decoding.resampling import CHUNK_SAMPLES, Chain, Resampler, to_chunk
from shingle.errors import AudioError

_JITTER_S = 0.08  # timestamps of sound files stray by up to a packet
_MAX_HOLE_S = 3600.0  # a longer leap is a broken or restarted clock
_LENGTH_SLACK_S = 0.25  # stated lengths may count the encoder's padding
_MAX_READ_ERRORS = 100  # in a row; a demuxer may fail at the same place for ever


class _Clock:
    """Finds holes by comparing timestamps with the amount of audio so far."""

    def __init__(self, origin_s: float) -> None:
        self._expected_s = origin_s

    def hole_before(self, frame: av.AudioFrame) -> float:
        time_s = frame.time
        leap_s = 0.0 if time_s is None else time_s - self._expected_s
        if abs(leap_s) <= _JITTER_S:
            leap_s = 0.0
        self._expected_s += leap_s + frame.samples / frame.rate
        return leap_s if 0 < leap_s <= _MAX_HOLE_S else 0.0


def read(source: Input, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of channels × samples."""
    with source.open() as container:
        stream = sound_track(container)
        report.add_tags(container.metadata)
        report.add_tags(stream.metadata)
        arguments = source.amovie_arguments(stream)
        origin_s, stated_s = start_s(container), stated_length_s(container, stream)

    count, is_whole = yield from _read_quickly(arguments, origin_s, rate_hz)
    # The quick way takes a read error for the end of the file.
    if not is_whole or count / rate_hz < stated_s - _LENGTH_SLACK_S:
        given, count = count, 0
        for chunk in _read_carefully(source, rate_hz, report):
            new = chunk[:, max(0, given - count) :]
            count += chunk.shape[1]
            if new.size:
                yield new
    if (missing_s := stated_s - count / rate_hz) > _LENGTH_SLACK_S:
        report.missing_s += missing_s


def _read_quickly(
    arguments: bytes, origin_s: float, rate_hz: int
) -> Generator[Floats, None, tuple[int, bool]]:
    """Yield chunks until trouble. Return the count of samples, and whether there was none."""
    clock = _Clock(origin_s)
    count = 0
    held = None  # a hole inside a chunk shows only in the timestamp of the next
    try:
        for frame in Chain("amovie", arguments, rate_hz).pull():
            if hole_s := clock.hole_before(frame):
                if held is not None:
                    return count, False
                yield from _silence(round(hole_s * rate_hz), frame)
                count += round(hole_s * rate_hz)
            if held is not None:
                yield to_chunk(held)
                count += held.samples
            held = frame
    except av.FFmpegError:
        return count, False
    if held is None:
        return count, False
    yield to_chunk(held)
    return count + held.samples, True


def _read_carefully(source: Input, rate_hz: int, report: Report) -> Iterator[Floats]:
    with source.open() as container:
        clock = _Clock(start_s(container))
        resampler = Resampler(rate_hz)
        try:
            for number, frame in enumerate(_frames(container, report)):
                if hole_s := clock.hole_before(frame):
                    yield from resampler.flush()
                    yield from _silence(round(hole_s * rate_hz), frame)
                    if number:  # the sound of a video may start late
                        report.filled_s += hole_s
                yield from resampler.feed(frame)
            yield from resampler.flush()
        except av.FFmpegError as error:
            raise AudioError("the audio is in a format that cannot be converted") from error


def _frames(container: InputContainer, report: Report) -> Iterator[av.AudioFrame]:
    stream = sound_track(container)
    stream.codec_context.thread_count = 1
    failures = 0
    for packet in _packets(container, stream, report):
        try:
            yield from (frame for frame in stream.decode(packet) if frame.samples and frame.rate)
        except av.FFmpegError:
            failures += 1
    report.damaged |= failures > 4


def _packets(
    container: InputContainer, stream: av.AudioStream, report: Report
) -> "Iterator[av.Packet[av.AudioStream] | None]":
    """Yield the readable packets, then None to drain the decoder."""
    errors = 0
    while errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(stream):
                if packet.size:  # an empty one would end the decoding
                    errors = 0
                    yield packet
            break
        except av.FFmpegError:
            errors += 1
            report.damaged = True
    yield None


def _silence(count: int, like: av.AudioFrame) -> Iterator[Floats]:
    for start in range(0, count, CHUNK_SAMPLES):
        shape = like.layout.nb_channels, min(CHUNK_SAMPLES, count - start)
        yield np.zeros(shape, dtype=np.float32)
