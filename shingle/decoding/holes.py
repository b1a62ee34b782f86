"""Finding where audio is missing, by comparing timestamps with the amount decoded so far."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import av

_JITTER_S = 0.08  # the timestamps of intact files stray by up to a packet
_MAX_HOLE_S = 3600.0  # a longer leap is a broken or restarted clock


def leap_s(frame: av.AudioFrame, expected_s: float) -> float:
    """How much later than expected the frame is stamped, or 0 if it is about on time."""
    time_s = frame.time
    return 0.0 if time_s is None or abs(time_s - expected_s) <= _JITTER_S else time_s - expected_s


def with_holes(
    frames: Iterable[av.AudioFrame], origin_s: float, stated_s: float
) -> Iterator[tuple[float, av.AudioFrame]]:
    """Yield each frame after the seconds that are missing before it.

    Timestamps can be damaged too. A leap counts only if the next frame follows on from it, and
    is a hole only if it fits in the stated length (0 if there is none).
    """
    expected_s = origin_s
    elapsed_s = 0.0  # since the first frame
    for frame, following in pairwise(chain(frames, [None])):
        assert frame is not None
        length_s = frame.samples / frame.rate
        hole_s = 0.0
        leap = leap_s(frame, expected_s)
        if leap and following and not leap_s(following, expected_s + leap + length_s):
            expected_s += leap
            room_s = stated_s - elapsed_s if stated_s and elapsed_s else _MAX_HOLE_S
            if 0 < leap <= min(room_s, _MAX_HOLE_S):
                hole_s = leap
        expected_s += length_s
        elapsed_s += length_s + (hole_s if elapsed_s else 0.0)
        yield hole_s, frame
