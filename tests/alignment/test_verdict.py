"""The rules that keep other performances and coincidences from being called copies."""

import numpy as np
import pytest

from shingle.alignment.copies import scrutiny
from shingle.alignment.copies.stretches import Scrutiny, Stretch
from shingle.settings import Settings
from shingle.shingler.spectrum import spectra
from shingle.verdict.copies import Exposure, Judge, timeline
from tools.fixtures import compose, perform

RATE = 11025
SIGNS = np.random.default_rng(0).integers(1, 2**63, (2, 3000, 2), dtype=np.uint64)
MINUTE = Exposure(60, 45_000, 250, 1e-3)


def stretch(start, frames, track_start, *, likeness=0.27, tempo=1.1, rigidity=1.0, trust=1.0):
    free = likeness * frames * 2 / 3
    looked = Scrutiny(trust, rigid_gain=rigidity * free, free_gain=free)
    cosines, weights = np.full(frames, likeness, np.float32), np.ones(frames, np.float32)
    return Stretch(start, cosines, weights, track_start, tempo, 0, looked)


def kind(*stretches, rival=None, exposure=MINUTE):
    found = {0: list(stretches)} | ({1: [rival]} if rival else {})
    return Judge(found, SIGNS.__getitem__, exposure).finding(0, shingles=0).kind


@pytest.mark.parametrize(("rigidity", "expected"), [(0.99, "copy"), (0.95, "cover")])
def test_a_long_stretch_of_held_notes_must_keep_very_strict_time(rigidity, expected):
    assert kind(stretch(0, 400, 100, rigidity=rigidity, trust=0.85)) == expected


def test_pieces_that_each_pass_are_a_performance_if_their_tempos_differ():
    first = stretch(0, 100, 100, rigidity=0.89)
    assert kind(first) == "copy"
    assert kind(first, stretch(200, 100, 900, tempo=1.2, rigidity=0.89)) == "cover"


def test_pieces_that_keep_slipping_off_one_line_are_a_performance_unless_they_are_cuts():
    def pieces(rigidity):
        return [stretch(160 * n, 140, 100 + 184 * n, rigidity=rigidity) for n in range(3)]

    assert kind(*pieces(0.9)) == "cover"
    assert kind(*pieces(1)) == "copy"


def test_a_faint_match_is_dropped_where_the_query_performs_another_piece():
    faint = stretch(100, 70, 500, likeness=0.17)
    assert kind(faint) == "copy"
    assert kind(faint, rival=stretch(0, 400, 0, rigidity=0.7)) == "unrelated"


def test_only_a_clear_match_counts_beyond_the_tempo_range():
    assert kind(stretch(0, 40, 100, tempo=1.5)) == "unrelated"
    assert kind(stretch(0, 200, 100, tempo=1.5)) == "copy"


def test_the_threshold_grows_with_the_query_and_the_catalogue():
    faint = stretch(100, 70, 500, likeness=0.17)
    assert kind(faint, exposure=Exposure(36_000, 45_000, 250, 1e-3)) == "unrelated"
    assert kind(faint, exposure=Exposure(60, 45_000_000, 250_000, 1e-3)) == "unrelated"


@pytest.mark.parametrize(("start", "pieces"), [(700, 2), (30_000, 1)])
def test_a_faint_repeat_counts_only_near_what_proves_it(start, pieces):
    found = [stretch(0, 200, 100), stretch(start, 50, 150, likeness=0.1)]
    assert len(timeline(found, Exposure(10_800, 45_000, 250, 1e-3))) == pieces


def test_a_ringing_chord_is_told_from_music():
    time = np.arange(5 * RATE) / RATE
    partials = np.outer([131, 165, 196, 262], np.arange(1, 9)).ravel()
    chord = np.sin(2 * np.pi * np.outer(time, partials)).mean(axis=1) * np.exp(-time / 2)
    samples = np.r_[perform(compose(2, seconds=25), RATE)[: 20 * RATE], chord].astype(np.float32)
    bands = np.concatenate([block.bands for block in spectra([samples], Settings())])
    assert scrutiny.is_one_chord(bands, stretch(200, 45, 0))
    assert not scrutiny.is_one_chord(bands, stretch(100, 45, 0))
