"""Bounds on an input. They lie beyond real recordings, and cap what a crafted one can cost."""

from shingle.errors import AudioError

MAX_HOURS = 48  # twice a day-long broadcast log
MAX_SECONDS = MAX_HOURS * 3600
MAX_CHANNELS = 64  # seventh-order ambisonics, and the most that FFmpeg's resampler takes
MAX_SOUND_TRACKS = 64  # as many as MADI carries
MIN_RATE_HZ = 4_000
MAX_RATE_HZ = 768_000


class LimitError(AudioError):
    """The input is past a limit, so no other decoder need try it."""


def check_format(rate_hz: int, channels: int) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise LimitError(
            f"a sample rate of {rate_hz:,} Hz is outside the limits of "
            f"{MIN_RATE_HZ:,} to {MAX_RATE_HZ:,} Hz"
        )
    if channels > MAX_CHANNELS:
        raise LimitError(f"{channels:,} channels are more than the limit of {MAX_CHANNELS}")


def check_duration(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise LimitError(f"longer than the limit of {MAX_HOURS} hours")
