"""The compiled loops of a search.

A probe is `bucket << 32 | vector`. A hit is `bits << 54 | track << 24 | position`, so that hits
sort nearest first, and ties do not depend on the order in which leaves are read.
"""

from typing import Any

import numpy as np
from numba import int64, njit
from numba.extending import intrinsic
from numpy.typing import NDArray

from shingle_index.hashing import CELL_BITS, HALF_WIDTH, SKETCH_WORDS, Postings, Vectors

BITS_SHIFT = 54
TRACK_SHIFT = 24
NO_HIT = np.iinfo(np.int64).max
# How much a sign says of a vector beside a corner: the mean of |z| over that of the largest of 128.
FINE_WEIGHT = 0.8 / 2.75
Longs = NDArray[np.int64]
Sketches = NDArray[np.uint64]


def _popcount(_: Any, word: Any) -> Any:
    """The number of set bits of a 64-bit word, inside compiled code."""
    return int64(word), lambda _context, builder, _signature, args: builder.ctpop(args[0])


popcount: Any = intrinsic(_popcount)


@njit(cache=True, nogil=True, inline="always")
def _corners(half: Vectors, floor: float, corners: Longs, scores: Vectors) -> int:
    """Collect the signed axes that score at least `floor`, and return their number."""
    count = 0
    for axis in range(HALF_WIDTH):
        corners[count] = axis  # written either way, to spare a branch
        count += abs(half[axis]) >= floor
    for found in range(count):
        value = half[corners[found]]
        corners[found], scores[found] = 2 * corners[found] + (value > 0), abs(value)
    return count


@njit(cache=True, nogil=True, fastmath=True)
def _peak(half: Vectors) -> float:
    # Non-negative floats order as their bit patterns do, and an integer maximum vectorises.
    bits = half.view(np.int32)
    peak = np.int32(0)
    for axis in range(HALF_WIDTH):
        peak = max(peak, np.int32(bits[axis] & 0x7FFFFFFF))
    return float(np.int32(peak).view(np.float32))


@njit(cache=True, nogil=True)
def list_probes(
    projections: Vectors, threshold: float, fine_bits: int, first_vector: int, probes: Longs
) -> int:
    """Write each vector's own bucket, and those that score above `threshold`.

    A bucket's score is the sum of the projections that its key names. Returns how many there are,
    or −1 if they do not fit.
    """
    corners = np.empty((2, HALF_WIDTH), np.int64)
    scores = np.empty((2, HALF_WIDTH), np.float32)
    bonuses = np.zeros(1 << fine_bits, np.float32)
    count = 0
    for vector in range(projections.shape[0]):
        for table in range(projections.shape[1]):
            row = projections[vector, table]
            left, right = row[:HALF_WIDTH], row[HALF_WIDTH:]
            best_bonus = 0.0
            for fine in range(len(bonuses)):
                bonuses[fine] = 0
                for bit in range(fine_bits):
                    sign = 2 * (fine >> (fine_bits - 1 - bit) & 1) - 1
                    bonuses[fine] += FINE_WEIGHT * sign * row[bit]
                best_bonus = max(best_bonus, bonuses[fine])
            left_peak, right_peak = _peak(left), _peak(right)
            floor = min(threshold, left_peak + right_peak + best_bonus - 1e-4)
            lefts = _corners(left, floor - right_peak - best_bonus, corners[0], scores[0])
            rights = _corners(right, floor - left_peak - best_bonus, corners[1], scores[1])
            for fine in range(len(bonuses)):
                for i in range(lefts):
                    if count + rights > len(probes):
                        return -1
                    bucket = (table << CELL_BITS | corners[0, i] << 8) << fine_bits | fine
                    probe = bucket << 32 | first_vector + vector
                    wanted = np.float32(floor - scores[0, i] - bonuses[fine])
                    for j in range(rights):
                        probes[count] = probe | corners[1, j] << fine_bits + 32
                        count += scores[1, j] >= wanted
    return count


@njit(cache=True, nogil=True)
def _keep(hits: Longs, hit: int, removed: NDArray[np.uint32]) -> None:
    """Put a hit into a vector's sorted row, unless another table has put it there."""
    track = (hit & (1 << BITS_SHIFT) - 1) >> TRACK_SHIFT
    gone = np.searchsorted(removed, track)
    if gone < len(removed) and removed[gone] == track:
        return
    place = 0
    while hits[place] < hit:
        place += 1
    if hits[place] != hit:
        while place < len(hits) and hit != NO_HIT:
            hits[place], hit = hit, hits[place]
            place += 1


@njit(cache=True, nogil=True)
def scan_leaves(
    postings: Postings,
    leaves: Longs,
    probes: Longs,
    shift: int,
    sketches: Sketches,
    max_bits: int,
    removed: NDArray[np.uint32],
    hits: Longs,
) -> None:
    """Compare each posting with the vectors that probe its bucket, which is `key >> shift`.

    A row of `leaves` holds a leaf's number of postings, and its range in the sorted `probes`.
    """
    stop = 0
    for leaf in range(len(leaves)):
        start, stop = stop, stop + leaves[leaf, 0]
        first, last, end = leaves[leaf, 1], leaves[leaf, 1], leaves[leaf, 2]
        bucket = np.int64(-1)
        for index in range(start, stop):
            posting = postings[index]
            if np.int64(posting["key"]) >> shift != bucket:
                bucket = np.int64(posting["key"]) >> shift
                first = last
                while first < end and probes[first] >> 32 < bucket:
                    first += 1
                last = first
                while last < end and probes[last] >> 32 == bucket:
                    last += 1
            stored = posting["sketch"]
            for probe in range(first, last):
                vector = probes[probe] & 0xFFFFFFFF
                bits = 0
                for word in range(SKETCH_WORDS):
                    bits += popcount(stored[word] ^ sketches[vector, word])
                if bits <= max_bits:
                    place = np.int64(posting["track"]) << TRACK_SHIFT | posting["position"]
                    hit = bits << BITS_SHIFT | place
                    if hit < hits[vector, -1]:
                        _keep(hits[vector], hit, removed)
