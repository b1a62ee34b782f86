"""How a node's sorted postings are packed into leaves of whole pages.

A leaf holds its keys first, so that finding a bucket touches little memory, and then an *entry* for
each posting: its place (position and track) and its sketch. A key is stored as its step from the
one before, and a place in as few bytes as the node's largest needs. A leaf's *fence* says how many.

A fence with no place bytes marks a *wide* leaf, as format 1 wrote them: whole keys of 4 bytes, and
places of 8. That is the same layout at other sizes, so one loop searches both.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from shingle_index.addresses import Longs
from shingle_index.hashing import POSTING, SKETCH_BITS, Postings
from shingle_index.store import StoreError

FENCE = np.dtype([
    ("first", "<u4"), ("last", "<u4"), ("count", "<u2"), ("place_bytes", "u1"), ("track_bits", "u1")
])  # fmt: skip
Fences = NDArray[np.void]
SKETCH_BYTES = SKETCH_BITS // 8
STEP_BYTES = 2
MIN_PLACE_BYTES = 3  # or two large leaves could hold more buckets than the search has `MEETINGS`
WIDE = 4, 8, 32  # as a row of `layouts`
HEADER_BYTES = 16  # which LMDB puts before a value that takes whole pages
LEAF_BYTES = 8192
LARGE_PAGE_BYTES = 16384  # two of those leaves would share it, but seldom do, so one fills it
# numpy copies raw bytes many times faster than an array field.
_RAW_POSTING = np.dtype([("numbers", "V12"), ("sketch", f"V{SKETCH_BYTES}")])


def layouts(fences: Fences) -> Longs:
    """For each leaf: the bytes of a key, those of a place, and the track's bits in a place."""
    sizes = np.full(len(fences), STEP_BYTES), fences["place_bytes"], fences["track_bits"]
    return np.where(fences["place_bytes"][:, None], np.column_stack(sizes), WIDE)


def pack(postings: Postings, page_bytes: int) -> tuple[Fences, list[bytes]]:
    if not len(postings):
        return np.zeros(0, FENCE), []
    keys, track_bits = postings["key"].copy(), int(postings["track"].max()).bit_length()
    places = postings["position"].astype("<u8") << track_bits | postings["track"]
    place_bytes = max((int(places.max()).bit_length() + 7) // 8, MIN_PLACE_BYTES)
    entries = np.empty(len(postings), _entry(place_bytes))
    entries["place"] = np.ndarray(len(places), entries.dtype["place"], places, strides=(8,))
    entries["sketch"] = postings.view(_RAW_POSTING)["sketch"]

    steps = np.diff(keys, prepend=keys[0])
    room = (LARGE_PAGE_BYTES if page_bytes == LARGE_PAGE_BYTES else LEAF_BYTES) - HEADER_BYTES
    size = room // (STEP_BYTES + entries.itemsize)
    cuts = [0, *np.flatnonzero(steps >> 8 * STEP_BYTES).tolist(), len(keys)]  # at steps too long
    starts = np.array([start for run in pairwise(cuts) for start in range(*run, size)])
    stops = np.append(starts[1:], len(keys))
    steps[starts] = 0

    fences = np.zeros(len(starts), FENCE)
    fences["first"], fences["last"], fences["count"] = keys[starts], keys[stops - 1], stops - starts
    fences["place_bytes"], fences["track_bits"] = place_bytes, track_bits
    short, parts = steps.astype("<u2"), map(slice, starts.tolist(), stops.tolist())
    return fences, [short[part].tobytes() + entries[part].tobytes() for part in parts]


def unpack(fences: Fences, leaves: Sequence[bytes | memoryview]) -> Postings:
    """Leaves of one node, which all have the same layout."""
    if not leaves:
        return np.zeros(0, POSTING)
    (key_bytes, place_bytes, track_bits), *_ = sizes = layouts(fences).tolist()
    counts, entry = fences["count"].astype(np.int64), _entry(place_bytes)
    lengths = (counts * (key_bytes + entry.itemsize)).tolist()
    if list(map(len, leaves)) != lengths or sizes.count(sizes[0]) != len(sizes):
        raise StoreError("it is damaged: a leaf of postings is cut short")
    parts = list(zip(leaves, (counts * key_bytes).tolist(), strict=True))
    keys = np.frombuffer(b"".join(leaf[:stop] for leaf, stop in parts), f"<u{key_bytes}")
    entries = np.frombuffer(b"".join(leaf[stop:] for leaf, stop in parts), entry)
    if key_bytes == STEP_BYTES:
        sums, starts = np.cumsum(keys, dtype=np.uint32), np.cumsum(counts) - counts
        keys = sums + np.repeat(fences["first"] - sums[starts] + keys[starts], counts)
    places = np.ndarray(len(entries), "<u8", entries, strides=entries.strides)
    places = places & np.uint64((1 << 8 * min(place_bytes, 8)) - 1)

    postings = np.empty(len(entries), POSTING)
    postings["key"], postings["position"] = keys, places >> track_bits
    postings["track"] = places & np.uint64((1 << min(track_bits, 32)) - 1)
    postings.view(_RAW_POSTING)["sketch"] = entries["sketch"]
    return postings


def _entry(place_bytes: int) -> np.dtype[np.void]:
    return np.dtype([("place", f"V{place_bytes}"), ("sketch", f"V{SKETCH_BYTES}")])
