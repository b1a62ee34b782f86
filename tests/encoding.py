"""Writing test audio in any container and codec, with no system FFmpeg."""

import os
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

# The container and the codec that each extension stands for, unless the caller names others.
DEFAULTS = {
    ".aac": ("adts", "aac"),
    ".ac3": ("ac3", "ac3"),
    ".aiff": ("aiff", "pcm_s16be"),
    ".avi": ("avi", "libmp3lame"),
    ".caf": ("caf", "pcm_s16le"),
    ".flac": ("flac", "flac"),
    ".m4a": ("ipod", "aac"),
    ".mka": ("matroska", "flac"),
    ".mkv": ("matroska", "flac"),
    ".mp2": ("mp2", "mp2"),
    ".mp3": ("mp3", "libmp3lame"),
    ".mp4": ("mp4", "aac"),
    ".ogg": ("ogg", "libvorbis" if "libvorbis" in av.codecs_available else "vorbis"),
    ".opus": ("ogg", "libopus"),
    ".ts": ("mpegts", "mp2"),
    ".w64": ("w64", "pcm_s16le"),
    ".wav": ("wav", "pcm_s16le"),
    ".webm": ("webm", "libopus"),
    ".wma": ("asf", "wmav2"),
    ".wv": ("wv", "wavpack"),
}
_PICTURES_PER_S = 5


def write_audio(
    path,
    samples,
    rate_hz,
    *,
    container=None,
    codec=None,
    bit_rate=None,
    tags=None,
    options=None,
    video=False,
    cover=False,
    start_s=0.0,
):
    """Encode floats (1-D, or frames × channels) to `path`, and return it.

    The audio is resampled if the codec lacks `rate_hz`. `options` go to the muxer. `video` adds
    a picture track, `cover` adds cover art, and `start_s` delays the sound against the picture.
    """
    path = Path(path)
    if container is None or codec is None:
        default_container, default_codec = DEFAULTS[path.suffix.lower()]
        container, codec = container or default_container, codec or default_codec
    frames = np.asarray(samples, dtype=np.float32).reshape(len(samples), -1)
    layout = _layout(frames.shape[1])
    rates = av.Codec(codec, "w").audio_rates or [rate_hz]
    coded_hz = min((rate for rate in rates if rate >= rate_hz), default=max(rates))

    with av.open(f"file:{os.fspath(path)}", "w", container, container_options=options) as output:
        output.metadata.update(tags or {})
        stream = output.add_stream(
            codec, rate=coded_hz, layout=layout, options={"strict": "experimental"}
        )
        stream.codec_context.bit_rate = bit_rate or 64_000 * frames.shape[1]
        packets = []
        if video:
            packets += _encode_video(output, start_s + len(frames) / rate_hz)
        if cover:
            packets += _encode_cover(output)
        frame = av.AudioFrame.from_ndarray(frames.reshape(1, -1).copy(), "flt", layout)
        frame.rate = rate_hz
        frame.time_base = Fraction(1, rate_hz)
        frame.pts = round(start_s * rate_hz)
        packets += [*stream.encode(frame), *stream.encode(None)]
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def write_silent_video(path, seconds=1.0):
    """Write a video that has no sound track, and return its path."""
    with av.open(f"file:{os.fspath(path)}", "w") as output:
        output.mux(_encode_video(output, seconds))
    return Path(path)


def _layout(channels):
    named = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
    return named.get(channels, f"{channels} channels")


def _encode_video(output, seconds):
    stream = output.add_stream("mpeg4", rate=_PICTURES_PER_S, width=32, height=32)
    packets = []
    for number in range(round(seconds * _PICTURES_PER_S)):
        picture = _picture()
        picture.pts = number
        packets += stream.encode(picture)
    return packets + stream.encode(None)


def _encode_cover(output):
    stream = output.add_stream("mjpeg", width=32, height=32, pix_fmt="yuvj420p")
    stream.disposition = av.stream.Disposition.attached_pic.value
    return stream.encode(_picture()) + stream.encode(None)


def _picture():
    return av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), dtype=np.uint8), "rgb24")
