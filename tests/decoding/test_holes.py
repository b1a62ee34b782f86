"""Which leaps in timestamps are taken for missing audio."""

from fractions import Fraction

import av
import pytest

from shingle.decoding.ffmpeg import with_holes


def one_second_at(time_s):
    frame = av.AudioFrame("u8", "mono", 100)
    frame.rate, frame.time_base, frame.pts = 100, Fraction(1), time_s
    return frame


@pytest.mark.parametrize(
    ("times_s", "stated_s", "holes_s"),
    [
        pytest.param([0, 1, 5, 6], 7, [0, 0, 3, 0], id="hole"),
        pytest.param([0, 1, 5, 6], 0, [0, 0, 3, 0], id="hole in a file of unknown length"),
        pytest.param([9, 10, 12, 13], 5, [9, 0, 1, 0], id="late start"),
        pytest.param([0, 50, 2, 3], 0, [0, 0, 0, 0], id="one stamp too late"),
        pytest.param([0, -50, 2, 3], 0, [0, 0, 0, 0], id="one stamp too early"),
        pytest.param([0, 100, 200, 300], 0, [0, 0, 0, 0], id="stamps in the wrong unit"),
        pytest.param([0, 1, 50, 51], 4, [0, 0, 0, 0], id="past the stated length"),
        pytest.param([0, 1, 9_000, 9_001], 0, [0, 0, 0, 0], id="another clock"),
        pytest.param([0, 1, 0, 1, 3, 4], 0, [0, 0, 0, 0, 1, 0], id="hole after a restart"),
        pytest.param([None, None], 0, [0, 0], id="no stamps"),
    ],
)
def test_holes(times_s, stated_s, holes_s):
    found = with_holes(map(one_second_at, times_s), 0.0, stated_s)
    assert [hole_s for hole_s, _ in found] == holes_s
