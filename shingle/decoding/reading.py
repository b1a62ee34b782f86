"""Choosing how a file is read: in which spans, with which options, by which decoder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import BinaryIO, NamedTuple

import av
from av.container import InputContainer

from shingle.arrays import Floats
from shingle.decoding import ffmpeg, headers
from shingle.decoding.container import is_cover_art, usable_tracks
from shingle.decoding.facts import FileFacts, Report, SoundTrack, VideoTiming
from shingle.decoding.files import opened
from shingle.decoding.limits import MAX_SOUND_TRACKS, LimitError
from shingle.decoding.resampling import CHUNK_SAMPLES, resample_arrays
from shingle.decoding.tags import read_tags
from shingle.errors import AudioError

AnyPath = str | os.PathLike[str]

_ASF_MAGIC = b"\x30\x26\xb2\x75"
_WAV_MAGIC = (b"RIFF", b"RF64", b"BW64", b"riff")
# libsndfile gets only these, because its MPEG and ALAC decoders print complaints of their own.
_SNDFILE_MAGIC = (b"OggS", b"fLaC", b"RIFF", b"RIFX", b"RF64", b"FORM")


def read_file(path: AnyPath, rate_hz: int, report: Report) -> Iterator[Floats]:
    """Yield chunks of frames × channels."""
    with opened(path) as (file, status):
        plan = _plan(path, file, status.st_size, report)
        refusal, has_audio = None, False
        for span in plan.spans:
            try:
                for chunk in ffmpeg.read(replace(plan.whole, span=span), rate_hz, report):
                    has_audio = True
                    yield chunk
            except LimitError:
                raise
            except AudioError as error:
                refusal = error
        report.damaged |= has_audio and refusal is not None
        if plan.suits_sndfile and not has_audio:
            for chunk in _read_by_sndfile(path, rate_hz, report):
                has_audio = True
                yield chunk
        if not has_audio:
            raise refusal or AudioError("no readable audio")
        report.tags = list(read_tags(file, report.tags).items())


@contextmanager
def open_sound_track(path: AnyPath) -> Iterator[tuple[InputContainer, av.AudioStream]]:
    """For those who seek. Raises `AudioError` for a file that only a `Recording` reads right."""
    with opened(path) as (file, status):
        plan = _plan(path, file, status.st_size, Report())
    if not plan.spans:
        raise AudioError("FFmpeg would misread it")
    with plan.whole.open() as track:
        yield track


def sound_tracks(path: AnyPath) -> list[SoundTrack]:
    """Those that can be decoded. A lone one has no number, nor has that of an unreadable file."""
    numbers: list[int] = []
    with suppress(AudioError), open_sound_track(path) as (container, _):
        numbers = [stream.index for stream in usable_tracks(container)]
    if len(numbers) > MAX_SOUND_TRACKS:
        raise LimitError(f"more sound tracks than the limit of {MAX_SOUND_TRACKS}")
    return [SoundTrack(path, n) for n in numbers] if numbers[1:] else [SoundTrack(path, None)]


def video_timing(path: AnyPath) -> VideoTiming | None:
    """None unless the file is a readable video with sound."""
    with suppress(AudioError), open_sound_track(path) as (container, _):
        # MXF keeps the timecode with the file, and MOV with a stream.
        tags = [container.metadata, *(stream.metadata for stream in container.streams)]
        codes = (code for part in tags for name, code in part.items() if name.lower() == "timecode")
        for video in container.streams.video:
            if (fps := video.guessed_rate or video.average_rate) and not is_cover_art(video):
                return VideoTiming(fps, next(codes, None))
    return None


class _Plan(NamedTuple):
    whole: ffmpeg.Input
    spans: Iterable[headers.Span]  # for FFmpeg
    suits_sndfile: bool


def _plan(path: AnyPath, file: BinaryIO, size: int, report: Report) -> _Plan:
    """Work round FFmpeg's gaps for each kind of file, and report what its header shows is lost."""
    magic, whole = file.read(4), ffmpeg.Input(path, headers.Span(0, size))
    if magic in _WAV_MAGIC:
        # FFmpeg otherwise spends 30 ms at each opening to see whether the PCM is really DTS.
        whole.options["max_probe_packets"] = "2"
    if magic in (b"RIFF", b"RIFX"):
        header = headers.read_wav_header(file, size, big_endian=magic == b"RIFX")
        report.missing_s += header.missing_s
        if header.understates:
            whole.format_name, whole.options["ignore_length"] = "wav", "1"
        is_misread = header.is_misread or magic == b"RIFX"  # FFmpeg takes it for little-endian
        return _Plan(whole, [] if is_misread else [whole.span], not header.is_mp3)
    if magic == b"OggS":
        return _Plan(whole, headers.ogg_links(file, size, report), True)
    if magic == _ASF_MAGIC:
        report.damaged |= headers.asf_is_cut(file, size)
    elif frame := headers.first_mpeg_frame(file):
        if frame[2] < 0x10:  # of a free bit rate, which FFmpeg cannot read
            return _Plan(whole, [whole.span], True)
        # FFmpeg would take an APE tag for damaged audio.
        audio_end, report.tags = headers.ape_tag(file, size)
        whole.span = headers.Span(0, audio_end)
        if magic.startswith(b"ID3"):
            # FFmpeg's own search tries every format on ever more of the cover art, for up to 20 ms.
            whole.format_name = "mp3"
    return _Plan(whole, [whole.span], magic in _SNDFILE_MAGIC)


def _read_by_sndfile(path: AnyPath, rate_hz: int, report: Report) -> Iterator[Floats]:
    """libsndfile reads some files that FFmpeg refuses."""
    import soundfile

    def arrays(sound: soundfile.SoundFile) -> Iterator[Floats]:
        # SoundFile.blocks trusts the header's length, and makes up samples to reach it.
        try:
            while len(array := sound.read(CHUNK_SAMPLES, dtype="float32", always_2d=True)):
                yield array
        except soundfile.SoundFileError:
            report.damaged = True

    # Not by name, because libsndfile would take a hint from the extension.
    with (
        suppress(soundfile.SoundFileError),
        opened(path) as (file, status),
        soundfile.SoundFile(file) as sound,
    ):
        codec = (sound.format if sound.format in ("FLAC", "MP3") else sound.subtype).lower()
        is_lossless = codec.startswith(("flac", "pcm", "float", "double"))
        bit_rate = 8 * status.st_size * sound.samplerate // max(sound.frames, 1)
        report.facts = FileFacts(codec, is_lossless, bit_rate, sound.channels, sound.samplerate)
        report.tags += sound.copy_metadata().items()
        yield from resample_arrays(arrays(sound), sound.samplerate, rate_hz)
