"""Decoding with libsndfile, which reads some files that FFmpeg refuses."""

from collections.abc import Iterator
from pathlib import Path

import soundfile

from shingle.arrays import Floats
from shingle.decoding.facts import FileFacts
from shingle.decoding.limits import check_format
from shingle.decoding.report import Report
from shingle.decoding.resampling import CHUNK_SAMPLES, resample_arrays


def read(path: Path, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of frames × channels, or none if libsndfile refuses the file too."""
    # By descriptor, because libsndfile would take a hint from the name's extension.
    with path.open("rb", buffering=0) as file:
        try:
            sound = soundfile.SoundFile(file.fileno(), closefd=False)
        except soundfile.SoundFileError:
            return
        with sound:
            check_format(sound.samplerate, sound.channels)
            report.add_tags(sound.copy_metadata())
            codec = sound.subtype.lower()
            is_lossless = codec.startswith(("pcm", "float", "double")) or sound.format == "FLAC"
            report.facts = FileFacts(codec, is_lossless, 0, sound.channels, sound.samplerate)
            yield from resample_arrays(_arrays(sound, report), sound.samplerate, rate_hz)


def _arrays(sound: soundfile.SoundFile, report: Report) -> Iterator[Floats]:
    # SoundFile.blocks trusts the header's length, and makes up samples to reach it.
    try:
        while len(array := sound.read(CHUNK_SAMPLES, dtype="float32", always_2d=True)):
            yield array
    except soundfile.SoundFileError:
        report.damaged = True
