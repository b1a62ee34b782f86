"""Choosing how a file is read: in which spans, with which options, by which decoder."""

import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from shingle.arrays import Floats
from shingle.decoding import ffmpeg
from shingle.decoding.container import Input
from shingle.decoding.headers import Span, ogg_is_cut, ogg_links, read_wav_header
from shingle.decoding.limits import LimitError
from shingle.decoding.report import Report
from shingle.errors import AudioError

# libsndfile gets only these, because its MPEG and ALAC decoders print complaints of their own.
_SNDFILE_MAGIC = (b"OggS", b"fLaC", b"RIFF", b"RF64", b"FORM")


def read_file(path: Path, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of channels × samples."""
    try:
        size = _size(path)
        with path.open("rb") as file:
            yield from _read_open_file(path, file, size, rate_hz, report)
    except FileNotFoundError as error:
        raise AudioError("no such file") from error
    except OSError as error:
        raise AudioError((error.strerror or "cannot be read").lower()) from error


def _size(path: Path) -> int:
    if "\0" in str(path):
        raise FileNotFoundError
    status = path.stat()
    # A pipe could block, and cannot be read twice. A folder is left for open to explain.
    if not stat.S_ISDIR(status.st_mode):
        if not stat.S_ISREG(status.st_mode):
            raise AudioError("not a regular file")
        if status.st_size == 0:
            raise AudioError("the file is empty")
    return status.st_size


def _read_open_file(
    path: Path, file: BinaryIO, size: int, rate_hz: int, report: Report
) -> Iterator[Floats]:
    magic = file.read(4)
    suits_sndfile = magic in _SNDFILE_MAGIC
    spans: Iterable[Span] = [Span(0, size)]
    options = {}
    if magic == b"OggS":
        spans = ogg_links(file, size)
    elif magic == b"RIFF":
        header = read_wav_header(file, size)
        report.missing_s += header.missing_s
        suits_sndfile = not header.is_mp3
        options = {"ignore_length": str(int(header.understates))}

    refusal = AudioError("no readable audio")
    has_audio = False
    for span in spans:
        try:
            for chunk in ffmpeg.read(Input(path, span, options), rate_hz, report):
                has_audio = True
                yield chunk
        except LimitError:
            raise
        except AudioError as error:
            refusal = error
            report.damaged = True
        if magic == b"OggS" and ogg_is_cut(file, span):
            report.damaged = True
    if not has_audio and suits_sndfile:
        from shingle.decoding import sndfile

        report.damaged = False
        for chunk in sndfile.read(path, rate_hz, report):
            has_audio = True
            yield chunk
    if not has_audio:
        raise refusal
