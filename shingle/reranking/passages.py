"""Take the hubs out of the distances of shared audio.

A few chords on a piano come near every other piano, and a drum fill near nothing. So both sides of
a match, the query's passage and the track's, are compared with the same references.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shingle.arrays import Doubles, Words
from shingle.reranking.methods import rerank_to_scale
from shingle.retrieval.scanning import best_agreements
from shingle.settings import Rerank
from shingle.shingler.details import DETAIL_BANDS

REFERENCES = 64
MIN_REFERENCES = 16  # with fewer, every passage counts as an ordinary one
REFERENCE_FRAMES = 600
PASSAGE_FRAMES = 64
NEIGHBOURS = 4
STRENGTH_PER_FOLD = 10  # a distance falls by a factor of e over this much strength
RELATED_STRENGTH = 13  # a reference this near holds the passage, and says nothing about chance


def strength_to_distance(strength: float | Doubles) -> Doubles:
    return np.asarray(np.exp(-np.minimum(strength, 1000) / STRENGTH_PER_FOLD))


class PassageReferences:
    def __init__(self, tracks: Sequence[Words], typical_strengths: Sequence[float]) -> None:
        """`typical_strengths` are an ordinary passage's, in order, with `REFERENCES` tracks."""
        sounding = (signs[signs.any(axis=1)] for signs in tracks)
        middles = [_middle(signs, REFERENCE_FRAMES) for signs in sounding if len(signs)]
        usable = middles if len(middles) >= MIN_REFERENCES else []
        rows = [np.resize(signs, 2 * REFERENCE_FRAMES) for signs in usable]
        self._rows = np.array(rows, np.uint64).reshape(-1, 2 * REFERENCE_FRAMES).view(np.int64)
        places = np.linspace(0, len(typical_strengths) - 1, len(rows) or REFERENCES)
        self._typical = strength_to_distance(
            np.array(typical_strengths)[places.round().astype(int)]
        )

    def strengths(self, passage: Words) -> Doubles:
        """With each reference, at its best offset."""
        words = _middle(passage, PASSAGE_FRAMES).ravel().view(np.int64)
        return np.asarray(
            2 * best_agreements(words, self._rows) / (len(words) * DETAIL_BANDS / 2) ** 0.5
        )

    def rerank(
        self, strength: float, sides: Sequence[Words], method: Rerank
    ) -> tuple[float, float]:
        """The reranked distance, and how much of the strength is owed to the passages being hubs.

        Without `sides`, both passages count as ordinary ones.
        """
        query, track = [self._distances(side) for side in sides] or [self._typical] * 2
        after, plain = rerank_to_scale(
            before := strength_to_distance(strength)[None], method,
            query=query, tracks=track[None], typical=self._typical, n=NEIGHBOURS,
            among=self._among if method == "occurrence" else None,
        )  # fmt: skip
        return float(after[0]), STRENGTH_PER_FOLD * float(np.log(plain[0] / before[0]))

    def _distances(self, passage: Words) -> Doubles:
        strengths = self.strengths(passage)
        if (is_unrelated := strengths < RELATED_STRENGTH).sum() < MIN_REFERENCES:
            return self._typical
        return np.where(is_unrelated, strength_to_distance(strengths), np.inf)

    @cached_property
    def _among(self) -> Doubles:
        if not len(self._rows):
            return np.array([np.roll(self._typical, -row) for row in range(len(self._typical))])
        return np.array([self._distances(row.view(np.uint64).reshape(-1, 2)) for row in self._rows])


def _middle(signs: Words, frames: int) -> Words:
    return signs[max(len(signs) - frames, 0) // 2 :][:frames]
