import numpy as np
import pytest

from shingle.background.model import shipped_thresholds
from shingle.retrieval.shortlist import Origins, rank_hits, shortlist, track_shingles
from shingle.settings import Settings
from shingle.shingler.pcp import Profiles
from shingle_index import postings
from shingle_index.hashing import Hasher
from shingle_index.search import Hits, Index
from shingle_index.store import Store
from tests.covers.music import SETTINGS, chords, cover, original, replayed

TRACKS = [original(1), chords(100, 5000), *map(chords, range(60))]
X_THRESH = shipped_thresholds(Settings()).pcp.x_thresh


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    hasher = Hasher.random(SETTINGS.shingle_dimensions, tables=SETTINGS.tables, seed=0)
    parts = [hasher.postings(*track_shingles(track, SETTINGS)) for track in TRACKS]
    for track, part in enumerate(parts):
        part["track"] = track
    store = Store(tmp_path_factory.mktemp("index"), postings.TABLES, create=True)
    with store.write() as transaction:
        postings.append(transaction, 0, parts)
    with store.read() as transaction:
        yield Index(transaction, hasher, postings.Directory.read(transaction, 0)).search


def listed(query, index, x_thresh=X_THRESH, *, hours=2, nearest=0):
    size = {"catalogue_seconds": 3600 * hours, "nearest": nearest}
    return shortlist(query, index, SETTINGS, x_thresh=x_thresh, **size)


@pytest.mark.parametrize(("semitones", "tempo"), [(0, 1), (5, 0.72), (10, 1.38)])
def test_the_source_leads_in_any_key_and_tempo(index, semitones, tempo):
    query = replayed(TRACKS[9], semitones=semitones, tempo=tempo)
    assert listed(query, index)[0].track == 9


def test_another_band_leads(index):
    assert listed(cover(1, 0.7, 3), index)[0].track == 0


def test_a_long_track_is_listed_once_with_the_place_of_its_hits(index):
    found = listed(replayed(TRACKS[1].cut(3100, 3200)), index)
    assert (found[0].track, found[0].position) == (1, 3000)
    assert len({candidate.track for candidate in found}) == len(found)


def test_x_thresh_sets_the_count(index):
    query = replayed(TRACKS[9])
    loose, strict = (listed(query, index, x)[0] for x in (X_THRESH, 0.45))
    assert loose.shingles > strict.shingles > 0


def test_a_query_without_hits_has_no_candidates(index):
    assert listed(chords(99), index, x_thresh=0.01) == []


def test_only_a_ranking_searches_a_large_catalogue_more_deeply(index):
    def probes(**size):
        requests = []
        listed(chords(99, 40), lambda v, r: requests.append(r) or index(v, r), **size)
        return requests[0].probes

    assert probes(hours=1e6) == probes(hours=2, nearest=9) == SETTINGS.probes
    assert SETTINGS.probes < probes(hours=500, nearest=9) < SETTINGS.max_probes
    assert probes(hours=1e6, nearest=9) == SETTINGS.max_probes


def ranked(track, position, query_position, *, key=0, tempo=1.0, vector=None, distance=1.0):
    """Without `vector`, each hit has a query shingle of its own."""
    vector = np.arange(len(track)) if vector is None else vector
    origins = Origins(*map(np.array, np.broadcast_arrays(key, query_position, tempo)))
    hits = Hits(vector, np.array(track), np.array(position), np.ones(len(track)) * distance)
    return rank_hits(hits, origins, SETTINGS, count=99)


TIMES = 30 * np.arange(12)


@pytest.mark.parametrize(
    ("position", "changes"),
    [
        (TIMES[::-1], {}),
        (TIMES, {"key": np.r_[np.arange(12), [0] * 4]}),
        (TIMES, {"tempo": np.r_[[0.74] * 12, [1.0] * 4]}),
    ],
    ids=["out of order", "in every key", "at another tempo"],
)
def test_a_few_hits_in_step_beat_many_that_are_not(position, changes):
    tracks, in_step = [0] * 12 + [1] * 4, TIMES[:4]
    first, _ = ranked(tracks, np.r_[position, in_step + 99], np.r_[TIMES, in_step], **changes)
    assert (first.track, first.shingles) == (1, 4)


def test_a_hit_counts_by_its_rank_and_not_by_its_distance():
    vector, distance = np.array([0, 0, 0, 1]), [0.5, 0.6, 0.6, 1.3]
    found = ranked([0, 1, 2, 3], [0] * 4, [0, 50], vector=vector, distance=distance)
    assert [candidate.track for candidate in found] == [0, 3, 1, 2]


def test_a_loop_that_matches_everywhere_still_leads():
    position, query_position = np.mgrid[0:300:3, 0:300:2].reshape(2, -1)
    tracks = [1] * len(position) + [0] * 6
    found = ranked(tracks, np.r_[position, TIMES[:6]], np.r_[query_position, TIMES[:6]])
    assert found[0].track == 1


@pytest.mark.parametrize("length", [0, 10, 200])
def test_silence_has_no_shingles(index, length):
    silence = Profiles(np.zeros((length, 3, 12), np.int8), 0.0)
    assert track_shingles(silence, SETTINGS)[0].shape == (0, SETTINGS.shingle_dimensions)
    assert listed(silence, index) == []
