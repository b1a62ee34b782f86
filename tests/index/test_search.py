from functools import partial

import numpy as np
import pytest

from shingle_index import postings
from shingle_index.hashing import Hasher
from shingle_index.postings import Directory
from shingle_index.search import Index, Request, fine_bits_for
from shingle_index.store import Store, Transaction

DIMENSIONS = 160
TRACKS, LENGTH = 40, 500
HASHER = Hasher.random(DIMENSIONS, tables=4, seed=0)


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


STORED = unit(np.random.default_rng(1).standard_normal((TRACKS, LENGTH, DIMENSIONS)))


def near(vectors, cosine):
    noise = unit(np.random.default_rng(2).standard_normal(vectors.shape))
    return unit(cosine * vectors + np.sqrt(1 - cosine**2) * noise)


def add(store, tracks):
    parts = [HASHER.postings(STORED[track], np.arange(LENGTH)) for track in tracks]
    for track, part in zip(tracks, parts, strict=True):
        part["track"] = track
    with store.write() as transaction:
        postings.append(transaction, 0, parts)
    postings.settle(store, 0)


def find(store, vectors, *, probes, max_distance=1.2, nearest=8, total_vectors=None):
    with store.read() as transaction:
        index = Index(transaction, HASHER, Directory.read(transaction, 0))
        hits = index.search(
            vectors, Request(max_distance, nearest, probes, total_vectors=total_vectors)
        )
    return list(zip(hits.vector.tolist(), hits.track.tolist(), hits.position.tolist(), strict=True))


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(postings, "NODE_POSTINGS", 3000)  # a tree three levels deep
    store = Store(tmp_path / "index", postings.TABLES, create=True)
    for first in range(0, TRACKS, 4):
        add(store, range(first, first + 4))
    return store


def test_exact_search_agrees_with_true_distances(store):
    queries = near(STORED[7], 0.87)
    found = find(store, queries, probes=None, max_distance=0.8)
    true = np.argwhere(2 - 2 * np.einsum("qd,tpd->qtp", queries, STORED) <= 0.8)
    assert found == [tuple(row) for row in true.tolist()]
    assert len(found) == LENGTH


@pytest.mark.parametrize(
    ("cosine", "probes", "floor"), [(1, 1, 1), (0.8, 32, 0.8), (0.6, 128, 0.6)]
)
def test_lsh_finds_most_of_what_exact_search_does_and_nothing_else(store, cosine, probes, floor):
    queries = near(STORED[3], cosine)
    exact, found = (find(store, queries, probes=p, nearest=64) for p in (None, probes))
    assert len(set(found)) == len(found)
    assert set(found) <= set(exact)
    assert sum(track == 3 and at == vector for vector, track, at in found) >= floor * LENGTH


def test_finer_buckets_still_find_neighbours(store):
    large = partial(find, store, total_vectors=10**7)
    assert len(large(STORED[5], probes=1, max_distance=0.1)) == LENGTH
    assert len(large(near(STORED[5], 0.8), probes=200, max_distance=0.9)) >= 0.7 * LENGTH


def test_bucket_count_follows_the_size():
    assert [fine_bits_for(n) for n in (0, 10**5, 10**6, 10**7, 10**9)] == [0, 0, 0, 2, 8]


def test_a_search_reads_only_the_leaves_that_it_probes(store, monkeypatch):
    read = []
    views = Transaction.views
    monkeypatch.setattr(Transaction, "views", lambda *call: read.extend(call[2]) or views(*call))
    assert find(store, STORED[0, :1], probes=1, max_distance=0.1) == [(0, 0, 0)]
    with store.read() as transaction:
        assert 0 < len(read) < transaction.count("leaves") / 10


def test_results_do_not_depend_on_the_order_of_appends(store, tmp_path):
    other = Store(tmp_path / "other", postings.TABLES, create=True)
    add(other, range(TRACKS)[::-1])
    options = {"probes": 32, "max_distance": 1.7, "nearest": 3}
    assert find(other, STORED[9], **options) == find(store, STORED[9], **options)


def test_a_removed_track_is_not_found_and_takes_no_place(store):
    with store.write() as transaction:
        postings.remove(transaction, 7)
    found = find(store, STORED[7], probes=None, max_distance=2, nearest=1)
    assert len(found) == LENGTH
    assert 7 not in {track for _, track, _ in found}
    with store.read() as transaction:
        assert sum(map(len, postings.scan(transaction, 0))) == 4 * LENGTH * (TRACKS - 1)


def test_an_empty_index_and_an_empty_query_give_no_hits(store, tmp_path):
    empty = Store(tmp_path / "empty", postings.TABLES, create=True)
    assert find(empty, STORED[0], probes=8) == []
    assert find(store, STORED[0, :0], probes=8) == []


def test_vectors_of_no_length_probe_nothing(store):
    assert find(store, STORED[0, :3] * np.float32([[0], [1e-8], [1e-5]]), probes=8) == []


def test_wide_leaves_of_format_1_give_the_same_hits_beside_packed_ones(store, tmp_path):
    mixed = Store(tmp_path / "mixed", postings.TABLES, create=True)
    with store.read() as source, mixed.write() as transaction:
        for (key, _), found in zip(source.items("nodes"), postings.scan(source, 0), strict=True):
            early = found[found["track"] < 36]
            parts = [early[start : start + 204] for start in range(0, len(early), 204)]
            fences = [(part["key"][0], part["key"][-1], len(part)) for part in parts]
            transaction.put("nodes", key, np.array(fences, "<u4").tobytes())
            for number, part in enumerate(parts):
                words = part.view("<u4").reshape(len(part), -1)
                leaf = words[:, 0].tobytes() + words[:, 1:].tobytes()
                transaction.put("leaves", key + number.to_bytes(4), leaf)
    add(mixed, range(36, TRACKS))
    with mixed.read() as transaction:
        assert set(Directory.read(transaction, 0).fences["place_bytes"]) == {0, 3}
        assert list(postings.faults(transaction)) == []
    for probes in (None, 32):
        options = {"probes": probes, "max_distance": 1.7}
        assert find(mixed, STORED[9], **options) == find(store, STORED[9], **options)


@pytest.mark.parametrize(("track", "position"), [(0, 0), (70_000, 500), (2**30 - 1, 2**24 - 1)])
def test_packing_keeps_the_largest_ids_and_keys_that_lie_far_apart(tmp_path, track, position):
    store = Store(tmp_path, postings.TABLES, create=True)
    given = HASHER.postings(STORED[0, :40], np.full(40, position))
    given["track"] = track
    store.change(lambda transaction: postings.append(transaction, 0, [given]))
    with store.read() as transaction:
        (read,) = postings.scan(transaction, 0)
    assert read.tobytes() == given[given["key"].argsort(kind="stable")].tobytes()
    assert find(store, STORED[0, 7:8], probes=1, max_distance=0.1) == [(0, track, position)]


def test_a_posting_takes_under_34_bytes_of_its_leaf(store):
    with store.read() as transaction:
        size = sum(len(leaf) for _, leaf in transaction.items("leaves"))
    assert size < 34 * 4 * TRACKS * LENGTH


def test_stored_planes_hash_alike():
    again = Hasher.from_bytes(HASHER.to_bytes(), tables=4)
    assert np.array_equal(again.planes, HASHER.planes)
