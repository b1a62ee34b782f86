"""What a file says of itself, as plain records. Nothing here needs NumPy or a decoder."""

import os
from dataclasses import dataclass, field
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


@dataclass
class Report:
    """What a reader learns about a file besides its samples."""

    tags: list[tuple[str, str]] = field(default_factory=list)
    facts: FileFacts | None = None
    filled_s: float = 0.0  # silence that stands in for holes
    missing_s: float = 0.0  # promised by a header, but neither found nor placed
    damaged: bool = False  # something was lost, of unknown length

    def warnings(self, total_s: float) -> list[str]:
        read_s, lost_s = total_s - self.filled_s, self.filled_s + self.missing_s
        of_all = f" of {read_s + lost_s:.1f} s" if lost_s else ""
        warning = f"damaged or cut short: {read_s:.1f} s{of_all} were readable"
        return [warning] if lost_s or self.damaged else []
