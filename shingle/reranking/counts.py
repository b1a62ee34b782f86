"""Take the hubs out of the distances that plain counts give: 1 / (1 + count).

An ordinary track meets no unrelated one, so it lies at a distance of 1 from every reference.
"""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from shingle.arrays import Doubles, Ints
from shingle.reranking.methods import rerank_to_scale
from shingle.settings import Rerank
from shingle.units import SHINGLE_FRAMES
from shingle_index.compiling import compiled, popcount
from shingle_index.hashing import SKETCH_WORDS, Sketches, distance_to_bits

REFERENCES = 32
MIN_REFERENCES = 16  # with fewer, every track counts as an ordinary one
NEIGHBOURS = 3
SAMPLED_SHINGLES = 400
RELATED_COUNT = SHINGLE_FRAMES  # a reference with this many is a copy or a cover, and no stranger


def count_to_distance(count: Ints) -> Doubles:
    return 1 / (1.0 + count)


def sampled(sketches: Sketches) -> Sketches:
    """Evenly spread, so that neither time nor memory follows a track's length."""
    places = np.linspace(0, len(sketches) - 1, min(len(sketches), SAMPLED_SHINGLES))
    return sketches.take(places.astype(int), axis=0)


class CountReferences:
    def __init__(
        self, tracks: Mapping[int, Sketches], references: Mapping[int, Sketches], x_thresh: float
    ) -> None:
        """Both hold sketches of one space. The first few `references` are used."""
        usable = [sketches for sketches in references.values() if len(sketches)][:REFERENCES]
        self._references = usable if len(usable) >= MIN_REFERENCES else []
        self._words = list(map(_words, self._references))
        self._sketches, self._bits = tracks, int(distance_to_bits(x_thresh))
        self._ordinary = np.ones(len(self._references) or MIN_REFERENCES)
        self._tracks: dict[int, Doubles] = {}

    def __len__(self) -> int:
        return len(self._references)

    def distances_from(self, sketches: Sketches) -> Doubles:
        ours = _words(sampled(sketches))
        counts = np.array([_count(ours, theirs, self._bits) for theirs in self._words], np.int64)
        if (is_unrelated := counts < RELATED_COUNT).sum() < MIN_REFERENCES:
            return self._ordinary
        return np.where(is_unrelated, count_to_distance(counts), np.inf)

    def rerank(
        self, distances: Doubles, query: Doubles, tracks: list[int], method: Rerank
    ) -> tuple[Doubles, Doubles]:
        """As `rerank_to_scale`. `query` holds its distances to the references."""
        for track in set(tracks) - self._tracks.keys():
            self._tracks[track] = self.distances_from(self._sketches[track])
        return rerank_to_scale(
            distances, method, query=query, tracks=np.array([self._tracks[t] for t in tracks]),
            typical=self._ordinary, among=self._among if method == "occurrence" else None,
            n=NEIGHBOURS,
        )  # fmt: skip

    @cached_property
    def _among(self) -> Doubles:
        rows = [self.distances_from(sketches) for sketches in self._references]
        return np.array(rows or [self._ordinary] * MIN_REFERENCES)


def _words(sketches: Sketches) -> Ints:
    """Four words × sketches, along which the compiled loop vectorises."""
    return np.pad(sketches, [(0, 0), (0, 8 - SKETCH_WORDS)]).view(np.int64).T.copy()


@compiled
def _count(ours: Ints, theirs: Ints, bits: int) -> int:
    """Casey's C(Q, A): how many of theirs are within so many bits of one of ours."""
    count = 0
    for other in range(theirs.shape[1]):
        a, b, c, d = theirs[0, other], theirs[1, other], theirs[2, other], theirs[3, other]
        least = 256
        for own in range(ours.shape[1]):
            differing = popcount(ours[0, own] ^ a) + popcount(ours[1, own] ^ b)
            differing += popcount(ours[2, own] ^ c) + popcount(ours[3, own] ^ d)
            least = min(least, differing)
        count += least <= bits
    return count
