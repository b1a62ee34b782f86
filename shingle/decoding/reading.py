"""Choosing how a file is read: in which spans, with which options, by which decoder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from av import AudioStream
from av.container import InputContainer
from av.stream import Disposition

from shingle.arrays import Floats
from shingle.decoding import ffmpeg
from shingle.decoding.container import Input, is_usable, sound_track
from shingle.decoding.facts import SoundTrack, VideoTiming
from shingle.decoding.files import opened
from shingle.decoding.headers import (
    Span,
    asf_is_cut,
    mp3_follows_id3,
    ogg_is_cut,
    ogg_links,
    read_wav_header,
)
from shingle.decoding.limits import LimitError
from shingle.decoding.report import Report
from shingle.errors import AudioError

_ASF_MAGIC = b"\x30\x26\xb2\x75"
_WAV_MAGIC = (b"RIFF", b"RF64", b"BW64", b"riff")
# libsndfile gets only these, because its MPEG and ALAC decoders print complaints of their own.
_SNDFILE_MAGIC = (b"OggS", b"fLaC", b"RIFF", b"RIFX", b"RF64", b"FORM")


def read_file(path: str | os.PathLike[str], rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of frames × channels."""
    with opened(path) as (file, status):
        yield from _follow(_plan(file, status.st_size, report), path, rate_hz, report)


def sound_tracks(path: str | os.PathLike[str]) -> list[SoundTrack]:
    """Those that can be decoded. A lone one has no number, nor has that of an unreadable file."""
    numbers: list[int] = []
    with suppress(AudioError), _whole(path).open() as container:
        numbers = [stream.index for stream in container.streams.audio if is_usable(stream)]
    return [SoundTrack(path, n) for n in numbers] if numbers[1:] else [SoundTrack(path, None)]


def video_timing(path: str | os.PathLike[str]) -> VideoTiming | None:
    """None unless the file is a readable video."""
    with suppress(AudioError), _whole(path).open() as container:
        # MXF keeps the timecode with the file, and MOV with a stream.
        tags = [container.metadata, *(stream.metadata for stream in container.streams)]
        codes = (code for part in tags for name, code in part.items() if name.lower() == "timecode")
        for video in container.streams.video:
            fps = video.guessed_rate or video.average_rate
            if fps and not video.disposition & Disposition.attached_pic:
                return VideoTiming(fps, next(codes, None))
    return None


@contextmanager
def open_sound_track(path: str | os.PathLike[str]) -> Iterator[tuple[InputContainer, AudioStream]]:
    """For those who seek. Raises `AudioError` for a file that only a `Recording` reads right."""
    source = _whole(path)
    with source.open() as container:
        yield container, sound_track(container, source.stream)


def _whole(path: str | os.PathLike[str]) -> Input:
    with opened(path) as (file, status):
        plan = _plan(file, status.st_size, Report())
    if plan.spans == []:
        raise AudioError("FFmpeg would misread it")
    return _input(plan, path, Span(0, status.st_size))


def _input(plan: "_Plan", path: str | os.PathLike[str], span: Span) -> Input:
    stream = path.stream if isinstance(path, SoundTrack) else None
    return Input(Path(path), span, plan.options, plan.format_name, stream)


@dataclass
class _Plan:
    suits_sndfile: bool
    spans: Iterable[Span]  # for FFmpeg
    options: dict[str, str] = field(default_factory=dict)
    format_name: str | None = None


def _plan(file: BinaryIO, size: int, report: Report) -> _Plan:
    """Work round FFmpeg's gaps for each kind of file, and report what its header shows is lost."""
    magic = file.read(4)
    plan = _Plan(suits_sndfile=magic in _SNDFILE_MAGIC, spans=[Span(0, size)])
    if magic in _WAV_MAGIC:
        # FFmpeg otherwise spends 30 ms at each opening to see whether the PCM is really DTS.
        plan.options["max_probe_packets"] = "2"
    if magic in (b"RIFF", b"RIFX"):
        header = read_wav_header(file, size, big_endian=magic == b"RIFX")
        report.missing_s += header.missing_s
        plan.suits_sndfile = not header.is_mp3
        if header.understates:
            plan.format_name = "wav"
            plan.options["ignore_length"] = "1"
        if header.is_misread or magic == b"RIFX":  # FFmpeg takes RIFX samples for little-endian
            plan.spans = []
    elif magic == b"OggS":
        plan.spans = _checked_links(file, size, report)
    elif magic == _ASF_MAGIC:
        report.damaged |= asf_is_cut(file, size)
    elif magic.startswith(b"ID3") and mp3_follows_id3(file):
        # FFmpeg's own search tries every format on ever more of the cover art, for up to 20 ms.
        plan.format_name = "mp3"
    return plan


def _checked_links(file: BinaryIO, size: int, report: Report) -> Iterator[Span]:
    for link in ogg_links(file, size):
        report.damaged |= ogg_is_cut(file, link)
        yield link


def _follow(
    plan: _Plan, path: str | os.PathLike[str], rate_hz: int, report: Report
) -> Iterator[Floats]:
    refusal = None
    has_audio = False
    for span in plan.spans:
        source = _input(plan, path, span)
        try:
            for chunk in ffmpeg.read(source, rate_hz, report):
                has_audio = True
                yield chunk
        except LimitError:
            raise
        except AudioError as error:
            refusal = error
    if has_audio:
        report.damaged |= refusal is not None
    elif plan.suits_sndfile:
        from shingle.decoding import sndfile

        for chunk in sndfile.read(Path(path), rate_hz, report):
            has_audio = True
            yield chunk
    if not has_audio:
        raise refusal or AudioError("no readable audio")
