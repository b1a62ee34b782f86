"""What a file says of itself, as plain records. Nothing here needs NumPy or a decoder."""

import os
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class FileFacts:
    """How the decoded sound track is stored."""

    codec: str  # FFmpeg's name: "mp3", "flac", "aac", "pcm_s16le"
    lossless: bool
    bit_rate: int  # bits a second, without pictures; 0 if unknown
    channels: int
    rate_hz: int
    damaged: bool = False


@dataclass(frozen=True)
class VideoTiming:
    """How an editor counts a video's time."""

    fps: Fraction  # 30000/1001 for "29.97"
    timecode: str | None  # of the first frame: "10:00:00:00", or "00:59:58;00" if drop-frame

    @property
    def drop_frame(self) -> bool:
        return ";" in (self.timecode or "")


@dataclass(frozen=True)
class SoundTrack:
    """One of a file's sound tracks. It serves wherever a path does."""

    path: str | os.PathLike[str]
    stream: int | None  # counted from 0 among all streams, as by ffprobe; None is the default one

    def __fspath__(self) -> str:
        return os.fspath(self.path)
