"""Opening audio with FFmpeg in a way that cannot lead it anywhere else, and asking about it."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

import av
from av.codec.codec import UnknownCodecError
from av.container import InputContainer
from av.stream import Disposition

from shingle.decoding.facts import FileFacts, Report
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
_MAX_READ_ERRORS = 100  # in a row; a demuxer may fail at the same place for ever
# PyAV raises on tags that are not UTF-8 unless told; 19 drops both the fault and the argument.
_LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "surrogateescape"} if int(av.__version__.split(".")[0]) < 19 else {}
)
# Options are given before the format is known.
warnings.filterwarnings("ignore", "The demuxer did not use", module=__name__)


def restrictions(protocols: str) -> dict[str, str]:
    return {
        "format_whitelist": _FORMATS,
        "codec_whitelist": _audio_decoders(),
        "protocol_whitelist": protocols,
    }


def open_container(
    source: Any, protocols: str, options: dict[str, str], format_name: str | None = None
) -> InputContainer:
    """Open a URL of FFmpeg's, or anything that has `read`."""
    options = restrictions(protocols) | options
    try:
        container: InputContainer = av.open(
            source, "r", format_name, container_options=options, **_LENIENT_TAGS
        )
    except av.FFmpegError as error:
        raise AudioError(NOT_AUDIO) from error
    return container


def usable_tracks(container: InputContainer) -> list[av.AudioStream]:
    decoders = ((stream, stream.codec_context) for stream in container.streams.audio)
    return [s for s, d in decoders if d and d.sample_rate and d.channels and d.format]


def sound_track(container: InputContainer, number: int | None = None) -> av.AudioStream:
    """Choose the stream to decode, and refuse it if it is past a limit."""
    if not container.streams.audio:
        raise AudioError("no sound track")
    if not (usable := [s for s in usable_tracks(container) if number in (None, s.index)]):
        raise AudioError(NOT_AUDIO if container.streams.audio[0].codec_context else "unknown codec")
    stream = max(usable, key=lambda stream: bool(stream.disposition & Disposition.default))
    check_format(stream.codec_context.sample_rate, stream.codec_context.channels)
    if (container.duration or 0) / av.time_base > MAX_SECONDS:
        check_duration(_time_past_limit(container, stream))
    return stream


def packets(
    container: InputContainer, stream: av.AudioStream, report: Report
) -> "Iterator[av.Packet[av.AudioStream] | None]":
    """Yield the readable packets, then None to drain the decoder."""
    stream.codec_context.thread_count = 1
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


def facts_of(container: InputContainer, stream: av.AudioStream) -> FileFacts:
    """This reads past the cover art, which comes as the first packets."""
    decoder, name = stream.codec_context, stream.codec_context.codec.canonical_name
    bit_rate, pictures = decoder.bit_rate, sum(map(is_cover_art, container.streams))
    if not bit_rate and container.duration and len(container.streams) == pictures + 1:
        picture_bits = 8 * sum(packet.size for packet in islice(container.demux(), pictures))
        bit_rate = max(0, container.bit_rate - picture_bits * av.time_base // container.duration)
    # WavPack has a lossy mode, and DTS a lossless one, which few use.
    is_lossless = decoder.codec.lossless and name != "dts"
    return FileFacts(name, is_lossless, bit_rate or 0, decoder.channels, decoder.sample_rate)


def is_cover_art(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def format_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def start_s(container: InputContainer) -> float:
    """The timestamp that a player shows as zero."""
    return (container.start_time or 0) / av.time_base


def stated_length_s(container: InputContainer, stream: av.AudioStream) -> float:
    """The length that the header promises, or 0 if it promises none."""
    name, decoder = format_of(container), stream.codec_context
    is_stated = (
        name in _STATE_LENGTH
        or (name == "aiff" and decoder.name.startswith("pcm_"))
        # An MP3 starts late only if it has the encoder's header, which also counts its frames.
        or (name == "mp3" and stream.start_time)
    )
    if is_stated and stream.duration and stream.time_base:
        # Ogg counts the samples that Opus skips at the start, which are up to 1.4 s.
        is_opus = (name, decoder.name) == ("ogg", "opus")
        skipped = int.from_bytes((decoder.extradata or b"")[10:12], "little") if is_opus else 0
        return float((stream.duration - skipped) * stream.time_base)
    if name == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    return 0.0


@cache
def _audio_decoders() -> str:
    """Unless held to these, FFmpeg decodes cover art or some video each time it opens a file."""
    names = []
    for name in sorted(av.codecs_available):
        with suppress(UnknownCodecError):  # an encoder
            if av.Codec(name, "r").type == "audio":
                names.append(name)
    return ",".join(names)


def _time_past_limit(container: InputContainer, stream: av.AudioStream) -> float:
    """The time of the audio found just past the limit. The header alone may lie."""
    origin_s = start_s(container)
    try:
        container.seek(int((origin_s + MAX_SECONDS + 60) * av.time_base))
        packet = next(container.demux(stream))
    except av.FFmpegError:
        return 0.0
    return 0.0 if packet.pts is None else float(packet.pts * packet.time_base) - origin_s
