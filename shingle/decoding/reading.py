"""Choosing how a file is read: in which spans, with which options, by which decoder."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from shingle.arrays import Floats
from shingle.decoding import ffmpeg
from shingle.decoding.container import Input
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


def read_file(path: Path, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of frames × channels."""
    with opened(path) as (file, status):
        yield from _follow(_plan(file, status.st_size, report), path, rate_hz, report)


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


def _follow(plan: _Plan, path: Path, rate_hz: int, report: Report) -> Iterator[Floats]:
    refusal = None
    has_audio = False
    for span in plan.spans:
        source = Input(path, span, plan.options, plan.format_name)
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

        for chunk in sndfile.read(path, rate_hz, report):
            has_audio = True
            yield chunk
    if not has_audio:
        raise refusal or AudioError("no readable audio")
