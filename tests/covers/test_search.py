from typing import get_args

import numpy as np
import pytest

from shingle.settings import Rerank
from tests.covers.catalogues import covers, findings, indexed, snapshot_of, stored
from tests.covers.music import RATE, bands_of, cover, original, piece, played

SEEDS = (1, 3, 5, 16)
TRACKS = [stored(played(piece(seed))) for seed in range(40)]


@pytest.fixture(scope="module")
def originals():
    return [stored(original(seed)) for seed in SEEDS]


@pytest.mark.parametrize(
    ("track", "tempo", "semitones"), [(0, 0.7, 3), (1, 1.4, -5), (2, 1, 0.4), (3, 0.88, -1.5)]
)
def test_another_band_is_found_in_any_key_and_tempo(originals, track, tempo, semitones):
    found = covers(cover(SEEDS[track], tempo, semitones), snapshot_of(originals))
    assert list(found) == [track]
    segments = found[track].segments
    assert segments[0].pitch == pytest.approx(semitones, abs=0.2)
    assert np.median([segment.tempo for segment in segments]) == pytest.approx(tempo, rel=0.08)


def test_thirty_seconds_are_enough(originals):
    assert list(covers(cover(16, 0.88, -1.5)[180:480], snapshot_of(originals))) == [3]


@pytest.mark.parametrize("track", range(len(SEEDS)))
def test_other_pieces_are_not_covers(originals, track):
    assert list(covers(original(SEEDS[track]), snapshot_of(originals))) == [track]


def test_the_notes_tell_a_tune_from_its_chords():
    same, other = (
        findings(played(piece(0, tune=tune), take=1), snapshot_of(TRACKS[:1]))[0] for tune in (0, 9)
    )
    assert same.evidence["notes"] > 1.5 * other.evidence["notes"]
    assert same.score > other.score


@pytest.mark.parametrize("method", get_args(Rerank))
@pytest.mark.parametrize("size", [1, 2, 10, 17, 40])
def test_verdicts_hold_at_any_size_and_with_any_method(size, method):
    snapshot, query = snapshot_of(TRACKS[:size]), played(piece(0), semitones=7, tempo=1.2, take=1)
    (track, first), *rest = findings(query, snapshot, rerank=method, nearest=5).items()
    assert (track, first.kind) == (0, "cover")
    assert first.segments[0].pitch == pytest.approx(-5, abs=0.1)
    assert [(f.kind, f.segments) for _, f in rest] == [("unrelated", ())] * (min(size, 5) - 1)
    assert len({finding.score for _, finding in rest}) == len(rest)
    assert covers(played(piece(99)), snapshot, rerank=method) == {}


def test_reranking_takes_the_edge_off_a_style_that_all_tracks_share():
    def in_style(seed):
        return played(piece(seed, 30), piece(1000, 6), piece(seed + 100, 30), take=seed)

    snapshot = snapshot_of([stored(in_style(seed)) for seed in range(20)])
    plain, reranked = (
        max(f.score for f in findings(in_style(50), snapshot, rerank=method, nearest=3).values())
        for method in ("none", "ndist")
    )
    assert reranked < plain - 0.5


def test_a_catalogue_of_one_piece_does_not_hide_its_covers():
    versions = [stored(played(piece(0), take=take)) for take in range(1, 21)]
    assert len(covers(played(piece(0)), snapshot_of(versions))) == 20


def test_a_cover_is_found_beside_a_hundred_copies_of_the_query(tmp_path):
    query = played(piece(50, 45))
    tracks = [*TRACKS, stored(played(piece(50, 45), take=1, noise=1)), *[stored(query)] * 100]
    with indexed(tracks, tmp_path) as index:
        assert set(covers(query, snapshot_of(tracks, index), search="lsh")) == set(range(40, 141))


def test_a_cover_is_found_beside_300_tracks_with_the_querys_jingle(tmp_path):
    jingle = played(piece(1000, 8))
    *shared, query = (np.vstack([jingle, played(piece(seed, 30))]) for seed in range(100, 401))
    tracks = [stored(played(piece(400, 30), take=1, noise=1)), *map(stored, shared)]
    with indexed(tracks, tmp_path) as index:
        assert 0 in covers(query, snapshot_of(tracks, index), rerank="none")


def test_results_depend_neither_on_earlier_queries_nor_on_nearest():
    snapshot, query = snapshot_of(TRACKS), played(piece(35), take=1)
    findings(played(piece(99)), snapshot, nearest=40)
    assert findings(query, snapshot, nearest=9)[35] == findings(query, snapshot_of(TRACKS))[35]


def test_a_cover_is_a_chance_within_the_rate_and_the_chance_grows_with_the_catalogue():
    query, snapshot = played(piece(0)[:200], take=1, noise=1), snapshot_of(TRACKS[:1])
    small, large = (findings(query, snapshot, tracks=size)[0] for size in (100, 1000))
    assert large.false_alarm_chance == pytest.approx(10 * small.false_alarm_chance, rel=0.01)
    assert large.score == small.score
    for share, kind in (1.01, "cover"), (0.99, "unrelated"):
        rate = share * small.false_alarm_chance
        assert findings(query, snapshot, tracks=100, rate=rate)[0].kind == kind


def test_a_query_without_a_likely_cover_loads_no_reference():
    assert findings(original(1), snapshot_of(TRACKS, load_references=pytest.fail)) == {}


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
    query, track = (bands_of(SOUNDS[name](rng) + noise) for noise in hiss)
    assert covers(query, snapshot_of([stored(track)])) == {}


@pytest.mark.parametrize("frames", [1, 7, 20, 100])
def test_scraps_give_nothing(frames):
    whole = played(piece(0))
    assert findings(whole[:frames], snapshot_of(TRACKS[:1]), nearest=5) == {}
    assert findings(whole, snapshot_of([stored(whole[:frames])]), nearest=5) == {}
