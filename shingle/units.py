"""Sizes that every stage shares. Frame i is centred on second i / FRAME_RATE_HZ of its file."""

FRAME_RATE_HZ = 10
PHASES = 4  # a query is framed this many times as densely as a track, in *ticks* of 25 ms
SHINGLE_FRAMES = 30
MIN_FRAMES = 20  # the shortest input that can be matched
LOWEST_HZ = 55.0
BANDS_PER_OCTAVE = 36
BANDS = 237  # up to 5.2 kHz


def semitones_to_ratio(semitones: float) -> float:
    return float(2 ** (semitones / 12))


def clock(seconds: float) -> str:
    """m:ss, or h:mm:ss from an hour up."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
