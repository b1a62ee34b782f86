"""The compiled loops of a search.

A probe is `bucket << 32 | vector`. A hit is `bits << 54 | track << 24 | position`, so that hits
sort nearest first, and ties do not depend on the order in which leaves are read.
"""

import numpy as np
from numpy.typing import NDArray

from shingle_index.addresses import Longs
from shingle_index.compiling import (
    compiled,
    inner,
    load32,
    load64,
    popcount,
    prefetch,
    trailing_zeros,
)
from shingle_index.hashing import CELL_BITS, HALF_WIDTH, TABLE_WIDTH, Vectors
from shingle_index.leaves import SKETCH_BYTES, STEP_BYTES

BITS_SHIFT = 54
TRACK_SHIFT = 24
NO_HIT = np.iinfo(np.int64).max
# How much a sign says of a vector beside a corner: the mean of |z| over that of the largest of 128.
FINE_WEIGHT = 0.8 / 2.75
MIN_PEAKS = 0.5  # a unit vector's are about 5.5; a vector of zeros would tie with every bucket
LINE_BYTES = 64  # of the processor's cache
LEAVES_AHEAD = 2
STRIDE = 16
MEETINGS = 1024  # more than the buckets of two leaves


@inner
def _peak(magnitudes: NDArray[np.int32], start: np.uint64) -> float:
    """Floats that are not negative order as their bits do, and an integer maximum vectorises."""
    peak = np.int32(0)
    for axis in range(HALF_WIDTH):
        peak = np.int32(max(peak, np.int32(magnitudes[start + np.uint64(axis)] & 0x7FFFFFFF)))
    return np.int32(peak).view(np.float32)  # type: ignore[return-value]


@inner
def _strong_axes(values: Vectors, start: np.uint64, floor: np.float32) -> int:
    """A bit for each of 32 values whose magnitude reaches `floor`."""
    mask = np.uint32(0)
    for axis in range(32):
        is_strong = abs(values[start + np.uint64(axis)]) >= floor
        mask = np.uint32(mask | np.uint32(is_strong) << np.uint32(axis))
    return np.int64(mask)  # type: ignore[return-value]


@compiled
def list_probes(
    values: Vectors,
    bits: NDArray[np.int32],
    tables: int,
    threshold: float,
    fine_signs: Vectors,
    first_vector: int,
    probes: Longs,
) -> int:
    """Write each vector's own bucket, and those that score above `threshold`.

    `values` are flat projections, and `bits` the same as integers. A bucket's score is the sum of
    the projections that its key names. Returns how many there are, or −1 if they do not fit.
    """
    fines, fine_bits = fine_signs.shape
    corners, scores = np.empty(HALF_WIDTH + 1, np.int64), np.empty(HALF_WIDTH + 1, np.float32)
    count = 0
    for row in range(len(values) // TABLE_WIDTH):
        left, right = np.uint64(row * TABLE_WIDTH), np.uint64(row * TABLE_WIDTH + HALF_WIDTH)
        best_bonus = 0.0
        for bit in range(fine_bits):
            best_bonus += FINE_WEIGHT * abs(values[left + np.uint64(bit)])
        left_peak, right_peak = _peak(bits, left), _peak(bits, right)
        if left_peak + right_peak < MIN_PEAKS:
            continue
        floor = min(threshold, left_peak + right_peak + best_bonus - 1e-4)

        lefts = 0  # kept in falling order, so that each right corner pairs with the first few
        for part in range(0, HALF_WIDTH, 32):
            least = np.float32(floor - right_peak - best_bonus)
            mask = _strong_axes(values, left + np.uint64(part), least)
            while mask:
                axis, mask = part + trailing_zeros(mask), mask & mask - 1
                value, place = values[left + np.uint64(axis)], lefts
                while place and scores[place - 1] < abs(value):
                    corners[place], scores[place] = corners[place - 1], scores[place - 1]
                    place -= 1
                corners[place], scores[place] = 2 * axis + (value > 0) << 40 + fine_bits, abs(value)
                lefts += 1
        scores[lefts] = -1e30

        table, vector = row % tables << CELL_BITS, first_vector + row // tables
        for fine in range(fines):
            wanted = floor
            for bit in range(fine_bits):
                wanted -= FINE_WEIGHT * fine_signs[fine, bit] * values[left + np.uint64(bit)]
            for part in range(0, HALF_WIDTH, 32):
                mask = _strong_axes(values, right + np.uint64(part), np.float32(wanted - left_peak))
                while mask:
                    if count + lefts > len(probes):
                        return -1
                    axis, mask = part + trailing_zeros(mask), mask & mask - 1
                    value, place = values[right + np.uint64(axis)], 0
                    probe = ((table | 2 * axis + (value > 0)) << fine_bits | fine) << 32 | vector
                    while scores[np.uint64(place)] >= wanted - abs(value):
                        probes[np.uint64(count + place)] = probe | corners[np.uint64(place)]
                        place += 1
                    count += place
    return count


@inner
def _advance(probes: Longs, index: int, bucket: int) -> int:
    """From `index` on, the first probe of this bucket or a later one."""
    while index + STRIDE < len(probes) and probes[np.uint64(index + STRIDE)] >> 32 < bucket:
        index += STRIDE
    while index < len(probes) and probes[np.uint64(index)] >> 32 < bucket:
        index += 1
    return index


@compiled
def probed_leaves(first_keys: Longs, last_keys: Longs, probes: Longs, shift: int) -> Longs:
    """A row for each leaf that holds a probed bucket: its number, and its range in `probes`.

    The probes are sorted, and so are the leaves of each level of the tree.
    """
    rows = np.empty((len(first_keys), 3), np.int64)
    count = first = stop = 0
    for leaf in range(len(first_keys)):
        if leaf and first_keys[leaf] < last_keys[leaf - 1]:
            first = stop = 0
        first = _advance(probes, first, first_keys[leaf] >> shift)
        stop = _advance(probes, stop, (last_keys[leaf] >> shift) + 1)
        rows[count, 0], rows[count, 1], rows[count, 2] = leaf, first, stop
        count += stop > first
    return rows[:count]


@inner
def _is_among(values: Longs, wanted: int) -> bool:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        if values[middle] == wanted:
            return True
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return False


@inner
def _keep(hits: Longs, vector: np.uint64, hit: int) -> None:
    """Put a hit into a vector's sorted row, unless another table has put it there."""
    place, last = np.uint64(0), np.uint64(hits.shape[1] - 1)
    while place < last and hits[vector, place] < hit:
        place += np.uint64(1)
    if hits[vector, place] > hit:
        while place <= last and hit != NO_HIT:
            hits[vector, place], hit = hit, hits[vector, place]
            place += np.uint64(1)


@inner
def _count(places: Longs, leaf: int) -> int:
    """From the leaf's size, so that even a damaged fence leads to no read beyond it."""
    return np.int32(places[leaf, 1]) // np.int32(places[leaf, 3] + places[leaf, 4] + SKETCH_BYTES)  # type: ignore[return-value]


@compiled
def scan_leaves(
    leaves: Longs,
    places: Longs,
    probes: Longs,
    shift: int,
    queries: Longs,
    removed: Longs,
    hits: Longs,
) -> None:
    """Compare each posting with the vectors that probe its bucket, which is `key >> shift`.

    `leaves` come from `probed_leaves`, and `places` from `Directory.places`.
    A row of `queries` holds four words of a sketch, and the most bits in which a hit may differ.
    """
    meetings = np.empty((MEETINGS, 4), np.uint64)  # ranges of entries' addresses, and of probes
    found = compared = 0
    for leaf in range(len(leaves) + 1):
        waiting = found  # compared one leaf late, when their entries have reached the cache
        ahead = leaf + LEAVES_AHEAD
        if ahead < len(leaves):
            keys = places[ahead, 0]
            for address in range(keys, keys + _count(places, ahead) * places[ahead, 3], LINE_BYTES):
                prefetch(address)
        if leaf < len(leaves):
            count, key_bytes = _count(places, leaf), places[leaf, 3]
            entry_bytes, probe, end = (
                places[leaf, 4] + SKETCH_BYTES,
                leaves[leaf, 1],
                leaves[leaf, 2],
            )
            # A step is added to the key before it, and a wide leaf's key replaces it.
            carried, mask = -np.int64(key_bytes == STEP_BYTES), (1 << 8 * key_bytes) - 1
            at, key, entry = places[leaf, 0], places[leaf, 2], places[leaf, 0] + key_bytes * count
            last = entry + entry_bytes * count
            while probe < end:
                least = probes[np.uint64(probe)] >> 32 << shift
                while entry < last and key < least:
                    at, entry = at + key_bytes, entry + entry_bytes
                    key = (key & carried) + (load32(at) & mask)
                if entry == last:
                    break
                bucket = key >> shift
                probe = _advance(probes, probe, bucket)
                first_probe, first_entry = probe, entry
                while probe < end and probes[np.uint64(probe)] >> 32 == bucket:
                    probe += 1
                if probe > first_probe:
                    while entry < last and key >> shift == bucket:
                        at, entry = at + key_bytes, entry + entry_bytes
                        key = (key & carried) + (load32(at) & mask)
                    slot = np.uint64(found % MEETINGS)
                    meetings[slot, 0], meetings[slot, 1] = first_entry, entry
                    meetings[slot, 2], meetings[slot, 3] = first_probe, probe
                    found += 1
                    for address in range(first_entry, entry + LINE_BYTES - 1, LINE_BYTES):
                        prefetch(address)

        while compared < waiting:
            place_bytes, track_bits = places[leaf - 1, 4], places[leaf - 1, 5]
            slot, compared = np.uint64(compared % MEETINGS), compared + 1
            for row in range(meetings[slot, 2], meetings[slot, 3]):
                vector = np.uint64(probes[row] & 0xFFFFFFFF)
                a, b, c = queries[vector, 0], queries[vector, 1], queries[vector, 2]
                d, most = queries[vector, 3], queries[vector, 4]
                sketch, stop = (
                    np.int64(meetings[slot, 0]) + place_bytes,
                    np.int64(meetings[slot, 1]),
                )
                while sketch < stop:
                    differing = popcount(load64(sketch) ^ a) + popcount(load64(sketch + 8) ^ b)
                    differing += popcount(load64(sketch + 16) ^ c) + popcount(
                        load32(sketch + 24) ^ d
                    )
                    if differing <= most:
                        place = load64(sketch - place_bytes) & ~(-256 << 8 * place_bytes - 8)
                        track = place & (1 << track_bits) - 1
                        if not _is_among(removed, track):
                            place = track << TRACK_SHIFT | place >> track_bits
                            _keep(hits, vector, differing << BITS_SHIFT | place)
                            queries[vector, 4] = most = min(most, hits[vector, -1] >> BITS_SHIFT)
                    sketch += place_bytes + SKETCH_BYTES
