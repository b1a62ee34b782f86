import numpy as np
import pytest

from shingle.alignment.covers.sections import Section, align
from shingle.verdict.cover_model import predictors, strength
from tests.covers.music import SETTINGS, chords
from tools.fit_covers import fit


def test_the_fit_standardises_fresh_unrelated_pairs():
    tracks = [chords(seed, 60 + 4 * seed) for seed in range(50)]
    calibration = fit(tracks[::2], [str(n) for n in range(25)], SETTINGS, pairs=1000)
    fresh = [Section.prepare(track, SETTINGS) for track in tracks[1::2]]
    pairs = [(a, b) for n, a in enumerate(fresh) for b in fresh[:n]]
    deviations = [
        calibration.deviations(strength(align(a, b, SETTINGS)), predictors(a, b)) for a, b in pairs
    ]
    assert np.mean(deviations) == pytest.approx(0, abs=0.3)
    assert np.std(deviations) == pytest.approx(1, abs=0.3)
