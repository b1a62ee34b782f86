"""Range search: the stored vectors within a distance of each query vector."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import log2, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from shingle_index import hashing, kernels
from shingle_index.addresses import Longs
from shingle_index.hashing import CELL_BITS, FINE_BITS, HALF_WIDTH, TABLE_SHIFT, Hasher, Vectors
from shingle_index.kernels import BITS_SHIFT, NO_HIT, TRACK_SHIFT
from shingle_index.postings import Directory
from shingle_index.store import Transaction

BUCKET_POSTINGS = 48  # buckets are halved at about this size: reaching one costs 20 comparisons
# Past `SMALL_VECTORS`, the share of the buckets that is probed falls with this power of the size.
SMALL_VECTORS = 1 << 17
THINNING = 0.45
BATCH_VECTORS = 128  # their projections stay in the processor's cache


@dataclass(frozen=True)
class Request:
    """For each query vector, up to `nearest` stored ones within `max_distance`."""

    max_distance: float
    nearest: int
    # The mean number of buckets read in each table of a small index. None compares every vector.
    probes: float | None
    tables: int | None = None  # the first few are quicker, and find less
    # Of the whole index, if this is one part of it: every part then reads the same buckets.
    total_vectors: int | None = None


@dataclass(frozen=True)
class Hits:
    """Parallel arrays, by query vector and then nearest first."""

    vector: Longs
    track: Longs
    position: Longs
    distance: NDArray[np.float64]  # 2 − 2·cos, as the sketches estimate it


@dataclass(frozen=True)
class Index:
    """One space of vectors, as one transaction sees it."""

    transaction: Transaction
    hasher: Hasher
    directory: Directory

    def __len__(self) -> int:
        """Those of removed tracks count until their postings are gone."""
        return self.directory.postings // self.hasher.tables

    def search(self, vectors: Vectors, request: Request) -> Hits:
        """The vectors are at unit norm."""
        queries = np.zeros((len(vectors), 5), np.int64)
        queries[:, -1] = hashing.distance_to_bits(request.max_distance)
        sketches = queries.view(np.uint32)[:, : hashing.SKETCH_WORDS]
        if request.probes is None:
            sketches[:] = self.hasher.sketches(vectors)
            probes, shift = np.arange(len(vectors)), TABLE_SHIFT  # the first table as one bucket
        else:
            size = request.total_vectors or len(self)
            probes = _probes(
                self.hasher.first(request.tables), vectors, request.probes, size, sketches
            )
            shift = FINE_BITS - fine_bits_for(size)

        directory = self.directory
        leaves = kernels.probed_leaves(directory.first_keys, directory.last_keys, probes, shift)
        places = directory.places(self.transaction, leaves[:, 0])
        hits = np.full((len(vectors), request.nearest), NO_HIT)
        kernels.scan_leaves(leaves, places, probes, shift, queries, directory.removed, hits)
        return _unpack(hits)


def _probes(
    hasher: Hasher, vectors: Vectors, cells: float, size: int, sketches: NDArray[np.uint32]
) -> Longs:
    """The vectors' probes in sorted order. Their sketches are filled in on the way."""
    fine_bits, tables = fine_bits_for(size), hasher.tables
    share = cells / (1 << CELL_BITS) / max(size / SMALL_VECTORS, 1) ** THINNING
    threshold = -NormalDist(0, sqrt(2 + fine_bits * kernels.FINE_WEIGHT**2)).inv_cdf(share)
    signs = np.array(list(product((-1, 1), repeat=fine_bits)), np.float32)
    expected = (share * (1 << CELL_BITS + fine_bits) + 1) * tables * len(vectors)
    probes, count = np.empty(int(1.5 * expected) + HALF_WIDTH, np.int64), 0
    for start in range(0, len(vectors), BATCH_VECTORS):
        projections = hasher.project(vectors[start : start + BATCH_VECTORS])
        sketches[start : start + BATCH_VECTORS] = hashing.sketch(projections)
        flat = projections.ravel()
        known = flat, flat.view(np.int32), tables, threshold, signs, start
        while (added := kernels.list_probes(*known, probes[count:])) < 0:
            probes = np.concatenate([probes, probes])
        count += added
    probes[:count].sort()
    return probes[:count]


def fine_bits_for(vectors: int) -> int:
    """How many bits beyond the cell name a bucket, in an index of this size."""
    return min(round(log2(max(vectors / (BUCKET_POSTINGS << CELL_BITS), 1))), FINE_BITS)


Lookup = Callable[[Vectors, Request], Hits]


def _unpack(rows: Longs) -> Hits:
    found = rows != NO_HIT
    hits = rows[found]
    return Hits(
        vector=np.nonzero(found)[0],
        track=(hits & (1 << BITS_SHIFT) - 1) >> TRACK_SHIFT,
        position=hits & (1 << TRACK_SHIFT) - 1,
        distance=hashing.bits_to_distance(np.arange(hashing.SKETCH_BITS + 1))[hits >> BITS_SHIFT],
    )
