import numpy as np
import pytest

from tests.covers.catalogues import covers, indexed, snapshot_of, stored
from tests.covers.music import piece, played

PIECE = piece(0, 180)
TRACK = stored(played(PIECE))


def track_seconds(finding, query_seconds):
    """Where the segments put these moments of the query; NaN where there is none."""
    places = np.full(len(query_seconds), np.nan)
    for part in finding.segments:
        within = (query_seconds >= part.query_start) & (query_seconds <= part.query_end)
        places[within] = part.track_start + part.tempo * (query_seconds[within] - part.query_start)
    return places


def test_segments_follow_rubato():
    tempo = 1 + 0.15 * np.sin(np.arange(1500) / 50)
    finding = covers(played(PIECE, tempo=tempo, take=1), snapshot_of([TRACK]))[0]
    errors = np.abs(track_seconds(finding, np.arange(1500) / 10) - np.cumsum(tempo) / 10)
    assert np.mean(errors <= 0.5) > 0.95


def test_a_steady_cover_is_one_segment():
    (segment,) = covers(played(PIECE, tempo=1.05, take=1), snapshot_of([TRACK]))[0].segments
    assert segment.tempo == pytest.approx(1.05, abs=0.005)


def test_segments_follow_another_structure_and_leave_other_music_out():
    query = played(PIECE[1200:], piece(99, 30), PIECE[120:720], semitones=2, take=1)
    places = track_seconds(covers(query, snapshot_of([TRACK]))[0], np.arange(150.0))
    assert places[3:57] == pytest.approx(np.arange(123, 177), abs=0.4)
    assert np.isnan(places[63:87]).all()
    assert places[93:147] == pytest.approx(np.arange(15, 69), abs=0.4)


def test_other_music_in_the_place_of_a_verse_is_left_out():
    query = played(PIECE[:600], piece(99, 25), PIECE[850:], take=1)
    is_claimed = ~np.isnan(track_seconds(covers(query, snapshot_of([TRACK]))[0], np.arange(180.0)))
    assert is_claimed[3:57].all()
    assert not is_claimed[63:82].any()


def test_a_cue_in_a_long_programme_is_reported_where_it_plays_and_nowhere_else():
    query = played(piece(98, 500), PIECE[300:650], piece(99, 400), take=1)
    segments = covers(query, snapshot_of([TRACK]))[0].segments
    assert (segments[0].query_start, segments[-1].query_end) == pytest.approx((500, 535), abs=8)


def test_a_medley_names_each_of_its_songs():
    songs = [piece(seed, 120) for seed in range(8)]
    parts = [song[300:700] + seed % 5 for seed, song in enumerate(songs)]
    found = covers(played(*parts, take=1), snapshot_of([stored(played(song)) for song in songs]))
    starts = {track: finding.segments[0].query_start for track, finding in found.items()}
    assert starts == pytest.approx({track: 40 * track for track in range(8)}, abs=3)


@pytest.mark.parametrize("search", ["exact", "lsh"])
def test_a_place_in_a_long_track_is_true(search, tmp_path):
    long = piece(1, 1500)
    tracks = [stored(played(long))]
    with indexed(tracks, tmp_path) as index:
        query = played(long[10_000:10_600], take=1)
        finding = covers(query, snapshot_of(tracks, index), search=search)[0]
    assert track_seconds(finding, np.array([30.0])) == pytest.approx(1030, abs=0.3)
