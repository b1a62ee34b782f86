"""Opening a file with FFmpeg in a way that cannot lead it to any other file or URL."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import RawIOBase
from pathlib import Path
from typing import Any

import av
from av.codec.codec import UnknownCodecError
from av.container import InputContainer
from av.stream import Disposition

from shingle.decoding.facts import FileFacts
from shingle.decoding.headers import Span
from shingle.decoding.limits import MAX_SECONDS, check_duration, check_format
from shingle.errors import AudioError

NOT_AUDIO = "not an audio file"

# Only formats that hold their own audio: no concat, hls, dash or other lists of references.
_FORMATS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dsf,dts,dtshd,dv,eac3,flac,flv,g722,gsm,iff,ircam,loas,"
    "matroska,mlp,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nistsphere,nut,ogg,oma,rm,shn,sox,tak,truehd,"
    "tta,voc,w64,wav,wv,xwma"
)
# For other formats FFmpeg guesses the length from the bit rate, at times many-fold wrong.
_STATE_LENGTH = {"ape", "caf", "flac", "mov", "ogg", "tak", "tta", "wv"}
# PyAV 18 raises on tags that are not UTF-8 unless told; 19 drops both the fault and the argument.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if av.__version__.startswith("18.") else {}
)


@dataclass(frozen=True)
class Input:
    """A span of a file, and how to demux it."""

    path: Path
    span: Span
    demuxer_options: dict[str, str]
    format_name: str | None  # None leaves FFmpeg to find it
    stream: int | None = None

    @property
    def url(self) -> str:
        # Naming the protocols keeps a colon in the path from being read as one.
        return f"subfile:file:{self.path}"

    @property
    def options(self) -> dict[str, str]:
        return {
            **_restrictions(protocols="subfile,file"),
            "start": str(self.span.start),
            "end": str(self.span.end),
            **self.demuxer_options,
        }

    def open(self) -> InputContainer:
        try:
            container: InputContainer = av.open(
                self.url, "r", self.format_name, container_options=self.options, **_LENIENT_TAGS
            )
        except av.FFmpegError as error:
            raise AudioError(NOT_AUDIO) from error
        return container

    def amovie_arguments(self, stream: av.AudioStream) -> bytes:
        """Arguments for the filter that decodes `stream` without a return to Python.

        PyAV takes options only as UTF-8, which not every path is, but arguments as bytes too.
        """
        options = ":".join(f"{name}={value}" for name, value in self.options.items())
        values = {
            "filename": self.url,
            "format_name": _format_name(stream),
            "format_opts": options,
            "stream_index": str(stream.index),
            "dec_threads": "1",
        }
        return b":".join(name.encode() + b"=" + _quote(value) for name, value in values.items())


def open_stream(feed: RawIOBase) -> InputContainer:
    """Open bytes that are still arriving, after reading as few of them as will do."""
    # A recorder cannot know the length that it writes into a WAV header.
    options = {"probesize": "16384", "analyzeduration": "500000", "ignore_length": "1"}
    container: InputContainer = av.open(
        feed, "r", container_options=_restrictions(protocols="none") | options, **_LENIENT_TAGS
    )
    return container


def sound_track(container: InputContainer, number: int | None = None) -> av.AudioStream:
    """Choose the stream to decode, and refuse it if it is past a limit."""
    if not container.streams.audio:
        raise AudioError("no sound track")
    usable = [stream for stream in container.streams.audio if is_usable(stream)]
    if not usable:
        raise AudioError(NOT_AUDIO if container.streams.audio[0].codec_context else "unknown codec")
    if not (usable := [stream for stream in usable if number in (None, stream.index)]):
        raise AudioError(f"stream {number} is not a sound track")
    stream = max(usable, key=lambda stream: bool(stream.disposition & Disposition.default))
    check_format(stream.codec_context.sample_rate, stream.codec_context.channels)
    if (container.duration or 0) / av.time_base > MAX_SECONDS:
        check_duration(_time_past_limit(container, stream))
    return stream


def facts_of(container: InputContainer, stream: av.AudioStream) -> FileFacts:
    decoder = stream.codec_context
    codec = decoder.codec
    # WavPack has a lossy mode, which few use. DTS has a lossless one, which few use.
    is_lossless = codec.lossless and codec.canonical_name != "dts"
    bit_rate = decoder.bit_rate or (container.bit_rate if len(container.streams) == 1 else 0)
    return FileFacts(
        codec.canonical_name, is_lossless, bit_rate, decoder.channels, decoder.sample_rate
    )


def start_s(container: InputContainer) -> float:
    """The timestamp that a player shows as zero."""
    return (container.start_time or 0) / av.time_base


def stated_length_s(container: InputContainer, stream: av.AudioStream) -> float:
    """The length that the header promises, or 0 if it promises none."""
    name = _format_name(stream)
    is_stated = (
        name in _STATE_LENGTH
        or (name == "aiff" and stream.codec_context.name.startswith("pcm_"))
        # An MP3 starts late only if it has the encoder's header, which also counts its frames.
        or (name == "mp3" and stream.start_time)
    )
    if is_stated and stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if name == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    return 0.0


def _restrictions(*, protocols: str) -> dict[str, str]:
    return {
        "format_whitelist": _FORMATS,
        "codec_whitelist": _audio_decoders(),
        "protocol_whitelist": protocols,
    }


@cache
def _audio_decoders() -> str:
    """Unless held to these, FFmpeg decodes cover art or some video each time it opens a file."""
    names = []
    for name in sorted(av.codecs_available):
        with suppress(UnknownCodecError):  # an encoder
            if av.Codec(name, "r").type == "audio":
                names.append(name)
    return ",".join(names)


def is_usable(stream: av.AudioStream) -> bool:
    decoder = stream.codec_context
    return bool(decoder and decoder.sample_rate and decoder.channels and decoder.format)


def _format_name(stream: av.AudioStream) -> str:
    return stream.container.format.name.partition(",")[0]


def _time_past_limit(container: InputContainer, stream: av.AudioStream) -> float:
    """The time of the audio found just past the limit. The header alone may lie."""
    origin_s = start_s(container)
    try:
        container.seek(int((origin_s + MAX_SECONDS + 60) * av.time_base))
        packet = next(container.demux(stream))
    except av.FFmpegError:
        return 0.0
    return 0.0 if packet.pts is None else float(packet.pts * packet.time_base) - origin_s


def _quote(value: str) -> bytes:
    """Within quotes, FFmpeg's parser gives a meaning only to the next quote."""
    return b"'" + os.fsencode(value).replace(b"'", rb"'\''") + b"'"
