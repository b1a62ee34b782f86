"""Pairs of tracks that may be duplicates. No step compares every track with every other.

Another encoding keeps enough of a track's bucket keys for MinHash. Trimming or padding moves the
shingles off their grid, and an excerpt has few of the keys, so those are left to the index.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from datasketch import MinHash, MinHashLSH

from shingle.arrays import Ints
from shingle.shingler.shingles import unit
from shingle_index.hashing import FINE_BITS, SKETCH_BITS, TABLE_SHIFT, Postings
from shingle_index.regrouping import ByTrack
from shingle_index.search import Index, Request

BANDS, ROWS = 64, 3  # half the pairs with a Jaccard index of 0.22 are proposed
MIN_JACCARD = 0.1  # unrelated tracks have 0.005, and seldom more than 0.02
BATCH_TRACKS = 1000  # a search reads much of the index, so many tracks share one
PROBED_SHINGLES = 48  # of a track
PROBES = 16
NEAREST = 64  # a looped track's own shingles take many of these
MAX_DISTANCE = 1.25
OFFSET_BIN_FRAMES = 12
MIN_VOTES = 3
MIN_VOTE_SHARE = 0.1
Pair = tuple[int, int]


def shingles_of(postings: Postings) -> Postings:
    """One posting for each of a track's shingles, as every table has the same sketches."""
    return postings.compress(postings["key"] >> TABLE_SHIFT == 0)


def spread(shingles: Postings, count: int) -> Postings:
    """Up to `count`, evenly from first to last."""
    return shingles.take(np.linspace(0, len(shingles) - 1, min(count, len(shingles)), dtype=int))


def by_minhash(stored: ByTrack, tracks: Sequence[int]) -> Iterator[Pair]:
    """The tracks that share many bucket keys."""
    lsh = MinHashLSH(num_perm=BANDS * ROWS, params=(BANDS, ROWS))
    blank = MinHash(BANDS * ROWS, hashfunc=int)
    sketches = {}
    for track in tracks:
        if keys := np.unique(stored[track]["key"] >> FINE_BITS).tolist():
            sketches[track] = sketch = blank.copy()
            sketch.update_batch(keys)
            for other in lsh.query(sketch):
                if sketch.jaccard(sketches[other]) >= MIN_JACCARD:
                    yield track, other
            lsh.insert(track, sketch)


def by_index(stored: ByTrack, tracks: Sequence[int], index: Index) -> Iterator[Pair]:
    """The tracks in which several of a track's shingles are found, at one offset."""
    # Sketches are signs along a tight frame, so summing its axes nearly gives the shingles back.
    axes = index.hasher.planes[:, :SKETCH_BITS].T
    for start in range(0, len(tracks), BATCH_TRACKS):
        batch = tracks[start : start + BATCH_TRACKS]
        probed = [spread(shingles_of(stored[track]), PROBED_SHINGLES) for track in batch]
        sketches = np.concatenate([part["sketch"] for part in probed])
        signs = np.unpackbits(sketches.view(np.uint8), axis=1) - np.float32(0.5)
        hits = index.search(unit(signs @ axes), Request(MAX_DISTANCE, NEAREST, PROBES))
        offsets = hits.position - np.concatenate([part["position"] for part in probed])[hits.vector]
        stops = hits.vector.searchsorted(np.cumsum([len(part) for part in probed]))
        for track, part, first, stop in zip(batch, probed, [0, *stops], stops, strict=False):
            own = slice(first, stop)
            needed = max(MIN_VOTES, MIN_VOTE_SHARE * len(part))
            voted = _voted(hits.vector[own], hits.track[own], offsets[own], needed)
            yield from ((track, other) for other in voted if other != track)


def _voted(voters: Ints, tracks: Ints, offsets: Ints, needed: float) -> set[int]:
    """A shingle votes once in a bin. Bins overlap by half, so that no offset is split."""
    found: set[int] = set()
    for shift in (0, OFFSET_BIN_FRAMES // 2):
        bins = (offsets + shift) // OFFSET_BIN_FRAMES % (1 << 22)
        ballots = np.unique(tracks << 32 | bins << 10 | voters % (1 << 10))
        cells, votes = np.unique(ballots >> 10, return_counts=True)
        found.update((cells[votes >= needed] >> 22).tolist())
    return found
