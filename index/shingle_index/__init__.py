"""Multi-probe LSH in LMDB. It knows unit vectors and integer ids, and nothing of audio.

`hashing` turns vectors into bucket keys and sketches, `postings` keeps those in a `store`,
and `search` finds the stored vectors near a query's. Only `search` loads numba,
for the `kernels` that read the mapped file in place.
"""
