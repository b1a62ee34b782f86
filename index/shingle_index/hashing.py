"""Cross-polytope hashing (Andoni et al., 2015) with a sign sketch.

A key is, from its top bits down: the table; the cell, which is the largest signed coordinate of
each of two 128-D projections; and `FINE_BITS` signs that split the cell. A bucket is a prefix of
the key, so buckets get finer as an index grows, with nothing hashed again.

Distances are squared Euclidean between unit vectors, 2 − 2·cos.
"""

from dataclasses import dataclass
from math import acos, pi

import numpy as np
from numpy.typing import NDArray

HALF_WIDTH = 128
TABLE_WIDTH = 2 * HALF_WIDTH
CELL_BITS = 16
FINE_BITS = 8
TABLE_SHIFT = CELL_BITS + FINE_BITS
MAX_TABLES = 8
KEY_BITS = TABLE_SHIFT + 3
SKETCH_WORDS = 7
SKETCH_BITS = 32 * SKETCH_WORDS

POSTING = np.dtype(
    [("key", "<u4"), ("track", "<u4"), ("position", "<u4"), ("sketch", "<u4", (SKETCH_WORDS,))]
)
Postings = NDArray[np.void]
Vectors = NDArray[np.float32]
Sketches = NDArray[np.uint32]  # vectors × SKETCH_WORDS


@dataclass(frozen=True)
class Hasher:
    """Projection planes, dimensions × (tables · 256). An index stores them, not their seed."""

    planes: Vectors

    @classmethod
    def random(cls, dimensions: int, *, tables: int, seed: int) -> "Hasher":
        """Each table is a random tight frame, scaled so that projections have unit variance."""
        if not 1 <= tables <= MAX_TABLES:
            raise ValueError(f"tables must be from 1 to {MAX_TABLES}, not {tables}")
        rng = np.random.default_rng(seed)
        size = max(dimensions, TABLE_WIDTH)
        rotations = [np.linalg.qr(rng.standard_normal((size, size))).Q for _ in range(tables)]
        planes = np.hstack([rotation[:dimensions, :TABLE_WIDTH] for rotation in rotations])
        planes *= np.sqrt(dimensions) / np.linalg.norm(planes, axis=0)
        return cls(planes.astype(np.float16).astype(np.float32))

    @classmethod
    def from_bytes(cls, data: bytes, *, tables: int) -> "Hasher":
        return cls(np.frombuffer(data, "<f2").astype(np.float32).reshape(-1, tables * TABLE_WIDTH))

    def to_bytes(self) -> bytes:
        return self.planes.astype("<f2").tobytes()

    @property
    def tables(self) -> int:
        return int(self.planes.shape[1]) // TABLE_WIDTH

    def first(self, tables: int | None) -> "Hasher":
        """With that many of the tables, or with all."""
        return Hasher(self.planes[:, : tables and tables * TABLE_WIDTH])

    def project(self, vectors: Vectors) -> Vectors:
        """Vectors × tables × 256."""
        return (vectors @ self.planes).reshape(len(vectors), self.tables, TABLE_WIDTH)

    def sketches(self, vectors: Vectors) -> Sketches:
        return sketch(self.first(1).project(vectors))

    def postings(self, vectors: Vectors, positions: NDArray[np.int64]) -> Postings:
        """One posting for each vector and table. The track is filled in when they are stored."""
        projections = self.project(vectors)
        halves = projections.reshape(len(vectors), self.tables, 2, HALF_WIDTH)
        axes = np.abs(halves).argmax(axis=-1, keepdims=True)
        corners = (2 * axes + (np.take_along_axis(halves, axes, axis=-1) > 0))[..., 0]
        cells = corners[..., 0] << 8 | corners[..., 1]
        fine = np.packbits(projections[..., :FINE_BITS] > 0, axis=-1)[..., 0]
        postings = np.zeros((len(vectors), self.tables), POSTING)
        postings["key"] = np.arange(self.tables) << TABLE_SHIFT | cells << FINE_BITS | fine
        postings["position"] = positions[:, None]
        postings["sketch"] = sketch(projections)[:, None]
        return postings.ravel()


def sketch(projections: Vectors) -> Sketches:
    """The signs of the first projections."""
    return np.packbits(projections[:, 0, :SKETCH_BITS] > 0, axis=-1).view("<u4")


def distance_to_bits(distance: float) -> float:
    """How many bits of two sketches are expected to differ at a distance."""
    return SKETCH_BITS * acos(1 - distance / 2) / pi


def bits_to_distance(bits: NDArray[np.int64] | NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(2 - 2 * np.cos(pi / SKETCH_BITS * bits))
