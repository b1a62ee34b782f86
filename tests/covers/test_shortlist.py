import numpy as np
import pytest

from shingle.retrieval.shortlist import MAX_PROBES, PROBES, rank_hits, shortlist
from shingle.shingler.pcp import Profiles
from shingle.shingler.pcp_shingles import Origins, track_shingles
from shingle_index.search import Hits
from tests.covers.catalogues import THRESHOLDS, indexed, stored
from tests.covers.music import SETTINGS, cover, original, piece, played, profiles_of

PIECES = [piece(100, 3000), *map(piece, range(60))]
X_THRESH = THRESHOLDS.pcp.x_thresh


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    tracks = [stored(bands) for bands in (*map(played, PIECES), original(1))]
    with indexed(tracks, tmp_path_factory.mktemp("index")) as search:
        yield search


def listed(bands, index, x_thresh=X_THRESH, *, hours=2, **options):
    options |= {"x_thresh": x_thresh, "catalogue_seconds": 3600 * hours}
    return shortlist(profiles_of(bands), index, SETTINGS, **options)


@pytest.mark.parametrize(("semitones", "tempo"), [(0, 1), (5, 0.72), (10, 1.38)])
def test_the_source_leads_in_any_key_and_tempo(index, semitones, tempo):
    query = played(PIECES[9], take=1, semitones=semitones, tempo=tempo)
    assert listed(query, index)[0].track == 9


def test_another_band_leads(index):
    assert listed(cover(1, 0.7, 3), index)[0].track == len(PIECES)


def test_a_long_track_is_listed_once_with_the_place_of_its_hits(index):
    found = listed(played(PIECES[0][18_600:19_200]), index)
    assert (found[0].track, found[0].position) == (0, 3000)
    assert len({candidate.track for candidate in found}) == len(found)


def test_x_thresh_sets_the_count(index):
    query = played(PIECES[9], take=1, noise=1)
    loose, strict = (listed(query, index, x)[0] for x in (X_THRESH, 0.45))
    assert loose.shingles > strict.shingles > 0


def test_a_query_without_hits_has_no_candidates(index):
    assert listed(played(piece(99)), index, x_thresh=0.01) == []


def test_only_a_ranking_searches_a_large_catalogue_more_deeply(index):
    def probes(**size):
        requests = []
        listed(played(piece(99, 24)), lambda v, r: requests.append(r) or index(v, r), **size)
        return requests[0].probes

    assert probes(hours=1e6) == probes(hours=2, nearest=9) == PROBES
    assert PROBES < probes(hours=500, nearest=9) < MAX_PROBES
    assert probes(hours=1e6, nearest=9) == MAX_PROBES


def ranked(track, position, query_position, *, key=0, tempo=1.0, vector=None, distance=1.0):
    """Without `vector`, each hit has a query shingle of its own."""
    vector = np.arange(len(track)) if vector is None else vector
    origins = Origins(*map(np.array, np.broadcast_arrays(key, query_position, tempo)))
    hits = Hits(vector, np.array(track), np.array(position), np.ones(len(track)) * distance)
    return rank_hits(hits, origins, count=99)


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
    assert shortlist(silence, index, SETTINGS, x_thresh=X_THRESH, catalogue_seconds=1) == []
