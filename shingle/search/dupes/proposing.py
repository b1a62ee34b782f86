"""Pairs of tracks that may be duplicates. No step compares every track with every other.

Another encoding keeps enough of a track's bucket keys for MinHash. Trimming or padding moves the
shingles off their grid, and an excerpt has few of the keys, so those are left to the index.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from datasketch import MinHash, MinHashLSH

from shingle.arrays import Ints
from shingle.shingler.shingles import unit
from shingle_index.hashing import FINE_BITS, SKETCH_BITS, TABLE_SHIFT, Hasher, Postings
from shingle_index.search import Lookup, Request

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
MAX_PROPOSED = 16  # for a track, by each method: a shared intro must not make every pair one
Proposal = tuple[int, int, float]  # two tracks, and the share of their keys or voters that agree
PostingsOf = Callable[[int], Postings]  # a track's LFCC postings, in the order of position


def shingles_of(postings: Postings) -> Postings:
    """One posting for each of a track's shingles, as every table has the same sketches."""
    return postings.compress(postings["key"] >> TABLE_SHIFT == 0)


def spread(shingles: Postings, count: int) -> Postings:
    """Up to `count`, evenly from first to last."""
    return shingles.take(np.linspace(0, len(shingles) - 1, min(count, len(shingles)), dtype=int))


def by_minhash(stored: PostingsOf, tracks: Sequence[int]) -> Iterator[Proposal]:
    """The tracks that share many bucket keys."""
    lsh = MinHashLSH(num_perm=BANDS * ROWS, params=(BANDS, ROWS))
    blank = MinHash(BANDS * ROWS, hashfunc=int)
    sketches = {}
    for track in tracks:
        if keys := np.unique(stored(track)["key"] >> FINE_BITS).tolist():
            sketches[track] = sketch = blank.copy()
            sketch.update_batch(keys)
            near = {other: sketch.jaccard(sketches[other]) for other in lsh.query(sketch)}
            yield from _best(track, {n: share for n, share in near.items() if share >= MIN_JACCARD})
            if len(near) < 4 * MAX_PROPOSED:  # or its buckets are full, and it is left to the index
                lsh.insert(track, sketch)


def by_index(
    stored: PostingsOf, tracks: Sequence[int], search: Lookup, hasher: Hasher
) -> Iterator[Proposal]:
    """The tracks in which several of a track's shingles are found, at one offset."""
    # Sketches are signs along a tight frame, so summing its axes nearly gives the shingles back.
    axes = hasher.planes[:, :SKETCH_BITS].T
    for start in range(0, len(tracks), BATCH_TRACKS):
        batch = tracks[start : start + BATCH_TRACKS]
        probed = [spread(shingles_of(stored(track)), PROBED_SHINGLES) for track in batch]
        sketches = np.concatenate([part["sketch"] for part in probed])
        signs = np.unpackbits(sketches.view(np.uint8), axis=1) - np.float32(0.5)
        hits = search(unit(signs @ axes), Request(MAX_DISTANCE, NEAREST, PROBES))
        offsets = hits.position - np.concatenate([part["position"] for part in probed])[hits.vector]
        stops = hits.vector.searchsorted(np.cumsum([len(part) for part in probed]))
        for track, part, first, stop in zip(batch, probed, [0, *stops], stops, strict=False):
            own = slice(first, stop)
            needed = max(MIN_VOTES, MIN_VOTE_SHARE * len(part))
            voted = _voted(hits.vector[own], hits.track[own], offsets[own], needed)
            yield from _best(track, {n: v / len(part) for n, v in voted.items() if n != track})


def _best(track: int, shares: dict[int, float]) -> list[Proposal]:
    ranked = sorted(shares, key=lambda other: -shares[other])
    return [(track, other, shares[other]) for other in ranked[:MAX_PROPOSED]]


def _voted(voters: Ints, tracks: Ints, offsets: Ints, needed: float) -> dict[int, int]:
    """Each track's most votes in one bin. Bins overlap by half, so that no offset is split."""
    found: list[tuple[int, int]] = []
    for shift in (0, OFFSET_BIN_FRAMES // 2):
        bins = (offsets + shift) // OFFSET_BIN_FRAMES % (1 << 22)
        ballots = np.unique(tracks << 32 | bins << 10 | voters % (1 << 10))
        cells, votes = np.unique(ballots >> 10, return_counts=True)
        kept = votes >= needed
        found += zip(votes[kept].tolist(), (cells[kept] >> 22).tolist(), strict=True)
    return {track: count for count, track in sorted(found)}
