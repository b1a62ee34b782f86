from dataclasses import astuple
from typing import get_args

import numpy as np
import pytest

from shingle.retrieval.shortlist import Candidate
from shingle.search.covers import CoverSearch
from shingle.settings import Rerank
from shingle.shingler.pcp import Profiles
from tests.covers.music import RATE, SETTINGS, chords, cover, original, profiles_of, replayed

SEEDS = (1, 3, 5, 16)
TRACKS = [chords(seed) for seed in range(40)]


def search_of(tracks):
    return CoverSearch(tracks.__getitem__, lambda: tracks[: SETTINGS.references], SETTINGS)


def find(query, tracks, search=None, **options):
    options = {"catalogue_tracks": len(tracks)} | options
    return (search or search_of(tracks)).find(query, map(Candidate, range(len(tracks))), **options)


@pytest.mark.parametrize(
    ("track", "tempo", "semitones"), [(0, 0.7, 3), (1, 1.4, -5), (2, 1, 0.4), (3, 0.88, -1.5)]
)
def test_another_band_is_found_in_any_key_and_tempo(track, tempo, semitones):
    (match,) = find(cover(SEEDS[track], tempo, semitones), [original(seed) for seed in SEEDS])
    assert (match.track, match.is_cover) == (track, True)
    assert match.semitones == pytest.approx(semitones, abs=0.2)
    longest = max(match.passages, key=lambda passage: passage.query_end - passage.query_start)
    assert longest.tempo == pytest.approx(tempo, rel=0.06)


def test_thirty_seconds_are_enough():
    (match,) = find(cover(16, 0.88, -1.5).cut(30, 80), [original(seed) for seed in SEEDS])
    assert match.track == 3


@pytest.mark.parametrize("seed", SEEDS)
def test_other_pieces_are_not_covers(seed):
    assert find(original(seed), [original(other) for other in SEEDS if other != seed]) == []


def test_passages_follow_another_structure():
    track = chords(0, 300)
    query = replayed(track.cut(200, 300), chords(99, 50), track.cut(20, 120), semitones=2)
    (match,) = find(query, [track])
    assert match.semitones == 2
    expected = [(0, 60, 120, 180), (90, 150, 12, 72)]
    assert np.allclose([astuple(passage) for passage in match.passages], expected, atol=5)


@pytest.mark.parametrize("position", [None, 5050])
def test_a_place_in_a_long_track_is_true(position):
    track = chords(0, 9000)
    query = replayed(track.cut(5000, 5100))
    (match,) = search_of([track]).find(query, [Candidate(0, position)], catalogue_tracks=1)
    assert match.passages[0].track_start == pytest.approx(3000, abs=3)


@pytest.mark.parametrize("method", get_args(Rerank))
@pytest.mark.parametrize("size", [1, 2, 10, 17, 40])
def test_verdicts_hold_at_any_size_and_with_any_method(size, method):
    tracks, query = TRACKS[:size], replayed(TRACKS[0], semitones=7, tempo=1.2)
    search = search_of(tracks)
    first, *rest = find(query, tracks, search, method=method, nearest=5)
    assert (first.track, first.is_cover, first.semitones) == (0, True, -5)
    assert len(rest) == min(size, 5) - 1
    assert not any(match.is_cover or match.passages for match in rest)
    reranked = [match.reranked_distance for match in (first, *rest)]
    assert reranked == sorted(reranked)
    assert find(chords(99), tracks, search, method=method) == []


def test_a_catalogue_of_one_piece_does_not_hide_its_covers():
    versions = [replayed(TRACKS[0], seed=seed) for seed in range(20)]
    assert len(find(TRACKS[0], versions)) == 20


def test_results_depend_neither_on_earlier_queries_nor_on_nearest():
    search, query = search_of(TRACKS), replayed(TRACKS[35])
    find(chords(99), TRACKS, search, nearest=40)
    assert find(query, TRACKS, search, nearest=9)[:1] == find(query, TRACKS)


def test_the_chance_grows_with_the_catalogue_until_the_verdict_falls():
    query = replayed(TRACKS[0].cut(0, 40))
    small, large, vast = (
        find(query, TRACKS[:1], catalogue_tracks=size, nearest=1)[0] for size in (1, 1000, 10**30)
    )
    assert small.chance < large.chance < vast.chance
    assert (small.is_cover, vast.is_cover) == (True, False)


def test_a_query_without_a_likely_cover_loads_no_reference():
    search = CoverSearch(TRACKS.__getitem__, pytest.fail, SETTINGS)
    assert find(chords(99), TRACKS, search) == []


def sweep(hz):
    return np.sin(2 * np.pi * np.cumsum(hz) / RATE)


TIME = np.arange(90 * RATE) / RATE
SOUNDS = {
    "silence": lambda rng: 0 * TIME,
    "noise": lambda rng: rng.standard_normal(len(TIME)),
    "tone": lambda rng: sweep(1000 + 0 * TIME),
    "hum": lambda rng: sum(np.sin(2 * np.pi * 50 * k * TIME + rng.random()) / k for k in (1, 2, 3)),
    "beating": lambda rng: sum(sweep(hz + 0 * TIME) for hz in (110, 110.3, 165, 165.2, 220)),
    "two tones": lambda rng: sweep(np.where(TIME % 3 < 1.5, 440, 587)),
    "siren": lambda rng: sweep(600 + 200 * np.sin(TIME + rng.random())),
    "beeps": lambda rng: sweep(880 + 0 * TIME) * (TIME % 2 < 0.5),
    "sweep": lambda rng: sweep(50 * 100 ** (TIME / 90)),
    "repeated sweep": lambda rng: sweep(100 * 30 ** (TIME % 10 / 10)),
}


@pytest.mark.parametrize("name", SOUNDS)
def test_a_signal_is_no_cover_even_of_its_like(name):
    rng = np.random.default_rng(0)
    hiss = 0.01 * (name != "silence") * rng.standard_normal((2, len(TIME)))
    query, track = (profiles_of(SOUNDS[name](rng) + noise) for noise in hiss)
    assert find(query, [track, *map(original, SEEDS)]) == []


@pytest.mark.parametrize("frames", [0, 1, 7, 20, 100])
def test_scraps_give_nothing(frames):
    classes = np.random.default_rng(0).random((frames, 3, 36), np.float32)
    scrap = Profiles.from_pitch_classes(classes, SETTINGS)
    assert find(scrap, TRACKS[:1], nearest=5) == find(TRACKS[0], [scrap], nearest=5) == []
