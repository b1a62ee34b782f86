"""Short stretches of a file as mono samples, and as MP3, which every browser plays."""

from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import NamedTuple

import av
import numpy as np

from shingle.arrays import Floats
from shingle.decoding import Recording, SoundTrack
from shingle.decoding.container import start_s
from shingle.decoding.downmix import Downmix
from shingle.decoding.reading import open_sound_track
from shingle.decoding.resampling import Resampler
from shingle.errors import AudioError
from shingle.runtime.workers import heartbeat

RATE_HZ = 22_050
BITS_PER_SECOND = 56_000
LEAD_IN_SECONDS = 1  # a decoder needs some packets to settle after a seek
SLACK_SECONDS = 0.04  # about one packet
LOUDNESS_RMS = 0.1


class Interval(NamedTuple):
    start_seconds: float
    end_seconds: float

    @property
    def seconds(self) -> float:
        return self.end_seconds - self.start_seconds


def read(
    sound: SoundTrack, intervals: Sequence[Interval], *, seconds: float | None
) -> list[Floats]:
    """The samples of each interval, at the times that a search of the file reports.

    Seeking costs the same in a file of any length. But timestamps mislead in joined and damaged
    files, so they are trusted only if they add up to `seconds`, the length that was decoded.
    """
    try:
        with open_sound_track(sound) as (container, stream):
            stated_seconds = (container.duration or 0) / av.time_base
            if seconds and abs(stated_seconds - seconds) < SLACK_SECONDS:
                return [_seek(container, stream, interval) for interval in intervals]
    except (av.FFmpegError, AudioError):
        pass
    return _cut(Recording(sound, RATE_HZ).blocks(), intervals)


def to_mp3(samples: Floats) -> bytes:
    """At one loudness, so that a switch between two excerpts compares nothing but their sound."""
    level = max(np.std(samples) / LOUDNESS_RMS, np.abs(samples).max(), 1e-6)
    frame = av.AudioFrame.from_ndarray((samples / level).astype(np.float32)[None], "fltp", "mono")
    frame.rate = RATE_HZ
    encoded = BytesIO()
    with av.open(encoded, "w", "mp3") as container:
        stream = container.add_stream("mp3", RATE_HZ, {"compression_level": "7"}, layout="mono")
        stream.bit_rate = BITS_PER_SECOND
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return encoded.getvalue()


def _seek(
    container: av.container.InputContainer, stream: av.AudioStream, interval: Interval
) -> Floats:
    origin_seconds = start_s(container)
    target_seconds = max(interval.start_seconds - LEAD_IN_SECONDS, 0)
    container.seek(int((origin_seconds + target_seconds) * av.time_base))
    resampler, times = Resampler(RATE_HZ), list[float]()
    chunks: list[Floats] = []
    for frame in container.decode(stream):
        if frame.time is None:
            raise AudioError("no timestamps")
        times.append(frame.time - origin_seconds)
        chunks += resampler.feed(frame)
        if times[-1] > interval.end_seconds:
            break
    chunks += resampler.flush()
    if not chunks or times[0] > interval.start_seconds + SLACK_SECONDS:
        raise AudioError("the seek went too far")
    if len({chunk.shape[1] for chunk in chunks}) > 1:
        raise AudioError("the channels change")
    # Some containers cannot seek to their very first frame; silence keeps the rest in place.
    first_seconds = min(times[0], interval.start_seconds)
    gap = np.zeros(round((times[0] - first_seconds) * RATE_HZ), np.float32)
    shifted = Interval(*(seconds - first_seconds for seconds in interval))
    return _cut([gap, Downmix()(np.concatenate(chunks))], [shifted])[0]


def _cut(blocks: Iterable[Floats], intervals: Sequence[Interval]) -> list[Floats]:
    """One pass, which stops after the last interval."""
    bounds = np.rint(np.array(intervals) * RATE_HZ).astype(np.int64)
    pieces = [[np.zeros(0, np.float32)] for _ in intervals]
    for block in blocks:
        heartbeat()
        for own, (start, stop) in zip(pieces, np.maximum(bounds, 0), strict=True):
            own.append(block[start:stop].copy())
        bounds -= len(block)
        if bounds.max() <= 0:
            break
    return [np.concatenate(own) for own in pieces]
