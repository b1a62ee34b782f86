import json
from itertools import combinations
from pathlib import Path

import av
import numpy as np
import pytest
from scipy.signal import correlate

from tools.fixtures import compose, other_band, perform, resample, rms
from tools.fixtures.recordings import BED_SEED, CATALOGUE, INTERLUDE_SEED, RATE, STRANGER_SEED

FIXTURES = Path(__file__).parents[2] / "fixtures"
TRUTH = json.loads((FIXTURES / "truth.json").read_text())


def decode(name):
    with av.open(str(FIXTURES / name)) as container:
        resampler = av.AudioResampler("flt", "mono", RATE)
        frames = [out for frame in container.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def test_a_take_is_repeatable_and_another_take_is_other_audio():
    first, again, other = (perform(compose(40, 6), 8000, take=take) for take in (0, 0, 1))
    assert np.array_equal(first, again)
    assert abs(np.corrcoef(first, other)[0, 1]) < 0.3


def test_a_performance_has_the_length_asked_for_whatever_the_rubato():
    piece = compose(41, 6)
    signal = perform(piece, 8000, band=other_band(piece.band), tempo=0.8, rubato=0.1)
    assert len(signal) / 8000 == pytest.approx(piece.seconds / 0.8, abs=0.001)


def test_the_pieces_share_no_tune():
    def phrases(seed):
        pitches = [note.pitch for note in compose(seed, 60).notes if note.part == "melody"]
        return set(map(tuple, np.lib.stride_tricks.sliding_window_view(np.diff(pitches), 8)))

    seeds = [*(track.seed for track in CATALOGUE), STRANGER_SEED, BED_SEED, INTERLUDE_SEED]
    assert not any(a & b for a, b in combinations(map(phrases, seeds), 2))


@pytest.mark.parametrize("name", ["altered-copy", "remix", "splice"])
def test_the_truth_points_at_the_shared_audio(name):
    (suspect,) = (s for s in TRUTH["suspects"] if Path(s["query"]).stem == name)
    query = decode(suspect["query"])
    assert suspect["matches"]
    for match in suspect["matches"]:
        track = decode(match["track"])
        for s in match["segments"]:
            heard = query[round(s["query_start"] * RATE) : round(s["query_end"] * RATE)]
            restored = resample(heard, 1 / s["tempo"])
            likeness = correlate(track, restored, "valid") / len(restored)
            assert likeness.argmax() / RATE == pytest.approx(s["track_start"], abs=0.01)
            assert likeness.max() > 0.5 * rms(restored) * rms(track)
