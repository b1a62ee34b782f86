"""Times as an editor reads them: SMPTE timecode, or hours, minutes, seconds and thousandths.

Both count *ticks*, which are frames or milliseconds. At 29.97 frames a second, timecode counts 30
to the second and so runs slow. Drop-frame timecode, written with a semicolon, keeps up with the
clock by skipping two numbers (four at 59.94) at each minute that is not a multiple of ten.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

_LABEL = re.compile(r"([01]?\d|2[0-3]):([0-5]\d):([0-5]\d)(?:([:;])(\d{2,3})|(\.\d{1,3}))?")
_WITHOUT_FRAMES = len("HH:MM:SS")
_NTSC = Fraction(1000, 1001)
_DAY_MINUTES = 24 * 60


@dataclass(frozen=True)
class Timecode:
    """The time that a file starts at, and its frame rate. Without a rate, times have a fraction."""

    start: str = "00:00:00"  # or "10:00:00.5", "10:00:00:12", "00:59:58;00"
    fps: str | None = None  # "25", "29.97", "30000/1001"

    def __post_init__(self) -> None:
        self._first_tick  # noqa: B018 (reading it checks both fields)

    @classmethod
    def of(
        cls, path: str | os.PathLike[str], start: str | None = None, fps: str | None = None
    ) -> "Timecode":
        """A video's own start and rate, but for those that are given."""
        own = cls._stored(path)
        if start is None and fps and own.fps and frame_rate(fps) != frame_rate(own.fps):
            start = own.start[:_WITHOUT_FRAMES]  # its frames were counted at another rate
        return cls(start or own.start, fps or own.fps)

    @classmethod
    def _stored(cls, path: str | os.PathLike[str]) -> "Timecode":
        from shingle.decoding import video_timing

        if video := video_timing(path):
            start = video.timecode or cls.start
            with suppress(ValueError):
                return cls(start, str(video.fps))
            with suppress(ValueError):  # a phone's rate, such as 29.83, that no timecode counts
                return cls(start[:_WITHOUT_FRAMES])
        return cls()

    @property
    def counting(self) -> str:
        """What follows the seconds, in words."""
        if self.fps is None:
            return "thousandths"
        return f"frames, at {float(self._rate):.5g} a second{', drop-frame' * bool(self._skipped)}"

    def snapped(self, seconds: float) -> Fraction:
        """On the nearest tick, so that the times of a sheet add up."""
        return round(Fraction(seconds) * self._rate) / self._rate

    def at(self, seconds: float | Fraction) -> str:
        """The time of a moment of the file. It starts again at midnight."""
        ticks = self._first_tick + round(seconds * self._rate)
        return self._label(ticks % self._ticks_before(_DAY_MINUTES))

    def length(self, seconds: float | Fraction) -> str:
        return self._label(round(seconds * self._rate))

    @cached_property
    def _rate(self) -> Fraction:
        return Fraction(1000) if self.fps is None else frame_rate(self.fps)

    @property
    def _base(self) -> int:
        return round(self._rate)

    @property
    def _skipped(self) -> int:
        return self._base // 15 if ";" in self.start and self.fps else 0

    @cached_property
    def _first_tick(self) -> int:
        hours, minutes, seconds, _, frames, fraction = start_parts(self.start)
        minute = 60 * int(hours) + int(minutes)
        frame = int(frames) if frames else round(Fraction(fraction or 0) * self._base)
        if self.fps is None and frames and frame:
            raise ValueError(f"the timecode {self.start} counts frames, so it needs a frame rate")
        if self._skipped and self._rate not in (30 * _NTSC, 60 * _NTSC):
            raise ValueError(f"only 29.97 and 59.94 have drop-frame timecode, not {self.fps}")
        skipped = self._skipped if minute % 10 else 0
        tick = int(seconds) * self._base + frame - skipped
        if tick < 0 or (frames and frame >= self._base):
            raise ValueError(f"there is no timecode {self.start} at {self.fps} frames a second")
        return self._ticks_before(minute) + tick

    def _ticks_before(self, minute: int) -> int:
        short_minutes = minute - (minute + 9) // 10
        return 60 * self._base * minute - self._skipped * short_minutes

    def _label(self, ticks: int) -> str:
        minute = ticks // (60 * self._base)
        while self._ticks_before(minute + 1) <= ticks:
            minute += 1
        number = ticks - self._ticks_before(minute) + (self._skipped if minute % 10 else 0)
        second, tick = divmod(number, self._base)
        tail = f"{';' if self._skipped else ':'}{tick:02}" if self.fps else f".{tick:03}"
        return f"{minute // 60:02}:{minute % 60:02}:{second:02}{tail}"


def start_parts(start: str) -> tuple[str, ...]:
    if not (parts := _LABEL.fullmatch(start)):
        raise ValueError(f"a timecode is HH:MM:SS, HH:MM:SS:FF or HH:MM:SS;FF, not {start!r}")
    return parts.groups("")


def frame_rate(fps: str) -> Fraction:
    """The exact rate that a figure such as 23.98 stands for."""
    if re.fullmatch(r"\d{1,6}(\.\d{1,9}|/[1-9]\d{0,5})?", fps):
        given = Fraction(fps)
        for rate in (Fraction(round(given)), round(given) * _NTSC):
            if 1 <= rate <= 120 and abs(given - rate) < 0.005:
                return rate
    raise ValueError(f"a frame rate is whole, up to 120, or like 23.976 and 29.97; not {fps!r}")
