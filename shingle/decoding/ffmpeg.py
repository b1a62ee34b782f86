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
from shingle.decoding.container import Input, facts_of, sound_track, start_s, stated_length_s
from shingle.decoding.headers import TAG_START
from shingle.decoding.holes import leap_s, with_holes
from shingle.decoding.report import Report
from shingle.decoding.resampling import CHUNK_SAMPLES, Chain, Resampler, to_chunk
from shingle.errors import AudioError

# The quick way takes one frame from each packet, and other codecs may put several there.
_QUICK_CODECS = ("aac", "ac3", "alac", "eac3", "flac", "mp2", "mp3", "opus", "pcm_", "vorbis")
_SLACK_S = 0.25  # a smaller loss may be only an encoder's padding, or the join of two files
_SLACK_BYTES = 1000  # some encoders leave a stray packet that holds no audio
_MAX_READ_ERRORS = 100  # in a row; a demuxer may fail at the same place for ever


def read(source: Input, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of frames × channels."""
    with source.open() as container:
        stream = sound_track(container, source.stream)
        report.add_tags(container.metadata)
        report.add_tags(stream.metadata)
        report.facts = report.facts or facts_of(container, stream)
        arguments = source.amovie_arguments(stream)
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
            if leap_s(frame, origin_s + before / rate_hz):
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
    with source.open() as container:
        stream = sound_track(container, source.stream)
        frames = decoded_frames(container, stream, report)
        timed = with_holes(frames, start_s(container), stated_length_s(container, stream))
        resampler = Resampler(rate_hz)
        try:
            for number, (hole_s, frame) in enumerate(timed):
                if hole_s:
                    yield from resampler.flush()
                    yield from _silence(round(hole_s * rate_hz), frame)
                    if number and hole_s > _SLACK_S:  # the sound of a video may start late
                        report.filled_s += hole_s
                yield from resampler.feed(frame)
            yield from resampler.flush()
        except av.FFmpegError as error:
            raise AudioError("the audio is in a format that cannot be converted") from error


def decoded_frames(
    container: InputContainer, stream: av.AudioStream, report: Report
) -> Iterator[av.AudioFrame]:
    stream.codec_context.thread_count = 1
    lost_bytes = 0
    for packet in _packets(container, stream, report):
        try:
            yield from (frame for frame in stream.decode(packet) if frame.samples and frame.rate)
        except av.FFmpegError:
            # The tags between joined MP3s arrive as packets.
            if packet is not None and not TAG_START.match(bytes(packet)):
                lost_bytes += packet.size
    report.damaged |= lost_bytes > _SLACK_BYTES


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
        except IndexError:  # PyAV, at the end of a file in which a stream began midway
            break
        except av.FFmpegError:
            errors += 1
            report.damaged = True
    yield None


def _silence(count: int, like: av.AudioFrame) -> Iterator[Floats]:
    for start in range(0, count, CHUNK_SAMPLES):
        shape = min(CHUNK_SAMPLES, count - start), like.layout.nb_channels
        yield np.zeros(shape, dtype=np.float32)
