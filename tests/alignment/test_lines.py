import numpy as np
import pytest

from shingle.alignment.copies.lines import Aligner, Line, sample
from shingle.units import BANDS

SIGNS = np.random.default_rng(0).integers(1, 2**63, (200, 2), dtype=np.uint64)


def test_a_place_just_short_of_a_frame_samples_that_frame():
    nearly, exactly = (sample(SIGNS, np.array([-100, last])) for last in (95 - 2e-14, 95))
    assert nearly == pytest.approx(exactly, abs=1e-6)


@pytest.mark.parametrize("place", [-1e-17, np.nextafter(1, 0)])
def test_a_line_just_short_of_a_frame_stays_inside_its_band(place):
    bands = np.random.default_rng(1).random((30, BANDS), np.float32)
    cosines, columns = Aligner(bands, bands).band(SIGNS, Line(0, place, 1, 0), range(30), 2)
    assert (columns + 2).max() < cosines.shape[1] - 1
