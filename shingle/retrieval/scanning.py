"""Compare a query's signs with a track's at every offset.

In loud noise no single shingle comes within `x_thresh`, though ten seconds together still show.
"""

from collections.abc import Iterable

import numpy as np

from shingle.arrays import Ints, Words
from shingle.shingler.details import DETAIL_BANDS
from shingle_index.compiling import compiled, popcount

BLOCK_FRAMES = 24
SPAN_BLOCKS = 4
_ALTERNATING = np.uint64(0x5555_5555_5555_5555)


def scan(query: Words, tracks: Iterable[Words]) -> Ints:
    """Tracks × blocks × 2, from `best_offsets`."""
    # Silence would agree with a track's silence in every bit.
    words = np.where(query.any(axis=1, keepdims=True), query, _ALTERNATING).ravel().view(np.int64)
    found = [best_offsets(words, track.ravel().view(np.int64)) for track in tracks]
    return np.array(found, np.int64).reshape(len(found), len(query) // BLOCK_FRAMES, 2)


@compiled
def best_offsets(query: Ints, track: Ints) -> Ints:
    """For each block of the query: its best agreement in bits, and the track frame where it starts.

    Both are flat sign words. A block's agreement includes that of the blocks just before it.
    """
    words = 2 * BLOCK_FRAMES
    blocks, places = len(query) // words, max(len(track) // 2 - BLOCK_FRAMES + 1, 0)
    lead = (SPAN_BLOCKS - 1) * BLOCK_FRAMES
    recent = np.zeros((SPAN_BLOCKS, lead + places), np.int16)
    found = np.zeros((blocks, 2), np.int64)
    for block in range(blocks):
        ours, row = query[block * words : (block + 1) * words], recent[block % SPAN_BLOCKS]
        for place in range(places):
            differing, first = 0, np.uint64(2 * place)
            for word in range(words):
                differing += popcount(ours[np.uint64(word)] ^ track[first + np.uint64(word)])
            row[np.uint64(lead + place)] = BLOCK_FRAMES * DETAIL_BANDS // 2 - differing
        best = 0
        for place in range(places):
            total = 0
            for back in range(SPAN_BLOCKS):
                at = np.uint64(lead + place - back * BLOCK_FRAMES)
                total += recent[np.uint64((block - back) & SPAN_BLOCKS - 1), at]
            best = max(best, total << 32 | place)
        found[block, 0], found[block, 1] = best >> 32, best & 0xFFFFFFFF
    return found


@compiled
def best_agreements(passage: Ints, references: Ints) -> Ints:
    """The most bits, beyond half, in which a passage agrees with each row, at any offset."""
    found = np.zeros(len(references), np.int64)
    for number in range(len(references)):
        reference = references[number]
        for place in range((len(reference) - len(passage)) // 2 + 1):
            differing, first = 0, np.uint64(2 * place)
            for word in range(np.uint64(len(passage))):
                differing += popcount(passage[word] ^ reference[first + word])
            found[number] = max(found[number], 32 * len(passage) - differing)
    return found
