"""Multi-probe LSH in LMDB. It knows unit vectors and integer ids, and nothing of audio.

    index = VectorIndex.open("vectors", dimensions=160)
    index.add({7: vectors})
    hits = index.range_search(vectors[:3], 0.5)  # hits.track, hits.position, hits.distance
    index.remove(7)

Behind that, `hashing` turns vectors into bucket keys and sketches, `postings` keeps those in a
`store`, and `search` finds the stored vectors near a query's. Only `search` loads numba,
for the `kernels` that read the mapped file in place.
"""

from shingle_index.vectors import VectorIndex

__all__ = ["VectorIndex"]
