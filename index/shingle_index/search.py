"""Range search: the stored vectors within a distance of each query vector."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log2, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from shingle_index import hashing, kernels
from shingle_index.hashing import CELL_BITS, FINE_BITS, TABLE_SHIFT, Hasher, Vectors
from shingle_index.kernels import BITS_SHIFT, NO_HIT, TRACK_SHIFT, Longs, Sketches
from shingle_index.postings import Directory, read_leaves
from shingle_index.store import Transaction

BUCKET_POSTINGS = 8  # buckets are halved when they hold about this many
BATCH_VECTORS = 256  # both batches are sized to stay in the processor's cache
BATCH_LEAVES = 32


@dataclass(frozen=True)
class Request:
    """For each query vector, up to `nearest` stored ones within `max_distance`."""

    max_distance: float
    nearest: int
    # The mean number of buckets read in each table of a small index. None compares every vector.
    probes: float | None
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
        return int(self.directory.fences["count"].sum()) // self.hasher.tables

    def search(self, vectors: Vectors, request: Request) -> Hits:
        """The vectors are at unit norm."""
        max_distance, nearest, probes = request.max_distance, request.nearest, request.probes
        fine_bits = fine_bits_for(request.total_vectors or len(self))
        if probes is None:
            sketches = hashing.sketch(self.hasher.project(vectors))
            wanted, shift = np.arange(len(vectors)), TABLE_SHIFT  # the first table as one bucket
        else:
            sketches, wanted = self._probe(vectors, probes, fine_bits)
            shift = FINE_BITS - fine_bits

        fences = self.directory.fences
        first = np.searchsorted(wanted, fences["first"].astype(np.int64) >> shift << 32)
        stop = np.searchsorted(wanted, (fences["last"].astype(np.int64) >> shift) + 1 << 32)
        leaves = np.column_stack([fences["count"], first, stop])
        touched = np.flatnonzero(stop > first)

        max_bits = int(hashing.distance_to_bits(max_distance))
        hits = np.full((len(vectors), nearest), NO_HIT)
        for start in range(0, len(touched), BATCH_LEAVES):
            batch = touched[start : start + BATCH_LEAVES]
            postings = read_leaves(self.transaction, self.directory.leaf_keys[batch])
            removed = self.directory.removed
            kernels.scan_leaves(
                postings, leaves[batch], wanted, shift, sketches, max_bits, removed, hits
            )
        return _unpack(hits)

    def _probe(self, vectors: Vectors, probes: float, fine_bits: int) -> tuple[Sketches, Longs]:
        """The vectors' sketches, and their probes in sorted order."""
        probes *= sqrt(1 << fine_bits)
        spread = sqrt(2 + fine_bits * kernels.FINE_WEIGHT**2)
        threshold = -NormalDist(0, spread).inv_cdf(probes / (1 << CELL_BITS + fine_bits))
        sketches = np.empty((len(vectors), hashing.SKETCH_WORDS), np.uint64)
        room = np.empty(int(2 * (probes + 1) * self.hasher.tables * BATCH_VECTORS), np.int64)
        found = [room[:0]]
        for start in range(0, len(vectors), BATCH_VECTORS):
            projections = self.hasher.project(vectors[start : start + BATCH_VECTORS])
            sketches[start : start + BATCH_VECTORS] = hashing.sketch(projections)
            while (
                count := kernels.list_probes(projections, threshold, fine_bits, start, room)
            ) < 0:
                room = np.empty(2 * len(room), np.int64)
            found.append(room[:count].copy())
        wanted = np.concatenate(found)
        wanted.sort()
        return sketches, wanted


def fine_bits_for(vectors: int) -> int:
    """How many bits beyond the cell name a bucket, in an index of this size."""
    return min(round(log2(max(vectors / (BUCKET_POSTINGS << CELL_BITS), 1))), FINE_BITS)


Search = Callable[[Vectors, Request], Hits]


def _unpack(rows: Longs) -> Hits:
    found = rows != NO_HIT
    hits = rows[found]
    return Hits(
        vector=np.nonzero(found)[0],
        track=(hits & (1 << BITS_SHIFT) - 1) >> TRACK_SHIFT,
        position=hits & (1 << TRACK_SHIFT) - 1,
        distance=hashing.bits_to_distance(np.arange(hashing.SKETCH_BITS + 1))[hits >> BITS_SHIFT],
    )
