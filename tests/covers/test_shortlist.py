import numpy as np
import pytest

from shingle.background import shipped_thresholds
from shingle.covers.profiles import Profiles
from shingle.covers.shortlist import rank_hits, shortlist, track_shingles
from shingle.settings import Settings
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
    store = Store.open(tmp_path_factory.mktemp("index"), postings.TABLES, create=True)
    with store.write() as transaction:
        postings.append(transaction, 0, parts)
    with store.read() as transaction:
        yield Index(transaction, hasher, postings.Directory.read(transaction, 0)).search


@pytest.mark.parametrize(("semitones", "tempo"), [(0, 1), (5, 0.72), (10, 1.38)])
def test_the_source_leads_in_any_key_and_tempo(index, semitones, tempo):
    query = replayed(TRACKS[9], semitones=semitones, tempo=tempo)
    assert shortlist(query, index, SETTINGS, x_thresh=X_THRESH)[0].track == 9


def test_another_band_leads(index):
    assert shortlist(cover(1, 0.7, 3), index, SETTINGS, x_thresh=X_THRESH)[0].track == 0


def test_a_long_track_is_listed_once_with_the_place_of_its_hits(index):
    found = shortlist(replayed(TRACKS[1].cut(3100, 3200)), index, SETTINGS, x_thresh=X_THRESH)
    assert (found[0].track, found[0].position) == (1, 3000)
    assert len({candidate.track for candidate in found}) == len(found)


def test_x_thresh_sets_the_count(index):
    query = replayed(TRACKS[9])
    loose, strict = (shortlist(query, index, SETTINGS, x_thresh=x)[0] for x in (X_THRESH, 0.45))
    assert loose.shingles > strict.shingles > 0


def test_hits_in_one_key_beat_more_hits_in_every_key():
    keys = np.append(np.arange(120) % 12, [4] * 8)
    vectors = np.arange(len(keys))
    hits = Hits(vectors, np.repeat([0, 1], [120, 8]), vectors, np.ones(len(keys)))
    ranked = rank_hits(hits, keys, SETTINGS, count=9)
    assert [(candidate.track, candidate.shingles) for candidate in ranked] == [(1, 8), (0, 10)]


@pytest.mark.parametrize("length", [0, 10, 200])
def test_silence_has_no_shingles(index, length):
    silence = Profiles(np.zeros((length, 3, 12), np.int8), 0.0)
    assert track_shingles(silence, SETTINGS)[0].shape == (0, SETTINGS.shingle_dimensions)
    assert shortlist(silence, index, SETTINGS, x_thresh=X_THRESH) == []
